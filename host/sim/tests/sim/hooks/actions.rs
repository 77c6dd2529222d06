//! Resumable actions, their state and their keys.

use std::sync::{Arc, Mutex};

use chrono::TimeDelta;
use itertools::Itertools;
use tranche_core::hook::{ActionVerdict::*, Call, Change, Field, Point::*, Read, Returned};
use tranche_sim::world::Fault;

use crate::support::*;

#[test]
fn an_action_is_resumed_at_its_time_with_its_state_and_the_close_gets_the_last_one() {
    let hub = hub(&["a"], &["p"]).partner(&[ClusterStart, ClusterApplied, ClusterClose], |call| {
        acts(call, |subject| match (call.question.point(), subject.state.as_deref()) {
            (ClusterStart, None) => (Again(moment("2:00"), "draining".into()), Some("1".into())),
            (ClusterStart, Some("1")) if call.now < moment("2:00") => (Again(moment("2:00"), "draining".into()), None),
            (ClusterStart, _) => (Done, Some("2".into())),
            _ => (Done, None),
        })
    });
    let run = hub.cgu([using("partner")]).at("1:00", Edit::Restart(time("0:10"))).play_until("1:30");
    assert_eq!(run.status().tranche.waiting, ["Plugin partner is waiting: draining (at cluster-start, for a)"]);
    let run = run.play_on();
    let expected = [
        "0:00 cluster-start a",
        "1:10 cluster-start a[1]",
        "2:00 cluster-start a[1]",
        "3:00 cluster-applied a[2]",
        "3:00 cluster-close a=complete[2]",
    ];
    assert_eq!(run.calls.lines(), expected);
    assert_eq!(run.spans(), ["a 2:00-3:00"]);
    assert_eq!(run.status().tranche.actions, []);
}

#[test]
fn each_plugin_and_each_subject_has_a_state_of_its_own() {
    let keeper = |name: &'static str| {
        script(name, &[RolloutStart, ClusterStart, ClusterClose, RolloutEnd])
            .answers(move |call| acts(call, |subject| (Done, Some(format!("{name}{}", who(subject))))))
    };
    let hub = hub(&["a", "b"], &["p"]).plugin(keeper("x")).plugin(keeper("y"));
    let run = hub.cgu([using_all(&["x", "y"]), strategy(2, 10)]).play();
    let closes =
        ["1:00 cluster-close a=complete[ya] b=complete[yb]", "1:00 cluster-close a=complete[xa] b=complete[xb]"];
    assert_eq!(run.calls.at(ClusterClose), closes);
    assert_eq!(run.calls.at(RolloutEnd), ["1:00 rollout-end -=complete[y-]", "1:00 rollout-end -=complete[x-]"]);
}

#[test]
fn a_state_past_its_limit_is_refused_and_the_cluster_waits() {
    let hub = hub(&["a"], &["p"]).partner(&[ClusterStart], |call| acts(call, |_| (Done, Some("x".repeat(257)))));
    let run = hub.cgu([using("partner")]).play_until("5:00");
    assert_eq!(run.spans(), NOTHING);
    run.assert_says(&["its state of 257 bytes is past spec.limits.stateBytes, 256"]);
}

#[test]
fn an_action_has_the_same_key_at_every_delivery_and_shares_it_with_no_other() {
    let points = [RolloutStart, BeforeEnable, ClusterStart, ClusterApplied, ClusterClose, RolloutEnd];
    let hub = || {
        let hub = hub(&["a", "b"], &["p"]).plugin(script("x", &points)).plugin(script("y", &points));
        hub.cgu([using_all(&["x", "y"])]).named_cgu("other", [using("x"), json!({ "clusters": ["a"] })])
    };
    let mut repeats = 0;
    for write in 0..hub().play().world.writes() {
        let mut hub = hub();
        hub.setup.faults.at_write = Some((write, Fault::CrashBeforeWrite));
        let calls = hub.play().calls.all();
        let deliveries = calls.iter().flat_map(|call| {
            let about = (&call.cgu.as_ref().unwrap().metadata.name, &call.plugin, call.question.point());
            subjects(call).iter().map(move |subject| ((about, who(subject)), &subject.key))
        });
        let deliveries = deliveries.collect_vec();
        let distinct = deliveries.iter().unique().collect_vec();
        assert!(distinct.iter().map(|(action, _)| action).all_unique(), "a crash at write {write}");
        assert!(distinct.iter().map(|(_, key)| key).all_unique(), "a crash at write {write}");
        repeats += deliveries.len() - distinct.len();
    }
    assert!(repeats > 0, "no action was ever delivered twice");
}

