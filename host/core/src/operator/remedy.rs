//! What would move a rollout or a site, for each reason that its status can give.

use tranche_api::Name;

use super::{Refused, RolloutStatus, Summary, is_open};
use crate::rollout::{HoldReason, NO_RETRY, Observation, RESTORED, Site, SiteStatus, UNREADABLE};

const REFUSED_WRITE: &str = "Give the controller that right, or mend the webhook or quota that refuses it";

/// Suggests what to do about one rollout.
pub(super) struct Remedies<'a> {
    rollout: &'a Summary,
    program: &'a str,
}

impl<'a> Remedies<'a> {
    pub fn new(rollout: &'a Summary, program: &'a str) -> Self {
        Remedies { rollout, program }
    }

    fn command(&self, verb: &str, rest: &str) -> String {
        format!("`{} {verb} {}{rest} -n {}`", self.program, self.rollout.name, self.rollout.namespace)
    }

    pub fn approve(&self, stage: &str) -> String {
        format!("An approver runs {}", self.command("approve", &format!(" {stage}")))
    }

    pub fn list_all(&self) -> String {
        format!("{} lists every site", self.command("report", ""))
    }

    pub fn explain_one(&self) -> String {
        format!("{} gives those of any site", self.command("explain", " SITE"))
    }

    fn instead_of_retry(&self) -> Option<String> {
        (self.rollout.can_retry == Err(Refused::PlanStep)).then(|| NO_RETRY.into())
    }

    pub fn for_hold(&self, reason: HoldReason) -> String {
        let [resume, cancel, retry] = ["resume", "cancel", "retry"].map(|verb| self.command(verb, ""));
        match reason {
            HoldReason::Failing => format!("Find out why they fail. Then run {resume} to go on, or {cancel} to end it"),
            HoldReason::CanaryBroken => "Mend the canary, or take it out of spec.remediationStrategy.canaries".into(),
            HoldReason::ClustersBroken => format!("Mend those sites, or run {resume} to go on despite them"),
            HoldReason::ClustersOverdue => {
                format!(
                    "Run {} to withdraw those sites, or {resume} to go on despite them",
                    self.command("skip", " SITE...")
                )
            }
            HoldReason::InvalidSpec => "Correct that field, or revert the edit".into(),
            HoldReason::EditNotApplied => format!("Revert the edit, or apply it with {cancel} and then {retry}"),
            HoldReason::Frozen => format!("Run `{} unfreeze`; `kubectl get freezes` lists the freezes", self.program),
            HoldReason::BlockerFailed => format!("If it should start all the same, run {resume}"),
            HoldReason::HeldByPlugin => format!("See to the plugin's reason. Then run {resume} to go on, or {cancel}"),
            HoldReason::NeedsResume => format!("If sites may start now, run {resume}"),
        }
    }

