//! Plugins that read, watch and mend hub objects.

use serde_json::{Value, json};

use super::{misbehave, with};
use crate::harness::{Fleet, Hub, Plugin, Unique, condition, unique, until};

fn reads(kind: &str, namespace: &str) -> Value {
    json!({ "hubReads": [{ "kind": kind, "namespaces": [namespace] }] })
}

/// What the plugin gets from a read, which it hands back as its error.
fn read(fleet: &Fleet, plugin: &str, behaviour: &str, text: &str) -> String {
    let plugins = json!([{ "name": plugin, "settings": { "do": behaviour, "text": text } }]);
    let rollout = fleet.roll_out("reader", json!({ "managedPolicies": [], "plugins": plugins }));
    let message = rollout.until_plugin_says(plugin, "returned an error: ");
    rollout.delete();
    let (_, got) = message.split_once("returned an error: ").unwrap();
    got.rsplit_once(" (at validate").unwrap().0.into()
}

/// Installs a plugin that reads whatever a rollout tells it to.
fn install_reader(hub: &Hub, name: Unique, grants: Value) -> Plugin {
    let spec = with(misbehave("validate", "behave", "", grants), "overridable", json!(["do", "text"]));
    Plugin::create(hub, name, with(spec, "limits", json!({ "timeMillis": 30_000, "replyKiB": 8 })))
}

fn findings(plugin: &Value) -> usize {
    plugin["status"]["findings"].as_array().map_or(0, Vec::len)
}

#[test]
fn a_secrets_data_and_annotations_are_never_readable() {
    let hub = Hub::shared();
    let fleet = Fleet::new(hub, unique!("secretive"), 1);
    let annotations = json!({ "kubectl.kubernetes.io/last-applied-configuration": "hunter2" });
    // The data is past the plugin's reply limit, so the read works only if the controller does not ask for it.
    let data = json!({ "password": "hunter2".repeat(10_000) });
    let secret = json!({ "metadata": { "name": "bmc", "annotations": annotations }, "stringData": data });
    hub.core("Secret", "secretive").create(secret);
    let granted = ["Secret", "secrets"].map(|kind| json!({ "kind": kind, "namespaces": ["secretive"] }));
    let _plugin = install_reader(hub, fleet.id, json!({ "hubReads": granted }));

    let seen: Value = read(&fleet, "secretive", "hub-read", "Secret secretive/bmc").parse().unwrap();
    assert_eq!(seen, json!({ "name": "bmc", "annotations": {}, "body": { "apiVersion": "v1", "kind": "Secret" } }));
    assert_eq!(read(&fleet, "secretive", "hub-list", "Secret secretive"), "bmc");
    assert_eq!(read(&fleet, "secretive", "hub-read", "secrets secretive/bmc"), "the hub does not serve secrets");
}

#[test]
fn a_list_comes_in_pages_that_fit_the_limit_and_a_plugins_text_stays_text() {
    let hub = Hub::shared();
    let fleet = Fleet::new(hub, unique!("lister"), 1);
    for (name, zone, kib) in [("a", "east", 5), ("b", "east", 5), ("c", "west", 0), ("d", "east", 0), ("e", "far", 9)] {
        let metadata = json!({ "name": name, "labels": { "zone": zone } });
        hub.core("ConfigMap", "lister").create(json!({ "metadata": metadata, "data": { "x": "x".repeat(kib << 10) } }));
    }
    let _plugin = install_reader(hub, fleet.id, reads("ConfigMap", "lister"));
    let list = |selector| read(&fleet, "lister", "hub-list", &format!("ConfigMap lister {selector}"));
    let get = |name| read(&fleet, "lister", "hub-read", &format!("ConfigMap lister/{name}"));

    assert_eq!(list("zone!=far,zone!=west"), "a b d");
    assert!(list("zone=west&limit=1").contains("west&limit"));
    assert_eq!(get("e"), "one ConfigMap is larger than the limit of 8192 bytes");
    assert_eq!(get("f"), "absent");
    assert!(get("../secrets").ends_with("is not a legal name"));
}

#[test]
fn a_grant_for_one_namespace_does_not_open_a_cluster_scoped_kind() {
    let hub = Hub::shared();
    let fleet = Fleet::new(hub, unique!("scoped"), 1);
    let plugin = install_reader(hub, fleet.id, reads("Namespace", "scoped"));
    assert!(read(&fleet, "scoped", "hub-list", "Namespace scoped").starts_with("Namespace is cluster-scoped"));
    plugin.until_degraded("Namespace is cluster-scoped");
    plugin.delete();
}

#[test]
fn a_hook_is_asked_again_when_the_object_that_it_read_changes() {
    let hub = Hub::shared();
    let name = unique!("fickle");
    hub.create_namespace(name);
    let maps = hub.core("ConfigMap", "fickle");
    maps.create(json!({ "metadata": { "name": "flag" } }));
    let spec = misbehave("inspect", "find", "ConfigMap fickle/flag", reads("ConfigMap", "fickle"));
    let plugin = Plugin::create(hub, name, spec);

    let found = plugin.until("finds it", |plugin| findings(plugin) == 1);
    maps.delete("flag");
    plugin.until_after(&found, "finds it gone", |plugin| findings(plugin) == 0);
    let made = maps.create(json!({ "metadata": { "name": "flag" } }));
    plugin.until_after(&made, "finds it again", |plugin| findings(plugin) == 1);
}

