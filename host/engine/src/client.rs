//! The one write path: every request to the API server is queued, sent, classified and backed off here.
//!
//! A controller [submits](Client::submit) all the requests that a reconcile asks for, which replaces those that its
//! task had waiting. Nothing is retried from here: an answer enqueues the task, whose next reconcile asks again.
//! An object has one request in flight at a time, whoever sends it.

mod events;
mod intent;
mod lane;

use std::collections::HashMap;

use chrono::TimeDelta;
use tranche_api::{FastHash, Kind, Object, Time};
use tranche_core::{hub::Address, rollout::Priority};

pub(crate) use events::NoticeFilter;
pub(crate) use intent::{Intent, Operation};
pub(crate) use lane::LaneId;

use self::{events::EventRecorder, lane::Lanes};
use crate::{
    backoff::{Backoff, FailureStreak},
    io::{Dispatcher, ErrorClass, Request, RequestError, Ticket, Verb, Work},
    queue::{Task, WorkQueue},
};

/// How long requests to one object fail before that is no passing error.
const PERSISTENT: TimeDelta = TimeDelta::seconds(30);

/// A failure that comes this long after the last is the first of its own. No retry waits as long.
const UNRELATED: TimeDelta = TimeDelta::seconds(90);

#[derive(Default)]
pub(crate) struct Client {
    pub events: EventRecorder,
    lanes: Lanes,
    in_flight: HashMap<Ticket, (Task, Intent), FastHash>,
    /// The objects that have a request in flight, each with the tasks that its answer enqueues.
    busy: HashMap<Address, Vec<Task>, FastHash>,
    /// The objects whose last request failed, each with its `Retry-After`.
    failing: HashMap<Address, (FailureStreak, TimeDelta), FastHash>,
}

/// An answered request.
pub(crate) struct Response {
    pub task: Task,
    pub intent: Intent,
    pub result: Result<Option<Object>, (ErrorClass, RequestError)>,
}

impl Client {
    /// Replaces a task's waiting requests. It leaves out those that the task holds back, and those whose object is
    /// backing off. Returns when the first of the latter may be retried.
    pub fn submit(
        &mut self,
        now: Time,
        out: &mut Dispatcher,
        task: &Task,
        intents: Vec<Intent>,
        is_held: impl Fn(&Intent) -> bool,
    ) -> Option<Time> {
        let (mut first_retry, mut waiting) = (None, Vec::with_capacity(intents.len()));
        for intent in intents {
            let retry_at = self.retry_at(&intent).filter(|time| *time > now);
            first_retry = first_retry.into_iter().chain(retry_at).min();
            let lane = LaneId::of(task, intent.priority);
            // A round is submitted only once, so it keeps a request whose object may be free when its turn comes.
            let is_round = lane == Some(LaneId::Generators);
            if retry_at.is_some() || is_held(&intent) || (!is_round && self.wait_if_busy(&intent.address, task)) {
                continue;
            }
            match lane {
                Some(lane) => waiting.push((lane, intent)),
                None => self.send_plain(out, task.clone(), intent),
            }
        }
        self.lanes.replace(task, waiting);
        first_retry
    }

    /// The waiting request whose turn has come, if its lane has a free slot. Its object may have become busy since.
    pub fn next(&mut self, lane: LaneId) -> Option<(Task, Intent)> {
        self.lanes.pop(lane)
    }

    pub fn has_waiting(&self, lane: LaneId, task: &Task) -> bool {
        self.lanes.has_waiting(lane, task)
    }

    /// Whether a request to this object is in flight. If so, its answer enqueues `task`.
    pub fn wait_if_busy(&mut self, address: &Address, task: &Task) -> bool {
        let Some(waiting) = self.busy.get_mut(address) else { return false };
        if !waiting.contains(task) {
            waiting.push(task.clone());
        }
        true
    }

    /// Sends a request to an object that is not busy.
    pub fn send(&mut self, out: &mut Dispatcher, task: Task, intent: Intent, verb: Verb) -> Ticket {
        self.lanes.occupy(&task, intent.priority);
        self.busy.insert(intent.address.clone(), vec![task.clone()]);
        let (kind, key) = intent.address.clone();
        let ticket = out.start(|ticket| Work::Request(ticket, Request { kind, key, verb }));
        self.in_flight.insert(ticket, (task, intent));
        ticket
    }

    /// The same for an [`Operation::Plain`], which is all that Plugins and generators submit.
    pub fn send_plain(&mut self, out: &mut Dispatcher, task: Task, intent: Intent) {
        let Operation::Plain(verb, _) = &intent.operation else { unreachable!("{task:?} submitted {intent:?}") };
        let verb = verb.clone();
        self.send(out, task, intent, verb);
    }

