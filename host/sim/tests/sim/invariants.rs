//! Random rollouts with faults, with the invariants checked after every step.
//!
//! The cases are the same on every run. `docs/contributing.md` says how to play more, and how to replay one.

mod builtins;
mod case;
mod dealings;
mod delays;
mod history;
mod incident;
mod oracle;
mod plugin;
mod recorder;
mod seeds;
mod status;
mod strategy;
mod texts;
mod trial;
mod truth;
mod upheaval;
mod watch;

use tranche_sim::world::Fault;

use case::Case;
use oracle::Oracle;
use plugin::Journal;
use recorder::Recorder;
use seeds::Family;
use trial::Trial;

const NO_PLACE: &str = "has no place free";
const NOT_AFTER: &str = "notAfter";
const LEFT_OPEN: &str = "Closing actions did not finish";

/// What the cases must come across between them, beside every fault, for the checks to mean something.
const SITUATIONS: &[&str] = &[
    "complete",
    "timedout",
    "removed",
    "refused",
    "failed",
    "WaitingForGate",
    "PluginFailed",
    NO_PLACE,
    LEFT_OPEN,
    "IncompleteBlockingCR",
    "NotEnabled",
    "All clusters are compliant with all the managed policies",
    "Policy remediation took too long",
    "Policy remediation took too long on canary clusters",
    "Policy remediation took too long on some clusters",
    "By hand",
    "All manifestworks rolled out successfully on all clusters",
    "Manifestwork rollout took too long",
    "Cancelled",
    NOT_AFTER,
    "a slot is refilled",
    "a site meets its own deadline",
    "a work follows another",
    "the overall budget keeps a site from starting",
    "a zone's budget keeps a site from starting",
    "a site starts while another zone is over budget",
    "a retry spares a site",
    "a retry takes up a site that has relapsed",
    "a retry calls a plugin's actions",
    "a retry succeeds",
    "a site starts on an approval",
    "AlreadyCompliant",
    "NotBound",
    "NeverStarted",
    "a site flaps in flight",
    truth::STALE_AT_START,
    truth::EDITED_IN_FLIGHT,
    truth::LOSS_EXCUSED,
];

fn every_fault_and(situations: &[&str]) -> Vec<String> {
    Fault::ALL.iter().map(|fault| format!("{fault:?}")).chain(situations.iter().map(|it| it.to_string())).collect()
}

fn try_case(case: &Case, recorder: Recorder) -> Trial {
    let journal = Journal::default();
    let hub = case.hub(&journal);
    Trial::play(Oracle::new(case, journal.clone()), hub, journal, recorder)
}

#[test]
fn random_rollouts_with_faults_keep_every_invariant() {
    let wanted = every_fault_and(SITUATIONS);
    Family { test: "random_rollouts", one_in: 1, wanted }.play(case::any_case(), try_case);
}

#[test]
fn edits_and_outages_bring_no_false_success() {
    let already = "All clusters already compliant with the specified managed policies";
    let wanted = truth::SITUATIONS.into_iter().chain([already]).map(String::from).collect();
    Family { test: "edits_and_outages", one_in: 2, wanted }.play(case::any_edited_case(), try_case);
}

#[test]
fn calm_sliding_windows_leave_no_slot_idle_and_end_early() {
    let wanted = ["WaitingForGate", "a slot is refilled", "ClustersRelapsed"].map(String::from).into();
    Family { test: "calm_sliding_windows", one_in: 10, wanted }.play(case::any_calm_window(), try_case);
}

#[test]
fn passing_troubles_cost_no_site_and_no_timeout() {
    let wanted = every_fault_and(&["PluginFailed", "Paused", "IncompleteBlockingCR"]);
    Family { test: "passing_troubles", one_in: 10, wanted }.play(case::any_hopeful_case(), try_case);
}

#[test]
fn upheavals_of_every_feature_end_cleanly() {
    let wanted = every_fault_and(upheaval::SITUATIONS);
    Family { test: "upheavals", one_in: 4, wanted }.play(upheaval::any_case(), upheaval::try_case);
}
