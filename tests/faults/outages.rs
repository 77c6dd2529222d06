//! A hub that goes away in mid-rollout.

use chrono::{SubsecRound, TimeDelta, Utc};
use serde_json::json;
use tranche_api::Kind;

use super::{fleet, spec, start_behind};
use crate::harness::{
    Hub, condition,
    proxy::{Exchange, Fault, Proxy, Traffic},
    unique, until,
};

/// One test, since each start of an API server is dear. The controller is frozen while an outage is set up, so that
/// the work which it finds on waking meets that outage however slow the machine is.
#[test]
fn rollouts_outlast_etcd_and_the_api_server_even_across_a_deadline() {
    let hub = Hub::spare();
    let clusters = hub.objects(Kind::ManagedCluster, "");
    // More than fit in one page of a list.
    for number in 0..260 {
        clusters.create(json!({ "metadata": { "name": format!("idle-{number}") }, "spec": {} }));
    }
    let (steady, stuck) = (fleet(&hub, unique!("onward"), 3), fleet(&hub, unique!("halted"), 2));
    steady.hold("onward-1");
    steady.hold("onward-2");
    stuck.hold("halted-1");
    let sound = steady.roll_out("upgrade", spec(json!({ "maxConcurrency": 1 })));
    let late = stuck.roll_out("upgrade", spec(json!({ "maxConcurrency": 1, "clusterTimeout": 60, "endEarly": true })));
    let listed = &format!("listed kind=ManagedCluster count={}", clusters.list().len());
    let mut controller = hub.start_controller();
    controller.until_logged(listed);
    steady.until_enforced("onward-1", "platform");
    stuck.until_enforced("halted-1", "platform");

    // etcd alone. The API server keeps a write waiting until it is back.
    controller.send("STOP");
    steady.comply("onward-1", "platform");
    hub.plane.stop_etcd();
    controller.send("CONT");
    hub.plane.start_etcd();
    hub.plane.until_ready();
    steady.until_enforced("onward-1", "operators");
    steady.comply("onward-1", "operators");
    steady.until_enforced("onward-2", "platform");

    // Both, with the hour of halted-1 nearly up.
    controller.send("STOP");
    steady.comply("onward-2", "platform");
    let deadline = Utc::now().trunc_subsecs(0) + TimeDelta::seconds(3);
    let progress = json!({ "halted-1": { "startedAt": deadline - TimeDelta::hours(1) } });
    let cgus = stuck.objects(Kind::ClusterGroupUpgrade);
    cgus.patch_status("upgrade", json!({ "status": { "currentBatchRemediationProgress": progress } }));
    // A new API server has no history, so after any later write it answers a resumed watch with 410 Gone.
    hub.create_namespace(unique!("later"));
    hub.plane.stop_api_server();
    hub.plane.stop_etcd();
    controller.send("CONT");
    controller.until_logged("cannot watch the hub: Connection refused");
    until("the deadline has passed", || (Utc::now() > deadline).then_some(()));
    hub.plane.start_etcd();
    hub.plane.start_api_server();
    for kind in Kind::WATCHED.iter().filter(|kind| !kind.is_optional()) {
        until("the kind is served again", || hub.objects(*kind, "").try_list().ok());
    }
    until("the clusters are listed again", || (controller.log().matches(listed).count() > 1).then_some(()));

    steady.release("onward-2");
    sound.until_succeeded(&["onward-1", "onward-2", "onward-3"]);
    let cgu = late.until_ended();
    assert_eq!(condition(&cgu, "Succeeded")["reason"], "TimedOut");
    let results = cgu["status"]["clusters"].as_array().unwrap().iter().map(|site| [&site["name"], &site["state"]]);
    assert_eq!(results.collect::<Vec<_>>(), [["halted-1", "timedout"], ["halted-2", "complete"]]);
    steady.audit();
    stuck.audit();
    assert!(controller.stop("INT").success());
}

#[test]
fn a_site_that_finishes_unseen_before_its_deadline_is_not_timed_out() {
    let hub = Hub::spare();
    let proxy = Proxy::start(&hub);
    let fleet = fleet(&hub, unique!("unwatched"), 1);
    fleet.hold("unwatched-1");
    let strategy = json!({ "maxConcurrency": 1, "clusterTimeout": 60, "endEarly": true });
    let rollout =
        fleet.roll_out("upgrade", json!({ "managedPolicies": ["platform"], "remediationStrategy": strategy }));
    let _controller = start_behind(&proxy);
    fleet.until_enforced("unwatched-1", "platform");

    proxy.follow(|it| match it.traffic {
        _ if it.plural != "policies" => None,
        Traffic::Event => Some(Fault::Break),
        _ => Some(Fault::Status(503)),
    });
    fleet.comply("unwatched-1", "platform");
    // The pauses between so many tries make it more than a moment.
    proxy.until_seen("the watch is refused", 6, |it: &Exchange| it.fault == Some(Fault::Status(503)));
    let progress = json!({ "unwatched-1": { "startedAt": Utc::now().trunc_subsecs(0) - TimeDelta::hours(1) } });
    let cgus = fleet.objects(Kind::ClusterGroupUpgrade);
    cgus.patch_status("upgrade", json!({ "status": { "currentBatchRemediationProgress": progress } }));
    until("it is withdrawn", || fleet.enforced().is_empty().then_some(()));

    proxy.clear_faults();
    rollout.until_succeeded(&["unwatched-1"]);
    fleet.audit();
}

#[test]
fn no_site_starts_while_freezes_cannot_be_watched() {
    let hub = Hub::spare();
    let proxy = Proxy::start(&hub);
    let fleet = fleet(&hub, unique!("doubtful"), 1);
    let is_of_freezes = |it: &Exchange| it.plural == "freezes" && it.traffic == Traffic::Watch;
    proxy.follow(move |it| is_of_freezes(it).then_some(Fault::Status(503)));
    let _controller = start_behind(&proxy);
    proxy.until_seen("the watch is refused", 2, is_of_freezes);

    let rollout = fleet.roll_out("upgrade", spec(json!({ "maxConcurrency": 1 })));
    let started = rollout.until_reason("Progressing", "InProgress");
    assert_eq!(started["status"]["tranche"]["counts"], json!({ "Waiting": 1 }));
    proxy.clear_faults();
    rollout.until_succeeded(&["doubtful-1"]);
    fleet.audit();
}
