//! One site: what it does about the policies that the hub enforces on it.

use std::{collections::BTreeMap, ops::RangeInclusive};

use chrono::TimeDelta;
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};
use tranche_api::{Key, Name};

use super::{
    Behaviour, Job,
    agenda::{Agenda, Chore, Due},
};

/// A managed cluster, far from the hub.
pub struct Site {
    name: Name,
    behaviour: Behaviour,
    seed: u64,
    tasks: BTreeMap<Key, Task>,
}

/// Where a site is with one policy.
struct Task {
    complies: bool,
    /// What the hub last heard of that.
    reported: bool,
    /// When the change that is under way is done.
    done_at: Option<TimeDelta>,
}

impl Site {
    pub fn new(name: Name, behaviour: Behaviour, seed: u64, agenda: &mut Agenda) -> Site {
        for time in behaviour.offline.iter().flat_map(|outage| [outage.start, outage.end]) {
            agenda.at(time, Due::Chore(Chore::Connection(name.clone())));
        }
        Site { name, behaviour, seed, tasks: BTreeMap::new() }
    }

    pub fn is_online(&self, now: TimeDelta) -> bool {
        !self.behaviour.offline.iter().any(|outage| outage.contains(&now))
    }

    /// Whether enforcing a policy, or applying a template's work, ever takes effect.
    pub fn can_meet(&self, step: &Key) -> bool {
        !self.behaviour.never.contains(&step.name)
    }

    /// Whether its Lifecycle Agent gives up the stage that a template asks for.
    pub fn fails_stage(&self, template: &Key) -> bool {
        self.behaviour.failed_stages.contains(&template.name)
    }

    /// Whether the hub last heard that it complies.
    pub fn reported(&mut self, policy: &Key) -> bool {
        self.task(policy).reported
    }

    /// Makes it comply or not, without any enforcement.
    pub fn drift(&mut self, policy: &Key, complies: bool) {
        self.task(policy).complies = complies;
    }

    /// Brings it up to now, given whether the hub enforces the policy. Returns any news of its compliance.
    pub fn sync(&mut self, policy: &Key, enforced: bool, agenda: &mut Agenda) -> Option<bool> {
        let now = agenda.now();
        let online = self.is_online(now);
        let works = enforced && self.can_meet(policy);
        let gives_up = !enforced && !self.behaviour.finishes_after_withdrawal;
        let (takes, finish) = (self.takes(policy), Chore::Finish(self.name.clone(), policy.clone()));

        let task = self.task(policy);
        task.complies |= task.done_at.take_if(|done_at| *done_at <= now).is_some();
        if !online {
            return None;
        }
        if gives_up {
            task.done_at = None;
        } else if works && !task.complies && task.done_at.is_none() {
            task.done_at = Some(agenda.after(takes, Due::Chore(finish)));
        }
        let heard = std::mem::replace(&mut task.reported, task.complies);
        (heard != task.complies).then_some(task.complies)
    }

    fn task(&mut self, policy: &Key) -> &mut Task {
        let complies = self.behaviour.compliant.contains(&policy.name);
        self.tasks.entry(policy.clone()).or_insert(Task { complies, reported: complies, done_at: None })
    }

    /// How long a job runs, and whether it then fails.
    pub fn job(&self, job: Job) -> (TimeDelta, bool) {
        let (behaviour, name) = match job {
            Job::PreCaching => (&self.behaviour.pre_caching, "preCaching"),
            Job::Backup => (&self.behaviour.backup, "backup"),
        };
        (self.draw(&behaviour.takes, name), behaviour.fails)
    }

    pub fn takes(&self, policy: &Key) -> TimeDelta {
        self.draw(self.behaviour.policy_takes.get(&policy.name).unwrap_or(&self.behaviour.takes), &policy.name)
    }

    /// Drawn from the names, so that a site takes the same time in whatever order a rollout comes to it.
    fn draw(&self, range: &RangeInclusive<TimeDelta>, task: &str) -> TimeDelta {
        let (least, most) = (range.start().num_seconds(), range.end().num_seconds());
        let names = self.name.bytes().chain([b'/']).chain(task.bytes());
        let seed = names.fold(self.seed, |seed, byte| (seed ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3));
        TimeDelta::seconds(Xoshiro256PlusPlus::seed_from_u64(seed).random_range(least..=most.max(least)))
    }
}
