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
    pub fn of(cx: &Context) -> ExceededBudgets {
        let strategy = &cx.cgu.spec.remediation_strategy;
        let by_label = strategy.max_failures_per_label.iter().flat_map(|(key, written)| {
            exceeded(cx, written, Some(key)).into_iter().map(|(value, budget)| (key.clone(), value.into(), budget))
        });
        let overall = strategy.max_failures.as_ref().and_then(|written| exceeded(cx, written, None).pop());
        ExceededBudgets { overall: overall.map(|(_, budget)| budget), by_label: by_label.collect() }
    }

    pub fn is_empty(&self) -> bool {
        self.overall.is_none() && self.by_label.is_empty()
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
fn exceeded<'a>(cx: &Context<'a>, written: &IntOrString, key: Option<&Name>) -> Vec<(&'a str, ExceededBudget)> {
    let Ok(budget) = FailureBudget::read(written) else { return vec![] };
    let (state, value) = (&*cx.state, |cluster| key.map_or("", |key| value_of(cx, cluster, key)));
    let mut counts: HashMap<&str, (usize, ExceededBudget)> = HashMap::new();
    for cluster in JobKind::iter().flat_map(|job| state.jobs.failures(job)) {
        if !state.plan().has(cluster) && matches!(state.clusters.get(cluster), ClusterState::Skipped(_)) {
            let (size, count) = counts.entry(value(cluster)).or_default();
            (*size, count.failed) = (*size + 1, count.failed + 1);
        }
    }
    let mut add = |value, clusters: usize, category: Option<Category>| {
        let (size, count) = counts.entry(value).or_default();
        let outcome = category.filter(|it| it.skip != Some(SiteStatus::NeverStarted)).and_then(|it| it.outcome);
        *size += clusters;
        count.failed += if matches!(outcome, Some(Outcome::TimedOut | Outcome::Failed)) { clusters } else { 0 };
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
