//! Keeps a cluster from starting while it has a label.

use tranche_sdk::{Decision, Gate, Metadata, Plugin, Point, Result, Subject, clusters, context, metadata};

const SETTINGS_SCHEMA: &str = r#"{
    "type": "object",
    "required": ["label"],
    "properties": { "label": { "type": "string", "description": "The key of the label that holds a cluster" } },
    "additionalProperties": false
}"#;

#[derive(serde::Deserialize)]
struct Settings {
    label: String,
}

pub struct Hold;

impl Plugin for Hold {
    fn metadata() -> Metadata {
        metadata!(Point::ClusterGate).settings_schema(SETTINGS_SCHEMA)
    }
}

impl Gate for Hold {
    fn check(_: Point, subjects: &[Subject]) -> Result<Vec<Decision>> {
        let Settings { label } = context::settings()?;
        let decide = |subject: &Subject| {
            // The host notes this lookup, and asks again when the cluster changes.
            let found = clusters::get(subject.cluster.as_slice());
            match found.first().and_then(|cluster| cluster.label(&label)) {
                Some(why) => Decision::wait(format!("held for {why}")),
                None => Decision::allow(),
            }
        };
        Ok(subjects.iter().map(decide).collect())
    }
}

tranche_sdk::export!(Hold: gate);
