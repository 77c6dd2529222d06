//! One campaign over a top hub and two others, each with its own API server and controller.

use std::thread;

use super::*;
use crate::harness::{Cli, WorkAgent, time};

/// Makes a hub the top hub's managed cluster.
fn join(top: &Hub, name: Unique, hub: &Hub, namespace: &str) -> WorkAgent {
    top.create_namespace(name);
    let metadata = json!({ "name": name.as_str(), "labels": { "ztp-done": "", "hub-of": namespace } });
    top.objects(Kind::ManagedCluster, "").create(json!({ "metadata": metadata, "spec": { "hubAcceptsClient": true } }));
    set_available(top, &name, true);
    WorkAgent::start(top, &name, hub, namespace)
}

fn hub_status<'a>(campaign: &'a Value, name: &str) -> &'a Value {
    let mut hubs = campaign["status"]["hubs"].as_array().into_iter().flatten();
    hubs.find(|hub| hub["name"] == name).unwrap_or(&Value::Null)
}

#[test]
fn a_hub_that_is_cut_off_stops_at_its_grants_end_and_counts_for_nothing_until_it_is_back() {
    let id = unique!("far");
    let [top, east_hub, west_hub] = [(); 3].map(|()| thread::spawn(Hub::spare)).map(|hub| hub.join().unwrap());
    let _controllers = [&top, &east_hub, &west_hub].map(|hub| hub.start_controller());
    top.create_namespace(id);
    let [east, west] = [&east_hub, &west_hub].map(|hub| fleet_at_4_16(hub, id, 4, 3));
    let (_east_agent, west_agent) =
        (join(&top, id.and("east"), &east_hub, "far"), join(&top, id.and("west"), &west_hub, "far"));
    let (on_top, on_west, both) = (Campaigns::of(&top, "far"), Campaigns::of(&west_hub, "far"), [&east, &west]);
    let succeeded = |campaign: &Value, hub| hub_status(campaign, hub)["rings"][0]["counts"]["succeeded"].clone();

    // A freeze reaches the hubs in its maker's name, and goes again when it is lifted.
    let cli = Cli::new(&top, "far", None);
    cli.says("freeze", 0, "");
    east.hold("far-3");
    west.hold("far-2");
    // Four of the six pilots are enough.
    let more = json!({
        "strategy": { "maxConcurrency": 2 },
        "promotion": { "threshold": "66%", "soak": "0s" },
        "hubs": { "selector": { "matchLabels": { "hub-of": "far" } }, "grantDuration": "10s" },
    });
    top.objects(Kind::Campaign, "far").create(campaign("far", 1, more));
    let freezes = west_hub.objects(Kind::Request(Verb::Freeze), "");
    assert_eq!(until("the freeze is copied", || freezes.list().pop())["spec"]["by"], "admin");
    until("it holds a rollout there", || {
        let mut rollouts = west.objects(Kind::ClusterGroupUpgrade).list().into_iter();
        rollouts.find(|cgu| cgu["status"]["tranche"]["hold"]["reason"] == "Frozen")
    });
    cli.says("unfreeze", 0, "");
    until("the copy is deleted", || freezes.list().is_empty().then_some(()));

    upgrading_until(&both, "each hub is at its held site", || {
        let is_at = |fleet: &Fleet, site: &str| fleet.enforced().contains(&(site.into(), "to-17".into()));
        let has_counted = |it: &Value| succeeded(it, "far-east") == 2 && succeeded(it, "far-west") == 1;
        on_top.last(has_counted).filter(|_| is_at(&east, "far-3") && is_at(&west, "far-2"))
    });
    west_agent.set_connected(false);
    set_available(&top, "far-west", false);
    until("the top hub has noticed", || on_top.last(|it| hub_status(it, "far-west")["state"] == "Silent"));
    let grant = west.objects(Kind::Campaign).get("up-hub").unwrap()["spec"]["grant"].take();
    until("the grant has ended", || (Utc::now() > time(&grant["until"])).then_some(()));

    // West finishes its site in flight. With the one that it had reported, east's third would make four.
    east.release("far-3");
    west.release("far-2");
    upgrading_until(&both, "west waits", || {
        on_west.last(|it| it["status"]["counts"]["succeeded"] == 2).filter(has_reason("WaitingForGrant"))
    });
    let short =
        upgrading_until(&both, "east's pilots are through", || on_top.last(|it| succeeded(it, "far-east") == 3));
    let pilot = &short["status"]["rings"][0];
    assert_eq!((&pilot["phase"], &pilot["counts"]["succeeded"]), (&json!("Progressing"), &json!(3)));
    assert!(
        condition(&short, "Progressing")["message"].as_str().unwrap().contains("Hub far-west is silent"),
        "{short}"
    );
    assert_eq!([starts(&east).len(), starts(&west).len()], [3, 2]);

    let back = set_available(&top, "far-west", true);
    west_agent.set_connected(true);
    let ended = upgrading_until(&both, "it has ended", || on_top.first(has_ended));
    assert_eq!(condition(&ended, "Succeeded")["status"], "True");
    assert_eq!(ended["status"]["counts"]["succeeded"], 8);
    let passed = on_top.first(|it| it["status"]["rings"][0]["passedAt"].is_string()).unwrap();
    assert!(version(&passed) > version(&back));
    let renewed = on_west.first(|it| time(&it["spec"]["grant"]["until"]) > time(&grant["until"])).unwrap();
    assert!(west.until_enforced("far-3", "to-17").version > version(&renewed));
    for fleet in both {
        assert_eq!(starts(fleet).into_iter().sorted().collect_vec(), [1, 2, 3, 4].map(|it| format!("far-{it} to-17")));
    }

    top.objects(Kind::Campaign, "far").delete("up");
    until("the copies are gone", || both.iter().all(|it| it.objects(Kind::Campaign).list().is_empty()).then_some(()));
}
