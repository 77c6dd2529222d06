//! A rollout's deadlines, on a clock that can stand still.

use chrono::TimeDelta;
use tranche_api::Time;

use super::state::State;
use crate::text::stamp;

/// Keeps the arithmetic in range whatever a spec or status says: a century, in seconds.
const FOREVER: i64 = 100 * 365 * 24 * 3600;

fn seconds(count: i64) -> TimeDelta {
    TimeDelta::seconds(count.clamp(0, FOREVER))
}

impl State {
    /// When the rollout times out, if the clock does not stop before then.
    pub(super) fn deadline(&self) -> Option<Time> {
        Some(self.started_at? + seconds(self.clock.stopped_seconds) + seconds(self.clock.timeout.saturating_mul(60)))
    }

    /// When the current batch times out. It gets an equal share of the time that was left when it started. In a
    /// sliding rollout only clusters have deadlines of their own.
    pub(super) fn batch_deadline(&self) -> Option<Time> {
        let (batch, end) = (self.batch.as_ref()?, self.deadline()?);
        let start = batch.started_at? + seconds(self.clock.batch_stopped_seconds);
        let sharing = i32::try_from(if self.sliding { 1 } else { self.plan.len() - batch.index }).unwrap_or(i32::MAX);
        Some((start + (end - start) / sharing).min(end))
    }

    /// When a cluster that started at `since` times out by `clusterTimeout`. No clock stops while it is in flight.
    pub(super) fn own_deadline(&self, since: Time) -> Option<Time> {
        (self.clock.cluster_timeout > 0).then(|| since + seconds(self.clock.cluster_timeout.saturating_mul(60)))
    }

    /// When the first of the clusters in flight times out by `clusterTimeout`.
    pub fn first_own_deadline(&self) -> Option<Time> {
        let flight = self.flight().take_while(|_| self.clock.cluster_timeout > 0);
        self.own_deadline(flight.map(|(_, at)| at.since).min()?)
    }

    /// How long the current batch has left, if the clock runs from now on.
    pub fn batch_left(&self, now: Time) -> Option<TimeDelta> {
        Some(self.batch_deadline()? - self.clock.stopped_at.unwrap_or(now))
    }

    pub(super) fn is_stopped(&self) -> bool {
        self.clock.stopped_at.is_some()
    }

    /// Stops the clock, or lets it run again.
    pub(super) fn set_stopped(&mut self, stopped: bool, now: Time) {
        let clock = &mut self.clock;
        if stopped {
            clock.stopped_at.get_or_insert(stamp(now));
        } else if let Some(since) = clock.stopped_at.take() {
            let stood = (stamp(now) - since).num_seconds().max(0);
            clock.stopped_seconds = clock.stopped_seconds.saturating_add(stood);
            clock.batch_stopped_seconds = clock.batch_stopped_seconds.saturating_add(stood);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rollout::state::Batch;

    fn minute(count: i64) -> Time {
        Time::UNIX_EPOCH + TimeDelta::minutes(count)
    }

    fn rollout(timeout: i64, batch: usize, batch_start: i64) -> State {
        let mut state = State { plan: vec![vec![]; 3].into(), started_at: Some(minute(0)), ..State::default() };
        state.clock.timeout = timeout;
        state.batch = Some(Batch { index: batch, started_at: Some(minute(batch_start)), flight: Default::default() });
        state
    }

    #[test]
    fn a_batch_gets_an_equal_share_of_what_is_left() {
        assert_eq!(rollout(30, 0, 0).batch_deadline(), Some(minute(10)));
        assert_eq!(rollout(30, 1, 2).batch_deadline(), Some(minute(16)));
        assert_eq!(rollout(30, 2, 16).batch_deadline(), Some(minute(30)));
    }

    #[test]
    fn a_stop_moves_both_deadlines_by_its_length() {
        let mut state = rollout(30, 1, 2);
        state.set_stopped(true, minute(5));
        state.set_stopped(true, minute(6));
        state.set_stopped(false, minute(65));
        assert_eq!((state.batch_deadline(), state.deadline()), (Some(minute(76)), Some(minute(90))));
    }

    #[test]
    fn an_enormous_timeout_does_not_overflow() {
        assert_eq!(rollout(i64::MAX, 2, 0).batch_deadline(), Some(minute(FOREVER / 60)));
    }
}
