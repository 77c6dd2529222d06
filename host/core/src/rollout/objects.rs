//! Keeps a rollout's Placements and bindings as its state says they should be.

use std::collections::HashSet;

use itertools::Itertools;
use tranche_api::{
    Key, Kind, Name,
    owned::{Content, Owned},
};

use super::{Priority, Put, Turn, Write, owner, reason::Wait, state::Phase};
use crate::{hook::Outcome, hub::Address};

/// The Placement and the binding that enforce one policy. Both have the same name.
struct Pair {
    key: Key,
    desired_name: Name,
    policy: Name,
}

impl Pair {
    fn put(&self, content: Content) -> Put {
        let Pair { key, desired_name, policy } = self;
        Put { key: key.clone(), desired_name: desired_name.clone(), policy: policy.clone(), content, replaces: None }
    }
}

fn selected(object: &Owned) -> &[Name] {
    if let Some(Content::Placement(clusters)) = &object.content { clusters } else { &[] }
}

impl<'a> Turn<'a> {
    /// The rollout's objects, but for those that are on their way out.
    pub(super) fn owned(&self) -> impl Iterator<Item = (&'a Address, &'a Owned)> + use<'a> {
        let hub = self.at.hub;
        let addresses = hub.by_owner.get(&owner(&self.at.cgu.metadata)).into_iter().flatten();
        addresses.filter_map(|address| hub.owned.get_key_value(address)).filter(|(_, object)| !object.deleting)
    }

    pub(super) fn keep_objects(&mut self) {
        self.keep_plugin_views();
        let is_waiting = self.state.phase() == Phase::Waiting;
        if is_waiting && (self.undecided || !self.state.is_valid()) {
            // They may well be needed again, so they stay as long as they enforce nothing.
            self.state.placements = self.at.stored.placements.clone();
            return self
                .remove_where(|turn, address, object| address.0 == Kind::Placement && turn.is_astray(address, object));
        }
        let pairs = self.pairs();
        // Whoever must leave does so before anybody joins, or more than a batch would be enforced at once.
        let is_clear = !self.owned().any(|(address, object)| self.is_astray(address, object));
        for (index, pair) in pairs.iter().enumerate() {
            self.keep_pair(index, pair, is_clear);
        }
        self.keep_subscription_views();
        self.remove_where(|_, (kind, key), _| {
            *kind != Kind::ManagedClusterView && pairs.iter().all(|pair| pair.key != *key)
        });
    }

    /// Deletes all that the rollout made. Returns whether nothing is left.
    pub(super) fn remove_objects(&mut self) -> bool {
        self.remove_where(|_, _, _| true);
        self.owned().next().is_none()
    }

    /// What `deleteObjects: false` asks for: the last batch stays enforced. Returns whether nothing else is.
    pub(super) fn keep_last_batch(&mut self) -> bool {
        let before = self.wants.writes.len();
        let members: HashSet<Name> = self.state.members().iter().cloned().collect();
        for pair in self.pairs() {
            let Some(object) = self.at.hub.owned.get(&(Kind::Placement, pair.key.clone())) else { continue };
            let kept = selected(object).iter().filter(|name| members.contains(*name)).cloned().collect();
            self.put(Priority::Withdraw, pair.put(Content::Placement(kept)));
        }
        self.remove_where(|_, (kind, _), _| *kind == Kind::ManagedClusterView);
        self.wants.writes.len() == before
    }

    fn pairs(&mut self) -> Vec<Pair> {
        let policies = self.state.policies.clone();
        let pair = |policy: Key| {
            let desired_name =
                Name::from(format!("{}-{}-placement", self.at.cgu.metadata.name, policy.name).to_lowercase());
            let key = Key::new(policy.namespace.clone(), self.name_for(&policy.namespace, &desired_name));
            Pair { key, desired_name, policy: policy.name }
        };
        let pairs = policies.into_iter().map(pair).collect_vec();
        self.state.placements = pairs.iter().map(|pair| pair.key.name.clone()).sorted().collect();
        pairs
    }

    /// Whether an object is a Placement that enforces, or may, on a cluster that is neither in flight nor complete.
    fn is_astray(&self, (kind, key): &Address, object: &Owned) -> bool {
        let belongs = |name: &Name| self.is_admitted(name) || self.state.outcome(name) == Some(Outcome::Complete);
        let mut clusters = selected(object).iter().chain(self.at.hub.offered.get(key).into_iter().flatten());
        *kind == Kind::Placement && (object.content.is_none() || !clusters.all(belongs))
    }

    fn is_admitted(&self, cluster: &Name) -> bool {
        self.at.cgu.unreadable.is_none()
            && !self.is_deleted()
            && self.state.position(cluster).is_some()
            && self.at.stored.phase() == Phase::Rolling
            && self.at.stored.position(cluster).is_some()
    }

    fn keep_pair(&mut self, index: usize, pair: &Pair, is_clear: bool) {
        let address = (Kind::Placement, pair.key.clone());
        let object = self.at.hub.owned.get(&address);
        let present = object.map_or(&[][..], selected);

        // A cluster stays in the Placements that it has passed until the next batch begins, as in TALM.
        let members: HashSet<&Name> = self.at.stored.members().iter().collect();
        let stays = |name: &&Name| match self.state.position(name) {
            Some(position) => self.is_admitted(name) && (position.step >= index || self.state.is_preparing(name)),
            None => {
                self.state.outcome(name) == Some(Outcome::Complete)
                    && members.contains(name)
                    && !self.state.is_stopped()
            }
        };
        let joining = self.working().filter(|(_, step)| is_clear && object.is_some() && *step == index);
        let wanted =
            present.iter().filter(stays).chain(joining.map(|(name, _)| name)).sorted().dedup().cloned().collect_vec();

        let is_astray = object.is_some_and(|object| self.is_astray(&address, object));
        let in_use = self.state.phase() == Phase::Rolling;
        let priority = match () {
            () if is_astray => Priority::Withdraw,
            () if in_use && (object.is_none() || !wanted.is_empty()) => Priority::Enforce,
            () => Priority::Tidy,
        };
        if let Some(message) = object.and_then(|object| object.unsatisfied.clone()).filter(|_| in_use) {
            self.waits.push(Wait::Placement(pair.key.clone(), message));
        }
        let placement = pair.put(Content::Placement(wanted));
        match object.filter(|object| is_astray && !object.deleting && self.is_ours(&placement, object)) {
            // Even if it reads right, a write that is unaccounted for may have changed it.
            Some(object) => self.write(priority, Write::Put(Put { replaces: Some(object.version), ..placement })),
            None => self.put(priority, placement),
        }
        let is_safe = object.is_none_or(|object| self.is_ours(&pair.put(Content::Placement(vec![])), object));
        if is_clear && is_safe {
            let binding = Content::Binding { placement: pair.key.name.clone(), policy: pair.policy.clone() };
            self.put(if in_use { Priority::Enforce } else { Priority::Tidy }, pair.put(binding));
        }
    }

    /// The clusters that are to be enforced, each with the policy that it is at.
    pub(super) fn working(&self) -> impl Iterator<Item = (&Name, usize)> {
        let ready = self.state.flight().filter(|(name, _)| self.is_admitted(name) && !self.state.is_preparing(name));
        ready.map(|(name, position)| (name, position.step))
    }

    /// An object that has lost its owner labels is still known by its desired name.
    fn is_ours(&self, put: &Put, object: &Owned) -> bool {
        match &object.owner {
            Some(labelled) => *labelled == owner(&self.at.cgu.metadata),
            None => object.desired_name.as_deref() == Some(&format!("{}/{}", put.key.namespace, put.desired_name)),
        }
    }

    /// Writes an object if it is absent or differs.
    pub(super) fn put(&mut self, priority: Priority, put: Put) {
        match self.at.hub.owned.get(&(put.content.kind(), put.key.clone())) {
            None => self.write(priority, Write::Put(put)),
            Some(object) if !self.is_ours(&put, object) => self.waits.push(Wait::NameTaken(put.key)),
            Some(object) if object.deleting => {}
            Some(object) if object.owner.is_some() && object.content.as_ref() == Some(&put.content) => {}
            Some(object) => self.write(priority, Write::Put(Put { replaces: Some(object.version), ..put })),
        }
    }

    pub(super) fn remove_where(&mut self, is_unwanted: impl Fn(&Self, &Address, &Owned) -> bool) {
        let is_enforcing = self.owned().any(|(address, object)| self.is_astray(address, object));
        for (address, object) in self.owned() {
            if is_unwanted(self, address, object) {
                let (kind, key) = address.clone();
                let withdraws = is_enforcing && kind != Kind::ManagedClusterView;
                let priority = if withdraws { Priority::Withdraw } else { Priority::Tidy };
                self.write(priority, Write::Delete(kind, key, object.uid.clone()));
            }
        }
    }
}
