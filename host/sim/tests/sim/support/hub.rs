//! Sets a hub up.

use std::sync::LazyLock;

use chrono::TimeDelta;
use serde_json::{Value, json};
use tranche_api::Kind;
use tranche_sim::world::{Behaviour, Binding, Edit, Plugins, Policies, Setup, World};

use super::{CGU, Calls, Run, UP, cluster, merged, policy, policy_key};

pub static PLUGINS: LazyLock<Plugins> = LazyLock::new(|| Plugins::new().unwrap());

/// Long after every rollout in these tests has ended.
pub const LIMIT: TimeDelta = TimeDelta::hours(12);

pub fn time(text: &str) -> TimeDelta {
    let (minutes, seconds) = text.split_once(':').unwrap();
    let sign = if text.starts_with('-') { -1 } else { 1 };
    TimeDelta::minutes(minutes.parse().unwrap()) + TimeDelta::seconds(seconds.parse().unwrap()) * sign
}

/// A hub that has not been played yet.
#[derive(Clone)]
pub struct Hub {
    pub setup: Setup,
    pub plugins: Plugins,
    pub calls: Calls,
    whole_fleet: Value,
}

/// A hub where each policy is bound to each cluster, and takes it a minute.
pub fn hub(clusters: &[&str], policies: &[&str]) -> Hub {
    let objects = clusters.iter().map(|name| (Kind::ManagedCluster, cluster(name)));
    let objects = objects.chain(policies.iter().map(|name| (Kind::Policy, policy(name)))).collect();
    Hub {
        setup: Setup { objects, ..Setup::default() },
        plugins: PLUGINS.clone(),
        calls: Calls::default(),
        whole_fleet: json!({ "clusters": clusters, "managedPolicies": policies, "remediationStrategy": { "maxConcurrency": 1 } }),
    }
}

/// The same with so many clusters, `s00` and on, and the policy `p`.
pub fn fleet(size: usize) -> Hub {
    let names: Vec<String> = (0..size).map(site_name).collect();
    hub(&names.iter().map(String::as_str).collect::<Vec<_>>(), &["p"])
}

pub fn site_name(number: usize) -> String {
    format!("s{number:02}")
}

/// A hub whose CGUs roll out these templates, each of which takes a cluster a minute.
pub fn works_hub(clusters: &[&str], templates: &[&str]) -> Hub {
    let mut hub = hub(clusters, &[]);
    hub.whole_fleet["manifestWorkTemplates"] = json!(templates);
    templates.iter().fold(hub, |hub, name| hub.with(Kind::ManifestWorkReplicaSet, super::work_template(name)))
}

impl Hub {
    /// Adds the CGU `up`. It rolls all the policies over all the clusters, one at a time, but for these spec patches.
    pub fn cgu(self, specs: impl IntoIterator<Item = Value>) -> Hub {
        self.named_cgu(UP, specs)
    }

    pub fn named_cgu(self, name: &str, specs: impl IntoIterator<Item = Value>) -> Hub {
        let cgu = self.manifest(name, specs);
        self.with(CGU, cgu)
    }

    pub fn manifest(&self, name: &str, specs: impl IntoIterator<Item = Value>) -> Value {
        let annotations = json!({ "cluster-group-upgrades-operator/name-suffix": "x" });
        json!({
            "metadata": { "namespace": "default", "name": name, "annotations": annotations },
            "spec": specs.into_iter().fold(self.whole_fleet.clone(), merged),
        })
    }

    pub fn with(mut self, kind: Kind, object: Value) -> Hub {
        self.setup.objects.push((kind, object));
        self
    }

    /// Patches the manifest of that name.
    pub fn amend(mut self, name: &str, patch: Value) -> Hub {
        let (_, object) = self.setup.objects.iter_mut().find(|(_, object)| object["metadata"]["name"] == name).unwrap();
        json_patch::merge(object, &patch);
        self
    }

    pub fn label(self, cluster: &str, labels: Value) -> Hub {
        self.amend(cluster, json!({ "metadata": { "labels": labels } }))
    }

    pub fn bind(mut self, policy: &str, binding: Binding) -> Hub {
        self.setup.bindings.insert(policy_key(policy), binding);
        self
    }

    pub fn site(mut self, name: &str, change: impl FnOnce(&mut Behaviour)) -> Hub {
        change(self.setup.sites.entry(name.into()).or_default());
        self
    }

    pub fn stuck(self, name: &str) -> Hub {
        self.site(name, |site| site.never = Policies::All)
    }

    pub fn compliant(self, name: &str) -> Hub {
        self.site(name, |site| site.compliant = Policies::All)
    }

    pub fn takes(self, name: &str, takes: &str) -> Hub {
        self.site(name, |site| site.takes = time(takes)..=time(takes))
    }

    /// The site falls silent from one time to another, or for good. The hub notices after five minutes.
    pub fn cut_off(self, name: &str, from: &str, until: Option<&str>) -> Hub {
        self.site(name, |site| site.cut_off.push(time(from)..until.map_or(TimeDelta::MAX, time)))
    }

    /// The hub has the site as unavailable from one time to another.
    pub fn offline(self, name: &str, from: &str, to: &str) -> Hub {
        self.site(name, |site| site.offline.push(time(from)..time(to)))
    }

    pub fn at(mut self, at: &str, edit: Edit) -> Hub {
        self.setup.edits.push((time(at), edit));
        self
    }

    pub fn world(self) -> World {
        World::new(self.setup, self.plugins).unwrap()
    }

    pub fn play(self) -> Run {
        Run { calls: self.calls.clone(), world: self.world() }.play_on()
    }

    pub fn play_until(self, limit: &str) -> Run {
        Run { calls: self.calls.clone(), world: self.world() }.play_to(limit)
    }
}
