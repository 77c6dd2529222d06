//! Stages that the Lifecycle Agent gives up.

use super::*;

const MESSAGE: &str = "The simulated stage failed";

fn giving_up(hub: Hub, cluster: &str, action: &str) -> Hub {
    hub.site(cluster, |site| site.failed_stages = Policies::Named([format!("up-{action}").into()].into()))
}

/// Prep on three clusters, one at a time, of which the first fails after a minute.
fn one_at_a_time() -> Hub {
    let step = json!({ "actions": ["Prep"], "rolloutStrategy": { "maxConcurrency": 1, "timeout": 60 } });
    giving_up(upgrading(&["a", "b", "c"], "Prep"), "a", "prep").amend(UP, json!({ "spec": { "plan": [step] } }))
}

#[test]
fn a_failed_stage_frees_its_slot_at_once_and_carries_the_agents_message() {
    let run = one_at_a_time().play();
    assert_eq!(run.spans_of("up-prep-0"), ["a 0:00-1:00", "b 1:00-2:00", "c 2:00-3:00"]);
    assert_eq!(run.results_of("up-prep-0"), ["a failed", "b complete", "c complete"]);
    assert_eq!(status(&run).clusters[0].failed_actions[0].message, MESSAGE);
    assert_eq!(cluster_metadata(&run), ["a ibgu-prep-failed", "b ibgu-prep-completed", "c ibgu-prep-completed"]);
}

#[test]
fn a_failed_stage_is_aborted_as_one_that_timed_out_is() {
    let run =
        giving_up(giving_up(upgrading(&["a", "b", "c"], WHOLE_PLAN), "b", "prep"), "c", "upgrade").play_until("6:00");
    assert_eq!((cluster_actions(&run), cluster_metadata(&run)), (MIXED_DEEDS.map(String::from).into(), vec![]));
    assert_eq!(status(&run).tranche.verdict, "Failed");
}

#[test]
fn a_failed_stage_counts_against_a_budget_and_aborts_a_rollout_that_a_timeout_would() {
    for spec in [strategic(json!({ "maxFailures": 0 })), json!({ "batchTimeoutAction": "Abort" })] {
        let run = one_at_a_time().at("0:30", edit_spec("up-prep-0", spec.clone())).play();
        assert_eq!(run.spans_of("up-prep-0"), ["a 0:00-1:00"], "{spec}");
        assert!(run.ending_of("up-prep-0").starts_with("1:00 False"), "{spec}");
    }
}

#[test]
fn a_stage_that_times_out_carries_what_the_agent_last_said() {
    let run = failing(upgrading(&["a"], "Prep"), "a", "prep").play();
    let message = status(&run).clusters[0].failed_actions[0].message.clone();
    assert_holds(&[message], &["before the timeout", "The Lifecycle Agent last said: In progress"]);
}

#[test]
fn a_crash_at_any_write_keeps_the_failure_and_its_message() {
    let hub = giving_up(upgrading(&["a"], "Prep"), "a", "prep");
    for write in 0..hub.clone().play().world.writes() {
        let mut hub = hub.clone();
        hub.setup.faults.at_write = Some((write, Fault::CrashAfterWrite));
        assert_eq!(status(&hub.play()).clusters[0].failed_actions[0].message, MESSAGE, "write {write}");
    }
}
