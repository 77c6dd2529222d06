//! Finds the labels that set failed sites apart from the others, beyond what chance explains.
//!
//! Each label gets Fisher's exact test, one-sided, with Bonferroni's correction for the number of labels. The clearest
//! one is narrowed by a second, if that passes the same test among its sites. Those sites are then set aside and the
//! search is repeated, so a label that only goes along with the true one is not named.

use std::{collections::HashMap, fmt};

use itertools::Itertools;
use serde::Serialize;
use tranche_api::{FastHash, Labels, Name};

/// How many slices are named.
const MOST_SLICES: usize = 3;
/// How many other names of one slice are given.
const MOST_ALIASES: usize = 3;

/// What failed sites have in common.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Shared {
    /// Whether anything was found, or else why not.
    pub verdict: SharedVerdict,
    /// What was found, the clearest first. Each is counted without the sites of those before it.
    pub slices: Vec<Slice>,
}

/// How a search for shared labels ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum SharedVerdict {
    /// Some labels set the failed sites apart.
    Found,
    /// None does more than chance would.
    Nothing,
    /// There are too few sites for any label to stand out from chance.
    TooFew,
    /// No site has completed, so there is none to compare with.
    NoOthers,
    /// No label divides the sites.
    NoLabels,
    /// The failed sites' ManagedClusters are not known.
    Unknown,
}

/// The sites that have one label, or two.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Slice {
    /// The labels, as a selector such as `nic=e810,!tuned`.
    pub selector: String,
    /// Other selectors that pick the same sites, so that nothing tells which is the cause.
    pub aliases: Vec<String>,
    /// How many of its sites failed.
    pub failed: usize,
    /// How many sites it has.
    pub sites: usize,
    /// How many of the other sites failed.
    pub others_failed: usize,
    /// How many other sites there are.
    pub others: usize,
}

impl fmt::Display for Slice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Slice { selector, aliases, failed, sites, others_failed, others } = self;
        write!(f, "{failed} of {sites} with {selector} failed, against {others_failed} of {others} others")?;
        if aliases.is_empty() { Ok(()) } else { write!(f, " (the same sites have {})", aliases.join(" and ")) }
    }
}

impl From<SharedVerdict> for Shared {
    fn from(verdict: SharedVerdict) -> Shared {
        Shared { verdict, slices: vec![] }
    }
}

/// The labels of the sites that are compared. A site goes by its position.
pub(super) struct LabelIndex {
    /// Each set of two or more sites that some label picks, after the selectors that pick it.
    sets: Vec<(Vec<String>, Vec<usize>)>,
    /// The logarithm of each number's factorial, up to the number of sites.
    log_factorials: Vec<f64>,
}

/// For each site, whether it failed; `None` for one that is left out.
pub(super) type Results = Vec<Option<bool>>;

/// How many of some sites failed, and how many they are.
type Count = (usize, usize);

fn count(results: impl Iterator<Item = Option<bool>>) -> Count {
    results.flatten().fold((0, 0), |(failed, all), has_failed| (failed + usize::from(has_failed), all + 1))
}

impl LabelIndex {
    /// Indexes the labels whose keys `is_fit` takes.
    pub fn new(sites: &[&Labels], is_fit: impl Fn(&str) -> bool) -> LabelIndex {
        let mut by_key: HashMap<&Name, HashMap<&Name, Vec<usize>, FastHash>, FastHash> = HashMap::default();
        for (site, labels) in sites.iter().enumerate() {
            labels.iter().for_each(|(key, value)| by_key.entry(key).or_default().entry(value).or_default().push(site));
        }
        let mut selectors: HashMap<Vec<usize>, Vec<String>, FastHash> = HashMap::default();
        for (key, by_value) in by_key.into_iter().filter(|(key, _)| is_fit(key)) {
            // The lack of a label says something only where most sites have it.
            let is_usual = 2 * by_value.values().map(Vec::len).sum::<usize>() >= sites.len();
            let lacking = is_usual.then(|| (None, sites.iter().positions(|it| !it.contains_key(key)).collect_vec()));
            let sets = by_value.into_iter().map(|(value, set)| (Some(value), set)).chain(lacking);
            for (value, set) in sets.filter(|(_, set)| set.len() >= 2) {
                let selector = value.map_or_else(|| format!("!{key}"), |value| format!("{key}={value}"));
                selectors.entry(set).or_default().push(selector);
            }
        }
        let named = |(set, mut names): (Vec<usize>, Vec<String>)| {
            names.sort_by(|a, b| (a.starts_with('!'), a).cmp(&(b.starts_with('!'), b)));
            (names, set)
        };
        let logs = (0..=sites.len()).scan(0.0, |sum, number| {
            *sum += (number.max(1) as f64).ln();
            Some(*sum)
        });
        LabelIndex { sets: selectors.into_iter().map(named).sorted().collect(), log_factorials: logs.collect() }
    }

