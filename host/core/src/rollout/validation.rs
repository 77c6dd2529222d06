//! Checks a rollout's own fields.

use itertools::Itertools;
use tranche_api::{Name, cgu::Cgu, labels};

use super::{Turn, chain::Halt, failures, reason::Refusal};
use crate::{
    answers::{QueryInput, Reply},
    hook::{Point, Problem},
};

pub(super) fn problem(field: impl Into<String>, message: String) -> Problem {
    Problem { field: field.into(), message }
}

/// Why nothing at all can be decided for a stored CGU.
pub(super) fn unworkable(cgu: &Cgu) -> Option<Refusal> {
    let is_legacy = !cgu.status.copied_policies.is_empty();
    cgu.unreadable.clone().map(Refusal::Unreadable).or(is_legacy.then_some(Refusal::Legacy))
}

/// Whether a batch's timeout ends the rollout; `None` if `batchTimeoutAction` is neither of its values.
pub(super) fn aborts(cgu: &Cgu) -> Option<bool> {
    match cgu.spec.batch_timeout_action.to_ascii_lowercase().as_str() {
        "" | "continue" => Some(false),
        "abort" => Some(true),
        _ => None,
    }
}

/// Whether the rollout is a sliding window; `None` if `mode` is neither of its values.
pub(super) fn slides(cgu: &Cgu) -> Option<bool> {
    match cgu.spec.remediation_strategy.mode.to_ascii_lowercase().as_str() {
        "" | "batch" => Some(false),
        "sliding" => Some(true),
        _ => None,
    }
}

/// The faults in those fields that are read all through a rollout.
pub(super) fn live_problems(cgu: &Cgu) -> Vec<Problem> {
    let strategy = &cgu.spec.remediation_strategy;
    let mut problems = failures::problems(strategy);
    problems.extend(super::releases::problems(cgu));
    let limits =
        [("timeout", strategy.timeout, "the whole rollout"), ("clusterTimeout", strategy.cluster_timeout, "a cluster")];
    for (field, minutes, what) in limits.into_iter().filter(|(_, minutes, _)| *minutes < 0) {
        let message = format!("{minutes} is negative: give the minutes that {what} may take");
        problems.push(problem(format!("spec.remediationStrategy.{field}"), message));
    }
    if aborts(cgu).is_none() {
        let message = format!("{:?} is unknown: use Continue or Abort", cgu.spec.batch_timeout_action);
        problems.push(problem("spec.batchTimeoutAction", message));
    }
    problems
}

fn start_problems(cgu: &Cgu) -> Vec<Problem> {
    let (spec, strategy) = (&cgu.spec, &cgu.spec.remediation_strategy);
    let mut problems = live_problems(cgu);
    let mut add = |field: &str, message: String| problems.push(problem(field, message));
    if strategy.timeout == 0 {
        add("spec.remediationStrategy.timeout", "0 would end the rollout as it starts: give 1 minute or more".into());
    }
    if strategy.max_concurrency < 0 {
        let message = format!("{} is negative: give a batch size, or 0 for one batch", strategy.max_concurrency);
        add("spec.remediationStrategy.maxConcurrency", message);
    }
    if slides(cgu).is_none() {
        add("spec.remediationStrategy.mode", format!("{:?} is unknown: use Batch or Sliding", strategy.mode));
    }
    for name in spec.manifest_work_templates.iter().duplicates() {
        add("spec.manifestWorkTemplates", format!("{name:?} is listed twice: copy the template under another name"));
    }
    if !spec.managed_policies.is_empty() && !spec.manifest_work_templates.is_empty() {
        add("spec.managedPolicies", "cannot be rolled out together with spec.manifestWorkTemplates: keep one".into());
    }
    for index in spec.blocking_crs.iter().positions(|blocker| blocker.name.is_empty()) {
        add(
            &format!("spec.blockingCRs[{index}].name"),
            "is empty: name a ClusterGroupUpgrade, or remove the entry".into(),
        );
    }
    for name in spec.plugins.iter().map(|used| &used.name).duplicates() {
        add("spec.plugins", format!("{name:?} is listed twice: keep one entry"));
    }
    problems.extend(annotation_problems(cgu));
    problems
}

fn annotation_problems(cgu: &Cgu) -> impl Iterator<Item = Problem> {
    type Rule = (&'static str, fn(&str) -> bool, &'static str);
    const RULES: [Rule; 3] = [
        (labels::BLOCKING_MODE, |mode| ["partial", "full"].contains(&mode), "use \"partial\", or remove it"),
        (labels::BLOCKING_FILTER, |on| ["true", "false"].contains(&on), "use \"true\" or \"false\""),
        (
            labels::NAME_SUFFIX,
            |suffix| suffix.len() <= labels::MAX_VALUE && labels::is_subdomain(suffix),
            "use up to 63 lower-case letters, digits and '-'",
        ),
    ];
    RULES.into_iter().filter_map(|(key, is_valid, remedy)| {
        let value = cgu.metadata.annotation(key).filter(|value| !value.is_empty() && !is_valid(value))?;
        Some(problem(format!("metadata.annotations[{key}]"), format!("{value:?} is not understood: {remedy}")))
    })
}

impl Turn<'_> {
    /// Asks every plugin that validates, all at once. The answer is looked at only after the selection.
    pub(super) fn validate_spec(&mut self) -> Result<(), Halt> {
        let mut problems = start_problems(self.at.cgu);
        let mut halt = None;
        for (plugin, _) in self.called_at(Point::Validate) {
            match self.ask_about_rollout(&plugin, Point::Validate, QueryInput::Nothing).map(|answer| &answer.reply) {
                Some(Ok(Reply::Validate(found))) => problems.extend(found.iter().cloned()),
                Some(Err(failure)) => {
                    halt =
                        Some(Refusal::PluginFailed { plugin, point: Point::Validate, failure: failure.clone() }.into());
                }
                _ => halt = halt.or(Some(Halt::Pending)),
            }
        }
        match halt {
            Some(halt) => Err(halt),
            None if problems.is_empty() => Ok(()),
            None => Err(Refusal::Spec(problems).into()),
        }
    }

    /// A Placement must select each planned cluster, and no other by its name.
    pub(super) fn validate_name_labels(&mut self) -> Result<(), Refusal> {
        let fleet = &self.at.hub.fleet;
        let bearers =
            |name: &Name| fleet.labelled(labels::CLUSTER_NAME, Some(name)).map(|c| c.name.clone()).collect_vec();
        let wrong =
            self.state.planned().filter(|name| bearers(name) != std::slice::from_ref(*name)).cloned().collect_vec();
        self.wants.topics.extend(wrong.iter().flat_map(bearers).map(crate::hub::Topic::Site));
        if wrong.is_empty() { Ok(()) } else { Err(Refusal::NameLabels(wrong)) }
    }
}
