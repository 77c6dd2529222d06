//! Starts rollouts' hook calls: a bounded number to each plugin, with rollouts taking turns.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};

use tranche_api::{FastHash, Key, Name};
use tranche_core::{
    answers::QueryInput,
    hook::{Call, Failure, Point, Returned, Timers},
    rollout::owner,
};

use super::{
    hooks::QueryBatch,
    state::{Rollout, Rollouts},
};
use crate::{
    calls::{new_call, question},
    context::Context,
    io::Ticket,
    queue::Task,
};

#[derive(Default)]
pub(super) struct CallScheduler {
    by_plugin: BTreeMap<Name, PluginQueue>,
    /// Each call in flight, with its rollout's key and uid.
    in_flight: HashMap<Ticket, (Key, Name, QueryBatch), FastHash>,
}

#[derive(Default)]
struct PluginQueue {
    in_flight: u32,
    /// The rollouts that wait, in the order of their turns.
    turns: VecDeque<Key>,
    /// The same, to look up.
    waiting: HashSet<Key, FastHash>,
}

impl CallScheduler {
    /// Gives a rollout a turn at each of these plugins, unless it has one.
    pub fn enqueue<'a>(&mut self, rollout: &Key, plugins: impl Iterator<Item = &'a Name>) {
        for plugin in plugins {
            let PluginQueue { turns, waiting, .. } = self.by_plugin.entry(plugin.clone()).or_default();
            turns.extend(waiting.insert(rollout.clone()).then(|| rollout.clone()));
        }
    }

    pub fn start(&mut self, cx: &mut Context, rollouts: &mut Rollouts) {
        for (plugin, queue) in &mut self.by_plugin {
            // Each rollout backs off by itself, but thousands of them would still keep a failing plugin busy.
            let is_failing = cx.cache.hub.plugins.get(plugin).is_some_and(|installed| installed.failing.is_some());
            while let Some((key, batch)) = queue.next_batch(rollouts, plugin, is_failing) {
                let rollout = &rollouts[&key];
                let call = call(cx, plugin, rollout, &batch);
                let ticket = cx.calls.start(&mut cx.out, call);
                self.in_flight.insert(ticket, (key, rollout.cgu.metadata.uid.clone(), batch));
            }
        }
        self.by_plugin.retain(|_, queue| queue.in_flight > 0 || !queue.waiting.is_empty());
    }

    /// Hands a call's result to its rollout. Returns how the call went, unless that rollout has gone.
    pub fn returned(
        &mut self,
        cx: &mut Context,
        rollouts: &mut Rollouts,
        plugin: &Name,
        ticket: Ticket,
        returned: Returned,
    ) -> Option<Result<(), Failure>> {
        let (key, uid, batch) = self.in_flight.remove(&ticket)?;
        self.by_plugin.get_mut(plugin)?.in_flight -= 1;
        let rollout = rollouts.get_mut(&key).filter(|rollout| rollout.cgu.metadata.uid == uid)?;
        let cluster = if let [(query, _)] = &batch.queries[..] { query.cluster.clone() } else { None };
        let (events, failure) = rollout.hooks.returned(cx.now, ticket, batch, returned);
        cx.record(&rollout.cgu.metadata, events);
        if let Some(failure) = &failure {
            tracing::warn!(cgu = %key, cluster = cluster.as_deref(), %plugin, "the plugin {failure}");
        }
        cx.enqueue(Task::Rollout(key));
        Some(failure.map_or(Ok(()), Err))
    }
}

impl PluginQueue {
    fn next_batch(&mut self, rollouts: &mut Rollouts, plugin: &Name, is_failing: bool) -> Option<(Key, QueryBatch)> {
        loop {
            let rollout = rollouts.get_mut(self.turns.front()?);
            let most =
                rollout.as_ref().and_then(|rollout| rollout.hooks.config(plugin)).map(|it| it.limits.concurrent_calls);
            if most.is_some_and(|most| self.in_flight >= if is_failing { 1 } else { most.max(1) }) {
                return None;
            }
            let key = self.turns.pop_front()?;
            if let Some(batch) = rollout.and_then(|it| it.hooks.next_batch(plugin, &it.cgu, &it.draft.state)) {
                self.in_flight += 1;
                self.turns.push_back(key.clone());
                return Some((key, batch));
            }
            self.waiting.remove(&key);
        }
    }
}

fn call(cx: &Context, plugin: &Name, rollout: &Rollout, batch: &QueryBatch) -> Call {
    // A cluster is asked about as soon as the draft opens its batch, so these come from the draft.
    let (cgu, draft) = (&rollout.cgu, &rollout.draft.state);
    let (point, reads_spokes) = (batch.queries[0].0.point, batch.config.grants.needs_views());
    let call = new_call(cx.now, &cx.cache.hub, plugin, &batch.config, question(cgu, &batch.progress, &batch.queries));
    Call {
        settings: if let [(_, QueryInput::Settings(edited))] = &batch.queries[..] {
            edited.clone()
        } else {
            call.settings
        },
        cgu: Some(cgu.clone()),
        progress: batch.progress.clone(),
        kept: batch.kept.clone(),
        earlier: if point.is_gate() || point == Point::Report { rollout.earlier(&cx.cache.hub) } else { call.earlier },
        timers: Timers { batch_left: draft.batch_left(cx.now), steady_since: batch.available_since.clone() },
        spokes: cx.cache.hub.spokes(&owner(&cgu.metadata), draft.planned().take_while(|_| reads_spokes).cloned()),
        ..call
    }
}
