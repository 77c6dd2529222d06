//! One night: a fleet, a release, and what each site will do. A seed decides all of it.

use fastrand::Rng;
use tranche_sdk::results::EarlierRollout;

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
    /// Whether it also has one in which tonight's slice failed as it does tonight.
    pub has_bad_night: bool,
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
    pub earlier: Vec<EarlierRollout>,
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
        let rollout = |is_bad: bool| {
            let share = |site: usize| if is_bad && fleet.has(&slice, site) { share } else { 0.0 };
            let (failed, complete) =
                (0..SITES as u32).partition(|site| rng.f64() < fleet.normal[*site as usize].max(share(*site as usize)));
            EarlierRollout { complete, failed }
        };
        let earlier = (0..case.history).map(|_| false).chain(case.has_bad_night.then_some(true)).map(rollout).collect();
        Night { earlier, fleet, slice, broken, takes }
    }
}
