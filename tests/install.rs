//! The chart, and what its roles allow.

use std::path::Path;

use serde_json::{Value, json};
use tranche_api::{Kind, steering::Verb};

use crate::harness::{Hub, Plugin, block_on, chart, unique, until};

const CGUS: &str = "clustergroupupgrades.ran.openshift.io";
const PLUGINS: &str = "plugins.tranche.dev";
const REQUIREMENTS: &str = "pluginrequirements.tranche.dev";
const REVOCATIONS: &str = "pluginrevocations.tranche.dev";
const CALLS: &str = "plugincalls.tranche.dev";
const CAMPAIGNS: &str = "campaigns.tranche.dev";
const ROLLOUT_KINDS: [&str; 4] =
    [CGUS, CAMPAIGNS, "precachingconfigs.ran.openshift.io", "imagebasedgroupupgrades.lcm.openshift.io"];
const WRITES: [&str; 5] = ["create", "update", "patch", "delete", "deletecollection"];

/// Values that switch on every part of the chart.
fn everything() -> Value {
    let mut values: Value = serde_saphyr::from_str(include_str!("../deploy/disconnected.yaml")).unwrap();
    let more: Value = serde_saphyr::from_str(include_str!("install/values.yaml")).unwrap();
    values["networkPolicy"]["metricsFrom"] = json!([{ "namespaceSelector": { "matchLabels": { "team": "watch" } } }]);
    values.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    values
}

/// Gives a user one of the chart's roles, each of which can list Plugins.
fn user_with(role: &str, user: &'static str) -> &'static str {
    Hub::shared().bind(user, role);
    until("the binding is in force", || Hub::shared().may(user, "list", PLUGINS, "").then_some(user))
}

/// The writes that a user may make.
fn writes(user: &str, resource: &str) -> Vec<&'static str> {
    WRITES.into_iter().filter(|verb| Hub::shared().may(user, verb, resource, "anywhere")).collect()
}

fn operator_crd(kind: &str) -> Value {
    let plural = format!("{}s", kind.to_lowercase());
    let schema = json!({ "openAPIV3Schema": { "type": "object", "x-kubernetes-preserve-unknown-fields": true } });
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": { "name": format!("{plural}.monitoring.coreos.com") },
        "spec": {
            "group": "monitoring.coreos.com",
            "names": { "kind": kind, "plural": plural },
            "scope": "Namespaced",
            "versions": [{ "name": "v1", "served": true, "storage": true, "schema": schema }],
        },
    })
}

#[test]
fn the_whole_chart_applies_and_its_pod_is_admitted_under_the_restricted_profile() {
    let hub = Hub::bare();
    hub.install(&["ServiceMonitor", "PrometheusRule"].map(operator_crd));
    [unique!("talm"), unique!("upgrades")].into_iter().for_each(|namespace| hub.create_namespace(namespace));
    let bindings = hub.resource("rbac.authorization.k8s.io", "v1", "ClusterRoleBinding", "clusterrolebindings", "");
    // As Helm would, since the values below limit each to one namespace.
    ["tranche-secrets", "tranche-accelerated-ztp"].into_iter().for_each(|name| bindings.delete(name));

    for (name, values) in [("everything", everything()), ("plain", chart::defaults())] {
        hub.install_chart(&values);
        let deployments = hub.resource("apps", "v1", "Deployment", "deployments", chart::NAMESPACE);
        let pod = deployments.get("tranche").unwrap()["spec"]["template"]["spec"].take();
        // The profile refuses only pods, and nothing here makes them from a Deployment.
        hub.core("Pod", chart::NAMESPACE).create(json!({ "metadata": { "name": name }, "spec": pod }));
    }

    let may = |verb, resource, namespace| hub.may(chart::CONTROLLER, verb, resource, namespace);
    until("the roles are in force", || {
        let in_talm = |resource| may("create", resource, "talm");
        (may("get", "secrets", "upgrades") && in_talm("leases.coordination.k8s.io") && in_talm("configmaps"))
            .then_some(())
    });
    assert!(!may("get", "secrets", "talm") && !may("create", "leases.coordination.k8s.io", "upgrades"));
    assert!(!may("create", "configmaps", "upgrades"));
}

#[test]
fn a_mistyped_value_is_refused_by_name() {
    for (values, name) in [
        (json!({ "replica": 2 }), "replica"),
        (json!({ "replicas": "two" }), "replicas"),
        (json!({ "logFormat": "yaml" }), "logFormat"),
        (json!({ "metrics": { "serviceMonitor": { "enable": true } } }), "enable"),
        (json!({ "resources": { "limits": { "memory": "1GB" } } }), "memory"),
        (json!({ "leaderElection": { "namespace": "Open Shift" } }), "namespace"),
        (json!({ "rbac": { "pluginRules": [{ "apiGroups": [""], "resources": ["pods"], "verbs": ["*"] }] } }), "verbs"),
    ] {
        let complaint = chart::render(&values).unwrap_err();
        assert!(complaint.contains("schema") && complaint.contains(name), "{complaint}");
    }
}

