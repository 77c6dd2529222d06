//! Why a rollout or one of its sites is where it is, and what would move it.

use itertools::Itertools;
use serde::Serialize;
use tranche_api::Name;

use super::{
    Diagnosis, Evidence, Finding, Group, Likeness, RolloutStatus, Shared, SharedVerdict, Summary, approval, is_setback,
    remedy::Remedies, state, state_at, words,
};
use crate::{
    rollout::{HoldReason, Observation, Site, SiteStatus},
    text::{clip, some_of},
};

/// The answer to "why?".
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Explanation {
    /// Where the rollout or the site stands, in one line.
    pub headline: String,
    /// Why, the most pressing first.
    pub causes: Vec<Cause>,
    /// What those say of sites, for programs.
    #[serde(flatten)]
    pub diagnosis: Diagnosis,
}

/// One reason.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Cause {
    /// What is so.
    pub why: String,
    /// What else is known of it, a line each.
    pub details: Vec<String>,
    /// What would move it, unless nothing need be done.
    pub remedy: Option<String>,
}

/// A site that a rollout's status does not name.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("has no site {0:?}")]
pub struct NoSuchSite(pub Name);

/// How many groups of sites are told apart, of each kind.
const MOST_GROUPS: usize = 10;

impl Cause {
    pub(super) fn new(why: String, remedy: Option<String>) -> Cause {
        Cause { why, details: vec![], remedy }
    }
}

impl Summary {
    /// Explains the rollout. Suggested commands begin with `program`.
    pub fn explain(&self, evidence: &Evidence, program: &str) -> Explanation {
        let (remedies, diagnosis) = (Remedies::new(self, program), Diagnosis::of(self, evidence));
        let groups = |is: fn(SiteStatus) -> bool| {
            grouped(diagnosis.groups.iter().filter(|group| is(group.likeness.result)), &remedies)
        };
        let broken = self.broken.iter().map(|site| &site.name).collect_vec();
        let broken = (!broken.is_empty()).then(|| {
            let why = format!("{} completed, and now non-compliant or unavailable: {}", broken.len(), some_of(&broken));
            Cause::new(why, Some(remedies.for_broken()))
        });
        let how_broken = groups(|it| it == SiteStatus::Complete).into_iter().filter(|it| !it.details.is_empty());
        let mut at_work = groups(|it| it == SiteStatus::InFlight);
        if !at_work.is_empty() && at_work.iter().all(|cause| cause.details.is_empty()) {
            let names = self.with(SiteStatus::InFlight).map(|site| &site.name).collect_vec();
            at_work = vec![Cause::new(format!("In flight: {}", some_of(&names)), None)];
        }
        let unread = (evidence.unread > 0).then(|| {
            let why = format!("{} more child policies were not read, so some violations are missing", evidence.unread);
            Cause::new(why, Some(remedies.explain_one()))
        });
        let failed = self.sites.iter().filter(|site| site.is_failure).count();
        let shared = diagnosis.shared.as_ref().filter(|_| failed > 1).map(|shared| in_common(shared, failed));
        let warnings = self.warnings.iter().map(|text| Cause::new(format!("Warning: {text}"), None));
        let causes = self.holds(&remedies).into_iter().chain(broken).chain(how_broken).chain(at_work);
        let causes = causes.chain(groups(is_setback)).chain(shared).chain(groups(|it| it == SiteStatus::Waiting));
        let causes = causes.chain(unread).chain(warnings).collect();
        let verb = match self.phase {
            RolloutStatus::NotStarted if !self.is_held() => "has ",
            RolloutStatus::Succeeded | RolloutStatus::Failed => "",
            _ => "is ",
        };
        Explanation { headline: format!("{} {verb}{}", self.key(), self.words()), causes, diagnosis }
    }

    /// Explains one of its sites.
    pub fn explain_site(&self, name: &str, evidence: &Evidence, program: &str) -> Result<Explanation, NoSuchSite> {
        let remedies = Remedies::new(self, program);
        let Some(site) = self.sites.iter().find(|site| site.name == name) else {
            // A rollout that is refused has no plan, so what holds it holds any site.
            let has_no_plan =
                self.sites.is_empty() && matches!(self.phase, RolloutStatus::Invalid | RolloutStatus::NotStarted);
            return has_no_plan.then(|| self.explain(evidence, program)).ok_or_else(|| NoSuchSite(name.into()));
        };
        let finding = Finding::of(self, site, evidence);
        let known = finding.cause.clone().or(finding.now.clone()).unwrap_or_default();
        let remedy = if self.is_broken(site) { Some(remedies.for_broken()) } else { remedies.for_site(site, &known) };
        let details = details(finding.cause.as_ref(), finding.now.as_ref(), site.pre_caching);
        let own = Cause { why: self.describe(site), details, remedy };
        // Other sites' policies have not been read, so only a cause that was kept can be compared with theirs.
        let is_compared = site.is_failure && site.cause.is_some();
        let mut diagnosis = if is_compared { Diagnosis::of(self, evidence) } else { Diagnosis::default() };
        diagnosis.groups.retain(|group| group.sites.contains(&site.name));
        diagnosis.sites = vec![finding];
        let alike = diagnosis.groups.iter().filter(|group| group.sites.len() > 1).map(|group| Cause {
            why: format!("{} sites failed in this way: {}", group.sites.len(), some_of(&group.sites)),
            details: group.shared.as_ref().or(diagnosis.shared.as_ref()).map(slices).unwrap_or_default(),
            remedy: None,
        });
        let holds = match site.status {
            SiteStatus::Waiting | SiteStatus::NeverStarted => self.holds(&remedies),
            _ => vec![],
        };
        let causes = std::iter::once(own).chain(alike).chain(holds).collect();
        Ok(Explanation { headline: format!("{name} in {}: {}", self.key(), state(site)), causes, diagnosis })
    }

