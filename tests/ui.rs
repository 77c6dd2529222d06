//! `tranche ui` on a real hub, in a real browser.

mod access;
mod offline;

use serde_json::{Value, json};
use tranche_api::{Kind, steering::Verb};

use crate::harness::{
    Browser, Fleet, Hub, Plugin, Ui, condition,
    proxy::{Fault, Proxy, Traffic},
    unique, until,
};

/// It would be an element, and an error in the console, if it did not stay text.
const MARKUP: &str = "<img src=x onerror=alert(1)>";

fn serve(fleet: &Fleet) -> Ui {
    Ui::start(&mut fleet.cli().command(&format!("ui -n {}", fleet.name)))
}

fn requests(fleet: &Fleet, verb: Verb) -> Vec<Value> {
    let namespace = if verb.is_hub_wide() { "" } else { fleet.name };
    fleet.hub.objects(Kind::Request(verb), namespace).list().into_iter().map(|mut it| it["spec"].take()).collect()
}

#[test]
fn a_rollout_is_followed_and_steered_from_its_approval_to_its_deletion() {
    let fleet = Fleet::new(Hub::shared(), unique!("wall"), 4);
    fleet.add_policy("platform");
    fleet.sites[1..].iter().for_each(|site| fleet.hold(site));
    fleet.label("wall-4", json!({ "zone": "east" }));
    let mut spec = json!({ "source": { "builtin": "approval" }, "grants": { "conditions": true } });
    spec["settings"] = json!({ "afterCanaries": true });
    Plugin::create(fleet.hub, unique!("wall-approval"), spec).until_serving();
    let strategy = json!({ "maxConcurrency": 1, "canaries": ["wall-1"] });
    let plugins = json!([{ "name": "wall-approval" }]);
    let rollout = fleet.roll_out(
        "up",
        json!({ "managedPolicies": ["platform"], "remediationStrategy": strategy, "plugins": plugins }),
    );
    let ui = serve(&fleet);
    let page = Browser::open(&ui);

    page.see("Stage canaries is waiting for approval").audit();
    page.follow("Plugins").see("wall-approval").see("conditions").see("Recent failures").audit().step(&["back"]);
    page.follow("wall/up").click("Approve canaries").see("would be approved at stage canaries, by admin");
    page.confirm("Approve up", "the canary is sound", "wall/up approved");
    fleet.until_enforced("wall-2", "platform");

    page.see("1 in flight").offers("Pause, Cancel, Skip").click("Pause");
    page.see("2 sites kept from starting").see("wall-3, wall-4").audit();
    assert_eq!(requests(&fleet, Verb::Pause).len(), 0);
    page.confirm("Pause up", MARKUP, "wall/up paused").see(&format!("Pause: {MARKUP}")).audit();
    let pause = &requests(&fleet, Verb::Pause)[0];
    assert_eq!([&pause["by"], &pause["reason"]], ["admin", MARKUP]);
    rollout.until_reason("Progressing", "Paused");
    page.click("Resume").confirm("Resume up", "it has passed", "wall/up resumed");
    rollout.until_reason("Progressing", "InProgress");

    page.click("Skip").fill("And the sites with these labels", "zone=west").see("has no site that matches");
    page.fill("And the sites with these labels", "zone=east").see("1 site kept from starting");
    page.confirm("Skip up", "no power", "left to go on").see("1 skipped");
    assert_eq!(requests(&fleet, Verb::Skip)[0]["clusters"], json!(["wall-4"]));

    page.follow("wall-2").see("In flight").see("fleet=wall").see("attempt 1").offers("Skip").audit().step(&["back"]);
    page.click("Cancel").see("1 site withdrawn").confirm("Cancel up", "wrong night", "wall/up cancelled");
    assert_eq!(condition(&rollout.until_ended(), "Succeeded")["reason"], "Cancelled");

    fleet.sites.iter().for_each(|site| fleet.release(site));
    page.offers("Retry").click("Retry").confirm("Retry up", "right night", "wall/up retried");
    page.click("Approve retry-1-canaries").confirm("Approve up", "it still is", "wall/up approved");
    page.see("4 complete").see("Succeeded").offers("");
    rollout.delete();
    page.see("There is no rollout wall/up").audit();
    page.step(&["go", "#/site/wall-2/wall/up"]).see("There is no rollout wall/up that has wall-2");
}

