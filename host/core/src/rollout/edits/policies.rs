//! Follows `managedPolicies`. A policy can be taken out, but none can be added or moved.

use itertools::Itertools;
use tranche_api::{Key, Name, cgu::AppliedSpec};

use crate::{
    compliance::Compliance,
    hook::Problem,
    rollout::{
        context::Context,
        messages::CANNOT_APPLY,
        reason::problem,
        results::{self, present_text},
        state::cluster::{Position, SiteStatus, Transition},
    },
};

pub fn follow(cx: &mut Context, applied: &mut AppliedSpec) -> Option<Problem> {
    let listed = &cx.cgu.spec.managed_policies;
    let is_listed = |name: &Name| listed.contains(name);
    let fault = |what: &str| Some(problem("spec.managedPolicies", format!("{what} {CANNOT_APPLY}")));
    // No part of such an edit is obeyed, so that undoing it puts everything back.
    if !listed.iter().unique().eq(applied.policies.iter().filter(|name| is_listed(name)).unique()) {
        return fault("adding or moving a policy");
    }
    let staying = cx.state.listed_policies().filter(|key| is_listed(&key.name)).count();
    if staying < cx.state.listed_policies().count() {
        if staying == 0 {
            // Every cluster would complete with nothing done.
            return fault("taking every policy out");
        }
        take_out(cx, |key| is_listed(&key.name));
        end_unbound(cx);
    }
    cx.state.compliant_before.retain(is_listed);
    applied.policies.retain(is_listed);
    None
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

/// Ends the unfinished clusters that only the policies which were taken out bound.
fn end_unbound(cx: &mut Context) {
    let is_exempt = |cluster: &Name, (index, key): (usize, &Key)| {
        let compliance = cx.hub.policy(key).map(|policy| policy.compliance(cluster, cx.now));
        cx.state.never_owed(index, cluster) && compliance == Some(Compliance::Unbound)
    };
    let unfinished = cx.state.planned().filter(|name| !cx.state.clusters.has_ended(name));
    let unbound =
        unfinished.filter(|name| cx.state.listed_policies().enumerate().all(|policy| is_exempt(name, policy)));
    for cluster in unbound.cloned().collect_vec() {
        results::take_out(
            cx,
            &cluster,
            SiteStatus::NotBound,
            "the policies that bind it were taken out of the spec".into(),
        );
    }
}
