//! `rule` selects, orders, gates and reports by the expressions in its settings.

use tranche_core::outside::HttpReply;
use tranche_sim::{
    input::{Input, Source},
    lint::lint,
    outside::{Service, Since, SpokeRule},
    scenario::Scenario,
};

use super::*;

fn ruled(hub: Hub, settings: Value) -> Hub {
    hub.gate("rule", settings).cgu([using("rule")])
}

/// The site `a`, and one rule at one point.
fn one(list: &str, expression: &str) -> Hub {
    ruled(hub(&["a"], &["p"]), json!({ list: [{ "expression": expression }] }))
}

fn granted(hub: Hub, grants: Value) -> Hub {
    hub.amend("rule", json!({ "spec": { "grants": grants } }))
}

#[test]
fn a_site_with_no_key_holds_the_whole_selection_until_it_has_one() {
    let settings = json!({
        "select": [{ "expression": "!has(site.labels.lab)", "message": "it is a lab" }],
        "order": [{ "expression": "int(site.labels.users)" }],
    });
    let sites = hub(&["a", "b", "c"], &["p"]).label("a", json!({ "users": "10" })).label("b", json!({ "lab": "" }));
    let run = ruled(sites, settings).at("5:00", relabel("c", json!({ "users": "9" }))).play_until("4:00");
    run.assert_refused(&["plugin rule: settings.order[0].expression: no such key: users (for c)"]);
    let run = run.play_on();
    assert_eq!(run.spans(), ["a 6:03-7:03", "c 5:03-6:03"]);
    assert_holds(&run.sites(), &["b Deselected", "it is a lab"]);
}

#[test]
fn a_gate_that_reads_the_time_opens_by_itself() {
    for (list, span) in
        [("rolloutGate", "a 10:00-11:00"), ("clusterGate", "a 10:00-11:00"), ("completionGate", "a 0:00-10:00")]
    {
        assert_eq!(one(list, "now.getMinutes('Asia/Kolkata') >= 40").play().spans(), [span], "{list}");
    }
}

#[test]
fn a_batch_gate_sees_the_batches_before() {
    let rule = json!({ "expression": "progress.batch < 2", "otherwise": "Refuse", "message": "two are enough" });
    let run = ruled(hub(&["a", "b", "c"], &["p"]), json!({ "batchGate": [rule] })).play();
    assert_eq!(run.spans(), ["a 0:00-1:00", "b 1:00-2:00"]);
    assert_holds(&[run.ending()], &["False Refused", "two are enough"]);
}

#[test]
fn a_flight_gate_that_allowed_is_asked_again_as_time_passes() {
    let rule = json!({ "expression": "now.getMinutes() < 5", "otherwise": "Refuse", "message": "it is morning" });
    let run = ruled(hub(&["a"], &["p"]).stuck("a"), json!({ "flightGate": [rule] })).play();
    assert_eq!((run.spans(), run.results()), (vec!["a 0:00-5:00".into()], vec!["a failed".into()]));
    assert_holds(&[run.why("a").into()], &["it is morning"]);
}

#[test]
fn a_rule_that_errs_holds_only_its_own_site_and_refuses_none() {
    let rule = json!({ "expression": "site.labels.ready == 'yes'", "otherwise": "Refuse" });
    let sites = hub(&["a", "b"], &["p"]).label("b", json!({ "ready": "yes" }));
    let hub = sites.gate("rule", json!({ "clusterGate": [rule] })).cgu([using("rule"), sliding(1, 10)]);
    let run = hub.at("5:00", relabel("a", json!({ "ready": "yes" }))).play_until("4:00");
    run.assert_says(&["settings.clusterGate[0].expression: no such key: ready", "for a"]);
    assert_eq!(run.play_on().spans(), ["a 5:00-6:00", "b 0:00-1:00"]);
}

#[test]
fn a_site_completes_once_its_own_object_says_so() {
    let node = |since, ready: bool| {
        let node = json!({ "apiVersion": "v1", "kind": "Node", "metadata": { "name": "n" }, "ready": ready });
        SpokeRule { since, objects: [node].into(), ..SpokeRule::default() }
    };
    let hub = one("completionGate", "spoke.get('Node', '', 'n').ready");
    let mut hub = granted(hub, json!({ "spokeReads": [{ "kind": "Node" }] }));
    hub.setup.outside.spokes = vec![node(Since::Always, false), node(Since::Enforced(time("3:00")), true)];
    let run = hub.play();
    assert_eq!(run.ending(), format!("3:00 {COMPLETED}"));
    assert_eq!(run.objects(), NOTHING);
}

#[test]
fn an_endpoint_is_polled_through_an_outage_and_a_no() {
    let hub = one("clusterGate", "http.get('changes', '/sites/' + site.name).approved");
    let mut hub =
        granted(hub, json!({ "http": [{ "name": "changes", "url": "https://changes.test", "methods": ["GET"] }] }));
    let service = Service::new(|now, request| {
        let body = json!({ "approved": request.path == "/sites/a" && now >= time("4:30") });
        Ok(HttpReply {
            status: if now < time("2:00") { 503 } else { 200 },
            headers: vec![],
            body: body.to_string().into(),
        })
    });
    hub.setup.outside.services.insert("changes".into(), service);
    let run = hub.play_until("1:00");
    run.assert_says(&["cannot read changes /sites/a: the endpoint answered 503"]);
    assert_eq!(run.play_on().starts(), ["a 5:00"]);
}

