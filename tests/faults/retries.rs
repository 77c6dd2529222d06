//! Requests that keep failing. A slow machine only makes a pause longer, so each is held to its least length.

use chrono::TimeDelta;
use serde_json::json;
use tranche_api::Kind;

use super::{fleet, spec, start_behind, until_whole};
use crate::harness::{
    Hub, condition,
    proxy::{Exchange, Fault, Proxy, Traffic},
    unique, until,
};

/// Requires that the pauses between these tries were at least so many milliseconds.
#[track_caller]
fn assert_spaced(tries: &[Exchange], least: &[i64]) {
    let pauses: Vec<_> = tries.windows(2).map(|pair| pair[1].at - pair[0].at).collect();
    let is_spaced = pauses.iter().zip(least).all(|(pause, least)| *pause >= TimeDelta::milliseconds(*least));
    assert!(is_spaced && pauses.len() >= least.len(), "{} was tried after {pauses:?}", tries[0].subject);
}

#[test]
fn a_request_that_keeps_failing_is_tried_ever_more_rarely_and_never_given_up() {
    let hub = Hub::spare();
    let proxy = Proxy::start(&hub);
    let fleet = fleet(&hub, unique!("patient"), 4);
    let rollout = fleet.roll_out("upgrade", spec(json!({ "maxConcurrency": 4 })));
    // From 100 ms, less the quarter that jitter may take.
    let (doubling, asked) = ([75, 150, 300, 600, 1200], [1000; 2]);
    let troubles = [
        ("managedclusters/patient-1", Fault::Status(500), doubling.to_vec()),
        ("managedclusters/patient-2", Fault::Status(409), doubling.to_vec()),
        ("managedclusters/patient-3", Fault::Status(403), doubling.to_vec()),
        ("managedclusters/patient-4", Fault::Status(429), asked.to_vec()),
        // Its watch.
        ("precachingconfigs", Fault::Status(503), vec![100; 3]),
    ];
    let is_try =
        |it: &Exchange, subject: &str| it.subject == subject && matches!(it.traffic, Traffic::Write | Traffic::Watch);
    let rules = troubles.clone();
    proxy.follow(move |it| rules.iter().find(|(subject, ..)| is_try(it, subject)).map(|(_, fault, _)| *fault));
    let _controller = start_behind(&proxy);

    for (subject, _, least) in troubles {
        assert_spaced(&proxy.until_seen(subject, least.len() + 1, |it| is_try(it, subject)), &least);
    }
    proxy.clear_faults();
    until_whole(&fleet, &rollout);
    fleet.audit();
}

#[test]
fn a_withdrawal_goes_through_while_every_other_write_fails_or_hangs() {
    let hub = Hub::spare();
    let proxy = Proxy::start(&hub);
    let (late, crowd) = (fleet(&hub, unique!("tardy"), 2), fleet(&hub, unique!("crowd"), 8));
    late.hold("tardy-1");
    let rollout = late.roll_out("upgrade", spec(json!({ "maxConcurrency": 1 })));
    let _controller = start_behind(&proxy);
    late.until_enforced("tardy-1", "platform");
    until("both policies are bound", || (late.objects(Kind::PlacementBinding).list().len() == 2).then_some(()));

    // The withdrawal itself fails at first, and the status that would record it cannot be stored at all.
    let is_withdrawal = |it: &Exchange| {
        it.traffic == Traffic::Write && it.subject.starts_with("namespaces/tardy/placements/upgrade-platform")
    };
    let mut failures = 0..4;
    proxy.follow(move |it| match it.traffic {
        _ if is_withdrawal(it) => failures.next().map(|_| Fault::Status(503)),
        Traffic::Write if it.subject == "namespaces/crowd/clustergroupupgrades/upgrade" => None,
        Traffic::Write if it.plural == "clustergroupupgrades" => Some(Fault::Status(500)),
        Traffic::Write => Some(Fault::Hang),
        _ => None,
    });
    let crowded = crowd.roll_out("upgrade", spec(json!({ "maxConcurrency": 8 })));
    proxy
        .until_seen("actions that hang", 1, |it| it.subject.starts_with("managedclusters/crowd") && it.fault.is_some());
    let earlier = proxy.exchanges(is_withdrawal).len();
    rollout.edit(json!({ "remediationStrategy": { "notAfter": "2020-01-01T00:00:00Z" } }));

    until("tardy-1 is withdrawn", || late.enforced().is_empty().then_some(()));
    assert!(condition(&rollout.get(), "Succeeded").is_null() && crowd.enforcement_log().is_empty());
    assert_spaced(&proxy.exchanges(is_withdrawal)[earlier..], &[75, 150, 300, 600]);

    proxy.clear_faults();
    assert_eq!(condition(&rollout.until_ended(), "Succeeded")["reason"], "TimedOut");
    assert_eq!(late.until_cleaned_up(), ["+tardy-1 platform", "-tardy-1 platform"]);
    until_whole(&crowd, &crowded);
    late.audit();
    crowd.audit();
}
