//! Plays many nights of 3,500 sites, prints what the guard made of them, and fails if a target is missed.
//!
//! `docs/regression-guard.md` has the method and the results.

mod fleet;
mod model;
mod night;
mod simulator;

use std::{env, error::Error};

use crate::{
    fleet::{Fault, SITES},
    night::{Case, Night, Played},
};

/// The guard's constants were chosen on seeds below this one.
const FIRST_SEED: u64 = 2_000_000;
/// How many nights of each case are played, and how many where false alarms have a target.
const NIGHTS: (u64, u64) = (400, 2000);

const PLAIN: Case =
    Case { fault: Fault::None, regions_differ: false, history: 0, has_bad_night: false, is_sorted: false };
const REGIONAL: Case = Case { regions_differ: true, ..PLAIN };

/// What a case must achieve.
#[derive(Clone, Copy)]
enum Target {
    None,
    /// At most this mean harm. With a slice, it must also be named and the others must start.
    Harm(f64),
    /// At most this percentage of nights held, and this mean of minutes.
    Good(f64, f64),
}

const LEFT_UNSTARTED: f64 = 100.0;
const NAMED_PERCENT: f64 = 95.0;

const CASES: [(&str, Case, Target); 13] = [
    ("all", Case { fault: Fault::Fleet(1.0), ..PLAIN }, Target::Harm(80.0)),
    ("fifth", Case { fault: Fault::Fleet(0.2), ..PLAIN }, Target::Harm(35.0)),
    ("value", Case { fault: Fault::Value(1.0), ..PLAIN }, Target::Harm(20.0)),
    ("half", Case { fault: Fault::Value(0.5), ..PLAIN }, Target::Harm(25.0)),
    ("pair", Case { fault: Fault::Pair, ..PLAIN }, Target::Harm(25.0)),
    ("good", PLAIN, Target::Good(1.0, 365.0)),
    ("regions", REGIONAL, Target::None),
    ("regions-history", Case { history: 3, ..REGIONAL }, Target::Good(2.0, f64::INFINITY)),
    ("regions-history-half", Case { fault: Fault::Value(0.5), history: 3, ..REGIONAL }, Target::None),
    (
        "bad-history-half",
        Case { fault: Fault::Value(0.5), history: 3, has_bad_night: true, ..PLAIN },
        Target::Harm(25.0),
    ),
    ("sorted-value", Case { fault: Fault::Value(1.0), is_sorted: true, ..PLAIN }, Target::None),
    ("sorted-pair", Case { fault: Fault::Pair, is_sorted: true, ..PLAIN }, Target::None),
    ("sorted-good", Case { is_sorted: true, ..PLAIN }, Target::None),
];

/// Sums over nights.
#[derive(Default)]
struct Totals {
    nights: f64,
    /// The sites that the release breaks, and that started.
    harmed: f64,
    /// The sites outside the slice that did not start.
    unstarted: f64,
    /// The nights that ended with just the right thing held: the slice, the rollout or nothing.
    exact: f64,
    held: f64,
    minutes: f64,
}

impl Totals {
    fn add(&mut self, case: Case, night: &Night, played: &Played) {
        let count = |is_so: &dyn Fn(usize) -> bool| (0..SITES).filter(|site| is_so(*site)).count() as f64;
        let is_outside = |site| case.fault == Fault::None || !night.fleet.has(&night.slice, site);
        let is_exact = match case.fault {
            Fault::None => !played.is_rollout_held && played.named.is_empty(),
            Fault::Fleet(_) => played.is_rollout_held,
            _ => !played.is_rollout_held && played.named == [fleet::selector(&night.slice)],
        };
        self.nights += 1.0;
        self.harmed += count(&|site| night.broken[site] && played.started[site]);
        self.unstarted += count(&|site| is_outside(site) && !played.started[site]);
        self.exact += f64::from(is_exact);
        self.held += f64::from(played.was_held);
        self.minutes += played.seconds as f64 / 60.0;
    }

    fn meets(&self, case: Case, target: Target) -> bool {
        let mean = |sum: f64| sum / self.nights;
        match target {
            Target::None => true,
            Target::Harm(most) if matches!(case.fault, Fault::Fleet(_)) => mean(self.harmed) <= most,
            Target::Harm(most) => {
                mean(self.harmed) <= most
                    && mean(self.unstarted) <= LEFT_UNSTARTED
                    && 100.0 * mean(self.exact) >= NAMED_PERCENT
            }
            Target::Good(percent, minutes) => 100.0 * mean(self.held) <= percent && mean(self.minutes) <= minutes,
        }
    }

    fn print(&self, name: &str) {
        let Totals { nights, harmed, unstarted, exact, held, minutes } = self;
        let [harmed, unstarted, exact, minutes] = [harmed, unstarted, exact, minutes].map(|sum| sum / nights);
        println!("{name:24} {nights:6} {harmed:7.1} {unstarted:10.1} {:6.1}% {held:6} {minutes:8.1}", 100.0 * exact);
    }
}

fn number(variable: &str) -> Result<Option<u64>, String> {
    let parse = |text: String| text.parse().map_err(|error| format!("{variable} is {text:?}: {error}"));
    env::var(variable).ok().map(parse).transpose()
}

fn main() -> Result<(), Box<dyn Error>> {
    let (first_seed, nights) = (number("SEED")?.unwrap_or(FIRST_SEED), number("NIGHTS")?);
    let program = env::var("TRANCHE").ok();
    let chosen = Vec::from_iter(env::args().skip(1).filter(|it| !it.starts_with('-')));
    if let Some(unknown) = chosen.iter().find(|name| CASES.iter().all(|case| case.0 != *name)) {
        return Err(format!("there is no case {unknown}: use {}", CASES.map(|case| case.0).join(", ")).into());
    }

    println!("{:24} nights  harmed  unstarted   exact   held  minutes", "case");
    let mut missed = vec![];
    for (name, case, target) in
        CASES.into_iter().filter(|it| chosen.is_empty() || chosen.iter().any(|name| name == it.0))
    {
        let [mut guarded, mut unguarded, mut simulated] = [(); 3].map(|()| Totals::default());
        let is_counted = matches!(target, Target::Good(..));
        for seed in (first_seed..).take(nights.unwrap_or(if is_counted { NIGHTS.1 } else { NIGHTS.0 }) as usize) {
            let night = Night::new(case, seed);
            guarded.add(case, &night, &model::play(&night, true));
            if name == "good" {
                unguarded.add(case, &night, &model::play(&night, false));
            }
            // The simulator would have to play the earlier rollouts too.
            if let Some(program) = program.as_ref().filter(|_| case.history == 0) {
                simulated.add(case, &night, &simulator::play(program, &night)?);
            }
        }
        for (row, totals) in [(name, &guarded), ("  with no guard", &unguarded), ("  in the simulator", &simulated)] {
            if totals.nights > 0.0 {
                totals.print(row);
            }
        }
        missed.extend((nights.is_none() && !guarded.meets(case, target)).then_some(name));
    }
    if missed.is_empty() {
        Ok(())
    } else {
        Err(format!("these cases miss their targets: {}", missed.join(", ")).into())
    }
}
