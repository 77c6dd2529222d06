//! Passes over the files of a folder that are no manifests, such as Helm templates and their values.

use itertools::Itertools;
use serde_json::Value;
use tranche_api::{Kind, labels};

use super::{Input, InputError, Place, Source, yaml::Unreadable};

const ROLLOUTS: [&str; 3] = ["ClusterGroupUpgrade", "ImageBasedGroupUpgrade", "Campaign"];

/// The kinds from which a hub comes to hold objects of each kind that a rollout names.
const MADE_FROM: [(Kind, &[&str]); 2] = [
    (Kind::Policy, &["Policy", "PolicyGenTemplate", "PolicyGenerator"]),
    (Kind::ManagedCluster, &["ManagedCluster", "SiteConfig", "ClusterInstance"]),
];

impl Input {
    /// Passes over a file of a folder that is not YAML, unless a run without it could pass for a success.
    pub(super) fn pass_over_file(&mut self, source: &Source, error: Unreadable) -> Result<(), InputError> {
        let text = source.text();
        if !source.is_from_folder || error.is_past_limit || seems_to_hold_rollout(text) {
            return Err(error.fault);
        }
        let InputError { place, message } = error.fault;
        if is_template(text) {
            self.remarks.notes.push(format!("{place}: passed over, since it seems to be a template"));
        } else {
            self.remarks.warnings.push(format!("{place}: passed over, since it {message}"));
        }
        let held = MADE_FROM.iter().filter(|(_, kinds)| has_field(text, "kind", kinds));
        self.unread.extend(held.map(|(kind, _)| (*kind, source.name.clone())));
        Ok(())
    }

    /// Passes over an object of a folder that is YAML, but is yet to be filled in. Returns whether it did.
    pub(super) fn pass_over_object(&mut self, kind: Kind, place: &Place, object: &Value) -> bool {
        if !place.is_from_folder() || decides_a_rollout(object) {
            return false;
        }
        if has_placeholder(object) {
            self.remarks.notes.push(format!("{place}: passed over, since it seems to be a template"));
            self.unread.push((kind, place.to_string()));
            return true;
        }
        let names = ["namespace", "name"].into_iter().filter_map(|field| object["metadata"][field].as_str());
        self.pass_over_illegal_name(kind, place, names.filter(|name| !name.is_empty()))
    }

    /// Passes over an object whose name or namespace no hub would take, as in a sample for version `4-Y-Z`.
    /// Returns whether it did.
    pub(super) fn pass_over_illegal_name<'a>(
        &mut self,
        kind: Kind,
        place: &Place,
        names: impl IntoIterator<Item = &'a str>,
    ) -> bool {
        let Some(name) = names.into_iter().find(|name| !labels::is_subdomain(name)) else { return false };
        self.warn(place, format!("a {kind} is passed over, since {name:?} is not a legal name or namespace"));
        self.unread.push((kind, place.to_string()));
        true
    }

    /// Where something that was passed over may define an object of this kind.
    pub(crate) fn passed_over(&self, kind: Kind) -> impl Iterator<Item = &String> {
        self.unread.iter().filter(move |(other, _)| *other == kind).map(|(_, place)| place).unique()
    }
}

/// Whether a document was meant as an object, even if it lacks some part of one.
pub(super) fn is_object(document: &Value) -> bool {
    let has = |field| document.get(field).is_some();
    has("metadata") || has("spec") || (has("apiVersion") && has("kind")) || decides_a_rollout(document)
}

fn decides_a_rollout(object: &Value) -> bool {
    ROLLOUTS.iter().chain(&["Plugin", "Scenario"]).any(|kind| object["kind"] == *kind)
}

/// Whether an object's name, namespace or labels are left to Helm, Jinja, `envsubst` or the reader.
fn has_placeholder(object: &Value) -> bool {
    let fields = ["name", "namespace", "labels"].map(|field| object["metadata"][field].to_string());
    fields.iter().any(|text| is_template(text) || text.contains(['$', '<']))
}

fn is_template(text: &str) -> bool {
    text.contains("{{") || text.contains("{%")
}

/// Plugins and scenarios count too, since they decide how a rollout goes.
pub(super) fn seems_to_hold_rollout(text: &str) -> bool {
    has_field(text, "kind", &ROLLOUTS) || has_field(text, "apiVersion", &["tranche.dev"])
}

/// Whether, outside comments, the word `key` is followed by one of these words.
fn has_field(text: &str, key: &str, values: &[&str]) -> bool {
    let lines = text.lines().filter_map(|line| line.split('#').next());
    let words = lines.flat_map(|line| line.split(|letter: char| !letter.is_alphanumeric() && letter != '.'));
    words
        .filter(|word| !word.is_empty())
        .tuple_windows()
        .any(|(first, second)| first == key && values.contains(&second))
}
