//! Finds the release image of each cluster's architecture. A ManagedCluster does not tell that, so a view does.

use std::collections::BTreeSet;

use itertools::Itertools;
use serde_json::Value;
use tranche_api::{
    Name,
    cgu::PrecachingSpec,
    items,
    owned::{Content, Scope, Seen},
    policy::Release,
    version,
};

use super::{Fault, Job, Stage};
use crate::{
    graph::{DEFAULT_ARCHITECTURE, Lookup},
    hub::Topic,
    rollout::Turn,
    text::some_of,
};

/// The label of a ManagedCluster that counts if its ClusterVersion does not tell.
const LABEL: &str = "kubernetes.io/arch";
/// The seconds between two polls. The first is made at once, and an architecture hardly ever changes.
const PACE: u32 = 300;

/// It leaves the group out, so that no plugin's read of the same object is served at this slow pace.
fn cluster_version() -> Scope {
    Scope { resource: "ClusterVersion".into(), namespace: Name::default(), name: "version".into() }
}

/// The architecture of a cluster's release, as the update graph names it.
fn architecture_in(cluster_version: &str) -> Option<Name> {
    let object: Value = serde_json::from_str(cluster_version).ok()?;
    let status = &object["status"];
    // The operator writes `Payload loaded version="…" image="…" architecture="arm64"`.
    let accepted = items(&status["conditions"]).iter().find(|condition| condition["type"] == "ReleaseAccepted");
    let loaded = accepted.and_then(|it| it["message"].as_str()?.split_once("architecture=\"")?.1.split('"').next());
    let tagged = status["desired"]["image"].as_str().and_then(version::architecture_of_image);
    let told = [status["desired"]["architecture"].as_str(), loaded, tagged];
    told.into_iter().flatten().find_map(known)
}

/// The name comes from a cluster and goes into a URL and the status, so only one of OpenShift's is taken.
fn known(name: &str) -> Option<Name> {
    version::architectures().find(|known| known.eq_ignore_ascii_case(name)).map(Name::new_static)
}

impl Turn<'_> {
    /// Adds to the spec the image of each architecture that a cluster has newly reported. Returns whether the update
    /// graph has answered for them all.
    pub(super) fn add_platform_images(&mut self, spec: &mut PrecachingSpec, release: &Release) -> Result<bool, Fault> {
        let Some(images) = &mut spec.platform_images else { return Ok(true) };
        if self.unserved().is_some() {
            return Ok(true);
        }
        let to_launch = |name: &&Name| {
            self.needs_job(Job::Precache, name) && self.state.preparation.stage(Job::Precache, name) < Stage::Running
        };
        let (mut wanted, mut untold) = (BTreeSet::new(), vec![]);
        for cluster in self.state.planned().filter(to_launch).cloned().collect_vec() {
            self.keep_view(&cluster, &cluster_version(), Content::PacedView(cluster_version(), PACE));
            let Some(told) = self.told_architecture(&cluster) else { continue };
            untold.extend(told.is_none().then_some(cluster));
            wanted.insert(told.unwrap_or(DEFAULT_ARCHITECTURE.into()));
        }
        self.warn_of_untold(&untold);
        let mut is_answered = true;
        for architecture in wanted {
            if !images.contains_key(&architecture) {
                let image = self.look_up(Lookup::of(release, &architecture).map_err(Fault::Graph)?)?;
                is_answered &= image.is_some();
                images.extend(image.map(|image| (architecture, image)));
            }
        }
        spec.platform_image = images.values().next().cloned().unwrap_or_default();
        Ok(is_answered)
    }

    /// The first warning stays, since a cluster's view goes once its Job runs.
    fn warn_of_untold(&mut self, clusters: &[Name]) {
        const START: &str = "Some clusters do not tell their architecture";
        let stored = self.at.stored.warnings.iter().find(|warning| warning.starts_with(START));
        if let Some(warning) = stored {
            self.state.warn(warning.clone());
        } else if !clusters.is_empty() {
            self.state.warn(format!(
                "{START}, and pre-cache the {DEFAULT_ARCHITECTURE} release. If that is wrong, set their label {LABEL} \
                 and pre-cache again. The first are: {}",
                some_of(clusters)
            ));
        }
    }

    /// The image that the update graph names; `None` until it has answered.
    pub(super) fn look_up(&mut self, lookup: Lookup) -> Result<Option<String>, Fault> {
        let answer = self.at.hub.releases.get(&lookup).cloned();
        self.wants.topics.push(Topic::Release(Box::new(lookup)));
        answer.transpose().map_err(Fault::Graph)
    }

    /// The release image that a cluster is to pull; `None` while that is not known.
    pub(super) fn platform_image_for<'s>(&self, spec: &'s PrecachingSpec, cluster: &Name) -> Option<&'s String> {
        match &spec.platform_images {
            None => Some(&spec.platform_image),
            Some(images) => images.get(self.told_architecture(cluster)?.as_deref().unwrap_or(DEFAULT_ARCHITECTURE)),
        }
    }

    /// `None` until the view has answered, and `Some(None)` if nothing tells.
    fn told_architecture(&self, cluster: &Name) -> Option<Option<Name>> {
        let told = match self.seen(cluster, &cluster_version()) {
            Seen::Found(json) => architecture_in(json),
            Seen::Absent => None,
            Seen::Pending | Seen::Failed(_) => return None,
        };
        Some(told.or_else(|| known(self.at.hub.fleet.get(cluster)?.labels.get(LABEL)?)))
    }
}
