//! One reconcile of a campaign: the passes in order, and then its status.
//!
//! Rollouts are patched before the status says that an edit or a skip has been observed. They are made only from a
//! status that is stored, and start clusters only once the stored status has their record.

use chrono::TimeDelta;
use itertools::Itertools;
use serde_json::json;
use tranche_api::{
    Key, Kind, Name,
    campaign::{HubState, RingPhase, RingStatus, StoredCampaign, request_target},
    cgu::Hold,
    condition::{self, MAX_MESSAGE},
};

use super::{
    context::Context,
    hops, hubs,
    promotion::{self, Progress},
    reason::{Activity, CampaignHold, Ending, HoldCause},
    record, requests,
    rollouts::CampaignRollout,
    running, scheduling,
    spec::CheckedSpec,
    survey::Survey,
};
use crate::{
    campaign_steering::CampaignSteering,
    generator::{GeneratorInput, GeneratorOutput, ObjectRef, ObjectWrite},
    hub::Topic,
    rollout::{PROGRESSING, SUCCEEDED, VALIDATED},
    text::{clip, stamp},
};

/// Where a campaign is after a reconcile.
enum Outcome {
    Held(HoldCause),
    Active(Activity),
    Ended(Ending),
    /// It had ended before.
    Unchanged,
}

/// For how long a campaign gathers the changes of its clusters that it need not act on at once. A reconcile costs as much
/// as the fleet is large, and while a rollout runs something changes every few seconds.
pub fn gathering_time(campaign: &StoredCampaign) -> TimeDelta {
    let status = &campaign.status;
    let is_busy = status.rollouts.iter().any(|record| record.ended_at.is_none());
    let seconds = i64::from(status.counts.total) / if is_busy { 10 } else { 100 };
    TimeDelta::seconds(if status.hubs.is_empty() { seconds.min(300) } else { 0 }).max(TimeDelta::milliseconds(250))
}

/// Decides for the Campaign of this key, or tidies up after it.
pub fn reconcile(input: GeneratorInput, key: &Key) -> GeneratorOutput {
    let GeneratorInput { now, hub, .. } = input;
    let Some(campaign) = hub.campaigns.get(key).filter(|it| it.metadata.deletion_timestamp.is_none()) else {
        return GeneratorOutput { writes: hubs::remove_others(hub, key, |_| false), ..GeneratorOutput::default() };
    };
    let owner = ObjectRef::new(Kind::Campaign, &campaign.metadata);
    if let Some(cause) = &campaign.unreadable_status {
        let event = owner.event(true, "CampaignUnreadable", format!("Nothing is done, since {cause}"));
        return GeneratorOutput { event: Some(event), ..GeneratorOutput::default() };
    }
    let (status, output) = (campaign.status.clone(), GeneratorOutput::default());
    let steering = CampaignSteering::of(campaign, status.attempt(), &hub.requests);
    let mut cx = Context { now, hub, campaign, steering, status, output, once_stored: vec![], is_patching: false };
    cx.output.topics.extend([Topic::Requests(request_target(key)), Topic::Requests(Key::default())]);

    let mut outcome = run(&mut cx);
    let addresses = cx.output.addresses().chain(cx.once_stored.iter().map(|(address, _)| address));
    if let (Some(refusal), Outcome::Active(Activity::InProgress { notes, .. })) =
        (input.refusal(addresses), &mut outcome)
    {
        notes.push(format!("It cannot go on, since {refusal}"));
    }
    publish(&mut cx, outcome);
    if cx.status == campaign.status {
        cx.output.writes.append(&mut cx.once_stored);
    } else {
        let event = announce(&cx).map(|(warning, reason, note)| Box::new(owner.event(warning, reason, note)));
        let (version, old, new) =
            (campaign.metadata.resource_version.clone(), json!(campaign.status), json!(cx.status));
        cx.output.writes.push(((Kind::Campaign, key.clone()), ObjectWrite::Status { version, old, new, event }));
    }
    cx.output
}

