//! Rollouts go on through meddling and bad objects.

use serde_json::{Value, json};
use tranche_api::Kind;

use crate::harness::{Fleet, Hub, condition, our_crds, unique, until};

#[test]
fn a_placement_or_binding_that_is_deleted_or_edited_is_restored() {
    let fleet = Fleet::new(Hub::shared(), unique!("meddle"), 2);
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
    let fleet = Fleet::new(&hub, unique!("unread"), 1);
    fleet.add_policy("platform");
    let strategy = json!({ "maxConcurrency": "two" });
    let broken = fleet.roll_out("broken", json!({ "managedPolicies": ["platform"], "remediationStrategy": strategy }));
    hub.install(&our_crds());
    let _controller = hub.start_controller();

    let cgu = broken.until("is invalid", |cgu| condition(cgu, "Validated")["status"] == "False");
    let message = condition(&cgu, "Validated")["message"].as_str().unwrap();
    assert!(message.contains("spec.remediationStrategy.maxConcurrency") && message.contains("two"), "{message}");
    assert!(fleet.enforcement_log().is_empty());
    fleet.roll_out("sound", json!({ "managedPolicies": ["platform"] })).until_succeeded(&["unread-1"]);
    broken.delete();
}
