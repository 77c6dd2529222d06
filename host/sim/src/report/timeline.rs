//! Puts a world's trace into words.

use std::collections::{HashMap, HashSet};

use serde::Serialize;
use tranche_api::{
    Key, Kind, Name,
    condition::{Condition, Truth},
};
use tranche_core::hook::{Change, Field};

use super::{
    campaign_events::CampaignFormatter,
    ibgu_and_day0,
    outcome::{describe, stopped_at},
    plugin_says, plugins, steering,
};
use crate::world::{Job, JobEvent, TraceEntry, TraceEvent};

/// One thing that happened, to any number of clusters.
#[derive(Clone, Debug, Serialize)]
pub struct Entry {
    /// When.
    pub at: i64,
    /// When it last happened, in a [`digest`](super::digest) that folds several moments into one entry.
    #[serde(skip)]
    pub until: i64,
    /// What sort of thing, for programs.
    pub event: &'static str,
    /// `namespace/name`, unless it is about a cluster or a Plugin, or came from a user.
    pub rollout: Option<String>,
    /// The hub that it happened on, unless that is the only or the top one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hub: Option<Name>,
    /// What happened, for people.
    pub text: String,
    /// The clusters that it happened to.
    pub clusters: Vec<Name>,
    /// Whether it is good news.
    #[serde(skip)]
    pub tone: Tone,
    #[serde(skip)]
    pub(super) importance: Importance,
}

/// Whether something is good news.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Tone {
    Plain,
    Good,
    Warning,
    Bad,
}

/// How much an entry matters to someone who skims.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Importance {
    /// It changes the course of a rollout.
    Milestone,
    /// It is a step between milestones.
    Step,
    /// It restates a plugin's condition with new figures.
    Update,
    /// It follows from the others.
    Detail,
}

impl Entry {
    pub(super) fn new(event: &'static str, importance: Importance, text: impl Into<String>) -> Entry {
        Entry {
            at: 0,
            until: 0,
            event,
            rollout: None,
            hub: None,
            text: text.into(),
            clusters: vec![],
            tone: Tone::Plain,
            importance,
        }
    }

    /// Only a rollout has a namespace: a Plugin or an inspection has none.
    pub(super) fn of(self, rollout: &Key) -> Entry {
        Entry { rollout: (!rollout.namespace.is_empty()).then(|| rollout.to_string()), ..self }
    }

    pub(super) fn on(self, cluster: &Name) -> Entry {
        Entry { clusters: vec![cluster.clone()], ..self }
    }

    pub(super) fn with_tone(self, tone: Tone) -> Entry {
        Entry { tone, ..self }
    }

    /// What entries share if they say the same.
    pub(super) fn subject(&self) -> (&'static str, Option<String>, String) {
        (self.event, self.rollout.clone(), self.text.clone())
    }
}

/// The whole trace in words. The same thing in the same second is one entry, however many clusters it is about.
/// A request names no cluster, so each keeps its own entry.
pub(super) fn timeline(trace: &[TraceEntry]) -> Vec<Entry> {
    let mut formatter = Formatter { plugins: plugins::PluginFormatter::new(trace), ..Formatter::default() };
    // A Plugin that does not load has failed before zero.
    let second_of = |traced: &TraceEntry| traced.at.num_seconds().max(0);
    let mut entries: Vec<Entry> = vec![];
    for second in trace.chunk_by(|a, b| second_of(a) == second_of(b)) {
        let mut positions = HashMap::new();
        for traced in second {
            let Some(entry) = formatter.entry(&traced.what) else { continue };
            let entry = Entry { at: second_of(traced), until: second_of(traced), ..entry };
            // Nothing moves back across a milestone, so a cause stays ahead of its effect.
            if entry.importance == Importance::Milestone {
                positions.clear();
            }
            let position = *positions.entry((entry.subject(), entry.importance as u8)).or_insert(entries.len());
            match entries.get_mut(position) {
                Some(same) if entry.event != "request" => same.clusters.extend(entry.clusters),
                _ => entries.push(entry),
            }
        }
    }
    entries
}

/// Remembers what has been shown, so as not to repeat it.
#[derive(Default)]
struct Formatter<'a> {
    compliant: HashSet<(&'a Name, &'a Key)>,
    conditions: HashMap<(&'a Key, &'a str), &'a Condition>,
    plugins: plugins::PluginFormatter<'a>,
    campaigns: CampaignFormatter<'a>,
}

