//! Follows `clusters` and `canaries`. The selectors are not asked again, since actions change labels on purpose.

use std::collections::HashSet;

use itertools::Itertools;
use tranche_api::{FastHash, Name, cgu::AppliedSpec};

use crate::{
    compliance::Compliance,
    hook::{Point, Problem},
    hub::Topic,
    plugin::SELECTOR,
    rollout::{
        context::Context,
        messages::{CANNOT_APPLY, DESELECTED},
        planning::{blocking, validation},
        plugins::chain,
        reason::problem,
        replanning, results,
        state::{ClusterSet, cluster::SiteStatus},
        status::size,
    },
    text::some_of,
};

/// The clusters that the spec names, and that the rollout has not taken up.
pub fn unknown(cx: &Context) -> Vec<Name> {
    cx.cgu.spec.clusters.iter().filter(|name| is_unknown(cx, name)).unique().cloned().collect()
}

pub fn is_unknown(cx: &Context, cluster: &Name) -> bool {
    (cx.state.clusters.is_pending(cluster) || cx.state.clusters.is_dropped(cluster)) && !cx.state.plan().has(cluster)
}

/// A canary that has completed can be taken out of the list, so that it no longer holds the others if it breaks.
pub fn follow_canaries(cx: &Context, applied: &mut AppliedSpec) -> Option<Problem> {
    let listed = &cx.cgu.spec.remediation_strategy.canaries;
    applied.canaries.retain(|name| listed.contains(name) || !cx.state.clusters.is_complete(name));
    let message = format!("but for taking out a canary that has completed, an edit {CANNOT_APPLY}");
    let is_followed = listed.iter().unique().eq(applied.canaries.iter().unique());
    (!is_followed).then(|| problem("spec.remediationStrategy.canaries", message))
}

pub fn follow(cx: &mut Context, applied: &mut AppliedSpec, problems: &mut Vec<Problem>, is_pending: &mut bool) {
    let listed: HashSet<&Name, FastHash> = cx.cgu.spec.clusters.iter().collect();
    let mut faults = vec![];
    let (canaries, others): (Vec<_>, Vec<_>) =
        taken_out(cx, &listed).into_iter().partition(|it| cx.state.is_canary(it));
    others.iter().for_each(|cluster| results::take_out(cx, cluster, SiteStatus::Deselected, DESELECTED.into()));
    faults.extend(canaries.iter().map(|name| ("a canary cannot be taken out before it has completed", name.clone())));

    applied.unselected.retain(|name| listed.contains(name));
    let unselected: HashSet<&Name, FastHash> = applied.unselected.iter().collect();
    let returned = cx.cgu.spec.clusters.iter().filter(|name| cx.state.clusters.is_deselected(name)).unique().cloned();
    let added = unknown(cx).into_iter().filter(|name| !unselected.contains(name)).chain(returned).collect_vec();
    let (mut joining, has_room) = (vec![], added.is_empty() || size::has_room_for_clusters(cx.cgu, cx.state, &added));
    for cluster in added {
        cx.watch(Topic::Site(cluster.clone()));
        if chain::is_loading(cx) {
            *is_pending = true;
            continue;
        }
        match obstacle(cx, &cluster).or((!has_room).then_some("the status has no room for more clusters")) {
            Some(cause) => faults.push((cause, cluster)),
            None if cx.state.clusters.has_ended(&cluster) && !replanning::has_closed(cx, &cluster) => {
                *is_pending = true
            }
            None => joining.push(cluster),
        }
    }
    join(cx, joining);

    let named = cx.state.planned().filter(|name| listed.contains(name)).chain(&canaries);
    let named = ClusterSet::new(named.cloned().collect());
    cx.state.start.iter_mut().for_each(|start| start.named = named.clone());
    let faults = faults.into_iter().into_group_map().into_iter().sorted();
    problems.extend(faults.map(|(cause, names)| problem("spec.clusters", format!("{}: {cause}", some_of(&names)))));
}

/// The unfinished clusters that the spec named, and that it now neither names nor selects.
fn taken_out(cx: &Context, listed: &HashSet<&Name, FastHash>) -> Vec<Name> {
    let Some(start) = &cx.state.start else { return vec![] };
    let (spec, selectors) = (&cx.cgu.spec, cx.cgu.spec.selectors());
    let is_selected = |name: &Name| {
        cx.hub.fleet.get(name).is_some_and(|cluster| {
            selectors.iter().any(|it| it.matches(&cluster.labels)) || spec.selected_before_enable(&cluster.labels)
        })
    };
    let dropped = cx.state.planned().filter(|name| start.named.contains(*name) && !listed.contains(name));
    dropped.filter(|name| !cx.state.clusters.has_ended(name) && !is_selected(name)).cloned().collect()
}

/// Why a cluster cannot join now. It would go without something that the others got before the start.
fn obstacle(cx: &Context, cluster: &Name) -> Option<&'static str> {
    let (spec, state) = (&cx.cgu.spec, &*cx.state);
    let compliance = |key| cx.hub.policy(key).map(|policy| (policy, policy.compliance(cluster, cx.now)));
    let lacks_checked = || {
        let mut checked = state.checked.iter().filter_map(compliance);
        checked.any(|(policy, found)| found == Compliance::NonCompliant && !policy.root.definition.enforced)
    };
    let is_unbound = || state.listed_policies().filter_map(compliance).all(|(_, found)| found == Compliance::Unbound);
    let has_selector_plugin = || {
        let others = cx.output.chain.iter().filter(|entry| entry.name != SELECTOR);
        others.into_iter().any(|entry| entry.config.as_ref().map_or(true, |it| it.wants(Point::Select) && !it.monitor))
    };
    Some(if cx.hub.fleet.get(cluster).is_none() {
        "there is no such ManagedCluster"
    } else if state.plan().has(cluster) {
        return None;
    } else if spec.pre_caching || spec.backup {
        "a cluster that is added now would get no pre-caching or backup"
    } else if blocking::filters(cx.cgu) || has_selector_plugin() || state.clusters.is_dropped(cluster) {
        "a cluster that is added now would not pass the blockers' filter or the plugins that select"
    } else if state.has_works() {
        return None;
    } else if is_unbound() {
        "no listed policy is bound to it"
    } else if lacks_checked() {
        "it does not meet a policy that is not rolled out, since all the others met it"
    } else if !validation::has_own_name_label(cx.hub, cluster) {
        "its label \"name\" is missing, wrong or shared with another cluster"
    } else {
        return None;
    })
}

/// They go last.
fn join(cx: &mut Context, clusters: Vec<Name>) {
    if clusters.is_empty() {
        return;
    }
    let queue = replanning::queue(cx);
    for cluster in &clusters {
        if cx.state.clusters.has_ended(cluster) {
            replanning::requeue(cx, cluster);
        }
        replanning::enter(cx, cluster);
    }
    replanning::rebatch(cx, [queue, clusters].concat());
}
