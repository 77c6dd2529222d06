//! What can go wrong between the engine and the hub.

use std::collections::BTreeMap;

use chrono::TimeDelta;

/// The faults of a run. The default is none: requests and hooks then take no time.
#[derive(Clone, Debug, Default)]
pub struct Faults {
    /// The chance of each fault, from 0 to 1, every time that it could strike.
    pub chances: BTreeMap<Fault, f64>,
    /// The longest that a slow request, hook or watch is held up, and that a crashed engine stays down.
    pub delay: TimeDelta,
    /// When the chances drop to 0.
    pub until: TimeDelta,
    /// A fault that is sure to strike the engine's write of this number, counted from 0.
    pub at_write: Option<(usize, Fault)>,
}

/// A kind of fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    /// A request, or its reply, is held up, and others overtake it.
    SlowRequest,
    /// A hook call is held up.
    SlowHook,
    /// A watch falls behind.
    WatchLag,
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
