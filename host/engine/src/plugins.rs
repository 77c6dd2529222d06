//! Loads plugins' components, and keeps each Plugin's status.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

use chrono::TimeDelta;
use tranche_api::{
    Key, Kind, Name, Time,
    plugin::{HubRead, ManagementState, StoredPlugin},
};
use tranche_core::{
    hook::{Component, Failure},
    hub::Topic,
    plugin::{self, DEFAULTS, Installed, Load, Unavailable},
    rollout::Priority,
};

use crate::{Engine, Request, Ticket, Work, agenda::Task, backoff::Backoff, outbox::Flight, requests};

/// How long a load takes before it is worth saying.
const SLOW: TimeDelta = TimeDelta::seconds(3);
/// A plugin is degraded once this many calls in a row have failed, over at least this long.
const FAILING: (u32, TimeDelta) = (5, TimeDelta::seconds(60));
/// Failures are forgotten once nobody has called the plugin for this long.
const FORGOTTEN: TimeDelta = TimeDelta::minutes(10);

/// A plugin, and the digest that is wanted of it; `None` for what its source gives.
type Wish = (Name, Option<Name>);

#[derive(Default)]
pub(crate) struct Loader {
    pub stored: HashMap<Name, Arc<StoredPlugin>>,
    wishes: BTreeMap<Wish, Attempt>,
    out: HashMap<Ticket, Wish>,
    /// The digests that the sandbox holds.
    held: BTreeSet<Name>,
    /// Whether a component may have fallen out of use.
    pub untidy: bool,
    streaks: HashMap<Name, Streak>,
    /// The hub reads that are granted, and so watched.
    watched: Vec<HubRead>,
}

#[derive(Default)]
struct Attempt {
    /// The load that is out for the current spec, and since when.
    out: Option<(Ticket, Time)>,
    failures: u32,
    not_before: Option<Time>,
}

/// Calls that have failed in a row.
struct Streak {
    count: u32,
    first: Time,
    last: Time,
}

impl Loader {
    pub fn rewind(&mut self) {
        self.wishes.values_mut().for_each(|attempt| attempt.not_before = None);
        self.streaks.clear();
    }
}

impl Engine {
    pub(crate) fn install_defaults(&mut self) {
        for name in DEFAULTS {
            self.cache.hub.plugins.insert(name.into(), Installed::by_default(name));
            self.wish((name.into(), None), Time::UNIX_EPOCH);
        }
    }

    fn wish(&mut self, wish: Wish, now: Time) {
        if !self.loader.wishes.contains_key(&wish) {
            self.agenda.set(Task::Plugin(wish.0.clone()), now);
            self.loader.wishes.insert(wish, Attempt::default());
        }
    }

    /// Has a component loaded by its digest, unless it is there.
    pub(crate) fn wish_for_pin(&mut self, now: Time, name: &Name, digest: &Name) {
        let Some(installed) = self.cache.hub.plugins.get(name) else { return };
        let is_there =
            installed.pinned.contains_key(digest) || installed.current().is_some_and(|c| c.digest == *digest);
        if !is_there && installed.state() != ManagementState::Removed {
            self.wish((name.clone(), Some(digest.clone())), now);
        }
    }

    pub(crate) fn plugin_changed(&mut self, now: Time, name: Name, stored: Option<Arc<StoredPlugin>>) {
        match &stored {
            Some(stored) => self.loader.stored.insert(name.clone(), stored.clone()),
            None => self.loader.stored.remove(&name),
        };
        self.agenda.set(Task::Plugin(name.clone()), now);
        let plugins = &mut self.cache.hub.plugins;
        if DEFAULTS.contains(&name.as_str())
            || plugins.get(&name).map(|known| &known.spec) == stored.as_ref().map(|new| &new.spec)
        {
            return;
        }
        self.loader.wishes.retain(|(of, _), _| *of != name);
        self.loader.streaks.remove(&name);
        self.inspectors.remove(&name);
        match stored {
            None => _ = plugins.remove(&name),
            Some(stored) => {
                let inherited = Some(stored.status.digest.clone()).filter(|digest| !digest.is_empty());
                let installed = plugins
                    .entry(name.clone())
                    .or_insert(Installed { inherited, ..Installed::new(stored.spec.clone()) });
                installed.amend(stored.spec.clone());
                installed.pinned.retain(|_, loaded| loaded.is_ok());
                // Any edit loads the source again, since a file or a tag may have changed under the same name.
                if installed.is_managed() {
                    self.wish((name.clone(), None), now);
                }
            }
        }
        self.watch_granted();
        self.announce(now, name);
    }

