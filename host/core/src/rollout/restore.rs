//! Holds a rollout that has come back from a backup, until it is known what it should do.
//!
//! A restore brings no status unless it is asked to, so a rollout that ended long ago looks new. And it brings the
//! ManagedClusters last, so they look deleted. Velero labels what it restores. Removing that label releases the hold.

use itertools::Itertools;
use tranche_api::labels;

use super::{
    context::Context,
    messages::{self, RESTORED, UNREADABLE},
    reason::Wait,
    state::{conditions::PROGRESSING, phase::Phase},
};
use crate::hub::Topic;

/// Returns whether the rollout is held. Nothing may be enforced then, and its clock stands still.
pub fn hold(cx: &mut Context) -> bool {
    let restore = cx.cgu.metadata.labels.get(labels::RESTORE_NAME).filter(|name| **name != cx.state.restore);
    let is_open = !cx.state.phase.has_ended() && !cx.poll_cancelled();
    let Some(wait) = restore.filter(|_| is_open).and_then(|_| find_wait(cx)) else {
        restore.into_iter().for_each(|name| cx.state.restore = name.clone());
        if [RESTORED, UNREADABLE].iter().any(|reason| cx.state.conditions.has_reason(PROGRESSING, reason)) {
            release(cx);
        }
        return false;
    };
    let is_progressing = cx.state.phase == Phase::Progressing;
    cx.state.conditions.set(PROGRESSING, is_progressing, (RESTORED, wait.to_string()), cx.now);
    cx.waits.push(wait);
    if is_progressing {
        cx.state.set_stopped(true, cx.now);
    }
    true
}

fn find_wait(cx: &mut Context) -> Option<Wait> {
    let state = &*cx.state;
    if state.phase == Phase::Pending && state.conditions.own().all(|condition| condition.type_ == PROGRESSING) {
        // Nothing has been decided for it yet. One that is disabled waits for a person anyway.
        return cx.cgu.spec.enable.then_some(Wait::RestoredWithoutStatus);
    }
    let unended = state.planned().filter(|name| !state.clusters.has_ended(name));
    let awaited = unended.chain(state.retry_selection.iter().flatten()).unique();
    let missing = awaited.filter(|name| cx.hub.fleet.get(name).is_none()).cloned().collect_vec();
    cx.output.topics.extend(missing.iter().cloned().map(Topic::Site));
    (!missing.is_empty()).then_some(Wait::RestoredWithoutClusters(missing))
}

/// Ends this hold, or that of a CGU which was unreadable. The clusters in flight get back the time that it took.
fn release(cx: &mut Context) {
    let state = &mut *cx.state;
    match state.phase {
        Phase::Progressing => state.conditions.set(PROGRESSING, true, messages::in_progress(state.has_works()), cx.now),
        _ => state.conditions.remove(PROGRESSING),
    }
    if let Some(since) = state.clock.stopped_at.filter(|_| !state.is_rerunning_canaries()) {
        state.give_back(since, cx.now);
    }
    state.set_stopped(false, cx.now);
}
