//! How far each step of a plan has come: from its rollout while there is one, and else from the stored status.

use itertools::Itertools;
use tranche_api::{
    Key, Kind, Name,
    cgu::Cgu,
    condition::{self, Truth},
    ibgu::{Action, ActionMessage, ClusterActions, Ibgu, PlanStep},
    labels,
};

use crate::{
    generator::ObjectRef,
    hub::Hub,
    rollout::{SUCCEEDED, label_value},
};

pub(super) const PROGRESSING: &str = "Progressing";
/// What the condition's message begins with while a step runs. Its number follows.
pub(super) const WAITING: &str = "Waiting for plan step ";

/// How far a step has come.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum StepState {
    NotStarted,
    InProgress,
    Succeeded,
    Failed,
    /// It is over, and nothing is left to say how it went.
    Ended,
}

impl StepState {
    pub fn name(self) -> &'static str {
        match self {
            StepState::NotStarted | StepState::InProgress => "InProgress",
            StepState::Succeeded => "Succeeded",
            StepState::Failed => "Failed",
            StepState::Ended => "Ended",
        }
    }

    pub fn has_ended(self) -> bool {
        !matches!(self, StepState::NotStarted | StepState::InProgress)
    }
}

/// A step of a plan, as the hub shows it.
pub(super) struct ObservedStep<'a> {
    /// Its place in the plan, from 0.
    pub index: usize,
    pub plan: &'a PlanStep,
    pub key: Key,
    /// Its rollout, unless that is being deleted unfinished or belongs to another.
    pub cgu: Option<&'a Cgu>,
    pub state: StepState,
    /// Whether the stored status has taken its end in, so that its clusters have got their labels.
    pub is_recorded: bool,
}

/// The ClusterGroupUpgrade of the step at `index`.
fn rollout_key(ibgu: &Key, index: usize, step: &PlanStep) -> Key {
    let suffix = format!("-{}-{index}", step.actions.iter().map(|action| action.lower()).join("-"));
    let fits = labels::is_subdomain(&format!("{}{suffix}", ibgu.name));
    let base = if fits { ibgu.name.clone() } else { label_value(&ibgu.name) };
    Key::new(ibgu.namespace.clone(), format!("{base}{suffix}"))
}

/// The ManifestWorkReplicaSet of an action.
pub fn template_key(ibgu: &Key, action: Action) -> Key {
    Key::new(ibgu.namespace.clone(), format!("{}-{}", ibgu.name, action.lower()))
}

/// The plan's steps, in order.
pub(super) fn observe<'a>(hub: &'a Hub, ibgu: &'a Ibgu) -> Vec<ObservedStep<'a>> {
    let steps = ibgu.spec.plan.iter().enumerate().map(|(index, plan)| {
        let key = rollout_key(&ibgu.metadata.key(), index, plan);
        let is_ours = |cgu: &&Cgu| {
            let has_ended = condition::find(&cgu.status.conditions, SUCCEEDED).is_some();
            (has_ended || cgu.metadata.deletion_timestamp.is_none()) && !is_foreign(ibgu, cgu.metadata.owner())
        };
        let cgu = hub.cgus.get(&key).map(|cgu| &**cgu).filter(is_ours);
        let recorded = recorded(ibgu, index);
        let state = match cgu.map(|cgu| condition::find(&cgu.status.conditions, SUCCEEDED)) {
            Some(Some(ending)) if ending.status == Truth::True => StepState::Succeeded,
            Some(Some(_)) => StepState::Failed,
            Some(None) => StepState::InProgress,
            None => recorded.unwrap_or(StepState::NotStarted),
        };
        let is_recorded =
            state.has_ended() && recorded.is_some_and(|recorded| [state, StepState::Ended].contains(&recorded));
        ObservedStep { index, plan, key, cgu, state, is_recorded }
    });
    let mut steps = steps.collect_vec();
    // A plan never goes back to a step that a later one has followed.
    let last = steps.iter().rposition(|step| step.state != StepState::NotStarted).unwrap_or(0);
    for step in steps[..last].iter_mut().filter(|step| step.state == StepState::NotStarted) {
        (step.state, step.is_recorded) = (StepState::Ended, true);
    }
    steps
}

/// The rollouts that the plan has made so far, each with the actions of its step.
pub(crate) fn step_rollouts<'a>(hub: &'a Hub, ibgu: &'a Ibgu) -> Vec<(&'a [Action], &'a Cgu)> {
    observe(hub, ibgu).into_iter().filter_map(|step| Some((step.plan.actions.as_slice(), step.cgu?))).collect()
}

/// How the stored status says that a step ended, if it does. TALM's says it only in its condition.
fn recorded(ibgu: &Ibgu, index: usize) -> Option<StepState> {
    let status = &ibgu.status;
    if !status.tranche.steps.is_empty() {
        let name = status.tranche.steps.get(index)?;
        return [StepState::Succeeded, StepState::Failed, StepState::Ended].into_iter().find(|it| it.name() == name);
    }
    let progressing = condition::find(&status.conditions, PROGRESSING)?;
    let has_ended = match progressing.message.strip_prefix(WAITING) {
        Some(rest) => index < rest.split(' ').next()?.parse().ok()?,
        None if progressing.status != Truth::False => false,
        None if status.observed_generation == ibgu.metadata.generation => true,
        // Steps have been appended since. Only `AbortOnFailure` can come twice.
        None => {
            let own = ibgu.spec.plan[index].actions.iter().filter(|action| **action != Action::AbortOnFailure);
            own.cartesian_product(&status.clusters)
                .any(|(action, cluster)| action_result(Some(cluster), *action).is_some())
        }
    };
    has_ended.then_some(StepState::Ended)
}

/// What a deleted IBGU of the same name made is there until the garbage collector gets to it, or for good if it
/// was orphaned. It may hold another seed image, or a success that is not this one's.
pub(super) fn is_foreign(ibgu: &Ibgu, owner: Option<&Name>) -> bool {
    owner != Some(&ibgu.metadata.uid)
}

/// The IBGU, as the owner of what it makes.
pub(super) fn owner(ibgu: &Ibgu) -> ObjectRef {
    ObjectRef::new(Kind::ImageBasedGroupUpgrade, &ibgu.metadata)
}

/// How a cluster's try at an action ended.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum ActionResult {
    Completed,
    Failed,
}

pub(super) fn action_result(cluster: Option<&ClusterActions>, action: Action) -> Option<ActionResult> {
    let (cluster, action) = (cluster?, action.to_string());
    let has = |list: &[ActionMessage]| list.iter().any(|entry| entry.action == action);
    let completed = has(&cluster.completed_actions).then_some(ActionResult::Completed);
    completed.or(has(&cluster.failed_actions).then_some(ActionResult::Failed))
}
