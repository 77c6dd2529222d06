//! How one cluster stands in a campaign, by its version and by the results that it has had.

use chrono::TimeDelta;
use tranche_api::{
    Time,
    campaign::HopResult,
    cluster::Cluster,
    version::{self, Version},
};

use super::spec::{CheckedSpec, skips_a_minor};

/// How long after its rollout's end a cluster may go on reporting the version before. The claim lags by minutes.
const REPORTING_TIME: TimeDelta = TimeDelta::minutes(30);

/// How a cluster stands. Hops go by their places in the spec.
#[derive(Clone, Debug, PartialEq)]
pub enum Standing {
    /// It waits for its turn at a hop.
    Waiting(usize),
    /// A rollout is at work on it.
    InFlight(usize),
    /// It has been upgraded, and waits for a later step of the hop's image-based plan.
    BetweenSteps(usize),
    /// It has completed a hop, and has until this time, if its rollout has ended, to report the version.
    Reporting(usize, Option<Time>),
    /// It did not complete a hop, and gets another try.
    Retrying {
        /// The hop.
        hop: usize,
        /// From when on; `None` while the rollout that it failed in still runs.
        from: Option<Time>,
        /// Whether an upgrade has begun and failed on it, as against being kept from starting.
        has_failed: bool,
        /// Why the last try came to nothing.
        cause: String,
    },
    /// It gets no other try at a hop, for this cause.
    Straggler(usize, String),
    /// It has completed the last hop, and reports its version.
    Succeeded,
    /// It is past the last hop, or has its version with nothing to check.
    Ahead,
    /// No hop fits it, for this cause.
    Unfit(String),
    /// An operator has skipped it.
    Skipped,
}

/// One turn of a cluster at a hop, which has ended.
#[derive(Clone, Copy)]
pub struct Try<'a> {
    pub hop: usize,
    pub result: HopResult,
    pub cause: &'a str,
    /// When its rollout ended, if it has.
    pub ended_at: Option<Time>,
    /// False if the hop has been edited since.
    pub is_current: bool,
    /// Whether someone has since asked for a retry.
    pub is_reset: bool,
}

impl Try<'_> {
    fn has_begun(&self) -> bool {
        matches!(self.result, HopResult::Completed | HopResult::Failed)
    }
}

impl Standing {
    /// That of a cluster which is not in flight, given its tries, oldest first.
    pub(super) fn of(spec: &CheckedSpec, cluster: &Cluster, tries: &[Try], now: Time) -> Standing {
        let Some(reported) = cluster.version.as_deref().and_then(version::parse) else {
            return match tries.iter().rfind(|it| it.has_begun()) {
                Some(last) => Standing::Straggler(last.hop, "it no longer reports an OpenShift version".into()),
                None => Standing::Unfit("it reports no OpenShift version".into()),
            };
        };
        let last_try = |hop| tries.iter().rfind(|it| it.hop == hop && it.is_current);
        for (index, hop) in spec.hops.iter().enumerate().filter(|(_, hop)| reported <= hop.version) {
            if reported < hop.version {
                return match is_within_reach(spec, &reported, index) {
                    true => Standing::short_of(spec, index, tries, now),
                    false => Standing::Unfit(format!(
                        "it reports {}.{}, from which the hop to {} would skip a minor version",
                        reported.major, reported.minor, hop.version
                    )),
                };
            }
            let is_done = |it: &Try| matches!(it.result, HopResult::Completed | HopResult::NotBound);
            // Its upgrade to a later hop may still be under way, and this one's policies would turn that back.
            if tries.iter().any(|it| it.hop > index && it.has_begun()) {
                continue;
            }
            if hop.is_repeatable() && !last_try(index).is_some_and(is_done) {
                return Standing::short_of(spec, index, tries, now);
            }
            // Whoever asks for a retry has seen to it. The next hop will show that, but after the last nothing would.
            let is_excused = |it: &Try| is_done(it) || (it.is_reset && index + 1 < spec.hops.len());
            let last = tries.iter().rfind(|it| it.hop == index);
            if let Some(failed) = last.filter(|it| !hop.is_repeatable() && !is_excused(it)) {
                let cause = format!("{}; it reports {}, so it is not upgraded again", failed.cause, hop.version);
                return Standing::Straggler(index, cause);
            }
        }
        let last = last_try(spec.hops.len() - 1);
        if last.is_some_and(|it| it.result == HopResult::Completed) { Standing::Succeeded } else { Standing::Ahead }
    }

