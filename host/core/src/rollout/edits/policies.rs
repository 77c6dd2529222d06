//! Follows `managedPolicies`. A policy can be taken out, but none can be added or moved.

use itertools::Itertools;
use tranche_api::{Key, Name, cgu::AppliedSpec};

use crate::{
    hook::Problem,
    rollout::{
        context::Context,
        messages::CANNOT_APPLY,
        reason::problem,
        results::present_text,
        state::cluster::{Position, Transition},
    },
};

pub fn follow(cx: &mut Context, applied: &mut AppliedSpec) -> Option<Problem> {
    let listed = &cx.cgu.spec.managed_policies;
    let is_listed = |name: &Name| listed.contains(name);
    let fault = |message: String| Some(problem("spec.managedPolicies", message));
    if !applied.policies.is_empty() && !applied.policies.iter().any(is_listed) {
        // Every cluster would complete with nothing done.
        return fault(format!("taking every policy out {CANNOT_APPLY}"));
    }
    if !cx.state.listed_policies().all(|key| is_listed(&key.name)) {
        take_out(cx, |key| is_listed(&key.name));
    }
    cx.state.compliant_before.retain(is_listed);
    applied.policies.retain(is_listed);
    let is_followed = listed.iter().unique().eq(applied.policies.iter().unique());
    if is_followed { None } else { fault(format!("adding or moving a policy {CANNOT_APPLY}")) }
}

/// Enforcement then removes their Placements.
fn take_out(cx: &mut Context, stays: impl Fn(&Key) -> bool) {
    // A proof of the text of all the policies is one of those that are left.
    let is_current =
        |name: &&Name| cx.state.clusters.record(name).and_then(|it| it.text) == Some(present_text(cx, name));
    let current = cx.state.clusters.ended().filter(is_current).cloned().collect_vec();

    let state = &mut *cx.state;
    let staying = state.listed_policies().map(&stays).collect_vec();
    for (cluster, position) in state.clusters.clone().in_flight() {
        let step = staying.iter().take(position.step).filter(|stays| **stays).count();
        let soaking_since = position.soaking_since.filter(|_| staying.get(position.step) == Some(&true));
        state.clusters.apply(cluster, Transition::Advance(Position { step, soaking_since, ..*position }));
    }
    let mut staying = staying.into_iter();
    state.start.iter_mut().for_each(|start| start.not_owed.retain(|_| staying.next().unwrap_or(false)));
    state.policies.retain(&stays);
    state.checked.retain(&stays);
    state.content.retain(|name, _| state.policies.iter().any(|key| key.name == *name));

    for cluster in &current {
        let text = present_text(cx, cluster);
        cx.state.clusters.amend(cluster, |record| record.text = Some(text));
    }
}