    /// For the condition that explains the rollout's phase.
    pub fn for_rollout(&self) -> Option<String> {
        let retry = self.command("retry", "");
        if let Ok(reason) = self.rollout.reason.parse::<HoldReason>()
            && self.rollout.is_held()
        {
            return Some(self.for_hold(reason));
        }
        let fixed = match (self.rollout.phase, self.rollout.reason.as_str()) {
            (RolloutStatus::Succeeded, _) => return None,
            (RolloutStatus::Failed, _) if self.rollout.can_retry.is_err() => return self.instead_of_retry(),
            (RolloutStatus::Failed, "ClustersRelapsed") => {
                return Some(format!("{} enforces the policies on them again", self.command("retry", " --relapsed")));
            }
            (RolloutStatus::Failed, "ClustersNotBound") => {
                return Some(format!(
                    "Bind a listed policy to them or take them out of the spec, and then run {retry}"
                ));
            }
            (RolloutStatus::Failed, _) if self.rollout.is_near_not_after => {
                return Some(format!("Move spec.remediationStrategy.notAfter on, and then run {retry}"));
            }
            (RolloutStatus::Failed, "ClustersSkipped") => return Some(format!("{retry} takes the skipped sites up")),
            (RolloutStatus::Failed, "WriteRefused") => return Some(format!("{REFUSED_WRITE}, and then run {retry}")),
            (RolloutStatus::Failed, _) => {
                return Some(format!("{retry} runs it again, on the sites that did not complete"));
            }
            (_, "NotEnabled" | "Paused") => return Some(format!("Run {}", self.command("resume", ""))),
            (_, RESTORED) => return Some(format!("If it should go on as it is, run {}", self.command("resume", ""))),
            (_, UNREADABLE) => {
                return Some(format!("Correct that field, or end the rollout with {}", self.command("cancel", "")));
            }
            (_, "") => "Check that Tranche is running on the hub",
            (_, "ClusterNotFound") => "Correct the selection and the canaries, or import the missing clusters",
            (_, "NotAllManagedPoliciesExist") => {
                "Correct spec.managedPolicies, or mend each policy and bind it to a selected cluster"
            }
            (_, "NotAllManifestTemplatesExist" | "WaitingForTemplate") => {
                "Create those ManifestWorkReplicaSets in the rollout's namespace"
            }
            (_, "Stopping") if self.rollout.can_retry == Err(Refused::NotEnded) => {
                "It ends once the sites in flight have, and can then be retried"
            }
            (_, "Stopping") => "It ends once the sites in flight have",
            (_, "AmbiguousManagedPoliciesNames") => "Rename one of the policies, or unbind it from these clusters",
            (_, "InvalidPlatformImage") => "Make the policies agree on the release, or list only one of them",
            (_, "UnresolvableDenpendency") => "List each policy after those that it depends on",
            (_, "MissingBlockingCR") => "Create those rollouts, or take them out of spec.blockingCRs",
            (_, "IncompleteBlockingCR") => {
                "Let those rollouts succeed, retrying any that failed, or take them out of spec.blockingCRs"
            }
            (_, "PluginUnavailable" | "PluginFailed") => {
                "Mend the plugin: `kubectl get plugins` shows how each is doing"
            }
            (_, "WaitingForGate") => "It goes on by itself once the gate opens",
            (_, "WaitingForOtherRollout") => "It goes on by itself once the other rollout is done with those sites",
            (_, "WaitingForCanaries") => "It goes on by itself once the canaries have completed again",
            (_, "WaitingForPlacement") => "It goes on by itself once that is done",
            (_, "WaitingForPolicy") => "Restore or mend the policy",
            (_, "WriteRefused") => REFUSED_WRITE,
            (RolloutStatus::Invalid, _) | (_, "InvalidSpec") => "Correct that: each edit is validated afresh",
            _ => return None,
        };
        Some(fixed.into())
    }

    /// For a wait that has no reason of its own. With every site ended, it can only be one for stragglers.
    pub fn for_other_wait(&self) -> Option<String> {
        (self.rollout.phase == RolloutStatus::Running && !self.rollout.sites.iter().any(is_open)).then(|| {
            format!("Set spec.remediationStrategy.endEarly, or run {}, to end it now", self.command("cancel", ""))
        })
    }

    pub fn for_broken(&self) -> String {
        let look = "See whether each is available, and what its policies report in its namespace on the hub";
        match self.rollout.can_retry {
            Ok(()) => format!("{look}. {} enforces them again", self.command("retry", " --relapsed")),
            Err(_) => look.into(),
        }
    }

    /// What to look at on a site that is stuck, beyond what is known of it.
    pub fn on_site(&self, status: SiteStatus, step: Option<&Name>, known: &Observation) -> Option<String> {
        let step = step.filter(|_| matches!(status, SiteStatus::InFlight | SiteStatus::TimedOut))?;
        let reports = format!("what {step} reports in its namespace on the hub");
        match (known.available, &known.violation) {
            (Some(false), _) => {
                Some("See why the hub lost touch with the site. What it reported may be out of date".into())
            }
            (_, Some(_)) => None,
            (Some(true), None) => Some(format!("See {reports}")),
            (None, None) => Some(format!("See whether the site is available, and {reports}")),
        }
    }

    /// The same, and how it gets another turn.
    pub fn for_site(&self, site: &Site, known: &Observation) -> Option<String> {
        let again = match site.status {
            SiteStatus::NotBound => Some("Bind a listed policy to it, if it was meant to get one".into()),
            SiteStatus::TimedOut
            | SiteStatus::Failed
            | SiteStatus::Refused
            | SiteStatus::NeverStarted
            | SiteStatus::Skipped => {
                let advice = |when| Some(format!("{} gives it another turn{when}", self.command("retry", "")));
                match self.rollout.can_retry {
                    Ok(()) => advice(""),
                    Err(Refused::NotEnded) => advice(" once the rollout has ended"),
                    Err(_) => self.instead_of_retry(),
                }
            }
            _ => None,
        };
        let look = self.on_site(site.status, site.step.as_ref(), known);
        look.into_iter().chain(again).reduce(|look, again| format!("{look}. {again}"))
    }
}
