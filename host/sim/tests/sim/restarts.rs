//! The stored status is the whole state: an engine that dies at any write resumes without loss.

use crate::support::*;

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
    // The site is withdrawn at once, and timed out when it has answered that.
    assert_eq!(run.spans(), ["a 0:00-14:00", "b 14:01-22:00", "c 22:00-30:00"]);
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

#[test]
fn a_canary_that_finished_while_no_controller_ran_is_not_timed_out() {
    let spec = json!({ "remediationStrategy": { "canaries": ["a"] } });
    let hub = hub(&["a", "b"], &["p"]).cgu([strategy(1, 10), spec]);
    let run = hub.at("0:30", Edit::Restart(time("5:30"))).play();
    assert_eq!(run.ending(), format!("7:00 {COMPLETED}"));
}
