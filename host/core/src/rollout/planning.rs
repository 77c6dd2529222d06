//! From a spec to a started rollout: selection, validation, the plan, the waits, and the start itself.

use std::collections::HashSet;

use chrono::TimeDelta;
use itertools::Itertools;
use tranche_api::{FastHash, Key, Name, Time, condition::Truth};

use super::{
    Plan, Turn,
    blocking::FILTERED_OUT,
    budget,
    chain::Halt,
    gates::Passage,
    reason::{Ending, Refusal, Wait},
    selection::Selected,
    shared::Shared,
    sites::SiteStatus,
    state::{Ended, Stage, Start, State},
    validation,
};
use crate::{
    compliance::{Compliance, Policy},
    hook::{Outcome, Point},
    text::{some_of, start_stamp},
};

/// How long after an edit a rollout waits for an available cluster to answer it. It is then known whether the cluster
/// needs pre-caching and a backup, or a turn at all.
const ANSWER_TIME: TimeDelta = TimeDelta::seconds(15);

/// What planning found of the verdicts that read Compliant.
#[derive(Default)]
pub(super) struct Unproven {
    /// The clusters that are planned only because such a verdict may be about an earlier text.
    pub clusters: HashSet<Name>,
    /// When the answers that are on their way should have come, and stood for long enough.
    answered_by: Option<Time>,
    /// Whether some cluster would complete on its verdicts alone.
    is_any_believed: bool,
}

