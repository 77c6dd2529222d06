//! The settings as they are written. The host has checked them against the schema.

use serde::Deserialize;
use serde_json::{Map, Value};

pub const SCHEMA: &str = include_str!("settings.json");

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Settings {
    pub params: Map<String, Value>,
    pub variables: Vec<Entry>,
    pub select: Vec<Entry>,
    pub order: Vec<Entry>,
    pub rollout_gate: Vec<Entry>,
    pub batch_gate: Vec<Entry>,
    pub cluster_gate: Vec<Entry>,
    pub flight_gate: Vec<Entry>,
    pub completion_gate: Vec<Entry>,
    pub conditions: Vec<Entry>,
    pub poll_seconds: Option<u64>,
}

/// An entry of any of the lists. The schema says which fields each list takes.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Entry {
    /// A variable's name, or a condition's type.
    #[serde(alias = "type")]
    pub name: String,
    pub expression: String,
    pub message: Option<String>,
    pub message_expression: Option<String>,
    pub otherwise: Otherwise,
    pub descending: bool,
}

/// What a gate does when a rule is false.
#[derive(Clone, Copy, Default, Deserialize)]
pub enum Otherwise {
    #[default]
    Wait,
    Refuse,
}

/// One of the settings that hold rules.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum List {
    Select,
    Order,
    RolloutGate,
    BatchGate,
    ClusterGate,
    FlightGate,
    CompletionGate,
    Conditions,
}

impl List {
    pub const ALL: [List; 8] = [
        List::Select,
        List::Order,
        List::RolloutGate,
        List::BatchGate,
        List::ClusterGate,
        List::FlightGate,
        List::CompletionGate,
        List::Conditions,
    ];

    pub fn name(self) -> &'static str {
        match self {
            List::Select => "select",
            List::Order => "order",
            List::RolloutGate => "rolloutGate",
            List::BatchGate => "batchGate",
            List::ClusterGate => "clusterGate",
            List::FlightGate => "flightGate",
            List::CompletionGate => "completionGate",
            List::Conditions => "conditions",
        }
    }

    /// The names that its expressions cannot use.
    pub fn lacks(self) -> &'static [&'static str] {
        match self {
            // Views are only of planned sites. Progress follows from the selection, which could then never settle.
            List::Select | List::Order => &["spoke", "progress"],
            List::RolloutGate | List::BatchGate | List::Conditions => &["site", "spoke"],
            List::ClusterGate | List::FlightGate | List::CompletionGate => &[],
        }
    }
}

impl Settings {
    pub fn entries(&self, list: List) -> &[Entry] {
        match list {
            List::Select => &self.select,
            List::Order => &self.order,
            List::RolloutGate => &self.rollout_gate,
            List::BatchGate => &self.batch_gate,
            List::ClusterGate => &self.cluster_gate,
            List::FlightGate => &self.flight_gate,
            List::CompletionGate => &self.completion_gate,
            List::Conditions => &self.conditions,
        }
    }
}
