//! Keeps the view of the hub current, from watches and from the replies to our own requests, and says what changed.
//!
//! A reply and a watch event can arrive in either order, so versions decide which is kept: neither takes an object back
//! to an older state, nor brings back one that was deleted.

mod policies;

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use chrono::TimeDelta;
use tranche_api::{
    FastHash, Key, Kind, Name, Object, Time,
    campaign::request_target,
    cluster::Cluster,
    condition::Truth,
    object::Body,
    owned::{Content, Owned, Seen},
    placement,
    plugin::StoredPlugin,
    version,
};
use tranche_core::{
    campaign_steering::may_deny,
    hook::Read,
    hub::{Address, Hub, Topic},
};

/// A watch that is back within this has failed by itself, and the hub was there for the clusters all along.
const BRIEF_INTERRUPTION: TimeDelta = TimeDelta::seconds(3);

#[derive(Default)]
pub(crate) struct Cache {
    pub hub: Hub,
    /// What has changed since this was last taken.
    pub changes: CacheChanges,
    versions: HashMap<Address, u64, FastHash>,
    /// The objects of which a patch has been sent that names the present version, and may yet land.
    pub patched: HashSet<Address>,
    /// How far each kind's watch has come. It has delivered every change up to there.
    watched: HashMap<Kind, u64, FastHash>,
    /// What the last child of each root policy asks for.
    shared_contents: HashMap<Key, Arc<tranche_api::policy::Contents>>,
    /// The violation texts of child policies, and some that no child has any more.
    shared_violations: HashSet<Arc<str>, FastHash>,
}

#[derive(Default)]
pub(crate) struct CacheChanges {
    pub topics: Vec<Topic>,
    /// The owner labels and the namespace of each object of a rollout's.
    pub owned: Vec<(Key, Name)>,
    pub plugins: Vec<(Name, Option<Arc<StoredPlugin>>)>,
    /// Whether a PluginRequirement or a PluginRevocation has changed.
    pub controls: bool,
}

impl Cache {
    pub fn version(&self, address: &Address) -> Option<u64> {
        self.versions.get(address).copied()
    }

    /// Replaces all of a kind; `None` if the hub does not serve it.
    pub fn list(&mut self, now: Time, kind: Kind, objects: Option<Vec<Object>>) {
        let served = &mut self.hub.served;
        if kind.is_optional() && if objects.is_some() { served.insert(kind) } else { served.remove(&kind) } {
            self.changes.topics.push(Topic::Served);
        }
        let objects = objects.unwrap_or_default();
        let listed: HashSet<&Key> = objects.iter().map(|object| &object.key).collect();
        let gone = self.versions.keys().filter(|(of, key)| *of == kind && !listed.contains(key));
        for address in gone.cloned().collect::<Vec<_>>() {
            self.evict(now, &address);
        }
        let newest = objects.iter().map(|object| object.version).max().unwrap_or(0);
        let watched = self.watched.get(&kind).copied().unwrap_or(0);
        for object in objects {
            // Only a reply can be newer than a list. Otherwise a lower version means that etcd was restored.
            let known = self.version(&(kind, object.key.clone()));
            if known.is_none_or(|known| known < object.version || (known > object.version && known <= watched)) {
                self.store(now, object);
            }
        }
        self.watched.insert(kind, newest);
    }

    pub fn interrupted(&mut self, now: Time, kind: Kind) {
        self.hub.interrupted_at.entry(kind).or_insert(now);
    }

    pub fn resumed(&mut self, now: Time, kind: Kind) {
        let Some(since) = self.hub.interrupted_at.remove(&kind) else { return };
        self.hub.resumed_at.extend((now - since > BRIEF_INTERRUPTION).then_some((kind, now)));
        self.changes.topics.push(Topic::Watch(kind));
    }

    pub fn changed(&mut self, now: Time, object: Object) {
        self.note_watched(&object);
        self.store_if_newer(now, object);
    }

    pub fn deleted(&mut self, now: Time, object: Object) {
        self.note_watched(&object);
        let address = (object.kind, object.key);
        // A reply may already have shown its successor of the same name.
        if self.version(&address).is_some_and(|known| known <= object.version) {
            self.evict(now, &address);
        }
    }

    /// Takes in a reply, unless the watch has overtaken it and may since have seen the object go.
    pub fn replied(&mut self, now: Time, object: Object) {
        if matches!(object.body, Body::Whole(_)) {
            return;
        }
        let is_unwatched =
            object.kind.watch_label().is_some() && matches!(&object.body, Body::Owned(owned) if owned.owner.is_none());
        if is_unwatched || self.watched.get(&object.kind).is_none_or(|watched| *watched < object.version) {
            self.store_if_newer(now, object);
        }
    }

    /// Notes that a delete was accepted. The watch will say when the object has gone, if it has owner labels.
    pub fn deleting(&mut self, now: Time, address: &Address, uid: &Name) {
        match self.hub.owned.get_mut(address).filter(|object| object.uid == *uid) {
            Some(object) if object.owner.is_none() => self.evict(now, address),
            Some(object) => object.deleting = true,
            None => {}
        }
    }

