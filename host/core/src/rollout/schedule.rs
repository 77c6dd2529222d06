//! A running rollout: who is admitted, what a deadline does, and when it ends.

use itertools::Itertools;
use tranche_api::Name;

use super::{
    Turn,
    gates::Passage,
    reason::{Ending, Wait},
    state::{Batch, Ended, Phase, Stage},
    steps::Steps,
    validation,
};
use crate::{
    hook::{Outcome, Point},
    text::start_stamp,
};

pub(super) const GONE: &str = "its ManagedCluster is gone";

impl Turn<'_> {
    pub(super) fn roll(&mut self) {
        self.wants.watched_plan = Some(self.state.plan.clone());
        self.take_over();
        self.forget_unsaved_admissions();
        if self.at.cgu.spec.cancel {
            return self.end_with(Ending::Cancelled);
        }
        let held = self.read_spec();
        let steps = self.steps();

        self.drop_removed();
        self.refuse_downgrades_in_flight();
        self.refuse_unprepared(&steps);
        self.void_failed_proofs();
        // Actions go first, since they free clusters to move. What then falls due gets its turn at the end.
        let mut ending = self.act().err();
        self.review_works();
        self.advance(&steps);
        self.complete_applied(&steps);
        let hopeful = self.recover(&steps);
        self.pass_unwanted(Stage::Closing(Outcome::Complete));
        ending = ending.or_else(|| self.schedule(&steps, held, hopeful));
        self.withhold_unbound(&steps);
        self.withhold_overridden(&steps);
        match ending.or_else(|| self.act().err()) {
            Some(Ending::TimedOut) => {
                let ending = self.past_not_after().map_or(Ending::TimedOut, Ending::NotAfter);
                self.end_with(ending);
            }
            Some(ending) => self.end_with(ending),
            None => {
                self.await_deadlines();
                self.note_holds();
            }
        }
    }

    /// Fills in what a status of TALM's, or of anyone else's, leaves out.
    fn take_over(&mut self) {
        if self.state.start.is_none() {
            self.state.templates = self.at.cgu.spec.manifest_work_templates.clone();
            self.note_left_out();
            self.note_filtered_out();
            self.freeze();
        }
        self.adopt_other_policies();
        let (now, steps) = (start_stamp(self.at.now), self.state.policies.len() + self.state.templates.len());
        self.state.started_at.get_or_insert(now);
        if let Some(batch) = &mut self.state.batch {
            batch.started_at.get_or_insert(now);
            if batch.flight.values().any(|position| position.step > steps) {
                batch.flight.values_mut().for_each(|position| position.step = position.step.min(steps));
            }
        }
        self.state.show_mended(self.at.now);
    }

    /// An admission that the hub has not taken is decided again, so that it spends no time and a pause stops it.
    fn forget_unsaved_admissions(&mut self) {
        let stored = self.at.stored;
        if self.at.saving || stored.phase() == Phase::Waiting {
            return;
        }
        for cluster in self.state.admitted_since(stored).cloned().collect_vec() {
            self.state.place(&cluster, None);
            if let Some(open) = self.state.open.get_mut(&Some(cluster.clone())) {
                open.claims.clear();
            }
            if self.state.stage(&Some(cluster.clone())) == Stage::Starting {
                self.state.enter(Some(cluster), Stage::Idle);
            }
        }
        if self.state.batch_index() != stored.batch_index() {
            self.state.batch = stored.batch.as_ref().map(|batch| Batch { flight: Default::default(), ..*batch });
        }
    }

    /// Takes in the fields that apply all through a rollout. Returns whether they keep new clusters from starting.
    fn read_spec(&mut self) -> bool {
        let spec = &self.at.cgu.spec;
        if spec.remediation_strategy.timeout >= 0 {
            self.state.clock.timeout = spec.remediation_strategy.timeout;
        }
        if spec.remediation_strategy.cluster_timeout >= 0 {
            self.state.clock.cluster_timeout = spec.remediation_strategy.cluster_timeout;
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
        // The queue of a sliding window is long, and each cluster in it is looked for when its turn comes.
        let gone = match self.state.is_in_window() {
            true => self.state.flight().map(|(name, _)| name).filter(is_gone).cloned().collect_vec(),
            false => self.state.members().iter().filter(is_gone).cloned().collect(),
        };
        for cluster in gone {
            self.end(&cluster, Ended::because(Outcome::Removed, GONE.into()));
        }
    }

    /// Acts on the deadlines, and starts what may start. Returns the ending, if it has come.
    fn schedule(&mut self, steps: &Steps, held: bool, mut hopeful: Vec<Name>) -> Option<Ending> {
        let is_last = self.state.batch_index().map_or(0, |index| index + 1) == self.state.plan.len();
        let is_late = self.is_past(self.state.deadline()) || self.past_not_after().is_some();
        let expired = self.expired();
        if (is_late || !expired.is_empty()) && self.is_catching_up() {
            self.overdue = expired.into_iter().collect();
            return None;
        }
        hopeful.extend(expired.iter().filter(|cluster| self.time_out(cluster)).cloned());
        if !expired.is_empty() && is_late {
            return Some(Ending::TimedOut);
        } else if !expired.is_empty() && self.state.is_in_canaries() {
            return Some(Ending::CanaryTimedOut);
        }

        let is_flying = self.state.flight().next().is_some();
        let closing = self.closing_in_slots();
        if self.has_lost_canary() && (is_late || closing == 0) {
            return Some(self.shortfall(self.state.planned().filter(|name| self.state.outcome(name).is_some())));
        }
        let spent = self.spent();
        if let Some(ending) = self.halt(&spent) {
            // A close can still fail a cluster, but not undo a timeout.
            if is_late || (!is_flying && (closing == 0 || ending == Ending::Aborted)) {
                return Some(ending);
            }
            self.waits.push(Wait::Halted(Box::new(ending)));
            return None;
        }
        if is_last && !self.has_unended() {
            hopeful.retain(|_| spent.is_within());
            if let Some(ending) = self.conclude(steps, hopeful, is_late) {
                return Some(ending);
            }
        } else if is_late {
            return Some(Ending::TimedOut);
        }

        let is_busy = is_flying || closing > 0;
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
            let taken = self.state.flight().count() + closing;
            let slots = self.state.is_in_window().then(|| self.state.concurrency.saturating_sub(taken));
            passage = self.admit(slots, &spent);
        }
        let is_busy = is_busy || self.state.flight().next().is_some();
        match passage {
            Passage::Refused(words) => return Some(Ending::Refused(words)),
            Passage::Pending if !is_busy => {}
            passage => self.state.set_stopped(passage == Passage::Shut && !is_busy, self.at.now),
        }
        None
    }

    fn has_unended(&self) -> bool {
        self.state.members().iter().rev().any(|name| self.state.outcome(name).is_none())
    }

    fn open_next_batch(&mut self) {
        self.state.set_stopped(false, self.at.now);
        let index = self.state.batch_index().map_or(0, |index| index + 1);
        self.state.batch =
            Some(Batch { index, started_at: Some(start_stamp(self.at.now)), flight: Default::default() });
        self.state.clock.batch_stopped_seconds = 0;
        self.drop_removed();
    }
}
