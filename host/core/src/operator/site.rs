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
    sites.extend(not_in_status(cgu, &sites));
    sites
}

/// The second kind, given the first.
pub(super) fn not_in_status(cgu: &Cgu, sites: &[Site]) -> Vec<Site> {
    let status = match State::verdict_in(&cgu.status.conditions) {
        None => SiteStatus::Waiting,
        Some(outcome) if sites.is_empty() && outcome != Outcome::Complete => SiteStatus::NeverStarted,
        Some(_) => return vec![],
    };
    let mut known: HashSet<&Name> = sites.iter().map(|site| &site.name).collect();
    let applied = cgu.status.tranche.start.iter().filter_map(|start| start.spec.as_ref());
    known.extend(applied.flat_map(|spec| &spec.unselected));
    let named = cgu.spec.clusters.iter().filter(|name| known.insert(name));
    named
        .map(|name| Site::new(name.clone(), status, "it is named in the spec, and is not in the plan".into()))
        .collect()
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
    state_at(site.status, site.step.as_ref())
}

/// The same, from its parts.
pub fn state_at(status: SiteStatus, step: Option<&Name>) -> String {
    format!("{}{}", words(status), step.map(|step| format!(" at {step}")).unwrap_or_default())
}
