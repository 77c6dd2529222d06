//! Drives the reconcilers that make rollouts: ImageBasedGroupUpgrades and day 0.
//!
//! They work in rounds. A step gives a list of requests, and the next step follows once all have been answered, so
//! labelling a whole fleet takes two steps and not one for each cluster.

mod sending;

use std::collections::{BTreeMap, HashMap, VecDeque};

use tranche_api::{Key, Kind, Name, Time, object::Whole};
use tranche_core::{
    day0,
    hook::Read,
    hub::{Address, Topic},
    ibgu,
    upkeep::{Notice, Situation, Wants, Write},
};

pub(crate) use sending::Errand;

use crate::{Engine, agenda::Task};

/// Something that is kept as it should be.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Charge {
    Ibgu(Key),
    Day0(Name),
    Day0Namespace,
}

#[derive(Default)]
pub(crate) struct Upkeep {
    /// Only the charges that want or have said something.
    keepers: HashMap<Charge, Keeper>,
    /// Those that have requests waiting, which take turns.
    turns: VecDeque<Charge>,
    out: usize,
}

#[derive(Default)]
struct Keeper {
    /// The round's requests that have not been sent. One without a write is a read.
    waiting: VecDeque<(Address, Option<Write>)>,
    out: usize,
    has_turn: bool,
    /// Whether the round's first request has gone out. Until then a step may replace it.
    is_under_way: bool,
    busy_since: Option<Time>,
    read: BTreeMap<Address, Option<Whole>>,
    refusals: BTreeMap<Address, String>,
    told: Option<Notice>,
    logged: Option<String>,
}

impl Upkeep {
    pub fn rewind(&mut self, now: Time) {
        self.keepers.values_mut().for_each(|keeper| keeper.busy_since = keeper.busy_since.min(Some(now)));
    }
}

impl Engine {
    /// Wakes the charges that a change may give something to do, beside those that follow its topic.
    pub(crate) fn wake_charges(&mut self, now: Time, topic: &Topic) {
        let cluster = match topic {
            Topic::Object(Kind::ImageBasedGroupUpgrade, key) => return self.wake(now, Charge::Ibgu(key.clone())),
            Topic::Site(name) | Topic::Read(Read::Cluster(name)) => name,
            Topic::Cgu(key) if key.namespace == day0::NAMESPACE => &key.name,
            _ => return,
        };
        let charge = Charge::Day0(cluster.clone());
        let is_new = || day0::new_cluster(&self.cache.hub, cluster).is_some();
        if self.config.day0.is_some() && (self.upkeep.keepers.contains_key(&charge) || is_new()) {
            self.wake(now, charge);
        }
    }

    pub(crate) fn wake(&mut self, now: Time, charge: Charge) {
        self.agenda.set(Task::Upkeep(charge), now);
    }

    pub(crate) fn keep_up(&mut self, now: Time, charge: Charge) {
        let mut keeper = self.upkeep.keepers.remove(&charge).unwrap_or_default();
        if !keeper.is_under_way {
            let wants = self.decide(now, &charge, &mut keeper);
            self.begin_round(now, &charge, &mut keeper, wants);
        }
        if keeper.has_turn || keeper.busy_since.is_some() || keeper.told.is_some() || keeper.logged.is_some() {
            self.upkeep.keepers.insert(charge, keeper);
        }
    }

    fn decide(&self, now: Time, charge: &Charge, keeper: &mut Keeper) -> Wants {
        // An object of a watched kind may have changed since it was read.
        keeper.read.retain(|address, read| match (read, self.cache.version(address)) {
            (Some(read), Some(watched)) => read.version >= watched,
            _ => true,
        });
        let (hub, busy_since) = (&self.cache.hub, keeper.busy_since.unwrap_or(now));
        let at = Situation { now, busy_since, hub, read: &keeper.read, refusals: &keeper.refusals };
        match (charge, &self.config.day0) {
            (Charge::Ibgu(key), _) => hub.ibgus.get(key).map(|it| ibgu::step(at, it)).unwrap_or_default(),
            (Charge::Day0(cluster), Some(settings)) => day0::step(at, settings, cluster),
            (Charge::Day0Namespace, Some(_)) => day0::namespace(at),
            (_, None) => Wants::default(),
        }
    }

    fn begin_round(&mut self, now: Time, charge: &Charge, keeper: &mut Keeper, wants: Wants) {
        let Wants { writes, reads, missing, notice, remark, topics, wake, deadline } = wants;
        let task = Task::Upkeep(charge.clone());
        keeper.read.retain(|address, _| reads.contains(address));
        let unread =
            reads.into_iter().filter(|address| !keeper.read.contains_key(address) || missing.contains(address));
        let writes = writes.into_iter().map(|(address, write)| (address, Some(write)));
        keeper.waiting = unread.map(|address| (address, None)).chain(writes).collect();

        if keeper.waiting.is_empty() {
            // Nothing that was read is kept for longer than it is needed.
            keeper.read.clear();
            keeper.refusals.clear();
        }
        let is_busy = !keeper.waiting.is_empty() || wake.is_some();
        keeper.busy_since = is_busy.then(|| keeper.busy_since.unwrap_or(now));
        let mut wakes = Vec::from_iter(wake.into_iter().chain(deadline));
        keeper.waiting.retain(|(address, _)| {
            let retry_at = self.outbox.retry_at(address, sending::PRIORITY).filter(|time| *time > now);
            wakes.extend(retry_at);
            retry_at.is_none()
        });
        wakes.into_iter().min().into_iter().for_each(|time| self.agenda.set(task.clone(), time));
        if !keeper.waiting.is_empty() && !std::mem::replace(&mut keeper.has_turn, true) {
            self.upkeep.turns.push_back(charge.clone());
        }
        self.agenda.follow(task, topics);

        if let Some(notice) = notice.as_ref().filter(|notice| keeper.told.as_ref() != Some(notice)) {
            self.outbox.notify(now, notice.clone());
        }
        if let (Charge::Day0(cluster), Some(remark)) = (charge, &remark)
            && keeper.logged.as_ref() != Some(remark)
        {
            tracing::info!(%cluster, "{remark}");
        }
        (keeper.told, keeper.logged) = (notice, remark);
    }
}
