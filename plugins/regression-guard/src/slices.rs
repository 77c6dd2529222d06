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
    /// For each slice, at most how many started sites were in it until their labels changed.
    former_sites: Vec<u32>,
    /// For each site, the slices that it is in, in order.
    by_site: Vec<Vec<u32>>,
    values: usize,
}

impl Slices {
    /// The slices that these labels make of so many sites.
    pub fn new(labels: Vec<Label>, sites: usize) -> Slices {
        let paired = labels.len().min(MOST_PAIRED);
        let most = 1 + labels.len() + paired * paired.saturating_sub(1) / 2;
        let by_site = (0..sites).map(|_| Vec::with_capacity(most)).collect();
        let mut slices = Slices { labels: vec![], kinds: vec![], former_sites: vec![], by_site, values: 0 };
        slices.add(Kind::Fleet, &Vec::from_iter(0..sites as u32), 0);

        let mut firsts = vec![];
        for (index, label) in labels.iter().enumerate() {
            firsts.push(slices.count());
            for (at, value) in label.values.iter().enumerate() {
                slices.add(Kind::Value(index, at), &value.sites, value.former_sites);
            }
        }
        slices.values = slices.count() - 1;
        for second in 1..paired {
            let mut value_of = vec![None; sites];
            for (at, value) in labels[second].values.iter().enumerate() {
                value.sites.iter().for_each(|site| value_of[*site as usize] = Some(at));
            }
            for first in 0..second {
                slices.add_pairs([&labels[first], &labels[second]], [firsts[first], firsts[second]], &value_of);
            }
        }
        Slices { labels, ..slices }
    }

    fn add(&mut self, kind: Kind, sites: &[u32], former_sites: u32) {
        sites.iter().for_each(|site| self.by_site[*site as usize].push(self.kinds.len() as u32));
        self.kinds.push(kind);
        self.former_sites.push(former_sites);
    }

    /// `firsts` are the slices of the labels' first values, and `value_of` has each site's value of the second label.
    fn add_pairs(&mut self, [one, other]: [&Label; 2], firsts: [SliceId; 2], value_of: &[Option<usize>]) {
        let split = |sites: &[u32]| {
            let mut parts = vec![vec![]; other.values.len()];
            sites.iter().for_each(|site| value_of[*site as usize].into_iter().for_each(|at| parts[at].push(*site)));
            parts
        };
        let changed = split(&one.changed);
        for (at, value) in one.values.iter().enumerate() {
            let now_changed =
                value.sites.iter().filter(|site| !other.changed.is_empty() && value_of[**site as usize].is_none());
            let now_changed = now_changed.count() as u32;
            for (other_at, sites) in split(&value.sites).iter().enumerate() {
                let second = &other.values[other_at];
                // A pair that has all the sites of one of its values is that value's slice over again.
                let is_whole = [value, second].iter().any(|it| it.former_sites == 0 && it.sites.len() == sites.len());
                if sites.len() >= FEWEST_SITES as usize && !is_whole {
                    let former =
                        value.former_sites.min(changed[other_at].len() as u32) + second.former_sites.min(now_changed);
                    self.add(Kind::Pair(firsts[0] + at, firsts[1] + other_at), sites, former);
                }
            }
        }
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

    /// At most how many started sites were in a slice until their labels changed.
    pub fn former_sites(&self, slice: SliceId) -> u32 {
        self.former_sites[slice]
    }

    /// The slices that a site is in, the widest first.
    pub fn of(&self, site: usize) -> impl Iterator<Item = SliceId> + '_ {
        self.by_site[site].iter().map(|slice| *slice as SliceId)
    }

    /// Whether a site is in a slice.
    pub fn has(&self, slice: SliceId, site: usize) -> bool {
        self.by_site[site].binary_search(&(slice as u32)).is_ok()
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
