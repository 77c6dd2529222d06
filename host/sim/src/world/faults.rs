//! What can go wrong between the engine and the hub.

use std::collections::BTreeMap;

use chrono::TimeDelta;
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};

use super::{Hub, TraceEvent};

/// The faults of a run. The default is none: requests and hooks then take no time.
#[derive(Clone, Debug, Default)]
pub struct Faults {
    /// The chance of each fault, from 0 to 1, every time that it could occur.
    pub chances: BTreeMap<Fault, f64>,
    /// The longest that a slow request, hook or watch is held up, that a crashed engine stays down, and that a list
    /// is behind.
    pub delay: TimeDelta,
    /// When the chances drop to 0.
    pub until: TimeDelta,
    /// A fault that is sure to hit the engine's write of this number, counted from 0.
    pub at_write: Option<(usize, Fault)>,
}

/// A kind of fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    /// A request, or its reply, is held up, and others overtake it.
    SlowRequest,
    /// A hook call is held up.
    SlowHook,
    /// A watch falls behind, so that its events are stale, and replies overtake them.
    WatchLag,
    /// A watch is resumed from just before its last event, and gives that again.
    RepeatedEvent,
    /// A watch loses a stretch of events. That ends in a new list, as after a 410.
    DroppedEvents,
    /// A new engine's list lacks the latest changes that others made, and the watch then catches up.
    StaleList,
    /// The engine dies as it is about to write.
    CrashBeforeWrite,
    /// The engine dies once a write has landed, without hearing of it.
    CrashAfterWrite,
    /// A write lands, but no reply comes.
    LostReply,
    /// A request gets a 409.
    Conflict,
    /// A request gets a 429 with `Retry-After`.
    Throttled,
    /// A request gets a 500.
    ServerError,
    /// A plugin's call crashes.
    PluginCrash,
}

impl Fault {
    /// Every kind.
    pub const ALL: [Fault; 13] = [
        Fault::SlowRequest,
        Fault::SlowHook,
        Fault::WatchLag,
        Fault::RepeatedEvent,
        Fault::DroppedEvents,
        Fault::StaleList,
        Fault::CrashBeforeWrite,
        Fault::CrashAfterWrite,
        Fault::LostReply,
        Fault::Conflict,
        Fault::Throttled,
        Fault::ServerError,
        Fault::PluginCrash,
    ];
}

/// Decides where faults occur, and records those that do.
pub(super) struct FaultInjector {
    faults: Faults,
    random: Xoshiro256PlusPlus,
    writes: usize,
}

impl FaultInjector {
    pub fn new(faults: Faults, seed: u64) -> FaultInjector {
        FaultInjector { faults, random: Xoshiro256PlusPlus::seed_from_u64(seed), writes: 0 }
    }

    pub fn may_inject(&self, fault: Fault) -> bool {
        self.faults.chances.contains_key(&fault)
    }

    pub fn injects(&mut self, hub: &mut Hub, fault: Fault) -> bool {
        let chance = self.faults.chances.get(&fault).filter(|_| hub.queue.now() < self.faults.until);
        let injects = chance.is_some_and(|chance| self.random.random::<f64>() < *chance);
        if injects {
            hub.record(TraceEvent::Fault(fault));
        }
        injects
    }

    /// The fault, if any, that a request meets at the API server.
    pub fn for_request(&mut self, hub: &mut Hub, is_write: bool) -> Option<Fault> {
        use Fault::*;
        if !is_write {
            return [Throttled, ServerError].into_iter().find(|fault| self.injects(hub, *fault));
        }
        self.writes += 1;
        if let Some((_, fault)) = self.faults.at_write.filter(|(number, _)| number + 1 == self.writes) {
            hub.record(TraceEvent::Fault(fault));
            return Some(fault);
        }
        let faults = [CrashBeforeWrite, CrashAfterWrite, LostReply, Conflict, Throttled, ServerError];
        faults.into_iter().find(|fault| self.injects(hub, *fault))
    }

    /// How long something is held up by this fault: not at all, unless it is injected.
    pub fn delay_by(&mut self, hub: &mut Hub, fault: Fault) -> TimeDelta {
        if self.injects(hub, fault) { self.delay() } else { TimeDelta::zero() }
    }

    pub fn delay(&mut self) -> TimeDelta {
        TimeDelta::milliseconds(self.random.random_range(0..=self.faults.delay.num_milliseconds().max(0)))
    }

    pub fn longest_delay(&self) -> TimeDelta {
        self.faults.delay
    }

    /// How many writes the engine has tried.
    pub fn writes(&self) -> usize {
        self.writes
    }
}
