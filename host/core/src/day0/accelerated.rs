//! Accelerated ZTP: a ConfigMap of a cluster's policies' objects, for its installer to apply before any policy can.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde_json::{Value, json};
use tranche_api::{
    Key, Kind,
    cluster::Cluster,
    items,
    policy::{Child, is_forbidden},
};

use super::settings::{JOB_NAMESPACE, Settings};
use crate::{
    generator::{GeneratorInput, GeneratorOutput, ObjectRef, ObjectWrite},
    hub::Topic,
};

/// Label: asks for the ConfigMap. The value `full` also asks for the Job that applies the nested one.
const LABEL: &str = "accelerated-ztp";

/// What an installer can apply, by group and kind. The others need an operator to be running.
const DIRECT: [(&str, &str); 5] = [
    ("", "Namespace"),
    ("operators.coreos.com", "CatalogSource"),
    ("performance.openshift.io", "PerformanceProfile"),
    ("tuned.openshift.io", "Tuned"),
    ("machineconfiguration.openshift.io", "ContainerRuntimeConfig"),
];

/// Keeps the ConfigMap of a cluster that asks for one. Fails with what a user must mend.
pub(super) fn reconcile(
    input: GeneratorInput,
    settings: &Settings,
    cluster: &Cluster,
    owner: &ObjectRef,
    children: &[&Child],
    output: &mut GeneratorOutput,
) -> Result<(), String> {
    let name = &cluster.name;
    let Some(variant) = cluster.labels.get(LABEL).filter(|_| name != "local-cluster") else { return Ok(()) };
    let image = match &settings.accelerator_image {
        _ if variant != "full" => None,
        None => return Err(format!("{LABEL}: full needs an image, and the controller's AZTP_IMG is not set")),
        Some(image) => Some(image.as_str()),
    };
    if !settings.has_settled(input, name, output) {
        return Ok(());
    }
    let children = children.iter().map(|child| &child.root);
    let children = children.map(|root| Key::new(name.clone(), format!("{}.{}", root.namespace, root.name)));
    let children = children.map(|key| (Kind::Policy, key)).collect_vec();
    let address = (Kind::ConfigMap, Key::new(name.clone(), format!("{name}-aztp")));
    output.topics.extend(children.iter().map(|(kind, key)| Topic::Object(*kind, key.clone())));
    output.reads.extend(children.iter().chain([&address]).cloned());
    // A child that has just been deleted is about to leave the cache, which brings another reconcile.
    let policies: Option<Vec<&Value>> = children.iter().map(|child| input.fetched.get(child)?.as_deref()).collect();
    let (Some(policies), Some(stored)) = (policies, input.fetched.get(&address)) else { return Ok(()) };

    let data = if policies.is_empty() { BTreeMap::new() } else { contents(&policies, settings, image) };
    let old = stored.iter().filter_map(|stored| stored["data"].as_object()).flatten();
    if old.clone().map(|(key, text)| (key, text.as_str())).eq(data.iter().map(|(key, it)| (key, Some(&**it)))) {
        return Ok(());
    }
    let write = if stored.is_some() {
        let removed = old.map(|(key, _)| (key.clone(), None));
        let data: BTreeMap<_, _> = removed.chain(data.into_iter().map(|(key, it)| (key, Some(it)))).collect();
        (address, ObjectWrite::Patch { patch: json!({ "data": data }), event: None })
    } else {
        owner.create(address.0, address.1, json!({ "metadata": {}, "data": data }))
    };
    output.writes.push(write);
    Ok(())
}

