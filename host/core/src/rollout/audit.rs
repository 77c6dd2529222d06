//! Holds each reconcile against the invariants that are cheap to check, before anything that it decided takes effect.
//!
//! The checks share no logic with the decisions. A violation means a fault in Tranche, or a status that someone has
//! edited into a rollout that Tranche would never have planned.

use tranche_api::{Name, owned::Content};

use super::{
    context::Context,
    io::{Put, Write},
    reason::Violation,
    state::phase::Phase,
};
use crate::hook::Outcome;

pub fn check(cx: &Context) -> Result<(), Violation> {
    // A rollout that is going, or whose outcome is stored, only withdraws.
    if cx.is_deleted() || cx.stored.phase.has_ended() {
        return Ok(());
    }
    audit_admissions(cx).and(audit_enforcement(cx)).and(audit_actions(cx)).and(audit_success(cx))
}

fn audit_admissions(cx: &Context) -> Result<(), Violation> {
    let state = &*cx.state;
    let Some(admitted) = state.clusters.admitted_since(&cx.stored.clusters).next() else { return Ok(()) };
    let in_flight = match state.is_rerunning_canaries() {
        true => state.clusters.in_flight().filter(|(name, _)| state.is_canary(name)).count(),
        false => state.clusters.in_flight().len(),
    };
    let most = state.concurrency;
    // A status of someone else's may give no limit.
    if most > 0 && in_flight > most {
        return Err(Violation::Concurrency { in_flight, most });
    }
    let earlier = state
        .plan()
        .iter()
        .take(state.canary_batches().min(state.plan().place(admitted).map_or(0, |(batch, _)| batch)));
    match first_incomplete(cx, earlier.flatten()) {
        Some(canary) => Err(Violation::Canary { canary, started: admitted.clone() }),
        None => Ok(()),
    }
}

fn audit_enforcement(cx: &Context) -> Result<(), Violation> {
    let puts = cx.output.writes.iter().filter_map(|(_, it)| if let Write::Put(put) = it { Some(put) } else { None });
    puts.filter_map(|put| unadmitted_in(cx, put)).try_for_each(|name| Err(Violation::Unadmitted(name.clone())))
}

/// A cluster that this write would begin to enforce on, though the stored state does not have it in flight.
fn unadmitted_in<'p>(cx: &Context, put: &'p Put) -> Option<&'p Name> {
    let is_unadmitted = |name: &&Name| cx.stored.clusters.position(name).is_none();
    match &put.content {
        Content::Work(_) => Some(&put.key.namespace).filter(is_unadmitted),
        Content::Placement(clusters) | Content::Rule(clusters) => {
            let placement = cx.hub.owned.get(&(put.content.kind(), put.key.clone()));
            let before = placement.map_or(&[][..], |placement| placement.selected());
            clusters.iter().filter(is_unadmitted).find(|name| !before.contains(name))
        }
        _ => None,
    }
}

fn audit_actions(cx: &Context) -> Result<(), Violation> {
    let queries = cx.output.queries.iter().take_while(|_| cx.stored.phase == Phase::Pending);
    let mut early = queries.filter(|(query, _)| query.point.is_action());
    early.try_for_each(|(query, _)| Err(Violation::EarlyAction(query.plugin.clone())))
}

fn audit_success(cx: &Context) -> Result<(), Violation> {
    let planned = cx.state.planned().take_while(|_| cx.state.phase.outcome() == Some(Outcome::Complete));
    let planned = planned.filter(|name| !cx.state.clusters.is_out_of_scope(name));
    first_incomplete(cx, planned).map_or(Ok(()), |cluster| Err(Violation::FalseSuccess(cluster)))
}

fn first_incomplete<'n>(cx: &Context, mut clusters: impl Iterator<Item = &'n Name>) -> Option<Name> {
    clusters.find(|name| cx.state.clusters.outcome(name) != Some(Outcome::Complete)).cloned()
}

#[cfg(test)]
mod tests;
