//! What a simulation found. Serialised, it is the output of `tranche simulate -o json`.

mod campaign_events;
pub(crate) mod campaigns;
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

pub use campaigns::{CampaignOutcome, HubOutcome, RingOutcome};
pub use digest::digest;
pub(crate) use outcome::leading_field;
pub use outcome::{ClusterOutcome, Ending, Outcome};
pub use runs::{Run, Runs, Spread, Spreads};
pub use timeline::{Entry, Tone};

use crate::{
    builder::SetupBuilder,
    input::Remarks,
    world::{LinkedHubs, Stop, World},
};

/// What a simulation found. Moments are whole seconds since 0:00.
#[derive(Debug, Serialize)]
pub struct Report {
    /// Whether every campaign succeeded, and every rollout that no campaign made.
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
    /// How each campaign ended.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub campaigns: Vec<CampaignOutcome>,
    /// The sites that were started, and then did not complete, broke, or got a metric that the scenario calls harm.
    pub harmed: Vec<Name>,
    /// The ClusterGroupUpgrades among them, as the hub last stored them.
    #[serde(skip)]
    pub stored: Vec<Arc<Cgu>>,
    /// The operators' requests that the hub then held, each a whole object. With campaigns, it has those too, and the
    /// ImageBasedGroupUpgrades and ManagedClusters.
    #[serde(skip)]
    pub others: Vec<Value>,
}

impl Report {
    pub(crate) fn new(builder: SetupBuilder, hubs: &LinkedHubs, stop: Stop) -> Report {
        let (top, mut remarks) = (hubs.top(), builder.remarks.clone());
        let (mut rollouts, mut timeline, mut harmed) = (vec![], vec![], vec![]);
        for (hub, world) in [(None, top)].into_iter().chain(hubs.hubs().map(|(name, it)| (Some(name.clone()), it))) {
            let (outcomes, entries) = (outcome::outcomes(&builder, world), timeline::timeline(world.trace()));
            harmed.extend(harm::harmed(&outcomes, world.trace(), &builder.harmed_by_metrics));
            rollouts.extend(outcomes.into_iter().map(|it| Outcome { hub: hub.clone(), ..it }));
            timeline.extend(entries.into_iter().map(|it| Entry { hub: hub.clone(), ..it }));
            remarks.warnings.extend(warnings(world));
        }
        harmed.sort();
        timeline.sort_by_key(|entry| entry.at);
        timeline.retain(|entry| entry.rollout.as_ref().is_none_or(|key| !builder.settled.contains(key)));
        let campaigns: Vec<_> = builder.campaigns.iter().map(|it| CampaignOutcome::new(it, hubs)).collect();
        if !campaigns.is_empty() {
            campaigns::demote_details(&mut timeline, &rollouts);
        }
        let own = || rollouts.iter().filter(|rollout| rollout.campaign.is_none());
        let at = elapsed(top.now().num_seconds());
        if stop == Stop::Limit && campaigns.iter().any(|campaign| campaign.ended_at.is_none()) {
            remarks.notes.push(format!("stopped playing at {at}"));
        } else if stop == Stop::Limit && own().any(|rollout| rollout.ended_at.is_none()) {
            remarks.notes.push(format!("stopped playing at {at}, when every timeout could have run out"));
        }
        let mut endings = own().map(|it| it.ending).chain(campaigns.iter().map(|it| it.ending));
        let stored = |it: &Outcome| {
            let world = it.hub.as_ref().map_or(Some(top), |hub| hubs.hub(hub))?;
            world.cgus().get(&Key::new(it.namespace.clone(), it.name.clone())).cloned()
        };
        let for_campaigns = [Kind::Campaign, Kind::ImageBasedGroupUpgrade, Kind::ManagedCluster];
        let kinds =
            Verb::ALL.map(Kind::Request).into_iter().chain(for_campaigns.into_iter().filter(|_| !campaigns.is_empty()));
        Report {
            succeeded: endings.all(|ending| ending == Ending::Succeeded),
            seed: builder.setup.seed,
            start: builder.setup.zero,
            remarks,
            timeline,
            harmed,
            stored: rollouts.iter().filter(|it| it.kind.is_none()).filter_map(stored).collect(),
            others: kinds.flat_map(|kind| top.list(kind).map(move |object| with_type(kind, object))).collect(),
            rollouts,
            campaigns,
        }
    }
}

/// What a run shows to be amiss in its scenario.
pub(crate) fn warnings(world: &World) -> Vec<String> {
    let mut warnings = Vec::from_iter(plugins::unanswered(world.trace()));
    warnings.extend(steering::refusals(world.trace()));
    warnings
}

fn with_type(kind: Kind, object: &Value) -> Value {
    let mut object = object.clone();
    (object["apiVersion"], object["kind"]) = (kind.resource().api_version().into(), kind.to_string().into());
    object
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