    fn announce(&mut self, now: Time, name: Name) {
        self.loader.untidy = true;
        self.agenda.set(Task::Plugin(name.clone()), now);
        self.publish(now, &Topic::Plugins);
        self.publish(now, &Topic::Plugin(name));
    }

    fn watch_granted(&mut self) {
        let specs = self.cache.hub.plugins.values().filter_map(|installed| installed.spec.as_ref().ok());
        let in_service = specs.filter(|spec| spec.management_state != ManagementState::Removed);
        let granted: Vec<HubRead> = in_service.flat_map(|spec| spec.grants.hub_reads.clone()).collect();
        if granted != self.loader.watched {
            self.cache
                .hub
                .unwatchable
                .retain(|watch, _| granted.iter().flat_map(HubRead::watches).any(|w| w == *watch));
            self.loader.watched = granted.clone();
            self.work.push(Work::Watch(granted));
        }
    }

    pub(crate) fn loaded(&mut self, now: Time, ticket: Ticket, result: Result<Component, String>) {
        let Some(wish) = self.loader.out.remove(&ticket) else { return };
        self.loader.held.extend(result.iter().map(|component| component.digest.clone()));
        self.loader.untidy = true;
        let (name, pin) = wish.clone();
        let attempt =
            self.loader.wishes.get_mut(&wish).filter(|attempt| attempt.out.is_some_and(|(out, _)| out == ticket));
        let Some((attempt, installed)) = attempt.zip(self.cache.hub.plugins.get_mut(&name)) else { return };
        match &result {
            Ok(component) => {
                tracing::info!(plugin = %name, version = component.version, digest = %component.digest, "loaded");
                self.loader.wishes.remove(&wish);
            }
            Err(cause) => {
                tracing::warn!(plugin = %name, "does not load: {cause}");
                let failures = attempt.failures + 1;
                *attempt =
                    Attempt { out: None, failures, not_before: Some(now + Backoff::PLUGIN.after(failures, &wish)) };
            }
        }
        match pin {
            Some(digest) => {
                let pinned = result.map(Arc::new).map_err(|cause| Unavailable::Gone { digest: digest.clone(), cause });
                installed.pinned.insert(digest, pinned);
            }
            None => installed.loaded(result),
        }
        self.announce(now, name);
    }

    /// Keeps count of a plugin's failures. One failed call does not make it degraded.
    pub(crate) fn note_call(&mut self, now: Time, name: &Name, failure: Option<&Failure>) {
        let Some(installed) = self.cache.hub.plugins.get_mut(name) else { return };
        let failing = match failure {
            None => self.loader.streaks.remove(name).and(None),
            Some(failure) => {
                let streak =
                    self.loader.streaks.entry(name.clone()).or_insert(Streak { count: 0, first: now, last: now });
                if now - streak.last >= FORGOTTEN {
                    (streak.count, streak.first) = (0, now);
                }
                (streak.count, streak.last) = (streak.count.saturating_add(1), now);
                let is_lasting = streak.count >= FAILING.0 && now - streak.first >= FAILING.1;
                // The first cause stays, so that changing words cause no writes.
                installed.failing.clone().or(is_lasting.then(|| failure.clone()))
            }
        };
        if installed.failing != failing {
            installed.failing = failing;
            self.announce(now, name.clone());
        }
    }

    pub(crate) fn tend_plugin(&mut self, now: Time, name: &Name) {
        let Some(installed) = self.cache.hub.plugins.get(name) else { return };
        let forgotten_at =
            self.loader.streaks.get(name).filter(|_| installed.failing.is_some()).map(|s| s.last + FORGOTTEN);
        if let Some(digest) = installed.fallback().cloned() {
            self.wish_for_pin(now, name, &digest);
        }
        if forgotten_at.is_some_and(|time| self.has_come(now, time, name)) {
            self.note_call(now, name, None);
        }
        let own = self.loader.wishes.keys().filter(|(of, _)| of == name);
        for wish in own.cloned().collect::<Vec<_>>() {
            self.pursue(now, wish);
        }
        self.inspect(now, name);
        self.write_plugin_status(now, name);
    }

