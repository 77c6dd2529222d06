//! Decides which of a rollout's sites may start.

use crate::{
    evidence::{Sample, Test},
    findings::{self, Finding},
    ramp,
    settings::Settings,
    sites::{Site, Standing},
    slices::{FLEET, SliceId, Slices},
};

/// The most claims that the host takes for one site.
const MOST_CLAIMS: usize = 4;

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

/// How many more sites of a slice may start.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limit {
    /// The slice.
    pub slice: SliceId,
    /// How many.
    pub room: u32,
    /// How many of its sites had started when that was worked out.
    pub started: u32,
}

/// Whether a site may start.
#[derive(Debug, PartialEq)]
pub enum Admission<'a> {
    /// It may, within these limits.
    Within(Vec<Limit>),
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
    /// The limit of each slice, if it is below what could start anyway.
    limits: Vec<Option<Limit>>,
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

        // A resume answers for the sites that had started by then. It does not release the slices that they had shown.
        let answered =
            tested.partition_point(|site| sites[*site].started_at.is_some_and(|at| Some(at) < self.resumed_at));
        let mut since = tested.split_off(answered);
        let mut held = vec![];
        if !tested.is_empty() {
            held = findings::find(&test, &tested).slices;
            since.retain(|site| !held.iter().any(|finding| slices.has(finding.slice, *site)));
        }
        let found = findings::find(&test, &since);
        held.retain(|earlier| !found.slices.iter().any(|it| slices.is_within(earlier.slice, it.slice)));
        held.extend(found.slices);

        let limit = |slice: SliceId| {
            let (own, window) = (&found.rest[slice], self.window?);
            let room = ramp::room(&found.rest, slice, first_sites);
            (room < own.waiting && room + own.in_flight < window).then_some(Limit {
                slice,
                room,
                started: own.started.sites,
            })
        };
        let limits = (0..slices.count()).map(limit).collect();
        Judgement {
            held,
            failing: found.fleet,
            others: found.rest[FLEET].ended,
            limits,
            released: self.released.into(),
        }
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
            return Admission::Within(vec![]);
        }
        let mut limits = vec![];
        for limit in slices.of(site).filter_map(|slice| self.limits[slice]) {
            if limit.room == 0 {
                return Admission::Ramping(limit.slice);
            }
            limits.push(limit);
        }
        // The fleet's limit and the tightest others are kept exactly. The rest count again once the starts are stored.
        limits.sort_unstable_by_key(|limit| (limit.slice != FLEET, limit.room, limit.slice));
        limits.truncate(MOST_CLAIMS);
        Admission::Within(limits)
    }
}
