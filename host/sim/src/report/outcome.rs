//! How each rollout and each of its clusters ended.

use std::collections::HashMap;

use itertools::Itertools;
use serde::Serialize;
use tranche_api::{
    Key, Kind, Name,
    campaign::campaign_of,
    cgu::{Cgu, ClusterResult},
    condition::{self, Condition, Truth},
};
use tranche_core::{
    operator::{is_refusal, leading_condition},
    rollout::{self, SiteStatus, reporter},
};

use super::ibgu_and_day0;
use crate::{
    builder::SetupBuilder,
    input::Place,
    world::{TraceEntry, TraceEvent, World},
};

/// How a rollout ended.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Outcome {
    /// Its kind, unless it is a ClusterGroupUpgrade.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kind: Option<Name>,
    /// Its namespace.
    pub namespace: Name,
    /// Its name.
    pub name: Name,
    /// The name of the campaign that made it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub campaign: Option<Name>,
    /// Its hub, unless that is the only or the top one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hub: Option<Name>,
    /// How far it came.
    #[serde(rename = "outcome")]
    pub ending: Ending,
    /// The reason of the condition that says most of where it stands.
    pub reason: Name,
    /// That condition's message.
    pub message: String,
    /// If it was refused, the file and line of its manifest, or of the field at fault.
    pub source: Option<String>,
    /// When its first batch began.
    pub started_at: Option<i64>,
    /// When it ended, or was deleted.
    pub ended_at: Option<i64>,
    /// What it was still waiting for.
    pub waiting: Vec<String>,
    /// Its warnings.
    pub warnings: Vec<String>,
    /// Its plugins' conditions.
    pub plugin_conditions: Vec<Condition>,
    /// Its planned clusters in order, then the others.
    pub clusters: Vec<ClusterOutcome>,
}

/// How far a rollout came.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Ending {
    /// It ended with `Succeeded=True`.
    Succeeded,
    /// It ended with `Succeeded=False`.
    Failed,
    /// It was deleted before it ended.
    Deleted,
    /// It started, and would never end.
    Unfinished,
    /// It would never start.
    NotStarted,
}

/// How a cluster ended.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ClusterOutcome {
    /// Its name.
    pub name: Name,
    /// Its state in `status.clusters`, or `nothing-to-do`, `skipped`, `deselected`, `unfinished` or `not-started`.
    pub state: Name,
    /// Its batch, from 1.
    pub batch: Option<usize>,
    /// When it was first enforced.
    pub started_at: Option<i64>,
    /// When its result was recorded.
    pub ended_at: Option<i64>,
    /// The policy or template that it did not get past.
    pub policy: Option<Name>,
    /// Why it did not complete, where the state does not say.
    pub reason: Option<String>,
}

impl ClusterOutcome {
    /// Whether nothing is left to do on it.
    pub fn is_done(&self) -> bool {
        ["complete", "nothing-to-do", "deselected"].contains(&self.state.as_str())
    }

    /// Its state in words, such as `timed out at upgrade`.
    pub fn describe(&self) -> String {
        describe(&self.state, self.policy.as_deref(), self.reason.as_deref())
    }
}

/// The policy or template that a cluster did not get past.
pub(super) fn stopped_at(result: &ClusterResult) -> Option<&Name> {
    let work = result.current_manifest_work.as_ref().map(|work| &work.name);
    result.current_policy.as_ref().map(|policy| &policy.name).or(work)
}

pub(super) fn describe(state: &str, policy: Option<&str>, reason: Option<&str>) -> String {
    let state = if state == "timedout" { "timed out".into() } else { state.replace('-', " ") };
    let policy = policy.map(|policy| format!(" at {policy}")).unwrap_or_default();
    let reason = reason.filter(|reason| !reason.is_empty()).map(|reason| format!(" ({reason})")).unwrap_or_default();
    format!("{state}{policy}{reason}")
}

/// When things happened to one rollout.
#[derive(Default)]
struct Times<'a> {
    started: Option<i64>,
    ended: Option<i64>,
    enforced: HashMap<&'a Name, i64>,
    recorded: HashMap<&'a Name, i64>,
}

pub(super) fn outcomes(builder: &SetupBuilder, world: &World) -> Vec<Outcome> {
    let mut times = HashMap::<&Key, Times>::new();
    for TraceEntry { at, what } in world.trace() {
        let at = at.num_seconds();
        match what {
            TraceEvent::Batch { cgu, .. } => _ = times.entry(cgu).or_default().started.get_or_insert(at),
            TraceEvent::Enforced { cgu, cluster, .. } => {
                _ = times.entry(cgu).or_default().enforced.entry(cluster).or_insert(at)
            }
            TraceEvent::Result { cgu, result } => _ = times.entry(cgu).or_default().recorded.insert(&result.name, at),
            TraceEvent::Condition { cgu, condition } if condition.type_ == "Succeeded" => {
                times.entry(cgu).or_default().ended.get_or_insert(at);
            }
            TraceEvent::Event { cgu, event } if event["action"] == "RemediationRetried" => {
                times.entry(cgu).or_default().ended = None;
            }
            // It may be made again, once the first of its name has been deleted.
            TraceEvent::Made { kind: Kind::ClusterGroupUpgrade, key } => _ = times.remove(key),
            TraceEvent::Gone { kind: Kind::ClusterGroupUpgrade, key } => {
                _ = times.entry(key).or_default().ended.get_or_insert(at)
            }
            _ => {}
        }
    }
    let made = world.trace().iter().filter_map(|traced| match &traced.what {
        TraceEvent::Made { kind: kind @ Kind::ClusterGroupUpgrade, key } => Some((*kind, key, None)),
        _ => None,
    });
    let given = builder
        .rollouts
        .iter()
        .filter(|it| it.hop.is_none())
        .map(|rollout| (rollout.kind, &rollout.key, rollout.place.as_ref()));
    let outcomes = made.chain(given).unique_by(|(kind, key, _)| (*kind, *key)).map(|(kind, key, place)| match kind {
        Kind::ImageBasedGroupUpgrade => ibgu_and_day0::upgrade(world, key),
        _ => Outcome::new(key, place, world.cgus().get(key).map(|cgu| &**cgu), &times.remove(key).unwrap_or_default()),
    });
    outcomes.chain(ibgu_and_day0::blocked_day0(world)).collect()
}

