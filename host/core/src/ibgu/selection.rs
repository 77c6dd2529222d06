//! Which clusters a step's rollout is for, and which of them go first.

use itertools::Itertools;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, LabelSelectorRequirement};
use tranche_api::{
    Name,
    cgu::{Cgu, ClusterGroupUpgradeSpec},
    cluster::Cluster,
    ibgu::{Action, Ibgu, PlanStep},
    labels,
    placement::Selector,
};

use super::labels::selectors;
use crate::{hub::Hub, text::some_of};

/// Gives a step's rollout its clusters and canaries, by the labels that the clusters have now.
pub(super) fn select(hub: &Hub, ibgu: &Ibgu, step: &PlanStep, spec: &mut ClusterGroupUpgradeSpec) {
    let canaries = &step.rollout_strategy.canaries;
    spec.cluster_label_selectors = selectors(&ibgu.spec, &step.actions);
    spec.remediation_strategy.canaries = canaries.clone();
    let parsed = spec.cluster_label_selectors.iter().map(|it| Selector::try_from(Some(it.clone())));
    // The rollout refuses a selector that is malformed or missing, and says why.
    let Some(parsed) = parsed.collect::<Result<Vec<_>, _>>().ok().filter(|all| !all.is_empty()) else { return };
    let is_ready = |cluster: &&Cluster| parsed.iter().any(|it| it.matches(&cluster.labels));
    let candidates = match &ibgu.spec.clusters {
        Some(names) => names.iter().unique().filter_map(|name| hub.fleet.get(name)).collect_vec(),
        None if canaries.is_empty() => return,
        None => hub.fleet.all().collect(),
    };
    let ready = candidates.into_iter().map(|it| &**it).filter(is_ready).map(|it| it.name.clone()).collect_vec();
    // Any other step keeps a canary that it does not select, so that its rollout is refused and starts no cluster.
    if ready.is_empty() || step.actions == [Action::AbortOnFailure] {
        spec.remediation_strategy.canaries.retain(|name| ready.contains(name));
    }
    if ibgu.spec.clusters.is_some() || ready.is_empty() {
        (spec.clusters, spec.cluster_label_selectors) = (ready, vec![no_cluster()]);
    }
}

/// Matches nothing. A rollout must have a name or a selector, and a step may have no cluster or lose its last.
pub(crate) fn no_cluster() -> LabelSelector {
    let term = |operator: &str| LabelSelectorRequirement {
        key: labels::CLUSTER_NAME.into(),
        operator: operator.into(),
        values: None,
    };
    LabelSelector { match_labels: None, match_expressions: Some(vec![term("Exists"), term("DoesNotExist")]) }
}

/// Why a step's rollout that is refused lacks canaries, if it does, and what a user can do.
pub(super) fn lost_canaries(hub: &Hub, ibgu: &Ibgu, cgu: &Cgu) -> Option<String> {
    let selectors = cgu.spec.selectors();
    let is_selected = |name: &Name| {
        hub.fleet.get(name).is_some_and(|cluster| {
            cgu.spec.clusters.contains(name) || selectors.iter().any(|it| it.matches(&cluster.labels))
        })
    };
    let with_cause = |name: &Name| {
        let record = ibgu.status.clusters.iter().find(|cluster| cluster.name == *name);
        match record.and_then(|cluster| cluster.failed_actions.first()) {
            Some(failure) => format!("{name} (it failed {})", failure.action),
            None if hub.fleet.get(name).is_none() => format!("{name} (it is no ManagedCluster)"),
            None => name.to_string(),
        }
    };
    let canaries = cgu.spec.remediation_strategy.canaries.iter().take_while(|_| !selectors.is_empty());
    let lost = canaries.unique().filter(|name| !is_selected(name)).map(with_cause).collect_vec();
    (!lost.is_empty()).then(|| {
        format!(
            "no cluster starts, since the step does not select its canary {}. To go on, give ClusterGroupUpgrade {} \
             other canaries, or none, in spec.remediationStrategy.canaries",
            some_of(&lost),
            cgu.metadata.name
        )
    })
}
