//! The fleet at a glance: versions, availability, the work in flight, and the sites that are left behind.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashMap},
};

use itertools::Itertools;
use serde::Serialize;
use tranche_api::{Name, Time, cgu::Cgu, cluster::Cluster, version};

use super::{ManagedClusters, RolloutStatus, Summary, history::time_of, is_setback, state};
use crate::rollout::{Site, SiteStatus};

/// The fleet at a glance.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Overview {
    /// All the sites.
    pub total: Tally,
    /// The label that they are grouped by.
    pub by: Option<Name>,
    /// A group for each value of that label, and last one for the sites without it.
    pub groups: Vec<LabelGroup>,
    /// The rollouts that have started and not ended.
    pub rollouts: Vec<Work>,
    /// The sites that are behind, with no rollout under way for them; by name.
    pub stragglers: Vec<Straggler>,
}

/// The sites that have one value of a label.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct LabelGroup {
    /// The value; none for the sites that lack the label.
    pub value: Option<Name>,
    /// How they stand.
    #[serde(flatten)]
    pub tally: Tally,
}

/// How some sites stand.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Tally {
    /// How many they are.
    pub sites: usize,
    /// How many the hub hears from.
    pub available: usize,
    /// How many it says that it does not. A site that has yet to join is in neither count.
    pub unavailable: usize,
    /// How many are in flight.
    pub in_flight: usize,
    /// How many others wait in a rollout that has started.
    pub waiting: usize,
    /// How many are stragglers.
    pub stragglers: usize,
    /// How many run each version, the newest first.
    pub versions: Vec<VersionCount>,
}

/// The sites on one version.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct VersionCount {
    /// The version; none for the sites that report none.
    pub version: Option<Name>,
    /// How many they are.
    pub sites: usize,
}

/// A rollout that is under way.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Work {
    /// Its namespace.
    pub namespace: Name,
    /// Its name.
    pub name: Name,
    /// `running`, `paused` or `held`.
    pub state: &'static str,
    /// How many of its sites are in flight.
    pub in_flight: usize,
    /// How many wait.
    pub waiting: usize,
    /// How many have failed or timed out.
    pub failed: usize,
}

/// A site that runs an older version than is usual in its group, or that its latest rollout left undone.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Straggler {
    /// Its name.
    pub name: Name,
    /// Its value of the label that the sites are grouped by.
    pub group: Option<Name>,
    /// Its version.
    pub version: Option<Name>,
    /// Whether the hub hears from it, if it says.
    pub available: Option<bool>,
    /// The most common version of its group, if its own is older.
    pub behind: Option<Name>,
    /// How its latest rollout left it, if that was undone.
    pub undone: Option<Undone>,
}

/// How a rollout left a site.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Undone {
    /// The rollout's namespace.
    pub namespace: Name,
    /// Its name.
    pub rollout: Name,
    /// The site's result.
    pub result: SiteStatus,
    /// The same in words, with its step.
    pub state: String,
}

/// What the rollouts say of one site.
#[derive(Clone, Copy, Default)]
struct Standing<'a> {
    is_in_flight: bool,
    is_waiting: bool,
    latest: Option<(Option<Time>, &'a Summary, &'a Site)>,
}

/// A rollout that has not started may never do so, and so hides no straggler.
fn is_under_way(rollout: &Summary) -> bool {
    matches!(rollout.phase, RolloutStatus::Running | RolloutStatus::Paused)
}

