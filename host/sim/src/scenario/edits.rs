//! What users do to the hub while a rollout runs.

use std::collections::BTreeMap;

use chrono::TimeDelta;
use itertools::Itertools;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use tranche_api::{Key, Kind, Labels, Name, labels, steering::Verb};
use tranche_core::{grants::ALL_NAMESPACES, operator};

use super::{sites::no_such, spokes::whole, steering, time::Offset};
use crate::{
    builder::{SetupBuilder, key_of},
    input::{self, InputError, InputErrors, Manifest, Place, check_patched},
    outside::{ObjectChange, identify},
    world::{Command, Edit, known},
};

/// One thing that a user does, and when.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a mapping with at, and one key such as pause, relabel or patch")]
pub struct TimedEdit {
    at: Offset,
    pause: Option<Value>,
    resume: Option<Value>,
    cancel: Option<Value>,
    retry: Option<Value>,
    skip: Option<Value>,
    approve: Option<Value>,
    freeze: Option<Value>,
    unfreeze: Option<Value>,
    reason: Option<String>,
    enable: Option<String>,
    reapply: Option<Everything>,
    relabel: Option<Relabel>,
    revise: Option<String>,
    apply: Option<Value>,
    patch: Option<Patch>,
    delete: Option<Target>,
}

#[derive(Deserialize)]
#[serde(try_from = "Value")]
enum Everything {
    All,
}

impl TryFrom<Value> for Everything {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        if value == "all" { Ok(Everything::All) } else { Err(format!("{value} is not a choice: write all")) }
    }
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
    kind: String,
    name: String,
    merge: Map<String, Value>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a mapping with kind and name")]
struct Target {
    kind: String,
    name: String,
}

/// The kinds that rollouts read, and that an edit may change.
pub(crate) const EDITABLE: [Kind; 9] = [
    Kind::ClusterGroupUpgrade,
    Kind::Campaign,
    Kind::ImageBasedGroupUpgrade,
    Kind::ManagedCluster,
    Kind::Policy,
    Kind::Plugin,
    Kind::PluginRequirement,
    Kind::PluginRevocation,
    Kind::PreCachingConfig,
];

fn editable(kind: &str) -> Option<Kind> {
    EDITABLE.into_iter().find(|known| known.to_string() == kind)
}

impl TimedEdit {
    /// Whether it changes a Plugin, or an object that only plugins read.
    pub(crate) fn may_concern_plugins(&self) -> bool {
        let mut kinds = self.patch.iter().map(|patch| &patch.kind).chain(self.delete.iter().map(|target| &target.kind));
        kinds.any(|kind| editable(kind).is_none_or(|kind| kind == Kind::Plugin))
    }

    /// The ManagedCluster that it brings to the hub, if it does.
    pub(crate) fn arrival(&self, place: &Place) -> Result<Option<Value>, InputErrors> {
        let kind = Kind::ManagedCluster;
        let is_cluster = |object: &&Value| identify(object).is_some_and(|(of, _)| of == kind.group_kind());
        let Some(mut object) = self.apply.as_ref().filter(is_cluster).cloned() else { return Ok(None) };
        input::drop_nulls(&mut object);
        let Manifest { key, mut value, .. } =
            Manifest::read(kind, place.key("apply"), object, &mut vec![], &mut vec![])?;
        // A hub gives a cluster this label when it imports it.
        value["metadata"]["labels"][labels::CLUSTER_NAME] = key.name.as_str().into();
        Ok(Some(value))
    }

    fn commands(&self) -> impl Iterator<Item = (Verb, &Value)> {
        let TimedEdit { pause, resume, cancel, retry, skip, approve, freeze, unfreeze, .. } = self;
        let values = Verb::ALL.map(|verb| match verb {
            Verb::Pause => pause,
            Verb::Resume => resume,
            Verb::Cancel => cancel,
            Verb::Retry => retry,
            Verb::Skip => skip,
            Verb::Approve => approve,
            Verb::Freeze => freeze,
            Verb::Unfreeze => unfreeze,
        });
        Verb::ALL.into_iter().zip(values).filter_map(|(verb, value)| Some((verb, value.as_ref()?)))
    }

