//! Maps the causes of clusters' endings to and from `tranche.causes`, and keeps them within their share of the status.

use std::collections::HashMap;

use itertools::Itertools;
use tranche_api::{Name, cgu::CauseGroup};

use crate::{
    mask::mask,
    rollout::state::{
        State,
        causes::{Causes, Observation},
    },
    text::CUT,
};

/// The most that the texts take, however much room there is. Every write of the status carries them.
const MOST_TEXT: usize = 128 * 1024;

pub fn decode(groups: &[CauseGroup]) -> HashMap<&Name, Observation> {
    let mut all = HashMap::new();
    for CauseGroup { policy, violation, available, clusters } in groups {
        let observation = Observation { policy: policy.clone(), violation: violation.clone(), available: *available };
        all.extend(clusters.iter().filter_map(|cluster| Some((cluster, observation.clone().if_any()?))));
    }
    all
}

pub fn encode(causes: &Causes) -> Vec<CauseGroup> {
    let groups = causes.groups.iter().map(|(observation, clusters)| {
        let Observation { policy, violation, available } = observation.clone();
        CauseGroup { policy, violation, available, clusters: clusters.iter().cloned().collect() }
    });
    groups.collect()
}

/// Whether the causes take no more than `room`, and no more than their share.
pub fn fit(state: &State, room: usize) -> bool {
    let causes = state.clusters.causes();
    causes.text_bytes <= MOST_TEXT && causes.text_bytes + causes.name_bytes <= room
}

/// Makes the causes fit. Their texts are masked first, so that more clusters share one. Then the rarest texts go, and
/// last the causes altogether.
pub fn trim(state: &mut State, room: usize) {
    if fit(state, room) {
        return;
    }
    for (observation, clusters) in &state.clusters.causes().groups.clone() {
        let Some(text) = &observation.violation else { continue };
        // A text that several clusters share does not have each one's name in it.
        let own = clusters.iter().exactly_one().map_or("", Name::as_str);
        set_text(state, clusters, &mask(text, own).into());
    }
    if fit(state, room) {
        return;
    }
    let groups = state.clusters.causes().groups.clone();
    let texts = groups.iter().filter(|(it, _)| it.violation.is_some()).map(|(_, clusters)| clusters);
    for clusters in texts.sorted_by_key(|clusters| clusters.len()) {
        // Some room is left, in which a new cause can gather clusters before the next cut.
        if fit(state, room) && state.clusters.causes().text_bytes <= MOST_TEXT * 3 / 4 {
            break;
        }
        set_text(state, clusters, &CUT.into());
    }
    if !fit(state, room) {
        groups.values().flatten().for_each(|cluster| state.clusters.amend(cluster, |record| record.cause = None));
    }
    state.warn("Some of status.tranche.causes were dropped, to keep this object small enough".into());
}

fn set_text<'a>(state: &mut State, clusters: impl IntoIterator<Item = &'a Name>, text: &Name) {
    for cluster in clusters {
        state.clusters.amend(cluster, |it| it.cause.iter_mut().for_each(|it| it.violation = Some(text.clone())));
    }
}
