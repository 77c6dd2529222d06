//! The failure budgets: how many clusters may fail, overall and for each value of a label.

use std::collections::HashMap;

use tranche_api::{
    Name,
    cgu::{IntOrString, Strategy},
    labels,
};

use super::{Turn, reason::Refusal, sites::SiteStatus, validation::problem};
use crate::{
    hook::{Outcome, Problem},
    text::some_of,
};

const PER_LABEL: &str = "spec.remediationStrategy.maxFailuresPerLabel";

/// How many failures are borne.
#[derive(Clone, Copy)]
enum Allowance {
    Count(usize),
    Percent(usize),
}

impl Allowance {
    fn read(written: &IntOrString) -> Result<Allowance, String> {
        let text = match written {
            IntOrString::Int(count) => count.to_string(),
            IntOrString::String(text) => text.clone(),
        };
        let allowance = match text.strip_suffix('%') {
            Some(share) => share.parse().ok().filter(|share| *share <= 100).map(Allowance::Percent),
            None => text.parse().ok().map(Allowance::Count),
        };
        allowance.ok_or_else(|| format!("{text:?} is no budget: give a count, or a whole percentage from 0% to 100%"))
    }

    /// A share is rounded down.
    fn of(self, planned: usize) -> usize {
        match self {
            Allowance::Count(count) => count,
            Allowance::Percent(share) => planned * share / 100,
        }
    }
}

/// A budget that is exceeded.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Excess {
    pub failed: usize,
    /// How many of those timed out.
    pub timed_out: usize,
    pub allowed: usize,
}

/// The budgets that are exceeded.
#[derive(Default)]
pub(super) struct Spent {
    pub overall: Option<Excess>,
    /// Each with its label's key and value.
    scopes: Vec<(Name, Name, Excess)>,
}

impl Spent {
    pub fn is_within(&self) -> bool {
        self.overall.is_none() && self.scopes.is_empty()
    }
}

/// The faults in a strategy's budgets.
pub(super) fn problems(strategy: &Strategy) -> Vec<Problem> {
    let overall = strategy.max_failures.iter().filter_map(|written| Allowance::read(written).err());
    let per_label = strategy.max_failures_per_label.iter().filter_map(|(key, written)| {
        let fault = labels::check_key(key).err().map(|error| error.to_string());
        Some(problem(format!("{PER_LABEL}[{key}]"), fault.or(Allowance::read(written).err())?))
    });
    overall.map(|fault| problem("spec.remediationStrategy.maxFailures", fault)).chain(per_label).collect()
}

impl<'a> Turn<'a> {
    /// A cluster that has lost the label since the start counts under the empty value.
    fn value_of(&self, cluster: &Name, key: &Name) -> &'a str {
        self.at.hub.fleet.get(cluster).and_then(|cluster| cluster.labels.get(key)).map_or("", Name::as_str)
    }

    /// A cluster without the label would be under no budget.
    pub(super) fn validate_budget_labels(&self) -> Result<(), Refusal> {
        let lacking = |key: &Name| {
            let lacks = |name: &&Name| self.at.hub.fleet.get(name).is_some_and(|c| !c.labels.contains_key(key));
            let clusters: Vec<_> = self.state.planned().filter(lacks).collect();
            let fault = format!("the label is missing on {}: add it, or remove this budget", some_of(&clusters));
            (!clusters.is_empty()).then(|| problem(format!("{PER_LABEL}[{key}]"), fault))
        };
        let keys = self.at.cgu.spec.remediation_strategy.max_failures_per_label.keys();
        let problems: Vec<_> = keys.filter_map(lacking).collect();
        if problems.is_empty() { Ok(()) } else { Err(Refusal::Spec(problems)) }
    }

    /// Counts the clusters that failed or timed out, and those that pre-caching or the backup left out. Any other that
    /// never started says nothing of the release, and one that recovers gives its share back.
    pub(super) fn spent(&self) -> Spent {
        let strategy = &self.at.cgu.spec.remediation_strategy;
        let exceeded = |written, key: Option<&Name>| -> Vec<(&str, Excess)> {
            let Ok(allowance) = Allowance::read(written) else { return vec![] };
            let mut tallies: HashMap<&str, (usize, Excess)> = HashMap::new();
            for cluster in self.left_out_by_jobs() {
                let (planned, excess) = tallies.entry(key.map_or("", |key| self.value_of(cluster, key))).or_default();
                (*planned, excess.failed) = (*planned + 1, excess.failed + 1);
            }
            for cluster in self.state.planned() {
                let (planned, excess) = tallies.entry(key.map_or("", |key| self.value_of(cluster, key))).or_default();
                *planned += 1;
                if let Some(outcome @ (Outcome::TimedOut | Outcome::Failed)) = self.state.outcome(cluster)
                    && self.state.remarks.get(cluster).is_none_or(|(standing, _)| *standing != SiteStatus::NeverStarted)
                {
                    excess.failed += 1;
                    excess.timed_out += usize::from(outcome == Outcome::TimedOut);
                }
            }
            let all =
                tallies.into_iter().map(|(value, (n, excess))| (value, Excess { allowed: allowance.of(n), ..excess }));
            all.filter(|(_, excess)| excess.failed > excess.allowed).collect()
        };
        let scopes = strategy.max_failures_per_label.iter().flat_map(|(key, written)| {
            exceeded(written, Some(key)).into_iter().map(|(value, excess)| (key.clone(), value.into(), excess))
        });
        let overall = strategy.max_failures.as_ref().and_then(|written| exceeded(written, None).pop());
        Spent { overall: overall.map(|(_, excess)| excess), scopes: scopes.collect() }
    }

    /// Why a budget for one of its labels keeps a cluster from starting.
    pub(super) fn over_budget(&self, spent: &Spent, cluster: &Name) -> Option<String> {
        let (key, value, excess) = spent.scopes.iter().find(|(key, value, _)| self.value_of(cluster, key) == *value)?;
        Some(format!("the failure budget of {} for {key}={value} was exceeded", excess.allowed))
    }
}
