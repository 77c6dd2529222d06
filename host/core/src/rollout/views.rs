//! The ManagedClusterViews of what a rollout's plugins read, and the removal of every view that has served.

use std::collections::HashSet;

use itertools::Itertools;
use sha2::{Digest, Sha256};
use tranche_api::{Key, Kind, Name, owned::Content};

use super::{Priority, Put, Turn, label_value};

/// The most views that a rollout's plugins may keep on one cluster. Each costs the hub a write every 30 seconds.
const PLUGIN_VIEWS: usize = 8;

/// What the names of those views begin with.
const PLUGIN_VIEW: &str = "tranche-";

impl Turn<'_> {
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
