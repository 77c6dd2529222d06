//! A rollout's progress over time. It follows from its sites' times, so a page that opens late shows all of it.

use itertools::Itertools;
use serde::Serialize;
use tranche_api::Time;
use tranche_core::{
    operator::{Summary, is_open},
    rollout::{Site, SiteStatus},
};

const STEPS: i32 = 160;

/// How many sites had come how far at one moment.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Point {
    at: Time,
    complete: usize,
    /// They had started, and ended in any other way.
    failed: usize,
    in_flight: usize,
}

/// From the start of the present attempt to its end, or to now.
pub fn points(summary: &Summary, now: Time) -> Vec<Point> {
    let Some(start) = summary.started_at else { return vec![] };
    let end = summary.ended_at.unwrap_or(now).max(start);
    // A status that TALM wrote has no times, and such a site counts from the end.
    let times = |is_meant: fn(&Site) -> bool, time: fn(&Site) -> Option<Time>| {
        let meant = summary.sites.iter().filter(|site| is_meant(site));
        meant.map(|site| time(site).map_or(end, |time| time.min(end))).sorted().collect_vec()
    };
    let started = times(
        |it| it.status == SiteStatus::InFlight || is_complete(it) || has_failed(it),
        |it| it.started_at.or(it.ended_at),
    );
    let (complete, failed) = (times(is_complete, |it| it.ended_at), times(has_failed, |it| it.ended_at));
    let point = |at: Time| {
        let [started, complete, failed] = [&started, &complete, &failed].map(|all| all.partition_point(|it| *it <= at));
        Point { at, complete, failed, in_flight: started.saturating_sub(complete + failed) }
    };
    (0..STEPS).map(|step| start + (end - start) / STEPS * step).chain([end]).map(point).collect()
}

fn is_complete(site: &Site) -> bool {
    site.status == SiteStatus::Complete
}

fn has_failed(site: &Site) -> bool {
    site.is_failure || (site.started_at.is_some() && !is_open(site) && !is_complete(site))
}
