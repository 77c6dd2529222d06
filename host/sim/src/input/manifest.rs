//! Turns an object as it was written into one that a hub would accept as new.

use std::sync::LazyLock;

use serde_json::{Value, json};
use tranche_api::{Key, Kind, Labels, Name, labels};

use super::{InputError, InputErrors, Place, drop_nulls, schema::Findings, selectors};

/// One object of the input.
#[derive(Clone)]
pub struct Manifest {
    pub key: Key,
    /// The object, less nulls, unknown fields, its status and the metadata that a server sets.
    pub value: Value,
    /// Its status, of whatever age or shape.
    pub status: Value,
    /// Its uid if it was read from a hub, and so lacks nothing that a hub would add.
    pub uid: Option<Name>,
    pub place: Place,
}

/// The spec fields that TALM once had, each with what to do instead.
const DROPPED: [(&str, &str); 4] = [
    ("spec.deleteObjectsOnCompletion", "use spec.actions.afterCompletion.deleteObjects"),
    ("spec.remediationAction", "use spec.enable"),
    ("spec.platformUpgrade", "list a policy for the ClusterVersion in spec.managedPolicies"),
    ("spec.operatorUpgrades", "list policies for the Subscriptions in spec.managedPolicies"),
];

static CRDS: LazyLock<Vec<Value>> = LazyLock::new(|| tranche_api::crds().iter().map(|crd| json!(crd)).collect());

impl Manifest {
    /// What a hub would take although it is a mistake is added to `warnings`, or to `errors` if it is in a selector.
    pub(crate) fn read(
        kind: Kind,
        place: Place,
        mut value: Value,
        warnings: &mut Vec<String>,
        errors: &mut Vec<InputError>,
    ) -> Result<Manifest, InputErrors> {
        let status = value.as_object_mut().and_then(|fields| fields.remove("status")).unwrap_or_default();
        let findings = check(kind, &mut value, &place);
        for (field, meant) in &findings.unknown {
            match selectors::misspelt(field, meant.as_deref()) {
                Some(error) => errors.push(error),
                None => warnings.push(explain_unknown(field, meant.as_deref())),
            }
        }
        if !findings.faults.is_empty() {
            return Err(InputErrors(findings.faults));
        }
        let uid = value["metadata"].get("uid").map(|uid| uid.as_str().unwrap_or_default().into());
        let key = renew_metadata(kind, &mut value["metadata"], &place.key("metadata"))?;
        let (spec, spec_place) = (&value["spec"], place.key("spec"));
        errors.extend(selectors::check_spec(kind, spec, &spec_place));
        if kind == Kind::Policy {
            let unknown = selectors::unknown_in_templates(spec, &spec_place);
            warnings.extend(unknown.iter().map(|(field, meant)| explain_unknown(field, meant.as_deref())));
        }
        Ok(Manifest { key, value, status, uid, place })
    }

    /// The object with its status.
    pub(super) fn whole(&self) -> Value {
        let mut whole = self.value.clone();
        if !self.status.is_null() {
            whole["status"] = self.status.clone();
        }
        whole
    }
}

/// Checks an object that a patch, written at `place`, has been applied to.
pub fn check_patched(kind: Kind, mut value: Value, place: &Place) -> Result<(), InputErrors> {
    drop_nulls(&mut value);
    let Findings { mut faults, unknown } = check(kind, &mut value, place);
    faults.extend(unknown.iter().map(|(field, _)| field.error(format!("a {kind} has no such field"))));
    if faults.is_empty() { Ok(()) } else { Err(InputErrors(faults)) }
}

/// Checks the whole of our own kinds, and the metadata of other people's.
fn check(kind: Kind, value: &mut Value, place: &Place) -> Findings {
    let resource = kind.resource();
    let (text, mut findings) = (json!({ "type": "string" }), Findings::default());
    let texts = json!({ "type": "object", "additionalProperties": text });
    let metadata = json!({
        "type": "object",
        "required": ["name"],
        "properties": { "name": text, "namespace": text, "labels": texts, "annotations": texts },
        "x-kubernetes-preserve-unknown-fields": true,
    });
    let mut schema = json!({
        "required": ["apiVersion", "metadata"],
        "properties": { "apiVersion": text, "kind": text, "metadata": metadata },
        "x-kubernetes-preserve-unknown-fields": true,
    });
    if let Some(crd) = CRDS.iter().find(|crd| crd["spec"]["names"]["kind"] == resource.kind.as_str()) {
        schema["properties"]["spec"] =
            crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"].clone();
        // TALM's sample of a PreCachingConfig has only comments in its spec.
        if kind != Kind::PreCachingConfig {
            schema["required"] = json!(["apiVersion", "metadata", "spec"]);
        }
        schema["x-kubernetes-preserve-unknown-fields"] = false.into();
        let served = resource.api_version();
        if let Some(version) = value["apiVersion"].as_str().filter(|version| *version != served) {
            findings.faults.push(place.key("apiVersion").error(format!("{version:?} is not served: write {served}")));
        }
    }
    findings.check(value, &schema, place);
    findings
}

fn explain_unknown(field: &Place, meant: Option<&str>) -> String {
    let path = field.field();
    match (DROPPED.iter().find(|(dropped, _)| *dropped == path), meant) {
        (Some((_, remedy)), _) => format!("{field}: TALM has dropped this field, so it does nothing: {remedy}"),
        (None, Some(meant)) => format!("{field}: unknown field, ignored: did you mean {meant}?"),
        (None, None) => format!("{field}: unknown field, ignored"),
    }
}

/// Keeps what a user sets, and fills in the namespace as kubectl does.
fn renew_metadata(kind: Kind, metadata: &mut Value, place: &Place) -> Result<Key, InputErrors> {
    let name = metadata["name"].as_str().unwrap_or_default();
    let namespace = metadata["namespace"].as_str().filter(|namespace| !namespace.is_empty()).unwrap_or("default");
    let key = if kind.resource().namespaced { Key::new(namespace, name) } else { Key::global(name) };
    for (field, text) in [("name", name), ("namespace", namespace)] {
        if !labels::is_subdomain(text) {
            let rule = "use lower-case letters, digits, '-' and '.', with a letter or digit at each end";
            return Err(place.key(field).error(format!("{text:?} is not a legal name: {rule}")).into());
        }
    }
    let own_labels: Option<Labels> = place.key("labels").parse(&metadata["labels"])?;
    for (label, value) in own_labels.iter().flatten() {
        let legal = labels::check_key(label).and(labels::check_value(value));
        legal.map_err(|error| place.key("labels").key(label).error(error))?;
    }
    if let Some(fields) = metadata.as_object_mut() {
        fields.retain(|field, _| ["name", "labels", "annotations"].contains(&field.as_str()));
        fields.extend((!key.namespace.is_empty()).then(|| ("namespace".into(), key.namespace.as_str().into())));
    }
    Ok(key)
}
