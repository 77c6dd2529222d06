//! Has two rollouts take turns on a cluster if they set one object differently, as two releases do. Enforced together,
//! each would undo the other for as long as both ran.

use std::borrow::Cow;

use itertools::Itertools;
use tranche_api::{Key, Name, cgu::Cgu, policy::Setting};

use crate::{
    activity::Activity,
    hub::Hub,
    rollout::{contents, context::Context},
};

/// The rollout that a cluster must wait for. A change of the answer is announced as the cluster's `Topic::Activity` or
/// `Topic::Site`.
pub fn find(cx: &Context, cluster: &Name) -> Option<Key> {
    let own_key = cx.cgu.metadata.key();
    let others = cx.hub.activities.on(cluster).filter(|(rollout, _)| **rollout != own_key);
    let conflicts = |(rollout, activity): &(&Key, &Activity)| {
        let theirs =
            cx.hub.cgus.get(*rollout).map(|cgu| settings(cx.hub, cgu, cluster, **activity == Activity::InFlight));
        theirs.filter(|theirs| !theirs.is_empty()).is_some_and(|theirs| {
            let ours = settings(cx.hub, cx.cgu, cluster, true);
            ours.iter().cartesian_product(&theirs).any(|(ours, theirs)| theirs.is_overridden_by(ours))
        })
    };
    others.filter(conflicts).map(|(rollout, _)| rollout).min().cloned()
}

/// What a rollout sets on a cluster: all of it if that is in flight, and otherwise what is still enforced.
fn settings<'a>(hub: &'a Hub, cgu: &Cgu, cluster: &Name, is_in_flight: bool) -> Vec<Cow<'a, Setting>> {
    let children = hub.children.get(cluster).into_iter().flatten().filter(|child| is_in_flight || child.enforced);
    let listed = children.map(|child| &child.root).filter(|policy| cgu.spec.managed_policies.contains(&policy.name));
    // A policy that is `enforce` by itself is no rollout's doing.
    let roots = listed.filter_map(|policy| hub.roots.get_key_value(policy)).filter(|(_, it)| !it.definition.enforced);
    let of_policies = roots.flat_map(|(policy, root)| {
        let settings = contents::rendered(hub, policy, cluster).into_iter().flat_map(|contents| &contents.settings);
        settings.filter(|setting| root.definition.enforces(setting)).map(Cow::Borrowed)
    });
    let names = cgu.spec.manifest_work_templates.iter().filter(|_| is_in_flight);
    let templates = names.filter_map(|name| hub.templates.get(&Key::new(cgu.metadata.namespace.clone(), name.clone())));
    let of_works = templates.flat_map(|template| template.manifests()).filter_map(Setting::of_manifest).map(Cow::Owned);
    of_policies.chain(of_works).collect()
}
