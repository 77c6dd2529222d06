//! Two rollouts on one site.

use crate::support::*;

fn setting(value: &str) -> Value {
    json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": { "name": "tuning" }, "data": { "value": value } })
}

/// `first` rolls `p` over `a`, and `up` rolls `q` over `a` and `b` at the same time.
fn two_rollouts(second_value: &str, first: Value) -> Hub {
    let hub = hub(&["a", "b"], &["p", "q"]).takes("a", "10:00");
    let hub = hub.amend("p", holding(setting("1"))).amend("q", holding(setting(second_value)));
    let hub = hub.named_cgu("first", [json!({ "clusters": ["a"], "managedPolicies": ["p"] }), first]);
    hub.cgu([json!({ "managedPolicies": ["q"] }), sliding(2, 15)])
}

#[test]
fn rollouts_that_set_one_object_differently_take_turns() {
    let run = two_rollouts("2", json!({})).at("3:00", Edit::Restart(time("0:01"))).play_until("5:00");
    run.assert_says(&["WaitingForOtherRollout", "default/first"]);
    let run = run.play_on();
    assert_eq!([run.spans_of("first"), run.spans()].concat(), ["a 0:00-10:00", "a 10:00-20:00", "b 0:00-1:00"]);
}

#[test]
fn rollouts_that_agree_do_not() {
    assert_eq!(two_rollouts("1", json!({})).play().spans()[0], "a 0:00-10:00");
}

#[test]
fn the_second_waits_for_as_long_as_the_first_stays_enforced() {
    let run = two_rollouts("2", keeping_objects()).at("60:00", Edit::Delete(CGU, cgu_key("first"))).play();
    assert_eq!(run.spans()[0], "a 60:00-70:00");
}

#[test]
fn a_manifest_work_and_a_policy_take_turns_too() {
    let manifests = json!({ "spec": { "manifestWorkTemplate": { "workload": { "manifests": [setting("2")] } } } });
    let first = json!({ "managedPolicies": null, "manifestWorkTemplates": ["t"] });
    let hub = two_rollouts("3", first).with(Kind::ManifestWorkReplicaSet, merged(work_template("t"), manifests));
    assert_eq!(hub.play().spans()[0], "a 10:00-20:00");
}
