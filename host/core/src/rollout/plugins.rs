//! A rollout's side of its plugins: which it uses, and what their gates, actions and reports say.

pub mod actions;
pub mod chain;
pub mod earlier;
pub mod failures;
pub mod gates;
pub mod kept;
pub mod objects;
pub mod owed;
pub mod reports;
pub mod start_labels;
