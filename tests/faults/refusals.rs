//! Admission webhooks and quotas that keep one rollout from writing.

use serde_json::{Value, json};
use tranche_api::{Kind, labels::OWNER_NAMESPACE};

use super::{fleet, spec, until_whole};
use crate::harness::{Fleet, Hub, Rollout, Verdict, Webhook, condition, unique, until};

fn roll_out(fleet: &Fleet) -> Rollout {
    fleet.roll_out("upgrade", spec(json!({ "maxConcurrency": 1 })))
}

#[track_caller]
fn until_refused(rollout: &Rollout, words: &str) {
    rollout.until(&format!("says {words:?}"), |cgu| {
        let progressing = condition(cgu, "Progressing");
        progressing["reason"] == "WriteRefused" && progressing["message"].as_str().unwrap().contains(words)
    });
}

/// Sets how many PlacementBindings a fleet may have. No quota controller runs, so this writes the status too.
fn set_quota(hub: &Hub, fleet: &Fleet, most: &str) {
    let (quotas, bindings) = (hub.core("ResourceQuota", fleet.name), Kind::PlacementBinding.resource());
    let count = |count: &str| -> Value { json!({ format!("count/{}.{}", bindings.plural, bindings.group): count }) };
    let metadata = json!({ "name": "bindings" });
    quotas.apply(
        &json!({ "apiVersion": "v1", "kind": "ResourceQuota", "metadata": metadata, "spec": { "hard": count(most) } }),
    );
    quotas.patch_status("bindings", json!({ "hard": count(most), "used": count("0") }));
}

#[test]
fn a_rollout_names_the_webhook_or_quota_that_refuses_it_and_goes_on_once_that_is_lifted() {
    let hub = Hub::shared();
    let fleets = [unique!("unplaced"), unique!("unlabelled"), unique!("rationed"), unique!("unhindered")]
        .map(|name| fleet(hub, name, 2));
    let [unplaced, unlabelled, rationed, unhindered] = &fleets;
    let placements = Webhook::install(hub, "placements", Kind::Placement, json!({ OWNER_NAMESPACE: "unplaced" }));
    let clusters = Webhook::install(hub, "clusters", Kind::ManagedCluster, json!({ "name": "unlabelled-2" }));
    set_quota(hub, rationed, "0");
    for fleet in &fleets {
        fleet.hold(&fleet.sites[0]);
    }
    let rollouts = fleets.each_ref().map(roll_out);

    // In mid-rollout: the next policy of one, and the last afterCompletion of the other.
    unplaced.until_enforced("unplaced-1", "platform");
    placements.set(Verdict::Deny("a change freeze"));
    unplaced.release("unplaced-1");
    unlabelled.clusters.first("unlabelled-2", "is labelled", |site| site["metadata"]["labels"]["upgrading"] == "");
    clusters.set(Verdict::Deny("hands off"));
    unlabelled.release("unlabelled-1");
    rationed.release("rationed-1");
    until_refused(&rollouts[0], r#"admission webhook "placements.example.com" denied the request: a change freeze"#);
    until_refused(&rollouts[1], r#"admission webhook "clusters.example.com" denied the request: hands off"#);
    until_refused(&rollouts[2], "exceeded quota: bindings");

    unhindered.release("unhindered-1");
    until_whole(unhindered, &rollouts[3]);
    for rollout in &rollouts[..3] {
        assert_eq!(condition(&rollout.get(), "Progressing")["reason"], "WriteRefused");
    }

    placements.set(Verdict::Allow);
    clusters.set(Verdict::Allow);
    set_quota(hub, rationed, "2");
    for (fleet, rollout) in fleets.iter().zip(&rollouts) {
        until_whole(fleet, rollout);
        fleet.audit();
    }
}

#[test]
fn a_webhook_that_is_down_holds_up_only_the_rollouts_that_need_it() {
    let hub = Hub::shared();
    let fleets = [unique!("unanswered"), unique!("unasked")].map(|name| fleet(hub, name, 1));
    let [unanswered, unasked] = &fleets;
    let webhook = Webhook::install(hub, "down", Kind::Placement, json!({ OWNER_NAMESPACE: "unanswered" }));
    webhook.set(Verdict::Down);
    unasked.hold("unasked-1");
    let [held, other] = fleets.each_ref().map(roll_out);

    let names_both = |line: &str| {
        line.contains("cgu=unanswered/upgrade") && line.contains(r#"failed calling webhook "down.example.com""#)
    };
    until("the log names the rollout and the webhook", || hub.log()?.lines().any(names_both).then_some(()));
    unasked.release("unasked-1");
    until_whole(unasked, &other);
    assert!(unanswered.enforcement_log().is_empty());

    webhook.set(Verdict::Allow);
    until_whole(unanswered, &held);
    fleets.iter().for_each(Fleet::audit);
}
