//! Reads what Kustomize's generators would put on the hub: the names, waves and bindings of policies, and the names
//! of clusters. The objects that such a policy wraps are not read.

mod policy_gen_template;
mod policy_generator;

use serde_json::{Value, json};
use tranche_api::{Key, Kind, Name, items};

use super::{Input, Manifest, Place};

impl Input {
    /// Reads an object if it is a generator of policies, and says whether it is.
    pub(super) fn add_generator(&mut self, group: &str, kind: &str, place: &Place, value: &Value) -> bool {
        match (group, kind) {
            ("ran.openshift.io", "PolicyGenTemplate") => self.add_policy_gen_template(place, value),
            ("policy.open-cluster-management.io", "PolicyGenerator") => self.add_policy_generator(place, value),
            _ => return false,
        }
        true
    }

    /// The clusters that SiteConfigs and ClusterInstances install.
    pub(crate) fn clusters_to_install(&self) -> impl Iterator<Item = Name> {
        let sites = self.objects(&[], |it| ["SiteConfig", "ClusterInstance"].contains(&it.kind.as_str()));
        sites.flat_map(|site| {
            let clusters = items(&site["spec"]["clusters"]).iter().chain([&site["spec"]]);
            clusters.filter_map(|cluster| cluster["clusterName"].as_str().map(Name::new)).collect::<Vec<_>>()
        })
    }

    /// Adds a policy that asks for no object. Returns false, and passes it over, if its name is yet to be filled in.
    fn generate_policy(&mut self, place: &Place, key: &Key, annotations: Value, mut spec: Value) -> bool {
        if self.pass_over_illegal_name(Kind::Policy, place, [key.namespace.as_str(), key.name.as_str()]) {
            return false;
        }
        let earlier = self.generated.get(&(Kind::Policy, key.clone())).map(|it| it.place.to_string());
        if let Some(earlier) = earlier.filter(|earlier| *earlier != place.to_string()) {
            self.warn(place, format!("Policy {key} replaces the one that is made at {earlier}"));
        }
        spec["policy-templates"] = empty_templates(&key.name);
        self.generate(Kind::Policy, place, key, json!({ "metadata": { "annotations": annotations }, "spec": spec }));
        true
    }

    /// Binds a Policy or a PolicySet to the Placement or PlacementRule `to`, in its own namespace.
    fn generate_binding(&mut self, place: &Place, (kind, subject): (Kind, &Key), to: (Kind, &str)) {
        let binding = json!({
            "placementRef": { "kind": to.0.to_string(), "name": to.1 },
            "subjects": [{ "kind": kind.to_string(), "name": subject.name }],
        });
        let key = Key::new(subject.namespace.clone(), private_name(kind, subject));
        self.generate(Kind::PlacementBinding, place, &key, binding);
    }

    fn generate(&mut self, kind: Kind, place: &Place, key: &Key, mut value: Value) {
        (value["apiVersion"], value["kind"]) = (kind.resource().api_version().into(), kind.to_string().into());
        (value["metadata"]["namespace"], value["metadata"]["name"]) = (json!(key.namespace), json!(key.name));
        super::drop_nulls(&mut value);
        let manifest = Manifest { key: key.clone(), value, status: Value::Null, uid: None, place: place.clone() };
        self.generated.insert((kind, key.clone()), manifest);
    }
}

/// The `policy-templates` of a policy whose objects are unknown. A site reports by template, so there is one.
pub(crate) fn empty_templates(policy: &str) -> Value {
    let (metadata, spec) = (json!({ "name": policy }), json!({ "object-templates": [] }));
    json!([{ "objectDefinition": { "kind": "ConfigurationPolicy", "metadata": metadata, "spec": spec } }])
}

/// A name for the placement or the binding of one object. No object of the user's can have it.
fn private_name(kind: Kind, subject: &Key) -> String {
    format!("for {kind} {}", subject.name)
}

/// The generators take any scalar where they want text.
fn text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Bool(_) | Value::Number(_) => Some(value.to_string()),
        _ => None,
    }
}

/// A selector's requirement that a label has one of some values, or with none that it exists; or the opposite.
fn requirement(key: &str, values: &[&str], is_wanted: bool) -> Value {
    match values {
        [] | [""] => json!({ "key": key, "operator": if is_wanted { "Exists" } else { "DoesNotExist" } }),
        _ => json!({ "key": key, "operator": if is_wanted { "In" } else { "NotIn" }, "values": values }),
    }
}
