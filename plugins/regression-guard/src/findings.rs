//! Which slices explain the failures, if any does.
//!
//! Slices overlap, so one fault makes the test reject many: the bad network card, each region that has such cards, and
//! perhaps the fleet. The slice that fits the results best is set aside, and the other sites are tested again.
//!
//! A slice that is too narrow is put right by the next failures. One that is too wide never is, since none of its sound
//! sites starts. So in doubt the narrower one is taken, and the fleet last of all.

use crate::{
    evidence::{Evidence, Sample, Test},
    slices::{FLEET, SliceId},
};

/// With more failing slices than this, the fault is the release's.
const MOST_SLICES: usize = 8;

/// The [`fit`], about 100 to 1, that a slice needs to be named though the rest of the fleet fails too.
const STANDS_OUT: f64 = 4.6;

/// A slice that fails.
#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    /// Which.
    pub slice: SliceId,
    /// Its sites that have completed or failed.
    pub own: Sample,
    /// The same of the sites that are in no failing slice.
    pub others: Sample,
}

/// What the test makes of some sites.
pub struct Findings {
    /// The slices that fail, the best explanation first.
    pub slices: Vec<Finding>,
    /// The results outside those slices, if they are too bad for a good release.
    pub fleet: Option<Sample>,
    /// The evidence on every slice, from the sites outside those.
    pub rest: Vec<Evidence>,
}

/// Tests these sites, which are in the order that [`Test::gather`] asks for.
pub fn find(test: &Test, sites: &[usize]) -> Findings {
    let outside = |found: &[(SliceId, f64)]| {
        let is_outside = |site: &usize| !found.iter().any(|(slice, _)| test.slices.has(*slice, *site));
        test.gather(&Vec::from_iter(sites.iter().copied().filter(is_outside)))
    };
    let (mut found, mut rest, mut whole) = (vec![], test.gather(sites), None);
    let mut is_fleet_failing = true;
    // Each round widens a slice or adds one.
    for _ in 0..2 * MOST_SLICES {
        let is_fleet_rejected = test.rejects(FLEET, &rest[FLEET]);
        let is_new = |slice: &SliceId| found.iter().all(|(earlier, _)| earlier != slice);
        let candidates = (1..rest.len()).filter(|slice| is_fleet_rejected || test.rejects(*slice, &rest[*slice]));
        let best = best_fit(test, &rest, candidates.filter(is_new)).filter(|(_, fit)| !is_fleet_rejected || *fit > 0.0);
        match best {
            Some((slice, fit)) if test.rejects(slice, &rest[slice]) && found.len() < MOST_SLICES => {
                let slice = narrowed(test, &rest, slice);
                found.retain(|(earlier, _)| !test.slices.is_within(*earlier, slice));
                found.push((slice, fit));
                whole.get_or_insert(std::mem::replace(&mut rest, outside(&found)));
            }
            // The slice is not proven yet. If the fleet is sound without it, the ramp keeps it slow until it is.
            Some(best) => {
                is_fleet_failing =
                    found.len() == MOST_SLICES || test.rejects(FLEET, &outside(&[&found[..], &[best]].concat())[FLEET]);
                break;
            }
            None => {
                is_fleet_failing = is_fleet_rejected;
                break;
            }
        }
    }
    if is_fleet_failing && !found.is_empty() {
        found.retain(|(_, fit)| *fit >= STANDS_OUT);
        rest = outside(&found);
    }
    let (whole, others) = (whole.as_ref().unwrap_or(&rest), rest[FLEET].ended);
    let slices = found.iter().map(|(slice, _)| Finding { slice: *slice, own: whole[*slice].ended, others }).collect();
    Findings { slices, fleet: is_fleet_failing.then_some(others), rest }
}

/// How much better the results fit "this slice fails more than the others" than "all fail alike", as a log of odds.
///
/// Some slice of many fits well by chance, so each is charged for the number of its kind.
fn fit(test: &Test, all: &[Evidence], slice: SliceId) -> f64 {
    let (fleet, own) = (&all[FLEET].ended, &all[slice].ended);
    let others = fleet.without(own);
    let gain = own.log_likelihood() + others.log_likelihood() - fleet.log_likelihood();
    (if own.is_worse_than(&others) { gain } else { 0.0 }) - (test.slices.of_its_kind(slice) as f64).ln()
}

/// Of equals, the first.
fn best_fit(test: &Test, all: &[Evidence], slices: impl Iterator<Item = SliceId>) -> Option<(SliceId, f64)> {
    slices.map(|slice| (slice, fit(test, all, slice))).reduce(|best, next| if next.1 > best.1 { next } else { best })
}

/// A pair within a value, if the rest of the value has not been seen to fail and has sites left that can show it.
fn narrowed(test: &Test, all: &[Evidence], value: SliceId) -> SliceId {
    let unfinished = |slice: SliceId| all[slice].waiting + all[slice].in_flight;
    let is_enough = |pair: &SliceId| {
        let rest = all[value].ended.without(&all[*pair].ended);
        // One failure may be chance, however few sites it is among.
        let may_be_sound = rest.failed <= 1 || rest.log_ratio() <= 0.0;
        unfinished(*pair) < unfinished(value) && rest.failed < all[*pair].ended.failed && may_be_sound
    };
    let pairs = (0..all.len()).filter(|pair| test.slices.is_within(*pair, value));
    best_fit(test, all, pairs.filter(is_enough)).map_or(value, |(pair, _)| pair)
}
