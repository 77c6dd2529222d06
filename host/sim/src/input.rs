//! Reads manifests as users keep them.

mod manifest;
mod place;
mod schema;
mod source;
mod yaml;

use std::{
    collections::BTreeMap,
    fmt::{self, Display},
};

use indexmap::IndexMap;
use itertools::Itertools;
use serde::Serialize;
use serde_json::Value;
use tranche_api::{Key, Kind, labels};

pub(crate) use manifest::{Manifest, check_patched};
pub(crate) use place::Place;
pub(crate) use schema::drop_nulls;
pub use source::Source;

use crate::words::{count, some};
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
    /// How many objects of each kind play no part.
    ignored: BTreeMap<String, usize>,
    faults: Vec<Fault>,
}

/// Where OCM keeps the kinds that say which clusters a policy is bound to, besides [`Kind`]'s.
const PLACEMENT_RULE: (&str, &str) = ("apps.open-cluster-management.io", "PlacementRule");
const READ: [(Kind, &str); 6] = [
    (Kind::ClusterGroupUpgrade, "ClusterGroupUpgrade"),
    (Kind::Plugin, "Plugin"),
    (Kind::ManagedCluster, "ManagedCluster"),
    (Kind::Policy, "Policy"),
    (Kind::Placement, "Placement"),
    (Kind::PlacementBinding, "PlacementBinding"),
];
/// TALM's other kinds.
const NOT_PLAYED: [&str; 2] = ["ImageBasedGroupUpgrade", "PreCachingConfig"];

impl Input {
    /// Reads every document of every source, and reports all the faults together.
    pub fn read(sources: impl IntoIterator<Item = Source>) -> Result<Input, Faults> {
        let mut input = Input::default();
        for source in sources {
            match documents::<Document>(source) {
                Ok(documents) => {
                    documents.into_iter().for_each(|(place, document)| input.add_document(place, document))
                }
                Err(fault) => input.faults.push(fault),
            }
        }
        if !input.faults.is_empty() {
            return Err(Faults(input.faults));
        }
        input.sum_up();
        Ok(input)
    }

    /// The objects of one kind, in the order that they were written.
    pub(crate) fn all(&self, kind: impl Display) -> impl Iterator<Item = &Manifest> {
        let kind = kind.to_string();
        self.manifests.iter().filter(move |((other, _), _)| *other == kind).map(|(_, manifest)| manifest)
    }

    fn add_document(&mut self, place: Place, Document { fields, items }: Document) {
        let list = Value::Object(fields);
        let Some(items) = items else { return self.add(place, list) };
        let items_place =
            if list.as_object().is_some_and(|fields| fields.is_empty()) { place } else { place.key("items") };
        // The API server leaves the kind off the items of a typed list.
        let item_kind =
            list["kind"].as_str().and_then(|kind| kind.strip_suffix("List")).filter(|kind| !kind.is_empty());
        for (index, item) in items.into_iter().enumerate() {
            let mut item: Value = serde_json::from_str(&item).unwrap_or_default();
            if let (Some(fields), Some(kind)) = (item.as_object_mut(), item_kind) {
                fields.entry("kind").or_insert(kind.into());
                fields.entry("apiVersion").or_insert(list["apiVersion"].clone());
            }
            self.add(items_place.index(index).into_object(), item);
        }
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
            Some((Kind::Policy, _)) if has_label(labels::ROOT_POLICY) => self.ignore("child Policy"),
            Some((Kind::Policy | Kind::Placement | Kind::PlacementBinding, name)) if has_label(labels::OWNER) => {
                self.ignore(&format!("{name} of an earlier rollout"));
            }
            Some((known, name)) => {
                drop_nulls(&mut value);
                match Manifest::read(known, place, value, &mut self.remarks.warnings) {
                    Ok(manifest) => self.keep(name, manifest),
                    Err(faults) => self.faults.extend(faults.0),
                }
            }
            None if is(("tranche.dev", "Scenario")) => self.scenarios.push((place, value)),
            None if NOT_PLAYED.contains(&kind.as_str()) => {
                self.skip(&place, &format!("Tranche cannot play the kind {kind} yet"));
            }
            None if kind.ends_with("List") && value.get("metadata").is_none_or(|meta| meta.get("name").is_none()) => {}
            None => self.ignore(&kind),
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

    fn ignore(&mut self, kind: &str) {
        *self.ignored.entry(kind.into()).or_default() += 1;
    }

    fn warn(&mut self, place: &Place, message: impl Display) {
        self.remarks.warnings.push(place.fault(message).to_string());
    }

    fn sum_up(&mut self) {
        if !self.ignored.is_empty() {
            let kinds = some(self.ignored.iter().map(|(kind, number)| format!("{number} {kind}")));
            let objects = count(self.ignored.values().sum(), "object");
            self.remarks.notes.push(format!("ignored {objects} that no rollout reads: {kinds}"));
        }
    }
}

/// Each document of a source that is not empty, with its place.
pub(crate) fn documents<T: serde::de::DeserializeOwned>(source: Source) -> Result<Vec<(Place, T)>, Fault> {
    let documents = yaml::parse(&source)?;
    let file = place::File::new(source);
    Ok(documents.into_iter().enumerate().map(|(index, document)| (Place::document(&file, index), document)).collect())
}
