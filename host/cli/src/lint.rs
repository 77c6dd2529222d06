//! `tranche lint`.

use std::{path::PathBuf, process::ExitCode};

use chrono::TimeDelta;
use itertools::Itertools;
use tranche_sim::{
    lint::{Finding, Lint, Severity},
    scenario::{LocalPlugin, Scenario},
    text::count,
};

use crate::{
    show::{self, BAD, BOLD, DIM, Output, WARNING, paint, printable},
    simulate,
    target::FromHub,
};

#[derive(clap::Args)]
#[command(after_help = "Exit status: 0 if there is no error, 1 if there is one, 2 if the input cannot be read.")]
pub struct Args {
    /// Files or folders of manifests; `-` is standard input
    #[arg(value_name = "PATH", required_unless_present = "from_hub")]
    paths: Vec<PathBuf>,
    /// How long a site needs [default: clusterTimeout, or else 10m and the policies' soaks]
    #[arg(long, value_name = "DURATION", value_parser = simulate::duration)]
    takes: Option<TimeDelta>,
    /// How many clusters the selectors find
    #[arg(long, value_name = "N", value_parser = simulate::fleet_size())]
    clusters: Option<usize>,
    /// Run a local component in place of that Plugin's source, or make a Plugin up for it
    #[arg(long = "plugin", value_name = "NAME=FILE")]
    local: Vec<LocalPlugin>,
    /// Pull plugins from registries, and let their GETs go out
    #[arg(long)]
    network: bool,
    /// Fail on a warning too
    #[arg(long)]
    strict: bool,
    /// The form of the output
    #[arg(short, long, value_enum, default_value_t = Output::Text)]
    output: Output,
    #[command(flatten)]
    hub: FromHub,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let input = args.hub.read(&args.paths)?;
    let mut scenario = Scenario::default();
    (scenario.start, scenario.clusters, scenario.local) = (Some(show::now()), args.clusters, args.local);
    scenario.outside.network = args.network;
    let lint = tranche_sim::lint::lint(&input, scenario, args.takes)?;
    args.output.print(&lint, || text(&lint))?;
    let fails = lint.findings.iter().any(|finding| args.strict || finding.severity == Severity::Error);
    Ok(if fails { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

fn text(Lint { rollouts, campaigns, findings, notes }: &Lint) -> String {
    let paragraph = |Finding { severity, reason, rollout, source, message }: &Finding| {
        let label = if *severity == Severity::Error { paint(BAD, "error") } else { paint(WARNING, "warning") };
        let rollout = rollout.as_ref().map(|key| format!("{key}: ")).unwrap_or_default();
        let source = source.as_ref().map(|place| format!(" at {place}")).unwrap_or_default();
        format!(
            "{label}: {}\n  {}",
            printable(&format!("{rollout}{message}")),
            paint(DIM, &format!("{reason}{source}"))
        )
    };
    let notes = notes.iter().map(|note| format!("{}: {}", paint(DIM, "note"), printable(note)));
    let errors = findings.iter().filter(|finding| finding.severity == Severity::Error).count();
    let (errors, warnings) = (count(errors, "error"), count(findings.len() - errors, "warning"));
    let campaigns = (*campaigns > 0).then(|| count(*campaigns, "campaign"));
    let rollouts = (*rollouts > 0 || campaigns.is_none()).then(|| count(*rollouts, "rollout"));
    let total = paint(BOLD, &format!("{}: {errors}, {warnings}", campaigns.into_iter().chain(rollouts).join(" and ")));
    findings.iter().map(paragraph).chain(notes).chain([total]).join("\n")
}
