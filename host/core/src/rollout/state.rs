//! All that a rollout remembers, typed. [`super::status`] maps it to and from the CGU's status.
//!
//! Nothing may be kept here that the status cannot hold, since a restart begins from the status alone.

pub mod activity;
pub mod causes;
pub mod cluster;
pub mod clusters;
pub mod conditions;
#[cfg(test)]
mod diagrams;
pub mod holds;
pub mod hooks;
pub mod jobs;
pub mod phase;
pub mod plan;

use std::{
    collections::{BTreeMap, HashSet},
    sync::Arc,
};

use serde_json::{Map, Value};
use tranche_api::{
    FastHash, Key, Labels, Name, Time,
    cgu::{AppliedSpec, Attempt, Clock, ClosedState, Hold, ObjectId, PluginObject, RequestRecord, StartLabel},
};

use self::{
    cluster::{ClusterState, EndRecord, SiteStatus, Skip, Transition},
    clusters::Clusters,
    conditions::Conditions,
    hooks::{HookStage, HookSubject, OpenHooks},
    jobs::Jobs,
    phase::{Phase, PhaseChange},
    plan::Plan,
};
use super::reason::{ValidationError, WarningKind};
use crate::{hook::Outcome, text::clip};

/// All that a rollout remembers.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct State {
    pub(super) phase: Phase,
    pub(super) clusters: Clusters,
    pub(super) hooks: OpenHooks,
    /// What plugins kept for the subjects that have closed and may get another turn.
    pub(super) closed_state: imbl::OrdMap<HookSubject, ClosedState>,
    /// The objects that have been made for plugins, or may have been.
    pub(super) objects: imbl::OrdMap<ObjectId, PluginObject>,
    pub(super) jobs: Jobs,
    pub(super) batch: Option<CurrentBatch>,

    pub(super) concurrency: usize,
    /// Whether the last batch is a sliding window, of which only `concurrency` clusters run at once.
    pub(super) sliding: bool,
    /// The ManifestWorkReplicaSets to roll out, in order. There are no policies then.
    pub(super) templates: Vec<Name>,
    /// The policies to roll out, in order.
    pub(super) policies: Vec<Key>,
    /// The other listed policies, which every cluster must meet all the same.
    pub(super) checked: Vec<Key>,
    pub(super) compliant_before: Vec<Name>,
    /// Each policy's Subscriptions, as JSON.
    pub(super) content: BTreeMap<Name, String>,

    /// The names of the Placements, which are also those of their bindings.
    pub(super) placements: Vec<Name>,
    /// The same for the PlacementRules.
    pub(super) placement_rules: Vec<Name>,
    /// The name that each object was given, by `<scope>/<desired name>`.
    pub(super) names: Labels,

    pub(super) start: Option<StartRecord>,
    /// The labels that are recorded for each plugin, by position in the plan.
    pub(super) start_labels: Arc<BTreeMap<Name, Vec<StartLabel>>>,
    pub(super) started_at: Option<Time>,
    pub(super) completed_at: Option<Time>,
    pub(super) clock: Clock,

    /// The value of `spec.retry` that this attempt answers to.
    pub(super) retry: i64,
    /// The clusters of a retry that has yet to start.
    pub(super) retry_selection: Option<Vec<Name>>,
    pub(super) attempts: Vec<Attempt>,
    /// The last restore from a backup that it has gone on after.
    pub(super) restore: Name,
    /// How many turns each cluster has had in this attempt before its present one, if it has had any.
    pub(super) earlier_turns: BTreeMap<Name, u32>,

    pub(super) hold: Option<Hold>,
    /// The plugin that has asked for a hold, and its reason; empty if none has. Another cause may hide it for a while.
    pub(super) plugin_holds: BTreeMap<Name, String>,
    /// When someone last released a hold, by its reason.
    pub(super) released: BTreeMap<Name, Time>,
    /// The completed clusters that have been non-compliant or unavailable for longest, each with since when.
    pub(super) broken: BTreeMap<Name, Time>,
    /// The approvals that requests have given, by stage.
    pub(super) approvals: Labels,

    // What users are told. `status::publish` writes it.
    pub(super) conditions: Conditions,
    pub(super) last_error: LastError,
    pub(super) waiting: Vec<String>,
    /// The clusters that wait for something now, by the message.
    pub(super) cluster_waits: Vec<(Name, Arc<Vec<Name>>)>,
    pub(super) warnings: Vec<Warning>,
    pub(super) requests: Vec<RequestRecord>,
}

/// The error behind a false condition, for the Event that goes with it. It is not stored, so it never makes two states
/// differ.
#[derive(Clone, Debug, Default)]
pub struct LastError(pub Option<ValidationError>);

