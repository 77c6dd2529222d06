//! The labels that a gate has recorded as clusters start.

use itertools::Itertools;
use tranche_api::{Name, cluster::Cluster};
use tranche_core::{
    fleet::Fleet,
    hook::{Point, Point::*, Returned},
    rollout,
};

use crate::support::*;

fn recording(name: &str, point: Point, keys: Vec<String>) -> Script {
    let record_labels = Some(keys.into_iter().map(Name::from).collect());
    script(name, &[point]).answers(move |call| Returned { record_labels: record_labels.clone(), ..agree(call) })
}

/// `a`, `b` and `c` go one after another, and `d` is not in the rollout. Only `b` has no zone.
fn zoned(plugin: Script) -> Hub {
    let zones = [("a", "east"), ("c", "west"), ("d", "east")];
    let hub = zones.iter().fold(hub(&["a", "b", "c", "d"], &["p"]), |hub, it| hub.label(it.0, json!({ "zone": it.1 })));
    hub.plugin(plugin).cgu([using("x"), json!({ "clusters": ["a", "b", "c"] })])
}

fn by_zone() -> Hub {
    zoned(recording("x", ClusterGate, vec!["zone".into()]))
}

/// What the plugin would be told if every cluster now had the zone `later`: `east a`.
fn groups(run: &Run) -> Vec<String> {
    let cgu = &run.world.cgus()[&cgu_key(UP)];
    let (sites, labels) = (rollout::sites(cgu), [("zone".into(), "later".into())]);
    let cluster = |name: &Name| Cluster { name: name.clone(), labels: labels.clone().into(), ..Cluster::default() };
    let fleet: Fleet = sites.iter().map(|site| cluster(&site.name)).collect();
    let names = |positions: Vec<u32>| positions.into_iter().map(|at| &sites[at as usize].name).join(" ");
    let groups = rollout::by_start_label(cgu, "x", &sites, &fleet).unwrap();
    groups.into_iter().map(|((_, value), positions)| format!("{value} {}", names(positions))).sorted().collect()
}

#[test]
fn a_cluster_has_the_label_of_its_own_start_and_until_then_the_present_one() {
    let hub = ["a", "c"].iter().fold(by_zone(), |hub, name| hub.at("0:30", relabel(name, json!({ "zone": "north" }))));
    let run = hub.at("1:30", relabel("b", json!({ "zone": "north" }))).play_until("1:40");
    assert_eq!(groups(&run), ["east a", "later c"]);
    assert_eq!(groups(&run.play_on()), ["east a", "north c"]);
}

#[test]
fn the_labels_follow_their_clusters_when_the_plan_changes() {
    let edit = json!({ "spec": { "clusters": ["a", "b", "c", "d"] } });
    let hub = by_zone().amend(UP, json!({ "spec": sliding(1, 10) })).at("0:30", freeze(Some("!zone"), None));
    let run = hub.at("2:30", Edit::Patch(Kind::ClusterGroupUpgrade, cgu_key(UP), edit)).play_until("5:00");
    assert_eq!(run.plan(), ["a c b d"]);
    assert_eq!(groups(&run), ["east a d", "later b", "west c"]);
}

#[test]
fn they_survive_a_crash_at_every_write() {
    assert_survives_a_crash_at_every_write(by_zone().at("0:30", relabel("a", json!({ "zone": "north" }))));
}

#[test]
fn a_plugin_in_monitor_mode_gets_them_too() {
    let run = zoned(recording("x", ClusterGate, vec!["zone".into()]).spec(json!({ "monitor": true }))).play();
    assert_eq!(groups(&run), ["east a", "west c"]);
}

#[test]
fn a_retry_records_them_anew() {
    let retry = Edit::Patch(Kind::ClusterGroupUpgrade, cgu_key(UP), json!({ "spec": { "retry": 1 } }));
    let hub = by_zone().stuck("c").at("3:00", relabel("c", json!({ "zone": "north" })));
    assert_eq!(groups(&hub.at("300:00", retry).play_until("301:00")), ["north c"]);
}

#[test]
fn a_request_at_another_point_or_for_too_many_or_illegal_keys_fails_its_call() {
    for (point, keys, words) in [
        (BatchGate, vec!["zone".into()], "only cluster-gate can have labels recorded"),
        (ClusterGate, (0..33).map(|key| format!("k{key}")).collect(), "at most 32 labels can be recorded"),
        (ClusterGate, vec!["no key".into()], "a label to record"),
    ] {
        let run = zoned(recording("x", point, keys)).play_until("5:00");
        run.assert_says(&["Plugin x gave an invalid answer", words]);
        assert!(run.enforced().is_empty() && run.status().tranche.start_labels.is_empty());
    }
}

#[test]
fn labels_that_do_not_fit_are_left_out_with_a_warning() {
    let keys = (0..32).map(|key| format!("k{key}")).collect_vec();
    let labels = |site: usize| Value::from_iter(keys.iter().map(|key| (key.as_str(), format!("{site:063}"))));
    let hub = (0..250).fold(fleet(250), |hub, site| hub.label(&site_name(site), labels(site)));
    let hub = hub.plugin(recording("x", ClusterGate, keys.clone())).plugin(recording("y", ClusterGate, keys.clone()));
    let run = hub.cgu([using_all(&["x", "y"]), sliding(250, 10)]).play();
    assert!(run.ending().ends_with(COMPLETED));
    assert!((33..64).contains(&run.status().tranche.start_labels.values().flatten().count()));
    assert_holds(&run.status().tranche.warnings, &["has no room in the status for some labels, such as k"]);
}
