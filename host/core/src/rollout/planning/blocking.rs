//! Rollouts that wait for other rollouts, by `spec.blockingCRs`.

use std::collections::{HashMap, HashSet, VecDeque, hash_map::Entry};

use itertools::Itertools;
use tranche_api::{
    Key, Name,
    cgu::{Cgu, ClusterGroupUpgradeStatus as Status},
    condition, labels,
};

use crate::{
    hook::Outcome,
    hub::{Hub, Topic},
    rollout::{
        context::Context,
        holds,
        reason::{Hold, ValidationError, Wait},
        state::{conditions::SUCCEEDED, holds::HoldReason, phase::Phase},
        status::codec,
    },
};

fn blockers(cgu: &Cgu) -> impl Iterator<Item = Key> {
    cgu.spec.blockers(&cgu.metadata.namespace)
}

/// Whether the rollout's blockers need only have ended.
pub fn is_partial(cgu: &Cgu) -> bool {
    cgu.metadata.annotation(labels::BLOCKING_MODE) == Some("partial")
}

/// Whether the rollout leaves out the clusters that its blockers did not complete.
pub fn filters(cgu: &Cgu) -> bool {
    is_partial(cgu) && cgu.metadata.annotation(labels::BLOCKING_FILTER) == Some("true")
}

/// Follows the blockers that have not started, and refuses a rollout that they lead back to.
pub fn validate(cx: &mut Context) -> Result<(), ValidationError> {
    let own = cx.cgu.metadata.key();
    let mut blocks: HashMap<Key, Key> = HashMap::new();
    let mut queue = VecDeque::from([cx.cgu]);
    while let Some(cgu) = queue.pop_front() {
        for blocker in blockers(cgu) {
            if blocker == own {
                let back = std::iter::successors(Some(cgu.metadata.key()), |key| blocks.get(key).cloned());
                let mut cycle = std::iter::once(own).chain(back).collect_vec();
                cycle.reverse();
                return Err(ValidationError::BlockingCycle(cycle));
            }
            if let Entry::Vacant(entry) = blocks.entry(blocker.clone()) {
                let stored = cx.hub.cgus.get(&blocker).map(|cgu| &**cgu);
                queue.extend(stored.filter(|cgu| codec::phase(&cgu.status) == Phase::Pending));
                cx.watch(Topic::Cgu(blocker.clone()));
                entry.insert(cgu.metadata.key());
            }
        }
    }
    Ok(())
}

pub fn wait(cgu: &Cgu, hub: &Hub) -> Option<Wait> {
    let (mut missing, mut incomplete) = (vec![], vec![]);
    for key in blockers(cgu) {
        match hub.cgus.get(&key).map(|blocker| codec::phase(&blocker.status).outcome()) {
            None => missing.push(key.name),
            Some(Some(Outcome::Complete)) => {}
            Some(Some(_)) if is_partial(cgu) => {}
            Some(_) => incomplete.push(key.name),
        }
    }
    if !missing.is_empty() {
        return Some(Wait::MissingBlockers(missing));
    }
    (!incomplete.is_empty()).then_some(Wait::IncompleteBlockers(incomplete))
}

/// How a blocker has ended without success.
#[derive(Clone, Copy)]
pub enum BlockerEnding {
    Cancelled,
    NoneComplete,
    SomeComplete,
}

/// Whether a rollout whose blockers need only have ended must wait for a resume after this ending. Whoever cancels a
/// pilot does not mean production to begin.
pub fn is_held_by(cgu: &Cgu, ending: BlockerEnding) -> bool {
    cgu.metadata.annotation(labels::CLEANS_UP) != Some("true")
        && match ending {
            BlockerEnding::Cancelled => true,
            // The filter leaves no cluster to start, and so ends the rollout.
            BlockerEnding::NoneComplete => !filters(cgu),
            BlockerEnding::SomeComplete => false,
        }
}

/// How a blocker with this status has ended, if it has and did not succeed.
pub fn blocker_ending(status: &Status) -> Option<BlockerEnding> {
    match codec::phase(status).outcome()? {
        Outcome::Complete => None,
        Outcome::Cancelled => Some(BlockerEnding::Cancelled),
        _ if status.clusters.iter().any(|it| it.state == Outcome::Complete.name()) => Some(BlockerEnding::SomeComplete),
        _ => Some(BlockerEnding::NoneComplete),
    }
}

/// The hold of such a rollout. A blocker is judged once all have ended.
pub fn hold(cx: &Context) -> Option<Hold> {
    let (cgu, released_at) = (cx.cgu, holds::released_at(cx, HoldReason::BlockerFailed));
    let holds = |key: &Key| {
        let Some(status) = cx.hub.cgus.get(key).map(|blocker| &blocker.status) else { return false };
        let ended_at = condition::find(&status.conditions, SUCCEEDED).map(|verdict| verdict.last_transition_time);
        (released_at.is_none() || ended_at > released_at)
            && blocker_ending(status).is_some_and(|it| is_held_by(cgu, it))
    };
    let failed = blockers(cgu).filter(holds).map(|key| key.name).collect_vec();
    (!failed.is_empty() && wait(cgu, cx.hub).is_none()).then_some(Hold::BlockerFailed(failed))
}

/// The planned clusters that the blockers' filter drops: those that some blocker did not complete.
pub fn filtered_out(cx: &Context) -> Vec<Name> {
    let cgu = cx.cgu;
    if !filters(cgu) {
        return vec![];
    }
    let completed_by = |blocker: &Cgu| -> HashSet<Name> {
        let complete = blocker.status.clusters.iter().filter(|result| result.state == Outcome::Complete.name());
        complete.map(|result| result.name.clone()).collect()
    };
    let completed = blockers(cgu).filter_map(|key| cx.hub.cgus.get(&key)).map(|b| completed_by(b)).collect_vec();
    cx.state.planned().filter(|name| completed.iter().any(|set| !set.contains(*name))).cloned().collect()
}
