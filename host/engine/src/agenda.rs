//! Who is due when, and who rests on what.

use std::collections::{BTreeSet, HashMap};

use tranche_api::{Key, Name, Time};
use tranche_core::hub::Topic;

use crate::upkeep::Charge;

/// Something that has a reconciler.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Task {
    Plugin(Name),
    Rollout(Key),
    Upkeep(Charge),
}

#[derive(Default)]
pub(crate) struct Agenda {
    by_time: BTreeSet<(Time, Task)>,
    by_task: HashMap<Task, Time>,
    by_topic: HashMap<Topic, BTreeSet<Task>>,
    by_follower: HashMap<Task, Vec<Topic>>,
}

impl Agenda {
    /// Makes a task due at `time`, unless it is due earlier. Running it must name its later times again.
    pub fn set(&mut self, task: Task, time: Time) {
        match self.by_task.get(&task) {
            Some(earlier) if *earlier <= time => return,
            Some(later) => _ = self.by_time.remove(&(*later, task.clone())),
            None => {}
        }
        self.by_task.insert(task.clone(), time);
        self.by_time.insert((time, task));
    }

    pub fn next(&self) -> Option<Time> {
        self.by_time.first().map(|(time, _)| *time)
    }

    pub fn take_due(&mut self, now: Time) -> Vec<Task> {
        let mut due = vec![];
        while self.next().is_some_and(|time| time <= now) {
            due.extend(self.by_time.pop_first().map(|(_, task)| task));
        }
        due.iter().for_each(|task| _ = self.by_task.remove(task));
        due
    }

    /// Replaces the topics that a task follows.
    pub fn follow(&mut self, task: Task, topics: Vec<Topic>) {
        if self.by_follower.get(&task) == Some(&topics) {
            return;
        }
        for topic in self.by_follower.remove(&task).unwrap_or_default() {
            if self.by_topic.get_mut(&topic).is_some_and(|tasks| tasks.remove(&task) && tasks.is_empty()) {
                self.by_topic.remove(&topic);
            }
        }
        for topic in &topics {
            self.by_topic.entry(topic.clone()).or_default().insert(task.clone());
        }
        if !topics.is_empty() {
            self.by_follower.insert(task, topics);
        }
    }

    pub fn followers(&self, topic: &Topic) -> Vec<Task> {
        self.by_topic.get(topic).into_iter().flatten().cloned().collect()
    }
}

#[cfg(test)]
mod tests {
    use chrono::TimeDelta;

    use super::*;

    #[test]
    fn a_task_is_due_once_at_the_earliest_time_given() {
        let at = |seconds| Time::UNIX_EPOCH + TimeDelta::seconds(seconds);
        let (mut agenda, task) = (Agenda::default(), Task::Plugin("a".into()));
        [5, 2, 9].into_iter().for_each(|seconds| agenda.set(task.clone(), at(seconds)));
        assert_eq!(agenda.take_due(at(1)), []);
        assert_eq!(agenda.take_due(at(2)), [task]);
        assert_eq!(agenda.next(), None);
    }
}
