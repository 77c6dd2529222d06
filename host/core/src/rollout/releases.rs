//! Refuses the clusters on which a rollout would enforce a lower OpenShift release than they report.

use std::fmt;

use itertools::Itertools;
use tranche_api::{
    Key, Name,
    cgu::Cgu,
    items,
    version::{self, Version},
};

use super::{Turn, reason::Ending, sites::SiteStatus, state::Ended, validation::problem};
use crate::{
    hook::{Outcome, Problem},
    hub::Hub,
    text::some_of,
};

/// The releases that a rollout's steps ask for now.
pub(super) struct Releases<'a> {
    hub: &'a Hub,
    /// The policies that ask for one, or may on some cluster, each with its step.
    policies: Vec<(usize, &'a Key)>,
    /// What the ManifestWorks ask for, each with its step.
    works: Vec<(usize, Version)>,
    allowed: Vec<Version>,
}

/// Why a cluster is refused.
pub(super) struct Downgrade {
    reported: Version,
    asked: Version,
}

impl fmt::Display for Downgrade {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Downgrade { reported, asked } = self;
        write!(f, "it reports {reported}, and the rollout asks for {asked}, which spec.allowDowngradeTo does not list")
    }
}

impl Releases<'_> {
    /// The downgrade that would be enforced on a cluster from this step on.
    pub fn downgrade(&self, cluster: &Name, step: usize) -> Option<Downgrade> {
        if self.policies.is_empty() && self.works.is_empty() {
            return None;
        }
        let reported = version::parse(self.hub.fleet.get(cluster)?.version.as_ref()?)?;
        let bound = self.policies.iter().filter(|(_, policy)| self.is_bound(policy, cluster));
        let policies = bound.filter_map(|(at, policy)| Some((*at, &self.hub.contents(policy, cluster)?.versions)));
        let policies = policies.flat_map(|(at, versions)| versions.iter().map(move |version| (at, version)));
        // A policy stays enforced once the cluster is past it, until a later one asks for another release.
        let first = policies.clone().map(|(at, _)| at).filter(|at| *at <= step).max().unwrap_or(step);
        let asked = policies.chain(self.works.iter().map(|(at, version)| (*at, version)));
        let due = asked.filter(|(at, version)| *at >= first && !self.allowed.contains(version));
        let lowest = due.map(|(_, version)| version).min()?;
        (*lowest < reported).then(|| Downgrade { reported, asked: lowest.clone() })
    }

    fn is_bound(&self, policy: &Key, cluster: &Name) -> bool {
        let is_listed = self.hub.roots.get(policy).is_some_and(|root| root.says(cluster).is_some());
        is_listed || self.hub.child(cluster, policy).is_some()
    }
}

/// The entries of `spec.allowDowngradeTo` that are no versions.
pub(super) fn problems(cgu: &Cgu) -> impl Iterator<Item = Problem> {
    let unreadable = cgu.spec.allow_downgrade_to.iter().filter(|text| version::parse(text).is_none());
    unreadable
        .map(|text| problem("spec.allowDowngradeTo", format!("{text:?} is no version: write it like \"4.17.20\"")))
}

impl<'a> Turn<'a> {
    pub(super) fn releases(&self) -> Releases<'a> {
        let (hub, cgu) = (self.at.hub, self.at.cgu);
        let policies = self.state.policies.iter().enumerate().filter_map(|(step, policy)| {
            let (key, root) = hub.roots.get_key_value(policy)?;
            let names_one = root.definition.contents.as_ref().is_ok_and(|contents| !contents.versions.is_empty());
            (names_one || root.has_hub_templates()).then_some((step, key))
        });
        let works = self.state.templates.iter().enumerate().flat_map(|(step, name)| {
            let template = hub.templates.get(&Key::new(cgu.metadata.namespace.clone(), name.clone()));
            let manifests = template.into_iter().flat_map(|template| items(&template.spec["workload"]["manifests"]));
            manifests.filter_map(version::asked_for_by).map(move |version| (step, version))
        });
        let allowed = cgu.spec.allow_downgrade_to.iter().filter_map(|text| version::parse(text));
        Releases { hub, policies: policies.collect(), works: works.collect(), allowed: allowed.collect() }
    }

    /// Keeps the clusters that would be downgraded out of the plan, and so out of pre-caching and the backup. Until the
    /// start they only have a remark, since an edit may yet let them in.
    pub(super) fn without_downgrades<'s>(&mut self, mut owing: Vec<&'s Name>) -> Vec<&'s Name> {
        let releases = self.releases();
        owing.retain(|&cluster| {
            let Some(downgrade) = releases.downgrade(cluster, 0) else { return true };
            self.state.remarks.insert(cluster.clone(), (SiteStatus::Refused, downgrade.to_string().into()));
            false
        });
        let refused = self.refused_in_planning().collect_vec();
        if !refused.is_empty() {
            self.state
                .warn(format!("Refused, since they report a higher release than is asked for: {}", some_of(&refused)));
        }
        owing
    }

    pub(super) fn refused_in_planning(&self) -> impl Iterator<Item = Name> {
        let refused = self.state.remarks.iter().filter(|(_, (standing, _))| *standing == SiteStatus::Refused);
        refused.map(|(cluster, _)| cluster.clone())
    }

    /// Gives those clusters their results at the start. The error is the ending that a canary among them causes.
    pub(super) fn end_refused(&mut self) -> Result<(), Ending> {
        let mut lost_canary = None;
        let is_refused = |(standing, _): &(SiteStatus, Name)| *standing == SiteStatus::Refused;
        for (cluster, remark) in self.state.remarks.clone().iter().filter(|(_, remark)| is_refused(remark)) {
            self.end(cluster, Ended::because(Outcome::Refused, remark.1.to_string()));
            if self.at.cgu.spec.remediation_strategy.canaries.contains(cluster) {
                lost_canary.get_or_insert(format!("The canary {cluster} is refused: {}", remark.1));
            }
        }
        self.state.remarks.retain(|_, remark| !is_refused(remark));
        lost_canary.map_or(Ok(()), |words| Err(Ending::Refused(words)))
    }

    /// Ends the clusters in flight that an edit, or an upgrade by other means, has put above what is asked for.
    pub(super) fn refuse_downgrades_in_flight(&mut self) {
        let releases = self.releases();
        let flight = self.state.flight();
        let refused = flight.filter_map(|(cluster, at)| Some((cluster.clone(), releases.downgrade(cluster, at.step)?)));
        for (cluster, downgrade) in refused.collect_vec() {
            self.end(&cluster, Ended::because(Outcome::Refused, downgrade.to_string()));
        }
    }
}
