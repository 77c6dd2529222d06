//! How many sites of a slice may be in flight. A failing site says nothing until its time is up, so this bounds the harm.

use crate::{
    evidence::Evidence,
    slices::{FLEET, SliceId},
};

/// The fleet begins with one site in so many, and at most with this many. That is enough to tell a release that fails a
/// fifth of all sites.
const FIRST_SHARE: (usize, u32) = (50, 64);

/// A slice begins with at least this many. If they all fail, that is about enough for the test.
const FEWEST_FIRST: u32 = 6;

/// A slice may have so many times its share of the fleet's first sites, so that large ones do not hold the fleet back.
const SLACK: f64 = 1.5;

/// How many more may be in flight for each that has proved sound.
const GROWTH: f64 = 4.0;
/// The same in a slice whose results look bad. It must still grow, or it would be neither cleared nor rejected for long.
const SLOWEST_GROWTH: f64 = 0.25;

/// How many sites a rollout of this size begins with, unless a setting says.
pub fn first_sites(planned: usize) -> u32 {
    ((planned / FIRST_SHARE.0) as u32).clamp(FEWEST_FIRST, FIRST_SHARE.1)
}

/// How many more sites of a slice may start now.
pub fn room(all: &[Evidence], slice: SliceId, first_sites: u32) -> u32 {
    let size = |it: &Evidence| f64::from(it.started.sites + it.waiting);
    let own = &all[slice];
    let first = match slice {
        FLEET => f64::from(first_sites),
        _ => (SLACK * f64::from(first_sites) * size(own) / size(&all[FLEET]).max(1.0)).max(FEWEST_FIRST.into()),
    };
    let is_suspect = f64::from(own.ended.failed) > own.ended.expected;
    let growth = if is_suspect { (GROWTH / own.ended.log_ratio().exp()).clamp(SLOWEST_GROWTH, GROWTH) } else { GROWTH };
    ((first + growth * f64::from(own.proven)) as u32).saturating_sub(own.in_flight)
}
