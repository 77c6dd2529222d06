//! Runs inspect hooks: when a plugin has loaded, when something that it read changes, and when it asks to be.

use chrono::TimeDelta;
use tranche_api::{Key, Name, Time, plugin::GroupKind};
use tranche_core::{
    hook::{Call, Notice, Point, Question, Read, Remedy, Returned},
    hub::Topic,
    inspection::{self, Inspection},
    plugin::{CallConfig, User},
};

use crate::{
    Engine, RequestError, Ticket, Work,
    agenda::Task,
    backoff::Backoff,
    outbox::{Flight, Told},
};

/// The least time between two inspections by one plugin, each of which may list whole kinds.
const REST: TimeDelta = TimeDelta::seconds(5);

#[derive(Default)]
pub(crate) struct Inspector {
    /// The last inspection that counted.
    pub last: Option<Inspection>,
    /// The latest call, and the terms that it was made on.
    call: Option<(Ticket, CallConfig)>,
    /// What that call read; `None` while it is out.
    reads: Option<Vec<Read>>,
    again: Option<Time>,
    rested_at: Option<Time>,
    failures: u32,
    told: Told,
}

impl Inspector {
    pub fn rewind(&mut self, now: Time) {
        (self.rested_at, self.again) = (None, self.again.min(Some(now)));
    }
}

impl Engine {
    pub(crate) fn inspect(&mut self, now: Time, name: &Name) {
        let terms = self.cache.hub.plugins.get(name).and_then(|installed| installed.call_config(User::default()).ok());
        let Some(terms) = terms.filter(|terms| terms.wants(Point::Inspect)) else { return };
        let inspector = self.inspectors.entry(name.clone()).or_default();
        let due = match (&inspector.call, &inspector.reads) {
            (Some(_), None) => None,
            (Some((call, before)), Some(reads)) if *before == terms && !self.calls.changed_since(*call, reads) => {
                inspector.again
            }
            _ => Some(now),
        };
        let Some(due) = due.map(|due| inspector.rested_at.map_or(due, |rested| due.max(rested))) else { return };
        if !self.has_come(now, due, name) {
            return;
        }
        let call = Call { now, question: Question::Inspect, ..self.plain_call(name, &terms) };
        let ticket = self.start_call(call, None);
        let inspector = self.inspectors.entry(name.clone()).or_default();
        (inspector.call, inspector.reads) = (Some((ticket, terms)), None);
    }

    pub(crate) fn inspected(&mut self, now: Time, name: Name, ticket: Ticket, mut returned: Returned) {
        // An edit of the Plugin drops its inspector, so an answer given on older terms is not used.
        let Some(inspector) = self.inspectors.get_mut(&name) else { return };
        let Some(((_, terms), stored)) =
            inspector.call.as_ref().filter(|(call, _)| *call == ticket).zip(self.loader.stored.get(&name))
        else {
            return;
        };
        (inspector.reads, inspector.again) = (Some(std::mem::take(&mut returned.reads)), returned.ask_again);
        let before = inspector.last.as_ref().map_or(&stored.status.findings, |last| &last.findings);
        let mut judged = inspection::judge(terms, returned, before, now);
        // One edit may grant a remedy and narrow the settings. The grant counts at once, and the settings do not.
        if self.cache.hub.plugins.get(&name).is_some_and(|installed| installed.has_outgrown(terms)) {
            judged.iter_mut().for_each(|inspection| inspection.remedies.clear());
        }
        inspector.failures = if judged.is_ok() { 0 } else { inspector.failures + 1 };
        inspector.rested_at = Some(now + REST.max(Backoff::PLUGIN.after(inspector.failures, &name)));
        match &judged {
            Ok(inspection) => {
                inspector.last = Some(inspection.clone());
                let events = inspector.told.news(&name, inspection.notices.clone());
                self.outbox.post(now, &stored.metadata, events);
                for remedy in &inspection.remedies {
                    let ticket = self.ticket();
                    self.outbox.flights.insert(ticket, Flight::Remedy(name.clone(), Box::new(remedy.clone())));
                    self.work.push(Work::Remedy(ticket, remedy.kind.clone(), remedy.key.clone(), remedy.patch()));
                }
                if inspection.remedies.is_empty() {
                    self.note_forbidden(now, &name, None);
                }
            }
            Err(failure) => {
                tracing::warn!(plugin = %name, "the plugin {failure}");
                inspector.again = Some(now);
                self.count_failure(&name, Point::Inspect, failure);
            }
        }
        self.note_call(now, &name, judged.as_ref().err());
        self.agenda.set(Task::Plugin(name), now);
    }

    /// Records every act. One that failed is left to the next inspection, which reads the object afresh.
    pub(crate) fn remedied(&mut self, now: Time, name: Name, remedy: &Remedy, error: Option<RequestError>) {
        let Some(stored) = self.loader.stored.get(&name) else { return };
        let inspector = self.inspectors.entry(name.clone()).or_default();
        let (reason, note) = match &error {
            None => ("RemedyApplied", format!("acted to {}", remedy.describe())),
            Some(error) => ("RemedyFailed", format!("could not {} ({error})", remedy.describe())),
        };
        let notice = Notice { warning: error.is_some(), reason: reason.into(), note, cluster: None };
        let events = if error.is_some() {
            inspector.told.news(&name, vec![notice])
        } else {
            Told::default().news(&name, vec![notice])
        };
        self.outbox.post(now, &stored.metadata, events);
        if let Some(error) = error {
            inspector.again = Some(now + REST * 6);
            self.note_forbidden(now, &name, (error.code == Some(403)).then_some(error.message));
        }
    }

    /// Notes why the hub forbids one of a plugin's remedies, or that it no longer does.
    fn note_forbidden(&mut self, now: Time, name: &Name, cause: Option<String>) {
        if let Some(installed) = self.cache.hub.plugins.get_mut(name) {
            // The first cause stays, so that each further object causes no write.
            installed.forbidden = cause.map(|cause| installed.forbidden.take().unwrap_or(cause));
        }
        self.agenda.set(Task::Plugin(name.clone()), now);
    }

    /// Takes in news of a kind that plugins may read: of one object, or (given `None`) that any may have changed.
    pub(crate) fn touched(&mut self, now: Time, kind: GroupKind, key: Option<Key>) {
        let keys = match key {
            Some(key) => vec![key, Key::default()],
            None => self.calls.touch_kind(&kind),
        };
        keys.into_iter().for_each(|key| self.publish(now, &Topic::Read(Read::Hub(kind.clone(), key))));
    }

    pub(crate) fn watching(&mut self, now: Time, kind: GroupKind, namespace: Name, result: Result<(), String>) {
        let watch = (kind.clone(), namespace);
        match result {
            Ok(()) => self.cache.hub.unwatchable.remove(&watch),
            Err(cause) => self.cache.hub.unwatchable.insert(watch, cause),
        };
        self.touched(now, kind, None);
        self.tend_all_plugins(now);
    }

    pub(crate) fn tend_all_plugins(&mut self, now: Time) {
        self.loader.stored.keys().for_each(|name| self.agenda.set(Task::Plugin(name.clone()), now));
    }
}