#[test]
fn a_granted_effect_is_made_before_the_cluster_is_enforced() {
    let marker = script("marker", &[ClusterStart]).granted(json!({ "labels": ["example.com/"] })).answers(|call| {
        let mut returned = agree(call);
        let change = Change { field: Field::Label, key: "example.com/busy".into(), value: Some("yes".into()) };
        returned.effects.push(("a".into(), change));
        returned
    });
    let run = hub(&["a"], &["p"]).plugin(marker).cgu([using("marker")]).play();
    let steps = run.lines(|what| match what {
        TraceEvent::Metadata { change, .. } => Some(change.key.to_string()),
        TraceEvent::Enforced { .. } => Some("enforced".into()),
        _ => None,
    });
    assert_eq!(steps, ["0:00 example.com/busy", "0:00 enforced"]);
}

#[test]
fn a_start_action_that_fails_the_rollout_lets_nothing_be_enforced() {
    let hub =
        hub(&["a"], &["p"]).partner(&[RolloutStart, ClusterStart, RolloutEnd], |call| match call.question.point() {
            RolloutStart => verdicts(call, |_| Failed("no ticket".into())),
            _ => agree(call),
        });
    let run = hub.cgu([using("partner")]).play();
    assert_eq!(run.calls.lines(), ["0:00 rollout-start -", "0:00 rollout-end -=failed"]);
    assert_eq!(run.spans(), NOTHING);
    let cause = "The rollout did not get under way: plugin partner failed at rollout-start: no ticket";
    assert_eq!(run.ending(), format!("0:00 False Failed: {cause}"));
}

#[test]
fn a_cluster_whose_applied_action_fails_is_not_complete() {
    let hub = hub(&["a"], &["p"]).partner(&[ClusterApplied], |call| verdicts(call, |_| Failed("no signal".into())));
    let run = hub.cgu([using("partner"), labelling()]).play();
    assert_eq!(run.ending(), "1:00 False ClustersFailed: Clusters did not complete: a (failed)");
    assert_eq!(run.actions(), ["0:00 a +started"]);
}

#[test]
fn a_call_holds_no_more_clusters_than_the_plugin_takes() {
    let mut pairs = script("pairs", &[ClusterStart]);
    pairs.component.batch_size = 2;
    let run = hub(&["a", "b", "c"], &["p"]).plugin(pairs).cgu([using("pairs"), strategy(3, 10)]).play();
    assert_eq!(run.calls.lines(), ["0:00 cluster-start a b", "0:00 cluster-start c"]);
}

#[test]
fn an_action_that_changes_what_it_reads_is_slowed_down() {
    let calls = Arc::new(Mutex::new(0));
    let count = calls.clone();
    let restless = move |call: &Call| {
        let mut count = count.lock().unwrap();
        *count += 1;
        let change = Change { field: Field::Annotation, key: "n".into(), value: Some(count.to_string().into()) };
        let again = verdicts(call, |_| Again(call.now + TimeDelta::hours(1), "busy".into()));
        Returned { effects: vec![("a".into(), change)], reads: vec![Read::Cluster("a".into())], ..again }
    };
    let hub = hub(&["a"], &["p"]).partner(&[ClusterStart], restless);
    hub.amend("partner", json!({ "spec": { "grants": { "annotations": ["n"] } } }))
        .cgu([using("partner")])
        .play_until("1:00");
    // Twenty-one at once, and then one a second.
    assert_eq!(*calls.lock().unwrap(), 81);
}
