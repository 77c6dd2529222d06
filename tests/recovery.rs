//! Rollouts go on through crashes, outages, meddling and bad objects.

use serde_json::{Value, json};
use tranche_api::Kind;

use crate::harness::{Fleet, Hub, condition, our_crds, until};

#[test]
fn a_killed_controller_resumes_where_it_was() {
    let hub = Hub::new();
    let controller = hub.start_controller();
    let fleet = Fleet::new(&hub, "crash", 3);
    fleet.add_policy("platform");
    fleet.hold("crash-2");
    let actions = json!({
        // After the restart, only the stored plan says which sites are in the rollout.
        "beforeEnable": { "removeClusterLabels": ["fleet"] },
        "afterCompletion": { "addClusterLabels": { "done": "" } },
    });
    let rollout = fleet.roll_out("upgrade", json!({ "managedPolicies": ["platform"], "actions": actions }));
    fleet.until_enforced("crash-2", "platform");

    controller.stop("KILL");
    let started = rollout.get()["status"]["status"]["startedAt"].take();
    fleet.comply("crash-2", "platform");
    let _controller = hub.start_controller();

    let cgu = rollout.until_succeeded(&["crash-1", "crash-2", "crash-3"]);
    assert_eq!(cgu["status"]["status"]["startedAt"], started);
    let mut enforcements = fleet.until_cleaned_up();
    enforcements.retain(|step| step.starts_with('+'));
    assert_eq!(enforcements, ["+crash-1 platform", "+crash-2 platform", "+crash-3 platform"]);
    for site in ["crash-1", "crash-2", "crash-3"] {
        assert_eq!(fleet.labels(site), json!({ "done": "" }));
    }
}

#[test]
fn the_controller_outlasts_its_api_server_and_lists_again() {
    let mut hub = Hub::new();
    let clusters = hub.objects(Kind::ManagedCluster, "");
    // More than fit in one page of a list.
    for number in 0..260 {
        clusters.create(json!({ "metadata": { "name": format!("idle-{number}") }, "spec": {} }));
    }
    let listed = "listed kind=ManagedCluster count=260";
    let mut controller = hub.start_controller();
    controller.until_logged(listed);

    // A new API server has no history, so after any later write it answers a resumed watch with 410 Gone.
    hub.create_namespace("later");
    hub.plane.stop_api_server();
    controller.until_logged("cannot watch the hub: Connection refused");
    hub.plane.start_api_server();
    until("the clusters are listed again", || (controller.log().matches(listed).count() > 1).then_some(()));

    let fleet = Fleet::new(&hub, "outage", 1);
    fleet.add_policy("platform");
    fleet.roll_out("upgrade", json!({ "managedPolicies": ["platform"] })).until_succeeded(&["outage-1"]);
    assert!(controller.stop("INT").success());
}

#[test]
fn a_placement_or_binding_that_is_deleted_or_edited_is_restored() {
    let fleet = Fleet::new(Hub::shared(), "meddle", 2);
    fleet.add_policy("platform");
    fleet.hold("meddle-1");
    fleet.hold("meddle-2");
    let rollout = fleet.roll_out("upgrade", json!({ "managedPolicies": ["platform"] }));
    fleet.until_enforced("meddle-1", "platform");
    let (placements, bindings) = (fleet.objects(Kind::Placement), fleet.objects(Kind::PlacementBinding));
    let (placement, binding) = (placements.list().remove(0), bindings.list().remove(0));
    let name = |object: &Value| object["metadata"]["name"].as_str().unwrap().to_owned();
    let until_restored = || {
        until("both are as they were", || {
            let is_restored = placements.get(&name(&placement))?["spec"] == placement["spec"]
                && bindings.get(&name(&binding))?["bindingOverrides"] == binding["bindingOverrides"];
            is_restored.then_some(())
        });
    };

    placements.delete(&name(&placement));
    until_restored();
    let term = json!({ "key": "name", "operator": "In", "values": ["meddle-1", "meddle-2"] });
    let wider = json!([{ "requiredClusterSelector": { "labelSelector": { "matchExpressions": [term] } } }]);
    placements.patch(&name(&placement), json!({ "spec": { "predicates": wider } }));
    until_restored();
    bindings.delete(&name(&binding));
    until_restored();
    bindings.patch(&name(&binding), json!({ "bindingOverrides": null }));
    until_restored();

    fleet.release("meddle-1");
    fleet.release("meddle-2");
    rollout.until_succeeded(&["meddle-1", "meddle-2"]);
}

#[test]
fn a_stored_rollout_that_cannot_be_read_says_so_and_holds_up_no_other() {
    // A schema is checked only on writes, so what was stored under a looser CRD is still served.
    let hub = Hub::bare();
    let mut loose = our_crds().remove(0);
    loose["spec"]["versions"][0]["schema"]["openAPIV3Schema"] =
        json!({ "type": "object", "x-kubernetes-preserve-unknown-fields": true });
    hub.install(&[vec![loose], Hub::foreign_crds()].concat());
    let fleet = Fleet::new(&hub, "unread", 1);
    fleet.add_policy("platform");
    let strategy = json!({ "maxConcurrency": "two" });
    let broken = fleet.roll_out("broken", json!({ "managedPolicies": ["platform"], "remediationStrategy": strategy }));
    hub.install(&our_crds());
    let _controller = hub.start_controller();

    let cgu = broken.until("is invalid", |cgu| condition(cgu, "Validated")["status"] == "False");
    let message = condition(&cgu, "Validated")["message"].as_str().unwrap();
    assert!(message.contains("spec.remediationStrategy.maxConcurrency") && message.contains("two"), "{message}");
    assert!(fleet.story().is_empty());
    fleet.roll_out("sound", json!({ "managedPolicies": ["platform"] })).until_succeeded(&["unread-1"]);
    broken.delete();
}
