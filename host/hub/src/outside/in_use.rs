//! Which components the hub's statuses name, from the watches that feed the engine.

use std::collections::{BTreeMap, BTreeSet};

use tranche_api::{Key, Kind, Name, Object, object::Body};
use tranche_engine::Input;

const KINDS: [Kind; 2] = [Kind::Plugin, Kind::ClusterGroupUpgrade];

/// The digests in Plugins' `status.digest` and in CGUs' `status.tranche.start.plugins`.
#[derive(Default)]
pub(super) struct InUse {
    by_object: BTreeMap<(Kind, Key), BTreeSet<Name>>,
    /// How many objects name each digest.
    counts: BTreeMap<Name, usize>,
    /// The kinds that have been listed, and whose watch has not failed since.
    current: BTreeSet<Kind>,
}

impl InUse {
    /// The digests that are named.
    pub fn digests(&self) -> impl Iterator<Item = &Name> {
        self.counts.keys()
    }

    /// Whether it is known that nothing names a digest. It is not while a watch is down.
    pub fn is_unused(&self, digest: &str) -> bool {
        self.current.len() == KINDS.len() && !self.counts.contains_key(digest)
    }

    /// Takes in what the engine is told, and says whether either of the above may now give another answer.
    pub fn observe(&mut self, input: &Input) -> bool {
        match input {
            Input::Listed(kind, objects) if KINDS.contains(kind) => {
                let mut gone: BTreeSet<_> = self.by_object.keys().filter(|(of, _)| of == kind).cloned().collect();
                for object in objects {
                    gone.remove(&(*kind, object.key.clone()));
                    self.update(object);
                }
                for address in gone {
                    self.set(address, BTreeSet::new());
                }
                self.current.insert(*kind);
                true
            }
            Input::Resumed(kind) if KINDS.contains(kind) => self.current.insert(*kind),
            Input::Interrupted(kind) => self.current.remove(kind),
            Input::Changed(object) => self.update(object),
            Input::Deleted(object) if KINDS.contains(&object.kind) => {
                self.set((object.kind, object.key.clone()), BTreeSet::new())
            }
            _ => false,
        }
    }

    fn update(&mut self, object: &Object) -> bool {
        let mut digests: BTreeSet<Name> = match &object.body {
            Body::Plugin(plugin) => [plugin.status.digest.clone()].into(),
            Body::Cgu(cgu) => match &cgu.status.tranche.start {
                Some(start) => start.plugins.values().cloned().collect(),
                // It may be the status that cannot be read, so what it last named stands.
                None if cgu.unreadable.is_some() => return false,
                None => BTreeSet::new(),
            },
            _ => return false,
        };
        digests.remove("");
        self.set((object.kind, object.key.clone()), digests)
    }

    /// Returns whether a digest has come into use or gone out of it.
    fn set(&mut self, address: (Kind, Key), digests: BTreeSet<Name>) -> bool {
        let (before, mut has_changed) = (self.by_object.remove(&address).unwrap_or_default(), false);
        for added in digests.difference(&before) {
            let count = self.counts.entry(added.clone()).or_default();
            has_changed |= *count == 0;
            *count += 1;
        }
        for removed in before.difference(&digests) {
            match self.counts.get_mut(removed) {
                Some(count) if *count > 1 => *count -= 1,
                _ => has_changed |= self.counts.remove(removed).is_some(),
            }
        }
        self.by_object.extend((!digests.is_empty()).then_some((address, digests)));
        has_changed
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn object(kind: Kind, name: &str, status: Value) -> Object {
        Object::parse(kind, &json!({ "metadata": { "name": name }, "status": status }).to_string()).unwrap()
    }

    fn plugin(name: &str, digest: &str) -> Object {
        object(Kind::Plugin, name, json!({ "digest": digest }))
    }

    fn listed(plugins: Vec<Object>) -> InUse {
        let mut in_use = InUse::default();
        in_use.observe(&Input::Listed(Kind::Plugin, plugins));
        assert!(!in_use.is_unused("other"), "the rollouts have not been listed");
        in_use.observe(&Input::Listed(Kind::ClusterGroupUpgrade, vec![]));
        in_use
    }

    #[test]
    fn nothing_is_unused_while_a_watch_is_down() {
        let mut in_use = listed(vec![]);
        assert!(in_use.is_unused("v1"));
        assert!(in_use.observe(&Input::Interrupted(Kind::ClusterGroupUpgrade)) && !in_use.is_unused("v1"));
        assert!(in_use.observe(&Input::Resumed(Kind::ClusterGroupUpgrade)) && in_use.is_unused("v1"));
    }

    #[test]
    fn a_digest_is_in_use_until_the_last_object_drops_it() {
        let mut in_use = listed(vec![plugin("a", "v1"), plugin("b", "v1"), plugin("c", "")]);
        assert!(!in_use.observe(&Input::Changed(plugin("a", "v1"))));
        assert!(!in_use.observe(&Input::Deleted(plugin("a", "v1"))) && !in_use.is_unused("v1"));
        assert!(in_use.observe(&Input::Changed(plugin("b", "v2"))) && in_use.is_unused("v1"));
        assert_eq!(Vec::from_iter(in_use.digests()), ["v2"]);
        in_use.observe(&Input::Listed(Kind::Plugin, vec![]));
        assert!(in_use.is_unused("v2"));
    }

    #[test]
    fn a_rollout_whose_status_becomes_unreadable_keeps_its_pins() {
        let cgu = |status| Input::Changed(object(Kind::ClusterGroupUpgrade, "up", status));
        let mut in_use = listed(vec![]);
        assert!(in_use.observe(&cgu(json!({ "tranche": { "start": { "plugins": { "a": "v1" } } } }))));
        in_use.observe(&cgu(json!({ "tranche": 7 })));
        assert!(!in_use.is_unused("v1"));
    }
}