    /// The edit, written at `place`, as the world takes it.
    fn resolve(&self, place: &Place, builder: &SetupBuilder) -> Result<Edit, InputErrors> {
        let commands = self.commands().map(|(verb, value)| {
            let action = steering::read(verb, value, &place.key(verb.name()), builder)?;
            Ok(Edit::Steer(Command { action, reason: self.reason.clone().unwrap_or_default() }))
        });
        let edits = [
            self.enable.as_ref().map(|name| {
                let (kind, key) = steering::target(name, &place.key("enable"), builder)?;
                Ok(Edit::Patch(kind, key, json!({ "spec": { "enable": true } })))
            }),
            // The builder fills in the manifests, once they are final.
            self.reapply.as_ref().map(|Everything::All| Ok(Edit::Reapply(Default::default()))),
            self.relabel.as_ref().map(|relabel| relabel.resolve(&place.key("relabel"), builder)),
            self.revise.as_ref().map(|name| revise(name, &place.key("revise"), builder)),
            self.apply.as_ref().map(|object| match self.arrival(place)? {
                Some(cluster) => Ok(Edit::Create(Kind::ManagedCluster, cluster)),
                None => apply(object, &place.key("apply")),
            }),
            self.patch.as_ref().map(|patch| patch.resolve(&place.key("patch"), builder)),
            self.delete.as_ref().map(|target| target.resolve(&place.key("delete"), builder)),
        ];
        let edit = commands.chain(edits.into_iter().flatten()).exactly_one().map_err(|_| {
            let verbs = Verb::ALL.map(Verb::name).join(", ");
            place.error(format!(
                "give exactly one of {verbs}, enable, reapply, relabel, revise, apply, patch and delete"
            ))
        })??;
        if self.reason.is_some() && !matches!(edit, Edit::Steer(_)) {
            return Err(place.key("reason").error("only a command, such as pause, takes a reason").into());
        }
        Ok(edit)
    }
}

/// Adds a scenario's edits to a setup. An `enable` also lifts the scenario's own earlier `pause`.
pub(crate) fn add_edits(edits: &[(Place, TimedEdit)], builder: &mut SetupBuilder) -> Result<(), InputErrors> {
    let (mut enabled, mut first_pauses) = (vec![], BTreeMap::<(Kind, Key), TimeDelta>::new());
    for (place, written) in edits {
        let (at, edit) = (written.at.0, written.resolve(place, builder)?);
        match &edit {
            Edit::Patch(kind, key, _) if written.enable.is_some() => {
                enabled.push((builder.setup.edits.len(), (*kind, key.clone())))
            }
            Edit::Steer(command)
                if let (Verb::Pause, Some((kind, key))) = (command.verb(), command.action.target()) =>
            {
                first_pauses.entry((kind, key.clone())).and_modify(|first| *first = at.min(*first)).or_insert(at);
            }
            _ => {}
        }
        builder.setup.edits.push((at, edit));
    }
    for (index, target) in enabled.into_iter().rev() {
        let at = builder.setup.edits[index].0;
        if first_pauses.get(&target).is_some_and(|paused| *paused <= at) {
            let resume = Edit::Steer(steering::action(target, operator::Command::Resume).into());
            builder.setup.edits.insert(index + 1, (at, resume));
        }
    }
    Ok(())
}

impl Relabel {
    fn resolve(&self, place: &Place, builder: &SetupBuilder) -> Result<Edit, InputErrors> {
        let (key, _) = find(builder, Kind::ManagedCluster, &self.cluster, &place.key("cluster"))?;
        let mut changes = Map::new();
        for (label, value) in &self.set {
            let legal = labels::check_key(label).and(labels::check_value(value));
            legal.map_err(|error| place.key("set").key(label).error(error))?;
            changes.insert(label.to_string(), value.as_str().into());
        }
        changes.extend(self.remove.iter().map(|label| (label.to_string(), Value::Null)));
        if changes.is_empty() {
            return Err(place.error("changes no label: add set or remove").into());
        }
        Ok(Edit::Patch(Kind::ManagedCluster, key, json!({ "metadata": { "labels": changes } })))
    }
}

impl Patch {
    fn resolve(&self, place: &Place, builder: &SetupBuilder) -> Result<Edit, InputErrors> {
        let mut merge = Value::Object(self.merge.clone());
        let Some(kind) = editable(&self.kind) else {
            return Ok(amend_other(builder, &self.kind, &self.name, ObjectChange::Merge(merge), place)?);
        };
        let (key, object) = find(builder, kind, &self.name, &place.key("name"))?;
        if let Some(Value::String(file)) = merge.pointer_mut("/spec/source/file").filter(|_| kind == Kind::Plugin) {
            *file = place.folder().join(&file).to_string_lossy().into();
        }
        let mut patched = object.clone();
        json_patch::merge(&mut patched, &merge);
        check_patched(kind, patched, &place.key("merge"))?;
        Ok(Edit::Patch(kind, key, merge))
    }
}

