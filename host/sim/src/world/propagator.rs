//! OCM's policy propagator: it binds root policies to clusters, passes enforcement on, and reports compliance.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use chrono::TimeDelta;
use itertools::Itertools;
use kube::core::SelectorExt;
use serde_json::{Value, json};
use tranche_api::{Key, Kind, Labels, Name, labels, object::Body, policy::Listed};

use super::{
    Behaviour, Binding, Hub, Setup, What,
    agenda::{Chore, Due},
    server::{Part, Stored, Write, timestamp},
    site::Site,
};

/// How often the root policies' status is written on a fleet of this size; zero means at once.
///
/// Each write lists the whole fleet, so the real propagator also gathers its changes when there are many.
pub fn report_period(clusters: usize) -> TimeDelta {
    TimeDelta::seconds(match clusters {
        0..=200 => 0,
        201..=1000 => 5,
        _ => 15,
    })
}

/// The propagator and the sites behind it.
pub struct Propagator {
    seed: u64,
    delay: TimeDelta,
    behaviour: Behaviour,
    behaviours: BTreeMap<Name, Behaviour>,
    bindings: BTreeMap<Key, Binding>,
    sites: BTreeMap<Name, Site>,
    offline: BTreeSet<Name>,
    /// For each root policy, the clusters that it is bound to and what each last reported.
    bound: BTreeMap<Key, Listed>,
    /// The root policies whose status is behind that.
    unpublished: BTreeSet<Key>,
    /// How many bindings enforce a policy on a cluster.
    enforcers: HashMap<(Name, Key), i32>,
}

impl Propagator {
    pub fn new(setup: &Setup) -> Propagator {
        Propagator {
            seed: setup.seed,
            delay: setup.binding_delay,
            behaviour: setup.site.clone(),
            behaviours: setup.sites.clone(),
            bindings: setup.bindings.clone(),
            sites: BTreeMap::new(),
            offline: BTreeSet::new(),
            bound: BTreeMap::new(),
            unpublished: BTreeSet::new(),
            enforcers: HashMap::new(),
        }
    }

    /// Takes in a write to the hub.
    pub fn observe(&mut self, hub: &mut Hub, write: &Write) {
        let [old, new] = [&write.old, &write.new].map(|side| side.as_ref().map(|stored| &stored.object.body));
        match (old, new) {
            (Some(Body::Cluster(old)), Some(Body::Cluster(new))) if old.labels == new.labels => {}
            (Some(Body::Root(_)), Some(Body::Root(_))) => self.pass_edit_on(hub, write),
            (Some(Body::Root(_)), _) | (_, Some(Body::Root(_))) => {
                self.later(hub, Chore::BindPolicy(write.key.clone()))
            }
            _ if write.kind == Kind::ManagedCluster => self.later(hub, Chore::BindCluster(write.key.name.clone())),
            _ => {}
        }
    }

    /// Gives the children of a root policy that has been edited its new wave, and a new version.
    fn pass_edit_on(&self, hub: &mut Hub, Write { key, old, new, .. }: &Write) {
        let [old, new] = [old, new].map(|side| side.as_deref().map(passed_on));
        for cluster in self.bound.get(key).filter(|_| old != new).into_iter().flat_map(HashMap::keys).sorted() {
            let patch = json!({ "metadata": { "annotations": new } });
            _ = hub.server.patch(Kind::Policy, &child_key(cluster, key), Part::Main, &patch);
        }
    }

    /// Takes in a change of enforcement.
    pub fn follow(&mut self, hub: &mut Hub, change: &What) {
        let (cluster, policy, step) = match change {
            What::Enforced { cluster, policy, .. } => (cluster, policy, 1),
            What::Withdrawn { cluster, policy, .. } => (cluster, policy, -1),
            _ => return,
        };
        *self.enforcers.entry((cluster.clone(), policy.clone())).or_default() += step;
        self.sync(hub, cluster, policy);
    }

    pub fn rebind(&mut self, hub: &mut Hub, policy: Key, binding: Binding) {
        self.bindings.insert(policy.clone(), binding);
        self.later(hub, Chore::BindPolicy(policy));
    }

