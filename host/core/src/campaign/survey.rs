//! Where every cluster of a campaign is: its ring and its standing, and the counts that follow.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;
use tranche_api::{
    FastHash, Name, Time,
    campaign::{CampaignStatus, Counts, HopResult, RolloutRecord, StoredCampaign, Straggling},
    cluster::Cluster,
    labels, version,
};

use super::{
    hops::HopPolicies,
    members::{self, Candidate, Rank},
    reason::HoldCause,
    rollouts::{CampaignRollout, Turn},
    spec::CheckedSpec,
    standing::{Standing, Try},
};
use crate::{campaign_steering::CampaignSteering, hook::Problem, hub::Hub, mask::mask};

/// How many causes the status lists stragglers under.
const MOST_CAUSES: usize = 20;
/// How many names it lists under each.
const MOST_NAMES: usize = 100;

/// A cluster of a campaign.
#[derive(Clone, Debug)]
pub struct Member<'a> {
    /// The cluster.
    pub cluster: &'a Cluster,
    /// The place of its ring in the spec.
    pub ring: usize,
    /// How it stands.
    pub standing: Standing,
    /// The policy that it violates, though it has succeeded.
    pub violated: Option<&'a Name>,
    /// Whether it counts against its ring's budget.
    pub is_failed: bool,
    pub(super) place: Option<Place>,
}

/// A cluster's place in a rollout that has not ended.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Place {
    /// Which of [`Survey::rollouts`] that is.
    pub rollout: usize,
    pub has_had_turn: bool,
}

/// Every cluster of a campaign on one hub.
pub struct Survey<'a> {
    /// The clusters, by name.
    pub members: Vec<Member<'a>>,
    /// The counts of each ring.
    pub counts: Vec<Counts>,
    /// The rollouts that have not ended.
    pub rollouts: Vec<CampaignRollout<'a>>,
    /// For each of them, the clusters that it has started or given up.
    pub(super) turns: Vec<HashMap<Name, Turn, FastHash>>,
    /// The clusters of each ring that goes by count or share.
    pub(super) chosen: Vec<Vec<Name>>,
    pub(super) skipped: HashSet<Name, FastHash>,
    pub(super) overlap: Option<HoldCause>,
}

/// What the rollouts say of one cluster.
#[derive(Default)]
struct History<'a> {
    tries: Vec<Try<'a>>,
    ring: Option<usize>,
    /// Its standing, if a rollout has begun with it and not finished.
    under_way: Option<Standing>,
    place: Option<Place>,
    is_skipped: bool,
}

