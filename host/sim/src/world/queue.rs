//! The virtual clock, and the queue of all that is scheduled. Its order is the same in every run.

use std::collections::BTreeMap;

use chrono::TimeDelta;
use serde_json::Value;
use tranche_api::{Key, Kind, Name, plugin::GroupKind, version::Version};
use tranche_core::objects::ObjectVerb;
use tranche_engine::{Input, Request, Ticket};

use super::{Damage, Edit, jobs::JobTask};

/// Something that will happen.
pub enum Scheduled {
    /// The setup's object at this index is created.
    Manifest(usize, Kind, Value),
    /// A user or a site does something.
    Edit(Edit),
    /// An engine starts.
    Start,
    /// A watch that has lost events gets its 410, and its kind is listed again.
    Relist(ProcessId, Kind),
    /// A request reaches the API server.
    Request(ProcessId, Ticket, Request),
    /// A remedy's JSON patch reaches the API server.
    Remedy(ProcessId, Ticket, GroupKind, Key, Value),
    /// A request about a plugin's object reaches the API server.
    Object(ProcessId, Ticket, GroupKind, Key, ObjectVerb),
    /// A spoke's agent polls this view.
    View(Key),
    /// A spoke's agent looks at this ManifestWork.
    Work(Key),
    /// Pre-caching or a backup gets on.
    JobTask(JobTask),
    /// Something reaches the engine.
    Input(ProcessId, Input),
    /// The propagator or a site gets to something.
    PropagatorTask(PropagatorTask),
}

/// Something that the propagator or a site will do.
pub enum PropagatorTask {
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
    /// A site that has completed breaks.
    Break(Name, Damage),
    /// A site has come to have the second version in place of the first.
    Upgraded(Name, Box<[Version; 2]>),
    /// A site reports its version.
    ReportVersion(Name),
}

/// Counts the engine's restarts. What was meant for an earlier process is lost.
pub type ProcessId = u32;

/// The clock and the queue. What is due at the same time happens in the order that it was added.
pub struct EventQueue {
    now: TimeDelta,
    /// By time, and by how many were added before.
    due: BTreeMap<(TimeDelta, u64), Box<Scheduled>>,
    added: u64,
}

impl EventQueue {
    pub fn starting_at(now: TimeDelta) -> EventQueue {
        EventQueue { now, due: BTreeMap::new(), added: 0 }
    }

    /// The time since zero.
    pub fn now(&self) -> TimeDelta {
        self.now
    }

    /// Adds something; a time in the past means now.
    pub fn at(&mut self, time: TimeDelta, due: Scheduled) {
        self.added += 1;
        self.due.insert((time.max(self.now), self.added), Box::new(due));
    }

    /// Adds something, and returns when it is due.
    pub fn after(&mut self, delay: TimeDelta, due: Scheduled) -> TimeDelta {
        let time = self.now.checked_add(&delay).unwrap_or(TimeDelta::MAX);
        self.at(time, due);
        time
    }

    /// Takes the next thing that is due now.
    pub fn pop(&mut self) -> Option<Scheduled> {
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
