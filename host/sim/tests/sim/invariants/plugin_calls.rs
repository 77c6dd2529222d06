//! The invariants of the rollouts' plugin calls: gates, claims, actions and closes.

use std::collections::{BTreeMap, HashMap, HashSet};

use chrono::TimeDelta;
use tranche_api::{Name, cgu::Cgu, condition::Truth};
use tranche_core::{
    hook::{Outcome, Point},
    rollout::{self, SiteStatus},
};
use tranche_sim::world::{TraceEvent, World};

use super::{
    case::{Case, FAULT_DELAY},
    check::{CheckResult, ensure},
    history::History,
    plugin::{CallLog, LoggedCall, is_scripted, plugin_name},
    status::{attempt, suspended},
};
use crate::support::{CGU, cgu_key};

/// A rollout, its attempt, a plugin, and a cluster or else the rollout itself.
type Subject = (Name, u32, Name, Option<Name>);

fn subject(entry: &LoggedCall) -> Subject {
    (entry.cgu.clone(), entry.attempt, entry.plugin.clone(), entry.cluster.clone())
}

pub struct PluginCallChecker<'a> {
    case: &'a Case,
    call_log: CallLog,
    /// The entries that have been checked.
    past: Vec<LoggedCall>,
    /// The latest state that the hub has ever stored.
    stored: HashMap<Subject, usize>,
    /// How many clusters held each plugin's places when the hub was last looked at.
    holders: HashMap<Name, usize>,
    /// Each rollout, attempt and cluster that has been seen in flight.
    started: HashSet<(Name, u32, Name)>,
}

