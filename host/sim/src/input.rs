//! Reads manifests as users keep them.

mod campaigns;
mod folder;
mod generators;
pub(crate) mod limits;
mod live;
mod manifest;
mod mistyped;
mod others;
mod place;
pub mod saved;
mod schema;
mod selectors;
mod source;
mod tree;
mod yaml;

use std::fmt::{self, Display};

use indexmap::IndexMap;
use itertools::Itertools;
use serde::Serialize;
use serde_json::Value;
use tranche_api::{Key, Kind, Name, labels, steering::Verb};

pub(crate) use campaigns::{RunningCampaign, hop_specs};
pub(crate) use generators::empty_templates;
pub(crate) use live::Live;
pub use live::RolloutFilter;
pub(crate) use manifest::{Manifest, check_patched};
pub(crate) use others::{is_secret_or_config_map, with_namespace};
pub use place::Place;
pub(crate) use schema::drop_nulls;
pub use source::Source;

use crate::text::count;
use others::Other;
use tree::Tree;
use yaml::Document;

/// Something wrong with the input, and where.
#[derive(Clone, Debug, PartialEq, Eq, Hash, thiserror::Error)]
#[error("{place}: {message}")]
pub struct InputError {
    place: String,
    message: String,
}

impl InputError {
    pub(crate) fn new(place: impl Display, message: impl Display) -> InputError {
        InputError { place: place.to_string(), message: message.to_string() }
    }
}

/// All that was found wrong with the input.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct InputErrors(pub Vec<InputError>);

impl From<InputError> for InputErrors {
    fn from(fault: InputError) -> Self {
        InputErrors(vec![fault])
    }
}

impl Display for InputErrors {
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
    /// In the order that they were written.
    manifests: IndexMap<(Kind, Key), Manifest>,
    /// What generators would make. A manifest of the same name stands in for it.
    generated: IndexMap<(Kind, Key), Manifest>,
    /// The generated policies whose wave is in files that are not at hand.
    pub(crate) unknown_waves: Vec<Key>,
    /// Where something was passed over that may define an object of that kind.
    unread: Vec<(Kind, String)>,
    /// The selectors that do not say what was meant. They do not keep the rest from being linted.
    pub(crate) errors: Vec<InputError>,
    pub(crate) scenarios: Vec<(Place, Value)>,
    pub(crate) remarks: Remarks,
    /// The documents that may have been meant to play, and why they do not.
    pub(crate) skipped: Vec<InputError>,
    /// What came from a real hub, if anything did.
    pub(crate) live: Option<Live>,
    pub(crate) saved_policies: crate::world::SavedPolicies,
    namespace: Option<Name>,
    others: Vec<Other>,
    faults: Vec<InputError>,
}

const READ: [Kind; 16] = [
    Kind::Campaign,
    Kind::ClusterGroupUpgrade,
    Kind::ImageBasedGroupUpgrade,
    Kind::Plugin,
    Kind::PluginRequirement,
    Kind::PluginRevocation,
    Kind::ManagedCluster,
    Kind::ManagedClusterSet,
    Kind::ManagedClusterSetBinding,
    Kind::Policy,
    Kind::PolicySet,
    Kind::ManifestWorkReplicaSet,
    Kind::PreCachingConfig,
    Kind::Placement,
    Kind::PlacementRule,
    Kind::PlacementBinding,
];

/// The kinds that are read as manifests.
fn read_kinds() -> impl Iterator<Item = Kind> {
    READ.into_iter().chain(Verb::ALL.map(Kind::Request))
}

impl Input {
    /// Reads every document of every source, and reports all the faults together.
    pub fn read(sources: impl IntoIterator<Item = Source>) -> Result<Input, InputErrors> {
        Input::read_in(None, sources)
    }

