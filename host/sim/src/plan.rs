//! A campaign's calendar, found by playing it. Serialised, a [`Plan`] is the output of `tranche plan -o json`.

mod calendar;
mod deadline;

use std::{panic::resume_unwind, thread};

use chrono::TimeDelta;
use itertools::Itertools;
use serde::Serialize;
use tranche_api::{
    Key, Kind, Name, Time,
    campaign::{Counts, Straggling},
    steering::Verb,
};

pub use calendar::{Calendar, Night, Upgrades};
pub use deadline::{Deadline, End, Remedy};

use crate::{
    Error,
    builder::{MAX_RUN, SetupBuilder, hubs::HubSetups, key_of},
    input::{Input, InputError, Remarks},
    report::{CampaignOutcome, Ending},
    scenario::Scenario,
    world::{LinkedHubs, Plugins, Setup, WorldError},
};

/// How long an approval takes in the likely and in the late run.
const APPROVALS: [TimeDelta; 2] = [TimeDelta::minutes(1), TimeDelta::days(1)];
/// Past this many sites, they finish on marks this far apart. The engine looks at a whole rollout whenever one does.
const ROUNDING: (usize, TimeDelta) = (1000, TimeDelta::minutes(5));
/// The labels that a calendar goes by if none is asked for: the first that some site has.
const REGIONS: [&str; 2] = ["region", "topology.kubernetes.io/region"];

/// What is asked of a plan.
#[derive(Default)]
pub struct Question {
    /// The label by whose values each night's sites are counted.
    pub label: Option<Name>,
    /// When the campaign should have ended.
    pub by: Option<Time>,
}

/// What a campaign would do, and when.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Plan {
    /// The campaign's namespace.
    pub namespace: Name,
    /// Its name.
    pub name: Name,
    /// The version of each hop.
    pub hops: Vec<Name>,
    /// What decided all that was left to chance.
    pub seed: u64,
    /// When the plan begins.
    pub start: Time,
    /// How the input was taken, and what is assumed.
    #[serde(flatten)]
    pub remarks: Remarks,
    /// When it ends if each site takes a time drawn from its range, and approvals come at once; `None` if it does not.
    pub likely_end: Option<Time>,
    /// The same if each site takes the longest time of its range, and each approval a day. It is never the earlier one.
    pub late_end: Option<Time>,
    /// Why it does not end in that case, if it does in the likely one.
    pub late_obstacle: Option<String>,
    /// How far it comes. This and all that follows are of the likely run.
    #[serde(rename = "outcome")]
    pub ending: Ending,
    /// The reason of its last condition `Progressing`.
    pub reason: Name,
    /// That condition's message.
    pub message: String,
    /// If it is invalid, the file and line of the first field at fault.
    pub source: Option<String>,
    /// How its sites stand at the end.
    pub counts: Counts,
    /// Each ring.
    pub rings: Vec<RingPlan>,
    /// Each night.
    #[serde(flatten)]
    pub calendar: Calendar,
    /// The sites that it leaves behind, by cause.
    pub stragglers: Vec<Straggling>,
    /// Whether it ends in time, if a time was given.
    pub by: Option<Deadline>,
}

/// When a ring goes.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RingPlan {
    /// Its name.
    pub name: Name,
    /// How many sites it has to upgrade.
    pub sites: u32,
    /// How many of them at once.
    pub max_concurrency: Option<u32>,
    /// Whether it waits for an approval.
    pub approval: bool,
    /// When it may begin.
    pub opens_at: Option<Time>,
    /// When its soak begins.
    pub soaks_from: Option<Time>,
    /// When the next ring may begin.
    pub passes_at: Option<Time>,
}

impl Plan {
    /// Whether the campaign is likely to end, and by the time that was given.
    pub fn is_met(&self) -> bool {
        self.likely_end.is_some() && self.by.as_ref().is_none_or(|by| by.likely)
    }
}