impl Overview {
    /// Of these clusters and rollouts, grouped by a label if one is given.
    pub fn of(clusters: &ManagedClusters, rollouts: &[(&Cgu, &Summary)], by: Option<&Name>) -> Overview {
        let standings = standings(rollouts);
        let with_standing = |it: &Cluster| standings.get(&it.name).copied().unwrap_or_default();
        let all = clusters.values().map(|it| (&**it, with_standing(it))).collect_vec();
        let mut by_value: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for site in &all {
            let value = by.and_then(|key| site.0.labels.get(key));
            by_value.entry((value.is_none(), value)).or_default().push(*site);
        }
        let (mut groups, mut stragglers) = (vec![], vec![]);
        for ((_, value), sites) in by_value {
            let mut tally = tally(&sites);
            let usual = tally.usual_version();
            let own = sites.iter().filter_map(|(cluster, it)| straggler(cluster, it, usual, value)).collect_vec();
            tally.stragglers = own.len();
            stragglers.extend(own);
            groups.extend(by.map(|_| LabelGroup { value: value.cloned(), tally }));
        }
        stragglers.sort_by(|a, b| a.name.cmp(&b.name));
        let under_way = rollouts.iter().map(|(_, summary)| *summary).filter(|it| is_under_way(it));
        Overview {
            total: Tally { stragglers: stragglers.len(), ..tally(&all) },
            by: by.cloned(),
            groups,
            rollouts: under_way.sorted_by_key(|it| (Reverse(it.sites.len()), it.key())).map(work).collect(),
            stragglers,
        }
    }
}

impl Tally {
    /// The most common version, and of several the newest.
    fn usual_version(&self) -> Option<&Name> {
        let known = self.versions.iter().filter_map(|it| Some((it.version.as_ref()?, it.sites)));
        known.min_by_key(|(_, sites)| Reverse(*sites)).map(|(version, _)| version)
    }
}

fn standings<'a>(rollouts: &[(&Cgu, &'a Summary)]) -> HashMap<&'a Name, Standing<'a>> {
    let mut all: HashMap<&Name, Standing> = HashMap::new();
    for &(cgu, rollout) in rollouts {
        for site in &rollout.sites {
            let standing = all.entry(&site.name).or_default();
            match site.status {
                SiteStatus::InFlight => standing.is_in_flight |= is_under_way(rollout),
                SiteStatus::Waiting => standing.is_waiting |= is_under_way(rollout),
                SiteStatus::NotBound | SiteStatus::Deselected => {}
                _ => {
                    let at = time_of(site, cgu, rollout);
                    standing.latest = standing.latest.filter(|latest| latest.0 > at).or(Some((at, rollout, site)));
                }
            }
        }
    }
    all
}

fn tally(sites: &[(&Cluster, Standing)]) -> Tally {
    let count = |is: fn(&Cluster, &Standing) -> bool| sites.iter().filter(|(cluster, it)| is(cluster, it)).count();
    let versions = sites.iter().map(|(cluster, _)| &cluster.version).counts().into_iter();
    let versions = versions.sorted_by_cached_key(|(it, _)| Reverse((it.as_deref().and_then(version::parse), *it)));
    Tally {
        sites: sites.len(),
        available: count(|cluster, _| cluster.availability() == Some(true)),
        unavailable: count(|cluster, _| cluster.availability() == Some(false)),
        in_flight: count(|_, it| it.is_in_flight),
        waiting: count(|_, it| it.is_waiting && !it.is_in_flight),
        stragglers: 0,
        versions: versions.map(|(version, sites)| VersionCount { version: version.clone(), sites }).collect(),
    }
}

fn straggler(cluster: &Cluster, standing: &Standing, usual: Option<&Name>, group: Option<&Name>) -> Option<Straggler> {
    let own = cluster.version.as_deref().and_then(version::parse);
    let behind = usual.filter(|usual| own.is_some() && own < version::parse(usual)).cloned();
    let undone = standing.latest.filter(|(.., site)| is_setback(site.status)).map(|(_, rollout, site)| Undone {
        namespace: rollout.namespace.clone(),
        rollout: rollout.name.clone(),
        result: site.status,
        state: state(site),
    });
    let is_left = !standing.is_in_flight && !standing.is_waiting && (behind.is_some() || undone.is_some());
    is_left.then(|| Straggler {
        name: cluster.name.clone(),
        group: group.cloned(),
        version: cluster.version.clone(),
        available: cluster.availability(),
        behind,
        undone,
    })
}

fn work(rollout: &Summary) -> Work {
    Work {
        namespace: rollout.namespace.clone(),
        name: rollout.name.clone(),
        state: rollout.words(),
        in_flight: rollout.with(SiteStatus::InFlight).count(),
        waiting: rollout.with(SiteStatus::Waiting).count(),
        failed: rollout.sites.iter().filter(|site| site.is_failure).count(),
    }
}
