//! The controller of ClusterGroupUpgrades. It runs the core's reconciler for each, and carries out what that asks for:
//! requests, hook calls, plugins' objects, claims and look-ups in update graphs.

mod activities;
mod bodies;
mod claims;
mod graphs;
mod hooks;
mod objects;
mod requests;
mod scheduler;
mod state;

use std::collections::{BTreeSet, HashMap};

use tranche_api::{FastHash, Key, Meta, Name, Time};
use tranche_core::{
    hook::{Failure, Returned},
    rollout::{Output, Plan, owner},
};

use self::{
    activities::ActivityLedger,
    claims::ClaimLedger,
    graphs::GraphLookups,
    objects::ObjectApplier,
    requests::SentRequest,
    scheduler::CallScheduler,
    state::{Rollout, Rollouts},
};
use crate::{
    client::{LaneId, Response},
    context::Context,
    io::Ticket,
    loader::Loader,
    metrics::{Causes, RolloutCounts},
    queue::Task,
};

/// Past this many clusters, a rollout's rate limit grows no longer.
const MAX_PACED: usize = 20_000;

#[derive(Default)]
pub(crate) struct RolloutController {
    rollouts: Rollouts,
    in_flight: HashMap<Ticket, SentRequest, FastHash>,
    calls: CallScheduler,
    claims: ClaimLedger,
    activities: ActivityLedger,
    pub graphs: GraphLookups,
    pub objects: ObjectApplier,
}

impl RolloutController {
    /// Objects whose CGU is gone would go on enforcing for ever.
    pub fn adopt_orphans(&mut self, cx: &mut Context) {
        let hub = &cx.cache.hub;
        let living: BTreeSet<Key> = hub.cgus.values().map(|cgu| owner(&cgu.metadata)).collect();
        for key in hub.by_owner.keys().filter(|key| !living.contains(key)) {
            self.rollouts.entry(key.clone()).or_insert_with(|| Rollout::for_orphans(key, cx.now));
            cx.queue.enqueue_at(Task::Rollout(key.clone()), cx.now);
        }
    }

    /// Takes in the cache's copy of a CGU. The reconcile that follows ignores the rate limit.
    pub fn cgu_changed(&mut self, cx: &mut Context, key: &Key) {
        match (self.rollouts.get_mut(key), cx.cache.hub.cgus.get(key).cloned()) {
            (Some(rollout), Some(cgu)) if rollout.cgu.metadata.uid == cgu.metadata.uid => {
                let events = rollout.observe(cx.now, cgu);
                cx.record(&rollout.cgu.metadata, events);
            }
            (Some(rollout), None) => rollout.mark_gone(cx.now),
            (_, Some(cgu)) => {
                let rollout = Rollout::new(cgu);
                if rollout.draft.state.has_objects() {
                    self.objects.inherit(cx.now, key);
                }
                self.rollouts.insert(key.clone(), rollout);
            }
            (None, None) => return,
        }
        self.update_ledgers(cx, key);
        cx.queue.enqueue_at(Task::Rollout(key.clone()), cx.now);
    }

    /// `event_at` is when the first watch event that asked for this reconcile came.
    pub fn reconcile(&mut self, cx: &mut Context, loader: &mut Loader, key: &Key, event_at: Option<Time>) {
        let changes = cx.changes.remove(key).unwrap_or_default();
        let Some(rollout) = self.rollouts.get_mut(key) else { return };
        let task = Task::Rollout(key.clone());
        rollout.hooks.answers.objects = self.objects.results(key);
        let (Output { topics, watched_plan, pins, objects, requeue_at, outlives_deletion, .. }, intents) =
            rollout.reconcile(cx, changes, event_at);
        self.objects.set(cx, key, &rollout.cgu.metadata, objects);
        if intents.is_empty() && rollout.is_gone_and_idle() {
            let events = rollout.last_events();
            cx.record(&rollout.cgu.metadata, events);
            if !outlives_deletion {
                return self.remove(cx, loader, key);
            }
        }
        // A large rollout takes longer to reconcile, so it gathers its changes for a moment first.
        let reads = std::mem::take(&mut rollout.hooks.reads);
        let size = topics.len()
            + reads.values().map(|reads| reads.len()).sum::<usize>()
            + watched_plan.as_ref().map_or(0, Plan::size);
        cx.queue.rate_limit(&task, Some(cx.now + cx.config.pace * size.min(MAX_PACED) as i32));
        requeue_at.into_iter().for_each(|time| cx.queue.enqueue_at(task.clone(), time));
        self.calls.enqueue(key, rollout.hooks.plugins_due());
        self.graphs.request(cx, &task, &topics);
        cx.subscriptions.set_plan(&task, watched_plan);
        cx.subscriptions.set_topics(&task, topics);
        cx.subscriptions.set_reads(&task, reads);
        cx.submit(&task, intents, |intent| rollout.requests.holds_back(intent));
        loader.set_pins(cx, key, pins);
        self.update_ledgers(cx, key);
    }

