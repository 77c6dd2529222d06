//! Plays a family of random cases, each drawn from a seed of its own.

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
    fmt::Debug,
    io::Write,
};

use itertools::Itertools;
use proptest::{
    strategy::Strategy,
    test_runner::{Config, RngSeed, TestCaseError, TestError, TestRunner},
};

use super::{check::CheckResult, recorder::Recorder};
use crate::support::{NOTHING, setting};

/// How many seeds the largest family plays unless it is told otherwise.
const QUICK: u64 = 200;
/// One in so many seeds is played twice, and must give the same trace.
const TWICE: u64 = 8;
/// The excuse of a seed in which some site need neither finish nor have any other outcome.
pub const UNCHECKED: &str = "a site unchecked";
/// A family fails if so many in a hundred of its seeds have that excuse.
const TOO_MANY_UNCHECKED: usize = 10;

/// A case that has been played.
pub trait Played {
    /// Whether its checks held, the situations that it came across, and what the checks let pass.
    fn outcome(&self) -> (CheckResult, BTreeSet<String>, BTreeSet<&'static str>);
    /// Checks that another run of the case went the same way.
    fn is_same_as(&self, other: &Self) -> CheckResult;
    fn timeline(&self) -> String;
}

pub struct Family {
    /// The name of its test.
    pub test: &'static str,
    /// It plays one seed for so many of the largest family's.
    pub one_in: u64,
    /// What its cases must come across between them, for the checks to mean something.
    pub wanted: Vec<String>,
}

impl Family {
    pub fn play<C: Debug, R: Played>(&self, any: impl Strategy<Value = C>, run_case: impl Fn(&C, Recorder) -> R) {
        let (first, cases) = (setting("TRANCHE_SIM_SEED", 0), setting("TRANCHE_SIM_CASES", QUICK));
        let seeds = first..first + cases.div_ceil(self.one_in);
        let (covered, mut failures) = (RefCell::new(BTreeMap::<String, u32>::new()), vec![]);
        let excuses = RefCell::new(vec![]);
        for seed in seeds.clone() {
            // Only the first run is recorded, and none of those that repeat or shrink it.
            let recorder = RefCell::new(Recorder::from_env(self.test, seed));
            let result = runner(seed).run(&any, |case| {
                let run = run_case(&case, recorder.take());
                let (result, situations, excused) = run.outcome();
                situations.into_iter().for_each(|it| *covered.borrow_mut().entry(it).or_default() += 1);
                excuses.borrow_mut().push(excused);
                let repeats = || {
                    if seed.is_multiple_of(TWICE) { run.is_same_as(&run_case(&case, recorder.take())) } else { Ok(()) }
                };
                let checked = result.and_then(|()| repeats());
                checked.map_err(|message| TestCaseError::fail(format!("{message}\n{}", run.timeline())))
            });
            match result {
                Ok(()) => {}
                Err(TestError::Fail(message, case)) => {
                    println!("{message}\n{case:?}");
                    failures.push(self.summary(seed, message.message()));
                    println!("{}\n", failures[failures.len() - 1]);
                }
                Err(TestError::Abort(cause)) => panic!("seed {seed} gives no case: {cause}"),
            }
            if failures.len() >= setting("TRANCHE_SIM_FAILURES", 1) {
                break;
            }
        }
        let (played, unchecked) = self.report(&excuses.borrow());
        assert!(failures.is_empty(), "{}", failures.join("\n"));
        let times = |name: &String| covered.borrow().get(name).copied().unwrap_or(0);
        let rarest = self.wanted.iter().sorted_by_key(|name| times(name)).take(5);
        println!(
            "{}: seeds {seeds:?}; rarest: {}",
            self.test,
            rarest.map(|it| format!("{it} ({})", times(it))).join(", ")
        );
        // A replay of a few seeds cannot come across everything.
        if cases >= QUICK {
            assert_eq!(self.wanted.iter().filter(|name| times(name) == 0).collect_vec(), NOTHING, "never came up");
            assert!(
                unchecked * 100 < played * TOO_MANY_UNCHECKED,
                "{unchecked} of {played} seeds leave a site unchecked"
            );
        }
    }

    /// Prints how many seeds have each excuse. Returns how many were played, and how many leave a site unchecked.
    fn report(&self, seeds: &[BTreeSet<&str>]) -> (usize, usize) {
        let mut counts = seeds.iter().flatten().copied().counts();
        let (played, unchecked) = (seeds.len(), counts.remove(UNCHECKED).unwrap_or(0));
        let excused = seeds.iter().filter(|excuses| !excuses.is_empty()).count();
        let each = counts.iter().sorted().map(|(excuse, count)| format!("; {excuse} in {count}")).join("");
        let line =
            format!("{}: {excused} of {played} seeds have an excuse: {UNCHECKED} in {unchecked}{each}\n", self.test);
        // The test harness captures only the macros, so this shows in a run that passes.
        std::io::stderr().write_all(line.as_bytes()).unwrap();
        (played, unchecked)
    }

    fn summary(&self, seed: u64, failure: &str) -> String {
        let (test, message) = (self.test, failure.lines().next().unwrap_or_default());
        let replay = format!("TRANCHE_SIM_SEED={seed} TRANCHE_SIM_CASES=1 cargo test --workspace --test sim {test}");
        format!("seed {seed} fails: {message}\n  replay it: {replay}")
    }
}

fn runner(seed: u64) -> TestRunner {
    TestRunner::new(Config {
        cases: 1,
        rng_seed: RngSeed::Fixed(seed),
        max_shrink_iters: setting("TRANCHE_SIM_SHRINK", 0),
        failure_persistence: None,
        ..Config::default()
    })
}
