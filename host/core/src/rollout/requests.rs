//! The pass that takes in operators' requests: it keeps their record, accepts approvals and skips clusters.
//!
//! [`crate::steering`] says which requests apply. A pause, a freeze, a cancel and a retry are obeyed where the spec's
//! own fields are.

use itertools::Itertools;
use tranche_api::{
    Key, Kind, Name, Time,
    campaign::{campaign_of, request_target},
    condition::{Condition, Truth},
    steering::{Request, Verb},
};

use super::{
    context::Context,
    messages,
    reason::{Hold, Wait},
    results,
    state::{cluster::SiteStatus, conditions::reporter},
    timers::Timer,
};
use crate::{campaign_steering::Permission, hub::Topic, steering, text::rfc3339};

/// How many requests a status keeps.
const KEPT: usize = 16;

/// What stands before and after the stage's name in a plugin's request for approval. Released components write it.
pub const ASKS_APPROVAL: (&str, &str) = ("Stage ", " is waiting for approval");

/// Records the requests that name the rollout, and has it reconciled when another comes.
pub fn record(cx: &mut Context) {
    cx.watch(Topic::Requests(cx.cgu.metadata.key()));
    let uid = &cx.cgu.metadata.uid;
    let own = cx.steering.requests().iter().copied().filter(|it| it.spec.uid.is_empty() || it.spec.uid == *uid);
    own.rev().take(KEPT).collect_vec().into_iter().for_each(|request| keep(cx, request));
    if cx.state.phase.has_ended() {
        return;
    }
    cx.watch(Topic::Requests(Key::default()));
    follow_campaign(cx);
    for unfreeze in cx.hub.requests.about(&Key::default()).filter(|it| it.verb == Verb::Unfreeze) {
        if cx.state.requests.iter().any(|kept| unfreeze.spec.lifts.contains(&kept.name)) {
            keep(cx, unfreeze);
        }
    }
}

/// Has the rollout reconciled when its campaign may have denied or allowed it to start clusters.
fn follow_campaign(cx: &mut Context) {
    let Some(campaign) = campaign_of(&cx.cgu.metadata) else { return };
    cx.watch(Topic::Requests(request_target(&campaign)));
    match cx.permission {
        Permission::Granted(until) => until.into_iter().for_each(|until| cx.arm(Timer::Grant(until))),
        Permission::Pending | Permission::Denied(_) => cx.watch(Topic::Object(Kind::Campaign, campaign)),
    }
}

fn keep(cx: &mut Context, request: &Request) {
    let (kept, identity) = (&mut cx.state.requests, (request.verb.name(), &request.key.name));
    if !kept.iter().any(|it| (it.verb.as_str(), &it.name) == identity) {
        kept.push(steering::record(request));
        // Within one second, the verbs' own order puts a request after those that it lifts.
        let verb = |name: &Name| Verb::ALL.iter().position(|verb| verb.name() == name);
        kept.sort_by_key(|it| (it.at, verb(&it.verb), it.name.clone()));
        kept.drain(..kept.len().saturating_sub(KEPT));
    }
}

/// The wait of a rollout that a request or its campaign pauses.
pub fn pause(cx: &Context) -> Option<Wait> {
    match (cx.steering.pauses().last(), &cx.permission) {
        (Some(request), _) if request.verb == Verb::Pause => Some(Wait::PausedBy(steering::record(request).into())),
        (Some(request), _) => Some(Wait::MadeAgain(steering::record(request).into())),
        (None, Permission::Denied(why)) => Some(Wait::Campaign(why.clone())),
        (None, _) => None,
    }
}

