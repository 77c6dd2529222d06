//! What the author of a plugin does with it.
//!
//! [`scaffold`] makes its folder and [`build`] its component. A [`Runner`] runs a [`Case`] on that in the production
//! sandbox, which gives its [`transcript`], and [`Golden`] holds that against what is expected. A call that a hub
//! recorded can take the place of a case.

mod build;
mod case;
mod golden;
pub mod registry;
mod runner;
mod scaffold;

pub use build::{BuildError, COMPONENT_FILE, Language, build};
pub use case::{Case, parse_outcome, parse_point};
pub use golden::{Asked, Golden, GoldenError, diff};
pub use runner::{CaseResult, CaseUsage, RunError, Runner};
pub use scaffold::{ScaffoldError, scaffold};
pub use tranche_record::transcript;

/// A value as YAML, with each string on one line so that diffs stay short.
pub fn yaml(value: &impl serde::Serialize) -> String {
    let options = serde_saphyr::ser_options! { prefer_block_scalars: false };
    serde_saphyr::to_string_with_options(value, options).expect("what JSON can hold, YAML can")
}
