//! Everything that a rollout waits for by the clock. [`Timer::expires_at`] is the one table of how long each takes.
//!
//! A timer that counts from a stored time survives a restart. One that counts from a time in [`TimerStarts`] begins
//! anew in each process, so it may only ever delay something.

use std::{
    collections::{BTreeMap, HashMap},
    hash::Hash,
};

use chrono::TimeDelta;
use tranche_api::{FastHash, Key, Name, Time};

use super::state::{
    State,
    cluster::{Position, Transition},
    hooks::HookSubject,
    jobs::JobStage,
};
use crate::{
    compliance::CONFIRMATION,
    hook::Point,
    text::{stamp, start_stamp},
};

/// How long a deadline, an ending or a deletion waits for closing actions.
const CLOSE_GRACE: TimeDelta = TimeDelta::seconds(30);
/// The length of [`Timer::CatalogWithoutViews`], which a warning names.
pub const CATALOG_WITHOUT_VIEWS: TimeDelta = TimeDelta::minutes(10);

/// The lengths of the timers that the controller's flags set.
#[derive(Clone, Copy, Debug)]
pub struct Timing {
    /// How long clusters' labels and policy bindings must have been unchanged before a rollout starts.
    pub settle: TimeDelta,
    /// The longest that a rollout waits for that.
    pub settle_limit: TimeDelta,
}

/// A timer, with the time that it counts from unless the state has that.
#[derive(Clone, Copy, Debug)]
pub enum Timer {
    /// `timeout`.
    RolloutTimeout,
    /// The same from this time, on the wall clock: no stop moves it.
    OriginalTimeout(Time),
    /// The current batch's equal share of the time that was left when it started, or the time that its clusters need if
    /// that is more. A sliding window gets all that was left.
    BatchTimeout,
    /// The same for a cluster that was admitted at this time. One that started late still gets the time that it needs.
    Turn(Time),
    /// `clusterTimeout`, from a cluster's admission. No clock stops while a cluster is in flight.
    ClusterTimeout(Time),
    /// `notAfter`, which is this time on the wall clock.
    NotAfter(Time),
    /// How far closing actions may overrun a deadline.
    CloseOverrun(Time),

    /// A freeze expires at this time.
    Freeze(Time),
    /// The end of the grant under which the rollout's campaign runs.
    Grant(Time),
    /// How long a completed cluster may be non-compliant or unavailable before it counts as failed. A single node takes
    /// some 10 to 15 minutes to reboot.
    Reboot(Time),
    /// From a cluster's admission until it has taken far longer than the others needed, which is this long.
    Overdue(Time, TimeDelta),
    /// How long an upgrade may still be running on a cluster that was withdrawn at this time.
    WithdrawnUpgrade(Time),

    /// From the last change of a cluster's labels or bindings.
    Settle(Time, Timing),
    /// From when a rollout first waited for that.
    SettleLimit(Time, Timing),
    /// How long planning waits for an available cluster to answer an edit. It is then known whether the cluster needs
    /// pre-caching and a backup, or a turn at all.
    EditAnswer(Time),
    /// How long plugins and clusters get to answer before anything is timed out, in a new process or once the hub is back.
    CatchUp(Time),
    /// How long a watch that is open again gets to deliver what it had missed.
    WatchBacklog(Time),
    /// How long a large rollout that only waits may go on with a plan. The larger it is, the more a new one costs.
    Replan(Time),

    /// How long after a gate has allowed something that may be acted on, without asking the gate again.
    Allow(Time),
    /// An answer is believed from this time on.
    Confirmed(Time),
    /// How long a template that was not prompted gets to object.
    Reevaluation(Time, TimeDelta),
    /// How long a template gets to answer by itself before a view is made of it.
    TemplateAnswer(Time),
    /// How long enforcement may take to reach a cluster, and the cluster to answer, before the status says that it has
    /// not. The propagator needs 17 s or more for 3,500 children.
    NoProgress(Time),
    Soak(Time, TimeDelta),
    /// How long a Subscription must stay as it is once its catalog is ready. OLM resolves it at once, and a view is up
    /// to 30 seconds behind.
    CatalogResolution(Time),
    /// How long a policy must read Compliant if no view tells anything of its catalog.
    CatalogWithoutViews(Time),
    /// The time for a spoke's controller to react to an update, and for the work agent to read the status again, which
    /// it does every 10 to 19 seconds.
    WorkStatus(Time),
    /// How long a work agent gets to take up a `deleteOption`.
    WorkOrphaning(Time),

