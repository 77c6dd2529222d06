//! `tranche simulate`.

pub mod campaign;
mod runs;
pub mod text;

use std::{path::PathBuf, process::ExitCode};

use chrono::{SubsecRound, TimeDelta};
use clap::builder::RangedU64ValueParser;
use itertools::Itertools;
use serde_json::{Value, json};
use tranche_api::{Kind, Time};
use tranche_sim::{
    input::{Input, InputErrors, Remarks, Source},
    report::Report,
    scenario::{self, LocalPlugin, MAX_CLUSTERS, MAX_HUBS, Rule, Scenario},
};

use crate::{
    report::page,
    show::{self, Output, print},
    target::{FromHub, Snapshot},
};

const AFTER_HELP: &str = "\
A TARGET is SITES[:POLICIES]. SITES is a list of names, labels, a percentage drawn by the seed, or `all`:
  --takes 25m-45m  --takes all:operators=5m  --never 2%  --compliant site-1,site-2:config  --offline site-3=10m-40m
  --never nic=e810,region=east  --takes nic=e810=50m  --offline nic=e810=always

Exit status: 0 if every rollout and campaign succeeds, 1 if one does not, 2 for bad input.";

#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Args {
    /// Files or folders of manifests, and perhaps a scenario; `-` is standard input
    #[arg(value_name = "PATH", required_unless_present = "from_hub")]
    paths: Vec<PathBuf>,
    /// The form of the output
    #[arg(short, long, value_enum, default_value_t = SimulationFormat::Text)]
    output: SimulationFormat,
    /// Show every step and every name
    #[arg(short, long)]
    pub verbose: bool,
    /// Stop this long after 0:00, and print the rollouts as the hub would hold them, for `status -f` and the like
    #[arg(long, value_name = "DURATION", value_parser = duration, conflicts_with = "output")]
    stop_at: Option<TimeDelta>,
    /// Play this many seeds, from --seed on, and print the spread of the end time and of the harm
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..=10_000))]
    #[arg(conflicts_with_all = ["stop_at", "network"])]
    runs: Option<u64>,
    #[command(flatten, next_help_heading = "Scenario (flags override the file)")]
    scenario: ScenarioArgs,
    #[command(flatten)]
    hub: FromHub,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum SimulationFormat {
    Text,
    Json,
    Yaml,
    Csv,
    Html,
}

#[derive(clap::Args)]
pub struct ScenarioArgs {
    /// A scenario file, in place of any among the manifests
    #[arg(long = "scenario", value_name = "FILE")]
    file: Option<PathBuf>,
    /// How many clusters to make up for selectors [default: 10, more for a campaign, or none beside real ones]
    #[arg(long, value_name = "N", value_parser = fleet_size())]
    clusters: Option<usize>,
    /// How many hubs to make up for a campaign that spans hubs [default: 2, or none beside real ones]
    #[arg(long, value_name = "N", value_parser = RangedU64ValueParser::<usize>::new().range(1..=MAX_HUBS as u64))]
    hubs: Option<usize>,
    /// How long a policy takes: 5m, or a range such as 25m-45m [default: 1m, and for a hop's release 40m-75m]
    #[arg(long, value_name = "[TARGET=]DURATION")]
    takes: Vec<String>,
    /// Sites that comply from the outset
    #[arg(long, value_name = "TARGET")]
    compliant: Vec<String>,
    /// Sites that never comply
    #[arg(long, value_name = "TARGET")]
    never: Vec<String>,
    /// Sites that do not comply at their first try, and do at the next
    #[arg(long, value_name = "TARGET")]
    fails_once: Vec<String>,
    /// Sites that are offline: always, for a while (10m-40m), or for good (10m-)
    #[arg(long, value_name = "SITES[=WHEN]")]
    offline: Vec<String>,
    /// Decides all that is left to chance [default: 0]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// What the clock reads at 0:00 [default: 2026-01-01T00:00:00Z, or now for a plan and with --from-hub]
    #[arg(long, value_name = "TIME", value_parser = scenario::parse_start)]
    start: Option<Time>,
    /// Run a local component in place of that Plugin's source, or make a Plugin up for it
    #[arg(long = "plugin", value_name = "NAME=FILE")]
    local: Vec<LocalPlugin>,
    /// Pull plugins from registries, and really send the requests that the scenario does not answer
    #[arg(long)]
    network: bool,
}

