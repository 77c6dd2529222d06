//! Records Kubernetes Events. They are best effort: one may be lost, but none is sent twice.

use std::{
    collections::{HashMap, HashSet, VecDeque},
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
};

use chrono::SecondsFormat;
use serde_json::json;
use tranche_api::{FastHash, Key, Kind, Meta, Name, Time};
use tranche_core::{
    generator::{ObjectEvent, ObjectRef},
    hook::Notice,
    rollout::{Event, label_value},
};

use crate::{
    backoff::Backoff,
    io::{Dispatcher, ErrorClass, Request, RequestError, Ticket, Verb, Work},
};

/// How many Events may wait. Past that they are dropped, as Kubernetes' own recorder drops them.
const MAX_WAITING: usize = 100_000;

/// How often an Event is tried.
const MAX_TRIES: u32 = 5;

/// The most notices that are remembered of one plugin. Its later ones are dropped.
const MAX_NOTICES: usize = 20_000;

#[derive(Default)]
pub(crate) struct EventRecorder {
    waiting: VecDeque<PendingEvent>,
    in_flight: HashMap<Ticket, PendingEvent, FastHash>,
    /// When Events may be sent again, after the API server has throttled one.
    pub paused_until: Option<Time>,
}

struct PendingEvent {
    at: Time,
    about: ObjectRef,
    event: Event,
    tries: u32,
}

impl EventRecorder {
    /// Logs and queues Events about a CGU or a Plugin.
    pub fn record(&mut self, at: Time, object: &Meta, events: Vec<Event>) {
        let kind = if object.namespace.is_empty() { Kind::Plugin } else { Kind::ClusterGroupUpgrade };
        for event in events {
            let about = ObjectRef::new(kind, object);
            match &event.cluster {
                Some(cluster) => tracing::debug!(cgu = %about.key, %cluster, "{}", event.note),
                None if kind == Kind::Plugin => tracing::info!(plugin = %about.key, "{}", event.note),
                None => tracing::info!(cgu = %about.key, "{}", event.note),
            }
            self.push(at, about, event);
        }
    }

    /// Logs and queues an Event about an object of any kind.
    pub fn record_for(&mut self, at: Time, ObjectEvent { about, event }: ObjectEvent) {
        tracing::info!(kind = %about.kind, object = %about.key, "{}", event.note);
        self.push(at, about, event);
    }

    fn push(&mut self, at: Time, about: ObjectRef, event: Event) {
        if self.waiting.len() < MAX_WAITING {
            self.waiting.push_back(PendingEvent { at, about, event, tries: 0 });
        }
    }

    pub(super) fn send(&mut self, now: Time, out: &mut Dispatcher, instance: &str, slots: usize) {
        self.paused_until.take_if(|until| *until <= now);
        while self.in_flight.len() < slots
            && self.paused_until.is_none()
            && let Some(pending) = self.waiting.pop_front()
        {
            let ticket = out.start(|ticket| Work::Request(ticket, request(&pending, instance)));
            self.in_flight.insert(ticket, pending);
        }
    }

    pub(super) fn answered(&mut self, now: Time, ticket: Ticket, error: Option<RequestError>) {
        let Some((pending, error)) = self.in_flight.remove(&ticket).zip(error) else { return };
        let (about, tries) = (&pending.about.key, pending.tries + 1);
        // One that may have landed is not sent again: a lost Event is better than a false repeat.
        if error.class(true) == ErrorClass::Throttled && tries < MAX_TRIES {
            let delay = error.retry_delay().max(Backoff::REQUEST.after(tries, about));
            self.paused_until = self.paused_until.max(Some(now + delay));
            self.waiting.push_front(PendingEvent { tries, ..pending });
        } else if about.namespace.is_empty() {
            tracing::warn!(plugin = %about, "an Event was not recorded: {error}");
        } else {
            let cluster = pending.event.cluster.as_deref();
            tracing::warn!(cgu = %about, cluster, "an Event was not recorded: {error}");
        }
    }
}

fn request(PendingEvent { at, about, event, .. }: &PendingEvent, instance: &str) -> Request {
    let ObjectRef { kind, key, uid } = about;
    let reference = |kind: Kind, name: &str| {
        let resource = kind.resource();
        json!({ "apiVersion": resource.api_version(), "kind": resource.kind, "name": name })
    };
    // The API server takes Events about cluster-scoped objects in the default namespace.
    let namespace = if key.namespace.is_empty() { "default" } else { key.namespace.as_str() };
    let mut regarding = reference(*kind, &key.name);
    regarding["namespace"] = json!(key.namespace);
    regarding["uid"] = json!(uid);
    let prefix = format!("{}-", label_value(&key.name));
    let mut body = json!({
        "apiVersion": Kind::Event.resource().api_version(),
        "kind": "Event",
        "metadata": { "namespace": namespace, "generateName": prefix, "annotations": event.annotations },
        "eventTime": at.to_rfc3339_opts(SecondsFormat::Micros, true),
        "type": if event.warning { "Warning" } else { "Normal" },
        "reason": event.reason,
        "action": event.action,
        "note": event.note,
        "regarding": regarding,
        "reportingController": "ClusterGroupUpgrade",
        "reportingInstance": instance,
    });
    if let Some(cluster) = &event.cluster {
        body["related"] = reference(Kind::ManagedCluster, cluster);
    }
    Request { kind: Kind::Event, key: Key::new(namespace, ""), verb: Verb::Create(body) }
}

/// Turns plugins' notices into Events, each once: a hook that is called again and says the same makes no second one.
#[derive(Default)]
pub(crate) struct NoticeFilter(HashMap<Name, HashSet<u64>>);

impl NoticeFilter {
    pub fn new_events(&mut self, plugin: &Name, mut notices: Vec<Notice>) -> Vec<Event> {
        let hasher = BuildHasherDefault::<DefaultHasher>::default();
        if !notices.is_empty() {
            let seen = self.0.entry(plugin.clone()).or_default();
            notices.retain(|notice| seen.len() < MAX_NOTICES && seen.insert(hasher.hash_one(notice)));
        }
        notices.into_iter().map(|notice| Event::notice(plugin, notice)).collect()
    }
}
