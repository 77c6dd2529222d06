//! ImageBasedGroupUpgrades: their CEL rules, and what they read by name.

use itertools::Itertools;
use serde_json::{Value, json};
use tranche_api::{Kind, ibgu::SHAPES};

use crate::harness::{Fleet, Hub, unique, until};

fn ibgu(name: &str, plan: Value) -> Value {
    let step = |actions| json!({ "actions": actions, "rolloutStrategy": { "maxConcurrency": 1 } });
    let seed = json!({ "image": "registry.example.com/seed:1", "pullSecretRef": { "name": "pull" } });
    json!({ "metadata": { "name": name }, "spec": {
        "clusterLabelSelectors": [{ "matchLabels": { "fleet": "ibgu" } }],
        "ibuSpec": { "seedImageRef": seed },
        "plan": plan.as_array().unwrap().iter().map(step).collect_vec(),
    }})
}

#[test]
fn the_api_server_holds_an_upgrade_to_its_rules_and_the_upgrade_waits_for_its_secret() {
    let hub = Hub::shared();
    let fleet = Fleet::new(hub, unique!("ibgu"), 1);
    let (upgrades, prep) = (fleet.objects(Kind::ImageBasedGroupUpgrade), json!([["Prep"]]));
    for shape in SHAPES {
        assert_eq!(upgrades.refusal(ibgu("other", json!(shape))), None, "{shape:?}");
    }
    upgrades.apply(&{
        let mut object = ibgu("up", prep.clone());
        (object["apiVersion"], object["kind"]) = (json!("lcm.openshift.io/v1alpha1"), json!("ImageBasedGroupUpgrade"));
        object
    });
    assert_eq!(upgrades.refusal(ibgu("up", json!([["Prep"], ["Upgrade"]]))), None);
    let mut rich =
        ibgu("rich", json!([["Prep"], ["AbortOnFailure"], ["Upgrade"], ["AbortOnFailure"], ["FinalizeUpgrade"]]));
    rich["spec"]["clusters"] = json!((0..10_000).map(|number| format!("site-{number}")).collect_vec());
    for step in rich["spec"]["plan"].as_array_mut().unwrap() {
        step["plugins"] = json!([{ "name": "gate", "settings": { "any": [1] } }]);
        step["rolloutStrategy"] = json!({
            "maxConcurrency": 1, "canaries": ["site-1"], "maxFailures": "2%", "maxFailuresPerLabel": { "rack": 1 },
        });
    }
    upgrades.create(rich.clone());
    assert_eq!(upgrades.refusal_of_patch("rich", json!({ "spec": { "clusters": ["site-1"] } })), None);
    rich["spec"]["plan"][2]["rolloutStrategy"]["canaries"] = json!([]);
    assert!(upgrades.refusal_of_patch("rich", rich).is_some_and(|refusal| refusal.contains("plan is append only")));
    upgrades.delete("rich");

    let with = |pointer, value| {
        let mut object = ibgu("up", prep.clone());
        *object.pointer_mut(pointer).unwrap() = value;
        object
    };
    for (object, message) in [
        (ibgu("other", json!([["Upgrade"], ["Prep"]])), "invalid combinations of actions in the plan"),
        (ibgu("other", json!([])), "invalid combinations of actions in the plan"),
        (ibgu(&"n".repeat(230), prep.clone()), "Name length must be less than 230 characters"),
        (ibgu("up", json!([["Upgrade"]])), "plan is append only"),
        (with("/spec/ibuSpec/seedImageRef/image", json!("other")), "ibuSpec is immutable"),
        (with("/spec/clusterLabelSelectors", json!([{}])), "clusterLabelSelectors is immutable"),
    ] {
        let refusal = upgrades.refusal(object);
        assert!(refusal.as_ref().is_some_and(|refusal| refusal.contains(message)), "{message}: {refusal:?}");
    }

    until("the Secret is missed", || {
        upgrades.get("up").filter(|up| up["status"]["conditions"].to_string().contains("lacks Secret ibgu/pull"))
    });
    let data = json!({ ".dockerconfigjson": "bm90LWZvci1sb2dz" });
    fleet.objects(Kind::Secret).create(json!({ "metadata": { "name": "pull" }, "data": data }));
    let work = until("the site has its work", || hub.objects(Kind::ManifestWork, "ibgu-1").list().pop());
    assert_eq!(work["spec"]["workload"]["manifests"][0]["data"], data);
    assert!(!hub.log().unwrap().contains(data[".dockerconfigjson"].as_str().unwrap()));
}
