//! Proof of compliance, on the generations and `managedFields` of a real API server.

use std::time::Duration;

use chrono::{TimeDelta, Utc};
use serde_json::{Value, json};
use tranche_api::Kind;

use crate::harness::{Fleet, Hub, Unique, condition, time, unique, until};

const POLICY: &str = "platform";

/// A fleet whose sites all hold the policy, and have said so.
fn compliant_fleet<'a>(hub: &'a Hub, name: Unique, size: usize) -> Fleet<'a> {
    let fleet = Fleet::new(hub, name, size);
    fleet.add_policy(POLICY);
    fleet.sites.iter().for_each(|site| fleet.comply(site, POLICY));
    fleet
}

/// A hub's times are whole seconds, so only a later second tells a write from the answer before it.
fn until_a_later_second(fleet: &Fleet) {
    let latest =
        |site: &String| time(&fleet.child(site, POLICY)["status"]["details"][0]["history"][0]["lastTimestamp"]);
    let answered = fleet.sites.iter().map(latest).max().unwrap();
    until("the answers are old", || (Utc::now() > answered + TimeDelta::seconds(2)).then_some(()));
}

fn until_child(fleet: &Fleet, site: &str, what: &str, holds: impl Fn(&Value) -> bool) {
    until(&format!("the child of {site} {what}"), || holds(&fleet.child(site, POLICY)).then_some(()));
}

fn has_result(cgu: &Value, site: &str) -> bool {
    cgu["status"]["clusters"].as_array().into_iter().flatten().any(|result| result["name"] == site)
}

fn spec(concurrency: usize) -> Value {
    json!({ "managedPolicies": [POLICY], "remediationStrategy": { "maxConcurrency": concurrency } })
}

#[test]
fn a_rollout_that_comes_with_an_edit_enforces_the_new_text() {
    let fleet = compliant_fleet(Hub::shared(), unique!("edit-and-go"), 2);
    fleet.set_lag(Duration::from_secs(5));
    fleet.revise(POLICY);
    fleet.roll_out("upgrade", spec(2)).until_succeeded(&["edit-and-go-1", "edit-and-go-2"]);
    assert!(fleet.sites.iter().all(|site| fleet.holds(site, POLICY)));
}

#[test]
fn a_site_that_was_cut_off_before_an_edit_completes_only_once_it_is_back() {
    let fleet = compliant_fleet(Hub::shared(), unique!("cut-off"), 2);
    fleet.cut_off("cut-off-1");
    fleet.revise(POLICY);
    let rollout = fleet.roll_out("upgrade", spec(2));
    fleet.until_enforced("cut-off-1", POLICY);
    let cgu = rollout.until("has a result for the other site", |cgu| has_result(cgu, "cut-off-2"));
    assert_eq!(fleet.child("cut-off-1", POLICY)["status"]["compliant"], "Compliant");
    assert!(!has_result(&cgu, "cut-off-1") && condition(&cgu, "Succeeded").is_null(), "{cgu:#}");

    fleet.reconnect("cut-off-1");
    rollout.until_succeeded(&["cut-off-1", "cut-off-2"]);
    assert!(fleet.holds("cut-off-1", POLICY));
}

#[test]
fn an_edit_of_metadata_voids_no_proof_even_of_a_site_that_is_cut_off() {
    let fleet = compliant_fleet(Hub::shared(), unique!("annotated"), 1);
    fleet.cut_off("annotated-1");
    until_a_later_second(&fleet);
    fleet.objects(Kind::Policy).patch(POLICY, json!({ "metadata": { "annotations": { "owner": "ran" } } }));
    until_child(&fleet, "annotated-1", "is annotated", |child| child["metadata"]["annotations"]["owner"] == "ran");
    fleet.roll_out("upgrade", spec(1)).until_succeeded(&["annotated-1"]);
    assert!(fleet.enforcement_log().is_empty());
}

#[test]
fn a_controller_that_never_saw_the_edit_tells_a_current_verdict_from_a_stale_one() {
    let hub = Hub::spare();
    let fleet = compliant_fleet(&hub, unique!("unseen"), 2);
    let mut first = hub.start_controller();
    first.until_logged("listed kind=Policy");
    drop(first);

    fleet.cut_off("unseen-2");
    until_a_later_second(&fleet);
    fleet.revise(POLICY);
    until_child(&fleet, "unseen-1", "has answered", |child| child["status"]["compliant"] == "NonCompliant");
    fleet.comply("unseen-1", POLICY);
    until_child(&fleet, "unseen-2", "has the new text", |child| child["metadata"]["generation"] == 2);
    let _second = hub.start_controller();
    let rollout = fleet.roll_out("upgrade", spec(1));
    fleet.until_enforced("unseen-2", POLICY);
    assert!(!has_result(&rollout.get(), "unseen-2"));

    fleet.reconnect("unseen-2");
    rollout.until_succeeded(&["unseen-1", "unseen-2"]);
    assert!(fleet.holds("unseen-2", POLICY));
    assert_eq!(fleet.until_cleaned_up(), ["+unseen-2 platform", "-unseen-2 platform"]);
}
