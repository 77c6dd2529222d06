//! Why a campaign or one of its sites is where it is, and what would move it.

use itertools::Itertools;
use tranche_api::{
    Name, Time,
    campaign::{CampaignStatus, HopResult, HubState, RingPhase, RolloutRecord, StoredCampaign},
    condition::{self, Condition, Truth},
    labels,
};

use super::{Cause, Diagnosis, Explanation, NoSuchSite, Summary, shared_labels::LabelIndex};
use crate::{
    campaign::{CampaignHold, CampaignRollout, Member, Standing, Survey},
    hub::Hub,
    mask::mask,
    rollout::{PROGRESSING, SUCCEEDED},
    text::{rfc3339, some_of},
};

/// The chance of naming a label where the failures follow none.
const RISK: f64 = 0.01;

/// A campaign, with what an operator could read beside it.
pub struct CampaignSummary<'a> {
    /// The campaign.
    pub campaign: &'a StoredCampaign,
    /// Its sites; `None` if it is invalid, other hubs have them, or no ManagedCluster could be read.
    pub survey: Option<Survey<'a>>,
    /// Its ClusterGroupUpgrades that have no verdict yet.
    pub running: Vec<Summary>,
}

/// A site's turn in a rollout that has ended.
pub struct CampaignTry<'a> {
    /// The rollout.
    pub rollout: &'a RolloutRecord,
    /// The site.
    pub site: &'a Name,
    /// How it ended.
    pub result: HopResult,
    /// Why, unless it completed.
    pub cause: &'a str,
}

/// Every turn that a campaign has on record, oldest first.
pub fn tries(status: &CampaignStatus) -> impl Iterator<Item = CampaignTry<'_>> {
    status.rollouts.iter().flat_map(|rollout| {
        rollout.results.iter().flat_map(move |group| {
            group.clusters.iter().map(move |site| CampaignTry {
                rollout,
                site,
                result: group.result,
                cause: &group.cause,
            })
        })
    })
}

