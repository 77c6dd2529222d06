//! Made-up sites, and the tests that judge them.

mod gates;
mod policies;
mod reports;
mod verdicts;

use serde_json::{Value, from_value, json};

use crate::{
    health::Health,
    minute::Minute,
    objects::{ClusterOperator, Release},
    settings::Settings,
    verdict::Sight,
};

const OLD: &str = "4.15.9";
const NEW: &str = "4.16.3";

/// Ten hours into 1970.
const NOW: Minute = Minute(600);

fn ago(minutes: u64) -> String {
    format!("1970-01-01T{:02}:{:02}:00Z", (NOW.0 - minutes) / 60, (NOW.0 - minutes) % 60)
}

/// An object, built up by its conditions.
#[derive(Clone)]
struct Object(Value);

impl Object {
    /// Sets a condition, given as `Type=Status` or `Type=Status Reason`, that has held for so long.
    fn with(mut self, condition: &str, minutes: u64, message: &str) -> Object {
        let (condition, reason) = condition.split_once(' ').unwrap_or((condition, ""));
        let (type_, status) = condition.split_once('=').expect("Type=Status");
        let conditions = self.0["status"]["conditions"].as_array_mut().expect("a list");
        conditions.retain(|condition| condition["type"] != type_);
        let since = ago(minutes);
        conditions.push(json!({ "type": type_, "status": status, "reason": reason, "message": message, "lastTransitionTime": since }));
        self
    }

    fn set(mut self, pointer: &str, value: Value) -> Object {
        *self.0.pointer_mut(pointer).expect("a field") = value;
        self
    }
}

fn cluster_version(state: &str, version: &str, minutes: u64) -> Object {
    let update =
        json!({ "state": state, "version": version, "image": "mirror/release@sha256:1", "startedTime": ago(minutes) });
    let object = Object(json!({
        "apiVersion": "config.openshift.io/v1",
        "metadata": { "generation": 2 },
        "spec": { "desiredUpdate": { "version": version } },
        "status": { "observedGeneration": 2, "history": [update], "conditions": [] },
    }));
    object.with("Available=True", 600, "").with("Failing=False", 600, "")
}

fn at(version: &str) -> Object {
    cluster_version("Completed", version, 500).with("Progressing=False", 400, &format!("Cluster version is {version}"))
}

fn updating(minutes: u64, waiting_on: &str) -> Object {
    let message = format!("Working towards {NEW}: 700 of 890 done (78% complete), waiting on {waiting_on}");
    cluster_version("Partial", NEW, minutes).with("Progressing=True ClusterOperatorUpdating", minutes, &message)
}

fn operator(version: &str) -> Object {
    let status = json!({ "versions": [{ "name": "operator", "version": version }], "conditions": [] });
    let object = Object(json!({ "apiVersion": "config.openshift.io/v1", "status": status }));
    object.with("Available=True", 600, "").with("Degraded=False", 600, "").with("Progressing=False", 600, "")
}

fn working(minutes: u64) -> Object {
    operator(OLD).with("Progressing=True", minutes, "")
}

fn sight<'a>(version: Object, operators: &[(&str, Object)], settings: &'a Settings) -> Sight<'a> {
    let status = |object: &Object| from_value::<ClusterOperator>(object.0.clone()).expect("an operator").status;
    let operators = operators.iter().map(|(name, object)| ((*name).into(), status(object))).collect();
    Sight { version: from_value(version.0).expect("a ClusterVersion"), operators, awaited: vec![], settings, now: NOW }
}

fn release(version: &str) -> Release {
    Release { version: version.into(), image: String::new() }
}

/// The health of a site whose target is [`NEW`].
fn health(version: Object, operators: &[(&str, Object)]) -> Health {
    sight(version, operators, &Settings::default()).health().against(|| Ok(release(NEW)))
}
