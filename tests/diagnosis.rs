//! `explain`, `history` and `fleet` against a hub.

use serde_json::json;
use tranche_api::Kind;

use crate::harness::{Fleet, Hub, unique, until};

const VIOLATION: &str = "the site has compared its objects";

#[test]
fn a_stuck_site_is_explained_from_its_policy_and_after_the_end_from_the_rollout_alone() {
    let (hub, viewer) = (Hub::shared(), unique!("vera"));
    let fleet = Fleet::new(hub, unique!("wedged"), 3);
    let available = json!({
        "type": "ManagedClusterConditionAvailable", "status": "True", "reason": "Given", "message": "",
        "lastTransitionTime": "2026-01-01T00:00:00Z",
    });
    hub.objects(Kind::ManagedCluster, "").patch_status("wedged-2", json!({ "conditions": [available] }));
    hub.bind(&viewer, "tranche-viewer");
    until("the role is in force", || {
        hub.may(&viewer, "list", "managedclusters.cluster.open-cluster-management.io", "").then_some(())
    });
    let (admin, viewer) = (fleet.cli(), fleet.cli_as(&viewer));
    fleet.label("wedged-2", json!({ "nic": "e810" }));
    fleet.add_policy("platform");
    fleet.hold("wedged-2");
    let rollout = fleet.roll_out("up", json!({ "managedPolicies": ["platform"] }));
    fleet.until_enforced("wedged-2", "platform");

    let seen = json!({ "policy": "platform", "violation": VIOLATION, "available": true });
    until("the site's words are shown", || (admin.json("explain up")["sites"][0]["now"] == seen).then_some(()));
    let without_policies = viewer.says("explain up wedged-2", 0, "warning: present violations are not shown");
    assert!(without_policies.contains("Available now: yes") && !without_policies.contains(VIOLATION));
    let work =
        json!({ "namespace": "wedged", "name": "up", "state": "running", "inFlight": 1, "waiting": 1, "failed": 0 });
    assert_eq!(viewer.json("fleet -n wedged")["rollouts"], json!([work]));

    admin.says("cancel up", 0, "cancelled");
    let kept = json!([{ "policy": "platform", "violation": VIOLATION, "available": true, "clusters": ["wedged-2"] }]);
    assert_eq!(rollout.until_ended()["status"]["tranche"]["causes"], kept);
    viewer.says("explain up", 0, &format!("Violation of platform: {VIOLATION}"));
    assert_eq!(viewer.json("history wedged-2")["items"][0]["cause"], seen);
    viewer.says("history wedged-9", 2, "found no ManagedCluster wedged-9");
    viewer.says("report up --label nic", 0, &format!(r#""{VIOLATION}","true","","e810""#));
    let overview = viewer.json("fleet --by fleet -n wedged");
    let own = tranche_api::items(&overview["groups"]).iter().find(|group| group["value"] == "wedged").unwrap();
    assert_eq!([&own["sites"], &own["available"], &own["stragglers"]], [3, 1, 2]);
}
