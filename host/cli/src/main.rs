//! The `tranche` command: wiring and presentation only.

mod crds;
mod plugin;
mod run;
mod simulate;
mod teardown;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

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
    /// Play manifests against an in-memory hub, on virtual time
    Simulate(simulate::Args),
    /// Make, build, try, test and publish plugins
    Plugin(plugin::Args),
    /// Say why sites that are being deleted do not go, and what to do
    Teardown(teardown::Args),
    /// Print Tranche's CustomResourceDefinitions as YAML
    Crds,
}

fn main() -> ExitCode {
    let outcome = match Cli::parse().command {
        Command::Run(args) => run::run(args),
        Command::Simulate(args) => simulate::run(args),
        Command::Plugin(args) => plugin::run(args),
        Command::Teardown(args) => teardown::run(args),
        Command::Crds => crds::run(),
    };
    outcome.unwrap_or_else(|error| {
        anstream::eprintln!("error: {error:#}");
        // As for a bad flag, which leaves 1 to mean that a rollout did not succeed.
        ExitCode::from(2)
    })
}
