//! Tells where a rollout would enforce a lower OpenShift release than a cluster reports. Such a cluster is refused.

use std::fmt;

use tranche_api::{
    Key, Name,
    version::{self, Version},
};

use super::{contents, context::Context};
use crate::hub::Hub;

/// The releases that a rollout's steps ask for now.
pub struct Releases<'a> {
    hub: &'a Hub,
    /// The policies that ask for one, or may on some cluster, each with its step.
    policies: Vec<(usize, &'a Key)>,
    /// What the ManifestWorks ask for, each with its step.
    works: Vec<(usize, Version)>,
    allowed: Vec<Version>,
    /// The lowest of them all, unless hub templates may ask a cluster for another.
    lowest: Option<Version>,
}

/// Why a cluster is refused.
pub struct Downgrade {
    reported: Version,
    asked: Version,
}

impl fmt::Display for Downgrade {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Downgrade { reported, asked } = self;
        write!(f, "it reports {reported}, and the rollout asks for {asked}, which spec.allowDowngradeTo does not list")
    }
}

impl<'a> Releases<'a> {
    pub fn of(cx: &Context<'a>) -> Releases<'a> {
        let (hub, cgu) = (cx.hub, cx.cgu);
        let policies = cx.state.policies.iter().enumerate().filter_map(|(step, policy)| {
            let (key, root) = hub.roots.get_key_value(policy)?;
            let names_one = root.definition.contents.as_ref().is_ok_and(|contents| !contents.versions.is_empty());
            (names_one || root.has_hub_templates()).then_some((step, key))
        });
        let works = cx.state.templates.iter().enumerate().flat_map(|(step, name)| {
            let template = hub.templates.get(&Key::new(cgu.metadata.namespace.clone(), name.clone()));
            let manifests = template.into_iter().flat_map(|template| template.manifests());
            manifests.filter_map(version::asked_for_by).map(move |version| (step, version))
        });
        let allowed = cgu.spec.allow_downgrade_to.iter().filter_map(|text| version::parse(text));
        let (policies, works): (Vec<_>, Vec<_>) = (policies.collect(), works.collect());
        let roots = policies.iter().filter_map(|(_, policy)| hub.roots.get(*policy));
        let asked = roots.clone().flat_map(|root| &root.definition.contents).flat_map(|contents| &contents.versions);
        let lowest = asked.chain(works.iter().map(|(_, version)| version)).min().cloned();
        let lowest = lowest.filter(|_| !roots.clone().any(|root| root.has_hub_templates()));
        Releases { hub, policies, works, allowed: allowed.collect(), lowest }
    }

    /// The downgrade that would be enforced on a cluster from this step on.
    pub fn downgrade(&self, cluster: &Name, step: usize) -> Option<Downgrade> {
        if self.policies.is_empty() && self.works.is_empty() {
            return None;
        }
        let reported = version::parse(self.hub.fleet.get(cluster)?.version.as_ref()?)?;
        if self.lowest.as_ref().is_some_and(|lowest| *lowest >= reported) {
            return None;
        }
        let bound = self.policies.iter().filter(|(_, policy)| self.is_bound(policy, cluster));
        let policies =
            bound.filter_map(|(at, policy)| Some((*at, &contents::rendered(self.hub, policy, cluster)?.versions)));
        let policies = policies.flat_map(|(at, versions)| versions.iter().map(move |version| (at, version)));
        // A policy stays enforced once the cluster is past it, until a later one asks for another release.
        let first = policies.clone().map(|(at, _)| at).filter(|at| *at <= step).max().unwrap_or(step);
        let asked = policies.chain(self.works.iter().map(|(at, version)| (*at, version)));
        let due = asked.filter(|(at, version)| *at >= first && !self.allowed.contains(version));
        let lowest = due.map(|(_, version)| version).min()?;
        (*lowest < reported).then(|| Downgrade { reported, asked: lowest.clone() })
    }

    /// Whether a cluster has gone on to a higher release than the last one that is asked for.
    pub fn is_past(&self, cluster: &Name) -> bool {
        self.downgrade(cluster, usize::MAX).is_some()
    }

    fn is_bound(&self, policy: &Key, cluster: &Name) -> bool {
        let is_listed = self.hub.roots.get(policy).is_some_and(|root| root.says(cluster).is_some());
        is_listed || self.hub.child(cluster, policy).is_some()
    }
}
