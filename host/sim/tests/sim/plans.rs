//! Plans of campaigns that a hub has. The hub is a world that was stopped on the way.

use chrono::TimeDelta;
use tranche_api::{Time, steering::Verb};
use tranche_core::operator::Command;
use tranche_sim::{
    input::{Input, InputError, RolloutFilter, Source},
    outside::{FakeOutside, Fakes},
    plan::{Plan, Question, plan},
    scenario::Scenario,
    world::{Action, World},
};

use crate::support::*;

/// One site in the lab and eight others. Each night has two turns of an hour, for two sites each.
const MANIFESTS: &str = "
apiVersion: tranche.dev/v1alpha1
kind: Campaign
metadata: {name: eus, namespace: fleet}
spec:
  clusterSelector: {matchLabels: {role: site}}
  hops: [{version: 4.17.20, managedPolicies: [to-17]}, {version: 4.18.9, managedPolicies: [to-18]}]
  rings: [{name: lab, count: 1, promotion: {soak: 30h, approval: true}}, {name: rest}]
  strategy: {maxConcurrency: 2, clusterTimeout: 90}
  regressionGuard: false
  plugins: [{name: nights}]
---
apiVersion: tranche.dev/v1alpha1
kind: Plugin
metadata: {name: nights}
spec: {source: {builtin: maintenance-window}, settings: {defaultZone: UTC, windows: [{start: '23:00', end: '02:00'}]}}
";

fn scenario(keys: &str) -> Scenario {
    Scenario::read(Source::new("scenario.yaml", format!("{{{keys}}}"))).unwrap()
}

/// The hub so many hours after 1 January began.
fn hub_after(hours: f64, approves: bool, edits: Vec<(TimeDelta, Edit)>) -> World {
    let input = Input::read([Source::new("in.yaml", MANIFESTS)]).unwrap();
    let mut setup = tranche_sim::setup(&input, &scenario("clusters: 9, takes: 1h"), &PLUGINS).unwrap();
    setup.approves_after = approves.then(TimeDelta::zero);
    setup.edits.extend(edits);
    let mut world = World::new(setup, PLUGINS.clone()).unwrap();
    world.run(TimeDelta::minutes((hours * 60.0) as i64)).unwrap();
    world
}

fn read_hub(objects: Vec<Value>) -> Result<Input, InputError> {
    let hub = FakeOutside::new(Fakes { objects, ..Fakes::default() }, Time::UNIX_EPOCH);
    let (mut input, filter) =
        (Input::default(), RolloutFilter { namespace: "fleet".into(), names: vec![], campaigns: vec![] });
    tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(input.add_hub(&hub, &filter))?;
    Ok(input)
}

fn plan_from(world: &World, start: &str, keys: &str) -> Plan {
    let kinds = Kind::WATCHED.iter().flat_map(|kind| world.list(*kind).map(move |it| (kind, it)));
    let objects = kinds.map(|(kind, object)| {
        let mut object =
            merged(object.clone(), json!({ "apiVersion": kind.resource().api_version(), "kind": kind.to_string() }));
        let key = Key::new("fleet", object["metadata"]["name"].as_str().unwrap());
        if *kind == Kind::Policy && object["metadata"]["namespace"] == "fleet" {
            let entries = (1..=9).map(|number| format!("site-{number}")).map(|site| {
                let is_compliant = world.compliance(&key, &site).unwrap();
                json!({ "clustername": site, "compliant": if is_compliant { "Compliant" } else { "NonCompliant" } })
            });
            object["status"] = json!({ "status": entries.collect::<Value>() });
        }
        object
    });
    let input = read_hub(objects.collect()).unwrap();
    plan(&input, &scenario(&format!("start: '2026-01-{start}:00Z', {keys}")), &Question::default()).unwrap()
}

/// The day of the month and the upgrades of each night.
fn nights(plan: &Plan) -> Vec<String> {
    plan.calendar.nights.iter().map(|night| format!("{} {}", night.date.format("%-d"), night.upgrades)).collect()
}

fn hour(time: Option<Time>) -> String {
    time.unwrap().format("%-d %H").to_string()
}

#[test]
fn a_plan_keeps_to_the_hubs_windows_and_to_what_is_left_of_a_soak() {
    // The lab was done at about 00:01 on the 2nd.
    let world = hub_after(36.0, true, vec![]);
    let plan = plan_from(&world, "02T12:00", "takes: 1h");
    assert_eq!(hour(plan.rings[0].passes_at), "3 06", "{plan:#?}");
    assert_eq!(nights(&plan), ["3 4", "4 4", "5 4", "6 4"]);
    let real = hub_after(500.0, true, vec![]).campaign(&Key::new("fleet", "eus")).unwrap().status.completed_at;
    assert_eq!((hour(plan.likely_end), plan.counts.succeeded), (hour(real), 9));
}

#[test]
fn a_plan_goes_on_from_a_running_rollout_at_the_pace_that_its_sites_have_shown() {
    // On the night of the 5th, two sites have done the last hop, and two are at it.
    let plan = plan_from(&hub_after(120.5, true, vec![]), "06T00:30", "");
    assert_eq!(nights(&plan), ["6 4", "7 2"], "{plan:#?}");
    assert_eq!((plan.calendar.nights[0].done, plan.counts.succeeded), (7, 9));
    assert_holds(&[plan.remarks.notes.join("\n")], &["a release takes 60m-60m on a site, as it has in 12 upgrades"]);
}

#[test]
fn a_plan_resumes_and_approves_a_campaign_and_keeps_its_skips() {
    let steer =
        |command| (TimeDelta::hours(60), Edit::Steer(Action::Campaign(Key::new("fleet", "eus"), command).into()));
    let skip = Command::Skip { sites: vec!["site-8".into(), "site-9".into()], selector: None };
    let world = hub_after(84.0, false, vec![steer(skip), steer(Command::Pause)]);
    assert_eq!([Verb::Pause, Verb::Skip].map(|verb| world.list(Kind::Request(verb)).count()), [1, 1]);
    let plan = plan_from(&world, "04T12:00", "takes: 1h");
    assert_holds(&[plan.remarks.notes.join("\n")], &["fleet/eus is taken to be resumed"]);
    assert_eq!((hour(plan.rings[0].passes_at), plan.counts.succeeded, plan.counts.skipped), ("4 12".into(), 7, 2));
}

#[test]
fn a_hubs_campaign_that_spans_hubs_is_refused_with_that_cause() {
    let spec = json!({ "clusterSelector": {}, "hops": [], "rings": [], "hubs": { "selector": {} } });
    let metadata = json!({ "namespace": "fleet", "name": "eus" });
    let campaign =
        json!({ "apiVersion": "tranche.dev/v1alpha1", "kind": "Campaign", "metadata": metadata, "spec": spec });
    assert_holds(&[read_hub(vec![campaign]).err().unwrap().to_string()], &["Campaign fleet/eus", "it spans hubs"]);
}
