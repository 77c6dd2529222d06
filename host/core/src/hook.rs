//! What the host asks of plugins and what they answer, in the host's own types.
//!
//! The sandbox turns these to and from WIT. It records effects and judges none: see [`crate::grants`].
//!
//! Recorded calls hold the serde forms of these types, so a field that is added needs a default, and none is renamed.

mod answer;
mod point;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use chrono::TimeDelta;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use tranche_api::{
    Name, Time,
    cgu::Cgu,
    plugin::{Grants, Limits},
};

pub use answer::*;
pub use point::*;

use crate::{fleet::Fleet, spokes::Spokes};

/// A component that the sandbox has compiled, and what it says of itself.
#[derive(Clone, Debug, PartialEq)]
pub struct Component {
    /// `sha256:` and the hash of its bytes. Calls name it by this.
    pub digest: Name,
    /// For an OCI source: the artifact that it came from.
    pub resolved: String,
    /// The name that it gives itself.
    pub name: String,
    /// The version that it gives itself.
    pub version: String,
    /// The JSON Schema of its settings.
    pub settings_schema: Option<Value>,
    /// The grants that it cannot work without.
    pub wants: Grants,
    /// The points at which it is called. It exports the hook of each.
    pub points: Vec<Point>,
    /// The most clusters that it takes in one call; at least 1.
    pub batch_size: usize,
}

/// One call of one plugin.
#[derive(Clone, Debug)]
pub struct Call {
    /// The name of the Plugin, for logs.
    pub plugin: Name,
    /// The component to call.
    pub digest: Name,
    /// What it may do.
    pub grants: Grants,
    /// What it may use.
    pub limits: Limits,
    /// Its settings, with the rollout's overrides.
    pub settings: Map<String, Value>,
    /// Whether this is a dry run: its effects are only recorded, and only its GETs go out.
    pub dry_run: bool,
    /// The rollout as the hub stores it; `None` for an inspection.
    pub cgu: Option<Arc<Cgu>>,
    /// How far the rollout has come.
    pub progress: Progress,
    /// What the status does not say of time.
    pub timers: Timers,
    /// What the plugin has kept, beside each subject's own state.
    pub kept: Kept,
    /// How the rollout's clusters have fared in earlier rollouts.
    pub earlier: Earlier,
    /// The managed clusters. It may look up those of its rollout, or with the grant `fleet` all.
    pub fleet: Fleet,
    /// What the rollout's views show of its clusters.
    pub spokes: Spokes,
    /// The time.
    pub now: Time,
    /// What is asked.
    pub question: Question,
}

/// What a call asks.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Question {
    /// Are the spec and the settings sound?
    Validate,
    /// Which clusters, given those that the selectors before this one chose?
    Select(Vec<Name>),
    /// Act at this point, for each subject.
    Action(Point, Vec<Subject>),
    /// May each subject pass this point?
    Gate(Point, Vec<Subject>),
    /// Which conditions should the rollout show?
    Report,
    /// What is amiss on the hub?
    Inspect,
}

impl Question {
    /// The clusters that it is about: its subjects, or a selector's candidates.
    pub fn clusters(&self) -> impl Iterator<Item = &Name> {
        let (subjects, candidates): (&[Subject], &[Name]) = match self {
            Question::Action(_, subjects) | Question::Gate(_, subjects) => (subjects, &[]),
            Question::Select(candidates) => (&[], candidates),
            Question::Validate | Question::Report | Question::Inspect => (&[], &[]),
        };
        subjects.iter().filter_map(|subject| subject.cluster.as_ref()).chain(candidates)
    }

    /// The point at which it is asked.
    pub fn point(&self) -> Point {
        match self {
            Question::Validate => Point::Validate,
            Question::Select(_) => Point::Select,
            Question::Action(point, _) | Question::Gate(point, _) => *point,
            Question::Report => Point::Report,
            Question::Inspect => Point::Inspect,
        }
    }
}

/// A cluster, or the rollout itself, that a call is about.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Subject {
    /// The cluster; `None` for the rollout.
    pub cluster: Option<Name>,
    /// The same for every delivery of this action, and for no other.
    pub key: String,
    /// What the plugin last asked to keep for this subject.
    pub state: Option<String>,
    /// How it ended, at a closing point.
    pub outcome: Option<Outcome>,
}

/// How far a rollout has come. The counts are of planned clusters.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Progress {
    /// Whether it has started.
    pub started: bool,
    /// Whether `enable` is false, or a request pauses it.
    pub paused: bool,
    /// How it ended.
    pub outcome: Option<Outcome>,
    /// Clusters in the plan.
    pub planned: u32,
    /// Clusters that have started and not ended.
    pub in_flight: u32,
    /// Clusters that completed.
    pub complete: u32,
    /// Clusters that timed out.
    pub timed_out: u32,
    /// Clusters that ended in any other way.
    pub failed: u32,
    /// Clusters that completed, and are now non-compliant or unavailable.
    pub broken: u32,
    /// The current batch, from 1; 0 if there is none.
    pub batch: u32,
    /// Batches in the plan.
    pub batches: u32,
    /// When the current batch times out; `None` while the clock stands still.
    pub batch_deadline: Option<Time>,
    /// When the rollout times out; `None` while the clock stands still.
    pub deadline: Option<Time>,
    /// When someone last released any plugin's hold, so that a gate which waits on its own is asked again.
    pub released_at: Option<Time>,
}

/// The results of the clusters that have had a turn in earlier rollouts.
pub type Earlier = Arc<BTreeMap<Name, EarlierResults>>;

/// How one cluster has fared in earlier rollouts. Each rollout has a bit, and the latest the lowest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct EarlierResults {
    /// Those in which it completed.
    pub complete: u16,
    /// Those in which it timed out or failed.
    pub failed: u16,
}

/// What a plugin has kept in a rollout.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Kept {
    /// Its state for the rollout itself.
    pub rollout: Option<String>,
    /// The call's subjects whose state is from before they last closed.
    pub inherited: BTreeSet<Option<Name>>,
    /// What is left of its share of the status.
    pub bytes_left: usize,
    /// When someone last released a hold that it had asked for, in this attempt.
    pub released_at: Option<Time>,
}

/// What the running controller knows of time, beyond the stored status.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Timers {
    /// What the batch that is being filled has left, if the clock runs from now on.
    pub batch_left: Option<TimeDelta>,
    /// Since when each of the call's clusters has been available and at the completion gate, without a break.
    pub steady_since: BTreeMap<Name, Time>,
}
