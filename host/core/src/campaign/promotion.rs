//! Moves the rings through their phases, by their counts alone. So one hub and many go by the same rules.

use chrono::TimeDelta;
use itertools::Itertools;
use tranche_api::{
    Name, Time,
    campaign::{Counts, Grant, RingPhase, RingStatus, StoredCampaign},
};

use super::{
    context::Context,
    reason::{Activity, CampaignHold, HoldCause},
    requests,
    spec::{CheckedRing, CheckedSpec},
};
use crate::{
    campaign_steering::{grant_pause, ring_pause},
    text::stamp,
};

/// What the rings come to.
pub enum Progress {
    Held(HoldCause),
    Active(Activity),
    /// No cluster has anything left to do.
    Done,
}

/// Gives the status the rings of the spec, with these counts.
pub fn set_counts(cx: &mut Context, spec: &CheckedSpec, counts: &[Counts]) {
    let mut before = std::mem::take(&mut cx.status.rings);
    for (ring, counts) in spec.rings.iter().zip(counts) {
        let stored = before.iter_mut().find(|it| it.name == ring.name).map(std::mem::take).unwrap_or_default();
        cx.status.rings.push(RingStatus { name: ring.name.clone(), counts: *counts, ..stored });
    }
    cx.status.counts = Counts { candidates: 0, ..counts.iter().copied().sum() };
}

/// Has every soak begin anew. Time in which nothing judged the rings shows nothing.
pub fn restart_soaks(cx: &mut Context) {
    for ring in cx.status.rings.iter_mut().filter(|ring| ring.passed_at.is_none()) {
        ring.sound_since = None;
        if matches!(ring.phase, RingPhase::Soaking | RingPhase::WaitingForApproval) {
            ring.phase = RingPhase::Progressing;
        }
    }
}

/// The clusters that count against a ring's budget. Once it has passed, what happens to its upgraded clusters no longer does.
pub fn failures(ring: &RingStatus) -> u32 {
    ring.counts.failed + if ring.passed_at.is_none() { ring.counts.unsound } else { 0 }
}

/// Opens and passes the rings that are due. `unconfirmed` names the hubs whose counts may be older than a given time.
pub fn advance(cx: &mut Context, spec: &CheckedSpec, mut unconfirmed: impl FnMut(Time) -> Vec<Name>) -> Progress {
    let Counts { total, skipped, ahead, unfit, .. } = cx.status.counts;
    let has_clusters = total + skipped + ahead + unfit > 0;
    let (mut hold, mut waiting) = (None, (!has_clusters).then_some(Activity::NoClusters));
    let (mut rings, mut is_open) = (std::mem::take(&mut cx.status.rings), has_clusters);
    let (mut released, is_stale) = (requests::released(cx), cx.may_be_stale());
    for (index, (ring, status)) in spec.rings.iter().zip(&mut rings).enumerate() {
        if !is_open {
            (status.phase, status.sound_since) = (RingPhase::Pending, None);
            continue;
        }
        cx.status.started_at.get_or_insert(stamp(cx.now));
        status.started_at.get_or_insert(stamp(cx.now));
        status.phase = if status.passed_at.is_some() { RingPhase::Passed } else { RingPhase::Progressing };
        let is_last = index + 1 == spec.rings.len();
        let own_hold = find_hold(ring, status, is_last, &mut released);
        if status.passed_at.is_none() && !is_last {
            let may_pass = hold.is_none() && own_hold.is_none() && !is_stale;
            waiting = promote(cx, ring, status, may_pass, &mut unconfirmed);
            is_open = status.passed_at.is_some();
        }
        hold = hold.or(own_hold);
    }
    // Clusters that are down or non-compliant may yet recover, so a ring that fails for those is not over.
    let may_recover = hold.is_some() && cx.status.counts.unsound > 0;
    let is_done = is_open && cx.status.counts.open() == 0 && !may_recover && !is_stale;
    let last = rings.last_mut().filter(|_| is_open);
    let done_since = last.and_then(|ring| {
        ring.sound_since = is_done.then(|| ring.sound_since.unwrap_or(stamp(cx.now)));
        ring.sound_since
    });
    cx.status.rings = rings;
    // A grant of that same second may be from before the edit or the retry that has just been taken in.
    match (done_since.map(|since| unconfirmed(since + TimeDelta::seconds(1))), hold) {
        (Some(hubs), _) if hubs.is_empty() => Progress::Done,
        (Some(hubs), _) => Progress::Active(Activity::WaitingForHubs(hubs)),
        (None, Some(hold)) => Progress::Held(hold),
        (None, None) => Progress::Active(waiting.unwrap_or_else(|| at_work(&cx.status.rings))),
    }
}

