//! OCM's policy propagator: it binds root policies to clusters, passes enforcement on, and reports compliance.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    rc::Rc,
};

use chrono::TimeDelta;
use itertools::Itertools;
use kube::core::SelectorExt;
use serde_json::json;
use tranche_api::{FastHash, Key, Kind, Labels, Name, labels, object::Body, policy::Listed, version::Version};

use super::{
    Behaviour, Binding, Damage, HUB_AGE, Hub, SavedPolicies, Setup, TraceEvent, availability,
    child::ChildPolicy,
    content::Content,
    queue::{PropagatorTask, Scheduled},
    server::Write,
    site::Site,
    stored::Stored,
    versions,
};

impl Hub {
    /// How often the root policies' status is written on a fleet of this size; zero means at once.
    ///
    /// Each write lists the whole fleet, so the real propagator also gathers its changes when there are many.
    pub(super) fn report_period(&self, clusters: usize) -> TimeDelta {
        self.report_period.unwrap_or(TimeDelta::seconds(match clusters {
            0..=200 => 0,
            201..=1000 => 5,
            _ => 15,
        }))
    }
}

/// The time at which what changes now is reported.
pub fn next_report(now: TimeDelta, period: TimeDelta) -> TimeDelta {
    let now = now.num_seconds();
    TimeDelta::seconds(now + (-now).checked_rem_euclid(period.num_seconds()).unwrap_or_default())
}

/// The propagator and the sites behind it.
pub struct Propagator {
    seed: u64,
    binding_delay: TimeDelta,
    edit_delay: TimeDelta,
    switch_delay: TimeDelta,
    behaviour: Behaviour,
    behaviours: BTreeMap<Name, Behaviour>,
    bindings: BTreeMap<Key, Binding>,
    intolerant: BTreeSet<Key>,
    releases: BTreeMap<Key, Version>,
    saved: SavedPolicies,
    /// What each root policy's children get, by the value of its hub templates.
    contents: BTreeMap<Key, BTreeMap<Name, Rc<Content>>>,
    /// The root policies with an edit that their children have yet to get.
    edited: BTreeSet<Key>,
    sites: HashMap<Name, Box<Site>, FastHash>,
    offline: BTreeSet<Name>,
    /// For each root policy, the clusters that it is bound to.
    bound: BTreeMap<Key, HashSet<Name, FastHash>>,
    /// For each root policy, the clusters that a binding selects, and what each one's child says.
    listed: BTreeMap<Key, Listed>,
    /// The root policies whose status is behind that.
    unpublished: BTreeSet<Key>,
    /// How many bindings enforce a policy on a cluster.
    enforcers: HashMap<(Name, Key), i32, FastHash>,
}

impl Propagator {
    pub fn new(setup: &Setup) -> Propagator {
        Propagator {
            seed: setup.seed,
            binding_delay: setup.binding_delay,
            edit_delay: setup.edit_delay,
            switch_delay: setup.switch_delay,
            intolerant: setup.intolerant.clone(),
            releases: setup.releases.clone(),
            saved: setup.saved.clone(),
            contents: BTreeMap::new(),
            edited: BTreeSet::new(),
            listed: BTreeMap::new(),
            behaviour: setup.site.clone(),
            behaviours: setup.sites.clone(),
            bindings: setup.bindings.clone(),
            sites: HashMap::default(),
            offline: BTreeSet::new(),
            bound: BTreeMap::new(),
            unpublished: BTreeSet::new(),
            enforcers: HashMap::default(),
        }
    }

