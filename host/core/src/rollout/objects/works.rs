//! Finds a rollout's ManifestWorks, and the ManifestWorkReplicaSets that they are made from.

use std::sync::Arc;

use itertools::Itertools;
use serde_json::json;
use tranche_api::{
    Key, Kind, Name,
    owned::Owned,
    work::{Template, Work},
};

use super::{names::name_for, owned};
use crate::{
    hub::Topic,
    rollout::{
        context::Context,
        io::{Priority, Write},
    },
    text::stamp,
};

pub fn template<'a>(cx: &mut Context<'a>, name: &Name) -> Option<&'a Arc<Template>> {
    let key = Key::new(cx.cgu.metadata.namespace.clone(), name.clone());
    let template = cx.hub.templates.get(&key);
    cx.watch(Topic::Object(Kind::ManifestWorkReplicaSet, key));
    template
}

pub fn desired_name(cx: &Context, template: &Name) -> Name {
    format!("{}.{template}", cx.cgu.metadata.namespace).into()
}

/// The name of each step's work, which is the same on every cluster.
pub fn names(cx: &mut Context) -> Vec<Name> {
    let desired = cx.state.templates.iter().map(|template| desired_name(cx, template)).collect_vec();
    desired.iter().map(|desired| name_for(cx, "", desired)).collect()
}

/// One of the rollout's works. Someone else's, or one that is on its way out, says nothing of this rollout.
pub fn find<'a>(cx: &Context<'a>, cluster: &Name, name: &Name) -> Option<&'a Work> {
    owned::find(cx, &(Kind::ManifestWork, Key::new(cluster.clone(), name.clone())))?.work.as_deref()
}

/// Makes the changes that a work needs once it exists, if it needs any.
pub fn patch(cx: &mut Context, priority: Priority, key: &Key, object: &Owned) {
    if let Some(mut patch) = object.work.as_ref().and_then(|work| work.patch(stamp(cx.now))) {
        patch["metadata"]["resourceVersion"] = json!(object.version.to_string());
        cx.write(priority, Write::Patch(Kind::ManifestWork, key.clone(), patch));
    }
}