    /// How long the last closing actions are waited for. Each one that finishes buys the others time, up to a limit.
    Closing(ClosingProgress),
    /// Shortly before that is over, closing actions no longer wait for each other.
    LastCall(ClosingProgress),

    /// How long a backup may take. A new process first gives the views time to show that it has finished.
    Backup {
        started_at: Time,
        first_seen: Time,
    },
    /// How long an enabled rollout waits at one stage of pre-caching without a sign of the Job, on top of the time that
    /// the Job may run. A large fleet's views are polled every five minutes.
    PrecacheSilence(Time, TimeDelta),
    /// A window of pre-caching opens or closes.
    PrecacheWindow(Time),
    /// How long a cluster that became unavailable at this time keeps its place in pre-caching's queue, or its slot.
    PrecacheOutage(Time),
    /// The time between two tries of a clean-up on a spoke.
    CleanupRetry(Time),
    /// How long after its first failure that is given up.
    CleanupLimit(Time),
}

impl Timer {
    /// When it expires, if the rollout's clock does not stop before then; `None` if it is not running.
    pub fn expires_at(self, state: &State) -> Option<Time> {
        let (seconds, minutes, clock) = (TimeDelta::seconds, TimeDelta::minutes, &state.clock);
        Some(match self {
            Timer::RolloutTimeout => {
                state.started_at? + bounded(clock.stopped_seconds) + bounded(clock.timeout.saturating_mul(60))
            }
            Timer::BatchTimeout => {
                let (batch, end) = (state.batch?, Timer::RolloutTimeout.expires_at(state)?);
                let start = batch.started_at? + bounded(clock.batch_stopped_seconds);
                let sharing = if state.sliding { 1 } else { state.plan().len() - batch.index };
                let share = (end - start) / i32::try_from(sharing).unwrap_or(i32::MAX);
                (start + share.max(bounded(clock.least_seconds))).min(end)
            }
            Timer::Turn(since) => {
                let end = Timer::RolloutTimeout.expires_at(state)?;
                let own = (clock.least_seconds > 0).then(|| (since + bounded(clock.least_seconds)).min(end));
                Timer::BatchTimeout.expires_at(state).map_or(end, |shared| own.map_or(shared, |own| own.max(shared)))
            }
            Timer::OriginalTimeout(since) => since + bounded(clock.timeout.saturating_mul(60)),
            Timer::ClusterTimeout(_) if clock.cluster_timeout <= 0 => return None,
            Timer::ClusterTimeout(since) => since + bounded(clock.cluster_timeout.saturating_mul(60)),
            Timer::NotAfter(time) | Timer::Confirmed(time) | Timer::Freeze(time) | Timer::Grant(time) => time,
            Timer::CloseOverrun(deadline) => deadline + CLOSE_GRACE,

            Timer::Reboot(since) => since + minutes(20),
            Timer::Overdue(since, needed) => since + (needed * 3).max(minutes(60)),
            Timer::WithdrawnUpgrade(since) => since + minutes(120),

            Timer::Settle(since, timing) => since + timing.settle,
            Timer::SettleLimit(since, timing) => since + timing.settle_limit,
            Timer::EditAnswer(since) | Timer::CatchUp(since) => since + seconds(15),
            Timer::WatchBacklog(since) => since + seconds(2),
            Timer::Replan(since) => since + seconds(state.size() as i64 / 5).min(minutes(10)),

            Timer::Allow(since) => since + seconds(5),
            Timer::Reevaluation(since, length) | Timer::Soak(since, length) => since + length,
            Timer::TemplateAnswer(since) => since + CONFIRMATION,
            Timer::NoProgress(since) => since + seconds(45),
            Timer::CatalogResolution(since) | Timer::WorkOrphaning(since) => since + seconds(60),
            Timer::CatalogWithoutViews(since) => since + CATALOG_WITHOUT_VIEWS,
            Timer::WorkStatus(since) => since + seconds(30),

            Timer::Closing(closing) => (closing.moved_at + CLOSE_GRACE).min(closing.since + minutes(10)),
            Timer::LastCall(closing) => Timer::Closing(closing).expires_at(state)? - CLOSE_GRACE / 2,

            Timer::Backup { started_at, first_seen } => (started_at + minutes(20)).max(first_seen + minutes(2)),
            Timer::PrecacheSilence(since, job_time) => since + job_time + minutes(30),
            Timer::PrecacheWindow(time) => time,
            Timer::PrecacheOutage(since) => since + minutes(30),
            Timer::CleanupRetry(since) => since + minutes(1),
            Timer::CleanupLimit(since) => since + minutes(10),
        })
    }

