//! Maps a rollout's typed state to and from its status.

use std::collections::{BTreeMap, HashSet};

use indexmap::IndexMap;
use itertools::Itertools;
use tranche_api::{
    FastHash, Key, Name,
    cgu::{
        self, ClusterGroupUpgradeStatus as Status, ClusterProgress, OpenActions, PluginUse, Progress, Record, Reference,
    },
};

use super::results::{decode_outcome, encode_result};
use crate::{
    hook::Outcome,
    rollout::{
        preparation::Preparation,
        state::{Batch, Open, Position, Stage, Start, State},
    },
};

impl State {
    /// Reads a status, whoever wrote it.
    pub fn decode(status: &Status) -> State {
        let progress = status.status.clone().unwrap_or_default();
        let keys = |policies: &[Reference]| {
            policies.iter().map(|it| Key::new(it.namespace.clone(), it.name.clone())).collect()
        };
        let mut state = State {
            conditions: status.conditions.clone(),
            waiting: status.tranche.waiting.clone(),
            warnings: status.tranche.warnings.clone(),
            concurrency: count(status.computed_max_concurrency),
            plan: status.remediation_plan.clone().into(),
            sliding: status.tranche.sliding,
            templates: status.tranche.templates.clone(),
            policies: keys(&status.managed_policies_for_upgrade),
            checked: keys(&status.tranche.checked_policies),
            compliant_before: status.managed_policies_compliant_before_upgrade.clone(),
            content: status.managed_policies_content.clone(),
            placements: status.placements.clone(),
            placement_rules: status.placement_rules.clone(),
            names: status.safe_resource_names.clone(),
            preparation: Preparation::decode(status),
            started_at: progress.started_at,
            completed_at: progress.completed_at,
            clock: status.tranche.clock.clone(),
            recovering: status.tranche.recovering.clone(),
            open: status.tranche.actions.iter().flat_map(decode_open).collect(),
            retry: status.tranche.retry,
            retrying: status.tranche.retrying.clone(),
            attempts: status.tranche.attempts.clone(),
            restore: status.tranche.restore.clone(),
            ..State::default()
        };
        state.decode_results(status);
        state.start = status.tranche.start.as_ref().map(|start| state.decode_start(start));
        state.batch = state.decode_batch(&progress);
        state
    }

    /// The status that stores this state. Fields that no decision reads are kept as `stored` has them.
    pub fn encode(&self, stored: &Status) -> Status {
        let reference = |key: &Key| Reference { name: key.name.clone(), namespace: key.namespace.clone() };
        Status {
            conditions: self.conditions.clone(),
            computed_max_concurrency: self.concurrency as i64,
            remediation_plan: self.plan.batches(),
            managed_policies_for_upgrade: self.policies.iter().map(reference).collect(),
            managed_policies_ns: self.policies.iter().map(|key| (key.name.clone(), key.namespace.clone())).collect(),
            managed_policies_compliant_before_upgrade: self.compliant_before.clone(),
            managed_policies_content: self.content.clone(),
            placements: self.placements.clone(),
            placement_rules: self.placement_rules.clone(),
            placement_bindings: self.placements.iter().merge(&self.placement_rules).cloned().collect(),
            safe_resource_names: self.names.clone(),
            clusters: self.results.iter().map(encode_result).collect(),
            status: Some(Progress {
                started_at: self.started_at,
                completed_at: self.completed_at,
                current_batch: self.batch_index().map_or(0, |index| index as i64 + 1),
                current_batch_started_at: self.batch.as_ref().and_then(|batch| batch.started_at),
                current_batch_remediation_progress: match self.is_in_window() {
                    true => self.flight().map(|(cluster, at)| self.encode_member(cluster, Some(*at))).collect(),
                    false => self
                        .members()
                        .iter()
                        .map(|cluster| self.encode_member(cluster, self.position(cluster)))
                        .collect(),
                },
            }),
            tranche: Record {
                waiting: self.waiting.clone(),
                warnings: self.warnings.clone(),
                counts: self.counts(),
                results: self.encode_groups(),
                times: self.encode_times(),
                texts: self.encode_texts(),
                checked_policies: self.checked.iter().map(reference).collect(),
                restore: self.restore.clone(),
                templates: self.templates.clone(),
                sliding: self.sliding,
                retry: self.retry,
                retrying: self.retrying.clone(),
                attempts: self.attempts.clone(),
                start: self.start.as_ref().map(|start| self.encode_start(start)),
                clock: self.clock.clone(),
                actions: encode_open(&self.open),
                recovering: self.recovering.clone(),
                clearing: self.preparation.encode_clearing(),
            },
            copied_policies: stored.copied_policies.clone(),
            precaching: self.preparation.encode_precaching(stored),
            backup: self.preparation.encode_backup(stored),
        }
    }

