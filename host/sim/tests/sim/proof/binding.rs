//! Which policies a cluster owes, and what becomes of one that owes none.

use super::{assert_never_completed, assert_succeeded_and_holds};
use crate::support::*;

fn by_label() -> Value {
    json!({ "clusters": null, "clusterLabelSelectors": [{}] })
}

#[test]
fn a_cluster_owes_a_policy_whose_root_does_not_list_it() {
    let only_a = json!({ "status": { "status": [{ "clustername": "a", "compliant": "Compliant" }] } });
    let hub = hub(&["a", "b"], &["p"]).compliant("a").stuck("b").cgu([labelling(), json!({ "enable": false })]);
    let run = hub.at("1:00", Edit::PatchStatus(Kind::Policy, policy_key("p"), only_a)).at("2:00", enable(true)).play();
    assert_never_completed(&run, "b");
}

#[test]
fn a_cluster_that_a_taint_has_taken_out_of_the_placement_owes_the_policy() {
    let mut hub = hub(&["a", "b"], &["p"]).site("b", |site| site.offline = vec![time("1:00")..time("30:00")]);
    hub.setup.intolerant.insert(policy_key("p"));
    let hub = hub.cgu([by_label(), labelling(), json!({ "enable": false })]).at("5:00", enable(true));
    let run = hub.play_until("10:00");
    run.assert_says(&["On b", "a taint keeps the cluster out"]);
    assert_succeeded_and_holds(&run.play_on(), &["a", "b"], "p");
}

#[test]
fn a_completed_cluster_that_a_taint_takes_out_keeps_its_proof() {
    let mut hub = hub(&["a", "b"], &["p"]).takes("b", "9:00").cut_off("a", "2:00", None);
    hub.setup.intolerant.insert(policy_key("p"));
    assert_eq!(hub.cgu([]).play().ending(), format!("10:00 {COMPLETED}"));
}

#[test]
fn a_completed_cluster_that_comes_back_after_an_edit_is_not_taken_for_unbound() {
    let mut hub = hub(&["a", "b"], &["p"]).takes("b", "9:00").cut_off("a", "2:00", Some("30:00"));
    hub.setup.intolerant.insert(policy_key("p"));
    assert_eq!(hub.cgu([strategy(1, 60)]).at("8:00", revise("p")).play().ending(), format!("60:00 {TIMED_OUT}"));
}

#[test]
fn a_relapse_is_not_forgotten_when_a_taint_takes_the_child_away() {
    let mut hub = hub(&["a", "b"], &["p"]).takes("b", "19:00").cut_off("a", "3:00", None);
    hub.setup.intolerant.insert(policy_key("p"));
    let hub = hub.at("2:00", drift("a", "p", false)).at("15:00", super::restart());
    assert_eq!(hub.cgu([strategy(1, 60)]).play().ending(), format!("60:00 {TIMED_OUT}"));
}

#[test]
fn a_root_that_is_enforce_is_not_rolled_out_but_must_be_met() {
    let hub = hub(&["a"], &["p"]).amend("p", json!({ "spec": { "remediationAction": "enforce" } })).cgu([labelling()]);
    let run = hub.clone().play();
    assert_eq!((run.ending(), run.enforced()), (format!("1:00 {COMPLETED}"), vec![]));
    assert_never_completed(&hub.stuck("a").play(), "a");
}

#[test]
fn a_policy_that_after_completion_unbinds_need_not_hold() {
    let hub = hub(&["a", "b"], &["p"]).bind("p", labelled("due", "")).takes("b", "5:00");
    let hub = hub.label("a", json!({ "due": "" })).label("b", json!({ "due": "" })).at("2:00", drift("a", "p", false));
    let unbinding = json!({ "actions": { "afterCompletion": { "removeClusterLabels": ["due"] } } });
    assert_eq!(hub.cgu([strategy(2, 60), unbinding]).play().ending(), format!("5:00 {COMPLETED}"));
}

#[test]
fn an_unbound_cluster_is_never_complete_and_fails_the_rollout_only_if_it_is_named() {
    let hub = hub(&["a", "b"], &["p"]).bind("p", only(&["a"]));
    let named = hub.clone().cgu([labelling()]).play();
    assert_eq!(named.ending(), "1:00 False ClustersNotBound: No listed policy is bound to b");
    let selected = hub.cgu([by_label(), labelling()]).play();
    assert_eq!(selected.ending(), format!("1:00 {COMPLETED}"));
    for run in [named, selected] {
        assert_eq!(run.results(), ["a complete"]);
        assert_holds(&run.status().tranche.warnings, &["bound to b"]);
        assert_eq!(run.actions(), ["0:00 a +started", "1:00 a +done"]);
        assert_eq!(run.sites()[1], "b NotBound: no listed policy is bound to it");
    }
}

#[test]
fn a_rollout_that_lists_no_policy_completes_nobody() {
    assert_never_completed(&hub(&["a"], &[]).cgu([by_label(), labelling()]).play(), "a");
}

#[test]
fn an_unbound_canary_keeps_the_rollout_from_starting_until_it_is_bound() {
    let hub = hub(&["a", "k"], &["p"]).bind("p", only(&["a"])).cgu([strategic(json!({ "canaries": ["k"] }))]);
    let run = hub.at("9:00", Edit::Bind(policy_key("p"), only(&["a", "k"]))).play_until("8:00");
    run.assert_refused(&["CanaryNotBound", "canaries k"]);
    assert_eq!(run.play_on().plan(), ["k", "a"]);
}

#[test]
fn a_cluster_whose_child_policy_is_gone_is_named_and_does_not_complete() {
    let gone = Edit::Delete(Kind::Policy, Key::new("a", "policies.p"));
    let run = hub(&["a"], &["p"]).cgu([labelling()]).at("0:30", gone).play_until("0:40");
    run.assert_says(&["On a", "has no child policy"]);
    assert_never_completed(&run.play_on(), "a");
}
