//! Components from ConfigMaps and registries, and their copies on the hub.

use std::fs;

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};
use tranche_api::Kind;
use tranche_net::sha256;

use super::{edition, labeller, roll_out_with, using, with};
use crate::harness::{
    Fleet, Folder, Hub, Objects, Plugin, Registry, Replica, Signer, chart, condition, unique, until, version,
};

fn config_maps(hub: &Hub) -> Objects {
    hub.core("ConfigMap", chart::NAMESPACE)
}

fn name(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap()
}

/// The ConfigMaps of a component's copy.
fn copy_of(hub: &Hub, component: &[u8]) -> Vec<Value> {
    let prefix = sha256(component).replace("sha256:", "tranche-component-");
    config_maps(hub).list().into_iter().filter(|map| name(map).starts_with(&prefix)).collect()
}

pub fn delete_copies(hub: &Hub) {
    let maps = config_maps(hub).list();
    let copies = maps.iter().filter(|map| map["metadata"]["labels"]["tranche.dev/component"].is_string());
    copies.for_each(|map| config_maps(hub).delete(name(map)));
}

/// An edition that a custom section brings to this size.
fn padded(number: u8, size: usize) -> Vec<u8> {
    let mut bytes = edition(number);
    let length = size - bytes.len() - 5;
    bytes.push(0);
    // Its length, as four bytes of LEB128. What follows is an empty name and the padding.
    bytes.extend([0, 7, 14, 21].map(|shift| ((length >> shift) & 0x7f) as u8 | if shift < 21 { 0x80 } else { 0 }));
    bytes.resize(size, 0);
    bytes
}

/// Saves a component as the folder's one file, and gives a spec that names this very version.
fn release(folder: &Folder, component: &[u8]) -> Value {
    fs::write(folder.join("plugin.wasm"), component).unwrap();
    labeller(json!({ "file": folder.join("plugin.wasm"), "digest": sha256(component) }))
}

#[test]
fn a_component_loads_from_a_config_map_once_that_exists() {
    let hub = Hub::shared();
    let fleet = Fleet::new(hub, unique!("mapped"), 1);
    fleet.add_policy("platform");
    let source = json!({ "configMap": { "namespace": "mapped", "name": "plugin" } });
    let plugin = Plugin::create(hub, fleet.id, labeller(source));
    plugin.until_degraded("ConfigMap mapped/plugin does not exist");

    let data = json!({ "plugin.wasm": BASE64_STANDARD.encode(edition(1)) });
    hub.core("ConfigMap", "mapped").create(json!({ "metadata": { "name": "plugin" }, "binaryData": data }));
    assert_eq!(plugin.until_serving()["status"]["digest"], sha256(&edition(1)));
    roll_out_with(&fleet, "mapped", "mapped-1").until_succeeded(&["mapped-1"]);
    assert_eq!(fleet.labels("mapped-1"), json!({ "edition-01": "true" }));
}

