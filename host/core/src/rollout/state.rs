//! A rollout's state, typed. [`super::wire`] maps it to and from the status.

use std::collections::{BTreeMap, HashSet};

use indexmap::IndexMap;
use serde_json::{Map, Value};
use tranche_api::{
    FastHash, Key, Labels, Name, Time,
    cgu::{Attempt, Clock},
    condition::Condition,
};

use super::{plan::Plan, preparation::Preparation, reason::Refusal, shared::Shared, sites::SiteStatus};
use crate::{hook::Outcome, text::start_stamp};

/// All that a rollout remembers.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct State {
    pub(super) conditions: Vec<Condition>,
    pub(super) cause: Cause,
    pub(super) waiting: Vec<String>,
    pub(super) warnings: Vec<String>,

    pub(super) concurrency: usize,
    pub(super) plan: Plan,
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

    pub(super) preparation: Preparation,
    pub(super) start: Option<Start>,
    pub(super) started_at: Option<Time>,
    pub(super) completed_at: Option<Time>,
    pub(super) clock: Clock,
    pub(super) batch: Option<Batch>,
    /// How each cluster ended, in the order that they did.
    pub(super) results: Shared<IndexMap<Name, Ended, FastHash>>,
    /// What the results do not say: who had nothing to do and who never started, and why.
    pub(super) remarks: Shared<IndexMap<Name, (SiteStatus, Name), FastHash>>,
    /// The clusters that something holds now, by the reason.
    pub(super) held: Vec<(Name, Vec<Name>)>,
    /// Since when each timed-out cluster that is soaking has been compliant.
    pub(super) recovering: BTreeMap<Name, Time>,
    /// Where each subject is in its actions; `None` is the rollout. A cluster that is idle and stateless is left out.
    pub(super) open: BTreeMap<Option<Name>, Open>,

    /// The value of `spec.retry` that this attempt answers to.
    pub(super) retry: i64,
    /// The clusters of a retry that has yet to start.
    pub(super) retrying: Option<Vec<Name>>,
    pub(super) attempts: Vec<Attempt>,
    /// The last restore from a backup that it has gone on after.
    pub(super) restore: Name,
}

/// The refusal behind a false condition, for the Event that goes with it. It is not stored, so it never makes
/// two states differ.
#[derive(Clone, Debug, Default)]
pub(super) struct Cause(pub Option<Refusal>);

impl PartialEq for Cause {
    fn eq(&self, _: &Cause) -> bool {
        true
    }
}

/// The part of its life that a rollout is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Phase {
    /// It has not started.
    Waiting,
    Rolling,
    /// It has its verdict, and is closing and cleaning up.
    Ending,
    Done,
}

/// What was true at the start.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Start {
    /// How many of the first batches are canaries.
    pub canaries: usize,
    /// For each listed policy, the planned clusters that have never been seen to owe it.
    pub not_owed: Vec<Shared<HashSet<Name, FastHash>>>,
    /// The planned clusters that got no pre-caching or backup, since they read Compliant.
    pub unprepared: Shared<HashSet<Name, FastHash>>,
    /// The plugins in use beside the default ones, with their digests.
    pub plugins: Labels,
    /// The settings that the CGU gave them. Later edits would escape validation, so they are not followed.
    pub settings: BTreeMap<Name, Map<String, Value>>,
}

/// The current batch.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Batch {
    /// Its place in the plan, from 0.
    pub index: usize,
    /// `None` only as TALM leaves it between two batches.
    pub started_at: Option<Time>,
    /// The clusters that are admitted and have not ended, by name.
    pub flight: Shared<IndexMap<Name, Position, FastHash>>,
}

/// Where a cluster is in the steps.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Position {
    /// When it was admitted.
    pub since: Time,
    /// The policy or template that it is at; past the last once it is through them all.
    pub step: usize,
    pub soaking_since: Option<Time>,
}

/// How a cluster ended.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Ended {
    pub outcome: Outcome,
    /// The policy that it had not got past.
    pub policy: Option<Name>,
    /// The ManifestWork that it had not got past.
    pub work: Option<StuckWork>,
    /// Why, if the outcome and the policy do not say. A timed-out cluster that has a reason cannot recover.
    pub reason: String,
    /// When it started and ended, if that is known.
    pub ran: Option<(Time, Time)>,
    /// The text that it completed on, if that is known.
    pub text: Option<ProvenText>,
}

