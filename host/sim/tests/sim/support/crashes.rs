//! Kills the engine at each of its writes in turn.

use itertools::Itertools;
use tranche_sim::world::{Fault, World};

use super::*;

/// All that a user can see of a run, times included, but for Events, which are best effort.
fn outcome(run: &Run) -> Vec<Vec<String>> {
    let per_cgu = run.world.cgus().keys().flat_map(|Key { name, .. }| {
        [run.spans_of(name), run.history(name, "Succeeded"), run.results_of(name).into_iter().sorted().collect()]
    });
    per_cgu.chain([run.actions().into_iter().sorted().collect(), run.objects(), run.gone()]).collect()
}

pub fn assert_survives_a_crash_at_every_write(hub: Hub) {
    let undisturbed = hub.clone().play();
    assert!(!undisturbed.spans().is_empty());
    for crash in crashes(undisturbed.world.writes()) {
        let mut hub = hub.clone();
        hub.setup.faults.at_write = Some(crash);
        let run = hub.play();
        assert!(has_struck(&run.world, crash.1));
        assert_eq!(without_seconds(outcome(&run)), without_seconds(outcome(&undisturbed)), "{crash:?}");
    }
}

/// A crash before and after each of so many writes.
pub fn crashes(writes: usize) -> impl Iterator<Item = (usize, Fault)> {
    (0..writes).cartesian_product([Fault::CrashBeforeWrite, Fault::CrashAfterWrite])
}

pub fn has_struck(world: &World, fault: Fault) -> bool {
    world.trace().iter().any(|happening| happening.what == TraceEvent::Fault(fault))
}

/// Drops the seconds, since a new engine may wait a few for the fleet to settle.
fn without_seconds(outcome: Vec<Vec<String>>) -> Vec<Vec<String>> {
    let minutes = |line: &String| line.split(':').map(|part| part.trim_start_matches(char::is_numeric)).join(":");
    outcome.iter().map(|lines| lines.iter().map(minutes).sorted().collect()).collect()
}
