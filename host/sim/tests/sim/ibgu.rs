//! ImageBasedGroupUpgrades.

mod failures;
mod strategies;
mod takeover;
mod templates;

use itertools::Itertools;
use tranche_api::ibgu::{ImageBasedGroupUpgradeStatus, SHAPES};
use tranche_sim::world::{Fault, Faults, World};

use crate::support::*;

const IBGU: Kind = Kind::ImageBasedGroupUpgrade;
const WHOLE_PLAN: &str = "Prep/AbortOnFailure/Upgrade/AbortOnFailure/FinalizeUpgrade";

/// A patch that sets the plan. `/` parts its steps and `+` their actions. Each step has ten minutes.
fn plan(plan: &str) -> Value {
    let strategy = json!({ "maxConcurrency": 500, "timeout": 10 });
    let step = |step: &str| json!({ "actions": step.split('+').collect_vec(), "rolloutStrategy": strategy });
    json!({ "spec": { "plan": plan.split('/').map(step).collect_vec() } })
}

pub fn ibgu(name: &str, steps: &str) -> Value {
    let selector = json!({ "matchExpressions": [{ "key": "name", "operator": "Exists" }] });
    let seed = json!({ "seedImageRef": { "image": "registry.example.com/seed:1", "version": "1" } });
    let spec = json!({ "clusterLabelSelectors": [selector], "ibuSpec": seed });
    merged(json!({ "metadata": { "namespace": "default", "name": name }, "spec": spec }), plan(steps))
}

/// A hub with the IBGU `up`. Each action takes a cluster a minute.
fn upgrading(clusters: &[&str], steps: &str) -> Hub {
    hub(clusters, &[]).with(IBGU, ibgu(UP, steps))
}

fn failing(hub: Hub, cluster: &str, action: &str) -> Hub {
    hub.site(cluster, |site| site.never = Policies::Named([format!("up-{action}").into()].into()))
}

fn status(run: &Run) -> &ImageBasedGroupUpgradeStatus {
    &run.world.ibgu(&cgu_key(UP)).unwrap().status
}

/// What each cluster completed, and with `!` what it failed at: `a Prep !Upgrade`.
fn cluster_actions(run: &Run) -> Vec<String> {
    let lines = status(run).clusters.iter().map(|cluster| {
        let completed = cluster.completed_actions.iter().map(|it| format!(" {}", it.action));
        let failed = cluster.failed_actions.iter().map(|it| format!(" !{}", it.action));
        format!("{}{}", cluster.name, completed.chain(failed).join(""))
    });
    lines.collect()
}

/// The labels and annotations that are left on the clusters, without their prefixes.
fn cluster_metadata(run: &Run) -> Vec<String> {
    let cluster_metadata =
        run.world.list(Kind::ManagedCluster).map(|cluster| &cluster["metadata"]).flat_map(|metadata| {
            let keys = ["labels", "annotations"].into_iter().filter_map(|map| metadata[map].as_object()).flatten();
            keys.filter_map(|(key, _)| Some(format!("{} {}", metadata["name"].as_str()?, key.split_once('/')?.1)))
        });
    cluster_metadata.collect()
}

/// The rollouts that were made, in order.
fn made(run: &Run) -> Vec<&str> {
    let made = run.world.trace().iter().filter_map(|happening| match &happening.what {
        TraceEvent::Made { key, .. } => Some(key.name.as_str()),
        _ => None,
    });
    made.collect()
}

fn mixed_fleet() -> Hub {
    failing(failing(upgrading(&["a", "b", "c"], WHOLE_PLAN), "b", "prep"), "c", "upgrade")
}

const MIXED_DEEDS: [&str; 3] =
    ["a Prep Upgrade FinalizeUpgrade", "b AbortOnFailure !Prep", "c Prep AbortOnFailure !Upgrade"];

#[test]
fn every_shape_of_plan_runs_each_of_its_actions_on_a_cluster_that_is_ready_for_it() {
    for shape in SHAPES {
        let steps = shape.iter().map(|step| step.iter().join("+")).join("/");
        let ready = match shape[0][0].to_string().as_str() {
            "Upgrade" => "prep-completed",
            "Rollback" | "FinalizeUpgrade" => "upgrade-completed",
            "FinalizeRollback" => "rollback-completed",
            _ => "prep-failed",
        };
        let run = upgrading(&["a"], &steps).label("a", json!({ format!("lcm.openshift.io/ibgu-{ready}"): "" })).play();
        let actions = steps.split(['/', '+']).filter(|it| *it != "AbortOnFailure" || steps == "AbortOnFailure");
        assert_eq!(cluster_actions(&run), [format!("a {}", actions.format(" "))], "{steps}");
        assert_eq!((made(&run).len(), status(&run).tranche.verdict.as_str()), (shape.len(), "Succeeded"), "{steps}");
    }
}

