//! Changing a Plugin under running rollouts, and its own conditions.

use tranche_api::labels;
use tranche_core::hook::Point::*;
use tranche_sim::world::Fault;

use crate::support::*;

const HEALTHY: &str = "Available=True/AsExpected Progressing=False/AsExpected Degraded=False/AsExpected";
const LAST_GOOD: &str = "Available=True/AsExpected Progressing=False/AsExpected Degraded=True/LoadFailed";

fn x() -> Script {
    script("x", &[ClusterGate])
}

fn switch_to(version: &str) -> Edit {
    edit_plugin("x", json!({ "source": source("x", version) }))
}

fn manage(state: &str) -> Edit {
    edit_plugin("x", json!({ "managementState": state }))
}

/// `up` starts a cluster every minute, and `later` starts at 10:00. Version 2 of the plugin is to be had.
fn rolling() -> Hub {
    let hub = hub(&["a", "b", "c", "z"], &["p"]).plugin(x()).component(x().version("2"));
    let later = hub.manifest("later", [using("x"), json!({ "clusters": ["z"] })]);
    hub.cgu([using("x"), json!({ "clusters": ["a", "b", "c"] })]).at("10:00", Edit::Create(CGU, later))
}

/// The version that each call went to: `0:00 a v1`.
fn versions(run: &Run) -> Vec<String> {
    let version = |call: &tranche_core::hook::Call| if call.digest == digest("x", "1") { "v1" } else { "v2" };
    run.calls.tell(|call| format!("{} {}", who(&subjects(call)[0]), version(call)))
}

#[test]
fn a_running_rollout_keeps_its_version_across_a_restart_and_a_later_one_gets_the_new() {
    let run = rolling().at("0:30", switch_to("2")).at("1:20", Edit::Restart(time("0:10"))).play();
    assert_eq!(versions(&run), ["0:00 a v1", "1:00 b v1", "2:00 c v1", "10:00 z v2"]);
    assert_eq!(run.status().tranche.start.as_ref().unwrap().plugins["x"], digest("x", "1"));
    assert_eq!((run.health("x").as_str(), run.plugin("x").version.as_str()), (HEALTHY, "2"));
}

#[test]
fn a_rollout_whose_bytes_are_gone_waits_says_so_and_can_be_pinned_again() {
    let repin = |version| {
        Edit::Patch(CGU, cgu_key(UP), json!({ "metadata": { "annotations": { labels::REPIN: digest("x", version) } } }))
    };
    let hub = rolling().at("0:10", switch_to("2")).at("0:30", Edit::Restart(time("0:10")));
    let mut run = hub.at("4:00", repin("3")).at("6:00", repin("2")).play_until("0:20");
    run.world.plugins().forget_script(&source("x", "1"));
    let run = run.play_to("5:00");
    run.assert_says(&["PluginUnavailable", "no longer has the component", &digest("x", "1"), labels::REPIN]);
    assert_eq!(run.health("x"), HEALTHY);
    let run = run.play_on();
    assert_eq!(versions(&run), ["0:00 a v1", "6:00 b v2", "7:00 c v2", "10:00 z v2"]);
    assert_eq!(run.ending(), format!("8:00 {COMPLETED}"));
}

#[test]
fn the_last_good_version_serves_while_a_new_one_does_not_load_or_asks_for_more_and_after_a_restart() {
    for (version, cause) in [("missing", "x-missing.wasm"), ("greedy", "spec.grants.events")] {
        let hub = rolling().component(x().version("greedy").wanting(json!({ "events": true })));
        let hub = hub.at("4:00", switch_to(version)).at("6:00", Edit::Restart(time("0:10")));
        let mut run = hub.play_until("4:00");
        for limit in ["5:00", "12:00"] {
            run = run.play_to(limit);
            assert_eq!(
                (run.health("x").as_str(), run.plugin("x").version.as_str()),
                (LAST_GOOD, "1"),
                "{version} at {limit}"
            );
            assert_holds(&[run.plugin("x").conditions[2].message.clone()], &[cause]);
        }
        assert_eq!(versions(&run)[3], "10:00 z v1");
    }
}

