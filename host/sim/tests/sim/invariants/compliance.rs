//! Checks each `complete`, each success and the canaries at each start against what the sites really hold.
//!
//! There is one allowance, for what the engine could not have known:
//! - An edit or a loss counts only once there has been time for it to reach the engine, and for the engine's answer to
//!   reach the hub.
//! - A site that did hold the present text and has lost it is excused for as long as the hub calls it Compliant. That
//!   excuse ends with the next edit, and does not cover a loss that the rollout's own earlier policy caused.

use std::collections::{BTreeMap, BTreeSet};

use chrono::TimeDelta;
use itertools::Itertools;
use tranche_api::{Key, Name, cgu::Cgu, condition::Truth};
use tranche_sim::world::{Step, TraceEntry, TraceEvent, World};

use super::{
    case::{POLICIES, SITES},
    check::{CheckResult, ensure},
    history::{AVAILABLE, History},
    status::*,
};
use crate::support::{CGU, policy_key};

/// The situations that show that the checks had something to refuse.
pub const SITUATIONS: [&str; 6] =
    [STALE_AT_START, STALE_AND_CUT_OFF, EDITED_IN_FLIGHT, UNDONE, SUCCESS_AFTER_EDIT, SUCCESS_OFFLINE];
pub const STALE_AT_START: &str = "a rollout starts on a stale verdict";
const STALE_AND_CUT_OFF: &str = "a site with a stale verdict is enforced while it is cut off";
pub const EDITED_IN_FLIGHT: &str = "a site completes though a policy was edited while it was in flight";
const UNDONE: &str = "a site completes though an earlier policy undid a later one";
pub const LOSS_EXCUSED: &str = "a loss is excused, since the hub could not show it";
const SUCCESS_AFTER_EDIT: &str = "a rollout succeeds though a policy was edited while it ran";
const SUCCESS_OFFLINE: &str = "a rollout succeeds though a site is offline";

/// How long a decision may wait to be stored when nothing goes wrong.
const STORING: TimeDelta = TimeDelta::milliseconds(500);
/// The same among faults, which delay the watch and make the engine send a write again.
const STORING_AMONG_FAULTS: TimeDelta = TimeDelta::seconds(20);

/// A site and a policy.
type Pair = (Name, Name);

/// The truth about a fleet, and what the rollouts have claimed of it.
#[derive(Default)]
pub struct ComplianceChecker {
    states: BTreeMap<Pair, PolicyState>,
    attempts: BTreeMap<Key, CheckedAttempt>,
    pub covered: BTreeSet<&'static str>,
}

/// How one site stands with one policy.
#[derive(Default)]
struct PolicyState {
    text: Option<u64>,
    edited_at: Option<TimeDelta>,
    /// What the root says; `None` if it does not bind the site.
    shown: Option<bool>,
    holds: bool,
    /// Whether it has held the present text at any time.
    has_held: bool,
    /// When it was last unbound, last held the present text, last had held it, and last was excused.
    unbound: LastTrue,
    held: LastTrue,
    had_held: LastTrue,
    excused: LastTrue,
}

/// The last time at which something was so.
#[derive(Clone, Copy, Default)]
struct LastTrue(Option<TimeDelta>);

/// One attempt of one rollout.
#[derive(Default)]
struct CheckedAttempt {
    id: (Name, u32),
    /// The `resourceVersion` that was last checked.
    version: Name,
    began_at: TimeDelta,
    has_started: bool,
    has_ended: bool,
    /// The sites that an earlier attempt completed.
    inherited: BTreeSet<Name>,
    /// When each site was first enforced.
    started: BTreeMap<Name, TimeDelta>,
    enforcing: BTreeSet<Pair>,
    ever_enforced: BTreeSet<Pair>,
    /// The policies that its own earlier ones undid, before it had come to them.
    undone: BTreeSet<Pair>,
    /// Whether each site held its policies when it was stored as closing, after which its actions cannot be taken back.
    closed: BTreeMap<Name, CheckResult>,
    complete: BTreeSet<Name>,
    in_progress: BTreeSet<Name>,
}