    /// Whether it stands still with the rollout's clock, as in a pause.
    pub fn stops_with_clock(self) -> bool {
        matches!(
            self,
            Timer::RolloutTimeout
                | Timer::BatchTimeout
                | Timer::Turn(_)
                | Timer::ClusterTimeout(_)
                | Timer::CloseOverrun(_)
        )
    }
}

/// A century, in seconds.
const FOREVER: i64 = 100 * 365 * 24 * 3600;

/// Keeps the arithmetic in range whatever a spec or status says.
fn bounded(seconds: i64) -> TimeDelta {
    TimeDelta::seconds(seconds.clamp(0, FOREVER))
}

impl State {
    /// The `clusterTimeout` of the cluster that has been at work for longest.
    pub(super) fn first_cluster_timeout(&self) -> Option<Timer> {
        self.first_at_work().map(Timer::ClusterTimeout)
    }

    /// When the first of the clusters in flight times out by `clusterTimeout`.
    pub fn first_cluster_deadline(&self) -> Option<Time> {
        self.first_cluster_timeout()?.expires_at(self)
    }

    /// How long a timer that stops with the clock has left, if the clock runs from now on.
    pub(super) fn left(&self, timer: Timer, now: Time) -> Option<TimeDelta> {
        Some(timer.expires_at(self)? - self.clock.stopped_at.unwrap_or(now))
    }

    /// How long a cluster of the current batch would have, if it started now.
    pub fn batch_left(&self, now: Time) -> Option<TimeDelta> {
        let least = self.least_time().max(Some(bounded(self.clock.least_seconds)).filter(|it| !it.is_zero()));
        Some(self.left(Timer::BatchTimeout, now)?).max(least).min(self.left(Timer::RolloutTimeout, now))
    }

    /// The longest that a completed cluster took. The slowest one in twenty is left out, and so is any that was offline
    /// at its start, so that one straggler does not speak for the fleet. One that took longer than the whole timeout
    /// recovered while the clock stood still, and was waiting for a person.
    pub(super) fn needed_time(&self) -> Option<TimeDelta> {
        let all = self.clusters.durations();
        let timeout = bounded(self.clock.timeout.saturating_mul(60));
        let online = all.iter().rev().filter(|(took, name)| *took <= timeout && !self.was_offline(name));
        online.take(all.len() / 20 + 1).last().map(|(took, _)| bounded(took.num_seconds()))
    }

    /// The time that a cluster gets at least: what the others needed, and a quarter more.
    pub(super) fn least_time(&self) -> Option<TimeDelta> {
        self.needed_time().map(|needed| TimeDelta::seconds(needed.num_seconds() * 5 / 4))
    }

    /// Stops the clock of the timeouts, or lets it run again.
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

    /// Gives the current batch its share of the time that is left, as if it began now.
    pub(super) fn restart_batch_clock(&mut self, now: Time) {
        let started_at = self.clock.stopped_at.unwrap_or(start_stamp(now));
        self.batch.iter_mut().for_each(|batch| batch.started_at = Some(started_at));
        self.clock.batch_stopped_seconds = 0;
    }

    /// Gives the clusters in flight back the time for which they have been withdrawn.
    pub(super) fn give_back(&mut self, withdrawn_at: Time, now: Time) {
        let (length, now) = ((stamp(now) - withdrawn_at).max(TimeDelta::zero()), start_stamp(now));
        for (cluster, position) in self.clusters.clone().in_flight() {
            let since = (position.since + length).min(now).max(position.since);
            self.clusters.apply(cluster, Transition::Advance(Position { since, ..*position }));
        }
    }
}