impl<'a> Survey<'a> {
    /// That of a campaign as it is stored, or as it would begin. Without the hub's policies, no cluster violates any.
    pub fn of(campaign: &StoredCampaign, hub: &'a Hub, now: Time) -> Result<Survey<'a>, Vec<Problem>> {
        Ok(Survey::new(campaign, &CheckedSpec::of(campaign)?, &campaign.status, hub, now))
    }

    pub(super) fn new(
        campaign: &StoredCampaign,
        spec: &CheckedSpec,
        status: &CampaignStatus,
        hub: &'a Hub,
        now: Time,
    ) -> Survey<'a> {
        let has_ended = |name: &Name| status.rollouts.iter().any(|it| it.name == *name && it.ended_at.is_some());
        let mut rollouts = CampaignRollout::all(hub, campaign);
        rollouts.retain(|rollout| !has_ended(&rollout.metadata.name));
        let turns = rollouts.iter().map(CampaignRollout::turns).collect_vec();
        let steering = CampaignSteering::of(campaign, status.attempt(), &hub.requests);
        let skipped: HashSet<Name, FastHash> = steering.skipped().cloned().collect();
        let histories = histories(spec, status, &rollouts, &turns);

        let no_history = History::default();
        let policies = spec.hops.last().map(|hop| HopPolicies::of(hub, hop));
        let (mut members, mut candidates) = (vec![], vec![]);
        for cluster in hub.fleet.all() {
            let history = histories.get(&cluster.name).unwrap_or(&no_history);
            // One that is in flight keeps its slot, and so must be counted, even if it has left the selector.
            if history.under_way.is_none() && !spec.selector.matches(&cluster.labels) {
                continue;
            }
            let resting = Standing::of(spec, cluster, &history.tries, now);
            let is_failed = matches!(resting, Standing::Straggler(..) | Standing::Retrying { has_failed: true, .. });
            let checked = policies.as_ref().filter(|_| resting == Standing::Succeeded && has_version(cluster, spec));
            let violated = checked.and_then(|policies| policies.violated_by(&cluster.name, now));
            let standing = match (history.under_way.clone(), resting) {
                (Some(under_way), _) => under_way,
                (None, Standing::Ahead) => Standing::Ahead,
                (None, Standing::Succeeded) if !cluster.is_down && violated.is_none() => Standing::Succeeded,
                _ if history.is_skipped || skipped.contains(&cluster.name) => Standing::Skipped,
                (None, resting) => resting,
            };
            let rank = matches!(standing, Standing::Waiting(_) | Standing::Retrying { .. })
                .then(|| Rank { has_version: has_version(cluster, spec), is_down: cluster.is_down });
            let violated = violated.filter(|_| standing == Standing::Succeeded);
            candidates.push(Candidate { cluster, ring: history.ring, rank });
            let is_failed = is_failed && standing != Standing::Skipped;
            members.push(Member { cluster, ring: 0, standing, violated, is_failed, place: history.place });
        }
        let fleet = members.iter().filter(|it| !matches!(it.standing, Standing::Ahead | Standing::Unfit(_))).count();
        let membership = members::assign(spec, status, &mut candidates, fleet as u32);

        let (chosen, among): (_, Vec<_>) = membership.chosen.into_iter().unzip();
        let mut counts = among.into_iter().map(|candidates| Counts { candidates, ..Counts::default() }).collect_vec();
        for (member, candidate) in members.iter_mut().zip(candidates) {
            member.ring = candidate.ring.unwrap_or(spec.rings.len() - 1);
            member.add_to(&mut counts[member.ring], now);
        }
        for rollout in &rollouts {
            let Some(ring) = spec.ring_named(&rollout.label(labels::RING)) else { continue };
            counts[ring].held_rollouts += u32::from(rollout.is_held());
            counts[ring].unapproved_rollouts += u32::from(rollout.awaits_approval());
        }
        Survey { members, counts, rollouts, turns, chosen, skipped, overlap: membership.overlap }
    }

    /// The cluster of that name.
    pub fn member(&self, name: &str) -> Option<&Member<'a>> {
        self.members.get(self.members.binary_search_by(|member| member.cluster.name.as_str().cmp(name)).ok()?)
    }

    /// The clusters that the campaign has given up on or cannot take, by cause, the commonest first.
    pub(super) fn stragglers(&self) -> Vec<Straggling> {
        let behind =
            self.members.iter().filter(|it| matches!(it.standing, Standing::Straggler(..) | Standing::Unfit(_)));
        let with_cause = behind.filter_map(|member| {
            let (name, cause) = (&member.cluster.name, member.standing.cause()?);
            // The others' causes are masked once their rollouts have ended.
            Some((if member.place.is_some() { mask(cause, name) } else { cause.to_owned() }, name.clone()))
        });
        let groups = with_cause.into_group_map().into_iter().map(|(cause, mut clusters)| {
            let count = clusters.len() as u32;
            clusters.truncate(MOST_NAMES);
            Straggling { cause, count, clusters }
        });
        groups.sorted_by(|a, b| (b.count, &a.cause).cmp(&(a.count, &b.cause))).take(MOST_CAUSES).collect()
    }
}

