//! Changes the plan of a running rollout. A cluster that has had its turn stays in its batch.

use std::sync::Arc;

use itertools::Itertools;
use tranche_api::Name;

use super::{
    context::Context,
    plugins::start_labels,
    state::{cluster::Transition, hooks::HookStage},
};

/// The pending clusters that are no canaries, in order.
pub fn queue(cx: &Context) -> Vec<Name> {
    cx.state.clusters.pending().filter(|name| !cx.state.is_canary(name)).cloned().collect()
}

/// Batches these clusters anew, in this order. They must be all that [`queue`] gives, and may be more.
pub fn rebatch(cx: &mut Context, queue: Vec<Name>) {
    let (state, plan) = (&*cx.state, cx.state.plan());
    let canaries = state.canary_batches().min(plan.len());
    let opened = state.batch_index().map_or(0, |index| index + 1).max(canaries);
    let settled = |batch: &[Name]| batch.iter().filter(|name| !state.clusters.is_pending(name)).cloned().collect_vec();
    let mut batches = plan[..canaries].to_vec();
    batches.extend(plan[canaries..opened].iter().map(|batch| settled(batch)));

    let size = if state.sliding { queue.len() } else { state.concurrency };
    let mut chunks = queue.chunks(size.max(1)).map(<[Name]>::to_vec);
    // Nobody joins a batch that is under way, since its time is partly spent.
    if let Some(current) = batches[canaries..].last_mut().filter(|current| state.sliding || current.is_empty()) {
        current.extend(chunks.next().unwrap_or_default());
    }
    batches.extend(chunks);
    // Those that ended before their batch began take no slot.
    let ended = settled(&plan[opened..].concat());
    match batches[canaries..].last_mut() {
        Some(last) => last.extend(ended),
        None => batches.extend((!ended.is_empty()).then_some(ended)),
    }
    start_labels::replan(cx.state, batches.into());
    cx.dirty.mark_all();
}

/// Makes a cluster that is not planned the first canary.
pub fn add_canary(cx: &mut Context, canary: &Name) {
    enter(cx, canary);
    let state = &mut *cx.state;
    let batches = std::iter::once(vec![canary.clone()]).chain(state.plan().iter().cloned());
    let plan = batches.collect_vec().into();
    start_labels::replan(state, plan);
    state.start.iter_mut().for_each(|start| start.canaries += 1);
    state.batch.iter_mut().for_each(|batch| batch.index += 1);
}

/// Does for a cluster that joins the plan what the start did for the others.
pub fn enter(cx: &mut Context, cluster: &Name) {
    let is_free = |key| cx.hub.policy(key).is_some_and(|policy| !policy.compliance(cluster, cx.now).is_owed());
    let free = cx.state.listed_policies().map(is_free).collect_vec();
    let not_owed = cx.state.start.iter_mut().flat_map(|start| &mut start.not_owed);
    for (clusters, _) in not_owed.zip(free).filter(|(_, is_free)| *is_free) {
        Arc::make_mut(clusters).insert(cluster.clone());
    }
    cx.state.hooks.enter(Some(cluster.clone()), HookStage::BeforeEnable);
}

/// Whether a cluster's result is stored and its closing actions are over, so that it can have another turn.
pub fn has_closed(cx: &Context, cluster: &Name) -> bool {
    let subject = Some(cluster.clone());
    [cx.stored, cx.state].iter().all(|state| state.clusters.has_ended(cluster) && !state.hooks.contains_key(&subject))
}

/// Gives a cluster that has closed another turn in this attempt. Its actions get new idempotency keys.
pub fn requeue(cx: &mut Context, cluster: &Name) {
    cx.state.clusters.apply(cluster, Transition::Requeue);
    *cx.state.earlier_turns.entry(cluster.clone()).or_default() += 1;
}
