//! How rollouts behave: the real engine and plugins, played in the simulator's world.
#![allow(clippy::unwrap_used, reason = "the helpers of tests may panic, as the tests themselves may")]

mod actions;
mod alertmanager;
mod bad_input;
mod blocking;
mod breaches;
mod budgets;
mod census;
mod day0;
mod deletion;
mod endgame;
mod endings;
mod gates;
mod hooks;
mod ibgu;
mod invariants;
mod mishaps;
mod objects;
mod operators;
mod pause;
mod planning;
mod plugins;
mod policies;
mod preparation;
mod reporting;
mod restarts;
mod results;
mod retries;
mod silence_alarms;
mod sliding;
mod support;
mod timeouts;
mod upgrade_health;
mod webhook;
mod works;
mod world;
