//! Reads the rollouts that a campaign has made, of either kind, and what they say of each cluster.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;
use tranche_api::{
    FastHash, Key, Kind, Meta, Name, Time,
    campaign::{HopResult, StoredCampaign, campaign_of},
    cgu::{Cgu, IntOrString, PluginUse},
    condition::{self, Condition},
    ibgu::{Action, Ibgu},
    labels,
};

use crate::{
    campaign_steering::is_upgrading_step,
    hub::Hub,
    ibgu,
    operator::{leading_condition, refusal},
    rollout::{self, HoldReason, PROGRESSING, SUCCEEDED, Site, SiteStatus, awaited_stages},
    steering::{Requests, Steering},
};

/// Where a cluster is in a rollout that has started it. One that waits for its turn has none.
#[derive(Clone, Debug, PartialEq)]
pub enum Turn {
    InFlight,
    /// It has been upgraded, and waits for a later step of an image-based plan.
    BetweenSteps,
    /// With the cause, unless it completed.
    Ended(HopResult, String),
}

/// A ClusterGroupUpgrade or an ImageBasedGroupUpgrade of a campaign.
pub struct CampaignRollout<'a> {
    /// Its kind.
    pub kind: Kind,
    /// Its metadata.
    pub metadata: &'a Meta,
    /// Its clusters.
    pub(super) clusters: &'a [Name],
    /// The plugins that it upgrades with.
    pub(super) plugins: &'a [PluginUse],
    /// Itself, or the steps that it has made.
    cgus: Vec<(&'a [Action], &'a Cgu)>,
    ibgu: Option<&'a Ibgu>,
}

/// What a campaign acts on at once if it changes in a ClusterGroupUpgrade. Other changes can wait.
#[derive(Clone, Debug, PartialEq)]
pub struct Signals {
    has_ended: bool,
    is_refused: bool,
    held_since: Option<Time>,
    stages: Vec<(Name, Time)>,
    failures: u32,
}

impl Signals {
    /// Those of a rollout as it is now.
    pub fn of(cgu: &Cgu) -> Signals {
        let (status, failed) = (&cgu.status, [SiteStatus::Failed, SiteStatus::TimedOut]);
        Signals {
            has_ended: has_finished(cgu) || cgu.metadata.deletion_timestamp.is_some(),
            is_refused: refusal(&status.conditions).is_some(),
            held_since: status.tranche.hold.as_ref().map(|hold| hold.since),
            stages: awaited_stages(&status.conditions),
            failures: failed.iter().filter_map(|it| status.tranche.counts.get(it.name())).sum(),
        }
    }
}

/// Whether a rollout has its verdict, and has withdrawn.
fn has_finished(cgu: &Cgu) -> bool {
    verdict(cgu).is_some() && cgu.status.status.as_ref().is_some_and(|progress| progress.completed_at.is_some())
}

fn verdict(cgu: &Cgu) -> Option<&Condition> {
    condition::find(&cgu.status.conditions, SUCCEEDED)
}

