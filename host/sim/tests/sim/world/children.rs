//! Child policies: what the hub shows of a site, and what the site really holds.

use itertools::Itertools;
use tranche_api::labels;
use tranche_sim::{
    input::{Input, Source},
    scenario::Scenario,
    world::World,
};

use crate::support::*;

fn child<'a>(run: &'a Run, policy: &str) -> &'a Value {
    run.world.child(&policy_key(policy), "a").unwrap()
}

/// The time of day in a timestamp, without the hour, or `old` for one from long before zero.
fn when(timestamp: &Value) -> &str {
    timestamp.as_str().unwrap().strip_prefix("2026-01-01T00:").map_or("old", |rest| rest.trim_end_matches('Z'))
}

/// Each template of site `a`'s child, with its history: `p: NonCompliant 01:02, Compliant old`.
fn histories(run: &Run, policy: &str) -> Vec<String> {
    let entry = |it: &Value| {
        format!("{} {}", it["message"].as_str().unwrap().split(';').next().unwrap(), when(&it["lastTimestamp"]))
    };
    let details = child(run, policy)["status"]["details"].as_array().unwrap().iter();
    let line = |it: &Value| {
        let history = it["history"].as_array().unwrap().iter().map(entry).join(", ");
        format!("{}: {history}", it["templateMeta"]["name"].as_str().unwrap())
    };
    details.map(line).collect()
}

/// The child's generation, and when its spec and its status were written.
fn writes(run: &Run) -> (i64, &str, &str) {
    let metadata = &child(run, "p")["metadata"];
    let [spec, status] = [0, 1].map(|index| &metadata["managedFields"][index]);
    assert!(spec["fieldsV1"]["f:spec"].is_object() && status["subresource"] == "status");
    (metadata["generation"].as_i64().unwrap(), when(&spec["time"]), when(&status["time"]))
}

/// What the root says of site `a`, and the truth.
fn reported_and_actual(run: &Run, policy: &str) -> (Option<bool>, bool) {
    (run.world.compliance(&policy_key(policy), "a"), run.world.holds(&policy_key(policy), "a"))
}

#[test]
fn an_edit_reaches_the_child_and_then_only_the_changed_template_answers() {
    let both = templates([configuration("x", json!({})), configuration("y", json!({}))]);
    let edit = Edit::Revise(policy_key("p"), Some("y".into()));
    let run = hub(&["a"], &["p"]).amend("p", both).compliant("a").at("1:00", edit).play_until("1:00");
    assert_eq!((writes(&run), reported_and_actual(&run, "p")), ((1, "old", "old"), (Some(true), false)));
    let run = run.play_to("1:01");
    assert_eq!((writes(&run), reported_and_actual(&run, "p")), ((2, "01:01", "old"), (Some(true), false)));
    let run = run.play_on();
    assert_eq!((writes(&run), reported_and_actual(&run, "p")), ((2, "01:01", "01:02"), (Some(false), false)));
    assert_eq!(histories(&run, "p"), ["x: Compliant old", "y: NonCompliant 01:02, Compliant old"]);
}

#[test]
fn an_edit_of_metadata_moves_the_time_and_nothing_answers() {
    let run = hub(&["a"], &["p"]).compliant("a").at("1:00", edit_policy("p", soak("5"))).play();
    assert_eq!((writes(&run), reported_and_actual(&run, "p")), ((1, "01:01", "old"), (Some(true), true)));
}

#[test]
fn all_but_an_inform_only_template_answer_the_switch_to_enforce_and_back() {
    let check = configuration("y", json!({ "remediationAction": "InformOnly" }));
    let run = hub(&["a"], &["p"]).amend("p", templates([configuration("x", json!({})), check])).cgu([]);
    let run = run.play_until("0:30");
    assert_eq!(child(&run, "p")["spec"]["remediationAction"], "enforce");
    let run = run.play_on();
    assert_eq!(child(&run, "p")["spec"]["remediationAction"], "inform");
    let x = "x: Compliant 01:01, Compliant 01:00, NonCompliant 00:01, NonCompliant old";
    assert_eq!(histories(&run, "p"), [x, "y: Compliant 01:00, NonCompliant old"]);
}

