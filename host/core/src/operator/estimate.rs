//! When a running rollout's last site is likely to end, going by those that have.

use std::{cmp::Reverse, collections::BinaryHeap};

use chrono::TimeDelta;
use itertools::Itertools;
use tranche_api::Time;

use super::is_open;
use crate::rollout::{Site, SiteStatus};

/// Each slot takes the next site as it comes free, and each site takes the mean of those that have ended.
pub(super) fn sliding(sites: &[Site], slots: usize, now: Time) -> Option<Time> {
    let takes = mean(sites.iter().filter_map(|site| Some(site.ended_at? - site.started_at?)))?;
    let in_flight = sites.iter().filter(|site| site.status == SiteStatus::InFlight);
    let ends = in_flight.map(|site| later(site.started_at.unwrap_or(now), takes).max(now));
    let mut free_at: BinaryHeap<_> = ends.pad_using(slots.clamp(1, sites.len()), |_| now).map(Reverse).collect();
    for _ in sites.iter().filter(|site| site.status == SiteStatus::Waiting) {
        let Reverse(free) = free_at.pop()?;
        free_at.push(Reverse(later(free, takes)));
    }
    free_at.into_iter().map(|Reverse(end)| end).max()
}

/// A batch lasts as long as its slowest site, so each takes the mean of the batches that are over, weighted by their
/// size: a canary says little of 500 sites.
pub(super) fn in_batches(sites: &[Site], now: Time) -> Option<Time> {
    let batches = sites.iter().filter_map(|site| Some((site.batch?, site))).into_group_map().into_values();
    let (open, over): (Vec<_>, Vec<_>) = batches.partition(|batch| batch.iter().copied().any(is_open));
    let start = |batch: &[&Site]| batch.iter().filter_map(|site| site.started_at).min();
    let length = |batch: &[&Site]| Some(batch.iter().filter_map(|site| site.ended_at).max()? - start(batch)?);
    let takes = mean(over.iter().flat_map(|batch| std::iter::repeat_n(length(batch), batch.len()).flatten()))?;
    let left = |batch: &Vec<&Site>| start(batch).map_or(takes, |start| later(start, takes).max(now) - now);
    Some(open.iter().map(left).fold(now, later))
}

fn mean(lengths: impl Iterator<Item = TimeDelta>) -> Option<TimeDelta> {
    let (count, sum) = lengths.fold((0, 0_i64), |(n, sum), it| (n + 1, sum.saturating_add(it.num_seconds().max(0))));
    TimeDelta::try_seconds(sum.checked_div(count)?)
}

fn later(time: Time, by: TimeDelta) -> Time {
    time.checked_add_signed(by).unwrap_or(Time::MAX_UTC)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn minute(count: i64) -> Time {
        Time::UNIX_EPOCH + TimeDelta::minutes(count)
    }

    /// Sites by their batch and the minutes at which they started and ended.
    fn sites(all: &[(usize, &[i64])]) -> Vec<Site> {
        let statuses = [SiteStatus::Waiting, SiteStatus::InFlight, SiteStatus::Complete];
        let site = |&(batch, times): &(usize, &[i64])| Site {
            batch: Some(batch),
            started_at: times.first().copied().map(minute),
            ended_at: times.get(1).copied().map(minute),
            ..Site::new("site".into(), statuses[times.len()], String::new())
        };
        all.iter().map(site).collect()
    }

    #[test]
    fn a_batch_takes_as_long_as_the_slowest_sites_of_those_before() {
        let sites = sites(&[(1, &[0, 10]), (2, &[10, 20]), (2, &[10, 50]), (3, &[50]), (4, &[])]);
        assert_eq!(in_batches(&sites, minute(55)), Some(minute(110)));
        // An overdue batch is taken to end now.
        assert_eq!(in_batches(&sites, minute(100)), Some(minute(130)));
    }

    #[test]
    fn a_window_refills_each_slot_as_it_comes_free() {
        let sites = sites(&[(1, &[0, 10]), (1, &[0, 30]), (2, &[10]), (2, &[30]), (3, &[]), (3, &[]), (4, &[])]);
        assert_eq!(sliding(&sites, 2, minute(35)), Some(minute(75)));
    }

    #[test]
    fn there_is_no_estimate_before_anything_has_ended() {
        let sites = sites(&[(1, &[0]), (2, &[])]);
        assert_eq!([in_batches(&sites, minute(5)), sliding(&sites, 1, minute(5))], [None, None]);
    }
}
