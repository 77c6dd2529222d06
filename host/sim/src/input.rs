//! Reads manifests as users keep them.

pub(crate) mod limits;
mod live;
mod manifest;
mod mistyped;
mod others;
mod place;
pub mod saved;
mod schema;
mod source;
mod tree;
mod yaml;

use std::fmt::{self, Display};

use indexmap::IndexMap;
use itertools::Itertools;
use serde::Serialize;
use serde_json::Value;
use tranche_api::{Key, Kind, Name, labels};

pub use live::Choice;
pub(crate) use live::{Live, set_binding};
pub(crate) use manifest::{Manifest, check_patched};
pub(crate) use others::{is_vault_kind, with_namespace};
pub(crate) use place::Place;
pub(crate) use schema::drop_nulls;
pub use source::Source;

use others::Other;
use tree::Tree;
use yaml::Document;

/// Something wrong with the input, and where.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{place}: {message}")]
pub struct Fault {
    place: String,
    message: String,
}

impl Fault {
    pub(crate) fn new(place: impl Display, message: impl Display) -> Fault {
        Fault { place: place.to_string(), message: message.to_string() }
    }
}

/// All that was found wrong with the input.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct Faults(pub Vec<Fault>);

impl From<Fault> for Faults {
    fn from(fault: Fault) -> Self {
        Faults(vec![fault])
    }
}

impl Display for Faults {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().format("\n").fmt(f)
    }
}

/// What the user should know about how the input was taken.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Remarks {
    /// What is probably a mistake.
    pub warnings: Vec<String>,
    /// What was assumed, made up or passed over.
    pub notes: Vec<String>,
}

/// What a set of files holds.
#[derive(Default)]
pub struct Input {
    /// By kind, as manifests spell it, and key; in the order that they were written.
    manifests: IndexMap<(&'static str, Key), Manifest>,
    pub(crate) scenarios: Vec<(Place, Value)>,
    pub(crate) remarks: Remarks,
    /// The documents that may have been meant to play, and why they do not.
    pub(crate) skipped: Vec<Fault>,
    /// What came from a real hub, if anything did.
    pub(crate) live: Option<Live>,
    namespace: Option<Name>,
    others: Vec<Other>,
    faults: Vec<Fault>,
}

/// Where OCM keeps the kinds that say which clusters a policy is bound to, besides [`Kind`]'s.
const PLACEMENT_RULE: (&str, &str) = ("apps.open-cluster-management.io", "PlacementRule");
const READ: [(Kind, &str); 9] = [
    (Kind::ClusterGroupUpgrade, "ClusterGroupUpgrade"),
    (Kind::ImageBasedGroupUpgrade, "ImageBasedGroupUpgrade"),
    (Kind::Plugin, "Plugin"),
    (Kind::ManagedCluster, "ManagedCluster"),
    (Kind::Policy, "Policy"),
    (Kind::ManifestWorkReplicaSet, "ManifestWorkReplicaSet"),
    (Kind::PreCachingConfig, "PreCachingConfig"),
    (Kind::Placement, "Placement"),
    (Kind::PlacementBinding, "PlacementBinding"),
];

impl Input {
    /// Reads every document of every source, and reports all the faults together.
    pub fn read(sources: impl IntoIterator<Item = Source>) -> Result<Input, Faults> {
        Input::read_in(None, sources)
    }

    /// The same, with a namespace for the objects of rollouts that name none.
    pub fn read_in(namespace: Option<Name>, sources: impl IntoIterator<Item = Source>) -> Result<Input, Faults> {
        let mut input = Input { namespace, ..Input::default() };
        for source in sources {
            match objects_in(source) {
                Ok(objects) => objects.for_each(|(place, object)| input.add(place, object)),
                Err(fault) => input.faults.push(fault),
            }
        }
        if input.faults.is_empty() { Ok(input) } else { Err(Faults(input.faults)) }
    }

    /// The objects of one kind, in the order that they were written.
    pub(crate) fn all(&self, kind: impl Display) -> impl Iterator<Item = &Manifest> {
        let kind = kind.to_string();
        self.manifests.iter().filter(move |((other, _), _)| *other == kind).map(|(_, manifest)| manifest)
    }

