//! Maps the clusters' states to and from the status, which spreads them over several fields.
//!
//! | State | Field |
//! |---|---|
//! | `InFlight` | `status.currentBatchRemediationProgress` |
//! | `TimedOut`, `Completed`, `Failed` | `clusters`, with `tranche.times`, `tranche.texts`, `tranche.causes` and `tranche.recovering` |
//! | `Skipped` | `tranche.results` |
//! | `Pending` | None of these |

use std::sync::Arc;

use chrono::DateTime;
use imbl::Vector;
use indexmap::IndexMap;
use itertools::izip;
use tranche_api::{
    FastHash, Name, Time,
    cgu::{ClusterGroupUpgradeStatus as Status, ClusterResult, CurrentManifestWork, CurrentPolicy, ResultGroup},
};

use super::causes;
use crate::{
    hook::Outcome,
    rollout::state::{
        cluster::{ClusterState, EndRecord, Position, ProvenText, SiteStatus, Skip, UnfinishedWork},
        clusters::Clusters,
        phase::Phase,
        plan::Plan,
    },
};

/// `positions` are those of the current batch, which count for the clusters that have no result.
pub fn decode_clusters(status: &Status, phase: Phase, plan: Plan, positions: Vec<(Name, Position)>) -> Clusters {
    let mut skips: IndexMap<&Name, Skip, FastHash> = IndexMap::default();
    for (status, group) in groups(status).filter(|(status, _)| *status != SiteStatus::Waiting) {
        skips.extend(group.clusters.iter().map(|name| (name, Skip { status, reason: group.reason.clone() })));
    }
    let count = status.clusters.len();
    let times = by_position(decode_times(&status.tranche.times), count);
    let texts = by_position(decode_texts(&status.tranche.texts), count);
    let causes = causes::decode(&status.tranche.causes);

    let mut states: IndexMap<Name, ClusterState, FastHash> = IndexMap::default();
    for (result, ran, text) in izip!(status.clusters.iter(), times, texts) {
        let record = EndRecord { ran, text, skip: skips.get(&result.name).cloned(), ..decode_result(result) };
        let cause = causes.get(&result.name).filter(|_| record.outcome != Outcome::Complete).cloned();
        let record = EndRecord { cause, ..record };
        let state = match record.outcome {
            Outcome::Complete => ClusterState::Completed(record.into()),
            Outcome::TimedOut if record.reason.is_empty() => {
                ClusterState::TimedOut(record.into(), status.tranche.recovering.get(&result.name).copied())
            }
            _ => ClusterState::Failed(record.into()),
        };
        states.insert(result.name.clone(), state);
    }
    let in_flight = positions.into_iter().map(|(name, position)| (name, ClusterState::InFlight(position)));
    // In a rollout that someone has set back to running, the clusters that its end had skipped get their turns.
    let skipped = skips.iter().filter(|(name, _)| phase != Phase::Progressing || !plan.has(name));
    for (name, state) in in_flight.chain(skipped.map(|(&name, it)| (name.clone(), ClusterState::Skipped(it.clone())))) {
        states.entry(name).or_insert(state);
    }
    Clusters::restore(plan, states, skips.into_keys().cloned().collect())
}

pub fn decode_cluster_waits(status: &Status) -> Vec<(Name, Arc<Vec<Name>>)> {
    let waiting = groups(status).filter(|(status, _)| *status == SiteStatus::Waiting);
    waiting.map(|(_, group)| (group.reason.clone(), group.clusters.clone().into())).collect()
}

fn groups(status: &Status) -> impl Iterator<Item = (SiteStatus, &ResultGroup)> {
    status.tranche.results.iter().filter_map(|group| Some((group.result.parse().ok()?, group)))
}

/// The lists of a status that grow with every result. They are extended from one status to the next.
#[derive(Clone, Debug, Default)]
pub struct EncodedResults {
    /// What they encode.
    of: Clusters,
    pub clusters: Arc<Vector<Arc<ClusterResult>>>,
    skipped: Vec<ResultGroup>,
    /// Each entry of these two ends in a comma.
    times: String,
    texts: String,
    last_start: i64,
    last_text: Option<Option<ProvenText>>,
    has_text: bool,
}

