//! Which ring each of a campaign's clusters is in.

use std::collections::HashSet;

use itertools::Itertools;
use tranche_api::{
    FastHash, Name,
    campaign::{CampaignStatus, RingStatus},
    cluster::Cluster,
};

use super::{
    coverage,
    reason::HoldCause,
    spec::{CheckedRing, CheckedSpec},
};

/// A cluster, as far as its ring depends on it.
pub struct Candidate<'a> {
    pub cluster: &'a Cluster,
    /// The ring in which it has started a hop, and later the one that it is given.
    pub ring: Option<usize>,
    /// `None` if no ring by count or share may take it.
    pub rank: Option<Rank>,
}

/// A ring by count or share takes the lowest first: those that an upgrade would show something of, and that can take one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Rank {
    pub has_version: bool,
    pub is_down: bool,
}

#[derive(Default)]
pub struct Membership {
    /// For each ring by count or share, the clusters that it has, and among how many it could choose.
    pub chosen: Vec<(Vec<Name>, u32)>,
    pub overlap: Option<HoldCause>,
}

/// Gives every candidate a ring. A share is one of `fleet` clusters.
pub fn assign(spec: &CheckedSpec, status: &CampaignStatus, candidates: &mut [Candidate], fleet: u32) -> Membership {
    let mut membership = Membership::default();
    for (index, ring) in spec.rings.iter().enumerate() {
        let is_free = |it: &Candidate| it.ring.is_none() && matches(ring, it.cluster);
        let Some(size) = ring.size else {
            let taken = candidates.iter_mut().filter(|it| is_free(it)).update(|it| it.ring = Some(index));
            let taken = taken.map(|it| it.cluster).collect_vec();
            membership.overlap = membership.overlap.or_else(|| overlap(ring, &spec.rings[index + 1..], &taken));
            membership.chosen.push(Default::default());
            continue;
        };
        let wanted = match &spec.written.grant {
            Some(grant) => grant.ring(&ring.name).map_or(0, |granted| granted.count),
            None => size.of(fleet),
        };
        let places = candidates.iter().positions(|it| it.ring == Some(index) || is_free(it)).collect_vec();
        let among =
            places.iter().filter(|at| candidates[**at].ring.is_some() || candidates[**at].rank.is_some()).count();
        let chosen = choose(status.ring(&ring.name), wanted as usize, candidates, places);
        chosen.iter().for_each(|at| candidates[*at].ring = Some(index));
        let names = chosen.into_iter().sorted().map(|at| candidates[at].cluster.name.clone());
        membership.chosen.push((names.collect(), among as u32));
    }
    membership
}

fn matches(ring: &CheckedRing, cluster: &Cluster) -> bool {
    ring.selector.as_ref().is_none_or(|selector| selector.matches(&cluster.labels))
}

fn overlap(ring: &CheckedRing, later: &[CheckedRing], taken: &[&Cluster]) -> Option<HoldCause> {
    later.iter().filter(|other| other.selector.is_some() && other.size.is_none()).find_map(|other| {
        let clusters = taken.iter().filter(|it| matches(other, it)).map(|it| it.name.clone()).collect_vec();
        let rings = [ring.name.clone(), other.name.clone()];
        (!clusters.is_empty()).then_some(HoldCause::RingsOverlap { rings, clusters })
    })
}

/// Those of `places` that a ring takes. It keeps its earlier choice, and fills up until it has begun to soak.
fn choose(stored: Option<&RingStatus>, wanted: usize, all: &[Candidate], places: Vec<usize>) -> Vec<usize> {
    let earlier: HashSet<&Name, FastHash> = stored.iter().flat_map(|ring| &ring.chosen).collect();
    let (mut chosen, free): (Vec<_>, Vec<_>) = places.into_iter().partition(|at| all[*at].ring.is_some());
    let (kept, free): (Vec<_>, Vec<_>) = free.into_iter().partition(|at| earlier.contains(&all[*at].cluster.name));
    let is_settled = stored.is_some_and(|ring| ring.sound_since.is_some() || ring.passed_at.is_some());

    let by_rank = free.into_iter().filter_map(|at| Some((all[at].rank?, at))).into_group_map();
    let fresh = by_rank.into_iter().sorted().map(|(_, places)| places).filter(|_| !is_settled);
    for group in [kept].into_iter().chain(fresh) {
        let clusters = |places: &[usize]| places.iter().map(|at| all[*at].cluster).collect_vec();
        if chosen.len() < wanted {
            let more = coverage::choose(&clusters(&chosen), &clusters(&group), wanted - chosen.len());
            chosen.extend(more.into_iter().map(|at| group[at]));
        }
    }
    chosen
}