impl Outcome {
    /// The clusters on which something is left to do: those that it started, or those that it did not.
    pub(super) fn undone(&self, started: bool) -> impl Iterator<Item = &Name> {
        // An image-based upgrade's clusters have no times.
        let was_started =
            |it: &ClusterOutcome| it.started_at.is_some() || (self.kind.is_some() && it.state != "not-started");
        self.clusters.iter().filter(move |it| !it.is_done() && was_started(it) == started).map(|it| &it.name)
    }

    fn new(key: &Key, place: Option<&Place>, cgu: Option<&Cgu>, times: &Times) -> Outcome {
        let status = cgu.map(|cgu| cgu.status.clone()).unwrap_or_default();
        let succeeded = condition::find(&status.conditions, "Succeeded");
        let ending = match (succeeded, times.ended, times.started) {
            (Some(condition), ..) if condition.status == Truth::True => Ending::Succeeded,
            (Some(_), ..) => Ending::Failed,
            (None, Some(_), _) => Ending::Deleted,
            (None, None, Some(_)) => Ending::Unfinished,
            (None, None, None) => Ending::NotStarted,
        };
        let last = leading_condition(&status.conditions);
        let refusal = last.filter(|condition| is_refusal(condition));
        Outcome {
            kind: None,
            campaign: cgu.and_then(|cgu| campaign_of(&cgu.metadata)).map(|campaign| campaign.name),
            hub: None,
            namespace: key.namespace.clone(),
            name: key.name.clone(),
            ending,
            reason: last.map(|condition| condition.reason.clone()).unwrap_or_default(),
            message: last.map(|condition| condition.message.trim_end().to_owned()).unwrap_or_default(),
            source: place.zip(refusal).map(|(place, refusal)| place.line_of(leading_field(&refusal.message))),
            started_at: times.started,
            ended_at: times.ended,
            plugin_conditions: status.conditions.iter().filter(|c| reporter(c).is_some()).cloned().collect(),
            clusters: cgu.map(|cgu| clusters(cgu, times)).unwrap_or_default(),
            waiting: status.tranche.waiting.clone(),
            warnings: status.tranche.warnings.clone(),
        }
    }
}

/// The field that a refusal or a warning is about, if any. As in the API server's own errors, its path comes first in
/// the message, and a stored status has it nowhere else.
pub(crate) fn leading_field(message: &str) -> &str {
    message.split([' ', ':']).next().filter(|word| word.starts_with("spec.")).unwrap_or_default()
}

fn clusters(cgu: &Cgu, times: &Times) -> Vec<ClusterOutcome> {
    let results: HashMap<&Name, &ClusterResult> = cgu.status.clusters.iter().map(|r| (&r.name, &**r)).collect();
    let sites = rollout::sites(cgu);
    // After the start, a name in the spec is part of the rollout only once the status has it.
    let named = cgu.spec.clusters.iter().filter(|_| times.started.is_none()).map(|name| (name, None));
    let all = sites.iter().map(|site| (&site.name, Some(site))).chain(named).unique_by(|(name, _)| *name);
    let outcomes = all.map(|(name, site)| {
        let (result, started_at) = (results.get(name), times.enforced.get(name).copied());
        let status = site.map(|site| site.status);
        let was_compliant = status == Some(SiteStatus::AlreadyCompliant);
        let state = match result {
            _ if status == Some(SiteStatus::Skipped) => "skipped".into(),
            _ if status == Some(SiteStatus::Deselected) => "deselected".into(),
            Some(result) if result.state == "complete" && was_compliant => "nothing-to-do".into(),
            Some(result) => result.state.clone(),
            None if started_at.is_some() => "unfinished".into(),
            None => "not-started".into(),
        };
        let why_unplanned = site.filter(|site| site.batch.is_none()).map(|site| &site.reason);
        ClusterOutcome {
            name: name.clone(),
            state,
            batch: site.and_then(|site| site.batch),
            started_at,
            ended_at: times.recorded.get(name).copied(),
            policy: result.and_then(|result| stopped_at(result)).cloned(),
            reason: result.map(|result| &result.reason).or(why_unplanned).filter(|it| !it.is_empty()).cloned(),
        }
    });
    outcomes.collect()
}
