//! Deletes a rollout's objects, each once that is safe. Every deletion but those of jobs goes through here.

use tranche_api::{
    Key, Kind,
    owned::{Content, Owned},
    work::{Orphaning, Work},
};

use super::{owned, works};
use crate::{
    hub::{Address, Topic},
    rollout::{
        context::Context,
        io::{Priority, Write},
        messages::INVARIANT_BROKEN,
        state::{conditions::SUCCEEDED, phase::Phase},
        timers::Timer,
    },
};

pub const INSTALL_PLAN: &str = "InstallPlan";

/// Whether the rollout takes its objects away at its end. A cancel, `notAfter` and a broken invariant withdraw
/// enforcement whatever `deleteObjects` says, also after the end.
pub fn is_due_at_end(cx: &mut Context) -> bool {
    cx.cgu.spec.actions.after_completion.delete_objects
        || cx.poll_cancelled()
        || cx.state.conditions.has_reason(SUCCEEDED, INVARIANT_BROKEN)
}

/// Deletes the objects that `is_unwanted` picks. No view enforces anything, so its deletion is never pressing.
pub fn remove_where(cx: &mut Context, priority: Priority, is_unwanted: impl Fn(&Context, &Address, &Owned) -> bool) {
    for (address @ (kind, key), object) in owned::list(cx) {
        if !is_unwanted(cx, address, object) {
            continue;
        }
        cx.dirty.revisit(&key.namespace);
        if !is_only_proof(cx, key, object)
            && withdraw_approval(cx, key, object)
            && orphan_first(cx, priority, key, object)
        {
            let priority = if *kind == Kind::ManagedClusterView { Priority::Background } else { priority };
            cx.write(priority, Write::Delete(*kind, key.clone(), object.uid.clone()));
        }
    }
}

/// Whether an object is a finished work that a restart would have to give its cluster again, since the hub has yet to
/// store what came of it.
fn is_only_proof(cx: &mut Context, key: &Key, object: &Owned) -> bool {
    let is_finished =
        object.work.as_deref().is_some_and(Work::meets_expectations) && cx.stored.phase == Phase::Progressing;
    let Some(at) = cx.stored.clusters.position(&key.namespace).filter(|_| is_finished) else { return false };
    let names = works::names(cx);
    names.get(at.step).or(names.last()) == Some(&key.name) && !cx.is_deleted() && !cx.poll_cancelled()
}

/// An approval that a site has not fetched would start its upgrade after the deadline. Only the InstallPlan's view leads
/// to it, so that must stay until it is gone. Returns whether `object` may go.
fn withdraw_approval(cx: &mut Context, key: &Key, object: &Owned) -> bool {
    let is_of_plan = matches!(&object.content, Some(Content::View(scope)) if scope.resource == INSTALL_PLAN);
    if !is_of_plan || cx.state.clusters.is_complete(&key.namespace) {
        return true;
    }
    let address = (Kind::ManagedClusterAction, key.clone());
    let Some(action) = cx.hub.owned.get(&address).filter(|action| !action.deleting) else {
        return !cx.input.creating.contains(&address);
    };
    cx.watch(Topic::Object(address.0, key.clone()));
    cx.write(Priority::Withdraw, Write::Delete(address.0, address.1, action.uid.clone()));
    false
}

/// Sees to it that deleting a work removes nothing from a spoke unless its template asked for that. Returns whether
/// `object` may go.
fn orphan_first(cx: &mut Context, priority: Priority, key: &Key, object: &Owned) -> bool {
    match object.work.as_ref().and_then(|work| work.orphaning) {
        None => return true,
        Some(Orphaning::Needed) => works::patch(cx, priority, key, object),
        Some(Orphaning::Requested(since)) => cx.arm(Timer::WorkOrphaning(since)),
    }
    false
}
