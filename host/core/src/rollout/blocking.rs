//! Rollouts that wait for other rollouts.

use std::collections::{HashMap, HashSet, VecDeque, hash_map::Entry};

use itertools::Itertools;
use tranche_api::{Key, Name, cgu::Cgu, labels};

use super::{
    Turn,
    reason::{Refusal, Wait},
    state::State,
};
use crate::{hook::Outcome, hub::Topic};

/// Why the filter leaves a cluster out.
pub(super) const FILTERED_OUT: &str = "a blocking CGU did not complete them";

fn blockers(cgu: &Cgu) -> impl Iterator<Item = Key> {
    cgu.spec.blockers(&cgu.metadata.namespace)
}

fn is_partial(cgu: &Cgu) -> bool {
    cgu.metadata.annotation(labels::BLOCKING_MODE) == Some("partial")
}

fn filters(cgu: &Cgu) -> bool {
    is_partial(cgu) && cgu.metadata.annotation(labels::BLOCKING_FILTER) == Some("true")
}

impl Turn<'_> {
    /// Follows the blockers that have not started, and refuses a rollout that they lead back to.
    pub(super) fn validate_blockers(&mut self) -> Result<(), Refusal> {
        let own = self.at.cgu.metadata.key();
        let mut blocks: HashMap<Key, Key> = HashMap::new();
        let mut queue = VecDeque::from([self.at.cgu]);
        while let Some(cgu) = queue.pop_front() {
            for blocker in blockers(cgu) {
                if blocker == own {
                    let back = std::iter::successors(Some(cgu.metadata.key()), |key| blocks.get(key).cloned());
                    let mut cycle = std::iter::once(own).chain(back).collect_vec();
                    cycle.reverse();
                    return Err(Refusal::BlockingCycle(cycle));
                }
                if let Entry::Vacant(entry) = blocks.entry(blocker.clone()) {
                    let stored = self.at.hub.cgus.get(&blocker).map(|cgu| &**cgu);
                    queue.extend(stored.filter(|cgu| !State::has_started(&cgu.status.conditions)));
                    self.wants.topics.push(Topic::Cgu(blocker.clone()));
                    entry.insert(cgu.metadata.key());
                }
            }
        }
        Ok(())
    }

    pub(super) fn blocked(&self) -> Option<Wait> {
        let (mut missing, mut incomplete) = (vec![], vec![]);
        for key in blockers(self.at.cgu) {
            match self.at.hub.cgus.get(&key).map(|blocker| State::verdict_in(&blocker.status.conditions)) {
                None => missing.push(key.name),
                Some(Some(Outcome::Complete)) => {}
                Some(Some(_)) if is_partial(self.at.cgu) => {}
                Some(_) => incomplete.push(key.name),
            }
        }
        if !missing.is_empty() {
            return Some(Wait::MissingBlockers(missing));
        }
        (!incomplete.is_empty()).then_some(Wait::IncompleteBlockers(incomplete))
    }

    /// Gives their results to the named clusters that TALM's filter dropped, which it records nowhere.
    pub(super) fn note_filtered_out(&mut self) {
        let state = &*self.state;
        let is_unrecorded =
            |name: &&Name| !state.plan.has(name) && state.outcome(name).is_none() && !state.remarks.contains_key(*name);
        let named = self.at.cgu.spec.clusters.iter().filter(|_| filters(self.at.cgu));
        for cluster in named.filter(is_unrecorded).collect_vec() {
            self.state.never_starts(cluster, FILTERED_OUT);
        }
    }

    /// The planned clusters that the blockers' filter drops: those that some blocker did not complete.
    pub(super) fn filtered_out(&self) -> Vec<Name> {
        let cgu = self.at.cgu;
        if !filters(cgu) {
            return vec![];
        }
        let completed_by = |blocker: &Cgu| -> HashSet<Name> {
            let complete = blocker.status.clusters.iter().filter(|result| result.state == Outcome::Complete.name());
            complete.map(|result| result.name.clone()).collect()
        };
        let completed =
            blockers(cgu).filter_map(|key| self.at.hub.cgus.get(&key)).map(|b| completed_by(b)).collect_vec();
        self.state.planned().filter(|name| completed.iter().any(|set| !set.contains(*name))).cloned().collect()
    }
}
