//! Sends what the outbox holds, and decides what each answer means. All retry policy for requests is here.

use tranche_api::{Key, Kind, Object, Time, object::Body};
use tranche_core::{
    hub::Address,
    rollout::{Event, Priority, Put, Write},
};

use crate::{
    Engine, Request, RequestError, Save, Ticket, Verb, Work,
    agenda::Task,
    backoff::Backoff,
    outbox::{Flight, Job, Outbox, Posted},
    requests,
    rollout::Saved,
};

/// How often an Event is tried. They are best effort.
const EVENT_TRIES: u32 = 5;

/// What a failure says about the request.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Fault {
    /// The object is not there.
    Absent,
    /// Our copy of the object is out of date.
    Conflict,
    /// The API server will not have it: validation, a quota, a webhook or RBAC.
    Refused,
    /// The API server is shedding load.
    Busy,
    /// It may have landed or not.
    Unknown,
}

pub(crate) fn fault(error: &RequestError, creates: bool) -> Fault {
    match error.code {
        Some(404) if !creates => Fault::Absent,
        Some(409) => Fault::Conflict,
        Some(429) => Fault::Busy,
        Some(400..500) if error.code != Some(408) => Fault::Refused,
        _ => Fault::Unknown,
    }
}

impl Engine {
    /// Queues the writes of a rollout's last step, but for those whose object must be left alone for now.
    pub(crate) fn queue_writes(&mut self, now: Time, key: &Key) {
        let Some(rollout) = self.rollouts.get_mut(key) else { return };
        let task = Task::Rollout(key.clone());
        let mut jobs = std::mem::take(&mut rollout.jobs);
        jobs.retain(|(priority, job)| {
            let address = job.address(&rollout.cgu);
            let is_held = match job {
                Job::Check(_) => false,
                Job::Write(Write::RemoveFinalizer) => rollout.requests > 0 || !rollout.doubts.is_empty(),
                _ => rollout.doubts.contains(&address),
            };
            let retry_at = self.outbox.retry_at(&address, *priority).filter(|time| *time > now);
            retry_at.into_iter().for_each(|time| self.agenda.set(task.clone(), time));
            !is_held && retry_at.is_none() && !self.outbox.wait_for(&address, &task)
        });
        self.outbox.replace(key, jobs);
    }

    pub(crate) fn send_requests(&mut self, now: Time) {
        for priority in Outbox::priorities() {
            let slots = self.outbox.slots(priority);
            while let Some((key, job)) = self.outbox.lane(priority).take_turn(slots) {
                self.send_job(now, key, job, priority);
            }
        }
        self.outbox.events_paused_until.take_if(|until| *until <= now);
        let slots = self.outbox.event_slots();
        while self.outbox.events_out < slots && self.outbox.events_paused_until.is_none() {
            let Some(posted) = self.outbox.events.pop_front() else { break };
            self.outbox.events_out += 1;
            let request = requests::event(&posted, &self.config.instance);
            self.send(request, Flight::Event(Box::new(posted)));
        }
    }

    pub(crate) fn send(&mut self, request: Request, flight: Flight) {
        let ticket = self.ticket();
        self.outbox.flights.insert(ticket, flight);
        self.work.push(Work::Request(ticket, request));
    }

    fn send_job(&mut self, now: Time, key: Key, job: Job, priority: Priority) {
        let Some(rollout) = self.rollouts.get_mut(&key) else { return };
        let (cgu, task) = (rollout.cgu.clone(), Task::Rollout(key.clone()));
        let address = job.address(&cgu);
        if self.outbox.wait_for(&address, &task) {
            return;
        }
        let verb = match &job {
            Job::Check(_) => Verb::Get,
            Job::Effects { changes, .. } => requests::effects(changes),
            Job::Write(write) => requests::write(&cgu, write),
            Job::Save => match rollout.begin_save() {
                status if status != cgu.status => Verb::Save(Save { read: cgu.clone(), status }),
                _ => {
                    let events = rollout.end_save(Saved::As(&cgu.status));
                    self.outbox.post(now, &cgu.metadata, events);
                    return self.agenda.set(task, now);
                }
            },
        };
        if let Job::Write(Write::Put(Put { content, replaces: Some(_), .. })) = &job
            && address.0.selects_clusters()
        {
            let offered = self.cache.hub.offered.entry(address.clone()).or_default();
            offered.extend(content.selected().iter().cloned());
            offered.sort();
            offered.dedup();
        }
        if job.creates() {
            rollout.creating.insert(address.clone());
        }
        rollout.requests += 1;
        self.outbox.lane(priority).out.push(key.clone());
        self.outbox.occupy(address.clone(), task);
        let request = Request { kind: address.0, key: address.1.clone(), verb };
        let (uid, version) = (cgu.metadata.uid.clone(), self.cache.version(&address));
        self.send(request, Flight::Rollout { key, uid, job: Box::new(job), priority, address, version });
    }

