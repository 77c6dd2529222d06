use serde_json::{Value, json};
use tranche_api::{Object, object::Body};

use super::*;

const UNREACHABLE: &str = "cluster.open-cluster-management.io/unreachable";

type Manifest = (Kind, Value);

fn object(kind: Kind, name: &str, mut fields: Value) -> Manifest {
    fields["metadata"]["name"] = json!(name);
    fields["metadata"]["namespace"] = json!(if kind.resource().namespaced { "ztp" } else { "" });
    (kind, fields)
}

fn hub(manifests: impl IntoIterator<Item = Manifest>) -> Hub {
    let mut hub = Hub::default();
    for (kind, manifest) in manifests {
        let Object { key, body, .. } = Object::parse(kind, &manifest.to_string()).unwrap();
        hub.served.insert(kind);
        match body {
            Body::Cluster(cluster) => _ = hub.fleet.put(&key.name, Some(cluster)),
            Body::Placement(spec) => hub.placements.put(&(kind, key), Some(*spec)),
            _ => {}
        }
    }
    hub
}

/// The cluster `a`, which is in the east.
fn site(available: &str, taints: Value) -> Manifest {
    let fields = json!({
        "metadata": { "labels": { "name": "a", "zone": "east" } },
        "spec": { "taints": taints },
        "status": { "conditions": [{ "type": "ManagedClusterConditionAvailable", "status": available }] },
    });
    object(Kind::ManagedCluster, "a", fields)
}

fn offline() -> Manifest {
    site("Unknown", json!([{ "key": UNREACHABLE, "effect": "NoSelect" }]))
}

fn binding(placement: Kind, subject: Kind, name: &str) -> Manifest {
    let fields = json!({
        "placementRef": { "kind": placement.to_string(), "name": "where" },
        "subjects": [{ "kind": subject.to_string(), "name": name }],
    });
    object(Kind::PlacementBinding, "binding", fields)
}

/// Binds the policy `p` to a Placement or PlacementRule with this spec.
fn placed(kind: Kind, spec: Value) -> Vec<Manifest> {
    vec![binding(kind, Kind::Policy, "p"), object(kind, "where", json!({ "spec": spec }))]
}

fn zone(name: &str) -> Value {
    json!({ "predicates": [{ "requiredClusterSelector": { "labelSelector": { "matchLabels": { "zone": name } } } }] })
}

fn is_kept_out(site: Manifest, others: Vec<Manifest>) -> bool {
    hub(others.into_iter().chain([site])).is_kept_out_by_taint(&Key::new("ztp", "p"), &"a".into())
}

#[test]
fn a_taint_keeps_a_site_out_only_of_a_placement_that_would_select_it() {
    assert!(is_kept_out(offline(), placed(Kind::Placement, zone("east"))));
    assert!(is_kept_out(offline(), placed(Kind::Placement, json!({}))));
    assert!(!is_kept_out(offline(), placed(Kind::Placement, zone("west"))));
    for taints in [json!([]), json!([{ "key": "spare", "effect": "PreferNoSelect" }])] {
        assert!(!is_kept_out(site("Unknown", taints), placed(Kind::Placement, zone("east"))));
    }
}

#[test]
fn only_a_lasting_toleration_of_that_taint_counts() {
    for (toleration, is_out) in [
        (json!({ "key": UNREACHABLE, "operator": "Exists" }), false),
        (json!({ "key": UNREACHABLE }), false),
        (json!({ "operator": "Exists" }), false),
        (json!({ "key": "other", "operator": "Exists" }), true),
        (json!({ "key": UNREACHABLE, "value": "other" }), true),
        (json!({ "operator": "Exists", "effect": "NoSelectIfNew" }), true),
        (json!({ "operator": "Exists", "tolerationSeconds": 60 }), true),
    ] {
        let placement = placed(Kind::Placement, json!({ "tolerations": [toleration] }));
        assert_eq!(is_kept_out(offline(), placement), is_out, "{toleration}");
    }
}

#[test]
fn a_binding_through_a_policy_set_counts() {
    for (name, is_out) in [("east", true), ("west", false)] {
        let objects = vec![
            binding(Kind::Placement, Kind::PolicySet, "all"),
            object(Kind::PolicySet, "all", json!({ "spec": { "policies": ["p", "q"] } })),
            object(Kind::Placement, "where", json!({ "spec": zone(name) })),
        ];
        let placed = hub(objects.clone()).policies_placed_by(&(Kind::Placement, Key::new("ztp", "where")));
        assert_eq!(placed, [Key::new("ztp", "p"), Key::new("ztp", "q")]);
        assert_eq!(is_kept_out(offline(), objects), is_out);
    }
}

#[test]
fn a_rule_keeps_a_site_out_only_by_its_conditions() {
    let conditions = json!([{ "type": "ManagedClusterConditionAvailable", "status": "True" }]);
    let rule = |field: &str, value: Value| {
        placed(Kind::PlacementRule, json!({ "clusterConditions": conditions, field: value }))
    };
    assert!(is_kept_out(offline(), rule("clusterSelector", json!({ "matchLabels": { "zone": "east" } }))));
    assert!(is_kept_out(site("False", json!([])), rule("clusters", json!([{ "name": "a" }]))));
    assert!(!is_kept_out(site("True", json!([])), rule("clusters", json!([{ "name": "a" }]))));
    assert!(!is_kept_out(offline(), rule("clusters", json!([{ "name": "b" }]))));
    assert!(!is_kept_out(offline(), rule("clusterReplicas", json!(0))));
    assert!(!is_kept_out(offline(), placed(Kind::PlacementRule, json!({}))));
}

#[test]
fn a_site_outside_the_placements_cluster_sets_is_not_kept_out() {
    let is_out = |spec: Value, zone: &str, bound: &str| {
        let selector = json!({ "selectorType": "LabelSelector", "labelSelector": { "matchLabels": { "zone": zone } } });
        let status = json!({ "conditions": [{ "type": "Bound", "status": bound }] });
        let sets = vec![
            object(Kind::ManagedClusterSet, "set", json!({ "spec": { "clusterSelector": selector } })),
            object(Kind::ManagedClusterSetBinding, "set", json!({ "spec": { "clusterSet": "set" }, "status": status })),
        ];
        is_kept_out(offline(), [placed(Kind::Placement, spec), sets].concat())
    };
    assert!(is_out(json!({}), "east", "True"));
    assert!(!is_out(json!({}), "west", "True"));
    assert!(!is_out(json!({}), "east", "False"));
    assert!(!is_out(json!({ "clusterSets": ["other"] }), "east", "True"));
}

#[test]
fn a_tainted_site_is_kept_out_if_no_placement_of_the_policy_is_known() {
    let mut restricted = placed(Kind::Placement, zone("west"));
    restricted[0].1["subFilter"] = json!("restricted");
    let dangling = vec![binding(Kind::Placement, Kind::Policy, "p")];
    let unreadable = placed(Kind::Placement, json!({ "predicates": 1 }));
    for objects in [vec![], restricted, dangling, unreadable] {
        assert!(is_kept_out(offline(), objects.clone()), "{objects:?}");
        assert!(!is_kept_out(site("Unknown", json!([])), objects));
    }
}

#[test]
fn the_index_forgets_what_is_removed() {
    let mut hub = hub(placed(Kind::Placement, json!({})));
    hub.placements.put(&(Kind::PlacementBinding, Key::new("ztp", "binding")), None);
    assert!(hub.placements.referrers.is_empty());
}
