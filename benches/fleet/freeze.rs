//! How soon a freeze stops every rollout on a busy hub.

use std::collections::BTreeSet;

use chrono::Utc;
use serde_json::json;
use tranche_api::{Kind, Time};

use crate::{
    harness::{Cli, History, block_on, condition, propagator::selected, until},
    measured::MeasuredController,
    sites::{NAMESPACE, POLICIES},
    workloads::Bench,
};

/// Each rollout takes so many sites, one at a time. 3,500 sites make 500 rollouts.
const SITES_EACH: usize = 7;

/// Freezes the hub at its worst moment: every rollout's first site has just completed, so each is starting its second.
pub fn report(size: usize) {
    let bench = Bench::new(size);
    let (policy, groups) = (POLICIES[0], bench.sites.names.chunks(SITES_EACH).collect::<Vec<_>>());
    let cgus = bench.hub.objects(Kind::ClusterGroupUpgrade, NAMESPACE);
    let placements = [Kind::Placement, Kind::PlacementRule].map(|kind| bench.hub.objects(kind, NAMESPACE).record());
    let controller = MeasuredController::start(&bench.hub, &bench.token);
    for sites in &groups {
        let strategy = json!({ "maxConcurrency": 1, "timeout": 600 });
        let spec = json!({ "clusters": sites, "managedPolicies": [policy], "remediationStrategy": strategy });
        cgus.create(json!({ "metadata": { "name": sites[0] }, "spec": spec }));
    }
    until("every rollout has started", || (starts(&placements).len() == groups.len()).then_some(()));
    controller.until_quiet();

    let firsts = groups.iter().map(|sites| sites[0].clone()).collect();
    block_on(bench.sites.report(policy, &firsts));
    until("a second site has started", || (starts(&placements).len() > groups.len()).then_some(()));
    let began = Utc::now();
    Cli::new(&bench.hub, NAMESPACE, None).says("freeze", 0, "the hub is frozen");
    let returned = Utc::now();
    // Every site that has started completes, so that nothing but the freeze keeps a rollout from its next.
    loop {
        let started: BTreeSet<String> = starts(&placements).into_iter().map(|(site, _)| site).collect();
        block_on(bench.sites.report(policy, &started));
        controller.until_quiet();
        if starts(&placements).len() == started.len() {
            break;
        }
    }

    let late: Vec<Time> = starts(&placements).into_iter().map(|(_, at)| at).filter(|at| *at > began).collect();
    let frozen = cgus.list().iter().filter(|cgu| condition(cgu, "Progressing")["reason"] == "Frozen").count();
    let seconds = |time: Time| (time - began).as_seconds_f64();
    println!("\nA freeze of {size} sites in {} rollouts", groups.len());
    for (name, value) in [
        ("seconds from the command to the last start", late.iter().copied().max().map_or(0.0, seconds)),
        ("seconds until the command returned", seconds(returned)),
        ("sites that started after the command was given", late.len() as f64),
        ("rollouts that hold as Frozen", frozen as f64),
    ] {
        println!("  {name:64}{value:10.2}");
    }
}

/// Each site that a Placement or PlacementRule has named, and when a watch first showed that.
fn starts(placements: &[History]) -> Vec<(String, Time)> {
    let mut known = BTreeSet::new();
    let changes = placements.iter().flat_map(History::changes);
    let named = changes.flat_map(|it| selected(&it.object).into_iter().map(move |site| (site, it.seen)));
    named.filter(|(site, _)| known.insert(site.clone())).collect()
}
