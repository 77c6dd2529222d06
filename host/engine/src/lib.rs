//! The one driver of Tranche's core.
#![allow(unused)]

mod io;

use chrono::TimeDelta;
use tranche_api::{Name, Time};

pub use io::{Input, Request, RequestError, Ticket, Verb, Work};

/// How an engine is set up.
#[derive(Clone, Debug)]
pub struct Config {
    /// The `reportingInstance` of its Events.
    pub instance: Name,
    /// How long clusters' labels and policy bindings must have been unchanged before a rollout starts.
    pub settle: TimeDelta,
    /// The longest that a rollout waits for that.
    pub settle_limit: TimeDelta,
    /// The least time between two steps of one rollout, for each of its clusters. Deadlines ignore it.
    pub pace: TimeDelta,
}

impl Default for Config {
    fn default() -> Self {
        Config {
            instance: "tranche".into(),
            settle: TimeDelta::seconds(3),
            settle_limit: TimeDelta::seconds(60),
            pace: TimeDelta::microseconds(20),
        }
    }
}

/// Turns what happens on a hub into work.
pub struct Engine {}

impl Engine {
    /// An engine that knows nothing yet.
    pub fn new(config: Config) -> Engine {
        Engine {}
    }

    /// Takes in something that happened. It only records; hand over all that is ready, then poll.
    pub fn handle(&mut self, now: Time, input: Input) {}

    /// Decides what is due and gives out all the work that may start now.
    pub fn poll(&mut self, now: Time) -> Vec<Work> {
        vec![]
    }

    /// When to poll again if nothing else happens.
    pub fn next_wake(&self) -> Option<Time> {
        None
    }
}
