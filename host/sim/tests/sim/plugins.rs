//! Plugins beside the default ones, and what a rollout does when they fail.

use tranche_core::hook::{ActionVerdict, Answer, Change, Failure, Field, Point, Question, Selection};

use crate::support::*;

#[test]
fn the_progress_plugin_reports_in_a_condition_before_the_rollouts_own() {
    let plugin = json!({ "metadata": { "name": "progress" }, "spec": { "source": { "builtin": "progress" } } });
    let hub = hub(&["a", "b", "c"], &["p"]).stuck("b").stuck("c").with(Kind::Plugin, plugin);
    let run = hub.cgu([strategy(1, 31), using("progress")]).play_until("20:00");
    assert_holds(
        &run.conditions()[..1],
        &["progress.tranche.dev/Progress True", "1 of 3 complete, 1 timed out; batch 3 of 3 ends 00:31 UTC"],
    );
    assert_eq!(run.state(), "Progressing True InProgress: Remediating non-compliant policies");
}

#[test]
fn a_selector_that_is_stopped_is_named_and_the_rollout_waits() {
    for failure in [Failure::Crashed("unreachable".into()), Failure::Time(5000), Failure::Memory(64)] {
        let cause = failure.to_string();
        let hub = hub(&["a"], &["p"]).partner(&[Point::Select], move |_| returned(Err(failure.clone())));
        hub.cgu([using("partner")]).play_until("10:00").assert_refused(&["partner", &cause]);
    }
}

#[test]
fn a_selector_may_reorder_and_drop_clusters_but_not_add_one() {
    let choosing = |names: &'static [&'static str]| {
        let clusters = || names.iter().map(|name| (*name).into()).collect();
        let answer = move || Answer::Select(Ok(Selection { clusters: clusters(), dropped: vec![] }));
        let hub = hub(&["a", "b", "c", "d"], &["p"]).partner(&[Point::Select], move |_| returned(Ok(answer())));
        hub.cgu([using("partner"), json!({ "clusters": ["a", "b", "c"] })]).play_until("10:00")
    };
    assert_eq!(choosing(&["c", "a"]).plan(), ["c", "a"]);
    choosing(&["a", "d"]).assert_refused(&["partner", "addClusters"]);
}

#[test]
fn a_dropped_cluster_has_a_result_with_the_reason_and_no_edit_or_retry_brings_it_back() {
    let selection = Selection { clusters: vec!["a".into()], dropped: vec![("b".into(), "on battery".into())] };
    let hub = hub(&["a", "b", "c"], &["p"])
        .partner(&[Point::Select], move |_| returned(Ok(Answer::Select(Ok(selection.clone())))));
    let hub = hub.cgu([using("partner")]).at("0:10", edit_spec(UP, strategy(2, 60)));
    let hub = hub.at("0:20", edit_spec(UP, json!({ "cancel": true })));
    let run = hub.at("5:00", edit_spec(UP, json!({ "cancel": false, "retry": 1 }))).play_until("0:15");
    let dropped = ["b Deselected: plugin partner left it out (on battery)", "c Deselected: plugin partner left it out"];
    assert_eq!(run.sites()[1..], dropped);
    assert!(run.state().contains("InProgress"), "{}", run.state());

    let run = run.play_on();
    assert_eq!(run.sites()[1..], dropped);
    assert_eq!((run.plan(), run.status().tranche.attempts.len()), (vec!["a".into()], 1));
    assert!(run.enforced().iter().all(|line| line.ends_with("a p")));
}

#[test]
fn to_name_a_dropped_cluster_after_the_start_holds_the_rollout() {
    let selection = Selection { clusters: vec!["a".into(), "b".into()], dropped: vec![] };
    let hub = hub(&["a", "b", "c"], &["p"])
        .partner(&[Point::Select], move |_| returned(Ok(Answer::Select(Ok(selection.clone())))));
    let everyone = json!({ "clusters": [], "clusterLabelSelectors": [{ "matchExpressions": [{ "key": "name", "operator": "Exists" }] }] });
    let hub = hub.cgu([using("partner"), everyone]).at("0:10", edit_spec(UP, json!({ "clusters": ["c"] })));
    let run = hub.play_until("10:00");
    run.assert_says(&["c: a cluster that is added now would not pass"]);
    assert_eq!(run.spans(), ["a 0:00-1:00"]);
}

#[test]
fn an_effect_that_is_not_granted_is_not_applied_and_the_cluster_waits() {
    let hub = hub(&["a"], &["p"]).partner(&[Point::ClusterStart], |call| {
        let mut returned = verdicts(call, |_| ActionVerdict::Done);
        returned.effects.push(("a".into(), Change { field: Field::Label, key: "mine".into(), value: Some("".into()) }));
        returned
    });
    let run = hub.cgu([using("partner")]).play_until("10:00");
    assert_eq!([run.actions(), run.spans()], [NOTHING; 2]);
    run.assert_says(&["partner", "spec.grants.labels"]);
}

#[test]
fn a_start_action_holds_up_only_its_own_cluster() {
    let hub = hub(&["a", "b", "c"], &["p"]);
    let ready = hub.setup.zero + time("5:00");
    let hub = hub.partner(&[Point::ClusterStart], move |call| {
        verdicts(call, |subject| match subject.cluster.as_deref() {
            Some("a") if call.now < ready => ActionVerdict::Again(ready, "draining".into()),
            Some("b") => ActionVerdict::Failed("no spare capacity".into()),
            _ => ActionVerdict::Done,
        })
    });
    let run = hub.cgu([using("partner"), strategy(3, 60)]).play();
    assert_eq!(run.enforced(), ["0:00 c p", "5:00 a p"]);
    assert_eq!(run.status().clusters[0].state, "failed");
    assert!(run.ending().starts_with("6:00 False "), "{}", run.ending());
}

#[test]
fn a_closing_action_that_keeps_crashing_delays_no_withdrawal_and_is_no_success() {
    let hub = hub(&["a", "b"], &["p"]).stuck("b").partner(&[Point::ClusterClose], |_| crash());
    let run = hub.cgu([using("partner"), strategy(2, 10)]).play();
    assert_eq!(run.spans()[1], "b 0:00-10:00");
    assert_holds(&[run.ending()], &[TIMED_OUT]);
}

#[test]
fn deletion_finishes_whatever_a_plugin_does() {
    let points = [Point::RolloutStart, Point::ClusterStart, Point::ClusterClose, Point::RolloutEnd];
    let hub = hub(&["a"], &["p"]).stuck("a").partner(&points, |call| match call.question {
        Question::Action(Point::ClusterClose, _) => crash(),
        Question::Action(Point::RolloutEnd, _) => {
            verdicts(call, |_| ActionVerdict::Again(call.now + time("1:00"), "not yet".into()))
        }
        _ => verdicts(call, |_| ActionVerdict::Done),
    });
    let run = hub.cgu([using("partner")]).at("5:00", Edit::Delete(CGU, cgu_key(UP))).play_until("60:00");
    assert_eq!(run.spans(), ["a 0:00-5:00"]);
    assert_eq!(run.world.list(CGU).count(), 0);
    let notes: Vec<_> = run.events(UP, None).iter().map(|event| event["note"].to_string()).collect();
    assert_holds(&notes, &["partner"]);
}

#[test]
fn a_report_that_crashes_is_named_and_the_rollout_goes_on() {
    let run = hub(&["a"], &["p"]).partner(&[Point::Report], |_| crash()).cgu([using("partner")]).play_until("0:30");
    run.assert_says(&["partner", "crashed"]);
    assert_eq!(run.play_on().ending(), format!("1:00 {COMPLETED}"));
}
