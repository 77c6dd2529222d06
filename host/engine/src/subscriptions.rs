//! Which tasks a change of the hub concerns. Each reconcile names all the topics that its result depends on.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use tranche_api::FastHash;
use tranche_core::{hook::Read, hub::Topic, rollout::Plan};

use crate::{io::Ticket, queue::Task};

/// What each of some calls read.
pub(crate) type CallReads = BTreeMap<Ticket, Arc<[Read]>>;

#[derive(Default)]
pub(crate) struct Subscriptions {
    /// Who subscribes to each topic, and how many times over.
    by_topic: HashMap<Topic, BTreeMap<Task, u32>, FastHash>,
    by_task: HashMap<Task, Vec<Topic>, FastHash>,
    /// The plans whose clusters rollouts subscribe to. They are long, and outlast the topics beside them.
    plans: HashMap<Task, Plan, FastHash>,
    /// The same for what their hook calls read.
    reads: HashMap<Task, CallReads, FastHash>,
}

impl Subscriptions {
    /// A topic's subscribers.
    pub fn of(&self, topic: &Topic) -> impl Iterator<Item = &Task> + use<'_> {
        self.by_topic.get(topic).into_iter().flat_map(BTreeMap::keys)
    }

    /// Replaces a task's topics.
    pub fn set_topics(&mut self, task: &Task, topics: Vec<Topic>) {
        let before = self.by_task.remove(task).unwrap_or_default();
        // From one reconcile to the next, most of a list stays as it is.
        let same = |(old, new): &(&Topic, &Topic)| old == new;
        let head = before.iter().zip(&topics).take_while(same).count();
        let tail = before[head..].iter().rev().zip(topics[head..].iter().rev()).take_while(same).count();
        topics[head..topics.len() - tail].iter().for_each(|topic| self.add(task, topic.clone()));
        before[head..before.len() - tail].iter().for_each(|topic| self.remove(task, topic));
        self.by_task.extend((!topics.is_empty()).then(|| (task.clone(), topics)));
    }

    /// Replaces the plan to whose clusters a task subscribes.
    pub fn set_plan(&mut self, task: &Task, plan: Option<Plan>) {
        let before = self.plans.remove(task);
        if before != plan {
            plan.iter().flat_map(Plan::clusters).for_each(|name| self.add(task, Topic::Site(name.clone())));
            before.iter().flat_map(Plan::clusters).for_each(|name| self.remove(task, &Topic::Site(name.clone())));
        }
        self.plans.extend(plan.map(|plan| (task.clone(), plan)));
    }

    /// Replaces the calls to whose reads a task subscribes.
    pub fn set_reads(&mut self, task: &Task, reads: CallReads) {
        let before = self.reads.remove(task).unwrap_or_default();
        only_in(&reads, &before).for_each(|topic| self.add(task, topic));
        only_in(&before, &reads).for_each(|topic| self.remove(task, &topic));
        self.reads.extend((!reads.is_empty()).then(|| (task.clone(), reads)));
    }

    fn add(&mut self, task: &Task, topic: Topic) {
        *self.by_topic.entry(topic).or_default().entry(task.clone()).or_default() += 1;
    }

    fn remove(&mut self, task: &Task, topic: &Topic) {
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

/// What was read by the calls that `other` lacks.
fn only_in(calls: &CallReads, other: &CallReads) -> impl Iterator<Item = Topic> {
    let own = calls.iter().filter(|(call, _)| !other.contains_key(call));
    own.flat_map(|(_, reads)| reads.iter().cloned().map(Topic::Read))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_task_has_exactly_the_topics_that_it_named_last() {
        let (mut subscriptions, task) = (Subscriptions::default(), Task::Day0Namespace);
        let site = |name: char| Topic::Site(name.to_string().into());
        for names in ["abc", "ac", "aac", "a", "aa", "bab", "abc", "cba", ""] {
            subscriptions.set_topics(&task, names.chars().map(site).collect());
            for name in "abc".chars() {
                assert_eq!(subscriptions.of(&site(name)).count(), usize::from(names.contains(name)), "{names}");
            }
        }
    }
}
