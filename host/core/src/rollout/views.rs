//! The ManagedClusterViews of what a rollout and its plugins read, and the removal of every view that has served.

use itertools::Itertools;
use sha2::{Digest, Sha256};
use tranche_api::{
    Key, Kind, Name,
    owned::{Content, Owned, Scope, Seen},
};

use super::{Priority, Put, Turn, label_value};

/// The most views that a rollout's plugins may keep on one cluster. Each costs the hub a write every 30 seconds.
const PLUGIN_VIEWS: usize = 8;

/// What the names of those views begin with.
const PLUGIN_VIEW: &str = "tranche-";

const SUBSCRIPTION: &str = "Subscription.operators.coreos.com";

pub(super) fn subscription_scope(Key { namespace, name }: &Key) -> Scope {
    Scope { resource: Name::new_static(SUBSCRIPTION), namespace: namespace.clone(), name: name.clone() }
}

impl<'a> Turn<'a> {
    /// Keeps a view of an object for as long as each step asks for it, and returns what it shows.
    pub(super) fn keep_view(&mut self, cluster: &Name, scope: &Scope, content: Content) -> &'a Seen {
        let key = self.view_key(cluster, scope);
        let seen = self.shown_by(&key, scope);
        self.viewed.insert(key.clone());
        let view = Put { desired_name: key.name.clone(), key, policy: Name::default(), content, replaces: None };
        // One with a pace reads back without it, and would always seem to differ.
        if matches!(view.content, Content::PacedView(..)) {
            self.ensure(Priority::Action, view);
        } else {
            self.put(Priority::Action, view);
        }
        seen
    }

    /// The view that [`Turn::keep_view`] keeps of an object.
    pub(super) fn kept_view(&self, cluster: &Name, scope: &Scope) -> Option<&'a Owned> {
        self.own_view(&self.view_key(cluster, scope), scope)
    }

    /// What a view shows, if it is the rollout's own and is of this object.
    pub(super) fn shown_by(&self, view: &Key, scope: &Scope) -> &'a Seen {
        self.own_view(view, scope).map_or(&Seen::Pending, |view| &view.seen)
    }

    fn own_view(&self, view: &Key, scope: &Scope) -> Option<&'a Owned> {
        let view = self.at.hub.owned.get(&(Kind::ManagedClusterView, view.clone())).filter(|view| self.owns(view));
        view.filter(|view| matches!(&view.content, Some(Content::View(own)) if own == scope))
    }

    fn view_key(&self, cluster: &Name, scope: &Scope) -> Key {
        let cgu = &self.at.cgu.metadata;
        let hash = Sha256::digest([&cgu.uid, &scope.resource, &scope.namespace, &scope.name].iter().join("/"));
        Key::new(cluster.clone(), format!("{PLUGIN_VIEW}{}-{}", label_value(&cgu.name), hex::encode(&hash[..5])))
    }

    /// Removes every view, but for those that closing actions still read.
    pub(super) fn remove_views(&mut self) {
        if self.wants.queries.iter().any(|(ask, _)| ask.point.is_action()) {
            self.keep_plugin_views();
        } else {
            self.remove_where(Priority::Background, |_, (kind, _), _| *kind == Kind::ManagedClusterView);
        }
    }

    /// Keeps a view of each spoke object that an answer rests on, shared by all plugins, and removes the views that
    /// are of no further use.
    pub(super) fn keep_plugin_views(&mut self) {
        let reads = self.at.answers.spoke_reads.iter().filter(|(cluster, _)| {
            self.at.hub.serves(Kind::ManagedClusterView) && self.at.hub.fleet.get(cluster).is_some()
        });
        for (cluster, scopes) in reads.cloned().into_group_map().into_iter().sorted() {
            if scopes.len() > PLUGIN_VIEWS {
                self.state.warn(format!(
                    "Plugins read more than {PLUGIN_VIEWS} objects on one cluster, and get no view of the others"
                ));
            }
            for scope in scopes.into_iter().take(PLUGIN_VIEWS) {
                self.keep_view(&cluster, &scope, Content::View(scope.clone()));
            }
        }
        // After a restart, and between two hooks, the next answer is likely to read the same again.
        let is_asking = self.undecided || self.awaits_plugins();
        self.remove_where(Priority::Background, |turn, (kind, key), view| {
            let is_for_plugins = view.desired_name.as_ref().is_some_and(|desired| desired.ends_with(key.name.as_str()))
                && key.name.starts_with(PLUGIN_VIEW);
            let cluster = &key.namespace;
            let is_starting = turn.state.position(cluster).is_some()
                && (turn.at.stored.position(cluster).is_none() || turn.state.is_preparing(cluster));
            // Subscriptions are read for their InstallPlans after this, so their views are not yet asked for.
            let is_of_subscription = matches!(&view.content, Some(Content::View(it)) if it.resource == SUBSCRIPTION);
            let is_used = turn.viewed.contains(key)
                || (is_for_plugins && (is_starting || (is_asking && turn.state.outcome(cluster).is_none())))
                || ((!is_for_plugins || is_of_subscription) && turn.state.position(cluster).is_some());
            *kind == Kind::ManagedClusterView && !is_used
        });
    }
}
