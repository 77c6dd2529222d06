//! The reconciler of a Campaign. It decides which clusters take which hop and when, makes rollouts for that, and reads
//! their results. It enforces nothing itself.
//!
//! A cluster's place follows from its version, its labels and those results, so one that joins, leaves or is relabelled
//! needs no case of its own. The campaign's rollouts ask [`crate::campaign_steering`] whether they may start a cluster.
//!
//! Start with `reconciler`. A module imports only from its own group below and from the groups before it.

// The model.
mod reason;
mod spec;

// Reading the hub.
mod coverage;
mod hops;
mod members;
mod rollouts;
mod standing;
mod survey;

// The passes.
mod context;
mod hubs;
mod limits;
mod promotion;
mod record;
mod requests;
mod running;
mod scheduling;

// Their order.
mod reconciler;

pub use promotion::soak_end;
pub use reason::CampaignHold;
pub use reconciler::{gathering_time, reconcile};
pub use rollouts::{CampaignRollout, Signals};
pub use spec::{COPY_SUFFIX, GUARD, check_spec};
pub use standing::Standing;
pub use survey::{Member, Survey};
