//! Reads and checks a rollout's own fields, without looking at the hub.

use itertools::Itertools;
use tranche_api::{
    cgu::{Cgu, IntOrString, Strategy},
    labels, version,
};

use super::reason::{ValidationError, problem};
use crate::{hook::Problem, window::Windows};

pub const BUDGETS_PER_LABEL: &str = "spec.remediationStrategy.maxFailuresPerLabel";

/// Why nothing at all can be decided for a stored CGU.
pub fn fatal_error(cgu: &Cgu) -> Option<ValidationError> {
    let is_legacy = !cgu.status.copied_policies.is_empty();
    cgu.unreadable.clone().map(ValidationError::Unreadable).or(is_legacy.then_some(ValidationError::Legacy))
}

/// Whether a batch's timeout ends the rollout; `None` if `batchTimeoutAction` is neither of its values.
pub fn aborts(cgu: &Cgu) -> Option<bool> {
    match cgu.spec.batch_timeout_action.to_ascii_lowercase().as_str() {
        "" | "continue" => Some(false),
        "abort" => Some(true),
        _ => None,
    }
}

/// Whether the rollout is a sliding window; `None` if `mode` is neither of its values.
pub fn slides(cgu: &Cgu) -> Option<bool> {
    match cgu.spec.remediation_strategy.mode.to_ascii_lowercase().as_str() {
        "" | "batch" => Some(false),
        "sliding" => Some(true),
        _ => None,
    }
}

/// The most clusters at once; `None` if `maxConcurrency` is negative.
pub fn max_concurrency(cgu: &Cgu) -> Option<usize> {
    let most = usize::try_from(cgu.spec.remediation_strategy.max_concurrency).ok()?;
    Some(if most == 0 { usize::MAX } else { most })
}

/// The faults in those fields that are read all through a rollout.
pub fn live_problems(cgu: &Cgu) -> Vec<Problem> {
    let strategy = &cgu.spec.remediation_strategy;
    let mut problems = budget_problems(strategy);
    for text in cgu.spec.allow_downgrade_to.iter().filter(|text| version::parse(text).is_none()) {
        problems.push(problem("spec.allowDowngradeTo", format!("{text:?} is no version: write it like \"4.17.20\"")));
    }
    let limits =
        [("timeout", strategy.timeout, "the whole rollout"), ("clusterTimeout", strategy.cluster_timeout, "a cluster")];
    for (field, minutes, what) in limits.into_iter().filter(|(_, minutes, _)| *minutes < 0) {
        let message = format!("{minutes} is negative: give the minutes that {what} may take");
        problems.push(problem(format!("spec.remediationStrategy.{field}"), message));
    }
    if max_concurrency(cgu).is_none() {
        let message = format!("{} is negative: give a batch size, or 0 for one batch", strategy.max_concurrency);
        problems.push(problem("spec.remediationStrategy.maxConcurrency", message));
    }
    if aborts(cgu).is_none() {
        let message = format!("{:?} is unknown: use Continue or Abort", cgu.spec.batch_timeout_action);
        problems.push(problem("spec.batchTimeoutAction", message));
    }
    problems
}

/// The same, with those that matter only until its start.
pub fn start_problems(cgu: &Cgu) -> Vec<Problem> {
    let (spec, strategy) = (&cgu.spec, &cgu.spec.remediation_strategy);
    let mut problems = live_problems(cgu);
    let mut add = |field: &str, message: String| problems.push(problem(field, message));
    if strategy.timeout == 0 {
        add("spec.remediationStrategy.timeout", "0 would end the rollout as it starts: give 1 minute or more".into());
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
    for Problem { field, message } in Windows::read(&spec.pre_caching_strategy).err().unwrap_or_default() {
        add(&format!("spec.preCachingStrategy.{field}"), message);
    }
    problems.extend(annotation_problems(cgu));
    problems
}

fn annotation_problems(cgu: &Cgu) -> impl Iterator<Item = Problem> {
    type Rule = (&'static str, fn(&str) -> bool, &'static str);
    const RULES: [Rule; 4] = [
        (labels::BLOCKING_MODE, |mode| ["partial", "full"].contains(&mode), "use \"partial\", or remove it"),
        (labels::BLOCKING_FILTER, |on| ["true", "false"].contains(&on), "use \"true\" or \"false\""),
        (labels::CLEANS_UP, |on| ["true", "false"].contains(&on), "use \"true\" or \"false\""),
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

/// How many failures are allowed.
#[derive(Clone, Copy)]
pub enum FailureBudget {
    Count(usize),
    Percent(usize),
}

impl FailureBudget {
    pub fn read(written: &IntOrString) -> Result<FailureBudget, String> {
        let text = match written {
            IntOrString::Int(count) => count.to_string(),
            IntOrString::String(text) => text.clone(),
        };
        let budget = match text.strip_suffix('%') {
            Some(share) => share.parse().ok().filter(|share| *share <= 100).map(FailureBudget::Percent),
            None => text.parse().ok().map(FailureBudget::Count),
        };
        budget.ok_or_else(|| format!("{text:?} is no budget: give a count, or a whole percentage from 0% to 100%"))
    }

    /// A share is rounded down.
    pub fn of(self, planned: usize) -> usize {
        match self {
            FailureBudget::Count(count) => count,
            FailureBudget::Percent(share) => planned * share / 100,
        }
    }
}

/// The faults in a strategy's budgets.
fn budget_problems(strategy: &Strategy) -> Vec<Problem> {
    let overall = strategy.max_failures.iter().filter_map(|written| FailureBudget::read(written).err());
    let per_label = strategy.max_failures_per_label.iter().filter_map(|(key, written)| {
        let error = labels::check_key(key).err().map(|error| error.to_string());
        Some(problem(format!("{BUDGETS_PER_LABEL}[{key}]"), error.or(FailureBudget::read(written).err())?))
    });
    overall.map(|error| problem("spec.remediationStrategy.maxFailures", error)).chain(per_label).collect()
}