#[test]
fn failed_clusters_are_aborted_and_the_verdict_names_them() {
    let run = mixed_fleet().play();
    assert_eq!(cluster_actions(&run), MIXED_DEEDS);
    assert_eq!(cluster_metadata(&run), NOTHING);
    assert_eq!(status(&run).tranche.steps, ["Failed", "Succeeded", "Failed", "Succeeded", "Succeeded"]);
    assert_eq!(status(&run).conditions.iter().map(|it| &it.message).collect_vec(), ["All plan steps are completed"]);
    let [notice] = &run.notices()[..] else { panic!("{:?}", run.notices()) };
    assert!(notice.ends_with("Warning IbguFailed: The plan has ended: an action failed on b, c"), "{notice}");
}

#[test]
fn a_step_that_fails_half_way_keeps_what_it_completed_and_lets_the_cluster_be_imported_again() {
    let run = failing(upgrading(&["a"], "Prep+Upgrade+FinalizeUpgrade"), "a", "upgrade").play_until("5:00");
    assert_eq!(cluster_metadata(&run), ["a ibgu-prep-completed", "a disable-auto-import"]);
    assert_eq!(status(&run).clusters[0].current_action.as_ref().unwrap().action, "Upgrade");
    let run = run.play_on();
    assert_eq!(cluster_actions(&run), ["a Prep !Upgrade"]);
    assert_eq!(cluster_metadata(&run), ["a ibgu-prep-completed", "a ibgu-upgrade-failed"]);
}

#[test]
fn a_plan_that_finds_no_cluster_has_not_succeeded() {
    assert_eq!(status(&upgrading(&["a"], "Upgrade").play()).tranche.verdict, "NoClusters");
}

#[test]
fn a_finished_upgrade_leaves_a_later_ones_labels_alone_and_does_not_repeat_a_deleted_step() {
    let hub = upgrading(&["a"], "Prep").at("10:00", Edit::Create(IBGU, ibgu("undo", "Abort")));
    let hub = hub.at("20:00", Edit::Delete(CGU, cgu_key("up-prep-0"))).at("30:00", Edit::Restart(time("0:10")));
    let run = hub.play_until("29:00");
    let writes = run.world.writes();
    let run = run.play_on();
    assert_eq!((made(&run), run.world.writes()), (vec!["up-prep-0", "undo-abort-0"], writes));
    assert_eq!((cluster_actions(&run), cluster_metadata(&run)), (vec!["a Prep".into()], vec![]));
}

#[test]
fn a_step_that_is_deleted_while_it_runs_is_made_again() {
    let run = upgrading(&["a"], "Prep/Upgrade").at("0:30", Edit::Delete(CGU, cgu_key("up-prep-0"))).play();
    assert_eq!(made(&run), ["up-prep-0", "up-prep-0", "up-upgrade-1"]);
    assert_eq!(cluster_actions(&run), ["a Prep Upgrade"]);
}

#[test]
fn a_cancelled_step_holds_the_plan_until_that_is_taken_back() {
    let cancel = |cancel: bool| edit_spec("up-prep-0", json!({ "cancel": cancel }));
    let hub = failing(upgrading(&["a", "b"], "Prep/Upgrade"), "b", "prep");
    let run = hub.at("2:00", cancel(true)).at("30:00", cancel(false)).play_until("29:00");
    assert_eq!(made(&run), ["up-prep-0"]);
    assert_holds(&run.notices(), &["IbguWaiting", "up-prep-0 was cancelled"]);
    assert_eq!(cluster_actions(&run.play_on())[0], "a Prep Upgrade");
}

