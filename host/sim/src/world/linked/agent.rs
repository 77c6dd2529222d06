//! OCM's work agent on one hub: it applies that hub's ManifestWorks of the top hub, and reports on them.

use std::collections::{BTreeMap, BTreeSet};

use chrono::TimeDelta;
use serde_json::{Value, json};
use tranche_api::{Key, Kind, Name, items};

use super::status::{Applied, StatusWriter};
use crate::{
    outside::identify,
    world::{
        Hub, World,
        edits::replacement,
        known,
        propagator::next_report,
        server::{Part, Server},
        stored::Stored,
        works::{FINALIZER, STATUS_SYNC},
    },
};

/// How long after a work is written the agent acts on it.
const LAG: TimeDelta = TimeDelta::seconds(1);
/// How often it applies a work that has not changed.
const RESYNC: TimeDelta = TimeDelta::minutes(5);

/// One hub's agent. It skips the rounds that could change nothing, so that the worlds can come to rest.
pub struct Agent {
    /// The name of its hub's ManagedCluster.
    pub hub: Name,
    lacks_tranche_until: TimeDelta,
    /// By name.
    works: BTreeMap<Name, Work>,
    /// What it will do about which work, and when.
    due: BTreeSet<(TimeDelta, Task, Name)>,
    status: StatusWriter,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Task {
    Apply,
    Report,
}

/// What it knows of a work.
#[derive(Default)]
struct Work {
    /// The uid and the generation that it last heard of.
    seen: (Name, i64),
    /// The generation that it last applied, with that one's spec and what came of each manifest.
    applied: Option<(i64, Value, Vec<Applied>)>,
    /// The objects that it has applied and not deleted, each with its uid and generation as it left them.
    objects: BTreeMap<(Kind, Key), (Name, i64)>,
    is_deleting: bool,
}

impl Agent {
    pub fn new(hub: Name, lacks_tranche_until: TimeDelta) -> Agent {
        let (works, due, status) = Default::default();
        Agent { hub, lacks_tranche_until, works, due, status }
    }

    pub fn next_time(&self) -> Option<TimeDelta> {
        self.due.first().map(|(time, ..)| *time).filter(|time| *time < TimeDelta::MAX)
    }

    /// Takes in a write to the top hub.
    pub fn observe_top(&mut self, top: &World, kind: Kind, key: &Key) {
        let soon = top.now() + LAG;
        if kind == Kind::ManagedCluster && key.name == self.hub {
            // The hub may be back online.
            self.due.extend(self.works.keys().map(|name| (soon, Task::Apply, name.clone())));
        } else if kind == Kind::HubWork && key.namespace == self.hub {
            let seen = top.hub.server.get(kind, key).map(|work| identity(work)).unwrap_or_default();
            let work = self.works.entry(key.name.clone()).or_default();
            if std::mem::replace(&mut work.seen, seen) != work.seen {
                self.due.insert((soon, Task::Apply, key.name.clone()));
            }
        }
    }

    /// Takes in a write to its own hub.
    pub fn observe_own(&mut self, own: &World, (kind, key): (Kind, &Key), now: TimeDelta) {
        let object = (kind, key.clone());
        let after = |period| next_report(now + TimeDelta::seconds(1), period);
        for (name, work) in &self.works {
            let Some(left) = work.objects.get(&object) else { continue };
            if work.is_deleting {
                self.due.insert((now + LAG, Task::Apply, name.clone()));
                continue;
            }
            self.due.insert((after(STATUS_SYNC), Task::Report, name.clone()));
            if own.hub.server.get(kind, key).is_none_or(|stored| identity(stored) != *left) {
                self.due.insert((after(RESYNC), Task::Apply, name.clone()));
            }
        }
    }

    /// Does the next thing that is due. `worlds` has the top hub first, and its own at `own`.
    pub fn run_next(&mut self, worlds: &mut [World], own: usize) {
        let Some((_, task, name)) = self.due.pop_first() else { return };
        if !worlds[0].is_online(&self.hub) {
            return;
        }
        for place in [0, own] {
            worlds[place].hub.server.now = worlds[place].hub.time();
        }
        let key = Key::new(self.hub.clone(), name.clone());
        let stored = worlds[0].hub.server.get(Kind::HubWork, &key).cloned();
        let Some(stored) = stored.filter(|stored| stored.meta.deletion_timestamp.is_none()) else {
            if task == Task::Apply && self.remove(&name, &mut worlds[own].hub) {
                set_finalizer(&mut worlds[0].hub.server, &key, false);
            }
            return;
        };
        if task == Task::Apply {
            set_finalizer(&mut worlds[0].hub.server, &key, true);
            self.apply(&stored, &mut worlds[own].hub);
        }
        if let Some((generation, spec, applied)) = self.works.get(&name).and_then(|work| work.applied.as_ref()) {
            let status = self.status.status(&stored, *generation, spec, applied, &worlds[own].hub);
            _ = worlds[0].hub.server.patch(Kind::HubWork, &key, Part::Status, &json!({ "status": status }));
        }
    }

