//! Calls one plugin's inspect hook: when the plugin has loaded, when something that it read changes, and at the time
//! that it asks for. One call is in flight at a time.

use chrono::TimeDelta;
use tranche_api::{Name, Time, plugin::StoredPlugin};
use tranche_core::{
    hook::{Failure, Notice, Point, Question, Read, Remedy, Returned},
    hub::Hub,
    inspection::{self, Inspection},
    plugin::{CallConfig, User},
    rollout::Event,
};

use crate::{
    backoff::Backoff,
    calls::new_call,
    client::NoticeFilter,
    context::Context,
    io::{RequestError, Ticket},
    queue::Task,
};

/// The least time between two inspections by one plugin, each of which may list whole kinds.
const MIN_INTERVAL: TimeDelta = TimeDelta::seconds(5);
/// How soon an inspection follows a remedy that failed.
const REMEDY_RETRY: TimeDelta = TimeDelta::seconds(30);

#[derive(Default)]
pub(super) struct Inspector {
    /// The last inspection that counted.
    pub last: Option<Inspection>,
    /// The latest call, and how it was made.
    call: Option<(Ticket, CallConfig)>,
    /// What that call read; `None` while it is in flight.
    reads: Option<Vec<Read>>,
    /// When to inspect even if nothing has changed.
    pub requeue_at: Option<Time>,
    pub not_before: Option<Time>,
    failures: u32,
    notices: NoticeFilter,
}

/// How to call a plugin's inspect hook, if it has one and is in service.
pub(super) fn config(hub: &Hub, name: &Name) -> Option<CallConfig> {
    hub.call_config(name, User::default()).ok().filter(|config| config.wants(Point::Inspect))
}

impl Inspector {
    pub fn reconcile(&mut self, cx: &mut Context, name: &Name, config: CallConfig) {
        let due = match (&self.call, &self.reads) {
            (Some(_), None) => None,
            (Some((call, before)), Some(reads)) if *before == config && !cx.calls.changed_since(*call, reads) => {
                self.requeue_at
            }
            _ => Some(cx.now),
        };
        let due = due.map(|due| self.not_before.map_or(due, |limit| due.max(limit)));
        if due.is_some_and(|due| cx.is_due_or_requeue(&Task::Plugin(name.clone()), due)) {
            let call = new_call(cx.now, &cx.cache.hub, name, &config, Question::Inspect);
            (self.call, self.reads) = (Some((cx.calls.start(&mut cx.out, call), config)), None);
        }
    }

    /// Returns the remedies to apply or why the call failed; `None` if this was not its latest call.
    pub fn returned(
        &mut self,
        cx: &mut Context,
        plugin: &StoredPlugin,
        ticket: Ticket,
        mut returned: Returned,
    ) -> Option<Result<&[Remedy], Failure>> {
        let (name, (_, config)) = (&plugin.metadata.name, self.call.as_ref().filter(|(call, _)| *call == ticket)?);
        (self.reads, self.requeue_at) = (Some(std::mem::take(&mut returned.reads)), returned.ask_again);
        let before = self.last.as_ref().map_or(&plugin.status.findings, |last| &last.findings);
        let judged = inspection::check_call(config, returned, before, cx.now);
        self.failures = if judged.is_ok() { 0 } else { self.failures + 1 };
        self.not_before = Some(cx.now + MIN_INTERVAL.max(Backoff::PLUGIN.after(self.failures, name)));
        let mut inspection = match judged {
            Ok(inspection) => inspection,
            Err(failure) => {
                tracing::warn!(plugin = %name, "the plugin {failure}");
                self.requeue_at = Some(cx.now);
                return Some(Err(failure));
            }
        };
        // One edit may grant a remedy and narrow the settings. The grant counts at once, and the settings do not.
        if cx.cache.hub.plugins.get(name).is_some_and(|installed| installed.has_outgrown(config)) {
            inspection.remedies.clear();
        }
        cx.record(&plugin.metadata, self.notices.new_events(name, inspection.notices.clone()));
        if inspection.remedies.is_empty() {
            set_forbidden(cx, name, None);
        }
        Some(Ok(&self.last.insert(inspection).remedies))
    }

    /// Records every act. One that failed is left to the next inspection, which reads the object afresh.
    pub fn remedy_answered(
        &mut self,
        cx: &mut Context,
        plugin: &StoredPlugin,
        remedy: &Remedy,
        error: Option<&RequestError>,
    ) {
        let name = &plugin.metadata.name;
        let notice =
            |reason: &str, note| Notice { warning: error.is_some(), reason: reason.into(), note, cluster: None };
        let Some(error) = error else {
            let applied = notice("RemedyApplied", format!("acted to {}", remedy.describe()));
            return cx.record(&plugin.metadata, vec![Event::notice(name, applied)]);
        };
        let failed = notice("RemedyFailed", format!("could not {} ({error})", remedy.describe()));
        cx.record(&plugin.metadata, self.notices.new_events(name, vec![failed]));
        self.requeue_at = Some(cx.now + REMEDY_RETRY);
        set_forbidden(cx, name, (error.code == Some(403)).then(|| error.message.clone()));
    }
}

/// Notes why the hub forbids one of a plugin's remedies, or that it no longer does.
fn set_forbidden(cx: &mut Context, name: &Name, cause: Option<String>) {
    if let Some(installed) = cx.cache.hub.plugins.get_mut(name) {
        // The first cause stays, so that each further object causes no write.
        installed.forbidden = cause.map(|cause| installed.forbidden.take().unwrap_or(cause));
    }
    cx.enqueue(Task::Plugin(name.clone()));
}
