//! A `Call` in the form that a record holds: only what its plugin could see, and of the large parts only what it read.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use tranche_api::{
    Key, Labels, Meta, Name, Time,
    cgu::{Cgu, ClusterGroupUpgradeSpec, ClusterGroupUpgradeStatus, PluginObject},
    cluster::Cluster,
    condition::Truth,
    owned::{Scope, Seen},
    plugin::{Grants, Limits},
};
use tranche_core::{
    hook::{Call, Earlier, Kept, Progress, Question, Read, Timers},
    spokes::Spokes,
};

use crate::redact;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Input {
    pub plugin: Name,
    pub now: Time,
    pub question: Question,
    pub grants: Grants,
    pub limits: Limits,
    settings: Map<String, Value>,
    dry_run: bool,
    pub cgu: Option<SeenCgu>,
    progress: Progress,
    timers: Timers,
    #[serde(default)]
    kept: Kept,
    /// `None` unless it read results.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    earlier: Option<Earlier>,
    /// The objects that it has in its subjects' present turns. The status that it sees does not list them.
    #[serde(default)]
    objects: Vec<PluginObject>,
    /// The clusters on which it could read objects.
    planned: BTreeSet<Name>,
    pub clusters: Clusters,
    pub views: Vec<View>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SeenCgu {
    pub metadata: Meta,
    spec: ClusterGroupUpgradeSpec,
    #[serde(default)]
    pub status: Option<Arc<ClusterGroupUpgradeStatus>>,
}

/// What a call looked up in the fleet, and what it found. A lookup that found nothing is an answer too.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Clusters {
    all: bool,
    /// Whether it has all those of the rollout.
    own: bool,
    names: BTreeSet<Name>,
    labels: BTreeSet<(Name, Option<Name>)>,
    /// One that was only found by its labels has only those.
    found: BTreeMap<Name, SeenCluster>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct SeenCluster {
    labels: Labels,
    annotations: Labels,
    available: Truth,
    #[serde(skip_serializing_if = "Option::is_none")]
    version: Option<Name>,
    #[serde(skip_serializing_if = "Option::is_none")]
    platform: Option<Name>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct View {
    cluster: Name,
    scope: Scope,
    seen: Seen,
}

impl Input {
    pub fn of(call: &Call, reads: &[Read]) -> serde_json::Result<Input> {
        let Call {
            plugin,
            digest: _,
            grants,
            limits,
            settings,
            dry_run,
            cgu,
            progress,
            timers,
            kept,
            earlier,
            fleet: _,
            spokes,
            now,
            question,
        } = call;
        let visible = |cgu| serde_json::from_value(tranche_sandbox::visible_cgu(cgu, reads.contains(&Read::Progress))?);
        let view = |read: &Read| {
            let Read::Spoke(cluster, scope) = read.clone() else { return None };
            Some(View { seen: spokes.seen(&(cluster.clone(), scope.clone())), cluster, scope })
        };
        Ok(Input {
            plugin: plugin.clone(),
            now: *now,
            question: question.clone(),
            grants: redact::grants(grants),
            limits: limits.clone(),
            settings: settings.clone(),
            dry_run: *dry_run,
            cgu: cgu.as_deref().map(visible).transpose()?,
            progress: progress.clone(),
            timers: timers.clone(),
            kept: kept.clone(),
            earlier: reads.contains(&Read::Results).then(|| earlier.clone()),
            objects: cgu.iter().flat_map(|cgu| cgu.status.tranche.present_objects(plugin)).cloned().collect(),
            planned: spokes.planned().cloned().collect(),
            clusters: Clusters::of(call, reads),
            views: reads.iter().filter_map(view).collect(),
        })
    }

    /// The same call, of this component. What was not recorded is empty, so ask [`Input::lacks`] of each of its reads.
    pub fn call(&self, digest: Name) -> Call {
        let Input {
            plugin,
            now,
            question,
            grants,
            limits,
            settings,
            dry_run,
            cgu,
            progress,
            timers,
            kept,
            earlier,
            objects,
            planned,
            clusters,
            views,
        } = self.clone();
        let cgu = cgu.map(|SeenCgu { metadata, spec, status }| {
            let mut status = status.unwrap_or_default();
            let record = &mut Arc::make_mut(&mut status).tranche;
            record
                .earlier_turns
                .extend(objects.iter().filter(|it| it.turn > 0).map(|it| (it.id.cluster.clone(), it.turn)));
            record.objects = objects;
            Arc::new(Cgu { metadata, spec, status, unreadable: None })
        });
        let fleet = clusters.found.into_iter().map(
            |(name, SeenCluster { labels, annotations, available, version, platform })| Cluster {
                name,
                labels,
                annotations,
                available,
                version,
                platform,
                ..Cluster::default()
            },
        );
        let views = views.into_iter().map(|View { cluster, scope, seen }| ((cluster, scope), seen));
        let (fleet, spokes) = (fleet.collect(), Spokes::new(Some(views.collect()), planned));
        Call {
            plugin,
            digest,
            grants,
            limits,
            settings,
            dry_run,
            cgu,
            progress,
            timers,
            kept,
            earlier: earlier.unwrap_or_default(),
            fleet,
            spokes,
            now,
            question,
        }
    }

    /// What a read is of, if its answer was not recorded.
    pub fn lacks(&self, read: &Read) -> Option<String> {
        let Clusters { all, own, names, labels, .. } = &self.clusters;
        match read {
            // The first are among the exchanges, and the state is always recorded.
            Read::Hub(..) | Read::RolloutState => None,
            Read::Results if self.earlier.is_none() => Some("the results of the rollout's clusters".into()),
            Read::Cluster(_) | Read::Labelled(..) | Read::Fleet | Read::Results if *all => None,
            Read::Results => (!own).then(|| "the labels of the rollout's clusters".into()),
            Read::Fleet => Some("the whole fleet".into()),
            Read::Cluster(name) => (!names.contains(name)).then(|| format!("the cluster {name}")),
            Read::Labelled(key, value) => {
                let is_known = [None, value.clone()].into_iter().any(|value| labels.contains(&(key.clone(), value)));
                let value = value.as_ref().map(|value| format!("={value}")).unwrap_or_default();
                (!is_known).then(|| format!("the clusters with the label {key}{value}"))
            }
            Read::Progress => {
                self.cgu.as_ref().is_some_and(|cgu| cgu.status.is_none()).then(|| "the rollout's status".into())
            }
            Read::Spoke(cluster, scope) => {
                let is_known = self.views.iter().any(|view| view.cluster == *cluster && view.scope == *scope);
                let key = Key::new(scope.namespace.clone(), scope.name.clone());
                (!is_known).then(|| format!("the {} {key} on {cluster}", scope.resource))
            }
        }
    }
}

impl Clusters {
    fn of(call: &Call, reads: &[Read]) -> Clusters {
        let (fleet, mut clusters) = (&call.fleet, Clusters::default());
        for read in reads {
            match read {
                Read::Fleet if call.grants.fleet => {
                    clusters.all = true;
                    fleet.all().for_each(|cluster| clusters.add(cluster));
                }
                Read::Fleet | Read::Results => {
                    (clusters.all, clusters.own) = (clusters.all || *read == Read::Fleet, true);
                    let own = tranche_sandbox::own_clusters(call);
                    own.iter().filter_map(|name| fleet.get(name)).for_each(|cluster| clusters.add(cluster));
                }
                Read::Cluster(name) => {
                    clusters.names.insert(name.clone());
                    fleet.get(name).into_iter().for_each(|cluster| clusters.add(cluster));
                }
                Read::Labelled(key, value) => {
                    clusters.labels.insert((key.clone(), value.clone()));
                    for cluster in fleet.labelled(key, value.as_deref()) {
                        let label = cluster.labels.get(key).map(|value| (key.clone(), value.clone()));
                        clusters.found.entry(cluster.name.clone()).or_default().labels.extend(label);
                    }
                }
                Read::Progress | Read::RolloutState | Read::Hub(..) | Read::Spoke(..) => {}
            }
        }
        clusters
    }

    fn add(&mut self, cluster: &Cluster) {
        let Cluster { name, labels, annotations, available, version, platform, .. } = cluster.clone();
        self.found.insert(name, SeenCluster { labels, annotations, available, version, platform });
    }
}
