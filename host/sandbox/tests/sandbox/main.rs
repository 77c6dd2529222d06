//! The sandbox, with real components.

#![allow(clippy::unwrap_used, reason = "helpers of tests fail by panicking")]

mod approval;
mod builtins;
mod children;
mod contract;
mod frozen;
mod fuzz;
mod limits;
mod loading;
mod memory;
mod neighbours;
mod reach;
mod rollout;
mod support;
mod teardown;
mod world;
