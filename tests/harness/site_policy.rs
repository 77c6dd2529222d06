//! One policy on one site: what the site really holds, and the status that it writes to the child policy.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use chrono::{SubsecRound, Utc};
use serde_json::{Value, json};

/// A policy's `policy-templates`, which a whole fleet shares.
pub type Templates = Arc<Vec<Value>>;

/// How many entries of a template's history a status keeps.
const HISTORY: usize = 10;

/// A site's copy of a policy.
pub struct SitePolicy {
    /// The child's name.
    name: String,
    templates: Templates,
    enforced: bool,
    /// The templates that the site meets, whatever the hub says.
    held: Templates,
    /// The templates whose spec has changed since they last answered, by name.
    changed: BTreeSet<String>,
    /// For each template, the newest entry first.
    histories: BTreeMap<String, Vec<Value>>,
}

impl SitePolicy {
    /// A policy that the site does not meet, and has yet to answer.
    pub fn new(name: String, templates: Templates) -> SitePolicy {
        let (held, changed, histories) = Default::default();
        SitePolicy { name, templates, enforced: false, held, changed, histories }
    }

    /// Takes in the child's spec. An edit changes only the templates that differ, and a switch all but `InformOnly` ones.
    pub fn observe(&mut self, templates: &Templates, enforced: bool) {
        let is_switched = |template: &Value| {
            enforced != self.enforced && template["objectDefinition"]["spec"]["remediationAction"] != "InformOnly"
        };
        let changed = templates.iter().filter(|it| is_switched(it) || !self.templates.contains(it));
        self.changed.extend(changed.map(name_of));
        (self.templates, self.enforced) = (templates.clone(), enforced);
    }

    pub fn is_enforced(&self) -> bool {
        self.enforced
    }

    /// Makes the site meet the text that it has, or nothing.
    pub fn set_met(&mut self, is_met: bool) {
        self.held = if is_met { self.templates.clone() } else { Templates::default() };
    }

    /// Whether the site meets this text.
    pub fn holds(&self, templates: &Templates) -> bool {
        Arc::ptr_eq(&self.held, templates) || templates.iter().all(|template| self.held.contains(template))
    }

    /// Evaluates the templates, and gives the child's new status if one has changed or has another verdict.
    pub fn evaluate(&mut self) -> Option<Value> {
        let (now, mut has_news) = (Utc::now(), false);
        let details = self.templates.iter().map(|template| {
            let (name, verdict) = (name_of(template), verdict(self.held.contains(template)));
            let message = format!("{verdict}; the site has compared its objects");
            let history = self.histories.entry(name.clone()).or_default();
            if self.changed.remove(&name) || history.first().is_none_or(|latest| latest["message"] != message) {
                let event = format!("{}.{:x}", self.name, now.timestamp_nanos_opt().unwrap());
                let entry = json!({ "eventName": event, "lastTimestamp": now.trunc_subsecs(0), "message": message });
                history.insert(0, entry);
                history.truncate(HISTORY);
                has_news = true;
            }
            json!({ "templateMeta": { "name": name }, "compliant": verdict, "history": history })
        });
        let details: Vec<Value> = details.collect();
        has_news.then(|| json!({ "compliant": verdict(self.holds(&self.templates)), "details": details }))
    }
}

/// The patch by which the propagator gives a child its text and its action.
pub fn spec_patch(templates: &Templates, enforced: bool) -> Value {
    let action = if enforced { "enforce" } else { "inform" };
    json!({ "spec": { "remediationAction": action, "policy-templates": templates } })
}

/// A root policy's status, from whether each site's child says that it is compliant.
pub fn root_status<'a>(sites: impl IntoIterator<Item = (&'a String, bool)>) -> Value {
    let entry = |(site, is)| json!({ "clustername": site, "clusternamespace": site, "compliant": verdict(is) });
    json!({ "status": sites.into_iter().map(entry).collect::<Vec<_>>() })
}

fn verdict(compliant: bool) -> &'static str {
    if compliant { "Compliant" } else { "NonCompliant" }
}

fn name_of(template: &Value) -> String {
    template["objectDefinition"]["metadata"]["name"].as_str().unwrap().into()
}
