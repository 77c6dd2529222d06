//! Hubs on which a plain Placement would not do: PlacementRules, cluster sets and long names.

use tranche_api::{labels, owned::Content};

use crate::support::*;

const NAME: &str = "up-p-placement-x";
const BY_PLACEMENT: [&str; 2] = ["Placement policies/up-p-placement-x", "PlacementBinding policies/up-p-placement-x"];
const BY_RULE: [&str; 2] = ["PlacementRule policies/up-p-placement-x", "PlacementBinding policies/up-p-placement-x"];
const LONG_POLICY: &str = "common-subscriptions-policy-of-the-eastern-region-4-22";

/// Adds what an earlier controller made for the CGU `up` and a policy: a Placement or rule, and its binding.
fn with_pair(hub: Hub, policy: &str, name: &str, kind: Kind, spec: Value) -> Hub {
    let metadata = json!({ "metadata": {
        "namespace": "policies",
        "name": name,
        "labels": { labels::OWNER: UP, labels::OWNER_NAMESPACE: "default" },
        "annotations": { labels::DESIRED_NAME: format!("policies/up-{policy}-placement") },
    }});
    let binding = Content::Binding { kind, placement: name.into(), policy: policy.into() }.fields();
    let status = json!({
        if kind == Kind::Placement { "placements" } else { "placementRules" }: [name],
        "placementBindings": [name],
        "safeResourceNames": { format!("policies/up-{policy}-placement"): name },
    });
    hub.with(kind, merged(metadata.clone(), json!({ "spec": spec })))
        .with(Kind::PlacementBinding, merged(metadata, binding))
        .amend(UP, json!({ "status": status }))
}

fn without_suffix() -> Value {
    json!({ "metadata": { "annotations": null } })
}

/// The first of the batches `a` and `b` is under way, and has been for a minute.
fn in_first_batch() -> Value {
    let progress = json!({
        "startedAt": "2025-12-31T23:59:00Z",
        "currentBatch": 1,
        "currentBatchStartedAt": "2025-12-31T23:59:00Z",
        "currentBatchRemediationProgress": { "a": { "state": "InProgress", "policyIndex": 0 } },
    });
    talm_status(&["a", "b"], progress)
}

/// A hub where TALM's rule has this spec. The CGU comes at zero, so the engine is down until then.
fn left_by_talm(spec: Value, status: Value, rule: Value) -> Hub {
    let hub = hub(&["a", "b"], &["p"]).cgu([spec]).amend(UP, merged(status, without_suffix()));
    after_a_swap(with_pair(hub, "p", "up-p-placement-b7xk2", Kind::PlacementRule, rule))
}

/// Has the engine start only once the CGU is there, since it removes the objects of a CGU that is not.
fn after_a_swap(mut hub: Hub) -> Hub {
    let is_owned = |object: &Value| object["metadata"]["labels"].get(labels::OWNER).is_some();
    let (owned, others): (Vec<_>, _) = hub.setup.objects.into_iter().partition(|(_, object)| is_owned(object));
    hub.setup.objects = others;
    hub.setup.edits.push((-time("0:01"), Edit::Restart(time("0:02"))));
    owned.into_iter().fold(hub, |hub, (kind, object)| hub.at("0:00", Edit::Create(kind, object)))
}

#[test]
fn a_rollout_that_talm_left_in_mid_batch_goes_on_through_its_rule() {
    let hub = left_by_talm(json!({}), in_first_batch(), json!({ "clusters": [{ "name": "a" }] }));
    let run = hub.play_until("1:30");
    let objects = ["PlacementRule policies/up-p-placement-b7xk2", "PlacementBinding policies/up-p-placement-b7xk2"];
    assert_eq!(run.objects(), objects);
    let run = run.play_on();
    assert_eq!(run.spans(), ["a 0:00-1:00", "b 1:00-2:00"]);
    assert_eq!(run.ending(), format!("2:00 {COMPLETED}"));
    assert_eq!(run.objects(), NOTHING);
    assert_eq!([&run.json(UP)["placementRules"], &run.json(UP)["placementBindings"]], [&Value::Null; 2]);
}

