//! The controller of Plugins. It installs each in the cache, has it loaded and inspected, tracks whether its calls
//! keep failing, and writes its status and the copy of its requirement.

mod inspector;
mod requirement;

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

use chrono::TimeDelta;
use serde_json::json;
use tranche_api::{
    Key, Kind, Name, Time,
    plugin::{GroupKind, HubRead, ManagementState, PluginSpec, Source, StoredPlugin},
};
use tranche_core::{
    campaign,
    hook::{Failure, Point, Remedy, Returned},
    hub::Topic,
    plugin::{self, DEFAULTS, Installed},
    rollout::Priority,
};

use self::inspector::Inspector;
use crate::{
    backoff::FailureStreak,
    client::{Intent, Operation},
    context::Context,
    io::{RequestError, Ticket, Verb, Work},
    loader::Loader,
    metrics::CallFailures,
    patch,
    queue::Task,
};

/// A plugin is degraded once this many calls in a row have failed, over at least this long.
const DEGRADED_AFTER: (u32, TimeDelta) = (5, TimeDelta::seconds(60));
/// Failures are forgotten once nobody has called the plugin for this long.
const FORGOTTEN_AFTER: TimeDelta = TimeDelta::minutes(10);

#[derive(Default)]
pub(crate) struct PluginController {
    stored: HashMap<Name, Arc<StoredPlugin>>,
    inspectors: BTreeMap<Name, Inspector>,
    /// The remedies in flight, each with its plugin. They outlast an edit of the Plugin, which drops its inspector.
    remedies: HashMap<Ticket, (Name, Remedy)>,
    failing: HashMap<Name, FailureStreak>,
    /// The hub reads that are granted, and so watched.
    watched: Vec<HubRead>,
    /// The digests that the driver was last told are revoked.
    revoked: BTreeSet<Name>,
    /// The failed calls that the metrics have yet to take.
    pub failures: BTreeMap<(Name, Point), CallFailures>,
}

impl PluginController {
    pub fn plugin_changed(
        &mut self,
        cx: &mut Context,
        loader: &mut Loader,
        name: Name,
        new: Option<Arc<StoredPlugin>>,
    ) {
        match &new {
            Some(new) => self.stored.insert(name.clone(), new.clone()),
            None => self.stored.remove(&name),
        };
        cx.enqueue(Task::Plugin(name.clone()));
        new.iter().for_each(|new| cx.cache.hub.controls.follow(new));
        let plugins = &mut cx.cache.hub.plugins;
        if DEFAULTS.contains(&name.as_str())
            || plugins.get(&name).map(|known| &known.spec) == new.as_ref().map(|new| &new.spec)
        {
            return;
        }
        loader.cancel(&name);
        self.failing.remove(&name);
        self.inspectors.remove(&name);
        if let Some(new) = new {
            let restored = || Installed::restored(new.spec.clone(), &new.status);
            let installed = plugins.entry(name.clone()).or_insert_with(restored);
            installed.amend(new.spec.clone());
            installed.pinned.retain(|_, loaded| loaded.is_ok());
            // Any edit loads the source again, since a file or a tag may have changed under the same name.
            if installed.is_managed() {
                loader.request(cx, &name, None);
            }
        } else {
            plugins.remove(&name);
        }
        self.watch_granted(cx);
        loader.publish(cx, &name);
    }

    /// Puts the plugin that campaigns use by default in service, if the hub has a campaign and no Plugin of that name.
    pub fn provide_for_campaigns(&self, cx: &mut Context, loader: &mut Loader) {
        let (hub, name) = (&mut cx.cache.hub, Name::new_static(campaign::GUARD));
        if !hub.campaigns.is_empty() && !hub.plugins.contains_key(&name) {
            let source = Source { builtin: Some(name.clone()), ..Source::default() };
            hub.plugins.insert(name.clone(), Installed::new(Ok(PluginSpec { source, ..PluginSpec::default() })));
            loader.request(cx, &name, None);
            loader.publish(cx, &name);
        }
    }

    /// Takes in a change of the PluginRequirements or the PluginRevocations.
    pub fn controls_changed(&mut self, cx: &mut Context, loader: &mut Loader) {
        let hub = &cx.cache.hub;
        if self.revoked != hub.controls.revoked() {
            self.revoked = hub.controls.revoked();
            cx.out.work.push(Work::Revoke(self.revoked.clone()));
        }
        let names: BTreeSet<Name> = self.stored.keys().chain(hub.controls.unsaved.keys()).cloned().collect();
        names.iter().for_each(|name| loader.publish(cx, name));
        cx.publish(&Topic::Plugins);
        cx.publish(&Topic::Revocations);
    }

    fn watch_granted(&mut self, cx: &mut Context) {
        let hub = &mut cx.cache.hub;
        let specs = hub.plugins.values().filter_map(|installed| installed.spec.as_ref().ok());
        let in_service = specs.filter(|spec| spec.management_state != ManagementState::Removed);
        let granted: Vec<HubRead> = in_service.flat_map(|spec| spec.grants.watched().cloned()).collect();
        if granted != self.watched {
            hub.unwatchable.retain(|watch, _| granted.iter().flat_map(HubRead::watches).any(|it| it == *watch));
            self.watched = granted.clone();
            cx.out.work.push(Work::Watch(granted));
        }
    }

