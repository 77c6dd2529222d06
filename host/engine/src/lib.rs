//! The one driver of Tranche's core, under both the controller and the simulator.
//!
//! It does no I/O and reads no clock: [`Engine::handle`] takes in what happened, and [`Engine::poll`] gives out work.
//! Everything is level-triggered. An event only enqueues the reconciles that it concerns, and each reconcile replaces
//! all that the last one asked for, so nothing stale waits in a queue.
//!
//! Imports point down this list:
//!
//! 1. `engine` routes each input to its component, and each due task to its controller.
//! 2. The controllers: `rollout`, `plugin` and `generator`. None knows of another.
//! 3. `loader`, which loads the components that Plugins and rollouts name.
//! 4. `context`, which holds what controllers share: the `cache` of the hub, the work `queue` and its `subscriptions`,
//!    the request `client`, and the plugin `calls` in flight.
//! 5. `io`, the types that cross the engine's boundary.

mod backoff;
mod cache;
mod calls;
mod client;
mod config;
mod context;
mod engine;
mod generator;
mod io;
mod loader;
mod metrics;
mod patch;
mod plugin;
mod queue;
mod rollout;
mod subscriptions;

pub use calls::question;
pub use config::Config;
pub use engine::Engine;
pub use io::{Input, Request, RequestError, Save, Ticket, Verb, Work};
pub use metrics::{CallFailures, Causes, ClusterCounts, RolloutCounts};
