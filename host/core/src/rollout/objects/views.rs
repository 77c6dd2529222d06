//! The ManagedClusterViews of what a rollout and its plugins read, and the removal of every view that has served.
//!
//! A view lasts only as long as each reconcile asks for it, or its cluster is in flight.

use itertools::Itertools;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};
use tranche_api::{
    Key, Kind, Name,
    owned::{Content, Owned, Scope, Seen},
};

use super::{
    names,
    owned::{self, label_value},
    removal,
};
use crate::rollout::{
    context::Context,
    io::{Priority, Put},
    plugins::chain,
};

/// The most views that a rollout's plugins may keep on one cluster. Each costs the hub a write every 30 seconds.
const PLUGIN_VIEWS: usize = 8;

/// What the names of those views begin with.
const PLUGIN_VIEW: &str = "tranche-";

const SUBSCRIPTION: &str = "Subscription.operators.coreos.com";

pub fn subscription_scope(Key { namespace, name }: &Key) -> Scope {
    Scope { resource: Name::new_static(SUBSCRIPTION), namespace: namespace.clone(), name: name.clone() }
}

/// The object that a view shows, if it can be read.
pub fn parse<T: DeserializeOwned>(seen: &Seen) -> Option<T> {
    if let Seen::Found(json) = seen { serde_json::from_str(json).ok() } else { None }
}

/// Keeps a view of an object, and returns what it shows.
pub fn keep<'a>(cx: &mut Context<'a>, cluster: &Name, scope: &Scope) -> &'a Seen {
    keep_as(cx, Put::new(view_key(cx, cluster, scope), Content::View(scope.clone())), scope)
}

/// The same for a view that is polled only every so many seconds.
pub fn keep_paced(cx: &mut Context, cluster: &Name, scope: &Scope, seconds: u32) {
    let key = view_key(cx, cluster, scope);
    cx.wanted_views.insert(key.clone());
    // It reads back without its pace, and would always seem to differ.
    owned::ensure(cx, Priority::Action, Put::new(key, Content::PacedView(scope.clone(), seconds)));
}

/// The same for a view whose name is given.
pub fn keep_as<'a>(cx: &mut Context<'a>, view: Put, scope: &Scope) -> &'a Seen {
    let seen = own_view(cx, &view.key, scope).map_or(&Seen::Pending, |view| &view.seen);
    cx.wanted_views.insert(view.key.clone());
    owned::put(cx, Priority::Action, view);
    seen
}

/// The same for a Subscription of a policy.
pub fn keep_subscription<'a>(cx: &mut Context<'a>, cluster: &Name, policy: &Key, subscription: &Key) -> &'a Seen {
    let scope = subscription_scope(subscription);
    let Some(desired) = subscription_view_name(cx, subscription) else { return keep(cx, cluster, &scope) };
    let view = Put::new(Key::new(cluster.clone(), names::name_for(cx, "", &desired)), Content::View(scope.clone()));
    keep_as(cx, Put { desired_name: desired.into(), policy: policy.name.clone(), ..view }, &scope)
}

/// TALM's name for the view of a Subscription that a root policy names outright. The status records each such name, so
/// one that a hub template may make different on every cluster gets none.
fn subscription_view_name(cx: &Context, Key { namespace, name }: &Key) -> Option<String> {
    let roots = cx.state.policies.iter().filter_map(|policy| cx.hub.roots.get(policy));
    let subscriptions = roots.flat_map(|root| &root.definition.contents).flat_map(|it| &it.subscriptions);
    let place = subscriptions.filter(|it| it.name == *name).position(|it| it.namespace == *namespace)?;
    let desired = format!("{}-{}-subscription-{name}", cx.cgu.metadata.name, cx.cgu.metadata.namespace).to_lowercase();
    Some(if place == 0 { desired } else { format!("{desired}-{namespace}") })
}

/// The view that [`keep`] or [`keep_paced`] keeps of an object.
pub fn find<'a>(cx: &Context<'a>, cluster: &Name, scope: &Scope) -> Option<&'a Owned> {
    own_view(cx, &view_key(cx, cluster, scope), scope)
}

/// A view, if it is the rollout's own and is of this object.
fn own_view<'a>(cx: &Context<'a>, view: &Key, scope: &Scope) -> Option<&'a Owned> {
    let view = cx.hub.owned.get(&(Kind::ManagedClusterView, view.clone())).filter(|view| owned::owns(cx, view));
    view.filter(|view| matches!(&view.content, Some(Content::View(own)) if own == scope))
}

fn view_key(cx: &Context, cluster: &Name, scope: &Scope) -> Key {
    let cgu = &cx.cgu.metadata;
    let hash = Sha256::digest([&cgu.uid, &scope.resource, &scope.namespace, &scope.name].iter().join("/"));
    Key::new(cluster.clone(), format!("{PLUGIN_VIEW}{}-{}", label_value(&cgu.name), hex::encode(&hash[..5])))
}

/// Removes every view, but for those that closing actions still read.
pub fn remove_all(cx: &mut Context) {
    if cx.output.queries.iter().any(|(query, _)| query.point.is_action()) {
        keep_for_plugins(cx, false);
    } else {
        removal::remove_where(cx, Priority::Background, |_, (kind, _), _| *kind == Kind::ManagedClusterView);
    }
}

/// Keeps a view of each spoke object that an answer has read, shared by all plugins, and removes the views that
/// are of no further use.
pub fn keep_for_plugins(cx: &mut Context, is_undecided: bool) {
    let reads = cx.input.answers.spoke_reads.iter();
    let reads =
        reads.filter(|(cluster, _)| cx.hub.serves(Kind::ManagedClusterView) && cx.hub.fleet.get(cluster).is_some());
    for (cluster, scopes) in reads.cloned().into_group_map().into_iter().sorted() {
        if scopes.len() > PLUGIN_VIEWS {
            cx.state.warn(format!(
                "Plugins read more than {PLUGIN_VIEWS} objects on one cluster, and get no view of the others"
            ));
        }
        for scope in scopes.into_iter().take(PLUGIN_VIEWS) {
            keep(cx, &cluster, &scope);
        }
    }
    // Nothing on the hub shows when a plugin stops reading an object.
    for ((_, key), _) in owned::list(cx).into_iter().filter(|((_, key), _)| key.name.starts_with(PLUGIN_VIEW)) {
        cx.dirty.revisit(&key.namespace);
    }
    // After a restart, and between two hooks, the next answer is likely to read the same again.
    let is_asking = is_undecided || chain::is_awaiting_answers(cx);
    removal::remove_where(cx, Priority::Background, |cx, (kind, key), view| {
        let is_for_plugins = view.desired_name.as_ref().is_some_and(|desired| desired.ends_with(key.name.as_str()))
            && key.name.starts_with(PLUGIN_VIEW);
        let cluster = &key.namespace;
        let is_starting = cx.state.clusters.is_in_flight(cluster)
            && (!cx.stored.clusters.is_in_flight(cluster) || cx.state.hooks.is_starting(cluster));
        // Subscriptions are read for their InstallPlans after this, so their views are not yet asked for.
        let is_of_subscription = matches!(&view.content, Some(Content::View(it)) if it.resource == SUBSCRIPTION);
        let is_used = cx.wanted_views.contains(key)
            || (is_for_plugins && (is_starting || (is_asking && !cx.state.clusters.has_ended(cluster))))
            || ((!is_for_plugins || is_of_subscription) && cx.state.clusters.is_in_flight(cluster));
        *kind == Kind::ManagedClusterView && !is_used
    });
}
