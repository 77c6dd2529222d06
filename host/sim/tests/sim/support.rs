//! A short way to set a hub up, and to read what came of it. Times are `minutes:seconds` since zero.

mod cluster_sets;
mod commands;
mod crashes;
mod hub;
mod manifests;
mod run;
mod script;

pub use cluster_sets::*;
pub use commands::*;
pub use crashes::*;
pub use hub::*;
pub use manifests::*;
pub use run::*;
pub use script::*;
pub use serde_json::{Value, json};
pub use tranche_api::{Key, Kind};
pub use tranche_sim::world::{Behaviour, Edit, Policies, TraceEvent};

/// A number from the environment, by which a long run differs from a quick one.
pub fn setting<T: std::str::FromStr>(name: &str, default: T) -> T {
    std::env::var(name).map_or(default, |text| text.parse().unwrap_or_else(|_| panic!("{name} must be a number")))
}

/// An empty list of lines.
pub const NOTHING: [&str; 0] = [];
/// The ending of a rollout that succeeds, after its time.
pub const COMPLETED: &str = "True Completed: All clusters are compliant with all the managed policies";
/// The ending of one that had nothing to do.
pub const ALREADY_COMPLIANT: &str =
    "True Completed: All clusters already compliant with the specified managed policies";
/// The ending of one that reached its overall timeout.
pub const TIMED_OUT: &str = "False TimedOut: Policy remediation took too long";