#[test]
fn a_site_that_is_cut_off_keeps_its_verdict_and_is_tainted_after_five_minutes() {
    let taint = |run: &Run| run.world.get(Kind::ManagedCluster, &Key::global("a")).unwrap()["spec"]["taints"].clone();
    let hub = hub(&["a"], &["p"]).compliant("a").cut_off("a", "0:30", Some("9:00")).at("1:00", revise("p"));
    let run = hub.play_until("5:29");
    assert_eq!((reported_and_actual(&run, "p"), taint(&run)), ((Some(true), false), Value::Null));
    let run = run.play_to("5:30");
    assert_eq!((reported_and_actual(&run, "p"), &taint(&run)[0]["effect"]), ((Some(true), false), &json!("NoSelect")));
    let run = run.play_on();
    assert_eq!((histories(&run, "p"), taint(&run)), (vec!["p: NonCompliant 09:01, Compliant old".into()], Value::Null));
}

#[test]
fn a_placement_with_no_toleration_drops_an_unreachable_site_until_it_is_back() {
    let mut hub = hub(&["a"], &["p"]).compliant("a").site("a", |site| site.offline = vec![time("1:00")..time("9:00")]);
    hub.setup.intolerant.insert(policy_key("p"));
    let run = hub.play_until("2:00");
    assert_eq!((reported_and_actual(&run, "p"), run.world.child(&policy_key("p"), "a")), ((None, true), None));
    assert_eq!(reported_and_actual(&run.play_on(), "p"), (Some(true), true));
}

#[test]
fn a_policy_that_another_has_undone_reads_compliant_until_its_interval_is_up() {
    let slow = templates([configuration("q", json!({ "evaluationInterval": { "compliant": "10m" } }))]);
    let hub = hub(&["a"], &["p", "q"]).amend("q", slow).cgu([json!({ "managedPolicies": ["p"] })]);
    let hub = hub.site("a", |site| {
        (site.compliant, site.undoes) = (Policies::Named(["q".into()].into()), vec![("p".into(), "q".into())]);
    });
    let run = hub.play_until("9:59");
    assert_eq!(reported_and_actual(&run, "q"), (Some(true), false));
    assert_eq!(histories(&run.play_on(), "q"), ["q: NonCompliant 10:00, Compliant old"]);
}

#[test]
fn a_template_that_ignores_pending_reads_compliant_until_its_dependency_is_met() {
    let waits = json!({ "ignorePending": true, "extraDependencies": [{ "name": "p", "compliance": "Compliant" }] });
    let hub = hub(&["a"], &["p", "q"]).amend("q", templates([merged(configuration("q", json!({})), waits)]));
    let run = hub.at("1:00", drift("a", "p", true)).play_until("0:59");
    assert_eq!(reported_and_actual(&run, "q"), (Some(true), false));
    let message = child(&run, "q")["status"]["details"][0]["history"][0]["message"].as_str().unwrap().to_owned();
    assert_holds(&[message], &["Compliant; Dependencies were not satisfied", "but ignorePending is true"]);
    assert_eq!(histories(&run.play_on(), "q"), ["q: NonCompliant 01:01, Compliant old"]);
}

#[test]
fn a_hub_templates_value_changes_the_child_alone_and_the_site_answers_by_its_own_clock() {
    let hub = hub(&["a"], &["p"]).amend("p", holding(json!({ "data": "vlan {{hub .x hub}}" }))).compliant("a");
    let hub = hub.site("a", |site| site.clock_offset = time("7:00"));
    let run = hub.at("1:00", Edit::HubValue("a".into(), "20".into())).play();
    assert!(child(&run, "p")["spec"].to_string().contains("vlan 20"));
    assert_eq!(run.world.get(Kind::Policy, &policy_key("p")).unwrap()["metadata"]["generation"], 1);
    assert_eq!(writes(&run), (2, "01:00", "01:01"));
    assert_eq!(histories(&run, "p"), ["template: NonCompliant 08:01, Compliant old"]);
}

#[test]
fn a_view_shows_which_generation_a_site_has_evaluated() {
    let scope = json!({ "resource": "ConfigurationPolicy", "namespace": "a", "name": "p" });
    let view = json!({ "metadata": { "namespace": "a", "name": "v" }, "spec": { "scope": scope } });
    let hub = hub(&["a"], &["p"]).compliant("a").site("a", |site| site.lag = time("0:45"));
    let seen = |run: &Run| {
        let object = &run.world.get(Kind::ManagedClusterView, &Key::new("a", "v")).unwrap()["status"]["result"];
        json!([object["metadata"]["generation"], object["status"]])
    };
    let run = hub.at("0:00", Edit::Create(Kind::ManagedClusterView, view)).at("1:00", revise("p")).play_until("1:40");
    assert_eq!(seen(&run), json!([2, { "compliant": "Compliant", "lastEvaluatedGeneration": 1 }]));
    assert_eq!(seen(&run.play_on()), json!([2, { "compliant": "NonCompliant", "lastEvaluatedGeneration": 2 }]));
}