impl<'a> Formatter<'a> {
    fn entry(&mut self, what: &'a TraceEvent) -> Option<Entry> {
        use Importance::*;
        Some(match what {
            TraceEvent::Enforced { cgu, cluster, policy } => {
                Entry::new("enforced", Step, format!("enforced {}", policy.name)).of(cgu).on(cluster)
            }
            TraceEvent::Withdrawn { cgu, cluster, policy } => {
                let importance = if self.compliant.contains(&(cluster, policy)) { Detail } else { Step };
                Entry::new("withdrawn", importance, format!("withdrew {}", policy.name)).of(cgu).on(cluster)
            }
            TraceEvent::Approved { cluster, plan } => {
                Entry::new("approved", Step, format!("approved InstallPlan {plan}")).on(cluster)
            }
            TraceEvent::Compliance { cluster, policy, compliant: true } => {
                self.compliant.insert((cluster, policy));
                Entry::new("compliant", Detail, format!("compliant with {}", policy.name)).on(cluster)
            }
            TraceEvent::Compliance { cluster, policy, compliant: false } => {
                self.compliant.remove(&(cluster, policy));
                Entry::new("noncompliant", Step, format!("no longer compliant with {}", policy.name)).on(cluster)
            }
            TraceEvent::Connection { cluster, online: true } => Entry::new("online", Step, "back online").on(cluster),
            TraceEvent::Connection { cluster, .. } => {
                Entry::new("offline", Step, "offline").on(cluster).with_tone(Tone::Warning)
            }
            TraceEvent::Version { cluster, to, .. } => Entry::new("version", Detail, format!("runs {to}")).on(cluster),
            TraceEvent::Campaign { campaign, news } => self.campaigns.entry(campaign, news),
            TraceEvent::Broke { cluster } => Entry::new("broke", Step, "broke").on(cluster).with_tone(Tone::Bad),
            TraceEvent::Job { cluster, job, news } => job_entry(*job, *news).on(cluster),
            TraceEvent::Metadata { cluster, change, by_action } => metadata(change, *by_action).on(cluster),
            TraceEvent::Condition { cgu, condition } => {
                let before = self.conditions.insert((cgu, condition.type_.as_str()), condition);
                condition_entry(condition, before).of(cgu)
            }
            TraceEvent::Batch { cgu, number, of, clusters } => Entry {
                clusters: clusters.clone(),
                ..Entry::new("batch", Milestone, format!("batch {number} of {of}"))
            }
            .of(cgu),
            TraceEvent::Result { cgu, result } => {
                let policy = stopped_at(result).map(Name::as_str);
                let tone = if result.state == "complete" { Tone::Good } else { Tone::Bad };
                let text = describe(&result.state, policy, Some(&result.reason));
                Entry::new("result", Step, text).of(cgu).on(&result.name).with_tone(tone)
            }
            TraceEvent::Waiting { cgu, text } => {
                let is_repeated = self.conditions.get(&(cgu, "Progressing")).is_some_and(|told| told.message == *text);
                Entry::new("waiting", if is_repeated { Detail } else { Step }, format!("waiting: {text}")).of(cgu)
            }
            TraceEvent::Warning { cgu, text } => {
                Entry::new("warning", Step, format!("warning: {text}")).of(cgu).with_tone(Tone::Warning)
            }
            TraceEvent::PluginFailed { cgu, plugin, point, failure } => {
                let text = format!("plugin {plugin}, called at {}, {failure}", point.name());
                Entry::new("plugin-failed", Step, text).of(cgu).with_tone(Tone::Bad)
            }
            TraceEvent::Edited { kind, key, verb, refusal: Some(why) } => {
                Entry::new("edit", Milestone, format!("{kind} {key} could not be {verb}: {why}")).with_tone(Tone::Bad)
            }
            TraceEvent::Edited { kind, key, verb, .. } => {
                // A cluster's new labels get an entry of their own.
                let importance = if *kind == Kind::ManagedCluster.resource().kind { Detail } else { Milestone };
                Entry::new("edit", importance, format!("a user {verb} {kind} {key}"))
            }
            TraceEvent::Steered { command, answer } => steering::command(command, answer),
            TraceEvent::Reapplied { restored } => steering::reapply(restored),
            TraceEvent::Hold { cgu, reason, holds } => steering::hold(reason, *holds).of(cgu),
            TraceEvent::Made { kind, key } => Entry::new("made", Milestone, format!("wrote {kind} {key}")),
            TraceEvent::Gone { kind, key } => Entry::new("gone", Milestone, format!("{kind} {key} is gone")),
            TraceEvent::OtherGone { kind, key } => {
                Entry::new("gone", Milestone, format!("{} {key} is gone", kind.kind))
            }
            TraceEvent::PluginObject { kind, key, is_applied } => {
                let verb = if *is_applied { "applied" } else { "deleted" };
                Entry::new("object", Milestone, format!("{verb} {} {key} for a plugin", kind.kind))
            }
            TraceEvent::Requested { cgu, plugin, exchange } => plugins::request(plugin, exchange).of(cgu),
            TraceEvent::Finding { plugin, finding, holds } => plugins::finding(plugin, finding, *holds),
            TraceEvent::PluginCondition { plugin, condition } => self.plugins.condition(plugin, condition)?,
            TraceEvent::Event { cgu, event } => {
                ibgu_and_day0::event(cgu, event).or_else(|| Some(self.plugins.event(event)?.of(cgu)))?
            }
            // No scenario injects faults.
            TraceEvent::Fault(_) => return None,
        })
    }
}

