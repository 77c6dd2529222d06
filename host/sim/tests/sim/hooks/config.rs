//! What an administrator decides: namespaces, settings, Events and monitor mode.

use tranche_core::hook::{
    ActionVerdict, Answer, Change, Field, GateVerdict, Notice, Point::*, Question, Returned, Selection,
};

use super::shut_until;
use crate::support::*;

fn one_site(plugin: Script) -> Hub {
    hub(&["a"], &["p"]).plugin(plugin)
}

#[test]
fn a_namespace_that_is_not_allowed_waits_until_it_is() {
    let hub = one_site(script("x", &[Validate, ClusterStart]).spec(json!({ "allowedNamespaces": ["other"] })));
    let hub = hub.cgu([using("x")]).at("5:00", edit_plugin("x", json!({ "allowedNamespaces": ["default"] })));
    let run = hub.play_until("4:00");
    run.assert_refused(&["PluginUnavailable: Plugin x may not be used in namespace default"]);
    assert_eq!(run.calls.lines(), NOTHING);
    assert_eq!(run.play_on().spans(), ["a 5:00-6:00"]);
}

#[test]
fn a_namespace_that_is_shut_out_in_mid_rollout_waits_and_does_not_succeed() {
    let hub = one_site(script("x", &[ClusterStart, ClusterClose])).cgu([using("x")]);
    let run = hub.at("0:30", edit_plugin("x", json!({ "allowedNamespaces": ["other"] }))).play_until("5:00");
    run.assert_says(&["Plugin x may not be used in namespace default"]);
    assert_eq!(run.history(UP, "Succeeded"), NOTHING);
}

#[test]
fn a_required_plugin_is_used_without_being_listed_and_only_in_its_namespaces() {
    let covering = ["default", "*", "def*", "*ault", "d*a*t"].map(|entry| (entry, "a 5:00-6:00"));
    for (namespace, spans) in covering.into_iter().chain(["other", "def", "default-*"].map(|it| (it, "a 0:00-1:00"))) {
        let gate = script("x", &[ClusterGate]).answers(|call| rulings(call, |_| shut_until(call, "5:00")));
        assert_eq!(one_site(gate.spec(json!({ "requiredNamespaces": [namespace] }))).cgu([]).play().spans(), [spans]);
    }
}

#[test]
fn a_plugins_status_shows_the_points_at_which_it_is_called() {
    let run = one_site(script("x", &[Select, ClusterGate, ClusterClose])).cgu([]).play();
    assert_eq!(run.plugin("x").hook_points, ["select", "cluster-gate", "cluster-close"]);
}

