//! Components from ConfigMaps and registries.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::json;
use tranche_net::sha256;

use super::{edition, labeller, roll_out_with, using};
use crate::harness::{Fleet, Hub, Plugin, Registry, Signer, condition, unique};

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
fn only_a_signed_artifact_loads_and_it_outlasts_its_registry_and_a_restart() {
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
    plugin.replace(v1);
    plugin.until_serving();

    drop((controller, registry));
    let _controller = hub.start_controller();
    fleet.release("signed-1");
    let later = fleet.roll_out("later", using("signed", &["signed-3"]));
    running.until_succeeded(&["signed-1", "signed-2"]);
    later.until_succeeded(&["signed-3"]);
    for site in ["signed-1", "signed-2", "signed-3"] {
        assert_eq!(fleet.labels(site), json!({ "edition-01": "true" }));
    }
    assert_eq!(plugin.get()["status"]["resolved"], first);
}
