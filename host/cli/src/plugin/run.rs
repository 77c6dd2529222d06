//! `tranche plugin run`.

use std::path::PathBuf;

use anyhow::Context;
use itertools::Itertools;
use serde_json::Value;
use tranche_api::{Name, Time};
use tranche_author::{
    Case, CaseResult, CaseUsage, Runner, parse_outcome, parse_point,
    transcript::{Event, SentRequest, SubjectAnswer},
};
use tranche_core::hook::{Outcome, Point};
use tranche_sim::scenario::parse_start;

use super::{TextOrJson, component, nested_yaml, print, printable};

#[derive(clap::Args)]
pub struct Args {
    /// Where in a rollout the plugin is called, such as cluster-gate or cluster-close
    #[arg(value_parser = parse_point)]
    point: Point,
    /// Files or folders of manifests, read after ./plugin.yaml; `-` is standard input
    #[arg(value_name = "PATH")]
    manifests: Vec<PathBuf>,
    /// The component to call [default: a build of this folder]
    #[arg(long, value_name = "FILE")]
    component: Option<PathBuf>,
    /// The rollout's clusters [default: those that it selects]
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    clusters: Vec<Name>,
    /// A setting in place of the Plugin's; the value is YAML
    #[arg(long = "set", value_name = "KEY=VALUE", value_parser = pair)]
    settings: Vec<(String, Value)>,
    /// What the plugin last asked to keep, for each subject
    #[arg(long, value_name = "TEXT")]
    state: Option<String>,
    /// What it last asked to keep for the rollout itself, which every hook can read
    #[arg(long, value_name = "TEXT")]
    rollout_state: Option<String>,
    /// Take the subjects' state to be from an earlier attempt
    #[arg(long)]
    inherited: bool,
    /// How each subject ended, at cluster-close and rollout-end [default: complete]
    #[arg(long, value_parser = parse_outcome)]
    outcome: Option<Outcome>,
    /// The time [default: the scenario's start]
    #[arg(long, value_name = "TIME", value_parser = parse_start)]
    now: Option<Time>,
    /// How far the rollout has come, such as complete=3
    #[arg(long, value_name = "KEY=VALUE", value_parser = pair)]
    progress: Vec<(String, Value)>,
    /// The clusters that have started and how they stand, such as timedOut=site-1,site-2
    #[arg(long, value_name = "KEY=NAMES", value_parser = names)]
    results: Vec<(String, Vec<String>)>,
    /// The form of the output
    #[arg(short, long, value_enum, default_value_t = TextOrJson::Text)]
    output: TextOrJson,
}

fn pair(text: &str) -> Result<(String, Value), String> {
    let (key, value) = text.split_once('=').ok_or("write KEY=VALUE")?;
    let value = serde_saphyr::from_str(value).map_err(|_| "the value is not YAML: put text in quotes")?;
    Ok((key.into(), value))
}

fn names(text: &str) -> Result<(String, Vec<String>), &'static str> {
    let (key, names) = text.split_once('=').ok_or("write KEY=NAMES")?;
    Ok((key.into(), names.split(',').map(String::from).collect()))
}

/// Whether every answer counts.
pub fn run(args: Args) -> anyhow::Result<bool> {
    let Args { point, manifests, clusters, state, rollout_state, inherited, outcome, now, .. } = args;
    let progress = serde_json::from_value(args.progress.into_iter().collect()).context("--progress")?;
    let results = args.results.into_iter().into_group_map().into_iter().map(|(key, names)| (key, names.concat()));
    let results = serde_json::from_value(results.collect()).context("--results")?;
    let settings = args.settings.into_iter().collect();
    let case = Case {
        point,
        manifests,
        clusters,
        settings,
        state,
        rollout_state,
        inherited,
        objects: vec![],
        outcome,
        now,
        progress,
        results,
    };
    let result = Runner::new(&component(args.component)?)?.run(&case)?;
    print(&match args.output {
        TextOrJson::Text => text(&result, point),
        TextOrJson::Json => serde_json::to_string_pretty(&result)?,
    })?;
    Ok(!result.transcript.answers.iter().any(SubjectAnswer::is_fault))
}

pub fn text(CaseResult { remarks, transcript, log, usage }: &CaseResult, point: Point) -> String {
    let remarks = labelled("warning", &remarks.warnings).chain(labelled("note", &remarks.notes));
    let effects = labelled("event", transcript.events.iter().map(event))
        .chain(transcript.requests.iter().map(request))
        .chain(labelled("hold", &transcript.hold))
        .chain(labelled("record labels", transcript.record_labels.iter().map(|keys| keys.join(", "))))
        .chain(labelled("ask again", transcript.ask_again.map(|at| format!("{at:?}"))))
        .chain(labelled("log", log));
    let answers = transcript.answers.iter().map(|each| answer(each, point)).collect_vec();
    let parts = [remarks.collect(), answers, effects.collect(), vec![costs(usage)]];
    parts.iter().filter(|lines| !lines.is_empty()).map(|lines| lines.join("\n")).join("\n\n")
}

pub fn labelled(label: &str, texts: impl IntoIterator<Item = impl AsRef<str>>) -> impl Iterator<Item = String> {
    texts.into_iter().map(move |text| format!("{label}: {}", printable(text.as_ref())))
}

fn answer(SubjectAnswer { cluster, verdict, reason, details }: &SubjectAnswer, point: Point) -> String {
    let words = [cluster.as_deref().unwrap_or(point.name()), verdict, reason];
    let line = printable(&words.iter().filter(|word| !word.is_empty()).join(": "));
    let details = nested_yaml(details);
    if details.trim() == "{}" { line } else { format!("{line}\n{details}") }
}

fn event(Event { r#type, reason, note, cluster }: &Event) -> String {
    let about = cluster.as_ref().map(|cluster| format!(" on {cluster}")).unwrap_or_default();
    format!("{type} {reason}{about}: {note}")
}

fn request(SentRequest { endpoint, method, path, headers, body, reply }: &SentRequest) -> String {
    let lines = [format!("request: {method} {endpoint} {path} -> {reply}")].into_iter();
    let lines = lines.chain(headers.iter().cloned()).chain(body.iter().map(Value::to_string));
    lines.map(|line| printable(&line)).join("\n  ")
}

fn costs(usage: &CaseUsage) -> String {
    let CaseUsage { calls, time_millis, memory_mib, output_kib, requests, limits } = usage;
    let whose = if *calls == 1 { "used".into() } else { format!("each of {calls} calls used at most") };
    let costs = [
        format!("{time_millis:.1} of {} ms", limits.time_millis),
        format!("{memory_mib:.1} of {} MiB of memory", limits.memory_mib),
        format!("{output_kib:.1} of {} KiB of output", limits.output_kib),
        format!("{requests} of {} requests", limits.requests),
    ];
    format!("{whose} {}", costs.join(", "))
}