/// Whether a request that stops clusters may have been made, and not seen, since a watch of those is down or the rollout's
/// campaign has yet to act on it. No cluster may start then.
pub fn may_be_unseen(cx: &mut Context) -> bool {
    if !cx.state.has_clusters_to_start() {
        return false;
    }
    let mut is_in_doubt = cx.permission == Permission::Pending;
    let requests = [Verb::Pause, Verb::Cancel, Verb::Skip, Verb::Freeze].map(Kind::Request);
    for kind in requests.into_iter().chain(campaign_of(&cx.cgu.metadata).map(|_| Kind::Campaign)) {
        if let Some(since) = cx.hub.interrupted_at.get(&kind) {
            is_in_doubt = true;
            cx.watch(Topic::Watch(kind));
            if cx.poll(Timer::NoProgress(*since)) {
                cx.waits.push(Wait::Unwatched(kind));
            }
        }
        is_in_doubt |= cx.hub.resumed_at.get(&kind).is_some_and(|since| !cx.poll(Timer::WatchBacklog(*since)));
    }
    is_in_doubt
}

/// The freeze that keeps a cluster from starting.
pub fn freeze_of<'a>(cx: &Context<'a>, cluster: &Name) -> Option<&'a Request> {
    cx.freezes
        .on_all()
        .or_else(|| cx.freezes.on(&cx.hub.fleet.get(cluster).filter(|_| !cx.freezes.0.is_empty())?.labels))
}

/// A freeze, if none of these clusters is free to start.
pub fn freeze_of_all<'a, 'n>(cx: &Context<'a>, clusters: impl Iterator<Item = &'n Name>) -> Option<&'a Request> {
    cx.freezes.on_all().or_else(|| clusters.map(|name| freeze_of(cx, name)).try_fold(None, |_, it| it.map(Some))?)
}

/// The hold of a rollout whose pending clusters are all frozen.
pub fn freeze_hold(cx: &mut Context) -> Option<Hold> {
    let freeze = freeze_of_all(cx, cx.state.clusters.pending())?;
    wait_for_freeze(cx, freeze);
    Some(Hold::Frozen(steering::record(freeze).into()))
}

/// Notes that a freeze holds the rollout up, and has it reconciled when that expires.
pub fn wait_for_freeze(cx: &mut Context, freeze: &Request) {
    keep(cx, freeze);
    let expiries = cx.freezes.0.iter().filter_map(|it| it.spec.until);
    expiries.min().into_iter().for_each(|until| cx.arm(Timer::Freeze(until)));
}

/// Ends the clusters that are to be skipped, whether or not they have started.
pub fn skip_clusters(cx: &mut Context) {
    // A new request makes every cluster dirty.
    let skips = cx.steering.skips().take_while(|_| cx.dirty.only().is_none());
    for (cluster, request) in skips.collect_vec() {
        if cx.state.plan().has(cluster) && !cx.state.clusters.has_ended(cluster) {
            results::take_out(cx, cluster, SiteStatus::Skipped, messages::skipped(&steering::record(request)));
        }
    }
}

/// The stages that plugins ask an approver for, each with since when its condition has been asking.
pub fn awaited_stages(conditions: &[Condition]) -> Vec<(Name, Time)> {
    let asking = conditions.iter().filter(|condition| {
        reporter(condition).is_some_and(|(_, type_)| type_ == "Approved")
            && (condition.status, condition.reason.as_str()) == (Truth::False, "WaitingForApproval")
    });
    let stage = |condition: &Condition| {
        let (stage, _) = condition.message.strip_prefix(ASKS_APPROVAL.0)?.split_once(ASKS_APPROVAL.1)?;
        Some((stage.into(), condition.last_transition_time))
    };
    asking.filter_map(stage).collect()
}

/// Accepts the approvals of the stages that are waiting. One that was given for any other wait never counts.
pub fn accept_approvals(cx: &mut Context) {
    for Request { spec, .. } in cx.steering.approvals().collect_vec() {
        let is_awaited = |since| awaited_stages(&cx.stored.conditions.0).contains(&(spec.stage.clone(), since));
        if !cx.state.approvals.contains_key(&spec.stage) && spec.since.is_some_and(is_awaited) {
            let signature = format!("{} {}", spec.by, rfc3339(spec.at));
            cx.state.approvals.insert(spec.stage.clone(), signature.into());
        }
    }
}