impl Turn<'_> {
    /// Works a rollout that has not started out afresh, and starts it if nothing stands in the way.
    pub(super) fn prepare(&mut self) {
        let called_off = self.at.cgu.spec.cancel.then_some(Ending::Cancelled);
        let called_off = called_off.or(self.past_not_after().map(Ending::NotAfter));
        let before = self.state.clone();
        // A status that someone has set back may hold the remains of an earlier run.
        *self.state = State { conditions: before.conditions.clone(), names: before.names.clone(), ..before.past() };
        self.state.preparation = self.at.stored.preparation.clone();
        self.state.keep_gate_state(before.open.get(&None).cloned());
        self.keep_states();
        let kept = self.state.open.get(&None).cloned();
        match self.plan() {
            // It was planned all the same, so that each cluster gets its result.
            Ok(_) if let Some(ending) = called_off => self.end_with(ending),
            Err(Halt::Refused(_)) if let Some(ending) = called_off => {
                if before.is_valid() && self.state.counts().is_empty() {
                    // The refusal is new and may be a plugin's passing fault, so the last plan says who was selected.
                    *self.state = before;
                    self.state.keep_gate_state(kept);
                }
                self.end_with(ending)
            }
            Ok(selected) => match self.hindrance(&selected) {
                Some(Wait::Settling) if !before.waiting.is_empty() && self.is_newly_met() => {
                    self.go_on_saying(before.waiting)
                }
                Some(wait) => self.waits.push(wait),
                None => match self.pass(Point::RolloutGate, &None) {
                    Passage::Open(_) => self.start(&selected.clusters),
                    Passage::Refused(words) => self.end_with(Ending::Refused(words)),
                    Passage::Pending => self.go_on_saying(before.waiting),
                    Passage::Shut => {}
                },
            },
            Err(Halt::Refused(refusal)) => {
                (self.memory.settling_since, self.memory.ready_since) = (None, None);
                self.state.show_refusal(refusal, self.at.now);
            }
            Err(Halt::Pending) => {
                *self.state = before;
                self.state.keep_gate_state(kept);
                self.undecided = true;
            }
        }
    }

    /// Leaves what the status says of the wait as it was.
    fn go_on_saying(&mut self, waiting: Vec<String>) {
        self.state.waiting = waiting;
        self.undecided = true;
    }

    /// To a new process every cluster has just changed, which is no news for a rollout that was already waiting.
    fn is_newly_met(&mut self) -> bool {
        self.memory.met_at.is_some_and(|met_at| !self.reached(met_at + self.at.timing.settle))
    }

    fn plan(&mut self) -> Result<Selected, Halt> {
        self.require_plugins()?;
        let spec_checked = self.validate_spec();
        let selected = match self.state.retrying.clone() {
            Some(clusters) => self.select_again(clusters)?,
            None => self.select()?,
        };
        self.state.sliding = validation::slides(self.at.cgu) == Some(true);
        self.state.show_selected(self.at.now);
        spec_checked?;
        self.validate_blockers()?;

        let owing = match self.at.cgu.spec.manifest_work_templates.is_empty() {
            true => self.owing_policies(&selected.clusters)?,
            false => self.validate_templates().map(|()| selected.clusters.iter().collect())?,
        };
        let owing = self.without_downgrades(owing);
        self.state.plan = self.batches(&owing);

        if !self.state.has_works() {
            self.validate_name_labels()?;
        }
        self.validate_budget_labels()?;
        budget::check(self.at.cgu, self.state, &selected.clusters)?;
        self.state.show_validated(self.at.now);
        Ok(selected)
    }

    /// Finds the policies, and returns the clusters that have something to do.
    fn owing_policies<'s>(&mut self, selected: &'s [Name]) -> Result<Vec<&'s Name>, Halt> {
        // A policy is found through its clusters, and may be bound only to some that an earlier attempt completed.
        self.validate_policies(&selected.iter().chain(self.state.results.keys()).cloned().collect_vec())?;
        let (steps, now) = (self.steps(), self.at.now);
        let policies = steps.policies().map(|(_, policy)| policy).collect_vec();
        // A cluster can comply and be broken. So it still owes a completion gate its answer, and a retry its actions.
        let takes_compliant = self.is_binding_at(Point::CompletionGate) || self.state.retrying.is_some();
        let (mut owing, mut unbound) = (vec![], vec![]);
        for cluster in selected {
            let found = steps.policies().map(|(index, policy)| {
                let superseded = self.superseded_templates(&steps, cluster, index);
                policy.compliance_without(cluster, now, |template, _| superseded.contains(&template))
            });
            let found = found.filter(|compliance| *compliance != Compliance::Unbound).collect_vec();
            self.note_unproven(cluster, &found, &policies);
            let standing = if found.is_empty() {
                unbound.push(cluster);
                SiteStatus::NotBound
            } else if takes_compliant || found.iter().any(|compliance| compliance.is_owed()) {
                owing.push(cluster);
                continue;
            } else {
                SiteStatus::AlreadyCompliant
            };
            self.state.remarks.insert(cluster.clone(), (standing, Name::default()));
        }
        if !unbound.is_empty() {
            self.state.warn(format!("No listed policy is bound to {}, so nothing is done there", some_of(&unbound)));
        }
        let canaries = self.canaries().iter().filter(|canary| unbound.contains(canary)).unique().cloned().collect_vec();
        if canaries.is_empty() { Ok(owing) } else { Err(Refusal::UnboundCanaries(canaries).into()) }
    }

    /// Takes note of a cluster if all that was `found` of its policies reads Compliant.
    fn note_unproven(&mut self, cluster: &Name, found: &[Compliance], policies: &[Policy]) {
        if found.is_empty() || found.iter().any(|compliance| compliance.is_owed() && !compliance.is_in_doubt()) {
            return;
        }
        let is_available = self.at.hub.fleet.get(cluster).is_some_and(|cluster| cluster.available == Truth::True);
        let due = found.iter().filter_map(|compliance| match compliance {
            Compliance::ProvenFrom(time) => Some(*time),
            Compliance::Stale(edited_at) if is_available => Some(*edited_at + ANSWER_TIME),
            _ => None,
        });
        // New values of a hub template show nowhere until the propagator gets to this cluster's child.
        let propagation = policies.iter().filter_map(|policy| self.at.hub.propagated_at.get(policy.key));
        let due = due.chain(propagation.map(|last| *last + self.at.timing.settle)).max();
        self.unproven.answered_by = self.unproven.answered_by.max(due);
        if found.iter().any(|compliance| compliance.is_in_doubt()) {
            self.unproven.clusters.insert(cluster.clone());
        } else {
            self.unproven.is_any_believed |= policies.iter().any(|policy| policy.has_reports);
        }
    }

    /// Each canary that has work is a batch of its own, first. The others follow in order: `concurrency` to a batch,
    /// or all in one if it is a sliding window.
    fn batches(&self, owing: &[&Name]) -> Plan {
        let canaries = self.canaries();
        let first = canaries.iter().unique().filter(|canary| owing.contains(canary)).map(|canary| vec![canary.clone()]);
        let others =
            owing.iter().filter(|cluster| !canaries.contains(cluster)).map(|&cluster| cluster.clone()).collect_vec();
        let size = if self.state.sliding { others.len() } else { self.state.concurrency };
        first.chain(others.chunks(size.max(1)).map(<[Name]>::to_vec)).collect_vec().into()
    }

    fn canaries(&self) -> &[Name] {
        &self.at.cgu.spec.remediation_strategy.canaries
    }

    /// Pre-caching goes on while a rollout is disabled or blocked. The backup comes last, so that it is fresh.
    fn hindrance(&mut self, selected: &Selected) -> Option<Wait> {
        let mut wait = (self.pre_cache(&selected.clusters))
            .or((!self.at.cgu.spec.enable).then_some(Wait::NotEnabled))
            .or_else(|| self.blocked());
        if wait.is_some() {
            (self.memory.settling_since, self.memory.ready_since) = (None, None);
        } else if !self.has_settled(selected) {
            wait = Some(Wait::Settling);
        }
        let backup = self.back_up(wait.is_none());
        wait.or(backup)
    }

    /// A cluster that the propagator has not yet bound to a policy looks as if it owed nothing. So does one whose
    /// policy is edited in the same commit that starts the rollout, for as long as that edit has not been seen.
    fn has_settled(&mut self, selected: &Selected) -> bool {
        let (now, timing) = (self.at.now, self.at.timing);
        let ready_since = *self.memory.ready_since.get_or_insert(now);
        let changes = selected.clusters.iter().filter_map(|name| self.at.hub.changed_at.get(name)).copied();
        let last_change = changes.chain(self.unproven.is_any_believed.then_some(ready_since)).max();
        let settled_at = last_change.map(|changed| changed + timing.settle).max(self.unproven.answered_by);
        let is_quiet = settled_at.is_none_or(|time| self.reached(time));
        if is_quiet && selected.fresh {
            // A gate may keep it waiting for hours, and the next change must get its own time to settle.
            self.memory.settling_since = None;
            return true;
        }
        let since = *self.memory.settling_since.get_or_insert(now);
        self.reached(since + timing.settle_limit)
    }

    /// Freezes the plan. The first batch is admitted in the same step, and so in the same write.
    fn start(&mut self, selected: &[Name]) {
        let endings = (Ending::NobodyLeft, Ending::CanariesFiltered);
        let filtered = self.leave_out(self.filtered_out(), FILTERED_OUT, endings);
        let filtered = self.end_refused().and(filtered);
        if let Err(ending) = filtered.and_then(|()| self.leave_out_unprepared()) {
            return self.end_with(ending);
        }
        let in_order = self.canaries().iter().filter(|canary| selected.contains(canary)).chain(selected).unique();
        for cluster in in_order.filter(|cluster| self.state.is_already_compliant(cluster)).cloned().collect_vec() {
            self.end(&cluster, Ended::new(Outcome::Complete));
        }
        self.state.retrying = None;
        for cluster in self.state.planned().cloned().collect_vec() {
            self.state.enter(Some(cluster), Stage::BeforeEnable);
        }
        self.freeze();
        self.state.enter(None, Stage::Starting);
        self.state.show_started(self.at.now);
    }

    /// Drops clusters from the plan, since `cause`. The error is one of two endings: for nobody being left, and for
    /// having lost these canaries.
    pub(super) fn leave_out(
        &mut self,
        dropped: Vec<Name>,
        cause: &str,
        (nobody_left, canaries_lost): (Ending, impl FnOnce(Vec<Name>) -> Ending),
    ) -> Result<(), Ending> {
        if dropped.is_empty() {
            return Ok(());
        }
        self.state.warn(format!("Left out, since {cause}: {}", some_of(&dropped)));
        dropped.iter().for_each(|cluster| self.state.never_starts(cluster, cause));
        let dropped: HashSet<Name> = dropped.into_iter().collect();
        self.state.plan = self.batches(&self.state.planned().filter(|name| !dropped.contains(*name)).collect_vec());
        let lost = self.canaries().iter().filter(|canary| dropped.contains(*canary)).cloned().collect_vec();
        if self.state.plan.is_empty() {
            Err(nobody_left)
        } else if !lost.is_empty() {
            Err(canaries_lost(lost))
        } else {
            Ok(())
        }
    }

    /// The planned clusters that do not owe a policy now.
    pub(super) fn not_owing(&self, policy: &Key) -> Shared<HashSet<Name, FastHash>> {
        let policy = self.at.hub.policy(policy);
        let is_free = |cluster: &&Name| policy.is_some_and(|it| !it.compliance(cluster, self.at.now).is_owed());
        self.state.planned().filter(is_free).cloned().collect::<HashSet<_, _>>().into()
    }

    /// Records what is true now, for a rollout that is starting or that is taken over from TALM.
    pub(super) fn freeze(&mut self) {
        let is_canary = |batch: &&Vec<Name>| matches!(batch.as_slice(), [only] if self.canaries().contains(only));
        let not_owed = self.state.listed_policies().map(|policy| self.not_owing(policy));
        let overrides = self.at.cgu.spec.plugins.iter().filter(|used| !used.settings.is_empty());
        self.state.start = Some(Start {
            canaries: self.state.plan.iter().take_while(is_canary).count(),
            not_owed: not_owed.collect(),
            unprepared: self.unprepared().cloned().collect::<HashSet<_, _>>().into(),
            plugins: self.pins(),
            settings: overrides.map(|used| (used.name.clone(), used.settings.clone())).collect(),
        });
        self.state.started_at.get_or_insert(start_stamp(self.at.now));
        self.state.enter(None, Stage::Idle);
    }
}
