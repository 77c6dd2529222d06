//! Whether a Subscription that reads Compliant has been resolved against the catalog that the rollout gave it.
//!
//! A CatalogSource takes minutes to pull a new image. Until OLM has connected to it and looked for updates, a
//! Subscription goes on saying `AtLatestKnown`. OLM writes nothing if it finds no update, so the only sign of that is
//! a Subscription that stays as it is while the catalog is ready.

use std::collections::BTreeMap;

use itertools::Itertools;
use tranche_api::{
    Key, Kind, Name, Time,
    olm::{AT_LATEST_KNOWN, CatalogSource, Subscription},
    owned::{Scope, Seen},
    policy::{Answer, Catalog, Operator},
};

use crate::{
    rollout::{
        contents,
        context::Context,
        objects::views::{self, parse},
        reason::{OperatorWait, Wait},
        timers::{CATALOG_WITHOUT_VIEWS, Timer},
    },
    text::clip,
};

/// How far the views show a Subscription to be, the furthest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Resolution {
    /// Nothing is known to be left to do.
    Idle,
    Unseen,
    Unfinished,
}

/// Whether the Compliant of the policy at a step counts, as far as its operators go. If not, this says why.
pub fn is_resolved(cx: &mut Context, cluster: &Name, step: usize) -> bool {
    let hub = cx.hub;
    // Where clusters report nothing of a policy, its root's word is all there is.
    let Some(policy) = cx.state.policies.get(step).filter(|policy| hub.has_reports(policy)).cloned() else {
        return true;
    };
    let wanted = contents::rendered(hub, &policy, cluster).into_iter().flat_map(|contents| &contents.operators.wanted);
    let operators = wanted.filter(|operator| operator.checks_status).collect_vec();
    if operators.is_empty() {
        return true;
    }
    let pairs = changed_catalogs(cx, cluster, step).into_iter().cartesian_product(operators);
    let pairs = pairs.filter(|(catalog, operator)| operator.catalog.as_ref().is_none_or(|key| *key == catalog.key));
    let found = pairs.filter_map(|(catalog, operator)| resolution(cx, cluster, &policy, catalog, operator));
    let Some((resolution, wait)) = found.max_by_key(|(resolution, _)| *resolution) else { return true };

    let since = cx.timers.catalogs.observe((cluster.clone(), step), resolution as u8, cx.now);
    match resolution {
        Resolution::Idle if cx.poll(Timer::CatalogResolution(since)) => true,
        Resolution::Unseen if hub.is_available(cluster) && cx.poll(Timer::CatalogWithoutViews(since)) => {
            cx.state.warn(format!(
                "On some clusters, no view showed that the operators of Policy {policy} had seen their new \
                 catalog. Those went on once it had read Compliant for {} minutes",
                CATALOG_WITHOUT_VIEWS.num_minutes()
            ));
            true
        }
        _ => {
            Wait::add_for_operator(&mut cx.waits, cluster, wait);
            false
        }
    }
}

/// The CatalogSources that this attempt, up to a step, or an earlier attempt may have changed on a cluster.
fn changed_catalogs<'a>(cx: &mut Context<'a>, cluster: &Name, step: usize) -> Vec<&'a Catalog> {
    let contents = contents::listed(cx, cluster);
    let has_owed = |at: usize| !cx.state.never_owed(at, cluster);
    let is_changed = |at: Option<usize>| !cx.state.attempts.is_empty() || at.is_some_and(has_owed);
    let changed = contents.into_iter().filter(|(at, ..)| *at <= Some(step) && is_changed(*at));
    let catalogs = changed.flat_map(|(_, _, contents)| &contents.operators.catalogs);
    // The last policy that sets one says what image it has.
    catalogs.map(|catalog| (&catalog.key, catalog)).collect::<BTreeMap<_, _>>().into_values().collect()
}

/// How far an operator is with a catalog; `None` if it is known to have been resolved against it.
fn resolution(
    cx: &mut Context,
    cluster: &Name,
    policy: &Key,
    catalog: &Catalog,
    operator: &Operator,
) -> Option<(Resolution, OperatorWait)> {
    let unseen = (Resolution::Unseen, OperatorWait::CatalogUnseen(catalog.key.clone()));
    let idle = (Resolution::Idle, OperatorWait::Resolving(catalog.key.clone()));
    if !cx.hub.serves(Kind::ManagedClusterView) {
        return (!has_turned_compliant(cx, cluster, policy)).then_some(unseen);
    }
    let Key { namespace, name } = catalog.key.clone();
    let scope = Scope { resource: "CatalogSource.operators.coreos.com".into(), namespace, name };
    let seen_catalog = views::keep(cx, cluster, &scope);
    let seen_subscription = operator.known_subscription().map(|key| views::keep_subscription(cx, cluster, policy, key));

    let source: CatalogSource = match parse(seen_catalog) {
        Some(source) => source,
        None if *seen_catalog == Seen::Absent && has_turned_compliant(cx, cluster, policy) => return None,
        // No time makes up for a cluster that has said nothing at all.
        None if *seen_catalog == Seen::Pending && !has_turned_compliant(cx, cluster, policy) => {
            return Some((Resolution::Unfinished, unseen.1));
        }
        None => return Some(unseen),
    };
    if !source.is_ready() || catalog.image.as_ref().is_some_and(|image| image != source.image()) {
        return Some((Resolution::Unfinished, OperatorWait::CatalogNotReady(catalog.key.clone())));
    }
    let subscription: Subscription = match seen_subscription.filter(|seen| **seen != Seen::Absent).map(parse) {
        Some(Some(subscription)) => subscription,
        Some(None) => return Some(unseen),
        None => return Some(idle),
    };
    if let Some(cause) = left_to_do(&subscription, &catalog.key, operator) {
        let subscription = operator.subscription.clone();
        return Some((Resolution::Unfinished, OperatorWait::Unresolved { subscription, cause }));
    }
    let admitted_at = cx.state.clusters.position(cluster).map(|position| position.since);
    (!admitted_at.is_some_and(|since| is_updated_from(&subscription, &source, &catalog.key, since))).then_some(idle)
}

/// Whether a cluster was non-compliant under enforcement of a policy before it became compliant.
fn has_turned_compliant(cx: &Context, cluster: &Name, policy: &Key) -> bool {
    let mut templates = cx.hub.child(cluster, policy).into_iter().flat_map(|child| &child.templates);
    templates.any(|template| template.action_answer == Some(Answer::Remediated))
}

/// What a Subscription says that OLM has yet to do for it.
fn left_to_do(subscription: &Subscription, catalog: &Key, operator: &Operator) -> Option<String> {
    let state = &subscription.status.state;
    if let Some((condition, message)) = subscription.unfinished_resolution() {
        Some(clip(format!("{condition} {message}").trim_end().into(), 200))
    } else if subscription.health_of(catalog).is_some_and(|health| !health.healthy) {
        Some(format!("it has CatalogSource {catalog} as unhealthy"))
    } else {
        (operator.wants_latest && state != AT_LATEST_KNOWN).then(|| clip(format!("its state is {state:?}"), 200))
    }
}

/// Whether a Subscription's state has changed since a catalog became ready, whose pod is no older than `since`. The
/// status of an older pod may be from before the new image. A note of a catalog's health is no change of state.
fn is_updated_from(subscription: &Subscription, source: &CatalogSource, catalog: &Key, since: Time) -> bool {
    let noted_at = subscription.health_of(catalog).and_then(|health| health.last_updated);
    source.started_at() >= Some(since)
        && source.connected_at().is_some()
        && subscription.status.last_updated > source.connected_at().max(noted_at)
}