#[test]
fn hub_objects_are_listed_with_their_metadata_and_only_within_the_grant() {
    let play = |namespace: &str| {
        let names = "hub.list('ConfigMap', site.name, 'hold=yes').map(it, it.metadata.name).join()";
        let rule = json!({ "expression": "false", "messageExpression": names });
        let hub = ruled(hub(&["a"], &["p"]), json!({ "clusterGate": [rule] }));
        let mut hub = granted(hub, json!({ "hubReads": [{ "kind": "ConfigMap", "namespaces": [namespace] }] }));
        let object = |(name, hold)| {
            let metadata = json!({ "namespace": "a", "name": name, "labels": { "hold": hold } });
            json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata })
        };
        hub.setup.outside.objects = [("crew", "yes"), ("other", "no")].map(object).into();
        hub.play_until("1:00")
    };
    play("a").assert_says(&["Plugin rule is waiting: crew (at cluster-gate"]);
    play("b").assert_says(&["ConfigMap in namespace \"a\"", "hubReads"]);
}

#[test]
fn conditions_follow_progress_and_a_settled_rollout_writes_none() {
    let conditions = json!([
        { "type": "Halfway", "expression": "progress.started && progress.complete >= 1", "message": "half" },
        { "type": "Odd", "expression": "now.getMinutes() % 2 == 1" },
    ]);
    let run = ruled(hub(&["a", "b"], &["p"]).takes("b", "5:00"), json!({ "conditions": conditions })).play();
    let history = |type_| run.history(UP, &format!("rule.tranche.dev/{type_}"));
    assert_eq!(history("Halfway").len(), 2);
    assert_holds(&history("Halfway")[1..], &["1:0", "True RuleMet: half"]);
    assert_eq!(history("Odd").len(), 7, "{:#?}", history("Odd"));
}

#[test]
fn an_expression_that_loops_or_allocates_without_end_starts_no_site() {
    let doubled = (0..12).fold("'0123456789'".to_owned(), |text, _| text + ".replace('', '0123456789')");
    let cases = [
        ("lists.range(999).all(x, lists.range(999).all(y, true))", "expression: its loops go round more than 100000"),
        (&format!("size({doubled}) > 0"), "memory"),
    ];
    for (expression, cause) in cases {
        let hub =
            one("clusterGate", expression).amend("rule", json!({ "spec": { "limits": { "timeMillis": 60_000 } } }));
        let run = hub.play_until("0:01");
        run.assert_says(&["Plugin rule", cause]);
        assert_eq!(run.spans(), NOTHING);
    }
}

#[test]
fn an_edit_that_breaks_a_rule_shuts_its_gate() {
    let hub = ruled(hub(&["a", "b"], &["p"]), json!({ "clusterGate": [{ "expression": "true" }] }));
    let broken = edit_plugin("rule", json!({ "settings": { "clusterGate": [{ "expression": "ture" }] } }));
    let run = hub.at("0:30", broken).play_until("3:00");
    run.assert_says(&["settings.clusterGate[0].expression: line 1, column 1: unknown variable ture"]);
    assert_eq!(run.starts(), ["a 0:00"]);
}

#[test]
fn lint_names_each_bad_expression_with_its_place() {
    let expressions = [
        ("site.available &&\n  sight.name == 'a'".to_owned(), "line 2, column 3: unknown variable sight"),
        ("site.name ==".into(), "line 1, column 13: "),
        ("hub.get('Secret', 'x', 'y') == null".into(), "spec.grants.hubReads lacks Secret in the namespace x"),
        ("[".repeat(4000), "recursion limit exceeded"),
        ("1".to_owned() + &"+1".repeat(2000), "nested more than 64 levels deep"),
    ];
    let rules = expressions.iter().map(|(expression, _)| json!({ "expression": expression })).collect::<Value>();
    let plugin = json!({
        "apiVersion": "tranche.dev/v1alpha1", "kind": "Plugin", "metadata": { "name": "rule" },
        "spec": { "source": { "builtin": "rule" }, "settings": { "clusterGate": rules } },
    });
    let types = json!({ "apiVersion": "ran.openshift.io/v1alpha1", "kind": "ClusterGroupUpgrade" });
    let cgu = merged(hub(&["a"], &["p"]).manifest(UP, [using("rule")]), types);
    let input = Input::read(vec![Source::new("rules.yaml", format!("{plugin}\n---\n{cgu}"))]).unwrap();
    let findings = lint(&input, Scenario::default(), None).unwrap().findings;
    let messages: Vec<_> = findings.into_iter().map(|finding| finding.message).collect();
    for (place, (_, cause)) in expressions.iter().enumerate() {
        assert_holds(&messages, &[&format!("rule settings.clusterGate[{place}].expression: "), cause]);
    }
}