    /// That of a cluster which has yet to do this hop.
    fn short_of(spec: &CheckedSpec, hop: usize, tries: &[Try], now: Time) -> Standing {
        let tries = tries.iter().filter(|it| it.hop == hop && it.is_current && it.result != HopResult::Skipped);
        let Some(last) = tries.clone().next_back() else { return Standing::Waiting(hop) };
        let mut cause = last.cause.to_owned();
        if last.result == HopResult::Completed {
            let deadline = last.ended_at.map(|ended| ended + REPORTING_TIME);
            if deadline.is_none_or(|deadline| now < deadline) {
                return Standing::Reporting(hop, deadline);
            }
            cause = format!("it completed the hop, and does not report {}", spec.hops[hop].version);
        }
        if tries.clone().filter(|it| !it.is_reset).count() > spec.retries as usize {
            return Standing::Straggler(hop, cause);
        }
        let from = last.ended_at.map(|ended| if last.is_reset { ended } else { ended + spec.retry_after });
        let has_failed = tries.into_iter().any(Try::has_begun);
        Standing::Retrying { hop, from, has_failed, cause }
    }

    /// The hop that it is at.
    pub fn hop(&self) -> Option<usize> {
        use Standing::*;
        match self {
            Waiting(hop)
            | InFlight(hop)
            | BetweenSteps(hop)
            | Reporting(hop, _)
            | Retrying { hop, .. }
            | Straggler(hop, _) => Some(*hop),
            Succeeded | Ahead | Unfit(_) | Skipped => None,
        }
    }

    /// The hop that a rollout could give it now, and whether that would be after a failed upgrade.
    pub(super) fn ready_for(&self, now: Time) -> Option<(usize, bool)> {
        match self {
            Standing::Waiting(hop) => Some((*hop, false)),
            Standing::Retrying { hop, from: Some(from), has_failed, .. } if *from <= now => Some((*hop, *has_failed)),
            _ => None,
        }
    }

    /// When it changes by time alone.
    pub(super) fn changes_at(&self) -> Option<Time> {
        match self {
            Standing::Reporting(_, time) | Standing::Retrying { from: time, .. } => *time,
            _ => None,
        }
    }

    /// Why it is behind, if it is.
    pub fn cause(&self) -> Option<&str> {
        match self {
            Standing::Retrying { cause, .. } | Standing::Straggler(_, cause) | Standing::Unfit(cause) => Some(cause),
            _ => None,
        }
    }

    /// It in a word or two.
    pub fn words(&self) -> &'static str {
        match self {
            Standing::Waiting(_) | Standing::BetweenSteps(_) | Standing::Reporting(..) => "waiting",
            Standing::InFlight(_) => "in flight",
            Standing::Retrying { .. } => "retrying",
            Standing::Straggler(..) => "straggler",
            Standing::Succeeded => "succeeded",
            Standing::Ahead => "ahead",
            Standing::Unfit(_) => "unfit",
            Standing::Skipped => "skipped",
        }
    }
}

/// Which minor version comes before a new major one is known only where the spec has a hop to it.
fn is_within_reach(spec: &CheckedSpec, reported: &Version, hop: usize) -> bool {
    let has_its_minor = |version: &Version| (version.major, version.minor) == (reported.major, reported.minor);
    !skips_a_minor(reported, &spec.hops[hop].version)
        || spec.hops[..hop].last().is_some_and(|it| has_its_minor(&it.version))
}
