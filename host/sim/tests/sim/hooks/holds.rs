//! A gate that holds the whole rollout.

use tranche_core::hook::{Call, Point, Point::*, Read, Returned};

use super::having_read;
use crate::support::*;

/// Asks for a hold once a cluster has completed, unless one has been released.
fn wary(call: &Call) -> Returned {
    let has_cause = call.progress.complete > 0 && call.kept.released_at.is_none();
    having_read([Read::Progress], Returned { hold: has_cause.then(|| "calls drop".into()), ..agree(call) })
}

fn rolling(point: Point, spec: Value) -> Hub {
    hub(&["a", "b", "c"], &["p"]).plugin(script("x", &[point]).answers(wary).spec(spec)).cgu([using("x")])
}

#[test]
fn no_cluster_starts_until_someone_resumes_whatever_becomes_of_the_plugin() {
    for point in [BatchGate, ClusterGate] {
        let hub = rolling(point, json!({})).at("3:00", Edit::Restart(time("0:10")));
        let run = hub.at("5:00", edit_plugin("x", json!({ "monitor": true }))).at("10:00", resume()).play_until("9:00");
        assert_holds(&[run.state()], &["HeldByPlugin", "at the request of plugin x: calls drop"]);
        assert_eq!(run.play_on().spans(), ["a 0:00-1:00", "b 10:00-11:00", "c 11:00-12:00"]);
    }
}

#[test]
fn a_hold_and_its_release_survive_a_crash_at_every_write() {
    assert_survives_a_crash_at_every_write(rolling(ClusterGate, json!({})).at("10:00", resume()));
}

#[test]
fn a_plugin_in_monitor_mode_holds_nothing() {
    let run = rolling(ClusterGate, json!({ "monitor": true })).play();
    assert_eq!(run.ending(), format!("3:00 {COMPLETED}"));
    assert_holds(&run.notes(), &["PluginMonitored", "calls drop"]);
}

#[test]
fn an_action_that_asks_for_a_hold_fails_its_call() {
    let run = rolling(ClusterStart, json!({})).play_until("5:00");
    run.assert_says(&["Plugin x gave an invalid answer: only a gate of a rollout that has started can hold it"]);
}

#[test]
fn a_resume_releases_only_the_holds_that_it_has_shown_and_only_for_that_attempt() {
    let late =
        script("z", &[ClusterGate]).answers(|call| if call.now < moment("10:00") { agree(call) } else { wary(call) });
    let hub = hub(&["a", "b", "c"], &["p"]).stuck("c").plugin(script("x", &[ClusterGate]).answers(wary)).plugin(late);
    let hub = hub.cgu([using_all(&["x", "z"]), strategy(1, 30)]).at("10:00", resume()).at("20:00", resume());
    let run = hub.at("90:00", steer(UP, Say::Retry { relapsed: false })).play_until("15:00");
    assert_holds(&[run.state()], &["at the request of plugin z: calls drop"]);
    assert_eq!(run.enforced(), ["0:00 a p"]);
    let run = run.play_to("80:00");
    assert_eq!(run.enforced().len(), 3);
    run.calls.take();
    let calls = run.play_on().calls.all();
    assert!(!calls.is_empty() && calls.iter().all(|call| call.kept.released_at.is_none()));
}
