//! Tranche's decisions, as pure functions of state and time.
//!
//! [`rollout::reconcile`] decides for a ClusterGroupUpgrade and [`plugin`] for a Plugin, both over a [`hub::Hub`].
//! [`campaign`], [`ibgu`] and [`day0`] make rollouts. Nothing here does I/O or reads a clock.

pub mod activity;
pub mod answers;
pub mod campaign;
pub mod campaign_steering;
mod compliance;
pub mod day0;
pub mod fleet;
pub mod generator;
pub mod grants;
pub mod graph;
pub mod hook;
pub mod hub;
pub mod ibgu;
pub mod inspection;
mod mask;
pub mod objects;
pub mod operator;
pub mod outside;
pub mod placements;
pub mod plugin;
pub mod rollout;
pub mod spokes;
pub mod steering;
pub mod text;
mod window;