    pub fn send_events(&mut self, now: Time, out: &mut Dispatcher, instance: &str) {
        self.events.send(now, out, instance, self.lanes.event_slots());
    }

    /// Takes in an answer, and enqueues the tasks that waited for it. Returns it unless it is for an Event.
    pub fn receive(
        &mut self,
        now: Time,
        queue: &mut WorkQueue,
        ticket: Ticket,
        result: Result<Option<Object>, RequestError>,
    ) -> Option<Response> {
        let Some((task, intent)) = self.in_flight.remove(&ticket) else {
            self.events.answered(now, ticket, result.err());
            return None;
        };
        let Intent { address, operation, priority } = &intent;
        self.lanes.release(&task, *priority);
        self.busy.remove(address).into_iter().flatten().for_each(|task| queue.enqueue(task, now));
        let result = result.map_err(|error| (error.class(operation.is_create()), error));
        match &result {
            // A read that works says nothing of whether the next write will.
            Ok(_) if operation.is_read() => {}
            Ok(_) => _ = self.failing.remove(address),
            Err((ErrorClass::NotFound, _)) if operation.accepts_not_found() => {}
            Err((_, error)) => self.back_off(now, address, error.retry_delay()),
        }
        if let (Ok(_), Operation::Plain(_, Some(event))) = (&result, operation) {
            self.events.record_for(now, (**event).clone());
        }
        Some(Response { task, intent, result })
    }

    /// Counts a failure against an object, which delays the next request to it.
    pub fn back_off(&mut self, now: Time, address: &Address, at_least: TimeDelta) {
        // Whoever still wanted an object would have tried it again by now.
        if self.failing.len().is_power_of_two() {
            self.failing.retain(|_, (failed, _)| now - failed.last < TimeDelta::hours(1));
        }
        let failed = FailureStreak::extend(self.failing.get(address).map(|(failed, _)| *failed), now, UNRELATED);
        self.failing.insert(address.clone(), (failed, at_least));
    }

    /// Whether no write of ours to this object is in flight, or may have landed unseen.
    pub fn is_settled(&self, address: &Address) -> bool {
        !self.busy.contains_key(address) && !self.failing.contains_key(address)
    }

    /// Whether requests to this object have been failing for long.
    pub fn keeps_failing(&self, address: &Address) -> bool {
        self.failing.get(address).is_some_and(|(failed, _)| failed.last - failed.first >= PERSISTENT)
    }

    pub fn reset_timers(&mut self, now: Time) {
        for (FailureStreak { first, last, .. }, _) in self.failing.values_mut() {
            (*first, *last) = (now.min(*first), now.min(*last));
        }
        self.events.paused_until = None;
    }

    fn retry_at(&self, Intent { address, priority, .. }: &Intent) -> Option<Time> {
        let (failed, retry_after) = self.failing.get(address)?;
        let backoff = if *priority == Priority::Withdraw { Backoff::WITHDRAWAL } else { Backoff::REQUEST };
        Some(failed.last + backoff.after(failed.count, address).max(*retry_after))
    }
}

impl Response {
    /// Logs a failure, unless it only shows that the cache was behind.
    pub fn log_failure(&self) {
        let Err((ErrorClass::Refused | ErrorClass::Throttled | ErrorClass::Unknown, error)) = &self.result else {
            return;
        };
        let (kind, object) = &self.intent.address;
        let Task::Rollout(cgu) = &self.task else { return tracing::warn!(%kind, %object, "a request failed: {error}") };
        let cluster = match kind {
            Kind::ManagedCluster => Some(object.name.as_str()),
            Kind::ManagedClusterView | Kind::ManagedClusterAction | Kind::ManifestWork => Some(&*object.namespace),
            _ => None,
        };
        tracing::warn!(%cgu, cluster, %kind, %object, "a request failed: {error}");
    }
}

#[cfg(test)]
mod tests {
    use tranche_api::Key;

    use super::*;

    #[test]
    fn failures_far_apart_are_no_persistent_one() {
        let (mut client, address) = (Client::default(), (Kind::Placement, Key::global("p")));
        let persists = [0, 1200, 1215, 1230].map(|second| {
            client.back_off(Time::UNIX_EPOCH + TimeDelta::seconds(second), &address, TimeDelta::zero());
            client.keeps_failing(&address)
        });
        assert_eq!(persists, [false, false, false, true]);
    }
}