/// Reads how many clusters to make up.
pub fn fleet_size() -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(1..=MAX_CLUSTERS as u64)
}

/// Reads a length of time, up to the longest that a simulation runs.
pub fn duration(text: &str) -> anyhow::Result<TimeDelta> {
    let duration = TimeDelta::from_std(humantime::parse_duration(text)?)?;
    anyhow::ensure!(duration <= TimeDelta::days(366), "the most is 366 days");
    Ok(duration)
}

/// Plays the manifests and prints what happened.
pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let input = args.hub.read(&args.paths)?;
    let mut scenario = args.scenario.load(&input)?;
    scenario.start = scenario.start.or(args.hub.is_asked().then(|| show::now().trunc_subsecs(0)));
    if let Some(count) = args.runs {
        let output = match args.output {
            SimulationFormat::Text => Output::Text,
            SimulationFormat::Json => Output::Json,
            SimulationFormat::Yaml => Output::Yaml,
            SimulationFormat::Csv | SimulationFormat::Html => anyhow::bail!("--runs prints text, json or yaml"),
        };
        let played = tranche_sim::simulate_runs(&input, scenario, count)?;
        let remarks = text::remarks(&played.remarks, args.verbose)?;
        output.print(&played, || remarks + &runs::text(&played, args.verbose))?;
        return Ok(exit_code(played.succeeded));
    }
    scenario.until = args.stop_at;
    let report = tranche_sim::simulate(&input, &scenario)?;
    if args.stop_at.is_some() {
        return Output::Yaml.print(&saved(&report), String::new).map(|()| ExitCode::SUCCESS);
    }
    let seen = || report.stored.iter().cloned().map(Snapshot::saved).collect_vec();
    let Remarks { warnings, notes } = &report.remarks;
    print(&match args.output {
        SimulationFormat::Text => text::report(&report, args.verbose)?,
        SimulationFormat::Json => Output::Json.render(&report, String::new),
        SimulationFormat::Yaml => Output::Yaml.render(&report, String::new),
        SimulationFormat::Csv => crate::report::csv(&seen())?,
        SimulationFormat::Html => page::render(&seen(), Some(&[warnings.as_slice(), notes].concat())),
    })?;
    Ok(exit_code(report.succeeded))
}

pub fn exit_code(succeeded: bool) -> ExitCode {
    if succeeded { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// The rollouts, the operators' requests and what campaigns need, as `kubectl get -o yaml` would list them.
fn saved(report: &Report) -> Value {
    let resource = Kind::ClusterGroupUpgrade.resource();
    let items = report.stored.iter().map(|cgu| json!(cgu)).update(|item| {
        (item["apiVersion"], item["kind"]) = (json!(resource.api_version()), json!(resource.kind));
    });
    json!({ "apiVersion": "v1", "kind": "List", "items": items.chain(report.others.iter().cloned()).collect_vec() })
}

impl ScenarioArgs {
    pub fn load(&self, input: &Input) -> Result<Scenario, InputErrors> {
        let mut scenario = match &self.file {
            Some(path) => Scenario::read(Source::open(path)?)?,
            None => Scenario::among(input)?,
        };
        scenario.clusters = self.clusters.or(scenario.clusters);
        scenario.hubs = self.hubs.or(scenario.hubs);
        scenario.seed = self.seed.or(scenario.seed);
        scenario.start = self.start.or(scenario.start);
        scenario.local = self.local.clone();
        scenario.outside.network = self.network;
        let rules = (self.takes.iter().map(|text| Rule::takes(text)))
            .chain(self.compliant.iter().map(|text| Rule::compliant(text)))
            .chain(self.never.iter().map(|text| Rule::never(text)))
            .chain(self.fails_once.iter().map(|text| Rule::fails_once(text)))
            .chain(self.offline.iter().map(|text| Rule::offline(text)));
        scenario.rules.extend(rules.collect::<Result<Vec<_>, _>>()?);
        Ok(scenario)
    }
}