/// The hold that an open ring causes. A resume releases that of the first ring which has one.
fn find_hold(
    ring: &CheckedRing,
    status: &mut RingStatus,
    is_last: bool,
    released: &mut Option<CampaignHold>,
) -> Option<HoldCause> {
    let (counts, failures) = (status.counts, failures(status));
    let mut is_released = |hold| released.take_if(|released| *released == hold).is_some();
    status.accepted_failures = status.accepted_failures.min(failures);
    let budget = ring.budget(&counts, status.accepted_failures);
    if failures > budget && is_released(CampaignHold::RingFailing) {
        status.accepted_failures = failures;
    } else if failures > budget {
        status.phase = RingPhase::Failing;
        return Some(HoldCause::RingFailing { ring: ring.name.clone(), counts, budget });
    }
    // A ring that has candidates and no clusters is one that the hubs have yet to choose.
    let is_empty = counts.total == 0 && (counts.candidates == 0 || counts.skipped + counts.ahead + counts.unfit > 0);
    let would_hold = is_empty && !is_last && status.passed_at.is_none();
    status.accepted_empty = is_empty && (status.accepted_empty || (would_hold && is_released(CampaignHold::RingEmpty)));
    (would_hold && !status.accepted_empty).then(|| HoldCause::RingEmpty(ring.name.clone()))
}

/// Passes a ring if that is due. Returns what it waits for, other than its clusters.
fn promote(
    cx: &mut Context,
    ring: &CheckedRing,
    status: &mut RingStatus,
    may_pass: bool,
    unconfirmed: impl FnOnce(Time) -> Vec<Name>,
) -> Option<Activity> {
    let counts = status.counts;
    let has_enough = counts.sound() >= ring.needed(&counts, status.accepted_failures);
    let is_sound = has_enough && (counts.total > 0 || status.accepted_empty) && status.phase != RingPhase::Failing;
    status.sound_since = is_sound.then(|| status.sound_since.unwrap_or(stamp(cx.now)));
    let (since, until) = status.sound_since.zip(end_of_soak(ring, status))?;
    status.phase = RingPhase::Soaking;
    if !cx.is_due_or_requeue(until) {
        return Some(Activity::Soaking { ring: ring.name.clone(), until });
    }
    if !may_pass || counts.held_rollouts + counts.unapproved_rollouts > 0 {
        return None;
    }
    let approval = cx.steering.ring_approval(&ring.name, since, until);
    if ring.needs_approval && approval.is_none() {
        status.phase = RingPhase::WaitingForApproval;
        return Some(Activity::WaitingForApproval(ring.name.clone()));
    }
    let hubs = unconfirmed(until);
    if !hubs.is_empty() {
        return Some(Activity::WaitingForHubs(hubs));
    }
    status.approved_by = approval.map(|it| it.spec.by.clone()).unwrap_or_default();
    (status.phase, status.passed_at) = (RingPhase::Passed, Some(stamp(cx.now)));
    None
}

/// What the last open ring that has work left is doing.
fn at_work(rings: &[RingStatus]) -> Activity {
    let open = rings.iter().filter(|ring| ring.phase != RingPhase::Pending).collect_vec();
    let ring = open.iter().rfind(|ring| ring.counts.open() > 0).or(open.last());
    let (ring, counts) = ring.map(|ring| (ring.name.clone(), ring.counts)).unwrap_or_default();
    match counts.retrying > 0 && counts.due + counts.waiting == 0 {
        true => Activity::WaitingForRetries { ring, counts },
        false => Activity::InProgress { ring, counts, notes: vec![] },
    }
}

/// Takes the place of [`advance`] on a hub under a top hub, which judges the rings.
pub fn follow_grant(cx: &mut Context, grant: &Grant) -> Progress {
    let is_open = |ring: &RingStatus| grant.ring(&ring.name).is_some_and(|granted| granted.open);
    let opened = cx.status.rings.iter().take_while(|ring| is_open(ring)).count();
    for (index, ring) in cx.status.rings.iter_mut().enumerate() {
        ring.phase = match opened.saturating_sub(index) {
            0 => RingPhase::Pending,
            1 => RingPhase::Progressing,
            _ => RingPhase::Passed,
        };
        ring.passed_at = (ring.phase == RingPhase::Passed).then(|| ring.passed_at.unwrap_or(stamp(cx.now)));
        ring.started_at = ring.started_at.or((index < opened).then_some(stamp(cx.now)));
    }
    cx.status.started_at = cx.status.started_at.or((opened > 0).then_some(stamp(cx.now)));
    cx.is_due_or_requeue(grant.until);
    let next = cx.status.rings.iter().find(|ring| ring.counts.due > 0);
    let lack = grant_pause(grant, cx.now).or_else(|| ring_pause(grant, &next?.name, false));
    Progress::Active(lack.map_or_else(|| at_work(&cx.status.rings), Activity::WaitingForGrant))
}

/// When the soak of the ring of this name ends, if it has begun.
pub fn soak_end(campaign: &StoredCampaign, ring: &str) -> Option<Time> {
    let (spec, status) = (CheckedSpec::of(campaign).ok()?, campaign.status.ring(ring)?);
    end_of_soak(spec.rings.iter().find(|it| it.name == ring)?, status)
}

/// A ring with no clusters has nothing to soak.
fn end_of_soak(ring: &CheckedRing, status: &RingStatus) -> Option<Time> {
    status.sound_since.map(|since| if status.accepted_empty { since } else { since + ring.soak })
}