fn run(cx: &mut Context) -> Outcome {
    let (spec, rollouts) = (CheckedSpec::of(cx.campaign), CampaignRollout::all(cx.hub, cx.campaign));
    let checked = spec.as_ref().ok();
    requests::record(cx);
    record::update(cx, checked, &rollouts);
    record::prune(cx, &rollouts);
    requests::retry(cx);
    if requests::released(cx) == Some(CampaignHold::RolloutStopped) {
        requests::forget_stops(&mut cx.status);
    }
    let restored = requests::restore_hold(cx);
    let too_many = checked.and_then(|spec| hubs::observe(cx, spec.hubs.as_ref()?).err());

    let mut to_renew = vec![];
    let outcome = match (&spec, too_many) {
        _ if cx.status.completed_at.is_some() => Outcome::Unchanged,
        _ if cx.steering.requests.is_cancelled() => cancel(cx, checked, &rollouts),
        (Err(problems), _) => Outcome::Held(HoldCause::Invalid(problems.clone())),
        (_, Some(problem)) => Outcome::Held(HoldCause::Invalid(vec![problem])),
        (Ok(spec), _) if spec.hubs.is_some() => run_on_hubs(cx, spec, restored, &mut to_renew),
        (Ok(spec), _) => run_here(cx, spec, restored),
    };
    let is_judged = |cause: &HoldCause| matches!(cause, HoldCause::RingFailing { .. } | HoldCause::RingEmpty(_));
    if matches!(&outcome, Outcome::Held(cause) if !is_judged(cause)) {
        promotion::restart_soaks(cx);
    }
    if let Outcome::Ended(_) = outcome {
        cx.status.completed_at =
            cx.campaign.status.completed_at.filter(|_| is_same_attempt(cx)).or(Some(stamp(cx.now)));
    }
    if cx.campaign.spec.hubs.is_some() || !cx.status.hubs.is_empty() {
        let paused = match &outcome {
            Outcome::Held(HoldCause::RingFailing { .. }) | Outcome::Active(_) => cx.steering.pause(),
            Outcome::Held(cause) => Some(format!("the campaign holds with the reason {}", cause.reason().name())),
            Outcome::Ended(_) | Outcome::Unchanged => Some("the campaign has ended".into()),
        };
        let is_current =
            |spec: &&CheckedSpec| spec.rings.iter().map(|it| &it.name).eq(cx.status.rings.iter().map(|it| &it.name));
        hubs::grant(cx, checked.filter(is_current), paused, &to_renew);
    }
    outcome
}

fn is_same_attempt(cx: &Context) -> bool {
    cx.status.restarts == cx.campaign.status.restarts
}

/// A cancelled campaign ends once its rollouts and its hubs have, so that their results are on record.
fn cancel(cx: &mut Context, spec: Option<&CheckedSpec>, rollouts: &[CampaignRollout]) -> Outcome {
    running::cancel(cx, rollouts);
    if cx.status.rollouts.iter().any(|record| record.ended_at.is_none())
        || (spec.is_some() && hubs::is_any_cancelling(cx))
    {
        return Outcome::Active(Activity::Paused(cx.steering.pause().unwrap_or_default()));
    }
    if let Some(spec) = spec.filter(|spec| spec.hubs.is_none()) {
        survey(cx, spec);
    }
    Outcome::Ended(Ending::Cancelled)
}

/// Finds where every cluster is, and puts that in the status.
fn survey<'a>(cx: &mut Context<'a>, spec: &CheckedSpec) -> Survey<'a> {
    let survey = Survey::new(cx.campaign, spec, &cx.status, cx.hub, cx.now);
    promotion::set_counts(cx, spec, &survey.counts);
    cx.status.rings.iter_mut().zip(&survey.chosen).for_each(|(ring, chosen)| ring.chosen.clone_from(chosen));
    cx.status.stragglers = survey.stragglers();
    let changes = survey.members.iter().filter_map(|member| member.standing.changes_at());
    if let Some(next) = changes.filter(|time| *time > cx.now).min() {
        cx.is_due_or_requeue(next);
    }
    survey
}

