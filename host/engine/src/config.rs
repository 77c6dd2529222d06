//! The engine's settings, which are fixed for its life.

use chrono::TimeDelta;
use tranche_api::Name;
use tranche_core::{day0, hub::JobImages};

/// How an engine is set up.
#[derive(Clone, Debug)]
pub struct Config {
    /// The `reportingInstance` of its Events.
    pub instance: Name,
    /// How long clusters' labels and policy bindings must have been unchanged before a rollout starts.
    pub settle: TimeDelta,
    /// The longest that a rollout waits for that.
    pub settle_limit: TimeDelta,
    /// The least time between two reconciles of one rollout, for each of its clusters. Deadlines ignore it.
    pub pace: TimeDelta,
    /// How new clusters get their day-0 rollouts; `None` if they get none.
    pub day0: Option<day0::Settings>,
    /// The images that pre-caching and backup run on spokes.
    pub job_images: JobImages,
    /// Whether an update graph's certificate goes unchecked.
    pub insecure_graph: bool,
}

impl Default for Config {
    fn default() -> Self {
        Config {
            instance: "tranche".into(),
            settle: TimeDelta::seconds(3),
            settle_limit: TimeDelta::seconds(60),
            pace: TimeDelta::microseconds(20),
            day0: Some(day0::Settings::default()),
            job_images: JobImages::default(),
            insecure_graph: false,
        }
    }
}
