//! Sorts the upgrades of a run into nights.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use chrono::{NaiveDate, TimeDelta, Timelike};
use itertools::Itertools;
use serde::Serialize;
use tranche_api::{
    Key, Name, Time,
    campaign::{StoredCampaign, campaign_of},
    labels, version,
};
use tranche_core::{campaign::Survey, campaign_steering::is_upgrading_step};

use crate::{
    builder::{SetupBuilder, campaigns::Campaign},
    report::campaigns::parts,
    world::{LinkedHubs, TraceEntry, TraceEvent, World},
};

/// The hour, in UTC, at which one night gives way to the next unless sites start around then.
const NOON: u32 = 12;

/// What happens in each night.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Calendar {
    /// The label that [`Night::by_label`] goes by.
    pub label: Option<Name>,
    /// The hour, in UTC, at which a night begins. It lasts until that hour of the next day.
    pub night_begins: u32,
    /// How many sites the campaign selects at its end.
    pub sites: u32,
    /// The nights in which some upgrade starts, in order.
    pub nights: Vec<Night>,
}

/// How many upgrades each of some names has. The empty name stands for sites that lack a label.
pub type Upgrades = BTreeMap<Name, u32>;

/// The upgrades that start in one night. An upgrade is one try of one site at one hop.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Night {
    /// The date on which it begins.
    pub date: NaiveDate,
    /// When the first starts.
    pub first_start: Time,
    /// When the last has its result.
    pub last_end: Time,
    /// How many they are.
    pub upgrades: u32,
    /// How many of them do not complete.
    pub failed: u32,
    /// The same, by ring.
    pub by_ring: Upgrades,
    /// By the version of their hop.
    pub by_hop: Upgrades,
    /// By their sites' values of the calendar's label, as those were at the start.
    pub by_label: Upgrades,
    /// By hub, if the campaign spans hubs.
    pub by_hub: Upgrades,
    /// How many of the calendar's `sites` have the last hop's version, or a higher one, after this night.
    pub done: u32,
}

struct Upgrade<'a> {
    site: &'a Name,
    hub: Option<&'a Name>,
    labels: &'a tranche_api::Labels,
    start: Time,
    /// When it got its result, and whether that is a success.
    end: Option<(Time, bool)>,
}

impl Calendar {
    /// The date of the night that a moment belongs to.
    pub fn night_of(&self, time: Time) -> NaiveDate {
        (time - TimeDelta::hours(self.night_begins.into())).date_naive()
    }

    pub(super) fn new(builder: &SetupBuilder, campaign: &Campaign, hubs: &LinkedHubs, label: Option<Name>) -> Calendar {
        let (mut upgrades, mut done_at) = (vec![], vec![]);
        for (hub, world, stored) in parts(&campaign.key, hubs) {
            let own = upgrades_of(&stored.metadata.key(), hub, world);
            done_at.extend(last_starts(stored, world, &own));
            upgrades.extend(own);
        }
        let night_begins = quiet_hour(upgrades.iter().map(|upgrade| upgrade.start.hour()).collect());
        let calendar = Calendar { label, night_begins, sites: done_at.len() as u32, nights: vec![] };
        let date_of = |time| calendar.night_of(time);
        let value = |site: &Name| {
            let labels = &builder.clusters.get(site)?.labels;
            Some(labels.get(calendar.label.as_ref()?).cloned().unwrap_or_default())
        };
        let by_date = upgrades.iter().into_group_map_by(|upgrade| date_of(upgrade.start));
        let nights = by_date.into_iter().sorted_by_key(|(date, _)| *date).map(|(date, all)| {
            let count = |name: &dyn Fn(&Upgrade) -> Option<Name>| {
                all.iter().filter_map(|it| name(it)).counts().into_iter().map(|(name, n)| (name, n as u32)).collect()
            };
            Night {
                date,
                first_start: all.iter().map(|it| it.start).min().unwrap_or_default(),
                last_end: all.iter().map(|it| it.end.map_or(it.start, |(end, _)| end)).max().unwrap_or_default(),
                upgrades: all.len() as u32,
                failed: all.iter().filter(|it| !it.end.is_some_and(|(_, is_complete)| is_complete)).count() as u32,
                by_ring: count(&|it| it.labels.get(labels::RING).cloned()),
                by_hop: count(&|it| it.labels.get(labels::HOP).cloned()),
                by_label: count(&|it| value(it.site)),
                by_hub: count(&|it| it.hub.cloned()),
                done: done_at.iter().flatten().filter(|start| date_of(**start) <= date).count() as u32,
            }
        });
        Calendar { nights: nights.collect(), ..calendar }
    }
}

fn upgrades_of<'a>(campaign: &Key, hub: Option<&'a Name>, world: &'a World) -> Vec<Upgrade<'a>> {
    let rollouts = world
        .cgus()
        .iter()
        .filter(|(_, cgu)| campaign_of(&cgu.metadata).as_ref() == Some(campaign) && is_upgrading_step(cgu));
    let rollouts: HashMap<_, _> = rollouts.map(|(key, cgu)| (key, &cgu.metadata.labels)).collect();
    let mut all = HashMap::<(&Key, &Name), Upgrade>::new();
    for TraceEntry { at, what } in world.trace() {
        let time = world.zero() + TimeDelta::seconds(at.num_seconds());
        match what {
            TraceEvent::Enforced { cgu, cluster: site, .. } if let Some(labels) = rollouts.get(cgu) => {
                all.entry((cgu, site)).or_insert(Upgrade { site, hub, labels, start: time, end: None });
            }
            TraceEvent::Result { cgu, result } if let Some(upgrade) = all.get_mut(&(cgu, &result.name)) => {
                upgrade.end = Some((time, result.state == "complete"));
            }
            _ => {}
        }
    }
    all.into_values().collect()
}

/// For each site of a campaign that has come to its version: when its last upgrade started, or else a time long before.
fn last_starts(campaign: &StoredCampaign, world: &World, upgrades: &[Upgrade]) -> Vec<Option<Time>> {
    let (hub, goal) = (world.view(), campaign.spec.hops.last().and_then(|hop| version::parse(&hop.version)));
    let Ok(survey) = Survey::of(campaign, &hub, world.zero() + world.now()) else { return vec![] };
    let starts = upgrades.iter().map(|upgrade| (upgrade.site, upgrade.start)).into_grouping_map().max();
    let last_start = |site: &Name| {
        let is_done = world.version(site).zip(goal.as_ref()).is_some_and(|(has, goal)| has >= goal);
        is_done.then(|| starts.get(site).copied().unwrap_or(Time::UNIX_EPOCH))
    };
    survey.members.iter().map(|member| last_start(&member.cluster.name)).collect()
}

/// Noon, or if sites start around then, the middle of the longest stretch of the day in which none does.
fn quiet_hour(busy: BTreeSet<u32>) -> u32 {
    if !busy.contains(&(NOON - 1)) && !busy.contains(&NOON) {
        return NOON;
    }
    let gaps = busy.iter().circular_tuple_windows().map(|(last, next)| ((next + 23 - last) % 24, last + 1));
    gaps.max().filter(|(hours, _)| *hours >= 6).map_or(NOON, |(hours, first)| (first + hours / 2) % 24)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_night_is_not_cut_in_two() {
        let (europe, sydney) = ([21, 22, 23, 0, 1], [11, 12, 13, 14]);
        assert_eq!([europe.into(), sydney.into(), (0..24).collect(), [].into()].map(quiet_hour), [12, 1, 12, 12]);
    }
}