impl<'a> CampaignSummary<'a> {
    /// `hub` has what could be read of its clusters, its rollouts and the requests.
    pub fn of(campaign: &'a StoredCampaign, hub: &'a Hub, now: Time) -> CampaignSummary<'a> {
        let has_sites = campaign.spec.hubs.is_none() && hub.fleet.all().next().is_some();
        let rollouts = CampaignRollout::all(hub, campaign);
        let running = rollouts.iter().filter_map(CampaignRollout::running);
        CampaignSummary {
            campaign,
            survey: has_sites.then(|| Survey::of(campaign, hub, now).ok()).flatten(),
            running: running.map(|cgu| Summary::with_requests(cgu, &hub.requests, now)).collect(),
        }
    }

    /// The condition that says most of where it stands.
    pub fn condition(&self) -> Option<&'a Condition> {
        let conditions = &self.campaign.status.conditions;
        condition::find(conditions, SUCCEEDED).or(condition::find(conditions, PROGRESSING))
    }

    /// `not started`, `invalid`, `held`, `paused`, `running`, `succeeded` or `failed`.
    pub fn phase(&self) -> &'static str {
        match self.condition() {
            None => "not started",
            Some(it) if it.type_ == SUCCEEDED && it.status == Truth::True => "succeeded",
            Some(it) if it.type_ == SUCCEEDED => "failed",
            Some(it) if it.reason == CampaignHold::Invalid.name() => "invalid",
            Some(it) if it.reason == "Paused" => "paused",
            Some(_) if self.campaign.status.hold.is_some() || self.running.iter().any(Summary::is_held) => "held",
            Some(_) => "running",
        }
    }

    /// Explains the campaign. Suggested commands begin with `program`.
    pub fn explain(&self, program: &str) -> Explanation {
        let (status, key) = (&self.campaign.status, self.campaign.metadata.key());
        let command =
            |verb: &str, rest: &str| format!("{program} {verb} campaign/{} -n {}{rest}", key.name, key.namespace);
        let own = match self.condition() {
            Some(condition) => Cause::new(condition.message.clone(), self.remedy(condition, &command)),
            None => Cause::new(
                "The controller has not taken it up".into(),
                Some("Check that Tranche runs on this hub".into()),
            ),
        };
        let rollouts = self.running.iter().map(|rollout| {
            let remedy = format!("{program} explain {} -n {}", rollout.name, rollout.namespace);
            Cause::new(format!("Rollout {} is {}: {}", rollout.name, rollout.words(), rollout.message), Some(remedy))
        });
        let hubs = status.hubs.iter().map(|hub| match hub.state {
            HubState::Reporting => Cause::new(format!("Hub {} says: {}", hub.name, hub.message), None),
            HubState::NotReady => Cause::new(format!("Hub {} is not ready: {}", hub.name, hub.message), None),
            HubState::Leaving => {
                Cause::new(format!("Hub {} is no longer selected, and is dropping the campaign", hub.name), None)
            }
            HubState::Silent => Cause::new(
                format!("Hub {} is silent, and starts nothing after {}", hub.name, rfc3339(hub.grant.until)),
                Some("Bring it back, or take it out of spec.hubs.selector".into()),
            ),
        });
        let (behind, diagnosis) = self.sites_behind(&command);
        let causes = std::iter::once(own).chain(rollouts).chain(behind).chain(hubs).collect();
        let counts = status.counts;
        let headline =
            format!("Campaign {key}: {}, {} of {} sites succeeded", self.phase(), counts.succeeded, counts.total);
        Explanation { headline, causes, diagnosis }
    }

    fn remedy(&self, condition: &Condition, command: &impl Fn(&str, &str) -> String) -> Option<String> {
        let asking = self.campaign.status.rings.iter().find(|ring| ring.phase == RingPhase::WaitingForApproval);
        match (condition.reason.parse::<CampaignHold>(), self.phase()) {
            (Ok(hold), _) if hold.yields_to_resume() => Some(command("resume", "")),
            (_, "paused") => Some(command("resume", "")),
            (_, "failed") => Some(command("retry", "")),
            _ => asking.map(|ring| command("approve", &format!(" {}", ring.name))),
        }
    }

    /// The sites that are behind or unsound, by cause, and what the failed ones share.
    fn sites_behind(&self, command: &impl Fn(&str, &str) -> String) -> (Vec<Cause>, Diagnosis) {
        let remedy = format!(
            "Mend them and run {}, or leave them out with {}",
            command("retry", ""),
            command("skip", " SITE...")
        );
        let group = |words: &str, cause: &str, count: usize, sites: &[Name]| Cause {
            why: format!("{count} {words}: {cause}"),
            details: vec![some_of(sites)],
            remedy: (words == "left behind").then(|| remedy.clone()),
        };
        let Some(Survey { members, .. }) = &self.survey else {
            let stored = self.campaign.status.stragglers.iter();
            return (
                stored.map(|it| group("left behind", &it.cause, it.count as usize, &it.clusters)).collect(),
                Diagnosis::default(),
            );
        };
        let behind = members.iter().filter_map(|member| {
            let (words, cause) = match &member.standing {
                Standing::Straggler(_, cause) => ("left behind", mask(cause, &member.cluster.name)),
                Standing::Retrying { cause, .. } => ("to be tried again", mask(cause, &member.cluster.name)),
                Standing::Unfit(cause) => ("unfit", cause.clone()),
                Standing::Skipped => ("skipped", "an operator asked for that".into()),
                _ => ("upgraded and unsound", unsoundness(member)?),
            };
            Some(((words, cause), member.cluster.name.clone()))
        });
        let groups = behind.into_group_map().into_iter().sorted_by(|a, b| (b.1.len(), &a.0).cmp(&(a.1.len(), &b.0)));
        let mut causes = groups.map(|((words, cause), sites)| group(words, &cause, sites.len(), &sites)).collect_vec();

        // The version tells only whether a site has been upgraded.
        let is_fit = |key: &str| !key.starts_with("openshiftVersion") && key != labels::CLUSTER_NAME;
        let outcome = |it: &Member| (it.is_failed || it.standing == Standing::Succeeded).then_some(it.is_failed);
        let shared = members.iter().any(|member| member.is_failed).then(|| {
            let index = LabelIndex::new(&members.iter().map(|member| &member.cluster.labels).collect_vec(), is_fit);
            index.search(members.iter().map(outcome).collect(), RISK)
        });
        causes.extend(shared.iter().flat_map(|shared| &shared.slices).map(|slice| Cause::new(slice.to_string(), None)));
        (causes, Diagnosis { shared, ..Diagnosis::default() })
    }

    /// Explains one site: how it stands, and each turn that it has had.
    pub fn explain_site(&self, site: &Name, program: &str) -> Result<Explanation, NoSuchSite> {
        let (spec, status) = (&self.campaign.spec, &self.campaign.status);
        let turns = tries(status).filter(|it| it.site == site).map(|CampaignTry { rollout, result, cause, .. }| {
            let (ended, why) =
                (rollout.ended_at.map(rfc3339).unwrap_or_default(), if cause.is_empty() { "" } else { ": " });
            format!("{ended}  {} to {}: {result:?}{why}{cause}", rollout.name, rollout.version)
        });
        let turns = Some(turns.collect_vec()).filter(|all| !all.is_empty());
        let turns = turns.map(|details| Cause {
            why: "Its turns in the rollouts that have ended".into(),
            details,
            remedy: None,
        });
        let Some(member) = self.survey.as_ref().and_then(|survey| survey.member(site)) else {
            let causes = vec![turns.ok_or_else(|| NoSuchSite(site.clone()))?];
            return Ok(Explanation {
                headline: format!("{site} was in the campaign"),
                causes,
                diagnosis: Diagnosis::default(),
            });
        };
        let ring = &spec.rings[member.ring].name;
        let is_open = status.ring(ring).is_some_and(|ring| ring.phase != RingPhase::Pending);
        let rollout = self.running.iter().find(|rollout| rollout.sites.iter().any(|it| it.name == *site));
        let why = match (&member.standing, rollout) {
            (Standing::BetweenSteps(_), _) => Some("It has been upgraded, and waits for the plan's next step".into()),
            (Standing::Reporting(..), _) => Some("It has completed the hop, and has yet to report its version".into()),
            (Standing::Retrying { from: Some(from), cause, .. }, None) => {
                Some(format!("It is tried again from {} on: {cause}", rfc3339(*from)))
            }
            (Standing::Waiting(_), _) if !is_open => Some(format!("The rings before {ring} have not all passed")),
            (Standing::Waiting(_), None) => Some(format!("It waits for the next rollout of ring {ring}")),
            (standing, _) => standing.cause().map(String::from).or_else(|| unsoundness(member)),
        };
        let rollout = rollout.map(|it| {
            Cause::new(
                format!("Rollout {} has it", it.name),
                Some(format!("{program} explain {} {site} -n {}", it.name, it.namespace)),
            )
        });
        let hop =
            member.standing.hop().map(|hop| format!(", at the hop to {}", spec.hops[hop].version)).unwrap_or_default();
        let causes = why.map(|why| Cause::new(why, None)).into_iter().chain(rollout).chain(turns).collect();
        Ok(Explanation {
            headline: format!("{site}, of ring {ring}: {}{hop}", member.standing.words()),
            causes,
            diagnosis: Diagnosis::default(),
        })
    }
}

fn unsoundness(member: &Member) -> Option<String> {
    let violated = member.violated.map(|policy| format!("it no longer meets {policy}"));
    violated.or_else(|| member.is_unsound().then(|| "it is not available".into()))
}
