//! How each campaign ended. It is read from the campaign's status, which outlasts the rollouts.

use std::collections::HashSet;

use itertools::Itertools;
use serde::Serialize;
use tranche_api::{
    Key, Kind, Name, Time,
    campaign::{CampaignStatus, Counts, HubState, RingPhase, StoredCampaign, Straggling},
    condition::{self, Truth},
};
use tranche_core::{
    campaign::COPY_SUFFIX,
    rollout::{PROGRESSING, SUCCEEDED},
};

use super::{Ending, Entry, Outcome, Tone, leading_field, timeline::Importance};
use crate::{
    builder::campaigns::Campaign,
    world::{LinkedHubs, TraceEvent, World},
};

/// How many names are kept under each cause, as in a campaign's status.
const LISTED: usize = 100;

/// How a campaign ended. Moments are whole seconds since 0:00, and less than 0 for what a real hub saw before.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct CampaignOutcome {
    /// Its namespace.
    pub namespace: Name,
    /// Its name.
    pub name: Name,
    /// How far it came.
    #[serde(rename = "outcome")]
    pub ending: Ending,
    /// The reason of its condition `Progressing`.
    pub reason: Name,
    /// That condition's message.
    pub message: String,
    /// If it is invalid, the file and line of the first field at fault.
    pub source: Option<String>,
    /// When its first ring was opened.
    pub started_at: Option<i64>,
    /// When it ended, or was deleted.
    pub ended_at: Option<i64>,
    /// How its sites stand.
    pub counts: Counts,
    /// Each ring.
    pub rings: Vec<RingOutcome>,
    /// Each hub, if it spans hubs.
    pub hubs: Vec<HubOutcome>,
    /// The sites that it has given up on or cannot take, by cause, over all hubs.
    pub stragglers: Vec<Straggling>,
}

/// How far a ring came.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[allow(missing_docs, reason = "each is the field of that name in the ring's status")]
pub struct RingOutcome {
    pub name: Name,
    pub phase: RingPhase,
    pub started_at: Option<i64>,
    pub sound_since: Option<i64>,
    pub passed_at: Option<i64>,
    pub counts: Counts,
}

/// How far a hub came, as the top hub last heard.
#[derive(Debug, Serialize)]
#[allow(missing_docs)]
pub struct HubOutcome {
    pub name: Name,
    pub state: HubState,
    pub counts: Counts,
}

/// The campaigns that upgrade sites for one of the input, each with its hub's name and its world: itself, or its copies.
pub(crate) fn parts<'a>(key: &Key, hubs: &'a LinkedHubs) -> Vec<(Option<&'a Name>, &'a World, &'a StoredCampaign)> {
    let copy = Key::new(key.namespace.clone(), format!("{}{COPY_SUFFIX}", key.name));
    let own = hubs.top().campaign(key).filter(|it| it.spec.hubs.is_none()).map(|it| (None, hubs.top(), it));
    own.into_iter().chain(hubs.hubs().filter_map(|(name, it)| Some((Some(name), it, it.campaign(&copy)?)))).collect()
}

impl CampaignOutcome {
    pub(crate) fn new(Campaign { key, place, .. }: &Campaign, hubs: &LinkedHubs) -> CampaignOutcome {
        let (top, none) = (hubs.top(), CampaignStatus::default());
        let status = top.campaign(key).map_or(&none, |campaign| &campaign.status);
        let since_zero = |time: Option<Time>| time.map(|time| (time - top.zero()).num_seconds());
        let gone = TraceEvent::Gone { kind: Kind::Campaign, key: key.clone() };
        let deleted = top.campaign(key).is_none().then(|| top.trace().iter().rfind(|it| it.what == gone)).flatten();
        let ending = match condition::find(&status.conditions, SUCCEEDED) {
            Some(verdict) if verdict.status == Truth::True => Ending::Succeeded,
            Some(_) => Ending::Failed,
            None if deleted.is_some() => Ending::Deleted,
            None if status.started_at.is_some() => Ending::Unfinished,
            None => Ending::NotStarted,
        };
        let progress = condition::find(&status.conditions, PROGRESSING);
        let (reason, message) = progress.map(|it| (it.reason.clone(), it.message.clone())).unwrap_or_default();
        let rings = status.rings.iter().map(|ring| RingOutcome {
            name: ring.name.clone(),
            phase: ring.phase,
            started_at: since_zero(ring.started_at),
            sound_since: since_zero(ring.sound_since),
            passed_at: since_zero(ring.passed_at),
            counts: ring.counts,
        });
        let of_hubs = status.hubs.iter().map(|hub| HubOutcome {
            name: hub.name.clone(),
            state: hub.state,
            counts: hub.rings.iter().map(|ring| ring.counts).sum(),
        });
        CampaignOutcome {
            namespace: key.namespace.clone(),
            name: key.name.clone(),
            ending,
            source: (reason == "Invalid").then(|| place.line_of(leading_field(&message))),
            reason,
            message,
            started_at: since_zero(status.started_at),
            ended_at: since_zero(status.completed_at).or(deleted.map(|gone| gone.at.num_seconds())),
            counts: status.counts,
            rings: rings.collect(),
            hubs: of_hubs.collect(),
            stragglers: stragglers(parts(key, hubs).into_iter().flat_map(|(.., it)| &it.status.stragglers)),
        }
    }
}

fn stragglers<'a>(all: impl Iterator<Item = &'a Straggling>) -> Vec<Straggling> {
    let merged = all.into_group_map_by(|group| &group.cause).into_iter().map(|(cause, groups)| Straggling {
        cause: cause.clone(),
        count: groups.iter().map(|group| group.count).sum(),
        clusters: groups.iter().flat_map(|group| &group.clusters).sorted().take(LISTED).cloned().collect(),
    });
    merged.sorted_by(|a, b| (b.count, &a.cause).cmp(&(a.count, &b.cause))).collect()
}

/// Leaves to `--verbose` what happens to single sites and within a campaign's rollouts, of which there is weeks' worth.
pub(super) fn demote_details(timeline: &mut [Entry], rollouts: &[Outcome]) {
    let own = rollouts.iter().filter(|rollout| rollout.campaign.is_none());
    let own: HashSet<String> = own.map(|it| format!("{}/{}", it.namespace, it.name)).collect();
    for entry in timeline {
        let stays = match entry.event {
            _ if entry.rollout.as_ref().is_some_and(|key| own.contains(key)) => true,
            "held" | "released" | "plugin-status" => true,
            _ if entry.hub.is_some() => false,
            "campaign" | "ring" | "hub" | "command" | "refused" | "reapplied" => true,
            "edit" => entry.clusters.is_empty(),
            "gone" => entry.text.starts_with("Campaign "),
            // A rollout's ending.
            "condition" => matches!(entry.tone, Tone::Good | Tone::Bad),
            _ => false,
        };
        if !stays {
            entry.importance = Importance::Detail;
        }
    }
}
