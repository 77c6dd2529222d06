//! JSON merge patches (RFC 7386) of statuses. Each names the `resourceVersion` that it was made from.

use serde_json::{Map, Value, json};

/// The patch that turns one status into another; `None` if they are the same.
pub(crate) fn between_statuses(version: &str, old: &Value, new: Value) -> Option<Value> {
    Some(of_status(version, difference(old, new)?))
}

pub(crate) fn of_status(version: &str, change: Value) -> Value {
    let mut patch = json!({ "metadata": { "resourceVersion": version } });
    patch["status"] = change;
    patch
}

/// The patch from `old` to `new`; `None` if they are the same.
pub(crate) fn difference(old: &Value, new: Value) -> Option<Value> {
    match (old, new) {
        (Value::Object(old), Value::Object(new)) => {
            let removed = old.keys().filter(|key| !new.contains_key(*key));
            let mut patch: Map<String, Value> = removed.map(|key| (key.clone(), Value::Null)).collect();
            patch.extend(new.into_iter().filter_map(|(key, new)| {
                let change = difference(old.get(&key).unwrap_or(&Value::Null), new)?;
                Some((key, change))
            }));
            (!patch.is_empty()).then_some(Value::Object(patch))
        }
        (old, new) => (*old != new).then_some(new),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_patch_holds_only_what_differs() {
        let old = json!({ "same": [1], "list": [1], "gone": 1, "map": { "same": 1, "gone": 2 } });
        let new = json!({ "same": [1], "list": [1, 2], "map": { "same": 1 }, "empty": {} });
        let patch = json!({ "list": [1, 2], "gone": null, "map": { "gone": null }, "empty": {} });
        assert_eq!(difference(&old, new), Some(patch));
        assert_eq!(difference(&old, old.clone()), None);
    }
}
