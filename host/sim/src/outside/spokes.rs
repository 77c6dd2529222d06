//! Made-up objects on the spokes.

use std::{collections::BTreeSet, sync::Arc};

use chrono::TimeDelta;
use serde_json::Value;
use tranche_api::{Name, owned::Scope};

use super::identify;

/// Objects that some spokes hold from some time on.
#[derive(Clone, Debug, Default)]
pub struct SpokeRule {
    /// The spokes; `None` for all.
    pub clusters: Option<BTreeSet<Name>>,
    /// From when on.
    pub since: Since,
    /// The whole objects.
    pub objects: Arc<[Value]>,
    /// The objects that are no longer there, each with no more than its `apiVersion`, `kind` and `metadata`.
    pub gone: Vec<Value>,
}

/// When a rule begins.
#[derive(Clone, Copy, Debug, Default)]
pub enum Since {
    /// It has always held.
    #[default]
    Always,
    /// This long after zero.
    Zero(TimeDelta),
    /// This long after a policy was first enforced on the spoke.
    Enforced(TimeDelta),
}

/// The time on one spoke. Each moment is the time since zero.
#[derive(Clone, Copy, Debug, Default)]
pub struct SpokeClock {
    /// Now.
    pub now: TimeDelta,
    /// When a policy was first enforced there, if one has been.
    pub enforced: Option<TimeDelta>,
}

impl Since {
    /// When it is, as far as the clock can tell.
    pub(super) fn begins(self, clock: SpokeClock) -> Option<TimeDelta> {
        Some(match self {
            Since::Always => TimeDelta::MIN,
            Since::Zero(time) => time,
            Since::Enforced(delay) => clock.enforced? + delay,
        })
    }
}

impl SpokeRule {
    pub(super) fn begins(&self, cluster: &str, clock: SpokeClock) -> Option<TimeDelta> {
        let begins = self.since.begins(clock)?;
        self.clusters.as_ref().is_none_or(|clusters| clusters.contains(cluster)).then_some(begins)
    }
}

pub(crate) fn find<'a>(rules: &'a [SpokeRule], cluster: &str, scope: &Scope, clock: SpokeClock) -> Option<&'a Value> {
    let is_it = |object: &&Value| {
        object["metadata"]["name"] == scope.name.as_str()
            && identify(object).is_some_and(|(kind, key)| {
                // A view may leave the group out.
                (kind.to_string() == scope.resource || kind.kind == scope.resource) && key.namespace == scope.namespace
            })
    };
    let begun = rules.iter().filter(|rule| rule.begins(cluster, clock).is_some_and(|time| time <= clock.now));
    let mut latest_first = begun.rev();
    latest_first
        .find_map(|rule| rule.gone.iter().find(is_it).map(|_| None).or(rule.objects.iter().rfind(is_it).map(Some)))?
}