fn metadata(Change { field, key, value }: &Change, by_action: bool) -> Entry {
    let (event, who) = if by_action { ("action", "an action") } else { ("edit", "a user") };
    let field = if *field == Field::Label { "label" } else { "annotation" };
    let text = match value {
        Some(value) if value.is_empty() => format!("{who} set {field} {key}"),
        Some(value) => format!("{who} set {field} {key}={value}"),
        None => format!("{who} removed {field} {key}"),
    };
    Entry::new(event, Importance::Step, text)
}

fn job_entry(job: Job, news: JobEvent) -> Entry {
    let job = if job == Job::Backup { "backup" } else { "pre-caching" };
    let (importance, tone, news) = match news {
        JobEvent::Began => (Importance::Step, Tone::Plain, "began"),
        JobEvent::Succeeded => (Importance::Step, Tone::Good, "succeeded"),
        JobEvent::Failed => (Importance::Step, Tone::Bad, "failed"),
        JobEvent::TimedOut => (Importance::Step, Tone::Bad, "timed out"),
        JobEvent::Deleted => (Importance::Detail, Tone::Plain, "was cleaned up"),
    };
    Entry::new(job, importance, format!("{job} {news}")).with_tone(tone)
}

fn condition_entry(condition: &Condition, before: Option<&Condition>) -> Entry {
    let Condition { type_, status, reason, message, .. } = condition;
    let (holds, message) = (*status == Truth::True, message.trim_end());
    if let Some(text) = plugin_says(condition) {
        let is_changed = before.is_none_or(|before| (before.status, &before.reason) != (*status, reason));
        return Entry::new("plugin-condition", if is_changed { Importance::Step } else { Importance::Update }, text);
    }
    let (importance, tone) = match type_.as_str() {
        "Succeeded" if holds => (Importance::Milestone, Tone::Good),
        "Succeeded" => (Importance::Milestone, Tone::Bad),
        // `Succeeded` follows at once, and says the same.
        "Progressing" if !holds && ["Completed", "TimedOut", "Cancelled"].contains(&reason.as_str()) => {
            (Importance::Detail, Tone::Plain)
        }
        "Progressing" if holds => (Importance::Milestone, Tone::Plain),
        "PrecachingSuceeded" | "BackupSuceeded" => match reason.as_str() {
            // Each cluster that finishes changes the count.
            "InProgress" if before.is_some_and(|before| before.reason == *reason) => (Importance::Detail, Tone::Plain),
            "PartiallyDone" | "Failed" => (Importance::Milestone, Tone::Warning),
            _ => (Importance::Milestone, Tone::Plain),
        },
        _ if holds => (Importance::Detail, Tone::Plain),
        _ => (Importance::Milestone, Tone::Warning),
    };
    let text = match importance {
        Importance::Detail => format!("{type_}={status:?}, {reason}: {message}"),
        _ => format!("{reason}: {message}"),
    };
    Entry::new("condition", importance, text).with_tone(tone)
}
