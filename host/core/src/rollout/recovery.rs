//! Withdrawal does not stop an upgrade that is under way, so a timed-out cluster may finish by itself.
//!
//! Nothing is enforced there any more, so nothing has its later policies evaluated anew. They get the time to object.

use chrono::TimeDelta;
use itertools::Itertools;
use tranche_api::{Name, Time, condition::Truth, policy::Answer};

use super::{Turn, proof, state::Ended, steps::Steps};
use crate::{
    hook::{Outcome, Point, Read},
    hub::Topic,
};

impl Turn<'_> {
    /// Completes the timed-out clusters that have finished. Returns those that still might.
    pub(super) fn recover(&mut self, steps: &Steps) -> Vec<Name> {
        if self.state.has_works() {
            return vec![];
        }
        let can_recover = |(name, ended): &(&Name, &Ended)| {
            ended.outcome == Outcome::TimedOut && ended.reason.is_empty() && self.at.hub.fleet.get(name).is_some()
        };
        let hopeful = self.state.results.iter().filter(can_recover);
        let hopeful = hopeful.map(|(name, _)| (name.clone(), self.state.stopped_at(name))).collect_vec();

        let mut soaking = std::mem::take(&mut self.state.recovering);
        let gates = self.called_at(Point::CompletionGate);
        let mut left = vec![];
        for (cluster, stopped_at) in hopeful {
            // Its first close must be over before its second begins.
            if self.meets_all(steps, &cluster, stopped_at)
                && !self.state.open.contains_key(&Some(cluster.clone()))
                && (stopped_at..self.state.policies.len()).all(|index| self.is_resolved(&cluster, index))
                && self.has_reported_since_its_start(steps, &cluster, stopped_at)
                && let Some(lag) = self.lag_from(steps, &cluster, stopped_at)
            {
                let soak = steps.longest_soak_from(stopped_at).max(lag);
                let mut since = soaking.remove(&cluster);
                if self.has_soaked(&mut since, soak) && self.try_to_complete(&cluster, &gates) {
                    continue;
                }
                self.state.recovering.extend(since.map(|since| (cluster.clone(), since)));
            }
            left.push(cluster);
        }
        left
    }

    /// A cluster may have timed out at a policy that read Compliant all along, since it never answered enforcement.
    fn has_reported_since_its_start(&self, steps: &Steps, cluster: &Name, stopped_at: usize) -> bool {
        let started_at = self.state.results.get(cluster).and_then(|ended| ended.ran).map_or(Time::MIN_UTC, |it| it.0);
        let mut prompted = steps.templates(stopped_at, cluster).filter(|it| proof::is_prompted(it));
        stopped_at == 0
            || prompted.all(|template| match template.action_answer {
                Some(Answer::At(time)) => time >= started_at,
                answer => answer.is_some(),
            })
    }

    /// How long the policies from the one that a cluster timed out at may take to show that an earlier one undid them;
    /// `None` if they never would.
    fn lag_from(&mut self, steps: &Steps, cluster: &Name, stopped_at: usize) -> Option<TimeDelta> {
        let silent = steps.templates(stopped_at, cluster).filter(|it| stopped_at > 0 && !proof::is_prompted(it));
        let silent = silent.filter(|it| !proof::is_newer(it, steps.last_entry_before(stopped_at, cluster)));
        let met_at = steps.last_entry_before(stopped_at + 1, cluster);
        let later = (stopped_at + 1..self.state.policies.len()).flat_map(|index| steps.templates(index, cluster));
        let mut older = later.filter(|template| !proof::is_newer(template, met_at)).chain(silent);
        let lag = older.try_fold(TimeDelta::zero(), |longest, template| Some(longest.max(proof::lag(template)?)))?;
        if lag.is_zero() {
            return Some(lag);
        }
        self.wants.topics.push(Topic::Read(Read::Cluster(cluster.clone())));
        self.at.hub.fleet.get(cluster).filter(|cluster| cluster.available == Truth::True).map(|_| lag)
    }
}
