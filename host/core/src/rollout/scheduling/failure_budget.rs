//! The failure budgets: how many clusters may fail, overall and for each value of a label.

use std::collections::HashMap;

use strum::IntoEnumIterator;
use tranche_api::{Name, cgu::IntOrString};

use crate::{
    hook::Outcome,
    rollout::{
        context::Context,
        reason::ExceededBudget,
        spec::FailureBudget,
        state::{
            cluster::{ClusterState, SiteStatus},
            clusters::Category,
            jobs::JobKind,
        },
    },
};

pub struct ExceededBudgets {
    pub overall: Option<ExceededBudget>,
    /// Each with its label's key and value.
    by_label: Vec<(Name, Name, ExceededBudget)>,
}

impl ExceededBudgets {
    /// The clusters in `suspects` count as failed, though they have no such result.
    pub fn of(cx: &Context, suspects: &[Name]) -> ExceededBudgets {
        let strategy = &cx.cgu.spec.remediation_strategy;
        let by_label = strategy.max_failures_per_label.iter().flat_map(|(key, written)| {
            exceeded(cx, written, Some(key), suspects)
                .into_iter()
                .map(|(value, budget)| (key.clone(), value.into(), budget))
        });
        let overall = strategy.max_failures.as_ref().and_then(|written| exceeded(cx, written, None, suspects).pop());
        ExceededBudgets { overall: overall.map(|(_, budget)| budget), by_label: by_label.collect() }
    }

    /// How many are exceeded.
    pub fn len(&self) -> usize {
        self.overall.iter().count() + self.by_label.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn is_any_by_label(&self) -> bool {
        !self.by_label.is_empty()
    }

    /// Why a budget for one of its labels keeps a cluster from starting.
    pub fn cause_for(&self, cx: &Context, cluster: &Name) -> Option<String> {
        let (key, value, budget) = self.by_label.iter().find(|(key, value, _)| value_of(cx, cluster, key) == *value)?;
        Some(format!("the failure budget of {} for {key}={value} was exceeded", budget.allowed))
    }
}

/// A cluster that has lost the label since the start counts under the empty value.
fn value_of<'a>(cx: &Context<'a>, cluster: &Name, key: &Name) -> &'a str {
    cx.hub.fleet.get(cluster).and_then(|cluster| cluster.labels.get(key)).map_or("", Name::as_str)
}

/// The values of a label whose budget is exceeded; without a label, at most the one empty value.
///
/// It counts the clusters that failed or timed out, and those that pre-caching or the backup left out. Any other that
/// never started says nothing of the release, and one that recovers gives its share back.
fn exceeded<'a>(
    cx: &Context<'a>,
    written: &IntOrString,
    key: Option<&Name>,
    suspects: &[Name],
) -> Vec<(&'a str, ExceededBudget)> {
    let Ok(budget) = FailureBudget::read(written) else { return vec![] };
    let (state, value) = (&*cx.state, |cluster| key.map_or("", |key| value_of(cx, cluster, key)));
    let mut counts: HashMap<&str, (usize, ExceededBudget)> = HashMap::new();
    for cluster in JobKind::iter().flat_map(|job| state.jobs.failures(job)) {
        let is_left_out = match state.clusters.get(cluster) {
            ClusterState::Skipped(skip) => !matches!(skip.status, SiteStatus::Skipped | SiteStatus::Deselected),
            _ => false,
        };
        if !state.plan().has(cluster) && is_left_out {
            let (size, count) = counts.entry(value(cluster)).or_default();
            (*size, count.failed) = (*size + 1, count.failed + 1);
        }
    }
    suspects.iter().for_each(|cluster| counts.entry(value(cluster)).or_default().1.failed += 1);
    let mut add = |value, clusters: usize, category: Option<Category>| {
        let (size, count) = counts.entry(value).or_default();
        let outcome = category.filter(Category::is_failure).and_then(|it| it.outcome);
        *size += clusters;
        count.failed += if outcome.is_some() { clusters } else { 0 };
        count.timed_out += if outcome == Some(Outcome::TimedOut) { clusters } else { 0 };
    };
    let clusters = &state.clusters;
    if key.is_some() {
        state.planned().for_each(|name| add(value(name), 1, clusters.category(name, clusters.get(name))));
    } else {
        add("", state.size() - clusters.count_planned(|_| true), None);
        clusters.totals().filter(|(it, _)| it.is_planned).for_each(|(it, total)| add("", total.clusters, Some(it)));
    }
    let all =
        counts.into_iter().map(|(value, (size, count))| (value, ExceededBudget { allowed: budget.of(size), ..count }));
    all.filter(|(_, count)| count.failed > count.allowed).collect()
}
