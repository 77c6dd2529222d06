//! The objects that a policy sets, so that two policies which set the same one can be told.

use serde_json::Value;

use super::digest;

/// An object that one of a policy's templates sets, or removes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Setting {
    /// The template's place in the policy.
    pub template: usize,
    /// A digest of the object's group, kind, namespace and name.
    pub object: u64,
    /// A digest of all that is asked of it.
    pub value: u64,
    /// A digest of the path of each field that it sets. A list is one field.
    fields: Vec<u64>,
}

fn fields(path: u64, value: &Value) -> Vec<u64> {
    let Some(object) = value.as_object() else { return vec![path] };
    object.iter().flat_map(|(key, value)| fields(digest([&path.to_be_bytes(), key.as_bytes()]), value)).collect()
}

impl Setting {
    /// Reads an entry of `object-templates`. One that names no object, or only checks its status, sets nothing.
    pub(super) fn read(template: usize, entry: &Value) -> Option<Setting> {
        let object = entry["objectDefinition"].as_object()?;
        let only_checks = object.contains_key("status")
            && object.keys().all(|field| ["apiVersion", "kind", "metadata", "status"].contains(&field.as_str()));
        let text = |pointer| entry.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
        let group = text("/objectDefinition/apiVersion").rsplit_once('/').map_or("", |(group, _)| group);
        let [kind, namespace, name] =
            ["/objectDefinition/kind", "/objectDefinition/metadata/namespace", "/objectDefinition/metadata/name"]
                .map(text);
        (!name.is_empty() && !only_checks).then(|| Setting {
            template,
            object: digest([group, kind, namespace, name]),
            value: digest([super::is_forbidden(entry).to_string(), entry["objectDefinition"].to_string()]),
            fields: fields(0, &entry["objectDefinition"]),
        })
    }

    /// Reads one of a ManifestWork's manifests.
    pub fn of_manifest(manifest: &Value) -> Option<Setting> {
        Setting::read(0, &serde_json::json!({ "objectDefinition": manifest }))
    }

    /// Whether a cluster that is given `later` may no longer meet this.
    pub fn is_overridden_by(&self, later: &Setting) -> bool {
        self.object == later.object && self.value != later.value
    }

    /// Whether `later` sets every field that this does.
    pub fn is_covered_by(&self, later: &Setting) -> bool {
        self.object == later.object && self.fields.iter().all(|field| later.fields.contains(field))
    }
}
