//! One night: a fleet, a release, and what each site will do. A seed decides all of it.

use fastrand::Rng;
use tranche_sdk::results::Tally;

use crate::fleet::{Fault, Fleet, SITES, Terms};

pub const WINDOW: usize = 500;
/// `clusterTimeout`, and the time that a sound site takes, in seconds.
pub const TIMEOUT: u64 = 3600;
pub const TAKES: std::ops::RangeInclusive<u64> = 25 * 60..=45 * 60;

/// A kind of night.
#[derive(Clone, Copy)]
pub struct Case {
    pub fault: Fault,
    pub regions_differ: bool,
    /// How many earlier rollouts, all of good releases, the hub has.
    pub history: u32,
    /// Whether the plan goes region by region.
    pub is_sorted: bool,
}

pub struct Night {
    pub fleet: Fleet,
    pub slice: Terms,
    /// Whether the release breaks each site.
    pub broken: Vec<bool>,
    /// The seconds that each site takes; `None` if it fails, whether or not the release is at fault.
    pub takes: Vec<Option<u64>>,
    pub earlier: Vec<Tally>,
}

/// What came of a night, with no operator at hand.
pub struct Played {
    pub started: Vec<bool>,
    /// When the last site ended.
    pub seconds: u64,
    /// Whether anything was held at any time.
    pub was_held: bool,
    pub is_rollout_held: bool,
    /// The selectors of the slices that are held at the end.
    pub named: Vec<String>,
}

impl Night {
    pub fn new(case: Case, seed: u64) -> Night {
        let rng = &mut Rng::with_seed(seed);
        let (fleet, slice) = loop {
            let fleet = Fleet::random(rng, case.regions_differ, case.is_sorted);
            if let Some(slice) = fleet.slice(rng, case.fault) {
                break (fleet, slice);
            }
        };
        let share = match case.fault {
            Fault::None => 0.0,
            Fault::Fleet(share) | Fault::Value(share) => share,
            Fault::Pair => 1.0,
        };
        let broken = Vec::from_iter((0..SITES).map(|site| fleet.has(&slice, site) && rng.f64() < share));
        let takes = (0..SITES).map(|site| (rng.f64() >= fleet.normal[site] && !broken[site]).then(|| rng.u64(TAKES)));
        let takes = takes.collect();
        let tally = |rate: &f64| {
            let failed = (0..case.history).filter(|_| rng.f64() < *rate).count() as u32;
            Tally { complete: case.history - failed, failed }
        };
        Night { earlier: fleet.normal.iter().map(tally).collect(), fleet, slice, broken, takes }
    }
}
