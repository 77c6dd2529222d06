//! The objects that plugins ask for, with `examples/ansible-job`.

use std::fs;

use serde_json::{Value, json};

use super::using;
use crate::harness::{Fleet, Hub, Plugin, unique, until};

const EXAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/ansible-job");

fn crd() -> Value {
    let schema = json!({ "openAPIV3Schema": { "type": "object", "x-kubernetes-preserve-unknown-fields": true } });
    let version = json!({
        "name": "v1alpha1", "served": true, "storage": true, "schema": schema, "subresources": { "status": {} },
    });
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": { "name": "ansiblejobs.tower.ansible.com" },
        "spec": {
            "group": "tower.ansible.com",
            "names": { "kind": "AnsibleJob", "plural": "ansiblejobs" },
            "scope": "Namespaced",
            "versions": [version],
        },
    })
}

/// The example's own Plugin, for this namespace.
fn spec(namespace: &str) -> Value {
    let manifest = fs::read_to_string(format!("{EXAMPLE}/plugin.yaml")).unwrap();
    let mut spec = serde_saphyr::from_str::<Value>(&manifest).unwrap()["spec"].take();
    spec["source"]["file"] = format!("{EXAMPLE}/plugin.wasm").into();
    spec["settings"]["namespace"] = namespace.into();
    spec["grants"]["hubObjects"][0]["namespaces"] = json!([namespace]);
    spec["limits"] = json!({ "timeMillis": 30_000 });
    spec
}

#[test]
fn a_site_waits_for_its_own_job_which_then_goes_and_a_strangers_job_is_left_alone() {
    let hub = Hub::shared();
    hub.install(&[crd()]);
    let fleet = Fleet::new(hub, unique!("ansible"), 2);
    fleet.add_policy("platform");
    let jobs = hub.resource("tower.ansible.com", "v1alpha1", "AnsibleJob", "ansiblejobs", "ansible");
    let succeeded = json!({ "ansibleJobResult": { "status": "successful" } });
    jobs.create(json!({ "metadata": { "name": "ansible-2-upgrade" } }));
    jobs.patch_status("ansible-2-upgrade", succeeded.clone());
    let strangers = jobs.get("ansible-2-upgrade");
    Plugin::create(hub, fleet.id, spec("ansible")).until_serving();
    let rollout = fleet.roll_out("upgrade", using("ansible", &["ansible-1", "ansible-2"]));

    let job = until("the job is made", || jobs.get("ansible-1-upgrade"));
    assert_eq!(job["spec"]["extra_vars"], json!({ "cluster": "ansible-1", "rollout": "upgrade" }));
    rollout.until_plugin_says("ansible", "its AnsibleJob has not finished");
    assert!(fleet.enforcement_log().is_empty());
    jobs.patch_status("ansible-1-upgrade", succeeded);
    rollout.until_plugin_says("ansible", "one of that name exists, and was not made for this plugin");
    until("the first job is gone", || jobs.get("ansible-1-upgrade").is_none().then_some(()));
    assert_eq!(jobs.get("ansible-2-upgrade"), strangers);

    jobs.delete("ansible-2-upgrade");
    until("the second job is made", || jobs.get("ansible-2-upgrade"));
    rollout.delete();
    until("no job is left", || jobs.list().is_empty().then_some(()));
    assert!(fleet.enforcement_log().iter().all(|line| !line.contains("ansible-2")));
}
