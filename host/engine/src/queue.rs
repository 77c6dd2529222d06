//! The work queue: which reconciles are due, and when.
//!
//! A task is in it at most once, at the earliest time that it was given. A later time is forgotten, so each reconcile
//! must name again every time that it still waits for.

use std::collections::{BTreeSet, HashMap};

use tranche_api::{FastHash, Key, Name, Time};

/// An object to reconcile. Tasks that are due at the same time run in this order.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Task {
    Plugin(Name),
    Rollout(Key),
    Ibgu(Key),
    Campaign(Key),
    /// The day 0 of this cluster.
    Day0(Name),
    Day0Namespace,
}

#[derive(Default)]
pub(crate) struct WorkQueue {
    by_time: BTreeSet<(Time, Task)>,
    /// When each task is due, and when the first watch event that enqueued it came.
    by_task: HashMap<Task, (Time, Option<Time>), FastHash>,
    rate_limits: HashMap<Task, Time, FastHash>,
    /// The time, while a watch event is being handled. It serves only to measure latency.
    pub event_at: Option<Time>,
}

impl WorkQueue {
    /// Makes a task due as soon as its rate limit allows.
    pub fn enqueue(&mut self, task: Task, now: Time) {
        let time = self.rate_limits.get(&task).map_or(now, |limit| now.max(*limit));
        self.enqueue_at(task, time);
    }

    /// Makes a task due at `time` whatever its rate limit, unless it is due earlier.
    pub fn enqueue_at(&mut self, task: Task, time: Time) {
        if let Some((due, event_at)) = self.by_task.get_mut(&task) {
            *event_at = event_at.or(self.event_at);
            if *due <= time {
                return;
            }
            self.by_time.remove(&(std::mem::replace(due, time), task.clone()));
        } else {
            self.by_task.insert(task.clone(), (time, self.event_at));
        }
        self.by_time.insert((time, task));
    }

    /// Sets or lifts the time before which [`WorkQueue::enqueue`] does not make a task due.
    pub fn rate_limit(&mut self, task: &Task, until: Option<Time>) {
        match until {
            Some(until) => self.rate_limits.insert(task.clone(), until),
            None => self.rate_limits.remove(task),
        };
    }

    pub fn next_due(&self) -> Option<Time> {
        self.by_time.first().map(|(time, _)| *time)
    }

    /// Takes the tasks that are due, each with the time of the first watch event that enqueued it.
    pub fn take_due(&mut self, now: Time) -> Vec<(Task, Option<Time>)> {
        let mut due = vec![];
        while self.next_due().is_some_and(|time| time <= now)
            && let Some((_, task)) = self.by_time.pop_first()
        {
            let event_at = self.by_task.remove(&task).and_then(|(_, event_at)| event_at);
            due.push((task, event_at));
        }
        due
    }

    /// Makes every queued task due now, and lifts the rate limits.
    pub fn reset_timers(&mut self, now: Time) {
        self.rate_limits.clear();
        self.by_time.clone().into_iter().for_each(|(_, task)| self.enqueue_at(task, now));
    }
}

#[cfg(test)]
mod tests {
    use chrono::TimeDelta;

    use super::*;

    fn at(seconds: i64) -> Time {
        Time::UNIX_EPOCH + TimeDelta::seconds(seconds)
    }

    #[test]
    fn a_task_is_due_once_at_the_earliest_time_given() {
        let (mut queue, task) = (WorkQueue::default(), Task::Day0Namespace);
        [5, 2, 9].into_iter().for_each(|seconds| queue.enqueue_at(task.clone(), at(seconds)));
        assert_eq!(queue.take_due(at(1)), []);
        assert_eq!(queue.take_due(at(2)), [(task, None)]);
        assert_eq!(queue.next_due(), None);
    }

    #[test]
    fn a_rate_limit_delays_an_event_but_not_a_deadline() {
        let (mut queue, task) = (WorkQueue::default(), Task::Day0Namespace);
        queue.rate_limit(&task, Some(at(9)));
        queue.event_at = Some(at(1));
        queue.enqueue(task.clone(), at(1));
        assert_eq!(queue.next_due(), Some(at(9)));
        queue.event_at = None;
        queue.enqueue_at(task.clone(), at(5));
        assert_eq!(queue.take_due(at(5)), [(task, Some(at(1)))]);
    }
}
