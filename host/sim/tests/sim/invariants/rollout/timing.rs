//! Nothing happens before its time, and nothing happens after it unless a fault accounts for that.

use std::ops::Range;

use super::*;

impl RolloutChecker<'_> {
    /// Checks the state that has just lasted for `passed`.
    pub fn pass_time(&mut self, history: &History, now: TimeDelta, passed: TimeDelta) -> CheckResult {
        let Some(cgu) = self.cgu.as_ref().filter(|_| !passed.is_zero() && !self.admitted.is_empty()) else {
            return Ok(());
        };
        let is_frozen = pending(cgu).any(|cluster| now - passed <= history.last_word.frozen_until(cluster));
        let may_stand = self.case.has_gates() || is_stopped(history, cgu) || is_frozen || is_rerunning(cgu);
        let mut unended = self.admitted.keys().filter(|cluster| result(cgu, cluster).is_none());
        let has_queue = may_stand || self.rollout.options.sliding;
        let in_flight = if has_queue { at_work(cgu).next().is_some() } else { unended.next().is_some() };
        self.may_have_stood |= may_stand;
        self.last_stopped = self.last_stopped.max(is_stopped(history, cgu).then_some(now));
        // After a fault, the engine may notice late that a pause is over.
        let is_noticed = !self.may_have_stood || now - passed > history.delays.end(Late::Progress, cgu);
        if (!may_stand || in_flight) && is_noticed {
            self.clock += passed;
        }
        history.delays.excuse(Late::Withdrawal, cgu, now - ROUNDING, self.check_is_withdrawn(cgu))?;
        history.delays.excuse(Late::Deadline, cgu, now - ROUNDING, self.check_clock(history, cgu, now, in_flight))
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

    fn check_clock(&self, history: &History, cgu: &Cgu, now: TimeDelta, in_flight: bool) -> CheckResult {
        if is_running(cgu) {
            let (name, slack) = (&self.key.name, if self.may_have_stood { ROUNDING * 5 } else { ROUNDING });
            ensure!(self.clock <= self.timeout() + slack, "4: {name} has run past its timeout");
            let batches = cgu.status.remediation_plan.len() + 1 - current_batch(cgu);
            let least = TimeDelta::seconds(cgu.status.tranche.clock.least_seconds);
            let deadline = self.batch_began + self.share(self.timeout() - self.batch_began, batches).max(least);
            let has_time =
                |cluster| self.since_start_of(cluster, now).is_some_and(|ran| ran <= least + slack + history.lag());
            ensure!(
                !in_flight || self.clock <= deadline + slack || (!least.is_zero() && at_work(cgu).any(has_time)),
                "4: a batch of {name} has run past its deadline"
            );
        }
        Ok(())
    }

    /// A batch's time begins anew only around a rerun of the canaries, or for clusters that were not allowed to start.
    pub(super) fn read_batch_clock(&mut self, history: &History, now: TimeDelta, old: &Cgu, new: &Cgu) -> CheckResult {
        let began = |cgu: &Cgu| cgu.status.status.as_ref()?.current_batch_started_at;
        let is_same_batch = current_batch(old) == current_batch(new) || is_rerunning(new);
        if !is_same_batch || began(old).zip(began(new)).is_none_or(|(old, new)| old == new) {
            return Ok(());
        }
        let since = now - history.lag() - PROMPT;
        let is_kept_out = |cluster: &Name| {
            let is_frozen = since <= history.last_word.frozen_until(cluster);
            self.admitted.contains_key(cluster) && (is_frozen || self.last_stopped >= Some(since))
        };
        let may_begin = is_rerunning(old) || is_rerunning(new) || pending(old).any(is_kept_out);
        ensure!(may_begin, "4: {} gave its batch more time", self.key.name);
        self.batch_began = self.clock;
        Ok(())
    }

    /// Checks a state that has lasted until now against the deadlines that no pause moves.
    pub fn check_nothing_is_overdue(&self, history: &History, now: TimeDelta) -> CheckResult {
        let Some(cgu) = &self.cgu else { return Ok(()) };
        let at = now - ROUNDING;
        history.delays.excuse(Late::Withdrawal, cgu, at, self.check_nothing_stays_enforced(history, cgu, at))?;
        history.delays.excuse(Late::Deadline, cgu, at, self.check_nothing_stays_in_flight(history, cgu, at))
    }

    fn check_nothing_stays_enforced(&self, history: &History, cgu: &Cgu, at: TimeDelta) -> CheckResult {
        let (name, is_stopped) = (&self.key.name, self.stopped_at().is_some_and(|time| at > time));
        ensure!(!is_stopped || self.enforced.is_empty(), "stopped: {name} still enforces {:?}", self.enforced);
        let skipped = self.enforced.iter().find(|(cluster, _)| is_skipped(history, cgu, cluster, at));
        ensure!(skipped.is_none() || !is_running(cgu), "9: {name} still enforces {skipped:?}, which was skipped");
        let is_rerun_old = cgu.status.tranche.clock.canaries_rerun_at.is_some_and(|since| at > since_start(since));
        let ahead = self.enforced.iter().find(|(cluster, _)| is_in_progress(cgu, cluster) && !self.is_canary(cluster));
        ensure!(!is_rerun_old || ahead.is_none(), "3: {name} enforces {ahead:?} while its canaries run again");
        if is_running(cgu) && self.rollout.options.sliding && !self.rollout.works && has_started(cgu) {
            let staying = self.enforced.iter().find(|(cluster, _)| result(cgu, cluster).is_some());
            ensure!(staying.is_none(), "sliding: {staying:?} has ended, and is still in a Placement of {name}");
        }
        Ok(())
    }

    fn check_nothing_stays_in_flight(&self, history: &History, cgu: &Cgu, at: TimeDelta) -> CheckResult {
        if is_running(cgu) {
            let (name, is_past) = (&self.key.name, |time: Option<TimeDelta>| time.is_some_and(|time| at > time));
            ensure!(!is_past(self.cancelled_since), "stopped: {name} is cancelled and has not ended");
            let skipped = in_progress(cgu).find(|cluster| is_skipped(history, cgu, cluster, at));
            ensure!(skipped.is_none(), "9: {name} has {skipped:?} in progress, which was skipped");
            let mut stopped = in_progress(cgu).filter(|_| is_past(self.stopped_at()));
            let late = stopped.next().or_else(|| at_work(cgu).find(|it| is_past(self.own_deadline(it))));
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
        let ready = self.next_in_window(history, cgu, lasted.end).filter(|_| !is_full && self.case.builtins.is_none());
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

    /// If a sliding window has a free slot, the waiting cluster that the gates and freezes let go first, and when they do.
    fn next_in_window(&self, history: &History, cgu: &Cgu, now: TimeDelta) -> Option<(TimeDelta, Name)> {
        let aborts = self.rollout.abort && planned(cgu).any(|cluster| result(cgu, cluster) == Some("timedout"));
        let taken = in_progress(cgu).chain(closing(cgu).filter(|cluster| self.started.contains_key(*cluster))).count();
        let is_kept_back = is_stopped(history, cgu) || is_rerunning(cgu) || self.may_lack_time(cgu, now);
        let is_open = self.rollout.options.sliding && !is_kept_back && !aborts && !self.is_over_budget(cgu);
        let last = cgu.status.remediation_plan.last().filter(|_| is_open && taken < self.rollout.concurrency)?;
        let waiting = last.iter().filter(|cluster| result(cgu, cluster).is_none() && !is_in_progress(cgu, cluster));
        let free_from = |cluster| self.case.holds_until(cluster).max(history.last_word.frozen_until(cluster));
        waiting.map(|cluster| (free_from(cluster), cluster.clone())).min()
    }

    /// Nothing starts, and nothing is enforced, after a cancel or `notAfter`, but by a request that was on its way.
    pub(super) fn check_is_not_stopped(&self, history: &History, now: TimeDelta, cluster: &Name) -> CheckResult {
        let is_late = self.stopped_at().is_some_and(|time| now > time + history.lag());
        ensure!(!is_late, "stopped: {} went on with {cluster}", self.key.name);
        Ok(())
    }

    /// No cluster times out before its own deadline, `notAfter`, or the deadline that the stored times give its
    /// batch, which must leave it the time that others needed. A pause only puts that off.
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
        let shared = self.attempt.not_after.into_iter().fold(since_start(deadline), Ord::min);
        let overall = self.attempt.not_after.into_iter().fold(since_start(start) + self.timeout(), Ord::min);
        let now = world.now() + ROUNDING;
        for cluster in planned(new).filter(|it| result(old, it).is_none() && result(new, it) == Some("timedout")) {
            let ran = self.since_start_of(cluster, now + history.lag());
            if now >= overall || (now >= shared && ran.is_none_or(|ran| ran >= self.durations.due(cluster))) {
                continue;
            }
            let is_due = self.own_deadline(cluster).is_some_and(|own| now + history.lag() >= own);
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
        Some(self.counts_from(cluster)? + TimeDelta::minutes(self.rollout.options.cluster_minutes?))
    }

    /// A cluster's start, put off by the time for which it has waited for the canaries.
    fn counts_from(&self, cluster: &Name) -> Option<TimeDelta> {
        Some(*self.started.get(cluster)? + self.reruns.suspended_for.get(cluster).copied().unwrap_or_default())
    }

    fn since_start_of(&self, cluster: &Name, now: TimeDelta) -> Option<TimeDelta> {
        Some(now - self.counts_from(cluster)?)
    }

    /// What the first of so many batches gets of the time that is left.
    pub(super) fn share(&self, left: TimeDelta, batches: usize) -> TimeDelta {
        if self.rollout.options.sliding { left } else { left / i32::try_from(batches).unwrap() }
    }
}

/// Whether a pause or a hold keeps it from starting any cluster.
fn is_stopped(history: &History, cgu: &Cgu) -> bool {
    !cgu.spec.enable || history.last_word.paused_at(cgu).is_some() || cgu.status.tranche.hold.is_some()
}

/// Whether an operator had skipped a cluster before this time, and it did not complete first.
fn is_skipped(history: &History, cgu: &Cgu, cluster: &Name, at: TimeDelta) -> bool {
    let said_at = history.last_word.of(cgu).skipped.get(cluster);
    said_at.is_some_and(|said_at| at > *said_at) && result(cgu, cluster) != Some("complete")
}