#[test]
fn a_viewer_writes_nothing() {
    let viewer = user_with("tranche-viewer", "a-viewer");
    let others = [PLUGINS, REQUIREMENTS, REVOCATIONS, "managedclusters.cluster.open-cluster-management.io"];
    for resource in ROLLOUT_KINDS.into_iter().chain(others) {
        assert!(Hub::shared().may(viewer, "watch", resource, ""), "{resource}");
        assert_eq!(writes(viewer, resource), [""; 0], "{resource}");
    }
}

#[test]
fn an_operator_writes_rollouts_but_no_status_and_no_plugin() {
    let operator = user_with("tranche-operator", "an-operator");
    for resource in ROLLOUT_KINDS {
        assert_eq!(writes(operator, resource), WRITES[..4], "{resource}");
        assert_eq!(writes(operator, &format!("{resource}/status")), [""; 0], "{resource}");
    }
    for resource in [PLUGINS, REQUIREMENTS, REVOCATIONS, CALLS] {
        assert_eq!(writes(operator, resource), [""; 0], "{resource}");
    }
}

#[test]
fn a_plugin_administrator_writes_plugins_but_no_rollout() {
    let administrator = user_with("tranche-plugin-admin", "a-plugin-admin");
    for resource in [PLUGINS, REQUIREMENTS, REVOCATIONS] {
        assert_eq!(writes(administrator, resource), WRITES[..4], "{resource}");
    }
    assert_eq!(writes(administrator, CALLS), ["delete"]);
    assert_eq!(writes(administrator, CGUS), [""; 0]);
}

#[test]
fn only_a_plugin_administrator_reads_the_records_of_calls() {
    for (role, user, reads) in [
        ("tranche-viewer", "a-curious-viewer", false),
        ("tranche-operator", "a-curious-operator", false),
        ("tranche-plugin-admin", "a-curious-plugin-admin", true),
    ] {
        let user = user_with(role, user);
        assert_eq!(["get", "list", "watch"].map(|verb| Hub::shared().may(user, verb, CALLS, "")), [reads; 3], "{role}");
    }
}

#[test]
fn the_controller_writes_no_campaign_plugin_policy_secret_or_role() {
    let roles = "clusterroles.rbac.authorization.k8s.io";
    for resource in [CAMPAIGNS, PLUGINS, REVOCATIONS, "policies.policy.open-cluster-management.io", "secrets", roles] {
        // The tests' own values let plugins patch Secrets.
        let granted: &[&str] = if resource == "secrets" { &["patch"] } else { &[] };
        assert_eq!(writes(chart::CONTROLLER, resource), granted, "{resource}");
    }
}

#[test]
fn a_work_agent_writes_campaigns_and_freezes_in_anothers_name_and_no_other_request() {
    let (hub, agent) = (Hub::shared(), "a-work-agent");
    let roles = hub.resource("rbac.authorization.k8s.io", "v1", "ClusterRole", "clusterroles", "");
    let labels = roles.get("tranche-work-agent").unwrap()["metadata"]["labels"].take();
    assert_eq!(labels["open-cluster-management.io/aggregate-to-work"], "true");
    hub.bind(agent, "tranche-work-agent");
    until("the binding is in force", || hub.may(agent, "list", CAMPAIGNS, "").then_some(()));
    for verb in Verb::ALL {
        let expected = if verb == Verb::Freeze { &WRITES[..4] } else { &[] };
        assert_eq!(writes(agent, &format!("{}.tranche.dev", Kind::Request(verb).resource().plural)), expected);
    }
    assert_eq!((writes(agent, CAMPAIGNS), writes(agent, "campaigns.tranche.dev/status")), (WRITES[..4].into(), vec![]));

    let freeze = json!({ "metadata": { "name": "copy" }, "spec": { "by": "ada", "at": "2026-03-14T22:00:00Z" } });
    let refusal = |user| hub.objects_as(user, Kind::Request(Verb::Freeze), "").refusal_of_create(freeze.clone());
    let operator = user_with("tranche-operator", "a-freezing-operator");
    until("the policy is in force", || refusal(operator).filter(|it| it.contains("must be your own name")));
    assert_eq!(refusal(agent), None);
}

#[test]
fn neither_the_controller_nor_an_operator_can_widen_a_plugins_grants() {
    let hub = Hub::shared();
    let spec = json!({ "source": { "builtin": "progress" }, "managementState": "Unmanaged" });
    let plugin = Plugin::create(hub, unique!("not-widened"), spec);
    let before = plugin.get()["spec"].take();
    let widen = |kubeconfig: &Path, path: &str| {
        let client = block_on(tranche_hub::connect(Some(kubeconfig), None)).unwrap();
        let request = http::Request::patch(format!("/apis/tranche.dev/v1alpha1/plugins/{path}"));
        let patch = json!({ "spec": { "grants": { "events": true } } }).to_string().into_bytes();
        let request = request.header("content-type", "application/merge-patch+json").body(patch).unwrap();
        block_on(client.request::<Value>(request))
    };
    for kubeconfig in [&hub.account, &hub.plane.kubeconfig_of(user_with("tranche-operator", "widener"))] {
        let refusal = widen(kubeconfig, "not-widened").unwrap_err();
        assert!(refusal.to_string().contains("cannot patch resource"), "{refusal}");
    }
    // The controller may patch the status, and the API server must drop the rest of such a patch.
    assert_eq!(widen(&hub.account, "not-widened/status").unwrap()["spec"], before);
    plugin.delete();
}