    /// The same, with a namespace for the objects of rollouts that name none.
    pub fn read_in(namespace: Option<Name>, sources: impl IntoIterator<Item = Source>) -> Result<Input, InputErrors> {
        let mut input = Input { namespace, ..Input::default() };
        let mut no_manifests = vec![];
        for source in sources {
            let name = source.name.clone();
            match input.add_source(source) {
                Ok(has_objects) => no_manifests.extend((!has_objects).then_some(name)),
                Err(fault) => input.faults.push(fault),
            }
        }
        if !no_manifests.is_empty() {
            let files = count(no_manifests.len(), "file");
            input.remarks.notes.push(format!("passed over {files} with no manifest: {}", no_manifests.join(", ")));
        }
        if input.faults.is_empty() { Ok(input) } else { Err(InputErrors(input.faults)) }
    }

    /// The objects of one kind, in the order that they were written, and then those that generators make.
    pub(crate) fn all(&self, kind: Kind) -> impl Iterator<Item = &Manifest> {
        let given = self.manifests.iter().filter(move |((other, _), _)| *other == kind);
        given.map(|(_, manifest)| manifest).chain(self.generated(kind))
    }

    /// Those of them that only a generator gives.
    pub(crate) fn generated(&self, kind: Kind) -> impl Iterator<Item = &Manifest> {
        let only = self.generated.iter().filter(move |(id, _)| id.0 == kind && !self.manifests.contains_key(*id));
        only.map(|(_, manifest)| manifest)
    }

    pub(crate) fn get(&self, kind: Kind, key: &Key) -> Option<&Manifest> {
        let id = (kind, key.clone());
        self.manifests.get(&id).or(self.generated.get(&id))
    }

    /// Returns false for a file of a folder that holds only other data, such as a chart's values.
    fn add_source(&mut self, source: Source) -> Result<bool, InputError> {
        let (documents, warning) = match yaml::parse_manifests(&source) {
            Ok(parsed) => parsed,
            Err(error) => return self.pass_over_file(&source, error).map(|()| true),
        };
        let may_be_data = source.is_from_folder && !folder::seems_to_hold_rollout(source.text());
        let mut objects = objects(placed(source, documents)).peekable();
        let data = objects.peeking_take_while(|(_, value)| may_be_data && !folder::is_object(value)).collect_vec();
        if !data.is_empty() && objects.peek().is_none() {
            return Ok(false);
        }
        self.remarks.warnings.extend(warning.map(|warning| warning.to_string()));
        data.into_iter().chain(objects).for_each(|(place, object)| self.add(place, object));
        Ok(true)
    }

    fn add(&mut self, place: Place, value: Value) {
        let Some(kind) = value["kind"].as_str().map(str::to_owned) else {
            return self.skip(&place, "it has no kind");
        };
        let group =
            value["apiVersion"].as_str().map(|version| version.split('/').next().unwrap_or_default().to_owned());
        let is_in = |other: &str| group.as_ref().is_none_or(|group| group == other);
        // Others have a Policy or a Plugin too, but nobody else has a ClusterGroupUpgrade.
        let known = read_kinds().find(|known| {
            let resource = known.resource();
            resource.kind == kind && (is_in(&resource.group) || *known == Kind::ClusterGroupUpgrade)
        });
        if known == Some(Kind::Policy) && self.saved_policies.keep(&value) {
            return;
        }
        let has_label = |label: &str| value["metadata"]["labels"].get(label).is_some();
        match known {
            Some(Kind::Policy) if has_label(labels::ROOT_POLICY) => self.ignore(place, "child Policy".into()),
            Some(Kind::Policy | Kind::Placement | Kind::PlacementRule | Kind::PlacementBinding)
                if has_label(labels::OWNER) =>
            {
                self.ignore(place, format!("{kind} of an earlier rollout"));
            }
            Some(_) if is_an_upgrades(&value) => self.ignore(place, format!("{kind} of an ImageBasedGroupUpgrade")),
            Some(Kind::ClusterGroupUpgrade | Kind::ImageBasedGroupUpgrade) if has_label(labels::CAMPAIGN) => {
                self.ignore(place, format!("{kind} of a Campaign"));
            }
            Some(known) => self.add_manifest(known, place, value),
            None if kind == "Scenario" && is_in("tranche.dev") => self.scenarios.push((place, value)),
            None if self.add_generator(group.as_deref().unwrap_or_default(), &kind, &place, &value) => {}
            None => match mistyped::check(&place, group.as_deref(), &kind) {
                Ok(()) => self.others.push(Other::new(place, kind, value)),
                Err(fault) => self.faults.push(fault),
            },
        }
    }

