//! How a permission that the controller lacks is shown.

use serde_json::{Value, json};
use tranche_api::Kind;

use crate::{
    harness::{Fleet, Hub, Plugin, chart, condition, unique, until},
    plugins::misbehave,
};

#[test]
fn a_missing_permission_is_named_on_the_object_that_needs_it_and_on_no_other() {
    let hub = Hub::new();
    let allow = |name: &str, namespace: &str, rule: Value| {
        let rbac = |kind: &str, namespace| {
            hub.resource("rbac.authorization.k8s.io", "v1", kind, &format!("{}s", kind.to_lowercase()), namespace)
        };
        rbac("ClusterRole", "").create(json!({ "metadata": { "name": name }, "rules": [rule] }));
        rbac(if namespace.is_empty() { "ClusterRoleBinding" } else { "RoleBinding" }, namespace).create(json!({
            "metadata": { "name": name },
            "roleRef": { "kind": "ClusterRole", "name": name },
            "subjects": [{ "kind": "User", "name": "reader" }],
        }))
    };
    let resources = Kind::WATCHED.iter().map(|kind| kind.resource().plural);
    let resources: Vec<_> = resources.chain(["customresourcedefinitions".into(), "leases".into()]).collect();
    allow("watches", "", json!({ "apiGroups": ["*"], "resources": resources, "verbs": ["list", "watch"] }));
    allow("statuses", "", json!({ "apiGroups": ["*"], "resources": ["*/status"], "verbs": ["patch"] }));
    let fleet = Fleet::new(&hub, unique!("open"), 1);
    let on_accounts = |verbs: &[&str]| json!({ "apiGroups": [""], "resources": ["serviceaccounts"], "verbs": verbs });
    allow("reads", "open", on_accounts(&["list", "watch"]));
    let metadata = json!({ "name": "a", "finalizers": ["example.com/hold"] });
    hub.core("ServiceAccount", "open").create(json!({ "metadata": metadata }));
    let _controller = hub.start_controller_as("reader");

    let grants = |namespace: &str| {
        json!({
            "hubReads": [{ "kind": "ServiceAccount", "namespaces": [namespace] }],
            "remedies": [{ "kind": "ServiceAccount", "finalizers": ["example.com/hold"] }],
        })
    };
    let wide = Plugin::create(&hub, unique!("wide"), misbehave("inspect", "behave", "", grants("*")));
    wide.until_degraded(r#"cannot list resource "serviceaccounts" in API group "" at the cluster scope"#);
    let mut narrow = Plugin::create(&hub, unique!("modest"), misbehave("inspect", "behave", "", grants("open")));
    narrow.until_serving();

    narrow.replace(misbehave("inspect", "remedy", "ServiceAccount open/a ", grants("open")));
    let degraded = narrow.until_degraded(r#"cannot patch resource "serviceaccounts" in API group """#);
    assert_eq!(condition(&degraded, "Degraded")["reason"], "RemedyForbidden");
    let allowed = allow("remedies", "open", on_accounts(&["patch"]));
    hub.core("ServiceAccount", "open").patch("a", json!({ "metadata": { "labels": { "look": "again" } } }));
    narrow.until_after(&allowed, "is sound", |plugin| condition(plugin, "Degraded")["status"] == "False");

    let rollout = fleet.roll_out("upgrade", json!({ "managedPolicies": [] }));
    let refusal = r#"cannot patch resource "clustergroupupgrades" in API group "ran.openshift.io""#;
    rollout.until("says why it has no finalizer", |cgu| {
        cgu["status"]["tranche"]["waiting"][0].as_str().is_some_and(|wait| wait.contains(refusal))
    });
}

#[test]
fn what_the_chart_withholds_by_default_is_named_with_the_value_that_gives_it() {
    let hub = Hub::new();
    let bindings = hub.resource("rbac.authorization.k8s.io", "v1", "ClusterRoleBinding", "clusterrolebindings", "");
    // As Helm would, on an upgrade to the defaults.
    ["tranche-secrets", "tranche-accelerated-ztp"].into_iter().for_each(|name| bindings.delete(name));
    let mut values = chart::defaults();
    hub.install_chart(&values);
    let may = |verb, resource, namespace| hub.may(chart::CONTROLLER, verb, resource, namespace);
    until("the wider roles are gone", || {
        (!may("get", "secrets", chart::NAMESPACE) && !may("patch", "configmaps", chart::NAMESPACE)).then_some(())
    });
    for verb in ["create", "delete"] {
        assert!(may(verb, "configmaps", chart::NAMESPACE) && !may(verb, "configmaps", "default"), "{verb}");
    }
    let (fleet, site) = (Fleet::new(&hub, unique!("withheld"), 1), "withheld-1");
    fleet.add_policy("platform");
    let _controller = hub.start_controller();
    let no_secret = "cannot get resource \"secrets\" in API group \"\" in the namespace \"withheld\". To allow it, add \
                     that namespace to the chart's value rbac.secretNamespaces";

    let pull_secret = json!({ "namespace": "withheld", "name": "pull" });
    let oci = json!({ "reference": "registry.invalid/plugin:v1", "unverified": true, "pullSecret": pull_secret });
    let plugin = Plugin::create(&hub, fleet.id, json!({ "source": { "oci": oci } }));
    plugin.until_degraded(no_secret);

    let upgrades = fleet.objects(Kind::ImageBasedGroupUpgrade);
    upgrades.create(json!({ "metadata": { "name": "up" }, "spec": {
        "clusterLabelSelectors": [{ "matchLabels": { "fleet": "withheld" } }],
        "ibuSpec": { "seedImageRef": { "image": "registry.invalid/seed:1", "pullSecretRef": { "name": "pull" } } },
        "plan": [{ "actions": ["Prep"], "rolloutStrategy": { "maxConcurrency": 1 } }],
    }}));
    let until_upgrade_says = |text: &str| {
        until(&format!("the upgrade says {text:?}"), || {
            condition(&upgrades.get("up")?, "Progressing")["message"].as_str()?.contains(text).then_some(())
        })
    };
    until_upgrade_says(no_secret);

    fleet.label(site, json!({ "accelerated-ztp": "partial" }));
    let no_map = "cannot create resource \"configmaps\" in API group \"\" in the namespace \"withheld-1\". To allow it, \
                  add that namespace to the chart's value rbac.acceleratedZtpNamespaces";
    until("an Event names the value", || {
        let events = hub.objects(Kind::Event, "").list();
        events.into_iter().find(|event| event["note"].as_str().is_some_and(|note| note.contains(no_map)))
    });

    (values["rbac"]["secretNamespaces"], values["rbac"]["acceleratedZtpNamespaces"]) =
        (json!(["withheld"]), json!([site]));
    hub.install_chart(&values);
    plugin.until_degraded("Secret withheld/pull does not exist");
    until_upgrade_says("lacks Secret withheld/pull");
    until("the ConfigMap is made", || hub.objects(Kind::ConfigMap, site).get("withheld-1-aztp"));
}
