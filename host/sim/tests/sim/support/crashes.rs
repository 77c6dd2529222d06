//! Kills the engine at each of its writes in turn.

use itertools::Itertools;
use tranche_sim::world::Fault;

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
    for (write, fault) in
        (0..undisturbed.world.writes()).cartesian_product([Fault::CrashBeforeWrite, Fault::CrashAfterWrite])
    {
        let mut hub = hub.clone();
        hub.setup.faults.at_write = Some((write, fault));
        let run = hub.play();
        assert!(run.world.happenings().iter().any(|happening| happening.what == What::Fault(fault)));
        assert_eq!(timeless(outcome(&run)), timeless(outcome(&undisturbed)), "{fault:?} {write}");
    }
}

/// Drops the seconds, since a new engine may wait a few for the fleet to settle.
fn timeless(outcome: Vec<Vec<String>>) -> Vec<Vec<String>> {
    let minutes = |line: &String| line.split(':').map(|part| part.trim_start_matches(char::is_numeric)).join(":");
    outcome.iter().map(|lines| lines.iter().map(minutes).sorted().collect()).collect()
}
