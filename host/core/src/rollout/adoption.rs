//! Fills in what the status of a running rollout leaves out, if TALM, an earlier release or a person wrote it.

use itertools::Itertools;
use strum::IntoEnumIterator;
use tranche_api::{Key, Name, condition::Truth};

use super::{
    contents,
    context::Context,
    messages,
    planning::{blocking, start},
    reason::Exclusion,
    state::{
        ClusterSet,
        cluster::{Position, Transition},
        conditions::VALIDATED,
        jobs::JobKind,
    },
};
use crate::text::start_stamp;

pub fn run(cx: &mut Context) {
    if cx.state.start.is_none() {
        cx.state.templates = cx.cgu.spec.manifest_work_templates.clone();
        skip_left_out(cx);
        start::record(cx, ClusterSet::default());
    }
    adopt_other_policies(cx);

    let (state, now) = (&mut *cx.state, start_stamp(cx.now));
    state.started_at.get_or_insert(now);
    state.batch.iter_mut().for_each(|batch| _ = batch.started_at.get_or_insert(now));
    let step = state.step_count();
    for (cluster, position) in cx.dirty.in_flight(state).iter().filter(|(_, position)| position.step > step) {
        state.clusters.apply(cluster, Transition::Advance(Position { step, ..*position }));
    }
    // It was unreadable for a while.
    if state.conditions.is(VALIDATED, Truth::False) {
        state.conditions.set(VALIDATED, true, messages::validated(), cx.now);
        state.conditions.move_progressing_last();
    }
}

/// Records the clusters that TALM left out, since a job failed there or its blockers' filter dropped them.
fn skip_left_out(cx: &mut Context) {
    let state = &mut *cx.state;
    for job in JobKind::iter() {
        for cluster in state.jobs.failures(job).filter(|name| !state.plan().has(name)).cloned().collect_vec() {
            state.never_starts(&cluster, Exclusion::FailedJob(job).cause());
        }
    }
    for cluster in cx.cgu.spec.clusters.iter().filter(|_| blocking::filters(cx.cgu)) {
        if !state.plan().has(cluster) && state.clusters.is_pending(cluster) {
            state.never_starts(cluster, Exclusion::BlockingFilter.cause());
        }
    }
}

/// A status that TALM or an earlier release started names no policy that it does not roll out. Those that come last and
/// were compliant are rolled out after all, since the others may undo them. The rest are checked.
fn adopt_other_policies(cx: &mut Context) {
    let (hub, listed) = (cx.hub, &cx.cgu.spec.managed_policies);
    if !cx.state.checked.is_empty() || listed.len() <= cx.state.policies.len() || cx.state.has_works() {
        return;
    }
    let is_enforced = |key: &Key| hub.roots.get(key).is_some_and(|root| root.definition.enforced);
    let bound_to = |clusters: Vec<Name>| {
        let mut others = contents::bound_but_not_rolled_out(cx, &clusters);
        // Any other was added to the spec after the start.
        others.retain(|key| cx.state.compliant_before.contains(&key.name) || is_enforced(key));
        others
    };
    // One may come to bind a planned cluster at any time.
    let dirty = cx.dirty.only().map(|dirty| dirty.iter().filter(|name| cx.state.plan().has(name)).cloned().collect());
    if dirty.is_some_and(|dirty| bound_to(dirty).is_empty()) {
        return;
    }
    let others = bound_to(cx.state.planned().cloned().collect());
    cx.dirty.mark_all();
    let place = |key: &Key| listed.iter().position(|name| *name == key.name);
    let last = cx.state.policies.iter().filter_map(place).max();
    let comes_last = |key: &Key| last.is_some() && place(key) > last && !is_enforced(key) && hub.has_reports(key);
    let (trailing, checked): (Vec<_>, Vec<_>) = others.into_iter().sorted_by_key(place).partition(comes_last);
    let not_owed = trailing.iter().chain(&checked).map(|policy| contents::not_owing(cx, policy)).collect_vec();
    cx.state.start.iter_mut().for_each(|start| start.not_owed.extend(not_owed.iter().cloned()));
    cx.state.compliant_before.retain(|name| trailing.iter().all(|key| key.name != *name));
    cx.state.policies.extend(trailing);
    cx.state.checked = checked;
}
