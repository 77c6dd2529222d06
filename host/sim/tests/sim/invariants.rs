//! Random rollouts with faults, with the invariants checked after every step.
//!
//! The cases are the same on every run. `docs/contributing.md` says how to play more, and how to replay one.

mod builtins;
mod campaigns;
mod case;
mod chaos;
mod check;
mod commands;
mod compliance;
mod delays;
mod disruption;
mod history;
mod last_word;
mod operator;
mod plugin;
mod plugin_calls;
mod plugin_objects;
mod policy_templates;
mod recorder;
mod rollout;
mod runner;
mod seeds;
mod spec_checker;
mod status;
mod strategy;

use tranche_sim::world::Fault;

use case::Case;
use plugin::CallLog;
use recorder::Recorder;
use runner::SeedRun;
use seeds::Family;
use spec_checker::SpecChecker;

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
    "a retry skips a site",
    "a retry takes up a site that has relapsed",
    "a retry calls a plugin's actions",
    "a retry succeeds",
    "a site starts on an approval",
    "approve",
    "AlreadyCompliant",
    "NotBound",
    "NeverStarted",
    "a site flaps in flight",
    compliance::STALE_AT_START,
    compliance::EDITED_IN_FLIGHT,
    compliance::LOSS_EXCUSED,
    plugin_objects::REMOVED,
];

fn every_fault_and(situations: &[&str]) -> Vec<String> {
    Fault::ALL.iter().map(|fault| format!("{fault:?}")).chain(situations.iter().map(|it| it.to_string())).collect()
}

fn run_case(case: &Case, recorder: Recorder) -> SeedRun {
    let call_log = CallLog::default();
    let hub = case.hub(&call_log);
    SeedRun::play(SpecChecker::new(case, call_log.clone()), hub, call_log, recorder)
}

#[test]
fn random_rollouts_with_faults_keep_every_invariant() {
    let wanted = every_fault_and(&[SITUATIONS, last_word::SITUATIONS].concat());
    Family { test: "random_rollouts", one_in: 1, wanted }.play(case::any_case(), run_case);
}

#[test]
fn commands_and_holds_are_obeyed_through_reapplies_and_crashes() {
    let holds = ["CanaryBroken", "ClustersBroken", "ClustersOverdue", "Frozen", "BlockerFailed", "NeedsResume"];
    let reruns = ["a canary runs again", "a site is withdrawn while the canaries run again"];
    let wanted = every_fault_and(
        &[last_word::SITUATIONS, &holds, &reruns, &["ClustersSkipped", "frozen sites go last"]].concat(),
    );
    Family { test: "commands_and_holds", one_in: 4, wanted }.play(case::any_steered_case(), run_case);
}

#[test]
fn edits_and_outages_bring_no_false_success() {
    let already = "All clusters already compliant with the specified managed policies";
    let wanted = compliance::SITUATIONS.into_iter().chain([already]).map(String::from).collect();
    Family { test: "edits_and_outages", one_in: 2, wanted }.play(case::any_edited_case(), run_case);
}

#[test]
fn fault_free_windows_leave_no_slot_idle_and_end_early() {
    let wanted = ["WaitingForGate", "a slot is refilled", "ClustersRelapsed"].map(String::from).into();
    Family { test: "fault_free_windows", one_in: 10, wanted }.play(case::any_fault_free_window(), run_case);
}

#[test]
fn transient_faults_cost_no_site_and_no_timeout() {
    let wanted = every_fault_and(&["PluginFailed", "Paused", "IncompleteBlockingCR", "pause", "freeze"]);
    Family { test: "transient_faults", one_in: 10, wanted }.play(case::any_transient_case(), run_case);
}

#[test]
fn chaos_in_any_feature_ends_cleanly() {
    let wanted = every_fault_and(chaos::SITUATIONS);
    Family { test: "chaos", one_in: 4, wanted }.play(chaos::any_case(), chaos::run_case);
}

#[test]
fn campaigns_lose_no_site_and_start_none_before_its_ring() {
    let wanted =
        every_fault_and(campaigns::SITUATIONS).into_iter().filter(|it| !it.contains("Hook") && it != "PluginCrash");
    Family { test: "campaigns_lose", one_in: 5, wanted: wanted.collect() }
        .play(campaigns::any_case(), campaigns::run_case);
}
