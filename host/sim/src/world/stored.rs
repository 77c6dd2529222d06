//! One version of an object on the simulated hub.
//!
//! Objects are kept as JSON text, which takes a tenth of the memory of a tree. A write of the status shares the rest
//! with the version before it. What is written most often, and lists a fleet, is not even kept as text: a root policy's
//! status and a large rollout's are only in [`Stored::object`], and a propagated policy is only a [`ChildPolicy`].

use std::{cell::OnceCell, collections::BTreeMap, rc::Rc, sync::Arc};

use serde_json::{Value, json};
use tranche_api::{Meta, Object, object::Body, owned::Owned, policy::Listed};

use super::child::ChildPolicy;

/// An object as JSON text, without its `resourceVersion`. Keys are sorted, so equal objects have equal text.
#[derive(Clone, Debug, PartialEq)]
pub struct JsonText {
    pub metadata: Rc<str>,
    /// Every field but `metadata` and `status`.
    pub fields: Rc<str>,
    pub status: Option<Rc<str>>,
}

impl JsonText {
    /// An object with this metadata in place of its own.
    pub fn new(metadata: &Value, object: &Value) -> JsonText {
        let without = |object: &Value, left_out: &[&str]| {
            let fields = object.as_object().into_iter().flatten().filter(|(key, _)| !left_out.contains(&key.as_str()));
            to_text(&fields.collect::<BTreeMap<_, _>>())
        };
        JsonText {
            metadata: without(metadata, &["resourceVersion"]),
            fields: without(object, &["metadata", "status"]),
            status: object.get("status").map(to_text),
        }
    }

    /// The whole object at a version.
    pub fn text(&self, version: &str) -> String {
        let status = self.status.as_deref().map_or(["", ""], |status| [r#","status":"#, status]);
        let [metadata, fields] = [&self.metadata, &self.fields].map(|object| {
            let inside = &object[1..object.len() - 1];
            [if inside.is_empty() { "" } else { "," }, inside]
        });
        let start = [r#"{"metadata":{"resourceVersion":""#, version, "\""];
        [&start[..], &metadata, &["}"], &fields, &status, &["}"]].concat().concat()
    }
}

/// One version of an object.
#[derive(Debug)]
pub struct Stored {
    pub meta: Meta,
    /// What the engine reads of it.
    pub object: Object,
    /// `None` for a child policy that the propagator or a site has written.
    pub document: Option<JsonText>,
    /// A child policy's spec and status.
    pub child: Option<Box<ChildPolicy>>,
    json: OnceCell<Value>,
}

impl Stored {
    pub fn new(meta: Meta, object: Object, document: Option<JsonText>, child: Option<ChildPolicy>) -> Stored {
        Stored { meta, object, document, child: child.map(Box::new), json: OnceCell::new() }
    }

    /// Its JSON, without a root policy's list of clusters.
    pub fn to_json(&self) -> Value {
        let text = self.document.as_ref().map(|document| document.text(&self.meta.resource_version));
        let mut json = parse(text.or_else(|| Some(self.child.as_ref()?.text(&self.meta))).as_deref());
        if let (Body::Cgu(cgu), None) = (&self.object.body, json.get("status"))
            && !cgu.status.remediation_plan.is_empty()
        {
            json["status"] = json!(cgu.status);
        }
        json
    }

    /// The same, which is then kept for as long as this version is.
    pub fn as_json(&self) -> &Value {
        self.json.get_or_init(|| self.to_json())
    }

    /// Its spec, unless it is a child policy.
    pub fn spec(&self) -> Value {
        let mut fields = parse(self.document.as_ref().map(|document| &*document.fields));
        fields.get_mut("spec").map(Value::take).unwrap_or_default()
    }

    /// Its status, if that is kept as text.
    pub fn status(&self) -> Option<&str> {
        self.document.as_ref()?.status.as_deref()
    }

    /// What the engine reads of it, if it is of a kind that rollouts make.
    pub fn owned(&self) -> Option<&Owned> {
        if let Body::Owned(owned) = &self.object.body { Some(owned) } else { None }
    }

    /// For a root policy: the clusters that its status lists, and whether each is compliant.
    pub fn compliance(&self) -> Option<&Arc<Listed>> {
        if let Body::Root(root) = &self.object.body { root.clusters.as_ref() } else { None }
    }
}

/// A value as JSON text.
pub fn to_text(value: &impl serde::Serialize) -> Rc<str> {
    serde_json::to_string(value).unwrap_or_default().into()
}

/// Reads JSON that the simulator has written itself.
pub fn parse(text: Option<&str>) -> Value {
    text.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default()
}
