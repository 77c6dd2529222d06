//! What each cluster has done, from the statuses of the steps' rollouts.

use std::collections::{BTreeMap, HashSet};

use itertools::Itertools;
use serde_json::Value;
use tranche_api::{
    Key, Name,
    cgu::{Cgu, ClusterResult},
    ibgu::{Action, ActionMessage, ClusterActions},
    items,
    work::Feedback,
};

use super::steps::{ObservedStep, template_key};
use crate::{rollout::stage_failure, text::clip};

/// The room for all the messages together. Without them, the status of 3,500 clusters takes about 500 KiB.
const MESSAGES_BYTES: usize = 512 * 1024;

const TIMED_OUT: &str = "Action did not successfully complete before the timeout specified in the rolloutStrategy";

#[derive(Default)]
struct History(BTreeMap<Name, ClusterActions>);

/// The IBGU's `status.clusters`. `stored` speaks for the steps whose rollouts have been deleted since they ended.
pub(super) fn clusters(ibgu: &Key, steps: &[ObservedStep], stored: &[ClusterActions]) -> Vec<ClusterActions> {
    let mut history = History::default();
    for step in steps {
        let actions = &step.plan.actions;
        match step.cgu {
            Some(cgu) => {
                let templates = actions.iter().map(|action| template_key(ibgu, *action).name).collect_vec();
                cgu.status.clusters.iter().for_each(|result| history.add_result(actions, &templates, result));
                if !step.state.has_ended() {
                    history.add_progress(actions, cgu);
                }
            }
            None if step.state.has_ended() => stored.iter().for_each(|cluster| history.carry(actions, cluster)),
            None => {}
        }
    }
    let mut clusters = history.0.into_values().collect_vec();
    let failures = clusters.iter_mut().flat_map(|cluster| &mut cluster.failed_actions).collect_vec();
    let share = MESSAGES_BYTES / failures.len().max(1);
    for failure in failures {
        failure.message = clip(std::mem::take(&mut failure.message), share);
    }
    clusters
}

impl History {
    fn of(&mut self, name: &Name) -> &mut ClusterActions {
        self.0.entry(name.clone()).or_insert_with(|| ClusterActions { name: name.clone(), ..Default::default() })
    }

    fn add_result(&mut self, actions: &[Action], templates: &[Name], result: &ClusterResult) {
        let cluster = self.of(&result.name);
        let reached = match (result.state.as_str(), &result.current_manifest_work) {
            ("complete", _) => actions.len(),
            (_, Some(work)) => templates.iter().position(|template| *template == work.name).unwrap_or(0),
            // Nothing says how far it came, so it is credited with nothing.
            ("timedout" | "failed", None) => 0,
            // It was never asked to do anything.
            (_, None) => return,
        };
        complete(cluster, &actions[..reached]);
        if let Some(action) = actions.get(reached) {
            put(&mut cluster.failed_actions, ActionMessage { message: explain(result), ..entry(action) });
        }
    }

    fn add_progress(&mut self, actions: &[Action], cgu: &Cgu) {
        let ended: HashSet<&Name> = cgu.status.clusters.iter().map(|result| &result.name).collect();
        let batch = cgu.status.status.iter().flat_map(|status| &status.current_batch_remediation_progress);
        for (name, progress) in batch.filter(|(name, _)| !ended.contains(name)) {
            let cluster = self.of(name);
            if let Some(index) = progress.manifest_work_index.and_then(|index| usize::try_from(index).ok()) {
                complete(cluster, &actions[..index.min(actions.len())]);
                cluster.current_action = actions.get(index).map(entry);
            }
        }
    }

    fn carry(&mut self, actions: &[Action], stored: &ClusterActions) {
        let is_of_step = |it: &&ActionMessage| actions.iter().any(|action| entry(action).action == it.action);
        let cluster = self.of(&stored.name);
        stored
            .completed_actions
            .iter()
            .filter(is_of_step)
            .for_each(|it| put(&mut cluster.completed_actions, it.clone()));
        stored.failed_actions.iter().filter(is_of_step).for_each(|it| put(&mut cluster.failed_actions, it.clone()));
    }
}

fn entry(action: &Action) -> ActionMessage {
    ActionMessage { action: action.to_string().into(), message: String::new() }
}

fn complete(cluster: &mut ClusterActions, actions: &[Action]) {
    actions.iter().for_each(|action| put(&mut cluster.completed_actions, entry(action)));
}

/// A plan may hold `AbortOnFailure` twice. The later try counts.
fn put(list: &mut Vec<ActionMessage>, new: ActionMessage) {
    list.retain(|old| old.action != new.action);
    list.push(new);
}

/// What the cluster last said of its work, or else why the rollout gave it up.
fn explain(result: &ClusterResult) -> String {
    if let Some(message) = stage_failure(&result.reason).filter(|message| !message.is_empty()) {
        return message.into();
    }
    let manifests = result.current_manifest_work.iter().filter_map(|work| work.status.get("manifests")).flat_map(items);
    let last_said = manifests.clone().map(|manifest| Feedback(manifest).stage_message()).find(|it| !it.is_empty());
    let said = manifests.flat_map(|manifest| {
        let is_words = |name: &str| name.contains("ConditionMessage") || name.contains("ConditionReason");
        let feedback = items(&manifest["statusFeedback"]["values"]).iter();
        let feedback = feedback.filter(move |value| value["name"].as_str().is_some_and(is_words));
        let unapplied =
            items(&manifest["conditions"]).iter().filter(|it| it["type"] == "Applied" && it["status"] == "False");
        feedback.map(|value| &value["fieldValue"]["string"]).chain(unapplied.map(|condition| &condition["message"]))
    });
    match said.filter_map(Value::as_str).join("\n") {
        said if !said.is_empty() => said,
        _ if result.state == "timedout" => match last_said {
            Some(message) => format!("{TIMED_OUT}. The Lifecycle Agent last said: {message}"),
            None => TIMED_OUT.into(),
        },
        _ if result.reason.is_empty() => format!("The rollout recorded the cluster as {}", result.state),
        _ => result.reason.clone(),
    }
}
