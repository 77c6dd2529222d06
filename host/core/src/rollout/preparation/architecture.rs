//! Finds the release image of each cluster's architecture. A ManagedCluster does not tell that, so a view does.

use std::collections::BTreeSet;

use itertools::Itertools;
use tranche_api::{
    Name,
    cgu::PrecachingSpec,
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

impl Turn<'_> {
    /// Adds to the spec the image of each architecture that a cluster has newly reported. Returns whether pre-caching
    /// can go on. One architecture that lacks its image holds up only its own clusters.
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
        let (mut is_answered, mut fault) = (true, None);
        for architecture in wanted.into_iter().filter(|it| !images.contains_key(it)).collect_vec() {
            match self.look_up(Lookup::of(release, &architecture).map_err(Fault::Graph)?) {
                Ok(Some(image)) => _ = images.insert(architecture, image),
                Ok(None) => is_answered = false,
                Err(cause) => fault = Some((architecture, cause)),
            }
        }
        spec.platform_image = images.values().next().cloned().unwrap_or_default();
        match fault {
            Some((_, cause)) if images.is_empty() => return Err(cause),
            Some((architecture, cause)) => {
                self.state.warn(format!("Clusters that are {architecture} get no image: {cause}"))
            }
            None => {}
        }
        Ok(is_answered || !images.is_empty())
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
        let view = self.kept_view(cluster, &cluster_version()).filter(|view| view.seen != Seen::Pending)?;
        let labelled = || version::architecture_named(self.at.hub.fleet.get(cluster)?.labels.get(LABEL)?);
        Some(view.architecture.or_else(labelled).map(Name::new_static))
    }
}
