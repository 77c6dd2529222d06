//! What users do to the hub while a rollout runs.

use chrono::TimeDelta;
use itertools::Itertools;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use tranche_api::{Key, Kind, Labels, Name, labels};

use super::{sites::no_such, time::Moment};
use crate::{
    input::{Fault, Faults, Place, check_patched},
    stage::{Stage, key_of},
    world::Edit,
};

/// One thing that a user does, and when.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a mapping with at, and one of enable, pause, relabel, patch and delete")]
pub struct TimedEdit {
    at: Moment,
    enable: Option<String>,
    pause: Option<String>,
    relabel: Option<Relabel>,
    patch: Option<Patch>,
    delete: Option<Target>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a mapping with cluster, and set or remove")]
struct Relabel {
    cluster: String,
    #[serde(default)]
    set: Labels,
    #[serde(default)]
    remove: Vec<Name>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a mapping with kind, name and merge")]
struct Patch {
    kind: Editable,
    name: String,
    merge: Map<String, Value>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a mapping with kind and name")]
struct Target {
    kind: Editable,
    name: String,
}

#[derive(Clone, Copy, Deserialize)]
enum Editable {
    ClusterGroupUpgrade,
    ManagedCluster,
    Policy,
    Plugin,
}

impl From<Editable> for Kind {
    fn from(kind: Editable) -> Kind {
        match kind {
            Editable::ClusterGroupUpgrade => Kind::ClusterGroupUpgrade,
            Editable::ManagedCluster => Kind::ManagedCluster,
            Editable::Policy => Kind::Policy,
            Editable::Plugin => Kind::Plugin,
        }
    }
}

impl TimedEdit {
    /// The edit, written at `place`, as the world takes it.
    pub(crate) fn resolve(&self, place: &Place, stage: &Stage) -> Result<(TimeDelta, Edit), Faults> {
        let switch = |verb, name, enable: bool| -> Result<Edit, Faults> {
            let (key, _) = find(stage, Kind::ClusterGroupUpgrade, name, &place.key(verb))?;
            Ok(Edit::Patch(Kind::ClusterGroupUpgrade, key, json!({ "spec": { "enable": enable } })))
        };
        let edits = [
            self.enable.as_ref().map(|name| switch("enable", name, true)),
            self.pause.as_ref().map(|name| switch("pause", name, false)),
            self.relabel.as_ref().map(|relabel| relabel.resolve(&place.key("relabel"), stage)),
            self.patch.as_ref().map(|patch| patch.resolve(&place.key("patch"), stage)),
            self.delete.as_ref().map(|target| target.resolve(&place.key("delete"), stage)),
        ];
        let edit = edits.into_iter().flatten().exactly_one();
        Ok((self.at.0, edit.map_err(|_| place.fault("give exactly one of enable, pause, relabel, patch and delete"))??))
    }
}

impl Relabel {
    fn resolve(&self, place: &Place, stage: &Stage) -> Result<Edit, Faults> {
        let (key, _) = find(stage, Kind::ManagedCluster, &self.cluster, &place.key("cluster"))?;
        let mut changes = Map::new();
        for (label, value) in &self.set {
            let legal = labels::check_key(label).and(labels::check_value(value));
            legal.map_err(|error| place.key("set").key(label).fault(error))?;
            changes.insert(label.to_string(), value.as_str().into());
        }
        changes.extend(self.remove.iter().map(|label| (label.to_string(), Value::Null)));
        if changes.is_empty() {
            return Err(place.fault("changes no label: add set or remove").into());
        }
        Ok(Edit::Patch(Kind::ManagedCluster, key, json!({ "metadata": { "labels": changes } })))
    }
}

impl Patch {
    fn resolve(&self, place: &Place, stage: &Stage) -> Result<Edit, Faults> {
        let (kind, merge) = (self.kind.into(), Value::Object(self.merge.clone()));
        let (key, object) = find(stage, kind, &self.name, &place.key("name"))?;
        let mut patched = object.clone();
        json_patch::merge(&mut patched, &merge);
        check_patched(kind, patched, &place.key("merge"))?;
        Ok(Edit::Patch(kind, key, merge))
    }
}

impl Target {
    fn resolve(&self, place: &Place, stage: &Stage) -> Result<Edit, Faults> {
        let (key, _) = find(stage, self.kind.into(), &self.name, &place.key("name"))?;
        Ok(Edit::Delete(self.kind.into(), key))
    }
}

/// The object that `NAME` or `NAMESPACE/NAME` means.
fn find<'a>(stage: &'a Stage, kind: Kind, name: &str, place: &Place) -> Result<(Key, &'a Value), Fault> {
    let objects = stage.setup.objects.iter().filter(|(other, _)| *other == kind);
    let objects = objects.map(|(_, object)| (key_of(object), object)).collect_vec();
    match objects.iter().filter(|(key, _)| key.name == name || key.to_string() == name).at_most_one() {
        Ok(Some(found)) => Ok(found.clone()),
        Ok(None) => {
            Err(place.fault(no_such(&kind.to_string(), name, objects.iter().map(|(key, _)| key.name.as_str()))))
        }
        Err(several) => {
            let keys = several.map(|(key, _)| key).join(" or ");
            Err(place.fault(format!("{name:?} is in several namespaces: write {keys}")))
        }
    }
}
