//! `run`, with a plugin that does what its settings say.

use super::*;
use crate::{CGU, selecting};

fn manifest(spec: Value) -> String {
    let mut plugin =
        json!({ "apiVersion": "tranche.dev/v1alpha1", "kind": "Plugin", "metadata": { "name": "m" }, "spec": spec });
    plugin["spec"]["source"] = json!({ "oci": { "reference": "registry.invalid/never/pulled:1" } });
    plugin.to_string()
}

/// Has the plugin do `behaviour` at `point`, on the terms in `spec`.
fn ask(point: &str, (behaviour, text): (&str, &str), mut spec: Value, manifests: &str, flags: &str) -> Run {
    spec["settings"] = json!({ "at": point, "do": behaviour, "text": text });
    let here = folder(&[("plugin.yaml", manifest(spec)), ("in.yaml", manifests.into())]);
    plugin(here.path(), &format!("run {point} in.yaml --component MISBEHAVE {flags}"))
}

/// The JSON output for `CGU` and these other manifests, of a run that ends with this status.
#[track_caller]
fn trial(code: i32, point: &str, deed: (&str, &str), spec: Value, manifests: &str) -> Value {
    let run = ask(point, deed, spec, &format!("{CGU}---\n{manifests}"), "-o json");
    serde_json::from_str(run.ended(code)).expect("the output is JSON")
}

#[test]
fn each_hook_shows_its_answer() {
    let both = |answer: Value| {
        let mut answers = [answer.clone(), answer];
        (answers[0]["cluster"], answers[1]["cluster"]) = ("east".into(), "west".into());
        json!(answers)
    };
    let condition = json!({ "type": "Fine", "status": "Unknown", "reason": "Fine", "message": "Fine" });
    let later = json!({ "verdict": "again", "reason": "x", "until": "2026-01-01T00:01:00Z", "state": "waited" });
    for (point, deed, answers) in [
        ("validate", ("refuse", "x"), json!([{ "verdict": "invalid", "problems": ["spec: x"] }])),
        ("select", ("behave", ""), json!([{ "verdict": "selected", "clusters": ["east", "west"] }])),
        ("select", ("refuse", "x"), json!([{ "verdict": "selected", "dropped": { "east": "x", "west": "x" } }])),
        ("batch-gate", ("refuse", "x"), json!([{ "verdict": "refuse", "reason": "x" }])),
        ("cluster-gate", ("claim", "rack 2"), both(json!({ "verdict": "allow", "claims": { "rack": 2 } }))),
        ("cluster-start", ("again", "x"), both(later)),
        ("report", ("conditions", "Fine"), json!([{ "verdict": "reported", "conditions": [condition] }])),
    ] {
        assert_eq!(trial(0, point, deed, json!({ "grants": { "conditions": true } }), "")["answers"], answers);
    }
}

#[test]
fn an_effect_is_shown_if_it_is_granted_and_denied_if_not() {
    let label = |code, grants| {
        trial(code, "cluster-close", ("label", ""), json!({ "grants": grants }), "")["answers"][0].take()
    };
    let made = json!({ "cluster": "east", "verdict": "done", "labels": { "misbehaved": "true" } });
    assert_eq!(label(0, json!({ "labels": ["mis"] })), made);
    let reason = "the label \"misbehaved\" is not granted: the Plugin needs it in spec.grants.labels";
    assert_eq!(label(1, json!({})), json!({ "cluster": "east", "verdict": "denied", "reason": reason }));
}

#[test]
fn monitor_mode_turns_effects_into_events() {
    let trial = trial(0, "cluster-close", ("label", ""), json!({ "grants": { "labels": [""] }, "monitor": true }), "");
    assert_eq!(trial["answers"][0], json!({ "cluster": "east", "verdict": "done" }));
    assert_has(trial["events"][0]["note"].as_str().unwrap(), "would set the label misbehaved=true");
}

#[test]
fn a_panic_shows_its_message_and_line_as_plain_text() {
    let source = fs::read_to_string(format!("{ROOT}/plugins/misbehave/src/lib.rs")).unwrap();
    let line = source.lines().position(|line| line.contains("panic!(")).unwrap() + 1;
    let run = ask("report", ("panic", "oh\u{1b}[2J"), json!({}), CGU, "");
    assert_has(
        run.ended(1),
        &format!("report: error: the plugin crashed: panicked at misbehave/src/lib.rs:{line}: oh"),
    );
    assert!(!run.stdout.contains('\u{1b}'));
}

#[test]
fn use_is_shown_against_the_plugins_limits() {
    let trial = trial(1, "report", ("grow", ""), json!({ "limits": { "memoryMiB": 8 } }), "");
    assert_eq!(trial["answers"][0]["reason"], "the plugin was stopped at its memory limit of 8 MiB");
    assert_eq!(trial["usage"]["limits"]["memoryMiB"], 8);
    assert!((6.0..=8.0).contains(&trial["usage"]["memoryMiB"].as_f64().unwrap()), "{trial}");
    assert!(trial["usage"]["timeMillis"].as_f64().unwrap() > 0.0);
}

