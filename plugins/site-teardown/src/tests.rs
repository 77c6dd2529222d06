//! Diagnoses of made-up sites. Each was deleted at 01:00, and it is 18:00 unless a test says otherwise.

mod causes;
mod remedies;

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tranche_sdk::hub::Object;

use crate::{
    Time,
    cause::Reason,
    diagnosis::{Diagnosis, diagnose},
    host::{self, FINALIZERS, SECRET_FINALIZER},
    remedies::{Granted, Terms},
    site::{LABEL, NAMESPACE, SECRET, Site, Users},
};

fn at(clock: &str) -> String {
    format!("2030-01-01T{clock}:00Z")
}

fn time(clock: &str) -> Time {
    at(clock).parse().unwrap()
}

/// Applies a JSON merge patch.
fn merge(object: &mut Value, patch: Value) {
    match (object, patch) {
        (Value::Object(object), Value::Object(patch)) => {
            for (key, value) in patch {
                match value {
                    Value::Null => drop(object.remove(&key)),
                    value => merge(object.entry(key).or_insert(Value::Null), value),
                }
            }
        }
        (object, patch) => *object = patch,
    }
}

fn object<T: DeserializeOwned>(kind: &str, mut object: Value, patch: Value) -> Object<T> {
    merge(&mut object["metadata"], json!({ "uid": kind, "resourceVersion": "7", "deletionTimestamp": at("01:00") }));
    merge(&mut object, patch);
    Object { kind: kind.into(), ..serde_json::from_value(object).unwrap() }
}

/// A host that waits for a cleaning, and shows no error.
fn host(patch: Value) -> host::Host {
    let writes = json!([{ "manager": "argocd", "time": at("00:00") }]);
    let host = json!({
        "metadata": { "name": "node", "namespace": "east", "finalizers": [FINALIZERS[1]], "managedFields": writes },
        "spec": { "automatedCleaningMode": "metadata", "bmc": { "credentialsName": "bmc" } },
        "status": {
            "lastUpdated": at("01:00"),
            "provisioning": { "state": "deprovisioning", "ID": "" },
            "operationHistory": { "deprovision": { "start": at("01:00"), "end": null } },
        },
    });
    object(host::KIND, host, patch)
}

struct Case {
    site: Site,
    users: Users,
    terms: Terms,
}

/// A site with that host and its Secret. Every remedy is granted.
fn stuck(host_patch: Value) -> Case {
    let namespace =
        object(NAMESPACE, json!({ "metadata": { "name": "east", "labels": { LABEL: "east" } } }), json!({}));
    let granted = Granted { free_secret: true, stop_cleaning: true, host_finalizers: FINALIZERS.into() };
    let terms = Terms { settings: Default::default(), granted, now: time("18:00") };
    let site = Site { hosts: vec![host(host_patch)], ..Site::new(namespace) };
    Case { site, users: Ok(BTreeMap::new()), terms }.secret("bmc", json!({}))
}

/// The same with only the Secret.
fn hostless() -> Case {
    let mut case = stuck(json!({}));
    case.site.hosts.clear();
    case
}

impl Case {
    fn secret(mut self, name: &str, patch: Value) -> Case {
        let secret = json!({ "metadata": { "name": name, "namespace": "east", "finalizers": [SECRET_FINALIZER] } });
        self.site.secrets.retain(|secret| secret.metadata.name != name);
        self.site.secrets.push(object(SECRET, secret, patch));
        self
    }

    fn conditions(mut self, conditions: &[(&str, &str)]) -> Case {
        let condition =
            |(type_, message): &(&str, &str)| json!({ "type": type_, "status": "True", "message": message });
        let conditions: Vec<_> = conditions.iter().map(condition).collect();
        self.site.namespace.body = serde_json::from_value(json!({ "status": { "conditions": conditions } })).unwrap();
        self
    }

    fn granting(mut self, granted: Granted) -> Case {
        self.terms.granted = granted;
        self
    }

    fn when(mut self, clock: &str) -> Case {
        self.terms.now = time(clock);
        self
    }

    fn diagnosis(&self) -> Diagnosis {
        diagnose(&self.site, &self.users, &self.terms)
    }

    fn message(&self) -> String {
        self.diagnosis().finding(&self.site).message
    }

    /// Each remedy as its object's name and the field or finalizer.
    fn remedies(&self) -> Vec<String> {
        let line = |remedy: tranche_sdk::Remedy| {
            format!("{} {}", remedy.name, format!("{:?}", remedy.fix).split('"').nth(1).unwrap())
        };
        self.diagnosis().remedies.into_iter().map(line).collect()
    }

    #[track_caller]
    fn assert_untouched(&self, reason: Reason, why: &str) {
        assert_eq!((self.diagnosis().reason, self.remedies()), (reason, vec![]), "{}", self.message());
        assert!(self.message().contains(why), "{}", self.message());
    }
}
