//! Site behaviour and timed edits, from flags and from files.

use crate::{CGU, ROOT, folder, report, results, selecting, simulate, simulate_in};

/// The scenario's own keys start at line 13.
fn with(scenario: &str) -> String {
    format!("{CGU}---\nkind: Scenario\n{scenario}")
}

#[test]
fn flags_say_how_sites_behave() {
    for (flags, expected) in [
        ("--takes 5m --takes west:config=90s", ["east complete 0-300", "west complete 300-390"]),
        ("--never east", ["east timedout 0-1800", "west complete 1800-1860"]),
        ("--compliant east:config", ["west complete 3-63", "east nothing-to-do -3"]),
        ("--offline east=0-10m", ["east complete 0-660", "west complete 660-720"]),
    ] {
        assert_eq!(results(&report(CGU, flags)), expected, "{flags}");
    }
}

#[test]
fn a_later_rule_overrides_an_earlier_one_and_flags_override_the_file() {
    let scenario = "takes: 9m\nsites: [{complies: never}, {clusters: [west], complies: when-enforced}]";
    let files = folder(&[("cgu.yaml", with("takes: 1h")), ("night.yaml", scenario.into())]);
    let run = simulate_in(files.path(), "cgu.yaml --scenario night.yaml --takes 2m -o json", "");
    assert_eq!(results(&run.json()), ["east timedout 0-1800", "west complete 1800-1920"]);
}

#[test]
fn a_seed_repeats_a_run_and_another_changes_it() {
    let cgu = selecting("{}").replace("maxConcurrency: 1", "maxConcurrency: 0");
    let play = |seed| results(&report(&cgu, &format!("--clusters 20 --takes 1m-9m --never 25% --seed {seed}")));
    let first = play(1);
    assert_eq!(first.iter().filter(|line| line.contains("timedout")).count(), 5);
    assert_eq!(first, play(1));
    assert_ne!(first, play(2));
}

#[test]
fn users_edit_the_hub_at_set_times() {
    let patch = "patch: {kind: ClusterGroupUpgrade, name: up, merge: {spec: {enable: false}}}";
    for (edits, expected) in [
        ("{at: 30s, pause: up}, {at: 10m, enable: default/up}", ["east complete 0-60", "west complete 600-660"]),
        (&format!("{{at: 30s, {patch}}}"), ["east complete 0-60", "west not-started -"]),
        ("{at: 30s, delete: {kind: ManagedCluster, name: east}}", ["east removed 0-30", "west complete 30-90"]),
    ] {
        assert_eq!(results(&report(with(&format!("edits: [{edits}]")), "")), expected, "{edits}");
    }
}

#[test]
fn a_rollout_that_the_scenario_enables_waits_for_that() {
    let input = with("edits: [{at: 5m, enable: up}]").replace("spec:", "spec:\n  enable: false");
    assert_eq!(results(&report(input, "")), ["east complete 300-360", "west complete 360-420"]);
}

#[test]
fn a_mistake_in_a_scenario_is_refused_with_its_line() {
    for (scenario, expected) in [
        (
            "sites:\n- takes: 1m\n  never: true",
            "15: sites[0].never: unknown field `never`, expected one of `clusters`, `selector`, `percent`, `policies`, \
             `takes`, `complies`, `failsFirst`, `violation`, `breaksAfter`, `offlineAfter`, `offline`, `cutOff`, `lag`, `undoes`, \
             `finishesAfterWithdrawal`, `preCaching`, `backup`",
        ),
        ("seed: '7'", "13: seed: \"7\" is not a whole number: write digits only, without quotes"),
        (
            "sites: [{clusters: [], takes: 1m}]",
            "13: sites[0].clusters: is empty: name some, or leave it out to mean all",
        ),
        ("takes: 5", "13: takes: \"5\" is not a duration in whole seconds: write 90s, 5m or 1h30m"),
        ("start: 22:00", "13: start: \"22:00\" is not a time with a zone: write it like 2026-03-14T22:00:00Z"),
        ("sites: [{clusters: [east]}]", "13: sites[0]: says nothing of these sites: add takes, complies or offline"),
        (
            "sites:\n- takes: 1m\n  clusters:\n  - east\n  - wset",
            "17: sites[0].clusters[1]: no cluster is named \"wset\": did you mean west?",
        ),
        (
            "edits: [{at: 1m}]",
            "13: edits[0]: give exactly one of pause, resume, cancel, retry, skip, approve, freeze, unfreeze, enable, \
             reapply, relabel, revise, apply, patch and delete",
        ),
        (
            "edits: [{at: 1m, pause: other}]",
            "13: edits[0].pause: no ClusterGroupUpgrade is named \"other\": choose from up",
        ),
        (
            "edits: [{at: 1m, patch: {kind: ClusterGroupUpgrade, name: up, merge: {spec: {timeout: 5}}}}]",
            "13: edits[0].patch.merge.spec.timeout: a ClusterGroupUpgrade has no such field",
        ),
    ] {
        assert_eq!(simulate(with(scenario), "").refusal(), format!("error: in.yaml:{expected}"));
    }
}

#[test]
fn a_mistake_in_a_flag_is_refused_with_its_name() {
    assert_eq!(
        simulate(CGU, "--never all:ocp").refusal(),
        "error: --never: no policy is named \"ocp\": choose from config"
    );
    assert_eq!(simulate(CGU, "--scenario -").refusal(), "error: <stdin>: holds no scenario: it is empty");
    assert_eq!(simulate(CGU, "--offline 150%").refusal(), "error: --offline: 150 is not a percentage from 0 to 100");
}

#[test]
fn the_scenario_in_the_manual_plays() {
    let manual = std::fs::read_to_string(format!("{ROOT}/docs/simulator.md")).unwrap();
    let scenario = manual.split("```").find_map(|block| block.strip_prefix("yaml")).unwrap();
    let args = "examples/canary-then-batches --scenario - -o json";
    assert_eq!(results(&simulate_in(ROOT.as_ref(), args, scenario).json()).len(), 20);
}
