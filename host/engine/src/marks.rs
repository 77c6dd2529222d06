//! When things happened to a rollout, so that the engine's driver can time it. No decision rests on any of it.

use chrono::TimeDelta;
use tranche_api::Time;
use tranche_core::hook::Progress;

use crate::{Engine, Ticket, outbox::Flight};

/// What a write is the first answer to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Causes {
    /// When the engine heard the watch event.
    pub event: Option<Time>,
    /// When a cluster's, the batch's or the rollout's deadline fell.
    pub deadline: Option<Time>,
}

#[derive(Default)]
pub(crate) struct Marks {
    /// When the stored status or `enable` was last seen to change.
    pub changed_at: Option<Time>,
    /// What has happened that no write has answered yet.
    unanswered: Causes,
    /// The latest deadline to have fallen.
    fallen: Option<Time>,
}

impl Marks {
    pub fn unchanged_for(&self, now: Time) -> TimeDelta {
        self.changed_at.map_or(TimeDelta::zero(), |since| now - since)
    }

    /// Notes that the rollout was woken: at this time by a watch event, or by something else.
    pub fn woken(&mut self, event: Option<Time>) {
        self.unanswered.event = self.unanswered.event.or(event);
    }

    /// Notes a step, given the stored progress and the first deadline of a single cluster. If the step wants no write
    /// and waits for no plugin, whatever happened needed no answer.
    pub fn stepped(&mut self, now: Time, progress: &Progress, own_deadline: Option<Time>, has_work: bool) {
        self.changed_at.get_or_insert(now);
        let deadlines = [own_deadline, progress.batch_deadline.filter(|_| progress.in_flight > 0), progress.deadline];
        let fallen = deadlines.into_iter().flatten().filter(|deadline| *deadline <= now).max();
        if fallen > self.fallen {
            (self.fallen, self.unanswered.deadline) = (fallen, fallen);
        }
        if !has_work {
            self.unanswered = Causes::default();
        }
    }
}

impl Engine {
    /// What this request is the first answer to. Query once for each, in the order that they were given out.
    pub fn take_causes(&mut self, request: Ticket) -> Causes {
        let Some(Flight::Rollout { key, .. }) = self.outbox.flights.get(&request) else { return Causes::default() };
        self.rollouts.get_mut(key).map(|rollout| std::mem::take(&mut rollout.marks.unanswered)).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(seconds: i64) -> Time {
        Time::UNIX_EPOCH + TimeDelta::seconds(seconds)
    }

    #[test]
    fn a_write_answers_the_earliest_event_since_the_last_step_that_wanted_nothing() {
        let mut marks = Marks::default();
        marks.woken(Some(at(1)));
        marks.stepped(at(1), &Progress::default(), None, false);
        [Some(at(2)), None, Some(at(3))].into_iter().for_each(|event| marks.woken(event));
        marks.stepped(at(3), &Progress::default(), None, true);
        assert_eq!(marks.unanswered, Causes { event: Some(at(2)), deadline: None });
    }

    #[test]
    fn each_deadline_is_a_cause_once() {
        let progress =
            Progress { in_flight: 1, batch_deadline: Some(at(10)), deadline: Some(at(20)), ..Progress::default() };
        let mut marks = Marks::default();
        let causes = [4, 9, 11, 12, 20, 21].map(|now| {
            marks.stepped(at(now), &progress, Some(at(5)), true);
            marks.unanswered.deadline.take()
        });
        assert_eq!(causes, [None, Some(at(5)), Some(at(10)), None, Some(at(20)), None]);
    }
}
