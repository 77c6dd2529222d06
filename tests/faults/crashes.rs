//! A controller that keeps being killed.

use std::collections::BTreeSet;

use serde_json::json;

use super::{fleet, spec, start_behind, until_whole};
use crate::harness::{
    Hub,
    audit::has_ended,
    proxy::{Exchange, Fault, Proxy, Traffic},
    unique, until,
};

#[test]
fn a_controller_that_is_killed_every_few_writes_finishes_its_rollout() {
    let hub = Hub::spare();
    let proxy = Proxy::start(&hub);
    let fleet = fleet(&hub, unique!("crash"), 3);
    let rollout = fleet.roll_out("upgrade", spec(json!({ "maxConcurrency": 2, "canaries": ["crash-3"] })));

    let held_back = || proxy.exchanges(|exchange| exchange.fault.is_some());
    let (mut kills, mut starts) = (0, BTreeSet::new());
    let _last = loop {
        // The write after its last hangs, so the kill finds it in the middle of its work however slow the machine is.
        let mut writes_left = 2 + kills % 3;
        proxy.follow(move |Exchange { traffic, plural, .. }| {
            let counts = *traffic == Traffic::Write && plural != "events";
            writes_left -= i32::from(counts);
            (counts && writes_left < 0).then_some(Fault::Hang)
        });
        let earlier = held_back().len();
        let controller = start_behind(&proxy);
        until("the controller has had its writes", || {
            (held_back().len() > earlier || has_ended(&rollout.get())).then_some(())
        });
        starts.extend(rollout.get()["status"]["status"]["startedAt"].as_str().map(str::to_owned));
        if has_ended(&rollout.get()) {
            break controller;
        }
        kills += 1;
        assert!(kills < 40, "the rollout gets nowhere");
    };
    proxy.clear_faults();

    let kinds: BTreeSet<_> = held_back().into_iter().map(|exchange| exchange.plural).collect();
    println!("The controller was killed {kills} times, while writing {kinds:?}");
    assert!(kills >= 6);
    until_whole(&fleet, &rollout);
    assert_eq!(starts.len(), 1, "the clock began again: {starts:?}");
    fleet.audit();
}
