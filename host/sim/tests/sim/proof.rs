//! A cluster is complete only on a verdict about the present text of its policies.

mod binding;
mod order;

use crate::support::*;

/// Creates `up` at this time, with `labelling` and these patches to its spec.
fn starting_at(hub: Hub, at: &str, specs: impl IntoIterator<Item = Value>) -> Hub {
    let cgu = hub.manifest(UP, specs.into_iter().chain([labelling()]));
    hub.at(at, Edit::Create(CGU, cgu))
}

fn restart() -> Edit {
    Edit::Restart(time("0:01"))
}

#[track_caller]
fn assert_succeeded_and_holds(run: &Run, clusters: &[&str], policy: &str) {
    assert!(run.ending().contains(" True Completed"), "{}", run.ending());
    clusters.iter().for_each(|name| assert!(run.world.holds(&policy_key(policy), name), "{name} lacks {policy}"));
}

#[track_caller]
fn assert_never_completed(run: &Run, cluster: &str) {
    assert!(run.ending().contains(" False "), "{}", run.ending());
    assert!(!run.results().contains(&format!("{cluster} complete")), "{:?}", run.results());
    assert!(!run.actions().iter().any(|line| line.ends_with(&format!("{cluster} +done"))), "{:?}", run.actions());
}

/// A policy `p` whose one template holds a hub template.
fn templated(hub: Hub) -> Hub {
    let data = json!({ "value": "{{hub fromConfigMap \"\" \"values\" \"v\" hub}}" });
    hub.amend("p", holding(json!({ "kind": "ConfigMap", "metadata": { "name": "c" }, "data": data })))
}

#[test]
fn a_policy_that_is_edited_along_with_its_rollout_is_enforced() {
    for edited_at in ["0:58", "1:00", "1:01"] {
        let hub = hub(&["a"], &["p"]).compliant("a").site("a", |site| site.lag = time("0:05"));
        let run = starting_at(hub, "1:00", []).at(edited_at, revise("p")).play();
        assert_succeeded_and_holds(&run, &["a"], "p");
    }
}

#[test]
fn a_cluster_that_was_cut_off_before_an_edit_is_enforced_in_its_turn_and_never_completes() {
    let edits = [revise("p"), Edit::HubValue("b".into(), "new".into())];
    for (edit, restarts) in edits.into_iter().flat_map(|edit| [(edit.clone(), false), (edit, true)]) {
        let hub = templated(hub(&["a", "b"], &["p"])).compliant("a").compliant("b").cut_off("b", "0:30", None);
        let hub = if restarts { hub.at("1:30", restart()) } else { hub };
        let run = starting_at(hub.at("1:00", edit), "2:00", [strategy(1, 30)]).play_until("10:00");
        assert!(run.enforced().iter().any(|line| line.ends_with("b p")));
        run.assert_says(&["On b", "has not reported on its present text"]);
        assert_never_completed(&run.play_on(), "b");
    }
}

#[test]
fn a_template_that_a_policy_gains_must_answer() {
    let both = templates([configuration("p", json!({})), configuration("new", json!({}))]);
    let hub = hub(&["a"], &["p"]).compliant("a").cut_off("a", "0:30", Some("9:00")).at("1:00", edit_policy("p", both));
    assert_succeeded_and_holds(&starting_at(hub, "2:00", []).play(), &["a"], "p");
}

#[test]
fn an_edit_that_the_propagator_has_yet_to_pass_on_counts() {
    for hub in [hub(&["a"], &["p"]), templated(hub(&["a"], &["p"]))] {
        let mut hub = hub.compliant("a").at("1:00", revise("p"));
        (hub.setup.edit_delay, hub.setup.switch_delay) = (time("5:00"), time("5:00"));
        assert_succeeded_and_holds(&starting_at(hub, "2:00", []).play(), &["a"], "p");
    }
}

#[test]
fn proof_stands_on_a_cluster_that_is_offline_whatever_else_is_edited() {
    let annotate = edit_policy("p", json!({ "metadata": { "annotations": { "note": "x" } } }));
    let two = templates([configuration("x", json!({})), configuration("y", json!({}))]);
    let hub = hub(&["a"], &["p"]).amend("p", two).compliant("a").cut_off("a", "2:00", None).at("3:00", annotate);
    let half_edited = hub.clone().at("1:00", Edit::Revise(policy_key("p"), Some("y".into())));
    for hub in [half_edited.at("1:30", drift("a", "p", true)), hub.at("4:00", restart())] {
        let run = starting_at(hub, "20:00", []).play();
        assert_eq!((run.ending(), run.enforced()), (format!("20:03 {ALREADY_COMPLIANT}"), vec![]));
    }
}