/// Runs a campaign on this hub's own clusters.
fn run_here(cx: &mut Context, spec: &CheckedSpec, restored: Option<HoldCause>) -> Outcome {
    let namespace = &cx.campaign.metadata.namespace;
    cx.output.topics.extend(hops::topics(namespace, &spec.hops).chain(selected_labels(cx.campaign)));
    cx.output.topics.push(Topic::Downgrade);
    let edited = match hops::digests(cx.hub, namespace, &spec.hops) {
        Ok(digests) => requests::follow_hops(cx, digests),
        Err(problems) => return Outcome::Held(HoldCause::Invalid(problems)),
    };
    let mut survey = survey(cx, spec);
    let too_large = record::check_size(cx, spec, &survey).err().map(|problem| HoldCause::Invalid(vec![problem]));
    let stopped = cx.status.rollouts.iter().find(|record| !record.stopped.is_empty());
    let stopped = stopped.map(|record| HoldCause::RolloutStopped(record.stopped.clone()));
    if let Some(hold) = too_large.or(restored).or(edited).or(survey.overlap.take()).or(stopped) {
        running::withdraw_skipped(cx, &survey);
        return Outcome::Held(hold);
    }

    let progress = match &spec.written.grant {
        Some(grant) => promotion::follow_grant(cx, grant),
        None => promotion::advance(cx, spec, |_| vec![]),
    };
    running::follow(cx, spec, &survey);
    let is_failing = matches!(progress, Progress::Held(HoldCause::RingFailing { .. }));
    let may_start = cx.steering.pause().is_none() && (is_failing || matches!(progress, Progress::Active(_)));
    let obstacle = may_start.then(|| scheduling::start(cx, spec, &survey, is_failing)).flatten();
    let troubled = survey
        .rollouts
        .iter()
        .filter(|it| it.is_held() || it.awaits_approval() || it.is_refused() || it.idle_since().is_some());
    let notes = troubled.map(|it| format!("Rollout {} says: {}", it.metadata.name, it.message())).chain(obstacle);
    conclude(cx, spec, progress, survey.rollouts.is_empty(), notes.collect())
}

/// Runs a campaign on other hubs. It adds to `to_renew` those from which it needs a fresh report.
fn run_on_hubs(cx: &mut Context, spec: &CheckedSpec, restored: Option<HoldCause>, to_renew: &mut Vec<Name>) -> Outcome {
    requests::follow_hops(cx, spec.hops.iter().map(hops::written_digest).collect());
    let of_hubs = hubs::hold(cx);
    promotion::set_counts(cx, spec, &hubs::counts(cx, spec));
    if let Some(hold) = restored.or(of_hubs) {
        return Outcome::Held(hold);
    }
    let all = cx.status.hubs.clone();
    let progress = promotion::advance(cx, spec, |time| {
        *to_renew = hubs::unconfirmed(&all, time);
        to_renew.clone()
    });
    let silent = all.iter().filter(|hub| hub.state != HubState::Reporting).map(|hub| hub.name.clone()).collect_vec();
    let progress = match progress {
        Progress::Done if !silent.is_empty() => Progress::Active(Activity::WaitingForHubs(silent)),
        other => other,
    };
    conclude(cx, spec, progress, true, hubs::notes(cx))
}

/// What a campaign's rings come to. It ends only once it `is_idle`. The notes tell what needs a person.
fn conclude(cx: &Context, spec: &CheckedSpec, progress: Progress, is_idle: bool, notes: Vec<String>) -> Outcome {
    let (counts, last) = (cx.status.counts, cx.status.rings.iter().rfind(|ring| ring.started_at.is_some()));
    let at_work = |ring, counts| Outcome::Active(Activity::InProgress { ring, counts, notes: notes.clone() });
    let in_last = || last.map_or_else(|| at_work(Name::default(), counts), |it| at_work(it.name.clone(), it.counts));
    match (progress, cx.steering.pause()) {
        (Progress::Done, _) if is_idle => {
            let version = spec.hops.last().map(|hop| hop.written.version.clone()).unwrap_or_default();
            Outcome::Ended(Ending::Finished { version, counts })
        }
        (Progress::Held(cause), _) => Outcome::Held(cause),
        (_, Some(why)) => Outcome::Active(Activity::Paused(why)),
        (Progress::Active(Activity::InProgress { ring, counts, .. }), _) => at_work(ring, counts),
        (Progress::Active(Activity::WaitingForRetries { .. }), _) if !notes.is_empty() => in_last(),
        (Progress::Active(activity), _) => Outcome::Active(activity),
        (Progress::Done, _) => in_last(),
    }
}

