//! Listed policies that set the same object to different values, as the first and last of pause, upgrade and unpause
//! do. No cluster can meet both, so the later one wins: the earlier is withdrawn before the later is enforced, is never
//! enforced again, and need not hold at the end.

use itertools::Itertools;
use tranche_api::{Key, Name};

use super::{
    Turn,
    reason::{Lack, Wait},
    steps::Steps,
};
use crate::compliance::{Compliance, Policy};

/// A template that a later policy overrides. Policies go by their places among the steps.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Override {
    pub earlier: usize,
    /// Its place in the earlier policy.
    pub template: usize,
    pub later: usize,
    /// Whether the later policy sets every field that the template does.
    pub is_whole: bool,
}

/// The templates of `earlier` that set an object which `later` sets otherwise, each with whether it sets nothing else.
fn overridden_by(earlier: Policy, later: Policy) -> Vec<(usize, bool)> {
    let [earlier, later] = [earlier, later].map(|policy| {
        let definition = &policy.root.definition;
        let settings = definition.contents.iter().flat_map(|contents| &contents.settings);
        settings.filter(|setting| definition.texts.get(setting.template).is_some_and(|text| !text.is_inform_only))
    });
    let is_whole = |template: usize| {
        let mut own = earlier.clone().filter(|setting| setting.template == template);
        own.all(|setting| later.clone().any(|other| setting.is_covered_by(other)))
    };
    let overridden = earlier.clone().filter(|setting| later.clone().any(|other| setting.is_overridden_by(other)));
    overridden.map(|setting| setting.template).dedup().map(|template| (template, is_whole(template))).collect()
}

impl Turn<'_> {
    /// Finds the overrides among the steps. Only a policy that is rolled out overrides another, and never one that is
    /// enforced for good.
    pub(super) fn find_overrides(&self, steps: &Steps) -> Vec<Override> {
        let listed = &self.at.cgu.spec.managed_policies;
        let place = |key: &Key| listed.iter().position(|name| *name == key.name);
        let mut overrides = vec![];
        for (later, by) in steps.policies().filter(|(index, _)| steps.is_rolled_out(*index)) {
            for (earlier, policy) in steps.policies().filter(|(_, policy)| !policy.root.definition.enforced) {
                let is_earlier =
                    if steps.is_rolled_out(earlier) { earlier < later } else { place(policy.key) < place(by.key) };
                if is_earlier {
                    let templates = overridden_by(policy, by).into_iter();
                    overrides.extend(templates.map(|(template, is_whole)| Override {
                        earlier,
                        template,
                        later,
                        is_whole,
                    }));
                }
            }
        }
        overrides
    }

    /// The overrides that apply to a cluster: those of which it is bound to both policies.
    pub(super) fn overrides_on(&self, steps: &Steps, cluster: &Name) -> Vec<Override> {
        let binds = |index| {
            steps.policy(index).is_some_and(|policy| policy.compliance(cluster, self.at.now) != Compliance::Unbound)
        };
        steps.overrides.iter().filter(|it| binds(it.earlier) && binds(it.later)).copied().collect()
    }

    /// The places of a policy's templates that a later policy overrides on this cluster.
    pub(super) fn overridden_templates(&self, steps: &Steps, cluster: &Name, index: usize) -> Vec<usize> {
        self.overrides_on(steps, cluster).iter().filter(|it| it.earlier == index).map(|it| it.template).collect()
    }

    /// Those of them that have served their purpose, so that the cluster does not owe them even at their turn: it
    /// holds every other policy before the overriding one. A cluster that has been upgraded is not paused again.
    pub(super) fn superseded_templates(&self, steps: &Steps, cluster: &Name, index: usize) -> Vec<usize> {
        let overrides = self.overrides_on(steps, cluster);
        let is_superseded = |it: &&Override| {
            let is_overridden = |other: usize| overrides.iter().any(|by| (by.earlier, by.later) == (other, it.later));
            let others = (0..it.later).filter(|other| !is_overridden(*other));
            let found = others.map(|other| (other, steps.policy(other).map(|it| it.compliance(cluster, self.at.now))));
            found.clone().all(|(_, compliance)| compliance.is_some_and(|compliance| !compliance.is_owed()))
                && found.into_iter().any(|(other, compliance)| other > index && compliance == Some(Compliance::Proven))
        };
        let whole = overrides.iter().filter(|it| it.earlier == index && it.is_whole);
        whole.filter(is_superseded).map(|it| it.template).collect()
    }

    /// Keeps each cluster in flight out of the Placements of overridden policies, and out of the overriding one's until
    /// that has taken effect. Both follow the stored state, or a restart would take the cluster back to the first.
    pub(super) fn withhold_overridden(&mut self, steps: &Steps) {
        if steps.overrides.is_empty() {
            return;
        }
        let mut waiting = vec![];
        for (cluster, position) in self.state.flight() {
            let stored_step = self.at.stored.position(cluster).map_or(0, |stored| stored.step);
            for Override { earlier, later, .. } in self.overrides_on(steps, cluster) {
                let Some(policy) = steps.policy(earlier).filter(|_| steps.is_rolled_out(earlier)) else { continue };
                if stored_step >= later {
                    self.withheld.insert((earlier, cluster.clone()));
                }
                let is_enforced = policy.child(cluster).is_some_and(|child| child.enforced);
                if position.step == later && (stored_step < later || is_enforced) {
                    self.withheld.insert((later, cluster.clone()));
                    waiting.push(((policy.key.clone(), Lack::Withdrawal), cluster.clone()));
                }
            }
        }
        self.waits.extend(Wait::for_policies(waiting.into_iter().unique()));
    }
}
