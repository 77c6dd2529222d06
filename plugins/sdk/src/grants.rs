//! What a plugin asks to be allowed.

use std::collections::BTreeMap;

use serde_json::{Value, json};

/// What a plugin asks to be allowed, as in a Plugin's `spec.grants`. A kind is written `Kind` or `Kind.group`.
///
/// Only what is asked for is sent, so a host need not know the grants that a plugin does without.
#[derive(Clone, Debug, Default)]
pub struct Grants(BTreeMap<&'static str, Value>);

impl Grants {
    /// To change the labels whose keys start with `prefix`.
    pub fn labels(self, prefix: &str) -> Self {
        self.add("labels", prefix.into())
    }

    /// To change the annotations whose keys start with `prefix`.
    pub fn annotations(self, prefix: &str) -> Self {
        self.add("annotations", prefix.into())
    }

    /// To add clusters to a selection.
    pub fn add_clusters(self) -> Self {
        self.flag("addClusters")
    }

    /// To look up every managed cluster, and not only those of the rollout.
    pub fn fleet(self) -> Self {
        self.flag("fleet")
    }

    /// To put conditions on a rollout.
    pub fn conditions(self) -> Self {
        self.flag("conditions")
    }

    /// To record Events.
    pub fn events(self) -> Self {
        self.flag("events")
    }

    /// To read hub objects of a kind in these namespaces. `*` is all of them; none leaves the choice to the Plugin.
    pub fn hub_reads(self, kind: &str, namespaces: &[&str]) -> Self {
        self.add("hubReads", of_kind(kind, json!({ "namespaces": namespaces })))
    }

    /// To read objects of a kind on the rollout's clusters.
    pub fn spoke_reads(self, kind: &str) -> Self {
        self.add("spokeReads", of_kind(kind, json!({})))
    }

    /// To have objects of a kind made on the hub, in these namespaces. They are given as in [`Grants::hub_reads`].
    pub fn hub_objects(self, kind: &str, namespaces: &[&str]) -> Self {
        self.add("hubObjects", of_kind(kind, json!({ "namespaces": namespaces })))
    }

    /// The same on the rollout's clusters.
    pub fn spoke_objects(self, kind: &str, namespaces: &[&str]) -> Self {
        self.add("spokeObjects", of_kind(kind, json!({ "namespaces": namespaces })))
    }

    /// To send requests with these methods to an endpoint.
    pub fn http(self, endpoint: &str, methods: &[&str]) -> Self {
        self.add("http", json!({ "name": endpoint, "methods": methods }))
    }

    /// To set a field, given as a JSON pointer under `/spec`, in a remedy.
    pub fn set_field(self, kind: &str, field: &str) -> Self {
        self.add("remedies", of_kind(kind, json!({ "fields": [field] })))
    }

    /// To remove a finalizer in a remedy.
    pub fn remove_finalizer(self, kind: &str, finalizer: &str) -> Self {
        self.add("remedies", of_kind(kind, json!({ "finalizers": [finalizer] })))
    }

    pub(crate) fn json(&self) -> String {
        serde_json::to_string(&self.0).expect("JSON values always serialise")
    }

    fn flag(mut self, grant: &'static str) -> Self {
        self.0.insert(grant, true.into());
        self
    }

    fn add(mut self, grant: &'static str, item: Value) -> Self {
        if let Value::Array(items) = self.0.entry(grant).or_insert(json!([])) {
            items.push(item);
        }
        self
    }
}

fn of_kind(kind: &str, mut grant: Value) -> Value {
    let (kind, group) = kind.split_once('.').unwrap_or((kind, ""));
    (grant["group"], grant["kind"]) = (group.into(), kind.into());
    grant
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn grants_take_the_shape_of_a_plugins_spec() {
        let grants = Grants::default().events().labels("a/").labels("b/").hub_reads("BareMetalHost.metal3.io", &["*"]);
        let hosts = json!({ "group": "metal3.io", "kind": "BareMetalHost", "namespaces": ["*"] });
        assert_eq!(grants.json(), json!({ "events": true, "labels": ["a/", "b/"], "hubReads": [hosts] }).to_string());
    }
}
