//! What a step back of the clock does to the engine's own timers.
//!
//! Deadlines are stored, and follow the wall clock. Rests, backoffs and waits to settle are only in memory, and would
//! each grow by the whole step. So they begin anew, as after a restart.

use chrono::TimeDelta;
use tranche_api::Time;

use crate::Engine;

/// A step back that is no longer than this only delays things by as much.
const TOLERATED: TimeDelta = TimeDelta::seconds(1);

impl Engine {
    pub(crate) fn note_time(&mut self, now: Time) {
        if std::mem::replace(&mut self.last_time, now) - now <= TOLERATED {
            return;
        }
        tracing::warn!("the clock has stepped back");
        self.cache.rewind(now);
        self.rollouts.values_mut().for_each(|rollout| rollout.rewind());
        self.inspectors.values_mut().for_each(|inspector| inspector.rewind(now));
        self.outbox.rewind(now);
        self.loader.rewind();
        self.graphs.rewind(now);
        self.upkeep.rewind(now);
        self.agenda.hasten(now);
    }
}
