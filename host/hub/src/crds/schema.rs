//! Finds the fields of one CRD that another would drop.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    CustomResourceDefinition as Crd, CustomResourceDefinitionVersion as Version, JSONSchemaProps as Schema,
    JSONSchemaPropsOrArray, JSONSchemaPropsOrBool,
};

/// The paths of the fields that `ours` has and `theirs` lacks.
pub(super) fn missing_fields(ours: &Crd, theirs: &Crd) -> Vec<String> {
    let mut missing = Vec::new();
    for version in &ours.spec.versions {
        let served = theirs.spec.versions.iter().find(|theirs| theirs.served && theirs.name == version.name);
        if let Some(ours) = root(version) {
            match served.and_then(root) {
                Some(theirs) => compare("", ours, theirs, &mut missing),
                None => missing.push(format!("all of {}", version.name)),
            }
        }
    }
    missing
}

fn root(version: &Version) -> Option<&Schema> {
    version.schema.as_ref()?.open_api_v3_schema.as_ref()
}

fn compare(path: &str, ours: &Schema, theirs: &Schema, missing: &mut Vec<String>) {
    if keeps_all(ours) && !keeps_all(theirs) {
        missing.push(format!("{path}.*"));
    }
    let fields = ours.properties.iter().flatten().map(|(name, ours)| {
        (format!("{path}.{name}"), ours, theirs.properties.as_ref().and_then(|fields| fields.get(name)))
    });
    let elements = element(ours).map(|ours| (format!("{path}[*]"), ours, element(theirs)));
    for (path, ours, counterpart) in fields.chain(elements) {
        match counterpart {
            Some(theirs) => compare(&path, ours, theirs, missing),
            None if keeps_all(theirs) => {}
            None => missing.push(path),
        }
    }
}

fn keeps_all(schema: &Schema) -> bool {
    schema.x_kubernetes_preserve_unknown_fields == Some(true)
}

/// The schema of a list's items or of a map's values.
fn element(schema: &Schema) -> Option<&Schema> {
    match (&schema.items, &schema.additional_properties) {
        (Some(JSONSchemaPropsOrArray::Schema(element)), _) | (_, Some(JSONSchemaPropsOrBool::Schema(element))) => {
            Some(element)
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    /// What is missing from our CGU CRD once the properties at `pointer` in its status schema have been edited.
    fn missing_after(pointer: &str, edit: impl FnOnce(&mut Value)) -> Vec<String> {
        let ours = tranche_api::crds().remove(0);
        let mut theirs = json!(ours);
        let status = "/spec/versions/0/schema/openAPIV3Schema/properties/status";
        edit(theirs.pointer_mut(&format!("{status}{pointer}")).unwrap());
        missing_fields(&ours, &serde_json::from_value(theirs).unwrap())
    }

    fn without(field: &str) -> impl FnOnce(&mut Value) {
        move |schema| drop(schema["properties"].as_object_mut().unwrap().remove(field).unwrap())
    }

    #[test]
    fn a_field_is_missed_inside_lists_and_maps() {
        assert_eq!(missing_after("/properties/clusters/items", without("reason")), [".status.clusters[*].reason"]);
        let progress = "/properties/status/properties/currentBatchRemediationProgress/additionalProperties";
        assert_eq!(
            missing_after(progress, without("state")),
            [".status.status.currentBatchRemediationProgress[*].state"]
        );
    }

    #[test]
    fn a_wider_schema_misses_nothing() {
        assert_eq!(missing_after("", |status| status["properties"]["later"] = json!({ "type": "string" })), [""; 0]);
        let open = json!({ "type": "object", "x-kubernetes-preserve-unknown-fields": true });
        assert_eq!(missing_after("", |status| *status = open), [""; 0]);
    }
}
