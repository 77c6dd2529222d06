//! How sites behave and what users do during a simulation, from a file or from flags.

mod edits;
mod sites;
mod time;

use serde::{Deserialize, de::IgnoredAny};
use serde_json::Value;
use tranche_api::Time;

pub use sites::Rule;
pub use time::Span;

use crate::input::{self, Fault, Input, Place, Source};
use edits::TimedEdit;

/// The most clusters that are made up.
pub const MAX_CLUSTERS: usize = 100_000;

/// What a simulation assumes beyond the manifests.
#[derive(Default)]
pub struct Scenario {
    /// Decides all that is left to chance.
    pub seed: Option<u64>,
    /// What the clock reads at 0:00.
    pub start: Option<Time>,
    /// How many clusters to make up for selectors.
    pub clusters: Option<usize>,
    /// How sites behave. A later rule overrides an earlier one.
    pub rules: Vec<Rule>,
    pub(crate) edits: Vec<(Place, TimedEdit)>,
}

/// A scenario as it is written.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a scenario: a mapping with keys such as takes, sites and edits")]
struct File {
    #[serde(rename = "apiVersion")]
    _version: Option<IgnoredAny>,
    #[serde(rename = "kind")]
    _kind: Option<OwnKind>,
    #[serde(rename = "metadata")]
    _metadata: Option<IgnoredAny>,
    seed: Option<Whole>,
    start: Option<String>,
    clusters: Option<Whole>,
    takes: Option<Span>,
    sites: Option<Vec<Value>>,
    edits: Option<Vec<Value>>,
}

/// A whole number, refused in a user's words where serde would ask for a `u64`.
#[derive(Deserialize)]
#[serde(try_from = "Value")]
struct Whole(u64);

impl TryFrom<Value> for Whole {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        value.as_u64().map(Whole).ok_or(format!("{value} is not a whole number: write digits only, without quotes"))
    }
}

#[derive(Deserialize)]
enum OwnKind {
    Scenario,
}

impl Scenario {
    /// The scenario in a file of its own, which need not give its `kind`.
    pub fn read(source: Source) -> Result<Scenario, Fault> {
        let empty = Fault::new(&source.name, "holds no scenario: it is empty");
        let documents = input::documents(source)?;
        if documents.is_empty() { Err(empty) } else { Scenario::only(&documents) }
    }

    /// The scenario among the manifests, or the default one.
    pub fn among(input: &Input) -> Result<Scenario, Fault> {
        Scenario::only(&input.scenarios)
    }

    fn only(found: &[(Place, Value)]) -> Result<Scenario, Fault> {
        let Some((place, value)) = found.first() else { return Ok(Scenario::default()) };
        if let Some((second, _)) = found.iter().find(|(_, other)| other != value) {
            return Err(
                second.fault(format!("a second scenario, after {place}: name a file with just one in --scenario"))
            );
        }
        let file: File = place.parse(value)?;
        let (seed, clusters) = (file.seed.map(|seed| seed.0), file.clusters.map(|clusters| clusters.0 as usize));
        if let Some(clusters) = clusters.filter(|clusters| !(1..=MAX_CLUSTERS).contains(clusters)) {
            return Err(place.key("clusters").fault(format!("{clusters} is not from 1 to {MAX_CLUSTERS}")));
        }
        let start = file.start.as_deref().map(parse_start).transpose().map_err(|why| place.key("start").fault(why))?;
        let mut scenario = Scenario { seed, start, clusters, ..Scenario::default() };
        scenario.rules.extend(file.takes.map(|takes| Rule::all_take(place.clone(), takes)));
        for (index, rule) in file.sites.iter().flatten().enumerate() {
            scenario.rules.push(Rule::read(place.key("sites").index(index), rule)?);
        }
        for (index, edit) in file.edits.iter().flatten().enumerate() {
            let place = place.key("edits").index(index);
            scenario.edits.push((place.clone(), place.parse(edit)?));
        }
        Ok(scenario)
    }
}

/// Reads a start time, which must say its offset from UTC.
pub fn parse_start(text: &str) -> Result<Time, String> {
    text.parse().map_err(|_| format!("{text:?} is not a time with a zone: write it like 2026-03-14T22:00:00Z"))
}
