//! What a state holds that an earlier one does not, and how soon that must be stored.

use tranche_api::Name;

use super::state::{Ended, Phase, Position, State};
use crate::hook::Outcome;

/// How soon a draft must be stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Urgency {
    /// It admits, times out or ends something.
    Now,
    /// A closing action or a person waits for it, or it holds what the hub could not show again.
    Soon,
    /// It holds only progress that a restart would find again.
    Later,
}

impl State {
    /// The results whose outcome `earlier` does not have.
    pub(super) fn results_since<'s>(&'s self, earlier: &'s State) -> impl Iterator<Item = (&'s Name, &'s Ended)> {
        // Results are nearly always appended, which leaves next to nothing to look up.
        let pairs = self.results.iter().zip(earlier.results.iter());
        let same = match self.results.is(&earlier.results) {
            true => self.results.len(),
            false => pairs.take_while(|((a, new), (b, old))| new.outcome == old.outcome && a == b).count(),
        };
        self.results[same..].iter().filter(|(name, ended)| earlier.outcome(name) != Some(ended.outcome))
    }

    /// Whether the same clusters are known to be in flight in both, at the same places, without looking at them.
    pub(super) fn shares_flight_with(&self, other: &State) -> bool {
        self.batch.as_ref().zip(other.batch.as_ref()).is_some_and(|(own, other)| own.flight.is(&other.flight))
    }

    /// The clusters in flight, each with its position here and in `earlier`; none if it is known that nothing moved.
    fn moves_since<'s>(&'s self, earlier: &'s State) -> impl Iterator<Item = (&'s Name, Position, Option<Position>)> {
        let flight = self.flight().take(if self.shares_flight_with(earlier) { 0 } else { usize::MAX });
        flight.map(|(name, at)| (name, *at, earlier.position(name)))
    }

    /// The clusters that are in flight, and are not in `earlier`.
    pub(super) fn admitted_since<'s>(&'s self, earlier: &'s State) -> impl Iterator<Item = &'s Name> {
        self.moves_since(earlier).filter(|(.., was)| was.is_none()).map(|(name, ..)| name)
    }

    /// How soon this draft must replace `stored`; `None` if the two are the same.
    pub fn urgency(&self, stored: &State) -> Option<Urgency> {
        if self == stored {
            return None;
        }
        let mut ended = self.results_since(stored).peekable();
        let has_ended = ended.peek().is_some();
        let now = self.phase() != stored.phase()
            || self.batch_index() != stored.batch_index()
            || self.clock != stored.clock
            || self.admitted_since(stored).next().is_some()
            || ended.any(|(_, ended)| ended.outcome != Outcome::Complete)
            || (has_ended && self.flight().next().is_none());
        // The next ManifestWork waits until the hub has stored that the last was complete.
        let counts = |at: Position, was: Position| {
            was.soaking_since != at.soaking_since || (was.step != at.step && self.has_works())
        };
        let soon = || {
            has_ended
                || self.phase() != Phase::Rolling
                || !self.own_conditions().eq(stored.own_conditions())
                || (&self.waiting, &self.warnings, &self.start) != (&stored.waiting, &stored.warnings, &stored.start)
                || self.recovering != stored.recovering
                || self.moves_since(stored).any(|(_, at, was)| was.is_none_or(|was| counts(at, was)))
                || !self.plugin_states().eq(stored.plugin_states())
                || self.claims() != stored.claims()
        };
        Some(if now {
            Urgency::Now
        } else if soon() {
            Urgency::Soon
        } else {
            Urgency::Later
        })
    }
}
