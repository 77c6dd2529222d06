//! Whether something that applies a rollout's manifest would undo an edit of its spec.

use serde_json::Value;
use tranche_api::items;

const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
/// The labels and annotations by which tools mark what they apply.
const MARKS: [(&str, &str); 4] = [
    ("argocd.argoproj.io/tracking-id", "Argo CD"),
    ("argocd.argoproj.io/instance", "Argo CD"),
    ("kustomize.toolkit.fluxcd.io/name", "Flux"),
    ("helm.toolkit.fluxcd.io/name", "Flux"),
];

/// Something that would set a field of the spec back.
#[derive(Clone, Debug, PartialEq)]
pub struct Reapplier {
    /// The tool, or the field manager.
    pub name: String,
    /// Whether its manifest is known to hold the field. If not, it is only known to apply the rollout.
    pub is_certain: bool,
}

/// What would give a field of the spec its present value again, going by the whole object as the hub stores it.
pub fn reapplier(object: &Value, field: &str) -> Option<Reapplier> {
    let metadata = &object["metadata"];
    let is_marked = |key: &str| [&metadata["labels"], &metadata["annotations"]].iter().any(|it| it.get(key).is_some());
    let tool = MARKS.iter().find(|(key, _)| is_marked(key)).map(|(_, tool)| *tool);
    let found = |name: &str, is_certain| Some(Reapplier { name: tool.unwrap_or(name).into(), is_certain });

    let appliers = || items(&metadata["managedFields"]).iter().filter(|entry| entry["operation"] == "Apply");
    if let Some(owner) = appliers().find(|entry| entry["fieldsV1"]["f:spec"].get(format!("f:{field}")).is_some()) {
        return found(&format!("the field manager {}", owner["manager"].as_str().unwrap_or_default()), true);
    }
    let last_applied = metadata["annotations"][LAST_APPLIED].as_str().and_then(|text| text.parse::<Value>().ok());
    match last_applied {
        Some(manifest) if manifest["spec"].get(field) == object["spec"].get(field) => found("kubectl apply", true),
        None if appliers().next().is_none() => found(tool?, false),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn of_disabled(metadata: Value) -> Option<(String, bool)> {
        let object = json!({ "metadata": metadata, "spec": { "enable": false } });
        reapplier(&object, "enable").map(|it| (it.name, it.is_certain))
    }

    #[test]
    fn a_manifest_that_holds_the_field_undoes_an_edit() {
        let applied = json!({ "annotations": { LAST_APPLIED: r#"{"spec":{"enable":false}}"# } });
        assert_eq!(of_disabled(applied), Some(("kubectl apply".into(), true)));
        let owner = json!({ "manager": "ci", "operation": "Apply", "fieldsV1": { "f:spec": { "f:enable": {} } } });
        assert_eq!(of_disabled(json!({ "managedFields": [owner] })), Some(("the field manager ci".into(), true)));
    }

    #[test]
    fn a_tools_mark_counts_only_while_its_manifest_is_unknown() {
        let mut metadata = json!({ "annotations": { "argocd.argoproj.io/tracking-id": "app" } });
        assert_eq!(of_disabled(metadata.clone()), Some(("Argo CD".into(), false)));
        metadata["annotations"][LAST_APPLIED] = json!(r#"{"spec":{}}"#);
        assert_eq!(of_disabled(metadata), None);
        assert_eq!(of_disabled(json!({})), None);
    }
}
