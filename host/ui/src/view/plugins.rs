//! The Plugins, and their calls that failed.

use std::cmp::Reverse;

use itertools::Itertools;
use serde_json::{Value, json};
use tranche_api::{
    condition::{self, Truth},
    plugin::StoredPlugin,
    plugin_call::PluginCallSpec,
};

use super::context::Context;

/// How many failed calls of each plugin are shown.
const MOST_CALLS: usize = 5;

pub fn view(context: &Context) -> Value {
    let calls =
        context.source.live().and_then(|live| context.or_gap(live.failed_calls(), "Failed calls are not shown"));
    let plugins = context.reading.objects.plugins().map(|it| plugin(it, calls.as_deref().map(Vec::as_slice)));
    json!({ "kind": "plugins", "plugins": plugins.collect_vec() })
}

fn plugin(StoredPlugin { metadata, spec, status, .. }: &StoredPlugin, calls: Option<&[PluginCallSpec]>) -> Value {
    let find = |type_| condition::find(&status.conditions, type_);
    let (health, why) = match (find("Available"), find("Degraded").filter(|it| it.status == Truth::True)) {
        (None, _) => ("not loaded", None),
        (Some(available), degraded) if available.status != Truth::True => ("unavailable", degraded.or(Some(available))),
        (_, Some(degraded)) => ("degraded", Some(degraded)),
        (Some(_), None) => ("available", None),
    };
    let calls = calls.map(|all| {
        let own = all.iter().filter(|call| call.plugin == metadata.name).sorted_by_key(|call| Reverse(call.time));
        let call = |it: &PluginCallSpec| {
            json!({ "at": it.time, "point": it.point, "rollout": it.rollout, "verdict": it.verdict, "message": it.message })
        };
        own.take(MOST_CALLS).map(call).collect_vec()
    });
    json!({
        "name": metadata.name,
        "health": health,
        "message": spec.as_ref().err().or(why.map(|it| &it.message)),
        "version": status.version,
        "digest": status.digest,
        "hookPoints": status.hook_points,
        "isMonitored": spec.as_ref().is_ok_and(|spec| spec.monitor),
        "grants": spec.as_ref().ok().map(|spec| &spec.grants),
        "calls": calls,
    })
}