    fn apply(&mut self, stored: &Stored, hub: &mut Hub) {
        let (name, spec) = (&stored.meta.name, stored.spec());
        let has_tranche = hub.queue.now() >= self.lacks_tranche_until;
        if !has_tranche {
            self.due.insert((self.lacks_tranche_until, Task::Apply, name.clone()));
        }
        let manifests = items(&spec["workload"]["manifests"]).iter();
        let applied: Vec<Applied> = manifests.map(|manifest| apply(manifest, has_tranche, hub)).collect();
        let objects = applied.iter().filter_map(|it| it.object.clone());
        let objects = objects.filter_map(|it| Some((it.clone(), identity(hub.server.get(it.0, &it.1)?)))).collect();
        let work = self.works.entry(name.clone()).or_default();
        let mut left = std::mem::replace(&mut work.objects, objects);
        left.retain(|object, _| !work.objects.contains_key(object));
        (work.applied, work.is_deleting) = (Some((stored.meta.generation, spec, applied)), false);
        self.delete(name, left.into_keys(), hub);
    }

    /// Deletes the objects of a work that is on its way out. Returns whether they have all gone.
    fn remove(&mut self, name: &Name, hub: &mut Hub) -> bool {
        let Some(work) = self.works.get_mut(name) else { return true };
        work.is_deleting = true;
        let objects: Vec<_> = work.objects.keys().cloned().collect();
        let is_done = self.delete(name, objects, hub);
        if is_done {
            self.works.remove(name);
        }
        is_done
    }

    /// Deletes a work's objects, unless it orphans them or another work has them too. Returns whether those have gone.
    fn delete(&self, name: &Name, objects: impl IntoIterator<Item = (Kind, Key)>, hub: &mut Hub) -> bool {
        let applied = self.works.get(name).and_then(|work| work.applied.as_ref());
        if applied.is_some_and(|(_, spec, _)| spec["deleteOption"]["propagationPolicy"] == "Orphan") {
            return true;
        }
        let others = || self.works.iter().filter(|(other, work)| *other != name && !work.is_deleting);
        let mut is_done = true;
        for (kind, key) in objects.into_iter().filter(|it| others().all(|(_, work)| !work.objects.contains_key(it))) {
            _ = hub.server.delete(kind, &key, None, hub.time());
            is_done &= hub.server.get(kind, &key).is_none();
        }
        is_done
    }
}

fn identity(stored: &Stored) -> (Name, i64) {
    (stored.meta.uid.clone(), stored.meta.generation)
}

/// Creates an object, or replaces its spec and adds to its labels and annotations, as the strategy `Update` does.
fn apply(manifest: &Value, has_tranche: bool, hub: &mut Hub) -> Applied {
    let object = identify(manifest).filter(|(kind, _)| has_tranche || kind.group != Kind::Campaign.resource().group);
    let Some((kind, key)) = object.and_then(|(kind, key)| Some((known(&kind)?, key))) else {
        let failure = format!("the server doesn't have a resource type {}", manifest["kind"]);
        return Applied { object: None, failure: Some(failure) };
    };
    let written = match hub.server.get(kind, &key) {
        Some(old) => {
            let mut patch = replacement(&json!({ "spec": old.spec() }), manifest);
            patch["metadata"].as_object_mut().into_iter().for_each(|fields| fields.retain(|_, it| !it.is_null()));
            hub.server.patch(kind, &key, Part::Main, &patch)
        }
        None => hub.server.create(kind, manifest, hub.time()),
    };
    Applied { object: Some((kind, key)), failure: written.err().map(|error| error.message) }
}

fn set_finalizer(top: &mut Server, work: &Key, is_set: bool) {
    let Some(stored) = top.get(Kind::HubWork, work) else { return };
    if stored.meta.finalizers.iter().any(|it| it == FINALIZER) != is_set {
        let others = stored.meta.finalizers.iter().map(Name::as_str).filter(|it| *it != FINALIZER);
        let patch =
            json!({ "metadata": { "finalizers": others.chain(is_set.then_some(FINALIZER)).collect::<Value>() } });
        _ = top.patch(Kind::HubWork, work, Part::Main, &patch);
    }
}
