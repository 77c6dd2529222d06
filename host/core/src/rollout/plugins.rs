//! A rollout's side of its plugins: which it uses, and what their gates, actions and reports say.

pub mod actions;
pub mod chain;
pub mod gates;
pub mod reports;
