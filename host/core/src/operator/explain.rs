//! Why a rollout or one of its sites is where it is, and what would move it.

use itertools::Itertools;
use serde::Serialize;
use tranche_api::Name;

use super::{RolloutStatus, Summary, approval, is_setback, remedy::Remedies, state, words};
use crate::{
    rollout::{HoldReason, Site, SiteStatus},
    text::{clip, some_of},
};

/// The answer to "why?".
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Explanation {
    /// Where the rollout or the site stands, in one line.
    pub headline: String,
    /// Why, the most pressing first.
    pub causes: Vec<Cause>,
}

/// One reason.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Cause {
    /// What is so.
    pub why: String,
    /// What would move it, unless nothing need be done.
    pub remedy: Option<String>,
}

/// A site that a rollout's status does not name.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("has no site {0:?}")]
pub struct NoSuchSite(pub Name);

/// How many different ways of not completing are told apart.
const MOST_GROUPS: usize = 10;

impl Summary {
    /// Explains the rollout. Suggested commands begin with `program`.
    pub fn explain(&self, program: &str) -> Explanation {
        let remedies = Remedies::new(self, program);
        let in_flight = self.with(SiteStatus::InFlight).map(|site| &site.name).collect_vec();
        let at_work =
            (!in_flight.is_empty()).then(|| Cause { why: format!("In flight: {}", some_of(&in_flight)), remedy: None });
        let warnings = self.warnings.iter().map(|text| Cause { why: format!("Warning: {text}"), remedy: None });
        let broken = self.broken.iter().map(|site| &site.name).collect_vec();
        let broken = (!broken.is_empty()).then(|| Cause {
            why: format!("{} completed, and now non-compliant or unavailable: {}", broken.len(), some_of(&broken)),
            remedy: Some(remedies.for_broken()),
        });
        let causes = self.holds(&remedies).into_iter().chain(broken).chain(at_work);
        let causes = causes.chain(self.setbacks(&remedies)).chain(warnings);
        let verb = match self.phase {
            RolloutStatus::NotStarted if !self.is_held() => "has ",
            RolloutStatus::Succeeded | RolloutStatus::Failed => "",
            _ => "is ",
        };
        Explanation { headline: format!("{} {verb}{}", self.key(), self.words()), causes: causes.collect() }
    }

    /// Explains one of its sites.
    pub fn explain_site(&self, name: &str, program: &str) -> Result<Explanation, NoSuchSite> {
        let remedies = Remedies::new(self, program);
        let Some(site) = self.sites.iter().find(|site| site.name == name) else {
            // A rollout that is refused has no plan, so what holds it holds any site.
            let has_no_plan =
                self.sites.is_empty() && matches!(self.phase, RolloutStatus::Invalid | RolloutStatus::NotStarted);
            return has_no_plan.then(|| self.explain(program)).ok_or_else(|| NoSuchSite(name.into()));
        };
        let broken = self.broken.iter().any(|it| it.name == name).then(|| remedies.for_broken());
        let own = Cause { why: self.describe(site), remedy: broken.or_else(|| remedies.for_site(site)) };
        let shared = match site.status {
            SiteStatus::Waiting | SiteStatus::NeverStarted => self.holds(&remedies),
            _ => vec![],
        };
        let headline = format!("{name} in {}: {}", self.key(), state(site));
        Ok(Explanation { headline, causes: std::iter::once(own).chain(shared).collect() })
    }

    /// What removes the cause of a hold.
    pub fn remedy_for(&self, hold: HoldReason, program: &str) -> String {
        Remedies::new(self, program).for_hold(hold)
    }

    /// What stops, or stopped, the rollout as a whole.
    fn holds(&self, remedies: &Remedies) -> Vec<Cause> {
        let stages = self.awaiting_approval.iter();
        let approvals =
            stages.clone().map(|stage| Cause { why: approval::request(stage), remedy: Some(remedies.approve(stage)) });
        let why = if self.message.is_empty() { "No controller has looked at it yet" } else { &self.message };
        let leading = (self.reason != "InProgress" || self.phase != RolloutStatus::Running)
            .then(|| Cause { why: why.into(), remedy: remedies.for_rollout() });
        // A pause or a restore comes first in the condition.
        let hold = self.hold.iter().filter(|hold| hold.reason != self.reason).map(|hold| Cause {
            why: format!("It is also held since {}, with the reason {}", hold.since, hold.reason),
            remedy: hold.reason.parse().ok().map(|reason| remedies.for_hold(reason)),
        });
        // The condition repeats one of the waits, which the list may have cut short.
        let others = self.waiting.iter().filter(|wait| clip(self.message.clone(), wait.len()) != wait.trim_end());
        let others = others.map(|wait| Cause { why: wait.clone(), remedy: remedies.for_other_wait() });
        // A gate's own words for an approval add nothing.
        let is_repeat = |cause: &Cause| stages.clone().any(|stage| approval::is_requested_in(&cause.why, stage));
        approvals.chain(leading.into_iter().chain(hold).chain(others).filter(|cause| !is_repeat(cause))).collect()
    }

    /// The sites that ended without completing, those that did so alike together.
    fn setbacks(&self, remedies: &Remedies) -> Vec<Cause> {
        let groups = self.sites.iter().filter(|site| is_setback(site.status));
        let groups =
            groups.into_group_map_by(|site| (site.status == SiteStatus::NeverStarted, state(site), &site.reason));
        let groups = groups.into_iter().sorted_by_key(|(key, sites)| (key.0, usize::MAX - sites.len(), key.clone()));
        let causes = groups.map(|((_, state, reason), sites)| {
            let names = some_of(&sites.iter().map(|site| &site.name).collect_vec());
            let how = if reason.is_empty() { state } else { format!("{} ({reason})", words(sites[0].status)) };
            Cause { why: format!("{} {how}: {names}", sites.len()), remedy: remedies.on_site(sites[0]) }
        });
        let mut causes = causes.collect_vec();
        if causes.len() > MOST_GROUPS {
            let why = format!("Others did not complete, for {} other reasons", causes.len() - MOST_GROUPS);
            causes.splice(MOST_GROUPS.., [Cause { why, remedy: Some(remedies.list_all()) }]);
        }
        causes
    }

    fn describe(&self, site: &Site) -> String {
        let mut letters = site.reason.chars();
        match (letters.next(), site.status) {
            (Some(first), _) => first.to_uppercase().chain(letters).collect(),
            (None, SiteStatus::Waiting) => self.queue(site),
            (None, SiteStatus::InFlight) => "It has started, and nothing on the hub holds it up".into(),
            (None, SiteStatus::Complete) => "It got through every step".into(),
            (None, _) => "The status gives no reason".into(),
        }
    }

    fn queue(&self, site: &Site) -> String {
        let ahead = self.with(SiteStatus::Waiting).take_while(|other| other.name != site.name).count();
        match (site.batch, self.batches, self.batch) {
            (Some(own), Some(all), Some(now)) => format!("It is in batch {own} of {all}, and batch {now} has its turn"),
            (Some(own), Some(all), None) => format!("It is in batch {own} of {all}"),
            _ => format!("It is number {} in the queue for a slot", ahead + 1),
        }
    }
}