    fn remove(&mut self, cx: &mut Context, loader: &mut Loader, key: &Key) {
        let task = Task::Rollout(key.clone());
        self.rollouts.remove(key);
        self.objects.set(cx, key, &Meta::default(), Default::default());
        loader.set_pins(cx, key, vec![]);
        cx.queue.rate_limit(&task, None);
        cx.subscriptions.set_plan(&task, None);
        cx.subscriptions.set_topics(&task, vec![]);
        cx.subscriptions.set_reads(&task, Default::default());
        self.update_ledgers(cx, key);
    }

    fn update_ledgers(&mut self, cx: &mut Context, key: &Key) {
        let rollout = self.rollouts.get(key);
        self.claims.update(cx, key, rollout.map(Rollout::claims).unwrap_or_default());
        self.activities.update(cx, key, rollout.map(Rollout::activities));
    }

    pub fn send_requests(&mut self, cx: &mut Context) {
        self.objects.send(cx);
        for lane in LaneId::ROLLOUTS {
            while let Some((task, intent)) = cx.client.next(lane) {
                if let Task::Rollout(key) = &task
                    && let Some(rollout) = self.rollouts.get_mut(key)
                    && !cx.client.wait_if_busy(&intent.address, &task)
                {
                    self.in_flight.extend(requests::send(cx, rollout, task, intent));
                }
            }
        }
    }

    pub fn answered(&mut self, cx: &mut Context, ticket: Ticket, response: &Response) {
        let Some(sent) = self.in_flight.remove(&ticket) else { return };
        response.log_failure();
        requests::update_cache(cx, &sent, response);
        if let Some(rollout) = self.rollouts.get_mut(&sent.rollout).filter(|it| it.cgu.metadata.uid == sent.uid) {
            requests::update_rollout(cx, rollout, response);
        }
    }

    pub fn start_calls(&mut self, cx: &mut Context) {
        self.calls.start(cx, &mut self.rollouts);
    }

    /// Returns how the call went, unless its rollout has gone.
    pub fn call_returned(
        &mut self,
        cx: &mut Context,
        plugin: &Name,
        ticket: Ticket,
        returned: Returned,
    ) -> Option<Result<(), Failure>> {
        self.calls.returned(cx, &mut self.rollouts, plugin, ticket, returned)
    }

    pub fn counts(&self, now: Time) -> RolloutCounts {
        let mut counts = RolloutCounts::default();
        for rollout in self.rollouts.values().filter(|rollout| rollout.cgu.metadata.deletion_timestamp.is_none()) {
            counts.add(&rollout.cgu, &rollout.hooks.progress, rollout.latency.unchanged_for(now));
        }
        counts
    }

    pub fn take_causes(&mut self, request: Ticket) -> Causes {
        let rollout = self.in_flight.get(&request).and_then(|sent| self.rollouts.get_mut(&sent.rollout));
        rollout.map(|rollout| std::mem::take(&mut rollout.latency.unanswered)).unwrap_or_default()
    }

    pub fn reset_timers(&mut self, now: Time) {
        self.rollouts.values_mut().for_each(Rollout::reset_timers);
        self.objects.reset_timers(now);
        self.graphs.failed.values_mut().for_each(|(_, retry_at)| *retry_at = now);
    }
}
