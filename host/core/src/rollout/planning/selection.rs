//! Runs the chain of selectors, and checks what they chose.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;
use tranche_api::Name;

use crate::{
    answers::{QueryInput, Reply},
    hook::{Point, Selection},
    hub::Topic,
    plugin::SELECTOR,
    rollout::{
        context::Context,
        messages::CLUSTER_GONE,
        plugins::chain::{self, MAX_MESSAGE},
        reason::{PlanError, ValidationError},
        spec,
        state::cluster::SiteStatus,
    },
    text::{clip, some_of},
};

/// The clusters that a rollout is for.
pub struct Selected {
    /// In rollout order.
    pub clusters: Vec<Name>,
    /// False if the fleet has changed under a selector's answer.
    pub fresh: bool,
}

/// The clusters that selectors have taken out, each with the reason.
type Dropped = Vec<(Name, String)>;

/// What the selectors choose, whether or not those clusters exist.
fn run_selectors(cx: &mut Context) -> Result<(Selected, Dropped), PlanError> {
    let (mut selected, mut dropped) = (Selected { clusters: vec![], fresh: true }, vec![]);
    let selectors = chain::called_at(cx, Point::Select).into_iter().map(|(plugin, _)| plugin);
    for plugin in selectors.sorted_by_key(|plugin| plugin != SELECTOR) {
        let input = QueryInput::Candidates(selected.clusters.clone());
        let answer = chain::query_rollout(cx, &plugin, Point::Select, input.clone());
        let answer = answer.filter(|answer| answer.given == input).ok_or(PlanError::Pending)?;
        match &answer.reply {
            Ok(Reply::Select(Ok(selection))) => {
                dropped.extend(note_dropped(cx, &plugin, &selected.clusters, selection));
                // With nothing to do, the rollout would succeed.
                if selection.clusters.is_empty() && !selected.clusters.is_empty() {
                    Err(ValidationError::Selector { plugin, message: "it left every cluster out".into() })?
                }
                selected.clusters = selection.clusters.iter().unique().cloned().collect();
                selected.fresh &= answer.fresh;
            }
            Ok(Reply::Select(Err(message))) => Err(ValidationError::Selector { plugin, message: message.clone() })?,
            Err(failure) => {
                Err(ValidationError::PluginFailed { plugin, point: Point::Select, failure: failure.clone() })?
            }
            Ok(_) => Err(PlanError::Pending)?,
        }
    }
    Ok((selected, dropped))
}

pub fn select(cx: &mut Context) -> Result<Selected, PlanError> {
    let (chosen, dropped) = run_selectors(cx)?;
    let selected = match cx.state.retry_selection.clone() {
        Some(clusters) => select_for_retry(cx, chosen, clusters)?,
        None => select_first(cx, chosen)?,
    };
    // A later selector may have brought a cluster back.
    let kept: HashSet<&Name> = selected.clusters.iter().take_while(|_| !dropped.is_empty()).collect();
    for (cluster, reason) in dropped {
        if !kept.contains(&cluster) && cx.state.clusters.is_pending(&cluster) {
            cx.state.skip(&cluster, SiteStatus::Deselected, reason);
        }
    }
    Ok(selected)
}

/// The clusters of a first attempt, which must exist and include the canaries.
fn select_first(cx: &mut Context, selected: Selected) -> Result<Selected, PlanError> {
    cx.output.topics.extend(selected.clusters.iter().cloned().map(Topic::Site));

    let strategy = &cx.cgu.spec.remediation_strategy;
    set_concurrency(cx, selected.clusters.len());

    let missing = selected.clusters.iter().filter(|name| cx.hub.fleet.get(name).is_none()).cloned().collect_vec();
    let canaries =
        strategy.canaries.iter().filter(|name| !selected.clusters.contains(name)).unique().cloned().collect_vec();
    if missing.is_empty() && canaries.is_empty() {
        Ok(selected)
    } else if selected.fresh {
        Err(ValidationError::Clusters { missing, canaries }.into())
    } else {
        Err(PlanError::Pending)
    }
}

