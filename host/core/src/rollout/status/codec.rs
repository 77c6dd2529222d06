//! Maps a rollout's state to and from its status.
//!
//! Decoding never fails. TALM, an earlier release or a person may have written the status, so whatever is out of range
//! is brought into it, and whatever is unknown is no success.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use itertools::Itertools;
use strum::IntoEnumIterator;
use tranche_api::{
    FastHash, Key, Name,
    cgu::{
        self, AppliedSpec, ClusterGroupUpgradeStatus as Status, ClusterProgress, OpenActions, PluginUse, Progress,
        Record, Reference,
    },
    condition::{self, Condition, Truth},
};

use super::{causes, jobs, results, sites};
use crate::{
    hook::Outcome,
    rollout::{
        reason::WarningKind,
        state::{
            ClusterSet, CurrentBatch, LastError, StartRecord, State, Warning,
            cluster::{ClusterState, Position},
            conditions::{Conditions, PROGRESSING, SUCCEEDED},
            hooks::{HookProgress, HookStage, HookSubject, OpenHooks, subject_named},
            phase::Phase,
            plan::Plan,
        },
    },
};

/// The only condition of TALM 4.11.
const READY: &str = "Ready";
const NOT_STARTED: &str = "NotStarted";

/// The phase that a status stores. This is the only place where that is read from conditions.
pub fn phase(status: &Status) -> Phase {
    let is_final = status.status.as_ref().is_some_and(|progress| progress.completed_at.is_some())
        || condition::find(&status.conditions, SUCCEEDED).is_none();
    let progressing = condition::find(&status.conditions, PROGRESSING).map(|condition| condition.status);
    match State::verdict_in(&status.conditions) {
        Some(outcome) if is_final => Phase::Finished(outcome),
        Some(outcome) => Phase::Finalizing(outcome),
        None if progressing == Some(Truth::True) => Phase::Progressing,
        None => Phase::Pending,
    }
}

impl State {
    /// How a rollout with these conditions ended, whoever wrote them.
    pub(crate) fn verdict_in(conditions: &[Condition]) -> Option<Outcome> {
        if let Some(succeeded) = condition::find(conditions, SUCCEEDED) {
            return Some(match (succeeded.status, succeeded.reason.as_str()) {
                (Truth::True, _) => Outcome::Complete,
                (_, "TimedOut") => Outcome::TimedOut,
                (_, "Cancelled") => Outcome::Cancelled,
                (_, "Refused") => Outcome::Refused,
                _ => Outcome::Failed,
            });
        }
        match condition::find(conditions, READY)?.reason.as_str() {
            "UpgradeCompleted" => Some(Outcome::Complete),
            "UpgradeTimedOut" => Some(Outcome::TimedOut),
            _ => None,
        }
    }

    /// Reads a status, whoever wrote it.
    pub fn decode(status: &Status) -> State {
        let (progress, record) = (status.status.clone().unwrap_or_default(), &status.tranche);
        let (phase, plan) = (phase(status), Plan::from(status.remediation_plan.clone()));
        let index = count(progress.current_batch).min(plan.len()).checked_sub(1);
        // A canary that goes first again is in flight outside its batch.
        let canaries =
            record.start.as_ref().zip(record.clock.canaries_rerun_at).map_or(0, |(it, _)| it.canaries as usize);
        let batches = plan.iter().take(canaries).chain(index.map(|index| &plan[index]));
        let positions = batches.flat_map(|batch| decode_positions(batch, &progress)).collect();
        let keys = |all: &[Reference]| all.iter().map(|it| Key::new(it.namespace.clone(), it.name.clone())).collect();
        let state = State {
            phase,
            clusters: results::decode_clusters(status, phase, plan, positions),
            hooks: OpenHooks(record.actions.iter().flat_map(decode_hooks).collect()),
            closed_state: record.closed_state.iter().map(|it| (subject_named(&it.cluster), it.clone())).collect(),
            objects: record.objects.iter().map(|object| (object.id.clone(), object.clone())).collect(),
            jobs: jobs::decode(status),
            batch: index.map(|index| CurrentBatch { index, started_at: progress.current_batch_started_at }),
            concurrency: count(status.computed_max_concurrency),
            sliding: record.sliding,
            templates: record.templates.clone(),
            policies: keys(&status.managed_policies_for_upgrade),
            checked: keys(&record.checked_policies),
            compliant_before: status.managed_policies_compliant_before_upgrade.clone(),
            content: status.managed_policies_content.clone(),
            placements: status.placements.clone(),
            placement_rules: status.placement_rules.clone(),
            names: status.safe_resource_names.clone(),
            start: None,
            started_at: progress.started_at,
            completed_at: progress.completed_at,
            clock: record.clock.clone(),
            retry: record.retry,
            retry_selection: record.retrying.clone(),
            attempts: record.attempts.clone(),
            restore: record.restore.clone(),
            earlier_turns: record.earlier_turns.clone(),
            hold: record.hold.clone(),
            plugin_holds: record.plugin_holds.clone(),
            start_labels: record.start_labels.clone(),
            released: record.released.clone(),
            broken: record.broken.clone(),
            approvals: record.approvals.clone(),
            requests: record.steering.clone(),
            conditions: Conditions(status.conditions.clone()),
            last_error: LastError(None),
            waiting: record.waiting.clone(),
            cluster_waits: results::decode_cluster_waits(status),
            warnings: record.warnings.iter().map(|message| decode_warning(message)).collect(),
        };
        State { start: record.start.as_ref().map(|start| decode_start(&state, start)), ..state }
    }

