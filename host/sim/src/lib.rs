//! Tranche's engine on an in-memory hub and virtual time.
//!
//! [`simulate`] plays users' manifests ([`input`]) under a [`scenario`] in a [`world`], and gives a [`report`].
//! Plugins find a made-up [`outside`] there.

mod builder;
pub mod input;
pub mod lint;
pub mod outside;
pub mod plan;
pub mod report;
pub mod scenario;
pub mod text;
pub mod world;

use builder::SetupBuilder;
pub use builder::call_fixture::CallFixture;
use input::{Input, InputErrors};
use report::{Report, Runs};
use scenario::Scenario;
use world::{Plugins, Setup, WorldError};

/// Why a simulation gave no report.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The manifests or the scenario are at fault.
    #[error(transparent)]
    Input(#[from] InputErrors),
    /// The world could not be played.
    #[error(transparent)]
    World(#[from] WorldError),
}

/// What [`simulate`] makes its world from, for a caller that adds faults to it.
pub fn setup(input: &Input, scenario: &Scenario, plugins: &Plugins) -> Result<Setup, InputErrors> {
    Ok(SetupBuilder::new(input, scenario, plugins)?.setup)
}

/// Plays the input's rollouts until nothing more can happen. It blocks, so call it outside any async runtime.
pub fn simulate(input: &Input, scenario: &Scenario) -> Result<Report, Error> {
    simulate_with(input, scenario, Plugins::new()?)
}

/// The same, with plugins that may be compiled already.
pub fn simulate_with(input: &Input, scenario: &Scenario, plugins: Plugins) -> Result<Report, Error> {
    let mut builder = SetupBuilder::new(input, scenario, &plugins)?;
    if input.live.is_some() {
        builder.monitor_plugins();
    }
    let until = scenario.until.unwrap_or_else(|| builder.horizon());
    let (hubs, stop) = builder.take_hubs().play(plugins, until, |_| false).map_err(|error| builder.locate(error))?;
    Ok(Report::new(builder, &hubs, stop))
}

/// Plays the input with the scenario's seed and with those that follow it, `runs` in all.
pub fn simulate_runs(input: &Input, mut scenario: Scenario, runs: u64) -> Result<Runs, Error> {
    let (plugins, first) = (Plugins::new()?, scenario.seed.unwrap_or_default());
    Runs::new((0..runs).map(|run| {
        scenario.seed = Some(first.wrapping_add(run));
        simulate_with(input, &scenario, plugins.clone())
    }))
}

/// Plays the input as [`simulate`] does, and shows `look` the hub at 0:00 and at the end. In between it does so after
/// each stretch of time that `look` asks for, which must be positive.
pub fn observe(
    input: &Input,
    scenario: &Scenario,
    mut look: impl FnMut(&world::World) -> chrono::TimeDelta,
) -> Result<input::Remarks, Error> {
    let plugins = Plugins::new()?;
    let mut builder = SetupBuilder::new(input, scenario, &plugins)?;
    let (until, mut limit) = (builder.horizon(), chrono::TimeDelta::zero());
    let mut hubs = builder.take_hubs().start(plugins).map_err(|error| builder.locate(error))?;
    loop {
        let stop = hubs.run(limit).map_err(|error| builder.locate(error))?;
        let stretch = look(hubs.top());
        if stop == world::Stop::Quiet || limit >= until {
            return Ok(Report::new(builder, &hubs, stop).remarks);
        }
        limit = until.min(limit + stretch);
    }
}
