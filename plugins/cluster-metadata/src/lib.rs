//! Makes the label and annotation changes of a rollout's `beforeEnable` and `afterCompletion` actions.

use std::collections::BTreeMap;

use serde::Deserialize;
use tranche_sdk::{
    Action, Grants, Metadata, Outcome, Plugin, Point, Problem, Reply, Result, Subject, Validate, context, effects,
    metadata,
};

const BEFORE: &str = "beforeEnable";
const AFTER: &str = "afterCompletion";

/// The plugin.
pub struct ClusterMetadata;

tranche_sdk::export!(ClusterMetadata: validate, action);

impl Plugin for ClusterMetadata {
    fn metadata() -> Metadata {
        metadata!(Point::Validate, Point::BeforeEnable, Point::ClusterClose)
            .grants(Grants::default().labels("").annotations(""))
            .batch_size(500)
    }
}

impl Validate for ClusterMetadata {
    fn validate() -> Result<Vec<Problem>> {
        let mut problems = Vec::new();
        for action in [BEFORE, AFTER] {
            for Change { field, map, key, value } in Changes::of(action)?.in_order() {
                let allowed = match map {
                    Map::Labels => effects::check_label(key, value),
                    Map::Annotations => effects::check_annotation(key, value),
                };
                if let Err(message) = allowed {
                    problems.push(Problem { field: format!("spec.actions.{action}.{field}"), message });
                }
            }
        }
        Ok(problems)
    }
}

impl Action for ClusterMetadata {
    fn act(point: Point, subjects: &[Subject]) -> Result<Vec<Reply>> {
        let (action, clusters) = due(&point, subjects);
        for Change { map, key, value, .. } in Changes::of(action)?.in_order() {
            match map {
                Map::Labels => effects::change_label(&clusters, key, value),
                Map::Annotations => effects::change_annotation(&clusters, key, value),
            }
        }
        Ok(vec![Reply::done(); subjects.len()])
    }
}

/// Which of the two actions is due, and on which clusters. `afterCompletion` is only for those that completed.
fn due(point: &Point, subjects: &[Subject]) -> (&'static str, Vec<String>) {
    let starting = *point == Point::BeforeEnable;
    let due = subjects.iter().filter(|subject| starting || subject.outcome == Some(Outcome::Complete));
    (if starting { BEFORE } else { AFTER }, due.filter_map(|subject| subject.cluster.clone()).collect())
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Changes {
    add_cluster_labels: BTreeMap<String, String>,
    add_cluster_annotations: BTreeMap<String, String>,
    delete_cluster_labels: BTreeMap<String, String>,
    remove_cluster_labels: Vec<String>,
    remove_cluster_annotations: Vec<String>,
}

struct Change<'a> {
    /// The field that asks for it.
    field: &'static str,
    map: Map,
    key: &'a str,
    /// `None` removes the key.
    value: Option<&'a str>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Map {
    Labels,
    Annotations,
}

impl Changes {
    fn of(action: &str) -> Result<Changes> {
        Ok(context::cgu(&format!("/spec/actions/{action}"))?.unwrap_or_default())
    }

    /// Additions come first, so a key that is both added and removed ends up absent, as in TALM.
    fn in_order(&self) -> impl Iterator<Item = Change<'_>> {
        additions("addClusterLabels", Map::Labels, &self.add_cluster_labels)
            .chain(additions("addClusterAnnotations", Map::Annotations, &self.add_cluster_annotations))
            .chain(removals("deleteClusterLabels", Map::Labels, self.delete_cluster_labels.keys()))
            .chain(removals("removeClusterLabels", Map::Labels, self.remove_cluster_labels.iter()))
            .chain(removals("removeClusterAnnotations", Map::Annotations, self.remove_cluster_annotations.iter()))
    }
}

fn additions<'a>(
    field: &'static str,
    map: Map,
    pairs: &'a BTreeMap<String, String>,
) -> impl Iterator<Item = Change<'a>> {
    pairs.iter().map(move |(key, value)| Change { field, map, key, value: Some(value) })
}

fn removals<'a>(
    field: &'static str,
    map: Map,
    keys: impl Iterator<Item = &'a String>,
) -> impl Iterator<Item = Change<'a>> {
    keys.map(move |key| Change { field, map, key, value: None })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn additions_come_before_removals_and_deleted_labels_lose_their_values() {
        let changes: Changes = serde_json::from_value(json!({
            "removeClusterAnnotations": ["e"],
            "removeClusterLabels": ["d"],
            "deleteClusterLabels": { "c": "ignored" },
            "addClusterAnnotations": { "b": "2" },
            "addClusterLabels": { "a": "" },
            "deleteObjects": false,
        }))
        .unwrap();
        assert_eq!(
            changes.in_order().map(|change| (change.map, change.key, change.value)).collect::<Vec<_>>(),
            [
                (Map::Labels, "a", Some("")),
                (Map::Annotations, "b", Some("2")),
                (Map::Labels, "c", None),
                (Map::Labels, "d", None),
                (Map::Annotations, "e", None),
            ]
        );
    }

    #[test]
    fn after_completion_is_only_for_clusters_that_completed() {
        let subject = |name: &str, outcome| Subject { cluster: Some(name.into()), outcome, ..Subject::default() };
        let closing = [
            subject("a", Some(Outcome::TimedOut)),
            subject("b", Some(Outcome::Complete)),
            subject("c", Some(Outcome::Unknown("skipped".into()))),
        ];
        assert_eq!(due(&Point::ClusterClose, &closing), (AFTER, vec!["b".into()]));
        assert_eq!(due(&Point::BeforeEnable, &[subject("a", None)]), (BEFORE, vec!["a".into()]));
    }
}