#[test]
fn a_plugin_that_never_loaded_is_named_with_the_cause_until_it_is_mended() {
    let hub = hub(&["a"], &["p"]).plugin(x().spec(json!({ "source": source("x", "missing") }))).cgu([using("x")]);
    let run = hub.at("5:00", switch_to("1")).play_until("4:00");
    run.assert_refused(&["PluginUnavailable: Plugin x does not load", "x-missing.wasm"]);
    assert_eq!(run.health("x"), "Available=False/LoadFailed Progressing=False/AsExpected Degraded=True/LoadFailed");
    let run = run.play_on();
    assert_eq!((run.spans(), run.health("x")), (vec!["a 5:00-6:00".into()], HEALTHY.into()));
}

#[test]
fn every_condition_has_a_reason_a_message_and_the_generation_that_it_is_about() {
    let run = rolling().at("20:00", switch_to("2")).play();
    assert_eq!(run.plugin("x").conditions.len(), 3);
    for condition in run.plugin("x").conditions {
        assert!(!condition.reason.is_empty() && !condition.message.is_empty(), "{condition:?}");
        assert_eq!(condition.observed_generation, Some(2));
        assert!(condition.last_transition_time < moment("0:00"), "{condition:?}");
    }
}

fn switched_off(reason: &str) -> String {
    format!("Available=True/{reason} Progressing=False/{reason} Degraded=False/{reason}")
}

#[test]
fn an_unmanaged_plugin_keeps_what_is_loaded_and_follows_no_change_even_across_a_restart() {
    let hub = rolling().at("4:00", manage("Unmanaged")).at("5:00", switch_to("2"));
    let run = hub.at("6:00", Edit::Restart(time("0:10"))).at("20:00", manage("Managed")).play_until("15:00");
    assert_eq!(versions(&run)[3], "10:00 z v1");
    assert_eq!((run.health("x"), run.plugin("x").version), (switched_off("CurrentlyUnmanaged"), "1".into()));
    let run = run.play_on();
    assert_eq!((run.health("x"), run.plugin("x").version), (HEALTHY.into(), "2".into()));
}

#[test]
fn a_removed_or_deleted_plugin_is_never_skipped_in_silence() {
    let run = rolling().at("0:30", manage("Removed")).at("30:00", manage("Managed")).play_until("20:00");
    assert_eq!((run.health("x"), run.plugin("x").version), (switched_off("CurrentlyRemoved"), "".into()));
    assert_holds(&[run.state()], &["PluginUnavailable: Plugin x is switched off"]);
    assert_holds(&run.history("later", "Validated"), &["10:00 False PluginUnavailable: Plugin x is switched off"]);
    assert_eq!(run.enforced(), ["0:00 a p"]);
    assert_holds(&[run.play_on().ending()], &[COMPLETED]);

    let run = rolling().at("0:30", Edit::Delete(Kind::Plugin, Key::global("x"))).play_until("20:00");
    assert_holds(&[run.state()], &["PluginUnavailable: Plugin x does not exist"]);
    assert_eq!(run.enforced(), ["0:00 a p"]);
}

#[test]
fn a_slow_load_is_progressing_and_not_degraded() {
    let mut hub = hub(&[], &[]).plugin(x()).component(x().version("2")).at("1:00", switch_to("2"));
    hub.setup.faults.chances.insert(Fault::SlowHook, 1.0);
    (hub.setup.faults.delay, hub.setup.faults.until) = (time("20:00"), LIMIT);
    let run = hub.play_until("1:04");
    assert_eq!(run.health("x"), "Available=True/AsExpected Progressing=True/Loading Degraded=False/AsExpected");
    assert_eq!(run.play_on().health("x"), HEALTHY);
}

#[test]
fn one_failed_call_is_not_degraded_but_a_minute_of_them_is_until_one_works() {
    let failing_until = |until: &'static str| {
        let gate = x().answers(move |call| if call.now < moment(until) { crash() } else { agree(call) });
        hub(&["a"], &["p"]).plugin(gate).cgu([using("x")])
    };
    let degraded = |run: &Run| {
        run.lines(|what| match what {
            TraceEvent::PluginCondition { condition, .. } if condition.type_ == "Degraded" => {
                Some(condition.reason.to_string())
            }
            _ => None,
        })
    };
    assert_eq!(degraded(&failing_until("0:01").play())[1..], NOTHING);
    let run = failing_until("5:00").play_until("3:00");
    assert_eq!(run.health("x"), "Available=True/AsExpected Progressing=False/AsExpected Degraded=True/CallsFailing");
    assert_eq!(run.play_on().health("x"), HEALTHY);
}