    fn decode_batch(&self, progress: &Progress) -> Option<Batch> {
        let index = count(progress.current_batch).min(self.plan.len()).checked_sub(1)?;
        let unended = self.plan[index].iter().filter(|cluster| !self.results.contains_key(*cluster));
        let flight = unended.filter_map(|cluster| {
            let entry = progress.current_batch_remediation_progress.get(cluster)?;
            // One that is `Completed` but has no result is looked at again, from the first policy.
            let position = Position {
                since: entry
                    .started_at
                    .or(progress.current_batch_started_at)
                    .or(progress.started_at)
                    .unwrap_or_default(),
                step: count(entry.policy_index.or(entry.manifest_work_index).unwrap_or(0)),
                soaking_since: entry.first_compliant_at.or(entry.first_complaint_at),
            };
            (entry.state != NOT_STARTED).then(|| (cluster.clone(), position))
        });
        Some(Batch {
            index,
            started_at: progress.current_batch_started_at,
            flight: flight.sorted_by(|a, b| a.0.cmp(&b.0)).collect::<IndexMap<_, _, _>>().into(),
        })
    }

    fn encode_member(&self, cluster: &Name, position: Option<Position>) -> (Name, ClusterProgress) {
        let state = match position.map_or_else(|| self.outcome(cluster), |_| None) {
            Some(Outcome::Complete) => "Completed",
            Some(_) => STOPPED,
            None if position.is_some() => "InProgress",
            None => NOT_STARTED,
        };
        // TALM, taking a rollout back, crashes on an entry that is under way to its mind and has no index.
        let step = position.map(|at| at.step as i64).or((state == STOPPED).then(|| self.stopped_at(cluster) as i64));
        let batch_start = self.batch.as_ref().and_then(|batch| batch.started_at);
        let progress = ClusterProgress {
            state: Name::new_static(state),
            policy_index: step.filter(|_| !self.has_works()),
            manifest_work_index: step.filter(|_| self.has_works()),
            started_at: position.map(|position| position.since).filter(|since| Some(*since) != batch_start),
            first_compliant_at: position.and_then(|position| position.soaking_since),
            ..ClusterProgress::default()
        };
        (cluster.clone(), progress)
    }

    /// Two policies that are only checked may share a name, so those go by their namespaces too.
    fn not_owed_keys(&self) -> impl Iterator<Item = Name> {
        let checked = self.checked.iter().map(|key| key.to_string().into());
        self.policies.iter().map(|key| key.name.clone()).chain(checked)
    }

    fn decode_start(&self, start: &cgu::Start) -> Start {
        let planned = self.planned().collect_vec();
        let clusters = |ranges: &str| -> HashSet<Name, FastHash> {
            let ranges = ranges.split(',').filter_map(|range| {
                let (first, last) = range.split_once('-').unwrap_or((range, range));
                planned.get(first.parse().ok()?..=last.parse::<usize>().ok()?)
            });
            ranges.flatten().map(|&name| name.clone()).collect()
        };
        let not_owed = self.not_owed_keys().map(|policy| start.not_owed.get(&policy).map_or("", String::as_str));
        Start {
            canaries: start.canaries as usize,
            not_owed: not_owed.map(clusters).map(Into::into).collect(),
            unprepared: clusters(&start.unprepared).into(),
            plugins: start.plugins.clone(),
            settings: start.settings.iter().map(|used| (used.name.clone(), used.settings.clone())).collect(),
        }
    }

    fn encode_start(&self, start: &Start) -> cgu::Start {
        let ranges = |clusters: &HashSet<Name, FastHash>| {
            let places = self.planned().positions(|name| clusters.contains(name)).map(|place| (place, place));
            let runs =
                places.coalesce(|run, next| if run.1 + 1 == next.0 { Ok((run.0, next.1)) } else { Err((run, next)) });
            runs.map(|(first, last)| if first == last { first.to_string() } else { format!("{first}-{last}") })
                .join(",")
        };
        let not_owed = self.not_owed_keys().zip(&start.not_owed).filter(|(_, clusters)| !clusters.is_empty());
        cgu::Start {
            canaries: start.canaries as u32,
            not_owed: not_owed.map(|(policy, clusters)| (policy, ranges(clusters))).collect(),
            unprepared: if start.unprepared.is_empty() { String::new() } else { ranges(&start.unprepared) },
            plugins: start.plugins.clone(),
            settings: start.settings.clone().into_iter().map(|(name, settings)| PluginUse { name, settings }).collect(),
        }
    }
}

