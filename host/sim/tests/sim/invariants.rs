//! Random rollouts with faults, with the invariants checked after every step.
//!
//! The cases are the same on every run. `TRANCHE_SIM_CASES=5000` plays more, and `TRANCHE_SIM_SEED=7` plays others.

mod builtins;
mod case;
mod dealings;
mod history;
mod oracle;
mod plugin;
mod status;
mod strategy;
mod watch;

use std::{cell::RefCell, collections::BTreeSet};

use chrono::TimeDelta;
use proptest::{
    strategy::Strategy,
    test_runner::{Config, RngSeed, TestCaseError, TestError, TestRunner},
};
use tranche_sim::world::{Fault, Step, Stop, World};

use crate::support::*;
use case::Case;
use oracle::Oracle;
use plugin::Journal;

const NO_PLACE: &str = "has no place free";
const NOT_AFTER: &str = "notAfter";
const LEFT_OPEN: &str = "Closing actions did not finish";

/// What the cases must come across between them, beside every fault, for the checks to mean something.
const SITUATIONS: &[&str] = &[
    "complete",
    "timedout",
    "removed",
    "refused",
    "failed",
    "WaitingForGate",
    "PluginFailed",
    NO_PLACE,
    LEFT_OPEN,
    "IncompleteBlockingCR",
    "NotEnabled",
    "All clusters are compliant with all the managed policies",
    "All clusters already compliant with the specified managed policies",
    "Policy remediation took too long",
    "Policy remediation took too long on canary clusters",
    "Policy remediation took too long on some clusters",
    "By hand",
    "All manifestworks rolled out successfully on all clusters",
    "Manifestwork rollout took too long",
    "Cancelled",
    NOT_AFTER,
    "a slot is refilled",
    "a site meets its own deadline",
    "a work follows another",
    "the overall budget keeps a site from starting",
    "a zone's budget keeps a site from starting",
    "a site starts while another zone is over budget",
    "a retry spares a site",
    "a retry takes up a site that has relapsed",
    "a retry calls a plugin's actions",
    "a retry succeeds",
    "a site starts on an approval",
    "AlreadyCompliant",
    "NotBound",
    "NeverStarted",
];

fn setting<T: std::str::FromStr>(name: &str, default: T) -> T {
    std::env::var(name).map_or(default, |text| text.parse().unwrap_or_else(|_| panic!("{name} must be a number")))
}

#[test]
fn random_rollouts_with_faults_keep_every_invariant() {
    let seen = play_cases(case::any_case(), setting("TRANCHE_SIM_CASES", 200));
    let wanted = Fault::ALL.iter().map(|fault| format!("{fault:?}")).chain(SITUATIONS.iter().map(|it| it.to_string()));
    assert_eq!(wanted.filter(|name| !seen.contains(name)).collect::<Vec<_>>(), NOTHING, "never came up");
}

#[test]
fn calm_sliding_windows_leave_no_slot_idle_and_end_early() {
    let seen = play_cases(case::any_calm_window(), setting("TRANCHE_SIM_CASES", 200) / 10);
    for situation in ["WaitingForGate", "a slot is refilled", "ClustersRelapsed"] {
        assert!(seen.contains(situation), "{situation} never came up");
    }
}

/// Returns the situations that came up.
fn play_cases(any: impl Strategy<Value = Case>, cases: u32) -> BTreeSet<String> {
    let config = Config {
        cases,
        rng_seed: RngSeed::Fixed(setting("TRANCHE_SIM_SEED", 0)),
        max_shrink_iters: 300,
        failure_persistence: None,
        ..Config::default()
    };
    let seen = RefCell::new(BTreeSet::new());
    let result = TestRunner::new(config).run(&any, |case| {
        let journal = Journal::default();
        let mut world = case.hub(&journal).world();
        let mut oracle = Oracle::new(&case, journal.clone(), &world);
        let verdict = play(&mut oracle, &mut world);
        seen.borrow_mut().extend(oracle.met());
        seen.borrow_mut().extend(world.happenings().iter().flat_map(|happening| situations(&happening.what)));
        verdict.map_err(|fault| {
            TestCaseError::fail(format!("at {}: {fault}\n{}", clock(world.now()), story(world, &journal)))
        })
    });
    if let Err(TestError::Fail(complaint, case)) = &result {
        panic!("{complaint}\n{case:?}");
    }
    result.unwrap();
    seen.into_inner()
}

fn play(oracle: &mut Oracle, world: &mut World) -> Result<(), String> {
    let mut approver = builtins::Approver::default();
    let mut play_out = |world: &mut World| loop {
        match world.step(LIMIT).map_err(|error| error.to_string())? {
            Step::Stopped(Stop::Quiet) => return oracle.check_end(world),
            Step::Stopped(Stop::Limit) => return Err("7: the engine never comes to rest".into()),
            step => {
                oracle.check_step(world, &step)?;
                if matches!(step, Step::Request(_)) {
                    approver.answer(world);
                }
            }
        }
    };
    play_out(world)?;

    let writes = world.writes();
    world.schedule(world.now().max(case::FAULTS_END), Edit::Restart(TimeDelta::minutes(1)));
    play_out(world)?;
    if world.writes() == writes { Ok(()) } else { Err("7: a new engine wrote to a settled hub".into()) }
}

fn situations(what: &What) -> Vec<String> {
    match what {
        What::Fault(fault) => vec![format!("{fault:?}")],
        What::Result { result, .. } => vec![result.state.to_string()],
        What::Condition { condition, .. } if condition.message.contains(NOT_AFTER) => vec![NOT_AFTER.into()],
        What::Condition { condition, .. } => vec![condition.reason.to_string(), condition.message.clone()],
        What::Waiting { text, .. } | What::Warning { text, .. } => {
            [NO_PLACE, LEFT_OPEN].into_iter().filter(|words| text.contains(words)).map(String::from).collect()
        }
        _ => vec![],
    }
}

fn story(world: World, journal: &Journal) -> String {
    let tell = |what: &What| {
        Some(match what {
            What::Event { .. }
            | What::PluginCondition { .. }
            | What::Fault(Fault::SlowRequest | Fault::SlowHook | Fault::WatchLag) => return None,
            What::Enforced { cgu, cluster, policy } => format!("{cgu} enforces {policy} on {cluster}"),
            What::Withdrawn { cgu, cluster, policy } => format!("{cgu} withdraws {policy} from {cluster}"),
            What::Compliance { cluster, policy, compliant } => format!("{cluster} complies with {policy}: {compliant}"),
            What::Condition { cgu, condition } => format!("{cgu} {}: {}", condition.type_, condition.message),
            What::Result { cgu, result } => format!("{cgu} records {} as {}", result.name, result.state),
            other => format!("{other:?}"),
        })
    };
    let journal = journal.lock().unwrap();
    let calls = journal.iter().map(|entry| format!("{} {entry:?}", clock(entry.at)));
    Run { world, calls: Calls::default() }.lines(tell).into_iter().chain(calls).collect::<Vec<_>>().join("\n")
}
