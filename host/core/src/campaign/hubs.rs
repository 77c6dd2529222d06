//! A campaign on a top hub: it reads the hubs' reports, and gives each hub its grant.
//!
//! A grant is stored in the status before it is sent, and a hub confirms it by its serial number. Until then the hub may
//! still follow the one before, so the slots of both stay reserved.

mod shares;
mod work;

use chrono::TimeDelta;
use itertools::Itertools;
use tranche_api::{
    Key, Name, Time,
    campaign::{Counts, Grant, HubRing, HubState, HubStatus, HubWork, RingPhase},
    cluster::Cluster,
    placement::Selector,
};

pub use work::remove_others;

use super::{
    context::Context,
    reason::{CANCELLED, CampaignHold, HoldCause},
    requests,
    spec::CheckedSpec,
};
use crate::{
    hook::Problem,
    text::{clip, stamp},
};

/// How long a hub may take to confirm a grant. A work agent on a single node reports once a minute.
const CONFIRMATION: TimeDelta = TimeDelta::minutes(3);

/// The most hubs of one campaign. The status has each one's counts and grant for every ring.
const MOST_HUBS: usize = 100;

/// Takes in which hubs there are, and what each has reported.
pub fn observe(cx: &mut Context, selector: &Selector) -> Result<(), Problem> {
    let selected = cx.hub.fleet.all().filter(|cluster| selector.matches(&cluster.labels)).collect_vec();
    if selected.len() > MOST_HUBS {
        let message = format!("matches {} ManagedClusters: select only the hubs, up to {MOST_HUBS}", selected.len());
        return Err(Problem { field: "spec.hubs.selector".into(), message });
    }
    let mut before = std::mem::take(&mut cx.status.hubs);
    for cluster in selected {
        let stored = before.extract_if(.., |hub| hub.name == cluster.name).next();
        let mut hub = stored.unwrap_or_else(|| HubStatus { name: cluster.name.clone(), ..HubStatus::default() });
        observe_hub(cx, &mut hub, cluster);
        cx.status.hubs.push(hub);
    }
    // Its agent removes its copy before the work goes. Until then it may start clusters, and keeps its slots.
    for mut hub in before {
        if work::find(cx, &hub.name).is_some() && !cx.is_due_or_requeue(hub.grant.until) {
            hub.rings.iter_mut().for_each(|ring| ring.counts = Counts::default());
            cx.status.hubs.push(HubStatus { state: HubState::Leaving, is_held: false, ..hub });
        }
    }
    Ok(())
}

fn observe_hub(cx: &mut Context, hub: &mut HubStatus, cluster: &Cluster) {
    let work = work::find(cx, &hub.name);
    // A report from before this campaign's first grant is of an earlier campaign.
    let report = work.and_then(|work| work.report.as_ref());
    let report =
        report.filter(|it| hub.grant.serial > 0 && (hub.reported_at.is_some() || it.serial == hub.grant.serial));
    let is_confirmed = report.is_some_and(|report| report.serial == hub.grant.serial);
    if let Some(report) = report {
        let reserved = |name: &Name, counts: &Counts| match is_confirmed {
            true => hub.grant.ring(name).map_or(0, |granted| granted.max_concurrency).max(counts.in_flight),
            false => hub.rings.iter().find(|ring| ring.name == *name).map_or(0, |ring| ring.reserved),
        };
        let ring = |(name, counts): &(Name, Counts)| HubRing {
            name: name.clone(),
            counts: *counts,
            reserved: reserved(name, counts),
        };
        hub.rings = report.rings.iter().map(ring).collect();
    }
    if let Some(report) = report.filter(|_| is_confirmed) {
        hub.reported_at = hub.unconfirmed_since.take().or(hub.reported_at);
        (hub.reason, hub.message) = (report.reason.clone(), clip(report.message.clone(), 1024));
        hub.is_held = !report.hold.is_empty();
    }
    let is_late = hub.unconfirmed_since.is_some_and(|since| cx.is_due_or_requeue(since + CONFIRMATION));
    let not_ready = match (work.and_then(|work| work.failure.as_ref()), report) {
        (Some(failure), _) => {
            Some(format!("its work agent cannot apply the campaign, so it may lack Tranche: {failure}"))
        }
        (None, None) if hub.reported_at.is_some() => None,
        (None, None) if is_late => Some("it has never reported, so it may not run Tranche".into()),
        (None, None) => Some("it has yet to report".into()),
        (None, Some(report)) => (!report.is_valid).then(|| report.message.clone()),
    };
    hub.state = match not_ready {
        Some(cause) => {
            hub.message = clip(cause, 1024);
            HubState::NotReady
        }
        None if is_late || cluster.is_down || report.is_none() => HubState::Silent,
        None => HubState::Reporting,
    };
}

/// A hub's counts of a ring. What a silent hub last said of its upgraded clusters is no longer known to be so.
fn counts_of(hub: &HubStatus, ring: &Name) -> Counts {
    let counts = hub.rings.iter().find(|it| it.name == *ring).map(|it| it.counts).unwrap_or_default();
    // A hub that has stopped for a cause of its own stops the others, as a rollout that holds does.
    let counts = Counts { held_rollouts: counts.held_rollouts + u32::from(has_stopped(hub)), ..counts };
    match hub.state {
        HubState::Reporting => counts,
        _ => Counts { waiting: counts.waiting + counts.succeeded, succeeded: 0, unsound: 0, relapsed: 0, ..counts },
    }
}

/// The counts of each ring, over all hubs.
pub fn counts(cx: &Context, spec: &CheckedSpec) -> Vec<Counts> {
    spec.rings.iter().map(|ring| cx.status.hubs.iter().map(|hub| counts_of(hub, &ring.name)).sum()).collect()
}

