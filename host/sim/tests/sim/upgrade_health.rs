//! The built-in plugin `upgrade-health`, as its real component.

mod sites;

use sites::*;
use tranche_api::plugin::GroupKind;

use crate::support::*;

fn fail_early() -> Value {
    json!({ "failEarly": true })
}

fn network_down(minute: u32) -> [Value; 2] {
    [waiting_on("network"), operator("network", "False", minute)]
}

#[test]
fn a_compliant_site_completes_only_once_it_is_at_the_target() {
    let hub =
        with_health_gate(&["a"], json!({})).all_show("0:30", [waiting_on("network"), operator("network", "True", 0)]);
    let run = hub.all_show("50:00", [at_version(NEW)]).upgrade(1).play_until("41:30");
    let slow = "slow: working towards 4.16.3: waiting on network for 41 min";
    assert_eq!(run.report(), format!("True Slow: 1 in flight: 1 slow. a is {slow}"));
    assert_holds(&run.status().tranche.waiting, &["completion-gate", "not yet seen healthy"]);
    let run = run.play_on();
    assert_eq!(run.ending(), format!("50:00 {COMPLETED}"));
    assert!(!run.conditions().concat().contains("upgrade-health"));
}

#[test]
fn a_sound_site_starts_and_completes_though_its_observed_generation_is_behind() {
    let behind = json!({ "metadata": { "generation": 3 }, "status": { "observedGeneration": 2 } });
    let hub = with_health_gate(&["a"], json!({})).one_shows("a", "0:00", [merged(at_version(OLD), behind.clone())]);
    let run = hub.all_show("5:00", [merged(at_version(NEW), behind)]).upgrade(1).play();
    assert_eq!(run.results(), ["a complete"]);
}

#[test]
fn a_healthy_site_at_another_version_never_completes() {
    let hub = with_health_gate(&["a"], json!({})).all_show("5:00", [at_version("4.16.2")]);
    let run = hub.upgrade(1).play_until("60:00");
    assert_holds(&[run.report()], &["a is not started: the target is 4.16.3, and it is at 4.16.2"]);
    assert_eq!(run.play_on().ending(), format!("120:00 {TIMED_OUT}"));
}

#[test]
fn a_rollout_without_a_target_does_not_start_until_a_setting_gives_one() {
    let settings = json!({ "plugins": [{ "name": "upgrade-health", "settings": { "targetVersion": OLD } }] });
    let hub = with_health_gate(&["a"], json!({ "targetVersion": null })).amend("p", policy("p"));
    let run = hub.upgrade(1).at("30:00", edit_spec(UP, settings)).play_until("29:00");
    run.assert_says(&["for a, there is no target", "set targetVersion"]);
    assert_eq!(run.play_on().ending(), format!("31:00 {COMPLETED}"));
}

#[test]
fn a_site_that_no_policy_gives_a_target_does_not_complete_and_the_rollout_says_why() {
    let hub = with_health_gate(&["a", "b"], json!({ "targetVersion": null })).with(Kind::Policy, policy("q"));
    let hub = hub.bind("p", only(&["a"])).all_show("5:00", [at_version(NEW)]);
    let run = hub.cgu([using("upgrade-health"), strategy(2, 60), json!({ "managedPolicies": ["p", "q"] })]);
    let run = run.play_until("30:00");
    assert_eq!(run.results(), ["a complete"]);
    assert_holds(&run.status().tranche.waiting, &["unknown: at 4.16.3; there is no target", "for b"]);
}

#[test]
fn a_rollout_with_nothing_to_do_needs_no_target() {
    let hub = with_health_gate(&["a"], json!({ "targetVersion": null }));
    let run = hub.cgu([using("upgrade-health"), json!({ "managedPolicies": [] })]).play();
    assert_holds(&[run.ending()], &["ClustersNotBound"]);
}

#[test]
fn a_site_that_complies_already_is_held_to_the_policys_target_and_is_not_enforced() {
    for setting in [Value::Null, OLD.into()] {
        let hub = with_health_gate(&["a"], json!({ "targetVersion": setting })).compliant("a");
        let run = hub.one_shows("a", "30:00", [at_version(NEW)]).upgrade(1).play();
        assert_eq!((run.ending(), run.enforced()), (format!("30:03 {COMPLETED}"), vec![]), "{setting}");
    }
}

