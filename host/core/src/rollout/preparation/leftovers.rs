//! A clean-up that fails on the spoke is tried again for a while, and then left to the user.
//!
//! An agent carries an action out once, so a new try takes a new action. Between the two, a view of the namespace
//! stands for the clean-up that is owed, as it does before the first.

use std::collections::BTreeMap;

use chrono::TimeDelta;
use itertools::Itertools;
use tranche_api::{
    Name, Time, labels,
    owned::{Owned, Seen},
};

use super::{Job, site::Site};
use crate::{
    rollout::{State, Turn},
    text::{clip, some_of},
};

/// The time between two tries.
const PAUSE: TimeDelta = TimeDelta::minutes(1);
/// How long after the first failure the last try comes.
const PATIENCE: TimeDelta = TimeDelta::minutes(10);
/// How each warning begins.
const WARNING: &str = "A clean-up failed";
/// Short enough for the status to hold a warning as it is, which is how it is found again.
const LONGEST: usize = 900;

/// The clean-ups that this process has seen fail.
#[derive(Clone, Debug, Default)]
pub(super) struct Leftovers {
    retried: BTreeMap<(Job, Name), Retry>,
    /// Each with its last error.
    given_up: BTreeMap<(Job, Name), String>,
    /// The warnings that it has given. Those of an earlier process name clusters that it knows nothing of.
    told: Vec<String>,
}

#[derive(Clone, Debug)]
struct Retry {
    since: Time,
    next: Time,
    /// The uids of the failed actions that are being replaced.
    replacing: Vec<Name>,
}

impl Leftovers {
    pub fn is_given_up(&self, job: Job, cluster: &Name) -> bool {
        self.given_up.contains_key(&(job, cluster.clone()))
    }

    pub fn give_up(&mut self, job: Job, cluster: &Name, cause: &str) {
        let site = (job, cluster.clone());
        self.retried.remove(&site);
        self.given_up.insert(site, cause.into());
    }

    /// All but the timers. Without it, a warning could never be taken back.
    pub fn lasting(self) -> Leftovers {
        Leftovers { retried: BTreeMap::new(), ..self }
    }

    /// A job that runs again brings its own clean-up.
    pub fn forget(&mut self, job: Job, cluster: &Name) {
        let site = (job, cluster.clone());
        self.retried.remove(&site);
        self.given_up.remove(&site);
    }
}

/// Why a delete action failed, unless it only found nothing to delete.
pub(super) fn failure(action: &Owned) -> Option<&str> {
    match &action.seen {
        Seen::Failed(message) if !message.ends_with("not found") => Some(message),
        _ => None,
    }
}

impl State {
    /// Whether a warning is of what a job left on a spoke. Unlike the others, it is not worked out afresh with the plan.
    pub(in crate::rollout) fn is_of_leftovers(warning: &str) -> bool {
        warning.starts_with(WARNING)
    }
}

impl Site<'_, '_> {
    /// Sees to the delete actions that have failed. Returns whether they are to be tried again.
    pub(super) fn retry_deletion(&mut self) -> bool {
        let (kit, now, site) = (self.kit, self.turn.at.now, (self.kit.of, self.cluster.clone()));
        let actions = kit.deletions.iter().filter_map(|part| Some((part, self.own(part)?)));
        let failed = actions.filter_map(|(part, action)| Some((part, &action.uid, failure(action)?))).collect_vec();
        let may_retry = self.turn.may_linger();
        let memory = &mut self.turn.memory.preparation.leftovers;
        let Some((_, _, cause)) = failed.first().filter(|_| !memory.given_up.contains_key(&site)) else { return false };
        let retry =
            memory.retried.entry(site.clone()).or_insert(Retry { since: now, next: now + PAUSE, replacing: vec![] });
        if !may_retry || now >= retry.since + PATIENCE {
            memory.give_up(kit.of, self.cluster, cause);
            return false;
        }
        if now >= retry.next {
            (retry.next, retry.replacing) = (now + PAUSE, failed.iter().map(|(_, uid, _)| (*uid).clone()).collect());
        }
        let Retry { next, replacing, .. } = retry.clone();
        self.turn.wake_at(next);
        self.share(&kit.namespace_view);
        if self.own(&kit.namespace_view).is_some() {
            for (part, ..) in failed.iter().filter(|(_, uid, _)| replacing.contains(uid)) {
                self.discard(part);
            }
        }
        true
    }

    /// Whether the next try can wait until the CGU has gone, so that a fleet's tries cannot hold its deletion up.
    pub(super) fn is_retry_deferred(&self) -> bool {
        self.turn.is_deleted()
            && self.turn.has_finalizer()
            && self.own(&self.kit.namespace_view).is_some()
            && self.turn.memory.preparation.leftovers.retried.contains_key(&(self.kit.of, self.cluster.clone()))
    }
}

impl Turn<'_> {
    /// Whether the rollout can be followed after its CGU has gone. One that is known only by a label which may have been
    /// cut short cannot: a new CGU of its full name would not take its place, and would lose its objects to it.
    pub(super) fn may_linger(&self) -> bool {
        let metadata = &self.at.cgu.metadata;
        !metadata.uid.is_empty() || metadata.name.len() < labels::MAX_VALUE
    }

    /// Keeps one warning for each job whose clean-up was given up somewhere.
    pub(super) fn warn_of_leftovers(&mut self) {
        let Leftovers { given_up, told, .. } = &mut self.memory.preparation.leftovers;
        let warning = |job: Job| {
            let (clusters, causes): (Vec<_>, Vec<_>) =
                given_up.iter().filter(|((of, _), _)| *of == job).map(|((_, cluster), cause)| (cluster, cause)).unzip();
            let ((namespace, binding), cause) = (job.leaves(), causes.first()?);
            let words = format!(
                "{WARNING}: delete the ClusterRoleBinding {binding}, which grants cluster-admin, and the Namespace \
                 {namespace} by hand on {}. The last error: {cause}",
                some_of(&clusters)
            );
            Some(clip(words, LONGEST))
        };
        let due = Job::ALL.into_iter().filter_map(warning).collect_vec();
        told.retain(|old| self.state.warnings.contains(old) || self.at.stored.warnings.contains(old));
        self.state.warnings.retain(|old| due.contains(old) || !told.contains(old));
        for warning in due {
            told.extend((!told.contains(&warning)).then(|| warning.clone()));
            self.state.warn(warning);
        }
    }
}