    /// Takes in a write to the hub.
    pub fn observe(&mut self, hub: &mut Hub, Write { kind, key, old, new, .. }: &Write) {
        let is_root = |stored: &Rc<Stored>| matches!(stored.object.body, Body::Root(_));
        match (kind, old, new) {
            (Kind::ManagedCluster, Some(old), Some(new)) if self.selected_by(old) == self.selected_by(new) => {}
            (Kind::ManagedCluster, ..) => later(hub, self.binding_delay, PropagatorTask::BindCluster(key.name.clone())),
            (Kind::Policy, Some(old), Some(new)) if is_root(old) && is_root(new) => {
                let (old, new) = (&old.meta, &new.meta);
                if (old.generation, &old.labels, &old.annotations) != (new.generation, &new.labels, &new.annotations) {
                    self.contents.remove(key);
                    self.edited.insert(key.clone());
                    later(hub, self.edit_delay, PropagatorTask::PassOn(key.clone()));
                }
            }
            (Kind::Policy, ..) if old.iter().chain(new).any(is_root) => {
                self.contents.remove(key);
                let is_made_again = self.bound.get(key).is_some_and(|bound| !bound.is_empty());
                let task = if is_made_again && hub.queue.now() > -HUB_AGE {
                    PropagatorTask::PassOn
                } else {
                    PropagatorTask::BindPolicy
                };
                later(hub, self.binding_delay, task(key.clone()));
            }
            _ => {}
        }
    }

