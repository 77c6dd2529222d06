//! What an operator is told of a stored rollout, and what an operator's command would do.
//!
//! What is told can be read from the ClusterGroupUpgrade alone, so a saved copy serves as well as the hub's. [`Evidence`]
//! adds what else a command could read.

// Reading a rollout.
mod approval;
mod attempt;
mod contents;
mod diagnosis;
mod estimate;
mod evidence;
mod explain;
mod explain_campaign;
mod history;
mod overview;
mod refused;
mod remedy;
mod shared_labels;
mod site;
mod summary;

// Steering.
mod command;
mod decision;
mod dependants;
mod freeze;
mod gitops;
mod revocation;
mod selector;
mod steer;
mod steer_campaign;

pub use approval::{Approval, approvals};
pub use command::{Command, HubCommand, HubState, Requester};
pub use contents::Contents;
pub use decision::{Decision, NewRequest, Note};
pub use diagnosis::{Diagnosis, Finding, Group, Likeness};
pub use evidence::{Evidence, ManagedClusters};
pub use explain::{Cause, Explanation, NoSuchSite, details};
pub use explain_campaign::{CampaignSummary, CampaignTry, tries};
pub use gitops::{Reapplier, reapplier};
pub use history::{HistoryEntry, history};
pub use overview::{LabelGroup, Overview, Straggler, Tally, Undone, VersionCount, Work};
pub use refused::Refused;
pub use revocation::{LeftOpen, left_open};
pub use selector::{SelectorError, SiteSelector};
pub use shared_labels::{Shared, SharedVerdict, Slice};
pub use site::{every_site, is_open, is_setback, state, state_at, words};
pub use steer::{decide, decide_for_hub};
pub use steer_campaign::decide_for_campaign;
pub use summary::{BrokenSite, RolloutStatus, Summary, is_refusal, leading_condition, refusal};
