//! Holds a rollout that has come back from a backup, until it is known what it should do.
//!
//! A restore brings no status unless it is asked to, so a rollout that ended long ago looks new. And it brings the
//! ManagedClusters last, so they look deleted. Velero labels what it restores. Removing that label releases the hold.

use chrono::TimeDelta;
use itertools::Itertools;
use tranche_api::{Name, labels};

use super::{Turn, reason::Wait, state::Phase};
use crate::{hub::Topic, text::stamp};

impl Turn<'_> {
    /// Returns whether the rollout is held. Nothing is enforced then, and its clock stands still.
    pub(super) fn hold_if_restored(&mut self) -> bool {
        let restore = self.at.cgu.metadata.labels.get(labels::RESTORE_NAME).filter(|it| **it != self.state.restore);
        let is_open = self.state.phase() < Phase::Ending && !self.is_called_off();
        let Some(wait) = restore.filter(|_| is_open).and_then(|_| self.restore_wait()) else {
            self.release(restore);
            return false;
        };
        self.state.show_restored(&wait, self.at.now);
        self.waits.push(wait);
        if self.state.phase() == Phase::Rolling {
            self.state.set_stopped(true, self.at.now);
            self.overdue = self.state.flight().map(|(name, _)| name.clone()).collect();
        }
        true
    }

    fn restore_wait(&mut self) -> Option<Wait> {
        // One that is disabled waits for a person anyway.
        if self.state.is_new() {
            return self.at.cgu.spec.enable.then_some(Wait::RestoredWithoutStatus);
        }
        let unended = self.state.planned().filter(|name| self.state.outcome(name).is_none());
        let awaited = unended.chain(self.state.retrying.iter().flatten()).unique();
        let missing = awaited.filter(|name| self.at.hub.fleet.get(name).is_none()).cloned().collect_vec();
        self.wants.topics.extend(missing.iter().cloned().map(Topic::Site));
        (!missing.is_empty()).then_some(Wait::RestoredWithoutClusters(missing))
    }

    /// Records that a restore has been dealt with. The clusters in flight get back the time that the hold took.
    fn release(&mut self, restore: Option<&Name>) {
        if let Some(restore) = restore {
            self.state.restore = restore.clone();
        }
        if !self.state.hide_restored(self.at.now) {
            return;
        }
        let held_for = self.state.clock.stopped_at.map_or(TimeDelta::zero(), |since| stamp(self.at.now) - since);
        if let Some(batch) = &mut self.state.batch {
            batch.flight.values_mut().for_each(|position| position.since += held_for.max(TimeDelta::zero()));
        }
        self.state.set_stopped(false, self.at.now);
    }
}