const STOPPED: &str = "Stopped";
const NOT_STARTED: &str = "NotStarted";

fn count(number: i64) -> usize {
    usize::try_from(number).unwrap_or(0)
}

fn stage_name(stage: Stage) -> &'static str {
    match stage {
        Stage::BeforeEnable => "BeforeEnable",
        Stage::Starting => "Starting",
        Stage::Idle => "Idle",
        Stage::Applying => "Applying",
        Stage::Applied => "Applied",
        Stage::Closing(_) => "Closing",
    }
}

fn decode_open(group: &OpenActions) -> Vec<(Option<Name>, Open)> {
    let closing = Stage::Closing(decode_outcome(&group.outcome));
    let stages = [Stage::BeforeEnable, Stage::Starting, Stage::Applying, Stage::Applied, closing];
    let stage = stages.into_iter().find(|stage| stage_name(*stage) == group.stage).unwrap_or_default();
    let open = Open { stage, done: group.done.clone(), state: group.state.clone(), claims: group.claims.clone() };
    if group.clusters.is_empty() {
        return vec![(None, open)];
    }
    group.clusters.iter().map(|cluster| (Some(cluster.clone()), open.clone())).collect()
}

/// Clusters at the same place share an entry, so that thousands of them cost little more than their names.
fn encode_open(open: &BTreeMap<Option<Name>, Open>) -> Vec<OpenActions> {
    let mut groups: IndexMap<(bool, &Open), Vec<Name>> = IndexMap::new();
    for (subject, open) in open {
        groups.entry((subject.is_some(), open)).or_default().extend(subject.clone());
    }
    let entry = |((_, open), clusters): ((bool, &Open), Vec<Name>)| OpenActions {
        clusters,
        stage: Name::new_static(stage_name(open.stage)),
        outcome: if let Stage::Closing(outcome) = open.stage { outcome.name().into() } else { Name::default() },
        done: open.done.clone(),
        state: open.state.clone(),
        claims: open.claims.clone(),
    };
    groups.into_iter().map(entry).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_running_status_reads_back_as_it_was_written() {
        let status = json!({
            "computedMaxConcurrency": 3,
            "remediationPlan": [["a"], ["b", "c", "d"], ["e"]],
            "managedPoliciesForUpgrade": [{ "name": "p", "namespace": "n" }],
            "managedPoliciesNs": { "p": "n" },
            "clusters": [
                { "name": "a", "state": "timedout", "currentPolicy": { "name": "p", "status": "NonCompliant" } },
                { "name": "b", "state": "complete" },
            ],
            "status": { "currentBatch": 2, "currentBatchStartedAt": "2026-01-01T00:00:00Z", "currentBatchRemediationProgress": {
                "b": { "state": "Completed" },
                "c": { "state": "InProgress", "policyIndex": 0, "firstCompliantAt": "2026-01-01T00:00:00Z" },
                "d": { "state": "NotStarted" },
            }},
            "tranche": {
                "counts": { "Complete": 1, "InFlight": 1, "NeverStarted": 1, "TimedOut": 1, "Waiting": 2 },
                "results": [
                    { "result": "NeverStarted", "reason": "its backup failed", "clusters": ["f"] },
                    { "result": "Waiting", "reason": "its window is shut", "clusters": ["d"] },
                ],
                "times": "1767225600+600,-5+61",
                "texts": "-,1f.a0",
                "checkedPolicies": [{ "name": "q", "namespace": "n" }],
                "start": { "canaries": 1, "notOwed": { "p": "0,2-4", "n/q": "1" }, "unprepared": "3-4" },
                "actions": [
                    { "stage": "Idle" },
                    { "clusters": ["b"], "stage": "Closing", "outcome": "complete", "state": { "silence": "17" } },
                    { "clusters": ["d", "e"], "stage": "BeforeEnable", "done": ["silence"] },
                ],
            },
        });
        let stored: Status = serde_json::from_value(status.clone()).unwrap();
        let state = State::decode(&stored);
        assert_eq!(
            *state.start.as_ref().unwrap().not_owed[0],
            HashSet::from_iter(["a", "c", "d", "e"].map(Name::from))
        );
        assert_eq!(serde_json::to_value(state.encode(&stored)).unwrap(), status);
    }

    #[test]
    fn numbers_out_of_range_are_brought_into_it() {
        let status = json!({
            "remediationPlan": [["a"]],
            "status": { "currentBatch": 7, "currentBatchRemediationProgress": { "a": { "policyIndex": -3 } } },
        });
        let state = State::decode(&serde_json::from_value(status).unwrap());
        assert_eq!((state.batch_index(), state.position(&"a".into())), (Some(0), Some(Position::default())));
    }
}