    /// The status that stores this state. Fields that no decision reads are kept as `stored` has them.
    pub fn encode(&self, stored: &Status) -> Status {
        Encoder::default().encode(self, stored)
    }
}

/// Encodes one state after another, at the cost of what has changed between them.
#[derive(Clone, Debug, Default)]
pub struct Encoder {
    results: results::EncodedResults,
    start: Option<(StartRecord, Plan, cgu::Start)>,
}

impl Encoder {
    pub fn encode(&mut self, state: &State, stored: &Status) -> Status {
        let reference = |key: &Key| Reference { name: key.name.clone(), namespace: key.namespace.clone() };
        let recovering = state.clusters.timed_out().filter_map(|(name, since)| Some((name.clone(), since?)));
        self.results.update(&state.clusters);
        self.start = state.start.as_ref().map(|start| match self.start.take() {
            Some(last) if (&last.0, &last.1) == (start, state.plan()) => last,
            _ => (start.clone(), state.plan().clone(), encode_start(state, start)),
        });
        let status = Status {
            conditions: state.conditions.0.clone(),
            computed_max_concurrency: state.concurrency as i64,
            remediation_plan: state.plan().batches(),
            managed_policies_for_upgrade: state.policies.iter().map(reference).collect(),
            managed_policies_ns: state.policies.iter().map(|key| (key.name.clone(), key.namespace.clone())).collect(),
            managed_policies_compliant_before_upgrade: state.compliant_before.clone(),
            managed_policies_content: state.content.clone(),
            placements: state.placements.clone(),
            placement_rules: state.placement_rules.clone(),
            placement_bindings: state.placements.iter().merge(&state.placement_rules).cloned().collect(),
            safe_resource_names: state.names.clone(),
            clusters: self.results.clusters.clone(),
            status: Some(Progress {
                started_at: state.started_at,
                completed_at: state.completed_at,
                current_batch: state.batch_index().map_or(0, |index| index as i64 + 1),
                current_batch_started_at: state.batch.and_then(|batch| batch.started_at),
                current_batch_remediation_progress: encode_batch(state),
            }),
            tranche: Record {
                waiting: state.waiting.clone(),
                warnings: state.warnings.iter().map(|warning| warning.message.clone()).collect(),
                counts: sites::counts(state),
                results: self.results.groups(&state.cluster_waits),
                causes: causes::encode(state.clusters.causes()),
                times: self.results.times(),
                texts: self.results.texts(),
                checked_policies: state.checked.iter().map(reference).collect(),
                restore: state.restore.clone(),
                templates: state.templates.clone(),
                sliding: state.sliding,
                retry: state.retry,
                retrying: state.retry_selection.clone(),
                attempts: state.attempts.clone(),
                start: self.start.as_ref().map(|(.., encoded)| encoded.clone()),
                start_labels: state.start_labels.clone(),
                clock: state.clock.clone(),
                actions: encode_hooks(&state.hooks),
                closed_state: state.closed_state.values().cloned().collect(),
                objects: state.objects.values().cloned().collect(),
                recovering: recovering.collect(),
                clearing: jobs::encode_clearing(&state.jobs),
                steering: state.requests.clone(),
                approvals: state.approvals.clone(),
                hold: state.hold.clone(),
                plugin_holds: state.plugin_holds.clone(),
                released: state.released.clone(),
                broken: state.broken.clone(),
                earlier_turns: state.earlier_turns.clone(),
            },
            copied_policies: stored.copied_policies.clone(),
            precaching: jobs::encode_precaching(&state.jobs, stored),
            backup: jobs::encode_backup(&state.jobs, stored),
        };
        debug_assert_eq!(phase(&status), state.phase, "a restart would find another phase");
        status
    }
}

