//! How ImageBasedGroupUpgrades and day 0 went.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde_json::Value;
use tranche_api::{
    Key, Kind, Name,
    ibgu::{ActionMessage, ClusterActions},
};
use tranche_core::day0;

use super::{
    ClusterOutcome, Ending, Outcome,
    timeline::{Entry, Importance, Tone},
};
use crate::world::{TraceEntry, TraceEvent, World};

/// An Event about an ImageBasedGroupUpgrade or a new cluster. No other entry says what these do.
pub(super) fn event(about: &Key, event: &Value) -> Option<Entry> {
    let note = event["note"].as_str().filter(|_| event["action"] == "CreateRollout")?;
    let tone = if event["type"] == "Warning" { Tone::Warning } else { Tone::Good };
    Some(Entry::new("event", Importance::Milestone, note).of(about).with_tone(tone))
}

fn outcome(key: &Key, ending: Ending, reason: &str, message: &str) -> Outcome {
    Outcome {
        kind: None,
        campaign: None,
        hub: None,
        namespace: key.namespace.clone(),
        name: key.name.clone(),
        ending,
        reason: reason.into(),
        message: message.into(),
        source: None,
        started_at: None,
        ended_at: None,
        waiting: vec![],
        warnings: vec![],
        plugin_conditions: vec![],
        clusters: vec![],
    }
}

/// The last Event about each object of a kind: its time in seconds, its reason and its note.
fn last_events(world: &World, kind: Kind) -> BTreeMap<&Key, (i64, &str, &str)> {
    let events = world.trace().iter().filter_map(|TraceEntry { at, what }| match what {
        TraceEvent::Event { cgu, event } if event["regarding"]["kind"] == kind.resource().kind.as_str() => {
            Some((cgu, (at.num_seconds(), event["reason"].as_str()?, event["note"].as_str()?)))
        }
        _ => None,
    });
    events.collect()
}

/// The day-0 rollouts that something keeps from being made.
pub(super) fn blocked_day0(world: &World) -> impl Iterator<Item = Outcome> {
    last_events(world, Kind::ManagedCluster).into_iter().filter_map(|(cluster, (_, reason, note))| {
        let key = Key::new(day0::NAMESPACE, cluster.name.clone());
        (reason == "ZtpWaiting" && !world.cgus().contains_key(&key))
            .then(|| outcome(&key, Ending::NotStarted, reason, note))
    })
}

/// How an ImageBasedGroupUpgrade went.
pub(super) fn upgrade(world: &World, key: &Key) -> Outcome {
    let kind = Kind::ImageBasedGroupUpgrade;
    let Some(ibgu) = world.ibgu(key) else {
        let gone = world.trace().iter().rfind(|it| it.what == TraceEvent::Gone { kind, key: key.clone() });
        let ended_at = gone.map(|gone| gone.at.num_seconds());
        return Outcome { kind: Some(kind.resource().kind), ended_at, ..outcome(key, Ending::Deleted, "", "") };
    };
    let status = &ibgu.status;
    let ending = match status.tranche.verdict.as_str() {
        "" if status.clusters.is_empty() => Ending::NotStarted,
        "" => Ending::Unfinished,
        "Succeeded" => Ending::Succeeded,
        _ => Ending::Failed,
    };
    let verdict = last_events(world, kind).remove(key).filter(|_| !status.tranche.verdict.is_empty());
    let condition = status.conditions.last().map(|it| (it.reason.as_str(), it.message.as_str()));
    let (reason, message) = verdict.map(|(_, reason, note)| (reason, note)).or(condition).unwrap_or_default();
    Outcome {
        kind: Some(kind.resource().kind),
        ended_at: verdict.map(|(at, ..)| at),
        clusters: status.clusters.iter().map(cluster).collect(),
        ..outcome(key, ending, reason, message)
    }
}

fn cluster(cluster: &ClusterActions) -> ClusterOutcome {
    let at = cluster.failed_actions.first().or(cluster.current_action.as_ref());
    let completed = cluster.completed_actions.iter().map(|ActionMessage { action, .. }| action).join(", ");
    let state = match at {
        _ if !cluster.failed_actions.is_empty() => "failed",
        Some(_) => "unfinished",
        None if completed.is_empty() => "not-started",
        None => "complete",
    };
    ClusterOutcome {
        name: cluster.name.clone(),
        state: Name::new_static(state),
        batch: None,
        started_at: None,
        ended_at: None,
        policy: at.map(|at| at.action.clone()),
        reason: (!completed.is_empty()).then(|| format!("did {completed}")),
    }
}
