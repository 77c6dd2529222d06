//! Groups the sites that are stuck or failed by cause, and compares the failed ones with those that completed.

use std::{cmp::Reverse, collections::HashSet};

use indexmap::IndexMap;
use itertools::Itertools;
use serde::Serialize;
use tranche_api::{Name, labels};

use super::{
    Evidence, Summary, is_setback,
    shared_labels::{LabelIndex, Shared, SharedVerdict},
};
use crate::{
    mask::mask,
    rollout::{Observation, PRE_CACHED, Site, SiteStatus},
};

/// The chance that an answer names a label, at most, when failures follow none.
const RISK: f64 = 0.01;
/// How many groups of failures are compared with the completed sites, each by itself.
const MOST_COMPARED: usize = 10;
/// The starts of the keys of labels that an upgrade or an outage changes. They follow a failure, and do not cause it.
const EFFECTS: [&str; 5] = [
    "openshiftVersion",
    "feature.open-cluster-management.io/addon-",
    "lcm.openshift.io/ibgu-",
    labels::ZTP_DONE,
    labels::ZTP_RUNNING,
];

/// What is wrong with a rollout's sites.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Diagnosis {
    /// The sites that are stuck or did not complete, in rollout order.
    pub sites: Vec<Finding>,
    /// The same by cause: failures first, and of those the most common.
    pub groups: Vec<Group>,
    /// What all the failed sites share, if any has failed.
    pub shared: Option<Shared>,
}

/// What is known of one site.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Finding {
    /// Its name.
    pub name: Name,
    /// How it stands.
    pub result: SiteStatus,
    /// What the hub showed of it when it ended.
    pub cause: Option<Observation>,
    /// What the hub shows of it now, as far as that was read.
    pub now: Option<Observation>,
    /// The state of its pre-caching.
    pub pre_caching: Option<&'static str>,
}

/// Sites that stand alike, for the same cause. Its texts are masked, unless all its sites have the same.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Likeness {
    /// How they stand. It is `Complete` for those that have broken since.
    pub result: SiteStatus,
    /// Whether they started, and failed or timed out.
    pub is_failure: bool,
    /// The policy or template that they are at, or had not got past.
    pub step: Option<Name>,
    /// The status's reason.
    pub reason: String,
    /// What the hub showed of them.
    #[serde(flatten)]
    pub observation: Observation,
    /// Whether that is what it shows now, and not what it did when they ended.
    pub is_now: bool,
    /// The state of their pre-caching.
    pub pre_caching: Option<&'static str>,
}

/// The sites of one cause.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Group {
    /// What they have alike.
    #[serde(flatten)]
    pub likeness: Likeness,
    /// Their names.
    pub sites: Vec<Name>,
    /// What they share, if they are one of several groups of failures.
    pub shared: Option<Shared>,
}

impl Finding {
    pub(super) fn of(rollout: &Summary, site: &Site, evidence: &Evidence) -> Finding {
        let (name, cause, now) = (site.name.clone(), site.cause.clone(), evidence.observe(rollout, site));
        Finding { name, result: site.status, cause, now, pre_caching: site.pre_caching }
    }

    /// Whether it waits, and is not ready for its turn.
    fn is_unready(&self) -> bool {
        let is_down = self.now.as_ref().is_some_and(|now| now.available == Some(false));
        self.result == SiteStatus::Waiting && (is_down || self.pre_caching.is_some_and(|state| state != PRE_CACHED))
    }
}

impl Likeness {
    fn of(site: &Site, finding: &Finding) -> Likeness {
        // How a site stands today says nothing of why it was left out.
        let now = finding.now.clone().filter(|_| site.is_failure || !is_setback(site.status));
        Likeness {
            result: site.status,
            is_failure: site.is_failure,
            step: site.step.clone(),
            // That of a broken site only says since when.
            reason: if site.status == SiteStatus::Complete { String::new() } else { site.reason.clone() },
            is_now: site.cause.is_none() && now.is_some(),
            observation: site.cause.clone().or(now).unwrap_or_default(),
            pre_caching: site.pre_caching,
        }
    }

    fn masked(&self, site: &str) -> Likeness {
        let violation = self.observation.violation.as_ref().map(|text| mask(text, site).into());
        let observation = Observation { violation, ..self.observation.clone() };
        Likeness { reason: mask(&self.reason, site), observation, ..self.clone() }
    }
}

