//! What a checker is, and how its checks fail. Each message begins with the number of the invariant in
//! `docs/architecture.md`, or else with the name of the promise.

use std::collections::BTreeSet;

use tranche_sim::world::{Step, World, WorldError};

pub type CheckResult = Result<(), String>;

macro_rules! ensure {
    ($holds:expr, $($message:tt)*) => {
        let holds: bool = $holds;
        if !holds {
            return Err(format!($($message)*));
        }
    };
}
pub(super) use ensure;

/// Plays the users of a case, and checks its run.
pub trait Checker {
    /// Plays the next thing.
    fn step(&mut self, world: &mut World) -> Result<Step, WorldError>;
    fn check_step(&mut self, world: &World, step: &Step) -> CheckResult;
    /// Checks a world in which nothing more can happen.
    fn check_end(&mut self, world: &World) -> CheckResult;
    /// The situations that the checks have come across.
    fn covered(&self) -> Vec<String>;
    /// What the checks have let pass.
    fn excuses(&self) -> BTreeSet<&'static str>;
}
