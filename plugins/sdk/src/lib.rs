//! Write Tranche plugins in Rust.
//!
//! Implement [`Plugin`] and any of the hooks [`Validate`], [`Select`], [`Gate`], [`Action`], [`Report`] and
//! [`Inspect`], and name those in [`export!`]. A hook reads through [`context`], [`clusters`], [`results`], [`state`],
//! [`hub`] and [`spokes`], proposes through [`effects`], [`objects`], [`holds`] and [`events`], and reaches other
//! systems through [`http`]. These call the host, so keep the logic that you test natively apart from them.
//!
//! ```
//! use tranche_sdk::{Metadata, Plugin, Point, Result, Select, Selection, metadata};
//!
//! pub struct Backwards;
//!
//! impl Plugin for Backwards {
//!     fn metadata() -> Metadata {
//!         metadata!(Point::Select)
//!     }
//! }
//!
//! impl Select for Backwards {
//!     fn select(mut candidates: Vec<String>) -> Result<Selection> {
//!         candidates.reverse();
//!         Ok(candidates.into())
//!     }
//! }
//!
//! tranche_sdk::export!(Backwards: select);
//! ```

#[doc(hidden)]
pub mod bindings;
mod gate;
mod grants;
mod hooks;
mod host;
pub mod http;
pub mod hub;
mod inspect;
mod names;
pub mod objects;
mod plugin;
pub mod results;
pub mod spokes;

pub use gate::{Claim, Decision, Gate, Passage};
pub use grants::Grants;
pub use hooks::{Action, Condition, Problem, Reply, Report, Select, Selection, Subject, Validate, Verdict};
pub use host::{Allowance, Progress, Time, clusters, context, effects, events, holds, log, state};
pub use inspect::{Finding, Inspect, Inspection, Remedy};
pub use names::{Outcome, Point};
pub use plugin::{Metadata, Plugin};

/// Why a hook has no answer. Its text is shown in the rollout's status. Any error or string converts to it.
pub type Error = Box<dyn std::error::Error>;

/// What a hook returns.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Makes a type the crate's plugin, with the hooks that are listed, as in `export!(Mine: gate, action)`.
///
/// The hooks are `validate`, `select`, `gate`, `action`, `report` and `inspect`.
#[macro_export]
macro_rules! export {
    ($plugin:ident: $($hook:ident),+ $(,)?) => {
        // The exports' names are not legal in a native library, which is what `cargo test` and clippy build.
        #[cfg(target_family = "wasm")]
        const _: () = {
            $crate::bindings::base::export!($plugin with_types_in $crate::bindings::base);
            $($crate::bindings::$hook::export!($plugin with_types_in $crate::bindings::$hook);)+
        };
    };
}

/// The [`Metadata`] of a plugin that is called at these points, with its crate's name and version.
#[macro_export]
macro_rules! metadata {
    ($($point:expr),+ $(,)?) => {
        $crate::Metadata::new(env!("CARGO_PKG_NAME"), env!("CARGO_PKG_VERSION"), vec![$($point),+])
    };
}
