//! How an operator's commands group and word the status of a site.

use std::collections::HashSet;

use tranche_api::{Name, cgu::Cgu};

use crate::{
    hook::Outcome,
    rollout::{self, Site, SiteStatus, State},
};

/// The sites that the status tells of, and then those that only the spec names so far, as in a rollout that is invalid.
/// A name that was added after the end of a rollout that has results was never part of it.
pub fn every_site(cgu: &Cgu) -> Vec<Site> {
    let mut sites = rollout::sites(cgu);
    let status = match State::verdict_in(&cgu.status.conditions) {
        None => SiteStatus::Waiting,
        Some(outcome) if sites.is_empty() && outcome != Outcome::Complete => SiteStatus::NeverStarted,
        Some(_) => return sites,
    };
    let mut known: HashSet<Name> = sites.iter().map(|site| site.name.clone()).collect();
    let applied = cgu.status.tranche.start.iter().filter_map(|start| start.spec.as_ref());
    known.extend(applied.flat_map(|spec| spec.unselected.iter().cloned()));
    sites.extend(cgu.spec.clusters.iter().filter(|name| known.insert((*name).clone())).map(|name| Site {
        name: name.clone(),
        status,
        reason: "it is named in the spec, and is not in the plan".into(),
        batch: None,
        step: None,
        started_at: None,
        ended_at: None,
        deadline: None,
    }));
    sites
}

/// Whether a site has yet to end.
pub fn is_open(site: &Site) -> bool {
    matches!(site.status, SiteStatus::Waiting | SiteStatus::InFlight)
}

/// Whether a site has ended with its work undone.
pub fn is_setback(status: SiteStatus) -> bool {
    use SiteStatus::*;
    matches!(status, TimedOut | Failed | Refused | Removed | NeverStarted | Skipped)
}

/// A status in words, such as `timed out`.
pub fn words(status: SiteStatus) -> &'static str {
    match status {
        SiteStatus::Waiting => "waiting",
        SiteStatus::InFlight => "in flight",
        SiteStatus::Complete => "complete",
        SiteStatus::AlreadyCompliant => "already compliant",
        SiteStatus::NotBound => "not bound",
        SiteStatus::TimedOut => "timed out",
        SiteStatus::Failed => "failed",
        SiteStatus::Refused => "refused",
        SiteStatus::Removed => "removed",
        SiteStatus::NeverStarted => "never started",
        SiteStatus::Skipped => "skipped",
        SiteStatus::Deselected => "deselected",
    }
}

/// A site's status with its step, such as `timed out at platform`.
pub fn state(site: &Site) -> String {
    let step = site.step.as_ref().map(|step| format!(" at {step}")).unwrap_or_default();
    format!("{}{step}", words(site.status))
}
