//! Virtual time, and what is due in it.

use std::collections::BTreeMap;

use chrono::TimeDelta;
use serde_json::Value;
use tranche_api::{Key, Kind, Name, plugin::GroupKind};
use tranche_engine::{Input, Request, Ticket};

use super::{Edit, jobs::Errand};

/// Something that will happen.
pub enum Due {
    /// The setup's object at this index is created.
    Manifest(usize, Kind, Value),
    /// A user or a site does something.
    Edit(Edit),
    /// An engine starts.
    Start,
    /// A watch that has lost events gets its 410, and its kind is listed again.
    Relist(Life, Kind),
    /// A request reaches the API server.
    Request(Life, Ticket, Request),
    /// A remedy's JSON patch reaches the API server.
    Remedy(Life, Ticket, GroupKind, Key, Value),
    /// A spoke's agent polls this view.
    View(Key),
    /// A spoke's agent looks at this ManifestWork.
    Work(Key),
    /// Pre-caching or a backup gets on.
    Errand(Errand),
    /// Something reaches the engine.
    Input(Life, Input),
    /// The propagator or a site gets to something.
    Chore(Chore),
}

/// Something that the propagator or a site will do.
pub enum Chore {
    /// Work out which policies are bound to this cluster.
    BindCluster(Name),
    /// Work out which clusters this policy is bound to.
    BindPolicy(Key),
    /// Give a root policy's children what has been edited.
    PassOn(Key),
    /// Count a binding more (1) or less (-1) that enforces a policy on a cluster.
    Switch(Name, Key, i32),
    /// Write the root policies' status.
    Publish,
    /// A site evaluates a policy, or finishes applying it.
    Sync(Name, Key),
    /// The hub notices that a site is offline, or is back.
    Connection(Name),
    /// A site that was cut off is back, whether or not the hub had noticed.
    Reconnect(Name),
}

/// One life of the engine. What was meant for an earlier one is lost.
pub type Life = u32;

/// The clock and the queue. What is due at the same time happens in the order that it was added.
pub struct Agenda {
    now: TimeDelta,
    /// By time, and by how many were added before.
    due: BTreeMap<(TimeDelta, u64), Box<Due>>,
    added: u64,
}

impl Agenda {
    pub fn starting_at(now: TimeDelta) -> Agenda {
        Agenda { now, due: BTreeMap::new(), added: 0 }
    }

    /// The time since zero.
    pub fn now(&self) -> TimeDelta {
        self.now
    }

    /// Adds something; a time in the past means now.
    pub fn at(&mut self, time: TimeDelta, due: Due) {
        self.added += 1;
        self.due.insert((time.max(self.now), self.added), Box::new(due));
    }

    /// Adds something, and returns when it is due.
    pub fn after(&mut self, delay: TimeDelta, due: Due) -> TimeDelta {
        let time = self.now.checked_add(&delay).unwrap_or(TimeDelta::MAX);
        self.at(time, due);
        time
    }

    /// Takes the next thing that is due now.
    pub fn pop(&mut self) -> Option<Due> {
        self.due.first_entry().filter(|first| first.key().0 <= self.now).map(|first| *first.remove())
    }

    /// When the next thing is due. The end of time does not count.
    pub fn next_time(&self) -> Option<TimeDelta> {
        self.due.keys().next().map(|(time, _)| *time).filter(|time| *time < TimeDelta::MAX)
    }

    pub fn advance_to(&mut self, time: TimeDelta) {
        self.now = self.now.max(time);
    }
}
