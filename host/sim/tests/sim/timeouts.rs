//! Batch and overall timeouts, canaries, and clusters that recover or relapse.

use crate::support::*;

fn canaries(names: &[&str]) -> Value {
    json!({ "remediationStrategy": { "canaries": names } })
}

/// BZ 2117038.
#[test]
fn a_stuck_first_batch_leaves_the_second_its_half_of_the_time() {
    let run = hub(&["a", "b"], &["p"]).stuck("a").stuck("b").cgu([strategy(1, 18)]).play();
    assert_eq!(run.spans(), ["a 0:00-9:00", "b 9:00-18:00"]);
    assert_eq!(run.ending(), format!("18:00 {TIMED_OUT}"));
    assert_eq!(run.results(), ["a timedout at p", "b timedout at p"]);
    assert_eq!(run.json(UP)["clusters"][0]["currentPolicy"], json!({ "name": "p", "status": "NonCompliant" }));
}

/// BZ 2105992 and 2083631.
#[test]
fn each_batch_gets_an_equal_share_of_the_time_that_is_left() {
    let hub = hub(&["a", "b", "c"], &["p"]).cgu([strategy(1, 30)]).stuck("b").stuck("c");
    assert_eq!(hub.clone().stuck("a").play().spans(), ["a 0:00-10:00", "b 10:00-20:00", "c 20:00-30:00"]);
    assert_eq!(hub.play().spans(), ["a 0:00-1:00", "b 1:00-15:30", "c 15:30-30:00"]);
}

/// CNF-5302.
#[test]
fn a_site_that_comes_back_after_the_timeout_is_not_changed() {
    let offline = |site: &mut Behaviour| site.offline = vec![time("0:00")..time("25:00")];
    let run = hub(&["a"], &["p"]).site("a", offline).cgu([strategy(1, 20)]).play();
    assert_eq!(run.spans(), ["a 0:00-20:00"]);
    assert_eq!(run.world.compliance(&policy_key("p"), "a"), Some(false));
}

#[test]
fn a_site_that_comes_back_in_time_completes() {
    let offline = |site: &mut Behaviour| site.offline = vec![time("0:00")..time("15:00")];
    let run = hub(&["a"], &["p"]).site("a", offline).cgu([strategy(1, 20)]).play();
    assert_eq!(run.ending(), format!("16:00 {COMPLETED}"));
}

#[test]
fn a_timeout_names_the_policy_that_the_cluster_was_at() {
    let never = |site: &mut Behaviour| site.never = Policies::Named(["q".into()].into());
    let run = hub(&["a", "b"], &["p", "q", "r"]).site("a", never).cgu([strategy(2, 10)]).play();
    assert_eq!(run.results(), ["b complete", "a timedout at q"]);
}

/// OCPBUGS-1802.
#[test]
fn a_timeout_that_falls_before_the_first_batch_ends_the_rollout_once_and_enforces_nothing() {
    let status = talm_status(&["a", "b"], json!({ "startedAt": "2025-12-31T23:00:00Z" }));
    let run = hub(&["a", "b"], &["p"]).cgu([strategy(1, 30)]).amend(UP, status).play();
    assert_eq!(run.ending(), format!("0:00 {TIMED_OUT}"));
    assert_eq!([run.spans(), run.objects()], [NOTHING; 2]);
}

#[test]
fn a_timeout_of_zero_given_at_creation_means_the_default_as_in_talm() {
    assert_eq!(hub(&["a"], &["p"]).stuck("a").cgu([strategy(1, 0)]).play().ending(), format!("240:00 {TIMED_OUT}"));
}

/// OCPBUGS-3202.
#[test]
fn a_timeout_that_falls_between_batches_starts_no_other() {
    let hub = hub(&["a", "b"], &["p"]).cgu([strategy(1, 60)]);
    let run = hub.at("1:00", edit_spec(UP, strategy(1, 1))).play();
    assert_eq!(run.ending(), format!("1:00 {TIMED_OUT}"));
    assert_eq!(run.spans(), ["a 0:00-1:00"]);
}

/// OCPBUGS-4200.
#[test]
fn a_timeout_on_a_cluster_with_no_policy_index_ends_the_rollout() {
    for (state, result) in [("NotStarted", "a timedout"), ("InProgress", "a timedout at p")] {
        let progress = json!({ "a": { "state": state, "policyIndex": null } });
        let status = json!({ "status": { "status": { "currentBatchRemediationProgress": progress } } });
        let hub = hub(&["a"], &["p"]).stuck("a").cgu([strategy(1, 10)]);
        let run = hub.at("10:00", Edit::PatchStatus(CGU, cgu_key(UP), status)).play();
        assert_eq!(run.ending(), format!("10:00 {TIMED_OUT}"));
        assert_eq!(run.results(), [result]);
    }
}

#[test]
fn the_timeout_can_be_changed_while_rolling() {
    let with = |timeout| {
        let hub = hub(&["a"], &["p"]).stuck("a").cgu([strategy(1, 10)]);
        hub.at("5:00", edit_spec(UP, strategy(1, timeout))).play().ending()
    };
    assert_eq!(with(30), format!("30:00 {TIMED_OUT}"));
    assert_eq!(with(0), format!("5:00 {TIMED_OUT}"));
    assert_eq!(with(-1), format!("10:00 {TIMED_OUT}"));
}

