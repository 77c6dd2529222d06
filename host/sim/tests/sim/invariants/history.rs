//! What the root policies and the clusters have shown, what operators have said, and when faults have struck.

use std::collections::BTreeMap;

use chrono::TimeDelta;
use itertools::Itertools;
use tranche_api::{Key, Kind};
use tranche_sim::world::{Fault, Step, TraceEntry, TraceEvent, World};

use super::{
    case::{FAULT_DELAY, POLICIES, SITES},
    delays::Delays,
    last_word::LastWord,
};
use crate::support::policy_key;

/// Whether a policy's status shows a cluster as compliant; `None` if it does not list it.
pub type Shown = Option<bool>;

/// Stands in a policy's place for whether the hub calls a cluster available.
pub const AVAILABLE: &str = "available";

/// The past of a hub.
#[derive(Default)]
pub struct History {
    /// For each cluster and policy, each value that was shown and since when.
    shown: BTreeMap<(&'static str, &'static str), Vec<(TimeDelta, Shown)>>,
    /// The version of each policy that was last looked at.
    versions: [Option<String>; POLICIES.len()],
    pub delays: Delays,
    pub last_word: LastWord,
    pub last_fault: Option<TimeDelta>,
    pub last_crash: Option<TimeDelta>,
}

impl History {
    /// Takes in a step, which brought these happenings.
    pub fn sample(&mut self, world: &World, step: &Step, news: &[TraceEntry]) {
        self.delays.observe(world, step, news);
        self.last_word.observe(world, news);
        for news in news {
            let TraceEvent::Fault(fault) = news.what else { continue };
            self.last_fault = self.last_fault.max(Some(news.at));
            if matches!(fault, Fault::CrashBeforeWrite | Fault::CrashAfterWrite) {
                self.last_crash = self.last_crash.max(Some(news.at));
            }
        }
        let mut changed = vec![];
        for (policy, known) in POLICIES.into_iter().zip(&mut self.versions) {
            let root = world.get(Kind::Policy, &policy_key(policy));
            let version = root.and_then(|root| root["metadata"]["resourceVersion"].as_str()).unwrap_or_default();
            if known.as_deref() != Some(version) {
                *known = Some(version.into());
                changed.push(policy);
            }
        }
        for (policy, cluster) in changed.into_iter().cartesian_product(SITES) {
            self.note(cluster, policy, world.compliance(&policy_key(policy), cluster), world.now());
        }
        if *step == Step::Fleet {
            SITES.into_iter().for_each(|site| self.note(site, AVAILABLE, is_available(world, site), world.now()));
        }
    }

    fn note(&mut self, cluster: &'static str, policy: &'static str, value: Shown, now: TimeDelta) {
        let values = self.shown.entry((cluster, policy)).or_default();
        if values.last().is_none_or(|(_, last)| *last != value) {
            values.push((now, value));
        }
    }

    /// The first time from `since` at which the engine could have read this value, with its watch as late as can be.
    pub fn first(&self, cluster: &str, policy: &str, value: Shown, since: TimeDelta) -> Option<TimeDelta> {
        let since = since - self.lag();
        let (_, values) = self.shown.iter().find(|(key, _)| **key == (cluster, policy))?;
        let ends = values.iter().skip(1).map(|(at, _)| *at).chain([TimeDelta::MAX]);
        values
            .iter()
            .zip(ends)
            .find(|((_, shown), end)| *shown == value && *end >= since)
            .map(|((at, _), _)| since.max(*at))
    }

    /// The longest that a change can take to reach the engine, and its answer to reach the hub.
    pub fn lag(&self) -> TimeDelta {
        if self.last_fault.is_some() { FAULT_DELAY * 3 } else { TimeDelta::zero() }
    }

    /// Whether the cluster has read NonCompliant ever since.
    pub fn owes(&self, cluster: &str, policy: &str, since: TimeDelta) -> bool {
        self.first(cluster, policy, Some(true), since).or(self.first(cluster, policy, None, since)).is_none()
    }

    /// Whether an engine that has crashed may have had a write on its way, of which the next has not heard.
    pub fn may_see_stale_write(&self, now: TimeDelta) -> bool {
        self.last_crash.is_some_and(|crash| now <= crash + FAULT_DELAY * 3)
    }
}

fn is_available(world: &World, cluster: &str) -> Shown {
    let conditions =
        tranche_api::items(&world.get(Kind::ManagedCluster, &Key::global(cluster))?["status"]["conditions"]);
    conditions.iter().find(|it| it["type"] == "ManagedClusterConditionAvailable").map(|it| it["status"] == "True")
}

/// Whether a cluster has this label; `None` if it is gone.
pub fn has_label(world: &World, cluster: &str, label: &str) -> Option<bool> {
    Some(world.get(Kind::ManagedCluster, &Key::global(cluster))?["metadata"]["labels"].get(label).is_some())
}
