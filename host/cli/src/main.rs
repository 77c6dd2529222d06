//! The `tranche` command: wiring and presentation only.

mod campaign;
mod crds;
mod explain;
mod fleet;
mod history;
mod lint;
mod plan;
mod plugin;
mod report;
mod run;
mod show;
mod simulate;
mod status;
mod steer;
mod target;
mod teardown;
mod ui;

use std::{env, process::ExitCode};

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use clap_complete::Shell;
use itertools::Itertools;
use tranche_core::operator;
use tranche_sandbox::Compiler;
use tranche_sim::input::InputErrors;

use crate::simulate::text;

/// Upgrades fleets of OpenShift clusters from a hub.
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the controller on a hub
    Run(run::Args),
    /// Show how far rollouts and campaigns have come
    Status(status::Args),
    /// Say why a rollout, a campaign or a site is waiting or failed, and what would move it
    Explain(explain::Args),
    /// Show a site's rollouts, with their results and causes
    History(history::Args),
    /// Show the fleet's versions, availability, work in flight and stragglers
    Fleet(fleet::Args),
    /// Serve a live page of a hub, a saved copy or a simulation
    Ui(ui::Args),
    /// Start no other site, and let those in flight finish
    Pause(steer::Args),
    /// Let a paused, held or disabled rollout go on
    Resume(steer::Args),
    /// End a rollout now, and withdraw all enforcement
    Cancel(steer::Args),
    /// Run an ended rollout again, on the sites that did not complete
    Retry(steer::Retry),
    /// Let a rollout pass the stage that is waiting for approval
    Approve(steer::Approve),
    /// Leave sites out of a rollout, and withdraw those in flight
    Skip(steer::Skip),
    /// Start no site in any rollout on the hub
    Freeze(steer::freeze::Freeze),
    /// Lift the hub's freezes
    Unfreeze(steer::freeze::Args),
    /// Find what is wrong with rollouts before they run
    Lint(lint::Args),
    /// Write the change record, as CSV or as an HTML page
    Report(report::Args),
    /// Play manifests against an in-memory hub, on virtual time
    Simulate(simulate::Args),
    /// Show a campaign's calendar: the sites of each night, and when it ends
    Plan(plan::Args),
    /// Make, build, try, test and publish plugins
    Plugin(plugin::Args),
    /// Say why sites that are being deleted do not go, and what to do
    Teardown(teardown::Args),
    /// Print Tranche's CustomResourceDefinitions as YAML, or check that they can replace others
    Crds(crds::Args),
    /// Print a shell's completion script
    Completions { shell: Shell },
}

fn main() -> ExitCode {
    // Every command compiles its plugins in children of this program, which end here.
    if let Some(code) = Compiler::init() {
        return code;
    }
    let matches = match Cli::command().bin_name(show::program()).try_get_matches() {
        Ok(matches) => matches,
        Err(error) if error.use_stderr() && env::args_os().nth(1).is_some_and(|command| command == "run") => {
            anstream::eprintln!("{}", run::one_line(&error));
            return ExitCode::from(2);
        }
        Err(error) => error.exit(),
    };
    let command = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit()).command;
    let is_verbose = matches!(&command, Command::Simulate(args) if args.verbose);
    let outcome = match command {
        Command::Run(args) => run::run(args),
        Command::Status(args) => status::run(args),
        Command::Explain(args) => explain::run(args),
        Command::History(args) => history::run(args),
        Command::Fleet(args) => fleet::run(args),
        Command::Ui(args) => ui::run(args),
        Command::Pause(args) => steer::run(args, operator::Command::Pause),
        Command::Resume(args) => steer::run(args, operator::Command::Resume),
        Command::Cancel(args) => steer::run(args, operator::Command::Cancel),
        Command::Retry(args) => steer::retry(args),
        Command::Approve(args) => steer::approve(args),
        Command::Skip(args) => steer::skip(args),
        Command::Freeze(args) => steer::freeze::freeze(args),
        Command::Unfreeze(args) => steer::freeze::unfreeze(args),
        Command::Lint(args) => lint::run(args),
        Command::Report(args) => report::run(args),
        Command::Simulate(args) => simulate::run(args),
        Command::Plan(args) => plan::run(args),
        Command::Plugin(args) => plugin::run(args),
        Command::Teardown(args) => teardown::run(args),
        Command::Crds(args) => crds::run(args),
        Command::Completions { shell } => completions(shell),
    };
    outcome.unwrap_or_else(|error| {
        print_error(&error, is_verbose);
        // As for a bad flag, which leaves 1 to mean that a rollout did not succeed.
        ExitCode::from(2)
    })
}

fn completions(shell: Shell) -> anyhow::Result<ExitCode> {
    // The generator would panic on a closed pipe.
    let mut script = vec![];
    clap_complete::generate(shell, &mut Cli::command(), show::program().replace(' ', "-"), &mut script);
    show::print(String::from_utf8(script)?.trim_end()).map(|()| ExitCode::SUCCESS)
}

fn print_error(error: &anyhow::Error, is_verbose: bool) {
    let played = if let Some(tranche_sim::Error::Input(faults)) = error.downcast_ref() { Some(faults) } else { None };
    match played.or(error.downcast_ref::<InputErrors>()) {
        // There is nowhere left to say that standard error is closed.
        Some(faults) => _ = text::faults(&mut anstream::stderr(), faults, is_verbose),
        None => anstream::eprintln!("error: {}", format!("{error:#}").lines().map(show::printable).join("\n")),
    }
}
