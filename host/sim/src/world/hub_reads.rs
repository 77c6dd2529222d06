//! Hub objects as plugins see them: the watches of granted kinds, remedies, and users' changes to other kinds.

use itertools::Itertools;
use serde_json::{Value, json};
use tranche_api::{
    Key, Kind,
    plugin::{GroupKind, HubRead},
};
use tranche_core::grants::{self, Act};
use tranche_engine::{Input, RequestError};

use super::{
    Hub, TraceEvent,
    replica::compliance_text,
    server::{Part, Write},
    stored::Stored,
    timestamp,
};
use crate::outside::ObjectChange;

/// The kinds that the API server keeps. What plugins read of them is a copy, made only while somebody may.
pub(crate) fn known(kind: &GroupKind) -> Option<Kind> {
    Kind::WATCHED.iter().copied().find(|known| known.watch_name().is_none() && known.group_kind() == *kind)
}

impl Hub {
    /// Watches these objects and no others. Returns what the engine is told of each kind.
    pub(super) fn watch(&mut self, reads: Vec<HubRead>) -> Vec<Input> {
        self.watched.hub_reads = reads;
        let kinds = self.watched.hub_reads.iter().map(|read| &read.kind).unique().collect_vec();
        for stored in kinds.iter().filter_map(|kind| known(kind)).flat_map(|kind| self.server.list(kind)) {
            let object = whole(stored);
            self.outside.objects().mirror(stored.object.kind.group_kind(), stored.object.key.clone(), Some(object));
        }
        let watches = self.watched.hub_reads.iter().flat_map(HubRead::watches).unique();
        watches
            .map(|(kind, namespace)| Input::Watching(kind.clone(), namespace, self.outside.check_served(&kind)))
            .collect()
    }

    /// Shows plugins a write to the API server.
    pub(super) fn mirror(&mut self, write: &Write) {
        let kind = write.kind.group_kind();
        if write.kind == Kind::Overrides {
            return;
        }
        if write.new.is_none() || self.watched.hub_reads.iter().any(|read| read.kind == kind) {
            let object = self.server.get(write.kind, &write.key).map(|stored| whole(stored));
            self.outside.objects().mirror(kind.clone(), write.key.clone(), object);
            self.touch(kind, write.key.clone());
        }
    }

    /// Changes an object of a kind that only plugins read.
    pub(super) fn change_object(
        &mut self,
        kind: &GroupKind,
        key: &Key,
        change: &ObjectChange,
    ) -> Result<(), RequestError> {
        self.outside.objects().change_object(kind, key, change, self.time())?;
        self.touch(kind.clone(), key.clone());
        if *kind == Kind::Overrides.group_kind() && Kind::Overrides.watch_name() == Some(&key.name) {
            // The engine watches this one ConfigMap, so the API server has a copy.
            _ = self.server.delete(Kind::Overrides, key, None, self.time());
            let object = self.outside.objects().get(kind, key).cloned();
            object.map(|object| self.server.create(Kind::Overrides, &object, self.time())).transpose()?;
        }
        Ok(())
    }

    /// Applies a remedy's JSON patch.
    pub(super) fn remedy(&mut self, kind: &GroupKind, key: &Key, patch: Value) -> Result<(), RequestError> {
        let (change, stored) = (ObjectChange::Patch(patch), known(kind).and_then(|kind| self.server.get(kind, key)));
        let Some(stored) = stored.cloned() else {
            self.change_object(kind, key, &change)?;
            self.record_write(kind, key);
            self.record_if_gone(kind, key);
            return Ok(());
        };
        // A remedy changes nothing but these two.
        let new = change.applied_to(stored.to_json(), self.time())?;
        let merge = json!({ "metadata": { "finalizers": new["metadata"]["finalizers"] }, "spec": new["spec"] });
        self.server.patch(stored.object.kind, key, Part::Main, &merge).map(drop)
    }

    /// Notes a remedy in `managedFields`, as an API server does. Plugins read there when they last acted.
    fn record_write(&mut self, kind: &GroupKind, key: &Key) {
        let ours = json!({ "manager": "tranche", "operation": "Update", "time": timestamp(self.time()) });
        let mut objects = self.outside.objects();
        let Some(mut object) = objects.get(kind, key).cloned() else { return };
        let writes = tranche_api::items(&object["metadata"]["managedFields"]).iter();
        let others = writes.filter(|write| write["manager"] != ours["manager"]);
        object["metadata"]["managedFields"] = others.chain([&ours]).cloned().collect();
        objects.mirror(kind.clone(), key.clone(), Some(object));
    }

    pub(super) fn record_if_gone(&mut self, kind: &GroupKind, key: &Key) {
        if self.outside.objects().get(kind, key).is_none() {
            self.record(TraceEvent::OtherGone { kind: kind.clone(), key: key.clone() });
        }
    }

    fn touch(&mut self, kind: GroupKind, key: Key) {
        if grants::check(&self.watched, Act::ReadHub(&kind, &key.namespace)).is_ok() {
            self.touched.push((kind, key));
        }
    }
}

/// The object with its type. A root policy has its status.
pub(super) fn whole(stored: &Stored) -> Value {
    let (mut object, resource) = (stored.to_json(), stored.object.kind.resource());
    (object["apiVersion"], object["kind"]) = (resource.api_version().into(), resource.kind.as_str().into());
    if let Some(clusters) = stored.compliance() {
        let entries = clusters.iter().sorted().map(
            |(name, compliant)| json!({ "clustername": name, "clusternamespace": name, "compliant": compliance_text(compliant) }),
        );
        object["status"] =
            json!({ "compliant": compliance_text(clusters.iter().all(|(_, is)| is)), "status": entries.collect_vec() });
    }
    object
}