impl Member<'_> {
    /// Whether it has succeeded, and is now unavailable or non-compliant.
    pub fn is_unsound(&self) -> bool {
        self.standing == Standing::Succeeded && (self.cluster.is_down || self.violated.is_some())
    }

    fn add_to(&self, counts: &mut Counts, now: Time) {
        *match self.standing {
            Standing::Waiting(_) | Standing::BetweenSteps(_) | Standing::Reporting(..) => &mut counts.waiting,
            Standing::InFlight(_) => &mut counts.in_flight,
            Standing::Retrying { .. } => &mut counts.retrying,
            Standing::Straggler(..) => &mut counts.stragglers,
            Standing::Succeeded => &mut counts.succeeded,
            Standing::Ahead => &mut counts.ahead,
            Standing::Unfit(_) => &mut counts.unfit,
            Standing::Skipped => &mut counts.skipped,
        } += 1;
        counts.total += u32::from(self.standing.hop().is_some() || self.standing == Standing::Succeeded);
        counts.unsound += u32::from(self.is_unsound());
        counts.relapsed += u32::from(self.violated.is_some());
        counts.failed += u32::from(self.is_failed);
        counts.due +=
            u32::from(matches!(self.standing, Standing::InFlight(_)) || self.standing.ready_for(now).is_some());
    }
}

/// Whether a cluster has just the last hop's version. That hop's policies say nothing of a later one.
fn has_version(cluster: &Cluster, spec: &CheckedSpec) -> bool {
    spec.hops
        .last()
        .is_some_and(|hop| cluster.version.as_deref().and_then(version::parse).as_ref() == Some(&hop.version))
}

fn histories<'h>(
    spec: &CheckedSpec,
    status: &'h CampaignStatus,
    rollouts: &'h [CampaignRollout],
    turns: &'h [HashMap<Name, Turn, FastHash>],
) -> HashMap<&'h Name, History<'h>, FastHash> {
    let mut all = HashMap::<&Name, History, FastHash>::default();
    let is_current = |digest: &Name| status.observed.hops.contains(digest);
    for record in &status.rollouts {
        let RolloutRecord { ended_at, tries_reset: is_reset, .. } = **record;
        let (ring, hop, is_current) =
            (spec.ring_named(&record.ring), spec.hop_to(&record.version), is_current(&record.digest));
        for group in &record.results {
            let (result, cause) = (group.result, group.cause.as_str());
            for cluster in &group.clusters {
                let ended = hop.map(|hop| Try { hop, result, cause, ended_at, is_current, is_reset });
                all.entry(cluster).or_default().add(ring, result, ended, record.attempt == status.attempt());
            }
        }
    }
    for (place, (rollout, turns)) in rollouts.iter().zip(turns).enumerate() {
        let (ring, hop) = (spec.ring_named(&rollout.label(labels::RING)), spec.hop_to(&rollout.label(labels::HOP)));
        let is_current = is_current(&rollout.label(labels::HOP_DIGEST));
        rollout.clusters.iter().for_each(|cluster| {
            all.entry(cluster).or_default().place = Some(Place { rollout: place, has_had_turn: false })
        });
        for (cluster, turn) in turns {
            let history = all.entry(cluster).or_default();
            history.place = Some(Place { rollout: place, has_had_turn: true });
            match turn {
                Turn::InFlight | Turn::BetweenSteps => {
                    let standing = if *turn == Turn::InFlight { Standing::InFlight } else { Standing::BetweenSteps };
                    // A hop that has been taken out of the spec has no place.
                    (history.under_way, history.ring) = (Some(standing(hop.unwrap_or(0))), history.ring.or(ring));
                }
                Turn::Ended(result, cause) => {
                    let ended =
                        hop.map(|hop| Try { hop, result: *result, cause, ended_at: None, is_current, is_reset: false });
                    history.add(ring, *result, ended, true);
                }
            }
        }
    }
    all
}

impl<'a> History<'a> {
    fn add(&mut self, ring: Option<usize>, result: HopResult, ended: Option<Try<'a>>, is_of_this_attempt: bool) {
        self.tries.extend(ended);
        self.is_skipped = result == HopResult::Skipped && is_of_this_attempt;
        self.ring = self.ring.or(ring.filter(|_| matches!(result, HopResult::Completed | HopResult::Failed)));
    }
}
