//! Puts what plugins do, and what happens to them, into timeline entries.

use std::collections::HashSet;

use itertools::Itertools;
use serde_json::Value;
use tranche_api::{
    Key, Name,
    condition::{Condition, Truth},
    plugin::Finding,
};

use super::timeline::{Entry, Importance, Tone};
use crate::{
    outside::Exchange,
    world::{TraceEntry, TraceEvent},
};

/// Remembers what has been shown, so as not to repeat it.
#[derive(Default)]
pub(super) struct PluginFormatter<'a> {
    /// Each plugin's reasons for findings, which its Events repeat.
    findings: HashSet<(&'a str, &'a str)>,
    degraded: HashSet<&'a Name>,
}

impl<'a> PluginFormatter<'a> {
    pub fn new(trace: &'a [TraceEntry]) -> PluginFormatter<'a> {
        let findings = trace.iter().filter_map(|traced| match &traced.what {
            TraceEvent::Finding { plugin, finding, .. } => Some((plugin.as_str(), finding.reason.as_str())),
            _ => None,
        });
        PluginFormatter { findings: findings.collect(), degraded: HashSet::new() }
    }

    /// Only a change of `Degraded` is shown.
    pub fn condition(&mut self, plugin: &'a Name, condition: &Condition) -> Option<Entry> {
        let entry = |text| Entry::new("plugin-status", Importance::Step, text);
        match (condition.type_.as_str(), condition.status) {
            ("Degraded", Truth::True) => {
                self.degraded.insert(plugin);
                let Condition { reason, message, .. } = condition;
                Some(entry(format!("Plugin {plugin} is degraded ({reason}): {message}")).with_tone(Tone::Bad))
            }
            ("Degraded", _) if self.degraded.remove(plugin) => {
                Some(entry(format!("Plugin {plugin} is no longer degraded")))
            }
            _ => None,
        }
    }

    /// An Event that is a plugin's, or about what one does. The others restate a rollout's status.
    pub fn event(&self, event: &Value) -> Option<Entry> {
        let plugin = event["metadata"]["annotations"]["tranche.dev/plugin"].as_str()?;
        let (reason, note) = (event["reason"].as_str()?, event["note"].as_str()?);
        let note = note.strip_prefix(&format!("Plugin {plugin}: ")).unwrap_or(note);
        let entry = match reason {
            "PluginMonitored" => Entry::new("monitor", Importance::Step, format!("{plugin}, in monitor mode, {note}")),
            "RemedyApplied" | "RemedyFailed" => Entry::new("remedy", Importance::Step, format!("{plugin} {note}")),
            _ => {
                let importance =
                    if self.findings.contains(&(plugin, reason)) { Importance::Detail } else { Importance::Step };
                Entry::new("plugin-event", importance, format!("{plugin} says {reason}: {note}"))
            }
        };
        let entry = entry.with_tone(if event["type"] == "Warning" { Tone::Warning } else { Tone::Plain });
        Some(event["related"]["name"].as_str().into_iter().fold(entry, |entry, cluster| entry.on(&cluster.into())))
    }
}

pub(super) fn request(plugin: &Name, exchange: &Exchange) -> Entry {
    let tone = match exchange.status {
        Ok(..400) => Tone::Plain,
        Ok(_) => Tone::Warning,
        Err(_) => Tone::Bad,
    };
    // A warning above the timeline says how to answer it.
    let status = if exchange.is_answered { exchange.status.clone() } else { Err("not in the scenario".into()) };
    let exchange = Exchange { status, ..exchange.clone() };
    Entry::new("request", Importance::Step, format!("{plugin} sent {exchange}")).with_tone(tone)
}

pub(super) fn finding(plugin: &Name, finding: &Finding, holds: bool) -> Entry {
    let Finding { kind, namespace, name, reason, message, .. } = finding;
    let what = format!("{reason} on {} {}", kind.kind, Key::new(namespace.clone(), name.clone()));
    match holds {
        true => Entry::new("finding", Importance::Step, format!("{plugin} finds {what}: {message}"))
            .with_tone(Tone::Warning),
        false => {
            Entry::new("finding", Importance::Step, format!("{plugin} no longer finds {what}")).with_tone(Tone::Good)
        }
    }
}

/// A warning for the first request of each method to each endpoint that nothing answered.
pub(super) fn unanswered(trace: &[TraceEntry]) -> impl Iterator<Item = String> {
    let requests = trace.iter().filter_map(|traced| match &traced.what {
        TraceEvent::Requested { plugin, exchange, .. } if !exchange.is_answered => Some((plugin, exchange)),
        _ => None,
    });
    let requests = requests.unique_by(|(_, exchange)| (&exchange.request.endpoint, &exchange.request.method));
    requests.map(|(plugin, exchange)| format!("{plugin} sent {exchange}"))
}
