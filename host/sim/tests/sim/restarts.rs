//! The stored status is the whole state: an engine that dies at any write resumes without loss.

use itertools::Itertools;
use tranche_sim::world::Fault;

use crate::support::*;

/// All that a user can see of a run, times included, but for Events, which are best effort.
fn outcome(run: &Run) -> Vec<Vec<String>> {
    let per_cgu = run.world.cgus().keys().flat_map(|Key { name, .. }| {
        [run.spans_of(name), run.history(name, "Succeeded"), run.results_of(name).into_iter().sorted().collect()]
    });
    per_cgu.chain([run.actions().into_iter().sorted().collect(), run.objects(), run.gone()]).collect()
}

fn assert_survives_a_crash_at_every_write(hub: Hub) {
    let undisturbed = hub.clone().play();
    assert!(!undisturbed.spans().is_empty());
    for (write, fault) in
        (0..undisturbed.world.writes()).cartesian_product([Fault::CrashBeforeWrite, Fault::CrashAfterWrite])
    {
        let mut hub = hub.clone();
        hub.setup.faults.at_write = Some((write, fault));
        let run = hub.play();
        assert!(run.world.happenings().iter().any(|happening| happening.what == What::Fault(fault)));
        assert_eq!(timeless(outcome(&run)), timeless(outcome(&undisturbed)), "{fault:?} {write}");
    }
}

/// Drops the seconds, since a new engine may wait a few for the fleet to settle.
fn timeless(outcome: Vec<Vec<String>>) -> Vec<Vec<String>> {
    let minutes = |line: &String| line.split(':').map(|part| part.trim_start_matches(char::is_numeric)).join(":");
    outcome.iter().map(|lines| lines.iter().map(minutes).sorted().collect()).collect()
}

#[test]
fn a_crash_at_any_write_of_a_success_changes_nothing() {
    let spec = json!({
        "clusters": null,
        "clusterSelector": ["due"],
        "remediationStrategy": { "canaries": ["b"] },
        "actions": { "beforeEnable": { "removeClusterLabels": ["due"] } },
    });
    let names = ["a", "b", "c", "d"];
    let hub = names.iter().fold(hub(&names, &["p", "q"]), |hub, name| hub.label(name, json!({ "due": "" })));
    assert_survives_a_crash_at_every_write(hub.compliant("d").amend("q", soak("60")).cgu([
        strategy(2, 60),
        labelling(),
        spec,
    ]));
}

#[test]
fn a_crash_at_any_write_of_a_timeout_and_a_recovery_changes_nothing() {
    let hub = hub(&["a", "b", "c"], &["p"]).stuck("a").stuck("c").cgu([strategy(1, 30), labelling()]);
    assert_survives_a_crash_at_every_write(hub.at("15:00", drift("a", "p", true)));
}

#[test]
fn a_crash_at_any_write_of_a_blocked_and_then_deleted_rollout_changes_nothing() {
    let never = |site: &mut Behaviour| site.never = Policies::Named(["q".into()].into());
    let hub = hub(&["a"], &["p", "q"]).site("a", never).named_cgu("first", [json!({ "managedPolicies": ["p"] })]);
    let hub = hub.cgu([labelling(), json!({ "blockingCRs": [{ "name": "first" }] })]);
    assert_survives_a_crash_at_every_write(hub.at("5:00", Edit::Delete(CGU, cgu_key(UP))));
}

#[test]
fn a_deadline_that_passes_while_the_engine_is_down_is_acted_on_when_it_is_back() {
    let hub = hub(&["a", "b", "c"], &["p"]).stuck("a").stuck("b").stuck("c").cgu([strategy(1, 30)]);
    let run = hub.at("8:00", Edit::Restart(time("6:00"))).play();
    assert_eq!(run.spans(), ["a 0:00-14:00", "b 14:00-22:00", "c 22:00-30:00"]);
}

#[test]
fn a_rollout_that_talm_started_is_carried_on() {
    let progress = json!({
        "startedAt": "2025-12-31T23:50:00Z",
        "currentBatch": 2,
        "currentBatchStartedAt": "2025-12-31T23:56:00Z",
        "currentBatchRemediationProgress": { "b": { "state": "InProgress", "policyIndex": 0 } },
    });
    let results = json!({ "status": { "clusters": [{ "name": "a", "state": "complete" }] } });
    let status = merged(talm_status(&["a", "b", "c"], progress), results);
    let hub = hub(&["a", "b", "c"], &["p"]).compliant("a").stuck("b").stuck("c");
    let run = hub.cgu([strategy(1, 30)]).amend(UP, status).play();
    assert_eq!(run.spans(), ["b 0:00-8:00", "c 8:00-20:00"]);
}
