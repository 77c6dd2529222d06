//! Applies and removes the objects that rollouts' plugins ask for. Each is read first, and then written if it must be.
//!
//! Their kinds are not cached, so nothing would tell of a create that lands late. A removal therefore counts only once
//! any create whose fate is unknown has had its time.

use std::{
    collections::{BTreeMap, HashMap, VecDeque},
    sync::Arc,
};

use chrono::TimeDelta;
use tranche_api::{FastHash, Key, Meta, Time, cgu::ObjectId};
use tranche_core::objects::{DesiredObject, ObjectResult, ObjectVerb};

use crate::{
    backoff::Backoff,
    context::Context,
    io::{ErrorClass, RequestError, Ticket, Work},
    queue::Task,
};

/// How many of these requests are in flight at once, over all rollouts.
const MAX_IN_FLIGHT: usize = 8;
/// How long the API server works on a request at most, by default.
const LATE_WRITE: TimeDelta = TimeDelta::seconds(60);
/// How many refusals in a row are no passing error.
const PERSISTENT: u32 = 8;
/// How long the API server may answer with errors of its own, as it does while a kind's webhook is down.
const BROKEN_FOR: TimeDelta = TimeDelta::minutes(10);

type Results = BTreeMap<ObjectId, (DesiredObject, ObjectResult)>;

#[derive(Default)]
pub(crate) struct ObjectApplier {
    rollouts: HashMap<Key, Objects, FastHash>,
    queue: VecDeque<(Key, ObjectId)>,
    in_flight: HashMap<Ticket, (Key, DesiredObject, ObjectVerb), FastHash>,
}

/// Those of one rollout.
#[derive(Default)]
struct Objects {
    cgu: Meta,
    each: BTreeMap<ObjectId, Tracked>,
    /// Until when a create may land unseen.
    unsure_until: Option<Time>,
}

struct Tracked {
    desired: DesiredObject,
    /// Whether the last reconcile named it.
    is_named: bool,
    step: Step,
    failures: u32,
    /// Since when each attempt has ended in such an error.
    broken_since: Option<Time>,
    result: Option<ObjectResult>,
}

#[derive(PartialEq)]
enum Step {
    /// It is read again at this time, if at all.
    Idle(Option<Time>),
    Queued(ObjectVerb),
    InFlight,
}

impl ObjectApplier {
    /// Notes that an earlier process may have sent creates for this rollout.
    pub fn inherit(&mut self, now: Time, rollout: &Key) {
        self.rollouts.entry(rollout.clone()).or_default().unsure_until = Some(now + LATE_WRITE);
    }

    pub fn results(&self, rollout: &Key) -> Results {
        let each = self.rollouts.get(rollout).into_iter().flat_map(|objects| &objects.each);
        each.filter_map(|(id, it)| Some((id.clone(), (it.desired.clone(), it.result.clone()?)))).collect()
    }

    /// Replaces what a rollout desires.
    pub fn set(&mut self, cx: &mut Context, rollout: &Key, cgu: &Meta, desired: BTreeMap<ObjectId, DesiredObject>) {
        if desired.is_empty() && !self.rollouts.contains_key(rollout) {
            return;
        }
        let objects = self.rollouts.entry(rollout.clone()).or_default();
        objects.cgu = Meta { namespace: cgu.namespace.clone(), name: cgu.name.clone(), ..Meta::default() };
        objects.each.retain(|id, tracked| {
            tracked.is_named = desired.contains_key(id);
            tracked.is_named || tracked.step == Step::InFlight
        });
        for (id, desired) in desired {
            let (step, failures, result) = (Step::Idle(Some(cx.now)), 0, None);
            let new =
                || Tracked { desired: desired.clone(), is_named: true, step, failures, broken_since: None, result };
            let tracked = objects.each.entry(id.clone()).or_insert_with(new);
            tracked.update(cx.now, desired);
            if matches!(tracked.step, Step::Idle(Some(at)) if cx.is_due_or_requeue(&Task::Rollout(rollout.clone()), at))
            {
                tracked.step = Step::Queued(ObjectVerb::Get);
                self.queue.push_back((rollout.clone(), id));
            }
        }
        if objects.each.is_empty() && objects.unsure_until <= Some(cx.now) {
            self.rollouts.remove(rollout);
        }
    }

