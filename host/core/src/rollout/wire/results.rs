//! Maps the clusters' results to and from the status.

use chrono::DateTime;
use indexmap::IndexMap;
use itertools::Itertools;
use tranche_api::{
    Name, Time,
    cgu::{ClusterGroupUpgradeStatus as Status, ClusterResult, CurrentManifestWork, CurrentPolicy, ResultGroup},
};

use crate::{
    hook::Outcome,
    rollout::{
        SiteStatus,
        state::{Ended, ProvenText, State, StuckWork},
    },
};

impl State {
    pub(super) fn decode_results(&mut self, status: &Status) {
        let count = status.clusters.len();
        let times = by_position(decode_times(&status.tranche.times), count);
        let texts = by_position(decode_texts(&status.tranche.texts), count);
        let results = itertools::izip!(&status.clusters, times, texts);
        self.results = results
            .map(|(result, ran, text)| (result.name.clone(), decode_result(result, ran, text)))
            .collect::<IndexMap<_, _, _>>()
            .into();
        for ResultGroup { result, reason, clusters } in &status.tranche.results {
            match SiteStatus::ALL.into_iter().find(|standing| standing.name() == result) {
                Some(SiteStatus::Waiting) => self.held.push((reason.clone(), clusters.clone())),
                Some(standing) => {
                    self.remarks.extend(clusters.iter().map(|name| (name.clone(), (standing, reason.clone()))))
                }
                None => {}
            }
        }
    }

    pub(super) fn encode_groups(&self) -> Vec<ResultGroup> {
        let mut groups: IndexMap<&(SiteStatus, Name), Vec<Name>> = IndexMap::new();
        self.remarks.iter().for_each(|(cluster, remark)| groups.entry(remark).or_default().push(cluster.clone()));
        let group = |standing: SiteStatus, reason: &Name, clusters| ResultGroup {
            result: Name::new_static(standing.name()),
            reason: reason.clone(),
            clusters,
        };
        let remarks = groups.into_iter().map(|((standing, reason), clusters)| group(*standing, reason, clusters));
        remarks
            .chain(self.held.iter().map(|(reason, clusters)| group(SiteStatus::Waiting, reason, clusters.clone())))
            .collect()
    }

    pub(super) fn encode_times(&self) -> String {
        let (mut text, mut before, mut digits) = (String::new(), 0, itoa::Buffer::new());
        for ended in self.results.values() {
            if let Some((from, to)) = ended.ran.map(|(from, to)| (from.timestamp(), to.timestamp())) {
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

    pub(super) fn encode_texts(&self) -> String {
        let texts = || self.results.values().map(|ended| ended.text);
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

/// A state that Tranche does not know is no success.
pub(super) fn decode_outcome(name: &str) -> Outcome {
    Outcome::ALL.into_iter().find(|outcome| outcome.name() == name).unwrap_or(Outcome::Failed)
}

fn decode_result(result: &ClusterResult, ran: Option<(Time, Time)>, text: Option<ProvenText>) -> Ended {
    Ended {
        outcome: decode_outcome(&result.state),
        policy: result.current_policy.as_ref().map(|policy| policy.name.clone()),
        work: result.current_manifest_work.as_ref().map(|work| StuckWork {
            name: work.name.clone(),
            status: serde_json::json!(work.status).to_string().into(),
        }),
        reason: result.reason.clone(),
        ran,
        text,
    }
}

pub(super) fn encode_result((name, ended): (&Name, &Ended)) -> ClusterResult {
    ClusterResult {
        name: name.clone(),
        state: Name::new_static(ended.outcome.name()),
        reason: ended.reason.clone(),
        current_policy: ended.policy.clone().map(|name| CurrentPolicy { name, status: "NonCompliant".into() }),
        current_manifest_work: ended.work.as_ref().map(|work| CurrentManifestWork {
            name: work.name.clone(),
            status: serde_json::from_str(&work.status).unwrap_or_default(),
        }),
    }
}
