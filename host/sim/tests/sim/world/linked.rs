//! The work agent between a top hub and another.

use chrono::TimeDelta;
use tranche_api::{Object, campaign::HubWork, labels, object::Body, steering::Verb};
use tranche_sim::world::{LinkedHub, LinkedHubs, Setup, Stop};

use crate::support::*;

const FREEZE: Kind = Kind::Request(Verb::Freeze);

fn work_key() -> Key {
    Key::new("east", "work")
}

fn freeze(name: &str) -> Value {
    let spec = json!({ "by": "someone", "at": "2026-01-01T00:00:00Z" });
    json!({ "apiVersion": "tranche.dev/v1alpha1", "kind": "Freeze", "metadata": { "name": name }, "spec": spec })
}

fn holding_freezes(names: &[&str]) -> Value {
    json!({ "spec": { "workload": { "manifests": names.iter().map(|name| freeze(name)).collect::<Value>() } } })
}

/// At 1:00 the top hub gets a work with the Freezes `x` and `y`, whose feedback is of `x`. It has no campaign's label,
/// so the engine leaves it alone.
fn linked(edits: Vec<(&str, Edit)>, change: impl FnOnce(&mut LinkedHub)) -> LinkedHubs {
    let paths = json!([
        { "name": "count", "path": ".status.rings[0].count" },
        { "name": "reason", "path": r#".status.conditions[?(@.type=="B")].reason"# },
    ]);
    let config = json!({
        "resourceIdentifier": { "group": "tranche.dev", "resource": "freezes", "name": "x" },
        "feedbackRules": [{ "type": "JSONPaths", "jsonPaths": paths }],
    });
    let work = json!({ "metadata": { "namespace": "east", "name": "work" }, "spec": { "manifestConfigs": [config] } });
    let create = ("1:00", Edit::Create(Kind::HubWork, merged(work, holding_freezes(&["x", "y"]))));
    let edits = edits.into_iter().chain([create]).map(|(at, edit)| (time(at), edit)).collect();
    let mut east = LinkedHub::new("east", Setup::default());
    change(&mut east);
    LinkedHubs::new(Setup { edits, ..Setup::default() }, vec![east], PLUGINS.clone()).unwrap()
}

fn freezes_at(hubs: &mut LinkedHubs, at: &str) -> Vec<String> {
    hubs.run(time(at)).unwrap();
    hubs.hub("east").unwrap().list(FREEZE).map(|it| it["metadata"]["name"].as_str().unwrap().into()).collect()
}

fn feedback_at(hubs: &mut LinkedHubs, at: &str) -> Value {
    hubs.run(time(at)).unwrap();
    let work = hubs.top().get(Kind::HubWork, &work_key()).unwrap();
    work["status"]["resourceStatus"]["manifests"][0]["statusFeedback"]["values"].clone()
}

/// The work as a campaign would read it.
fn read(hubs: &LinkedHubs) -> HubWork {
    let labelled = json!({ "metadata": { "labels": { labels::CAMPAIGN: "c", labels::CAMPAIGN_NAMESPACE: "n" } } });
    let work = merged(hubs.top().get(Kind::HubWork, &work_key()).unwrap().clone(), labelled);
    let Body::HubWork(work) = Object::parse(Kind::HubWork, &work.to_string()).unwrap().body else { panic!() };
    *work
}

fn report(hub: &mut LinkedHub, at: &str) {
    let conditions = json!([{ "type": "A", "reason": "Other" }, { "type": "B", "reason": "Fine" }]);
    let status = json!({ "status": { "rings": [{ "count": 7 }], "conditions": conditions } });
    hub.setup.as_mut().unwrap().edits.push((time(at), Edit::PatchStatus(FREEZE, Key::global("x"), status)));
}

fn reported() -> Value {
    json!([
        { "name": "count", "fieldValue": { "type": "Integer", "integer": 7 } },
        { "name": "reason", "fieldValue": { "type": "String", "string": "Fine" } },
    ])
}

#[test]
fn a_works_objects_come_and_go_with_it() {
    let patch = Edit::Patch(Kind::HubWork, work_key(), holding_freezes(&["x", "z"]));
    let mut hubs = linked(vec![("2:00", patch), ("3:00", Edit::Delete(Kind::HubWork, work_key()))], |_| {});
    assert_eq!(freezes_at(&mut hubs, "1:00"), NOTHING);
    assert_eq!(freezes_at(&mut hubs, "1:01"), ["x", "y"]);
    assert_eq!(read(&hubs).failure, None);
    assert_eq!(freezes_at(&mut hubs, "2:01"), ["x", "z"]);
    assert_eq!(freezes_at(&mut hubs, "3:00"), ["x", "z"]);
    assert!(read(&hubs).is_deleting);
    assert_eq!(freezes_at(&mut hubs, "3:01"), NOTHING);
    assert_eq!((hubs.top().get(Kind::HubWork, &work_key()), hubs.hubs().count()), (None, 1));
    assert_eq!(hubs.run(LIMIT).unwrap(), Stop::Quiet);
}

#[test]
fn feedback_follows_a_change_at_the_next_ten_seconds() {
    let mut hubs = linked(vec![], |hub| report(hub, "2:03"));
    assert_eq!(feedback_at(&mut hubs, "2:09"), Value::Null);
    assert_eq!(feedback_at(&mut hubs, "2:10"), reported());
    assert_eq!(hubs.run(LIMIT).unwrap(), Stop::Quiet);
}

#[test]
fn a_hub_that_is_cut_off_turns_unavailable_and_catches_up_when_it_is_back() {
    let patch = Edit::Patch(Kind::HubWork, work_key(), holding_freezes(&["x"]));
    let mut hubs = linked(vec![("3:00", patch)], |hub| {
        hub.cut_off.push(time("2:00")..time("20:00"));
        report(hub, "4:00");
    });
    assert_eq!(freezes_at(&mut hubs, "19:59"), ["x", "y"]);
    assert_eq!(feedback_at(&mut hubs, "19:59"), Value::Null);
    let offline = TraceEvent::Connection { cluster: "east".into(), online: false };
    assert_eq!(hubs.top().trace().iter().find(|it| it.what == offline).unwrap().at, time("7:00"));
    assert_eq!(freezes_at(&mut hubs, "20:01"), ["x"]);
    assert_eq!(feedback_at(&mut hubs, "20:01"), reported());
}

#[test]
fn a_hub_that_lacks_tranche_says_so_until_it_has_it() {
    let mut hubs = linked(vec![], |hub| hub.lacks_tranche_until = time("30:00"));
    assert_eq!(freezes_at(&mut hubs, "29:59"), NOTHING);
    assert_holds(&[read(&hubs).failure.unwrap()], &["doesn't have a resource type \"Freeze\""]);
    assert_eq!(freezes_at(&mut hubs, "30:00"), ["x", "y"]);
    assert_eq!(read(&hubs).failure, None);
    assert_eq!(linked(vec![], |hub| hub.lacks_tranche_until = TimeDelta::MAX).run(LIMIT).unwrap(), Stop::Quiet);
}

#[test]
fn an_object_that_someone_deletes_is_applied_again_and_the_top_hub_may_be_its_own_managed_cluster() {
    let mut hubs = linked(vec![("2:00", Edit::Delete(FREEZE, Key::global("y")))], |hub| hub.setup = None);
    assert_eq!(freezes_at(&mut hubs, "4:59"), ["x"]);
    assert_eq!(freezes_at(&mut hubs, "5:00"), ["x", "y"]);
    assert_eq!(hubs.worlds().len(), 1);
}