#[test]
fn only_a_signed_artifact_loads_and_it_outlasts_its_registry_and_the_cache_but_not_its_key() {
    let (hub, registry, signer, stranger) = (Hub::new(), Registry::start(), Signer::new(), Signer::new());
    let fleet = Fleet::new(&hub, unique!("signed"), 3);
    fleet.add_policy("platform");
    fleet.hold("signed-1");
    let (first, second) = (registry.push("v1", edition(1)), registry.push("v2", edition(2)));
    stranger.sign(&second);
    let [v1, v2] = ["v1", "v2"].map(|tag| {
        let keys = [signer.public_key()];
        labeller(json!({ "oci": { "reference": registry.reference(tag), "plainHttp": true, "publicKeys": keys } }))
    });
    let controller = hub.start_controller();

    let mut plugin = Plugin::create(&hub, fleet.id, v1.clone());
    let running = fleet.roll_out("running", using("signed", &["signed-1", "signed-2"]));
    plugin.until_degraded("has no cosign signature");
    running.until_plugin_says("signed", "has no cosign signature");
    signer.sign(&first);
    let status = plugin.until_serving()["status"].take();
    assert_eq!((&status["resolved"], &status["digest"]), (&json!(first), &json!(sha256(&edition(1)))));
    fleet.until_enforced("signed-1", "platform");

    plugin.replace(v2);
    let refused = plugin.until_degraded("was made for it by one of the public keys");
    assert_eq!(condition(&refused, "Available")["status"], "True");
    assert_eq!(refused["status"]["resolved"], first);
    plugin.replace(v1.clone());
    plugin.until_serving();

    drop((controller, registry));
    hub.clear_cache();
    let controller = hub.start_controller();
    fleet.release("signed-1");
    let later = fleet.roll_out("later", using("signed", &["signed-3"]));
    running.until_succeeded(&["signed-1", "signed-2"]);
    later.until_succeeded(&["signed-3"]);
    for site in ["signed-1", "signed-2", "signed-3"] {
        assert_eq!(fleet.labels(site), json!({ "edition-01": "true" }));
    }
    assert_eq!(plugin.get()["status"]["resolved"], first);

    drop(controller);
    hub.clear_cache();
    let mut rekeyed = v1;
    rekeyed["source"]["oci"]["publicKeys"] = json!([stranger.public_key()]);
    plugin.replace(rekeyed);
    let mut controller = hub.start_controller();
    controller.until_logged(&format!("the pinned component {} is not to be had", sha256(&edition(1))));
    assert_eq!(condition(&plugin.until_degraded("the registry is unavailable"), "Available")["status"], "False");
}

#[test]
fn a_rollout_that_started_on_a_bare_tag_keeps_its_component_and_the_plugin_can_be_mended() {
    let (hub, registry) = (Hub::new(), Registry::start());
    let fleet = Fleet::new(&hub, unique!("tagged"), 2);
    fleet.add_policy("platform");
    fleet.hold("tagged-1");
    registry.push("v1", edition(1));
    let tag = json!({ "reference": registry.reference("v1"), "plainHttp": true });
    let controller = hub.start_controller();
    let mut plugin =
        Plugin::create(&hub, fleet.id, labeller(json!({ "oci": with(tag.clone(), "unverified", json!(true)) })));
    let rollout = fleet.roll_out("upgrade", using("tagged", &["tagged-1", "tagged-2"]));
    fleet.until_enforced("tagged-1", "platform");

    // What a release without that field and without copies leaves to a new pod.
    drop(controller);
    plugin.replace(labeller(json!({ "oci": tag })));
    hub.clear_cache();
    delete_copies(&hub);
    registry.push("v1", edition(2));
    let _controller = hub.start_controller();
    plugin.until_degraded("The last good version is serving, since the spec does not load: nothing verifies");
    fleet.release("tagged-1");
    rollout.until_succeeded(&["tagged-1", "tagged-2"]);
    assert_eq!(fleet.labels("tagged-2"), json!({ "edition-01": "true" }));
    assert_eq!(copy_of(&hub, &edition(1)).len(), 1);

    plugin.replace(labeller(json!({ "oci": tag, "digest": sha256(&edition(2)) })));
    assert_eq!(plugin.until_serving()["status"]["digest"], sha256(&edition(2)));
}

/// Each replica starts with an empty cache.
#[test]
fn the_largest_component_is_copied_before_it_serves_and_a_damaged_copy_is_not_used() {
    let (hub, folder, component) = (Hub::new(), Folder::new(), padded(1, tranche_net::MAX_COMPONENT_BYTES));
    let replica = Replica::start(&hub, &[]);
    let mut plugin = Plugin::create(&hub, unique!("largest"), release(&folder, &component));
    let serving = plugin.until_serving();
    let parts = copy_of(&hub, &component);
    assert_eq!(parts.len(), 33);
    assert!(parts.iter().all(|part| part["immutable"] == true && version(part) < version(&serving)));

    drop(replica);
    fs::remove_file(folder.join("plugin.wasm")).unwrap();
    let replica = Replica::start(&hub, &[]);
    let degraded = plugin.until_degraded("The last good version is serving");
    assert_eq!(degraded["status"]["digest"], sha256(&component));
    assert_eq!(
        Vec::from_iter(copy_of(&hub, &component).iter().map(version)),
        Vec::from_iter(parts.iter().map(version))
    );

    drop(replica);
    let mut damaged = parts[1].clone();
    config_maps(&hub).delete(name(&damaged));
    (damaged["metadata"]["resourceVersion"], damaged["binaryData"]["data"]) = (Value::Null, json!("AAAA"));
    config_maps(&hub).create(damaged);
    let replica = Replica::start(&hub, &[]);
    replica.until_logged("it did not have that digest, and has been removed");
    replica.until_logged("is not to be had");
    assert_eq!(copy_of(&hub, &component).len(), 0);
    plugin.replace(with(release(&folder, &component), "priority", json!(1)));
    plugin.until_serving();
    assert_eq!(copy_of(&hub, &component).len(), 33);
}

