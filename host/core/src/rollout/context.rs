//! What every pass of one reconcile is given: the input, the draft, and the output so far.
//!
//! A function that takes `&Context` changes nothing. A pass adds to the output, the waits, the wanted views and the dirty
//! clusters, which belong to the whole reconcile. Anything else that a later pass needs, it returns.

use std::collections::HashSet;

use tranche_api::{
    Key, Time,
    campaign::campaign_of,
    cgu::{Cgu, FINALIZER},
};

use super::{
    dirty::DirtyClusters,
    io::{Input, Output, Priority, Put, Write},
    reason::Wait,
    state::State,
    timers::{Gated, Timer, TimerStarts},
};
use crate::{
    campaign_steering::{Permission, permission},
    hook::Outcome,
    hub::{Hub, Topic},
    steering::{Freezes, Steering},
};

pub struct Context<'a> {
    pub input: Input<'a>,
    // The parts of the input that every pass reads.
    pub now: Time,
    pub cgu: &'a Cgu,
    pub stored: &'a State,
    pub hub: &'a Hub,
    /// What this attempt has been told.
    pub steering: Steering<'a>,
    pub freezes: Freezes<'a>,
    /// Whether its campaign, if it has one, lets it start clusters.
    pub permission: Permission,

    /// The draft.
    pub state: &'a mut State,
    pub timers: &'a mut TimerStarts,
    /// [`TimerStarts::gated`], as the last reconcile left it.
    pub gated_before: Gated,
    pub dirty: DirtyClusters,
    pub output: Output,
    /// What the rollout is waiting for, the most telling first.
    pub waits: Vec<Wait>,
    /// The views that have been asked for, and so must not be removed.
    pub wanted_views: HashSet<Key>,
}

impl<'a> Context<'a> {
    pub fn new(input: Input<'a>, state: &'a mut State, timers: &'a mut TimerStarts) -> Context<'a> {
        let Input { now, cgu, stored, hub, .. } = input;
        let (dirty, output, waits, wanted_views) = Default::default();
        let (steering, freezes) = (Steering::of(cgu, state.attempt(), &hub.requests), hub.requests.freezes(now));
        let campaign = campaign_of(&cgu.metadata).and_then(|key| hub.campaigns.get(&key));
        let permission = permission(cgu, campaign.map(|it| &**it), &hub.requests, now);
        let gated_before = std::mem::take(&mut timers.gated);
        Context {
            input,
            now,
            cgu,
            stored,
            hub,
            steering,
            freezes,
            permission,
            state,
            timers,
            gated_before,
            dirty,
            output,
            waits,
            wanted_views,
        }
    }

    pub fn write(&mut self, priority: Priority, write: Write) {
        // An object in a cluster's namespace is asked for again until the hub shows it as it should be.
        if let Write::Put(Put { key, .. }) | Write::Patch(_, key, _) | Write::Delete(_, key, _) = &write {
            self.dirty.revisit(&key.namespace);
        }
        self.output.writes.push((priority, write));
    }

    /// Has the rollout reconciled again when this changes. Whatever a decision reads of the hub must be watched.
    pub fn watch(&mut self, topic: Topic) {
        self.output.topics.push(topic);
    }

    pub fn has_expired(&self, timer: Timer) -> bool {
        let now = self.stopped_at(timer).unwrap_or(self.now);
        timer.expires_at(self.state).is_some_and(|time| time <= now)
    }

    /// Has the rollout reconciled again when a timer expires. That holds only for this reconcile's output.
    pub fn arm(&mut self, timer: Timer) {
        let time = timer.expires_at(self.state).filter(|time| *time > self.now && self.stopped_at(timer).is_none());
        self.output.requeue_at = self.output.requeue_at.into_iter().chain(time).min();
    }

    /// Whether a timer has expired. If not, it is armed, as a future that is polled registers its waker.
    pub fn poll(&mut self, timer: Timer) -> bool {
        self.arm(timer);
        self.has_expired(timer)
    }

    /// The same for all of these, of which only the last to expire is armed.
    pub fn poll_all(&mut self, timers: impl IntoIterator<Item = Timer>) -> bool {
        timers.into_iter().max_by_key(|timer| timer.expires_at(self.state)).is_none_or(|last| self.poll(last))
    }

    fn stopped_at(&self, timer: Timer) -> Option<Time> {
        self.state.clock.stopped_at.filter(|_| timer.stops_with_clock())
    }

    /// Polls `notAfter`, and returns it once it has come.
    pub fn poll_not_after(&mut self) -> Option<Time> {
        self.cgu.spec.remediation_strategy.not_after.filter(|time| self.poll(Timer::NotAfter(*time)))
    }

    /// Polls the wait for the last closing actions, which the first call begins.
    pub fn poll_closing(&mut self) -> bool {
        let closing = self.timers.observe_closing(self.state, self.now);
        self.poll(Timer::Closing(closing))
    }

    /// Polls the shorter wait after which closing actions no longer wait for each other.
    pub fn poll_last_call(&mut self) -> bool {
        let Some(mut closing) = self.timers.closing else { return false };
        closing.is_last_call = closing.is_last_call || self.poll(Timer::LastCall(closing));
        self.timers.closing = Some(closing);
        closing.is_last_call
    }

    /// Whether a cancel or `notAfter` applies. A cancel that has ended the rollout counts even once it is lifted, as it
    /// is for a retry.
    pub fn poll_cancelled(&mut self) -> bool {
        self.steering.is_cancelled()
            || self.state.phase.outcome() == Some(Outcome::Cancelled)
            || self.poll_not_after().is_some()
    }

    pub fn is_deleted(&self) -> bool {
        self.cgu.metadata.deletion_timestamp.is_some()
    }

    pub fn has_finalizer(&self) -> bool {
        self.cgu.metadata.finalizers.iter().any(|finalizer| finalizer == FINALIZER)
    }
}