/// The ConfigMap's data.
fn contents(policies: &[&Value], settings: &Settings, image: Option<&str>) -> BTreeMap<String, String> {
    let objects = policies.iter().flat_map(|policy| objects(policy));
    let (mut direct, nested): (Vec<_>, Vec<_>) = objects.partition(|object| DIRECT.contains(&type_of(object)));
    let inner = &settings.inner_config_map;
    if !nested.is_empty() {
        let metadata = json!({ "namespace": inner.namespace, "name": inner.name });
        direct.push(json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": files(nested) }));
    }
    direct.push(json!({ "apiVersion": "v1", "kind": "Namespace", "metadata": { "name": JOB_NAMESPACE } }));
    direct.extend(image.into_iter().flat_map(|image| accelerator(image, inner)));
    files(direct)
}

/// The objects of a policy that can be applied as they stand. The day-0 rollout sees to the others.
fn objects(policy: &Value) -> impl Iterator<Item = Value> {
    let templates =
        items(&policy["spec"]["policy-templates"]).iter().filter(|_| !tranche_api::policy::is_disabled(policy));
    let entries = templates.flat_map(|template| items(&template["objectDefinition"]["spec"]["object-templates"]));
    let objects = entries.filter(|entry| !is_forbidden(entry)).map(|entry| &entry["objectDefinition"]);
    let is_whole = |object: &&Value| {
        (object["spec"].is_object() || object["kind"] == "Namespace")
            && object["metadata"]["name"].is_string()
            && !object.to_string().contains("{{")
    };
    objects.filter(is_whole).cloned().map(|mut object| {
        object["status"] = json!({});
        if type_of(&object) == ("operators.coreos.com", "Subscription") {
            // No rollout is there yet to approve its InstallPlan.
            object["spec"]["installPlanApproval"] = json!("Automatic");
        }
        object
    })
}

fn type_of(object: &Value) -> (&str, &str) {
    let group = object["apiVersion"].as_str().and_then(|version| version.split_once('/')).unwrap_or_default().0;
    (group, object["kind"].as_str().unwrap_or_default())
}

/// A file for each object. Each is written as JSON, which every YAML reader takes, and takes in the same way.
fn files(objects: Vec<Value>) -> BTreeMap<String, String> {
    let file = |object: Value| {
        let parts = [&object["kind"], &object["metadata"]["namespace"], &object["metadata"]["name"]];
        let name = parts.map(|part| part.as_str().unwrap_or_default()).join("-").to_lowercase();
        let name = name.replace(|c: char| !c.is_ascii_alphanumeric() && !"-._".contains(c), "-");
        (format!("{name}.yaml"), format!("{object:#}\n"))
    };
    objects.into_iter().map(file).collect()
}

/// The Job that applies the nested ConfigMap, with the right to make any object, as the policy controller has.
fn accelerator(image: &str, inner: &Key) -> [Value; 4] {
    let rbac = "rbac.authorization.k8s.io";
    let (account, role) = ("ztp-profile-accelerator-sa", "ztp-profile-accelerator-clusterrole");
    let named = |name: &str| json!({ "namespace": JOB_NAMESPACE, "name": name });
    let container = json!({
        "name": "ztp-accelerator",
        "image": image,
        "imagePullPolicy": "Always",
        "command": ["/aztp"],
        "env": [
            { "name": "CONFIGMAP_NAME", "value": inner.name },
            { "name": "CONFIGMAP_NAMESPACE", "value": inner.namespace },
            { "name": "END_CONDITION_EXTENSION_TIME", "value": "60s" },
        ],
        "securityContext": {
            "allowPrivilegeEscalation": false,
            "capabilities": { "drop": ["ALL"] },
            "seccompProfile": { "type": "RuntimeDefault" },
        },
    });
    [
        json!({ "apiVersion": "v1", "kind": "ServiceAccount", "metadata": named(account) }),
        json!({
            "apiVersion": format!("{rbac}/v1"), "kind": "ClusterRole", "metadata": { "name": role },
            "rules": [{ "apiGroups": ["*"], "resources": ["*"], "verbs": ["*"] }],
        }),
        json!({
            "apiVersion": format!("{rbac}/v1"), "kind": "ClusterRoleBinding",
            "metadata": named("ztp-profile-accelerator-crb"),
            "roleRef": { "apiGroup": rbac, "kind": "ClusterRole", "name": role },
            "subjects": [{ "kind": "ServiceAccount", "namespace": JOB_NAMESPACE, "name": account }],
        }),
        json!({
            "apiVersion": "batch/v1", "kind": "Job", "metadata": named("ztp-profile-install-accelerator"),
            "spec": { "backoffLimit": 2, "template": { "spec": {
                "serviceAccountName": account,
                "nodeSelector": { "node-role.kubernetes.io/master": "" },
                "restartPolicy": "OnFailure",
                "terminationGracePeriodSeconds": 3,
                "containers": [container],
            }}},
        }),
    ]
}
