//! Who is due when, and who rests on what.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use tranche_api::{FastHash, Key, Name, Time};
use tranche_core::{hub::Topic, rollout::Plan};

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
    /// Who follows each topic, and how many times over.
    by_topic: HashMap<Topic, BTreeMap<Task, u32>, FastHash>,
    by_follower: HashMap<Task, Vec<Topic>>,
    /// The plans whose clusters rollouts follow. They are long, and outlast the topics beside them.
    plans: HashMap<Task, Plan>,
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

    /// Makes every task that is waiting for a time due now.
    pub fn hasten(&mut self, now: Time) {
        self.by_time.clone().into_iter().for_each(|(_, task)| self.set(task, now));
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
        let before = self.by_follower.remove(&task).unwrap_or_default();
        if before != topics {
            topics.iter().for_each(|topic| self.subscribe(&task, topic.clone()));
            before.iter().for_each(|topic| self.unsubscribe(&task, topic));
        }
        self.by_follower.extend((!topics.is_empty()).then_some((task, topics)));
    }

    /// Replaces the plan whose clusters a task follows.
    pub fn follow_sites(&mut self, task: Task, plan: Option<Plan>) {
        let before = self.plans.remove(&task);
        if before != plan {
            let sites = |plan: &Option<Plan>| plan.iter().flat_map(Plan::clusters).cloned().collect::<Vec<_>>();
            sites(&plan).into_iter().for_each(|name| self.subscribe(&task, Topic::Site(name)));
            sites(&before).into_iter().for_each(|name| self.unsubscribe(&task, &Topic::Site(name)));
        }
        self.plans.extend(plan.map(|plan| (task, plan)));
    }

    pub fn followers(&self, topic: &Topic) -> Vec<Task> {
        self.by_topic.get(topic).into_iter().flat_map(BTreeMap::keys).cloned().collect()
    }

    fn subscribe(&mut self, task: &Task, topic: Topic) {
        *self.by_topic.entry(topic).or_default().entry(task.clone()).or_default() += 1;
    }

    fn unsubscribe(&mut self, task: &Task, topic: &Topic) {
        let Some(tasks) = self.by_topic.get_mut(topic) else { return };
        match tasks.get_mut(task) {
            Some(times) if *times > 1 => *times -= 1,
            _ => _ = tasks.remove(task),
        }
        if tasks.is_empty() {
            self.by_topic.remove(topic);
        }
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
