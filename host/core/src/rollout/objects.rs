//! Writes and deletes the objects that a rollout owns.

use tranche_api::{Kind, owned::Owned};

use super::{Priority, Put, Turn, Write, owner, reason::Wait, works};
use crate::hub::{Address, Topic};

/// Whether an object belongs to pre-caching or backup, whose views and actions have fixed names.
pub(super) fn is_for_job((kind, key): &Address) -> bool {
    let name = key.name.strip_prefix("view-").unwrap_or(&key.name);
    matches!(kind, Kind::ManagedClusterView | Kind::ManagedClusterAction)
        && (name.starts_with("precache-") || name.starts_with("backup-"))
        // A CGU's name, with which those of its Subscriptions' views begin, may be anything.
        && !name.contains("-subscription-")
}

impl<'a> Turn<'a> {
    /// The objects that the rollout made for its steps and its plugins, but for those that are on their way out.
    pub(super) fn owned(&self) -> impl Iterator<Item = (&'a Address, &'a Owned)> + use<'a> {
        self.all_owned().filter(|(address, _)| !is_for_job(address))
    }

    /// The same, with those of its jobs on the spokes.
    pub(super) fn all_owned(&self) -> impl Iterator<Item = (&'a Address, &'a Owned)> + use<'a> {
        let (hub, now) = (self.at.hub, self.at.now);
        let addresses = hub.by_owner.get(&owner(&self.at.cgu.metadata)).into_iter().flatten();
        addresses
            .filter_map(|address| hub.owned.get_key_value(address))
            .filter(move |(_, object)| !object.deleting && !works::awaits_offline_agent(object, now))
    }

    pub(super) fn owns(&self, object: &Owned) -> bool {
        object.owner == Some(owner(&self.at.cgu.metadata))
    }

    /// An object that has lost its owner labels is still known by its desired name.
    pub(super) fn is_ours(&self, put: &Put, object: &Owned) -> bool {
        match &object.owner {
            Some(_) => self.owns(object),
            None => object.desired_name.as_deref() == Some(&put.full_desired_name()),
        }
    }

    /// Whether someone else's object has the name of this one.
    pub(super) fn is_name_taken(&self, put: &Put) -> bool {
        let (hub, address) = (self.at.hub, (put.content.kind(), put.key.clone()));
        hub.placements.get(&address).is_some() || hub.owned.get(&address).is_some_and(|it| !self.is_ours(put, it))
    }

    /// Writes an object if it is absent or differs.
    pub(super) fn put(&mut self, priority: Priority, put: Put) {
        if self.is_name_taken(&put) {
            self.wants.topics.push(Topic::Object(put.content.kind(), put.key.clone()));
            return self.waits.push(Wait::NameTaken(put.key));
        }
        match self.at.hub.owned.get(&(put.content.kind(), put.key.clone())) {
            None => self.write(priority, Write::Put(put)),
            Some(object) if object.deleting => {}
            Some(object) if object.owner.is_some() && object.content.as_ref() == Some(&put.content) => {}
            Some(object) => self.write(priority, Write::Put(Put { replaces: Some(object.version), ..put })),
        }
    }

    /// Makes an object that is never changed afterwards, unless it exists.
    pub(super) fn ensure(&mut self, priority: Priority, put: Put) {
        match self.at.hub.owned.get(&(put.content.kind(), put.key.clone())) {
            Some(object) if self.owns(object) => {}
            _ => self.put(priority, put),
        }
    }

    /// Deletes the objects that `is_unwanted` picks. No view enforces anything, so its deletion is never pressing.
    pub(super) fn remove_where(&mut self, priority: Priority, is_unwanted: impl Fn(&Self, &Address, &Owned) -> bool) {
        for (address, object) in self.owned() {
            if is_unwanted(self, address, object)
                && !self.is_only_proof(&address.1, object)
                && self.withdraw_approval(address, object)
                && self.orphan_before_deletion(priority, &address.1, object)
            {
                let (kind, key) = address.clone();
                let priority = if kind == Kind::ManagedClusterView { Priority::Background } else { priority };
                self.write(priority, Write::Delete(kind, key, object.uid.clone()));
            }
        }
    }
}
