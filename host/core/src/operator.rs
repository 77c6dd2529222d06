//! What an operator is told of a stored rollout, and the edits that steer one.
//!
//! All of it is read from the ClusterGroupUpgrade alone, so a saved copy serves as well as the hub's.

mod approval;
mod edit;
mod estimate;
mod explain;
mod refused;
mod remedy;
mod site;
mod summary;

pub use approval::{Approval, approvals};
pub use edit::Edit;
pub use explain::{Cause, Explanation, NoSuchSite};
pub use refused::Refused;
pub use site::{is_open, is_setback, state, words};
pub use summary::{RolloutStatus, Summary, is_refusal, leading_condition, refusal};