    /// What the failed sites share. Where failures follow no label, the chance that one is named is at most `risk`.
    pub fn search(&self, mut results: Results, risk: f64) -> Shared {
        let (failed, sites) = count(results.iter().copied());
        let tests = self.dividing(&results).count();
        let verdict = match () {
            () if failed == sites => SharedVerdict::NoOthers,
            () if tests == 0 => SharedVerdict::NoLabels,
            // Not even a label that the failed sites alone had would pass.
            () if failed < 2 || -self.log_choose(sites, failed) > (risk / tests as f64).ln() => SharedVerdict::TooFew,
            () => {
                let slices = (0..MOST_SLICES).map_while(|_| self.take_slice(&mut results, risk)).collect_vec();
                let verdict = if slices.is_empty() { SharedVerdict::Nothing } else { SharedVerdict::Found };
                return Shared { verdict, slices };
            }
        };
        verdict.into()
    }

    /// Finds the clearest slice, and leaves its sites out of `results`.
    fn take_slice(&self, results: &mut Results, risk: f64) -> Option<Slice> {
        let only = |set: &[usize], results: &Results| {
            let mut kept = vec![None; results.len()];
            set.iter().for_each(|&site| kept[site] = results[site]);
            kept
        };
        let (first, set) = self.clearest(results, risk)?;
        let mut within = only(set, results);
        let mut selectors = first.iter().take(1 + MOST_ALIASES).cloned().collect_vec();
        if let Some((second, set)) = self.clearest(&within, risk) {
            within = only(set, &within);
            let pairs = first.iter().cartesian_product(second).map(|(first, second)| format!("{first},{second}"));
            selectors = pairs.take(1 + MOST_ALIASES).collect();
        }
        within.iter().positions(Option::is_some).for_each(|site| results[site] = None);
        let ((failed, sites), (others_failed, others)) = (count(within.into_iter()), count(results.iter().copied()));
        Some(Slice { selector: selectors.remove(0), aliases: selectors, failed, sites, others_failed, others })
    }

    /// The set whose failures are the least likely by chance, if that is unlikely enough.
    fn clearest(&self, results: &Results, risk: f64) -> Option<&(Vec<String>, Vec<usize>)> {
        let (all, tests) = (count(results.iter().copied()), self.dividing(results).collect_vec());
        let is_worse = |(failed, sites): Count| failed >= 2 && failed * all.1 > all.0 * sites;
        let chances = tests.iter().filter(|(_, own)| is_worse(*own)).map(|(at, own)| (*at, self.log_tail(*own, all)));
        let (at, chance) = chances.min_by(|a, b| a.1.total_cmp(&b.1))?;
        (chance <= (risk / tests.len() as f64).ln()).then(|| &self.sets[at])
    }

    /// The sets that have two or more of the sites, but not all; each by its position, with its count.
    fn dividing(&self, results: &Results) -> impl Iterator<Item = (usize, Count)> {
        let (_, all) = count(results.iter().copied());
        let counts = self.sets.iter().map(|(_, set)| count(set.iter().map(|&site| results[site])));
        counts.enumerate().filter(move |(_, (_, sites))| (2..all).contains(sites))
    }

    /// The logarithm of the chance that so many sites, drawn from all, have at least so many failures. That must be more
    /// than their share, so that the first term is the largest.
    fn log_tail(&self, (failed, sites): Count, (all_failed, all): Count) -> f64 {
        let ways = |failed| self.log_choose(all_failed, failed) + self.log_choose(all - all_failed, sites - failed);
        let ratios = (failed..=sites.min(all_failed)).map(|more| (ways(more) - ways(failed)).exp());
        ways(failed) - self.log_choose(all, sites) + ratios.take_while(|ratio| *ratio > 1e-12).sum::<f64>().ln()
    }

    fn log_choose(&self, all: usize, some: usize) -> f64 {
        self.log_factorials[all] - self.log_factorials[some] - self.log_factorials[all - some]
    }
}

#[cfg(test)]
mod tests;
