//! `topology-spread` limits how many sites that share a label are in flight.

use super::*;

fn limits(limits: &[(&str, u32)]) -> Value {
    let each = limits.iter().map(|(label, most)| json!({ "label": label, "maxConcurrency": most }));
    json!({ "limits": each.collect::<Value>() })
}

/// Sites whose rack is the first letter of their name, all in one region.
fn in_racks(sites: &[&str], settings: Value) -> Hub {
    let place = |hub: Hub, site: &&str| hub.label(site, json!({ "rack": site[..1], "region": "east" }));
    sites.iter().fold(hub(sites, &["p"]), place).gate("topology-spread", settings)
}

#[test]
fn the_plan_keeps_neighbours_apart_unless_the_order_is_to_be_kept() {
    let plan = |settings| {
        let hub = in_racks(&["a1", "a2", "b1", "b2"], merged(limits(&[("rack", 1)]), settings));
        hub.cgu([using("topology-spread"), strategy(2, 60)]).play().plan()
    };
    assert_eq!(plan(json!({})), ["a1 b1", "a2 b2"]);
    assert_eq!(plan(json!({ "keepOrder": true })), ["a1 a2", "b1 b2"]);
}

#[test]
fn a_site_needs_a_place_under_every_limit_and_keeps_no_other_waiting() {
    let settings = merged(limits(&[("rack", 1), ("region", 2)]), json!({ "keepOrder": true }));
    let hub = in_racks(&["a1", "a2", "b1", "c1"], settings).takes("a1", "10:00");
    let run = hub.cgu([using("topology-spread"), sliding(4, 30)]).play();
    assert_eq!(run.spans(), ["a1 0:00-10:00", "a2 10:00-11:00", "b1 0:00-1:00", "c1 1:00-2:00"]);
}

#[test]
fn rollouts_share_a_labels_places_whatever_their_settings_and_across_a_restart() {
    let own = json!({ "plugins": [{ "name": "topology-spread", "settings": limits(&[("region", 9), ("rack", 1)]) }] });
    let hub = in_racks(&["a1", "a2"], limits(&[("rack", 1)])).takes("a1", "10:00");
    let hub = hub.cgu([using("topology-spread"), json!({ "clusters": ["a1"] })]);
    let hub = hub.named_cgu("other", [own, json!({ "clusters": ["a2"], "enable": false })]);
    let hub = hub.at("2:00", edit_spec("other", json!({ "enable": true })));
    assert_eq!(hub.at("5:00", Edit::Restart(time("1:00"))).play().spans_of("other"), ["a2 10:00-11:00"]);
}

#[test]
fn a_site_without_the_label_is_refused_and_the_rollout_does_not_succeed() {
    let hub = in_racks(&["a1", "b1"], limits(&[("rack", 1)])).label("a1", json!({ "rack": null }));
    let run = hub.cgu([using("topology-spread")]).play();
    assert_eq!(
        (run.starts(), run.results()),
        (vec!["b1 0:00".into()], vec!["b1 complete".into(), "a1 refused".into()])
    );
    assert_holds(&[run.why("a1").into()], &["it lacks the label rack"]);
    assert_holds(&[run.ending()], &["False"]);
}

#[test]
fn bad_limits_are_refused_before_the_start() {
    for (settings, words) in [
        (limits(&[("rack", 0)]), ["maxConcurrency", "minimum of 1"]),
        (limits(&[("a rack", 1)]), ["limits[0].label", "a rack"]),
        (limits(&[("rack", 1), ("rack", 2)]), ["limits[1].label", "listed twice"]),
    ] {
        let plugins = json!({ "plugins": [{ "name": "topology-spread", "settings": settings }] });
        in_racks(&["a1"], limits(&[("rack", 1)])).cgu([plugins]).play().assert_refused(&words);
    }
}

/// A rollout of `a2` and `b1`, with one place in each rack. It does not select `a1`.
fn beside_a1(spec: Value) -> Hub {
    let own = json!({ "clusters": ["a2", "b1"] });
    in_racks(&["a1", "a2", "b1"], limits(&[("rack", 1)])).cgu([using("topology-spread"), sliding(2, 30), own, spec])
}

#[test]
fn a_neighbour_that_is_down_takes_a_place_until_it_is_back() {
    let run = beside_a1(json!({})).offline("a1", "0:00", "20:00").play();
    assert_eq!(run.spans(), ["a2 20:00-21:00", "b1 0:00-1:00"]);
}

#[test]
fn a_site_that_is_down_is_not_its_own_neighbour() {
    assert_eq!(beside_a1(json!({})).offline("a2", "0:00", "20:00").play().starts(), ["a2 0:00", "b1 0:00"]);
}

#[test]
fn a_neighbour_in_a_rollout_without_the_plugin_takes_a_place() {
    let hub = beside_a1(json!({ "enable": false })).named_cgu("other", [json!({ "clusters": ["a1"] })]);
    let run = hub.takes("a1", "10:00").at("2:00", enable(true)).play();
    assert_eq!(run.starts(), ["a2 10:00", "b1 2:00"]);
}

/// `a1` times out after five minutes, and `a2` is next in its rack.
fn after_a_timeout() -> Hub {
    let hub = in_racks(&["a1", "a2"], limits(&[("rack", 1)])).stuck("a1");
    hub.cgu([using("topology-spread"), sliding(2, 5), strategic(json!({ "timeout": 600 }))])
}

#[test]
fn a_neighbour_that_timed_out_keeps_its_place_until_it_complies() {
    let run = after_a_timeout().at("40:00", drift("a1", "p", true)).play();
    assert_eq!(run.starts(), ["a1 0:00", "a2 40:00"]);
}

#[test]
fn a_neighbour_that_timed_out_and_never_complies_keeps_its_place_for_two_hours_across_a_restart() {
    let run = after_a_timeout().at("30:00", Edit::Restart(time("1:00"))).play();
    assert_eq!(run.spans(), ["a1 0:00-5:00", "a2 125:00-126:00"]);
}
