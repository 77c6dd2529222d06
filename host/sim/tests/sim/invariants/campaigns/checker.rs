//! Holds a campaign to its promises, by what its sites really are. It also plays an operator who resumes every hold.

use std::collections::{BTreeMap, BTreeSet};

use chrono::TimeDelta;
use tranche_api::{
    Name,
    campaign::{CampaignStatus, HubState, RingPhase},
    condition::Truth,
    labels,
    steering::Verb,
    version::{self, Version},
};
use tranche_core::campaign_steering::is_upgrading_step;
use tranche_sim::world::{Action, Answer, CampaignEvent, LinkedHubs, World};

use super::case::{Case, RINGS, UNREST};
use crate::{
    campaigns::setup::*,
    invariants::check::{CheckResult, ensure},
    support::*,
};

/// How long a word or a label may take to count, among faults: a site that was admitted before is enforced after a crash.
const GRACE: TimeDelta = TimeDelta::seconds(90);

const STARTS_CUT_OFF: &str = "a site starts on a hub that is cut off";
const TRIED_AGAIN: &str = "a site is tried again";

/// What the cases must come across between them.
pub const SITUATIONS: &[&str] = &[
    "Completed",
    "ClustersLeftBehind",
    "Cancelled",
    "Paused",
    "Soaking",
    "WaitingForApproval",
    "WaitingForRetries",
    "WaitingForGrant",
    "RingFailing",
    "RingEmpty",
    "Silent",
    STARTS_CUT_OFF,
    TRIED_AGAIN,
];

pub struct CampaignChecker<'a> {
    case: &'a Case,
    pub covered: BTreeSet<String>,
    /// How much of each world's trace has been checked.
    seen: Vec<usize>,
    /// The rollouts that each site has started in, each with its ring and its hop.
    turns: BTreeMap<Name, Vec<(Key, Name, Version)>>,
    /// The sites that are being upgraded and have no result, each with its ring.
    in_flight: BTreeMap<Name, Name>,
    /// When each site came to have the last version, if it did not have it from the first.
    upgraded_at: BTreeMap<Name, TimeDelta>,
    /// When each site last joined, left or was relabelled.
    changed_at: BTreeMap<Name, TimeDelta>,
    /// Since when each verb that stops sites has stood.
    stops: BTreeMap<Verb, TimeDelta>,
    approvals: usize,
    /// When the operator next looks at the holds.
    next_look: TimeDelta,
}

fn status(hubs: &LinkedHubs) -> Option<&CampaignStatus> {
    hubs.top().campaign(&campaign_key()).map(|campaign| &campaign.status)
}

fn goal() -> Version {
    version::parse(V18).unwrap()
}

/// Every site that a hub has now, with the version that it really has.
fn fleet(hubs: &LinkedHubs) -> impl Iterator<Item = (&str, &Version)> {
    hubs.worlds().iter().flat_map(|world| {
        let names = world.list(Kind::ManagedCluster).filter_map(|it| it["metadata"]["name"].as_str());
        names.filter_map(|name| Some((name, world.version(name)?)))
    })
}

