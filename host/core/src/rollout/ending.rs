//! After the verdict, or on deletion: close what is open and take away what was made.

use itertools::Itertools;
use tranche_api::Name;

use super::{
    Priority, Turn, Write,
    actions::CLOSE_GRACE,
    reason::Refusal,
    state::{Ended, Phase, Stage},
};
use crate::{
    hook::Outcome,
    text::{some_of, stamp},
};

impl Turn<'_> {
    /// Finishes a rollout that has its verdict, and sets `completedAt` once nothing is left to do.
    pub(super) fn wind_up(&mut self) {
        self.waits.clear();
        let outcome = self.state.verdict().unwrap_or(Outcome::Cancelled);
        let is_stored = self.at.stored.phase() >= Phase::Ending;
        if !is_stored {
            *self.closing_since = None;
        }
        let is_closed = self.close_all(outcome);
        let is_clean = match outcome {
            _ if !self.deletes_objects() => self.keep_last_batch(),
            Outcome::Complete => is_stored && self.remove_objects(),
            _ => self.remove_objects(),
        };
        let is_reported = self.report() || self.grace_is_over();
        if is_stored && is_clean && is_closed && is_reported {
            self.waits.clear();
            self.state.completed_at = Some(stamp(self.at.now));
            self.state.batch = None;
            self.state.recovering.clear();
            self.state.start.iter_mut().for_each(|start| start.not_owed.iter_mut().for_each(|set| set.clear()));
            if self.deletes_objects() {
                self.state.placements.clear();
                self.state.names.clear();
            }
        }
        self.explain();
    }

    /// A finished rollout only sees to it that nothing of its own is left.
    pub(super) fn keep_clean(&mut self) {
        if self.deletes_objects() && self.at.cgu.unreadable.is_none() {
            self.remove_objects();
        }
    }

    /// Deletion waits for closing actions only so long, and for nothing else but its own objects.
    pub(super) fn delete(&mut self) {
        let is_clean = self.remove_objects();
        let has_actions = self.at.cgu.unreadable.is_none() && !self.state.open.is_empty();
        if has_actions {
            self.gather_plugins();
        }
        let is_closed = !has_actions || self.close_all(self.state.verdict().unwrap_or(Outcome::Cancelled));
        if is_clean && is_closed && self.has_finalizer() {
            self.write(Priority::Action, Write::RemoveFinalizer);
        }
    }

    /// Nothing can be decided for this CGU, so nothing stays enforced for it. The rest of its status is left alone.
    pub(super) fn set_aside(&mut self, refusal: Refusal) {
        self.remove_objects();
        if self.state.verdict().is_none() {
            self.state.show_refusal(refusal, self.at.now);
        }
    }

    fn deletes_objects(&self) -> bool {
        self.at.cgu.spec.actions.after_completion.delete_objects
    }

    /// Closes every cluster that was started, and then the rollout. Returns whether that is over.
    fn close_all(&mut self, outcome: Outcome) -> bool {
        self.closing_since.get_or_insert(self.at.now);
        for cluster in self.state.flight().map(|(name, _)| name.clone()).collect_vec() {
            self.state.end(&cluster, Ended::because(Outcome::Cancelled, "the rollout ended first".into()));
        }
        self.state.open.retain(|subject, open| subject.is_none() || matches!(open.stage, Stage::Closing(_)));
        if self.state.stage(&None) == Stage::Starting {
            self.state.enter(None, Stage::Idle);
        }
        // Nothing is left that a plugin could fail.
        _ = self.act();
        let is_next = self.state.open.len() == 1 || self.is_last_call();
        if is_next && self.state.open.get(&None).is_some_and(|open| open.stage == Stage::Idle) {
            self.state.enter(None, Stage::Closing(outcome));
            _ = self.act();
        }
        self.note_holds();
        if !self.state.open.is_empty() && self.grace_is_over() {
            self.abandon();
        }
        self.state.open.is_empty()
    }

    /// Whether this process has waited long enough for the last closing actions.
    pub(super) fn grace_is_over(&mut self) -> bool {
        let since = *self.closing_since.get_or_insert(self.at.now);
        self.reached(since + CLOSE_GRACE)
    }

    /// Whether half of that time has gone. Closing actions then no longer wait for each other.
    pub(super) fn is_last_call(&mut self) -> bool {
        let since = *self.closing_since;
        since.is_some_and(|since| self.reached(since + CLOSE_GRACE / 2))
    }

    fn abandon(&mut self) {
        let open = std::mem::take(&mut self.state.open);
        self.wants.asks.retain(|(ask, _)| !ask.point.is_action());
        let names = open.keys().map(|subject| subject.clone().unwrap_or_else(|| Name::from("the rollout itself")));
        let causes = self.waits.iter().map(|wait| format!(". {wait}")).join("");
        self.state.warn(format!("Closing actions did not finish for {}{causes}", some_of(&names.collect_vec())));
        for (cluster, open) in open {
            if let (Some(cluster), Stage::Closing(Outcome::Complete)) = (cluster, open.stage) {
                let ended =
                    Ended::because(Outcome::Failed, "it is compliant, but its closing actions did not finish".into());
                self.state.results.insert(cluster, ended);
            }
        }
    }
}