/// The labels whose change can move a cluster into another ring, or out of the campaign.
fn selected_labels(campaign: &StoredCampaign) -> impl Iterator<Item = Topic> {
    let of_rings = campaign.spec.rings.iter().filter_map(|ring| ring.selector.as_ref());
    of_rings.chain([&campaign.spec.cluster_selector]).flat_map(|selector| {
        let expressions = selector.match_expressions.iter().flatten().map(|expression| &expression.key);
        let keys = selector.match_labels.iter().flatten().map(|(key, _)| key).chain(expressions);
        keys.map(|key| Topic::Label(key.into()))
    })
}

/// Puts the outcome in the status.
fn publish(cx: &mut Context, outcome: Outcome) {
    cx.status.observed.requests = requests::observed(cx);
    let stored = &cx.campaign.status;
    cx.status.observed.is_catching_up = cx.is_patching && (stored.hold.is_some() || stored.observed.is_catching_up);
    if !cx.is_patching {
        cx.status.observed_generation = cx.campaign.metadata.generation;
        cx.status.observed.grant = cx.campaign.spec.grant.as_ref().map_or(0, |grant| grant.serial);
    }
    cx.status.hold = if let Outcome::Held(cause) = &outcome { Some(hold(cx, cause.reason())) } else { None };
    let (now, generation) = (stamp(cx.now), cx.campaign.metadata.generation);
    let conditions = &mut cx.status.conditions;
    if cx.status.completed_at.is_none() {
        conditions.retain(|condition| condition.type_ != SUCCEEDED);
    }
    let mut set = |type_, holds: bool, reason: &str, message: String| {
        condition::set(conditions, type_, holds.into(), reason, clip(message, MAX_MESSAGE), now);
    };
    match &outcome {
        Outcome::Unchanged => {}
        Outcome::Held(cause @ HoldCause::Invalid(_)) => set(VALIDATED, false, "Invalid", cause.to_string()),
        _ => set(VALIDATED, true, "Valid", "The campaign can be run".into()),
    }
    match outcome {
        Outcome::Unchanged => {}
        Outcome::Held(cause) => set(PROGRESSING, true, cause.reason().name(), cause.to_string()),
        Outcome::Active(activity) => set(PROGRESSING, true, activity.reason(), activity.to_string()),
        Outcome::Ended(ending) => {
            set(PROGRESSING, false, ending.reason(), ending.to_string());
            set(SUCCEEDED, ending.is_success(), ending.reason(), ending.to_string());
        }
    }
    conditions.iter_mut().for_each(|condition| condition.observed_generation = Some(generation));
}

/// A resume names a hold by its time, so a new hold takes one that no resume has named.
fn hold(cx: &Context, reason: CampaignHold) -> Hold {
    let stored = cx.campaign.status.hold.as_ref().filter(|hold| hold.reason == reason.name());
    let mut since = stored.map_or(stamp(cx.now), |hold| hold.since);
    while reason.yields_to_resume() && cx.steering.requests.releases(since) {
        since = (since + TimeDelta::seconds(1)).max(stamp(cx.now));
    }
    Hold { reason: reason.name().into(), since }
}

/// The Event that the next status is worth: whether it is a warning, its reason and its note.
fn announce(cx: &Context) -> Option<(bool, &'static str, String)> {
    let (old, new) = (&cx.campaign.status, &cx.status);
    let last = new.conditions.last()?;
    let is_new = |ring: &&RingStatus| old.ring(&ring.name).is_none_or(|it| it.phase != ring.phase);
    let changed = |phase| new.rings.iter().filter(is_new).rfind(|ring| ring.phase == phase);
    Some(if new.completed_at.is_some() && old.completed_at != new.completed_at {
        (last.status != condition::Truth::True, "CampaignEnded", last.message.clone())
    } else if new.hold.is_some() && old.hold != new.hold {
        (true, "CampaignHeld", last.message.clone())
    } else if let Some(ring) = changed(RingPhase::WaitingForApproval) {
        (false, "CampaignWaitingForApproval", Activity::WaitingForApproval(ring.name.clone()).to_string())
    } else {
        (false, "CampaignRingPassed", format!("Ring {} has passed", changed(RingPhase::Passed)?.name))
    })
}