#[test]
fn a_site_that_complies_already_and_is_failing_is_not_called_complete() {
    let hub = with_health_gate(&["a", "b"], json!({})).compliant("a").one_shows("a", "0:00", network_down(0));
    let run = hub.all_show("2:00", [at_version(NEW)]).upgrade(2).play();
    assert_eq!(run.results(), ["b complete", "a refused"]);
}

#[test]
fn the_target_follows_an_edit_of_the_policy() {
    let hub = with_health_gate(&["a"], json!({})).all_show("5:00", [at_version("4.16.4")]).upgrade(1);
    let run = hub.at("30:00", Edit::Patch(Kind::Policy, policy_key("p"), asking_for("4.16.4"))).play();
    assert_eq!(run.ending(), format!("31:01 {COMPLETED}"));
}

#[test]
fn an_unhealthy_site_starts_once_it_is_well_or_is_refused_and_the_next_batch_goes_on() {
    let down = || [operator("image-registry", "False", 0)];
    let hub =
        with_health_gate(&["a", "b", "c"], json!({})).one_shows("a", "0:00", down()).one_shows("b", "0:00", down());
    let hub = hub.one_shows("b", "4:00", [operator("image-registry", "True", 4)]);
    let run = hub.all_show("2:00", [at_version(NEW)]).upgrade(2).play();
    assert_eq!(run.enforced(), ["4:00 b p", "10:00 c p"]);
    assert_eq!(run.results(), ["b complete", "a refused", "c complete"]);
    assert_holds(&[run.reason_of("a").into()], &["image-registry has been unavailable for 10 min (no pods)"]);
}

#[test]
fn a_dead_site_that_is_alone_in_its_batch_does_not_stop_the_rollout_for_good() {
    let hub = with_health_gate(&["a", "b"], json!({})).site("a", |site| site.offline = vec![time("0:00")..LIMIT]);
    let run = hub.all_show("2:00", [at_version(NEW)]).upgrade(1).play();
    assert_eq!(
        (run.enforced(), run.results()),
        (vec!["10:00 b p".into()], vec!["a refused".into(), "b complete".into()])
    );
}

#[test]
fn with_its_gates_off_it_only_reports() {
    let hub = with_health_gate(&["a"], json!({ "gateStart": false, "gateCompletion": false }));
    let run = hub.one_shows("a", "0:00", network_down(0)).takes("a", "45:00").upgrade(1).play();
    assert_holds(&run.reports(), &["False Failing", "network has been unavailable for 44 min"]);
    assert_eq!(run.ending(), format!("45:00 {COMPLETED}"));
}

#[test]
fn a_failing_site_is_failed_early_only_on_request_whether_or_not_it_complies() {
    let play = |settings| {
        with_health_gate(&["a", "b"], settings).stuck("b").all_show("5:00", network_down(5)).upgrade(2).play()
    };
    let run = play(fail_early());
    assert_eq!(run.spans(), ["a 0:00-25:00", "b 0:00-25:00"]);
    for (site, gate) in [("a", "completion-gate"), ("b", "flight-gate")] {
        assert_holds(&[run.reason_of(site).into()], &[gate, "network has been unavailable for 20 min"]);
    }
    assert_eq!(play(json!({})).ending(), format!("120:00 {TIMED_OUT}"));
}

#[test]
fn a_rebooting_single_node_is_unknown_and_is_not_failed_for_what_its_view_caught_last() {
    let hub = with_health_gate(&["a"], fail_early()).site("a", |site| site.offline = vec![time("6:00")..time("50:10")]);
    let hub = hub.all_show("5:00", network_down(5)).all_show("45:00", [at_version(NEW)]);
    let run = hub.upgrade(1).play_until("49:00");
    assert_holds(&[run.report()], &["Unknown Unknown: ", "a is unknown: the hub does not hear from it"]);
    assert_eq!(run.play_on().ending(), format!("50:30 {COMPLETED}"));
}

#[test]
fn a_stale_view_is_unknown_however_healthy_it_looks() {
    for (label, value) in
        [("feature.open-cluster-management.io/addon-work-manager", "unhealthy"), ("openshiftVersion", "4.16.1")]
    {
        let hub = with_health_gate(&["a"], fail_early()).all_show("5:00", [at_version(NEW)]).upgrade(1);
        let hub =
            hub.at("2:00", relabel("a", json!({ label: value }))).at("60:00", relabel("a", json!({ label: null })));
        let run = hub.play_until("59:00");
        assert_holds(&[run.report()], &["a is unknown: its views are stale", value]);
        assert_eq!(run.play_on().ending(), format!("60:00 {COMPLETED}"));
    }
}

