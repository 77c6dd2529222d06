//! Writes what a rollout waits for, and why it is invalid, into the draft.

use std::{collections::HashSet, sync::Arc};

use itertools::Itertools;
use tranche_api::{FastHash, Name, Time};

use crate::{
    hook::Point,
    rollout::{
        messages,
        reason::{ValidationError, Wait},
        state::{
            LastError, State,
            conditions::{PROGRESSING, SELECTED, VALIDATED},
            phase::Phase,
        },
    },
    text::clip,
};

/// How many waits a status lists.
const MOST_WAITS: usize = 16;
/// How many different messages it keeps for single clusters.
const MOST_CLUSTER_WAITS: usize = 64;

/// Lists every wait, and puts the first that has a reason of its own into `Progressing`.
pub fn waits(state: &mut State, waits: &[Wait], now: Time) {
    state.waiting = waits.iter().take(MOST_WAITS).map(|wait| clip(wait.to_string(), 1024)).collect();
    state.cluster_waits = if state.phase == Phase::Progressing { by_cluster(waits) } else { vec![] };
    match (state.phase, waits.iter().find_map(|wait| Some((wait.reason()?, wait.to_string())))) {
        // False would mean "not started", so a paused rollout keeps True.
        (Phase::Progressing, first) => {
            state.conditions.set(PROGRESSING, true, first.unwrap_or(messages::in_progress(state.has_works())), now)
        }
        (Phase::Pending, Some(first)) if state.conditions.is_valid() => {
            state.conditions.set(PROGRESSING, false, first, now)
        }
        _ => {}
    }
}

/// The first thing that each cluster waits for. The status has room to list a cluster only once.
fn by_cluster(waits: &[Wait]) -> Vec<(Name, Arc<Vec<Name>>)> {
    // Only plugins hold pending clusters that anything else may hold too. One alone may hold thousands, and lists each once.
    let mut of_pending = waits.iter().filter_map(|wait| match wait {
        Wait::Plugin { plugin, point: point @ (Point::ClusterGate | Point::BeforeEnable), .. } => Some((plugin, point)),
        _ => None,
    });
    let (is_one_plugin, mut listed) = (of_pending.all_equal(), HashSet::with_hasher(FastHash::default()));
    let groups = waits.iter().filter_map(|wait| {
        let (message, clusters) = wait.of_clusters()?;
        let new = match wait {
            Wait::Plugin { point: Point::ClusterGate, clusters, .. } if is_one_plugin => clusters.clone(),
            _ => clusters.iter().filter(|name| listed.insert(*name)).cloned().collect_vec().into(),
        };
        (!new.is_empty()).then(|| (clip(message, 384).into(), new))
    });
    groups.take(MOST_CLUSTER_WAITS).collect()
}

pub fn invalid(state: &mut State, error: ValidationError, now: Time) {
    let type_ = if error.is_about_selection() { SELECTED } else { VALIDATED };
    state.conditions.set(type_, false, error.reason_and_message(), now);
    // What it was waiting for is no longer looked at, and may well have come.
    let old = state.conditions.find(PROGRESSING).filter(|_| state.phase == Phase::Pending);
    if old.is_some_and(|old| Some(old.reason.as_str()) != Wait::NotEnabled.reason()) {
        let message = format!("Waiting for the condition {type_} to be true");
        state.conditions.set(PROGRESSING, false, ("NotStarted", message), now);
    }
    error.details().into_iter().for_each(|detail| state.warn(detail));
    state.last_error = LastError(Some(error));
}