#[test]
fn a_kind_that_is_not_served_is_named_until_its_crd_comes_and_is_read_in_the_preferred_version() {
    let hub = Hub::shared();
    let fleet = Fleet::new(hub, unique!("gadgets"), 1);
    let granted = json!({ "hubReads": [{ "group": "example.com", "kind": "Gadget", "namespaces": ["*"] }] });
    let plugin = install_reader(hub, fleet.id, granted);
    let degraded = plugin.until_degraded("the hub does not serve Gadget.example.com");
    assert_eq!(condition(&degraded, "Degraded")["reason"], "KindUnavailable");

    hub.install(&[crd("Gadget", "example.com")]);
    hub.resource("example.com", "v1beta1", "Gadget", "gadgets", "gadgets")
        .create(json!({ "metadata": { "name": "a" } }));
    plugin.until_after(&degraded, "is sound", |plugin| condition(plugin, "Degraded")["status"] == "False");
    let seen: Value = read(&fleet, "gadgets", "hub-read", "Gadget.example.com gadgets/a").parse().unwrap();
    assert_eq!(seen["body"]["apiVersion"], "example.com/v1");
}

#[test]
fn a_kind_that_the_controller_may_not_read_is_named_until_it_may() {
    let hub = Hub::new();
    let name = unique!("barred");
    hub.create_namespace(name);
    hub.core("ServiceAccount", "barred").create(json!({ "metadata": { "name": "flag" } }));
    let _controller = hub.start_controller();
    let spec = misbehave("inspect", "find", "ServiceAccount barred/flag", reads("ServiceAccount", "barred"));
    let plugin = Plugin::create(&hub, name, spec);
    let degraded = plugin.until_degraded("cannot list resource \"serviceaccounts\"");

    let rule = json!({ "apiGroups": [""], "resources": ["serviceaccounts"], "verbs": ["list", "watch"] });
    hub.install_chart(&json!({ "rbac": { "pluginRules": [rule] } }));
    plugin.until_after(&degraded, "finds it", |plugin| {
        findings(plugin) == 1 && condition(plugin, "Degraded")["status"] == "False"
    });
}

#[test]
fn a_remedy_is_made_and_recorded_only_once_it_is_granted() {
    let hub = Hub::shared();
    hub.create_namespace(unique!("mended"));
    hub.install(&[crd("Host", "mended.example.com")]);
    let hosts = hub.resource("mended.example.com", "v1", "Host", "hosts", "mended");
    let metadata = json!({ "name": "a", "finalizers": ["example.com/first", "example.com/second"] });
    let made = hosts.create(json!({ "metadata": metadata, "spec": {} }));
    let mender = |field: &str, remedy: Value| {
        let kind = json!({ "group": "mended.example.com", "kind": "Host" });
        let remedy = with(with(remedy, "group", kind["group"].clone()), "kind", kind["kind"].clone());
        let grants = json!({ "hubReads": [with(kind, "namespaces", json!(["mended"]))], "remedies": [remedy] });
        misbehave("inspect", "remedy", &format!("Host.mended.example.com mended/a {field}"), grants)
    };
    let until_logged = |text| until(text, || hub.log().unwrap().contains(text).then_some(()));

    let mut plugin =
        Plugin::create(hub, unique!("mender"), mender("/spec/cleaned", json!({ "fields": ["/spec/other"] })));
    until_logged("setting \"/spec/cleaned\" of Host.mended.example.com is not granted");
    assert_eq!(hosts.get("a").unwrap(), made);
    plugin.replace(mender("/spec/cleaned", json!({ "fields": ["/spec/cleaned"] })));
    until("the field is set", || hosts.get("a").filter(|host| host["spec"] == json!({ "cleaned": true })));

    plugin.replace(mender("", json!({ "finalizers": ["example.com/first"] })));
    until_logged("removing the finalizer \"example.com/second\" of Host.mended.example.com is not granted");
    assert_eq!(hosts.get("a").unwrap()["metadata"]["finalizers"], json!(["example.com/second"]));
    until("the act is recorded", || {
        let mut events = hub.core("Event", "").list().into_iter().filter(|event| event["reason"] == "RemedyApplied");
        events.find(|event| event["message"].as_str().unwrap().contains("remove the finalizer example.com/first"))
    });
    plugin.delete();
}

/// A namespaced kind that is served as `v1beta1` and as `v1`, which the API server prefers.
fn crd(kind: &str, group: &str) -> Value {
    let plural = format!("{}s", kind.to_lowercase());
    let schema = json!({ "openAPIV3Schema": { "type": "object", "x-kubernetes-preserve-unknown-fields": true } });
    let versions = [("v1beta1", true), ("v1", false)]
        .map(|(name, storage)| json!({ "name": name, "served": true, "storage": storage, "schema": schema }));
    let names = json!({ "kind": kind, "plural": plural });
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": { "name": format!("{plural}.{group}") },
        "spec": { "group": group, "names": names, "scope": "Namespaced", "versions": versions },
    })
}
