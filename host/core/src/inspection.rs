//! What counts of an inspect hook's answer.

use serde_json::{Value, json};
use tranche_api::{Time, labels, plugin::Finding};

use crate::{
    answers::{check_notices, check_word},
    grants::{self, Act},
    hook::{Answer, Failure, Fix, Notice, Remedy, Returned},
    plugin::CallConfig,
    text::{clip, stamp},
};

/// The most findings that are kept on a Plugin.
const MAX_FINDINGS: usize = 100;
/// The longest message of a finding.
const MAX_MESSAGE: usize = 2048;
/// The most remedies from one inspection. The next one may ask for more.
const MAX_REMEDIES: usize = 16;

/// An inspection that keeps to the plugin's grants and limits.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Inspection {
    /// The findings to keep.
    pub findings: Vec<Finding>,
    /// How many more there were.
    pub omitted: u32,
    /// The changes to make.
    pub remedies: Vec<Remedy>,
    /// The Events to record.
    pub notices: Vec<Notice>,
}

/// Holds an inspect hook's answer against its grants and limits. `before` are the findings that are kept now.
pub fn check_call(
    config: &CallConfig,
    returned: Returned,
    before: &[Finding],
    now: Time,
) -> Result<Inspection, Failure> {
    let (Answer::Inspect(mut findings, mut remedies), true) = (returned.answer?, returned.effects.is_empty()) else {
        return Err(Failure::Invalid("it does not fit the question".into()));
    };
    let mut notices = returned.notices;
    check_notices(config, &notices, 0)?;
    for remedy in &remedies {
        grants::check(&config.grants, Act::Remedy(remedy))?;
        let is_named = labels::is_subdomain(&remedy.key.name)
            && (remedy.key.namespace.is_empty() || labels::is_subdomain(&remedy.key.namespace));
        if !is_named || remedy.uid.is_empty() || remedy.resource_version.is_empty() {
            return Err(Failure::Invalid("a remedy must give its object's name, uid and resourceVersion".into()));
        }
    }
    remedies.truncate(MAX_REMEDIES);

    let omitted = findings.len().saturating_sub(MAX_FINDINGS) as u32;
    findings.truncate(MAX_FINDINGS);
    for finding in &mut findings {
        check_word(&finding.reason)?;
        let Finding { kind, namespace, name, reason, message, since } = finding;
        if [&kind.group, &kind.kind, &*namespace, &*name].iter().any(|part| part.len() > 253) {
            return Err(Failure::Invalid("a finding names an object that cannot exist".into()));
        }
        *message = clip(std::mem::take(message), MAX_MESSAGE);
        let known = before
            .iter()
            .find(|old| (&old.kind, &old.namespace, &old.name, &old.reason) == (kind, namespace, name, reason));
        *since = known.and_then(|old| old.since).or(Some(stamp(now)));
        if known.is_none() && config.grants.events {
            notices.push(Notice { warning: true, reason: reason.clone(), note: message.clone(), cluster: None });
        }
    }
    if config.monitor {
        notices = Notice::monitored(remedies.drain(..).map(|remedy| remedy.describe()), &returned.withheld, &notices);
    }
    Ok(Inspection { findings, omitted, remedies, notices })
}

impl Remedy {
    /// What it does and why, in words that read on from "to".
    pub fn describe(&self) -> String {
        let change = match &self.fix {
            Fix::Set(field, value) => format!("set {field} to {value} on"),
            Fix::RemoveFinalizer(name, _) => format!("remove the finalizer {name} from"),
        };
        format!("{change} {} {}: {}", self.kind, self.key, self.why)
    }

    /// The JSON patch (RFC 6902) that makes the change, and fails if the object is not the one that was read.
    pub fn patch(&self) -> Value {
        let test = |path: &str, value: &str| json!({ "op": "test", "path": path, "value": value });
        let mut patch =
            vec![test("/metadata/uid", &self.uid), test("/metadata/resourceVersion", &self.resource_version)];
        match &self.fix {
            Fix::Set(field, value) => patch.push(json!({ "op": "add", "path": field, "value": value })),
            Fix::RemoveFinalizer(name, place) => {
                let path = format!("/metadata/finalizers/{place}");
                patch.extend([test(&path, name), json!({ "op": "remove", "path": path })]);
            }
        }
        Value::Array(patch)
    }
}
