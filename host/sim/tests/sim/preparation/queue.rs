//! `preCachingStrategy`. Time begins at midnight UTC on a Thursday, and each pull takes ten minutes.

use tranche_sim::world::Fault;

use super::*;

const ZONE: &str = "tranche.dev/time-zone";

fn queued(strategy: Value) -> Value {
    json!({ "preCaching": true, "preCachingStrategy": strategy })
}

fn slots(count: u32) -> Value {
    queued(json!({ "maxConcurrency": count }))
}

fn daily(start: &str, end: &str) -> Value {
    queued(json!({ "windows": [{ "start": start, "end": end }], "defaultZone": "UTC" }))
}

/// The minute in which each Job began: `a 10`.
fn pulls(run: &Run) -> Vec<String> {
    let began = run.world.trace().iter().filter_map(|happening| match &happening.what {
        TraceEvent::Job { cluster, news: JobEvent::Began, .. } => {
            Some(format!("{cluster} {}", happening.at.num_minutes()))
        }
        _ => None,
    });
    began.collect()
}

fn most_at_once(run: &Run) -> usize {
    let mut pulling = std::collections::BTreeSet::new();
    let counts = run.world.trace().iter().filter_map(|happening| {
        let TraceEvent::Job { cluster, news, .. } = &happening.what else { return None };
        _ = if *news == JobEvent::Began { pulling.insert(cluster) } else { pulling.remove(cluster) };
        Some(pulling.len())
    });
    counts.max().unwrap()
}

#[test]
fn clusters_take_the_slots_in_the_plans_order_and_a_failure_frees_one() {
    let hub = failing(takes(fleet(&["a", "b", "c", "d"]), "d", Job::PreCaching, "25:00"), "a", Job::PreCaching);
    let run = hub.cgu([slots(2), with_canaries(&["d"])]).play_until("5:00");
    run.assert_says(&["Precaching is held up on b, c: at most 2 pre-cache at once"]);
    assert_eq!(states(&run, Job::PreCaching)["b"], "NotStarted");
    let run = run.play_on();
    assert_eq!(pulls(&run).into_iter().sorted().collect_vec(), ["a 0", "b 10", "c 20", "d 0"]);
    assert_eq!(run.results(), ["d complete", "b complete", "c complete"]);
    assert_clean(&run, &["a", "b", "c", "d"]);
}

#[test]
fn an_edit_of_the_limit_applies_at_once() {
    let run = fleet(&["a", "b", "c"]).cgu([slots(1)]).at("3:00", edit_spec(UP, slots(3))).play();
    assert_eq!(pulls(&run), ["a 0", "b 3", "c 3"]);
}

#[test]
fn a_crash_exceeds_no_limit_and_pulls_nothing_twice() {
    let hub = fleet(&["a", "b"]).cgu([slots(1), disabled()]);
    for write in (0..hub.clone().play_until("30:00").world.writes()).step_by(3) {
        let mut hub = hub.clone();
        hub.setup.faults.at_write = Some((write, Fault::CrashAfterWrite));
        let run = hub.play_until("30:00");
        assert_eq!((most_at_once(&run), job_starts(&run)), (1, 2), "write {write}");
        run.assert_says(&["Precaching is completed for all clusters"]);
    }
}

#[test]
fn a_queued_cluster_that_is_offline_for_a_while_is_passed_over_and_does_not_fail() {
    let run = offline(fleet(&["a", "b", "c"]), "b", "5:00", "25:00").cgu([slots(1)]).play();
    assert_eq!(pulls(&run), ["a 0", "c 10", "b 25"]);
    assert_holds(&[run.ending()], &[COMPLETED]);
}

#[test]
fn one_that_stays_offline_fails_after_half_an_hour_but_not_while_others_have_yet_to_pull() {
    let hub = offline(fleet(&["a", "b"]), "a", "0:00", "600:00").cgu([slots(1)]);
    let run = hub.clone().play();
    assert_eq!(
        (starts(&run), &states(&run, Job::PreCaching)["a"]),
        (vec!["b 30".into()], &json!("UnrecoverableError"))
    );

    let hub = takes(offline(hub, "a", "0:00", "50:00"), "b", Job::PreCaching, "60:00");
    assert_eq!(pulls(&hub.play()), ["b 0", "a 60"]);
}

