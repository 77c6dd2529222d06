//! Maps the clusters' states to and from the status, which spreads them over several fields.
//!
//! | State | Field |
//! |---|---|
//! | `InFlight` | `status.currentBatchRemediationProgress` |
//! | `TimedOut`, `Completed`, `Failed` | `clusters`, with `tranche.times`, `tranche.texts` and `tranche.recovering` |
//! | `Skipped` | `tranche.results` |
//! | `Pending` | None of these |

use chrono::DateTime;
use indexmap::IndexMap;
use itertools::{Itertools, izip};
use tranche_api::{
    FastHash, Name, Time,
    cgu::{ClusterGroupUpgradeStatus as Status, ClusterResult, CurrentManifestWork, CurrentPolicy, ResultGroup},
};

use crate::{
    hook::Outcome,
    rollout::state::{
        State,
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

    let mut states: IndexMap<Name, ClusterState, FastHash> = IndexMap::default();
    for (result, ran, text) in izip!(&status.clusters, times, texts) {
        let record = EndRecord { ran, text, skip: skips.get(&result.name).cloned(), ..decode_result(result) };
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

pub fn decode_cluster_waits(status: &Status) -> Vec<(Name, Vec<Name>)> {
    let waiting = groups(status).filter(|(status, _)| *status == SiteStatus::Waiting);
    waiting.map(|(_, group)| (group.reason.clone(), group.clusters.clone())).collect()
}

fn groups(status: &Status) -> impl Iterator<Item = (SiteStatus, &ResultGroup)> {
    status.tranche.results.iter().filter_map(|group| Some((group.result.parse().ok()?, group)))
}

pub fn encode_groups(state: &State) -> Vec<ResultGroup> {
    let mut skipped: IndexMap<&Skip, Vec<Name>, FastHash> = IndexMap::default();
    state.clusters.skips().for_each(|(cluster, skip)| skipped.entry(skip).or_default().push(cluster.clone()));
    let skipped = skipped.into_iter().map(|(skip, clusters)| (skip.status, &skip.reason, clusters));
    let waiting = state.cluster_waits.iter().map(|(reason, clusters)| (SiteStatus::Waiting, reason, clusters.clone()));
    let group = |(status, reason, clusters): (SiteStatus, &Name, _)| ResultGroup {
        result: Name::new_static(status.name()),
        reason: reason.clone(),
        clusters,
    };
    skipped.chain(waiting).map(group).collect()
}

pub fn encode_times(clusters: &Clusters) -> String {
    let (mut text, mut before, mut digits) = (String::new(), 0, itoa::Buffer::new());
    for (_, record) in clusters.results() {
        if let Some((from, to)) = record.ran.map(|(from, to)| (from.timestamp(), to.timestamp())) {
            text.push_str(digits.format(from - before));
            text.push('+');
            text.push_str(digits.format(to - from));
            before = from;
        }
        text.push(',');
    }
    text.pop();
    if before == 0 { String::new() } else { text }
}

pub fn encode_texts(clusters: &Clusters) -> String {
    let texts = || clusters.results().map(|(_, record)| record.text);
    if texts().all(|text| text.is_none()) {
        return String::new();
    }
    let entry = |(text, before): (Option<ProvenText>, _)| match text {
        _ if Some(text) == before => String::new(),
        Some(ProvenText { roots, rendered }) => format!("{roots:x}.{rendered:x}"),
        None => "-".into(),
    };
    texts().zip(std::iter::once(None).chain(texts().map(Some))).map(entry).join(",")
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

pub fn encode_result((name, record): (&Name, &EndRecord)) -> ClusterResult {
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
