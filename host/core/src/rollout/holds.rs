//! Begins, keeps and ends a rollout's hold. Its callers find the cause.
//!
//! A hold starts no other cluster and loses nothing. It lifts itself once its cause has cleared, unless the original
//! timeout has passed by then: many use that as their night's window.

use chrono::TimeDelta;
use tranche_api::{Time, cgu, steering::Verb};

use super::{
    context::Context,
    reason::{Hold, Wait},
    state::holds::HoldReason,
    timers::Timer,
};
use crate::{
    answers::HoldRequest,
    text::{clip, stamp},
};

/// Ends the hold if a resume names it. What had happened by then holds the rollout no more.
pub fn release_if_resumed(cx: &mut Context) {
    let is_released = |hold: &mut cgu::Hold| reason_of(hold).yields_to_resume() && cx.steering.releases(hold.since);
    if let Some(hold) = cx.state.hold.take_if(is_released) {
        if reason_of(&hold) == HoldReason::HeldByPlugin {
            cx.state.release_plugin_holds(stamp(cx.now));
        }
        cx.state.released.insert(hold.reason, stamp(cx.now));
    }
}

/// Takes in each gate's request for a hold, unless its last one has been released since that gate was asked.
pub fn accept_requests(cx: &mut Context) {
    for HoldRequest { plugin, reason, released_at } in &cx.input.answers.holds {
        if *released_at == cx.state.plugin_released_at(plugin) && !cx.state.plugin_holds.contains_key(plugin) {
            cx.state.plugin_holds.insert(plugin.clone(), clip(reason.clone(), 1024));
            // The hold begins anew, so that a resume which is on its way releases no cause that nobody has seen.
            cx.state.hold.take_if(|hold| reason_of(hold) == HoldReason::HeldByPlugin);
        }
    }
}

/// When someone last released a hold for this reason.
pub fn released_at(cx: &Context, reason: HoldReason) -> Option<Time> {
    cx.state.released.get(reason.name()).copied()
}

/// Holds the rollout for this cause, or lifts its hold. Returns the wait, if it holds.
pub fn update(cx: &mut Context, cause: Option<Hold>) -> Option<Wait> {
    // An unfreeze takes no resume, so a freeze must not take the place of a hold that does.
    let is_frozen = cx.state.hold.as_ref().is_some_and(|hold| reason_of(hold) == HoldReason::Frozen);
    let cause = cause.filter(|cause| cause.reason() != HoldReason::Frozen || is_frozen || !needs_resume(cx));
    let Some(cause) = cause.or_else(|| needs_resume(cx).then_some(Hold::NeedsResume)) else {
        cx.state.hold = None;
        return None;
    };
    let since = match &cx.state.hold {
        // A resume that is on its way still counts if the cause has just cleared.
        Some(hold) if reason_of(hold) == cause.reason() || cause == Hold::NeedsResume => hold.since,
        // No earlier resume may seem to name this one.
        _ => {
            let times = std::iter::successors(Some(stamp(cx.now)), |time| Some(*time + TimeDelta::seconds(1)));
            times.into_iter().find(|time| !cx.steering.releases(*time))?
        }
    };
    cx.state.hold = Some(cgu::Hold { reason: cause.reason().name().into(), since });
    Some(Wait::Held(cause))
}

/// One of a later release takes a person, too.
fn reason_of(hold: &cgu::Hold) -> HoldReason {
    hold.reason.parse().unwrap_or(HoldReason::NeedsResume)
}

/// Whether a hold whose cause has cleared must stay.
fn needs_resume(cx: &Context) -> bool {
    let Some((hold, started_at)) = cx.state.hold.as_ref().zip(cx.state.started_at) else { return false };
    let has_expired = |until: Option<Time>| until.is_some_and(|until| hold.since < until && until <= cx.now);
    let needs_person = match reason_of(hold) {
        // An unfreeze is a person's word, as a resume is.
        HoldReason::Frozen => {
            cx.hub.requests.unlifted_freezes().any(|it| has_expired(it.spec.until)) && is_past_timeout(cx, started_at)
        }
        reason => reason == HoldReason::NeedsResume || is_past_timeout(cx, started_at),
    };
    needs_person && cx.state.has_clusters_to_start()
}

/// Whoever resumes a rollout after its original timeout has chosen another window, which is as long.
fn is_past_timeout(cx: &Context, started_at: Time) -> bool {
    let end_from = |start| Timer::OriginalTimeout(start).expires_at(cx.state);
    let resumes = cx.steering.requests().iter().filter(|it| it.verb == Verb::Resume).map(|it| it.spec.at);
    let start = resumes.fold(started_at, |start, at| if Some(at) >= end_from(start) { at } else { start });
    cx.has_expired(Timer::OriginalTimeout(start))
}