#[test]
fn a_rollout_overrides_only_the_settings_that_are_listed() {
    let spec = json!({ "settings": { "team": "ran", "url": "a" }, "overridable": ["team"] });
    let giving = |settings: Value| {
        let hub = one_site(script("x", &[ClusterStart]).spec(spec.clone()));
        hub.cgu([json!({ "plugins": [{ "name": "x", "settings": settings }] })]).play_until("5:00")
    };
    let settings = giving(json!({ "team": "core" })).calls.tell(|call| json!(call.settings).to_string());
    assert_eq!(settings, [r#"0:00 {"team":"core","url":"a"}"#]);
    giving(json!({ "url": "b" })).assert_refused(&["Plugin x does not let a rollout set \"url\"", "spec.overridable"]);
}

#[test]
fn an_override_that_is_added_after_the_start_is_not_passed_on() {
    let hub = one_site(script("x", &[ClusterClose]).spec(json!({ "settings": { "url": "a" } }))).cgu([using("x")]);
    let run = hub.at("0:30", edit_spec(UP, json!({ "plugins": [{ "name": "x", "settings": { "url": "b" } }] }))).play();
    assert_eq!(run.calls.tell(|call| json!(call.settings).to_string()), [r#"1:00 {"url":"a"}"#]);
}

fn announcing(returned: Returned) -> Returned {
    let notice = Notice { warning: true, reason: "Draining".into(), note: "slowly".into(), cluster: Some("a".into()) };
    Returned { notices: vec![notice], ..returned }
}

#[test]
fn a_plugins_event_needs_its_grant_says_whose_it_is_and_is_not_repeated() {
    let talker = script("x", &[ClusterStart]).answers(|call| {
        let again = || ActionVerdict::Again(call.now + time("1:00"), "".into());
        announcing(verdicts(call, |_| if call.now < moment("3:00") { again() } else { ActionVerdict::Done }))
    });
    let run = one_site(talker.clone().granted(json!({ "events": true }))).cgu([using("x")]).play();
    assert_eq!(run.notices(), ["0:00 Warning Draining: Plugin x: slowly"]);
    assert_eq!(run.events(UP, Some("PluginNotice"))[0]["related"]["name"], "a");

    let run = one_site(talker).cgu([using("x")]).play_until("10:00");
    assert_eq!([run.notices(), run.spans()], [NOTHING; 2]);
    run.assert_says(&["Plugin x was denied", "spec.grants.events"]);
}

#[test]
fn monitor_mode_records_what_a_plugin_would_do_and_does_none_of_it() {
    let meddler =
        script("x", &[Select, ClusterGate, ClusterStart, CompletionGate]).answers(|call| match call.question {
            Question::Select(_) => {
                returned(Ok(Answer::Select(Ok(Selection { clusters: vec!["b".into()], dropped: vec![] }))))
            }
            Question::Gate(ClusterGate, _) => rulings(call, |_| GateVerdict::Refuse("frozen".into())),
            Question::Gate(..) => crash(),
            _ => {
                let change = Change { field: Field::Label, key: "mine".into(), value: Some("yes".into()) };
                let withheld = vec!["POST tickets /changes".into()];
                announcing(Returned { effects: vec![("a".into(), change)], withheld, ..agree(call) })
            }
        });
    let meddler = meddler.spec(json!({ "monitor": true })).granted(json!({ "labels": ["mine"], "events": true }));
    let run = hub(&["a", "b"], &["p"]).plugin(meddler).cgu([using("x"), strategy(2, 10)]).play();
    assert_eq!((run.spans(), run.actions()), (vec!["a 0:00-1:00".into(), "b 0:00-1:00".into()], vec![]));
    assert!(run.calls.all().iter().all(|call| call.dry_run));
    let expected = [
        "0:00 would select b (at select)",
        "0:00 would refuse: frozen (at cluster-gate, for a, b)",
        "0:00 would set the label mine=yes (at cluster-start, for a)",
        "0:00 would send POST tickets /changes",
        "0:00 would record the Event Draining: slowly",
        "1:00 would hold things up, since it crashed: unreachable (at completion-gate, for a, b)",
    ];
    let records = run.notices().into_iter().map(|line| line.replace("Normal PluginMonitored: Plugin x: ", ""));
    assert_eq!(records.collect::<Vec<_>>(), expected);
}

#[test]
fn a_monitored_plugin_that_does_not_load_holds_nothing_up() {
    let broken = script("x", &[ClusterGate]).spec(json!({ "monitor": true, "source": source("x", "missing") }));
    assert_eq!(one_site(broken).cgu([using("x")]).play_until("5:00").spans(), ["a 0:00-1:00"]);
}

#[test]
fn a_monitored_plugin_that_keeps_failing_is_degraded_and_left_out() {
    let failing = script("x", &[ClusterGate]).spec(json!({ "monitor": true })).answers(|_| crash());
    let run = hub(&["a", "b", "c", "d", "e", "f", "g"], &["p"]).plugin(failing).cgu([using("x")]).play_until("8:00");
    assert_eq!(run.calls.all().len(), 5);
    assert_holds(&[run.health("x")], &["Degraded=True/CallsFailing"]);
    assert_eq!(run.ending(), format!("7:00 {COMPLETED}"));
}

#[test]
fn a_grant_that_is_asked_for_and_not_given_shows_on_the_plugin_and_the_rollout() {
    let hub = one_site(script("x", &[ClusterStart]).wanting(json!({ "events": true }))).cgu([using("x")]);
    let run = hub.at("5:00", edit_plugin("x", json!({ "grants": { "events": true } }))).play_until("4:00");
    run.assert_refused(&["Plugin x asks for a grant that it lacks", "spec.grants.events"]);
    assert_eq!(run.health("x"), "Available=False/GrantMissing Progressing=False/AsExpected Degraded=True/GrantMissing");
    assert_eq!(run.play_on().spans(), ["a 5:00-6:00"]);
}

#[test]
fn a_revoked_grant_applies_at_once_even_to_a_pinned_rollout() {
    let marker = script("x", &[ClusterStart]).wanting(json!({ "labels": ["mine"] })).answers(|call| {
        let change = Change { field: Field::Label, key: "mine".into(), value: Some("".into()) };
        Returned { effects: vec![(who(&subjects(call)[0]).into(), change)], ..agree(call) }
    });
    let hub = hub(&["a", "b"], &["p"]).plugin(marker.granted(json!({ "labels": ["mine"] }))).cgu([using("x")]);
    let run = hub.at("0:30", edit_plugin("x", json!({ "grants": null }))).play_until("5:00");
    assert_eq!([run.actions(), run.spans()], [["0:00 a +mine"], ["a 0:00-1:00"]]);
    run.assert_says(&["Plugin x was denied", "spec.grants.labels", "for b"]);
}