/// Digests of the text of a rollout's policies.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct ProvenText {
    /// Of the roots, and so the same for every cluster.
    pub roots: u32,
    /// Of one cluster's children, where hub templates make them its own.
    pub rendered: u32,
}

/// The ManifestWork that a cluster had not got past.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct StuckWork {
    /// Its template's name.
    pub name: Name,
    /// The state of its manifests, as JSON, which is cheap to copy and to weigh; empty if it is not known.
    pub status: Name,
}

impl Ended {
    /// The policy or template that it had not got past.
    pub fn step(&self) -> Option<&Name> {
        self.policy.as_ref().or(self.work.as_ref().map(|work| &work.name))
    }

    pub fn new(outcome: Outcome) -> Ended {
        Ended::because(outcome, String::new())
    }

    pub fn because(outcome: Outcome, reason: String) -> Ended {
        Ended { outcome, policy: None, work: None, reason, ran: None, text: None }
    }
}

/// Where a subject is in its actions.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Open {
    pub stage: Stage,
    /// The plugins that have finished this stage.
    pub done: Vec<Name>,
    /// What each plugin asked to keep.
    pub state: BTreeMap<Name, String>,
    /// The places that it holds under gates' claims.
    pub claims: Vec<Name>,
}

/// The actions that are due for a subject.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) enum Stage {
    BeforeEnable,
    Starting,
    /// None: it is queued, or being enforced.
    #[default]
    Idle,
    Applying,
    /// None: a cluster waits for the completion gates, and the rollout for its clusters to close.
    Applied,
    Closing(Outcome),
}

impl Stage {
    pub fn is_preparing(self) -> bool {
        matches!(self, Stage::BeforeEnable | Stage::Starting)
    }

    /// Whether this is a close that others wait for. A removed cluster's is not.
    pub fn holds_slot(self) -> bool {
        matches!(self, Stage::Closing(outcome) if outcome != Outcome::Removed)
    }
}

impl State {
    /// The planned clusters, in order.
    pub fn planned(&self) -> impl Iterator<Item = &Name> {
        self.plan.clusters()
    }

