//! `maintenance-window` lets a site start only within its own window.

use super::*;

const ZONE: &str = "tranche.dev/time-zone";

/// Sites that are in UTC unless they say otherwise, with a window from 02:00 to 04:00.
fn nightly(sites: &[&str], settings: Value) -> Hub {
    let windows = json!({ "windows": [{ "start": "02:00", "end": "04:00" }], "defaultZone": "UTC" });
    hub(sites, &["p"]).gate("maintenance-window", merged(windows, settings))
}

fn windowed(strategy: Value) -> [Value; 2] {
    [using("maintenance-window"), strategy]
}

#[test]
fn each_site_starts_in_its_own_zone_and_the_wait_spends_none_of_its_time() {
    let hub = nightly(&["a", "b", "c"], json!({})).amend("a", annotate(ZONE, Some("America/New_York")));
    let hub = hub.label("a", json!({ ZONE: "UTC" })).label("c", json!({ ZONE: "Europe.Athens" })).takes("a", "29:00");
    let run = hub.cgu(windowed(sliding(1, 30))).play_until("200:00");
    run.assert_says(&["its window opens at 2026-01-01 07:00 UTC (02:00 in America/New_York)"]);
    let run = run.play_on();
    assert_eq!(run.spans(), ["a 420:00-449:00", "b 120:00-121:00", "c 0:00-1:00"]);
    assert_eq!(run.ending(), format!("449:00 {COMPLETED}"));
}

#[test]
fn a_site_that_was_allowed_but_got_no_slot_in_time_waits_for_the_next_window() {
    let hub = nightly(&["a", "b", "c"], json!({})).takes("a", "50:00").takes("b", "50:00");
    let run = hub.cgu(windowed(sliding(1, 60))).play_until("1600:00");
    assert_eq!(run.starts(), ["a 120:00", "b 170:00", "c 1560:00"]);
}

#[test]
fn an_allow_runs_out_while_another_gate_holds_the_site() {
    let hub = nightly(&["a"], json!({})).gate("site-ready", json!({ "refuseAfterMinutes": 600 }));
    let spec = [using_all(&["maintenance-window", "site-ready"]), sliding(1, 60)];
    assert_eq!(hub.offline("a", "0:00", "181:00").cgu(spec).play_until("1600:00").starts(), ["a 1560:00"]);
}

#[test]
fn in_batches_a_site_needs_the_rest_of_its_batchs_time() {
    // The first batch has 100 minutes. The second inherits 199, which no window holds.
    let hub = nightly(&["a", "b"], json!({})).cgu(windowed(strategy(1, 200)));
    let run = hub.at("130:00", edit_spec(UP, strategy(1, 90))).play_until("129:00");
    run.assert_says(&["no window in the next 400 days has room for the rest of the batch's time"]);
    assert_eq!(run.play_on().starts(), ["a 120:00", "b 130:00"]);
}

#[test]
fn a_site_that_is_still_held_at_its_batchs_deadline_is_never_started() {
    let hub = nightly(&["a", "b"], json!({ "durationMinutes": 30 })).label("a", json!({ ZONE: "Europe.Athens" }));
    let run = hub.stuck("a").cgu(windowed(strategy(2, 60))).play();
    assert_eq!((run.spans(), run.why("b")), (vec!["a 0:00-60:00".into()], "it was never started"));
}

#[test]
fn no_site_starts_that_not_after_would_cut_short() {
    let not_after = json!({ "remediationStrategy": { "notAfter": moment("150:00") } });
    let run = nightly(&["a"], json!({})).cgu(windowed(merged(sliding(1, 60), not_after))).play_until("149:00");
    run.assert_says(&["no window before notAfter has room for 60 min"]);
    let run = run.play_on();
    assert!(run.spans().is_empty() && run.ending().starts_with("150:00 False"), "{}", run.ending());
}

#[test]
fn a_site_with_no_zone_or_an_unknown_one_is_refused() {
    let hub = nightly(&["a", "b", "c"], json!({ "defaultZone": null })).label("c", json!({ ZONE: "UTC" }));
    let run = hub.label("b", json!({ ZONE: "Mars.Olympus" })).cgu(windowed(sliding(1, 30))).play();
    assert_eq!(run.starts(), ["c 120:00"]);
    assert_holds(&[run.why("a").into()], &["it has no time zone", ZONE]);
    assert_holds(&[run.why("b").into()], &["\"Mars.Olympus\" is no time zone"]);
    assert_holds(&[run.ending()], &["False"]);
}

#[test]
fn bad_settings_are_refused_before_the_start() {
    let window = |start, end| json!({ "windows": [{ "start": start, "end": end }] });
    for (settings, words) in [
        (json!({ "windows": [] }), ["settings.windows", "less than 1"]),
        (window("02:00", "02:00"), ["settings.windows[0]", "is no window"]),
        (window("02:00", "02:30"), ["settings.windows", "the longest has 30 min, and needs more than 30"]),
        (json!({ "defaultZone": "CEST" }), ["settings.defaultZone", "is no time zone"]),
        (json!({ "blackouts": ["24.12.2026"] }), ["settings.blackouts[0]", "is no date"]),
        (json!({ "zoneKey": "time zone" }), ["settings.zoneKey", "time zone"]),
    ] {
        let plugins = json!({ "plugins": [{ "name": "maintenance-window", "settings": settings }] });
        let hub = nightly(&["a"], json!({ "blackouts": [], "zoneKey": ZONE }));
        hub.cgu([plugins, sliding(1, 30)]).play().assert_refused(&words);
    }
}

#[test]
fn a_plugin_that_is_edited_into_nonsense_starts_nothing_more() {
    let edit = edit_plugin("maintenance-window", json!({ "settings": { "blackouts": ["today"] } }));
    let run = nightly(&["a"], json!({})).cgu(windowed(sliding(1, 30))).at("60:00", edit).play_until("130:00");
    run.assert_says(&["\"today\" is no date"]);
    assert_eq!(run.spans(), NOTHING);
}
