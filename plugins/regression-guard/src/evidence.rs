//! The statistical test: has a slice failed more often than a good release explains?
//!
//! Take a slice's sites in the order that they started, and let `p` be the mean of their normal rates. After `n` sites
//! of which `f` failed, the likelihood ratio of "the odds of failing are `k` times the normal" is at least
//! `k^f / (1 + p (k - 1))^n`. If sites fail independently and no more than normally, the mean of that ratio over several
//! `k` is a supermartingale that starts at 1. By Ville's inequality it ever reaches `1 / a` with a probability of at most
//! `a`, however often it is looked at. The false-alarm rate is split over all slices, so it bounds them together.
//!
//! Successes arrive before timeouts, so the order of *ending* would not do. In the order of starting, a site that is still
//! in flight is taken for a success, which can only lower the ratio. The test goes by the highest ratio so far, so later
//! starts do not dilute the failures before them.

use crate::{
    sites::{MINUTE, Site, Standing},
    slices::{FLEET, SliceId, Slices},
};

/// The factors `k`, from a release that fails a tenth of a slice to one that fails all of it.
const ODDS: [f64; 4] = [4.0, 16.0, 64.0, 1024.0];

/// The kinds of slice. Each gets an equal share of the false-alarm rate, and divides it equally.
const KINDS: f64 = 3.0;

/// Sites have proved sound once no more of them than this many times the normal have failed or are still in flight.
const PROOF_MARGIN: f64 = 2.0;

/// Some sites, and how many of them failed.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Sample {
    /// How many sites.
    pub sites: u32,
    /// How many failed.
    pub failed: u32,
    /// How many may fail with a good release: the sum of their normal rates.
    pub expected: f64,
}

impl Sample {
    pub(crate) fn add(&mut self, has_failed: bool, rate: f64) {
        (self.sites, self.failed) = (self.sites + 1, self.failed + u32::from(has_failed));
        self.expected += rate;
    }

    /// The logarithm of the likelihood ratio of a bad release against a good one.
    pub fn log_ratio(&self) -> f64 {
        let (sites, failed) = (f64::from(self.sites), f64::from(self.failed));
        let rate = self.expected / sites.max(1.0);
        let logs = ODDS.map(|odds| failed * odds.ln() - sites * (rate * (odds - 1.0)).ln_1p());
        let highest = logs.into_iter().fold(f64::MIN, f64::max);
        highest + (logs.iter().map(|log| (log - highest).exp()).sum::<f64>() / ODDS.len() as f64).ln()
    }

    /// The logarithm of the likelihood of its results, at the rate that they show.
    pub fn log_likelihood(&self) -> f64 {
        let term = |count: u32| f64::from(count) * (f64::from(count.max(1)) / f64::from(self.sites.max(1))).ln();
        term(self.failed) + term(self.sites - self.failed)
    }

    /// What is left without a part of it.
    pub fn without(&self, part: &Sample) -> Sample {
        let failed = self.failed.saturating_sub(part.failed);
        let sites = self.sites.saturating_sub(part.sites).max(failed);
        // The two may have been counted at different rates, so this one's stands.
        Sample { sites, failed, expected: self.expected * f64::from(sites) / f64::from(self.sites.max(1)) }
    }

    /// Whether a larger share of it failed than of another.
    pub fn is_worse_than(&self, other: &Sample) -> bool {
        u64::from(self.failed) * u64::from(other.sites) > u64::from(other.failed) * u64::from(self.sites)
    }
}

/// What is known of one slice.
#[derive(Clone, Debug, Default)]
pub struct Evidence {
    /// Its sites that have started.
    pub started: Sample,
    /// Those that have completed or failed.
    pub ended: Sample,
    /// How many are in flight.
    pub in_flight: u32,
    /// How many have yet to start.
    pub waiting: u32,
    /// How many completed, of the first sites up to a point before which few or none are still in flight.
    pub proven: u32,
    /// The highest [`Sample::log_ratio`] that `started` has had, if that is above 0.
    pub peak: f64,
    /// The minute in which the latest of `started` started.
    minute: u64,
}

impl Evidence {
    /// Sites that start together are judged together. Otherwise the quickest would vouch for the rest.
    fn close_minute(&mut self) {
        if self.in_flight == 0 || f64::from(self.in_flight + self.ended.failed) <= PROOF_MARGIN * self.started.expected
        {
            self.proven = self.ended.sites - self.ended.failed;
        }
    }

    fn add(&mut self, standing: Standing, minute: u64, rate: f64) {
        if std::mem::replace(&mut self.minute, minute) != minute {
            self.close_minute();
        }
        self.started.add(standing == Standing::Failed, rate);
        match standing {
            Standing::InFlight => self.in_flight += 1,
            Standing::Complete => self.ended.add(false, rate),
            Standing::Failed => {
                self.ended.add(true, rate);
                // With no more failures than are expected, the ratio is at most 1.
                if f64::from(self.started.failed) > self.started.expected {
                    self.peak = self.peak.max(self.started.log_ratio());
                }
            }
            Standing::Unplanned | Standing::Waiting | Standing::Withdrawn => {}
        }
    }
}

/// The test of one rollout.
pub struct Test<'a> {
    /// Its slices.
    pub slices: &'a Slices,
    /// Its sites.
    pub sites: &'a [Site],
    /// How often each site may fail with a good release.
    pub rates: &'a [f64],
    /// How much more often those of a slice may. Slices differ on any night, even where no history says which.
    pub tolerance: f64,
    /// The false-alarm rate.
    pub false_alarms: f64,
}

impl Test<'_> {
    /// The evidence on every slice, from these sites. Those that have started must come in that order.
    pub fn gather(&self, sites: &[usize]) -> Vec<Evidence> {
        let mut all = vec![Evidence::default(); self.slices.count()];
        for &site in sites {
            let (Site { standing, started_at, .. }, rate) = (self.sites[site], self.rates[site]);
            if let Some(started_at) = started_at {
                all[FLEET].add(standing, started_at / MINUTE, rate);
                for slice in self.slices.of(site).skip(1) {
                    all[slice].add(standing, started_at / MINUTE, rate + self.tolerance);
                }
            } else if standing == Standing::Waiting {
                self.slices.of(site).for_each(|slice| all[slice].waiting += 1);
            }
        }
        all.iter_mut().for_each(Evidence::close_minute);
        all
    }

    /// Whether a slice has failed too often for a good release.
    pub fn rejects(&self, slice: SliceId, evidence: &Evidence) -> bool {
        evidence.peak > 0.0 && evidence.peak >= (KINDS * self.slices.of_its_kind(slice) as f64 / self.false_alarms).ln()
    }
}
