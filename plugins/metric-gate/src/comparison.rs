//! Chooses the comparison sites: those that were not upgraded between a site's baseline and now.

use std::collections::{BTreeMap, BTreeSet};

use serde::de::IgnoredAny;
use tranche_sdk::{
    Result, context,
    results::{self, ClusterResult},
    state,
};

use crate::{
    baseline::{Baseline, fingerprint},
    settings::at,
};

/// The most that are asked about.
const MOST: usize = 30;
/// With fewer that are not yet upgraded, sites that have passed make up the number.
const ENOUGH: usize = 10;
/// How many sites the rollout's state names, within the default `limits.stateBytes`.
const MOST_KEPT: usize = 24;

/// The rollout's sites.
pub struct Fleet {
    sites: Vec<ClusterResult>,
    attempt: u32,
    /// The fingerprints of some sites that no earlier attempt started. In a retry, one that did start is waiting too.
    never_started: BTreeSet<String>,
}

impl Fleet {
    /// Each site comes with the label `key` only. The plugin is asked again at each change of progress after this.
    pub fn load(key: Option<&String>) -> Result<Fleet> {
        let mut sites = results::get(Some(key.map_or(&[], std::slice::from_ref)));
        let had_turns: BTreeMap<String, IgnoredAny> = context::cgu("/status/tranche/earlierTurns")?.unwrap_or_default();
        sites.retain(|site| site.status == "InFlight" || !had_turns.contains_key(&site.name));
        Ok(Fleet::new(sites, context::retries(), state::rollout().as_deref()))
    }

    fn new(sites: Vec<ClusterResult>, attempt: u32, state: Option<&str>) -> Fleet {
        let mut words = state.unwrap_or_default().split(' ');
        // A list that has missed an attempt may name a site which that attempt started.
        let is_current = words.next().and_then(|word| word.parse::<u32>().ok()).is_some_and(|kept| kept + 1 >= attempt);
        Fleet { sites, attempt, never_started: words.filter(|_| is_current).map(String::from).collect() }
    }

    /// The labels that a site was loaded with, which its comparison sites share.
    pub fn labels_of(&self, site: &str) -> BTreeMap<String, String> {
        self.sites.iter().find(|it| it.name == site).map(|it| it.labels.clone()).unwrap_or_default()
    }

    /// The comparison sites for those with this baseline and these labels.
    pub fn comparable(&self, baseline: &Baseline, labels: &BTreeMap<String, String>) -> Vec<&str> {
        let (then, is_inherited) = (at(baseline.time), baseline.attempt != self.attempt);
        let spread = |most: usize, fits: &dyn Fn(&ClusterResult) -> bool| {
            let all: Vec<_> = self.sites.iter().filter(|site| site.labels == *labels && fits(site)).collect();
            let count = all.len().min(most);
            (0..count).map(|index| all[index * all.len() / count].name.as_str()).collect::<Vec<_>>()
        };
        let mut chosen = spread(MOST, &|site| {
            site.status == "NotBound" || (site.status == "Waiting" && (!is_inherited || self.was_never_started(site)))
        });
        let passed_before =
            |site: &ClusterResult| site.status == "Complete" && site.ended_at.is_some_and(|at| at <= then);
        chosen.extend(spread(ENOUGH.saturating_sub(chosen.len()), &passed_before));
        // A retry may have nothing else. These were upgraded meanwhile, but were found no worse for it.
        let passed_since =
            |site: &ClusterResult| site.status == "Complete" && site.started_at >= Some(then) && !passed_before(site);
        chosen.extend(spread(if is_inherited { ENOUGH.saturating_sub(chosen.len()) } else { 0 }, &passed_since));
        chosen
    }

    /// The rollout's state at the end of an attempt: its number, and the last sites that no attempt has started.
    pub fn state_for_retry(&self) -> String {
        let is_untouched = |site: &&ClusterResult| {
            let is_left = ["Waiting", "NeverStarted", "Skipped"].contains(&site.status.as_str());
            is_left && site.started_at.is_none() && self.was_never_started(site)
        };
        let sites = self.sites.iter().rev().filter(is_untouched).take(MOST_KEPT).map(|site| fingerprint(&site.name));
        [self.attempt.to_string()].into_iter().chain(sites).collect::<Vec<_>>().join(" ")
    }

    fn was_never_started(&self, site: &ClusterResult) -> bool {
        self.attempt == 0 || self.never_started.contains(&fingerprint(&site.name))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn site(name: &str, status: &str, ran: Option<(u64, u64)>) -> ClusterResult {
        let (started_at, ended_at) = ran.map(|(start, end)| (at(start), at(end))).unzip();
        ClusterResult { name: name.into(), status: status.into(), started_at, ended_at, ..ClusterResult::default() }
    }

    fn waiting(count: usize) -> Vec<ClusterResult> {
        (0..count).map(|number| site(&format!("w{number}"), "Waiting", None)).collect()
    }

    /// For a baseline of the first attempt, at 100.
    fn chosen(sites: Vec<ClusterResult>, attempt: u32, state: Option<&str>) -> Vec<String> {
        let fleet = Fleet::new(sites, attempt, state);
        fleet.comparable(&Baseline::new(0, 100, []), &BTreeMap::new()).into_iter().map(String::from).collect()
    }

    fn mixed() -> Vec<ClusterResult> {
        vec![
            site("before", "Complete", Some((0, 100))),
            site("across", "Complete", Some((50, 150))),
            site("since", "Complete", Some((100, 200))),
            site("failed", "Failed", Some((0, 90))),
            site("flying", "InFlight", None),
            site("waiting", "Waiting", None),
        ]
    }

    #[test]
    fn a_site_that_changed_since_the_baseline_is_not_compared_with() {
        assert_eq!(chosen(mixed(), 0, None), ["waiting", "before"]);
    }

    #[test]
    fn enough_waiting_sites_are_taken_alone_and_from_all_over_the_plan() {
        let names = chosen([mixed(), waiting(299)].concat(), 0, None);
        assert_eq!((names.len(), &*names[0], &*names[1], &*names[29]), (MOST, "waiting", "w9", "w289"));
    }

    #[test]
    fn in_a_retry_a_waiting_site_counts_only_if_no_attempt_started_it() {
        let first = vec![site("failed", "Failed", Some((0, 90))), site("late", "NeverStarted", None)];
        let state = Fleet::new(first, 0, None).state_for_retry();
        let second = || vec![site("failed", "Waiting", None), site("late", "Waiting", None)];
        assert_eq!(chosen(second(), 1, Some(&state)), ["late"]);
        assert_eq!(Fleet::new(second(), 1, Some(&state)).state_for_retry(), format!("1 {}", fingerprint("late")));
        assert_eq!(chosen(second(), 2, Some(&state)), [""; 0]);
        assert_eq!(chosen(mixed(), 1, None), ["before", "since"]);
    }

    #[test]
    fn the_rollouts_state_fits_the_default_limit() {
        assert!((200..=246).contains(&Fleet::new(waiting(500), 0, None).state_for_retry().len()));
    }
}