/// The times that timers count from, and that only this process knows.
#[derive(Clone, Debug, Default)]
pub struct TimerStarts {
    /// When it first saw the rollout.
    pub first_seen: Option<Time>,
    /// Since when the rollout's clusters have kept it from starting, by not settling.
    pub settling: Option<Time>,
    /// Since when nothing else has kept it from starting.
    pub ready: Option<Time>,
    /// Since when each cluster in flight has been at its step.
    pub steps: Since<Name, usize>,
    /// Since when each cluster has been as far as it is with the catalogs of a step.
    pub catalogs: Since<(Name, usize), u8>,
    /// Since when each ManifestWork has reported its expected values from a status that may be stale.
    pub works: HashMap<Key, Time>,
    /// Since when each cluster's pre-caching has been at its stage, with the time that its Job may then run.
    pub precaching: Since<Name, (JobStage, TimeDelta)>,
    /// Since when each subject has waited for nothing but its gates' repeated answers. Each reconcile fills it anew.
    pub gated: Gated,
    pub closing: Option<ClosingProgress>,
    /// Since when each completed cluster has been broken, of which the status keeps only some; `None` until that is read.
    pub broken: Option<BTreeMap<Name, Time>>,
}

/// A time for each subject at a gate point.
pub type Gated = HashMap<(Point, HookSubject), Time, FastHash>;

/// Since when each key has had its present value.
#[derive(Clone, Debug)]
pub struct Since<K, V>(pub HashMap<K, (V, Time), FastHash>);

impl<K, V> Default for Since<K, V> {
    fn default() -> Self {
        Since(HashMap::default())
    }
}

impl<K: Hash + Eq, V: Copy + PartialEq> Since<K, V> {
    /// Notes the value that a key has now, and returns since when it has had it.
    pub fn observe(&mut self, key: K, value: V, now: Time) -> Time {
        let entry = self.0.entry(key).or_insert((value, now));
        if entry.0 != value {
            *entry = (value, now);
        }
        entry.1
    }
}

/// How the last closing actions are getting on.
#[derive(Clone, Copy, Debug)]
pub struct ClosingProgress {
    since: Time,
    /// When one last finished.
    moved_at: Time,
    /// The subjects that were open then, and the closes that they had had.
    counts: (usize, usize),
    /// Whether [`Timer::LastCall`] has expired. Later progress does not undo that.
    pub is_last_call: bool,
}

impl TimerStarts {
    /// Notes how far the closing actions are. The first call starts [`Timer::Closing`].
    pub fn observe_closing(&mut self, state: &State, now: Time) -> ClosingProgress {
        let counts = (state.hooks.len(), state.hooks.values().map(|subject| subject.done.len()).sum());
        let closing = ClosingProgress { since: now, moved_at: now, counts, is_last_call: false };
        let closing = self.closing.get_or_insert(closing);
        if closing.counts != counts {
            (closing.moved_at, closing.counts) = (now, counts);
        }
        *closing
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rollout::state::CurrentBatch;

    fn minute(count: i64) -> Time {
        Time::UNIX_EPOCH + TimeDelta::minutes(count)
    }

    fn rollout(timeout: i64, batch: usize, batch_start: i64) -> State {
        let batch = Some(CurrentBatch { index: batch, started_at: Some(minute(batch_start)) });
        let mut state = State { batch, started_at: Some(minute(0)), ..State::default() };
        state.clusters.set_plan(vec![vec![]; 3].into());
        state.clock.timeout = timeout;
        state
    }

    #[test]
    fn a_batch_gets_an_equal_share_of_what_is_left() {
        assert_eq!(Timer::BatchTimeout.expires_at(&rollout(30, 0, 0)), Some(minute(10)));
        assert_eq!(Timer::BatchTimeout.expires_at(&rollout(30, 1, 2)), Some(minute(16)));
        assert_eq!(Timer::BatchTimeout.expires_at(&rollout(30, 2, 16)), Some(minute(30)));
    }

    #[test]
    fn a_stop_moves_both_deadlines_by_its_length() {
        let mut state = rollout(30, 1, 2);
        state.set_stopped(true, minute(5));
        state.set_stopped(true, minute(6));
        state.set_stopped(false, minute(65));
        let deadlines = [Timer::BatchTimeout, Timer::RolloutTimeout].map(|timer| timer.expires_at(&state));
        assert_eq!(deadlines, [Some(minute(76)), Some(minute(90))]);
    }

    #[test]
    fn an_enormous_timeout_does_not_overflow() {
        assert_eq!(Timer::BatchTimeout.expires_at(&rollout(i64::MAX, 2, 0)), Some(minute(FOREVER / 60)));
    }
}