    pub(crate) fn answered(&mut self, now: Time, ticket: Ticket, result: Result<Option<Object>, RequestError>) {
        let address = match self.outbox.flights.remove(&ticket) {
            None => return,
            Some(Flight::Event(posted)) => return self.event_answered(now, *posted, result.err()),
            Some(Flight::Remedy(plugin, remedy)) => return self.remedied(now, plugin, &remedy, result.err()),
            Some(Flight::Upkeep(errand)) => self.errand_answered(now, errand, &result),
            Some(Flight::PluginStatus(name)) => {
                let address = (Kind::Plugin, Key::global(name));
                match &result {
                    Ok(_) => self.outbox.note_success(&address),
                    Err(error) => self.outbox.note_failure(now, &address, error),
                }
                address
            }
            Some(Flight::Rollout { key, uid, job, priority, address, version }) => {
                self.outbox.lane(priority).free_slot(&key);
                let outcome = result.as_ref().map(Option::as_ref).map_err(|error| (fault(error, job.creates()), error));
                if let Err((Fault::Refused | Fault::Busy | Fault::Unknown, error)) = outcome {
                    log_failure(&key, &address, error);
                }
                self.update_cache(now, &job, &address, version, outcome);
                if self.rollouts.get(&key).is_some_and(|rollout| rollout.cgu.metadata.uid == uid) {
                    self.tell_rollout(now, &key, &job, &address, outcome);
                }
                address
            }
        };
        if let Ok(Some(object)) = result {
            self.cache.replied(now, object);
        }
        for task in self.outbox.release(&address) {
            self.rouse(now, task);
        }
    }

    fn update_cache(&mut self, now: Time, job: &Job, address: &Address, version: Option<u64>, outcome: Outcome) {
        match (job, outcome) {
            // A read that works says nothing of whether the next write will.
            (Job::Check(_), Ok(_)) => {}
            (_, Ok(_)) => {
                self.outbox.note_success(address);
                self.cache.hub.offered.remove(address);
                if let Job::Write(Write::Delete(_, _, uid)) = job {
                    self.cache.deleting(now, address, uid);
                }
            }
            (_, Err((Fault::Absent, _))) if version.is_some() && self.cache.version(address) == version => {
                self.cache.forget(now, address);
            }
            (_, Err((Fault::Absent, _))) => {}
            (_, Err((_, error))) => self.outbox.note_failure(now, address, error),
        }
    }

    fn tell_rollout(&mut self, now: Time, key: &Key, job: &Job, address: &Address, outcome: Outcome) {
        let Some(rollout) = self.rollouts.get_mut(key) else { return };
        rollout.requests -= 1;
        let fault = outcome.err().map(|(fault, _)| fault);
        let is_over = matches!(fault, None | Some(Fault::Absent));
        let mut events = vec![];
        match (job, outcome) {
            (Job::Check(_), _) if is_over => _ = rollout.doubts.remove(address),
            (Job::Effects { ask, call, .. }, _) if is_over => rollout.hooks.made(ask, *call),
            (Job::Save, Ok(Some(Object { body: Body::Cgu(cgu), .. }))) => {
                events = rollout.end_save(Saved::As(&cgu.status))
            }
            (Job::Save, Ok(_) | Err((Fault::Unknown, _))) => events = rollout.end_save(Saved::Perhaps),
            (Job::Save, _) => events = rollout.end_save(Saved::No),
            (Job::Write(Write::AddFinalizer), Ok(_)) => events.push(Event::created(&key.name)),
            (Job::Write(Write::RemoveFinalizer), _) if is_over => events = rollout.last_events(),
            _ => {}
        }
        if fault == Some(Fault::Conflict) || (fault == Some(Fault::Unknown) && job.creates()) {
            rollout.doubts.insert(address.clone());
        }
        if !rollout.doubts.contains(address) {
            rollout.creating.remove(address);
        }
        match outcome {
            Ok(_) => _ = rollout.refusals.remove(address),
            // A webhook that is down gives a 500. The first cause stays, so that changing words cause no writes.
            Err((fault, error))
                if fault == Fault::Refused || (error.code >= Some(500) && self.outbox.keeps_failing(address)) =>
            {
                let is_first = !rollout.refusals.contains_key(address);
                if is_first || fault == Fault::Refused {
                    rollout.refusals.insert(address.clone(), (fault, error.message.clone()));
                }
                if is_first && matches!(job, Job::Save) {
                    events.push(Event::unsaved(&key.name, &error.message));
                }
            }
            Err(_) => {}
        }
        self.outbox.post(now, &rollout.cgu.metadata, events);
    }

    fn event_answered(&mut self, now: Time, posted: Posted, error: Option<RequestError>) {
        self.outbox.events_out -= 1;
        let Some(error) = error else { return };
        // One that may have landed is not sent again: a lost Event is better than a false repeat.
        if fault(&error, true) == Fault::Busy && posted.tries + 1 < EVENT_TRIES {
            let tries = posted.tries + 1;
            let rest = error.rest().max(Backoff::REQUEST.after(tries, &posted.about));
            self.outbox.events_paused_until = self.outbox.events_paused_until.max(Some(now + rest));
            self.outbox.events.push_front(Posted { tries, ..posted });
        } else {
            let Posted { about, event, .. } = posted;
            if about.namespace.is_empty() {
                tracing::warn!(plugin = %about, "an Event was not recorded: {error}");
            } else {
                tracing::warn!(cgu = %about, cluster = event.cluster.as_deref(), "an Event was not recorded: {error}");
            }
        }
    }
}

fn log_failure(cgu: &Key, (kind, object): &Address, error: &RequestError) {
    let cluster = match kind {
        Kind::ManagedCluster => Some(object.name.as_str()),
        Kind::ManagedClusterView | Kind::ManagedClusterAction | Kind::ManifestWork => Some(object.namespace.as_str()),
        _ => None,
    };
    tracing::warn!(%cgu, cluster, %kind, %object, "a request failed: {error}");
}

type Outcome<'a> = Result<Option<&'a Object>, (Fault, &'a RequestError)>;