/// The hold that the hubs cause. An edit that one of them has seen is accepted for all by a resume here.
pub fn hold(cx: &mut Context) -> Option<HoldCause> {
    let has_seen_edit = |hub: &HubStatus| hub.is_held && hub.reason == CampaignHold::HopEdited.name();
    if requests::released(cx) == Some(CampaignHold::HopEdited) {
        cx.status.hubs.iter_mut().filter(|hub| has_seen_edit(hub)).for_each(|hub| hub.is_held = false);
    }
    let edited = cx.status.hubs.iter().filter(|hub| has_seen_edit(hub)).map(|hub| &hub.name).join(", ");
    let not_ready = cx.status.hubs.iter().filter(|hub| hub.state == HubState::NotReady);
    let not_ready = not_ready.map(|hub| format!("{}: {}", hub.name, hub.message)).collect_vec();
    match (not_ready.is_empty(), edited.is_empty()) {
        (false, _) => Some(HoldCause::HubNotReady(not_ready)),
        (_, false) => Some(HoldCause::HopEdited(format!("one on {edited}"))),
        _ => None,
    }
}

/// The hubs that count, and whose counts may be older than `time`. A silent hub counts only for the campaign's end.
pub fn unconfirmed(hubs: &[HubStatus], time: Time) -> Vec<Name> {
    let is_behind = |hub: &&HubStatus| hub.state == HubState::Reporting && hub.reported_at < Some(time);
    hubs.iter().filter(is_behind).map(|hub| hub.name.clone()).collect()
}

/// What a user should know of the hubs while the campaign runs.
pub fn notes(cx: &Context) -> Vec<String> {
    let note = |hub: &HubStatus| match hub.state {
        HubState::Silent => Some(format!("Hub {} is silent", hub.name)),
        _ => needs_a_person(hub).then(|| format!("Hub {} says: {}", hub.name, hub.message)),
    };
    cx.status.hubs.iter().filter_map(note).collect()
}

fn needs_a_person(hub: &HubStatus) -> bool {
    let waits = hub.rings.iter().any(|ring| ring.counts.held_rollouts + ring.counts.unapproved_rollouts > 0);
    has_stopped(hub) || waits
}

fn has_stopped(hub: &HubStatus) -> bool {
    hub.is_held || (hub.reason == CANCELLED && hub.state != HubState::Leaving)
}

/// Whether a hub that is heard from has yet to say that it has cancelled.
pub fn is_any_cancelling(cx: &Context) -> bool {
    cx.status.hubs.iter().any(|hub| hub.state == HubState::Reporting && hub.reason != CANCELLED)
}

/// Gives each hub its next grant, and sends those that are stored. With no valid `spec`, the rings stay as they were.
/// The hubs in `to_renew` get a new one even if nothing has changed, so that they report afresh.
pub fn grant(cx: &mut Context, spec: Option<&CheckedSpec>, paused: Option<String>, to_renew: &[Name]) {
    let mut rings = spec.map(|spec| {
        let is_failing = cx.status.rings.iter().any(|it| it.phase == RingPhase::Failing || it.counts.held_rollouts > 0);
        shares::divide(spec, &cx.status, is_failing).into_iter()
    });
    let (payload, duration) = (work::Payload::of(cx), spec.map(|spec| spec.grant_duration));
    let mut hubs = std::mem::take(&mut cx.status.hubs);
    let is_selected = |hub: &HubStatus| hub.state != HubState::Leaving;
    for hub in hubs.iter_mut().filter(|hub| is_selected(hub)) {
        let work = work::find(cx, &hub.name);
        let next = Grant {
            paused: paused.clone().unwrap_or_default(),
            revision: cx.status.observed.revision,
            rings: rings.as_mut().and_then(Iterator::next).unwrap_or_else(|| hub.grant.rings.clone()),
            ..hub.grant.clone()
        };
        // A hub that does not answer gets no more time.
        let renewal = duration.filter(|_| hub.unconfirmed_since.is_none() && cx.status.completed_at.is_none());
        let is_due =
            renewal.is_some_and(|it| to_renew.contains(&hub.name) || cx.is_due_or_requeue(hub.grant.until - it / 2));
        if is_due || next != hub.grant || payload.digest != hub.digest {
            let until = renewal.map_or(next.until, |duration| stamp(cx.now) + duration);
            issue(hub, Grant { until, has_reported: hub.reported_at.is_some(), ..next }, work, cx.now);
            hub.digest = payload.digest.clone();
        }
        work::send(cx, hub, &payload);
    }
    let (campaign, kept) = (
        cx.campaign.metadata.key(),
        hubs.iter().filter(|hub| is_selected(hub)).map(|hub| hub.name.clone()).collect_vec(),
    );
    cx.once_stored.extend(remove_others(cx.hub, &campaign, |work: &Key| kept.contains(&work.namespace)));
    cx.status.hubs = hubs;
}

fn issue(hub: &mut HubStatus, grant: Grant, work: Option<&HubWork>, now: Time) {
    // A campaign that has been made again takes over the works of the one before.
    let used = work.map_or(0, |work| work.serial.max(work.report.as_ref().map_or(0, |report| report.serial)));
    hub.grant = Grant { serial: grant.serial.max(used).saturating_add(1), ..grant };
    hub.unconfirmed_since.get_or_insert(stamp(now));
    for ring in &mut hub.rings {
        ring.reserved = ring.reserved.max(hub.grant.ring(&ring.name).map_or(0, |granted| granted.max_concurrency));
    }
}
