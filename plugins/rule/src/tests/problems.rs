//! What validation finds.

use super::*;

#[test]
fn a_bad_expression_is_named_with_its_line_and_column() {
    let cases = [
        ("site.available &&\n  && true", "line 2, column 3: "),
        ("site.name == 'a", "line 1, column 14: "),
        ("", "line 1, column 1: "),
        ("has(now)", "line 1, column 5: invalid argument to has() macro"),
        ("true &&\n  'é' == sight.name // why", "line 2, column 10: unknown variable sight: there are site, rollout"),
        ("[1].all(x, x > 0) && x > 0", "line 1, column 22: unknown variable x"),
        ("!site.lables.x", "line 1, column 2: site has no field lables: it has name, labels, annotations, available"),
        ("has(site.labels)", "line 1, column 5: write site with a dot and a field: it has name, "),
        ("variables.x", "line 1, column 1: variables has no field x: none is defined before this"),
        ("site.name.startWith('a')", "line 1, column 20: unknown function startWith"),
        ("hub.got('a', 'b', 'c')", "line 1, column 8: unknown function hub.got"),
        ("startsWith('a', 'b')", "line 1, column 11: there is no function startsWith that takes 2 arguments"),
        ("site.name.size(1) > 0", "line 1, column 15: there is no method size that takes 1 argument"),
        ("hub.get('ConfigMap', 'x')", "line 1, column 8: there is no function hub.get that takes 2 arguments"),
        ("Site{name: 'a'}.name == ''", "there is no type Site"),
        ("site.name.matches('(')", "line 1, column 18: \"(\" is no regular expression"),
        ("duration('1 day') > duration('1h')", "line 1, column 9: duration: "),
        ("now > timestamp('tomorrow')", "line 1, column 16: timestamp: "),
        ("semver('4.16').major() == 4", "line 1, column 7: \"4.16\" is no semantic version"),
        ("hub.get('ConfigMap', 'x', 'y')", "column 8: spec.grants.hubReads lacks ConfigMap in the namespace x"),
        ("hub.list('ConfigMap', '')", "spec.grants.hubReads lacks ConfigMap in all namespaces"),
        ("hub.list('Pod', site.name)", "spec.grants.hubReads lacks Pod"),
        ("spoke.get('Pod', 'x', 'y')", "spec.grants.spokeReads lacks Pod"),
        ("http.get('other', '/')", "spec.grants.http lacks GET on the endpoint other"),
    ];
    for (expression, cause) in cases {
        let found = problems(one(expression));
        let [problem] = &found[..] else { panic!("{expression}: {found:?}") };
        assert!(problem.starts_with("rule settings.clusterGate[0].expression: line "), "{expression}: {problem}");
        assert!(problem.contains(cause), "{expression}: {problem}");
    }
}

#[test]
fn every_setting_with_a_problem_is_named_once() {
    let found = problems(json!({
        "variables": [
            { "name": "early", "expression": "variables.ready" },
            { "name": "ready", "expression": "spoke.get('Node', '', 'n').ready" },
            { "name": "ready", "expression": "true" },
        ],
        "select": [{ "expression": "variables.early" }, { "expression": "variables.ready" }],
        "order": [{ "expression": "progress.planned" }],
        "batchGate": [{ "expression": "true", "messageExpression": "site.name" }],
        "conditions": [{ "type": "Same", "expression": "true" }, { "type": "Same", "expression": "true" }],
    }));
    let expected = [
        "variables[0].expression: line 1, column 1: variables has no field ready: none is defined before this",
        "select[1].expression: line 1, column 1: spoke cannot be used at this point, and variables.ready needs it",
        "order[0].expression: line 1, column 1: progress cannot be used at this point",
        "batchGate[0].messageExpression: line 1, column 1: site cannot be used at this point",
        "variables[2].name: ready is given twice",
        "conditions[1].type: Same is given twice",
    ];
    assert_eq!(found, expected.map(|problem| format!("rule settings.{problem}")));
}

#[test]
fn nesting_without_end_is_a_problem() {
    let cases = [
        ("(1+".repeat(1000) + "1" + &")".repeat(1000), "recursion limit exceeded: 64"),
        ("!(".repeat(1000) + "true" + &")".repeat(1000), "recursion limit exceeded: 64"),
        ("[".repeat(4000), "recursion limit exceeded: 64"),
        ("1".to_owned() + &"+1".repeat(2000), "nested more than 64 levels deep"),
        ("params".to_owned() + &".a".repeat(2000), "nested more than 64 levels deep"),
        ("true?1:".repeat(500) + "1", "64"),
        ("1+".repeat(1_000_000) + "1", "it has more than 4096 bytes"),
    ];
    for (expression, cause) in cases {
        let found = problems(one(&expression)).concat();
        assert!(found.contains(cause), "{expression:.20}: {found}");
    }
    let link = |n: usize| json!({ "name": format!("v{n}"), "expression": format!("[variables.v{}]", n - 1) });
    let chain = [json!({ "name": "v0", "expression": "1" })].into_iter().chain((1..40).map(link)).collect::<Value>();
    let found = problems(json!({ "variables": chain }));
    assert_eq!(
        found,
        ["rule settings.variables[32].expression: line 1, column 2: it is nested more than 64 levels deep"]
    );
}
