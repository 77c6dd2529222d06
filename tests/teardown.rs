//! Sites that are deleted, under the real namespace controller. No metal3 operator runs, so a host stays as it is put.

mod command;
mod plugin;

use std::sync::LazyLock;

use serde_json::{Value, json};
use tranche_api::Kind;

use crate::harness::{Controller, Fleet, Hub, Objects, condition, unique, until};

const LABEL: &str = "cluster.open-cluster-management.io/managedCluster";
const HOST_FINALIZER: &str = "baremetalhost.metal3.io";
const SECRET_FINALIZER: &str = "baremetalhost.metal3.io/secret";

/// A hub with metal3's CRDs, the namespace controller and Tranche.
fn hub() -> &'static Hub {
    static HUB: LazyLock<(Hub, Controller)> = LazyLock::new(|| {
        let hub = with_metal3(Hub::new());
        let controller = hub.start_controller();
        (hub, controller)
    });
    &HUB.0
}

fn with_metal3(mut hub: Hub) -> Hub {
    hub.install(&Hub::metal3_crds());
    hub.plane.start_namespace_controller();
    hub
}

/// A namespace with the Secret `bmc`, which is held for a host.
struct Site<'a> {
    hub: &'a Hub,
    name: &'static str,
}

impl<'a> Site<'a> {
    fn new(hub: &'a Hub, name: &'static str) -> Site<'a> {
        Site::with_labels(hub, name, json!({ LABEL: name }))
    }

    fn with_labels(hub: &'a Hub, name: &'static str, labels: Value) -> Site<'a> {
        hub.core("Namespace", "").create(json!({ "metadata": { "name": name, "labels": labels } }));
        let metadata = json!({ "name": "bmc", "finalizers": [SECRET_FINALIZER] });
        hub.core("Secret", name).create(json!({ "metadata": metadata, "stringData": { "password": "hunter2" } }));
        Site { hub, name }
    }

    /// Adds the host `node`, which uses that Secret and last moved long ago, and merges `status` into its status.
    fn host(self, status: Value) -> Self {
        let bmc = json!({ "address": "redfish://bmc.invalid/1", "credentialsName": "bmc" });
        let spec = json!({ "online": true, "automatedCleaningMode": "metadata", "bmc": bmc });
        self.hosts().create(json!({ "metadata": { "name": "node", "finalizers": [HOST_FINALIZER] }, "spec": spec }));
        let base = json!({
            "errorCount": 0, "errorMessage": "", "operationalStatus": "OK", "poweredOn": true,
            "provisioningFailCount": 0, "lastUpdated": "2020-01-01T00:00:00Z",
            "provisioning": { "ID": "", "state": "deprovisioning" },
        });
        for status in [base, status] {
            self.hosts().patch_status("node", status);
        }
        self
    }

    fn edit_host(self, patch: Value) -> Self {
        self.hosts().patch("node", patch);
        self
    }

    fn hosts(&self) -> Objects {
        self.hub.resource("metal3.io", "v1alpha1", "BareMetalHost", "baremetalhosts", self.name)
    }

    fn delete(self) -> Self {
        self.hub.core("Namespace", "").delete(self.name);
        self
    }

    fn namespace(&self) -> Option<Value> {
        self.hub.core("Namespace", "").get(self.name)
    }

    /// Waits until the namespace controller has deleted all that it can, and gives what is left.
    fn until_held(&self) -> Vec<Value> {
        until(&format!("finalizers hold {}", self.name), || {
            (condition(&self.namespace()?, "NamespaceFinalizersRemaining")["status"] == "True").then(|| self.content())
        })
    }

    fn content(&self) -> Vec<Value> {
        [self.hosts().list(), self.hub.core("Secret", self.name).list()].concat()
    }
}

/// The status of a host whose root device hint matched no disk.
fn failed_install() -> Value {
    json!({ "errorType": "provisioning error", "errorMessage": "no disk matches the hints", "errorCount": 1 })
}

fn bad_credentials() -> Value {
    let registering = json!({ "state": "registering" });
    json!({ "errorType": "registration error", "errorMessage": "HTTP 401", "errorCount": 9, "provisioning": registering })
}

#[test]
fn a_site_deleted_in_mid_rollout_frees_its_slot_is_reported_removed_and_leaves_nothing_behind() {
    let hub = hub();
    let fleet = Fleet::new(hub, unique!("going"), 2);
    fleet.add_policy("platform");
    fleet.hold("going-1");
    // Hours, so that only the deletion can give the second site its turn.
    let strategy = json!({ "maxConcurrency": 1, "timeout": 600 });
    let rollout =
        fleet.roll_out("upgrade", json!({ "managedPolicies": ["platform"], "remediationStrategy": strategy }));
    fleet.until_enforced("going-1", "platform");

    hub.objects(Kind::ManagedCluster, "").delete("going-1");
    hub.core("Namespace", "").delete("going-1");
    let ended = rollout.until_ended();
    let removed = json!({ "name": "going-1", "state": "removed", "reason": "its ManagedCluster is gone" });
    assert_eq!(ended["status"]["clusters"], json!([removed, { "name": "going-2", "state": "complete" }]));
    assert_eq!(condition(&ended, "Succeeded")["reason"], "ClustersRemoved");
    assert_eq!(
        fleet.until_cleaned_up(),
        ["+going-1 platform", "-going-1 platform", "+going-2 platform", "-going-2 platform"]
    );
    until("the site's namespace is gone", || hub.core("Namespace", "").get("going-1").is_none().then_some(()));
}
