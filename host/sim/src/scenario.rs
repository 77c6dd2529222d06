//! How sites behave and what users do during a simulation, from a file or from flags.

mod choice;
mod churn;
mod edits;
mod http;
mod hubs;
mod labels;
mod metrics;
mod sites;
mod spokes;
mod steering;
mod time;

use std::{ops::Range, path::PathBuf};

use chrono::{Datelike, TimeDelta};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Map, Value};
use tranche_api::{Name, Time, labels::is_subdomain};

pub(crate) use churn::Churn;
pub(crate) use edits::{EDITABLE, add_edits};
pub use hubs::MAX_HUBS;
pub(crate) use metrics::resolve_metrics;
pub use sites::Rule;
pub(crate) use sites::no_such;
use time::DurationRange;

use crate::{
    input::{self, Input, InputError, Place, Source, limits},
    outside::Fakes,
};
use edits::TimedEdit;

/// The most clusters that are made up.
pub const MAX_CLUSTERS: usize = limits::CLUSTERS;

/// What a simulation assumes beyond the manifests.
#[derive(Default)]
pub struct Scenario {
    /// Decides all that is left to chance.
    pub seed: Option<u64>,
    /// What the clock reads at 0:00.
    pub start: Option<Time>,
    /// How many clusters to make up for selectors.
    pub clusters: Option<usize>,
    /// How many hubs to make up for a campaign that spans hubs.
    pub hubs: Option<usize>,
    /// How sites behave. A later rule overrides an earlier one.
    pub rules: Vec<Rule>,
    /// What plugins find beyond the hub's objects, which come from the input.
    pub outside: Fakes,
    /// Components that take the place of Plugins' sources.
    pub local: Vec<LocalPlugin>,
    /// When to stop playing, if not at the end.
    pub until: Option<TimeDelta>,
    /// [`Setup::report_period`](crate::world::Setup::report_period).
    pub report_period: Option<TimeDelta>,
    /// Whether it is played only as far as validation.
    pub(crate) is_lint: bool,
    /// The labels of the made-up clusters.
    pub(crate) labels: Vec<labels::LabelShares>,
    pub(crate) churn: Option<Churn>,
    /// The hubs that are cut off, and when.
    pub(crate) cut_off: Vec<(Place, Name, Range<TimeDelta>)>,
    pub(crate) metrics: Vec<metrics::MetricEntry>,
    pub(crate) edits: Vec<(Place, TimedEdit)>,
    /// The endpoints that its replies and metrics name.
    pub(crate) endpoints: Vec<(Place, Name)>,
    /// The clusters that its spoke objects are on.
    pub(crate) spokes: Vec<(Place, Name)>,
    /// The files of those objects, which are no part of the hub even if they lie among the manifests.
    pub(crate) files: Vec<PathBuf>,
}

/// A component in a local file, for the Plugin of this name.
#[derive(Clone, Debug)]
pub struct LocalPlugin {
    pub(crate) name: Name,
    pub(crate) file: String,
}

impl std::str::FromStr for LocalPlugin {
    type Err = String;

    /// Reads `NAME=FILE`.
    fn from_str(text: &str) -> Result<Self, String> {
        let (name, file) = text.split_once('=').ok_or("write NAME=FILE")?;
        if !is_subdomain(name) {
            return Err(format!("{name:?} is not a legal name: use lower-case letters, digits, '-' and '.'"));
        }
        std::fs::metadata(file).map_err(|error| format!("cannot read {file:?}: {error}"))?;
        Ok(LocalPlugin { name: name.into(), file: file.into() })
    }
}

/// A scenario as it is written.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a scenario: a mapping with keys such as takes, sites and edits")]
struct ScenarioFile {
    #[serde(rename = "apiVersion")]
    _version: Option<IgnoredAny>,
    #[serde(rename = "kind")]
    _kind: Option<OwnKind>,
    #[serde(rename = "metadata")]
    _metadata: Option<IgnoredAny>,
    seed: Option<WholeNumber>,
    start: Option<String>,
    clusters: Option<WholeNumber>,
    labels: Option<Map<String, Value>>,
    versions: Option<Value>,
    hubs: Option<Value>,
    churn: Option<Value>,
    takes: Option<DurationRange>,
    sites: Option<Vec<Value>>,
    edits: Option<Vec<Value>>,
    http: Option<Vec<Value>>,
    metrics: Option<Vec<Value>>,
    spokes: Option<Vec<Value>>,
}

/// A whole number, refused in a user's words where serde would ask for a `u64`.
#[derive(Deserialize)]
#[serde(try_from = "Value")]
struct WholeNumber(u64);

impl TryFrom<Value> for WholeNumber {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        value
            .as_u64()
            .map(WholeNumber)
            .ok_or(format!("{value} is not a whole number: write digits only, without quotes"))
    }
}

