//! The slices that labels make, and the sites in each.

use crate::labels::{FEWEST_SITES, Label};

/// How many of the labels are also taken in pairs. The pairs, and the work of a call, grow with the square of this.
pub const MOST_PAIRED: usize = 10;

/// A slice's place among the [`Slices`]. Those of one value come before those of a pair.
pub type SliceId = usize;

/// The slice that has every site.
pub const FLEET: SliceId = 0;

/// What a slice's sites share.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Nothing.
    Fleet,
    /// A value, by the index of its label and its own.
    Value(usize, usize),
    /// The values of these two slices.
    Pair(SliceId, SliceId),
}

/// Every slice of a rollout.
pub struct Slices {
    labels: Vec<Label>,
    kinds: Vec<Kind>,
    /// The slices that each site is in, in order, one site after another. Each has room for `stride` of them.
    memberships: Vec<u32>,
    stride: usize,
    /// How many each site is in.
    counts: Vec<usize>,
    values: usize,
}

impl Slices {
    /// The slices that these labels make of so many sites.
    pub fn new(labels: Vec<Label>, sites: usize) -> Slices {
        let paired = labels.len().min(MOST_PAIRED);
        let stride = 1 + labels.len() + paired * paired.saturating_sub(1) / 2;
        let (memberships, counts) = (vec![FLEET as u32; sites * stride], vec![1; sites]);
        let mut slices = Slices { labels: vec![], kinds: vec![Kind::Fleet], memberships, stride, counts, values: 0 };

        let mut firsts = vec![];
        for (index, label) in labels.iter().enumerate() {
            firsts.push(slices.count());
            for (at, value) in label.values.iter().enumerate() {
                let slice = slices.add(Kind::Value(index, at));
                value.sites.iter().for_each(|site| slices.join(*site, slice));
            }
        }
        slices.values = slices.count() - 1;
        for second in 1..paired {
            // A site that has none of the values gets the index after the last.
            let mut value_of = vec![labels[second].values.len(); sites];
            for (at, value) in labels[second].values.iter().enumerate() {
                value.sites.iter().for_each(|site| value_of[*site as usize] = at);
            }
            for first in 0..second {
                slices.add_pairs([&labels[first], &labels[second]], [firsts[first], firsts[second]], &value_of);
            }
        }
        Slices { labels, ..slices }
    }

    fn add(&mut self, kind: Kind) -> SliceId {
        self.kinds.push(kind);
        self.kinds.len() - 1
    }

    #[inline(always)]
    fn join(&mut self, site: u32, slice: SliceId) {
        let count = &mut self.counts[site as usize];
        self.memberships[site as usize * self.stride + *count] = slice as u32;
        *count += 1;
    }

    /// `firsts` are the slices of the labels' first values, and `value_of` has each site's value of the second label.
    fn add_pairs(&mut self, [one, other]: [&Label; 2], firsts: [SliceId; 2], value_of: &[usize]) {
        for (at, value) in one.values.iter().enumerate() {
            let (mut sizes, mut pairs) = (vec![0; other.values.len() + 1], vec![None; other.values.len() + 1]);
            for site in &value.sites {
                sizes[value_of[*site as usize]] += 1;
            }
            for (other_at, second) in other.values.iter().enumerate() {
                // A pair that has all the sites of one of its values is that value's slice over again.
                if (FEWEST_SITES as usize..value.sites.len().min(second.sites.len())).contains(&sizes[other_at]) {
                    pairs[other_at] = Some(self.add(Kind::Pair(firsts[0] + at, firsts[1] + other_at)));
                }
            }
            for site in &value.sites {
                if let Some(pair) = pairs[value_of[*site as usize]] {
                    self.join(*site, pair);
                }
            }
        }
    }

    fn memberships(&self, site: usize) -> &[u32] {
        &self.memberships[site * self.stride..][..self.counts[site]]
    }

    /// How many slices there are.
    pub fn count(&self) -> usize {
        self.kinds.len()
    }

    /// The labels that make them.
    pub fn labels(&self) -> &[Label] {
        &self.labels
    }

    /// What a slice's sites share.
    pub fn kind(&self, slice: SliceId) -> Kind {
        self.kinds[slice]
    }

    /// How many slices are of this one's kind.
    pub fn of_its_kind(&self, slice: SliceId) -> usize {
        match self.kinds[slice] {
            Kind::Fleet => 1,
            Kind::Value(..) => self.values,
            Kind::Pair(..) => self.count() - self.values - 1,
        }
    }

    /// Whether a slice is a pair, of which `value` is one part.
    pub fn is_within(&self, slice: SliceId, value: SliceId) -> bool {
        matches!(self.kinds[slice], Kind::Pair(one, other) if one == value || other == value)
    }

    /// The slices that a site is in, the widest first.
    pub fn of(&self, site: usize) -> impl Iterator<Item = SliceId> + '_ {
        self.memberships(site).iter().map(|slice| *slice as SliceId)
    }

    /// Whether a site is in a slice.
    pub fn has(&self, slice: SliceId, site: usize) -> bool {
        self.memberships(site).binary_search(&(slice as u32)).is_ok()
    }

    /// A slice as a label selector, with its keys in order: `model=m3,nic=e810`. It is empty for the fleet.
    pub fn selector(&self, slice: SliceId) -> String {
        match self.kinds[slice] {
            Kind::Fleet => String::new(),
            Kind::Value(label, at) => format!("{}={}", self.labels[label].key, self.labels[label].values[at].text),
            Kind::Pair(one, other) => {
                let mut terms = [self.selector(one), self.selector(other)];
                terms.sort();
                terms.join(",")
            }
        }
    }
}