#[test]
fn a_campaign_shows_its_rings_beside_their_plan_and_takes_an_approval() {
    let fleet = Fleet::new(Hub::shared(), unique!("ringed"), 2);
    fleet.add_policy("platform");
    fleet.sites.iter().for_each(|site| drop(fleet.label(site, json!({ "openshiftVersion": "4.18.9" }))));
    let spec = json!({
        "clusterSelector": { "matchLabels": { "fleet": "ringed" } },
        "hops": [{ "version": "4.18.9", "managedPolicies": ["platform"] }],
        "rings": [{ "name": "pilot", "count": 1, "promotion": { "approval": true } }, { "name": "rest" }],
        "strategy": { "maxConcurrency": 1 },
        "promotion": { "soak": "0s" },
        "regressionGuard": false,
    });
    fleet.objects(Kind::Campaign).create(json!({ "metadata": { "name": "spring" }, "spec": spec }));
    let rings = json!([{ "name": "pilot", "opensAt": "2020-01-01T00:00:00Z", "passesAt": "2020-01-02T00:00:00Z" }]);
    let plan = json!({ "namespace": "ringed", "name": "spring", "likelyEnd": "2020-01-03T00:00:00Z", "rings": rings });
    std::fs::write(fleet.hub.plane.folder.join("ringed.json"), plan.to_string()).unwrap();
    let ui = Ui::start(&mut fleet.cli().command("ui -n ringed --plan ringed.json"));
    let page = Browser::open(&ui);

    page.see("Ring pilot is waiting for approval").follow("ringed/spring");
    page.see("To 4.18.9").see("Jan 3, 09:00 AM").see("overdue").audit();
    page.click("Approve pilot").confirm("Approve spring", "the pilot is sound", "campaign ringed/spring approved");
    page.see("approved by admin").see("2 succeeded");
}

#[test]
fn only_the_verbs_that_the_user_may_give_are_offered_and_a_missing_right_is_named() {
    let fleet = Fleet::new(Hub::shared(), unique!("restricted"), 2);
    fleet.add_policy("platform");
    fleet.hold("restricted-1");
    fleet.roll_out("up", json!({ "managedPolicies": ["platform"] }));
    let user = fleet.id.and("pauser");
    let cli = fleet.cli_as(&user);
    cli.says("ui", 2, "cannot list ClusterGroupUpgrades");
    fleet.hub.bind(&user, "tranche-pause");
    until("the binding is in force", || {
        fleet.hub.may(&user, "list", "clustergroupupgrades.ran.openshift.io", "").then_some(())
    });

    let ui = Ui::start(&mut cli.command("ui -n restricted"));
    let page = Browser::open(&ui);
    page.see("You may not list and watch").see("Nothing that could be read needs a person");
    page.follow("up").see("as restricted-pauser").see("Present violations are not shown").offers("Pause");
    let subject = json!({ "kind": "rollout", "namespace": "restricted", "name": "up" });
    let refusal = access::steer(&ui, &json!({ "verb": "cancel", "subject": subject, "reason": "r", "dryRun": false }));
    assert!(refusal.contains("you may not cancel"), "{refusal}");
}

#[test]
fn the_hub_is_frozen_and_thawed_and_the_page_outlasts_an_outage() {
    let hub = Hub::spare();
    let fleet = Fleet::new(&hub, unique!("stormy"), 2);
    fleet.add_policy("platform");
    let rollout = fleet.roll_out("up", json!({ "managedPolicies": ["platform"], "clusters": fleet.sites }));
    let ui = serve(&fleet);
    let page = Browser::open(&ui);

    page.offers("Freeze").click("Freeze").fill("Until", "2099-01-01T09:00").see("until 2099-01-01 00:00:00 UTC");
    page.see("stormy-1, stormy-2").confirm("Freeze the hub", "storm", "the hub is frozen");
    let _controller = hub.start_controller();
    rollout.until_reason("Progressing", "Frozen");
    page.click("Unfreeze").see("1 rollout released").confirm("Unfreeze the hub", "calm", "the hub is unfrozen");
    rollout.until_succeeded(&["stormy-1", "stormy-2"]);

    let proxy = Proxy::start(&hub);
    let ui = Ui::start(fleet.cli().command("ui -n stormy --kubeconfig").arg(&proxy.kubeconfig));
    page.visit(&ui).see("2 complete");
    proxy.follow(|it| {
        let fault = if it.traffic == Traffic::Event { Fault::Break } else { Fault::Status(503) };
        (it.plural == "clustergroupupgrades").then_some(fault)
    });
    rollout.delete();
    page.see("The hub cannot be watched").see("Stale").see("2 complete").audit();
    proxy.clear_faults();
    page.see("There are no rollouts").miss("The hub cannot be watched");
}
