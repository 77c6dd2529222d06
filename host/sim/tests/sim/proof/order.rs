//! A later policy is judged after the earlier ones have run, and those must still hold.

use super::{assert_never_completed, assert_succeeded_and_holds};
use crate::support::*;

fn meeting(hub: Hub, policies: &[&str]) -> Hub {
    hub.site("a", |site| site.compliant = Policies::Named(policies.iter().map(|name| (*name).into()).collect()))
}

fn undoing(hub: Hub, earlier: &str, later: &str) -> Hub {
    hub.site("a", |site| site.undoes.push((earlier.into(), later.into())))
}

/// Part of a template's spec: it is looked at every ten minutes while it is compliant, as ZTP has it.
fn long_interval() -> Value {
    json!({ "evaluationInterval": { "compliant": "10m" } })
}

/// The policies in the order that they were enforced.
fn order(run: &Run) -> Vec<String> {
    run.enforced().iter().map(|line| line.rsplit(' ').next().unwrap().to_owned()).collect()
}

fn pause_upgrade_unpause() -> Hub {
    let pool = |name, paused: bool| {
        let pool =
            json!({ "kind": "MachineConfigPool", "metadata": { "name": "worker" }, "spec": { "paused": paused } });
        let wanted = json!({ "object-templates": [{ "complianceType": "musthave", "objectDefinition": pool }] });
        templates([configuration(name, merged(wanted, long_interval()))])
    };
    let hub = hub(&["a"], &["pause", "upgrade", "unpause"]);
    let hub = hub.amend("pause", pool("pause", true)).amend("unpause", pool("unpause", false));
    meeting(undoing(undoing(hub, "pause", "unpause"), "unpause", "pause"), &["unpause"]).cgu([labelling()])
}

#[test]
fn a_policy_that_an_earlier_one_undoes_is_enforced_though_it_reads_compliant() {
    let hub = hub(&["a"], &["p", "q"]).amend("q", templates([configuration("q", long_interval())]));
    let run = undoing(meeting(hub, &["q"]), "p", "q").cgu([]).play();
    assert_succeeded_and_holds(&run, &["a"], "q");
    assert_eq!(run.enforced(), ["0:00 a p", "1:00 a q"]);
}

#[test]
fn a_later_policy_that_still_holds_costs_seconds_and_an_earlier_one_is_not_rolled_out() {
    let run = meeting(hub(&["a"], &["o", "p", "q"]), &["o", "q"]).cgu([]).play();
    assert_eq!((order(&run), run.ending()), (vec!["p".into(), "q".into()], format!("1:11 {COMPLETED}")));
    assert_eq!(run.status().managed_policies_compliant_before_upgrade, ["o"]);
}

#[test]
fn a_template_that_is_only_checked_gets_its_interval_to_object() {
    let check = templates([configuration("q", merged(long_interval(), json!({ "remediationAction": "InformOnly" })))]);
    let hub = meeting(hub(&["a"], &["p", "q"]).amend("q", check), &["q"]).cgu([labelling()]);
    assert_eq!(hub.clone().play().ending(), format!("11:10 {COMPLETED}"));
    let undone = undoing(hub.clone(), "p", "q").site("a", |site| site.never = Policies::Named(["q".into()].into()));
    assert_never_completed(&undone.play(), "a");
    assert_never_completed(&hub.cut_off("a", "1:01", None).play(), "a");
}

#[test]
fn a_template_that_was_pending_under_ignore_pending_is_applied() {
    let waiting = |on: &str| {
        let dependency = json!({ "kind": "Policy", "name": "p", "compliance": on });
        let pending = json!({ "ignorePending": true, "extraDependencies": [dependency] });
        hub(&["a"], &["p", "q"]).amend("q", templates([merged(configuration("q", json!({})), pending)]))
    };
    assert_succeeded_and_holds(&waiting("Compliant").cgu([]).play(), &["a"], "q");
    // This one is meant for clusters that do not meet `p`, and stays pending.
    assert_succeeded_and_holds(&waiting("NonCompliant").cgu([]).play(), &["a"], "p");
}

#[test]
fn an_overridden_policy_is_withdrawn_first_and_never_enforced_again() {
    let run = pause_upgrade_unpause().play();
    assert_succeeded_and_holds(&run, &["a"], "unpause");
    let changes = run.lines(|what| match what {
        TraceEvent::Enforced { policy, .. } => Some(format!("+{}", policy.name)),
        TraceEvent::Withdrawn { policy, .. } => Some(format!("-{}", policy.name)),
        _ => None,
    });
    let changes: Vec<_> = changes.iter().filter_map(|line| line.split(' ').nth(1)).take(4).collect();
    assert_eq!(changes, ["+pause", "+upgrade", "-pause", "+unpause"]);
    assert_eq!(order(&run), ["pause", "upgrade", "unpause"]);
}

#[test]
fn a_crash_at_any_write_never_pauses_again() {
    for crash in crashes(pause_upgrade_unpause().play().world.writes()) {
        let mut hub = pause_upgrade_unpause();
        hub.setup.faults.at_write = Some(crash);
        let run = hub.play();
        assert_succeeded_and_holds(&run, &["a"], "unpause");
        assert_eq!(order(&run), ["pause", "upgrade", "unpause"], "{crash:?}");
    }
}

#[test]
fn a_cluster_goes_back_to_an_earlier_policy_that_it_has_lost() {
    let hub = meeting(hub(&["a", "b"], &["p", "q"]), &["p"]).at("0:30", drift("a", "p", false));
    let run = hub.cgu([json!({ "clusters": ["a", "b"] })]).play();
    assert_succeeded_and_holds(&run, &["a"], "p");
    assert_eq!(run.enforced()[..2], ["0:00 a q", "1:00 a p"]);
}

