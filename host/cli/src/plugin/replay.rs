//! `tranche plugin replay`.

use std::path::PathBuf;

use anyhow::{Context, anyhow, bail};
use itertools::Itertools;
use serde::Serialize;
use serde_json::Value;
use tranche_api::{Name, plugin_call::PluginCall};
use tranche_author::{BuildError, CaseResult, Golden, Runner, diff, yaml};
use tranche_core::text::rfc3339;
use tranche_record::{ComponentId, Recording};
use tranche_sim::{
    input::{Source, saved},
    text::some,
};

use super::{
    TextOrJson, component, print, printable,
    run::{self, labelled},
    test::painted,
};
use crate::{
    run::HubArgs,
    show::{BAD, GOOD, paint},
    target::{self, Session},
};

#[derive(clap::Args)]
pub struct Args {
    /// A PluginCall on the hub, or one of several in the file
    #[arg(value_parser = record_name, required_unless_present = "filename")]
    name: Option<Name>,
    /// Read a copy that `kubectl get plugincall NAME -o yaml` saved, not the hub; `-` is standard input
    #[arg(short, long, value_name = "FILE", conflicts_with_all = ["kubeconfig", "context"])]
    filename: Option<PathBuf>,
    /// The component to call [default: the built-in plugin that was recorded, or else a build of this folder]
    #[arg(long, value_name = "FILE")]
    component: Option<PathBuf>,
    /// Save the call as a case for `tranche plugin test`, such as tests/outage.yaml, which expects this run's answer
    #[arg(long, value_name = "CASE")]
    save: Option<PathBuf>,
    /// The form of the output
    #[arg(short, long, value_enum, default_value_t = TextOrJson::Text)]
    output: TextOrJson,
    #[command(flatten, next_help_heading = "Hub")]
    hub: HubArgs,
}

/// A replay, beside its record.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Comparison<'a> {
    same: bool,
    component: ComponentId,
    #[serde(flatten)]
    result: CaseResult,
    recorded_component: &'a ComponentId,
    recorded: &'a Value,
    saved: Vec<PathBuf>,
}

/// Reads a record's name, also as `kubectl get -o name` prints it.
fn record_name(text: &str) -> Result<Name, &'static str> {
    let own = ["plugincall/", "plugincall.tranche.dev/"].iter().find_map(|kind| text.strip_prefix(kind));
    if own.is_none() && (text.contains('/') || [".yaml", ".yml", ".json"].iter().any(|end| text.ends_with(end))) {
        return Err("give a file with -f");
    }
    target::name(own.unwrap_or(text))
}

/// Whether the answer is the recorded one.
pub fn run(args: Args) -> anyhow::Result<bool> {
    let (place, object) = args.read()?;
    let recording = Recording::unpack(&object.spec).context(place)?;
    let runner = runner(args.component, &recording.component)?;
    let result = runner.replay(&recording)?;
    let saved = args.save.map(|case| Golden::save(&case, &recording, &result.transcript)).transpose()?;
    let comparison = Comparison {
        same: result.transcript.answer() == recording.answer,
        component: runner.component().into(),
        result,
        recorded_component: &recording.component,
        recorded: &recording.answer,
        saved: saved.unwrap_or_default(),
    };
    print(&match args.output {
        TextOrJson::Text => text(&recording, &comparison),
        TextOrJson::Json => serde_json::to_string_pretty(&comparison)?,
    })?;
    Ok(comparison.same)
}

impl Args {
    /// The record, and what to call it in an error.
    fn read(&self) -> anyhow::Result<(String, PluginCall)> {
        let Some(path) = &self.filename else {
            let name = self.name.as_ref().context("name a PluginCall, or give a file with -f")?;
            let session = Session::open(&self.hub, None)?;
            let object = session.runtime.block_on(session.client.plugin_call(name));
            return Ok((name.to_string(), object.with_context(|| format!("cannot read the PluginCall {name}"))?));
        };
        let (place, all) = (path.display().to_string(), saved::plugin_calls(Source::open(path)?)?);
        let names = || some(all.iter().map(|object| object.metadata.name.as_deref().unwrap_or("one with no name")));
        let is_meant =
            |object: &&PluginCall| self.name.is_none() || object.metadata.name.as_deref() == self.name.as_deref();
        match all.iter().filter(is_meant).at_most_one() {
            Ok(Some(object)) => Ok((place, object.clone())),
            Ok(None) => bail!("{place} has no such PluginCall, only {}", names()),
            Err(_) => bail!("{place} has several PluginCalls: name one of {}", names()),
        }
    }
}

fn runner(given: Option<PathBuf>, recorded: &ComponentId) -> anyhow::Result<Runner> {
    if given.is_none() && tranche_sandbox::builtins().any(|name| name == recorded.name) {
        return Ok(Runner::builtin(&recorded.name)?);
    }
    let file = component(given).map_err(|error| match error {
        BuildError::NoLanguage => anyhow!(
            "the call was made to {}, which is not built in: give it with --component, or run this in its folder",
            named(recorded)
        ),
        error => error.into(),
    })?;
    Ok(Runner::new(&file)?)
}

fn named(ComponentId { name, version, digest }: &ComponentId) -> String {
    format!("{name} {version}, {digest}")
}

fn text(recording: &Recording, Comparison { same, component, result, saved, .. }: &Comparison) -> String {
    let rollout = recording.rollout().map(|key| format!(" of {key}")).unwrap_or_default();
    let (plugin, point, time) = (recording.plugin(), recording.point(), rfc3339(recording.time()));
    let is_recorded = *component == recording.component;
    let head = labelled("call", [format!("plugin {plugin} at {}{rollout}, {time}", point.name())])
        .chain(labelled("recorded with", [named(&recording.component)]))
        .chain(labelled("replayed with", [if is_recorded { "the same component".into() } else { named(component) }]))
        .chain(labelled("cut from the record", recording.cut()));
    let verdict = if *same {
        paint(GOOD, "The answer is the same as the recorded one.")
    } else {
        let diff = diff("recorded", &yaml(&recording.answer), &yaml(&result.transcript.answer()));
        format!("{}\n{}", paint(BAD, "The answer differs from the recorded one."), painted(&diff).join("\n"))
    };
    let saved = saved.iter().map(|file| format!("\nsaved: {}", printable(&file.to_string_lossy()))).join("");
    format!("{}\n\n{}\n\n{verdict}{saved}", head.format("\n"), run::text(result, point))
}
