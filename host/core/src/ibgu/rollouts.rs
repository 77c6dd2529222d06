//! Makes the rollout of a plan's current step, and says what holds it up.

use serde_json::json;
use tranche_api::{
    Key, Kind,
    cgu::{Cgu, ClusterGroupUpgradeSpec, DEFAULT_TIMEOUT, Strategy},
    ibgu::{Action, Ibgu, PlanStep},
    labels,
};

use super::{
    labels::NO_AUTO_IMPORT,
    selection,
    steps::{ObservedStep, is_foreign, owner, template_key},
    templates,
};
use crate::{
    generator::{GeneratorInput, GeneratorOutput, ObjectWrite},
    hub::{Address, Hub, Topic},
    rollout::{RESTORED, label_value, start_problems},
    steering::Steering,
    text::some_of,
};

impl ObservedStep<'_> {
    /// Makes the step's templates, and then its rollout. Returns what holds it up, if a user may have to see to that.
    pub fn ensure_rollout(&self, input: GeneratorInput, ibgu: &Ibgu, output: &mut GeneratorOutput) -> Option<String> {
        let in_the_way = |kind: Kind, key: &Key| Some(format!("{kind} {key} belongs to another object, and must go"));
        if let (None, Some(other)) = (self.cgu, input.hub.cgus.get(&self.key)) {
            let is_going = other.metadata.deletion_timestamp.is_some();
            return in_the_way(Kind::ClusterGroupUpgrade, &self.key).filter(|_| !is_going);
        }
        let kind = Kind::ManifestWorkReplicaSet;
        output.topics.push(Topic::Served);
        if !input.hub.serves(kind) {
            return Some(format!("the hub does not serve {kind}"));
        }
        let (mut is_ready, mut blocker) = (true, None);
        for &action in &self.plan.actions {
            let key = template_key(&ibgu.metadata.key(), action);
            output.topics.push(Topic::Object(kind, key.clone()));
            blocker = match input.hub.templates.get(&key) {
                Some(template) if is_foreign(ibgu, template.owner.as_ref()) => in_the_way(kind, &key),
                Some(_) => continue,
                None => templates::create(input, ibgu, action, key, output),
            }
            .or(blocker);
            is_ready = false;
        }
        if is_ready && self.cgu.is_none() {
            output.writes.push(self.create(input.hub, ibgu));
        }
        blocker.or_else(|| input.refusal(output.addresses())).or_else(|| self.refusal(input.hub, ibgu))
    }

    /// Why the next step must not follow this one. Whoever cancels Prep does not mean Upgrade to begin.
    pub fn cancellation(&self, hub: &Hub, output: &mut GeneratorOutput) -> Option<String> {
        output.topics.push(Topic::Requests(self.key.clone()));
        let cgu = self.cgu?;
        // A step is never retried.
        let remedy = match Steering::of(cgu, 1, &hub.requests).cancel() {
            Some(cancel) => format!("delete the {} {}", Kind::Request(cancel.verb), cancel.key.name),
            None => cgu.spec.cancel.then_some("set its spec.cancel to false")?.into(),
        };
        Some(format!("ClusterGroupUpgrade {} was cancelled. To go on with the plan, {remedy}", self.key.name))
    }

    /// Why its rollout does not start. The templates are not the cause for long, since they are made again.
    fn refusal(&self, hub: &Hub, ibgu: &Ibgu) -> Option<String> {
        let failed = self
            .cgu?
            .status
            .conditions
            .iter()
            .find(|condition| crate::operator::is_refusal(condition) || condition.reason == RESTORED)?;
        let lost = selection::lost_canaries(hub, ibgu, self.cgu?).filter(|_| failed.reason == "ClusterNotFound");
        lost.or_else(|| Some(format!("ClusterGroupUpgrade {} says: {}", self.key.name, failed.message)))
    }

    fn create(&self, hub: &Hub, ibgu: &Ibgu) -> (Address, ObjectWrite) {
        let mut spec = spec_of(ibgu, self.plan);
        selection::select(hub, ibgu, self.plan, &mut spec);
        if self.plan.actions.contains(&Action::Upgrade) {
            spec.actions.before_enable.add_cluster_annotations.insert(NO_AUTO_IMPORT.into(), "true".into());
            spec.actions.after_completion.changes.remove_cluster_annotations.push(NO_AUTO_IMPORT.into());
        }
        let mut metadata = json!({ "labels": { labels::IBGU: label_value(&ibgu.metadata.name) } });
        for (key, value) in labels::OF_CAMPAIGN.into_iter().filter_map(|key| ibgu.metadata.labels.get_key_value(key)) {
            metadata["labels"][key.as_str()] = json!(value);
        }
        if let Some(suffix) = ibgu.metadata.annotation(labels::NAME_SUFFIX) {
            metadata["annotations"] = json!({ labels::NAME_SUFFIX: suffix });
        }
        // A restored plan that has to begin again may have run before, so its first step waits as a restored one does.
        if let Some(restore) = ibgu.metadata.labels.get(labels::RESTORE_NAME).filter(|_| self.index == 0) {
            metadata["labels"][labels::RESTORE_NAME] = json!(restore);
        }
        owner(ibgu).create_cgu(self.key.clone(), metadata, &spec)
    }
}

/// What the steps' rollouts would be refused for. A step cannot be edited, so that must be known before the first begins.
pub(super) fn faults(ibgu: &Ibgu) -> Option<String> {
    let faults = ibgu.spec.plan.iter().enumerate().flat_map(|(index, step)| {
        start_problems(&Cgu { spec: spec_of(ibgu, step), ..Cgu::default() }).into_iter().map(move |problem| {
            let field = problem.field.trim_start_matches("spec.").replacen("remediationStrategy", "rolloutStrategy", 1);
            format!("spec.plan[{index}].{field}: {}", problem.message)
        })
    });
    let faults: Vec<_> = faults.collect();
    (!faults.is_empty()).then(|| format!("no step begins, and it must be made anew, since {}", some_of(&faults)))
}

/// A step's rollout, but for its clusters.
fn spec_of(
    ibgu: &Ibgu,
    PlanStep { actions, rollout_strategy: strategy, plugins }: &PlanStep,
) -> ClusterGroupUpgradeSpec {
    ClusterGroupUpgradeSpec {
        enable: true,
        manifest_work_templates: actions.iter().map(|it| template_key(&ibgu.metadata.key(), *it).name).collect(),
        remediation_strategy: Strategy {
            max_concurrency: strategy.max_concurrency,
            timeout: if strategy.timeout == 0 { DEFAULT_TIMEOUT } else { strategy.timeout },
            mode: strategy.mode.clone(),
            cluster_timeout: strategy.cluster_timeout,
            max_failures: strategy.max_failures.clone(),
            max_failures_per_label: strategy.max_failures_per_label.clone(),
            ..Strategy::default()
        },
        plugins: plugins.clone(),
        ..ClusterGroupUpgradeSpec::default()
    }
}
