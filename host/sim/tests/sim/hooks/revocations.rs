//! A plugin that stops acting in mid-rollout: its component is revoked, or it is switched to monitor mode.

use tranche_api::labels;
use tranche_core::{
    hook::{ActionVerdict::Done, Call, GateVerdict, Point::*},
    operator::left_open,
};

use crate::support::*;

fn x() -> Script {
    script("x", &[ClusterGate, ClusterStart, ClusterClose, RolloutEnd]).answers(|call| match call.question.point() {
        ClusterStart => acts(call, |_| (Done, Some("s".into()))),
        _ => agree(call),
    })
}

fn rolling() -> Hub {
    hub(&["a", "b"], &["p"]).plugin(x()).component(x().version("2")).cgu([using("x")])
}

fn revoke(name: &str, continue_rollouts: bool) -> Edit {
    let spec = json!({ "digest": digest("x", "1"), "continueRollouts": continue_rollouts });
    Edit::Create(Kind::PluginRevocation, json!({ "metadata": { "name": name }, "spec": spec }))
}

fn last_call(run: &Run) -> String {
    run.calls.lines().pop().unwrap()
}

#[test]
fn a_revoked_component_is_not_called_and_its_rollout_waits_until_that_is_taken_back() {
    let hub = rolling().at("0:30", revoke("r", false)).at("3:00", Edit::Restart(time("0:10")));
    let run = hub.at("10:00", Edit::Delete(Kind::PluginRevocation, Key::global("r"))).play_until("9:00");
    assert_eq!((last_call(&run), run.enforced()), ("0:00 cluster-start a".into(), vec!["0:00 a p".into()]));
    run.assert_says(&["Plugin x has a component that is revoked", &digest("x", "1")]);
    assert_eq!(run.health("x"), "Available=False/Revoked Progressing=False/AsExpected Degraded=True/Revoked");
    let run = run.play_on();
    assert_eq!(run.calls.at(ClusterClose)[0], "10:00 cluster-close a=complete[s]");
    assert_eq!(run.ending(), format!("11:00 {COMPLETED}"));
}

#[test]
fn a_rollout_that_may_continue_does_so_and_names_what_was_left_open() {
    let run = rolling().at("0:30", revoke("r", true)).play_until("0:20");
    let open = left_open(&run.world.cgus()[&cgu_key(UP)], &digest("x", "1"), &[]);
    assert_eq!(json!(open), json!([{ "namespace": "default", "name": UP, "plugin": "x", "clusters": ["a"] }]));
    let run = run.play_on();
    assert_eq!((last_call(&run), run.ending()), ("0:00 cluster-start a".into(), format!("2:00 {COMPLETED}")));
    run.assert_says(&["Plugin x is left out, and does not close what it began for the rollout itself, a"]);
}

#[test]
fn one_revocation_that_says_wait_outweighs_another_that_says_continue() {
    let run = rolling().at("0:20", revoke("wait", false)).at("0:30", revoke("continue", true)).play_until("9:00");
    assert_eq!(run.enforced(), ["0:00 a p"]);
}

#[test]
fn a_rollout_that_is_pinned_again_closes_with_the_new_component() {
    let repin = json!({ "metadata": { "annotations": { labels::REPIN: digest("x", "2") } } });
    let hub = rolling().at("0:30", revoke("r", false));
    let hub = hub.at("2:00", edit_plugin("x", json!({ "source": source("x", "2") })));
    let run = hub.at("3:00", Edit::Patch(CGU, cgu_key(UP), repin)).play();
    assert_eq!(run.calls.at(ClusterClose)[0], "3:00 cluster-close a=complete[s]");
    assert!(run.calls.all().iter().all(|call| since_zero(call).is_zero() || call.digest == digest("x", "2")));
    assert_eq!(run.ending(), format!("4:00 {COMPLETED}"));
}

#[test]
fn a_plugin_that_is_switched_to_monitor_still_closes_for_real_what_it_began() {
    let hub = || rolling().at("0:20", edit_plugin("x", json!({ "monitor": true })));
    let tell = |call: &Call| format!("{}{}", describe(call), if call.dry_run { " (dry)" } else { "" });
    for hub in [hub(), hub().at("0:30", Edit::Restart(time("0:10")))] {
        let closes: Vec<_> = hub.play().calls.tell(tell).into_iter().filter(|line| line.contains('=')).collect();
        let expected = [
            "1:00 cluster-close a=complete[s]",
            "2:00 cluster-close b=complete[s] (dry)",
            "2:00 rollout-end -=complete",
        ];
        assert_eq!(closes, expected);
    }
}

#[test]
fn a_rollout_that_started_without_a_revoked_gate_says_so_and_gets_it_back() {
    let shut = script("x", &[ClusterGate]).answers(|call| rulings(call, |_| GateVerdict::Refuse("no".into())));
    let hub = hub(&["a", "b"], &["p"]).plugin(shut.spec(json!({ "requiredNamespaces": ["*"] })));
    let hub = hub.cgu([json!({ "enable": false })]).at("0:10", revoke("r", true)).at("1:00", enable(true));
    let run = hub.at("1:30", Edit::Delete(Kind::PluginRevocation, Key::global("r"))).play();
    assert_eq!(run.results(), ["a complete", "b refused"]);
    run.assert_says(&["Plugin x has a component that is revoked, and the rollout goes on without it"]);
}

#[test]
fn what_is_left_open_includes_the_clusters_that_only_had_before_enable() {
    let hub = hub(&["a", "b"], &["p"]).plugin(script("x", &[BeforeEnable, ClusterClose])).cgu([using("x")]);
    let run = hub.at("0:30", revoke("r", true)).play_until("0:20");
    assert_eq!(
        json!(left_open(&run.world.cgus()[&cgu_key(UP)], &digest("x", "1"), &[])[0].clusters),
        json!(["a", "b"])
    );
    run.play_on().assert_says(&["does not close what it began for the rollout itself, a, b"]);
}
