//! Holds an InstallPlan against the versions that the listed policies pin.

use itertools::Itertools;
use tranche_api::{
    Key, Name,
    olm::{CsvName, Subscription},
    policy::Operator,
};

use crate::rollout::{
    contents,
    context::Context,
    objects::{
        owned::owner,
        views::{parse, subscription_scope},
    },
    reason::OperatorWait,
};

/// What keeps a plan that holds these ClusterServiceVersions from being approved for a cluster at this step. OLM
/// puts all the updates of a namespace into one plan, so every operator there counts.
pub fn check(cx: &mut Context, cluster: &Name, step: usize, plan: &Key, csvs: &[Name]) -> Option<OperatorWait> {
    let contents = contents::listed(cx, cluster);
    let (earlier, from_here): (Vec<_>, Vec<_>) = contents.into_iter().partition(|(at, ..)| *at < Some(step));
    // Policies may take an operator through several versions. The next pin holds, or else the last.
    let nearest_first = from_here.into_iter().chain(earlier.into_iter().rev());
    let operators = nearest_first.flat_map(|(_, policy, it)| it.operators.wanted.iter().map(move |it| (policy, it)));
    let is_pinned_here = |Operator { pins, subscription: Key { namespace, .. }, .. }: &Operator| {
        !pins.is_empty() && (namespace.is_empty() || *namespace == plan.namespace)
    };
    let pinned = operators.filter(|(_, operator)| is_pinned_here(operator));
    let mut pinned =
        pinned.unique_by(|(_, it)| if it.subscription.name.is_empty() { &it.pins[0] } else { &it.subscription.name });
    let is_passed = |operator: &Operator| {
        let current = current_csv(cx, cluster, &operator.subscription);
        let pins = || operator.pins.iter().map(|pin| CsvName(pin));
        let names = pins().map(CsvName::operator).chain([operator.package.as_str(), &operator.subscription.name]);
        let is_its =
            |csv: &CsvName| Some(csv.0) == current.as_deref() || names.clone().any(|name| name == csv.operator());
        csvs.iter().map(|csv| CsvName(csv)).filter(is_its).any(|csv| !pins().any(|pin| csv.is_at_most(pin)))
    };
    let (policy, operator) = pinned.find(|(_, operator)| is_passed(operator))?;
    Some(OperatorWait::PastPin { csvs: csvs.to_vec(), policy: policy.name.clone(), pins: operator.pins.clone() })
}

/// What a Subscription is being updated to, if a view shows that. An operator may change the name of its CSVs.
fn current_csv(cx: &Context, cluster: &Name, subscription: &Key) -> Option<Name> {
    let views = cx.hub.views.get(&owner(&cx.cgu.metadata))?;
    let seen = views.get(&(cluster.clone(), subscription_scope(subscription)))?;
    Some(parse::<Subscription>(seen)?.status.current_csv)
}