#[test]
fn a_cluster_that_talm_left_in_its_rule_beside_the_batch_is_withdrawn() {
    let hub = left_by_talm(json!({}), in_first_batch(), json!({ "clusters": [{ "name": "b" }, { "name": "a" }] }));
    assert_eq!(hub.play().spans(), ["a 0:00-1:00", "b 0:00-0:01 1:00-2:00"]);
}

#[test]
fn a_rollout_that_was_held_for_its_rules_is_no_longer() {
    let mut status = in_first_batch();
    let held = json!({
        "type": "Validated", "status": "False", "reason": "LegacyRollout", "message": "An older TALM",
        "lastTransitionTime": "2025-12-31T23:59:00Z",
    });
    status["status"]["conditions"].as_array_mut().unwrap().push(held);
    status["status"]["placementRules"] = json!([NAME]);
    let run = hub(&["a", "b"], &["p"]).cgu([]).amend(UP, status).play();
    assert_eq!(run.results(), ["a complete", "b complete"]);
    assert_holds(&run.conditions(), &["Validated True"]);
}

#[test]
fn a_disabled_rollout_of_talms_enforces_nothing_until_it_is_enabled() {
    let hub = left_by_talm(json!({ "enable": false }), json!({}), json!({ "clusterReplicas": 0 }));
    let run = hub.at("5:00", enable(true)).play();
    assert_eq!(run.spans(), ["a 5:00-6:00", "b 6:00-7:00"]);
    assert_eq!(run.objects(), NOTHING);
}

#[test]
fn the_rule_that_a_finished_rollout_of_talms_kept_stays_until_it_is_deleted() {
    let succeeded = json!({
        "type": "Succeeded", "status": "True", "reason": "Completed", "message": "All clusters are compliant",
        "lastTransitionTime": "2025-12-31T23:59:00Z",
    });
    let finished = json!({
        "metadata": { "finalizers": [tranche_api::cgu::FINALIZER] },
        "status": { "conditions": [succeeded], "status": { "completedAt": "2025-12-31T23:59:00Z" } },
    });
    let hub = left_by_talm(keeping_objects(), finished, json!({ "clusters": [{ "name": "b" }] }));
    let run = hub.at("5:00", Edit::Delete(CGU, cgu_key(UP))).play();
    assert_eq!(run.spans(), ["b 0:00-5:00"]);
    assert_eq!([run.objects(), run.gone()], [vec![], vec!["5:00 up"]]);
}

#[test]
fn a_rollout_with_policy_copies_is_still_held() {
    let status = merged(in_first_batch(), json!({ "status": { "copiedPolicies": ["up-p-x"] } }));
    let run = hub(&["a", "b"], &["p"]).cgu([]).amend(UP, status).play();
    assert_eq!(run.spans(), NOTHING);
    run.assert_says(&["LegacyRollout", "status.copiedPolicies"]);
}

#[test]
fn a_rule_is_used_exactly_where_a_placement_could_not_select_every_cluster() {
    let fleet = || hub(&["a", "b"], &["p"]).label("a", json!({ "zone": "east" })).cgu([]);
    let bound = |labels, status| {
        fleet().cluster_set("set", labels).with(Kind::ManagedClusterSetBinding, set_binding("set", status))
    };
    let with_effect = |key: &str, effect: &str| {
        bound(json!({}), "True").amend("b", json!({ "spec": { "taints": [{ "key": key, "effect": effect }] } }))
    };
    let tainted = |key| with_effect(key, "NoSelect");
    for (case, hub, objects) in [
        ("no set binding", fleet().without_set_binding(), BY_RULE),
        ("one that is not bound", bound(json!({}), "False"), BY_RULE),
        ("a set that lacks b", bound(json!({ "zone": "east" }), "True"), BY_RULE),
        ("a taint of the user's own", tainted("example.com/spare"), BY_RULE),
        ("one that only keeps it out of new Placements", with_effect("example.com/spare", "NoSelectIfNew"), BY_RULE),
        ("a taint that is tolerated", tainted("cluster.open-cluster-management.io/unreachable"), BY_PLACEMENT),
        ("a set of all", bound(json!({}), "True"), BY_PLACEMENT),
    ] {
        let set_bindings = hub.setup.objects.iter().filter(|(kind, _)| *kind == Kind::ManagedClusterSetBinding).count();
        let run = hub.play_until("0:30");
        assert_eq!(run.objects(), objects, "{case}");
        let run = run.play_on();
        assert_eq!(run.spans(), ["a 0:00-1:00", "b 1:00-2:00"], "{case}");
        assert_eq!(run.objects(), NOTHING, "{case}");
        assert_eq!(run.world.list(Kind::ManagedClusterSetBinding).count(), set_bindings, "{case}");
    }
}

