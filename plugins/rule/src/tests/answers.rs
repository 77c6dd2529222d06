//! How rules make a hook's answer.

use super::*;

#[test]
fn the_first_rule_that_is_false_decides() {
    let rules = json!({ "clusterGate": [
        { "expression": "site.available", "message": "offline" },
        { "expression": "site.labels.tier != 'lab'", "otherwise": "Refuse", "messageExpression": "site.name + ' is a lab'" },
    ] });
    assert_eq!(gate(rules, "a b c"), ["allow", "refuse: b is a lab", "wait: offline"]);
}

#[test]
fn each_gate_has_its_own_rules() {
    let gates = [
        ("rolloutGate", Point::RolloutGate, ""),
        ("batchGate", Point::BatchGate, ""),
        ("clusterGate", Point::ClusterGate, "a"),
        ("flightGate", Point::FlightGate, "a"),
        ("completionGate", Point::CompletionGate, "a"),
    ];
    for (shut, ..) in &gates {
        for (name, point, site) in gates.clone() {
            let (answers, _) = ask(json!({ *shut: [{ "expression": "false", "message": "no" }] }), point, site);
            assert_eq!(answers, [if name == *shut { "wait: no" } else { "allow" }], "{shut} at {name}");
        }
    }
}

#[test]
fn a_message_expression_that_gives_no_text_leaves_the_verdict_as_it_is() {
    let refusal = |message: &str| {
        let rule =
            json!({ "expression": "false", "otherwise": "Refuse", "message": "no", "messageExpression": message });
        gate(json!({ "clusterGate": [rule] }), "a").concat()
    };
    assert_eq!(refusal("' '"), "refuse: no");
    assert_eq!(refusal("7"), "refuse: no (settings.clusterGate[0].messageExpression: it gives int, not string)");
    assert_eq!(refusal("params.x"), "refuse: no (settings.clusterGate[0].messageExpression: no such key: x)");
}

#[test]
fn a_gate_whose_rule_does_not_compile_fails() {
    let answer = gate(one("sight.available"), "a").concat();
    assert!(answer.starts_with("error: settings.clusterGate[0].expression: line 1, column 1: unknown"), "{answer}");
}

#[test]
fn a_dropped_site_has_its_reason_and_needs_no_key() {
    let rules = json!({
        "select": [{ "expression": "has(site.labels.tier)", "message": "it has no tier" }],
        "order": [{ "expression": "site.labels.tier", "descending": true }],
    });
    let dropped = vec![("c".into(), "it has no tier".into())];
    assert_eq!(select(rules, "a b c"), Ok(Selection { clusters: vec!["b".into(), "a".into()], dropped }));
}

#[test]
fn sites_are_ordered_by_each_key_in_turn_and_then_as_they_came() {
    let order = |keys: Value, candidates| select(json!({ "order": keys }), candidates).unwrap().clusters.join(" ");
    let (users, version) = ("int(site.labels.users)", "semver(site.labels.version)");
    assert_eq!(order(json!([{ "expression": users }]), "b c a"), "c a b");
    assert_eq!(order(json!([{ "expression": users, "descending": true }]), "c a b"), "b c a");
    assert_eq!(order(json!([{ "expression": version }]), "a b c"), "b c a");
    assert_eq!(
        order(json!([{ "expression": users }, { "expression": version, "descending": true }]), "b c a"),
        "a c b"
    );
    assert_eq!(order(json!([{ "expression": "site.available" }]), "a b c"), "c a b");
}

#[test]
fn one_site_without_a_value_fails_the_whole_selection() {
    let cases = [
        ("select", "site.labels.tier == 'gold'", "a c", "no such key: tier (for c)"),
        ("select", "site.labels.tier", "a", "it gives string, not bool (for a)"),
        ("select", "site.available", "a x", "it has no ManagedCluster (for x)"),
        ("order", "site.labels.tier", "a c", "no such key: tier (for c)"),
        ("order", "site.name == 'a' ? 1 : 'x'", "a b", "it gives string, which cannot be ordered against int (for b)"),
        ("order", "site.labels", "a", "it gives map, which cannot be ordered against map (for a)"),
        ("order", "null", "a", "it gives null, which cannot be ordered against null (for a)"),
        ("order", "0.0 / 0.0", "a", "it gives double, which cannot be ordered against double (for a)"),
    ];
    for (list, expression, sites, cause) in cases {
        let expected = format!("settings.{list}[0].expression: {cause}");
        assert_eq!(select(json!({ list: [{ "expression": expression }] }), sites), Err(expected));
    }
}

#[test]
fn a_condition_is_true_false_or_unknown_whatever_the_others_are() {
    let rules = settings(json!({ "conditions": [
        { "type": "Broken", "expression": "progress.complete" },
        { "type": "Begun", "expression": "progress.complete\n  > 0" },
        { "type": "Halfway", "expression": "progress.complete >= 5", "messageExpression": "string(progress.complete)" },
    ] }));
    let conditions = hooks::report(&rules, Arc::new(Fake::default())).unwrap();
    let told = conditions.iter().map(|it| format!("{} {:?} {}: {}", it.type_, it.status, it.reason, it.message));
    let expected = [
        "Broken None RuleFailed: settings.conditions[0].expression: it gives int, not bool",
        "Begun Some(true) RuleMet: progress.complete > 0",
        "Halfway Some(false) RuleNotMet: 4",
    ];
    assert_eq!(told.collect::<Vec<_>>(), expected);
}
