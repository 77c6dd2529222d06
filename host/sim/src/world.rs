//! The real engine and real plugins against an in-memory hub and its fleet, on virtual time.

mod faults;
mod happening;
mod setup;

use std::sync::Arc;

use chrono::TimeDelta;
use serde_json::Value;
use tranche_api::{Key, Kind, cgu::Cgu};

pub use faults::{Fault, Faults};
pub use happening::{Happening, What};
pub use setup::{Behaviour, Binding, Edit, Policies, Setup};

/// Why a world cannot be made or played.
#[derive(Debug, thiserror::Error)]
pub enum WorldError {
    /// The API server would not take one of the setup's objects.
    #[error("the API server would refuse {kind} {key}: {message}")]
    Refused {
        /// Its place in [`Setup::objects`].
        index: usize,
        /// Its kind.
        kind: Kind,
        /// Its namespace and name.
        key: Key,
        /// Why.
        message: String,
    },
    /// The engine keeps working without letting time pass.
    #[error("the engine is going round in circles {} s after the start: {last}", at.num_seconds())]
    Livelock {
        /// The time since zero.
        at: TimeDelta,
        /// The work that it last gave out.
        last: String,
    },
    /// The sandbox cannot be started.
    #[error("cannot start the plugin sandbox: {0}")]
    Sandbox(String),
}

/// Why a run returned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// Nothing more can happen.
    Quiet,
    /// The limit was reached.
    Limit,
}

/// Runs the plugins. Clones share what has been compiled.
#[derive(Clone)]
pub struct Plugins {}

impl Plugins {
    /// Starts a sandbox.
    pub fn new() -> Result<Plugins, WorldError> {
        todo!()
    }
}

/// A hub, its fleet and an engine. Its methods block, so call them outside any async runtime.
pub struct World {}

impl World {
    /// A world shortly before zero.
    pub fn new(_setup: Setup, _plugins: Plugins) -> Result<World, WorldError> {
        todo!()
    }

    /// Plays until nothing more can happen, or up to and including `limit`. It can be called again to play on.
    pub fn run(&mut self, _limit: TimeDelta) -> Result<Stop, WorldError> {
        todo!()
    }

    /// The time since zero.
    pub fn now(&self) -> TimeDelta {
        todo!()
    }

    /// All that has happened, in order.
    pub fn happenings(&self) -> &[Happening] {
        todo!()
    }

    /// Every ClusterGroupUpgrade that the hub has held, as it is now or as it was when it went.
    pub fn cgus(&self) -> &std::collections::BTreeMap<Key, Arc<Cgu>> {
        todo!()
    }

    /// An object as the hub stores it.
    pub fn get(&self, _kind: Kind, _key: &Key) -> Option<&Value> {
        todo!()
    }
}
