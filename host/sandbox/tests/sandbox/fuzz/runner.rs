//! Runs a property on cases that are the same every time. The simulator's tests use this too.
//!
//! `TRANCHE_FUZZ_TIMES=100` tries a hundred times as many, and `TRANCHE_FUZZ_SEED=7` others.

use std::{cell::RefCell, collections::BTreeSet};

use proptest::{
    strategy::Strategy,
    test_runner::{Config, RngSeed, TestError, TestRunner},
};

fn setting(name: &str, default: u32) -> u32 {
    std::env::var(name).map_or(default, |text| text.parse().unwrap_or_else(|_| panic!("{name} must be a number")))
}

/// The property panics, or says what came of its case. Each of `outcomes` must come up, or the cases prove too little.
pub fn check<S: Strategy>(cases: u32, any: S, outcomes: &[&str], property: impl Fn(S::Value) -> &'static str) {
    let config = Config {
        cases: cases * setting("TRANCHE_FUZZ_TIMES", 1),
        rng_seed: RngSeed::Fixed(setting("TRANCHE_FUZZ_SEED", 0).into()),
        max_shrink_iters: 100,
        failure_persistence: None,
        ..Config::default()
    };
    let seen = RefCell::new(BTreeSet::new());
    let result = TestRunner::new(config).run(&any, |case| {
        let outcome = property(case);
        seen.borrow_mut().insert(outcome);
        Ok(())
    });
    if let Err(TestError::Fail(complaint, case)) = &result {
        panic!("{complaint}\nThe smallest such case: {case:?}");
    }
    result.unwrap();
    let missed: Vec<_> = outcomes.iter().filter(|outcome| !seen.borrow().contains(**outcome)).collect();
    assert!(missed.is_empty(), "{missed:?} never came up");
}