#[test]
fn a_rule_has_talms_form_and_selects_nobody_while_it_is_empty() {
    let run = hub(&["a", "b"], &["p", "q"]).without_set_binding().cgu([]).play_until("0:30");
    let rule = |name| run.world.get(Kind::PlacementRule, &policy_key(name)).unwrap();
    assert_eq!(rule(NAME)["spec"], json!({ "clusters": [{ "name": "a" }] }));
    assert_eq!(rule("up-q-placement-x")["spec"], json!({ "clusterReplicas": 0 }));
    assert_eq!(rule(NAME)["metadata"]["labels"][labels::FOR_POLICY], "p");
    assert_eq!(rule(NAME)["metadata"]["labels"]["velero.io/exclude-from-backup"], "true");
    assert_eq!(
        run.world.get(Kind::PlacementBinding, &policy_key(NAME)).unwrap()["placementRef"],
        json!({ "apiGroup": "apps.open-cluster-management.io", "kind": "PlacementRule", "name": NAME })
    );
    let names = json!([NAME, "up-q-placement-x"]);
    let listed = ["placementRules", "placementBindings", "placements"].map(|field| &run.json(UP)[field]);
    assert_eq!(listed, [&names, &names, &Value::Null]);
    assert_eq!(run.play_on().enforced(), ["0:00 a p", "1:00 a q", "2:00 b p", "3:00 b q"]);
}

#[test]
fn a_rule_is_withdrawn_at_a_deadline_and_put_right_when_someone_widens_it() {
    let widen = Edit::Patch(Kind::PlacementRule, policy_key(NAME), json!({ "spec": { "clusters": null } }));
    let hub = hub(&["a", "b"], &["p"]).without_set_binding().stuck("a").cgu([strategy(1, 10)]);
    assert_eq!(hub.clone().play().spans(), ["a 0:00-5:00", "b 5:00-10:00"]);
    assert_eq!(hub.at("2:00", widen).play().spans(), ["a 0:00-2:00 2:00-5:00", "b 2:00-2:00 5:00-10:00"]);
}

#[test]
fn a_placement_gives_way_to_a_rule_when_its_set_binding_goes() {
    let hub = hub(&["a", "b"], &["p"]).cluster_set("global", json!({}));
    let hub = hub.with(Kind::ManagedClusterSetBinding, set_binding("global", "True")).cgu([]);
    let hub = hub.at("0:30", Edit::Delete(Kind::ManagedClusterSetBinding, policy_key("global")));
    let run = hub.clone().play_until("0:40");
    assert_eq!(run.objects(), BY_RULE);
    assert_eq!(run.play_on().results(), ["a complete", "b complete"]);
    assert_survives_a_crash_at_every_write(hub);
}

#[test]
fn a_placement_that_says_that_it_has_no_set_binding_gives_way_to_a_rule() {
    let condition = json!({ "type": "PlacementSatisfied", "status": "False", "reason": "NoManagedClusterSetBindings" });
    let says = Edit::PatchStatus(Kind::Placement, policy_key(NAME), json!({ "status": { "conditions": [condition] } }));
    let run = hub(&["a"], &["p"]).cgu([]).at("0:01", says).play_until("0:30");
    assert_eq!(run.objects(), BY_RULE);
    assert_eq!(run.play_on().results(), ["a complete"]);
}

#[test]
fn with_no_rules_a_cluster_outside_the_bound_sets_is_named_until_its_set_is_bound() {
    let hub = hub(&["a", "b"], &["p"]).without_rules().label("a", json!({ "zone": "east" }));
    let hub = hub.cluster_set("east", json!({ "zone": "east" })).cluster_set("global", json!({}));
    let hub = hub.with(Kind::ManagedClusterSetBinding, set_binding("east", "True")).cgu([]);
    let run =
        hub.at("5:00", Edit::Create(Kind::ManagedClusterSetBinding, set_binding("global", "True"))).play_until("4:00");
    run.assert_says(&["WaitingForPlacement", "policies/up-p-placement-x cannot select b", "ManagedClusterSet"]);
    assert_eq!(run.play_on().spans(), ["a 0:00-1:00", "b 5:00-6:00"]);
}

