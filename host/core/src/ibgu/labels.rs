//! The labels by which one step hands its clusters to the next, and the annotation that an upgrade leaves.

use std::collections::{BTreeMap, HashMap};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, LabelSelectorRequirement};
use serde_json::{Value, json};
use tranche_api::{
    Key, Kind, Labels, Name,
    ibgu::{Action, ClusterActions, ImageBasedGroupUpgradeSpec as Spec, Stage},
};

use super::steps::{
    ActionResult::{self, Completed, Failed},
    ObservedStep, action_result,
};
use crate::{
    generator::ObjectWrite,
    hub::{Address, Hub},
};

/// Keeps the hub from importing a cluster anew while it reboots into its new image.
pub(super) const NO_AUTO_IMPORT: &str = "import.open-cluster-management.io/disable-auto-import";

const PREFIX: &str = "lcm.openshift.io/ibgu-";

fn suffix(result: ActionResult) -> &'static str {
    if result == Completed { "-completed" } else { "-failed" }
}

fn label(action: Action, result: ActionResult) -> String {
    format!("{PREFIX}{}{}", action.lower(), suffix(result))
}

/// The IBGU's selectors, narrowed to the clusters that are ready for a step's first action. They ignore its names.
pub fn selectors(spec: &Spec, actions: &[Action]) -> Vec<LabelSelector> {
    use Action::*;
    let by_name = (spec.clusters.is_some() && spec.cluster_label_selectors.is_empty()).then(LabelSelector::default);
    let narrowed = spec.cluster_label_selectors.iter().chain(&by_name).flat_map(|selector| {
        let with = |action, result| {
            let mut selector = selector.clone();
            selector.match_labels.get_or_insert_default().insert(label(action, result), String::new());
            selector
        };
        match actions.first() {
            None | Some(Prep) => vec![selector.clone()],
            Some(Upgrade) => vec![with(Prep, Completed)],
            Some(Rollback | FinalizeUpgrade) => vec![with(Upgrade, Completed)],
            Some(FinalizeRollback) => vec![with(Rollback, Completed)],
            Some(AbortOnFailure) => vec![with(Prep, Failed), with(Upgrade, Failed)],
            Some(Abort) => {
                let (key, operator) = (label(Upgrade, Completed), "DoesNotExist".into());
                let mut selector = selector.clone();
                let requirement = LabelSelectorRequirement { key, operator, values: None };
                selector.match_expressions.get_or_insert_default().push(requirement);
                vec![selector]
            }
        }
    });
    narrowed.collect()
}

/// The patches that are due before `clusters` may replace `stored` in the status.
pub(super) fn patches(
    hub: &Hub,
    steps: &[ObservedStep],
    stored: &[ClusterActions],
    clusters: &[ClusterActions],
) -> Vec<(Address, ObjectWrite)> {
    let open = || steps.iter().filter(|step| !step.is_recorded);
    let stored: HashMap<&Name, &ClusterActions> = stored.iter().map(|cluster| (&cluster.name, cluster)).collect();
    let mut patches = BTreeMap::<&Name, Value>::new();

    for new in clusters {
        let Some(cluster) = hub.fleet.get(&new.name) else { continue };
        let old = stored.get(&new.name).copied();
        let has_changed = |action: &Action| action_result(Some(new), *action) != action_result(old, *action);
        if open().flat_map(|step| &step.plan.actions).any(has_changed) {
            let all = steps.iter().flat_map(|step| &step.plan.actions);
            for (key, value) in relabel(all.copied(), new, &cluster.labels) {
                patches.entry(&new.name).or_default()["labels"][key] = json!(value);
            }
        }
    }
    // The rollout takes the annotation off only the clusters that complete.
    let upgrades = open().filter(|step| step.state.has_ended() && step.plan.actions.contains(&Action::Upgrade));
    for name in upgrades.filter_map(|step| step.cgu).flat_map(|cgu| cgu.status.remediation_plan.iter().flatten()) {
        if hub.fleet.get(name).is_some_and(|cluster| cluster.annotations.contains_key(NO_AUTO_IMPORT)) {
            patches.entry(name).or_default()["annotations"][NO_AUTO_IMPORT] = Value::Null;
        }
    }
    let write = |(name, metadata): (&Name, Value)| {
        (
            (Kind::ManagedCluster, Key::global(name.clone())),
            ObjectWrite::Patch { patch: json!({ "metadata": metadata }), event: None },
        )
    };
    patches.into_iter().map(write).collect()
}

/// The labels to set and to remove, on a cluster that has these.
fn relabel(
    actions: impl Iterator<Item = Action>,
    cluster: &ClusterActions,
    labels: &Labels,
) -> BTreeMap<String, Option<&'static str>> {
    let mut changes = BTreeMap::new();
    for (action, result) in actions.filter_map(|action| Some((action, action_result(Some(cluster), action)?))) {
        if action.stage() == Stage::Idle && result == Completed {
            let is_ours = |key: &&Name| {
                key.starts_with(PREFIX) && [Completed, Failed].iter().any(|it| key.ends_with(suffix(*it)))
            };
            return labels.keys().filter(is_ours).map(|key| (key.to_string(), None)).collect();
        }
        // What an earlier try has left would hand the cluster to the wrong step.
        if (action, result) == (Action::Prep, Completed) {
            changes.insert(label(Action::Upgrade, Failed), None);
        }
        changes.extend([Completed, Failed].map(|end| (label(action, end), (end == result).then_some(""))));
    }
    changes.retain(|key, value| labels.get(key.as_str()).map(Name::as_str) != *value);
    changes
}
