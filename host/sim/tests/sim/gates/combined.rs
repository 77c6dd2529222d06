//! Every start obeys all four built-in gates at once.

use std::collections::BTreeSet;

use chrono::TimeDelta;
use itertools::Itertools;
use tranche_sim::world::TraceEntry;

use super::*;

const GATES: [&str; 4] = ["approval", "maintenance-window", "site-ready", "topology-spread"];
/// Each zone, and the hour since zero at which its window opens.
const ZONES: [(&str, i64); 3] = [("Europe.Athens", 0), ("UTC", 2), ("America.New_York", 7)];

#[test]
fn every_start_of_policies_or_works_obeys_all_four_gates_across_restarts() {
    let names = (0..24).map(|number| number.to_string()).collect_vec();
    let mut fleet = hub(&names.iter().map(String::as_str).collect_vec(), &["p"]);
    for (number, name) in names.iter().enumerate() {
        let labels = json!({ "rack": (number % 4).to_string(), "tranche.dev/time-zone": ZONES[number % 3].0 });
        fleet = fleet.label(name, labels).site(name, |site| site.takes = time("5:00")..=time("20:00"));
    }
    let fleet = (fleet.gate("approval", json!({ "percentages": [25] })).gate("site-ready", json!({})))
        .gate("maintenance-window", json!({ "windows": [{ "start": "02:00", "end": "06:00" }] }))
        .gate("topology-spread", json!({ "limits": [{ "label": "rack", "maxConcurrency": 1 }] }))
        .with(Kind::ManifestWorkReplicaSet, work_template("w"))
        .offline("0", "0:00", "20:00")
        .at("130:00", approve("percent-25"));

    let steps = [json!({}), json!({ "managedPolicies": null, "manifestWorkTemplates": ["w"] })];
    for (seed, steps) in (0..4).zip(steps.iter().cycle()) {
        let mut hub = fleet.clone().cgu([using_all(&GATES), sliding(3, 60), strategy(3, 600), steps.clone()]);
        hub.setup.seed = seed;
        for minute in [7, 125, 430] {
            hub = hub.at(&format!("{}:00", minute + 9 * seed), Edit::Restart(time("0:30")));
        }
        let run = hub.play();
        assert!(run.ending().contains("True Completed"), "{}", run.ending());
        let (mut flight, mut started) = (BTreeSet::new(), 0);
        for TraceEntry { at, what } in run.world.trace() {
            match what {
                TraceEvent::Enforced { cluster, .. } => {
                    let number: usize = cluster.parse().unwrap();
                    let in_window = *at - TimeDelta::hours(ZONES[number % 3].1);
                    started += 1;
                    assert!((time("0:00")..time("180:00")).contains(&in_window), "{cluster} at {at}");
                    assert!(flight.insert(number % 4) && flight.len() <= 3, "{cluster} at {at}");
                    assert!(started <= 6 || *at >= time("130:00"), "{cluster} at {at}");
                    assert!(number != 0 || *at >= time("20:00"), "{cluster} at {at}");
                }
                TraceEvent::Withdrawn { cluster, .. } => _ = flight.remove(&(cluster.parse::<usize>().unwrap() % 4)),
                _ => {}
            }
        }
        assert_eq!(started, 24);
    }
}
