//! The controller of what generates rollouts: Campaigns, ImageBasedGroupUpgrades and day 0.
//!
//! It works in rounds. A reconcile gives a list of requests, and the next follows once all have been answered, so
//! labelling a whole fleet takes two reconciles and not one for each cluster.

mod campaigns;

use std::collections::{BTreeMap, HashMap};

use chrono::TimeDelta;
use tranche_api::{
    Kind, Time,
    object::{Body, Whole},
};
use tranche_core::{
    campaign, day0,
    generator::{GeneratorInput, GeneratorOutput, ObjectEvent, ObjectWrite},
    hook::Read,
    hub::{Address, Topic},
    ibgu,
    rollout::Priority,
};

use self::campaigns::CampaignWakeups;
use crate::{
    client::{Client, Intent, LaneId, Operation, Response},
    context::Context,
    io::{ErrorClass, Verb},
    patch,
    queue::Task,
};

#[derive(Default)]
pub(crate) struct GeneratorController {
    /// Only those that are busy, or have something on record that must not be repeated.
    generators: HashMap<Task, Generator>,
    campaigns: CampaignWakeups,
}

#[derive(Default)]
struct Generator {
    in_flight: usize,
    /// Whether the round's first request has been sent. Until then a reconcile may replace the round.
    is_mid_round: bool,
    busy_since: Option<Time>,
    fetched: BTreeMap<Address, Option<Whole>>,
    refusals: BTreeMap<Address, String>,
    last_event: Option<ObjectEvent>,
    last_log: Option<String>,
}

impl GeneratorController {
    /// Enqueues the generator that a change may give something to do, though it subscribes to nothing yet.
    pub fn enqueue_for(&mut self, cx: &mut Context, topic: &Topic) {
        self.campaigns.enqueue_for(cx, topic);
        let cluster = match topic {
            Topic::Object(Kind::ImageBasedGroupUpgrade, key) => return cx.enqueue(Task::Ibgu(key.clone())),
            Topic::Site(name) | Topic::Read(Read::Cluster(name)) => name,
            Topic::Cgu(key) if key.namespace == day0::NAMESPACE => &key.name,
            _ => return,
        };
        let task = Task::Day0(cluster.clone());
        let is_new = || day0::new_cluster(&cx.cache.hub, cluster).is_some();
        if cx.config.day0.is_some() && (self.generators.contains_key(&task) || is_new()) {
            cx.enqueue(task);
        }
    }

    pub fn reconcile(&mut self, cx: &mut Context, task: Task) {
        let mut generator = self.generators.remove(&task).unwrap_or_default();
        if !generator.is_mid_round {
            let output = generator.decide(cx, &task);
            generator.begin_round(cx, &task, output);
        }
        if generator.busy_since.is_some() || generator.last_event.is_some() || generator.last_log.is_some() {
            self.generators.insert(task, generator);
        }
    }

    pub fn send_requests(&mut self, cx: &mut Context) {
        while let Some((task, intent)) = cx.client.next(LaneId::Generators) {
            let Some(generator) = self.generators.get_mut(&task) else { continue };
            if !cx.client.wait_if_busy(&intent.address, &task) {
                generator.is_mid_round = true;
                generator.in_flight += 1;
                cx.client.send_plain(&mut cx.out, task, intent);
            } else if generator.end_round_if_done(&cx.client, &task) {
                cx.enqueue(task);
            }
        }
    }

    pub fn answered(&mut self, cx: &mut Context, response: &Response) {
        let Response { task, intent: Intent { address, operation, .. }, result } = response;
        let Some(generator) = self.generators.get_mut(task) else { return };
        generator.in_flight -= 1;
        generator.end_round_if_done(&cx.client, task);
        let Generator { fetched, refusals, .. } = generator;
        // An object is read a second time only by one who waits for it to appear or to be mended.
        let is_polled = operation.is_read() && fetched.contains_key(address);
        if is_polled && matches!(result, Ok(_) | Err((ErrorClass::NotFound, _))) {
            cx.client.back_off(cx.now, address, TimeDelta::zero());
        }
        match result {
            Ok(object) => {
                match object.as_ref().map(|object| &object.body) {
                    Some(Body::Whole(whole)) => fetched.insert(address.clone(), Some(whole.clone())),
                    _ => fetched.remove(address),
                };
                if !operation.is_read() {
                    refusals.remove(address);
                }
            }
            Err((ErrorClass::NotFound, _)) if operation.is_read() => _ = fetched.insert(address.clone(), None),
            Err((class, error)) => {
                if !operation.is_read() {
                    // The fault may lie in what the write was made from.
                    fetched.clear();
                }
                let is_repeat = *class == ErrorClass::Refused
                    && refusals.insert(address.clone(), error.message.clone()).as_ref() == Some(&error.message);
                if !is_repeat {
                    response.log_failure();
                }
                if matches!(task, Task::Day0(_)) && operation.is_create() && error.code == Some(404) {
                    cx.enqueue(Task::Day0Namespace);
                }
            }
        }
    }

