//! From a spec to a started rollout: selection, validation, the plan, the waits, and the start itself.

use std::collections::HashSet;

use itertools::Itertools;
use tranche_api::Name;

use super::{
    Turn, budget,
    chain::Halt,
    gates::Passage,
    reason::{Ending, Wait},
    selection::Selected,
    state::{Ended, Stage, Start, State},
};
use crate::{
    hook::{Outcome, Point},
    hub::Compliance,
    text::{some_of, start_stamp},
};

impl Turn<'_> {
    /// Works a rollout that has not started out afresh, and starts it if nothing stands in the way.
    pub(super) fn prepare(&mut self) {
        let before = self.state.clone();
        // A status that someone has set back may hold the remains of an earlier run.
        *self.state = State { conditions: before.conditions.clone(), names: before.names.clone(), ..State::default() };
        self.state.keep_gate_state(before.open.get(&None).cloned());
        self.keep_states();
        let kept = self.state.open.get(&None).cloned();
        match self.plan() {
            Ok(selected) => match self.hindrance(&selected) {
                Some(wait) => self.waits.push(wait),
                None => match self.pass(Point::RolloutGate, &None) {
                    Passage::Open(_) => self.start(&selected.clusters),
                    Passage::Refused(words) => self.state.show_ending(&Ending::Refused(words), self.at.now),
                    Passage::Pending => {
                        self.state.waiting = before.waiting;
                        self.undecided = true;
                    }
                    Passage::Shut => {}
                },
            },
            Err(Halt::Refused(refusal)) => {
                self.memory.settling_since = None;
                self.state.show_refusal(refusal, self.at.now);
            }
            Err(Halt::Pending) => {
                *self.state = before;
                self.state.keep_gate_state(kept);
                self.undecided = true;
            }
        }
    }

    fn plan(&mut self) -> Result<Selected, Halt> {
        self.require_plugins()?;
        let spec_checked = self.validate_spec();
        let selected = self.select()?;
        self.state.show_selected(self.at.now);
        spec_checked?;
        self.validate_blockers()?;

        let policies = self.validate_policies(&selected.clusters)?;
        let standing =
            |cluster: &Name, wanted| policies.iter().filter(|p| Compliance::of(p.root, cluster) == wanted).count();
        let unbound =
            selected.clusters.iter().filter(|c| standing(c, Compliance::Unlisted) == policies.len()).collect_vec();
        if !unbound.is_empty() && self.at.cgu.spec.manifest_work_templates.is_empty() {
            self.state
                .warn(format!("No listed policy is bound to {}, so there is nothing to do there", some_of(&unbound)));
        }
        // A cluster can comply and be broken, so one that complies still owes a completion gate its answer.
        let is_gated = self.is_binding_at(Point::CompletionGate);
        let owing = selected.clusters.iter().filter(|cluster| {
            standing(cluster, Compliance::NonCompliant) > 0
                || (is_gated && standing(cluster, Compliance::Compliant) > 0)
        });
        self.state.plan = batches(&owing.collect_vec(), self.canaries(), self.state.concurrency);

        self.validate_name_labels()?;
        budget::check(self.at.cgu, self.state, &selected.clusters)?;
        self.state.show_validated(self.at.now);
        Ok(selected)
    }

    fn canaries(&self) -> &[Name] {
        &self.at.cgu.spec.remediation_strategy.canaries
    }

    fn hindrance(&mut self, selected: &Selected) -> Option<Wait> {
        let spec = &self.at.cgu.spec;
        let has_work = !self.state.plan.is_empty();
        let unsupported = [
            ("spec.manifestWorkTemplates", !spec.manifest_work_templates.is_empty()),
            ("spec.preCaching", spec.pre_caching && has_work),
            ("spec.backup", spec.backup && has_work),
        ];
        let wait = (unsupported.into_iter().find(|(_, needed)| *needed).map(|(field, _)| Wait::Unsupported(field)))
            .or((!spec.enable).then_some(Wait::NotEnabled))
            .or_else(|| self.blocked());
        if wait.is_some() {
            self.memory.settling_since = None;
            return wait;
        }
        (!self.has_settled(selected)).then_some(Wait::Settling)
    }

    /// A cluster that the propagator has not yet bound to a policy looks as if it owed nothing.
    fn has_settled(&mut self, selected: &Selected) -> bool {
        let (now, timing) = (self.at.now, self.at.timing);
        let last_change = selected.clusters.iter().filter_map(|name| self.at.hub.changed_at.get(name)).max();
        let is_quiet = last_change.is_none_or(|changed| self.reached(*changed + timing.settle));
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
        let planned: HashSet<Name> = self.state.planned().cloned().collect();
        if let Err(ending) = self.apply_filter() {
            return self.state.show_ending(&ending, self.at.now);
        }
        let in_order = self.canaries().iter().chain(selected).unique().cloned().collect_vec();
        for cluster in in_order.iter().filter(|cluster| !planned.contains(*cluster)) {
            self.state.end(cluster, Ended::new(Outcome::Complete));
        }
        for cluster in self.state.planned().cloned().collect_vec() {
            self.state.enter(Some(cluster), Stage::BeforeEnable);
        }
        self.freeze();
        self.state.enter(None, Stage::Starting);
        self.state.show_started(self.at.now);
    }

    fn apply_filter(&mut self) -> Result<(), Ending> {
        let dropped = self.filtered_out();
        if dropped.is_empty() {
            return Ok(());
        }
        self.state.warn(format!("Left out, since a blocking CGU did not complete them: {}", some_of(&dropped)));
        let dropped: HashSet<Name> = dropped.into_iter().collect();
        let kept = self.state.planned().filter(|cluster| !dropped.contains(*cluster)).collect_vec();
        self.state.plan = batches(&kept, self.canaries(), self.state.concurrency);
        let lost_canaries = self.canaries().iter().filter(|canary| dropped.contains(*canary)).cloned().collect_vec();
        if self.state.plan.is_empty() {
            Err(Ending::NobodyLeft)
        } else if !lost_canaries.is_empty() {
            Err(Ending::CanariesFiltered(lost_canaries))
        } else {
            Ok(())
        }
    }

    /// Records what is true now, for a rollout that is starting or that is taken over from TALM.
    pub(super) fn freeze(&mut self) {
        let is_canary = |batch: &&Vec<Name>| matches!(batch.as_slice(), [only] if self.canaries().contains(only));
        let not_owed = self.state.policies.iter().map(|policy| {
            let root = self.at.hub.roots.get(policy);
            let is_free =
                |cluster: &&Name| root.is_some_and(|root| Compliance::of(root, cluster) != Compliance::NonCompliant);
            self.state.planned().filter(is_free).cloned().collect()
        });

        let overrides = self.at.cgu.spec.plugins.iter().filter(|used| !used.settings.is_empty());
        self.state.start = Some(Start {
            canaries: self.state.plan.iter().take_while(is_canary).count(),
            not_owed: not_owed.collect(),
            plugins: self.pins(),
            settings: overrides.map(|used| (used.name.clone(), used.settings.clone())).collect(),
        });
        self.state.started_at.get_or_insert(start_stamp(self.at.now));
        self.state.enter(None, Stage::Idle);
    }
}

/// Each canary that has work is a batch of its own, first. The others follow in order, `size` to a batch.
fn batches(owing: &[&Name], canaries: &[Name], size: usize) -> Vec<Vec<Name>> {
    let first = canaries.iter().unique().filter(|canary| owing.contains(canary)).map(|canary| vec![canary.clone()]);
    let others =
        owing.iter().filter(|cluster| !canaries.contains(cluster)).map(|&cluster| cluster.clone()).collect_vec();
    first.chain(others.chunks(size.max(1)).map(<[Name]>::to_vec)).collect()
}
