//! One workload gives the same on the in-memory hub and on a real API server.

use std::collections::BTreeMap;

use chrono::TimeDelta;
use itertools::Itertools;
use serde_json::{Value, json};
use tranche_api::{Key, Kind, Time};
use tranche_sim::world::{Behaviour, Plugins, Policies, Setup, Stop, TraceEvent, World};

use crate::{
    faults,
    harness::{Fleet, Hub, audit::has_ended, condition, unique, until},
};

const FLEET: &str = "twin";
/// The site that complies with everything from the outset.
const COMPLIANT: &str = "twin-3";
const POLICIES: [&str; 3] = ["platform", "operators", "config"];
const ROLLOUTS: [&str; 2] = ["first", "second"];

/// A canary and two batches through two policies, and a rollout that waits for that.
fn cgus() -> [Value; 2] {
    let mut first = faults::spec(json!({ "maxConcurrency": 2, "canaries": ["twin-5"] }));
    first["clusterLabelSelectors"] = json!([{ "matchLabels": { "fleet": FLEET } }]);
    let second = json!({
        "clusters": ["twin-1", "twin-2", COMPLIANT],
        "managedPolicies": ["config"],
        "remediationStrategy": { "maxConcurrency": 1 },
        "blockingCRs": [{ "name": "first", "namespace": FLEET }],
        "actions": { "afterCompletion": { "addClusterLabels": { "configured": "yes" } } },
    });
    // Without it, the names of their objects would follow from their uids.
    let annotations = json!({ tranche_api::labels::NAME_SUFFIX: "x" });
    [("first", first), ("second", second)].map(
        |(name, spec)| json!({ "metadata": { "namespace": FLEET, "name": name, "annotations": annotations }, "spec": spec }),
    )
}

/// Plays the real hub's clusters and root policies, and the CGUs. No two sites take equally long.
fn simulate(hub: &Hub, fleet: &Fleet) -> World {
    let manifest = |kind: Kind, namespace: &str, name: &str| {
        let object = hub.objects(kind, namespace).get(name).unwrap();
        let mut metadata = object["metadata"].as_object().unwrap().clone();
        metadata.retain(|key, _| ["namespace", "name", "labels"].contains(&key.as_str()));
        (kind, json!({ "metadata": metadata, "spec": object["spec"] }))
    };
    let clusters = fleet.sites.iter().map(|site| manifest(Kind::ManagedCluster, "", site));
    let policies = POLICIES.map(|policy| manifest(Kind::Policy, FLEET, policy));
    let objects = clusters.chain(policies).chain(cgus().map(|cgu| (Kind::ClusterGroupUpgrade, cgu))).collect();
    let sites = fleet.sites.iter().zip([5, 2, 1, 3, 4, 7]).map(|(site, minutes)| {
        let compliant = if site == COMPLIANT { Policies::All } else { Policies::None };
        let takes = TimeDelta::minutes(minutes);
        (site.into(), Behaviour { takes: takes..=takes, compliant, ..Behaviour::default() })
    });
    let setup = Setup { objects, sites: sites.collect(), ..Setup::default() };
    let mut world = World::new(setup, Plugins::new().unwrap()).unwrap();
    assert_eq!(world.run(TimeDelta::days(1)).unwrap(), Stop::Quiet);
    world
}

/// Has the real sites comply in the order of the simulated ones, and requires the same enforcements and withdrawals
/// in between. Those go to different Placements at once, so they have no order among themselves.
fn follow(world: &World, fleet: &Fleet) {
    let (mut told, mut due) = (0, Vec::<String>::new());
    let mut catch_up = |due: &mut Vec<String>| {
        let enforcement_log = until(&format!("the real hub has {due:?}"), || {
            Some(fleet.enforcement_log()).filter(|enforcement_log| enforcement_log.len() >= told + due.len())
        });
        assert_eq!(
            enforcement_log[told..].iter().cloned().sorted().collect_vec(),
            due.drain(..).sorted().collect_vec()
        );
        told = enforcement_log.len();
    };
    for happening in world.trace() {
        match &happening.what {
            TraceEvent::Enforced { cluster, policy, .. } => due.push(format!("+{cluster} {}", policy.name)),
            TraceEvent::Withdrawn { cluster, policy, .. } => due.push(format!("-{cluster} {}", policy.name)),
            TraceEvent::Compliance { cluster, policy, compliant: true } => {
                catch_up(&mut due);
                fleet.comply(cluster, &policy.name);
            }
            _ => {}
        }
    }
    catch_up(&mut due);
    assert_eq!(told, 2 * (5 * 2 + 2), "five sites get two policies, and two of them a third");
}

