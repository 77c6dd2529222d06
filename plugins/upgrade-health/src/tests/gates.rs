use tranche_sdk::{Decision, Point};

use super::*;
use crate::gate::{Gate, NOT_YET};

fn failing() -> Health {
    health(updating(90, "etcd"), &[("etcd", working(80).with("Available=False", 80, ""))])
}

fn is_allowed(gate: Gate, health: &Health) -> bool {
    gate.decide(health, None, NOW) == Decision::allow()
}

#[test]
fn by_default_the_start_and_the_completion_are_gated_and_no_site_is_failed_early() {
    let gates =
        [Point::ClusterGate, Point::FlightGate, Point::CompletionGate].map(|at| Gate::at(&at, &Settings::default()));
    assert!(matches!(gates, [Some(Gate::Start(10)), None, Some(Gate::Completion(None))]), "{gates:?}");
}

#[test]
fn a_slow_site_may_start_and_go_on_but_not_complete() {
    let slow = health(updating(300, "dns"), &[("dns", working(200))]);
    let gates = [Gate::Start(10), Gate::Flight(20), Gate::Completion(Some(20))];
    assert_eq!(gates.map(|gate| is_allowed(gate, &slow)), [true, true, false]);
}

#[test]
fn a_site_that_is_degraded_within_its_grace_does_not_start() {
    let degraded = health(at(OLD), &[("dns", operator(OLD).with("Degraded=True", 1, ""))]);
    assert!(!is_allowed(Gate::Start(10), &degraded));
}

#[test]
fn a_wait_names_a_time_only_if_time_can_end_it() {
    let decide = |health| Gate::Completion(None).decide(&health, None, NOW);
    assert_eq!(decide(health(at(OLD), &[])), Decision::wait(NOT_YET));
    assert_eq!(decide(failing()), Decision::wait_until(NOW.plus(1).into(), NOT_YET));
}

#[test]
fn a_site_is_failed_only_once_the_gate_has_itself_seen_it_fail_for_long_enough() {
    let decide = |state, minutes| Gate::Flight(20).decide(&failing(), state, NOW.plus(minutes));
    assert_eq!(decide(None, 0), Decision::allow().keep("620"));
    assert_eq!(decide(Some("620"), 19), Decision::allow());
    assert_eq!(decide(Some("620"), 20), Decision::refuse(format!("after 20 min, still {}", failing())));
}

#[test]
fn a_site_that_goes_out_of_sight_is_not_failed_and_its_count_begins_anew() {
    let unknown = Health::unknown("rebooting");
    assert_eq!(Gate::Flight(20).decide(&unknown, Some("600"), NOW), Decision::allow().keep(""));
    assert_eq!(Gate::Flight(20).decide(&unknown, Some(""), NOW), Decision::allow());
}

#[test]
fn a_deadline_that_fell_while_nobody_watched_is_set_anew() {
    let decision = Gate::Start(10).decide(&Health::unknown("no view yet"), Some("300"), NOW);
    assert_eq!(decision, Decision::wait_until(NOW.plus(1).into(), "unknown: no view yet").keep("610"));
}

#[test]
fn a_site_does_not_start_before_its_operators_have_been_seen() {
    let settings = Settings::default();
    let health = Sight { awaited: vec!["dns".into()], ..sight(updating(9, "dns"), &[], &settings) }.health();
    let wait = Decision::wait_until(NOW.plus(1).into(), "unknown: no view of its ClusterOperator dns yet");
    assert_eq!(Gate::Start(10).decide(&health, None, NOW), wait.keep("610"));
}
