//! One version of an object on the simulated hub.
//!
//! Objects are kept as JSON text, which takes a tenth of the memory of a tree. A write of the status shares the rest
//! with the version before it. What is written most often, and lists a fleet, is not even kept as text: a root policy's
//! status and a large rollout's are only in [`Stored::object`], and a propagated policy is only a [`ChildPolicy`].

use std::{cell::OnceCell, collections::BTreeMap, rc::Rc, sync::Arc};

use serde_json::{Value, json, value::RawValue};
use tranche_api::{Kind, Meta, Object, object::Body, owned::Owned, policy::Listed};

use super::{child::ChildPolicy, content::raw};

/// An object as JSON text, without its `resourceVersion`. Keys are sorted, so equal objects have equal text.
#[derive(Clone, Debug)]
pub struct JsonText {
    pub metadata: Rc<RawValue>,
    pub spec: Option<Rc<RawValue>>,
    pub status: Option<Rc<RawValue>>,
    /// Every other field.
    others: Rc<RawValue>,
}

impl JsonText {
    /// An object with this metadata in place of its own.
    pub fn new(metadata: &Value, object: &Value) -> JsonText {
        let [spec, status] = ["spec", "status"].map(|it| object.get(it).filter(|it| !it.is_null()).map(to_text));
        let others = without(object, &["metadata", "spec", "status"]);
        JsonText { metadata: without(metadata, &["resourceVersion"]), spec, status, others }
    }

    /// All that raises the object's generation when it changes.
    pub fn content(&self) -> (Option<&str>, &str) {
        (self.spec.as_deref().map(RawValue::get), self.others.get())
    }

    pub fn with_metadata(self, metadata: &Value) -> JsonText {
        JsonText { metadata: without(metadata, &["resourceVersion"]), ..self }
    }

    pub fn with_status(self, status: Option<Rc<RawValue>>) -> JsonText {
        JsonText { status, ..self }
    }

    /// The whole object at a version.
    pub fn text(&self, version: &str) -> String {
        let [spec, status] = [(r#","spec":"#, &self.spec), (r#","status":"#, &self.status)]
            .map(|(key, part)| part.as_ref().map_or(["", ""], |part| [key, part.get()]));
        let [metadata, others] = [self.metadata.get(), self.others.get()].map(|object| {
            let inside = &object[1..object.len() - 1];
            [if inside.is_empty() { "" } else { "," }, inside]
        });
        let start = [r#"{"metadata":{"resourceVersion":""#, version, "\""];
        [&start[..], &metadata, &["}"], &others, &spec, &status, &["}"]].concat().concat()
    }
}

/// One version of an object.
#[derive(Debug)]
pub struct Stored {
    pub meta: Meta,
    /// What the engine reads of it.
    pub object: Object,
    /// `None` for an Event, and for a child policy that the propagator or a site has written.
    pub document: Option<JsonText>,
    /// A child policy's spec and status.
    pub child: Option<Box<ChildPolicy>>,
    json: OnceCell<Value>,
}

impl Stored {
    pub fn new(meta: Meta, object: Object, document: Option<JsonText>, child: Option<ChildPolicy>) -> Stored {
        Stored { meta, object, document, child: child.map(Box::new), json: OnceCell::new() }
    }

    /// An Event. Nobody reads one back, so it is only handed on to the record.
    pub fn event(meta: Meta, json: Value) -> Stored {
        let object = Object { kind: Kind::Event, key: meta.key(), version: meta.version(), body: Body::Ignored };
        Stored { json: json.into(), ..Stored::new(meta, object, None, None) }
    }

    /// Its JSON, without a root policy's list of clusters.
    pub fn to_json(&self) -> Value {
        if let Some(json) = self.json.get() {
            return json.clone();
        }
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
        parse(self.document.as_ref().and_then(|document| document.content().0))
    }

    /// Its status, if that is kept as text.
    pub fn status(&self) -> Option<&str> {
        self.document.as_ref()?.status.as_deref().map(RawValue::get)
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

fn without(object: &Value, left_out: &[&str]) -> Rc<RawValue> {
    let fields = object.as_object().into_iter().flatten().filter(|(key, _)| !left_out.contains(&key.as_str()));
    to_text(&fields.collect::<BTreeMap<_, _>>())
}

/// A value as JSON text.
pub fn to_text(value: &impl serde::Serialize) -> Rc<RawValue> {
    raw(value).into()
}

/// Reads JSON that the simulator has written itself.
pub fn parse(text: Option<&str>) -> Value {
    text.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default()
}
