//! The objects that play no part in a rollout, but that a plugin may read.

use std::path::PathBuf;

use serde_json::Value;
use tranche_api::{Kind, plugin::GroupKind};

use super::{Input, Place};
use crate::{
    outside::identify,
    text::{count, some},
};

/// An object of another kind. It is kept as text, since most are never read.
pub(super) struct Other {
    pub place: Place,
    /// What notes call it.
    pub noun: String,
    /// Its kind and its JSON, if it is an object that a hub could hold.
    pub object: Option<(GroupKind, String)>,
}

impl Other {
    pub fn new(place: Place, noun: String, value: Value) -> Other {
        Other { place, noun, object: identify(&value).map(|(kind, _)| (kind, with_namespace(value).to_string())) }
    }
}

/// Fills in the namespace of a kind that the host reads. Of others there is no telling whether they have one.
pub(crate) fn with_namespace(mut object: Value) -> Value {
    let is_namespaced =
        |kind: &GroupKind| is_secret_or_config_map(kind) || *kind == Kind::PreCachingConfig.group_kind();
    if identify(&object).is_some_and(|(kind, key)| key.namespace.is_empty() && is_namespaced(&kind)) {
        object["metadata"]["namespace"] = "default".into();
    }
    object
}

/// Whether the host itself may read objects of this kind, for a source or for credentials.
pub(crate) fn is_secret_or_config_map(kind: &GroupKind) -> bool {
    kind.group.is_empty() && ["ConfigMap", "Secret"].contains(&kind.kind.as_str())
}

impl Input {
    /// The whole objects of the kinds that are wanted, but for those in the files `apart`.
    pub(crate) fn objects<'a>(
        &'a self,
        apart: &'a [PathBuf],
        is_wanted: impl Fn(&GroupKind) -> bool + Copy + 'a,
    ) -> impl Iterator<Item = Value> + 'a {
        let manifests = self.manifests.values();
        let manifests = manifests.filter(move |it| identify(&it.value).is_some_and(|(kind, _)| is_wanted(&kind)));
        let manifests = manifests.map(|manifest| manifest.whole());
        let others = self.others_beside(apart).filter_map(|other| other.object.as_ref());
        manifests.chain(others.filter(move |(kind, _)| is_wanted(kind)).filter_map(|(_, json)| json.parse().ok()))
    }

    /// A note that counts the objects which nobody reads, if there are any.
    pub(crate) fn ignored(&self, apart: &[PathBuf], is_read: impl Fn(&GroupKind) -> bool) -> Option<String> {
        let mut kinds = std::collections::BTreeMap::<&str, usize>::new();
        for other in self.others_beside(apart).filter(|other| !other.object.as_ref().is_some_and(|it| is_read(&it.0))) {
            *kinds.entry(&other.noun).or_default() += 1;
        }
        let (objects, each) =
            (count(kinds.values().sum(), "object"), kinds.iter().map(|(kind, n)| format!("{n} {kind}")));
        (!kinds.is_empty()).then(|| format!("ignored {objects} that no rollout reads: {}", some(each)))
    }

    fn others_beside<'a>(&'a self, apart: &'a [PathBuf]) -> impl Iterator<Item = &'a Other> {
        self.others.iter().filter(|other| !apart.iter().any(|path| other.place.is_in(path)))
    }
}