    /// The first causes of [`Summary::explain`], which are about the rollout as a whole.
    pub fn obstacles(&self, program: &str) -> Vec<Cause> {
        self.holds(&Remedies::new(self, program))
    }

    /// What removes the cause of a hold.
    pub fn remedy_for(&self, hold: HoldReason, program: &str) -> String {
        Remedies::new(self, program).for_hold(hold)
    }

    /// What stops, or stopped, the rollout as a whole.
    fn holds(&self, remedies: &Remedies) -> Vec<Cause> {
        let stages = self.awaiting_approval.iter();
        let approvals = stages.clone().map(|stage| Cause::new(approval::request(stage), Some(remedies.approve(stage))));
        let why = if self.message.is_empty() { "No controller has looked at it yet" } else { &self.message };
        let leading = (self.reason != "InProgress" || self.phase != RolloutStatus::Running)
            .then(|| Cause::new(why.into(), remedies.for_rollout()));
        // A pause or a restore comes first in the condition.
        let hold = self.hold.iter().filter(|hold| hold.reason != self.reason).map(|hold| Cause {
            why: format!("It is also held since {}, with the reason {}", hold.since, hold.reason),
            details: vec![],
            remedy: hold.reason.parse().ok().map(|reason| remedies.for_hold(reason)),
        });
        // The condition repeats one of the waits, which the list may have cut short.
        let others = self.waiting.iter().filter(|wait| clip(self.message.clone(), wait.len()) != wait.trim_end());
        let others = others.map(|wait| Cause::new(wait.clone(), remedies.for_other_wait()));
        // A gate's own words for an approval add nothing.
        let is_repeat = |cause: &Cause| stages.clone().any(|stage| approval::is_requested_in(&cause.why, stage));
        approvals.chain(leading.into_iter().chain(hold).chain(others).filter(|cause| !is_repeat(cause))).collect()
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

/// A cause for each of the first groups, and one for the rest.
fn grouped<'a>(mut groups: impl Iterator<Item = &'a Group>, remedies: &Remedies) -> Vec<Cause> {
    let cause = |Group { likeness, sites, shared }: &Group| {
        let Likeness { result, step, reason, observation, is_now, pre_caching, .. } = likeness;
        let how = match result {
            SiteStatus::Complete => "broken".into(),
            _ if reason.is_empty() => state_at(*result, step.as_ref()),
            _ => format!("{} ({reason})", words(*result)),
        };
        let (then, now) = if *is_now { (None, Some(observation)) } else { (Some(observation), None) };
        let details = [details(then, now, *pre_caching), shared.as_ref().map(slices).unwrap_or_default()].concat();
        let remedy = remedies.on_site(*result, step.as_ref(), observation);
        Cause { why: format!("{} {how}: {}", sites.len(), some_of(sites)), details, remedy }
    };
    let mut causes = groups.by_ref().take(MOST_GROUPS).map(cause).collect_vec();
    let rest = groups.map(|group| group.sites.len()).collect_vec();
    if !rest.is_empty() {
        let why = format!("{} more, for {} other reasons", rest.iter().sum::<usize>(), rest.len());
        causes.push(Cause::new(why, Some(remedies.list_all())));
    }
    causes
}

/// A line for each thing that the hub showed of a site when it ended, and that it shows now.
pub fn details(then: Option<&Observation>, now: Option<&Observation>, pre_caching: Option<&str>) -> Vec<String> {
    let lines = |observation: &Observation, when: &str| {
        let violation = observation.policy.as_ref().zip(observation.violation.as_ref());
        let violation = violation.map(|(policy, text)| format!("Violation of {policy}{when}: {text}"));
        let available = observation.available.map(|is| format!("Available{when}: {}", if is { "yes" } else { "no" }));
        violation.into_iter().chain(available)
    };
    let is_new = |text: &Name| then.is_none_or(|then| then.violation.as_ref() != Some(text));
    let now = now.cloned().map(|now| Observation { violation: now.violation.filter(is_new), ..now });
    let observed = then.map(|it| lines(it, "")).into_iter().chain(now.map(|it| lines(&it, " now"))).flatten();
    observed.chain(pre_caching.map(|state| format!("Pre-caching: {state}"))).collect()
}

fn slices(shared: &Shared) -> Vec<String> {
    let line = |(index, slice)| if index == 0 { format!("{slice}") } else { format!("Of the rest, {slice}") };
    shared.slices.iter().enumerate().map(line).collect()
}

fn in_common(shared: &Shared, failed: usize) -> Cause {
    let verdict = match shared.verdict {
        SharedVerdict::Found => "differ from those that completed",
        SharedVerdict::Nothing => "share no label that sets them apart from those that completed, beyond chance",
        SharedVerdict::TooFew => {
            "cannot be told from the others by a label: with so few sites, chance would explain any"
        }
        SharedVerdict::NoOthers => "have none to be compared with, since no site that started by then has completed",
        SharedVerdict::NoLabels => "cannot be told from the others by a label, since no label divides these sites",
        SharedVerdict::Unknown => "were not compared with the others by label, since that needs their ManagedClusters",
    };
    Cause { why: format!("The {failed} sites that failed {verdict}"), details: slices(shared), remedy: None }
}
