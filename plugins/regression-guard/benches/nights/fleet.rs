//! Random fleets, and what a release does to them.

use fastrand::Rng;
use tranche_sdk::results::LabelGroup;

pub const SITES: usize = 3500;

/// Each label's key, and the fewest and most values that it has in a fleet.
const LABELS: [(&str, usize, usize); 7] = [
    ("firmware", 3, 6),
    ("model", 3, 6),
    ("nic", 3, 6),
    (VERSION, 2, 4),
    ("profile", 2, 4),
    ("region", 8, 14),
    ("transport", 3, 5),
];
const REGION: usize = 5;
/// The label that the upgrade changes.
const VERSION: &str = "openshiftVersion";

/// The share of the fleet that a slice has.
const SLICE_SHARE: std::ops::RangeInclusive<f64> = 0.02..=0.10;

/// How often a site fails on any night.
const NORMAL: f64 = 0.02;
/// Where regions differ: the rates of the two worst, and of all the others. Over the fleet that is about 2.5%.
const REGIONAL: ([f64; 2], f64) = ([0.12, 0.06], 0.01);

/// The sites that a release breaks.
#[derive(Clone, Copy, PartialEq)]
pub enum Fault {
    None,
    /// This share of all.
    Fleet(f64),
    /// This share of those with one label value.
    Value(f64),
    /// All with a pair of values.
    Pair,
}

/// For each site, in the order of the plan, the number of its value of each label before the upgrade.
pub struct Fleet {
    sites: Vec<[usize; LABELS.len()]>,
    /// How often each site fails on any night.
    pub normal: Vec<f64>,
}

/// Some labels, by their numbers, each with a value.
pub type Terms = Vec<(usize, usize)>;

impl Fleet {
    /// A label's nth value is about 1/n^s as common as its first, for an s from 0.7 to 1.7.
    pub fn random(rng: &mut Rng, regions_differ: bool, is_sorted: bool) -> Fleet {
        let weights = LABELS.map(|(_, fewest, most)| {
            let exponent = 0.7 + rng.f64();
            Vec::from_iter((1..=rng.usize(fewest..=most)).map(|rank| (0.5 + rng.f64()) / (rank as f64).powf(exponent)))
        });
        let mut draw = |weights: &Vec<f64>| {
            let mut left = rng.f64() * weights.iter().sum::<f64>();
            let is_reached = |weight: &f64| {
                left -= weight;
                left < 0.0
            };
            weights.iter().position(is_reached).unwrap_or(0)
        };
        let mut sites = Vec::from_iter((0..SITES).map(|_| weights.each_ref().map(&mut draw)));
        if is_sorted {
            sites.sort_by_key(|site| site[REGION]);
        }
        let mut rates = vec![if regions_differ { REGIONAL.1 } else { NORMAL }; weights[REGION].len()];
        if regions_differ {
            rates[..2].copy_from_slice(&REGIONAL.0);
            rng.shuffle(&mut rates);
        }
        Fleet { normal: sites.iter().map(|site| rates[site[REGION]]).collect(), sites }
    }

    /// A slice for a fault, if the fleet has one of the right size. It has no terms if the fault follows no label.
    pub fn slice(&self, rng: &mut Rng, fault: Fault) -> Option<Terms> {
        let values = || (0..LABELS.len()).flat_map(|label| (0..LABELS[label].2).map(move |value| (label, value)));
        let mut all: Vec<Terms> = match fault {
            Fault::None | Fault::Fleet(_) => return Some(vec![]),
            Fault::Value(_) => values().map(|term| vec![term]).collect(),
            Fault::Pair => {
                values().flat_map(|one| values().filter(move |it| one.0 < it.0).map(move |it| vec![one, it])).collect()
            }
        };
        rng.shuffle(&mut all);
        let share = |terms: &Terms| (0..SITES).filter(|site| self.has(terms, *site)).count() as f64 / SITES as f64;
        all.into_iter().find(|terms| SLICE_SHARE.contains(&share(terms)))
    }

    pub fn has(&self, terms: &Terms, site: usize) -> bool {
        terms.iter().all(|(label, value)| self.sites[site][*label] == *value)
    }

    pub fn labels(&self, site: usize) -> impl Iterator<Item = (&'static str, String)> {
        self.sites[site].into_iter().enumerate().map(label)
    }

    /// The labels as `results::by_start_label` gives them, which is the same all night.
    pub fn groups(&self) -> Vec<LabelGroup> {
        let group = |term: (usize, usize)| {
            let clusters = (0..SITES as u32).filter(|site| self.sites[*site as usize][term.0] == term.1).collect();
            LabelGroup { key: label(term).0.into(), value: label(term).1, clusters }
        };
        (0..LABELS.len()).flat_map(|label| (0..LABELS[label].2).map(move |value| group((label, value)))).collect()
    }
}

fn label((label, value): (usize, usize)) -> (&'static str, String) {
    let key = LABELS[label].0;
    (key, format!("{}{value}", if key == VERSION { "4.17." } else { &key[..1] }))
}

pub fn selector(terms: &Terms) -> String {
    Vec::from_iter(terms.iter().map(|term| label(*term)).map(|(key, value)| format!("{key}={value}"))).join(",")
}
