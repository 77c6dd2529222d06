//! The reconciler of a ClusterGroupUpgrade: [`reconcile`] takes an [`Input`] and returns an [`Output`].
//!
//! It sees two states: the one that the hub stores, and a draft that may be ahead of it. It decides on the draft, but
//! starts nothing that the stored state does not admit. So a process that is killed at any moment loses only work that
//! it can do again.
//!
//! Start with `reconciler`, which calls the passes in order, and with `state`, which has the state machines. A module
//! imports only from its own group below and from the groups before it.

// The model.
mod io;
mod messages;
mod reason;
mod spec;
mod state;
mod status;
mod timers;

// What the passes share.
mod contents;
mod context;
mod dirty;
mod downgrades;
mod downtime;
mod holds;
mod objects;
mod plugins;
mod replanning;
mod results;
mod steps;

// The passes.
mod adoption;
mod audit;
mod edits;
mod enforcement;
mod finalization;
mod planning;
mod preparation;
mod progress;
mod requests;
mod restore;
mod retry;
mod scheduling;

// Their order.
mod reconciler;

pub use io::{ChainEntry, HubChanges, Input, Output, Priority, Put, StandingQueries, Unkept, Write};
pub(crate) use messages::{RESTORED, UNREADABLE, stage_failure};
pub use objects::owned::{label_value, owner};
pub(crate) use planning::blocking::{BlockerEnding, blocker_ending, is_held_by, is_partial};
pub use plugins::{
    earlier::earlier,
    kept::{kept, rollout_state},
    start_labels::{LabelGroup, by_start_label},
};
pub use reconciler::{Draft, reconcile};
pub(crate) use requests::{ASKS_APPROVAL, awaited_stages};
pub(crate) use retry::earlier_failure;
pub use retry::{NO_RETRY, is_plan_step};
pub(crate) use spec::FailureBudget;
pub use spec::slides;
pub(crate) use spec::start_problems;
pub(crate) use state::conditions::{SELECTED, SPEC_VALID, VALIDATED};
pub use state::{
    State, Urgency,
    activity::ActivitySnapshot,
    causes::Observation,
    cluster::SiteStatus,
    conditions::{PROGRESSING, SUCCEEDED, reporter},
    holds::HoldReason,
    plan::Plan,
};
pub(crate) use status::jobs::PRE_CACHED;
pub use status::{
    events::Event,
    sites::{Site, progress, sites},
};
pub use timers::Timing;
