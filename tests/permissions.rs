//! How a permission that the controller lacks is shown.

use serde_json::{Value, json};
use tranche_api::Kind;

use crate::{
    harness::{Fleet, Hub, Plugin, condition, unique},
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