impl<'a> CampaignRollout<'a> {
    /// A campaign's rollouts, oldest first. One with no owner counts only if it is on record or was restored from a backup.
    pub fn all(hub: &'a Hub, campaign: &StoredCampaign) -> Vec<CampaignRollout<'a>> {
        let key = Some(campaign.metadata.key());
        let is_known = |it: &Meta| {
            it.labels.contains_key(labels::RESTORE_NAME)
                || campaign.status.rollouts.iter().any(|record| record.name == it.name)
        };
        let is_own = |it: &Meta| {
            campaign_of(it) == key && it.owner().map_or_else(|| is_known(it), |uid| *uid == campaign.metadata.uid)
        };
        let cgus = hub.cgus.values().filter(|cgu| is_own(&cgu.metadata) && !rollout::is_plan_step(cgu));
        let cgus = cgus.map(|cgu| CampaignRollout {
            kind: Kind::ClusterGroupUpgrade,
            metadata: &cgu.metadata,
            clusters: &cgu.spec.clusters,
            plugins: &cgu.spec.plugins,
            cgus: vec![(&[], cgu)],
            ibgu: None,
        });
        let ibgus = hub.ibgus.values().filter(|ibgu| is_own(&ibgu.metadata)).map(|ibgu| {
            let upgrade = ibgu.spec.plan.iter().find(|step| step.actions.contains(&Action::Upgrade));
            CampaignRollout {
                kind: Kind::ImageBasedGroupUpgrade,
                metadata: &ibgu.metadata,
                clusters: ibgu.spec.clusters.as_deref().unwrap_or_default(),
                plugins: upgrade.map_or(&[], |step| &step.plugins),
                cgus: ibgu::step_rollouts(hub, ibgu),
                ibgu: Some(ibgu),
            }
        });
        cgus.chain(ibgus).sorted_by_key(|it| (it.metadata.creation_timestamp, it.metadata.name.clone())).collect()
    }

    /// Its namespace and name.
    pub fn key(&self) -> Key {
        self.metadata.key()
    }

    /// The value of one of the labels that its campaign gave it.
    pub fn label(&self, key: &str) -> Name {
        self.metadata.labels.get(key).cloned().unwrap_or_default()
    }

    pub(super) fn is_retry(&self) -> bool {
        self.metadata.labels.contains_key(labels::RETRY)
    }

    pub(super) fn has_policies(&self) -> bool {
        self.cgus.iter().any(|(_, cgu)| !cgu.spec.managed_policies.is_empty())
    }

    pub(super) fn is_deleted(&self) -> bool {
        self.metadata.deletion_timestamp.is_some()
    }

    /// Its ClusterGroupUpgrade that has no verdict yet.
    pub fn running(&self) -> Option<&'a Cgu> {
        self.cgus.iter().map(|(_, cgu)| *cgu).find(|cgu| verdict(cgu).is_none())
    }

    /// The reason that it has ended with, if it has.
    pub(super) fn ending(&self) -> Option<Name> {
        let last = self.cgus.last().map(|(_, cgu)| *cgu).filter(|cgu| has_finished(cgu));
        let reason = last.and_then(verdict).map(|verdict| verdict.reason.clone());
        match self.ibgu.map(|ibgu| &ibgu.status.tranche) {
            _ if self.is_deleted() => Some("Deleted".into()),
            None => reason,
            Some(plan) if !plan.verdict.is_empty() => Some(plan.verdict.clone()),
            // A cancel holds the plan for good. Once that has recorded the step's end, it has tidied the clusters.
            Some(plan) => reason.filter(|it| it == "Cancelled" && plan.steps.iter().all(|step| step != "InProgress")),
        }
    }