#[derive(Deserialize)]
enum OwnKind {
    Scenario,
}

impl Scenario {
    /// The scenario in a file of its own, which need not give its `kind`.
    pub fn read(source: Source) -> Result<Scenario, InputError> {
        let empty = InputError::new(&source.name, "holds no scenario: it is empty");
        let documents = input::documents(source)?;
        if documents.is_empty() { Err(empty) } else { Scenario::only(&documents) }
    }

    /// The scenario among the manifests, or the default one.
    pub fn among(input: &Input) -> Result<Scenario, InputError> {
        Scenario::only(&input.scenarios)
    }

    fn only(found: &[(Place, Value)]) -> Result<Scenario, InputError> {
        let Some((place, value)) = found.first() else { return Ok(Scenario::default()) };
        if let Some((second, _)) = found.iter().find(|(_, other)| other != value) {
            return Err(
                second.error(format!("a second scenario, after {place}: name a file with just one in --scenario"))
            );
        }
        let is_too_long = |key: &&str| value[*key].as_array().is_some_and(|list| list.len() > limits::ENTRIES);
        if let Some(key) = ["sites", "edits", "http", "metrics", "spokes"].into_iter().find(is_too_long) {
            return Err(place.key(key).error(format!("more entries than the limit of {}", limits::ENTRIES)));
        }
        let file: ScenarioFile = place.parse(value)?;
        let (seed, clusters) =
            (file.seed.as_ref().map(|seed| seed.0), file.clusters.as_ref().map(|clusters| clusters.0 as usize));
        if let Some(clusters) = clusters.filter(|clusters| !(1..=MAX_CLUSTERS).contains(clusters)) {
            return Err(place.key("clusters").error(format!("{clusters} is not from 1 to {MAX_CLUSTERS}")));
        }
        let start = file.start.as_deref().map(parse_start).transpose().map_err(|why| place.key("start").error(why))?;
        let mut scenario = Scenario { seed, start, clusters, ..Scenario::default() };
        if let Some(written) = &file.labels {
            scenario.labels = labels::read(&place.key("labels"), written)?;
        }
        if let Some(written) = &file.versions {
            // It is dealt first, and so stands if `labels` has the same key.
            scenario.labels.insert(0, labels::read_versions(&place.key("versions"), written)?);
        }
        if let Some(written) = &file.hubs {
            hubs::read(&place.key("hubs"), written, &mut scenario)?;
        }
        scenario.churn = file.churn.as_ref().map(|written| Churn::read(&place.key("churn"), written)).transpose()?;
        scenario.rules.extend(file.takes.map(|takes| Rule::all_take(place.clone(), takes)));
        for (index, rule) in file.sites.iter().flatten().enumerate() {
            scenario.rules.push(Rule::read(place.key("sites").index(index), rule)?);
        }
        for (index, edit) in file.edits.iter().flatten().enumerate() {
            let place = place.key("edits").index(index);
            scenario.edits.push((place.clone(), place.parse(edit)?));
        }
        scenario.read_outside(place, &file)?;
        Ok(scenario)
    }

    fn read_outside(&mut self, place: &Place, file: &ScenarioFile) -> Result<(), InputError> {
        for (index, reply) in file.http.iter().flatten().enumerate() {
            let place = place.key("http").index(index);
            let canned = http::read(&place, reply)?;
            self.endpoints.push((place.key("endpoint"), canned.endpoint.clone()));
            self.outside.http.push(canned);
        }
        for (index, entry) in file.metrics.iter().flatten().enumerate() {
            let place = place.key("metrics").index(index);
            let entry = metrics::read(place.clone(), entry)?;
            self.endpoints.push((place.key("endpoint"), entry.rule.endpoint.clone()));
            self.metrics.push(entry);
        }
        for (index, rule) in file.spokes.iter().flatten().enumerate() {
            let place = place.key("spokes").index(index);
            let rule = spokes::read(&place, rule, &mut self.files)?;
            self.spokes.extend(rule.clusters.iter().flatten().map(|name| (place.key("clusters"), name.clone())));
            self.outside.spokes.push(rule);
        }
        Ok(())
    }
}

/// Reads a start time, which must say its offset from UTC.
pub fn parse_start(text: &str) -> Result<Time, String> {
    let start: Time =
        text.parse().map_err(|_| format!("{text:?} is not a time with a zone: write it like 2026-03-14T22:00:00Z"))?;
    // Plugins count time from 1970 to 9999, and a deadline may lie a century ahead.
    if (1971..=9000).contains(&start.year()) {
        Ok(start)
    } else {
        Err(format!("{text:?} is not in the years 1971 to 9000"))
    }
}
