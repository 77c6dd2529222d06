//! What takes a site to another version, and how it reports that.

use serde_json::{Value, json};
use tranche_api::{
    Key, Kind, Name, Object,
    cluster::{VERSION_CLAIM, VERSION_LABEL},
    items,
    object::Body,
    version::{self, Version},
};

use super::{
    Hub,
    queue::EventQueue,
    server::Part,
    site::Site,
    stored::{Stored, parse},
};

/// The label to which ACM copies a version without its patch number.
const MINOR_LABEL: &str = "openshiftVersion-major-minor";

/// The version that a ManagedCluster reports.
pub fn reported(cluster: &Stored) -> Option<Version> {
    let Body::Cluster(cluster) = &cluster.object.body else { return None };
    version::parse(cluster.version.as_ref()?)
}

/// The release that a site has once it meets a policy's template.
pub fn installed_by(definition: &Value) -> Option<Version> {
    let policy = json!({ "metadata": {}, "spec": { "policy-templates": [{ "objectDefinition": definition }] } });
    let policy = policy.to_string();
    // The stage Prep names a release and only fetches it. The second spelling is that of `object-templates-raw`.
    if [r#""stage":"Prep""#, "stage: Prep"].iter().any(|stage| policy.contains(stage)) {
        return None;
    }
    let Body::Root(root) = Object::parse(Kind::Policy, &policy).ok()?.body else { return None };
    root.definition.contents.ok()?.versions.pop()
}

/// Whether the text of a policy or a ManifestWorkReplicaSet says which release it takes a site to.
pub fn names_a_release(object: &Value) -> bool {
    let mut templates = items(&object["spec"]["policy-templates"]).iter();
    let mut manifests = items(&object["spec"]["manifestWorkTemplate"]["workload"]["manifests"]).iter();
    templates.any(|it| installed_by(&it["objectDefinition"]).is_some())
        || manifests.any(|it| version::asked_for_by(it).is_some())
}

/// Gives a site the version that a ManifestWork, which it has just completed, leaves it at.
pub fn apply_work(spec: &Value, site: &mut Site, queue: &mut EventQueue) {
    for manifest in items(&spec["workload"]["manifests"]) {
        let stage = manifest["spec"]["stage"].as_str().filter(|_| manifest["kind"] == "ImageBasedUpgrade");
        match (stage, version::asked_for_by(manifest)) {
            (Some("Rollback"), _) => site.roll_back(queue),
            (Some("Prep"), _) | (_, None) => {}
            (_, Some(version)) => site.install(version, queue),
        }
    }
}

/// Writes a version to a ManagedCluster's claim, as its agent does, and then to its labels, as ACM does.
pub fn report(hub: &mut Hub, cluster: &Name, version: &Version) {
    let key = Key::global(cluster.clone());
    let Some(stored) = hub.server.get(Kind::ManagedCluster, &key).cloned() else { return };
    let status = parse(stored.status());
    let others = items(&status["clusterClaims"]).iter().filter(|claim| claim["name"] != VERSION_CLAIM).cloned();
    let claims: Value = others.chain([json!({ "name": VERSION_CLAIM, "value": version.to_string() })]).collect();
    _ = hub.server.patch(Kind::ManagedCluster, &key, Part::Status, &json!({ "status": { "clusterClaims": claims } }));
    let mut labels = json!({ VERSION_LABEL: version.to_string() });
    if stored.meta.labels.contains_key(MINOR_LABEL) {
        labels[MINOR_LABEL] = format!("{}.{}", version.major, version.minor).into();
    }
    _ = hub.server.patch(Kind::ManagedCluster, &key, Part::Main, &json!({ "metadata": { "labels": labels } }));
}

/// Whether a write to a ManagedCluster is the one that copies its claim to its labels, and so no user's.
pub fn is_copy_of_claim(old: &Stored, new: &Stored) -> bool {
    let Body::Cluster(before) = &old.object.body else { return false };
    let label = new.meta.labels.get(VERSION_LABEL);
    label.is_some() && label != old.meta.labels.get(VERSION_LABEL) && label == before.version.as_ref()
}