fn count(number: i64) -> usize {
    usize::try_from(number).unwrap_or(0)
}

fn decode_warning(message: &str) -> Warning {
    let kind = WarningKind::iter().find(|kind| message.starts_with(kind.prefix()));
    Warning { kind: kind.unwrap_or(WarningKind::Other), message: message.into() }
}

/// One that is `Completed` but has no result is looked at again, from the first policy.
fn decode_positions(members: &[Name], progress: &Progress) -> Vec<(Name, Position)> {
    let position = |cluster: &Name| {
        let entry = progress.current_batch_remediation_progress.get(cluster).filter(|it| it.state != NOT_STARTED)?;
        let since = entry.started_at.or(progress.current_batch_started_at).or(progress.started_at).unwrap_or_default();
        let step = count(entry.policy_index.or(entry.manifest_work_index).unwrap_or(0));
        let soaking_since = entry.first_compliant_at.or(entry.first_complaint_at);
        Some((cluster.clone(), Position { since, step, soaking_since }))
    };
    members.iter().filter_map(position).collect()
}

/// A sliding window is too long to list, so it has only the clusters in flight.
fn encode_batch(state: &State) -> BTreeMap<Name, ClusterProgress> {
    let entry = |cluster: &Name, own: &ClusterState| (cluster.clone(), encode_member(state, cluster, own));
    let in_flight = state.clusters.in_flight().take_while(|_| state.is_in_window() || state.is_rerunning_canaries());
    let members = state.batch_members().iter().take_while(|_| !state.is_in_window());
    let members = members.map(|cluster| entry(cluster, state.clusters.get(cluster)));
    in_flight.map(|(cluster, at)| entry(cluster, &ClusterState::InFlight(*at))).chain(members).collect()
}

fn encode_member(state: &State, cluster: &Name, own: &ClusterState) -> ClusterProgress {
    let (name, step) = match own {
        ClusterState::Pending | ClusterState::Skipped(_) => (NOT_STARTED, None),
        ClusterState::InFlight(position) => ("InProgress", Some(position.step as i64)),
        ClusterState::Completed(_) => ("Completed", None),
        // TALM, taking a rollout back, crashes on an entry that is under way to its mind and has no index.
        ClusterState::TimedOut(..) | ClusterState::Failed(_) => ("Stopped", Some(state.stopped_at(cluster) as i64)),
    };
    let batch_start = state.batch.and_then(|batch| batch.started_at);
    ClusterProgress {
        state: Name::new_static(name),
        policy_index: step.filter(|_| !state.has_works()),
        manifest_work_index: step.filter(|_| state.has_works()),
        started_at: own.position().map(|position| position.since).filter(|since| Some(*since) != batch_start),
        first_compliant_at: own.position().and_then(|position| position.soaking_since),
        ..ClusterProgress::default()
    }
}

/// Two policies that are only checked may share a name, so those go by their namespaces too.
fn not_owed_keys(state: &State) -> impl Iterator<Item = Name> {
    let checked = state.checked.iter().map(|key| key.to_string().into());
    state.policies.iter().map(|key| key.name.clone()).chain(checked)
}

