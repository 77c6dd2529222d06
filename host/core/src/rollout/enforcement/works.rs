//! Gives each cluster the ManifestWork of the step that it is at, and no other.
//!
//! A deleted work cannot show again that it was complete. So works follow the stored state, never the draft.

use itertools::Itertools;
use tranche_api::{Key, Kind, Name, owned::Content};

use super::targets::Targets;
use crate::rollout::{
    context::Context,
    io::{Priority, Put},
    objects::{owned, removal, works},
    reason::Wait,
};

/// No work is made unless `may_start`.
pub fn keep(cx: &mut Context, targets: &Targets, may_start: bool) {
    let (names, stored) = (works::names(cx), &cx.stored.clusters);
    let keeps_finished = !removal::is_due_at_end(cx);
    removal::remove_where(cx, if may_start { Priority::Enforce } else { Priority::Withdraw }, |cx, (kind, key), _| {
        let cluster = &key.namespace;
        let is_complete = || cx.state.clusters.is_complete(cluster);
        let wanted = || match stored.position(cluster) {
            Some(at) if targets.has(cluster) || is_complete() => names.get(at.step).or(names.last()),
            None if is_complete() && (keeps_finished || targets.has(cluster)) => names.last(),
            _ => None,
        };
        *kind == Kind::ManifestWork && wanted() != Some(&key.name)
    });
    let address = |cluster: &Name, step: usize| (Kind::ManifestWork, Key::new(cluster.clone(), names[step].clone()));
    for (step, template) in cx.state.templates.clone().into_iter().enumerate() {
        let clusters =
            targets.at(step).filter(|it| stored.position(it).is_some_and(|at| at.step == step)).collect_vec();
        for address in clusters.iter().map(|cluster| address(cluster, step)) {
            if let Some(object) = owned::find(cx, &address) {
                works::patch(cx, Priority::Enforce, &address.1, object);
            } else {
                cx.dirty.revisit(&address.1.namespace);
            }
        }
        let Some(found) = works::template(cx, &template).filter(|found| found.fault.is_none()) else {
            targets.clusters().for_each(|cluster| cx.dirty.revisit(cluster));
            cx.waits.extend((!targets.are_past(step)).then_some(Wait::MissingTemplate(template)));
            continue;
        };
        let desired_name = works::desired_name(cx, &template);
        for cluster in clusters.into_iter().filter(|_| may_start) {
            // Two works that hold the same object would fight over it, so any other must be gone from the spoke. After a
            // retry, that may be a later one.
            if !(0..names.len()).any(|other| other != step && cx.hub.owned.contains_key(&address(cluster, other))) {
                let work = Put::new(address(cluster, step).1, Content::Work(found.clone()));
                owned::ensure(cx, Priority::Enforce, Put { desired_name: desired_name.clone(), ..work });
            }
        }
    }
}
