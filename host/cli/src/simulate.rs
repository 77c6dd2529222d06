//! `tranche simulate`.

pub mod text;

use std::{
    io::{self, BufWriter, Write},
    path::PathBuf,
    process::ExitCode,
};

use anyhow::Context;
use clap::builder::RangedU64ValueParser;
use tranche_api::Time;
use tranche_sim::{
    Error,
    input::{Faults, Input, Source},
    report::Report,
    scenario::{self, LocalPlugin, MAX_CLUSTERS, Rule, Scenario},
};

const AFTER_HELP: &str = "\
A TARGET is SITES[:POLICIES]. SITES is a list of names, a percentage drawn by the seed, or `all`:
  --takes 25m-45m  --takes all:operators=5m  --never 2%  --compliant site-1,site-2:config  --offline site-3=10m-40m

Exit status: 0 if every rollout succeeds, 1 if one does not, 2 for bad input.";

#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Args {
    /// Files or folders of manifests, and perhaps a scenario; `-` is standard input
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    /// The form of the output
    #[arg(short, long, value_enum, default_value_t = Output::Text)]
    output: Output,
    /// Show every step and every name
    #[arg(short, long)]
    verbose: bool,
    #[command(flatten, next_help_heading = "Scenario (flags override the file)")]
    scenario: ScenarioArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Output {
    Text,
    Json,
}

#[derive(clap::Args)]
struct ScenarioArgs {
    /// A scenario file, in place of any among the manifests
    #[arg(long = "scenario", value_name = "FILE")]
    file: Option<PathBuf>,
    /// How many clusters to make up for selectors [default: 10, or none beside real ones]
    #[arg(long, value_name = "N", value_parser = RangedU64ValueParser::<usize>::new().range(1..=MAX_CLUSTERS as u64))]
    clusters: Option<usize>,
    /// How long a policy takes: 5m, or a range such as 25m-45m [default: 1m]
    #[arg(long, value_name = "[TARGET=]DURATION")]
    takes: Vec<String>,
    /// Sites that comply from the outset
    #[arg(long, value_name = "TARGET")]
    compliant: Vec<String>,
    /// Sites that never comply
    #[arg(long, value_name = "TARGET")]
    never: Vec<String>,
    /// Sites that are offline: always, for a while (10m-40m), or for good (10m-)
    #[arg(long, value_name = "SITES[=WHEN]")]
    offline: Vec<String>,
    /// Decides all that is left to chance [default: 0]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// What the clock reads at 0:00 [default: 2026-01-01T00:00:00Z]
    #[arg(long, value_name = "TIME", value_parser = scenario::parse_start)]
    start: Option<Time>,
    /// Run a local component in place of that Plugin's source, or make a Plugin up for it
    #[arg(long = "plugin", value_name = "NAME=FILE")]
    local: Vec<LocalPlugin>,
    /// Pull plugins from registries, and really send the requests that the scenario does not answer
    #[arg(long)]
    network: bool,
}

/// Plays the manifests and prints what happened.
pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let report = match play(&args) {
        Ok(report) => report,
        Err(Error::Input(faults)) => {
            text::faults(&mut anstream::stderr(), &faults, args.verbose).context("cannot print the errors")?;
            return Ok(ExitCode::from(2));
        }
        Err(error) => anyhow::bail!(text::printable(&error.to_string())),
    };
    match print(&report, &args) {
        // A reader such as `head` may stop early.
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error).context("cannot print the report"),
        _ => Ok(if report.succeeded { ExitCode::SUCCESS } else { ExitCode::FAILURE }),
    }
}

fn play(args: &Args) -> Result<Report, Error> {
    let input = read(&args.paths)?;
    tranche_sim::simulate(&input, &args.scenario.load(&input)?)
}

fn read(paths: &[PathBuf]) -> Result<Input, Faults> {
    let sources: Result<Vec<_>, _> = paths.iter().map(|path| Source::find(path)).collect();
    Input::read(sources?.into_iter().flatten())
}

impl ScenarioArgs {
    fn load(&self, input: &Input) -> Result<Scenario, Faults> {
        let mut scenario = match &self.file {
            Some(path) => Scenario::read(Source::open(path)?)?,
            None => Scenario::among(input)?,
        };
        scenario.clusters = self.clusters.or(scenario.clusters);
        scenario.seed = self.seed.or(scenario.seed);
        scenario.start = self.start.or(scenario.start);
        scenario.local = self.local.clone();
        scenario.outside.network = self.network;
        let rules = (self.takes.iter().map(|text| Rule::takes(text)))
            .chain(self.compliant.iter().map(|text| Rule::compliant(text)))
            .chain(self.never.iter().map(|text| Rule::never(text)))
            .chain(self.offline.iter().map(|text| Rule::offline(text)));
        scenario.rules.extend(rules.collect::<Result<Vec<_>, _>>()?);
        Ok(scenario)
    }
}

fn print(report: &Report, args: &Args) -> io::Result<()> {
    match args.output {
        Output::Text => {
            let mut out = BufWriter::new(anstream::stdout().lock());
            text::report(&mut out, report, args.verbose)?;
            out.flush()
        }
        Output::Json => {
            let mut out = BufWriter::new(io::stdout().lock());
            serde_json::to_writer_pretty(&mut out, report)?;
            writeln!(out)?;
            out.flush()
        }
    }
}