    pub fn send(&mut self, cx: &mut Context) {
        while self.in_flight.len() < MAX_IN_FLIGHT
            && let Some((rollout, id)) = self.queue.pop_front()
        {
            let Some(tracked) = self.rollouts.get_mut(&rollout).and_then(|it| it.each.get_mut(&id)) else { continue };
            let Step::Queued(verb) = &tracked.step else { continue };
            let (verb, (kind, key)) = (verb.clone(), tracked.desired.address());
            let ticket = cx.out.start(|ticket| Work::Object(ticket, kind, key, verb.clone()));
            tracked.step = Step::InFlight;
            self.in_flight.insert(ticket, (rollout, tracked.desired.clone(), verb));
        }
    }

    pub fn answered(&mut self, cx: &mut Context, ticket: Ticket, answer: Result<Option<Box<Meta>>, RequestError>) {
        let Some((rollout, sent, verb)) = self.in_flight.remove(&ticket) else { return };
        let Some(Objects { cgu, each, unsure_until }) = self.rollouts.get_mut(&rollout) else { return };
        let Some(tracked) = each.get_mut(&sent.object.id) else { return };
        let is_create = matches!(verb, ObjectVerb::Create(_));
        let answer = answer.map_err(|error| (error.class(is_create), error));
        if is_create && matches!(answer, Err((ErrorClass::Unknown, _))) {
            *unsure_until = Some(cx.now + LATE_WRITE);
        }
        match &answer {
            Err((_, error)) if error.code >= Some(500) => _ = tracked.broken_since.get_or_insert(cx.now),
            // The read may work where the write does not.
            Ok(_) if verb == ObjectVerb::Get => {}
            _ => tracked.broken_since = None,
        }
        let next = match (verb, answer) {
            (ObjectVerb::Get, Ok(found)) => sent.write(cgu, found.as_deref()).map_err(|why| (false, why.into())),
            (ObjectVerb::Get, Err((ErrorClass::NotFound, _))) => {
                sent.write(cgu, None).map_err(|why| (false, why.into()))
            }
            (_, Ok(_)) | (ObjectVerb::Delete(_), Err((ErrorClass::NotFound, _))) => Ok(None),
            (_, Err((class, error))) => {
                tracing::warn!(cgu = %rollout, plugin = %sent.object.id.plugin, "a request for an object failed: {error}");
                Err((class == ErrorClass::Refused, format!("the API server says: {error}")))
            }
        };
        tracked.step = match next {
            _ if !tracked.is_named || tracked.desired != sent => Step::Idle(Some(cx.now)),
            Ok(Some(write)) => {
                self.queue.push_front((rollout, sent.object.id));
                tracked.step = Step::Queued(write);
                return;
            }
            Ok(None) if sent.manifest.is_none() && *unsure_until > Some(cx.now) => Step::Idle(*unsure_until),
            Ok(None) => {
                (tracked.failures, tracked.result) = (0, Some(ObjectResult::Done));
                Step::Idle(None)
            }
            Err((is_refusal, cause)) => {
                tracked.failures = tracked.failures.saturating_add(1);
                let is_broken = tracked.broken_since.is_some_and(|since| since + BROKEN_FOR <= cx.now);
                let is_final = is_broken || (is_refusal && tracked.failures >= PERSISTENT);
                // A conflict or a lost reply is mended by the next read, and is worth no word in the status.
                if tracked.failures > 1 {
                    tracked.result =
                        Some((if is_final { ObjectResult::Refused } else { ObjectResult::Failing })(cause));
                }
                Step::Idle(Some(cx.now + Backoff::REQUEST.after(tracked.failures, &sent.object.id)))
            }
        };
        cx.enqueue(Task::Rollout(rollout));
    }

    pub fn reset_timers(&mut self, now: Time) {
        for objects in self.rollouts.values_mut() {
            objects.unsure_until = objects.unsure_until.min(Some(now + LATE_WRITE));
            for tracked in objects.each.values_mut() {
                if let Step::Idle(Some(at)) = &mut tracked.step {
                    *at = now;
                }
            }
        }
    }
}

impl Tracked {
    /// Each new answer that asks for an object has it read again, since someone may have deleted it.
    fn update(&mut self, now: Time, desired: DesiredObject) {
        let is_new_answer =
            self.desired.manifest.as_ref().map(Arc::as_ptr) != desired.manifest.as_ref().map(Arc::as_ptr);
        let is_changed = self.desired != desired;
        if is_changed {
            (self.failures, self.broken_since, self.result) = (0, None, None);
        }
        if (is_changed && self.step != Step::InFlight) || (is_new_answer && self.step == Step::Idle(None)) {
            self.step = Step::Idle(Some(now));
        }
        self.desired = desired;
    }
}
