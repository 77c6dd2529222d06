//! What expressions come to.

use super::*;

#[test]
fn the_documented_variables_and_functions_work() {
    let truths = [
        "site.name == 'a' && site.available && site.labels.tier == 'gold' && !has(site.labels.hold)",
        "site.labels[?'example.com/hold'].orValue('') == '' && site.labels.?tier.hasValue()",
        "now.getHours(site.annotations['example.com/zone']) == 9 && now.getDayOfWeek() == 4",
        "now - site.steadySince == duration('5m') && now < timestamp('2026-01-02T00:00:00Z')",
        "rollout.metadata.name == 'up' && rollout.spec.timeout + 1 == 241 && !has(rollout.status.clusters)",
        "progress.started && !progress.paused && progress.complete + progress.timedOut == progress.planned / 2",
        "progress.inFlight + progress.failed + progress.batch + progress.batches + progress.retries == 2",
        "progress.deadline - now == duration('1h') && progress.batchDeadline == null",
        "params.limit - 1 == 2 && params.ratio * 2.0 == 1 && site.labels.tier in params.tiers",
        "params.tiers == ['gold'] && ['gold'] == params.tiers && params.tiers + params.tiers == ['gold', 'gold']",
        "{'a': 'go', 'b': 'stop'} == hub.get('ConfigMap', 'data', 'table').data",
        "hub.get('ConfigMap', 'data', 'table').?data[?site.name].orValue('') == 'go'",
        "hub.get('ConfigMap', 'data', 'gone') == null && spoke.get('Node', '', 'gone') == null",
        "hub.list('ConfigMap', 'data', 'x=y').exists_one(it, it.selector == 'x=y')",
        "hub.list('ConfigMap', 'data')[0].selector == ''",
        "spoke.get('Node', '', 'n').ready && http.get('tickets', '/7').approved",
        "semver(site.labels.version).isGreaterThan(semver('4.16.9')) && semver('4.17.0-rc.1').isLessThan(semver('4.17.0'))",
        "semver('1.2.3+a') == semver('1.2.3+b') && semver('1.2.3').compareTo(semver('1.3.0')) == -1",
        "[semver('1.2.3').major(), semver('1.2.3').minor(), semver('1.2.3').patch()] == [1, 2, 3] && !isSemver('4.16')",
        "site.labels.version.matches('^4\\\\.16\\\\.') && matches('ab', 'b') && 'du-17'.find('[0-9]+') == '17'",
        "'A,b'.lowerAscii().split(',').join('-') == 'a-b' && '%s has %d'.format([site.name, 3]) == 'a has 3'",
        "sets.intersects(params.tiers, ['gold', 'silver']) && (params.tiers + ['a']).sort()[0] == 'a'",
        "site.labels.filter(key, key.startsWith('t')).map(key, size(key)) == [4] && 'tier' in site.labels",
        "[1].all(site, site == 1) && [{'x': 1}].all(rollout, rollout.x == 1) && type(site.name) == string",
        "optional.of(1) != optional.none() && !(1 in []) && 1 in ['a', 1]",
        "site.labels.missing == 'x' || true // CEL passes over an error that cannot change the result",
    ];
    for expression in truths {
        assert_eq!(gate(one(expression), "a"), ["allow"], "{expression}");
    }
}

#[test]
fn a_rule_that_errs_or_is_no_bool_waits_and_says_why_even_if_it_would_refuse() {
    let cases = [
        ("site.labels.hold != 'yes'", "no such key: hold"),
        ("site.labels.tier", "it gives string, not bool"),
        ("site.labels.?tier", "it gives optional_type, not bool"),
        ("null", "it gives null, not bool"),
        ("site.labels[?'tier'] != 'gold'", "cannot compare optional_type with string: use orValue() or hasValue()"),
        ("site.labels[?'hold'] != null", "cannot compare optional_type with null_type"),
        ("site.labels.users != 900", "cannot compare string with int"),
        ("!(site.labels.users in [900])", "cannot compare string with int"),
        ("!(site.labels.?tier in site.labels)", "cannot compare optional_type with string"),
        ("!('g' in site.labels.tier)", "`in` takes a list or a map, not string"),
        ("hub.get('ConfigMap', 'data', 'gone').data.frozen != 'true'", "a field is read of null_type"),
        ("hub.get('ConfigMap', 'data', 'gone').?data.hasValue()", "with == null first"),
        ("hub.get('ConfigMap', 'data', 'down') == null", "cannot read ConfigMap data down: the API server is away"),
        ("hub.get('ConfigMap', 'data', 7) == null", "a string is expected, not int"),
        ("http.get('tickets', '/8').approved", "cannot read tickets /8: the endpoint answered 404"),
        ("semver(site.labels.tier).major() == 4", "\"gold\" is no semantic version"),
        ("site.name.matches('(' + site.name)", "\"(a\" is no regular expression"),
        ("now.getHours('Mars/Olympus') > 1", "unknown time zone Mars/Olympus"),
        ("1 / (params.limit - 3) > 0", "Division by zero"),
    ];
    for (expression, cause) in cases {
        let mut settings = one(expression);
        settings["clusterGate"][0]["otherwise"] = "Refuse".into();
        let answer = gate(settings, "a").concat();
        assert!(answer.starts_with("wait: settings.clusterGate[0].expression: "), "{expression}: {answer}");
        assert!(answer.contains(cause), "{expression}: {answer}");
    }
}

#[test]
fn a_spoke_object_that_has_not_come_is_not_taken_for_absent() {
    let expected = [
        "wait: failed expression: spoke.get('Node', '', 'n') == null",
        "wait: settings.clusterGate[0].expression: the site has yet to send its Node n",
        "wait: settings.clusterGate[0].expression: cannot read the site's Node n: forbidden",
    ];
    assert_eq!(gate(one("spoke.get('Node', '', 'n') == null"), "a b c"), expected);
}

#[test]
fn a_variable_has_each_sites_own_value_and_is_named_in_its_error() {
    let mut settings = one("variables.isGold");
    settings["variables"] = json!([
        { "name": "tier", "expression": "site.labels.tier" },
        { "name": "wanted", "expression": "params.?tiers" },
        { "name": "isGold", "expression": "variables.tier in variables.wanted.orValue([])" },
    ]);
    let missing = "wait: settings.clusterGate[0].expression: variables.isGold: variables.tier: no such key: tier";
    assert_eq!(gate(settings, "a b c"), ["allow", "wait: failed expression: variables.isGold", missing]);
}

#[test]
fn endless_loops_fail_the_call_wherever_they_are() {
    const ENDLESS: &str = "lists.range(1000).all(x, lists.range(1000).all(y, true))";
    let error = |field| [format!("error: settings.clusterGate[0].{field}: its loops go round more than 100000 times")];
    assert_eq!(gate(one(&format!("{ENDLESS} || true")), "a b"), error("expression"));

    let mut in_variable = one("variables.endless || true");
    in_variable["variables"] = json!([{ "name": "endless", "expression": ENDLESS }]);
    assert_eq!(gate(in_variable, "a b"), error("expression"));

    let mut in_message = one("false");
    in_message["clusterGate"][0]["messageExpression"] = format!("string({ENDLESS})").into();
    assert_eq!(gate(in_message, "a b"), error("messageExpression"));
}
