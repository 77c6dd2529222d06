//! The built-in gates, and the admission policy that guards approvals.

use chrono::{TimeDelta, Utc};
use serde_json::{Value, json};
use tranche_api::Kind;

use crate::harness::{Fleet, Hub, Plugin, Rollout, Unique, condition, unique, until, version};

const APPROVED: &str = "approval.tranche.dev/Approved";

/// A fleet of two with one policy, and a Plugin with the name of a built-in one.
fn gated(name: Unique, plugin: Unique, mut spec: Value) -> Fleet<'static> {
    let fleet = Fleet::new(Hub::shared(), name, 2);
    fleet.add_policy("p");
    spec["source"] = json!({ "builtin": plugin.as_str() });
    Plugin::create(Hub::shared(), plugin, spec);
    fleet
}

fn roll_out(fleet: &Fleet, name: &str, plugin: &str, sites: &[&str], strategy: Value) -> Rollout {
    let plugins = json!([{ "name": plugin }]);
    let spec =
        json!({ "clusters": sites, "managedPolicies": ["p"], "plugins": plugins, "remediationStrategy": strategy });
    fleet.roll_out(name, spec)
}

fn sliding() -> Value {
    json!({ "mode": "Sliding", "maxConcurrency": 1, "clusterTimeout": 30 })
}

#[test]
fn a_site_outside_its_window_lets_another_go_first_and_starts_once_its_zone_is_open() {
    let [start, end] = [-3, 3].map(|hours| (Utc::now() + TimeDelta::hours(hours)).format("%H:00").to_string());
    let settings = json!({ "windows": [{ "start": start, "end": end }], "defaultZone": "UTC" });
    let fleet = gated(unique!("zoned"), unique!("maintenance-window"), json!({ "settings": settings }));
    fleet.label("zoned-1", json!({ "tranche.dev/time-zone": "Asia.Tokyo" }));
    let rollout = roll_out(&fleet, "upgrade", "maintenance-window", &["zoned-1", "zoned-2"], sliding());

    rollout.until_plugin_says("maintenance-window", &format!("({start} in Asia/Tokyo)"));
    fleet.until_enforced("zoned-2", "p");
    let opened = fleet.label("zoned-1", json!({ "tranche.dev/time-zone": null }));
    assert!(fleet.until_enforced("zoned-1", "p").version > version(&opened));
    rollout.until_succeeded(&["zoned-1", "zoned-2"]);
}

#[test]
fn two_rollouts_take_turns_in_one_rack() {
    let settings = json!({ "limits": [{ "label": "rack", "maxConcurrency": 1 }] });
    let fleet = gated(unique!("racked"), unique!("topology-spread"), json!({ "settings": settings }));
    for site in ["racked-1", "racked-2"] {
        fleet.label(site, json!({ "rack": "7" }));
    }
    fleet.hold("racked-1");
    let first = roll_out(&fleet, "first", "topology-spread", &["racked-1"], sliding());
    fleet.until_enforced("racked-1", "p");
    let second = roll_out(&fleet, "second", "topology-spread", &["racked-2"], sliding());

    second.until_plugin_says("topology-spread", "rack=7 has no place free");
    fleet.release("racked-1");
    let completed = first.until("has a result", |cgu| cgu["status"]["clusters"][0]["state"] == "complete");
    assert!(fleet.until_enforced("racked-2", "p").version > version(&completed));
    second.until_succeeded(&["racked-2"]);
}

#[test]
fn an_offline_site_takes_no_slot_and_completes_only_while_it_is_reachable() {
    let fleet = gated(unique!("dozing"), unique!("site-ready"), json!({ "settings": { "holdMinutes": 0 } }));
    let set_available = |site: &str, status: &str| {
        let available = json!({
            "type": "ManagedClusterConditionAvailable", "status": status, "reason": "Given", "message": "",
            "lastTransitionTime": "2020-01-01T00:00:00Z",
        });
        Hub::shared().objects(Kind::ManagedCluster, "").patch_status(site, json!({ "conditions": [available] }));
    };
    set_available("dozing-2", "True");
    fleet.hold("dozing-2");
    let rollout = roll_out(&fleet, "upgrade", "site-ready", &["dozing-1", "dozing-2"], sliding());

    rollout.until_plugin_says("site-ready", "offline, and refused at");
    fleet.until_enforced("dozing-2", "p");
    assert_eq!(fleet.enforcement_log(), ["+dozing-2 p"]);

    // Both changes come by one watch, so once the second is seen, the first has been.
    set_available("dozing-2", "Unknown");
    set_available("dozing-1", "True");
    let seen = version(&rollout.get());
    let is_held = |cgu: &Value| cgu["status"]["tranche"]["waiting"].to_string().contains("dozing-1");
    rollout.until("no longer defers dozing-1", |cgu| version(cgu) >= seen && !is_held(cgu));
    fleet.release("dozing-2");
    rollout.until_plugin_says("site-ready", "offline, so its compliance may be stale");
    set_available("dozing-2", "True");
    rollout.until_succeeded(&["dozing-1", "dozing-2"]);
}