#[test]
fn abort_in_any_letter_case_ends_the_rollout_at_the_first_batch_timeout() {
    for abort in ["Abort", "abort", "ABORT"] {
        let run =
            hub(&["a", "b"], &["p"]).stuck("a").cgu([strategy(1, 20), json!({ "batchTimeoutAction": abort })]).play();
        assert_eq!(run.ending(), format!("10:00 {TIMED_OUT} on some clusters"));
        assert_eq!(run.spans(), ["a 0:00-10:00"]);
        assert_eq!(run.results(), ["a timedout at p"]);
    }
}

#[test]
fn a_canary_that_times_out_is_recorded_and_ends_the_rollout() {
    let run = hub(&["a", "b", "c"], &["p"]).stuck("c").cgu([strategy(2, 20), canaries(&["c"])]).play();
    assert_eq!(run.ending(), format!("10:00 {TIMED_OUT} on canary clusters"));
    assert_eq!(run.spans(), ["c 0:00-10:00"]);
    assert_eq!(run.results(), ["c timedout at p"]);
    assert_eq!(run.events(UP, Some("RemediationInBatchTimeout")).len(), 1);
}

#[test]
fn an_ordinary_batch_is_no_canary_when_the_canaries_were_compliant_already() {
    let run = hub(&["a", "b", "c"], &["p"]).compliant("c").stuck("a").cgu([strategy(1, 20), canaries(&["c"])]).play();
    assert_eq!(run.spans()[0], "a 0:03-10:03");
    assert_eq!(run.results(), ["c complete", "a timedout at p", "b complete"]);
    assert_eq!(run.ending(), format!("20:03 {TIMED_OUT}"));
}

#[test]
fn a_canary_that_is_deleted_lets_no_other_cluster_start() {
    let hub = hub(&["a", "b"], &["p"]).stuck("b").cgu([canaries(&["b"])]);
    let run = hub.at("2:00", Edit::Delete(Kind::ManagedCluster, Key::global("b"))).play();
    assert_eq!(run.enforced(), ["0:00 b p"]);
    assert!(run.ending().starts_with("2:00 False "), "{}", run.ending());
}

#[test]
fn a_timed_out_cluster_that_recovers_is_recorded_complete_and_gets_its_action() {
    let hub = hub(&["a", "b"], &["p"]).takes("a", "14:00").site("a", |site| site.finishes_after_withdrawal = true);
    let run = hub.cgu([strategy(1, 20), labelling()]).play();
    assert_eq!(run.spans()[0], "a 0:00-10:00");
    assert_eq!(run.actions(), ["0:00 a +started", "0:00 b +started", "11:00 b +done", "14:00 a +done"]);
    assert_eq!(run.results(), ["a complete", "b complete"]);
    assert_eq!(run.ending(), format!("14:00 {COMPLETED}"));
}

#[test]
fn a_timed_out_cluster_that_gets_past_one_policy_is_not_given_the_next() {
    let hub = hub(&["a", "b"], &["p", "q"]).takes("a", "14:00").site("a", |site| site.finishes_after_withdrawal = true);
    let run = hub.cgu([strategy(1, 20)]).play();
    assert_eq!(run.enforced(), ["0:00 a p", "10:00 b p", "11:00 b q"]);
    assert_eq!(run.ending(), format!("20:00 {TIMED_OUT}"));
}

#[test]
fn a_cluster_that_complies_after_the_end_changes_nothing() {
    let run =
        hub(&["a"], &["p"]).stuck("a").cgu([strategy(1, 10), labelling()]).at("11:00", drift("a", "p", true)).play();
    assert_eq!(run.results(), ["a timedout at p"]);
    assert_eq!(run.actions(), ["0:00 a +started"]);
}

#[test]
fn a_relapse_in_an_earlier_batch_is_named_and_holds_up_the_success() {
    let hub = hub(&["north", "south"], &["p"]).cgu([strategy(1, 20)]).at("1:30", drift("north", "p", false));
    let run = hub.clone().play_until("5:00");
    run.assert_says(&["north"]);
    assert_eq!(run.play_on().ending(), format!("20:00 {TIMED_OUT}"));
    assert_eq!(hub.at("7:00", drift("north", "p", true)).play().ending(), format!("7:00 {COMPLETED}"));
}

#[test]
fn a_cluster_that_vanishes_from_a_policy_that_it_owed_has_not_finished() {
    let hub = hub(&["a", "b"], &["p"]).takes("a", "5:00").cgu([strategy(2, 10), labelling()]);
    let run = hub.at("2:00", Edit::Bind(policy_key("p"), only(&["b"]))).play();
    assert_eq!(run.results(), ["b complete", "a timedout at p"]);
    assert_eq!(run.ending(), format!("10:00 {TIMED_OUT}"));
}

#[test]
fn a_deleted_cluster_frees_its_slot_at_once_and_the_rollout_does_not_succeed() {
    let hub = hub(&["a", "b"], &["p"]).stuck("a").cgu([]);
    let run = hub.at("2:00", Edit::Delete(Kind::ManagedCluster, Key::global("a"))).play();
    assert_eq!(run.spans(), ["a 0:00-2:00", "b 2:00-3:00"]);
    assert_eq!(run.status().clusters[0].state, "removed");
    assert!(run.ending().starts_with("3:00 False "), "{}", run.ending());
}