impl Diagnosis {
    /// Of a rollout, by its status and whatever else has been read.
    pub fn of(rollout: &Summary, evidence: &Evidence) -> Diagnosis {
        let found = rollout.sites.iter().map(|site| (site, Finding::of(rollout, site, evidence)));
        let found = found.filter(|(site, finding)| {
            is_setback(site.status)
                || site.status == SiteStatus::InFlight
                || rollout.is_broken(site)
                || finding.is_unready()
        });
        let found = found.collect_vec();
        let mut groups = group(&found);
        let failures = groups.iter().filter(|group| group.likeness.is_failure).count();
        let shared = (failures > 0).then(|| {
            let comparison = Comparison::new(rollout, evidence);
            let is_compared = |group: &&mut Group| failures > 1 && group.likeness.is_failure && group.sites.len() > 1;
            let compared = groups.iter_mut().filter(is_compared).take(MOST_COMPARED).collect_vec();
            let risk = RISK / (1 + compared.len()) as f64;
            for group in compared {
                let own: HashSet<&Name> = group.sites.iter().collect();
                group.shared = Some(comparison.search(|site| own.contains(site), risk));
            }
            comparison.search(|_| true, risk)
        });
        Diagnosis { sites: found.into_iter().map(|(_, finding)| finding).collect(), groups, shared }
    }
}

fn group(found: &[(&Site, Finding)]) -> Vec<Group> {
    let mut by_cause: IndexMap<Likeness, Vec<(&Name, Likeness)>> = IndexMap::new();
    for (site, finding) in found {
        let own = Likeness::of(site, finding);
        by_cause.entry(own.masked(&site.name)).or_default().push((&site.name, own));
    }
    let groups = by_cause.into_iter().map(|(mut likeness, members)| {
        if let Ok(reason) = members.iter().map(|(_, own)| &own.reason).all_equal_value() {
            likeness.reason = reason.clone();
        }
        if let Ok(observation) = members.iter().map(|(_, own)| &own.observation).all_equal_value() {
            likeness.observation = observation.clone();
        }
        Group { likeness, sites: members.into_iter().map(|(name, _)| name.clone()).collect(), shared: None }
    });
    let rank = |Group { likeness, sites, .. }: &Group| {
        (!likeness.is_failure, likeness.result == SiteStatus::NeverStarted, Reverse(sites.len()))
    };
    groups.sorted_by_key(rank).collect()
}

/// The sites that failed and those that completed, as far as their labels are known.
struct Comparison<'a> {
    sites: Vec<&'a Site>,
    index: LabelIndex,
    has_completed: bool,
}

impl<'a> Comparison<'a> {
    fn new(rollout: &'a Summary, evidence: &Evidence) -> Comparison<'a> {
        // A success comes sooner than a timeout. So of the sites that started late only the sound ones have ended, and
        // counting those would blame whatever label the early ones have.
        let is_undecided =
            |site: &&Site| matches!(site.status, SiteStatus::InFlight | SiteStatus::Failed) && !site.is_failure;
        let first_undecided = rollout.sites.iter().filter(is_undecided).filter_map(|site| site.started_at).min();
        let last_failed = rollout.sites.iter().filter(|site| site.is_failure).filter_map(|site| site.started_at).max();
        let is_early = |start| first_undecided.is_none_or(|first| start < Some(first)) || start <= last_failed;
        let is_sound =
            |site: &Site| site.status == SiteStatus::Complete && !rollout.is_broken(site) && is_early(site.started_at);
        let sites = rollout.sites.iter().filter(|site| site.is_failure || is_sound(site));
        let (sites, labels): (Vec<_>, Vec<_>) =
            sites.filter_map(|site| Some((site, &evidence.clusters.get(&site.name)?.labels))).unzip();
        let is_effect = |key: &str| {
            EFFECTS.iter().any(|start| key.starts_with(start)) || rollout.own_labels.iter().any(|own| own == key)
        };
        let index = LabelIndex::new(&labels, |key| !is_effect(key));
        Comparison { sites, index, has_completed: rollout.sites.iter().any(is_sound) }
    }

    /// Compares the failed sites that `is_meant` picks with the completed ones.
    fn search(&self, is_meant: impl Fn(&Name) -> bool, risk: f64) -> Shared {
        let result = |site: &&Site| (!site.is_failure || is_meant(&site.name)).then_some(site.is_failure);
        let results = self.sites.iter().map(result).collect_vec();
        let is_known = results.contains(&Some(true)) && results.contains(&Some(false)) == self.has_completed;
        if is_known { self.index.search(results, risk) } else { SharedVerdict::Unknown.into() }
    }
}
