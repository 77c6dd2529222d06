//! Where the objects come from: a hub, a saved copy or a simulation.

mod cache;
mod live;
mod objects;
mod recording;

use chrono::Utc;
use serde::Serialize;
use serde_json::{Value, json};
use tranche_api::Time;

pub use live::Live;
pub use objects::Objects;
pub use recording::Recording;

use crate::{Effect, Order};

/// Where the objects come from.
pub enum Source {
    /// A hub that is being watched.
    Hub(Live),
    /// A saved copy.
    Saved {
        /// The file's name.
        name: String,
        /// What it holds.
        objects: Objects,
        /// The latest moment that it tells of.
        at: Time,
    },
    /// A simulation that has been played.
    Simulation(Recording),
}

/// A source at one moment.
#[derive(Default)]
pub(crate) struct Reading {
    pub objects: Objects,
    pub now: Time,
    /// Whether some kind has yet to be listed, so that a view would say what is not so.
    pub is_loading: bool,
    pub outage: Option<Outage>,
    /// What cannot be read, and why.
    pub gaps: Vec<String>,
}

/// A hub that does not answer.
#[derive(Clone, Serialize)]
pub(crate) struct Outage {
    pub since: Time,
    pub cause: String,
}

impl Source {
    /// A number that rises with every change.
    pub(crate) fn revision(&self) -> u64 {
        self.live().map_or(0, Live::revision)
    }

    /// Only a simulation can be read at another moment than its own.
    pub(crate) fn read(&self, at: Option<Time>) -> Reading {
        let (objects, now) = match self {
            Source::Hub(live) => return live.read(Utc::now()),
            Source::Saved { objects, at, .. } => (objects, *at),
            Source::Simulation(recording) => recording.at(at),
        };
        Reading { objects: objects.clone(), now, ..Reading::default() }
    }

    pub(crate) fn live(&self) -> Option<&Live> {
        if let Source::Hub(live) = self { Some(live) } else { None }
    }

    pub(crate) fn steer(&self, order: &Order) -> Result<Vec<Effect>, String> {
        self.live().ok_or("only a hub can be steered")?.steer.steer(order)
    }

    pub(crate) fn describe(&self) -> Value {
        match self {
            Source::Hub(live) => json!({ "kind": "hub", "user": live.user, "namespace": live.namespace }),
            Source::Saved { name, .. } => json!({ "kind": "saved", "name": name }),
            Source::Simulation(it) => json!({ "kind": "simulation", "start": it.start(), "end": it.end() }),
        }
    }
}