    fn add_manifest(&mut self, kind: Kind, place: Place, mut value: Value) {
        if self.pass_over_object(kind, &place, &value) {
            return;
        }
        // A running campaign would take any change of its policies' or templates' text for an edit.
        if place.is_in_file() || !matches!(kind, Kind::Policy | Kind::ManifestWorkReplicaSet) {
            drop_nulls(&mut value);
        } else if let Some(metadata) = value.get_mut("metadata") {
            drop_nulls(metadata);
        }
        if let (Some(namespace), Some(Value::Object(metadata))) = (&self.namespace, value.get_mut("metadata")) {
            metadata.entry("namespace").or_insert(namespace.as_str().into());
        }
        match Manifest::read(kind, place, value, &mut self.remarks.warnings, &mut self.errors) {
            Ok(manifest) => self.keep(kind, manifest),
            Err(faults) => self.faults.extend(faults.0),
        }
    }

    /// Of two objects with one name the later counts, as it would after `kubectl apply`.
    fn keep(&mut self, kind: Kind, manifest: Manifest) {
        let id = (kind, manifest.key.clone());
        if let Some(earlier) = self.manifests.get(&id).filter(|earlier| earlier.value != manifest.value) {
            let message = format!("{kind} {} replaces the different one at {}", manifest.key, earlier.place);
            self.warn(&manifest.place, message);
        }
        self.manifests.insert(id, manifest);
    }

    fn skip(&mut self, place: &Place, why: &str) {
        let fault = place.error(format!("skipped: {why}"));
        self.remarks.warnings.push(fault.to_string());
        self.skipped.push(fault);
    }

    /// Passes over an object that the simulated hub makes for itself.
    fn ignore(&mut self, place: Place, noun: String) {
        self.others.push(Other { place, noun, object: None });
    }

    fn warn(&mut self, place: &Place, message: impl Display) {
        self.remarks.warnings.push(place.error(message).to_string());
    }
}

/// Whether an ImageBasedGroupUpgrade made this. Played from its start, it makes it again.
fn is_an_upgrades(object: &Value) -> bool {
    object["metadata"]["ownerReferences"][0]["kind"] == "ImageBasedGroupUpgrade"
}

/// Each object of a source, on its own or in a list, with its place.
pub(crate) fn objects_in(source: Source) -> Result<impl Iterator<Item = (Place, Value)>, InputError> {
    let (documents, _) = yaml::parse_manifests(&source).map_err(|error| error.fault)?;
    Ok(objects(placed(source, documents)))
}

fn objects(documents: Vec<(Place, Document)>) -> impl Iterator<Item = (Place, Value)> {
    documents.into_iter().flat_map(|(place, Document { fields, items })| {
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
    })
}

/// Each document of a source that is not empty, with its place.
pub(crate) fn documents(source: Source) -> Result<Vec<(Place, Value)>, InputError> {
    let documents = yaml::parse(&source)?;
    Ok(placed(source, documents).into_iter().map(|(place, Tree(value))| (place, value)).collect())
}

fn placed<T>(source: Source, documents: Vec<T>) -> Vec<(Place, T)> {
    let file = place::File::new(source);
    documents.into_iter().enumerate().map(|(index, document)| (Place::document(&file, index), document)).collect()
}