/// Plays manifests and a scenario as `tranche simulate` does.
fn simulate(documents: &[Value]) -> Run {
    let input = Input::read([Source::new("input.yaml", documents.iter().join("\n---\n"))]).unwrap();
    let setup = tranche_sim::setup(&input, &Scenario::among(&input).unwrap(), &PLUGINS).unwrap();
    Run { world: World::new(setup, PLUGINS.clone()).unwrap(), calls: Calls::default() }.play_on()
}

fn typed(kind: Kind, object: Value) -> Value {
    merged(object, json!({ "apiVersion": kind.resource().api_version(), "kind": kind.resource().kind }))
}

fn rollout_of_p() -> Value {
    typed(CGU, hub(&["a", "b"], &["p"]).manifest(UP, []))
}

#[test]
fn a_saved_hubs_stale_verdict_stays_stale_and_its_current_one_counts() {
    let written = |spec: &str, status: &str| {
        json!({ "generation": 2, "creationTimestamp": "2031-05-01T08:00:00Z", "managedFields": [
            { "manager": "x", "time": spec, "fieldsV1": { "f:spec": {} } },
            { "manager": "y", "time": status, "fieldsV1": { "f:status": {} }, "subresource": "status" },
        ]})
    };
    let (before, edited, after) = ("2031-05-01T08:00:05Z", "2031-05-02T09:00:00Z", "2031-05-02T09:00:04Z");
    let saved =
        |metadata, status| typed(Kind::Policy, merged(policy("p"), json!({ "metadata": metadata, "status": status })));
    let child = |site: &str, answered| {
        let entry = json!({ "eventName": "policies.p.1", "lastTimestamp": answered, "message": "Compliant; as saved" });
        let detail = json!({ "templateMeta": { "name": "p" }, "compliant": "Compliant", "history": [entry] });
        let place = json!({ "namespace": site, "name": "policies.p", "labels": { labels::ROOT_POLICY: "policies.p" } });
        saved(merged(written(edited, answered), place), json!({ "compliant": "Compliant", "details": [detail] }))
    };
    let entries = ["a", "b"].map(|site| json!({ "clustername": site, "compliant": "Compliant" }));
    let root = saved(written(edited, after), json!({ "status": entries }));
    let run = simulate(&[root, child("a", after), child("b", before), rollout_of_p()]);
    assert_eq!(run.enforced().iter().map(|line| line.split_once(' ').unwrap().1).collect_vec(), ["b p"]);
    assert_eq!(histories(&run, "p"), ["p: Compliant old"]);
}

#[test]
fn a_scenario_revises_a_policy_and_cuts_a_site_off() {
    let sites = json!([{ "complies": "already" }, { "clusters": ["b"], "cutOff": "0s-20m", "lag": "5s" }]);
    let edits = json!([{ "at": "1m", "revise": "p" }, { "at": "2m", "enable": UP }]);
    let scenario = json!({ "apiVersion": "tranche.dev/v1alpha1", "kind": "Scenario", "sites": sites, "edits": edits });
    let run = simulate(&[merged(rollout_of_p(), json!({ "spec": { "enable": false } })), scenario]);
    assert_eq!(run.enforced(), ["2:00 a p", "3:00 b p"]);
    assert_eq!(run.ending(), format!("21:00 {COMPLETED}"));
}

#[test]
fn an_offline_site_does_not_owe_a_policy_that_never_bound_it() {
    let only_a = json!({ "status": { "status": [{ "clustername": "a", "compliant": "NonCompliant" }] } });
    let sites = json!([{ "clusters": ["b"], "offline": "0s-5m" }]);
    let scenario = json!({ "apiVersion": "tranche.dev/v1alpha1", "kind": "Scenario", "sites": sites });
    let rollout = merged(rollout_of_p(), json!({ "spec": { "managedPolicies": ["p", "q"] } }));
    let run = simulate(&[rollout, typed(Kind::Policy, merged(policy("q"), only_a)), scenario]);
    assert_eq!(run.results(), ["a complete", "b complete"]);
}
