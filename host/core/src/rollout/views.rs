//! The ManagedClusterViews that a rollout keeps: of its policies' Subscriptions, and of what its plugins read.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;
use sha2::{Digest, Sha256};
use tranche_api::{
    Key, Kind, Name,
    owned::{Content, Scope},
};

use super::{Priority, Put, Turn, enforcement::Seating, label_value};

/// The most views that a rollout's plugins may keep on one cluster. Each costs the hub a write every 30 seconds.
const PLUGIN_VIEWS: usize = 8;

/// What the names of those views begin with.
const PLUGIN_VIEW: &str = "tranche-";

impl Turn<'_> {
    /// A cluster gets a view of each Subscription in the policy that it is at.
    pub(super) fn keep_subscription_views(&mut self, seating: &Seating) {
        let (hub, cgu) = (self.at.hub, &self.at.cgu.metadata);
        if !hub.serves(Kind::ManagedClusterView) || self.state.content.is_empty() {
            return;
        }
        let mut first_namespace: HashMap<&Name, &Name> = HashMap::new();
        for (index, policy) in self.state.policies.clone().into_iter().enumerate() {
            let contents = hub.roots.get(&policy).and_then(|root| root.definition.contents.as_ref().ok());
            let clusters = seating.at(index).sorted().cloned().collect_vec();
            for subscription in contents.into_iter().flat_map(|contents| &contents.subscriptions) {
                let (name, namespace) = (&subscription.name, &subscription.namespace);
                let mut desired = format!("{}-{}-subscription-{name}", cgu.name, cgu.namespace).to_lowercase();
                if *first_namespace.entry(name).or_insert(namespace) != namespace {
                    desired = format!("{desired}-{namespace}");
                }
                let resource = Name::new_static("Subscription.operators.coreos.com");
                let content = Content::View(Scope { resource, namespace: namespace.clone(), name: name.clone() });
                for cluster in &clusters {
                    let key = Key::new(cluster.clone(), self.name_for("", &desired));
                    let (desired_name, policy) = (desired.as_str().into(), policy.name.clone());
                    self.put(
                        Priority::Action,
                        Put { key, desired_name, policy, content: content.clone(), replaces: None },
                    );
                }
            }
        }
    }

    /// Removes every view, but for those that closing actions still read.
    pub(super) fn remove_views(&mut self) {
        if self.wants.asks.iter().any(|(ask, _)| ask.point.is_action()) {
            self.keep_plugin_views();
        } else {
            self.remove_where(Priority::Tidy, |_, (kind, _), _| *kind == Kind::ManagedClusterView);
        }
    }

    /// Keeps a view of each spoke object that an answer rests on, shared by all plugins, and removes the views that
    /// are of no further use.
    pub(super) fn keep_plugin_views(&mut self) {
        let (cgu, answers) = (&self.at.cgu.metadata, self.at.answers);
        let mut wanted = HashSet::new();
        let reads = answers.spoke_reads.iter().filter(|(cluster, _)| {
            self.at.hub.serves(Kind::ManagedClusterView) && self.at.hub.fleet.get(cluster).is_some()
        });
        for (cluster, scopes) in reads.cloned().into_group_map().into_iter().sorted() {
            if scopes.len() > PLUGIN_VIEWS {
                self.state.warn(format!(
                    "Plugins read more than {PLUGIN_VIEWS} objects on one cluster, and get no view of the others"
                ));
            }
            for scope in scopes.into_iter().take(PLUGIN_VIEWS) {
                let hash = Sha256::digest([&cgu.uid, &scope.resource, &scope.namespace, &scope.name].iter().join("/"));
                let name = Name::from(format!("{PLUGIN_VIEW}{}-{}", label_value(&cgu.name), hex::encode(&hash[..5])));
                let key = Key::new(cluster.clone(), name.clone());
                wanted.insert(key.clone());
                let view = Put {
                    key,
                    desired_name: name,
                    policy: Name::default(),
                    content: Content::View(scope),
                    replaces: None,
                };
                self.put(Priority::Action, view);
            }
        }
        // After a restart, and between two hooks, the next answer is likely to read the same again.
        let is_asking = self.undecided || self.awaits_plugins();
        self.remove_where(Priority::Tidy, |turn, (kind, key), view| {
            let is_for_plugins = view.desired_name.as_ref().is_some_and(|desired| desired.ends_with(key.name.as_str()))
                && key.name.starts_with(PLUGIN_VIEW);
            let cluster = &key.namespace;
            let is_starting = turn.state.position(cluster).is_some()
                && (turn.at.stored.position(cluster).is_none() || turn.state.is_preparing(cluster));
            let is_used = match is_for_plugins {
                true => wanted.contains(key) || is_starting || (is_asking && turn.state.outcome(cluster).is_none()),
                false => turn.state.position(cluster).is_some(),
            };
            *kind == Kind::ManagedClusterView && !is_used
        });
    }
}
