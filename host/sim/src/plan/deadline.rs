//! Whether a campaign ends in time, and at what concurrency it would.

use serde::Serialize;
use serde_json::Value;
use tranche_api::{Name, Time, campaign::Counts};

use super::Player;
use crate::{builder::campaigns::Campaign, world::WorldError};

/// Which of a plan's two ends is meant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[allow(missing_docs)]
pub enum End {
    Likely,
    Late,
}

/// How a plan stands to a time by which the campaign should have ended.
#[derive(Debug, Serialize)]
pub struct Deadline {
    /// That time.
    pub time: Time,
    /// Whether the likely end is no later.
    pub likely: bool,
    /// Whether the late end is no later.
    pub late: bool,
    /// The concurrency at which the first of those two that misses the time would make it. There is none if both make
    /// it, if the campaign never ends, or if that end misses it even with all of a ring's sites at once.
    pub remedy: Option<Remedy>,
}

/// A concurrency that has been played, and has made the time.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Remedy {
    /// The end that it is for.
    #[serde(rename = "for")]
    pub end: End,
    /// The concurrency. One that is a tenth lower, or less than that, was too low.
    pub max_concurrency: u32,
    /// The rings that get it: the last, and those with none of their own.
    pub rings: Vec<Name>,
    /// When the campaign then ends.
    pub ends_at: Time,
}

impl Deadline {
    pub(super) fn new(
        time: Time,
        ends: [Option<Time>; 2],
        campaign: &Campaign,
        counts: &Counts,
        player: &Player,
    ) -> Result<Deadline, WorldError> {
        let [likely, late] = ends.map(|end| end.is_some_and(|end| end <= time));
        let (spec, end) = (&campaign.spec, if likely { End::Late } else { End::Likely });
        let last = spec.rings.last().filter(|_| !late && ends[0].is_some());
        let Some(present) = last.and_then(|ring| ring.strategy.max_concurrency.or(spec.strategy.max_concurrency))
        else {
            return Ok(Deadline { time, likely, late, remedy: None });
        };
        let play = |most| {
            let hubs = player.play(end, Some(most), time - player.setups.top.zero)?;
            Ok::<_, WorldError>(player.verdict(&hubs).ok())
        };
        let follows = spec.rings.iter().filter(|ring| ring.strategy.max_concurrency.is_none() || Some(*ring) == last);
        let rings = follows.map(|ring| ring.name.clone()).collect();
        let found = lowest(present, counts.total, play)?;
        let remedy = found.map(|(max_concurrency, ends_at)| Remedy { end, max_concurrency, rings, ends_at });
        Ok(Deadline { time, likely, late, remedy })
    }
}

/// Gives a concurrency to the last ring, and to those with none of their own.
pub(super) fn set_concurrency(spec: &mut Value, most: u32) {
    spec["strategy"]["maxConcurrency"] = most.into();
    if let Some(last) = spec["rings"].as_array_mut().and_then(|rings| rings.last_mut()) {
        last["strategy"]["maxConcurrency"] = most.into();
    }
}

/// The lowest number above `too_low` and up to `most` at which `play` gives something, to within a tenth.
fn lowest<T, E>(
    mut too_low: u32,
    most: u32,
    mut play: impl FnMut(u32) -> Result<Option<T>, E>,
) -> Result<Option<(u32, T)>, E> {
    let Some(mut best) = (most > too_low).then(|| play(most)).transpose()?.flatten().map(|it| (most, it)) else {
        return Ok(None);
    };
    while best.0 > too_low + (too_low / 10).max(1) {
        let middle = (f64::from(too_low) * f64::from(best.0)).sqrt() as u32;
        // Nobody writes more than two digits of such a number.
        let rounded = middle - middle % 10_u32.pow(middle.max(1).ilog10().saturating_sub(1));
        let next = (if rounded > too_low { rounded } else { middle }).max(too_low + 1);
        match play(next)? {
            Some(result) => best = (next, result),
            None => too_low = next,
        }
    }
    Ok(Some(best))
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;

    #[test]
    fn the_search_ends_within_a_tenth_above_the_least_that_works() {
        for (present, least) in (1..40).cartesian_product([41, 99, 100, 101, 777, 3499, 3500]) {
            let mut plays = 0;
            let found = lowest(present, 3500, |most| {
                plays += 1;
                Ok::<_, ()>((most >= least).then_some(()))
            });
            let (found, ()) = found.unwrap().unwrap();
            assert!((least..=least + least / 10).contains(&found) && plays <= 10, "{least}: {found} in {plays}");
        }
        assert_eq!(lowest(10, 3500, |_| Ok::<Option<()>, ()>(None)), Ok(None));
    }
}
