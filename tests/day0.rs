//! Day 0, which TALM's suite leaves out.

use serde_json::{Value, json};
use tranche_api::Kind;

use crate::harness::{Fleet, Hub, unique, until};

#[test]
fn a_new_site_gets_its_config_map_while_it_installs_and_then_its_policies_in_wave_order() {
    let hub = Hub::shared();
    until("the namespace is made", || hub.objects(Kind::Namespace, "").get("ztp-install"));
    let (fleet, site) = (Fleet::new(hub, unique!("day0"), 1), "day0-1");
    for (policy, wave) in [("a-tuning", "10"), ("b-operators", "9")] {
        fleet.add_policy(policy);
        let patch = json!({ "metadata": { "annotations": { "ran.openshift.io/ztp-deploy-wave": wave } } });
        hub.objects(Kind::Policy, site).patch(&format!("day0.{policy}"), patch);
    }
    let cluster = fleet.label(site, json!({ "accelerated-ztp": "full" }));
    let is_the_sites = |object: &Value| object["metadata"]["ownerReferences"][0]["uid"] == cluster["metadata"]["uid"];

    let is_whole = |map: &Value| map["data"]["namespace--b-operators.yaml"].is_string();
    let map = until("the ConfigMap is made", || hub.objects(Kind::ConfigMap, site).get("day0-1-aztp").filter(is_whole));
    assert!(is_the_sites(&map), "{map}");
    let job = map["data"]["job-ztp-profile-ztp-profile-install-accelerator.yaml"].as_str().unwrap();
    assert!(job.contains("registry.example.com/aztp"), "{job}");

    let available = json!({
        "type": "ManagedClusterConditionAvailable", "status": "True", "reason": "Available", "message": "",
        "lastTransitionTime": "2026-01-01T00:00:00Z",
    });
    hub.objects(Kind::ManagedCluster, "").patch_status(site, json!({ "conditions": [available] }));
    until("the site is done", || {
        (fleet.labels(site) == json!({ "accelerated-ztp": "full", "ztp-done": "" })).then_some(())
    });
    let enforcement_log = fleet.until_cleaned_up();
    assert_eq!(
        enforcement_log.iter().filter(|step| step.starts_with('+')).collect::<Vec<_>>(),
        ["+day0-1 b-operators", "+day0-1 a-tuning"]
    );
    assert!(is_the_sites(&hub.objects(Kind::ClusterGroupUpgrade, "ztp-install").get(site).unwrap()));
}
