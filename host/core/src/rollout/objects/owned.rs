//! Finds and writes the objects that a rollout owns.
//!
//! They live in other namespaces than the CGU, so they are known by owner labels and not by an owner reference.

use sha2::{Digest, Sha256};
use tranche_api::{Key, Kind, Meta, Name, labels, owned::Owned, work::Orphaning};

use crate::{
    hub::{Address, Topic},
    rollout::{
        context::Context,
        io::{Priority, Put, Write},
        reason::Wait,
        timers::Timer,
    },
};

/// The values of the owner labels on a CGU's objects.
pub fn owner(cgu: &Meta) -> Key {
    Key::new(cgu.namespace.clone(), label_value(&cgu.name))
}

/// A name as a label value: one that is too long is cut, and kept distinct by a hash.
pub fn label_value(name: &Name) -> Name {
    if name.len() <= labels::MAX_VALUE {
        return name.clone();
    }
    let hash = hex::encode(&Sha256::digest(name)[..5]);
    format!("{}-{hash}", cut(name, labels::MAX_VALUE - hash.len() - 1)).into()
}

/// The beginning of a name, to which a dash can be added.
pub fn cut(text: &str, bytes: usize) -> &str {
    text[..text.floor_char_boundary(bytes)].trim_end_matches(|c: char| !c.is_ascii_alphanumeric() && c != '-')
}

/// Whether an object belongs to pre-caching or backup, whose views and actions have fixed names.
pub fn is_for_job((kind, key): &Address) -> bool {
    let name = key.name.strip_prefix("view-").unwrap_or(&key.name);
    matches!(kind, Kind::ManagedClusterView | Kind::ManagedClusterAction)
        && (name.starts_with("precache-") || name.starts_with("backup-"))
        // A CGU's name, with which those of its Subscriptions' views begin, may be anything.
        && !name.contains("-subscription-")
}

/// The objects that the rollout made for its steps and its plugins, but for those that are on their way out. Of those in
/// clusters' namespaces, it gives only the dirty clusters'.
pub fn list<'a>(cx: &Context<'a>) -> Vec<(&'a Address, &'a Owned)> {
    let Some(dirty) = cx.dirty.only() else { return list_all(cx) };
    let shared = [Kind::Placement, Kind::PlacementRule, Kind::PlacementBinding].map(|kind| (kind, None));
    let kinds = [Kind::ManagedClusterView, Kind::ManagedClusterAction, Kind::ManifestWork];
    let kinds = kinds.into_iter().filter(|kind| addresses(cx, *kind, None).next().is_some());
    let ranges = shared.into_iter().chain(kinds.flat_map(|kind| dirty.iter().map(move |name| (kind, Some(name)))));
    present(cx, ranges.flat_map(|(kind, namespace)| addresses(cx, kind, namespace)).filter(|it| !is_for_job(it)))
}

/// The same for every cluster.
pub fn list_all<'a>(cx: &Context<'a>) -> Vec<(&'a Address, &'a Owned)> {
    present(cx, cx.hub.by_owner.get(&owner(&cx.cgu.metadata)).into_iter().flatten().filter(|it| !is_for_job(it)))
}

/// The same for its jobs, on one cluster or on all.
pub fn list_for_jobs<'a>(cx: &Context<'a>, cluster: Option<&Name>) -> Vec<(&'a Address, &'a Owned)> {
    let kinds = [Kind::ManagedClusterView, Kind::ManagedClusterAction];
    present(cx, kinds.into_iter().flat_map(|kind| addresses(cx, kind, cluster)).filter(|it| is_for_job(it)))
}

/// The rollout's objects of a kind, in one namespace or in all.
fn addresses<'a>(cx: &Context<'a>, kind: Kind, namespace: Option<&Name>) -> impl Iterator<Item = &'a Address> {
    let first = (kind, Key::new(namespace.cloned().unwrap_or_default(), ""));
    let rest = cx.hub.by_owner.get(&owner(&cx.cgu.metadata)).map(|all| all.range(first..)).into_iter().flatten();
    rest.take_while(move |(of, key)| *of == kind && namespace.is_none_or(|it| *it == key.namespace))
}

fn present<'a>(cx: &Context<'a>, addresses: impl Iterator<Item = &'a Address>) -> Vec<(&'a Address, &'a Owned)> {
    let objects = addresses.filter_map(|address| cx.hub.owned.get_key_value(address));
    objects.filter(|(_, object)| !object.deleting && !awaits_offline_agent(cx, object)).collect()
}

/// Whether an object is a work whose agent has not taken up its `deleteOption` in time. Deleting it would still remove
/// its objects, so it stays, and holds nothing up, until the agent has.
fn awaits_offline_agent(cx: &Context, object: &Owned) -> bool {
    let orphaning = object.work.as_ref().and_then(|work| work.orphaning);
    matches!(orphaning, Some(Orphaning::Requested(since)) if cx.has_expired(Timer::WorkOrphaning(since)))
}

pub fn owns(cx: &Context, object: &Owned) -> bool {
    object.owner == Some(owner(&cx.cgu.metadata))
}

/// An object, if it is this rollout's and is not on its way out.
pub fn find<'a>(cx: &Context<'a>, address: &Address) -> Option<&'a Owned> {
    cx.hub.owned.get(address).filter(|object| !object.deleting && owns(cx, object))
}

/// Whether someone else's object has the name of this one. One that has lost its owner labels is still known by its
/// desired name.
pub fn is_name_taken(cx: &Context, put: &Put) -> bool {
    let is_ours = |object: &Owned| match &object.owner {
        Some(_) => owns(cx, object),
        None => object.desired_name.as_deref() == Some(&put.full_desired_name()),
    };
    let address = put.address();
    cx.hub.placements.get(&address).is_some() || cx.hub.owned.get(&address).is_some_and(|object| !is_ours(object))
}

/// Writes an object if it is absent or differs.
pub fn put(cx: &mut Context, priority: Priority, put: Put) {
    if is_name_taken(cx, &put) {
        cx.watch(Topic::Object(put.content.kind(), put.key.clone()));
        cx.dirty.revisit(&put.key.namespace);
        return cx.waits.push(Wait::NameTaken(put.key));
    }
    match cx.hub.owned.get(&put.address()) {
        None => cx.write(priority, Write::Put(put)),
        Some(object) if object.deleting => {}
        Some(object) if object.owner.is_some() && object.content.as_ref() == Some(&put.content) => {}
        Some(object) => cx.write(priority, Write::Put(Put { replaces: Some(object.version), ..put })),
    }
}

/// Makes an object that is never changed afterwards, unless it exists.
pub fn ensure(cx: &mut Context, priority: Priority, wanted: Put) {
    if !cx.hub.owned.get(&wanted.address()).is_some_and(|object| owns(cx, object)) {
        put(cx, priority, wanted);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_names_become_distinct_legal_label_values() {
        let [a, b] = ["a", "b"].map(|last| label_value(&format!("{}.{last}", "x".repeat(70)).into()));
        assert_ne!(a, b);
        assert_eq!((a.len(), labels::check_value(&a)), (63, Ok(())));
        assert_eq!(label_value(&"short".into()), "short");
    }
}