    pub fn reset_timers(&mut self, now: Time) {
        self.generators.values_mut().for_each(|it| it.busy_since = it.busy_since.min(Some(now)));
    }
}

impl Generator {
    fn decide(&mut self, cx: &Context, task: &Task) -> GeneratorOutput {
        // An object of a watched kind may have changed since it was fetched.
        self.fetched.retain(|address, fetched| {
            fetched.as_ref().zip(cx.cache.version(address)).is_none_or(|(fetched, watched)| fetched.version >= watched)
        });
        let (now, hub, busy_since) = (cx.now, &cx.cache.hub, self.busy_since.unwrap_or(cx.now));
        let input = GeneratorInput { now, busy_since, hub, fetched: &self.fetched, refusals: &self.refusals };
        match (task, &cx.config.day0) {
            (Task::Ibgu(key), _) => hub.ibgus.get(key).map(|it| ibgu::reconcile(input, it)).unwrap_or_default(),
            (Task::Campaign(key), _) => campaign::reconcile(input, key),
            (Task::Day0(cluster), Some(settings)) => day0::reconcile(input, settings, cluster),
            (Task::Day0Namespace, Some(_)) => day0::reconcile_namespace(input),
            _ => GeneratorOutput::default(),
        }
    }

    fn begin_round(&mut self, cx: &mut Context, task: &Task, output: GeneratorOutput) {
        let GeneratorOutput { writes, reads, missing, event, log, topics, requeue_at, deadline } = output;
        self.fetched.retain(|address, _| reads.contains(address));
        let reads =
            reads.into_iter().filter(|address| !self.fetched.contains_key(address) || missing.contains(address));
        let reads = reads.map(|address| (address, Operation::Plain(Verb::Read, None)));
        let writes = writes.into_iter().filter_map(|(address, write)| Some((address, operation(write)?)));
        let intent = |(address, operation)| Intent { priority: Priority::Action, address, operation };
        let round: Vec<Intent> = reads.chain(writes).map(intent).collect();
        if round.is_empty() {
            // Nothing that was fetched is kept for longer than it is needed.
            self.fetched.clear();
            self.refusals.clear();
        }
        self.busy_since = (!round.is_empty() || requeue_at.is_some()).then(|| self.busy_since.unwrap_or(cx.now));
        cx.submit(task, round, |_| false);
        requeue_at.into_iter().chain(deadline).for_each(|time| cx.queue.enqueue_at(task.clone(), time));
        cx.subscriptions.set_topics(task, topics);

        if let Some(event) = event.as_ref().filter(|_| event != self.last_event) {
            cx.client.events.record_for(cx.now, event.clone());
        }
        if let (Task::Day0(cluster), Some(message)) = (task, log.as_ref().filter(|_| log != self.last_log)) {
            tracing::info!(%cluster, "{message}");
        }
        (self.last_event, self.last_log) = (event, log);
    }

    /// Returns whether the round has just ended.
    fn end_round_if_done(&mut self, client: &Client, task: &Task) -> bool {
        self.in_flight == 0 && !client.has_waiting(LaneId::Generators, task) && std::mem::take(&mut self.is_mid_round)
    }
}

/// `None` for a write that would change nothing.
fn operation(write: ObjectWrite) -> Option<Operation> {
    Some(match write {
        ObjectWrite::Create(object) => Operation::Plain(Verb::Create(object), None),
        ObjectWrite::Delete(uid) => Operation::Plain(Verb::Delete(uid), None),
        ObjectWrite::Patch { patch, event } => Operation::Plain(Verb::Patch(patch), event),
        ObjectWrite::Status { version, old, new, event } => {
            Operation::Plain(Verb::PatchStatus(patch::between_statuses(&version, &old, new)?), event)
        }
    })
}
