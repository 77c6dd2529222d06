//! Records the labels that a gate has asked for, of each cluster as it starts.
//!
//! An upgrade changes a cluster's version, and often other labels. By the present ones, only the clusters that failed
//! would have the old values.

use std::{cmp::Reverse, collections::HashMap, sync::Arc};

use itertools::Itertools;
use tranche_api::{
    FastHash, Name,
    cgu::{Cgu, StartLabel},
    cluster::Cluster,
};

use crate::{
    fleet::Fleet,
    rollout::{
        context::Context,
        state::{State, cluster::SiteStatus, plan::Plan},
        status::{sites::Site, size},
    },
};

/// Takes in each gate's first request of this attempt. Its labels get at most half of what the status has left.
pub fn accept_requests(cx: &mut Context) {
    for (plugin, keys) in &cx.input.answers.label_requests {
        if cx.state.start_labels.contains_key(plugin) {
            continue;
        }
        let (state, mut room) = (&*cx.state, size::room(cx.cgu, cx.state) / 2);
        let clusters = state.planned().map(|name| cx.hub.fleet.get(name)).collect_vec();
        let label = |key: &Name| {
            let counts = clusters.iter().flatten().filter_map(|cluster| cluster.label_or_claim(key)).counts();
            let commonest = counts.into_iter().sorted_by_key(|(value, count)| (Reverse(*count), *value));
            let values = commonest.take(StartLabel::MOST_VALUES).map(|(value, _)| value.clone()).collect();
            let mut label = StartLabel { key: key.clone(), values, clusters: String::new() };
            room = room.checked_sub(size::start_label_bytes(state, &label))?;
            for (position, name) in state.planned().enumerate().filter(|(_, name)| !state.clusters.is_pending(name)) {
                label.set(position, index_of(&label, cx.hub.fleet.get(name)));
            }
            Some(label)
        };
        let labels = keys.iter().unique().filter_map(label).collect_vec();
        if let Some(key) = keys.iter().find(|key| labels.iter().all(|label| label.key != **key)) {
            cx.state.warn(format!("Plugin {plugin} has no room in the status for some labels, such as {key}"));
        }
        Arc::make_mut(&mut cx.state.start_labels).insert(plugin.clone(), labels);
    }
}

fn index_of(label: &StartLabel, cluster: Option<&Arc<Cluster>>) -> Option<usize> {
    let value = cluster?.label_or_claim(&label.key)?;
    label.values.iter().position(|listed| listed == value)
}

/// Records the labels of a cluster that starts.
pub fn record(cx: &mut Context, name: &Name) {
    let place = cx.state.plan().place(name).filter(|_| !cx.state.start_labels.is_empty());
    let Some(((batch, place), cluster)) = place.zip(cx.hub.fleet.get(name)) else { return };
    let position = cx.state.plan()[..batch].iter().map(Vec::len).sum::<usize>() + place;
    let value_of = |label: &StartLabel| cluster.label_or_claim(&label.key);
    let is_new = |label: &StartLabel| label.can_grow() && value_of(label).is_some_and(|it| !label.values.contains(it));
    let new = cx.state.start_labels.values().flatten().filter(|label| is_new(label)).filter_map(value_of);
    let needed = size::listed_bytes(new);
    let has_room = needed > 0 && needed <= size::room(cx.cgu, cx.state);
    for label in Arc::make_mut(&mut cx.state.start_labels).values_mut().flatten() {
        if has_room && is_new(label) {
            label.values.extend(value_of(label).cloned());
        }
        label.set(position, index_of(label, Some(cluster)));
    }
}

/// Gives a running rollout another plan. What is recorded goes by position, so it moves with its clusters.
pub fn replan(state: &mut State, plan: Plan) {
    if !state.start_labels.is_empty() {
        let before: HashMap<&Name, usize, FastHash> = state.clusters.plan().clusters().zip(0..).collect();
        for label in Arc::make_mut(&mut state.start_labels).values_mut().flatten() {
            let indexes = plan.clusters().map(|name| label.get(*before.get(name)?)).collect_vec();
            label.clusters.clear();
            for (position, index) in indexes.into_iter().enumerate() {
                index.into_iter().for_each(|index| label.set(position, index));
            }
        }
    }
    state.clusters.set_plan(plan);
}

/// A label's key and value, and the positions of the clusters that have it.
pub type LabelGroup<'a> = ((&'a str, &'a str), Vec<u32>);

/// The planned clusters by each value of the labels that are recorded for a plugin, if any are. `sites` are the rollout's.
/// A cluster that has not started counts with the labels that it has now.
pub fn by_start_label<'a>(cgu: &'a Cgu, plugin: &str, sites: &[Site], fleet: &'a Fleet) -> Option<Vec<LabelGroup<'a>>> {
    let labels = cgu.status.tranche.start_labels.get(plugin)?;
    let mut listed = labels.iter().map(|label| vec![vec![]; label.values.len()]).collect_vec();
    let mut unlisted = HashMap::<_, Vec<u32>, FastHash>::default();
    for (position, site) in sites.iter().enumerate().take_while(|(_, site)| site.batch.is_some()) {
        let cluster = std::cell::LazyCell::new(|| fleet.get(&site.name));
        for (label, groups) in labels.iter().zip(&mut listed) {
            // One that waits may have a record from an earlier turn, or from an admission that was taken back.
            if let Some(index) = label.get(position).filter(|_| site.status != SiteStatus::Waiting) {
                index.into_iter().for_each(|index| groups[index].push(position as u32));
            } else if let Some(value) = cluster.and_then(|cluster| cluster.label_or_claim(&label.key)) {
                match label.values.iter().position(|listed| listed == value) {
                    Some(index) => groups[index].push(position as u32),
                    None => unlisted.entry((label.key.as_str(), value.as_str())).or_default().push(position as u32),
                }
            }
        }
    }
    let listed = labels
        .iter()
        .zip(listed)
        .flat_map(|(label, groups)| label.values.iter().map(|value| (label.key.as_str(), value.as_str())).zip(groups));
    Some(listed.filter(|(_, clusters)| !clusters.is_empty()).chain(unlisted).collect())
}
