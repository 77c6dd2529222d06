//! The spokes' work agents: each applies its cluster's ManifestWorks, reports on them, and lets deleted ones go.
//!
//! A work with feedback rules updates objects that already report all that is expected. Like the real agent, this one
//! reads their status straight after it applies them, so its first feedback is from before the update.

use std::collections::{BTreeMap, HashMap};

use chrono::TimeDelta;
use serde_json::{Value, json};
use tranche_api::{Key, Kind, Name, items, labels, version::Version};

use super::{
    Hub, TraceEvent, enforcement,
    queue::Scheduled,
    server::{Part, Write, timestamp},
    site::Site,
    stored::{Stored, parse},
    versions,
};

pub const FINALIZER: &str = "cluster.open-cluster-management.io/manifest-work-cleanup";

/// How long after it applies a work the agent reads the objects' status again.
pub const STATUS_SYNC: TimeDelta = TimeDelta::seconds(10);

/// The agents.
#[derive(Default)]
pub struct WorkAgent {
    /// The works of each cluster, by name.
    works: HashMap<Name, BTreeMap<Name, WorkState>>,
    /// The releases of the templates that name none.
    releases: BTreeMap<Key, Version>,
}

struct WorkState {
    /// The template, which stands where a policy would in the record and in a site's behaviour.
    template: Key,
    /// The rollout, until the work is withdrawn.
    cgu: Option<Key>,
    /// When the agent applied it.
    applied_at: Option<TimeDelta>,
    /// Whether this try comes to nothing, though a later one may not.
    is_failing: bool,
    /// How far its objects had come at the last report.
    reported: Option<Phase>,
}

/// What the status of a work's objects says.
#[derive(Clone, Copy, PartialEq)]
enum Phase {
    /// What it said before the update.
    Stale,
    InProgress,
    Done,
    /// The Lifecycle Agent has given the stage up.
    Failed,
}

impl WorkAgent {
    pub fn new(releases: BTreeMap<Key, Version>) -> WorkAgent {
        WorkAgent { releases, ..WorkAgent::default() }
    }

    /// Takes in a write to the hub, and returns what it enforced or withdrew.
    pub fn observe(&mut self, hub: &mut Hub, Write { kind, key, old, new, .. }: &Write) -> Option<TraceEvent> {
        if *kind == Kind::ManagedCluster && old.as_ref()?.status() != new.as_ref()?.status() {
            // The cluster may be back online.
            for name in self.works.get(&key.name)?.keys() {
                hub.queue.after(TimeDelta::zero(), Scheduled::Work(Key::new(key.name.clone(), name.clone())));
            }
        }
        if *kind != Kind::ManifestWork {
            return None;
        }
        let (cluster, works) = (key.namespace.clone(), self.works.entry(key.namespace.clone()).or_default());
        let is_new_spec = |new: &Stored| old.as_ref().is_none_or(|old| old.meta.generation != new.meta.generation);
        if new.as_ref().is_some_and(|new| is_new_spec(new) || new.meta.deletion_timestamp.is_some()) {
            hub.queue.after(TimeDelta::zero(), Scheduled::Work(key.clone()));
        }
        match new {
            Some(new) if old.is_none() => {
                let (cgu, template) =
                    (enforcement::owner(&hub.server, new.owned()?.owner.as_ref()?), template_of(key)?);
                works.insert(
                    key.name.clone(),
                    WorkState {
                        template: template.clone(),
                        cgu: Some(cgu.clone()),
                        applied_at: None,
                        is_failing: false,
                        reported: None,
                    },
                );
                Some(TraceEvent::Enforced { cgu, cluster, policy: template })
            }
            Some(new) if new.meta.deletion_timestamp.is_none() => None,
            Some(_) => {
                let state = works.get_mut(&key.name)?;
                Some(TraceEvent::Withdrawn { cgu: state.cgu.take()?, cluster, policy: state.template.clone() })
            }
            None => {
                let state = works.remove(&key.name)?;
                Some(TraceEvent::Withdrawn { cgu: state.cgu?, cluster, policy: state.template })
            }
        }
    }