#[test]
fn a_lost_policy_that_is_not_rolled_out_keeps_the_cluster_from_completing() {
    let hub = undoing(meeting(hub(&["a"], &["p", "q"]), &["p"]), "q", "p");
    let run = hub.at("0:30", drift("a", "p", false)).cgu([labelling()]).play_until("2:00");
    run.assert_says(&["On a", "policies/p is not met"]);
    let run = run.play_on();
    assert_never_completed(&run, "a");
    assert_eq!(run.results(), ["a timedout at p"]);
}

#[test]
fn a_timed_out_cluster_does_not_recover_on_a_later_policy_that_was_undone() {
    let hub = hub(&["a", "b"], &["p", "q"]).amend("q", templates([configuration("q", long_interval())]));
    let hub = meeting(hub, &["q"]).takes("a", "31:00").site("a", |site| site.finishes_after_withdrawal = true);
    let hub = hub.cgu([strategy(1, 60), labelling()]);
    assert_succeeded_and_holds(&hub.clone().play(), &["a", "b"], "q");
    assert_never_completed(&undoing(hub, "p", "q").play(), "a");
}

#[test]
fn a_cluster_that_times_out_before_it_answers_a_later_policy_does_not_recover_on_the_old_verdict() {
    let hub = hub(&["a", "b"], &["p", "q"]).amend("q", templates([configuration("q", long_interval())]));
    let hub = undoing(meeting(hub, &["q"]), "p", "q").cut_off("a", "1:01", None);
    assert_never_completed(&hub.cgu([strategy(1, 6), labelling()]).play(), "a");
}

#[test]
fn a_later_policy_that_another_rollout_keeps_enforced_gets_its_interval_to_object() {
    let hub = hub(&["a"], &["p", "q"]).amend("q", templates([configuration("q", long_interval())]));
    let hub = undoing(hub, "p", "q").named_cgu("old", [keeping_objects(), json!({ "managedPolicies": ["q"] })]);
    let run = super::starting_at(hub, "3:00", []).play_until("5:00");
    assert_eq!(run.results(), NOTHING);
    assert_succeeded_and_holds(&run.play_on(), &["a"], "q");
}

#[test]
fn a_cluster_that_has_been_upgraded_is_not_paused_again() {
    let run = meeting(pause_upgrade_unpause(), &["upgrade", "unpause"]).play();
    assert_eq!((run.ending(), run.enforced()), (format!("0:03 {ALREADY_COMPLIANT}"), vec![]));
}

#[test]
fn a_rollout_that_someone_else_started_goes_on_to_the_policy_that_was_compliant() {
    let policies = ["pause", "upgrade"].map(|name| json!({ "name": name, "namespace": "policies" }));
    let status = json!({ "status": {
        "managedPoliciesForUpgrade": policies,
        "managedPoliciesCompliantBeforeUpgrade": ["unpause"],
    }});
    for own in [Value::Null, json!({ "start": { "canaries": 0 } })] {
        let started = merged(talm_status(&["a"], json!({ "startedAt": "2025-12-31T23:59:00Z" })), status.clone());
        let started = merged(started, json!({ "status": { "tranche": own } }));
        assert_succeeded_and_holds(&pause_upgrade_unpause().amend(UP, started).play(), &["a"], "unpause");
    }
}

#[test]
fn a_rollout_that_someone_else_started_takes_up_a_policy_that_comes_to_bind_its_cluster() {
    let started = talm_status(&["a"], json!({ "startedAt": "2025-12-31T23:59:00Z" }));
    let started = merged(started, json!({ "status": { "managedPoliciesCompliantBeforeUpgrade": ["q"] } }));
    let hub = hub(&["a"], &["p", "q"]).bind("q", labelled("late", "yes")).takes("a", "9:00").cgu([]).amend(UP, started);
    assert_succeeded_and_holds(&hub.at("2:00", relabel("a", json!({ "late": "yes" }))).play(), &["a"], "q");
}

#[test]
fn a_policy_may_depend_on_a_later_one_that_holds_everywhere() {
    let dependency =
        json!({ "spec": { "dependencies": [{ "kind": "Policy", "name": "q", "compliance": "Compliant" }] } });
    let run = meeting(hub(&["a"], &["p", "q"]).amend("p", dependency), &["q"]).cgu([]).play();
    assert_succeeded_and_holds(&run, &["a"], "p");
}

#[test]
fn of_two_policies_that_set_one_object_the_later_holds_at_the_end() {
    let setting = |name, value: &str| {
        let object = json!({ "kind": "ConfigMap", "metadata": { "name": "c" }, "data": { "v": value } });
        let wanted = json!({ "object-templates": [{ "complianceType": "musthave", "objectDefinition": object }] });
        templates([configuration(name, merged(wanted, long_interval()))])
    };
    let hub = hub(&["a"], &["p", "q"]).amend("p", setting("p", "2")).amend("q", setting("q", "1"));
    let run = meeting(undoing(undoing(hub, "p", "q"), "q", "p"), &["q"]).cgu([]).play();
    assert_succeeded_and_holds(&run, &["a"], "q");
    assert_eq!(order(&run), ["p", "q"]);
}

#[test]
fn a_cluster_goes_back_only_a_few_times_between_policies_that_undo_each_other() {
    let hub = undoing(undoing(hub(&["a"], &["p", "q"]), "p", "q"), "q", "p");
    let run = hub.site("a", |site| site.lag = time("0:00")).cgu([labelling()]).play();
    assert_never_completed(&run, "a");
    assert_eq!(order(&run), ["p", "q", "q", "q", "q"]);
}
