//! All that a cluster must meet, as the hub has it now: the policies or ManifestWorks in order, and then the listed
//! policies that are only checked.
//!
//! Listed policies may set the same object to different values, as the first and last of pause, upgrade and unpause do.
//! No cluster can meet both, so the later one overrides the earlier: that is withdrawn before the later is enforced, is
//! never enforced again, and need not hold at the end.

use chrono::TimeDelta;
use itertools::Itertools;
use tranche_api::{Key, Name, Time, policy::Template};

use super::{contents, context::Context, objects::works, reason::Wait};
use crate::{
    compliance::{Compliance, Policy},
    hub::Topic,
};

pub enum Step<'a> {
    /// A policy, with its soak.
    Policy(Policy<'a>, TimeDelta),
    /// A policy that is gone, or whose soak cannot be read. Nobody gets past it.
    Broken,
    /// The ManifestWork of this name in each cluster's namespace.
    Work(Name),
}

impl Step<'_> {
    pub fn soak(&self) -> TimeDelta {
        if let Step::Policy(_, soak) = self { *soak } else { TimeDelta::zero() }
    }
}

/// A template that a later policy overrides. Policies go by their places among the steps.
#[derive(Clone, Copy)]
pub struct Override {
    pub earlier: usize,
    /// Its place in the earlier policy.
    template: usize,
    pub later: usize,
    /// Whether the later policy sets every field that the template does.
    is_whole: bool,
}

pub struct Steps<'a> {
    pub all: Vec<Step<'a>>,
    /// How many of them are rolled out.
    pub rolled_out: usize,
    overrides: Vec<Override>,
    now: Time,
}

impl<'a> Steps<'a> {
    pub fn load(cx: &mut Context<'a>) -> Steps<'a> {
        let mut all = works::names(cx).into_iter().map(Step::Work).collect_vec();
        let rolled_out = cx.state.step_count();
        for key in cx.state.listed_policies() {
            cx.output.topics.push(Topic::Policy(key.name.clone()));
            let policy = cx.hub.policy(key).ok_or_else(|| Wait::MissingPolicy(key.clone()));
            let step = policy.and_then(|policy| match all.len() < rolled_out {
                true => Ok(Step::Policy(policy, contents::soak(key, policy.root).map_err(Wait::InvalidSoak)?)),
                false => Ok(Step::Policy(policy, TimeDelta::zero())),
            });
            all.push(step.unwrap_or_else(|wait| {
                cx.waits.push(wait);
                Step::Broken
            }));
        }
        let steps = Steps { all, rolled_out, overrides: vec![], now: cx.now };
        Steps { overrides: steps.find_overrides(&cx.cgu.spec.managed_policies), ..steps }
    }

    /// Only a policy that is rolled out overrides another, and never one that is enforced for good.
    fn find_overrides(&self, listed: &[Name]) -> Vec<Override> {
        let place = |key: &Key| listed.iter().position(|name| *name == key.name);
        let mut overrides = vec![];
        for (later, by) in self.policies().filter(|(index, _)| self.is_rolled_out(*index)) {
            for (earlier, policy) in self.policies().filter(|(_, policy)| !policy.root.definition.enforced) {
                let is_earlier =
                    if self.is_rolled_out(earlier) { earlier < later } else { place(policy.key) < place(by.key) };
                if is_earlier {
                    let templates = policy.templates_overridden_by(by).into_iter();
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

    pub fn is_rolled_out(&self, index: usize) -> bool {
        index < self.rolled_out
    }

    pub fn policy(&self, index: usize) -> Option<Policy<'a>> {
        if let Step::Policy(policy, _) = self.all.get(index)? { Some(*policy) } else { None }
    }

    /// The policies that are there, each with its place.
    pub fn policies(&self) -> impl Iterator<Item = (usize, Policy<'a>)> {
        (0..self.all.len()).filter_map(|index| Some((index, self.policy(index)?)))
    }

    /// The templates of a cluster's child of the policy at a step, if that policy's children report.
    pub fn templates(&self, index: usize, cluster: &Name) -> impl Iterator<Item = &'a Template> + use<'a> {
        let child = self.policy(index).filter(|policy| policy.has_reports).and_then(|policy| policy.child(cluster));
        child.into_iter().flat_map(|child| &child.templates)
    }

    /// When a cluster last reported on a policy before this step, on its own clock.
    pub fn last_entry_before(&self, index: usize, cluster: &Name) -> Option<Time> {
        (0..index).flat_map(|index| self.templates(index, cluster)).filter_map(|template| template.latest?.at).max()
    }

    fn compliance(&self, index: usize, cluster: &Name) -> Option<Compliance> {
        Some(self.policy(index)?.compliance(cluster, self.now))
    }

    /// The overrides that apply to a cluster: those of which it is bound to both policies.
    pub fn overrides_on(&self, cluster: &Name) -> Vec<Override> {
        let binds = |index| self.compliance(index, cluster).is_some_and(|found| found != Compliance::Unbound);
        self.overrides.iter().filter(|it| binds(it.earlier) && binds(it.later)).copied().collect()
    }

    /// The places of a policy's templates that a later policy overrides on this cluster.
    pub fn overridden_templates(&self, cluster: &Name, index: usize) -> Vec<usize> {
        self.overrides_on(cluster).iter().filter(|it| it.earlier == index).map(|it| it.template).collect()
    }

    /// Those of them that have served their purpose, so that the cluster does not owe them even at their turn: it holds
    /// every other policy before the overriding one. A cluster that has been upgraded is not paused again.
    pub fn superseded_templates(&self, cluster: &Name, index: usize) -> Vec<usize> {
        let overrides = self.overrides_on(cluster);
        let is_superseded = |it: &&Override| {
            let is_overridden = |other: usize| overrides.iter().any(|by| (by.earlier, by.later) == (other, it.later));
            let others = (0..it.later).filter(|other| !is_overridden(*other));
            let found = others.map(|other| (other, self.compliance(other, cluster)));
            found.clone().all(|(_, compliance)| compliance.is_some_and(|compliance| !compliance.is_owed()))
                && found.into_iter().any(|(other, compliance)| other > index && compliance == Some(Compliance::Proven))
        };
        let whole = overrides.iter().filter(|it| it.earlier == index && it.is_whole);
        whole.filter(is_superseded).map(|it| it.template).collect()
    }
}
