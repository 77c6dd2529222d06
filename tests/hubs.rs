//! Hubs as TALM leaves them.

use std::process::Command;

use serde_json::{Value, json};
use tranche_api::Kind;

use crate::harness::{Fleet, Hub, Replica, unique, until, version};

const LEASE: &str = "9a2365a3.openshift.io";

fn schemaless_crd(kind: Kind) -> Value {
    let resource = kind.resource();
    let schema = json!({ "openAPIV3Schema": { "type": "object", "x-kubernetes-preserve-unknown-fields": true } });
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": { "name": format!("{}.{}", resource.plural, resource.group) },
        "spec": {
            "group": resource.group,
            "names": { "kind": resource.kind, "plural": resource.plural },
            "scope": if resource.namespaced { "Namespaced" } else { "Cluster" },
            "versions": [{ "name": resource.version, "served": true, "storage": true, "schema": schema }],
        },
    })
}

#[test]
fn a_namespace_with_no_set_binding_is_served_by_a_rule() {
    let hub = Hub::new();
    hub.install(&[Kind::ManagedClusterSet, Kind::ManagedClusterSetBinding, Kind::PolicySet].map(schemaless_crd));
    let fleet = Fleet::new(&hub, unique!("unbound"), 2);
    fleet.add_policy("platform");
    fleet.hold("unbound-1");
    let _controller = hub.start_controller();
    let rollout = fleet.roll_out("upgrade", json!({ "managedPolicies": ["platform"] }));

    fleet.until_enforced("unbound-1", "platform");
    let counts = [Kind::PlacementRule, Kind::Placement].map(|kind| fleet.objects(kind).list().len());
    assert_eq!(counts, [1, 0]);
    fleet.release("unbound-1");
    rollout.until_succeeded(&["unbound-1", "unbound-2"]);
    let enforcement_log = ["+unbound-1 platform", "-unbound-1 platform", "+unbound-2 platform", "-unbound-2 platform"];
    assert_eq!(fleet.until_cleaned_up(), enforcement_log);
    assert!(fleet.objects(Kind::ManagedClusterSetBinding).list().is_empty());
    fleet.audit();
}

#[test]
fn lint_asks_for_a_set_binding_on_a_hub_that_has_no_rules() {
    let hub = Hub::new();
    let fleet = Fleet::new(&hub, unique!("ruleless"), 1);
    fleet.add_policy("platform");
    fleet.roll_out("up", json!({ "managedPolicies": ["platform"] }));
    hub.crds().delete("placementrules.apps.open-cluster-management.io");
    until("rules are not served", || fleet.objects(Kind::PlacementRule).try_list().err());

    let mut lint = Command::new(env!("CARGO_BIN_EXE_tranche"));
    lint.args(["lint", "--from-hub", "--cgu", "up", "-n", "ruleless"]).env("KUBECONFIG", hub.plane.kubeconfig());
    let output = lint.output().unwrap();
    let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(said.contains("NoManagedClusterSetBinding at the hub's ClusterGroupUpgrade ruleless/up"), "{said}");
    assert_eq!(output.status.code(), Some(1));
}

#[test]
fn a_controller_stands_by_whenever_talms_lease_is_live_in_another_namespace() {
    let hub = Hub::spare();
    let token = hub.scraper_token();
    let modes: [(_, &[&str]); 2] =
        [(unique!("electing"), &["--leader-elect", "--leader-election-namespace=tranche"]), (unique!("alone"), &[])];
    for (name, flags) in modes {
        let fleet = Fleet::new(&hub, name, 2);
        fleet.add_policy("platform");
        let leases = hub.resource("coordination.k8s.io", "v1", "Lease", "leases", &name);
        let held = json!({ "holderIdentity": "talm", "leaseDurationSeconds": 3600 });
        leases.create(json!({ "metadata": { "name": LEASE }, "spec": held }));
        let mut replica = Replica::start(&hub, flags);
        let reason = format!("standing by until talm stops renewing TALM's Lease {name}/{LEASE}");

        // First the Lease is live from the start, and is released. Then it turns live again, and runs out.
        let endings = [json!({ "holderIdentity": "" }), json!({ "leaseDurationSeconds": 1 })];
        for (round, (site, ending)) in fleet.sites.iter().zip(endings).enumerate() {
            leases.patch(LEASE, json!({ "spec": held }));
            until("it says why it stands by", || (replica.logged(&reason).len() > round).then_some(()));
            let history = fleet.objects(Kind::ClusterGroupUpgrade).record();
            let rollout = fleet.roll_out(site, json!({ "managedPolicies": ["platform"], "clusters": [site] }));
            replica.until_ready();
            assert_eq!(replica.metric(&token, "tranche_leader"), 0.0);

            let ended = leases.patch(LEASE, json!({ "spec": ending }));
            rollout.until_succeeded(&[site]);
            let touched = history.first(site, "has its finalizer", |cgu| cgu["metadata"]["finalizers"].is_array());
            assert!(version(&touched) > version(&ended));
        }
        fleet.audit();
        assert!(replica.terminate().success());
        leases.delete(LEASE);
    }
}