/// Plays the input's one campaign twice, side by side, and more often to meet a deadline. It blocks.
pub fn plan(input: &Input, scenario: &Scenario, question: &Question) -> Result<Plan, Error> {
    let key = only_campaign(input)?;
    let plugins = Plugins::new()?;
    let mut builder = SetupBuilder::new(input, scenario, &plugins)?;
    if input.live.is_some() {
        builder.monitor_plugins();
    }
    if let Some(by) = question.by.filter(|by| !(TimeDelta::zero()..=MAX_RUN).contains(&(*by - builder.setup.zero))) {
        let message = format!("{by} is not within a year of the plan's start, {}", builder.setup.zero);
        return Err(Error::Input(InputError::new("--by", message).into()));
    }
    let label = choose_label(question.label.as_ref(), &builder).map_err(|fault| Error::Input(fault.into()))?;
    if builder.clusters.len() > ROUNDING.0 {
        let Setup { site, sites, .. } = &mut builder.setup;
        sites.values_mut().chain([site]).for_each(|site| site.rounds_to = ROUNDING.1);
    }
    let mut setups = builder.take_hubs();
    if lift_pauses(&mut setups, &key) {
        builder.note(format!("{key} is taken to be resumed at the start"));
    }
    builder.note("every approval is taken to be given: at once, and for the late end after a day".into());
    let player = Player { setups, plugins, key };

    let (likely, late) = thread::scope(|scope| {
        let late = scope.spawn(|| player.play(End::Late, None, MAX_RUN).map(|hubs| player.verdict(&hubs)));
        (player.play(End::Likely, None, MAX_RUN), late.join().unwrap_or_else(|panic| resume_unwind(panic)))
    });
    let (hubs, late) = likely.and_then(|likely| Ok((likely, late?))).map_err(|error| builder.locate(error))?;
    let (campaign, zero) = (&builder.campaigns[0], builder.setup.zero);
    let outcome = CampaignOutcome::new(campaign, &hubs);
    let calendar = Calendar::new(&builder, campaign, &hubs, label);
    let likely_end = player.verdict(&hubs).ok();
    let mut remarks = builder.remarks.clone();
    remarks.warnings.extend(hubs.worlds().iter().flat_map(crate::report::warnings).unique());
    drop(hubs);

    let late_end = likely_end.and_then(|likely| Some(likely.max(*late.as_ref().ok()?)));
    let by = question.by.map(|by| Deadline::new(by, [likely_end, late_end], campaign, &outcome.counts, &player));
    let time = |seconds: Option<i64>| seconds.map(|seconds| zero + TimeDelta::seconds(seconds));
    let (spec, last) = (&campaign.spec, campaign.spec.rings.len().saturating_sub(1));
    let rings = spec.rings.iter().zip(&outcome.rings).enumerate().map(|(place, (ring, came))| RingPlan {
        name: ring.name.clone(),
        sites: came.counts.total,
        max_concurrency: ring.strategy.max_concurrency.or(spec.strategy.max_concurrency),
        approval: place < last && ring.promotion.approval.or(spec.promotion.approval) == Some(true),
        opens_at: time(came.started_at),
        soaks_from: time(came.sound_since.filter(|_| place < last)),
        passes_at: time(came.passed_at),
    });
    Ok(Plan {
        hops: spec.hops.iter().map(|hop| hop.version.clone()).collect(),
        seed: builder.setup.seed,
        start: zero,
        remarks,
        likely_end,
        late_end,
        late_obstacle: late.err().filter(|_| likely_end.is_some()),
        rings: rings.collect(),
        calendar,
        by: by.transpose()?,
        namespace: outcome.namespace,
        name: outcome.name,
        ending: outcome.ending,
        reason: outcome.reason,
        message: outcome.message,
        source: outcome.source,
        counts: outcome.counts,
        stragglers: outcome.stragglers,
    })
}

fn only_campaign(input: &Input) -> Result<Key, Error> {
    let keys = input.all(Kind::Campaign).map(|campaign| &campaign.key).collect_vec();
    let fault = match keys[..] {
        [only] => return Ok(only.clone()),
        [] => InputError::new("nothing to plan", "the input has no Campaign"),
        _ => InputError::new(
            "the input",
            format!("has the campaigns {}: give one, or name the hub's with --campaign", keys.iter().join(" and ")),
        ),
    };
    Err(Error::Input(crate::input::InputErrors(input.skipped.iter().cloned().chain([fault]).collect())))
}

fn choose_label(asked: Option<&Name>, builder: &SetupBuilder) -> Result<Option<Name>, InputError> {
    let is_known = |key: &str| builder.clusters.values().any(|site| site.labels.contains_key(key));
    match asked {
        Some(key) if !is_known(key) => Err(InputError::new("--label", format!("no cluster has the label {key}"))),
        Some(key) => Ok(Some(key.clone())),
        None => Ok(REGIONS.into_iter().find(|key| is_known(key)).map(Name::new)),
    }
}

/// Leaves out the pauses of a campaign, under which it would have no calendar. Returns whether one still applied.
fn lift_pauses(setups: &mut HubSetups, campaign: &Key) -> bool {
    let is_about_it = |it: &serde_json::Value| {
        key_of(it).namespace == campaign.namespace && it["spec"]["campaign"] == campaign.name.as_str()
    };
    let objects = &mut setups.top.objects;
    let of_verb = |verb| objects.iter().filter(move |(kind, it)| *kind == Kind::Request(verb) && is_about_it(it));
    let lifted = of_verb(Verb::Resume).flat_map(|(_, it)| tranche_api::items(&it["spec"]["lifts"])).collect_vec();
    let is_paused = of_verb(Verb::Pause).any(|(_, it)| !lifted.contains(&&it["metadata"]["name"]));
    objects.retain(|(kind, it)| *kind != Kind::Request(Verb::Pause) || !is_about_it(it));
    is_paused
}

/// Plays one campaign, as often as is needed.
struct Player {
    setups: HubSetups,
    plugins: Plugins,
    key: Key,
}

impl Player {
    /// Plays up to the campaign's end or the limit, with this concurrency in place of the spec's.
    fn play(&self, end: End, concurrency: Option<u32>, limit: TimeDelta) -> Result<LinkedHubs, WorldError> {
        let mut setups = self.setups.clone();
        for setup in setups.all_mut() {
            setup.approves_after = Some(APPROVALS[usize::from(end == End::Late)]);
            for site in setup.sites.values_mut().chain([&mut setup.site]).filter(|_| end == End::Late) {
                let ranges = [&mut site.takes, &mut site.pre_caching.takes].into_iter();
                ranges.chain(site.policy_takes.values_mut()).for_each(|range| *range = *range.end()..=*range.end());
            }
        }
        let campaigns = setups.top.objects.iter_mut().filter(|(kind, _)| *kind == Kind::Campaign);
        campaigns.zip(concurrency).for_each(|((_, it), most)| deadline::set_concurrency(&mut it["spec"], most));
        let (hubs, _) = setups.play(self.plugins.clone(), limit, |hubs| self.verdict(hubs).is_ok())?;
        Ok(hubs)
    }

    /// When the campaign has ended, or else what it says.
    fn verdict(&self, hubs: &LinkedHubs) -> Result<Time, String> {
        let status = &hubs.top().campaign(&self.key).ok_or("The campaign is deleted")?.status;
        status.completed_at.ok_or_else(|| status.conditions.last().map(|it| it.message.clone()).unwrap_or_default())
    }
}