    pub fn drift(&mut self, hub: &mut Hub, cluster: &Name, policy: &Key, compliant: bool) {
        if let Some(site) = self.sites.get_mut(cluster) {
            site.drift(policy, compliant);
            self.sync(hub, cluster, policy);
        }
    }

    /// Whether a cluster exists and is in touch with the hub.
    pub fn is_online(&self, cluster: &Name, now: TimeDelta) -> bool {
        self.sites.get(cluster).is_some_and(|site| site.is_online(now))
    }

    pub fn site(&self, cluster: &Name) -> Option<&Site> {
        self.sites.get(cluster)
    }

    pub fn carry_out(&mut self, hub: &mut Hub, chore: Chore) {
        match chore {
            Chore::BindCluster(cluster) => self.bind_cluster(hub, &cluster),
            Chore::BindPolicy(policy) => self.bind_policy(hub, &policy),
            Chore::Finish(cluster, policy) => self.sync(hub, &cluster, &policy),
            Chore::Connection(cluster) => self.connect(hub, &cluster),
            Chore::Publish => {
                for policy in std::mem::take(&mut self.unpublished) {
                    hub.server.set_compliance(&policy, self.bound.get(&policy).cloned().unwrap_or_default());
                }
            }
        }
    }

    /// The hub that a run begins with has long been bound, whatever the delay.
    fn later(&self, hub: &mut Hub, chore: Chore) {
        let delay = if hub.agenda.now() < TimeDelta::zero() { TimeDelta::zero() } else { self.delay };
        hub.agenda.after(delay, Due::Chore(chore));
    }

    fn policies(&self) -> Vec<Key> {
        self.bound.keys().cloned().collect()
    }

    fn bind_cluster(&mut self, hub: &mut Hub, cluster: &Name) {
        if labels_of(hub, cluster).is_none() {
            self.sites.remove(cluster);
        } else if !self.sites.contains_key(cluster) {
            let behaviour = self.behaviours.get(cluster).unwrap_or(&self.behaviour).clone();
            self.sites.insert(cluster.clone(), Site::new(cluster.clone(), behaviour, self.seed, &mut hub.agenda));
            if self.is_online(cluster, hub.agenda.now()) {
                let (key, status) = (Key::global(cluster.clone()), availability(true, timestamp(hub.time())));
                _ = hub.server.patch(Kind::ManagedCluster, &key, Part::Status, &status);
            }
        }
        for policy in self.policies() {
            self.bind(hub, cluster, &policy);
        }
    }

    fn bind_policy(&mut self, hub: &mut Hub, policy: &Key) {
        self.bound.entry(policy.clone()).or_default();
        for cluster in self.sites.keys().cloned().collect::<Vec<_>>() {
            self.bind(hub, &cluster, policy);
        }
        self.publish(hub, policy);
    }

    fn bind(&mut self, hub: &mut Hub, cluster: &Name, policy: &Key) {
        let wanted = hub.server.get(Kind::Policy, policy).is_some()
            && labels_of(hub, cluster).is_some_and(|labels| selects(self.bindings.get(policy), cluster, labels));
        let bound = self.bound.entry(policy.clone()).or_default();
        if wanted != bound.contains_key(cluster) {
            let child = child_key(cluster, policy);
            // Like the real one, it goes on if a child is there already, is gone already, or cannot be made.
            if let Some(site) = self.sites.get_mut(cluster).filter(|_| wanted) {
                bound.insert(cluster.clone(), site.reported(policy));
                let mut object = child_policy(&child);
                if let Some(wave) = hub.server.get(Kind::Policy, policy).and_then(|it| it.meta.annotation(labels::WAVE))
                {
                    object["metadata"]["annotations"] = json!({ labels::WAVE: wave });
                }
                _ = hub.server.create(Kind::Policy, object, hub.time());
            } else {
                bound.remove(cluster);
                _ = hub.server.delete(Kind::Policy, &child, None, hub.time());
            }
            self.publish(hub, policy);
        }
        self.sync(hub, cluster, policy);
    }

