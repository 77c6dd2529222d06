//! How long the commands that diagnose take to answer. No controller runs: the statuses are written as it leaves them.

use std::time::Instant;

use itertools::Itertools;
use serde_json::{Value, json};
use tranche_api::Kind;

use crate::{
    harness::Cli,
    sites::{NAMESPACE, POLICIES},
    workloads::{Bench, FLEET},
};

const RUNS: usize = 5;

/// Every site has the CGU of its day 0. One more has a seventh of the fleet in flight, and the rest has ended. Of those,
/// the sites with one label have timed out.
pub fn report(size: usize) {
    let bench = Bench::new(size);
    let (ended, in_flight) = bench.sites.names.split_at(size - size.div_ceil(7));
    bench.sites.for_each(|site| {
        let labels = json!({ "nic": if has_e810(site) { "e810" } else { "x710" } });
        bench.hub.objects(Kind::ManagedCluster, "").patch(site, json!({ "metadata": { "labels": labels } }));
        store(&bench, site, "Succeeded", &[site.into()], &[]);
        if in_flight.iter().any(|it| it == site) {
            let details = [json!({ "compliant": "NonCompliant", "history": [{ "message": violation(site) }] })];
            let child = format!("{NAMESPACE}.{}", POLICIES[0]);
            bench.hub.objects(Kind::Policy, site).patch_status(&child, json!({ "details": details }));
        }
    });
    store(&bench, FLEET, "Progressing", ended, in_flight);

    println!("\nSeconds until a command has answered, on {size} sites; the median of {RUNS} runs");
    let cli = Cli::new(&bench.hub, NAMESPACE, None);
    for (args, answer) in [
        (format!("explain {FLEET}"), "Violation of platform now"),
        (format!("explain {FLEET} {}", ended[0]), "Violation of platform"),
        (format!("history {}", ended[0]), "timed out"),
        ("fleet --by nic".into(), "timed out"),
        (format!("report {FLEET} --label nic"), "e810"),
    ] {
        let time = |_| {
            let began = Instant::now();
            cli.says(&args, 0, answer);
            began.elapsed()
        };
        println!("  {args:64}{:10.2}", (0..RUNS).map(time).sorted().nth(RUNS / 2).unwrap().as_secs_f64());
    }
}

fn has_e810(site: &str) -> bool {
    site.ends_with('0')
}

fn violation(site: &str) -> String {
    format!("sriovnetworknodestates [{site}.example.com] found but not as specified")
}

/// Makes a CGU of which this condition is true. In one that has not succeeded, the sites with the bad card timed out.
fn store(bench: &Bench, name: &str, condition: &str, ended: &[String], in_flight: &[String]) {
    let (policy, has_failed) = (POLICIES[0], |site: &str| condition != "Succeeded" && has_e810(site));
    let result = |site: &String| match has_failed(site) {
        true => json!({ "name": site, "state": "timedout", "currentPolicy": { "name": policy } }),
        false => json!({ "name": site, "state": "complete" }),
    };
    let cause = |site: &String| json!({ "policy": policy, "violation": violation(site), "clusters": [site] });
    let progress: Value =
        in_flight.iter().map(|site| (site, json!({ "state": "InProgress", "policyIndex": 0 }))).collect();
    // A site is a straggler by its latest rollout, so day 0 must come first.
    let at = if condition == "Succeeded" { "2025-01-01T00:00:00Z" } else { "2026-01-01T00:00:00Z" };
    let status = json!({
        "conditions": [{ "type": condition, "status": "True", "reason": "Given", "message": "", "lastTransitionTime": at }],
        "managedPoliciesForUpgrade": [{ "namespace": NAMESPACE, "name": policy }],
        "remediationPlan": [([ended, in_flight].concat())],
        "clusters": ended.iter().map(result).collect_vec(),
        "status": { "startedAt": at, "currentBatch": 1, "currentBatchRemediationProgress": progress },
        "tranche": { "causes": ended.iter().filter(|site| has_failed(site)).map(cause).collect_vec() },
    });
    let rollouts = bench.hub.objects(Kind::ClusterGroupUpgrade, NAMESPACE);
    let spec = json!({ "managedPolicies": [policy], "remediationStrategy": { "maxConcurrency": 500 } });
    rollouts.create(json!({ "metadata": { "name": name }, "spec": spec }));
    rollouts.patch_status(name, status);
}
