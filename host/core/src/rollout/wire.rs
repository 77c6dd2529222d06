//! The one place that knows TALM's status layout and strings. Test suites and dashboards in the field match these
//! strings, misspellings and trailing spaces included.

mod conditions;
mod events;
mod messages;
mod preparation;
mod results;
mod status;

pub use conditions::reporter;
pub use events::Event;