#[test]
fn a_cluster_that_goes_offline_as_it_pulls_gives_up_its_slot() {
    let hub = takes(offline(fleet(&["a", "b"]), "a", "5:00", "120:00"), "a", Job::PreCaching, "20:00");
    assert_eq!(pulls(&hub.clone().cgu([slots(1)]).play()), ["a 0", "b 5"]);

    // Nothing hurries a rollout that is disabled, so there it gets another turn.
    let run = hub.cgu([slots(1), disabled()]).play();
    assert_eq!(pulls(&run), ["a 0", "b 35", "a 120"]);
    run.assert_says(&["Precaching is completed for all clusters"]);
}

#[test]
fn an_offline_cluster_that_is_still_queued_stays_out_when_pre_caching_is_switched_off() {
    let hub = offline(fleet(&["a", "b"]), "a", "0:00", "30:00").cgu([slots(1), disabled()]);
    let run = hub.at("20:00", edit_spec(UP, json!({ "enable": true, "preCaching": false }))).play();
    assert_eq!(starts(&run), ["b 20"]);
}

#[test]
fn each_cluster_begins_in_the_window_on_its_own_clock() {
    let annotation = json!({ "metadata": { "annotations": { ZONE: "Europe/Berlin" } } });
    let hub = fleet(&["a", "b", "c"]).label("a", json!({ ZONE: "America.New_York" })).amend("b", annotation);
    let run = hub.cgu([daily("02:00", "03:00")]).play_until("30:00");
    run.assert_says(&["Progressing False WaitingForWindow"]);
    run.assert_says(&["held up on a: its window opens at 2026-01-01T07:00:00Z"]);
    let run = run.play_on();
    assert_eq!((pulls(&run), starts(&run)[0].as_str()), (["b 60", "c 120", "a 420"].map(String::from).into(), "a 430"));
}

#[test]
fn a_pull_outlasts_its_window_and_the_queue_waits_for_the_next_that_is_not_blacked_out() {
    let windows = json!([{ "days": ["Thu", "friday", "SAT"], "start": "00:00", "end": "00:15" }]);
    let strategy =
        json!({ "maxConcurrency": 1, "windows": windows, "blackouts": ["2026-01-02"], "defaultZone": "UTC" });
    let run = fleet(&["a", "b", "c"]).cgu([queued(strategy)]).play_until("3000:00");
    assert_eq!(pulls(&run), ["a 0", "b 10", "c 2880"]);
    assert_holds(&[run.ending()], &[COMPLETED]);
}

#[test]
fn a_cluster_that_is_cut_off_as_it_begins_does_not_pull_once_its_window_has_closed() {
    let hub = fleet(&["a"]).cut_off("a", "59:00", Some("80:00")).cgu([daily("01:00", "01:10")]);
    assert_eq!(pulls(&hub.play_until("1600:00")), ["a 1500"]);
}

#[test]
fn an_outage_outside_the_window_fails_no_cluster() {
    let run = offline(fleet(&["a"]), "a", "0:00", "100:00").cgu([daily("02:00", "03:00")]).play();
    assert_eq!((pulls(&run), starts(&run)), (vec!["a 120".into()], vec!["a 130".into()]));
}

#[test]
fn a_cluster_without_a_known_zone_is_left_out_and_named() {
    let hub = fleet(&["a", "b", "c"]).label("a", json!({ ZONE: "UTC" })).label("c", json!({ ZONE: "Mars" }));
    let run = hub.cgu([queued(json!({ "windows": [{ "start": "00:00", "end": "01:00" }] }))]).play();
    assert_eq!((pulls(&run), starts(&run)), (vec!["a 0".into()], vec!["a 10".into()]));
    run.assert_says(&["Not pre-cached on b: it has no time zone", ZONE]);
    run.assert_says(&["Not pre-cached on c: \"Mars\" is no time zone"]);
}

