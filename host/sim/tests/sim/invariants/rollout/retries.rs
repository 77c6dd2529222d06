//! A retry comes when a user asks for it, and takes up every site that is not complete, and on request those that
//! have relapsed.

use super::{super::plugin::LoggedCall, *};

/// What ties an attempt to the one before and the one after.
#[derive(Default)]
pub(super) struct RetryState {
    pub began_at: TimeDelta,
    /// The first `notAfter` that it had.
    pub not_after: Option<TimeDelta>,
    /// The clusters that earlier attempts completed, and this one leaves alone.
    skipped: BTreeSet<Name>,
    /// `spec.retry` when its ending was stored.
    answers_to: Option<i64>,
    done_at: Option<TimeDelta>,
}

impl RetryState {
    pub fn skips(&self, cluster: &Name) -> bool {
        self.skipped.contains(cluster)
    }

    /// Takes in that a canary which an earlier attempt completed has to run again.
    pub fn take_up(&mut self, cluster: &Name) {
        self.skipped.remove(cluster);
    }

    pub fn read(&mut self, world: &World, cgu: &Cgu) {
        self.not_after = self.not_after.or(not_after(cgu));
        self.answers_to = self.answers_to.or(succeeded(cgu).map(|_| cgu.spec.retry));
        self.done_at = self.done_at.or(is_done(cgu).then_some(world.now()));
    }
}

impl RolloutChecker<'_> {
    /// Checks the write that begins a retry, and forgets the attempt before.
    pub(super) fn begin_retry(&mut self, world: &World, history: &History, new: &Arc<Cgu>) -> CheckResult {
        let (name, old) = (self.key.name.clone(), self.cgu.clone().unwrap());
        let (said, asked) =
            (&history.last_word.of(&old).retries, new.spec.retry + history.last_word.retries(new) as i64);
        ensure!(i64::from(attempt(new)) <= asked, "retry: nobody asked {name} for attempt {}", attempt(new));
        let Some(done_at) = self.attempt.done_at.filter(|_| succeeded(&old) == Some(Truth::False)) else {
            return Err(format!("retry: {name} had not failed and cleaned up"));
        };
        let skipped: BTreeSet<Name> = new.status.clusters.iter().map(|result| result.name.clone()).collect();
        let policies = if self.rollout.works { &[][..] } else { &self.rollout.policies };
        // If the spec and commands differ in this, the engine may have acted on the first that it heard of.
        let by_spec = (said.is_empty() || self.is_retry_raised(new)).then_some(self.rollout.options.retries_relapsed);
        let takes_relapsed = said.iter().chain(&by_spec).any(|takes| *takes);
        let must_take_relapsed = said.iter().chain(&by_spec).all(|takes| *takes);
        for cluster in &self.rollout.clusters {
            let is_complete = result(&old, cluster) == Some("complete");
            if skipped.contains(*cluster) {
                let owes = must_take_relapsed
                    && has_started(&old)
                    && policies.iter().any(|policy| history.owes(cluster, policy, done_at));
                ensure!(is_complete && !owes, "retry: {name} leaves out {cluster}, which is not finished");
                self.covered.insert("a retry skips a site");
            } else if is_complete {
                let relapsed = policies.iter().any(|it| history.first(cluster, it, Some(false), done_at).is_some());
                let relapsed = relapsed || self.case.edits_between(TimeDelta::MIN..world.now());
                ensure!(takes_relapsed, "retry: {name} takes up {cluster} unasked, which is complete");
                ensure!(relapsed, "retry: {name} takes up {cluster}, which is complete and compliant");
                self.covered.insert("a retry takes up a site that has relapsed");
            }
        }
        *self = RolloutChecker {
            cgu: Some(new.clone()),
            works: self.works.left(&self.enforced),
            durations: self.durations.left(),
            enforced: std::mem::take(&mut self.enforced),
            attempt: RetryState { began_at: world.now(), skipped, ..RetryState::default() },
            covered: std::mem::take(&mut self.covered),
            ..RolloutChecker::new(self.case, self.number)
        };
        Ok(())
    }

    pub fn check_call(&mut self, call: &LoggedCall) -> CheckResult {
        if call.cgu != self.key.name || call.attempt == 0 {
            return Ok(());
        }
        if call.point.is_action() {
            self.covered.insert("a retry calls a plugin's actions");
        }
        call.cluster.iter().try_for_each(|cluster| self.check_is_not_skipped(cluster))
    }

    pub(super) fn check_is_not_skipped(&self, cluster: &Name) -> CheckResult {
        ensure!(!self.attempt.skips(cluster), "retry: {} touched {cluster}, which was complete", self.key.name);
        Ok(())
    }

    fn is_retry_raised(&self, cgu: &Cgu) -> bool {
        self.attempt.answers_to.is_some_and(|retry| cgu.spec.retry > retry)
    }

    pub(super) fn is_retry_due(&self, history: &History) -> bool {
        let cgu = self.stored();
        let is_asked = self.is_retry_raised(cgu) || !history.last_word.of(cgu).retries.is_empty();
        is_asked && succeeded(cgu) == Some(Truth::False) && !cgu.spec.cancel
    }
}