    /// Whether `time` has come. If it has not, the plugin is tended then.
    pub(crate) fn has_come(&mut self, now: Time, time: Time, name: &Name) -> bool {
        if time > now {
            self.agenda.set(Task::Plugin(name.clone()), time);
        }
        time <= now
    }

    fn pursue(&mut self, now: Time, wish: Wish) {
        let (name, pin) = wish.clone();
        let Some(&Attempt { out, not_before, .. }) = self.loader.wishes.get(&wish) else { return };
        let is_due = out.is_none() && not_before.is_none_or(|time| self.has_come(now, time, &name));
        // The default plugins are built in, so their load can only be slow on a busy machine, and is worth no write.
        let since =
            out.map(|(_, since)| since).or(is_due.then_some(now)).filter(|_| !DEFAULTS.contains(&name.as_str()));
        let is_slow = since.is_some_and(|since| self.has_come(now, since + SLOW, &name));
        let ticket = self.ticket();
        let Some(installed) = self.cache.hub.plugins.get_mut(&name) else { return };
        if is_slow && pin.is_none() && installed.load == Load::Pending {
            installed.load = Load::Slow;
            self.announce(now, name);
        } else if let Some(digest) = pin.clone().filter(|digest| is_slow && !installed.pinned.contains_key(digest)) {
            installed.pinned.insert(digest, Err(Unavailable::Slow));
            self.announce(now, name);
        } else if let (Ok(spec), true) = (&installed.spec, is_due) {
            self.work.push(Work::Load(ticket, Box::new(spec.clone()), pin));
            self.loader.wishes.entry(wish.clone()).or_default().out = Some((ticket, now));
            self.loader.out.insert(ticket, wish);
        }
    }

    fn write_plugin_status(&mut self, now: Time, name: &Name) {
        let Some(stored) = self.loader.stored.get(name).cloned() else { return };
        let inspection = self.inspectors.get(name).and_then(|inspector| inspector.last.as_ref());
        let status = plugin::status(&self.cache.hub, &stored, inspection, now);
        let Some(verb) = status.and_then(|status| requests::status(&stored.metadata, &stored.status, &status)) else {
            return;
        };
        let (address, task) = ((Kind::Plugin, Key::global(name.clone())), Task::Plugin(name.clone()));
        let is_due =
            self.outbox.retry_at(&address, Priority::Background).is_none_or(|time| self.has_come(now, time, name));
        if is_due && !self.outbox.wait_for(&address, &task) {
            self.outbox.occupy(address.clone(), task);
            self.send(Request { kind: Kind::Plugin, key: address.1, verb }, Flight::PluginStatus(name.clone()));
        }
    }

    /// Lets go of components that neither serve nor are pinned. It waits until no load or call is out, since either
    /// might be about to use one.
    pub(crate) fn unload_unused(&mut self) {
        if !self.loader.untidy || !self.loader.out.is_empty() || !self.calls.is_idle() {
            return;
        }
        self.loader.untidy = false;
        let mut pins: BTreeSet<(Name, Name)> =
            self.rollouts.values().flat_map(|rollout| rollout.pins.clone()).collect();
        let mut used = BTreeSet::new();
        for (name, installed) in &mut self.cache.hub.plugins {
            pins.extend(installed.inherited.clone().map(|digest| (name.clone(), digest)));
            installed.pinned.retain(|digest, _| pins.contains(&(name.clone(), digest.clone())));
            used.extend(
                installed
                    .pinned
                    .values()
                    .flatten()
                    .chain(installed.current())
                    .map(|component| component.digest.clone()),
            );
        }
        self.loader
            .wishes
            .retain(|(name, pin), _| pin.clone().is_none_or(|digest| pins.contains(&(name.clone(), digest))));
        let held = std::mem::replace(&mut self.loader.held, used);
        self.work.extend(held.difference(&self.loader.held).cloned().map(Work::Unload));
    }
}
