//! What to ask a plugin, from flags or from a file.

use std::path::PathBuf;

use itertools::Itertools;
use serde::{Deserialize, Deserializer, de::Error};
use serde_json::{Map, Value};
use strum::VariantArray;
use tranche_api::{Name, Time};
use tranche_core::hook::{Outcome, Point};

/// One question to a plugin, and the world in which it is asked.
#[derive(Clone, Debug, Deserialize)]
#[serde(
    deny_unknown_fields,
    rename_all = "camelCase",
    expecting = "a case: a mapping with keys such as point and manifests"
)]
pub struct Case {
    /// The point at which it is asked.
    #[serde(deserialize_with = "point")]
    pub point: Point,
    /// Files and folders of manifests.
    #[serde(default)]
    pub manifests: Vec<PathBuf>,
    /// The rollout's clusters; by default those that it selects.
    #[serde(default)]
    pub clusters: Vec<Name>,
    /// Settings in place of the Plugin's.
    #[serde(default)]
    pub settings: Map<String, Value>,
    /// What the plugin last asked to keep, for each subject.
    #[serde(default)]
    pub state: Option<String>,
    /// What it last asked to keep for the rollout itself, which every hook can read.
    #[serde(default)]
    pub rollout_state: Option<String>,
    /// Whether the subjects' state is from an earlier attempt.
    #[serde(default)]
    pub inherited: bool,
    /// The hub objects that have been made for each subject, with their status.
    #[serde(default)]
    pub objects: Vec<Value>,
    /// How each subject ended, at a closing point; by default it completed.
    #[serde(default, deserialize_with = "outcome")]
    pub outcome: Option<Outcome>,
    /// The time; by default the scenario's start.
    #[serde(default)]
    pub now: Option<Time>,
    /// How far the rollout has come.
    #[serde(default)]
    pub progress: Counts,
    /// How the clusters that have started have fared. The others wait.
    #[serde(default)]
    pub results: Results,
}

impl Case {
    /// There is no plan until the clusters have been selected.
    pub(crate) fn has_plan(&self) -> bool {
        !matches!(self.point, Point::Validate | Point::Select | Point::Inspect)
    }
}

/// The clusters that have started, by how they stand.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
#[allow(missing_docs, reason = "each has the clusters that this field of `Progress` counts")]
pub struct Results {
    pub in_flight: Vec<Name>,
    pub complete: Vec<Name>,
    pub timed_out: Vec<Name>,
    pub failed: Vec<Name>,
}

impl Results {
    pub(crate) fn clusters(&self) -> impl Iterator<Item = &Name> {
        [&self.in_flight, &self.complete, &self.timed_out, &self.failed].into_iter().flatten()
    }
}

/// The parts of a rollout's progress that its manifest does not tell.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
#[allow(missing_docs, reason = "each is that field of `Progress`")]
pub struct Counts {
    pub in_flight: u32,
    pub complete: u32,
    pub timed_out: u32,
    pub failed: u32,
    pub batch: u32,
    pub batches: u32,
    pub batch_deadline: Option<Time>,
    pub deadline: Option<Time>,
    pub released_at: Option<Time>,
}

/// The point of that name.
pub fn parse_point(name: &str) -> Result<Point, String> {
    named(name, "point", Point::name)
}

/// The outcome of that name.
pub fn parse_outcome(name: &str) -> Result<Outcome, String> {
    named(name, "outcome", Outcome::name)
}

fn named<T: Copy + VariantArray>(name: &str, what: &str, name_of: fn(T) -> &'static str) -> Result<T, String> {
    let all = T::VARIANTS.iter().copied();
    let found = all.clone().find(|known| name_of(*known) == name);
    found.ok_or_else(|| format!("{name:?} is no {what}: use one of {}", all.map(name_of).join(", ")))
}

fn point<'de, D: Deserializer<'de>>(text: D) -> Result<Point, D::Error> {
    parse_point(&String::deserialize(text)?).map_err(Error::custom)
}

fn outcome<'de, D: Deserializer<'de>>(text: D) -> Result<Option<Outcome>, D::Error> {
    parse_outcome(&String::deserialize(text)?).map(Some).map_err(Error::custom)
}
