//! A running rollout: who is admitted, what a deadline does, and when it ends.

use chrono::TimeDelta;
use itertools::Itertools;
use tranche_api::{Name, Time};

use super::{
    Turn,
    actions::CLOSE_GRACE,
    gates::Passage,
    reason::{Ending, Wait},
    state::{Batch, Ended, Phase, Stage},
    steps::Step,
    validation,
};
use crate::{
    hook::{Outcome, Point},
    hub::Topic,
    text::start_stamp,
};

impl Turn<'_> {
    pub(super) fn roll(&mut self) {
        self.wants.topics.extend(self.state.planned().cloned().map(Topic::Site));
        self.take_over();
        self.forget_unsaved_admissions();
        let held = self.read_spec();
        let steps = self.steps();

        self.drop_removed();
        // Actions go first, since they free clusters to move. What then falls due gets its turn at the end.
        let mut ending = self.act().err();
        self.advance(&steps);
        self.complete_applied(&steps);
        let hopeful = self.recover(&steps);
        ending = ending.or_else(|| self.schedule(&steps, held, hopeful));
        match ending.or_else(|| self.act().err()) {
            Some(ending) => self.state.show_ending(&ending, self.at.now),
            None => self.note_holds(),
        }
    }

    /// Fills in what a status of TALM's, or of anyone else's, leaves out.
    fn take_over(&mut self) {
        if self.state.start.is_none() {
            self.freeze();
        }
        let now = start_stamp(self.at.now);
        self.state.started_at.get_or_insert(now);
        if let Some(batch) = &mut self.state.batch {
            batch.started_at.get_or_insert(now);
        }
        self.state.show_mended(self.at.now);
    }

    /// An admission that the hub has not taken is decided again, so that it spends no time and a pause stops it.
    fn forget_unsaved_admissions(&mut self) {
        let stored = self.at.stored;
        if self.at.saving || stored.phase() == Phase::Waiting {
            return;
        }
        let unsaved = self.state.flight().map(|(name, _)| name.clone()).filter(|name| stored.position(name).is_none());
        for cluster in unsaved.collect_vec() {
            self.state.place(&cluster, None);
            if let Some(open) = self.state.open.get_mut(&Some(cluster.clone())) {
                open.claims.clear();
            }
            if self.state.stage(&Some(cluster.clone())) == Stage::Starting {
                self.state.enter(Some(cluster), Stage::Idle);
            }
        }
        if self.state.batch_index() != stored.batch_index() {
            self.state.batch = stored.batch.as_ref().map(|batch| Batch { flight: [].into(), ..*batch });
        }
    }

    /// Takes in the fields that apply all through a rollout. Returns whether they keep new clusters from starting.
    fn read_spec(&mut self) -> bool {
        let spec = &self.at.cgu.spec;
        if spec.remediation_strategy.timeout >= 0 {
            self.state.clock.timeout = spec.remediation_strategy.timeout;
        }
        let problems = validation::live_problems(self.at.cgu);
        let holds =
            [(!problems.is_empty()).then_some(Wait::InvalidEdit(problems)), (!spec.enable).then_some(Wait::Paused)];
        let count = self.waits.len();
        self.waits.extend(holds.into_iter().flatten());
        self.waits.len() > count
    }

    fn drop_removed(&mut self) {
        let is_gone = |name: &&Name| self.at.hub.fleet.get(name).is_none() && self.state.outcome(name).is_none();
        for cluster in self.state.members().iter().filter(is_gone).cloned().collect_vec() {
            self.state.end(&cluster, Ended::because(Outcome::Removed, "its ManagedCluster is gone".into()));
        }
    }

    /// Acts on the deadlines, and starts what may start. Returns the ending, if it has come.
    fn schedule(&mut self, steps: &[Step], held: bool, mut hopeful: Vec<Name>) -> Option<Ending> {
        let is_last = self.state.batch_index().map_or(0, |index| index + 1) == self.state.plan.len();
        let is_late = self.is_past(self.state.deadline());
        self.overdue = self.is_past(self.state.batch_deadline()) && self.is_catching_up();
        if self.overdue {
            return None;
        }
        if self.has_unended() && self.is_past(self.state.batch_deadline()) {
            hopeful.extend(self.time_out());
            if is_late {
                return Some(Ending::TimedOut);
            } else if self.in_canaries() {
                return Some(Ending::CanaryTimedOut);
            } else if validation::aborts(self.at.cgu) == Some(true) {
                return Some(Ending::Aborted);
            }
        }
        if self.has_lost_canary() && (is_late || !self.is_closing_in_slots()) {
            return Some(self.shortfall(self.state.planned().filter(|name| self.state.outcome(name).is_some())));
        }
        if is_last && !self.has_unended() {
            if let Some(ending) = self.conclude(steps, hopeful, is_late) {
                return Some(ending);
            }
        } else if is_late {
            return Some(Ending::TimedOut);
        }

        let is_busy = self.state.flight().next().is_some() || self.is_closing_in_slots();
        if held {
            self.state.set_stopped(!is_busy, self.at.now);
            return None;
        }
        let mut passage = Passage::Open(vec![]);
        // One batch to a write, so that the stored states tell the whole story.
        if !is_last && !is_busy && !self.has_unended() && self.state.batch_index() == self.at.stored.batch_index() {
            passage = self.pass(Point::BatchGate, &None);
            if let Passage::Open(_) = passage {
                self.open_next_batch();
            }
        }
        if let Passage::Open(_) = passage {
            passage = self.admit();
        }
        let is_busy = is_busy || self.state.flight().next().is_some();
        match passage {
            Passage::Refused(words) => return Some(Ending::Refused(words)),
            Passage::Pending if !is_busy => {}
            passage => self.state.set_stopped(passage == Passage::Shut && !is_busy, self.at.now),
        }
        // The deadlines may have moved.
        for deadline in [self.state.batch_deadline(), self.state.deadline()].into_iter().flatten() {
            if !self.state.is_stopped() {
                self.wake_at(deadline);
            }
        }
        None
    }

    /// Whether this process has only just met the rollout, and has yet to hear from its plugins. A deadline then
    /// withdraws at once but judges later, so that a cluster which finished while no controller ran is not timed out.
    fn is_catching_up(&mut self) -> bool {
        const LONGEST: TimeDelta = TimeDelta::seconds(15);
        let is_applying = self.state.open.values().any(|open| open.stage == Stage::Applying);
        let until = self.memory.met_at.map(|met_at| met_at + LONGEST);
        (is_applying || self.awaits_plugins()) && until.is_some_and(|until| !self.reached(until))
    }

    /// Whether the clock has reached `deadline`. While it runs, the rollout is woken then.
    fn is_past(&mut self, deadline: Option<Time>) -> bool {
        deadline.is_some_and(|deadline| match self.state.clock.stopped_at {
            Some(stopped_at) => deadline <= stopped_at,
            None => self.reached(deadline),
        })
    }

    fn has_unended(&self) -> bool {
        self.state.members().iter().any(|name| self.state.outcome(name).is_none())
    }

    fn canary_batches(&self) -> usize {
        self.state.start.as_ref().map_or(0, |start| start.canaries)
    }

    fn in_canaries(&self) -> bool {
        self.state.batch_index().is_some_and(|index| index < self.canary_batches())
    }

    fn has_lost_canary(&self) -> bool {
        let mut canaries = self.state.plan.iter().take(self.canary_batches()).flatten();
        canaries.any(|name| self.state.outcome(name).is_some_and(|outcome| outcome != Outcome::Complete))
    }

    /// Whether a cluster of this batch still holds its slot while it closes. It may until shortly after the
    /// batch's deadline, and a canary for as long as it takes, since a close can still fail it.
    fn is_closing_in_slots(&mut self) -> bool {
        let is_closing = |name: &Name| self.state.stage(&Some(name.clone())).holds_slot();
        self.state.members().iter().any(is_closing)
            && (self.in_canaries() || !self.is_past(self.state.batch_deadline().map(|deadline| deadline + CLOSE_GRACE)))
    }

    /// Times out every cluster in flight, and returns those that may yet recover.
    fn time_out(&mut self) -> Vec<Name> {
        let mut hopeful = vec![];
        let unended = self.state.members().iter().filter(|name| self.state.outcome(name).is_none());
        for cluster in unended.cloned().collect_vec() {
            let position = self.state.position(&cluster).filter(|_| !self.state.is_preparing(&cluster));
            let ended = match position.map(|position| self.state.policies.get(position.step)) {
                Some(policy) if self.state.stage(&Some(cluster.clone())) != Stage::Applying => {
                    hopeful.push(cluster.clone());
                    Ended { policy: policy.map(|policy| policy.name.clone()), ..Ended::new(Outcome::TimedOut) }
                }
                Some(_) => Ended::because(Outcome::TimedOut, "the actions after its last policy did not finish".into()),
                None if self.state.position(&cluster).is_none() => {
                    Ended::because(Outcome::TimedOut, "it was never started".into())
                }
                None => Ended::because(Outcome::TimedOut, "the actions before its first policy did not finish".into()),
            };
            self.state.end(&cluster, ended);
        }
        hopeful
    }

    fn open_next_batch(&mut self) {
        self.state.set_stopped(false, self.at.now);
        let index = self.state.batch_index().map_or(0, |index| index + 1);
        self.state.batch = Some(Batch { index, started_at: Some(start_stamp(self.at.now)), flight: [].into() });
        self.state.clock.batch_stopped_seconds = 0;
        self.drop_removed();
    }

    /// The ending of a rollout in which every batch has had its turn; `None` while it still waits.
    fn conclude(&mut self, steps: &[Step], hopeful: Vec<Name>, is_late: bool) -> Option<Ending> {
        if !hopeful.is_empty() {
            self.waits.push(Wait::Recovery(hopeful));
            return is_late.then_some(Ending::TimedOut);
        }
        let is_open = self.state.open.values().any(|open| open.stage != Stage::Idle);
        let everyone = || self.state.planned().chain(self.state.results.keys());
        if everyone().any(|name| self.state.outcome(name) != Some(Outcome::Complete)) {
            // While there is time, closing actions get all of it. A removed cluster's holds nothing up.

            return (is_late || !self.state.open.values().any(|open| open.stage.holds_slot()))
                .then(|| self.shortfall(everyone().unique()));
        }
        let relapsed = self.relapsed(steps);
        if !relapsed.is_empty() {
            let wait = Wait::Relapse(relapsed);
            self.state.warn(wait.to_string());
            self.waits.push(wait);
            return is_late.then_some(Ending::TimedOut);
        }
        // Success says that every cluster got its actions. Those that are under way may overrun a little.
        if is_open || self.at.stored.phase() == Phase::Waiting {
            let overrun = self.is_past(self.state.deadline().map(|deadline| deadline + CLOSE_GRACE));
            return (overrun && self.grace_is_over()).then_some(Ending::TimedOut);
        }
        Some(if self.state.plan.is_empty() { Ending::AlreadyCompliant } else { Ending::Complete })
    }

    /// The ending that names those of `clusters` that did not complete.
    fn shortfall<'n>(&self, clusters: impl Iterator<Item = &'n Name>) -> Ending {
        let outcomes = clusters.map(|name| (name.clone(), self.state.outcome(name).unwrap_or(Outcome::Failed)));
        let incomplete = outcomes.filter(|(_, outcome)| *outcome != Outcome::Complete).collect_vec();
        if incomplete.iter().any(|(_, outcome)| *outcome == Outcome::TimedOut) {
            Ending::TimedOut
        } else {
            Ending::Incomplete(incomplete)
        }
    }
}
