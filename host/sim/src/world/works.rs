//! The spokes' work agents: each applies its cluster's ManifestWorks, reports on them, and lets deleted ones go.

use std::collections::{BTreeMap, HashMap};

use chrono::TimeDelta;
use serde_json::{Value, json};
use tranche_api::{Key, Kind, Name, labels, object::Body};

use super::{
    Hub, What,
    agenda::Due,
    enforcement,
    server::{Part, Stored, Write, timestamp},
    site::Site,
};

const FINALIZER: &str = "cluster.open-cluster-management.io/manifest-work-cleanup";

/// The agents.
#[derive(Default)]
pub struct WorkAgent {
    /// The works of each cluster, by name.
    works: HashMap<Name, BTreeMap<Name, Task>>,
}

struct Task {
    /// The template, which stands where a policy would in the record and in a site's behaviour.
    template: Key,
    /// The rollout, until the work is withdrawn.
    cgu: Option<Key>,
    /// When it takes effect, once the agent has fetched it.
    done_at: Option<TimeDelta>,
}

impl WorkAgent {
    /// Takes in a write to the hub, and returns what it enforced or withdrew.
    pub fn observe(&mut self, hub: &mut Hub, Write { kind, key, old, new, .. }: &Write) -> Option<What> {
        if *kind == Kind::ManagedCluster && old.as_ref()?.json["status"] != new.as_ref()?.json["status"] {
            // The cluster may be back online.
            for name in self.works.get(&key.name)?.keys() {
                hub.agenda.after(TimeDelta::zero(), Due::Work(Key::new(key.name.clone(), name.clone())));
            }
        }
        if *kind != Kind::ManifestWork {
            return None;
        }
        let (cluster, works) = (key.namespace.clone(), self.works.entry(key.namespace.clone()).or_default());
        if new.as_ref().is_some_and(|new| old.is_none() || new.meta.deletion_timestamp.is_some()) {
            hub.agenda.after(TimeDelta::zero(), Due::Work(key.clone()));
        }
        match new {
            Some(new) if old.is_none() => {
                let Body::Owned(owned) = &new.object.body else { return None };
                let (cgu, template) = (enforcement::owner(&hub.server, owned.owner.as_ref()?), template_of(key)?);
                works.insert(
                    key.name.clone(),
                    Task { template: template.clone(), cgu: Some(cgu.clone()), done_at: None },
                );
                Some(What::Enforced { cgu, cluster, policy: template })
            }
            Some(new) if new.meta.deletion_timestamp.is_none() => None,
            Some(_) => {
                let task = works.get_mut(&key.name)?;
                Some(What::Withdrawn { cgu: task.cgu.take()?, cluster, policy: task.template.clone() })
            }
            None => {
                let task = works.remove(&key.name)?;
                Some(What::Withdrawn { cgu: task.cgu?, cluster, policy: task.template })
            }
        }
    }

    /// Brings one work up to now, on a site that is online.
    pub fn tend(&mut self, hub: &mut Hub, key: &Key, site: &Site) {
        let task = self.works.get_mut(&key.namespace).and_then(|works| works.get_mut(&key.name));
        let Some((task, work)) = task.zip(hub.server.get(Kind::ManifestWork, key).cloned()) else { return };
        let finalizers = |all: &[&str]| json!({ "metadata": { "finalizers": all } });
        // Like the real agent, it goes on if the work has gone meanwhile.
        if work.meta.deletion_timestamp.is_some() {
            _ = hub.server.patch(Kind::ManifestWork, key, Part::Main, &finalizers(&[]));
            return;
        }
        if task.done_at.is_none() {
            task.done_at = Some(hub.agenda.after(site.takes(&task.template), Due::Work(key.clone())));
            _ = hub.server.patch(Kind::ManifestWork, key, Part::Main, &finalizers(&[FINALIZER]));
        }
        let is_done = task.done_at.is_some_and(|time| time <= hub.agenda.now()) && site.can_meet(&task.template);
        if work.json["status"]["conditions"][1]["status"] != truth(is_done) {
            _ = hub.server.set_status(Kind::ManifestWork, key, status(&work, is_done, timestamp(hub.time())));
            if is_done {
                hub.note(What::Compliance {
                    cluster: key.namespace.clone(),
                    policy: task.template.clone(),
                    compliant: true,
                });
            }
        }
    }
}

/// A work is named `<namespace>.<template>-<suffix>`.
fn template_of(work: &Key) -> Option<Key> {
    let (namespace, rest) = work.name.split_once('.')?;
    Some(Key::new(namespace, rest.rsplit_once('-')?.0))
}

fn truth(holds: bool) -> &'static str {
    if holds { "True" } else { "False" }
}

/// A work that is done is available, and reports all that is expected of it.
fn status(work: &Stored, is_done: bool, now: Value) -> Value {
    let condition = |type_, holds| json!({ "type": type_, "status": truth(holds), "reason": "Simulated", "message": "", "lastTransitionTime": now });
    let conditions =
        json!([condition("Applied", true), condition("Available", is_done), condition("StatusFeedbackSynced", true)]);
    let expected: Vec<Value> =
        serde_json::from_str(work.meta.annotation(labels::EXPECTED_VALUES).unwrap_or_default()).unwrap_or_default();
    let manifest = |ordinal: usize| {
        let own = expected.iter().filter(|it| is_done && it["manifestIndex"].as_u64().unwrap_or(0) == ordinal as u64);
        let values =
            own.map(|it| json!({ "name": it["name"], "fieldValue": { "type": "String", "string": it["value"] } }));
        json!({
            "resourceMeta": { "ordinal": ordinal },
            "conditions": conditions,
            "statusFeedback": { "values": values.collect::<Vec<_>>() },
        })
    };
    let count = work.json["spec"]["workload"]["manifests"].as_array().map_or(0, Vec::len);
    json!({ "conditions": conditions, "resourceStatus": { "manifests": (0..count).map(manifest).collect::<Vec<_>>() } })
}
