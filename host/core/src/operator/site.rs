//! How an operator's commands group and word the status of a site.

use crate::rollout::{Site, SiteStatus};

/// Whether a site has yet to end.
pub fn is_open(site: &Site) -> bool {
    matches!(site.status, SiteStatus::Waiting | SiteStatus::InFlight)
}

/// Whether a site has ended with its work undone.
pub fn is_setback(status: SiteStatus) -> bool {
    use SiteStatus::*;
    matches!(status, TimedOut | Failed | Refused | Removed | NeverStarted)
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
        SiteStatus::Deselected => "taken out of the spec",
    }
}

/// A site's status with its step, such as `timed out at platform`.
pub fn state(site: &Site) -> String {
    let step = site.step.as_ref().map(|step| format!(" at {step}")).unwrap_or_default();
    format!("{}{step}", words(site.status))
}