#[test]
fn nothing_is_bound_to_a_users_placement_that_has_the_same_name() {
    for (kind, hub) in
        [(Kind::Placement, hub(&["a"], &["p"])), (Kind::PlacementRule, hub(&["a"], &["p"]).without_set_binding())]
    {
        let hub = hub.with(kind, json!({ "metadata": { "namespace": "policies", "name": NAME }, "spec": {} }));
        let run = hub.cgu([]).at("5:00", Edit::Delete(kind, policy_key(NAME))).play_until("4:00");
        assert_eq!(run.objects(), [format!("{kind} policies/{NAME}")]);
        run.assert_says(&["WaitingForPlacement", NAME]);
        assert_eq!(run.play_on().spans(), ["a 5:00-6:00"]);
    }
}

#[test]
fn long_placement_names_are_shortened_and_stay_apart() {
    let policies = ["a", "b"].map(|last| format!("{LONG_POLICY}-of-the-year-{last}"));
    let hub = hub(&["a"], &[&policies[0], &policies[1]]).without_rules().cgu([]).amend(UP, without_suffix());
    let run = hub.clone().play_until("0:30");
    let names = &run.status().placements;
    assert!(names.len() == 2 && names[0] != names[1] && names.iter().all(|name| name.len() == 63), "{names:?}");
    assert_eq!(run.play_on().ending(), format!("2:00 {COMPLETED}"));
    assert_survives_a_crash_at_every_write(hub);
}

#[test]
fn a_new_site_with_long_names_gets_its_policies() {
    let site = "cell-site-0042-of-the-eastern-region";
    let wave = json!({ "metadata": { "annotations": { labels::WAVE: "1" } } });
    let available =
        json!({ "status": { "conditions": [{ "type": "ManagedClusterConditionAvailable", "status": "True" }] } });
    let run = hub(&[site], &[LONG_POLICY]).without_rules().amend(LONG_POLICY, wave).amend(site, available).play();
    assert_holds(&run.actions(), &[site, "+ztp-done"]);
}

#[test]
fn a_rollout_that_has_stored_a_long_name_gets_a_short_one_and_goes_on() {
    let policy = json!({ "status": {
        "managedPoliciesForUpgrade": [{ "name": LONG_POLICY, "namespace": "policies" }],
        "managedPoliciesNs": { "p": null, LONG_POLICY: "policies" },
    }});
    let hub = hub(&["a", "b"], &[LONG_POLICY]).without_rules().cgu([]);
    let hub = hub.amend(UP, merged(in_first_batch(), policy)).amend(UP, without_suffix());
    let spec = Content::Placement(vec!["a".into()]).fields()["spec"].take();
    let run =
        after_a_swap(with_pair(hub, LONG_POLICY, &format!("up-{LONG_POLICY}-placement-b7xk2"), Kind::Placement, spec));
    let run = run.play_until("0:30");
    let name = &run.status().placements[0];
    assert_eq!(run.objects(), [format!("Placement policies/{name}"), format!("PlacementBinding policies/{name}")]);
    assert_eq!(run.play_on().spans(), ["a 0:01-1:01", "b 1:01-2:01"]);
}

#[test]
fn a_long_name_under_a_given_suffix_is_kept_for_a_rule_or_else_explained() {
    let hub = hub(&["a"], &[LONG_POLICY]).cgu([]);
    let run = hub.clone().play_until("0:30");
    assert_eq!(run.json(UP)["placementRules"], json!([format!("up-{LONG_POLICY}-placement-x")]));
    assert_eq!(run.play_on().results(), ["a complete"]);

    let unsuffix = Edit::Patch(CGU, cgu_key(UP), without_suffix());
    let run = hub.without_rules().at("5:00", unsuffix).play_until("4:00");
    run.assert_says(&["selects no cluster", "over 63 characters", labels::NAME_SUFFIX]);
    assert_eq!(run.play_on().spans(), ["a 5:00-6:00"]);
}
