//! After the verdict, or on deletion: close what is open and take away what was made.

use chrono::TimeDelta;
use itertools::Itertools;
use tranche_api::{Name, Time};

use super::{
    Priority, Turn, Write,
    actions::CLOSE_GRACE,
    reason::{Ending, Refusal},
    state::{Ended, Phase, Stage},
};
use crate::{
    hook::{Outcome, Point},
    plugin::DEFAULTS,
    text::{some_of, stamp},
};

/// The longest that the last closing actions are waited for, even if they keep finishing.
const LONGEST_CLOSE: TimeDelta = TimeDelta::minutes(10);

/// How the last closing actions are getting on.
#[derive(Clone, Copy, Debug)]
pub(super) struct Closing {
    since: Time,
    /// When one last finished.
    moved_at: Time,
    /// The subjects that were open then, and the closes that they had had.
    tally: (usize, usize),
    /// Whether closing actions no longer wait for each other.
    is_hurried: bool,
}

impl Closing {
    fn end(&self) -> Time {
        (self.moved_at + CLOSE_GRACE).min(self.since + LONGEST_CLOSE)
    }
}

impl Turn<'_> {
    /// Gives the rollout its verdict.
    pub(super) fn end_with(&mut self, ending: Ending) {
        self.state.show_ending(&ending, self.at.now);
        self.state.note_unstarted();
    }

    /// Finishes a rollout that has its verdict, and sets `completedAt` once nothing is left to do.
    pub(super) fn wind_up(&mut self) {
        self.waits.clear();
        let outcome = self.state.verdict().unwrap_or(Outcome::Cancelled);
        let is_stored = self.at.stored.phase() >= Phase::Ending;
        if !is_stored {
            self.memory.closing = None;
        }
        let is_closed = self.close_all(outcome);
        let is_clean = if self.deletes_objects() {
            (is_stored || outcome != Outcome::Complete) && self.remove_objects()
        } else {
            self.keep_last_batch()
        };
        let is_clean = is_stored && self.remove_jobs() && is_clean;
        let is_reported = self.report() || self.grace_is_over();
        if is_stored && is_clean && is_closed && is_reported {
            self.waits.clear();
            // The start may have been rounded up.
            self.state.completed_at = Some(stamp(self.at.now)).max(self.state.started_at);
            self.state.batch = None;
            self.state.recovering.clear();
            if let Some(start) = &mut self.state.start {
                start.not_owed.fill_with(Default::default);
            }
            if self.deletes_objects() {
                self.state.placements.clear();
                self.state.placement_rules.clear();
                self.state.names.clear();
            }
        }
        self.explain();
    }

    /// A finished rollout only sees to it that nothing of its own is left.
    pub(super) fn keep_clean(&mut self) {
        self.remove_jobs();
        if self.deletes_objects() && self.at.cgu.unreadable.is_none() {
            self.remove_objects();
        }
    }

    /// Deletion waits for closing actions only so long, and for nothing else but its own objects.
    pub(super) fn delete(&mut self) {
        let has_actions = self.at.cgu.unreadable.is_none() && !self.state.open.is_empty();
        if has_actions {
            self.gather_plugins();
        }
        let is_closed = !has_actions || self.close_all(self.state.verdict().unwrap_or(Outcome::Cancelled));
        if (self.remove_objects() & self.remove_jobs()) && is_closed && self.has_finalizer() {
            self.write(Priority::Action, Write::RemoveFinalizer);
        }
    }

    /// Nothing can be decided for this CGU, so nothing stays enforced for it. The rest of its status is left alone.
    pub(super) fn set_aside(&mut self, refusal: Refusal) {
        self.remove_objects();
        self.remove_jobs();
        if self.state.verdict().is_none() {
            self.state.show_refusal(refusal, self.at.now);
        }
    }

    /// A cancel, `notAfter` and a broken invariant withdraw enforcement whatever `deleteObjects` says, also after the end.
    pub(super) fn deletes_objects(&mut self) -> bool {
        self.at.cgu.spec.actions.after_completion.delete_objects || self.is_called_off() || self.state.has_breached()
    }

    /// A cancel that has ended the rollout counts even once it is lifted, as it is for a retry.
    pub(super) fn is_called_off(&mut self) -> bool {
        self.at.cgu.spec.cancel || self.state.verdict() == Some(Outcome::Cancelled) || self.past_not_after().is_some()
    }

    /// Closes every cluster that was started, and then the rollout. Returns whether that is over.
    fn close_all(&mut self, outcome: Outcome) -> bool {
        self.patience_ends();
        for cluster in self.state.flight().map(|(name, _)| name.clone()).collect_vec() {
            self.end(&cluster, Ended::because(Outcome::Cancelled, "the rollout ended first".into()));
        }
        if self.state.open.get(&None).is_some_and(|open| matches!(open.stage, Stage::Starting | Stage::Idle)) {
            // Until a plugin has loaded, there is no telling which clusters it may have acted on.
            if self.is_loading() && !self.is_last_call() {
                return false;
            }
            self.close_unstarted();
            self.state.enter(None, Stage::Applied);
        }
        self.state.open.retain(|subject, open| subject.is_none() || matches!(open.stage, Stage::Closing(_)));
        // Nothing is left that a plugin could fail.
        _ = self.act();
        let is_next = self.state.open.len() == 1 || self.is_last_call();
        if is_next && self.state.stage(&None) == Stage::Applied {
            self.state.enter(None, Stage::Closing(outcome));
            _ = self.act();
        }
        self.note_holds();
        if !self.state.open.is_empty() && self.grace_is_over() {
            self.abandon();
        }
        self.state.open.is_empty()
    }

    /// A cluster that never started is closed only by the plugins that may have acted on it, or kept state for it.
    fn close_unstarted(&mut self) {
        let mut began = self.called_at(Point::BeforeEnable).into_iter().map(|(plugin, _)| plugin).collect_vec();
        began.retain(|plugin| !DEFAULTS.contains(&plugin.as_str()) && self.state.start.is_some());
        let closers = self.called_at(Point::ClusterClose).into_iter().map(|(plugin, _)| plugin).collect_vec();
        for cluster in self.state.planned().filter(|name| self.state.outcome(name).is_none()).cloned().collect_vec() {
            let subject = Some(cluster);
            let has_state =
                |plugin: &Name| self.state.open.get(&subject).is_some_and(|open| open.state.contains_key(plugin));
            let spared =
                closers.iter().filter(|plugin| !began.contains(plugin) && !has_state(plugin)).cloned().collect_vec();
            if spared.len() < closers.len() {
                self.state.enter(subject.clone(), Stage::Closing(Outcome::Cancelled));
                self.state.open.entry(subject).or_default().done = spared;
            }
        }
    }

    /// When this process stops waiting for the last closing actions. Each one that finishes buys the others time.
    fn patience_ends(&mut self) -> Time {
        let now = self.at.now;
        let tally = (self.state.open.len(), self.state.open.values().map(|open| open.done.len()).sum());
        let closing =
            self.memory.closing.get_or_insert(Closing { since: now, moved_at: now, tally, is_hurried: false });
        if closing.tally != tally {
            (closing.moved_at, closing.tally) = (now, tally);
        }
        closing.end()
    }

    pub(super) fn grace_is_over(&mut self) -> bool {
        let end = self.patience_ends();
        self.reached(end)
    }

    /// Whether that is about to happen. Closing actions then no longer wait for each other.
    pub(super) fn is_last_call(&mut self) -> bool {
        let Some(closing) = self.memory.closing else { return false };
        let is_hurried = closing.is_hurried || self.reached(closing.end() - CLOSE_GRACE / 2);
        self.memory.closing = Some(Closing { is_hurried, ..closing });
        is_hurried
    }

    fn abandon(&mut self) {
        let open = std::mem::take(&mut self.state.open);
        self.wants.queries.retain(|(ask, _)| !ask.point.is_action());
        let names = open.keys().map(|subject| subject.clone().unwrap_or_else(|| Name::from("the rollout itself")));
        let causes = self.waits.iter().map(|wait| format!(". {wait}")).join("");
        self.state.warn(format!("Closing actions did not finish for {}{causes}", some_of(&names.collect_vec())));
        for (cluster, open) in open {
            if let (Some(cluster), Stage::Closing(Outcome::Complete)) = (cluster, open.stage) {
                self.state.fail_close(&cluster, "it is compliant, but its closing actions did not finish".into());
            }
        }
    }
}
