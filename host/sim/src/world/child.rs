//! A child policy as the API server stores it.
//!
//! A hub holds tens of thousands, each of which is written several times, so they share their spec and its parse.

use std::rc::Rc;

use chrono::SubsecRound;
use serde::{Deserialize, Serialize};
use serde_json::{Value, value::RawValue};
use tranche_api::{Kind, Labels, Meta, Object, Time, items, object::Body};

use super::content::{Content, raw};

/// All of a child policy but its [`Meta`].
#[derive(Clone, Debug)]
pub struct ChildPolicy {
    pub content: Rc<Content>,
    /// Whether a binding has turned its action to `enforce`.
    pub overridden: bool,
    pub status: Option<Status>,
    pub generation: i64,
    created: Time,
    /// When the propagator last changed it, be it only its metadata.
    written: Time,
    status_written: Time,
}

/// What a site has reported.
#[derive(Clone, Debug)]
pub struct Status {
    pub compliant: bool,
    pub json: Rc<RawValue>,
}

#[derive(Serialize)]
struct Json<'a> {
    metadata: Metadata<'a>,
    spec: &'a RawValue,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<&'a RawValue>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Metadata<'a> {
    name: &'a str,
    namespace: &'a str,
    uid: &'a str,
    resource_version: &'a str,
    generation: i64,
    creation_timestamp: Time,
    labels: &'a Labels,
    annotations: &'a Labels,
    managed_fields: Vec<ManagedFields>,
}

/// An entry of `metadata.managedFields`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ManagedFields {
    manager: &'static str,
    operation: &'static str,
    time: Time,
    fields_type: &'static str,
    fields_v1: &'static RawValue,
    #[serde(skip_serializing_if = "Option::is_none")]
    subresource: Option<&'static str>,
}

impl ManagedFields {
    /// That of the manager who writes a policy's metadata and spec.
    pub fn of_spec(manager: &'static str, time: Time) -> ManagedFields {
        ManagedFields::new(manager, time, r#"{"f:metadata":{"f:labels":{}},"f:spec":{"f:policy-templates":{}}}"#, None)
    }

    /// That of the site's agent.
    pub fn of_status(time: Time) -> ManagedFields {
        ManagedFields::new("governance-policy-framework-addon", time, r#"{"f:status":{}}"#, Some("status"))
    }

    fn new(manager: &'static str, time: Time, fields: &'static str, subresource: Option<&'static str>) -> Self {
        let (time, fields_v1) = (time.trunc_subsecs(0), serde_json::from_str(fields).unwrap_or(RawValue::NULL));
        ManagedFields { manager, operation: "Update", time, fields_type: "FieldsV1", fields_v1, subresource }
    }
}

impl ChildPolicy {
    pub fn new(content: Rc<Content>, now: Time) -> ChildPolicy {
        let created = now.trunc_subsecs(0);
        ChildPolicy {
            content,
            overridden: false,
            status: None,
            generation: 1,
            created,
            written: now,
            status_written: now,
        }
    }

    /// Reads one that the setup gives, or that a user has written.
    pub fn read(json: &Value, now: Time) -> ChildPolicy {
        let mut child = ChildPolicy::new(Rc::new(Content::read(json)), now);
        child.created = Time::deserialize(&json["metadata"]["creationTimestamp"]).unwrap_or(child.created);
        child.generation = json["metadata"]["generation"].as_i64().unwrap_or(1);
        let written = |field: &str| {
            let entries = items(&json["metadata"]["managedFields"]).iter();
            let entries = entries.filter(|entry| entry["fieldsV1"].get(field).is_some());
            entries.filter_map(|entry| Time::deserialize(&entry["time"]).ok()).max().unwrap_or(now)
        };
        (child.written, child.status_written) = (written("f:spec"), written("f:status"));
        let status = json.get("status").filter(|status| status.is_object());
        child.status = status.map(|it| Status { compliant: it["compliant"] == "Compliant", json: raw(it).into() });
        child
    }

    /// The child after the propagator has written it.
    pub fn with_spec(&self, content: Rc<Content>, overridden: bool, now: Time) -> ChildPolicy {
        let generation = self.generation + i64::from(content.spec(overridden).get() != self.spec());
        ChildPolicy { content, overridden, status: self.status.clone(), generation, written: now, ..*self }
    }

    /// The child after its site has written it.
    pub fn with_status(&self, status: Status, now: Time) -> ChildPolicy {
        ChildPolicy { content: self.content.clone(), status: Some(status), status_written: now, ..*self }
    }

    /// Its spec, as JSON.
    pub fn spec(&self) -> &str {
        self.content.spec(self.overridden).get()
    }

    /// The whole object, as JSON.
    pub fn text(&self, meta: &Meta) -> String {
        let of_spec = ManagedFields::of_spec("governance-policy-propagator", self.written);
        let of_status = self.status.as_ref().map(|_| ManagedFields::of_status(self.status_written));
        let metadata = Metadata {
            name: &meta.name,
            namespace: &meta.namespace,
            uid: &meta.uid,
            resource_version: &meta.resource_version,
            generation: meta.generation,
            creation_timestamp: self.created,
            labels: &meta.labels,
            annotations: &meta.annotations,
            managed_fields: [of_spec].into_iter().chain(of_status).collect(),
        };
        let (spec, status) = (self.content.spec(self.overridden), self.status.as_ref().map(|status| &*status.json));
        serde_json::to_string(&Json { metadata, spec, status }).unwrap_or_default()
    }

    /// Sets the fields of its metadata that follow from its writes.
    pub fn stamp(&self, meta: &mut Meta) {
        (meta.generation, meta.creation_timestamp) = (self.generation, Some(self.created));
        meta.managed_fields.spec = Some(self.written.trunc_subsecs(0));
        meta.managed_fields.status = self.status.as_ref().map(|_| self.status_written.trunc_subsecs(0));
    }

    /// What the engine reads of it. Only the first child with each spec is parsed whole.
    pub fn body(&self, meta: &Meta) -> Body {
        let parse = || Object::parse(Kind::Policy, &self.text(meta)).map_or(Body::Ignored, |object| object.body);
        match self.content.parsed[usize::from(self.overridden)].get_or_init(parse).clone() {
            Body::Child(child) => Body::Child(child.with_status(meta, self.status.as_ref().map(|it| &*it.json))),
            other => other,
        }
    }
}
