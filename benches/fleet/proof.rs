//! What proof of compliance costs: one rollout over the fleet, on hubs that differ only in what their children say.

use std::time::Instant;

use itertools::Itertools;
use tranche_api::Kind;

use crate::{
    Figures,
    children::Children,
    harness::until,
    measured::MeasuredController,
    sites::NAMESPACE,
    workloads::{Bench, FLEET},
};

const READS: &str = "reads";

/// Prints the figures side by side, and fails if current verdicts cost a read.
pub fn report(size: usize) {
    let bench = Bench::new(size);
    let mut children = Children::new(&bench.hub, &bench.sites.names);
    let [roots_only, current] = [false, true].map(|has_details| {
        children.reset(has_details);
        // The first rollout leaves the fleet compliant for the second.
        [(); 2].map(|()| roll_out(&bench, &mut children, |_| ()))
    });
    let stale = roll_out(&bench, &mut children, Children::edit_roots);

    println!("\n{size} sites: what proof costs");
    print_table("a fleet that owes its policies", &[&roots_only[0], &current[0], &stale]);
    print_table("a fleet that holds them", &[&roots_only[1], &current[1]]);
    let reads = |figures: &Figures| figures.iter().find(|(name, _)| name == READS).unwrap().1;
    for (with, without) in current.iter().zip(&roots_only) {
        assert!(reads(with) <= reads(without), "current verdicts cost reads");
    }
}

/// Starts a controller, and plays one rollout that is created straight after `edit`.
fn roll_out<'a>(bench: &Bench, children: &mut Children<'a>, edit: impl FnOnce(&mut Children<'a>)) -> Figures {
    let controller = MeasuredController::start(&bench.hub, &bench.token);
    controller.until_quiet();
    let (requests, reads, cpu, writes) =
        (controller.requests(), controller.reads(), controller.cpu_seconds(), children.writes);
    edit(children);
    let began = Instant::now();
    bench.create_for_fleet();
    let seconds = (children.follow(FLEET) - began).as_secs_f64();
    controller.until_quiet();
    let figures = [
        ("seconds", seconds),
        ("requests", controller.requests() - requests),
        (READS, controller.reads() - reads),
        ("CPU seconds", controller.cpu_seconds() - cpu),
        ("peak MiB", controller.peak_mib()),
        ("the stand-ins' writes to children", (children.writes - writes) as f64),
    ];
    let rollouts = bench.hub.objects(Kind::ClusterGroupUpgrade, NAMESPACE);
    rollouts.delete(FLEET);
    until("the rollout is gone", || rollouts.get(FLEET).is_none().then_some(()));
    bench.clear_labels();
    figures.map(|(name, value)| (name.into(), value)).into()
}

fn print_table(title: &str, columns: &[&Figures]) {
    let headings = ["root statuses only", "current verdicts", "stale verdicts"].into_iter().take(columns.len());
    println!("  {title:38}{}", headings.map(|heading| format!("{heading:>20}")).join(""));
    for (row, (name, _)) in columns[0].iter().enumerate() {
        println!("    {name:36}{}", columns.iter().map(|column| format!("{:20.2}", column[row].1)).join(""));
    }
}
