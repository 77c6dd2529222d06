//! Kubernetes objects that the host makes for an action's subjects, and removes when those have closed.

use serde::de::DeserializeOwned;
use serde_json::Value;
use wit::Place;

use crate::{Result, Subject, bindings::base::tranche::plugin::objects as wit};

/// An object that is for one subject.
#[derive(Clone, Debug)]
pub struct Object {
    cluster: Option<String>,
    place: Place,
    manifest: Value,
    keep: bool,
}

impl Object {
    /// One on the hub. The manifest's `metadata` has a name, and may have a namespace, labels and annotations.
    pub fn on_hub(subject: &Subject, manifest: Value) -> Object {
        Object { cluster: subject.cluster.clone(), place: Place::Hub, manifest, keep: false }
    }

    /// One on the subject's own cluster.
    pub fn on_spoke(subject: &Subject, manifest: Value) -> Object {
        Object { place: Place::Spoke, ..Object::on_hub(subject, manifest) }
    }

    /// Has it stay when its subject has closed.
    pub fn keep(self) -> Object {
        Object { keep: true, ..self }
    }

    /// Asks for it. The subject's reply counts once it is applied. To wait for its status, reply `again`, and ask for it
    /// in each call until you are done.
    pub fn apply(&self) {
        wit::apply(self.cluster.as_deref(), self.place, &self.manifest.to_string(), self.keep);
    }

    /// It as it now is, with its status; `None` until it has been made and seen. The hook is asked again when it changes.
    pub fn get<T: DeserializeOwned>(&self) -> Result<Option<T>> {
        let text = |pointer| self.manifest.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
        let kind = match text("/apiVersion").split_once('/') {
            Some((group, _)) => format!("{}.{group}", text("/kind")),
            None => text("/kind").into(),
        };
        let (namespace, name) = (text("/metadata/namespace"), text("/metadata/name"));
        let json = wit::get(self.cluster.as_deref(), self.place, &kind, namespace, name)?;
        json.map(|json| serde_json::from_str(&json).map_err(|e| format!("cannot read {kind} {name}: {e}").into()))
            .transpose()
    }
}
