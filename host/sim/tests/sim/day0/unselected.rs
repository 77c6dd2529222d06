//! New clusters that have no policy with a wave, or not all of theirs, and clusters that were restored.

use super::*;

/// The cluster `a`, which the policy `p` reaches only once it has the label `role: du`.
fn unselected() -> Hub {
    new_site().bind("p", labelled("role", "du"))
}

/// Adds a Placement with this spec, and binds it to a policy. The propagator does not act on them.
fn placed(hub: Hub, policy: &str, spec: Value) -> Hub {
    let metadata = json!({ "namespace": "policies", "name": policy });
    let reference = |kind: &str| json!({ "kind": kind, "name": policy });
    let binding =
        json!({ "metadata": metadata, "placementRef": reference("Placement"), "subjects": [reference("Policy")] });
    hub.with(Kind::Placement, json!({ "metadata": metadata, "spec": spec })).with(Kind::PlacementBinding, binding)
}

fn selecting(labels: Value) -> Value {
    json!({ "predicates": [{ "requiredClusterSelector": { "labelSelector": { "matchLabels": labels } } }] })
}

fn is_done(run: &Run) -> bool {
    run.world.get(Kind::ManagedCluster, &Key::global("a")).unwrap()["metadata"]["labels"]["ztp-done"].is_string()
}

/// The time and reason of each Event of day 0.
fn told(run: &Run) -> Vec<String> {
    run.notices().iter().map(|line| line.split_once(": ").unwrap().0.into()).collect()
}

#[test]
fn a_cluster_that_no_waved_policy_selects_is_done_after_the_wait_and_is_not_enforced_later() {
    let hub = placed(unselected(), "p", selecting(json!({ "role": "du" })));
    let run = hub.at("600:00", relabel("a", json!({ "role": "du" }))).play_until("9:59");
    assert!(!is_done(&run));
    let run = run.play_on();
    assert_eq!((is_done(&run), told(&run)), (true, vec!["10:02 Normal ZtpDone".into()]));
    assert_eq!([made(&run), run.enforced()], [NOTHING; 2]);
}

#[test]
fn waved_policies_that_are_enforced_or_disabled_leave_nothing_to_wait_for() {
    for spec in [json!({ "remediationAction": "enforce" }), json!({ "disabled": true })] {
        let run = placed(unselected(), "p", json!({})).amend("p", json!({ "spec": spec })).play();
        assert_eq!(told(&run), ["10:02 Normal ZtpDone"], "{spec}");
    }
}

#[test]
fn a_restart_does_not_prolong_the_wait_and_a_cluster_that_was_left_new_need_only_settle() {
    assert_eq!(told(&unselected().at("8:00", Edit::Restart(time("0:10"))).play()), ["10:02 Normal ZtpDone"]);
    assert_eq!(told(&unselected().at("1:00", Edit::Restart(time("599:00"))).play()), ["600:30 Normal ZtpDone"]);
}

#[test]
fn the_wait_begins_when_the_cluster_is_available() {
    let installing = unselected().site("a", |site| site.offline = vec![time("0:00")..time("45:00")]);
    assert_eq!(told(&installing.play()), ["55:00 Normal ZtpDone"]);
}

#[test]
fn a_cluster_that_a_placement_selects_stays_new_while_the_propagator_is_down() {
    let hub = placed(unselected(), "p", selecting(json!({ "name": "a" })));
    let run = hub.at("60:00", Edit::Bind(policy_key("p"), only(&["a"]))).play_until("59:00");
    assert!(!is_done(&run));
    assert_holds(&run.notices(), &["10:02 Warning ZtpWaiting", "placement of policies/p", "propagator"]);
    assert_eq!(run.play_on().enforced(), ["60:32 a p"]);
}

/// The cluster `a` has the policy `p`, and is selected for `q`, which comes first and has not reached it.
fn lacking_one() -> Hub {
    placed(new_site().with(Kind::Policy, merged(policy("q"), wave("0"))).bind("q", only(&[])), "q", json!({}))
}

#[test]
fn a_rollout_waits_for_a_policy_that_is_on_its_way_but_not_for_ever() {
    let run = lacking_one().at("5:00", Edit::Bind(policy_key("q"), only(&["a"]))).play();
    assert_eq!((made(&run), policies(&run)), (vec!["5:32 ztp-install/a".into()], &json!(["q", "p"])));
    assert_eq!(made(&lacking_one().play()), ["10:02 ztp-install/a"]);
}

#[test]
fn a_taint_that_keeps_a_cluster_from_a_policy_holds_day_0() {
    let taint = json!({ "spec": { "taints": [{ "key": "maintenance", "effect": "NoSelect" }] } });
    let run = lacking_one().at("0:10", Edit::Patch(Kind::ManagedCluster, Key::global("a"), taint)).play();
    assert_eq!((is_done(&run), made(&run)), (false, vec![]));
    assert_holds(&run.notices(), &["ZtpWaiting", "a taint keeps it out of the placement of policy policies/q"]);
}

#[test]
fn a_restored_cluster_gets_its_rollout_only_when_a_person_says_so() {
    let restored = |name: Value| json!({ "velero.io/restore-name": name });
    let hub = new_site().label("a", restored(json!("back"))).at("60:00", relabel("a", restored(Value::Null)));
    let run = hub.play_until("59:00");
    assert_holds(&run.notices(), &["ZtpWaiting", "restored from a backup"]);
    assert_eq!(made(&run.play_on()), ["60:30 ztp-install/a"]);
    assert!(is_done(&unselected().label("a", restored(json!("back"))).play()));
}