/// Those of an earlier attempt's clusters that exist, and that the spec still selects.
fn select_for_retry(cx: &mut Context, selected: Selected, clusters: Vec<Name>) -> Result<Selected, PlanError> {
    let Selected { clusters: selected, fresh } = selected;
    let (selected, fleet): (HashSet<Name>, _) = (selected.into_iter().collect(), &cx.hub.fleet);
    cx.output.topics.extend(clusters.iter().cloned().map(Topic::Site));
    let (clusters, gone): (Vec<_>, Vec<_>) = clusters.into_iter().partition(|name| fleet.get(name).is_some());
    let (clusters, dropped): (Vec<_>, Vec<_>) = clusters.into_iter().partition(|name| {
        selected.contains(name) || fleet.get(name).is_some_and(|it| cx.cgu.spec.selected_before_enable(&it.labels))
    });
    // The others would go ahead though no canary has shown the way.
    let canaries = &cx.cgu.spec.remediation_strategy.canaries;
    let lost = gone.iter().chain(&dropped).filter(|name| canaries.contains(name)).cloned().collect_vec();
    if !lost.is_empty() {
        return Err(ValidationError::Clusters { missing: vec![], canaries: lost }.into());
    }
    if !gone.is_empty() {
        cx.state.warn(format!("Not retried, since their ManagedClusters are gone: {}", some_of(&gone)));
    }
    if !dropped.is_empty() {
        cx.state.warn(format!("Not retried, since the spec no longer selects them: {}", some_of(&dropped)));
    }
    gone.iter().for_each(|name| cx.state.skip(name, SiteStatus::Removed, CLUSTER_GONE));
    set_concurrency(cx, clusters.len());
    Ok(Selected { clusters, fresh })
}

fn set_concurrency(cx: &mut Context, selected: usize) {
    cx.state.concurrency = spec::max_concurrency(cx.cgu).unwrap_or(usize::MAX).min(selected);
}

/// The clusters that the spec's selectors match now, where the plugins cannot be asked.
pub fn matched<'a>(cx: &Context<'a>) -> Vec<&'a Name> {
    let selectors = cx.cgu.spec.selectors();
    let matching = cx.hub.fleet.all().take_while(|_| !selectors.is_empty());
    matching.filter(|cluster| selectors.iter().any(|it| it.matches(&cluster.labels))).map(|it| &it.name).collect()
}

/// Gives a result to each cluster that the spec is meant for, in a rollout that has ended without a plan.
pub fn end_unplanned(cx: &mut Context) {
    if !cx.state.plan().is_empty() || cx.state.retry_selection.is_some() {
        return;
    }
    for cluster in cx.cgu.spec.clusters.iter().chain(matched(cx)) {
        if cx.state.clusters.is_pending(cluster) {
            cx.state.never_starts(cluster, "the rollout was ended while it was invalid");
        }
    }
}

/// No cluster leaves a selection in silence, even if its selector gives no reason.
fn note_dropped(cx: &mut Context, plugin: &Name, candidates: &[Name], selection: &Selection) -> Dropped {
    let kept: HashSet<&Name> = selection.clusters.iter().collect();
    let reasons: HashMap<_, _> = selection.dropped.iter().map(|(name, why)| (name, why)).collect();
    let dropped = candidates.iter().filter(|name| !kept.contains(name));
    let why = |name: &Name| reasons.get(name).map(|why| format!(" ({why})")).unwrap_or_default();
    let listed = dropped.clone().map(|name| format!("{name}{}", why(name))).collect_vec();
    if !listed.is_empty() {
        cx.state.warn(format!("Plugin {plugin} left clusters out: {}", some_of(&listed)));
    }
    dropped.map(|name| (name.clone(), clip(format!("plugin {plugin} left it out{}", why(name)), MAX_MESSAGE))).collect()
}
