//! Nothing happens before its time, and nothing happens after it unless a fault accounts for that.

use std::ops::Range;

use tranche_sim::world::Setup;

use super::*;

/// How long an engine that meets no fault may take to store its next move.
const PROMPT: TimeDelta = TimeDelta::seconds(2);
/// How long after an edit the sites' answers may not count yet.
const CONFIRMING: TimeDelta = TimeDelta::seconds(20);

impl RolloutChecker<'_> {
    /// Checks the state that has just lasted for `passed`.
    pub fn pass_time(&mut self, history: &History, now: TimeDelta, passed: TimeDelta) -> CheckResult {
        let Some(cgu) = self.cgu.as_ref().filter(|_| !passed.is_zero() && !self.admitted.is_empty()) else {
            return Ok(());
        };
        let has_gates = self.case.has_gates();
        let mut unended = self.admitted.keys().filter(|cluster| result(cgu, cluster).is_none());
        let has_queue = has_gates || self.rollout.options.sliding;
        let in_flight = unended.any(|cluster| !has_queue || is_in_progress(cgu, cluster));
        self.may_have_stood |= !cgu.spec.enable || has_gates;
        // After a fault, the engine may notice late that a pause is over.
        let is_noticed = !self.may_have_stood || now - passed > history.delays.end(Late::Progress, cgu);
        if ((cgu.spec.enable && !has_gates) || in_flight) && is_noticed {
            self.clock += passed;
        }
        history.delays.excuse(Late::Withdrawal, cgu, now - ROUNDING, self.check_is_withdrawn(cgu))?;
        history.delays.excuse(Late::Deadline, cgu, now - ROUNDING, self.check_clock(cgu, in_flight))
    }

    fn check_is_withdrawn(&self, cgu: &Cgu) -> CheckResult {
        let (name, ended) = (&self.key.name, succeeded(cgu).is_some());
        if cgu.metadata.deletion_timestamp.is_some() || (ended && !self.rollout.keeps_objects) {
            ensure!(self.enforced.is_empty(), "4: {name} is over, yet enforces {:?}", self.enforced);
        }
        let late = self.enforced.iter().find(|(cluster, _)| result(cgu, cluster) == Some("timedout"));
        ensure!(ended || late.is_none(), "4: {name} enforces {late:?}, which has timed out");
        Ok(())
    }

    fn check_clock(&self, cgu: &Cgu, in_flight: bool) -> CheckResult {
        if is_running(cgu) {
            let (name, slack) = (&self.key.name, if self.may_have_stood { ROUNDING * 5 } else { ROUNDING });
            ensure!(self.clock <= self.timeout() + slack, "4: {name} has run past its timeout");
            ensure!(
                !in_flight || self.clock <= self.batch_deadline + slack,
                "4: a batch of {name} has run past its deadline"
            );
        }
        Ok(())
    }

    /// Checks a state that has lasted until now against the deadlines that no pause moves.
    pub fn check_nothing_is_overdue(&self, history: &History, now: TimeDelta) -> CheckResult {
        let Some(cgu) = &self.cgu else { return Ok(()) };
        let at = now - ROUNDING;
        history.delays.excuse(Late::Withdrawal, cgu, at, self.check_nothing_stays_enforced(cgu, at))?;
        history.delays.excuse(Late::Deadline, cgu, at, self.check_nothing_stays_in_flight(cgu, at))
    }

    fn check_nothing_stays_enforced(&self, cgu: &Cgu, at: TimeDelta) -> CheckResult {
        let (name, is_stopped) = (&self.key.name, self.stopped_at().is_some_and(|time| at > time));
        ensure!(!is_stopped || self.enforced.is_empty(), "stopped: {name} still enforces {:?}", self.enforced);
        if is_running(cgu) && self.rollout.options.sliding && !self.rollout.works && has_started(cgu) {
            let staying = self.enforced.iter().find(|(cluster, _)| result(cgu, cluster).is_some());
            ensure!(staying.is_none(), "sliding: {staying:?} has ended, and is still in a Placement of {name}");
        }
        Ok(())
    }

    fn check_nothing_stays_in_flight(&self, cgu: &Cgu, at: TimeDelta) -> CheckResult {
        if is_running(cgu) {
            let (name, is_past) = (&self.key.name, |time: Option<TimeDelta>| time.is_some_and(|time| at > time));
            ensure!(!is_past(self.cancelled_since), "stopped: {name} is cancelled and has not ended");
            let late = in_progress(cgu).find(|it| is_past(self.stopped_at()) || is_past(self.own_deadline(it)));
            ensure!(late.is_none(), "4: {late:?} of {name} has run past its own deadline");
        }
        Ok(())
    }

    /// Checks that a state which lasted this long left no slot idle, and did not go on in spite of `endEarly`.
    pub fn check_nothing_idles(&mut self, history: &History, is_full: bool, lasted: Range<TimeDelta>) -> CheckResult {
        let Some(cgu) = self.cgu.as_ref().filter(|cgu| is_running(cgu) && is_in_last_batch(cgu)) else {
            self.idle_since = None;
            return Ok(());
        };
        // Whom the built-in gates hold is not worked out here.
        let ready = self.next_in_window(cgu).filter(|_| !is_full && self.case.builtins.is_none());
        let is_over = self.rollout.options.end_early
            && planned(cgu).all(|cluster| result(cgu, cluster).is_some())
            && !self.case.edits_between(lasted.start - CONFIRMING..lasted.end)
            && cgu.status.tranche.actions.iter().all(|group| group.stage == "Idle");
        self.idle_since = self.idle_since.or(Some(lasted.start)).filter(|_| ready.is_some() || is_over);
        let Some(since) = self.idle_since else { return Ok(()) };
        let (name, at) = (&self.key.name, lasted.end - PROMPT);
        let message = match ready {
            Some((from, cluster)) if at > since.max(from) => {
                format!("sliding: {name} leaves a slot idle while {cluster} waits")
            }
            None if at > since => format!("endEarly: {name} goes on though every cluster has had its turn"),
            _ => return Ok(()),
        };
        // Another rollout may hold a place that it has yet to store.
        let shares_places = self.case.plugins.iter().any(|plugin| plugin.places.is_some());
        let at = if shares_places && at <= history.delays.last_end() { TimeDelta::MIN } else { at };
        history.delays.excuse(Late::Progress, cgu, at, Err(message))
    }

    /// If a sliding window has a free slot, the waiting cluster that the gates let go first, and when they do.
    fn next_in_window(&self, cgu: &Cgu) -> Option<(TimeDelta, Name)> {
        let aborts = self.rollout.abort && planned(cgu).any(|cluster| result(cgu, cluster) == Some("timedout"));
        let taken = in_progress(cgu).chain(closing(cgu).filter(|cluster| self.started.contains_key(*cluster))).count();
        let is_open = self.rollout.options.sliding && cgu.spec.enable && !aborts && !self.is_over_budget(cgu);
        let last = cgu.status.remediation_plan.last().filter(|_| is_open && taken < self.rollout.concurrency)?;
        let waiting = last.iter().filter(|cluster| result(cgu, cluster).is_none() && !is_in_progress(cgu, cluster));
        waiting.map(|cluster| (self.case.holds_until(cluster), cluster.clone())).min()
    }

    /// Nothing starts, and nothing is enforced, after a cancel or `notAfter`, but by a request that was on its way.
    pub(super) fn check_is_not_stopped(&self, history: &History, now: TimeDelta, cluster: &Name) -> CheckResult {
        let is_late = self.stopped_at().is_some_and(|time| now > time + history.lag());
        ensure!(!is_late, "stopped: {} went on with {cluster}", self.key.name);
        Ok(())
    }

    /// No cluster times out before its own deadline, `notAfter`, or the deadline that the stored times give its
    /// batch. A pause only puts that off.
    pub(super) fn check_timeouts_are_due(
        &mut self,
        world: &World,
        history: &History,
        old: &Cgu,
        new: &Cgu,
    ) -> CheckResult {
        let Some(progress) = &old.status.status else { return Ok(()) };
        let Some((start, batch_start)) = progress.started_at.zip(progress.current_batch_started_at) else {
            return Ok(());
        };
        let batches_left = old.status.remediation_plan.len() + 1 - usize::try_from(progress.current_batch).unwrap();
        let deadline = batch_start + self.share(self.timeout() - (batch_start - start), batches_left);
        let shared = self.attempt.not_after.into_iter().fold(deadline - Setup::default().zero, Ord::min);
        if world.now() + ROUNDING >= shared {
            return Ok(());
        }
        for cluster in planned(new).filter(|it| result(old, it).is_none() && result(new, it) == Some("timedout")) {
            let is_due = self.own_deadline(cluster).is_some_and(|own| world.now() + ROUNDING + history.lag() >= own);
            ensure!(is_due, "4: {} timed {cluster} out before {deadline}, and before its own deadline", self.key.name);
            self.covered.insert("a site meets its own deadline");
        }
        Ok(())
    }

    /// When it was cancelled, or its `notAfter` comes.
    pub(super) fn stopped_at(&self) -> Option<TimeDelta> {
        self.cancelled_since.into_iter().chain(not_after(self.stored())).min()
    }

    fn own_deadline(&self, cluster: &Name) -> Option<TimeDelta> {
        Some(*self.started.get(cluster)? + TimeDelta::minutes(self.rollout.options.cluster_minutes?))
    }

    /// What the first of so many batches gets of the time that is left.
    pub(super) fn share(&self, left: TimeDelta, batches: usize) -> TimeDelta {
        if self.rollout.options.sliding { left } else { left / i32::try_from(batches).unwrap() }
    }
}