impl<'a> PluginCallChecker<'a> {
    pub fn new(case: &'a Case, call_log: CallLog) -> PluginCallChecker<'a> {
        let (past, stored, holders, started) = Default::default();
        PluginCallChecker { case, call_log, past, stored, holders, started }
    }

    /// Checks the calls that are new, and returns them.
    pub fn check_calls(&mut self, world: &World, history: &History) -> Result<Vec<LoggedCall>, String> {
        let news = self.call_log.lock().unwrap()[self.past.len()..].to_vec();
        for entry in news.clone() {
            let cgu = &world.cgus()[&cgu_key(&entry.cgu)];
            let is_early = entry.outcome.is_none() && entry.point.is_action() && cgu.status.tranche.start.is_none();
            ensure!(!is_early, "2: {entry:?} came before the start was stored");
            if entry.outcome.is_some() {
                self.check_close(history, &entry)?;
            }
            if entry.point.is_action() {
                self.check_key(&entry)?;
            }
            self.past.push(entry);
        }
        Ok(news)
    }

    /// Every delivery of an action has the same key, and no other action of that plugin has it, in any attempt or turn.
    fn check_key(&self, action: &LoggedCall) -> CheckResult {
        for other in self.past.iter().filter(|it| it.point.is_action() && it.plugin == action.plugin) {
            let is_same = (other.point, other.outcome, other.turn) == (action.point, action.outcome, action.turn)
                && subject(other) == subject(action);
            ensure!(is_same == (other.key == action.key), "keys: {action:?} and {other:?}");
        }
        Ok(())
    }

    fn check_close(&self, history: &History, close: &LoggedCall) -> CheckResult {
        let earlier = || self.past.iter().filter(|entry| subject(entry) == subject(close));
        let has_recovered =
            close.outcome != Some(Outcome::TimedOut) && earlier().any(|it| it.outcome == Some(Outcome::TimedOut));
        if has_recovered && close.cluster.is_some() {
            return Ok(());
        }
        let (stored, last) =
            (self.stored.get(&subject(close)).copied(), earlier().rev().find_map(|entry| entry.output_state));
        ensure!(close.input_state >= stored, "8: {close:?} lacks the stored state {stored:?}");
        ensure!(
            close.input_state.is_none() || earlier().any(|it| it.output_state == close.input_state),
            "8: {close:?} has another's state"
        );
        let may_be_lost = history.last_fault.is_some() || self.case.overwrites_a_status();
        ensure!(may_be_lost || close.input_state == last, "8: {close:?} lacks the last state {last:?}");
        Ok(())
    }

    /// Takes in the statuses after a write.
    pub fn read_statuses(&mut self, world: &World, history: &History) -> CheckResult {
        let mut holders = HashMap::<Name, usize>::new();
        for (key, cgu) in world.cgus().iter().filter(|(key, _)| world.get(CGU, key).is_some()) {
            self.check_starts(world, history, cgu)?;
            for group in &cgu.status.tranche.actions {
                let clusters =
                    group.clusters.iter().cloned().map(Some).chain(group.clusters.is_empty().then_some(None));
                let scripted = group.state.iter().filter(|(plugin, _)| is_scripted(plugin));
                for (cluster, (plugin, state)) in itertools::iproduct!(clusters, scripted) {
                    self.stored
                        .insert((key.name.clone(), attempt(cgu), plugin.clone(), cluster), state.parse().unwrap());
                }
                for claim in group.claims.iter().filter(|_| group.outcome != "removed") {
                    *holders.entry(claim.clone()).or_default() += group.clusters.len();
                }
            }
            // A canary that runs again borrows the place of a cluster that waits for it.
            let canaries = &cgu.spec.remediation_strategy.canaries;
            let groups = cgu.status.tranche.actions.iter().filter(|group| group.outcome != "removed");
            for group in groups.filter(|_| suspended(cgu).next().is_some()) {
                let borrowers = group.clusters.iter().filter(|cluster| canaries.contains(cluster)).count().min(1);
                group.claims.iter().for_each(|claim| *holders.entry(claim.clone()).or_default() -= borrowers);
            }
        }
        for (claim, places) in self.claims() {
            let [before, now] = [&self.holders, &holders].map(|holders| holders.get(&claim).copied().unwrap_or(0));
            // Only a lease can keep a dead engine's last write from landing after its successor has read the hub.
            let is_excused = now <= before || history.may_see_stale_write(world.now());
            ensure!(now <= places || is_excused, "claims: {now} clusters hold the {places} places of {claim}");
        }
        self.holders = holders;
        Ok(())
    }

    /// No cluster starts on an allow that is more than 5 seconds old, but for the time that faults add.
    fn check_starts(&mut self, world: &World, history: &History, cgu: &Cgu) -> CheckResult {
        let limit = TimeDelta::seconds(5) + history.last_fault.map_or(TimeDelta::zero(), |_| FAULT_DELAY * 4);
        let sites = if self.case.plugins.is_empty() { vec![] } else { rollout::sites(cgu) };
        for site in sites.into_iter().filter(|site| site.status == SiteStatus::InFlight) {
            if !self.started.insert((cgu.metadata.name.clone(), attempt(cgu), site.name.clone())) {
                continue;
            }
            for plugin in (0..self.case.plugins.len()).map(plugin_name) {
                let wanted = (cgu.metadata.name.clone(), attempt(cgu), plugin, Some(site.name.clone()));
                let mut recent = self.past.iter().rev().take_while(|it| world.now() - it.at <= limit);
                let is_allowed = recent.any(|it| it.agreed && it.point == Point::ClusterGate && subject(it) == wanted);
                ensure!(is_allowed, "2: {wanted:?} started without a recent allow");
            }
        }
        Ok(())
    }

    /// Whether a plugin's places are all taken.
    pub fn is_full(&self) -> bool {
        self.claims().iter().any(|(claim, places)| self.holders.get(claim).is_some_and(|held| held >= places))
    }

    fn claims(&self) -> Vec<(Name, usize)> {
        let plugins = self.case.plugins.iter().enumerate();
        plugins
            .filter_map(|(number, it)| Some((format!("{}/hub", plugin_name(number)).into(), it.places? as usize)))
            .collect()
    }

    pub fn check_happening(&self, world: &World, what: &TraceEvent) -> CheckResult {
        use Point::*;
        match what {
            TraceEvent::Batch { cgu, .. } => self.require(&world.cgus()[cgu], None, &[RolloutGate, BatchGate]),
            TraceEvent::Enforced { cgu, cluster, .. } => {
                let status = &world.cgus()[cgu].status;
                let own = status.tranche.actions.iter().filter(|group| group.clusters.contains(cluster));
                let has_places = own.flat_map(|group| &group.claims).filter(|claim| is_scripted(claim)).count()
                    == self.claims().len();
                let has_ended = status.clusters.iter().any(|result| result.name == *cluster);
                ensure!(has_places || has_ended, "claims: {cgu} enforced {cluster} without its places");
                self.require(&world.cgus()[cgu], None, &[RolloutStart])?;
                self.require(&world.cgus()[cgu], Some(cluster), &[BeforeEnable, ClusterGate, ClusterStart])
            }
            TraceEvent::Condition { cgu, condition }
                if condition.type_ == "Succeeded" && condition.status == Truth::True =>
            {
                let cgu = &world.cgus()[cgu];
                let mut planned = cgu.status.remediation_plan.iter().flatten();
                planned.try_for_each(|cluster| self.require(cgu, Some(cluster), &[CompletionGate, ClusterClose]))
            }
            _ => Ok(()),
        }
    }

    /// Checks that every plugin has agreed at each of these points.
    fn require(&self, cgu: &Cgu, cluster: Option<&Name>, points: &[Point]) -> CheckResult {
        for (number, point) in itertools::iproduct!(0..self.case.plugins.len(), points) {
            let wanted = (cgu.metadata.name.clone(), attempt(cgu), plugin_name(number), cluster.cloned());
            let has_agreed = self.past.iter().any(|it| it.agreed && it.point == *point && subject(it) == wanted);
            ensure!(has_agreed, "2: {wanted:?} went on without agreement at {}", point.name());
        }
        Ok(())
    }

    /// Checks a world in which nothing more can happen.
    pub fn check_end(&self) -> CheckResult {
        ensure!(self.holders.is_empty(), "claims: {:?} are still held", self.holders);
        check_all_is_closed(&self.past)
    }
}

pub fn check_all_is_closed(calls: &[LoggedCall]) -> CheckResult {
    let mut open = BTreeMap::new();
    for entry in calls {
        match entry.point {
            Point::RolloutStart | Point::BeforeEnable | Point::ClusterStart => open.insert(subject(entry), entry),
            Point::RolloutEnd | Point::ClusterClose => open.remove(&subject(entry)),
            _ => None,
        };
    }
    let first = open.into_values().min_by_key(|entry| entry.at);
    ensure!(first.is_none(), "8: {first:?} was never closed");
    Ok(())
}