    /// All that decides which placements select a cluster.
    fn selected_by<'a>(&self, cluster: &'a Stored) -> (&'a Labels, bool, bool) {
        let is_tainted = !self.intolerant.is_empty() && availability::is_unreachable(cluster);
        (&cluster.meta.labels, cluster.meta.deletion_timestamp.is_some(), is_tainted)
    }

    /// Takes in a change of enforcement, or a cluster's result.
    pub fn follow(&mut self, hub: &mut Hub, change: &TraceEvent) {
        let switch = match change {
            TraceEvent::Enforced { cluster, policy, .. } => PropagatorTask::Switch(cluster.clone(), policy.clone(), 1),
            TraceEvent::Withdrawn { cluster, policy, .. } => {
                PropagatorTask::Switch(cluster.clone(), policy.clone(), -1)
            }
            // One that had nothing to do is recorded as complete too.
            TraceEvent::Result { result, .. }
                if result.state == "complete" && hub.outside.enforced_at(&result.name).is_some() =>
            {
                return self.sites.get_mut(&result.name).into_iter().for_each(|site| site.complete(&mut hub.queue));
            }
            _ => return,
        };
        if self.switch_delay.is_zero() { self.run(hub, switch) } else { later(hub, self.switch_delay, switch) }
    }

    pub fn rebind(&mut self, hub: &mut Hub, policy: Key, binding: Binding) {
        self.bindings.insert(policy.clone(), binding);
        later(hub, self.binding_delay, PropagatorTask::BindPolicy(policy));
    }

    pub fn drift(&mut self, hub: &mut Hub, cluster: &Name, policy: &Key, compliant: bool) {
        let content = self.content(hub, cluster, policy).filter(|_| compliant);
        if let Some(site) = self.sites.get_mut(cluster) {
            site.drift(policy, content.as_deref(), hub.queue.now());
            self.sync(hub, cluster, policy);
        }
    }

    pub fn set_hub_value(&mut self, hub: &mut Hub, cluster: &Name, value: Name) {
        if let Some(site) = self.sites.get_mut(cluster) {
            site.set_hub_value(value);
            for policy in self.policies() {
                self.pass_on(hub, cluster, &policy);
            }
        }
    }

    /// Whether a cluster exists and is in touch with the hub.
    pub fn is_online(&self, cluster: &Name, now: TimeDelta) -> bool {
        self.sites.get(cluster).is_some_and(|site| site.is_online(now))
    }

    pub fn site(&self, cluster: &Name) -> Option<&Site> {
        self.sites.get(cluster).map(Box::as_ref)
    }

    pub fn site_mut(&mut self, cluster: &Name) -> Option<&mut Site> {
        self.sites.get_mut(cluster).map(Box::as_mut)
    }

    pub fn run(&mut self, hub: &mut Hub, task: PropagatorTask) {
        match task {
            PropagatorTask::BindCluster(cluster) => self.bind_cluster(hub, &cluster),
            PropagatorTask::BindPolicy(policy) => self.bind_policy(hub, &policy),
            PropagatorTask::PassOn(policy) => {
                self.edited.remove(&policy);
                for cluster in self.bound.get(&policy).into_iter().flatten().cloned().sorted() {
                    self.pass_on(hub, &cluster, &policy);
                }
                self.bind_policy(hub, &policy);
            }
            PropagatorTask::Switch(cluster, policy, step) => {
                *self.enforcers.entry((cluster.clone(), policy.clone())).or_default() += step;
                self.sync(hub, &cluster, &policy);
            }
            PropagatorTask::Sync(cluster, policy) => self.sync(hub, &cluster, &policy),
            PropagatorTask::Connection(cluster) => self.connect(hub, &cluster),
            PropagatorTask::Reconnect(cluster) => self.reconnect(hub, &cluster),
            PropagatorTask::Break(cluster, damage) => self.break_down(hub, &cluster, &damage),
            PropagatorTask::Upgraded(cluster, versions) => {
                let [from, to] = *versions;
                hub.record(TraceEvent::Version { cluster, from, to });
            }
            PropagatorTask::ReportVersion(cluster) => self.report_version(hub, &cluster),
            PropagatorTask::Publish => {
                for policy in std::mem::take(&mut self.unpublished) {
                    hub.server.set_compliance(&policy, self.listed.get(&policy).cloned().unwrap_or_default());
                }
            }
        }
    }

    fn report_version(&mut self, hub: &mut Hub, cluster: &Name) {
        if let Some(version) = self.sites.get_mut(cluster).and_then(|site| site.take_report(hub.queue.now())) {
            versions::report(hub, cluster, &version);
        }
    }

    fn break_down(&mut self, hub: &mut Hub, cluster: &Name, damage: &Damage) {
        let Some(site) = self.sites.get_mut(cluster) else { return };
        hub.record(TraceEvent::Broke { cluster: cluster.clone() });
        let Damage::Policies(policies) = damage else { return site.disconnect(&mut hub.queue) };
        let lost =
            self.bound.iter().filter(|(policy, bound)| policies.contains(&policy.name) && bound.contains(cluster));
        let lost = lost.map(|(policy, _)| policy.clone()).collect_vec();
        site.lose(&lost);
        for policy in &lost {
            self.drift(hub, cluster, policy, false);
        }
    }

    fn policies(&self) -> Vec<Key> {
        self.bound.keys().cloned().collect()
    }

    /// What a site's child of a root policy should hold.
    pub fn rendered(&self, hub: &Hub, site: &Site, policy: &Key) -> Option<Rc<Content>> {
        let known = self.contents.get(policy).and_then(|contents| contents.get(site.hub_value())).cloned();
        known.or_else(|| {
            let content = Content::render(hub.server.get(Kind::Policy, policy)?.as_json(), site.hub_value());
            Some(Rc::new(content.leading_to(self.releases.get(policy))))
        })
    }

    /// The same, which is then kept for the other sites.
    fn content(&mut self, hub: &Hub, cluster: &Name, policy: &Key) -> Option<Rc<Content>> {
        let site = self.sites.get(cluster)?;
        let content = self.rendered(hub, site, policy)?;
        self.contents.entry(policy.clone()).or_default().insert(site.hub_value().clone(), content.clone());
        Some(content)
    }

    fn bind_cluster(&mut self, hub: &mut Hub, cluster: &Name) {
        if managed_cluster(hub, cluster).is_none() {
            self.sites.remove(cluster);
        } else if !self.sites.contains_key(cluster) {
            let behaviour = self.behaviours.get(cluster).unwrap_or(&self.behaviour).clone();
            let version = managed_cluster(hub, cluster).and_then(versions::reported);
            let site = Site::new(cluster.clone(), behaviour, self.seed, hub.zero, &mut hub.queue).at(version);
            if site.is_available(hub.queue.now()) {
                availability::set(hub, cluster, true);
            }
            self.sites.insert(cluster.clone(), Box::new(site));
        }
        for policy in self.policies() {
            self.bind(hub, cluster, &policy);
        }
    }

    fn bind_policy(&mut self, hub: &mut Hub, policy: &Key) {
        self.bound.entry(policy.clone()).or_default();
        for cluster in self.sites.keys().cloned().sorted() {
            self.bind(hub, &cluster, policy);
        }
        self.publish(hub, policy);
    }

    /// Like the real one, it goes on if a child is there already, is gone already, or cannot be made.
    fn bind(&mut self, hub: &mut Hub, cluster: &Name, policy: &Key) {
        let is_tolerated = |stored: &Stored| !self.intolerant.contains(policy) || !availability::is_unreachable(stored);
        let child = child_key(cluster, policy);
        let is_selected = managed_cluster(hub, cluster).is_some_and(|it| {
            is_tolerated(it)
                && (selects(self.bindings.get(policy), cluster, &it.meta.labels) || self.saved.has_child(&child))
        });
        let content = self.content(hub, cluster, policy).filter(|_| is_selected && is_enabled(hub, policy));
        let bound = self.bound.entry(policy.clone()).or_default();
        if let Some(content) = content {
            if bound.insert(cluster.clone()) && hub.server.get(Kind::Policy, &child).is_none() {
                let saved = self.saved_child(hub, cluster, policy, &content);
                _ = hub.server.put_child(&child, saved.unwrap_or_else(|| ChildPolicy::new(content, hub.time())));
            }
        } else if bound.remove(cluster) {
            _ = hub.server.delete(Kind::Policy, &child, None, hub.time());
        }
        self.sync(hub, cluster, policy);
    }

    /// The child that a saved hub begins with. Any rollout that was enforcing it is played from its start.
    fn saved_child(&self, hub: &Hub, cluster: &Name, policy: &Key, content: &Rc<Content>) -> Option<ChildPolicy> {
        let root = hub.server.get(Kind::Policy, policy).filter(|_| hub.queue.now() == -HUB_AGE)?;
        let mut json = self.saved.child(&child_key(cluster, policy), hub.time())?;
        json_patch::merge(
            &mut json["spec"],
            &json!({ "remediationAction": root.as_json()["spec"]["remediationAction"] }),
        );
        let mut child = ChildPolicy::read(&json, hub.time());
        if child.spec() == content.spec(false).get() {
            child.content = content.clone();
        }
        (child.status.as_ref()?.compliant == self.sites.get(cluster)?.holds(policy, content)).then_some(child)
    }

    /// Gives a child its root's present labels, annotations and spec.
    fn pass_on(&mut self, hub: &mut Hub, cluster: &Name, policy: &Key) {
        let key = child_key(cluster, policy);
        let (Some(content), Some(child)) = (self.content(hub, cluster, policy), stored_child(hub, &key)) else {
            return;
        };
        let (old, new) = (child, child.with_spec(content, child.overridden, hub.time()));
        if new.spec() != old.spec() || !new.content.has_metadata_of(&old.content) {
            _ = hub.server.put_child(&key, new);
            self.sync(hub, cluster, policy);
        }
    }

    fn connect(&mut self, hub: &mut Hub, cluster: &Name) {
        let Some(online) = self.sites.get(cluster).map(|site| site.is_available(hub.queue.now())) else { return };
        let changed = if online { self.offline.remove(cluster) } else { self.offline.insert(cluster.clone()) };
        if changed && availability::set(hub, cluster, online) {
            hub.record(TraceEvent::Connection { cluster: cluster.clone(), online });
            self.sync_all(hub, cluster);
        }
    }

    /// The site's other agents wake at a write to its ManagedCluster, so it gets one even if it was never missed.
    fn reconnect(&mut self, hub: &mut Hub, cluster: &Name) {
        if self.is_online(cluster, hub.queue.now()) && availability::set(hub, cluster, true) {
            self.sync_all(hub, cluster);
        }
    }

    fn sync_all(&mut self, hub: &mut Hub, cluster: &Name) {
        self.report_version(hub, cluster);
        for policy in self.policies() {
            self.sync(hub, cluster, &policy);
        }
    }

    /// Brings a child's action, its site, its status and the cluster's entry in the root up to now.
    fn sync(&mut self, hub: &mut Hub, cluster: &Name, policy: &Key) {
        let (key, now) = (child_key(cluster, policy), hub.time());
        // An enforcing binding selects by the `name` label.
        let is_selected = self.enforcers.get(&(cluster.clone(), policy.clone())).is_some_and(|count| *count > 0)
            && managed_cluster(hub, cluster)
                .is_some_and(|it| it.meta.labels.get(labels::CLUSTER_NAME) == Some(cluster));
        if let Some(child) = stored_child(hub, &key).filter(|it| it.overridden != is_selected) {
            // The whole child is written, so an edit that is on its way comes with the switch.
            let edited = self.edited.contains(policy).then(|| self.content(hub, cluster, policy)).flatten();
            let switched = child.with_spec(edited.unwrap_or_else(|| child.content.clone()), is_selected, now);
            if switched.spec() != child.spec() {
                _ = hub.server.put_child(&key, switched);
            }
        }
        let stored = hub.server.get(Kind::Policy, &key).cloned();
        let child = stored.as_ref().and_then(|stored| stored.child.as_deref());
        let news = self.sites.get_mut(cluster).and_then(|site| site.sync(policy, child, &mut hub.queue));
        let compliant = news.as_ref().or(child.and_then(|child| child.status.as_ref())).is_some_and(|it| it.compliant);
        if let Some((child, status)) = child.zip(news) {
            _ = hub.server.put_child(&key, child.with_status(status, now));
        }

        // A cluster that only a restricted binding selects gets no child, but is listed, with no verdict.
        let is_bound = self.bound.get(policy).is_some_and(|bound| bound.contains(cluster));
        let entry = (is_bound || (is_selected && is_enabled(hub, policy))).then_some(compliant);
        let before = self.listed.entry(policy.clone()).or_default().set(cluster, entry);
        if before != entry {
            if before.is_some() && is_bound {
                hub.record(TraceEvent::Compliance { cluster: cluster.clone(), policy: policy.clone(), compliant });
            }
            self.publish(hub, policy);
        }
    }

    fn publish(&mut self, hub: &mut Hub, policy: &Key) {
        if self.unpublished.is_empty() {
            hub.queue.at(
                next_report(hub.queue.now(), hub.report_period(self.sites.len())),
                Scheduled::PropagatorTask(PropagatorTask::Publish),
            );
        }
        self.unpublished.insert(policy.clone());
    }
}

/// The hub that a run begins with has long been bound, whatever the delay.
fn later(hub: &mut Hub, delay: TimeDelta, task: PropagatorTask) {
    let delay = if hub.queue.now() < TimeDelta::zero() { TimeDelta::zero() } else { delay };
    hub.queue.after(delay, Scheduled::PropagatorTask(task));
}

fn managed_cluster<'a>(hub: &'a Hub, cluster: &Name) -> Option<&'a Stored> {
    let stored = hub.server.get(Kind::ManagedCluster, &Key::global(cluster.clone()))?;
    stored.meta.deletion_timestamp.is_none().then_some(stored)
}

fn stored_child<'a>(hub: &'a Hub, key: &Key) -> Option<&'a ChildPolicy> {
    hub.server.get(Kind::Policy, key)?.child.as_deref()
}

fn is_enabled(hub: &Hub, policy: &Key) -> bool {
    hub.server
        .get(Kind::Policy, policy)
        .is_some_and(|root| !matches!(&root.object.body, Body::Root(root) if root.disabled))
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

pub fn child_key(cluster: &Name, policy: &Key) -> Key {
    Key::new(cluster.clone(), [&policy.namespace, ".", &policy.name].concat())
}