#[test]
fn a_bad_value_is_refused_in_the_words_of_the_maintenance_window_plugin() {
    let window = |start, end| json!({ "windows": [{ "start": start, "end": end }] });
    let beside = |more| merged(window("01:00", "02:00"), more);
    for (settings, field) in [
        (window("02:00", "02:00"), "windows[0]"),
        (window("24:00", "01:00"), "windows[0]"),
        (window("2:00", "03:00"), "windows[0]"),
        (window(" 2:00", "03:00"), "windows[0]"),
        (window("01:00", "24:01"), "windows[0]"),
        (json!({ "windows": [{ "days": ["Mo"], "start": "01:00", "end": "02:00" }] }), "windows[0]"),
        (beside(json!({ "blackouts": ["2026-02-30"] })), "blackouts[0]"),
        (beside(json!({ "blackouts": ["26-12-24"] })), "blackouts[0]"),
        (beside(json!({ "blackouts": ["2026-12-24..2026-12-23"] })), "blackouts[0]"),
        (beside(json!({ "defaultZone": "Mars" })), "defaultZone"),
    ] {
        let run = fleet(&["a"]).cgu([queued(settings.clone())]).play();
        let state = run.state();
        let (_, words) = state.split_once(&format!("spec.preCachingStrategy.{field}: ")).expect(&state);
        assert_eq!((job_starts(&run), state.starts_with("Validated False")), (0, true), "{state}");

        let spec = json!({ "source": { "builtin": "maintenance-window" }, "settings": settings });
        let gated = fleet(&["a"]).with(Kind::Plugin, json!({ "metadata": { "name": "window" }, "spec": spec }));
        gated.cgu([json!({ "plugins": [{ "name": "window" }] })]).play().assert_refused(&[field, words]);
    }
    let run = fleet(&["a"]).cgu([queued(beside(json!({ "zoneKey": "no key" })))]).play();
    run.assert_refused(&["spec.preCachingStrategy.zoneKey"]);
}

/// 120 clusters, which are planned every 24 seconds at most, in 40 slots.
fn large() -> Hub {
    let names = (0..120).map(site_name).collect_vec();
    let hub = fleet(&names.iter().map(String::as_str).collect_vec());
    let takes_longer = |hub, (number, name): (usize, &String)| {
        takes(hub, name, Job::PreCaching, &format!("{}:00", 10 + number % 40 / 10 * 5))
    };
    names.iter().enumerate().fold(hub, takes_longer).cgu([slots(40), disabled()])
}

#[test]
fn a_large_rollout_fills_a_slot_between_two_plans_but_not_with_a_cluster_that_has_changed() {
    // The first edit has it planned just before a poll shows that ten Jobs have ended.
    let hub = large().at("9:55", relabel("s99", json!({ "a": "b" }))).at("9:58", relabel("s40", json!({ "a": "b" })));
    let run = hub.play_until("10:15");
    let begun = |name: &str| states(&run, Job::PreCaching)[name] != "NotStarted";
    assert_eq!((40..120).filter(|number| begun(&site_name(*number))).collect_vec(), (41..51).collect_vec());

    let run = run.play_to("90:00");
    assert_eq!((most_at_once(&run), job_starts(&run)), (40, 120));
    run.assert_says(&["Precaching is completed for all clusters"]);
}

#[test]
fn a_large_rollout_gathers_changes_while_it_waits_for_a_window_and_begins_as_that_opens() {
    let hub = large().amend(UP, json!({ "spec": daily("00:20", "00:25") }));
    let hub = hub.at("19:50", drift("s00", "p", true)).at("19:55", drift("s01", "p", true));
    let run = hub.play_until("19:59");
    assert_eq!(run.status().remediation_plan.iter().flatten().count(), 119);
    let run = run.play_to("60:00");
    assert_eq!(pulls(&run).iter().map(|pull| pull.split_once(' ').unwrap().1).collect_vec(), ["20"; 40]);
}
