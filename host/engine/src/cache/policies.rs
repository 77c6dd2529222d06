//! Keeps root and child policies, with what the order of their changes shows of each verdict.

use std::sync::Arc;

use tranche_api::{
    Key, Time,
    policy::{Child, Listed, Root},
};
use tranche_core::hub::Topic;

use super::Cache;

impl Cache {
    pub(super) fn put_child(&mut self, now: Time, key: &Key, mut new: Option<Child>) {
        let Some(root) = key.name.split_once('.').map(|(namespace, name)| Key::new(namespace, name)) else { return };
        let cluster = &key.namespace;
        if let Some(violation) = new.as_mut().and_then(|new| new.violation.as_mut()) {
            self.share_violation(violation);
        }
        let children = self.hub.children.entry(cluster.clone()).or_default();
        let old = children.iter().position(|child| child.root == root).map(|index| children.swap_remove(index));
        if let Some(new) = &mut new {
            new.observe(old.as_ref(), now);
            // Most children of a policy ask for the same, and share one copy of it.
            if let Some(contents) = &mut new.contents {
                match self.shared_contents.get(&root).filter(|shared| *shared == contents) {
                    Some(shared) => *contents = shared.clone(),
                    None => _ = self.shared_contents.insert(root.clone(), contents.clone()),
                }
            }
        }
        children.extend(new.clone());
        if children.is_empty() {
            self.hub.children.remove(cluster);
        }
        if new.as_ref().is_some_and(Child::has_report) && self.hub.reported.insert(root.clone()) {
            self.changes.topics.push(Topic::Policy(root.name.clone()));
        }
        if new.is_some() {
            self.hub.tainted_while_failing.remove(&(cluster.clone(), root.clone()));
        } else if old.as_ref().is_some_and(|old| !old.compliant) && self.hub.is_kept_out_by_taint(&root, cluster) {
            self.hub.tainted_while_failing.insert((cluster.clone(), root.clone()));
        }
        match (old, new) {
            (None, None) => {}
            (Some(old), Some(new)) if (old.unrendered, &old.wave) == (new.unrendered, &new.wave) => {
                self.hub.propagated_at.extend((!old.has_text_of(&new)).then_some((root, now)));
                self.changes.topics.extend((old != new).then(|| Topic::Site(cluster.clone())));
            }
            _ => self.note_selection_change(now, cluster),
        }
    }

    /// Most clusters that lack the same thing say so in the same words, and share one copy of them.
    fn share_violation(&mut self, text: &mut Arc<str>) {
        let shared = &mut self.shared_violations;
        if let Some(known) = shared.get(&**text) {
            *text = known.clone();
            return;
        }
        if shared.len() == shared.capacity() {
            shared.retain(|text| Arc::strong_count(text) > 1);
            // The next sweep is then as many texts away as this one has looked at.
            shared.reserve(shared.len());
        }
        shared.insert(text.clone());
    }

    /// A root lists the whole fleet. Only the clusters whose entries have changed are news.
    pub(super) fn put_root(&mut self, now: Time, key: Key, mut new: Option<Root>) {
        let old = self.hub.roots.remove(&key);
        match &mut new {
            Some(new) => new.observe(old.as_ref(), now),
            None if old.is_some() => {
                self.hub.reported.remove(&key);
                self.shared_contents.remove(&key);
                self.hub.propagated_at.remove(&key);
            }
            None => return,
        }
        let [was, is] = [&old, &new].map(|root| root.as_ref().map(|root| (&root.definition, root.clusters.is_some())));
        if was != is {
            self.changes.topics.push(Topic::Policy(key.name.clone()));
        }
        let nobody = Listed::default();
        let [before, after] =
            [&old, &new].map(|root| root.as_ref().and_then(|r| r.clusters.as_deref()).unwrap_or(&nobody));
        for cluster in before.diff(after) {
            match before.get(cluster).and(after.get(cluster)) {
                Some(_) => self.changes.topics.push(Topic::Site(cluster.clone())),
                None => self.note_selection_change(now, cluster),
            }
        }
        self.hub.roots.extend(new.map(|root| (key, root)));
    }

    /// Brings the times that changes were seen at back to `now`, after the clock has stepped back.
    pub fn reset_timers(&mut self, now: Time) {
        let hub = &mut self.hub;
        let edits = hub.roots.values_mut().filter_map(|root| root.edited_at.as_mut());
        let times = hub
            .changed_at
            .values_mut()
            .chain(hub.propagated_at.values_mut())
            .chain(edits)
            .chain(hub.resumed_at.values_mut());
        times.for_each(|time| *time = now.min(*time));
        hub.children.values_mut().flatten().for_each(|child| child.rewind(now));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_violation_text_is_kept_once_and_only_while_it_is_used() {
        let mut cache = Cache::default();
        let [mut first, mut second]: [Arc<str>; 2] = ["same", "same"].map(Arc::from);
        cache.share_violation(&mut first);
        (0..10_000).for_each(|number| cache.share_violation(&mut number.to_string().into()));
        cache.share_violation(&mut second);
        assert!(Arc::ptr_eq(&first, &second));
        assert!(cache.shared_violations.len() < 100);
    }
}
