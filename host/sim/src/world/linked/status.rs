//! The status that a work agent writes to a ManifestWork: its conditions, and the feedback of each manifest.

use std::collections::HashMap;

use jsonpath_rust::{
    parser::{model::JpQuery, parse_json_path},
    query::js_path_process,
};
use serde_json::{Value, json};
use tranche_api::{Key, Kind, items};

use crate::world::{
    Hub,
    stored::{Stored, parse},
    timestamp,
    works::{feedback, truth},
};

/// What came of applying a manifest.
pub struct Applied {
    /// Its object, if the hub serves that kind.
    pub object: Option<(Kind, Key)>,
    pub failure: Option<String>,
}

/// Keeps the JSON paths that it has parsed.
#[derive(Default)]
pub struct StatusWriter {
    paths: HashMap<String, Option<JpQuery>>,
}

impl StatusWriter {
    /// The status of a work, of which this generation and spec have been applied to `hub`.
    pub fn status(&mut self, work: &Stored, generation: i64, spec: &Value, applied: &[Applied], hub: &Hub) -> Value {
        let (old, now) = (parse(work.status()), timestamp(hub.time()));
        let stored = |it: &Applied| it.object.as_ref().and_then(|(kind, key)| hub.server.get(*kind, key));
        let mut manifests = vec![];
        for (ordinal, manifest) in applied.iter().enumerate() {
            let (old, object) = (&old["resourceStatus"]["manifests"][ordinal], stored(manifest));
            let condition = |type_, holds, words| condition(old, type_, holds, words, &now);
            let failure = manifest.failure.as_ref().map(|cause| format!("Failed to apply manifest: {cause}"));
            let conditions = [
                match &failure {
                    None => condition("Applied", true, ["AppliedManifestComplete", "Apply manifest complete"]),
                    Some(message) => condition("Applied", false, ["AppliedManifestFailed", message]),
                },
                match object {
                    Some(_) => condition("Available", true, ["ResourceAvailable", "Resource is available"]),
                    None => condition("Available", false, ["ResourceNotAvailable", "Resource is not available"]),
                },
            ];
            let meta = resource_meta(ordinal, manifest);
            let values = object.map(|object| self.values(spec, &meta, object)).filter(|values| !values.is_empty());
            let feedback = values.map_or(json!({}), |values| json!({ "values": values }));
            manifests.push(json!({ "resourceMeta": meta, "conditions": conditions, "statusFeedback": feedback }));
        }
        let condition = |type_, holds, words| condition(&old, type_, holds, words, &now);
        let mut conditions = [
            match applied.iter().all(|it| it.failure.is_none()) {
                true => condition("Applied", true, ["AppliedManifestWorkComplete", "Apply manifest work complete"]),
                false => condition("Applied", false, ["AppliedManifestWorkFailed", "Failed to apply manifest work"]),
            },
            match applied.iter().all(|it| stored(it).is_some()) {
                true => condition("Available", true, ["ResourcesAvailable", "All resources are available"]),
                false => condition("Available", false, ["ResourcesNotAvailable", "Not all resources are available"]),
            },
        ];
        conditions.iter_mut().for_each(|condition| condition["observedGeneration"] = generation.into());
        json!({ "conditions": conditions, "resourceStatus": { "manifests": manifests } })
    }

    /// What the `JSONPaths` rules for an object find in it. A path that finds no single scalar gives nothing.
    fn values(&mut self, spec: &Value, meta: &Value, object: &Stored) -> Vec<Value> {
        let is_for_it = |config: &&Value| {
            let field = |of: &Value, field| of[field].as_str().unwrap_or_default().to_owned();
            let fields = ["group", "resource", "namespace", "name"];
            fields.map(|it| field(&config["resourceIdentifier"], it)) == fields.map(|it| field(meta, it))
        };
        let rules = items(&spec["manifestConfigs"]).iter().filter(is_for_it).flat_map(|it| items(&it["feedbackRules"]));
        let paths = rules.filter(|rule| rule["type"] == "JSONPaths").flat_map(|rule| items(&rule["jsonPaths"]));
        let value = |given: &Value| {
            let path = given["path"].as_str()?;
            let query = self.paths.entry(path.into()).or_insert_with(|| parse_json_path(&format!("${path}")).ok());
            let mut found = js_path_process(query.as_ref()?, object.as_json()).ok()?;
            let value = found.pop().filter(|_| found.is_empty())?.val();
            (value.is_i64() || value.is_string() || value.is_boolean()).then(|| feedback(&given["name"], value.clone()))
        };
        paths.filter_map(value).collect()
    }
}

fn resource_meta(ordinal: usize, manifest: &Applied) -> Value {
    let Some((kind, Key { namespace, name })) = &manifest.object else { return json!({ "ordinal": ordinal }) };
    let resource = kind.resource();
    json!({
        "ordinal": ordinal, "group": resource.group, "version": resource.version, "kind": resource.kind,
        "resource": resource.plural, "namespace": namespace, "name": name,
    })
}

/// A condition, which keeps the time that it has in `old` while its status is the same.
fn condition(old: &Value, type_: &str, holds: bool, [reason, message]: [&str; 2], now: &Value) -> Value {
    let same = items(&old["conditions"]).iter().find(|it| it["type"] == type_ && it["status"] == truth(holds));
    let since = same.map_or(now, |it| &it["lastTransitionTime"]);
    json!({ "type": type_, "status": truth(holds), "reason": reason, "message": message, "lastTransitionTime": since })
}
