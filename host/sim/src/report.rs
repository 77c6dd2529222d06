//! What a simulation found. Serialised, it is the output of `tranche simulate -o json`.

mod campaign_events;
mod digest;
mod harm;
mod ibgu_and_day0;
mod outcome;
mod plugins;
mod runs;
mod steering;
mod timeline;

use std::sync::Arc;

use serde::Serialize;
use serde_json::Value;
use tranche_api::{Key, Kind, Name, Time, cgu::Cgu, condition::Condition, steering::Verb};
use tranche_core::rollout::reporter;

pub use digest::digest;
pub(crate) use outcome::leading_field;
pub use outcome::{ClusterOutcome, Ending, Outcome};
pub use runs::{Run, Runs, Spread, Spreads};
pub use timeline::{Entry, Tone};

use crate::{
    builder::SetupBuilder,
    input::Remarks,
    world::{Stop, World},
};

/// What a simulation found. Moments are whole seconds since 0:00.
#[derive(Debug, Serialize)]
pub struct Report {
    /// Whether every rollout succeeded.
    pub succeeded: bool,
    /// What decided all that was left to chance.
    pub seed: u64,
    /// What the clock read at 0:00.
    pub start: Time,
    /// How the input was taken.
    #[serde(flatten)]
    pub remarks: Remarks,
    /// All that happened, in order.
    pub timeline: Vec<Entry>,
    /// How each rollout ended, in the order of the input. Those that were made on the way come first.
    pub rollouts: Vec<Outcome>,
    /// The sites that were started, and then did not complete, broke, or got a metric that the scenario calls harm.
    pub harmed: Vec<Name>,
    /// The ClusterGroupUpgrades among them, as the hub last stored them.
    #[serde(skip)]
    pub stored: Vec<Arc<Cgu>>,
    /// The operators' requests that the hub then held, each a whole object.
    #[serde(skip)]
    pub requests: Vec<Value>,
}

impl Report {
    pub(crate) fn new(builder: SetupBuilder, world: &World, stop: Stop) -> Report {
        let rollouts = outcome::outcomes(&builder, world);
        let stored = |it: &Outcome| world.cgus().get(&Key::new(it.namespace.clone(), it.name.clone())).cloned();
        let mut timeline = timeline::timeline(world.trace());
        timeline.retain(|entry| entry.rollout.as_ref().is_none_or(|key| !builder.settled.contains(key)));
        let mut remarks = builder.remarks;
        remarks.warnings.extend(plugins::unanswered(world.trace()));
        remarks.warnings.extend(steering::refusals(world.trace()));
        if stop == Stop::Limit && rollouts.iter().any(|rollout| rollout.ended_at.is_none()) {
            let at = elapsed(world.now().num_seconds());
            remarks.notes.push(format!("stopped playing at {at}, when every timeout could have run out"));
        }
        Report {
            succeeded: rollouts.iter().all(|rollout| rollout.ending == Ending::Succeeded),
            seed: builder.setup.seed,
            start: builder.setup.zero,
            remarks,
            timeline,
            harmed: harm::harmed(&rollouts, world.trace(), &builder.harmed_by_metrics),
            stored: rollouts.iter().filter(|it| it.kind.is_none()).filter_map(stored).collect(),
            requests: Verb::ALL.into_iter().flat_map(|verb| world.list(Kind::Request(verb))).cloned().collect(),
            rollouts,
        }
    }
}

/// Seconds as a stopwatch shows them: `9:00`, and from an hour on `1:09:00`.
pub fn elapsed(seconds: i64) -> String {
    match (seconds / 3600, seconds / 60 % 60, seconds % 60) {
        (0, minutes, seconds) => format!("{minutes}:{seconds:02}"),
        (hours, minutes, seconds) => format!("{hours}:{minutes:02}:{seconds:02}"),
    }
}

/// A plugin's condition in words, such as `progress: 3 of 7 complete`; `None` for a rollout's own.
pub fn plugin_says(condition: &Condition) -> Option<String> {
    let (plugin, type_) = reporter(condition)?;
    let topic = if type_.eq_ignore_ascii_case(plugin) { plugin.into() } else { format!("{plugin} {type_}") };
    let message = if condition.message.is_empty() { condition.reason.as_str() } else { &condition.message };
    Some(format!("{topic}: {message}"))
}
