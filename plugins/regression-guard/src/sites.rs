//! What each site's result counts as. Times are milliseconds since 1970.

use std::collections::BTreeMap;

use tranche_sdk::{Outcome, results::ClusterResult};

pub(crate) const MINUTE: u64 = 60_000;

/// How long a completed site must be broken to count as failed. It is the host's time, and longer than a reboot.
const BROKEN_FOR: u64 = 20 * MINUTE;

/// A site that has no deadline counts as failed after so many times the median, and no sooner than this.
const OVERDUE: (u64, u64) = (3, 60 * MINUTE);
/// How many sites must have completed before that median means anything.
const FEWEST_COMPLETED: usize = 5;

/// How a site stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    /// It is not in the plan of this attempt.
    Unplanned,
    /// It has yet to start.
    Waiting,
    /// It has started, and may yet complete or fail.
    InFlight,
    /// It completed.
    Complete,
    /// It timed out, was failed, broke afterwards or is overdue.
    Failed,
    /// It ended in a way that says nothing of the release, as by a skip.
    Withdrawn,
}

/// One of a rollout's sites.
#[derive(Clone, Copy, Debug)]
pub struct Site {
    /// How it stands.
    pub standing: Standing,
    /// When it started, if it has.
    pub started_at: Option<u64>,
    /// Since when it has counted as failed, if it does and that is known.
    pub failed_at: Option<u64>,
}

impl Site {
    /// One that has yet to start.
    pub const WAITING: Site = Site { standing: Standing::Waiting, started_at: None, failed_at: None };
}

/// What decides a site's standing, beside its result.
#[derive(Default)]
pub struct Circumstances {
    /// The time.
    pub now: u64,
    /// How the rollout ended, if it has.
    pub outcome: Option<Outcome>,
    /// Whether a site that never completes is never timed out either.
    pub lacks_deadlines: bool,
    /// Since when each completed site has been non-compliant or unavailable.
    pub broken: BTreeMap<String, u64>,
}

/// A site for each result, and the time at which one's standing will change with no change of the results.
pub fn read(results: &[ClusterResult], circumstances: &Circumstances) -> (Vec<Site>, Option<u64>) {
    let overdue_after = circumstances.lacks_deadlines.then(|| overdue_after(results)).flatten();
    let cut_off_at = cut_off_at(results, circumstances.outcome.as_ref());
    let mut next_change: Option<u64> = None;
    let mut has_come = |time: Option<u64>| {
        next_change = next_change.into_iter().chain(time.filter(|time| *time > circumstances.now)).min();
        time.is_some_and(|time| time <= circumstances.now)
    };
    let site = |result: &ClusterResult| {
        let started_at = result.started_at.map(|time| time.unix_millis).filter(|_| result.batch.is_some());
        let failed_at = match result.status.as_str() {
            "InFlight" => started_at.zip(overdue_after).map(|(start, after)| start + after),
            "Complete" => circumstances.broken.get(&result.name).map(|at| at + BROKEN_FOR),
            _ => result.ended_at.map(|time| time.unix_millis),
        };
        let standing = match result.status.as_str() {
            _ if result.batch.is_none() => Standing::Unplanned,
            "Waiting" => Standing::Waiting,
            "InFlight" | "Complete" if has_come(failed_at) => Standing::Failed,
            "InFlight" => Standing::InFlight,
            "Complete" => Standing::Complete,
            "TimedOut" | "Failed" if cut_off_at.is_none() || result.ended_at != cut_off_at => Standing::Failed,
            _ => Standing::Withdrawn,
        };
        Site { standing, started_at, failed_at: failed_at.filter(|_| standing == Standing::Failed) }
    };
    (results.iter().map(site).collect(), next_change)
}

fn overdue_after(results: &[ClusterResult]) -> Option<u64> {
    let took = |it: &ClusterResult| it.ended_at?.unix_millis.checked_sub(it.started_at?.unix_millis);
    let mut times: Vec<u64> = results.iter().filter(|it| it.status == "Complete").filter_map(took).collect();
    let middle = (times.len() >= FEWEST_COMPLETED).then_some(times.len() / 2)?;
    Some((*times.select_nth_unstable(middle).1 * OVERDUE.0).max(OVERDUE.1))
}

/// When the end of the rollout ended the sites in flight, if it may have. They did not have their time, and did not fail.
fn cut_off_at(results: &[ClusterResult], outcome: Option<&Outcome>) -> Option<tranche_sdk::Time> {
    let is_early = *outcome? == Outcome::Cancelled || results.iter().any(|it| it.status == "NeverStarted");
    let last = results.iter().max_by_key(|it| (it.ended_at, it.status == "Failed")).filter(|_| is_early)?;
    // A cancel fails its sites, so one that timed out had had its time.
    last.ended_at.filter(|_| outcome != Some(&Outcome::Cancelled) || last.status == "Failed")
}
