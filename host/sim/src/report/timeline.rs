//! Puts a world's happenings into words.

use std::collections::{HashMap, HashSet};

use serde::Serialize;
use tranche_api::{
    Key, Kind, Name,
    condition::{Condition, Truth},
};
use tranche_core::hook::{Change, Field};

use super::{
    makers,
    outcome::{describe, stopped_at},
    plugin_says, plugins,
};
use crate::world::{Happening, Job, JobNews, What};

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
    /// `namespace/name`, unless it befell a cluster or a Plugin, or came from a user.
    pub rollout: Option<String>,
    /// What happened, for people.
    pub text: String,
    /// The clusters that it happened to.
    pub clusters: Vec<Name>,
    /// Whether it is good news.
    #[serde(skip)]
    pub tone: Tone,
    #[serde(skip)]
    pub(super) rank: Rank,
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
pub(super) enum Rank {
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
    pub(super) fn new(event: &'static str, rank: Rank, text: impl Into<String>) -> Entry {
        Entry { at: 0, until: 0, event, rollout: None, text: text.into(), clusters: vec![], tone: Tone::Plain, rank }
    }

    /// Only a rollout has a namespace: a Plugin or an inspection has none.
    pub(super) fn of(self, rollout: &Key) -> Entry {
        Entry { rollout: (!rollout.namespace.is_empty()).then(|| rollout.to_string()), ..self }
    }

    pub(super) fn on(self, cluster: &Name) -> Entry {
        Entry { clusters: vec![cluster.clone()], ..self }
    }

    pub(super) fn toned(self, tone: Tone) -> Entry {
        Entry { tone, ..self }
    }

    /// What entries share if they say the same.
    pub(super) fn subject(&self) -> (&'static str, Option<String>, String) {
        (self.event, self.rollout.clone(), self.text.clone())
    }
}

/// Every happening in words. The same thing in the same second is one entry, however many clusters it befell.
/// A request names no cluster, so each keeps its own entry.
pub(super) fn timeline(happenings: &[Happening]) -> Vec<Entry> {
    let mut narrator = Narrator { plugins: plugins::Narrator::new(happenings), ..Narrator::default() };
    // A Plugin that does not load has failed before zero.
    let second_of = |happening: &Happening| happening.at.num_seconds().max(0);
    let mut entries: Vec<Entry> = vec![];
    for second in happenings.chunk_by(|a, b| second_of(a) == second_of(b)) {
        let mut positions = HashMap::new();
        for happening in second {
            let Some(entry) = narrator.tell(&happening.what) else { continue };
            let entry = Entry { at: second_of(happening), until: second_of(happening), ..entry };
            // Nothing moves back across a milestone, so a cause stays ahead of its effect.
            if entry.rank == Rank::Milestone {
                positions.clear();
            }
            let position = *positions.entry((entry.subject(), entry.rank as u8)).or_insert(entries.len());
            match entries.get_mut(position) {
                Some(same) if entry.event != "request" => same.clusters.extend(entry.clusters),
                _ => entries.push(entry),
            }
        }
    }
    entries
}

/// Remembers what it takes to tell the news from the expected.
#[derive(Default)]
struct Narrator<'a> {
    compliant: HashSet<(&'a Name, &'a Key)>,
    conditions: HashMap<(&'a Key, &'a str), &'a Condition>,
    plugins: plugins::Narrator<'a>,
}