    /// Notes that the watch of a granted kind in a namespace has begun, or why it cannot.
    pub fn watch_started(&self, cx: &mut Context, watch: (GroupKind, Name), result: Result<(), String>) {
        match result {
            Ok(()) => cx.cache.hub.unwatchable.remove(&watch),
            Err(cause) => cx.cache.hub.unwatchable.insert(watch, cause),
        };
        self.enqueue_all(cx);
    }

    pub fn enqueue_all(&self, cx: &mut Context) {
        self.stored.keys().for_each(|name| cx.enqueue(Task::Plugin(name.clone())));
    }

    pub fn enqueue_inspectors(&self, cx: &mut Context) {
        self.inspectors.keys().for_each(|name| cx.enqueue(Task::Plugin(name.clone())));
    }

    pub fn reconcile(&mut self, cx: &mut Context, loader: &mut Loader, name: &Name) {
        let (task, controls) = (Task::Plugin(name.clone()), &mut cx.cache.hub.controls);
        self.stored.get(name).into_iter().for_each(|stored| controls.follow(stored));
        let mut intents = Vec::from_iter(requirement::save(controls, name));
        let Some(installed) = cx.cache.hub.plugins.get(name) else { return cx.submit(&task, intents, |_| false) };
        let last_failure = self.failing.get(name).filter(|_| installed.failing.is_some()).map(|failed| failed.last);
        if let Some(digest) = installed.fallback().cloned() {
            loader.request_pinned(cx, name, &digest);
        }
        if last_failure.is_some_and(|last| cx.is_due_or_requeue(&task, last + FORGOTTEN_AFTER)) {
            self.update_health(cx, loader, name, None);
        }
        loader.reconcile(cx, name);
        if let Some(config) = inspector::config(&cx.cache.hub, name) {
            self.inspectors.entry(name.clone()).or_default().reconcile(cx, name, config);
        }
        if let Some(patch) = self.status_patch(cx, name) {
            let address = (Kind::Plugin, Key::global(name.clone()));
            let operation = Operation::Plain(Verb::PatchStatus(patch), None);
            intents.push(Intent { priority: Priority::Background, address, operation });
        }
        cx.submit(&task, intents, |_| false);
    }

    fn status_patch(&self, cx: &Context, name: &Name) -> Option<serde_json::Value> {
        let stored = self.stored.get(name)?;
        let inspection = self.inspectors.get(name).and_then(|inspector| inspector.last.as_ref());
        let status = plugin::status(&cx.cache.hub, stored, inspection, cx.now)?;
        patch::between_statuses(&stored.metadata.resource_version, &json!(stored.status), json!(status))
    }

    /// Takes in an inspection, and starts its remedies. Returns how the call went, unless its answer is not used.
    pub fn inspection_returned(
        &mut self,
        cx: &mut Context,
        name: &Name,
        ticket: Ticket,
        returned: Returned,
    ) -> Option<Result<(), Failure>> {
        // An edit of the Plugin drops its inspector, so an answer given on an older spec is not used.
        let remedies = self.inspectors.get_mut(name)?.returned(cx, self.stored.get(name)?, ticket, returned)?;
        for remedy in remedies.iter().copied().flatten() {
            let work = |ticket| Work::Remedy(ticket, remedy.kind.clone(), remedy.key.clone(), remedy.patch());
            self.remedies.insert(cx.out.start(work), (name.clone(), remedy.clone()));
        }
        cx.enqueue(Task::Plugin(name.clone()));
        Some(remedies.map(drop))
    }

    /// Takes in the answer to a remedy. Returns whether the ticket was one's.
    pub fn remedy_answered(&mut self, cx: &mut Context, ticket: Ticket, error: Option<&RequestError>) -> bool {
        let Some((name, remedy)) = self.remedies.remove(&ticket) else { return false };
        if let Some(stored) = self.stored.get(&name) {
            self.inspectors.entry(name).or_default().remedy_answered(cx, stored, &remedy, error);
        }
        true
    }

    /// Counts a call, whoever made it.
    pub fn record_call(
        &mut self,
        cx: &mut Context,
        loader: &mut Loader,
        name: &Name,
        point: Point,
        failure: Option<Failure>,
    ) {
        if let Some(failure) = &failure {
            let failures = self.failures.entry((name.clone(), point)).or_default();
            failures.all += 1;
            failures.denied += u64::from(matches!(failure, Failure::Denied(_)));
        }
        self.update_health(cx, loader, name, failure);
    }

    /// One failed call does not make a plugin degraded, and one good call ends that.
    fn update_health(&mut self, cx: &mut Context, loader: &mut Loader, name: &Name, failure: Option<Failure>) {
        let (now, Some(installed)) = (cx.now, cx.cache.hub.plugins.get_mut(name)) else { return };
        let failing = match failure {
            None => self.failing.remove(name).and(None),
            Some(failure) => {
                let failed = FailureStreak::extend(self.failing.remove(name), now, FORGOTTEN_AFTER);
                self.failing.insert(name.clone(), failed);
                let is_degraded = failed.count >= DEGRADED_AFTER.0 && now - failed.first >= DEGRADED_AFTER.1;
                // The first cause stays, so that changing words cause no writes.
                installed.failing.clone().or(is_degraded.then_some(failure))
            }
        };
        if installed.failing != failing {
            installed.failing = failing;
            loader.publish(cx, name);
        }
    }

    pub fn reset_timers(&mut self, now: Time) {
        self.failing.clear();
        for inspector in self.inspectors.values_mut() {
            (inspector.not_before, inspector.requeue_at) = (None, inspector.requeue_at.min(Some(now)));
        }
    }
}
