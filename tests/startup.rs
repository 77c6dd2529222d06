//! What the controller needs of a hub, and how it waits for it.

use serde_json::{Value, json};
use tranche_api::Kind;

use crate::harness::{Cli, Fleet, Hub, our_crds, unique, until, version};

const INSTALL: &str = "tranche crds | kubectl apply --server-side --force-conflicts -f -";

#[test]
fn the_controller_waits_for_the_api_server_and_each_crd_and_says_why_once() {
    let hub = Hub::bare();
    hub.plane.stop_api_server();
    let mut controller = hub.start_controller();
    controller.until_logged("Connection refused");

    hub.plane.start_api_server();
    assert!(controller.until_logged("lacks the CRD clustergroupupgrades.ran.openshift.io").contains(INSTALL));
    Cli::new(&hub, "default", None).says("freeze", 2, &format!("freezes.tranche.dev. Install it with: {INSTALL}"));
    // The first release had no campaigns, and its requests could name none.
    let mut earlier = our_crds();
    earlier.retain(|crd| crd["spec"]["names"]["kind"] != "Campaign");
    let pause = earlier.iter_mut().find(|crd| crd["spec"]["names"]["kind"] == "RolloutPause").unwrap();
    let spec = &mut pause["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"];
    spec["properties"].as_object_mut().unwrap().remove("campaign").unwrap();
    spec["x-kubernetes-validations"] = json!([]);
    hub.install(&earlier);
    assert!(controller.until_logged("lacks the CRD campaigns.tranche.dev").contains(INSTALL));
    let complaint = controller.until_logged("rolloutpauses.tranche.dev is narrower");
    assert!([".spec.campaign", "an earlier release", INSTALL].iter().all(|it| complaint.contains(it)), "{complaint}");
    hub.install(&our_crds());
    controller.until_logged("does not serve v1 of the CRD policies.policy.open-cluster-management.io");

    // Plain OCM has no views, and a rollout does without them until they come.
    let (views, needed): (Vec<Value>, Vec<Value>) =
        Hub::foreign_crds().into_iter().partition(|crd| crd["spec"]["names"]["kind"] == "ManagedClusterView");
    hub.install(&needed);
    let fleet = Fleet::new(&hub, unique!("late"), 1);
    let metadata = json!({ "name": "ptp", "namespace": "openshift-ptp" });
    fleet.add_policy_for(
        "operators",
        json!({ "apiVersion": "operators.coreos.com/v1alpha1", "kind": "Subscription", "metadata": metadata }),
    );
    fleet.hold("late-1");
    let rollout = fleet.roll_out("upgrade", json!({ "managedPolicies": ["operators"] }));
    fleet.until_enforced("late-1", "operators");
    hub.install(&views);
    until("the site has a view", || hub.objects(Kind::ManagedClusterView, "late-1").list().pop());
    fleet.release("late-1");
    rollout.until_succeeded(&["late-1"]);

    for reason in ["Connection refused", "lacks the CRD clustergroupupgrades", "of the CRD policies"] {
        assert_eq!(controller.log().matches(reason).count(), 1, "{reason}");
    }
    assert!(controller.stop("TERM").success());
}

#[test]
fn nothing_is_written_while_the_hubs_crd_is_narrower_than_ours() {
    let hub = Hub::new();
    let mut narrow = our_crds().remove(0);
    let schema = &mut narrow["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
    schema["properties"]["status"]["properties"].as_object_mut().unwrap().remove("tranche").unwrap();
    let fleet = Fleet::new(&hub, unique!("narrow"), 1);
    let spec = json!({ "managedPolicies": ["platform"] });
    let replace = || {
        hub.install(&our_crds());
        version(&hub.crds().get("clustergroupupgrades.ran.openshift.io").unwrap())
    };
    let is_touched = |cgu: &Value| !cgu["metadata"]["finalizers"].is_null() || !cgu["status"].is_null();

    hub.install(&[narrow.clone()]);
    let first = fleet.roll_out("first", spec.clone());
    let mut controller = hub.start_controller();
    let complaint = controller.until_logged("is narrower than Tranche's");
    assert!(complaint.contains(".status.tranche") && complaint.contains(INSTALL), "{complaint}");
    fleet.add_policy("platform");
    assert!(!controller.log().contains("listed"));
    let replaced = replace();
    assert!(version(&first.until("is written to", is_touched)) > replaced);
    first.until_succeeded(&["narrow-1"]);

    // An operator catalog may put the old CRD back at any time.
    hub.install(&[narrow]);
    until("the controller has stopped again", || (controller.log().matches("is narrower").count() == 2).then_some(()));
    let second = fleet.roll_out("second", spec);
    let replaced = replace();
    assert!(version(&second.until("is written to", is_touched)) > replaced);
    second.until_succeeded(&["narrow-1"]);
}

#[test]
fn text_from_a_rollout_stays_on_its_line_of_the_log() {
    let hub = Hub::spare();
    let fleet = Fleet::new(&hub, unique!("quoted"), 1);
    fleet.roll_out("up", json!({ "managedPolicies": ["first\nsecond"] }));
    let mut controller = hub.start_controller();
    let line = controller.until_logged("second");
    assert!(line.contains(r"first\nsecond") && line.contains("cgu=quoted/up"), "{line}");
}
