//! The settings, which the host has checked against [`SCHEMA`].

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::{hold::Start, notify::EventType};

pub const SCHEMA: &str = include_str!("settings.json");

#[derive(Debug, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Settings {
    /// `None` is every event.
    pub notify: Option<Vec<EventType>>,
    pub hold: Vec<Start>,
    pub on_failure: OnFailure,
    pub retry_seconds: u64,
    pub poll_seconds: u64,
    pub timeout_seconds: u64,
    pub data: Map<String, Value>,
}

#[derive(Debug, PartialEq, Deserialize)]
pub enum OnFailure {
    Continue,
    Wait,
}

impl Default for Settings {
    fn default() -> Self {
        Settings {
            notify: None,
            hold: Vec::new(),
            on_failure: OnFailure::Continue,
            // The last clusters' closes and the rollout's must both give up within the 30 seconds that an ending waits.
            retry_seconds: 10,
            poll_seconds: 30,
            timeout_seconds: 3,
            data: Map::new(),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn properties() -> Map<String, Value> {
        serde_json::from_str::<Value>(SCHEMA).unwrap()["properties"].as_object().unwrap().clone()
    }

    #[test]
    fn the_schema_states_the_real_defaults() {
        let stated = properties().into_iter().map(|(name, property)| (name, property["default"].clone())).collect();
        assert_eq!(serde_json::from_value::<Settings>(Value::Object(stated)).unwrap(), Settings::default());
    }

    #[test]
    fn every_name_in_the_schema_can_be_read() {
        let names = |setting: &str| properties()[setting]["items"]["enum"].clone();
        let all = json!({ "notify": names("notify"), "hold": names("hold"), "onFailure": "Wait" });
        let settings: Settings = serde_json::from_value(all).unwrap();
        assert_eq!((settings.notify.unwrap().len(), settings.hold.len()), (8, 3));
    }
}