#[test]
fn the_log_is_shown_as_a_hub_would_cut_it() {
    let trial = trial(0, "report", ("flood-logs", "hello"), json!({}), "");
    assert_eq!(trial["log"][0], "INFO hello");
    assert_has(trial["log"][100].as_str().unwrap(), "WARN dropping log lines");
}

#[test]
fn requests_get_the_scenarios_replies_within_the_grant() {
    let spec =
        json!({ "grants": { "http": [{ "name": "tickets", "url": "https://tickets.invalid", "methods": ["POST"] }] } });
    let scenario =
        "{apiVersion: tranche.dev/v1alpha1, kind: Scenario, http: [{endpoint: tickets, path: /new, status: 201}]}";
    let send = |request| ask("rollout-start", ("http-quietly", request), spec.clone(), scenario, "");
    assert_has(send("POST tickets /new X-Site east").ended(0), "request: POST tickets /new -> 201\n  X-Site: east\n");
    assert_has(send("POST tickets /other").ended(0), "the scenario has no reply to this request");
    assert_has(send("DELETE tickets /new").ended(1), "rollout-start: denied: ");
}

#[test]
fn a_spoke_read_is_answered_as_on_the_hubs_second_call() {
    let object = "{apiVersion: v1, kind: Node, metadata: {name: node-1}}";
    let scenario = format!("{{apiVersion: tranche.dev/v1alpha1, kind: Scenario, spokes: [{{objects: [{object}]}}]}}");
    let spec = json!({ "grants": { "spokeReads": [{ "kind": "Node" }] } });
    let trial = trial(1, "batch-gate", ("spoke-read", "east Node node-1"), spec, &scenario);
    assert_has(trial["answers"][0]["reason"].as_str().unwrap(), r#""name":"node-1""#);
    assert_eq!(trial["usage"]["calls"], 2);
}

#[test]
fn an_inspection_reads_the_manifests_and_needs_a_grant_for_its_remedy() {
    let stuck = "{apiVersion: v1, kind: ConfigMap, metadata: {namespace: sites, name: old, finalizers: [a.example/b]}}";
    let mut spec = json!({ "grants": { "hubReads": [{ "kind": "ConfigMap", "namespaces": ["sites"] }] } });
    let inspect =
        |code, spec| trial(code, "inspect", ("remedy", "ConfigMap sites/old"), spec, stuck)["answers"][0].take();
    assert_eq!(inspect(1, spec.clone())["verdict"], "denied");
    spec["grants"]["remedies"] = json!([{ "kind": "ConfigMap", "finalizers": ["a.example/b"] }]);
    let answer = inspect(0, spec);
    assert_eq!(answer["findings"][0]["name"], "old");
    assert_eq!(
        answer["remedies"],
        json!(["remove the finalizer a.example/b from ConfigMap sites/old: it was asked to"])
    );
}

#[test]
fn subjects_are_those_that_the_rollout_selects_in_calls_of_the_batch_size() {
    let cluster = |n| {
        format!(
            "---\n{{apiVersion: cluster.open-cluster-management.io/v1, kind: ManagedCluster, metadata: {{name: s{n}, labels: {{odd: '{}'}}}}}}\n",
            n % 2
        )
    };
    let manifests = selecting("{matchLabels: {odd: '1'}}") + &(0..300).map(cluster).collect::<String>();
    let run = ask("cluster-gate", ("behave", ""), json!({}), &manifests, "");
    assert_eq!(run.ended(0).matches(": allow").count(), 150);
    assert_has(&run.stdout, "each of 2 calls used at most");
}

#[test]
fn flags_alone_are_enough() {
    let flags = "--clusters north --set at=cluster-gate --set do=again --set text=rain --now 2026-03-14T22:00:00Z";
    let run =
        |more| plugin(folder(&[("x", "")]).path(), &format!("run cluster-gate --component MISBEHAVE {flags} {more}"));
    assert_has(run("").ended(0), "north: wait: rain\n  until: \"2026-03-14T22:01:00Z\"\n  state: waited\n");
    assert_has(run("--state waited").ended(0), "north: allow\n");
}

#[test]
fn progress_is_what_the_flags_say() {
    let file = format!("{ROOT}/host/sandbox/components/progress.wasm");
    let here =
        folder(&[("plugin.yaml", manifest(json!({ "grants": { "conditions": true } }))), ("in.yaml", CGU.into())]);
    let run =
        |args: &str| finish(tranche_plugin(here.path()).args(["run", "--component", &file]).args(args.split(' ')));
    assert_has(run("report in.yaml --progress complete=1").ended(0), "1 of 2");
    assert_has(run("select in.yaml").refusal(), "the plugin is not called at select: use one of report");
}

#[test]
fn what_a_hub_would_refuse_is_bad_input() {
    let overriding = |settings| format!("{CGU}  plugins: [{{name: m, settings: {settings}}}]\n");
    let empty = format!(
        "{}---\n{{apiVersion: cluster.open-cluster-management.io/v1, kind: ManagedCluster, metadata: {{name: a}}}}",
        selecting("{matchLabels: {zone: x}}")
    );
    for (spec, manifests, flags, fault) in [
        (json!({}), CGU.into(), "--set text=7", "settings.text: 7 is not of type"),
        (json!({ "overridable": ["text"] }), overriding("{text: 7}"), "", "settings.text: 7 is not of type"),
        (json!({}), overriding("{text: a}"), "", "does not let a rollout set \"text\""),
        (json!({ "allowedNamespaces": ["other"] }), CGU.into(), "", "may not be used in namespace default"),
        (json!({ "limits": { "timeMillis": "long" } }), CGU.into(), "", "plugin.yaml:1: spec.limits.timeMillis"),
        (
            json!({}),
            format!("{CGU}---\n{}", CGU.replace("name: up", "name: down")),
            "",
            "keep one of default/up, default/down",
        ),
        (json!({}), empty, "", "the rollout selects no cluster"),
        (json!({}), CGU.into(), "--outcome timedout", "only cluster-close and rollout-end have an outcome"),
        (json!({}), CGU.into(), "--progress done=1", "--progress: unknown field `done`"),
    ] {
        assert_has(ask("cluster-gate", ("behave", ""), spec, &manifests, flags).refusal(), fault);
    }
}

/// Asks `regression-guard` about 60 sites in a window, of which every third has the card e810.
fn ask_guard(point: &str, flags: &str) -> Run {
    let site = |site: usize| {
        let metadata = json!({ "name": format!("s{site:02}"), "labels": { "nic": if site.is_multiple_of(3) { "e810" } else { "x710" } } });
        json!({ "apiVersion": "cluster.open-cluster-management.io/v1", "kind": "ManagedCluster", "metadata": metadata })
    };
    let spec =
        json!({ "clusterLabelSelectors": [{}], "remediationStrategy": { "mode": "Sliding", "maxConcurrency": 50 } });
    let kind = "ClusterGroupUpgrade";
    let cgu =
        json!({ "apiVersion": "ran.openshift.io/v1alpha1", "kind": kind, "metadata": { "name": "up" }, "spec": spec });
    let manifests = Vec::from_iter((0..60).map(site).chain([cgu]).map(|it| it.to_string())).join("\n---\n");
    let here =
        folder(&[("plugin.yaml", manifest(json!({ "grants": { "conditions": true } }))), ("in.yaml", manifests)]);
    let guard = concat!(env!("CARGO_MANIFEST_DIR"), "/../sandbox/components/regression-guard.wasm");
    std::fs::copy(guard, here.path().join("guard.wasm")).expect("the component is committed");
    plugin(here.path(), &format!("run {point} in.yaml --component guard.wasm {flags}"))
}

#[test]
fn a_plugin_reads_a_stored_plan_and_the_results_that_are_given() {
    let first: Value = serde_json::from_str(ask_guard("cluster-gate", "-o json").ended(0)).expect("the output is JSON");
    assert_eq!((&first["answers"][0]["verdict"], &first["recordLabels"]), (&json!("allow"), &json!(["nic"])));

    let names = |is_e810| {
        Vec::from_iter((0..18).filter(|site| (site % 3 == 0) == is_e810).map(|site| format!("s{site:02}"))).join(",")
    };
    let results =
        format!("--results timedOut={} --results complete={} --results inFlight=s19", names(true), names(false));
    let later = ask_guard("cluster-gate", &results);
    let (later, evidence) = (later.ended(0), "6 of 6 with nic=e810 failed, against 0 of 12 others");
    assert!(later.lines().any(|line| line.starts_with("s18: wait: ") && line.ends_with(evidence)), "{later}");
    assert!(later.contains("s20: allow") && !later.contains("s17:") && !later.contains("s19:"), "{later}");
}

#[test]
fn results_that_no_rollout_could_have_are_refused() {
    for (point, flags, words) in [
        ("cluster-gate", "--results complete=north", "north is not among the rollout's clusters"),
        ("report", "--results complete=east --results failed=east", "east is listed twice"),
        ("select", "--results complete=east", "no cluster has started at select"),
        ("cluster-gate", "--results complete=east,west", "every cluster has started"),
        ("report", "--results inFlight=east,west", "in more than one batch"),
        ("report", "--results done=east", "unknown field `done`"),
    ] {
        let run = ask(point, ("behave", ""), json!({}), CGU, flags);
        assert!(run.refusal().contains(words), "{}", run.refusal());
    }
}