impl LastTrue {
    fn set(&mut self, is_so: bool, now: TimeDelta) {
        self.0 = if is_so { Some(TimeDelta::MAX) } else { self.0.map(|until| until.min(now)) };
    }

    fn since(self, time: TimeDelta) -> bool {
        self.0 >= Some(time)
    }
}

impl PolicyState {
    fn sample(&mut self, world: &World, site: &str, policy: &Key) {
        let (now, text) = (world.now(), world.text(policy, site));
        if std::mem::replace(&mut self.text, text) != text {
            (self.has_held, self.edited_at) = (false, Some(now));
        }
        (self.shown, self.holds) = (world.compliance(policy, site), world.holds(policy, site));
        self.has_held |= self.holds;
        self.unbound.set(self.shown.is_none() || !world.has_child(policy, site), now);
        self.held.set(self.holds, now);
        self.had_held.set(self.has_held, now);
        self.excused.set(self.has_held && self.shown == Some(true), now);
    }

    fn is_stale(&self) -> bool {
        self.shown == Some(true) && !self.has_held
    }
}

impl ComplianceChecker {
    /// Takes in a step, which brought these happenings.
    pub fn check_step(&mut self, world: &World, history: &History, step: &Step, news: &[TraceEntry]) -> CheckResult {
        if *step == Step::Fleet || self.states.is_empty() {
            self.sample(world);
        }
        let is_fault_free = world.now() - STORING_AMONG_FAULTS > history.delays.last_end();
        let storing = if is_fault_free { STORING } else { STORING_AMONG_FAULTS };
        for (key, cgu) in world.cgus().iter().filter(|(key, _)| world.get(CGU, key).is_some()) {
            self.read(world, history, key, cgu, world.now() - storing)?;
        }
        for news in news.iter().filter(|_| matches!(step, Step::Request(_))) {
            if let TraceEvent::Enforced { cgu, cluster, .. } = &news.what {
                self.check_canaries_hold_text(&world.cgus()[cgu], cluster, world.now() - storing)?;
            }
        }
        news.iter().for_each(|news| self.follow(world, &news.what));
        Ok(())
    }

    fn sample(&mut self, world: &World) {
        for site in SITES {
            let (mut gained, mut lost) = (vec![], vec![]);
            for policy in POLICIES {
                let state = self.states.entry((site.into(), policy.into())).or_default();
                let held = state.holds;
                state.sample(world, site, &policy_key(policy));
                match (held, state.holds) {
                    (false, true) => gained.push(policy),
                    (true, false) => lost.push(policy),
                    _ => {}
                }
            }
            // Nothing else gains one policy and loses another in one step.
            for (by, undone) in gained.into_iter().cartesian_product(lost) {
                for (key, attempt) in &mut self.attempts {
                    let mut later = world.cgus()[key].spec.managed_policies.iter().skip_while(|it| *it != by);
                    let [by, pair] = [by, undone].map(|policy| (Name::new(site), Name::new(policy)));
                    if attempt.enforcing.contains(&by)
                        && later.any(|it| it == undone)
                        && !attempt.ever_enforced.contains(&pair)
                    {
                        attempt.undone.insert(pair);
                    }
                }
            }
        }
    }

    fn follow(&mut self, world: &World, what: &TraceEvent) {
        let (TraceEvent::Enforced { cgu, cluster, policy } | TraceEvent::Withdrawn { cgu, cluster, policy }) = what
        else {
            return;
        };
        let pair = (cluster.clone(), policy.name.clone());
        let Some(attempt) = self.attempts.get_mut(cgu).filter(|_| *policy == policy_key(&policy.name)) else { return };
        if matches!(what, TraceEvent::Withdrawn { .. }) {
            attempt.enforcing.remove(&pair);
            return;
        }
        if self.states[&pair].is_stale() && !world.is_online(cluster) {
            self.covered.insert(STALE_AND_CUT_OFF);
        }
        attempt.started.entry(cluster.clone()).or_insert(world.now());
        attempt.ever_enforced.insert(pair.clone());
        attempt.enforcing.insert(pair);
    }

