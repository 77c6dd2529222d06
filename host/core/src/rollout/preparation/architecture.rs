//! Finds the release image of each cluster's architecture. A ManagedCluster does not tell that, so a view does.

use std::collections::BTreeSet;

use itertools::Itertools;
use tranche_api::{
    Name,
    cgu::PrecachingSpec,
    owned::{Scope, Seen},
    policy::Release,
    version,
};

use super::settings;
use crate::{
    graph::{DEFAULT_ARCHITECTURE, Lookup},
    hub::Topic,
    rollout::{
        context::Context,
        objects::views,
        reason::{JobError, WarningKind},
        state::{
            Warning,
            jobs::{JobKind, JobStage},
        },
    },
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

/// Adds to the spec the image of each architecture that a cluster has newly reported. Returns whether pre-caching
/// can go on. One architecture that lacks its image holds up only its own clusters.
pub fn add_platform_images(
    cx: &mut Context,
    spec: &mut PrecachingSpec,
    release: &Release,
    clusters: &[Name],
) -> Result<bool, JobError> {
    let Some(images) = &mut spec.platform_images else { return Ok(true) };
    if settings::unserved(cx).is_some() {
        return Ok(true);
    }
    let (mut wanted, mut unknown) = (BTreeSet::new(), vec![]);
    for cluster in
        clusters.iter().filter(|name| cx.state.jobs.stage(JobKind::Precache, name) < JobStage::Running).collect_vec()
    {
        views::keep_paced(cx, cluster, &cluster_version(), PACE);
        let Some(reported) = reported_architecture(cx, cluster) else { continue };
        unknown.extend(reported.is_none().then_some(cluster));
        wanted.insert(reported.unwrap_or(DEFAULT_ARCHITECTURE.into()));
    }
    warn_of_unknown(cx, &unknown);
    let (mut is_answered, mut error) = (true, None);
    for architecture in wanted.into_iter().filter(|it| !images.contains_key(it)).collect_vec() {
        match look_up(cx, Lookup::of(release, &architecture).map_err(JobError::Graph)?) {
            Ok(Some(image)) => _ = images.insert(architecture, image),
            Ok(None) => is_answered = false,
            Err(cause) => error = Some((architecture, cause)),
        }
    }
    spec.platform_image = images.values().next().cloned().unwrap_or_default();
    match error {
        Some((_, cause)) if images.is_empty() => return Err(cause),
        Some((architecture, cause)) => cx.state.warn(format!("Clusters that are {architecture} get no image: {cause}")),
        None => {}
    }
    Ok(is_answered || !images.is_empty())
}

/// The first warning stays, since a cluster's view goes once its Job runs.
fn warn_of_unknown(cx: &mut Context, clusters: &[&Name]) {
    let kind = WarningKind::UnknownArchitecture;
    if let Some(warning) = cx.stored.warnings.iter().find(|warning| warning.kind == kind) {
        cx.state.add_warning(warning.clone());
    } else if !clusters.is_empty() {
        let message = format!(
            "{}, and pre-cache the {DEFAULT_ARCHITECTURE} release. If that is wrong, set their label {LABEL} and \
             pre-cache again. The first are: {}",
            kind.prefix(),
            some_of(clusters)
        );
        cx.state.add_warning(Warning { kind, message });
    }
}

/// The image that the update graph names; `None` until it has answered.
pub fn look_up(cx: &mut Context, lookup: Lookup) -> Result<Option<String>, JobError> {
    let answer = cx.hub.releases.get(&lookup).cloned();
    cx.watch(Topic::Release(Box::new(lookup)));
    answer.transpose().map_err(JobError::Graph)
}

/// The release image that a cluster is to pull; `None` while that is not known.
pub fn platform_image_for<'s>(cx: &Context, spec: &'s PrecachingSpec, cluster: &Name) -> Option<&'s String> {
    match &spec.platform_images {
        None => Some(&spec.platform_image),
        Some(images) => images.get(reported_architecture(cx, cluster)?.as_deref().unwrap_or(DEFAULT_ARCHITECTURE)),
    }
}

/// `None` until the view has answered, and `Some(None)` if nothing tells.
fn reported_architecture(cx: &Context, cluster: &Name) -> Option<Option<Name>> {
    let view = views::find(cx, cluster, &cluster_version()).filter(|view| view.seen != Seen::Pending)?;
    let labelled = || version::architecture_named(cx.hub.fleet.get(cluster)?.labels.get(LABEL)?);
    Some(view.architecture.or_else(labelled).map(Name::new_static))
}