impl PartialEq for LastError {
    fn eq(&self, _: &LastError) -> bool {
        true
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Warning {
    pub kind: WarningKind,
    pub message: String,
}

/// Some of the planned clusters. States share one copy until one of them changes it.
pub type ClusterSet = Arc<HashSet<Name, FastHash>>;

/// What was true at the start.
#[derive(Clone, Debug, PartialEq)]
pub struct StartRecord {
    /// How many of the first batches are canaries.
    pub canaries: usize,
    /// For each listed policy, the planned clusters that have never been seen to owe it.
    pub not_owed: Vec<ClusterSet>,
    /// The planned clusters that got no pre-caching or backup, since they read Compliant.
    pub unprepared: ClusterSet,
    /// The plugins in use beside the default ones, with their digests.
    pub plugins: Labels,
    /// Those of them that act for real, and have something to close.
    pub acting: Vec<Name>,
    /// Those that have done so at `before-enable`.
    pub acting_early: Vec<Name>,
    /// False if they could see every cluster without a grant when it started.
    pub needs_fleet_grant: bool,
    /// The settings that the CGU gave them. An edit replaces them once it has passed validation.
    pub settings: BTreeMap<Name, Map<String, Value>>,
    /// The planned clusters that were down when they started.
    pub offline: ClusterSet,
    /// The spec that it follows, with `named` left empty; `None` if an earlier release started it.
    pub spec: Option<AppliedSpec>,
    /// The planned clusters that `clusters` names in that spec.
    pub named: ClusterSet,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CurrentBatch {
    /// Its place in the plan, from 0.
    pub index: usize,
    /// `None` only as TALM leaves it between two batches.
    pub started_at: Option<Time>,
}

/// How soon a draft must be stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Urgency {
    /// It admits, times out or ends something.
    Now,
    /// A closing action or a person waits for it, or it holds what the hub could not show again.
    Soon,
    /// It holds only progress that a restart would find again.
    Later,
}

impl State {
    pub(super) fn change_phase(&mut self, change: PhaseChange) {
        self.phase = self.phase.next(change).unwrap_or(self.phase);
    }

    pub(super) fn plan(&self) -> &Plan {
        self.clusters.plan()
    }

    /// The planned clusters, in order.
    pub fn planned(&self) -> impl Iterator<Item = &Name> {
        self.plan().clusters()
    }

    /// How many clusters are planned.
    pub fn size(&self) -> usize {
        self.plan().size()
    }

    /// The number of this attempt, counted from 1.
    pub fn attempt(&self) -> u32 {
        self.attempts.last().map_or(0, |last| last.number).saturating_add(1)
    }

    /// How many turns a subject has had in this attempt before its present one.
    pub(super) fn turn(&self, subject: &HookSubject) -> u32 {
        subject.as_ref().and_then(|cluster| self.earlier_turns.get(cluster)).copied().unwrap_or(0)
    }

    /// Whether it lists objects of its plugins.
    pub fn has_objects(&self) -> bool {
        !self.objects.is_empty()
    }

    pub(super) fn batch_index(&self) -> Option<usize> {
        self.batch.map(|batch| batch.index)
    }

    /// The clusters of the current batch.
    pub(super) fn batch_members(&self) -> &[Name] {
        self.batch.and_then(|batch| self.plan().get(batch.index)).map_or(&[], Vec::as_slice)
    }

    pub(super) fn is_in_batch(&self, cluster: &Name) -> bool {
        self.plan().place(cluster).is_some_and(|(batch, _)| self.batch_index() == Some(batch))
    }

    /// How many of the first batches are canaries.
    pub(super) fn canary_batches(&self) -> usize {
        self.start.as_ref().map_or(0, |start| start.canaries)
    }

    /// The canaries that have work, in order.
    pub(super) fn planned_canaries(&self) -> impl Iterator<Item = &Name> {
        self.plan().iter().take(self.canary_batches()).flatten()
    }

    pub(super) fn is_in_canaries(&self) -> bool {
        self.batch_index().is_some_and(|index| index < self.canary_batches())
    }

    /// Whether a cluster is planned as a canary.
    pub(super) fn is_canary(&self, cluster: &Name) -> bool {
        self.plan().place(cluster).is_some_and(|(batch, _)| batch < self.canary_batches())
    }

    /// The canaries of the spec that the rollout follows, also those that had nothing to do.
    pub(super) fn canaries(&self) -> &[Name] {
        self.start.as_ref().and_then(|start| start.spec.as_ref()).map_or(&[], |spec| &spec.canaries)
    }

    /// Whether the canaries are going first again, after an edit of a policy.
    pub(super) fn is_rerunning_canaries(&self) -> bool {
        self.clock.canaries_rerun_at.is_some()
    }

    /// Whether a cluster must wait for that. One in flight keeps its slot, but is not enforced and spends no time.
    pub(super) fn is_suspended(&self, cluster: &Name) -> bool {
        self.is_rerunning_canaries() && !self.is_canary(cluster)
    }

    /// When the cluster that has been at work for longest was admitted.
    pub(super) fn first_at_work(&self) -> Option<Time> {
        self.clusters.admissions().find(|(_, name)| !self.is_suspended(name)).map(|(since, _)| *since)
    }

    /// Whether some cluster is in flight, and not suspended.
    pub(super) fn is_any_at_work(&self) -> bool {
        self.first_at_work().is_some()
    }

    pub(super) fn has_clusters_to_start(&self) -> bool {
        self.clusters.pending().next().is_some() || self.is_rerunning_canaries()
    }

    pub(super) fn is_batch_over(&self) -> bool {
        !self.clusters.is_any_in_flight()
            && self.batch_index().is_none_or(|batch| self.clusters.pending_in(batch).next().is_none())
    }

    /// Whether a cluster was down when it started.
    pub(super) fn was_offline(&self, cluster: &Name) -> bool {
        self.start.as_ref().is_some_and(|start| start.offline.contains(cluster))
    }

    /// Whether the current batch is the sliding window. Canaries are batches of their own before it.
    pub(super) fn is_in_window(&self) -> bool {
        self.sliding && !self.is_in_canaries()
    }

    /// Whether it rolls out ManifestWorks rather than policies.
    pub(super) fn has_works(&self) -> bool {
        !self.templates.is_empty()
    }

    /// The policies that are rolled out, and then those that are only checked.
    pub(crate) fn listed_policies(&self) -> impl Iterator<Item = &Key> {
        self.policies.iter().chain(&self.checked)
    }

    pub(super) fn step_count(&self) -> usize {
        self.policies.len() + self.templates.len()
    }

    /// The policy or template at a step.
    pub(super) fn step_name(&self, step: usize) -> Option<&Name> {
        self.templates.get(step).or_else(|| Some(&self.policies.get(step)?.name))
    }

    /// The step that an ended cluster had not got past, or the first if that is not known.
    pub(super) fn stopped_at(&self, cluster: &Name) -> usize {
        let name = self.clusters.record(cluster).and_then(EndRecord::step);
        (0..self.step_count()).find(|step| self.step_name(*step) == name).unwrap_or(0)
    }

    /// Whether a cluster has never been seen to owe the listed policy at this place.
    pub(super) fn never_owed(&self, policy: usize, cluster: &Name) -> bool {
        self.start.as_ref().and_then(|start| start.not_owed.get(policy)).is_some_and(|free| free.contains(cluster))
    }

    /// Records that it does, so that it cannot get past the policy by leaving its placement.
    pub(super) fn owe(&mut self, policy: usize, cluster: &Name) {
        if self.never_owed(policy, cluster)
            && let Some(start) = &mut self.start
        {
            Arc::make_mut(&mut start.not_owed[policy]).remove(cluster);
        }
    }

    pub(super) fn skip(&mut self, cluster: &Name, status: SiteStatus, reason: impl Into<Name>) {
        self.clusters.apply(cluster, Transition::Skip(Skip { status, reason: reason.into() }));
    }

    /// Records that a cluster will not start, since `cause`, and what it was waiting for.
    pub(super) fn never_starts(&mut self, cluster: &Name, cause: &str) {
        self.skip(cluster, SiteStatus::NeverStarted, self.with_wait(cluster, cause));
    }

    /// A cause, followed by what the cluster was waiting for.
    pub(super) fn with_wait(&self, cluster: &Name, cause: &str) -> String {
        let wait = self.cluster_waits.iter().find(|(_, clusters)| clusters.contains(cluster));
        wait.map_or(cause.into(), |(message, _)| format!("{cause}. {message}"))
    }

    /// The clusters that are skipped with this status, and have no outcome.
    pub(super) fn skipped_as(&self, status: SiteStatus) -> impl Iterator<Item = &Name> {
        let skipped = self.clusters.skips().filter(move |(_, skip)| skip.status == status);
        skipped.map(|(name, _)| name).filter(|name| !self.clusters.has_ended(name))
    }

    /// When someone last released a hold that this plugin had asked for, in this attempt.
    pub(super) fn plugin_released_at(&self, plugin: &str) -> Option<Time> {
        self.released.get(&release_key(plugin)).copied()
    }

    pub(super) fn release_plugin_holds(&mut self, now: Time) {
        for plugin in std::mem::take(&mut self.plugin_holds).keys() {
            self.released.insert(release_key(plugin), now);
        }
    }

    /// Adds a warning, which also becomes an Event.
    pub(super) fn warn(&mut self, message: String) {
        self.add_warning(Warning { kind: WarningKind::Other, message });
    }

    pub(super) fn add_warning(&mut self, warning: Warning) {
        const KEPT: usize = 16;
        let warning = Warning { message: clip(warning.message, 1024), ..warning };
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
            self.warnings.drain(..self.warnings.len().saturating_sub(KEPT));
        }
    }

    /// What planning begins from: the conditions and object names, and what earlier attempts have left.
    pub(super) fn without_plan(&self) -> State {
        State {
            phase: self.phase,
            clusters: self.clusters.results_of(|_| self.retry_selection.is_some()),
            closed_state: self.closed_state.clone(),
            objects: self.objects.clone(),
            names: self.names.clone(),
            retry: self.retry,
            retry_selection: self.retry_selection.clone(),
            attempts: self.attempts.clone(),
            restore: self.restore.clone(),
            hold: self.hold.clone(),
            released: self.released.clone(),
            approvals: self.approvals.clone(),
            requests: self.requests.clone(),
            conditions: self.conditions.clone(),
            warnings: self.warnings.iter().filter(|it| it.kind == WarningKind::FailedCleanup).cloned().collect(),
            ..State::default()
        }
    }

    /// How many places its clusters hold under each claim.
    pub fn claims(&self) -> BTreeMap<Name, u32> {
        let mut places = BTreeMap::new();
        let holders = self.hooks.values().filter(|holder| holder.stage != HookStage::Closing(Outcome::Removed));
        holders.flat_map(|holder| &holder.claims).for_each(|claim| *places.entry(claim.clone()).or_default() += 1);
        places
    }

    /// How soon this draft must replace `stored`; `None` if the two are the same.
    pub fn urgency(&self, stored: &State) -> Option<Urgency> {
        if self == stored {
            return None;
        }
        let is_now = self.phase != stored.phase
            || self.batch_index() != stored.batch_index()
            || self.clock != stored.clock
            || (&self.hold, &self.plugin_holds) != (&stored.hold, &stored.plugin_holds)
            || self.plan() != stored.plan();
        let is_soon = self.phase != Phase::Progressing
            || !self.conditions.own().eq(stored.conditions.own())
            || (&self.waiting, &self.warnings, &self.start) != (&stored.waiting, &stored.warnings, &stored.start)
            || (&self.requests, &self.approvals) != (&stored.requests, &stored.approvals)
            || !self.hooks.states().eq(stored.hooks.states())
            || self.objects != stored.objects
            || self.claims() != stored.claims();
        let own = [(is_now, Urgency::Now), (is_soon, Urgency::Soon)].into_iter().filter(|(holds, _)| *holds);
        let clusters = self.clusters.changes_since(&stored.clusters).map(|(_, old, new)| self.urgency_of(old, new));
        Some(own.map(|(_, urgency)| urgency).chain(clusters).fold(Urgency::Later, Urgency::min))
    }

    /// How soon one cluster's change must be stored.
    fn urgency_of(&self, old: &ClusterState, new: &ClusterState) -> Urgency {
        use ClusterState::*;
        let soak = |state: &ClusterState| if let TimedOut(_, since) = state { *since } else { None };
        match (old, new) {
            (InFlight(old), InFlight(new)) if old.soaking_since != new.soaking_since => Urgency::Soon,
            // The next ManifestWork waits until the hub has stored that the last was complete.
            (InFlight(old), InFlight(new)) if old.step != new.step && self.has_works() => Urgency::Soon,
            (Completed(_) | Failed(_), Pending) => Urgency::Now,
            (InFlight(_), InFlight(_)) | (_, Pending | Skipped(_)) => Urgency::Later,
            _ if old.outcome().is_some() && old.outcome() == new.outcome() => {
                if soak(old) == soak(new) {
                    Urgency::Later
                } else {
                    Urgency::Soon
                }
            }
            // Others are about to complete too, and can share the write.
            (_, Completed(_)) if self.clusters.is_any_in_flight() => Urgency::Soon,
            _ => Urgency::Now,
        }
    }
}

/// What begins a plugin's key in [`State::released`].
pub(super) const PLUGIN_RELEASE: &str = "HeldByPlugin/";

fn release_key(plugin: &str) -> Name {
    format!("{PLUGIN_RELEASE}{plugin}").into()
}
