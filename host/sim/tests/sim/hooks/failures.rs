//! Plugins that fail: who is held up, and how often they are tried again.

use itertools::Itertools;
use tranche_core::hook::{Call, Point, Point::*};

use crate::support::*;

fn fleet(size: usize) -> Vec<String> {
    (0..size).map(|number| format!("s{number:02}")).collect()
}

fn all_at_once(size: usize) -> Hub {
    hub(&fleet(size).iter().map(String::as_str).collect_vec(), &["p"]).cgu([using("partner"), strategy(100, 30)])
}

#[test]
fn one_cluster_that_crashes_a_call_holds_up_no_other_in_its_batch() {
    for point in [ClusterGate, BeforeEnable, ClusterStart] {
        let is_bad = |call: &_| subjects(call).iter().any(|subject| who(subject) == "s13");
        let run = all_at_once(40).partner(&[point], move |call| if is_bad(call) { crash() } else { agree(call) });
        let run = run.play_until("0:00");
        let others = fleet(40).into_iter().filter(|name| name != "s13").map(|name| format!("{name} 0:00-"));
        assert_eq!(run.spans(), others.collect_vec(), "{point:?}");
        let wait = format!("Plugin partner crashed: unreachable (at {}, for s13)", point.name());
        assert_eq!(run.play_to("0:01").status().tranche.waiting, [wait]);
    }
}

#[test]
fn a_cancel_that_meets_a_failing_plugin_gives_each_cluster_its_result() {
    for point in [Validate, Select] {
        let fails_late = move |call: &Call| if since_zero(call) < time("5:00") { agree(call) } else { crash() };
        let hub = hub(&["a", "b"], &["p"]).compliant("b").partner(&[point], fails_late);
        let hub = hub.cgu([using("partner"), json!({ "enable": false })]);
        let run = hub.at("5:00", edit_spec(UP, json!({ "cancel": true }))).play();
        let sites = run.sites();
        let standings = sites.iter().map(|site| site.split(':').next().unwrap()).collect_vec();
        assert_eq!(standings, ["a NeverStarted", "b AlreadyCompliant"], "{point:?}");
        assert_eq!(run.json(UP)["managedPoliciesForUpgrade"][0]["name"], "p", "{point:?}");
    }
}

#[test]
fn a_call_that_keeps_failing_is_tried_at_doubling_intervals_of_up_to_a_minute() {
    for point in [Validate, Select, RolloutGate, ClusterStart, Inspect] {
        let mut hub = hub(&["a"], &["p"]).partner(&[point], |_| crash()).cgu([using("partner")]);
        hub = hub.amend("partner", json!({ "spec": { "grants": { "hubReads": [{ "kind": "Pod" }] } } }));
        let calls = hub.play_until("10:00").calls.all();
        let gaps = calls.iter().tuple_windows().map(|(a, b)| (b.now - a.now).num_milliseconds()).collect_vec();
        assert!(gaps.len() > 12, "{point:?}: {gaps:?}");
        // Inspections also rest for five seconds.
        let least = if point == Point::Inspect { 5000 } else { 0 };
        for (failures, gap) in gaps.iter().enumerate() {
            let full = (1000 << failures).min(60_000);
            assert!((full * 3 / 4..=full.max(least)).contains(gap), "{point:?}: {gaps:?}");
        }
    }
}

#[test]
fn a_plugin_that_is_down_is_not_called_once_for_each_cluster_and_all_go_on_when_it_is_back() {
    let hub =
        all_at_once(64).partner(&[ClusterStart], |call| if call.now < moment("10:00") { crash() } else { agree(call) });
    let run = hub.play();
    let is_counted = |call: &&_| (time("2:00")..time("10:00")).contains(&since_zero(call));
    let calls = run.calls.all().iter().filter(is_counted).count();
    assert!(calls <= 16, "{calls} calls in eight minutes");
    let last = run.world.trace().iter().rfind(|happening| matches!(happening.what, TraceEvent::Enforced { .. }));
    assert!(last.unwrap().at <= time("11:00"), "{:?}", run.enforced());
    assert_eq!(run.enforced().len(), 64);
}

#[test]
fn the_ending_names_a_plugin_that_was_failing_when_time_ran_out() {
    for point in [BatchGate, ClusterGate, ClusterStart, CompletionGate] {
        let until = strategic(json!({ "notAfter": moment("10:00") }));
        let run = hub(&["a"], &["p"]).partner(&[point], |_| crash()).cgu([using("partner"), until]).play();
        assert_holds(&[run.ending()], &["TimedOut"]);
        assert_holds(&run.status().tranche.warnings, &["When time ran out: Plugin partner crashed", point.name()]);
    }
}

#[test]
fn a_selector_that_drops_every_cluster_brings_no_success() {
    use tranche_core::hook::{Answer, Selection};
    let hub = hub(&["a"], &["p"]).partner(&[Select], |_| returned(Ok(Answer::Select(Ok(Selection::default())))));
    hub.cgu([using("partner")]).play().assert_refused(&["partner", "it left every cluster out"]);
}
