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
