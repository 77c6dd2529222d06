//! Finds the labels that tell one kind of site from another.

use std::cmp::Reverse;

use tranche_sdk::results::LabelGroup;

use crate::{
    settings::Settings,
    sites::{Site, Standing},
};

/// The fewest sites of a slice. A smaller one has started in full before any of it can fail. This also passes over the
/// labels that are unique to a site.
pub const FEWEST_SITES: u32 = 5;

/// The most labels that are followed. The host stores each of them for every site.
pub const MOST_LABELS: usize = 24;
/// The most values of one label, the commonest first.
const MOST_VALUES: usize = 250;

/// The keys under which the hub has a site's version.
const VERSION_KEYS: [&str; 2] = ["openshiftVersion", "version.openshift.io"];

/// How the keys begin that tell how a site is doing at the moment, and not what kind it is.
const STATUS_KEYS: [&str; 2] = ["feature.open-cluster-management.io/", "lcm.openshift.io/"];

/// A label, and the planned sites that have each of its values.
#[derive(Clone, Debug)]
pub struct Label {
    /// Its key.
    pub key: String,
    /// Its values, the commonest first. There is at least one.
    pub values: Vec<Value>,
}

/// One value of a label.
#[derive(Clone, Debug)]
pub struct Value {
    /// The value.
    pub text: String,
    /// The positions of the sites that have it, in order.
    pub sites: Vec<u32>,
}

impl Label {
    fn is_version(&self) -> bool {
        VERSION_KEYS.contains(&self.key.as_str())
    }

    fn divides_like(&self, other: &Label) -> bool {
        self.values.iter().map(|value| &value.sites).eq(other.values.iter().map(|value| &value.sites))
    }
}

/// The labels that planned sites share, less those to ignore, in order of preference. `groups` is sorted by key.
pub fn shared(groups: Vec<LabelGroup>, sites: &[Site], settings: &Settings) -> Vec<Label> {
    let is_planned = |at: &u32| sites.get(*at as usize).is_some_and(|site| site.standing != Standing::Unplanned);
    let mut labels: Vec<Label> = vec![];
    for LabelGroup { key, value, mut clusters } in groups {
        clusters.retain(is_planned);
        let is_ignored = settings.ignore_labels.contains(&key) || STATUS_KEYS.iter().any(|it| key.starts_with(it));
        if is_ignored || clusters.len() < FEWEST_SITES as usize {
            continue;
        }
        let value = Value { text: value, sites: clusters };
        match labels.last_mut().filter(|label| label.key == key) {
            Some(label) => label.values.push(value),
            None => labels.push(Label { key, values: vec![value] }),
        }
    }
    for label in &mut labels {
        label.values.sort_by_key(|value| (Reverse(value.sites.len()), value.sites[0]));
        label.values.truncate(MOST_VALUES);
    }
    // Few values make large slices, in which a fault does most harm.
    labels.sort_by_key(|label| {
        let preference = settings.labels.iter().position(|key| *key == label.key).unwrap_or(usize::MAX);
        (preference, !label.is_version(), label.values.len())
    });
    labels
}

/// The first labels that divide the plan, each in a way of its own, and how many more there are.
pub fn useful(labels: Vec<Label>, planned: usize) -> (Vec<Label>, usize) {
    let mut useful: Vec<Label> = vec![];
    for label in labels.into_iter().filter(|label| label.values[0].sites.len() < planned) {
        if !useful.iter().any(|earlier| earlier.divides_like(&label)) {
            useful.push(label);
        }
    }
    let left_out = useful.len().saturating_sub(MOST_LABELS);
    useful.truncate(MOST_LABELS);
    (useful, left_out)
}