/// In one namespace, `operator` has that role, `approver` has both, and `project-admin` has what OLM gives it.
fn bind_users(hub: &Hub, namespace: &str) {
    let rbac = |kind: &str| {
        hub.resource("rbac.authorization.k8s.io", "v1", kind, &format!("{}s", kind.to_lowercase()), namespace)
    };
    let wildcard = json!({ "apiGroups": ["ran.openshift.io"], "resources": ["clustergroupupgrades"], "verbs": ["*"] });
    rbac("Role").create(json!({ "metadata": { "name": "olm" }, "rules": [wildcard] }));
    for (user, kind, role) in [
        ("operator", "ClusterRole", "tranche-operator"),
        ("approver", "ClusterRole", "tranche-operator"),
        ("approver", "ClusterRole", "tranche-approver"),
        ("project-admin", "Role", "olm"),
    ] {
        rbac("RoleBinding").create(json!({
            "metadata": { "name": format!("{user}-{role}") },
            "roleRef": { "kind": kind, "name": role },
            "subjects": [{ "kind": "User", "name": user }],
        }));
    }
    let may = |user, verb, resource| hub.may(user, verb, resource, namespace);
    until("the bindings are in force", || {
        let may_patch = |user| may(user, "patch", "clustergroupupgrades.ran.openshift.io");
        let is_approver = may("approver", "create", "rolloutapprovals.tranche.dev");
        (is_approver && ["operator", "approver", "project-admin"].into_iter().all(may_patch)).then_some(())
    });
}

#[track_caller]
fn assert_refused(refusal: Option<String>, words: &str) {
    assert!(refusal.as_ref().is_some_and(|refusal| refusal.contains(words)), "{refusal:?} lacks {words:?}");
}

#[test]
fn only_an_approver_approves_in_their_own_name_and_only_the_stage_that_waits() {
    let (hub, kind) = (Hub::shared(), Kind::ClusterGroupUpgrade);
    let spec = json!({ "settings": { "afterCanaries": true }, "grants": { "conditions": true } });
    let fleet = gated(unique!("guarded"), unique!("approval"), spec);
    bind_users(hub, "guarded");
    let [operator, approver, project_admin] =
        ["operator", "approver", "project-admin"].map(|user| hub.objects_as(user, kind, "guarded"));
    let approval = |stage: &str, value: Option<&str>| json!({ "metadata": { "annotations": { format!("approval.tranche.dev/{stage}"): value } } });
    let by = |user: &str| approval("canaries", Some(&format!("{user} 2026-03-14T22:00:00Z")));
    let created_by = |user| {
        let mut cgu = by(user);
        cgu["metadata"]["name"] = json!("approved-at-birth");
        (cgu["apiVersion"], cgu["kind"]) = (json!(kind.resource().api_version()), json!(kind.resource().kind));
        cgu["spec"] = json!({ "remediationStrategy": { "maxConcurrency": 1 } });
        cgu
    };
    until("the policy is in force", || {
        operator.refusal_of(&created_by("operator")).filter(|it| it.contains("only an"))
    });
    assert_refused(fleet.objects(kind).refusal_of(&created_by("admin")), "only a stage that is waiting");

    let strategy = json!({ "maxConcurrency": 1, "canaries": ["guarded-1"] });
    let rollout = roll_out(&fleet, "upgrade", "approval", &["guarded-1", "guarded-2"], strategy);
    rollout.until_reason(APPROVED, "WaitingForApproval");
    for (user, patch, words) in [
        (&operator, by("operator"), "only an approver"),
        (&project_admin, by("project-admin"), "only an approver"),
        (&approver, by("operator"), "your own name"),
        (&approver, by("approver deputy"), "your own name"),
        (&approver, approval("canaries", Some("approver today")), "RFC 3339"),
        (&approver, approval("batch-3", Some("approver 2026-03-14T22:00:00Z")), "only a stage that is waiting"),
    ] {
        assert_refused(user.refusal_of_patch("upgrade", patch), words);
    }

    let approved = approver.patch("upgrade", by("approver"));
    assert!(fleet.until_enforced("guarded-2", "p").version > version(&approved));
    let ended = rollout.until_succeeded(&["guarded-1", "guarded-2"]);
    let message = "No stage is waiting. canaries was approved by approver at 2026-03-14T22:00:00Z";
    assert_eq!(condition(&ended, APPROVED)["message"], message);

    assert_refused(operator.refusal_of_patch("upgrade", by("operator")), "only an approver");
    assert_refused(operator.refusal_of_patch("upgrade", approval("canaries", None)), "only an approver");
    assert_eq!(operator.refusal_of_patch("upgrade", json!({ "spec": { "enable": false } })), None);
    assert_eq!(approver.refusal_of_patch("upgrade", approval("canaries", None)), None);
}
