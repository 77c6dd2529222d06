//! Checks a rollout with its plugins, and against the hub.

use itertools::Itertools;
use tranche_api::{Name, labels};

use crate::{
    answers::{QueryInput, Reply},
    hook::Point,
    hub::{Hub, Topic},
    rollout::{
        context::Context,
        objects::works,
        plugins::chain,
        reason::{PlanError, ValidationError, problem},
        spec::{self, BUDGETS_PER_LABEL},
    },
    text::some_of,
};

/// Asks every plugin that validates, all at once. The answer is looked at only after the selection.
pub fn check_spec(cx: &mut Context) -> Result<(), PlanError> {
    let mut problems = spec::start_problems(cx.cgu);
    let mut error = None;
    for (plugin, _) in chain::called_at(cx, Point::Validate) {
        match chain::query_rollout(cx, &plugin, Point::Validate, QueryInput::Nothing).map(|answer| &answer.reply) {
            Some(Ok(Reply::Validate(found))) => problems.extend(found.iter().cloned()),
            Some(Err(failure)) => {
                error = Some(
                    ValidationError::PluginFailed { plugin, point: Point::Validate, failure: failure.clone() }.into(),
                );
            }
            _ => error = error.or(Some(PlanError::Pending)),
        }
    }
    match error {
        Some(error) => Err(error),
        None if problems.is_empty() => Ok(()),
        None => Err(ValidationError::Spec(problems).into()),
    }
}

/// A Placement must select each planned cluster, and no other by its name.
pub fn check_name_labels(cx: &mut Context) -> Result<(), ValidationError> {
    let wrong = cx.state.planned().filter(|name| !has_own_name_label(cx.hub, name)).cloned().collect_vec();
    cx.output.topics.extend(wrong.iter().flat_map(|name| bearers(cx.hub, name)).cloned().map(Topic::Site));
    if wrong.is_empty() { Ok(()) } else { Err(ValidationError::NameLabels(wrong)) }
}

pub fn has_own_name_label(hub: &Hub, cluster: &Name) -> bool {
    bearers(hub, cluster).eq([cluster])
}

/// The clusters whose label `name` has this value.
fn bearers<'a>(hub: &'a Hub, name: &'a Name) -> impl Iterator<Item = &'a Name> {
    hub.fleet.labelled(labels::CLUSTER_NAME, Some(name)).map(|cluster| &cluster.name)
}

/// A cluster without the label would be under no budget.
pub fn check_budget_labels(cx: &Context) -> Result<(), ValidationError> {
    let lacking = |key: &Name| {
        let lacks = |name: &&Name| cx.hub.fleet.get(name).is_some_and(|c| !c.labels.contains_key(key));
        let clusters: Vec<_> = cx.state.planned().filter(lacks).collect();
        let error = format!("the label is missing on {}: add it, or remove this budget", some_of(&clusters));
        (!clusters.is_empty()).then(|| problem(format!("{BUDGETS_PER_LABEL}[{key}]"), error))
    };
    let keys = cx.cgu.spec.remediation_strategy.max_failures_per_label.keys();
    let problems: Vec<_> = keys.filter_map(lacking).collect();
    if problems.is_empty() { Ok(()) } else { Err(ValidationError::Spec(problems)) }
}

/// Finds the listed templates, and records them as the steps.
pub fn check_templates(cx: &mut Context) -> Result<(), ValidationError> {
    cx.state.templates = cx.cgu.spec.manifest_work_templates.clone();
    let (mut missing, mut problems) = (vec![], vec![]);
    for name in cx.state.templates.clone() {
        match works::template(cx, &name).map(|template| template.fault.clone()) {
            None => missing.push(name),
            Some(error) => problems.extend(error.map(|error| problem(format!("ManifestWorkReplicaSet {name}"), error))),
        }
    }
    if !missing.is_empty() {
        return Err(ValidationError::MissingTemplates(missing));
    }
    if problems.is_empty() { Ok(()) } else { Err(ValidationError::Spec(problems)) }
}
