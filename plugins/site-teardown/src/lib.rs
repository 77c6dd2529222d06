//! Says why a site's namespace stays Terminating and what to do next, and does it where that is granted.
//!
//! Only this module and `survey` call the host. All that follows from what they read is pure.

mod cause;
mod diagnosis;
mod host;
mod remedies;
mod settings;
mod site;
mod survey;
#[cfg(test)]
mod tests;

use chrono::{DateTime, Utc};
use tranche_sdk::{Finding, Grants, Inspect, Inspection, Metadata, Plugin, Point, Result, context, metadata};

use crate::{
    remedies::{Granted, Terms},
    settings::Settings,
    site::{NAMESPACE, SECRET},
    survey::{Reader, TURN},
};

type Time = DateTime<Utc>;

/// The plugin.
pub struct SiteTeardown;

tranche_sdk::export!(SiteTeardown: inspect);

impl Plugin for SiteTeardown {
    fn metadata() -> Metadata {
        let reads = |grants: Grants, kind| grants.hub_reads(kind, &["*"]);
        let grants = [NAMESPACE, host::KIND, SECRET].into_iter().fold(Grants::default().events(), reads);
        metadata!(Point::Inspect).settings_schema(settings::SCHEMA).grants(grants)
    }
}

impl Inspect for SiteTeardown {
    fn inspect() -> Result<Inspection> {
        let now = DateTime::from_timestamp_millis(context::now().unix_millis.try_into()?).ok_or("it is too late")?;
        let terms = Terms { settings: context::settings()?, granted: granted(), now };
        let Settings { site: only, report_early, .. } = &terms.settings;
        let reader = Reader::new();
        let mut namespaces = match only {
            None => reader.terminating()?,
            Some(name) => match reader.namespace(name)? {
                Ok(namespace) => vec![namespace],
                Err(finding) => return Ok(Inspection { findings: vec![finding], remedies: vec![] }),
            },
        };
        if !report_early {
            let early = namespaces.extract_if(.., |namespace| terms.grace_end(namespace).is_some());
            early.filter_map(|namespace| terms.grace_end(&namespace)).min().inspect(|&end| ask_again(end));
        }

        let survey = reader.survey(namespaces, now);
        let mut inspection = Inspection::default();
        if survey.left > 0 {
            let message = format!(
                "Terminating namespaces left for the next pass: {}. Passes take turns, a minute apart. To look at all \
                 in one, raise the Plugin's limits.requests and limits.timeMillis.",
                survey.left
            );
            inspection.findings.push(finding("", "SitesLeft", message));
            ask_again(now + TURN);
        }
        for site in &survey.sites {
            let diagnosis = diagnosis::diagnose(site, &survey.users, &terms);
            inspection.findings.push(diagnosis.finding(site));
            diagnosis.again.inspect(|&at| ask_again(at));
            inspection.remedies.extend(diagnosis.remedies);
        }
        if let (Some(name), true) = (only, survey.strangers > 0) {
            inspection.findings.push(survey::no_site(name));
        }
        Ok(inspection)
    }
}

fn granted() -> Granted {
    let removes = |kind, finalizer| context::is_granted(&Grants::default().remove_finalizer(kind, finalizer));
    Granted {
        free_secret: removes(SECRET, host::SECRET_FINALIZER),
        stop_cleaning: context::is_granted(&Grants::default().set_field(host::KIND, host::CLEANING)),
        host_finalizers: host::FINALIZERS.into_iter().filter(|finalizer| removes(host::KIND, finalizer)).collect(),
    }
}

fn ask_again(at: Time) {
    context::ask_again(tranche_sdk::Time { unix_millis: at.timestamp_millis().try_into().unwrap_or_default() });
}

/// A finding about the namespace of this name, or about them all if that is empty.
fn finding(name: &str, reason: &str, message: String) -> Finding {
    Finding { kind: NAMESPACE.into(), namespace: String::new(), name: name.into(), reason: reason.into(), message }
}