    /// Checks what a stored rollout newly claims, which was decided no earlier than `since`.
    fn read(&mut self, world: &World, history: &History, key: &Key, cgu: &Cgu, since: TimeDelta) -> CheckResult {
        if self.attempts.get(key).is_some_and(|known| known.version == cgu.metadata.resource_version) {
            return Ok(());
        }
        let complete = || cgu.status.clusters.iter().filter(|it| it.state == "complete").map(|it| it.name.clone());
        let id = (cgu.metadata.uid.clone(), attempt(cgu));
        let mut attempt = self.attempts.remove(key).filter(|known| known.id == id).unwrap_or_else(|| {
            let inherited: BTreeSet<Name> = complete().collect();
            CheckedAttempt {
                id,
                began_at: world.now(),
                complete: inherited.clone(),
                inherited,
                ..CheckedAttempt::default()
            }
        });
        attempt.version = cgu.metadata.resource_version.clone();
        if !attempt.has_started && has_started(cgu) {
            attempt.has_started = true;
            let mut pairs = planned(cgu).cartesian_product(policies(cgu));
            if pairs.any(|(site, policy)| self.states[&(site.clone(), policy.clone())].is_stale()) {
                self.covered.insert(STALE_AT_START);
            }
        }
        let before = std::mem::replace(&mut attempt.in_progress, in_progress(cgu).cloned().collect());
        for site in attempt.in_progress.difference(&before) {
            self.check_canaries_hold_text(cgu, site, since)?;
            check_canaries_are_sound(history, cgu, site, since)?;
        }
        // A canary that runs again has to show it all anew.
        attempt.complete.retain(|site| result(cgu, site).is_some());
        attempt.inherited.retain(|site| result(cgu, site).is_some());
        // A site that timed out closes too, and again if it then finishes by itself.
        let closed: BTreeSet<Name> = closing(cgu).cloned().chain(complete()).collect();
        attempt.closed.retain(|site, checked| closed.contains(site) && checked.is_ok());
        for site in closed {
            if !attempt.closed.contains_key(&site) && !attempt.complete.contains(&site) {
                let checked = self.check_holds(&attempt, cgu, &site, since);
                attempt.closed.insert(site, checked);
            }
        }
        for site in complete().filter(|site| !attempt.complete.contains(site)).collect_vec() {
            attempt.closed[&site].clone().map_err(|why| format!("5: {} calls {site} complete, {why}", key.name))?;
            self.note_completion(&attempt, cgu, &site);
            attempt.complete.insert(site);
        }
        if !std::mem::replace(&mut attempt.has_ended, succeeded(cgu).is_some()) && succeeded(cgu) == Some(Truth::True) {
            self.check_success(world, &attempt, cgu, since)?;
        }
        self.attempts.insert(key.clone(), attempt);
        Ok(())
    }

    /// Checks that an ordinary site gets no text that a canary has not held.
    fn check_canaries_hold_text(&self, cgu: &Cgu, site: &Name, since: TimeDelta) -> CheckResult {
        for (canary, policy) in canaries_before(cgu, site).cartesian_product(policies(cgu)) {
            let state = &self.states[&(canary.clone(), policy.clone())];
            ensure!(
                state.had_held.since(since) || state.unbound.since(since),
                "3: {} went on with {site}, though the canary {canary} has not run the present text of {policy}",
                cgu.metadata.name
            );
        }
        Ok(())
    }

