//! Loads plugins' components into the sandbox, retries the loads that fail, and unloads what is no longer used.
//!
//! It writes each result to the plugin's entry in the cache, and publishes that. Loads start from a Plugin's reconcile.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

use chrono::TimeDelta;
use tranche_api::{FastHash, Key, Name, Time, plugin::ManagementState};
use tranche_core::{
    hook::Component,
    hub::Topic,
    plugin::{DEFAULTS, Installed, Load, Unavailable},
};

use crate::{
    backoff::Backoff,
    context::Context,
    io::{Ticket, Work},
    queue::Task,
};

/// How long a load takes before it is worth saying.
const SLOW: TimeDelta = TimeDelta::seconds(3);

/// A plugin, and the digest that is wanted of it; `None` for what its source gives.
type LoadKey = (Name, Option<Name>);

/// A plugin, and the digest of the component that a rollout started with.
type Pin = (Name, Name);

#[derive(Default)]
pub(crate) struct Loader {
    wanted: BTreeMap<LoadKey, LoadState>,
    in_flight: HashMap<Ticket, LoadKey>,
    /// The digests that the sandbox holds.
    loaded: BTreeSet<Name>,
    pins: HashMap<Key, Vec<Pin>, FastHash>,
    /// How many rollouts have each pin.
    pin_counts: BTreeMap<Pin, usize>,
    /// Whether a component may have fallen out of use.
    may_have_unused: bool,
}

#[derive(Default)]
struct LoadState {
    /// The load in flight for the current spec, and since when.
    in_flight: Option<(Ticket, Time)>,
    failures: u32,
    retry_at: Option<Time>,
}

impl Loader {
    pub fn with_default_plugins(cx: &mut Context) -> Loader {
        let mut loader = Loader::default();
        for name in DEFAULTS {
            cx.cache.hub.plugins.insert(name.into(), Installed::by_default(name));
            loader.request(cx, &name.into(), None);
        }
        loader
    }

    /// Has a plugin's source loaded or, given a digest, the component that has it.
    pub fn request(&mut self, cx: &mut Context, name: &Name, digest: Option<&Name>) {
        self.wanted.entry((name.clone(), digest.cloned())).or_insert_with(|| {
            cx.enqueue(Task::Plugin(name.clone()));
            LoadState::default()
        });
    }

    /// Has a component loaded by its digest, unless it is there.
    pub fn request_pinned(&mut self, cx: &mut Context, name: &Name, digest: &Name) {
        let Some(installed) = cx.cache.hub.plugins.get(name) else { return };
        let is_there =
            installed.pinned.contains_key(digest) || installed.current().is_some_and(|c| c.digest == *digest);
        let is_revoked = || cx.cache.hub.controls.revoked().contains(digest);
        if !is_there && installed.state() != ManagementState::Removed && !is_revoked() {
            self.request(cx, name, Some(digest));
        }
    }

    /// Replaces a rollout's pins, and has their components loaded.
    pub fn set_pins(&mut self, cx: &mut Context, rollout: &Key, pins: Vec<Pin>) {
        pins.iter().for_each(|(name, digest)| self.request_pinned(cx, name, digest));
        let before = self.pins.remove(rollout).unwrap_or_default();
        if before != pins {
            pins.iter().for_each(|pin| *self.pin_counts.entry(pin.clone()).or_default() += 1);
            before.into_iter().for_each(|pin| *self.pin_counts.entry(pin).or_insert(1) -= 1);
            self.pin_counts.retain(|_, count| *count > 0);
            self.may_have_unused = true;
        }
        self.pins.extend((!pins.is_empty()).then(|| (rollout.clone(), pins)));
    }

    /// Drops a plugin's loads. The result of one in flight is not used.
    pub fn cancel(&mut self, name: &Name) {
        self.wanted.retain(|(of, _), _| of != name);
    }

    /// Enqueues a plugin and the rollouts that use it, after a change to its entry in the cache.
    pub fn publish(&mut self, cx: &mut Context, name: &Name) {
        self.may_have_unused = true;
        cx.enqueue(Task::Plugin(name.clone()));
        cx.publish(&Topic::Plugins);
        cx.publish(&Topic::Plugin(name.clone()));
    }