impl<'a> Narrator<'a> {
    fn tell(&mut self, what: &'a What) -> Option<Entry> {
        use Rank::*;
        Some(match what {
            What::Enforced { cgu, cluster, policy } => {
                Entry::new("enforced", Step, format!("enforced {}", policy.name)).of(cgu).on(cluster)
            }
            What::Withdrawn { cgu, cluster, policy } => {
                let rank = if self.compliant.contains(&(cluster, policy)) { Detail } else { Step };
                Entry::new("withdrawn", rank, format!("withdrew {}", policy.name)).of(cgu).on(cluster)
            }
            What::Approved { cluster, plan } => {
                Entry::new("approved", Step, format!("approved InstallPlan {plan}")).on(cluster)
            }
            What::Compliance { cluster, policy, compliant: true } => {
                self.compliant.insert((cluster, policy));
                Entry::new("compliant", Detail, format!("compliant with {}", policy.name)).on(cluster)
            }
            What::Compliance { cluster, policy, compliant: false } => {
                self.compliant.remove(&(cluster, policy));
                Entry::new("noncompliant", Step, format!("no longer compliant with {}", policy.name)).on(cluster)
            }
            What::Connection { cluster, online: true } => Entry::new("online", Step, "back online").on(cluster),
            What::Connection { cluster, .. } => Entry::new("offline", Step, "offline").on(cluster).toned(Tone::Warning),
            What::Job { cluster, job, news } => tell_job(*job, *news).on(cluster),
            What::Metadata { cluster, change, by_action } => metadata(change, *by_action).on(cluster),
            What::Condition { cgu, condition } => {
                let before = self.conditions.insert((cgu, condition.type_.as_str()), condition);
                tell_condition(condition, before).of(cgu)
            }
            What::Batch { cgu, number, of, clusters } => Entry {
                clusters: clusters.clone(),
                ..Entry::new("batch", Milestone, format!("batch {number} of {of}"))
            }
            .of(cgu),
            What::Result { cgu, result } => {
                let policy = stopped_at(result).map(Name::as_str);
                let tone = if result.state == "complete" { Tone::Good } else { Tone::Bad };
                let text = describe(&result.state, policy, Some(&result.reason));
                Entry::new("result", Step, text).of(cgu).on(&result.name).toned(tone)
            }
            What::Waiting { cgu, text } => {
                let is_told = self.conditions.get(&(cgu, "Progressing")).is_some_and(|told| told.message == *text);
                Entry::new("waiting", if is_told { Detail } else { Step }, format!("waiting: {text}")).of(cgu)
            }
            What::Warning { cgu, text } => {
                Entry::new("warning", Step, format!("warning: {text}")).of(cgu).toned(Tone::Warning)
            }
            What::PluginFailed { cgu, plugin, point, failure } => {
                let text = format!("plugin {plugin}, called at {}, {failure}", point.name());
                Entry::new("plugin-failed", Step, text).of(cgu).toned(Tone::Bad)
            }
            What::Edited { kind, key, verb, refusal: Some(why) } => {
                Entry::new("edit", Milestone, format!("{kind} {key} could not be {verb}: {why}")).toned(Tone::Bad)
            }
            What::Edited { kind, key, verb, .. } => {
                // A cluster's new labels get an entry of their own.
                let rank = if *kind == Kind::ManagedCluster.resource().kind { Detail } else { Milestone };
                Entry::new("edit", rank, format!("a user {verb} {kind} {key}"))
            }
            What::Made { kind, key } => Entry::new("made", Milestone, format!("wrote {kind} {key}")),
            What::Gone { kind, key } => Entry::new("gone", Milestone, format!("{kind} {key} is gone")),
            What::OtherGone { kind, key } => Entry::new("gone", Milestone, format!("{} {key} is gone", kind.kind)),
            What::Requested { cgu, plugin, exchange } => plugins::request(plugin, exchange).of(cgu),
            What::Finding { plugin, finding, holds } => plugins::finding(plugin, finding, *holds),
            What::PluginCondition { plugin, condition } => self.plugins.condition(plugin, condition)?,
            What::Event { cgu, event } => {
                makers::event(cgu, event).or_else(|| Some(self.plugins.event(event)?.of(cgu)))?
            }
            // No scenario injects faults.
            What::Fault(_) => return None,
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
    Entry::new(event, Rank::Step, text)
}

fn tell_job(job: Job, news: JobNews) -> Entry {
    let job = if job == Job::Backup { "backup" } else { "pre-caching" };
    let (rank, tone, news) = match news {
        JobNews::Began => (Rank::Step, Tone::Plain, "began"),
        JobNews::Succeeded => (Rank::Step, Tone::Good, "succeeded"),
        JobNews::Failed => (Rank::Step, Tone::Bad, "failed"),
        JobNews::TimedOut => (Rank::Step, Tone::Bad, "timed out"),
        JobNews::Deleted => (Rank::Detail, Tone::Plain, "was cleaned up"),
    };
    Entry::new(job, rank, format!("{job} {news}")).toned(tone)
}

fn tell_condition(condition: &Condition, before: Option<&Condition>) -> Entry {
    let Condition { type_, status, reason, message, .. } = condition;
    let (holds, message) = (*status == Truth::True, message.trim_end());
    if let Some(text) = plugin_says(condition) {
        let is_news = before.is_none_or(|before| (before.status, &before.reason) != (*status, reason));
        return Entry::new("plugin-condition", if is_news { Rank::Step } else { Rank::Update }, text);
    }
    let (rank, tone) = match type_.as_str() {
        "Succeeded" if holds => (Rank::Milestone, Tone::Good),
        "Succeeded" => (Rank::Milestone, Tone::Bad),
        // `Succeeded` follows at once, and says the same.
        "Progressing" if !holds && ["Completed", "TimedOut", "Cancelled"].contains(&reason.as_str()) => {
            (Rank::Detail, Tone::Plain)
        }
        "Progressing" if holds => (Rank::Milestone, Tone::Plain),
        "PrecachingSuceeded" | "BackupSuceeded" => match reason.as_str() {
            // Each cluster that finishes changes the count.
            "InProgress" if before.is_some_and(|before| before.reason == *reason) => (Rank::Detail, Tone::Plain),
            "PartiallyDone" | "Failed" => (Rank::Milestone, Tone::Warning),
            _ => (Rank::Milestone, Tone::Plain),
        },
        _ if holds => (Rank::Detail, Tone::Plain),
        _ => (Rank::Milestone, Tone::Warning),
    };
    let text = match rank {
        Rank::Detail => format!("{type_}={status:?}, {reason}: {message}"),
        _ => format!("{reason}: {message}"),
    };
    Entry::new("condition", rank, text).toned(tone)
}
