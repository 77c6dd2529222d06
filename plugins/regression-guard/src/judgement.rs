//! Decides which of a rollout's sites may start.

use crate::{
    evidence::{Sample, Test},
    findings::{self, Finding, Findings},
    ramp,
    settings::Settings,
    sites::{Site, Standing},
    slices::{FLEET, SliceId, Slices},
};

/// All that a judgement rests on.
pub struct Rollout<'a> {
    /// The plugin's settings.
    pub settings: &'a Settings,
    /// The rollout's sites.
    pub sites: &'a [Site],
    /// Their slices.
    pub slices: &'a Slices,
    /// How often each may fail with a good release.
    pub rates: &'a [f64],
    /// The size of the sliding window; `None` in batches, which have no ramp.
    pub window: Option<u32>,
    /// The slices that an operator has released.
    pub released: &'a [SliceId],
    /// When an operator last resumed the rollout from a plugin's hold.
    pub resumed_at: Option<u64>,
}

/// Whether a site may start.
#[derive(Debug, PartialEq)]
pub enum Admission<'a> {
    /// It may.
    Free,
    /// It may, if fewer than so many sites that have this answer have started since the judgement, in whatever slices.
    ///
    /// That is the least room of its slices. So the last site of a slice to start is within that slice's room, whichever
    /// sites the other gates let through, and one count keeps every slice's limit. The others get their turn once those
    /// starts are stored and judged.
    Within(u32),
    /// Not until more sites of this slice have proved sound.
    Ramping(SliceId),
    /// Not while its slice is held.
    SliceHeld(&'a Finding),
    /// No site may, given these results.
    RolloutHeld(&'a Sample),
}

/// What the guard makes of a rollout.
pub struct Judgement {
    /// The slices that are held.
    pub held: Vec<Finding>,
    /// The results that hold the whole rollout, if they do.
    pub failing: Option<Sample>,
    /// The results outside the held and released slices, since the last resume.
    pub others: Sample,
    /// How many more sites of each slice may start, if that is fewer than could anyway.
    pub rooms: Vec<Option<u32>>,
    released: Vec<SliceId>,
}

impl Rollout<'_> {
    /// Tests every slice, and works out its ramp.
    pub fn judge(&self) -> Judgement {
        let Rollout { settings, sites, slices, rates, .. } = *self;
        let (tolerance, false_alarms) = (settings.normal_failure_percent / 100.0, settings.false_alarm_percent / 100.0);
        let test = Test { slices, sites, rates, tolerance, false_alarms };

        let mut tested = Vec::from_iter((0..sites.len()).filter(|site| sites[*site].standing != Standing::Unplanned));
        let first_sites = settings.first_sites.unwrap_or(ramp::first_sites(tested.len()));
        tested.retain(|site| !self.released.iter().any(|slice| slices.has(*slice, *site)));
        tested.sort_by_key(|site| sites[*site].started_at.unwrap_or(u64::MAX));

        let answered =
            tested.partition_point(|site| sites[*site].started_at.is_some_and(|at| Some(at) < self.resumed_at));
        let mut since = tested.split_off(answered);
        let (mut held, mut failing) = (vec![], None);
        let outside = |held: &[Finding], site: &usize| !held.iter().any(|finding| slices.has(finding.slice, *site));
        let mut add = |held: &mut Vec<Finding>, found: &mut Findings| {
            held.retain(|earlier| !found.slices.iter().any(|it| slices.is_within(earlier.slice, it.slice)));
            held.append(&mut found.slices);
            failing = found.fleet.or(failing);
        };
        if !tested.is_empty() {
            // A resume answers for the failures before it. It does not release the slices that they had shown.
            held = findings::find(&test, &tested).slices;
            // A failure after it is news. The successes stay in that test: the sites that were still in flight are the slow
            // ones, of which many fail on any night.
            let is_failed = |site: &usize| sites[*site].standing == Standing::Failed;
            tested
                .retain(|site| outside(&held, site) && (!is_failed(site) || sites[*site].failed_at > self.resumed_at));
            if tested.iter().any(is_failed) {
                add(&mut held, &mut findings::find(&test, &tested));
            }
            since.retain(|site| outside(&held, site));
        }
        let mut found = findings::find(&test, &since);
        add(&mut held, &mut found);

        let room = |slice: SliceId| {
            let (own, window) = (&found.rest[slice], self.window?);
            let room = ramp::room(&found.rest, slice, first_sites);
            (room < own.waiting && room + own.in_flight < window).then_some(room)
        };
        let rooms = (0..slices.count()).map(room).collect();
        Judgement { held, failing, others: found.rest[FLEET].ended, rooms, released: self.released.into() }
    }
}

impl Judgement {
    /// Whether a site may start.
    pub fn admission(&self, slices: &Slices, site: usize) -> Admission<'_> {
        if let Some(results) = &self.failing {
            return Admission::RolloutHeld(results);
        } else if let Some(finding) = self.held.iter().find(|finding| slices.has(finding.slice, site)) {
            return Admission::SliceHeld(finding);
        } else if self.released.iter().any(|slice| slices.has(*slice, site)) {
            return Admission::Free;
        }
        let mut least = None;
        for slice in slices.of(site) {
            match self.rooms[slice] {
                Some(0) => return Admission::Ramping(slice),
                Some(room) if least.is_none_or(|least| room < least) => least = Some(room),
                _ => {}
            }
        }
        least.map_or(Admission::Free, Admission::Within)
    }
}