#[test]
fn a_copy_stays_while_a_plugin_or_a_rollout_names_it_and_no_longer() {
    let (hub, folder) = (Hub::new(), Folder::new());
    let fleet = Fleet::new(&hub, unique!("collected"), 1);
    fleet.add_policy("platform");
    let start = || Replica::start(&hub, &["--settle=0s", "--component-copies-grace=1s"]);
    let until_removed =
        |number| until("the copy is removed", || copy_of(&hub, &edition(number)).is_empty().then_some(()));
    let labels = json!({ "tranche.dev/component": "0" });
    config_maps(&hub).create(json!({ "metadata": { "name": "not-a-copy", "labels": labels } }));
    let replica = start();
    let mut plugin = Plugin::create(&hub, fleet.id, release(&folder, &edition(1)));
    roll_out_with(&fleet, "collected", "collected-1").until_succeeded(&["collected-1"]);
    for number in [2, 3] {
        plugin.replace(release(&folder, &edition(number)));
        plugin.until_serving();
    }
    until_removed(2);

    // What a crash leaves of a copy that no status had named yet.
    drop(replica);
    let orphan = format!("{}-1", sha256(&edition(4)).replace("sha256:", "tranche-component-"));
    config_maps(&hub).create(json!({ "metadata": { "name": orphan, "labels": labels } }));
    let _replica = start();
    until_removed(4);
    assert_eq!([1, 3].map(|number| copy_of(&hub, &edition(number)).len()), [1, 1]);

    fleet.objects(Kind::ClusterGroupUpgrade).delete("collected");
    until_removed(1);
    plugin.delete();
    until_removed(3);
    assert!(config_maps(&hub).get("not-a-copy").is_some());
}

#[test]
fn a_copy_that_is_refused_or_has_no_room_stops_no_plugin_and_is_made_once_it_can_be() {
    let (hub, folder) = (Hub::new(), Folder::new());
    let [first, second] = [1, 2].map(|number| padded(number, 1200 << 10));
    let until_copied = |component| until("the copy is made", || (copy_of(&hub, component).len() == 2).then_some(()));
    let bindings = hub.resource("rbac.authorization.k8s.io", "v1", "ClusterRoleBinding", "clusterrolebindings", "");
    bindings.delete("tranche-accelerated-ztp");
    let bindings = hub.resource("rbac.authorization.k8s.io", "v1", "RoleBinding", "rolebindings", chart::NAMESPACE);
    bindings.delete("tranche-component-copies");
    until("the roles are gone", || {
        (!hub.may(chart::CONTROLLER, "create", "configmaps", chart::NAMESPACE)).then_some(())
    });
    let replica = Replica::start(&hub, &["--component-copies-mib=2", "--component-copies-grace=1s"]);

    let plugin = Plugin::create(&hub, unique!("uncopied"), release(&folder, &first));
    plugin.until_serving();
    let warning = replica.until_logged(r#"cannot create resource "configmaps""#);
    assert_eq!((&warning["level"], &warning["digest"]), (&json!("WARN"), &json!(sha256(&first))));
    hub.install_chart(&chart::defaults());
    until_copied(&first);

    let other = Plugin::create(&hub, unique!("crowded"), release(&folder, &second));
    other.until_serving();
    replica.until_logged("the copies would take more than 2 MiB");
    assert_eq!(copy_of(&hub, &second).len(), 0);
    plugin.delete();
    until_copied(&second);
}