#[test]
fn a_step_may_be_appended_and_nothing_else_may_change() {
    let edit = |patch| Edit::Patch(IBGU, cgu_key(UP), patch);
    let run = (upgrading(&["a"], "Prep").at("5:00", edit(plan("Prep/Rollback"))).at("6:00", edit(plan("Upgrade"))))
        .at("7:00", edit(json!({ "spec": { "ibuSpec": { "seedImageRef": { "version": "2" } } } })))
        .at("8:00", edit(json!({ "spec": { "clusterLabelSelectors": [{}] } })))
        .at("9:00", edit(plan("Prep/Upgrade")))
        .play();
    let refusals = [
        "5:00 spec.plan: invalid combinations of actions in the plan",
        "6:00 spec.plan: plan is append only",
        "7:00 spec.ibuSpec: ibuSpec is immutable",
        "8:00 spec.clusterLabelSelectors: clusterLabelSelectors is immutable",
    ];
    assert_eq!(
        run.lines(|what| if let TraceEvent::Edited { refusal, .. } = what { refusal.clone() } else { None }),
        refusals
    );
    assert_eq!(cluster_actions(&run), ["a Prep Upgrade"]);
}

#[test]
fn the_longest_name_works_and_a_longer_one_is_refused() {
    let named = |length| hub(&["a"], &[]).with(IBGU, ibgu(&"n".repeat(length), "Prep+Upgrade+FinalizeUpgrade"));
    assert_holds(&named(229).play().notices(), &["IbguSucceeded"]);
    let hub = named(230);
    let error = World::new(hub.setup, hub.plugins).unwrap().run(LIMIT).unwrap_err();
    assert!(error.to_string().ends_with("Name length must be less than 230 characters"), "{error}");
}

#[test]
fn a_crash_at_any_write_or_a_faulty_hub_loses_no_cluster_between_steps() {
    let hub = failing(upgrading(&["a"], "Prep/Upgrade/AbortOnFailure"), "a", "upgrade");
    let undisturbed = hub.clone().play();
    assert_eq!(cluster_actions(&undisturbed), ["a Prep AbortOnFailure !Upgrade"]);
    let crashes = (0..undisturbed.world.writes()).map(|write| (write, Fault::CrashAfterWrite));
    let crashes = crashes.map(|at_write| Faults { at_write: Some(at_write), ..Faults::default() });
    let chances = Fault::ALL.map(|fault| (fault, 0.05)).into();
    let random = Faults { chances, delay: time("0:05"), until: time("60:00"), at_write: None };
    for (faults, seed) in crashes.chain(std::iter::repeat_n(random, 10)).zip(0..) {
        let mut hub = hub.clone();
        (hub.setup.faults, hub.setup.seed) = (faults, seed);
        let run = hub.play();
        assert_eq!(
            (cluster_actions(&run), cluster_metadata(&run)),
            (cluster_actions(&undisturbed), vec![]),
            "seed {seed}"
        );
        assert_eq!(made(&run), made(&undisturbed), "seed {seed}");
    }
}

#[test]
fn a_step_is_not_retried() {
    let hub = failing(upgrading(&["a"], "Prep/Upgrade"), "a", "prep");
    let run = hub.at("30:00", edit_spec("up-prep-0", json!({ "retry": 1 }))).play();
    assert_eq!((run.enforced().len(), status(&run).tranche.verdict.as_str()), (1, "Failed"));
    assert_holds(&run.status_of("up-prep-0").tranche.warnings, &["cannot be retried"]);
}

#[test]
fn an_earlier_upgrades_failure_does_not_abort_a_cluster_that_is_prepared() {
    let hub = upgrading(&["a"], "Prep/AbortOnFailure/Upgrade");
    assert_eq!(
        cluster_actions(&hub.label("a", json!({ "lcm.openshift.io/ibgu-upgrade-failed": "" })).play()),
        ["a Prep Upgrade"]
    );
}

#[test]
fn a_cluster_that_drops_out_between_two_steps_makes_the_verdict_no_success() {
    let unprepared = relabel("a", json!({ "lcm.openshift.io/ibgu-prep-completed": null }));
    let run = upgrading(&["a", "b"], "Prep/Upgrade").takes("b", "5:00").at("3:00", unprepared).play();
    assert_eq!(cluster_actions(&run), ["a Prep", "b Prep Upgrade"]);
    assert_holds(&run.notices(), &["IbguFailed", "later steps did not select a"]);
}

#[test]
fn a_cluster_that_is_cancelled_in_flight_has_failed_at_its_action() {
    let hub = failing(upgrading(&["a"], "Prep+Upgrade/AbortOnFailure"), "a", "upgrade");
    let cancel = |on: bool| edit_spec("up-prep-upgrade-0", json!({ "cancel": on }));
    let run = hub.at("5:00", cancel(true)).at("6:00", cancel(false)).play();
    assert_eq!(cluster_actions(&run), ["a Prep AbortOnFailure !Upgrade"]);
}
