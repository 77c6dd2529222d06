//! The spokes' view agents: each fills in its cluster's ManagedClusterViews, at once and then at every poll.

use std::collections::{BTreeMap, HashMap};

use chrono::TimeDelta;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json, value::RawValue};
use tranche_api::{
    FastHash, Key, Kind, Name,
    owned::{Content, Scope, Seen},
};
use tranche_core::objects::WORK_PREFIX;

use super::{
    Hub, TraceEvent,
    queue::Scheduled,
    server::{Write, timestamp},
    site::Site,
};
use crate::outside::SpokeClock;

/// The seconds between two polls of a view that does not say otherwise.
const POLL: i64 = 30;

/// The agents. They skip the polls that could show nothing new, so that a world can come to rest.
#[derive(Default)]
pub struct ViewAgent {
    /// By cluster and name.
    views: HashMap<Name, BTreeMap<Name, View>, FastHash>,
}

struct View {
    /// When it got its spec. Its polls are counted from then.
    created: TimeDelta,
    interval_seconds: i64,
    /// Whether it reads the namespace in which the cluster's policies are.
    shows_policies: bool,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
struct ViewStatus<'a> {
    conditions: [Value; 1],
    #[serde(borrow)]
    result: Option<&'a RawValue>,
}

impl ViewAgent {
    /// Takes in a write to the hub.
    pub fn observe(&mut self, hub: &mut Hub, Write { kind, key, old, new, .. }: &Write) {
        match (kind, old, new) {
            (Kind::ManagedClusterView, _, None) => {
                self.views.entry(key.namespace.clone()).or_default().remove(&key.name);
            }
            (Kind::ManagedClusterView, _, Some(new))
                if old.as_ref().is_none_or(|old| old.meta.generation != new.meta.generation) =>
            {
                let scope = &new.spec()["scope"];
                let view = View {
                    created: hub.queue.now(),
                    interval_seconds: scope["updateIntervalSeconds"].as_i64().filter(|it| *it > 0).unwrap_or(POLL),
                    shows_policies: scope["namespace"] == *key.namespace,
                };
                self.views.entry(key.namespace.clone()).or_default().insert(key.name.clone(), view);
                hub.queue.after(TimeDelta::zero(), Scheduled::View(key.clone()));
            }
            // The cluster may be back online.
            (Kind::ManagedCluster, Some(old), Some(new)) if old.status() != new.status() => {
                self.poll_all(hub, &key.name);
            }
            (Kind::ManifestWork, ..) if key.name.starts_with(WORK_PREFIX) => self.poll_all(hub, &key.namespace),
            // The objects that a child's templates have become may have changed.
            (Kind::Policy, ..) => {
                let views = self.views.get(&key.namespace).into_iter().flatten();
                for (name, _) in views.filter(|(_, view)| view.shows_policies) {
                    self.poll_from(hub, &Key::new(key.namespace.clone(), name.clone()), hub.queue.now());
                }
            }
            _ => {}
        }
    }

    /// Takes in a change of enforcement.
    pub fn follow(&mut self, hub: &mut Hub, change: &TraceEvent) {
        if let TraceEvent::Enforced { cluster, .. } = change
            && hub.outside.enforced_at(cluster).is_none()
        {
            hub.outside.set_enforced(cluster.clone(), hub.queue.now());
            self.poll_all(hub, cluster);
        }
    }

    /// Reads the object of one view, whose cluster is online.
    pub fn poll(&self, hub: &mut Hub, key: &Key, site: &Site) {
        let Some(view) = hub.server.get(Kind::ManagedClusterView, key).cloned() else { return };
        let Some(owned) = view.owned() else { return };
        let Some(Content::View(scope)) = &owned.content else { return };
        let clock = SpokeClock { now: hub.queue.now(), enforced: hub.outside.enforced_at(&key.namespace) };
        let made = hub.spokes.seen(&key.namespace, scope);
        let made = made.or_else(|| site.policy_object(scope).map(|object| Seen::Found(object.to_string().into())));
        let made = made.or_else(|| hub.plugin_object_on(&key.namespace, scope));
        let seen = made.unwrap_or_else(|| hub.outside.fakes().seen(&key.namespace, scope, clock));
        if seen != owned.seen {
            let status = status(view.status(), scope, &seen, timestamp(hub.time()));
            // As on a real hub, an object too large for its view leaves the view as it was.
            _ = hub.server.set_status(Kind::ManagedClusterView, key, &status);
        }
        if let Some(time) = hub.outside.fakes().next_change(&key.namespace, clock) {
            self.poll_from(hub, key, time);
        }
    }

    /// Has each view of a cluster polled at its next turn.
    pub fn poll_all(&self, hub: &mut Hub, cluster: &Name) {
        for name in self.views.get(cluster).into_iter().flat_map(BTreeMap::keys) {
            self.poll_from(hub, &Key::new(cluster.clone(), name.clone()), hub.queue.now());
        }
    }

    /// Has a view polled when its first turn from `time` on comes.
    fn poll_from(&self, hub: &mut Hub, key: &Key, time: TimeDelta) {
        let Some(view) = self.views.get(&key.namespace).and_then(|views| views.get(&key.name)) else { return };
        let wait = (view.created - time).num_milliseconds().rem_euclid(view.interval_seconds * 1000);
        hub.queue.at(time + TimeDelta::milliseconds(wait), Scheduled::View(key.clone()));
    }
}

/// A failed read leaves the last result in place.
fn status<'a>(old: Option<&'a str>, scope: &Scope, seen: &'a Seen, now: Value) -> ViewStatus<'a> {
    let old: ViewStatus = old.and_then(|old| serde_json::from_str(old).ok()).unwrap_or_default();
    let (status, reason, message, result) = match seen {
        Seen::Found(json) => {
            ("True", "GetResourceProcessing", "Watching resources successfully".into(), serde_json::from_str(json).ok())
        }
        _ => {
            let message = format!("failed to get resource with err: {} {:?} not found", scope.resource, scope.name);
            ("False", "GetResourceFailed", message, old.result)
        }
    };
    let before = &old.conditions[0];
    let since = if before["status"] == status { &before["lastTransitionTime"] } else { &now };
    let condition = json!({ "type": "Processing", "status": status, "reason": reason, "message": message, "lastTransitionTime": since });
    ViewStatus { conditions: [condition], result }
}
