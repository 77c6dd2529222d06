//! The opt-in strategies. Real time is short here, so deadlines are made to fall by edits.

use serde_json::{Value, json};

use crate::harness::*;

fn spec(strategy: Value) -> Value {
    json!({ "managedPolicies": ["platform"], "remediationStrategy": strategy })
}

#[test]
fn a_sliding_window_goes_past_a_stuck_site_and_a_retry_takes_only_that_site() {
    let fleet = Fleet::new(Hub::shared(), unique!("sliding"), 4);
    fleet.add_policy("platform");
    fleet.hold("sliding-1");
    let rollout =
        fleet.roll_out("upgrade", spec(json!({ "mode": "Sliding", "maxConcurrency": 2, "clusterTimeout": 60 })));
    rollout.until("has only the stuck site left", |cgu| {
        cgu["status"]["tranche"]["counts"] == json!({ "Complete": 3, "InFlight": 1 })
    });

    rollout.edit(json!({ "remediationStrategy": { "notAfter": "2020-01-01T00:00:00Z" } }));
    let ended = rollout.until_ended();
    assert!(condition(&ended, "Succeeded")["message"].as_str().unwrap().contains("notAfter"));
    let first_attempt = fleet.until_cleaned_up().len();

    fleet.release("sliding-1");
    rollout.edit(json!({ "retry": 1, "remediationStrategy": { "notAfter": null } }));
    let cgu = rollout.until("has succeeded", |cgu| condition(cgu, "Succeeded")["status"] == "True");
    assert_eq!(cgu["status"]["tranche"]["attempts"][0]["counts"], json!({ "Complete": 3, "TimedOut": 1 }));
    assert_eq!(fleet.until_cleaned_up()[first_attempt..], ["+sliding-1 platform", "-sliding-1 platform"]);
}

#[test]
fn a_cluster_timeout_spends_the_budget_of_its_region_and_the_rollout_ends_early() {
    let fleet = Fleet::new(Hub::shared(), unique!("budgeted"), 3);
    fleet.add_policy("platform");
    fleet.hold("budgeted-1");
    for (site, region) in [("budgeted-1", "east"), ("budgeted-2", "east"), ("budgeted-3", "west")] {
        fleet.label(site, json!({ "region": region }));
    }
    let budgets = json!({
        "maxConcurrency": 1, "clusterTimeout": 60, "endEarly": true,
        "maxFailures": 1, "maxFailuresPerLabel": { "region": "150%" },
    });
    let rollout = fleet.roll_out("upgrade", spec(budgets));
    rollout.until_reason("Validated", "InvalidSpec");
    rollout.edit(json!({ "remediationStrategy": { "maxFailuresPerLabel": { "region": "10%" } } }));
    fleet.until_enforced("budgeted-1", "platform");

    let long_ago = json!({ "budgeted-1": { "startedAt": "2020-01-01T00:00:00Z" } });
    let cgus = fleet.objects(tranche_api::Kind::ClusterGroupUpgrade);
    cgus.patch_status("upgrade", json!({ "status": { "currentBatchRemediationProgress": long_ago } }));
    let record = &rollout.until_ended()["status"]["tranche"];
    assert_eq!(record["counts"], json!({ "Complete": 1, "NeverStarted": 1, "TimedOut": 1 }));
    assert_eq!(record["results"][0]["clusters"], json!(["budgeted-2"]));
}
