//! TALM's status layout and strings; the words of pre-caching and backup are in `preparation::words`. Test suites and
//! dashboards in the field match these strings, misspellings and trailing spaces included.

mod conditions;
mod events;
mod messages;
mod preparation;
mod results;
mod status;

pub use conditions::{PROGRESSING, SELECTED, SUCCEEDED, VALIDATED, reporter};
pub use events::Event;
pub(crate) use messages::RESTORED;
pub(crate) use preparation::SPEC_VALID;