#[test]
fn an_object_that_cannot_be_read_makes_only_its_own_site_unknown() {
    let future = merged(at_version(NEW), json!({ "status": { "history": "moved" } }));
    let hub =
        with_health_gate(&["a", "b"], json!({})).all_show("5:00", [at_version(NEW)]).one_shows("a", "2:00", [future]);
    let run = hub.upgrade(2).play_until("10:00");
    assert_holds(&[run.report()], &["a is unknown: cannot read the ClusterVersion", "moved"]);
    assert_eq!(run.results(), ["b complete"]);
}

#[test]
fn a_site_that_timed_out_completes_when_its_upgrade_does() {
    let hub = with_health_gate(&["a", "b"], fail_early())
        .all_show("0:30", [waiting_on("dns")])
        .all_show("9:00", [at_version(NEW)]);
    let hub = hub.one_shows("a", "0:30", [waiting_on("dns")]).one_shows("a", "70:00", network_down(59));
    let run = hub.one_shows("a", "80:00", [at_version(NEW)]).upgrade(1).play();
    assert_eq!(run.spans()[0], "a 0:00-60:00");
    assert_eq!(run.ending(), format!("80:00 {COMPLETED}"));
}

#[test]
fn views_follow_the_sites_in_flight() {
    let hub =
        with_health_gate(&["a", "b"], json!({})).all_show("1:00", [waiting_on("etcd, kube-apiserver, dns, console")]);
    let hub = hub.all_show("3:00", [waiting_on("network")]).all_show("5:00", [at_version(NEW)]);
    let mut run = hub.upgrade(1).play_until("0:00");
    for second in (10..600).step_by(20) {
        run = run.until(&format!("0:{second}"));
        assert_eq!([run.views_of("a"), run.views_of("b")], if second < 300 { [3, 0] } else { [0, 3] }, "at {second} s");
    }
    let run = run.play_on();
    assert_eq!((run.ending(), run.objects()), (format!("10:00 {COMPLETED}"), vec![]));
}

#[test]
fn a_hub_without_views_is_named_on_the_plugin_and_no_site_is_touched() {
    let mut hub = with_health_gate(&["a"], json!({})).upgrade(1);
    let views = GroupKind { group: "view.open-cluster-management.io".into(), kind: "ManagedClusterView".into() };
    hub.setup.outside.unserved.insert(views);
    let run = hub.play();
    let conditions = &run.world.get(Kind::Plugin, &Key::global("upgrade-health")).unwrap()["status"]["conditions"];
    let cause = "the hub does not serve ManagedClusterViews";
    assert_holds(&[conditions[2].to_string()], &["Degraded", "True", cause]);
    assert_holds(&[run.reason_of("a").into()], &["unknown", cause]);
    assert_eq!(run.spans(), NOTHING);
}

#[test]
fn five_hundred_sites_fit_the_default_limits_and_cost_one_report_a_minute() {
    let names: Vec<_> = (0..500).map(|number| format!("site-{number:03}")).collect();
    let hub = with_health_gate(&names.iter().map(String::as_str).collect::<Vec<_>>(), json!({}));
    let hub = hub.all_show("0:30", [waiting_on("network"), operator("network", "True", 0)]);
    let hub = hub.one_shows("site-499", "0:30", network_down(0)).all_show("4:00", [at_version(NEW)]);
    let run = hub.upgrade(500).play_until("0:20");
    assert_holds(&[run.report()], &["500 in flight: 500 not started. site-000, site-001, site-002 and 497 more"]);

    let run = run.until("1:50");
    let (before, run) = (run.reports().len(), run.until("3:50"));
    assert_eq!(run.reports().len() - before, 2);
    assert_holds(&[run.report()], &["500 in flight: 1 failing, 499 progressing. site-499 is failing"]);
    let run = run.play_on();
    assert!(run.ending().ends_with(COMPLETED));
    assert_eq!(run.lines(|what| matches!(what, TraceEvent::PluginFailed { .. }).then(|| format!("{what:?}"))), NOTHING);
}