    fn add(&mut self, place: Place, mut value: Value) {
        let Some(kind) = value["kind"].as_str().map(str::to_owned) else {
            return self.skip(&place, "it has no kind");
        };
        let group =
            value["apiVersion"].as_str().map(|version| version.split('/').next().unwrap_or_default().to_owned());
        let is = |(other_group, other): (&str, &str)| kind == other && group.as_ref().is_none_or(|g| g == other_group);
        // Others have a Policy or a Plugin too, but nobody else has a ClusterGroupUpgrade.
        let known = READ.into_iter().find(|(known, name)| {
            is((&known.resource().group, name)) || (*known == Kind::ClusterGroupUpgrade && kind == *name)
        });
        let has_label = |label: &str| value["metadata"]["labels"].get(label).is_some();
        match known.or(is(PLACEMENT_RULE).then_some((Kind::Placement, PLACEMENT_RULE.1))) {
            Some((Kind::Policy, _)) if has_label(labels::ROOT_POLICY) => self.ignore(place, "child Policy".into()),
            Some((Kind::Policy | Kind::Placement | Kind::PlacementBinding, name)) if has_label(labels::OWNER) => {
                self.ignore(place, format!("{name} of an earlier rollout"));
            }
            Some((_, name)) if is_an_upgrades(&value) => {
                self.ignore(place, format!("{name} of an ImageBasedGroupUpgrade"));
            }
            Some((known, name)) => {
                drop_nulls(&mut value);
                if let (Some(namespace), Some(Value::Object(metadata))) = (&self.namespace, value.get_mut("metadata")) {
                    metadata.entry("namespace").or_insert(namespace.as_str().into());
                }
                match Manifest::read(known, place, value, &mut self.remarks.warnings) {
                    Ok(manifest) => self.keep(name, manifest),
                    Err(faults) => self.faults.extend(faults.0),
                }
            }
            None if is(("tranche.dev", "Scenario")) => self.scenarios.push((place, value)),
            None => match mistyped::check(&place, group.as_deref(), &kind) {
                Ok(()) => self.others.push(Other::new(place, kind, value)),
                Err(fault) => self.faults.push(fault),
            },
        }
    }

    /// Of two objects with one name the later counts, as it would after `kubectl apply`.
    fn keep(&mut self, kind: &'static str, manifest: Manifest) {
        let id = (kind, manifest.key.clone());
        if let Some(earlier) = self.manifests.get(&id).filter(|earlier| earlier.value != manifest.value) {
            let message = format!("{kind} {} replaces the different one at {}", manifest.key, earlier.place);
            self.warn(&manifest.place, message);
        }
        self.manifests.insert(id, manifest);
    }

    fn skip(&mut self, place: &Place, why: &str) {
        let fault = place.fault(format!("skipped: {why}"));
        self.remarks.warnings.push(fault.to_string());
        self.skipped.push(fault);
    }

    /// Passes over an object that the simulated hub makes for itself.
    fn ignore(&mut self, place: Place, noun: String) {
        self.others.push(Other { place, noun, object: None });
    }

    fn warn(&mut self, place: &Place, message: impl Display) {
        self.remarks.warnings.push(place.fault(message).to_string());
    }
}

/// Whether an ImageBasedGroupUpgrade made this. Played from its start, it makes it again.
fn is_an_upgrades(object: &Value) -> bool {
    object["metadata"]["ownerReferences"][0]["kind"] == "ImageBasedGroupUpgrade"
}

/// Each object of a source, on its own or in a list, with its place.
pub(crate) fn objects_in(source: Source) -> Result<impl Iterator<Item = (Place, Value)>, Fault> {
    Ok(placed(source)?.into_iter().flat_map(|(place, Document { fields, items })| {
        let items_place = if fields.is_empty() { place.clone() } else { place.key("items") };
        let list = Value::Object(fields);
        let item_kind = list["kind"].as_str().and_then(|kind| kind.strip_suffix("List")).map(str::to_owned);
        let is_list = items.is_some() || (item_kind.is_some() && list["metadata"].get("name").is_none());
        let version = list["apiVersion"].clone();
        let items = items.into_iter().flatten().enumerate().map(move |(index, item)| {
            let mut item: Value = serde_json::from_str(&item).unwrap_or_default();
            // The API server leaves the kind off the items of a typed list.
            if let (Some(fields), Some(kind)) = (item.as_object_mut(), item_kind.as_ref().filter(|it| !it.is_empty())) {
                fields.entry("kind").or_insert(kind.as_str().into());
                fields.entry("apiVersion").or_insert(version.clone());
            }
            (items_place.index(index).into_object(), item)
        });
        (!is_list).then_some((place, list)).into_iter().chain(items)
    }))
}

/// Each document of a source that is not empty, with its place.
pub(crate) fn documents(source: Source) -> Result<Vec<(Place, Value)>, Fault> {
    Ok(placed(source)?.into_iter().map(|(place, Tree(value))| (place, value)).collect())
}

fn placed<T: serde::de::DeserializeOwned>(source: Source) -> Result<Vec<(Place, T)>, Fault> {
    let documents = yaml::parse(&source)?;
    let file = place::File::new(source);
    Ok(documents.into_iter().enumerate().map(|(index, document)| (Place::document(&file, index), document)).collect())
}