#[test]
fn a_kind_that_the_hub_does_not_serve_gives_one_condition() {
    let reads = json!({
        "hubReads": [{ "group": "metal3.io", "kind": "BareMetalHost", "namespaces": ["*"] }],
        "spokeReads": [{ "kind": "Node" }],
    });
    let mut hub = hub(&[], &[]).plugin(x().granted(reads));
    let views = super::kind("view.open-cluster-management.io", "ManagedClusterView");
    hub.setup.outside.unserved = [super::kind("metal3.io", "BareMetalHost"), views].into();
    let run = hub.play();
    assert_eq!(run.health("x"), "Available=True/AsExpected Progressing=False/AsExpected Degraded=True/KindUnavailable");
    assert_holds(&[run.plugin("x").conditions[2].message.clone()], &["BareMetalHost.metal3.io", "ManagedClusterViews"]);
}

#[test]
fn a_restart_writes_nothing_to_a_plugin_that_is_as_it_was() {
    let mut run = rolling().at("20:00", manage("Unmanaged")).play();
    let writes = run.world.writes();
    run.world.schedule(time("30:00"), Edit::Restart(time("1:00")));
    assert_eq!(run.play_on().world.writes(), writes);
}

#[test]
fn a_version_with_more_hook_points_is_not_served_until_they_are_allowed_even_after_a_restart() {
    let hub = rolling().component(script("x", &[Select, ClusterGate]).version("wider")).at("4:00", switch_to("wider"));
    let allow = edit_plugin("x", json!({ "hookPoints": ["select", "cluster-gate"] }));
    let mut run = hub.at("6:00", Edit::Restart(time("0:10"))).at("20:00", allow).play_until("4:00");
    for limit in ["5:00", "19:00"] {
        run = run.play_to(limit);
        let status = run.plugin("x");
        assert_eq!((run.health("x").as_str(), status.hook_points), (LAST_GOOD, vec!["cluster-gate".into()]));
        assert_holds(&[status.conditions[2].message.clone()], &["not allowed (select)", "[select, cluster-gate]"]);
    }
    assert_eq!(run.calls.at(Select), NOTHING);
    let run = run.play_on();
    assert_eq!((run.health("x").as_str(), run.plugin("x").version.as_str()), (HEALTHY, "wider"));
}

#[test]
fn a_component_keeps_the_settings_that_it_last_served_with_across_a_restart() {
    for version in ["2", "missing"] {
        let edit = edit_plugin("x", json!({ "source": source("x", version), "settings": { "old": null, "new": 1 } }));
        let hub = rolling().amend("x", json!({ "spec": { "settings": { "old": 1 } } }));
        let run = hub.at("0:10", edit).at("0:30", Edit::Restart(time("0:10"))).play_until("5:00");
        let settings = run.calls.tell(|call| json!(call.settings).to_string());
        assert_eq!(settings, ["0:00", "1:00", "2:00"].map(|at| format!(r#"{at} {{"old":1}}"#)), "{version}");
    }
}

#[test]
fn only_a_rollout_that_started_before_the_fleet_was_a_grant_keeps_that_right() {
    let as_released = json!({ "status": { "tranche": { "start": { "needsFleetGrant": null } } } });
    let hub =
        rolling().at("0:20", Edit::Restart(time("0:20"))).at("0:30", Edit::PatchStatus(CGU, cgu_key(UP), as_released));
    let may_read = hub.play().calls.tell(|call| format!("{} {}", who(&subjects(call)[0]), call.grants.fleet));
    assert_eq!(may_read, ["0:00 a false", "1:00 b true", "2:00 c true", "10:00 z false"]);
}

#[test]
fn a_list_of_hook_points_also_binds_the_component_that_serves() {
    let run = rolling().at("0:30", edit_plugin("x", json!({ "hookPoints": ["report"] }))).play_until("5:00");
    assert_eq!(versions(&run), ["0:00 a v1"]);
    run.assert_says(&[
        "Plugin x has a component with hook points that its spec.hookPoints does not allow: cluster-gate",
    ]);
}