impl EncodedResults {
    pub fn update(&mut self, clusters: &Clusters) {
        let changes = || clusters.changes_since(&self.of);
        let is_rewritten = changes().any(|(_, old, new)| old.record().is_some() && old.record() != new.record())
            || clusters.results_from(self.clusters.len()).any(|(name, _)| self.of.has_ended(name));
        if is_rewritten {
            *self = EncodedResults::default();
        }
        if clusters.changes_since(&self.of).any(|(_, old, new)| old.skip() != new.skip()) {
            let mut groups: IndexMap<&Skip, Vec<Name>, FastHash> = IndexMap::default();
            clusters.skips().for_each(|(cluster, skip)| groups.entry(skip).or_default().push(cluster.clone()));
            self.skipped = groups.into_iter().map(|(skip, names)| group(skip.status, &skip.reason, names)).collect();
        }
        clusters.results_from(self.clusters.len()).for_each(|(name, record)| self.push(name, record));
        self.of = clusters.clone();
    }

    fn push(&mut self, name: &Name, record: &EndRecord) {
        Arc::make_mut(&mut self.clusters).push_back(encode_result(name, record).into());
        if let Some((from, to)) = record.ran.map(|(from, to)| (from.timestamp(), to.timestamp())) {
            self.times += &format!("{}+{}", from - self.last_start, to - from);
            self.last_start = from;
        }
        match record.text {
            text if Some(text) == self.last_text => {}
            Some(ProvenText { roots, rendered }) => self.texts += &format!("{roots:x}.{rendered:x}"),
            None => self.texts.push('-'),
        }
        (self.last_text, self.has_text) = (Some(record.text), self.has_text || record.text.is_some());
        self.times.push(',');
        self.texts.push(',');
    }

    pub fn times(&self) -> String {
        self.times.strip_suffix(',').filter(|_| self.last_start != 0).unwrap_or_default().into()
    }

    pub fn texts(&self) -> String {
        self.texts.strip_suffix(',').filter(|_| self.has_text).unwrap_or_default().into()
    }

    pub fn groups(&self, cluster_waits: &[(Name, Arc<Vec<Name>>)]) -> Vec<ResultGroup> {
        let waiting = cluster_waits.iter().map(|(reason, names)| group(SiteStatus::Waiting, reason, names.to_vec()));
        self.skipped.iter().cloned().chain(waiting).collect()
    }
}

fn group(status: SiteStatus, reason: &Name, clusters: Vec<Name>) -> ResultGroup {
    ResultGroup { result: Name::new_static(status.name()), reason: reason.clone(), clusters }
}

/// Entries that go by position mean nothing beside a list that someone else has changed.
fn by_position<T: Clone>(entries: Vec<Option<T>>, count: usize) -> Vec<Option<T>> {
    if entries.len() == count { entries } else { vec![None; count] }
}

fn decode_texts(list: &str) -> Vec<Option<ProvenText>> {
    let read = |entry: &str| {
        let (roots, rendered) = entry.split_once('.')?;
        let [roots, rendered] = [roots, rendered].map(|digest| u32::from_str_radix(digest, 16).ok());
        Some(ProvenText { roots: roots?, rendered: rendered? })
    };
    let texts = list.split(',').scan(None, |last, entry| {
        *last = if entry.is_empty() { *last } else { read(entry) };
        Some(*last)
    });
    texts.collect()
}

fn decode_times(text: &str) -> Vec<Option<(Time, Time)>> {
    let mut start = 0i64;
    let span = |entry: &str| {
        let (after, took) = entry.split_once('+')?;
        start = start.checked_add(after.parse().ok()?)?;
        let time = |seconds| DateTime::from_timestamp(seconds, 0).filter(|_| (0..=LATEST).contains(&seconds));
        time(start).zip(time(start.checked_add(took.parse().ok()?)?))
    };
    text.split(',').map(span).collect()
}

/// The end of the year 9999, which leaves room to add any timeout.
const LATEST: i64 = 253_402_300_799;

/// An outcome that Tranche does not know is no success.
pub fn decode_outcome(name: &str) -> Outcome {
    name.parse().unwrap_or(Outcome::Failed)
}

fn decode_result(result: &ClusterResult) -> EndRecord {
    EndRecord {
        policy: result.current_policy.as_ref().map(|policy| policy.name.clone()),
        work: result.current_manifest_work.as_ref().map(|work| UnfinishedWork {
            name: work.name.clone(),
            status: serde_json::json!(work.status).to_string().into(),
        }),
        reason: result.reason.clone(),
        ..EndRecord::new(decode_outcome(&result.state))
    }
}

fn encode_result(name: &Name, record: &EndRecord) -> ClusterResult {
    ClusterResult {
        name: name.clone(),
        state: Name::new_static(record.outcome.name()),
        reason: record.reason.clone(),
        current_policy: record.policy.clone().map(|name| CurrentPolicy { name, status: "NonCompliant".into() }),
        current_manifest_work: record.work.as_ref().map(|work| CurrentManifestWork {
            name: work.name.clone(),
            status: serde_json::from_str(&work.status).unwrap_or_default(),
        }),
    }
}
