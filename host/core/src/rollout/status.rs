//! The CGU's status, as a mapping of the state, and what users are told through it.
//!
//! The layout is TALM's, with our additions under `status.tranche`. A release must read what every earlier one stored.

mod causes;
pub mod codec;
pub mod events;
pub mod jobs;
pub mod publish;
mod results;
pub mod sites;
pub mod size;