impl CampaignChecker<'_> {
    pub fn new(case: &Case) -> CampaignChecker<'_> {
        let (covered, seen, turns, in_flight, upgraded_at, changed_at, stops, approvals, next_look) =
            Default::default();
        CampaignChecker { case, covered, seen, turns, in_flight, upgraded_at, changed_at, stops, approvals, next_look }
    }

    pub fn check_step(&mut self, hubs: &mut LinkedHubs) -> CheckResult {
        self.seen.resize(hubs.worlds().len(), 0);
        for (place, world) in hubs.worlds().iter().enumerate() {
            let seen = std::mem::replace(&mut self.seen[place], world.trace().len());
            world.trace()[seen..].iter().try_for_each(|entry| self.check(hubs, place, &entry.what))?;
        }
        self.resume_holds(hubs);
        Ok(())
    }

    /// Once the unrest is over, the operator lifts whatever still stands. Until then a hold is left to show what it does.
    fn resume_holds(&mut self, hubs: &mut LinkedHubs) {
        let is_stopped = status(hubs).is_some_and(|it| it.hold.is_some() && it.completed_at.is_none());
        if is_stopped && hubs.now() >= self.next_look {
            self.next_look = hubs.now().max(TimeDelta::minutes(UNREST / 2)) + TimeDelta::minutes(20);
            hubs.top_mut().schedule(self.next_look, tell(Say::Resume));
        }
    }

    fn check(&mut self, hubs: &LinkedHubs, place: usize, what: &TraceEvent) -> CheckResult {
        let (world, now) = (&hubs.worlds()[place], hubs.now());
        match what {
            TraceEvent::Version { cluster, from, to } => {
                ensure!(to > from && to.minor <= from.minor + 1, "hops: {cluster} went from {from} to {to}");
                self.upgraded_at.extend((*to == goal()).then(|| (cluster.clone(), now)));
            }
            TraceEvent::Enforced { cgu, cluster, .. } => self.check_start(hubs, place, cgu, cluster)?,
            TraceEvent::Result { cgu, result }
                if self.turns.get(&result.name).and_then(|all| all.last()).is_some_and(|it| it.0 == *cgu) =>
            {
                self.in_flight.remove(&result.name);
            }
            TraceEvent::Edited { kind, key, .. } if kind == "ManagedCluster" => {
                _ = self.changed_at.insert(key.name.clone(), now)
            }
            TraceEvent::Steered { command, answer: Answer::Written }
                if !matches!(command.action, Action::Rollout(..)) =>
            {
                match command.verb() {
                    verb @ (Verb::Pause | Verb::Freeze | Verb::Cancel) => _ = self.stops.entry(verb).or_insert(now),
                    Verb::Resume => _ = self.stops.remove(&Verb::Pause),
                    Verb::Unfreeze => _ = self.stops.remove(&Verb::Freeze),
                    Verb::Retry => _ = self.stops.remove(&Verb::Cancel),
                    Verb::Approve => self.approvals += 1,
                    Verb::Skip => {}
                }
            }
            TraceEvent::Campaign { news: CampaignEvent::Ring(ring, RingPhase::Passed), .. } if place == 0 => {
                self.check_promotion(hubs, ring)?
            }
            TraceEvent::Campaign { news: CampaignEvent::Hub(_, HubState::Silent), .. } => {
                _ = self.covered.insert("Silent".into())
            }
            TraceEvent::Campaign { news: CampaignEvent::Condition(condition), .. } => {
                self.covered.insert(condition.reason.to_string());
                if place == 0 && condition.type_ == "Succeeded" && condition.reason != "Cancelled" {
                    self.check_ending(hubs, condition.status == Truth::True)?;
                }
            }
            TraceEvent::Condition { condition, .. } => {
                ensure!(condition.reason != "InvariantBroken", "a rollout was halted: {}", condition.message);
            }
            TraceEvent::Fault(fault) => _ = self.covered.insert(format!("{fault:?}")),
            _ => {}
        }
        self.in_flight.retain(|site, _| {
            place != hub_of(hubs, site) || world.get(Kind::ManagedCluster, &Key::global(site.clone())).is_some()
        });
        Ok(())
    }

    fn check_start(&mut self, hubs: &LinkedHubs, place: usize, cgu: &Key, site: &Name) -> CheckResult {
        let (world, now) = (&hubs.worlds()[place], hubs.now());
        let rollout = &world.cgus()[cgu];
        let (ring, hop) = (
            rollout.metadata.labels[labels::RING].clone(),
            version::parse(&rollout.metadata.labels[labels::HOP]).unwrap(),
        );
        let earlier = self.turns.get(site).cloned().unwrap_or_default();
        self.check_last_word(hubs, place, site)?;
        // The other steps of an image-based plan upgrade nothing.
        if !is_upgrading_step(rollout) || earlier.iter().any(|(other, ..)| other == cgu) {
            return Ok(());
        }
        let Some(real) = world.version(site) else { return Ok(()) };
        ensure!(*real <= hop && hop.minor <= real.minor + 1, "hops: {site} has {real}, and starts the hop to {hop}");
        let is_image_based = !rollout.spec.manifest_work_templates.is_empty();
        ensure!(*real < hop || !is_image_based, "hops: {site} is upgraded to {hop} twice");
        self.covered.extend(earlier.iter().any(|(.., other)| *other == hop).then(|| TRIED_AGAIN.into()));

        let mut before = status(hubs).into_iter().flat_map(|it| &it.rings).take_while(|it| it.name != ring);
        ensure!(before.all(|it| it.passed_at.is_some()), "rings: {site} starts before ring {ring} is due");
        let is_in_lab = world
            .get(Kind::ManagedCluster, &Key::global(site.clone()))
            .map(|it| it["metadata"]["labels"]["lab"] == "true");
        let is_relabelled =
            self.changed_at.contains_key(site) && !earlier.is_empty() || self.has_just_changed(site, now);
        ensure!(
            is_relabelled || is_in_lab.is_none_or(|it| it == (ring == RINGS[0])),
            "rings: {site} starts in ring {ring}"
        );
        ensure!(self.in_flight.insert(site.clone(), ring.clone()).is_none(), "1: {site} is in flight in two rollouts");
        let at_once = self.in_flight.values().filter(|other| **other == ring).count();
        ensure!(at_once <= self.case.max_concurrency as usize, "1: ring {ring} has {:?} in flight", self.in_flight);
        self.turns.entry(site.clone()).or_default().push((cgu.clone(), ring, hop));
        Ok(())
    }

    fn has_just_changed(&self, site: &str, now: TimeDelta) -> bool {
        self.changed_at.get(site).is_some_and(|at| now - *at < GRACE)
    }

    /// No site starts against a command that has had time to reach its hub, nor past that hub's grant.
    fn check_last_word(&mut self, hubs: &LinkedHubs, place: usize, site: &Name) -> CheckResult {
        let (world, now) = (&hubs.worlds()[place], hubs.now());
        let link = hubs.hubs().find(|(_, other)| std::ptr::eq(*other, world)).map(|(name, _)| name);
        let was_cut_off = link.is_some_and(|hub| self.case.was_cut_off(hub, now - GRACE..now));
        self.covered.extend(was_cut_off.then(|| STARTS_CUT_OFF.into()));
        let standing = self.stops.iter().find(|(_, since)| now - **since > GRACE && !was_cut_off);
        ensure!(standing.is_none(), "9: {site} starts against {standing:?}");
        let until = grant_end(world);
        ensure!(until.is_none_or(|until| now - until < GRACE), "9: {site} starts though the grant ended at {until:?}");
        Ok(())
    }

    /// A ring passes only if enough of its sites have really had the last version for the whole soak.
    fn check_promotion(&mut self, hubs: &LinkedHubs, name: &Name) -> CheckResult {
        let (now, rings) = (hubs.now(), &status(hubs).unwrap().rings);
        let place = rings.iter().position(|ring| ring.name == *name).unwrap();
        let ring = &rings[place];
        let is_of_ring =
            |site: &Name| self.turns.get(site).is_some_and(|all| all.iter().any(|(_, other, _)| other == name));
        let has_soaked = |at: &TimeDelta| now - *at >= TimeDelta::minutes(self.case.soak) - TimeDelta::seconds(1);
        let soaked = self.upgraded_at.iter().filter(|(site, at)| is_of_ring(site) && has_soaked(at)).count();
        let had_it =
            fleet(hubs).filter(|(site, version)| **version == goal() && !self.upgraded_at.contains_key(*site)).count();
        let needed = ((ring.counts.total - ring.accepted_failures) * self.case.threshold).div_ceil(100) as usize;
        ensure!(
            soaked + had_it >= needed,
            "promotion: ring {name} passes with {soaked} sites, where it needs {needed}"
        );
        ensure!(ring.counts.total > 0 || ring.accepted_empty, "promotion: ring {name} passes with no site");
        ensure!(!self.case.needs_approval || self.approvals > place, "promotion: ring {name} passes with no approval");
        Ok(())
    }

    /// At the end every site is counted, and each that lacks the version is counted as left behind.
    fn check_ending(&self, hubs: &LinkedHubs, has_succeeded: bool) -> CheckResult {
        let (now, counts) = (hubs.now(), status(hubs).unwrap().counts);
        let (changing, settled): (Vec<_>, Vec<_>) = fleet(hubs).partition(|(site, _)| self.has_just_changed(site, now));
        let behind: Vec<_> = settled.iter().filter(|(_, version)| **version < goal()).collect();
        ensure!(!has_succeeded || behind.is_empty(), "5: it succeeded, and these are behind: {behind:?}");
        let listed = counts.stragglers + counts.unfit + counts.skipped;
        ensure!(behind.len() <= listed as usize, "lost: {behind:?} are behind, and it counts {counts:?}");
        let all = (counts.succeeded + counts.ahead + listed) as usize;
        let just_left = self.changed_at.values().filter(|at| now - **at < GRACE).count();
        ensure!(
            (settled.len()..=settled.len() + changing.len() + just_left).contains(&all),
            "lost: it counts {counts:?} of {settled:?}"
        );
        Ok(())
    }

    pub fn check_end(&self, hubs: &LinkedHubs) -> CheckResult {
        let last = status(hubs).and_then(|status| status.conditions.last());
        ensure!(last.is_some_and(|it| it.type_ == "Succeeded"), "liveness: the campaign never ends: {last:?}");
        ensure!(self.in_flight.is_empty(), "liveness: {:?} never end", self.in_flight);
        Ok(())
    }
}

/// The place of a site's hub among the worlds. Its name is `h<hub>-<number>`.
fn hub_of(hubs: &LinkedHubs, site: &str) -> usize {
    site[1..2].parse::<usize>().unwrap() + usize::from(hubs.worlds().len() > 1)
}

/// When the grant ends that a hub has now.
fn grant_end(world: &World) -> Option<TimeDelta> {
    Some(world.campaign(&cgu_key("go-hub"))?.spec.grant.as_ref()?.until - moment("0:00"))
}