    pub fn evict(&mut self, now: Time, address: &Address) {
        self.versions.remove(address);
        self.patched.remove(address);
        self.put(now, address.clone(), Body::Ignored);
    }

    fn note_watched(&mut self, object: &Object) {
        let watched = self.watched.entry(object.kind).or_default();
        *watched = object.version.max(*watched);
    }

    fn store_if_newer(&mut self, now: Time, object: Object) {
        if self.version(&(object.kind, object.key.clone())).is_none_or(|known| known < object.version) {
            self.store(now, object);
        }
    }

    fn store(&mut self, now: Time, Object { kind, key, version, body }: Object) {
        let address = (kind, key);
        self.versions.insert(address.clone(), version);
        self.patched.remove(&address);
        self.put(now, address, body);
    }

    fn put(&mut self, now: Time, (kind, key): Address, body: Body) {
        match (kind, body) {
            (Kind::ClusterGroupUpgrade, body) => {
                match body {
                    Body::Cgu(cgu) => self.hub.cgus.insert(key.clone(), cgu),
                    _ => self.hub.cgus.remove(&key),
                };
                self.changes.topics.push(Topic::Cgu(key));
            }
            (Kind::ImageBasedGroupUpgrade, body) => {
                match body {
                    Body::Ibgu(ibgu) => self.hub.ibgus.insert(key.clone(), ibgu),
                    _ => self.hub.ibgus.remove(&key),
                };
                self.changes.topics.push(Topic::Object(kind, key));
            }
            (Kind::Campaign, body) => {
                let old = match body {
                    Body::Campaign(campaign) => self.hub.campaigns.insert(key.clone(), campaign),
                    _ => self.hub.campaigns.remove(&key),
                };
                let may_deny = may_deny(old.as_deref(), self.hub.campaigns.get(&key).map(Arc::as_ref));
                self.changes.topics.extend(may_deny.then(|| Topic::Requests(request_target(&key))));
                self.changes.topics.push(Topic::Object(kind, key));
            }
            (Kind::HubWork, body) => {
                let old = match body {
                    Body::HubWork(work) => self.hub.hub_works.insert(key.clone(), *work),
                    _ => self.hub.hub_works.remove(&key),
                };
                let works = old.iter().chain(self.hub.hub_works.get(&key));
                self.changes.topics.extend(works.map(|work| Topic::HubWorks(work.campaign.clone())));
            }
            (Kind::Request(_), body) => {
                let request = if let Body::Request(request) = body { Some(request) } else { None };
                self.changes
                    .topics
                    .extend(self.hub.requests.put((kind, key), request).into_iter().map(Topic::Requests));
            }
            (_, Body::Plugin(plugin)) => self.changes.plugins.push((key.name, Some(plugin))),
            (Kind::Plugin, _) => self.changes.plugins.push((key.name, None)),
            (Kind::PluginRequirement, body) => {
                match body {
                    Body::Requirement(requirement) => self.hub.controls.requirements.insert(key.name, *requirement),
                    _ => self.hub.controls.requirements.remove(&key.name),
                };
                self.changes.controls = true;
            }
            (Kind::PluginRevocation, body) => {
                match body {
                    Body::Revocation(revocation) => self.hub.controls.revocations.insert(key.name, *revocation),
                    _ => self.hub.controls.revocations.remove(&key.name),
                };
                self.changes.controls = true;
            }
            (_, Body::Cluster(cluster)) => self.put_cluster(now, key.name, Some(cluster)),
            (Kind::ManagedCluster, _) => self.put_cluster(now, key.name, None),
            (Kind::Policy, body) => {
                let (root, child) = match body {
                    Body::Root(root) => (Some(*root), None),
                    Body::Child(child) => (None, Some(child)),
                    _ => (None, None),
                };
                self.changes.topics.extend(child.is_some().then(|| Topic::Object(kind, key.clone())));
                self.put_child(now, &key, child);
                self.put_root(now, key, root);
            }
            (Kind::ManifestWorkReplicaSet, body) => {
                match body {
                    Body::Template(template) => self.hub.templates.insert(key.clone(), template),
                    _ => self.hub.templates.remove(&key),
                };
                self.changes.topics.push(Topic::Object(kind, key));
            }
            (Kind::PreCachingConfig | Kind::Overrides, body) => {
                match body {
                    Body::Precaching(settings) => self.hub.precaching.insert((kind, key.clone()), *settings),
                    _ => self.hub.precaching.remove(&(kind, key.clone())),
                };
                self.changes.topics.push(Topic::Object(kind, key));
            }
            (_, body) => {
                // An object passes from a rollout's to a user's when it loses its labels and annotations.
                let (owned, placement) = match body {
                    Body::Owned(owned) => (Some(*owned), None),
                    Body::Placement(spec) => (None, Some(*spec)),
                    _ => (None, None),
                };
                self.put_placement((kind, key.clone()), placement);
                self.put_owned((kind, key), owned);
            }
        }
    }