    /// Starts a plugin's loads that are due, and marks those that are slow.
    pub fn reconcile(&mut self, cx: &mut Context, name: &Name) {
        for key in Vec::from_iter(self.wanted.keys().filter(|(of, _)| of == name).cloned()) {
            self.reconcile_load(cx, key);
        }
    }

    fn reconcile_load(&mut self, cx: &mut Context, key: LoadKey) {
        let (name, pin) = &key;
        let Some(state) = self.wanted.get_mut(&key) else { return };
        let task = Task::Plugin(name.clone());
        let is_due = state.in_flight.is_none() && state.retry_at.is_none_or(|time| cx.is_due_or_requeue(&task, time));
        let since = state.in_flight.map(|(_, since)| since).or(is_due.then_some(cx.now));
        // The default plugins are built in, so their load can only be slow on a busy machine, and is worth no write.
        let is_slow =
            !DEFAULTS.contains(&name.as_str()) && since.is_some_and(|since| cx.is_due_or_requeue(&task, since + SLOW));
        let Some(installed) = cx.cache.hub.plugins.get_mut(name) else { return };
        if is_slow && pin.is_none() && installed.load == Load::Pending {
            installed.load = Load::Slow;
            self.publish(cx, name);
        } else if let Some(digest) = pin.clone().filter(|digest| is_slow && !installed.pinned.contains_key(digest)) {
            installed.pinned.insert(digest, Err(Unavailable::Slow));
            self.publish(cx, name);
        } else if let (Ok(spec), true) = (&installed.spec, is_due) {
            let ticket = cx.out.start(|ticket| Work::Load(ticket, Box::new(spec.clone()), pin.clone()));
            state.in_flight = Some((ticket, cx.now));
            self.in_flight.insert(ticket, key);
        }
    }

    pub fn loaded(&mut self, cx: &mut Context, ticket: Ticket, result: Result<Component, String>) {
        let Some(key) = self.in_flight.remove(&ticket) else { return };
        self.loaded.extend(result.iter().map(|component| component.digest.clone()));
        self.may_have_unused = true;
        let (name, pin) = key.clone();
        let state = self.wanted.get_mut(&key).filter(|state| state.in_flight.is_some_and(|(own, _)| own == ticket));
        let Some((state, installed)) = state.zip(cx.cache.hub.plugins.get_mut(&name)) else { return };
        match &result {
            Ok(component) => {
                tracing::info!(plugin = %name, version = component.version, digest = %component.digest, "loaded");
                self.wanted.remove(&key);
            }
            Err(cause) => {
                tracing::warn!(plugin = %name, "does not load: {cause}");
                let failures = state.failures + 1;
                let retry_at = Some(cx.now + Backoff::PLUGIN.after(failures, &key));
                *state = LoadState { in_flight: None, failures, retry_at };
            }
        }
        match pin {
            Some(digest) => {
                let pinned = result.map(Arc::new).map_err(|cause| Unavailable::Gone { digest: digest.clone(), cause });
                installed.pinned.insert(digest, pinned);
            }
            None => installed.loaded(result),
        }
        self.publish(cx, &name);
    }

    /// Unloads the components that neither serve nor are pinned. It waits until no load or call is in flight, since
    /// either might be about to use one.
    pub fn unload_unused(&mut self, cx: &mut Context) {
        if !self.may_have_unused || !self.in_flight.is_empty() || !cx.calls.is_idle() {
            return;
        }
        self.may_have_unused = false;
        let (mut pins, mut used) = (BTreeSet::from_iter(self.pin_counts.keys().cloned()), BTreeSet::new());
        for (name, installed) in &mut cx.cache.hub.plugins {
            pins.extend(installed.inherited.clone().map(|digest| (name.clone(), digest)));
            installed.pinned.retain(|digest, _| pins.contains(&(name.clone(), digest.clone())));
            installed.former_settings.retain(|digest, _| pins.contains(&(name.clone(), digest.clone())));
            let components = installed.pinned.values().flatten().chain(installed.current());
            used.extend(components.map(|component| component.digest.clone()));
        }
        self.wanted.retain(|(name, pin), _| pin.clone().is_none_or(|digest| pins.contains(&(name.clone(), digest))));
        let before = std::mem::replace(&mut self.loaded, used);
        cx.out.work.extend(before.difference(&self.loaded).cloned().map(Work::Unload));
    }

    pub fn reset_timers(&mut self) {
        self.wanted.values_mut().for_each(|state| state.retry_at = None);
    }
}