    fn connect(&mut self, hub: &mut Hub, cluster: &Name) {
        let Some(online) = self.sites.get(cluster).map(|site| site.is_online(hub.agenda.now())) else { return };
        let changed = if online { self.offline.remove(cluster) } else { self.offline.insert(cluster.clone()) };
        let (key, status) = (Key::global(cluster.clone()), availability(online, timestamp(hub.time())));
        if changed && hub.server.patch(Kind::ManagedCluster, &key, Part::Status, &status).is_ok() {
            hub.note(What::Connection { cluster: cluster.clone(), online });
            for policy in self.policies() {
                self.sync(hub, cluster, &policy);
            }
        }
    }

    fn sync(&mut self, hub: &mut Hub, cluster: &Name, policy: &Key) {
        let Some(site) = self.sites.get_mut(cluster) else { return };
        let listed = self.bound.get_mut(policy).and_then(|bound| bound.get_mut(cluster));
        // An enforcing binding is restricted to clusters that are bound anyway, and selects by the `name` label.
        let enforced = listed.is_some()
            && self.enforcers.get(&(cluster.clone(), policy.clone())).is_some_and(|count| *count > 0)
            && labels_of(hub, cluster).is_some_and(|labels| labels.get(labels::CLUSTER_NAME) == Some(cluster));
        if let (Some(compliant), Some(listed)) = (site.sync(policy, enforced, &mut hub.agenda), listed) {
            *listed = compliant;
            hub.note(What::Compliance { cluster: cluster.clone(), policy: policy.clone(), compliant });
            self.publish(hub, policy);
        }
    }

    fn publish(&mut self, hub: &mut Hub, policy: &Key) {
        if self.unpublished.is_empty() {
            let (now, period) = (hub.agenda.now().num_seconds(), report_period(self.sites.len()).num_seconds());
            let due = now + (-now).checked_rem_euclid(period).unwrap_or_default();
            hub.agenda.at(TimeDelta::seconds(due), Due::Chore(Chore::Publish));
        }
        self.unpublished.insert(policy.clone());
    }
}

fn labels_of<'a>(hub: &'a Hub, cluster: &Name) -> Option<&'a Labels> {
    let stored = hub.server.get(Kind::ManagedCluster, &Key::global(cluster.clone()))?;
    stored.meta.deletion_timestamp.is_none().then_some(&stored.meta.labels)
}

fn selects(binding: Option<&Binding>, cluster: &Name, labels: &Labels) -> bool {
    match binding {
        None => true,
        Some(Binding::Clusters(clusters)) => clusters.contains(cluster),
        Some(Binding::Labels(selectors)) => {
            let labels = labels.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect();
            selectors.iter().any(|selector| selector.matches(&labels))
        }
    }
}

fn child_key(cluster: &Name, policy: &Key) -> Key {
    Key::new(cluster.clone(), format!("{}.{}", policy.namespace, policy.name))
}

/// The annotations by which a child follows its root. Its spec is filled in only when it is read whole.
fn passed_on(root: &Stored) -> Value {
    json!({ labels::WAVE: root.meta.annotation(labels::WAVE), "root-generation": root.meta.generation.to_string() })
}

/// A child with its hub templates rendered. The engine reads no more of one than this.
fn child_policy(key: &Key) -> Value {
    let root = format!("{:.1$}", key.name, labels::MAX_VALUE);
    let labels = json!({ labels::ROOT_POLICY: root.trim_end_matches(['-', '.']) });
    json!({ "metadata": { "namespace": key.namespace, "name": key.name, "labels": labels }, "spec": {} })
}

fn availability(online: bool, since: Value) -> Value {
    let (status, reason) =
        if online { ("True", "ManagedClusterAvailable") } else { ("Unknown", "ManagedClusterLeaseUpdateStopped") };
    json!({ "status": { "conditions": [
        { "type": "ManagedClusterConditionAvailable", "status": status, "reason": reason, "lastTransitionTime": since },
    ]}})
}