    /// Brings one work up to now, on a site that is online.
    pub fn reconcile(&mut self, hub: &mut Hub, key: &Key, site: &mut Site) {
        let state = self.works.get_mut(&key.namespace).and_then(|works| works.get_mut(&key.name));
        let Some((state, work)) = state.zip(hub.server.get(Kind::ManifestWork, key).cloned()) else { return };
        let finalizers = |all: &[&str]| json!({ "metadata": { "finalizers": all } });
        // Like the real agent, it goes on if the work has gone meanwhile.
        if work.meta.deletion_timestamp.is_some() {
            _ = hub.server.patch(Kind::ManifestWork, key, Part::Main, &finalizers(&[]));
            return;
        }
        let spec = work.spec();
        let (done_at, has_rules) = (
            site.done_at(&state.template, state.applied_at.unwrap_or(hub.queue.now())),
            feedback_rules(&spec).next().is_some(),
        );
        let applied_at = *state.applied_at.get_or_insert_with(|| {
            state.is_failing = site.begin_try(&state.template);
            hub.queue.at(done_at, Scheduled::Work(key.clone()));
            if has_rules {
                hub.queue.after(STATUS_SYNC, Scheduled::Work(key.clone()));
            }
            _ = hub.server.patch(Kind::ManifestWork, key, Part::Main, &finalizers(&[FINALIZER]));
            hub.queue.now()
        });
        let takes = done_at - applied_at;
        let phase = match hub.queue.now() - applied_at {
            age if age >= takes && site.fails_stage(&state.template) => Phase::Failed,
            age if age >= takes && site.can_meet(&state.template) && !state.is_failing => Phase::Done,
            age if age < STATUS_SYNC && has_rules => Phase::Stale,
            _ => Phase::InProgress,
        };
        let is_changed = state.reported.replace(phase) != Some(phase);
        if is_changed || parse(work.status())["conditions"][0]["observedGeneration"] != work.meta.generation {
            _ = hub.server.set_status(Kind::ManifestWork, key, &status(&work, &spec, phase, timestamp(hub.time())));
        }
        if is_changed && phase == Phase::Done {
            versions::apply_work(&spec, site, &mut hub.queue);
            self.releases.get(&state.template).into_iter().for_each(|it| site.install(it.clone(), &mut hub.queue));
            hub.record(TraceEvent::Compliance {
                cluster: key.namespace.clone(),
                policy: state.template.clone(),
                compliant: true,
            });
        }
    }
}

/// A work is named `<namespace>.<template>-<suffix>`.
fn template_of(work: &Key) -> Option<Key> {
    let (namespace, rest) = work.name.split_once('.')?;
    Some(Key::new(namespace, rest.rsplit_once('-')?.0))
}

pub fn truth(holds: bool) -> &'static str {
    if holds { "True" } else { "False" }
}

fn feedback_rules(spec: &Value) -> impl Iterator<Item = &Value> {
    items(&spec["manifestConfigs"]).iter().flat_map(|config| items(&config["feedbackRules"]))
}

/// A work with feedback rules is available at once, and one without when it is done.
fn status(work: &Stored, spec: &Value, phase: Phase, now: Value) -> Value {
    let condition = |type_, holds| {
        json!({
            "type": type_, "status": truth(holds), "reason": "Simulated", "message": "",
            "lastTransitionTime": now, "observedGeneration": work.meta.generation,
        })
    };
    let is_available = phase == Phase::Done || feedback_rules(spec).next().is_some();
    let conditions = json!([
        condition("Applied", true),
        condition("Available", is_available),
        condition("StatusFeedbackSynced", true)
    ]);
    let expected: Vec<Value> =
        serde_json::from_str(work.meta.annotation(labels::EXPECTED_VALUES).unwrap_or_default()).unwrap_or_default();
    let manifest = |ordinal: usize| {
        let own = expected.iter().filter(|it| it["manifestIndex"].as_u64().unwrap_or(0) == ordinal as u64);
        let met = own.clone().filter(|_| matches!(phase, Phase::Stale | Phase::Done));
        let met = met.map(|it| feedback(&it["name"], it["value"].clone()));
        let paths =
            feedback_rules(spec).flat_map(|rule| items(&rule["jsonPaths"])).filter(|_| own.clone().next().is_some());
        let others = paths.filter_map(|it| Some(feedback(&it["name"], field(it["path"].as_str()?, phase)?)));
        json!({
            "resourceMeta": { "ordinal": ordinal },
            "conditions": conditions,
            "statusFeedback": { "values": met.chain(others).collect::<Vec<_>>() },
        })
    };
    let count = items(&spec["workload"]["manifests"]).len();
    json!({ "conditions": conditions, "resourceStatus": { "manifests": (0..count).map(manifest).collect::<Vec<_>>() } })
}

/// What a JSON path finds in an object that has been updated once, beside the expected values.
fn field(path: &str, phase: Phase) -> Option<Value> {
    let of_stage = [r#"InProgress")]."#, r#""Idle")]."#].into_iter().find_map(|end| Some(path.split_once(end)?.1));
    Some(match (of_stage.unwrap_or(path), phase) {
        (".status.observedGeneration", Phase::Stale) => json!(1),
        (".status.observedGeneration" | ".metadata.generation", _) => json!(2),
        ("reason", Phase::Failed) => json!("Failed"),
        ("message", Phase::Failed) => json!("The simulated stage failed"),
        ("reason", Phase::InProgress) => json!("InProgress"),
        ("message", Phase::InProgress) => json!("In progress"),
        _ => return None,
    })
}

pub fn feedback(name: &Value, value: Value) -> Value {
    let (type_, field) = match value {
        Value::Number(_) => ("Integer", "integer"),
        Value::Bool(_) => ("Boolean", "boolean"),
        _ => ("String", "string"),
    };
    json!({ "name": name, "fieldValue": { "type": type_, field: value } })
}
