//! Loads plugins' components, and keeps each Plugin's status.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use tranche_api::{Key, Kind, Name, Time, plugin::StoredPlugin};
use tranche_core::{
    hook::Component,
    hub::Topic,
    plugin::{self, DEFAULTS, Installed, Load},
    rollout::Priority,
};

use crate::{Engine, Request, Ticket, Work, agenda::Task, backoff::Backoff, outbox::Flight, requests};

#[derive(Default)]
pub(crate) struct Loader {
    stored: HashMap<Name, Arc<StoredPlugin>>,
    /// The plugins whose source has yet to load.
    wanted: HashMap<Name, Attempt>,
    out: HashMap<Ticket, Name>,
    /// Components that may no longer be in use.
    retired: BTreeSet<Name>,
}

#[derive(Default)]
struct Attempt {
    /// The load that is out for the current spec.
    ticket: Option<Ticket>,
    failures: u32,
    not_before: Option<Time>,
}

impl Engine {
    pub(crate) fn install_defaults(&mut self) {
        for name in DEFAULTS {
            self.cache.hub.plugins.insert(name.into(), Installed::by_default(name));
            self.loader.wanted.insert(name.into(), Attempt::default());
            self.agenda.set(Task::Plugin(name.into()), Time::UNIX_EPOCH);
        }
    }

    pub(crate) fn plugin_changed(&mut self, now: Time, name: Name, stored: Option<Arc<StoredPlugin>>) {
        let spec = stored.as_ref().map(|stored| stored.spec.clone());
        match stored {
            Some(stored) => self.loader.stored.insert(name.clone(), stored),
            None => self.loader.stored.remove(&name),
        };
        self.agenda.set(Task::Plugin(name.clone()), now);
        let plugins = &mut self.cache.hub.plugins;
        if DEFAULTS.contains(&name.as_str()) || plugins.get(&name).map(|installed| &installed.spec) == spec.as_ref() {
            return;
        }
        let serving = plugins.remove(&name).and_then(|installed| installed.serving);
        self.loader.retired.extend(serving.iter().map(|component| component.digest.clone()));
        self.loader.wanted.remove(&name);
        if let Some(spec) = spec {
            // Any edit loads the source again, since a file may have changed under the same path.
            plugins.insert(name.clone(), Installed { serving, ..Installed::new(spec) });
            self.loader.wanted.insert(name.clone(), Attempt::default());
        }
        self.publish(now, &Topic::Plugin(name));
    }

    pub(crate) fn loaded(&mut self, now: Time, ticket: Ticket, result: Result<Component, String>) {
        let Some(name) = self.loader.out.remove(&ticket) else { return };
        self.loader.retired.extend(result.iter().map(|component| component.digest.clone()));
        let attempt = self.loader.wanted.get_mut(&name).filter(|attempt| attempt.ticket == Some(ticket));
        let Some((attempt, installed)) = attempt.zip(self.cache.hub.plugins.get_mut(&name)) else { return };
        match result {
            Ok(component) => {
                tracing::info!(plugin = %name, version = component.version, digest = %component.digest, "loaded");
                let before = installed.serving.replace(Arc::new(component));
                self.loader.retired.extend(before.map(|component| component.digest.clone()));
                installed.load = Load::Done;
                self.loader.wanted.remove(&name);
            }
            Err(cause) => {
                tracing::warn!(plugin = %name, "does not load: {cause}");
                installed.load = Load::Failed(cause);
                let failures = attempt.failures + 1;
                *attempt =
                    Attempt { ticket: None, failures, not_before: Some(now + Backoff::PLUGIN.after(failures, &name)) };
            }
        }
        self.agenda.set(Task::Plugin(name.clone()), now);
        self.publish(now, &Topic::Plugin(name));
    }

    pub(crate) fn tend_plugin(&mut self, now: Time, name: &Name) {
        self.start_load(now, name);
        self.write_plugin_status(now, name);
    }

    fn start_load(&mut self, now: Time, name: &Name) {
        let ticket = self.ticket();
        let Some(attempt) = self.loader.wanted.get_mut(name).filter(|attempt| attempt.ticket.is_none()) else { return };
        let Some(Ok(spec)) = self.cache.hub.plugins.get(name).map(|installed| &installed.spec) else { return };
        if let Some(time) = attempt.not_before.filter(|time| *time > now) {
            return self.agenda.set(Task::Plugin(name.clone()), time);
        }
        attempt.ticket = Some(ticket);
        self.loader.out.insert(ticket, name.clone());
        self.work.push(Work::Load(ticket, Box::new(spec.clone())));
    }

    fn write_plugin_status(&mut self, now: Time, name: &Name) {
        let Some((stored, installed)) = self.loader.stored.get(name).zip(self.cache.hub.plugins.get(name)) else {
            return;
        };
        let status = plugin::status(stored, installed, now);
        let Some(verb) = status.and_then(|status| requests::status(&stored.metadata, &stored.status, &status)) else {
            return;
        };
        let (address, task) = ((Kind::Plugin, Key::global(name.clone())), Task::Plugin(name.clone()));
        if let Some(time) = self.outbox.retry_at(&address, Priority::Tidy).filter(|time| *time > now) {
            return self.agenda.set(task, time);
        }
        if !self.outbox.wait_for(&address, &task) {
            self.outbox.occupy(address.clone(), task);
            self.send(Request { kind: Kind::Plugin, key: address.1, verb }, Flight::PluginStatus(name.clone()));
        }
    }

    /// Waits until no load or call is out, since either might be about to use one of them.
    pub(crate) fn unload_unused(&mut self) {
        if self.loader.out.is_empty() && self.calls.is_idle() {
            let plugins = &self.cache.hub.plugins;
            let serves =
                |digest: &Name| plugins.values().filter_map(|p| p.serving.as_ref()).any(|c| c.digest == *digest);
            let unused = std::mem::take(&mut self.loader.retired).into_iter().filter(|digest| !serves(digest));
            self.work.extend(unused.map(Work::Unload));
        }
    }
}