    /// The policies that are rolled out, and then those that are only checked.
    pub(super) fn listed_policies(&self) -> impl Iterator<Item = &Key> {
        self.policies.iter().chain(&self.checked)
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
            start.not_owed[policy].remove(cluster);
        }
    }

    /// The clusters of the current batch.
    pub(super) fn members(&self) -> &[Name] {
        self.batch.as_ref().and_then(|batch| self.plan.get(batch.index)).map_or(&[], Vec::as_slice)
    }

    /// The policy or template at a step.
    pub(super) fn step_name(&self, step: usize) -> Option<&Name> {
        self.templates.get(step).or_else(|| Some(&self.policies.get(step)?.name))
    }

    /// The step that an ended cluster had not got past, or the first if that is not known.
    pub(super) fn stopped_at(&self, cluster: &Name) -> usize {
        let name = self.results.get(cluster).and_then(Ended::step);
        (0..self.policies.len() + self.templates.len()).find(|step| self.step_name(*step) == name).unwrap_or(0)
    }

    /// Whether it rolls out ManifestWorks rather than policies.
    pub(super) fn has_works(&self) -> bool {
        !self.templates.is_empty()
    }

    /// Whether the current batch is the sliding window. Canaries are batches of their own before it.
    pub(super) fn is_in_window(&self) -> bool {
        self.sliding && !self.is_in_canaries()
    }

    pub(super) fn canary_batches(&self) -> usize {
        self.start.as_ref().map_or(0, |start| start.canaries)
    }

    pub(super) fn is_in_canaries(&self) -> bool {
        self.batch_index().is_some_and(|index| index < self.canary_batches())
    }

    pub(super) fn batch_index(&self) -> Option<usize> {
        self.batch.as_ref().map(|batch| batch.index)
    }

    pub(super) fn flight(&self) -> impl Iterator<Item = (&Name, &Position)> {
        self.batch.iter().flat_map(|batch| batch.flight.iter())
    }

    pub(super) fn position(&self, cluster: &Name) -> Option<Position> {
        self.batch.as_ref()?.flight.get(cluster).copied()
    }

    pub(super) fn outcome(&self, cluster: &Name) -> Option<Outcome> {
        self.results.get(cluster).map(|ended| ended.outcome)
    }

    pub(super) fn stage(&self, subject: &Option<Name>) -> Stage {
        self.open.get(subject).map_or(Stage::Idle, |open| open.stage)
    }

    /// The clusters in flight that are open at one of these stages, by name.
    pub(super) fn flight_at(&self, is_wanted: impl Fn(Stage) -> bool) -> Vec<Name> {
        let open = self.open.iter().filter(|(_, open)| is_wanted(open.stage)).flat_map(|(subject, _)| subject);
        open.filter(|cluster| self.position(cluster).is_some()).cloned().collect()
    }

    /// Whether a cluster has yet to get the actions that come before enforcement.
    pub(super) fn is_preparing(&self, cluster: &Name) -> bool {
        self.stage(&Some(cluster.clone())).is_preparing()
    }

    /// Moves a subject to a stage, with the state and claims that it has.
    pub(super) fn enter(&mut self, subject: Option<Name>, stage: Stage) {
        let open = Open { stage, done: vec![], ..self.open.remove(&subject).unwrap_or_default() };
        if open != Open::default() || subject.is_none() {
            self.open.insert(subject, open);
        }
    }

    /// Carries what the rollout's gates asked to keep over to a state that is worked out afresh.
    pub(super) fn keep_gate_state(&mut self, from: Option<Open>) {
        if let Some(Open { state, .. }) = from.filter(|open| !open.state.is_empty()) {
            self.open.insert(None, Open { state, ..Open::default() });
        }
    }

    /// Puts a cluster of the current batch in flight at a position, or (given `None`) takes it out.
    pub(super) fn place(&mut self, cluster: &Name, position: Option<Position>) {
        let Some(batch) = &mut self.batch else { return };
        match position {
            _ if batch.flight.get(cluster) == position.as_ref() => {}
            Some(position) if let Some(at) = batch.flight.get_mut(cluster) => *at = position,
            Some(position) => _ = batch.flight.insert_sorted(cluster.clone(), position),
            None => _ = batch.flight.shift_remove(cluster),
        }
    }

    /// Records how a cluster ended, and has it closed.
    pub(super) fn end(&mut self, cluster: &Name, ended: Ended, now: Time) {
        let earlier = || Some(self.results.get(cluster)?.ran?.0);
        let since = self.position(cluster).map(|position| position.since).or_else(earlier);
        self.place(cluster, None);
        self.enter(Some(cluster.clone()), Stage::Closing(ended.outcome));
        let ran = since.map(|since| (since, start_stamp(now).max(since)));
        self.results.insert(cluster.clone(), Ended { ran, ..ended });
    }

    /// Takes a cluster's completion back, since its closing actions did not go through.
    pub(super) fn fail_close(&mut self, cluster: &Name, reason: String) {
        let ran = self.results.get(cluster).and_then(|ended| ended.ran);
        self.remarks.shift_remove(cluster);
        let work = self.templates.last().map(|name| StuckWork { name: name.clone(), status: Name::default() });
        self.results.insert(cluster.clone(), Ended { ran, work, ..Ended::because(Outcome::Failed, reason) });
    }

    /// Adds a warning, which also becomes an Event.
    pub(super) fn warn(&mut self, warning: String) {
        const KEPT: usize = 16;
        let warning = crate::text::clip(warning, 1024);
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
            self.warnings.drain(..self.warnings.len().saturating_sub(KEPT));
        }
    }

    /// How many places its clusters hold under each claim.
    pub fn claims(&self) -> BTreeMap<Name, u32> {
        let mut places = BTreeMap::new();
        let holders = self.open.values().filter(|open| open.stage != Stage::Closing(Outcome::Removed));
        holders.flat_map(|open| &open.claims).for_each(|claim| *places.entry(claim.clone()).or_default() += 1);
        places
    }

    /// How many clusters are planned.
    pub fn size(&self) -> usize {
        self.plan.size()
    }

    pub(super) fn plugin_states(&self) -> impl Iterator<Item = (&Option<Name>, &Name, &String)> {
        self.open.iter().flat_map(|(subject, open)| open.state.iter().map(move |(by, state)| (subject, by, state)))
    }
}
