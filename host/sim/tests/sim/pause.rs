//! `enable: false`, before the start and after it.

use crate::support::*;

#[test]
fn a_disabled_rollout_is_planned_but_touches_nothing_and_spends_no_time() {
    let hub = hub(&["a", "b"], &["p"]).stuck("a").compliant("b");
    let run = hub
        .cgu([strategy(1, 10), labelling(), json!({ "enable": false })])
        .at("60:00", enable(true))
        .play_until("59:00");
    assert_eq!(run.state(), "Progressing False NotEnabled: Not enabled");
    assert_eq!(run.plan(), ["a"]);
    assert_eq!(run.objects(), ["Placement policies/up-p-placement-x", "PlacementBinding policies/up-p-placement-x"]);
    assert_eq!([run.spans(), run.actions()], [NOTHING; 2]);
    assert_eq!(run.play_on().spans(), ["a 60:03-70:03"]);
}

#[test]
fn a_pause_lets_clusters_in_flight_finish_and_starts_no_other() {
    let hub = hub(&["a", "b"], &["p", "q"]).cgu([]).at("0:30", enable(false)).at("30:00", enable(true));
    let run = hub.play_until("29:00");
    assert_eq!(run.results(), ["a complete"]);
    assert!(run.state().starts_with("Progressing True "), "{}", run.state());
    run.assert_says(&["enable"]);

    let run = run.play_on();
    assert_eq!(run.enforced(), ["0:00 a p", "1:00 a q", "30:00 b p", "31:00 b q"]);
    assert_eq!(run.ending(), format!("32:00 {COMPLETED}"));
}

#[test]
fn the_clock_stands_still_only_once_nothing_is_in_flight() {
    let hub = hub(&["a", "b", "c"], &["p"]).takes("a", "4:00").stuck("b").stuck("c").cgu([strategy(1, 30)]);
    let run = hub.at("1:00", enable(false)).at("100:00", enable(true)).play();
    assert_eq!(run.spans()[1..], ["b 100:00-113:00", "c 113:00-126:00"]);
    assert_eq!(run.ending(), format!("126:00 {TIMED_OUT}"));
}

#[test]
fn a_cluster_in_flight_times_out_during_a_pause() {
    let hub = hub(&["a", "b"], &["p"]).stuck("a").stuck("b").cgu([strategy(1, 20)]);
    let run = hub.at("1:00", enable(false)).at("50:00", enable(true)).play();
    assert_eq!(run.spans(), ["a 0:00-10:00", "b 50:00-60:00"]);
}

#[test]
fn a_rollout_whose_last_cluster_finishes_during_a_pause_ends() {
    let run = hub(&["a"], &["p"]).cgu([]).at("0:30", enable(false)).play();
    assert_eq!(run.ending(), format!("1:00 {COMPLETED}"));
}

#[test]
fn the_stopped_clock_outlives_a_restart() {
    let hub = hub(&["a", "b"], &["p"]).stuck("b").cgu([strategy(1, 10)]).at("0:30", enable(false));
    let run = hub.at("20:00", Edit::Restart(time("5:00"))).at("40:00", enable(true)).play();
    assert_eq!(run.spans()[1], "b 40:00-49:00");
}
