//! What every controller works with. It holds no controller's own state, so controllers meet only through the cache
//! and the work queue.

use std::collections::HashMap;

use tranche_api::{FastHash, Key, Meta, Name, Time};
use tranche_core::{
    hub::Topic,
    rollout::{Event, HubChanges},
};

use crate::{
    cache::Cache,
    calls::Calls,
    client::{Client, Intent},
    config::Config,
    io::Dispatcher,
    queue::{Task, WorkQueue},
    subscriptions::Subscriptions,
};

#[derive(Default)]
pub(crate) struct Context {
    pub config: Config,
    /// The time that the engine was last given.
    pub now: Time,
    pub cache: Cache,
    pub queue: WorkQueue,
    pub subscriptions: Subscriptions,
    /// What has changed for each rollout since its last reconcile.
    pub changes: HashMap<Key, HubChanges, FastHash>,
    pub client: Client,
    pub calls: Calls,
    pub out: Dispatcher,
}

impl Context {
    /// Has a task reconciled as soon as its rate limit allows.
    pub fn enqueue(&mut self, task: Task) {
        self.queue.enqueue(task, self.now);
    }

    /// Whether `time` has come. If it has not, the task is enqueued for then.
    pub fn is_due_or_requeue(&mut self, task: &Task, time: Time) -> bool {
        if time > self.now {
            self.queue.enqueue_at(task.clone(), time);
        }
        time <= self.now
    }

    /// Enqueues a topic's subscribers.
    pub fn publish(&mut self, topic: &Topic) {
        self.publish_as(topic, topic);
    }

    /// The same for a change of an object with these owner labels, in this namespace.
    pub fn publish_owned(&mut self, owner: Key, namespace: Name) {
        self.publish_as(&Topic::Owner(owner), &Topic::Site(namespace));
    }

    fn publish_as(&mut self, topic: &Topic, change: &Topic) {
        for task in self.subscriptions.of(topic) {
            match topic {
                // A status write that is waiting may hold admissions, and must not go out before the request is obeyed.
                Topic::Requests(_) => self.queue.enqueue_at(task.clone(), self.now),
                _ => self.queue.enqueue(task.clone(), self.now),
            }
            if let Task::Rollout(key) = task {
                self.changes.entry(key.clone()).or_default().topics.insert(change.clone());
            }
        }
    }

    /// Replaces the requests that a task has waiting, and enqueues it for when one that is backing off may be retried.
    pub fn submit(&mut self, task: &Task, intents: Vec<Intent>, is_held: impl Fn(&Intent) -> bool) {
        if let Some(retry_at) = self.client.submit(self.now, &mut self.out, task, intents, is_held) {
            self.queue.enqueue_at(task.clone(), retry_at);
        }
    }

    /// Records Events about a CGU or a Plugin.
    pub fn record(&mut self, object: &Meta, events: Vec<Event>) {
        self.client.events.record(self.now, object, events);
    }
}
