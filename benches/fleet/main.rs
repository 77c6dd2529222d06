//! What `tranche run` costs on a real API server, and how that grows with the fleet. `scripts/bench` runs this.
//!
//! Arguments that are numbers give the sizes of the fleets. Each figure is also shown against the first fleet's.
//! Proof, a freeze and the commands are measured last, on the last size. The arguments `one`, `many`, `proof`, `freeze`
//! and `commands` choose among the work: one CGU, a CGU for each site with a restart, proof, a freeze, and the commands
//! that diagnose. Without them, all is measured.

#![allow(clippy::unwrap_used, reason = "a benchmark that cannot run panics")]

mod children;
mod commands;
mod freeze;
mod measured;
mod proof;
mod sites;
#[path = "../../tests"]
#[allow(dead_code, unused_imports, unused_macros, reason = "the tests use the rest of their harness")]
mod tests {
    pub mod harness;
}
mod workloads;

use tests::harness;

use crate::workloads::Bench;

/// What is measured, and how much of it there was.
type Figures = Vec<(String, f64)>;

fn main() {
    let given: Vec<usize> = std::env::args().filter_map(|argument| argument.parse().ok()).collect();
    let sizes = if given.is_empty() { vec![350, 3500] } else { given };
    if is_chosen("one") || is_chosen("many") {
        report_growth(&sizes);
    }
    if is_chosen("proof") {
        proof::report(sizes[sizes.len() - 1]);
    }
    if is_chosen("freeze") {
        freeze::report(sizes[sizes.len() - 1]);
    }
    if is_chosen("commands") {
        commands::report(sizes[sizes.len() - 1]);
    }
}

fn is_chosen(work: &str) -> bool {
    let chosen: Vec<String> =
        std::env::args().filter(|it| ["one", "many", "proof", "freeze", "commands"].contains(&it.as_str())).collect();
    chosen.is_empty() || chosen.iter().any(|it| it == work)
}

fn report_growth(sizes: &[usize]) {
    let mut first: Option<Figures> = None;
    for &size in sizes {
        let figures = measure(size);
        println!("\n{size} sites");
        for ((name, value), (_, base)) in figures.iter().zip(first.as_ref().unwrap_or(&figures)) {
            let growth = if first.is_some() && *base > 0.0 { format!("{:8.1}x", value / base) } else { String::new() };
            println!("  {name:64}{value:10.2}{growth}");
        }
        first.get_or_insert(figures);
    }
}

fn measure(size: usize) -> Figures {
    let bench = Bench::new(size);
    let root_change = bench.root_change();
    let mut parts = vec![("a root policy changes", vec![("CPU ms".into(), root_change * 1000.0)])];
    if is_chosen("one") {
        parts.push(("one CGU", bench.one_rollout(root_change)));
    }
    if is_chosen("many") {
        parts.extend([("a CGU for each site", bench.many_rollouts(root_change)), ("a restart", bench.restart())]);
    }
    let named = |(part, figures): (&'static str, Figures)| {
        figures.into_iter().map(move |(name, value)| (format!("{part}: {name}"), value))
    };
    parts.into_iter().flat_map(named).collect()
}