    /// What it says of where it stands.
    pub(super) fn message(&self) -> &'a str {
        let own = self.ibgu.filter(|_| self.running().is_none()).and_then(|ibgu| ibgu.status.conditions.last());
        let step = self.cgus.last().and_then(|(_, cgu)| leading_condition(&cgu.status.conditions));
        own.or(step).map_or("", |condition| condition.message.trim_end().trim_end_matches('.'))
    }

    /// Whether it holds, for another cause than a freeze.
    pub(super) fn is_held(&self) -> bool {
        let hold = self.running().and_then(|cgu| cgu.status.tranche.hold.as_ref());
        hold.is_some_and(|hold| hold.reason != HoldReason::Frozen.name())
    }

    pub(super) fn awaits_approval(&self) -> bool {
        self.running().is_some_and(|cgu| !awaited_stages(&cgu.status.conditions).is_empty())
    }

    /// Whether it waits for a person's word, which a rollout that took its place would know nothing of.
    pub(super) fn needs_a_person(&self, requests: &Requests) -> bool {
        let is_paused = |cgu: &Cgu| !cgu.spec.enable || Steering::of(cgu, 1, requests).pauses().next().is_some();
        self.is_held() || self.awaits_approval() || self.running().is_some_and(is_paused)
    }

    /// Since when something has kept all of its clusters from starting, with none in flight.
    pub(super) fn idle_since(&self) -> Option<Time> {
        let cgu = self.running().filter(|cgu| is_upgrading_step(cgu))?;
        let (record, progressing) = (&cgu.status.tranche, condition::find(&cgu.status.conditions, PROGRESSING));
        let is_paused_before_start = record.start.is_none() && progressing.is_some_and(|it| it.reason == "Paused");
        record.clock.stopped_at.or(cgu.metadata.creation_timestamp.filter(|_| is_paused_before_start))
    }

    /// Whether it cannot start as it is written, or an image-based plan is held up between its steps.
    pub(super) fn is_refused(&self) -> bool {
        self.running().map_or(self.ibgu.is_some(), |cgu| refusal(&cgu.status.conditions).is_some())
    }

    /// Whether more of its clusters have failed than its budget allows, which ends it early.
    pub(super) fn is_over_budget(&self) -> bool {
        self.cgus.iter().any(|(_, cgu)| {
            let Some(IntOrString::Int(budget)) = cgu.spec.remediation_strategy.max_failures else { return false };
            let sites = rollout::sites(cgu);
            sites.iter().filter(|site| site.is_failure || site.has_failed_pre_caching()).count() as i32 > budget
        })
    }

    /// Where each cluster is that it has started or given up.
    pub(super) fn turns(&self) -> HashMap<Name, Turn, FastHash> {
        let mut turns = HashMap::default();
        let is_cleanup = |actions: &[Action]| actions == [Action::AbortOnFailure];
        let mut plan = self.ibgu.iter().flat_map(|ibgu| &ibgu.spec.plan).map(|step| step.actions.as_slice());
        let last = plan.rfind(|actions| !is_cleanup(actions)).unwrap_or_default();
        // Until a rollout starts, it is planned afresh at every change.
        let has_started = |cgu: &Cgu| cgu.status.tranche.start.is_some() || verdict(cgu).is_some();
        for (actions, cgu) in self.cgus.iter().filter(|(actions, cgu)| !is_cleanup(actions) && has_started(cgu)) {
            let (listed, is_prep) = (cgu.spec.clusters.iter().collect(), *actions == [Action::Prep]);
            for site in rollout::sites(cgu) {
                match turn(&site, &listed) {
                    Some(Turn::Ended(HopResult::Completed, _)) if is_prep => None,
                    Some(Turn::Ended(HopResult::Completed, _)) if *actions != last => Some(Turn::BetweenSteps),
                    Some(Turn::Ended(HopResult::Failed, cause)) if is_prep => {
                        Some(Turn::Ended(HopResult::NotStarted, cause))
                    }
                    turn => turn,
                }
                .and_then(|turn| turns.insert(site.name, turn));
            }
        }
        turns
    }
}

fn turn(site: &Site, listed: &HashSet<&Name, FastHash>) -> Option<Turn> {
    let result = match site.status {
        SiteStatus::Waiting | SiteStatus::Removed => return None,
        SiteStatus::InFlight => return Some(Turn::InFlight),
        SiteStatus::Complete | SiteStatus::AlreadyCompliant => {
            return Some(Turn::Ended(HopResult::Completed, "".into()));
        }
        SiteStatus::NotBound => HopResult::NotBound,
        SiteStatus::TimedOut | SiteStatus::Failed => HopResult::Failed,
        SiteStatus::Skipped => HopResult::Skipped,
        SiteStatus::Deselected if site.started_at.is_some() => HopResult::Failed,
        // If it is still listed, a plugin has dropped it.
        SiteStatus::Deselected if listed.contains(&site.name) => HopResult::NotStarted,
        SiteStatus::Refused => HopResult::NotStarted,
        SiteStatus::NeverStarted if site.has_failed_pre_caching() => HopResult::NotStarted,
        SiteStatus::NeverStarted | SiteStatus::Deselected => return None,
    };
    Some(Turn::Ended(result, site.reason_and_violation()))
}