fn decode_start(state: &State, start: &cgu::Start) -> StartRecord {
    let planned = state.planned().collect_vec();
    let clusters = |ranges: &str| {
        let ranges = ranges.split(',').filter_map(|range| {
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            planned.get(first.parse().ok()?..=last.parse::<usize>().ok()?)
        });
        ClusterSet::new(ranges.flatten().map(|&name| name.clone()).collect())
    };
    let not_owed = not_owed_keys(state).map(|policy| start.not_owed.get(&policy).map_or("", String::as_str));
    StartRecord {
        canaries: start.canaries as usize,
        not_owed: not_owed.map(clusters).collect(),
        unprepared: clusters(&start.unprepared),
        plugins: start.plugins.clone(),
        acting: start.acting.clone(),
        acting_early: start.acting_early.clone(),
        needs_fleet_grant: start.needs_fleet_grant,
        settings: start.settings.iter().map(|used| (used.name.clone(), used.settings.clone())).collect(),
        offline: clusters(&start.offline),
        spec: start.spec.clone().map(|spec| AppliedSpec { named: String::new(), ..spec }),
        named: clusters(start.spec.as_ref().map_or("", |spec| &spec.named)),
    }
}

fn encode_start(state: &State, start: &StartRecord) -> cgu::Start {
    let ranges = |clusters: &ClusterSet| {
        let places = state.planned().positions(|name| clusters.contains(name)).take(clusters.len());
        let runs = places
            .map(|place| (place, place))
            .coalesce(|run, next| if run.1 + 1 == next.0 { Ok((run.0, next.1)) } else { Err((run, next)) });
        runs.map(|(first, last)| if first == last { first.to_string() } else { format!("{first}-{last}") }).join(",")
    };
    let not_owed = not_owed_keys(state).zip(&start.not_owed).filter(|(_, clusters)| !clusters.is_empty());
    cgu::Start {
        canaries: start.canaries as u32,
        not_owed: not_owed.map(|(policy, clusters)| (policy, ranges(clusters))).collect(),
        unprepared: ranges(&start.unprepared),
        plugins: start.plugins.clone(),
        acting: start.acting.clone(),
        acting_early: start.acting_early.clone(),
        needs_fleet_grant: start.needs_fleet_grant,
        settings: start.settings.clone().into_iter().map(|(name, settings)| PluginUse { name, settings }).collect(),
        offline: ranges(&start.offline),
        spec: start.spec.clone().map(|spec| AppliedSpec { named: ranges(&start.named), ..spec }),
    }
}

fn decode_hooks(group: &OpenActions) -> Vec<(HookSubject, HookProgress)> {
    use HookStage::*;
    let stages = [BeforeEnable, Starting, Applying, Applied, Closing(results::decode_outcome(&group.outcome))];
    let stage = stages.into_iter().find(|stage| group.stage == <&str>::from(stage)).unwrap_or_default();
    let OpenActions { clusters, done, state, claims, owing, .. } = group.clone();
    let progress = HookProgress { stage, done, state, claims, owing };
    if clusters.is_empty() {
        return vec![(None, progress)];
    }
    clusters.into_iter().map(|cluster| (Some(cluster), progress.clone())).collect()
}

/// Clusters at the same place share an entry, so that thousands of them cost little more than their names.
fn encode_hooks(hooks: &OpenHooks) -> Vec<OpenActions> {
    let mut groups: IndexMap<(bool, &HookProgress), Vec<Name>, FastHash> = IndexMap::default();
    for (subject, progress) in hooks.iter() {
        groups.entry((subject.is_some(), progress)).or_default().extend(subject.clone());
    }
    let entry = |((_, progress), clusters): ((bool, &HookProgress), Vec<Name>)| {
        let HookProgress { stage, done, state, claims, owing } = progress.clone();
        let outcome = if let HookStage::Closing(outcome) = stage { outcome.name().into() } else { Name::default() };
        OpenActions { clusters, stage: Name::new_static(stage.into()), outcome, done, state, claims, owing }
    };
    groups.into_iter().map(entry).collect()
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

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
                "causes": [{ "policy": "p", "violation": "nodes not found", "available": false, "clusters": ["a"] }],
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
        assert_eq!((state.batch_index(), state.clusters.position(&"a".into())), (Some(0), Some(Position::default())));
    }
}