/// The same, with a word in place of each timestamp, and without the record of how long each site took.
fn without_times(value: &Value) -> Value {
    match value {
        Value::Object(fields) => fields
            .iter()
            .filter(|(key, _)| *key != "times")
            .map(|(key, value)| (key.clone(), without_times(value)))
            .collect(),
        Value::Array(items) => items.iter().map(without_times).collect(),
        Value::String(text) if text.parse::<Time>().is_ok() => json!("a time"),
        _ => value.clone(),
    }
}

/// For each type, all that its conditions said, in order. Only the real fleet is new enough to have to settle.
fn condition_history(conditions: impl Iterator<Item = Value>) -> BTreeMap<String, Vec<Value>> {
    let conditions = conditions.filter(|it| !it["message"].as_str().unwrap().ends_with("to settle"));
    let by_type = conditions.map(|it| (it["type"].to_string(), without_times(&it))).into_group_map();
    by_type.into_iter().map(|(type_, said)| (type_, said.into_iter().dedup().collect())).collect()
}

/// What some Events say. They are sent side by side, so they too have no order.
fn gist<'a>(events: impl IntoIterator<Item = &'a Value>) -> Vec<String> {
    let fields = ["/regarding/name", "/type", "/reason", "/action", "/note", "/related/name", "/metadata/annotations"];
    let line = |event: &Value| {
        let mut line = json!(fields.map(|field| event.pointer(field)));
        line.sort_all_objects();
        line.to_string()
    };
    events.into_iter().map(line).sorted().collect()
}

#[test]
fn the_simulator_and_a_real_api_server_agree() {
    let hub = Hub::shared();
    let fleet = faults::fleet(hub, unique!("twin"), 6);
    fleet.add_policy("config");
    fleet.sites.iter().for_each(|site| fleet.hold(site));
    POLICIES.iter().for_each(|policy| fleet.comply(COMPLIANT, policy));
    let world = simulate(hub, &fleet);
    let trace = || world.trace().iter().map(|happening| &happening.what);

    let real = fleet.objects(Kind::ClusterGroupUpgrade);
    let history = real.record();
    for cgu in cgus() {
        real.create(cgu);
    }
    history.first("second", "is blocked", |cgu| condition(cgu, "Progressing")["reason"] == "IncompleteBlockingCR");
    follow(&world, &fleet);

    for name in ROLLOUTS {
        let ended = history.first(name, "has ended", has_ended);
        assert_eq!(condition(&ended, "Succeeded")["status"], "True");
        let simulated = world.get(Kind::ClusterGroupUpgrade, &Key::new(FLEET, name)).unwrap();
        assert_eq!(without_times(&ended["status"]), without_times(&simulated["status"]), "the status of {name}");

        let states =
            history.changes().into_iter().map(|change| change.object).filter(|cgu| cgu["metadata"]["name"] == name);
        let said = states.filter_map(|cgu| cgu["status"]["conditions"].as_array().cloned()).flatten();
        let simulated = trace().filter_map(|what| match what {
            TraceEvent::Condition { cgu, condition } if cgu.name == name => Some(json!(condition)),
            _ => None,
        });
        assert_eq!(condition_history(said), condition_history(simulated), "the conditions of {name}");
    }
    for site in &fleet.sites {
        let real = hub.objects(Kind::ManagedCluster, "").get(site).unwrap();
        let simulated = world.get(Kind::ManagedCluster, &Key::global(site)).unwrap();
        assert_eq!(real["metadata"]["labels"], simulated["metadata"]["labels"], "the labels of {site}");
    }
    let simulated =
        gist(trace().filter_map(|what| if let TraceEvent::Event { event, .. } = what { Some(event) } else { None }));
    let events = until("the Events have come", || {
        Some(fleet.objects(Kind::Event).list()).filter(|events| events.len() >= simulated.len())
    });
    assert_eq!(gist(&events), simulated);
    fleet.audit();
}
