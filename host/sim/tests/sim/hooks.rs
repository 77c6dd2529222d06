//! The five hooks and a Plugin's life, with scripted plugins.

mod actions;
mod claims;
mod closing;
mod config;
mod failures;
mod gates;
mod holds;
mod inspections;
mod lifecycle;
mod objects;
mod requirements;
mod revocations;
mod spokes;
mod start_labels;
mod state;

use tranche_api::plugin::GroupKind;
use tranche_core::hook::{Call, GateVerdict, Point::*, Read, Returned};

use crate::support::*;

fn kind(group: &str, kind: &str) -> GroupKind {
    GroupKind { group: group.into(), kind: kind.into() }
}

/// A gate's verdict that says wait until a time, and allows from then on.
fn shut_until(call: &Call, until: &str) -> GateVerdict {
    if call.now < moment(until) { GateVerdict::Wait("not yet".into(), Some(moment(until))) } else { ALLOW }
}

fn having_read(reads: impl IntoIterator<Item = Read>, returned: Returned) -> Returned {
    Returned { reads: reads.into_iter().collect(), ..returned }
}

#[test]
fn a_cluster_meets_every_hook_in_order_and_plugins_go_by_priority_and_then_in_reverse() {
    let points = [RolloutStart, BeforeEnable, ClusterStart, ClusterApplied, ClusterClose, RolloutEnd];
    let gates = script("gate", &[Validate, Select, RolloutGate, BatchGate, ClusterGate, FlightGate, CompletionGate]);
    let hub = hub(&["a"], &["p"]).plugin(gates).plugin(script("inner", &points).spec(json!({ "priority": 5 })));
    let hub = hub.plugin(script("outer", &points).spec(json!({ "priority": -5 })));
    let run = hub.cgu([using_all(&["inner", "gate", "outer"])]).play();
    let expected = [
        "0:00 gate validate",
        "0:00 gate select",
        "0:00 gate rollout-gate -",
        "0:00 gate batch-gate -",
        "0:00 outer rollout-start -",
        "0:00 gate cluster-gate a",
        "0:00 inner rollout-start -",
        "0:00 outer before-enable a",
        "0:00 inner before-enable a",
        "0:00 outer cluster-start a",
        "0:00 inner cluster-start a",
        "0:00 gate flight-gate a",
        "1:00 inner cluster-applied a",
        "1:00 outer cluster-applied a",
        "1:00 gate completion-gate a",
        "1:00 inner cluster-close a=complete",
        "1:00 outer cluster-close a=complete",
        "1:00 inner rollout-end -=complete",
        "1:00 outer rollout-end -=complete",
    ];
    assert_eq!(run.calls.tell(|call| format!("{} {}", call.plugin, describe(call))), expected);
    assert_eq!(run.ending(), format!("1:00 {COMPLETED}"));
}

#[test]
fn no_gate_or_action_is_called_while_a_rollout_is_disabled_and_no_selector_after_its_start() {
    let hub = hub(&["a"], &["p"]).plugin(script("x", &[Select, RolloutGate, RolloutStart]));
    let hub = hub.cgu([using("x"), json!({ "enable": false })]).at("5:00", enable(true));
    let run = hub.at("5:30", edit_spec(UP, strategy(1, 90))).play();
    assert_eq!(run.calls.lines(), ["0:00 select", "5:00 select", "5:00 rollout-gate -", "5:00 rollout-start -"]);
}
