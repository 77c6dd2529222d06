//! What the API server fills in, and what it refuses.

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::{Value, json};
use tranche_api::{Kind, Meta, Object, cgu::DEFAULT_TIMEOUT, condition::MAX_MESSAGE, labels, object::Body};
use tranche_engine::RequestError;

/// etcd's limit on an object, in bytes.
const MAX_OBJECT: usize = 1536 * 1024;
/// The limit on all of an object's annotations together, in bytes.
const MAX_ANNOTATIONS: usize = 256 * 1024;
/// The limit on an Event's note, in bytes.
const MAX_NOTE: usize = 1024;

/// A reply with this HTTP status.
pub fn refusal(code: u16, message: impl ToString) -> RequestError {
    RequestError { code: Some(code), message: message.to_string(), retry_after: None }
}

/// An object with the defaults of its kind's schema.
pub fn with_defaults(kind: Kind, object: &Value) -> Cow<'_, Value> {
    if !matches!(kind, Kind::ClusterGroupUpgrade | Kind::ImageBasedGroupUpgrade | Kind::Campaign) {
        return Cow::Borrowed(object);
    }
    let mut object = object.clone();
    if let (Kind::ImageBasedGroupUpgrade, Some(Value::Array(plan))) = (kind, object.pointer_mut("/spec/plan")) {
        for strategy in plan.iter_mut().filter_map(|step| step.get_mut("rolloutStrategy")?.as_object_mut()) {
            strategy.entry("timeout").or_insert(json!(DEFAULT_TIMEOUT));
        }
    }
    if let (Kind::Campaign, Some(Value::Object(spec))) = (kind, object.get_mut("spec")) {
        for field in ["enable", "regressionGuard"] {
            spec.entry(field).or_insert(json!(true));
        }
    }
    for (parent, field, default) in [
        ("/spec", "enable", json!(true)),
        ("/spec", "preCaching", json!(false)),
        ("/spec", "backup", json!(false)),
        ("/spec/remediationStrategy", "timeout", json!(DEFAULT_TIMEOUT)),
        ("/spec/actions/afterCompletion", "deleteObjects", json!(true)),
    ] {
        if let (Kind::ClusterGroupUpgrade, Some(Value::Object(parent))) = (kind, object.pointer_mut(parent)) {
            parent.entry(field).or_insert(default);
        }
    }
    Cow::Owned(object)
}

/// Reads and checks an object's metadata. Other types are not checked, so that a hub can hold what an older schema let in.
pub fn metadata(kind: Kind, metadata: &Value) -> Result<Meta, RequestError> {
    let meta = Meta::deserialize(metadata).map_err(|error| refusal(400, format!("metadata: {error}")))?;
    check_metadata(kind, &meta).map(|()| meta)
}

pub fn check_metadata(kind: Kind, meta: &Meta) -> Result<(), RequestError> {
    check_syntax(kind, meta).map_err(|fault| refusal(422, fault))
}

pub fn check_size(bytes: usize) -> Result<(), RequestError> {
    if bytes > MAX_OBJECT { Err(refusal(500, "etcdserver: request is too large")) } else { Ok(()) }
}

/// Checks the validation rules of an object that is new, or that replaces `old`.
pub fn check_rules(new: &Object, old: Option<&Object>) -> Result<(), RequestError> {
    let fault = match (&new.body, old.map(|old| &old.body)) {
        (Body::Ibgu(new), Some(Body::Ibgu(old))) => new.fault(Some(old)),
        (Body::Ibgu(new), _) => new.fault(None),
        (Body::Request(new), Some(Body::Request(old))) if new.verb.is_hub_wide() && new.spec != old.spec => {
            Some("a request cannot be changed: make another".into())
        }
        _ => None,
    };
    fault.map_or(Ok(()), |fault| Err(refusal(422, fault)))
}

fn check_syntax(kind: Kind, meta: &Meta) -> Result<(), String> {
    if !labels::is_subdomain(&meta.name) {
        return Err(format!(
            "metadata.name: {:?} is not a legal name: use up to 253 small letters, digits, '-' or '.'",
            meta.name
        ));
    }
    if kind.resource().namespaced && meta.namespace.is_empty() {
        return Err("metadata.namespace: is required".into());
    }
    for (key, value) in &meta.labels {
        labels::check_key(key).and(labels::check_value(value)).map_err(|error| format!("metadata.labels: {error}"))?;
    }
    for key in meta.annotations.keys() {
        labels::check_annotation_key(key).map_err(|error| format!("metadata.annotations: {error}"))?;
    }
    if meta.annotations.iter().map(|(key, value)| key.len() + value.len()).sum::<usize>() > MAX_ANNOTATIONS {
        return Err(format!("metadata.annotations: may not be more than {MAX_ANNOTATIONS} bytes"));
    }
    Ok(())
}

/// Checks the lengths of an Event's note and of conditions' messages.
pub fn check_texts(kind: Kind, object: &Value) -> Result<(), RequestError> {
    if kind == Kind::Event && object["note"].as_str().is_some_and(|note| note.len() > MAX_NOTE) {
        return Err(refusal(422, format!("note: may not be more than {MAX_NOTE} bytes")));
    }
    let conditions = tranche_api::items(&object["status"]["conditions"]).iter();
    if conditions.filter_map(|condition| condition["message"].as_str()).any(|text| text.chars().count() > MAX_MESSAGE) {
        return Err(refusal(
            422,
            format!("status.conditions: a message may not be more than {MAX_MESSAGE} characters"),
        ));
    }
    Ok(())
}