impl Target {
    fn resolve(&self, place: &Place, builder: &SetupBuilder) -> Result<Edit, InputErrors> {
        Ok(match editable(&self.kind) {
            Some(kind) => Edit::Delete(kind, find(builder, kind, &self.name, &place.key("name"))?.0),
            None => amend_other(builder, &self.kind, &self.name, ObjectChange::Delete, place)?,
        })
    }
}

fn revise(name: &str, place: &Place, builder: &SetupBuilder) -> Result<Edit, InputErrors> {
    let (key, policy) = find(builder, Kind::Policy, name, place)?;
    if tranche_api::items(&policy["spec"]["policy-templates"]).is_empty() {
        return Err(place.error(format!("policy {key} has no template to revise")).into());
    }
    Ok(Edit::Revise(key, None))
}

fn apply(object: &Value, place: &Place) -> Result<Edit, InputErrors> {
    let object = input::with_namespace(whole((place.clone(), object.clone()))?);
    let (kind, key) = identify(&object).unwrap_or_default();
    if let Some(kind @ (Kind::PreCachingConfig | Kind::PluginRequirement | Kind::PluginRevocation)) = known(&kind) {
        check_patched(kind, object.clone(), place)?;
        return Ok(Edit::Create(kind, object));
    }
    if known(&kind).is_some() {
        return Err(place.key("kind").error(format!("a {} must be among the manifests", kind.kind)).into());
    }
    Ok(Edit::Other(kind, key, ObjectChange::Apply(object)))
}

/// An edit of an object that only plugins read: one of the input, one that an earlier edit applies, or one of a kind
/// that a plugin may have made.
fn amend_other(
    builder: &SetupBuilder,
    kind: &str,
    name: &str,
    change: ObjectChange,
    place: &Place,
) -> Result<Edit, InputError> {
    let applied = builder.setup.edits.iter().filter_map(|(_, edit)| match edit {
        Edit::Other(kind, key, _) => Some((kind.clone(), key.clone())),
        _ => None,
    });
    let granted = builder.plugins().flat_map(|(_, spec)| spec.grants.hub_objects).flat_map(|granted| {
        let (namespace, name) = name.split_once('/').unwrap_or(("", name));
        let key = granted.namespaces.iter().map(|it| if it == ALL_NAMESPACES { namespace } else { it });
        key.map(|namespace| (granted.kind.clone(), Key::new(namespace, name))).collect_vec()
    });
    let objects = builder.setup.outside.objects.iter().filter_map(identify).chain(applied).chain(granted).unique();
    let objects = objects.filter(|(kind, _)| known(kind).is_none()).collect_vec();
    let of_kind = objects.iter().filter(|(other, _)| other.kind == kind || other.to_string() == kind);
    let of_kind = of_kind.map(|(kind, key)| (key.clone(), kind)).collect_vec();
    if of_kind.is_empty() {
        let kinds = EDITABLE.map(|kind| kind.resource().kind);
        let kinds = kinds.iter().chain(objects.iter().map(|(kind, _)| &kind.kind)).map(Name::as_str).unique();
        return Err(place.key("kind").error(no_such("kind that can be edited", kind, kinds)));
    }
    let (key, kind) = choose(of_kind, kind, name, &place.key("name"))?;
    Ok(Edit::Other(kind.clone(), key, change))
}

pub(super) fn find<'a>(
    builder: &'a SetupBuilder,
    kind: Kind,
    name: &str,
    place: &Place,
) -> Result<(Key, &'a Value), InputError> {
    let created = builder.setup.edits.iter().filter_map(|(_, edit)| match edit {
        Edit::Create(kind, object) => Some((kind, object)),
        _ => None,
    });
    let objects = builder.setup.objects.iter().map(|(kind, object)| (kind, object)).chain(created);
    let objects = objects.filter(|(other, _)| **other == kind).unique_by(|(_, object)| key_of(object));
    choose(objects.map(|(_, object)| (key_of(object), object)).collect(), &kind.to_string(), name, place)
}

/// The object that `NAME` or `NAMESPACE/NAME` means.
fn choose<T: Clone>(objects: Vec<(Key, T)>, kind: &str, name: &str, place: &Place) -> Result<(Key, T), InputError> {
    match objects.iter().filter(|(key, _)| key.name == name || key.to_string() == name).at_most_one() {
        Ok(Some(found)) => Ok(found.clone()),
        Ok(None) => Err(place.error(no_such(kind, name, objects.iter().map(|(key, _)| key.name.as_str())))),
        Err(several) => {
            let keys = several.map(|(key, _)| key).join(" or ");
            Err(place.error(format!("{name:?} is in several namespaces: write {keys}")))
        }
    }
}