    fn check_holds(&mut self, attempt: &CheckedAttempt, cgu: &Cgu, site: &Name, since: TimeDelta) -> CheckResult {
        for policy in policies(cgu) {
            let pair = (site.clone(), policy.clone());
            let state = &self.states[&pair];
            if state.held.since(since) || state.unbound.since(since) {
                continue;
            }
            // Once it has been enforced again and held, a later loss is one like any other.
            let is_undone = attempt.undone.contains(&pair) && !attempt.ever_enforced.contains(&pair);
            ensure!(!is_undone, "though an earlier policy has undone {policy}");
            ensure!(state.had_held.since(since), "though it has never held the present text of {policy}");
            ensure!(state.excused.since(since), "though the hub shows that it has lost {policy}");
            self.covered.insert(LOSS_EXCUSED);
        }
        Ok(())
    }

    /// The sites that it enforced must still hold their policies, and the others must have held the present text.
    fn check_success(&mut self, world: &World, attempt: &CheckedAttempt, cgu: &Cgu, since: TimeDelta) -> CheckResult {
        let name = &cgu.metadata.name;
        for site in attempt.complete.difference(&attempt.inherited) {
            if attempt.started.contains_key(site) {
                self.check_holds(attempt, cgu, site, since)
                    .map_err(|why| format!("5: {name} succeeds with {site}, {why}"))?;
            }
            for policy in policies(cgu) {
                let state = &self.states[&(site.clone(), policy.clone())];
                let is_shown = state.had_held.since(since) || state.unbound.since(attempt.began_at);
                ensure!(is_shown, "5: {name} succeeds, though {site} has never held the present text of {policy}");
                self.covered.extend((state.edited_at > Some(attempt.began_at)).then_some(SUCCESS_AFTER_EDIT));
                self.covered.extend((!world.is_online(site)).then_some(SUCCESS_OFFLINE));
            }
        }
        Ok(())
    }

    fn note_completion(&mut self, attempt: &CheckedAttempt, cgu: &Cgu, site: &Name) {
        let Some(started) = attempt.started.get(site) else { return };
        for pair in policies(cgu).map(|policy| (site.clone(), policy.clone())) {
            self.covered.extend((self.states[&pair].edited_at > Some(*started)).then_some(EDITED_IN_FLIGHT));
            self.covered.extend(attempt.undone.contains(&pair).then_some(UNDONE));
        }
    }
}

/// The canaries that go before a site, and that the rollout has a result for or has planned.
fn canaries_before<'c>(cgu: &'c Cgu, site: &Name) -> impl Iterator<Item = &'c Name> {
    let batches = cgu.status.tranche.start.as_ref().map_or(0, |start| start.canaries as usize);
    let planned = cgu.status.remediation_plan.iter().take(batches).flatten().collect_vec();
    let listed = if planned.contains(&site) { &[][..] } else { &cgu.spec.remediation_strategy.canaries };
    listed.iter().filter(move |canary| planned.contains(canary) || result(cgu, canary) == Some("complete"))
}

/// Checks that the hub has not shown a canary that was upgraded as non-compliant or unavailable all this time.
fn check_canaries_are_sound(history: &History, cgu: &Cgu, site: &Name, since: TimeDelta) -> CheckResult {
    let subjects = policies(cgu).map(Name::as_str).chain([AVAILABLE]);
    let upgraded = canaries_before(cgu, site).filter(|canary| planned(cgu).contains(canary));
    let broken = upgraded.cartesian_product(subjects).find(|(canary, subject)| history.owes(canary, subject, since));
    ensure!(broken.is_none(), "3: {} started {site}, though a canary is broken: {broken:?}", cgu.metadata.name);
    Ok(())
}

/// The policies that a rollout took on at its start. A later edit of its spec does not add to them.
fn policies(cgu: &Cgu) -> impl Iterator<Item = &Name> + Clone {
    let status = &cgu.status;
    let rolled_out = status.managed_policies_for_upgrade.iter().map(|policy| &policy.name);
    rolled_out.chain(&status.managed_policies_compliant_before_upgrade)
}
