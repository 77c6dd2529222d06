//! The random options of a rollout that go beyond TALM's.

use chrono::TimeDelta;
use proptest::{bool::weighted, collection::btree_set, option, prelude::*, sample::select};

use super::case::SITES;
use crate::support::*;

/// The label that has a failure budget for each of its values.
pub const ZONE: &str = "zone";
pub const ZONES: [&str; 2] = ["north", "south"];

pub fn zone(site: &str) -> &'static str {
    ZONES[usize::from(!SITES[..3].contains(&site))]
}

#[derive(Clone, Debug, Default)]
pub struct Options {
    pub sliding: bool,
    pub cluster_minutes: Option<i64>,
    /// How many seconds `notAfter` lies after zero, and after each retry.
    not_after: Option<i64>,
    pub budget: Option<Budget>,
    pub zone_budget: Option<Budget>,
    pub end_early: bool,
    /// When a user asks for a retry, and lifts any cancel.
    pub retries: Vec<i64>,
    /// Whether a retry also takes up the complete sites that have relapsed.
    pub retries_relapsed: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum Budget {
    Count(usize),
    Percent(usize),
}

prop_compose! {
    pub fn any_options()(
        (sliding, end_early) in (weighted(0.45), weighted(0.4)),
        cluster_minutes in option::weighted(0.45, 1..7_i64),
        not_after in option::weighted(0.15, 1..900_i64),
        budget in option::weighted(0.3, any_budget()),
        zone_budget in option::weighted(0.35, any_budget()),
        retries in option::weighted(0.4, btree_set(1..1800_i64, 1..=2)),
        retries_relapsed in weighted(0.6),
    ) -> Options {
        let retries = retries.into_iter().flatten().collect();
        Options { sliding, cluster_minutes, not_after, budget, zone_budget, end_early, retries, retries_relapsed }
    }
}

fn any_budget() -> impl Strategy<Value = Budget> {
    select(&[Budget::Count(0), Budget::Count(0), Budget::Count(1), Budget::Percent(0), Budget::Percent(40)][..])
}

impl Options {
    /// A sliding window that ends early.
    pub fn window() -> Options {
        Options { sliding: true, end_early: true, ..Options::default() }
    }

    /// No budget, retry or deadline of its own.
    pub fn plain(sliding: bool) -> Options {
        Options { sliding, ..Options::default() }
    }

    pub fn without_deadlines(self) -> Options {
        Options { cluster_minutes: None, not_after: None, ..self }
    }

    /// Part of a spec.
    pub fn spec(&self) -> Value {
        json!({ "retryRelapsed": self.retries_relapsed, "remediationStrategy": {
            "mode": self.sliding.then_some("Sliding"),
            "clusterTimeout": self.cluster_minutes,
            "notAfter": self.not_after_from(0),
            "maxFailures": self.budget.map(Budget::written),
            "maxFailuresPerLabel": self.zone_budget.map(|budget| json!({ ZONE: budget.written() })),
            "endEarly": self.end_early,
        }})
    }

    /// The patches of the spec that ask for them, each with its time.
    pub fn retries(&self) -> impl Iterator<Item = (i64, Value)> {
        self.retries.iter().zip(1..).map(move |(at, retry)| {
            let strategy = json!({ "notAfter": self.not_after_from(*at) });
            let spec = json!({ "retry": retry, "cancel": false, "remediationStrategy": strategy });
            (*at, spec)
        })
    }

    fn not_after_from(&self, seconds: i64) -> Value {
        json!(self.not_after.map(|later| moment("0:00") + TimeDelta::seconds(seconds + later)))
    }
}

impl Budget {
    fn written(self) -> Value {
        match self {
            Budget::Count(count) => json!(count),
            Budget::Percent(share) => json!(format!("{share}%")),
        }
    }

    pub fn is_exceeded(self, failed: usize, planned: usize) -> bool {
        match self {
            Budget::Count(count) => failed > count,
            Budget::Percent(share) => failed * 100 > planned * share,
        }
    }
}