    fn put_placement(&mut self, address: Address, new: Option<placement::Spec>) {
        if self.hub.placements.get(&address) == new.as_ref() {
            return;
        }
        let before = self.hub.policies_placed_by(&address);
        self.hub.placements.put(&address, new);
        let policies = before.into_iter().chain(self.hub.policies_placed_by(&address));
        self.changes.topics.extend(policies.map(|policy| Topic::Policy(policy.name)));
        self.changes.topics.push(Topic::Object(address.0, address.1));
    }

    /// Notes that a cluster's labels, or the policies bound to it, have changed.
    fn note_selection_change(&mut self, now: Time, cluster: &Name) {
        if self.hub.fleet.get(cluster).is_some() {
            self.hub.changed_at.insert(cluster.clone(), now);
        } else {
            self.hub.changed_at.remove(cluster);
        }
        self.changes.topics.push(Topic::Site(cluster.clone()));
    }

    fn put_cluster(&mut self, now: Time, name: Name, new: Option<Arc<Cluster>>) {
        if self.hub.fleet.get(&name) == new.as_ref() {
            return;
        }
        let old = self.hub.fleet.put(&name, new.clone());
        if let Some((old, new)) = old.as_ref().zip(new.as_ref()).filter(|_| !self.hub.campaigns.is_empty()) {
            let keys = old.labels.keys().chain(new.labels.keys());
            let changed = keys.filter(|key| old.labels.get(*key) != new.labels.get(*key));
            let [before, after] = [old, new].map(|cluster| cluster.version.as_deref().and_then(version::parse));
            self.changes
                .topics
                .extend(changed.cloned().map(Topic::Label).chain((after < before).then_some(Topic::Downgrade)));
        }
        match old.as_ref().zip(new.as_ref()) {
            Some((old, new)) if old.labels == new.labels && !may_be_selected_again(old, new) => {
                let has_changed = (old.available, old.is_down, &old.taints, &old.version)
                    != (new.available, new.is_down, &new.taints, &new.version);
                self.changes.topics.extend(has_changed.then(|| Topic::Site(name.clone())));
            }
            _ => self.note_selection_change(now, &name),
        }
        // Nobody can have read a cluster before the first list has ended.
        if self.watched.contains_key(&Kind::ManagedCluster) {
            let is_new =
                |(key, value): &(&Name, &Name)| old.as_ref().and_then(|old| old.labels.get(*key)) != Some(value);
            let added = new.iter().flat_map(|new| &new.labels).filter(is_new);
            let labels = old.iter().flat_map(|old| &old.labels).chain(added);
            let by_label =
                labels.flat_map(|(key, value)| [None, Some(value.clone())].map(|v| Read::Labelled(key.clone(), v)));
            self.changes.topics.extend(by_label.chain([Read::Cluster(name), Read::Fleet]).map(Topic::Read));
        }
    }

    /// Keeps what a view shows where hook calls can take a snapshot of it.
    fn put_view(&mut self, address: &Address, new: Option<&Owned>) {
        let shown = |view: &Owned| match (&view.owner, &view.content) {
            (Some(owner), Some(Content::View(scope))) => {
                Some((owner.clone(), (address.1.namespace.clone(), scope.clone()), view.seen.clone()))
            }
            _ => None,
        };
        let (old, new) = (self.hub.owned.get(address).and_then(shown), new.and_then(shown));
        if old == new {
            return;
        }
        if let Some((owner, what, _)) = &old
            && self.hub.views.get_mut(owner).is_some_and(|views| views.remove(what).is_some() && views.is_empty())
        {
            self.hub.views.remove(owner);
        }
        for (_, (cluster, scope), seen) in old.iter().chain(&new) {
            self.changes
                .topics
                .extend((*seen != Seen::Pending).then(|| Topic::Read(Read::Spoke(cluster.clone(), scope.clone()))));
        }
        if let Some((owner, what, seen)) = new {
            self.hub.views.entry(owner).or_default().insert(what, seen);
        }
    }

    fn put_owned(&mut self, address: Address, new: Option<Owned>) {
        self.put_view(&address, new.as_ref());
        // Every write names the version that it read, so none that named the old one can land any more.
        self.hub.offered.remove(&address);
        if address.0 == Kind::ManagedClusterAction {
            self.changes.topics.push(Topic::Object(address.0, address.1.clone()));
        }
        if let Some(owner) = self.hub.owned.remove(&address).and_then(|old| old.owner) {
            if self.hub.by_owner.get_mut(&owner).is_some_and(|all| all.remove(&address) && all.is_empty()) {
                self.hub.by_owner.remove(&owner);
            }
            self.changes.owned.push((owner, address.1.namespace.clone()));
        }
        if let Some(owner) = new.as_ref().and_then(|new| new.owner.clone()) {
            self.hub.by_owner.entry(owner.clone()).or_default().insert(address.clone());
            self.changes.owned.push((owner, address.1.namespace.clone()));
        }
        self.hub.owned.extend(new.map(|new| (address, new)));
    }
}

/// Whether a cluster has lost a taint or become available. Until its children are back, it looks as if no policy bound it.
fn may_be_selected_again(old: &Cluster, new: &Cluster) -> bool {
    old.taints.iter().any(|taint| !new.taints.contains(taint))
        || (old.available != Truth::True && new.available == Truth::True)
}