#[test]
fn our_own_switch_back_voids_no_proof_even_across_a_restart() {
    for hub in [hub(&["a", "b"], &["p"]), templated(hub(&["a", "b"], &["p"]))] {
        let hub = hub.at("0:10", revise("p")).cut_off("a", "2:01", None).takes("b", "10:00").at("5:00", restart());
        assert_eq!(starting_at(hub, "1:00", []).play().ending(), format!("12:00 {COMPLETED}"));
    }
}

#[test]
fn a_cluster_that_turns_compliant_under_enforcement_goes_on_at_once() {
    let hub = hub(&["a"], &["p", "q"]).takes("a", "0:02").at("0:59", revise("p")).at("0:59", revise("q"));
    assert_eq!(starting_at(hub, "1:00", []).play().spans(), ["a 1:00-1:04"]);
}

#[test]
fn a_clock_that_is_wrong_neither_proves_a_verdict_nor_holds_one_up() {
    for offset in ["-90:00", "90:00"] {
        let hub = hub(&["a", "b"], &["p"]).compliant("a").compliant("b").cut_off("b", "0:30", None);
        let hub = ["a", "b"].iter().fold(hub, |hub, name| hub.site(name, |site| site.clock_offset = time(offset)));
        let run = starting_at(hub.at("1:00", revise("p")).at("1:30", restart()), "2:00", [strategy(2, 30)]).play();
        assert_eq!(run.results(), ["a complete", "b timedout at p"]);
    }
}

#[test]
fn a_view_answers_for_a_template_that_enforcement_does_not_prompt() {
    let inform_only = templates([configuration("p", json!({ "remediationAction": "InformOnly" }))]);
    let annotate = edit_policy("p", json!({ "metadata": { "annotations": { "note": "x" } } }));
    let hub = hub(&["a"], &["p"]).amend("p", inform_only).at("0:10", revise("p")).at("0:30", drift("a", "p", true));
    let hub = hub.at("1:00", annotate).at("2:00", restart());
    let run = starting_at(hub.clone(), "3:00", []).play();
    assert_succeeded_and_holds(&run, &["a"], "p");
    assert_eq!(run.objects(), NOTHING);
    assert_never_completed(&starting_at(hub.cut_off("a", "2:30", None), "3:00", []).play(), "a");
}

#[test]
fn an_edit_in_mid_rollout_must_be_answered_by_the_clusters_that_completed() {
    for restarts in [false, true] {
        let hub = hub(&["a", "b"], &["p"]).takes("b", "10:00").cut_off("a", "2:00", None).at("3:00", revise("p"));
        let hub = if restarts { hub.at("4:00", restart()) } else { hub };
        let run = hub.cgu([strategy(1, 60)]).play();
        assert_eq!(run.ending(), format!("60:00 {TIMED_OUT}"));
        run.assert_says(&["have not answered an edit: a"]);
    }
}

#[test]
fn a_cluster_that_relapses_in_the_last_batch_keeps_the_rollout_from_succeeding() {
    let hub = hub(&["a", "b"], &["p"]).takes("b", "5:00").takes("a", "4:00").at("4:30", drift("a", "p", false));
    let run = hub.cgu([strategy(2, 60)]).play();
    assert_eq!(run.ending(), format!("8:30 {COMPLETED}"));
}

#[test]
fn drift_on_a_cluster_that_was_never_touched_does_not_count_but_an_edit_does() {
    let hub = hub(&["a", "b"], &["p"]).compliant("a").takes("b", "5:00").cgu([]);
    assert!(hub.clone().at("1:00", drift("a", "p", false)).play().ending().ends_with(COMPLETED));
    assert!(hub.at("1:00", revise("p")).play().ending().contains("False ClustersRelapsed"));
}

#[test]
fn a_child_that_does_not_turn_enforce_and_a_cluster_that_does_not_answer_are_named() {
    let mut slow = hub(&["a"], &["p"]).cgu([]);
    slow.setup.switch_delay = time("9:00");
    slow.play_until("0:50").assert_says(&["On a", "has not turned to enforce"]);
    let cut_off = hub(&["a"], &["p"]).cut_off("a", "-0:01", None).cgu([]).play_until("0:50");
    assert!(cut_off.sites()[0].contains("has not reported on it since"), "{:?}", cut_off.sites());
}

#[test]
fn a_crash_at_any_write_after_an_edit_changes_nothing() {
    let hub = hub(&["a", "b"], &["p"]).compliant("a").compliant("b").cut_off("b", "0:05", None);
    assert_survives_a_crash_at_every_write(starting_at(hub.at("0:10", revise("p")), "1:00", [strategy(1, 20)]));
}
