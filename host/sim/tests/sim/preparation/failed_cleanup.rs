//! A clean-up that fails on the spoke.

use tranche_sim::world::Fault;

use super::*;

const FOR_GOOD: &str = "9999:00";

/// Plays a hub whose site `a` cannot delete a binding until then.
fn refusing(hub: Hub, until: &str) -> Run {
    let mut run = Run { calls: hub.calls.clone(), world: hub.world() };
    run.world.refuse_clean_up("a", time(until));
    run
}

/// The Events about a failed clean-up.
fn cleanup_events(run: &Run) -> Vec<String> {
    run.notes().into_iter().filter(|note| note.contains("A clean-up failed")).collect()
}

fn left_on_a(run: &Run) -> Vec<&str> {
    run.world.made_on("a").map(|object| object["kind"].as_str().unwrap()).collect()
}

/// Each way to come to a clean-up of `a` at about 10:00: before the start, under way, at the end and on deletion.
fn cleanup_cases() -> [Hub; 4] {
    let (job, both) = (Job::PreCaching, || fleet(&["a", "b"]));
    [
        both().cgu([on(job), disabled()]),
        both().takes("b", "60:00").cgu([on(job)]),
        failing(both(), "a", job).cgu([on(job)]),
        takes(both(), "a", job, "60:00").cgu([on(job)]).at("10:00", Edit::Delete(CGU, cgu_key(UP))),
    ]
}

#[test]
fn a_delete_that_fails_for_a_while_is_tried_until_it_works() {
    for hub in cleanup_cases() {
        let run = refusing(hub, "16:00").play_to("15:00");
        assert_eq!(left_on_a(&run), ["ClusterRoleBinding"]);
        let run = run.play_to("20:00");
        assert_clean(&run, &["a", "b"]);
        assert_eq!(cleanup_events(&run.play_on()), NOTHING);
    }
}

#[test]
fn a_delete_that_keeps_failing_is_given_up_and_named_once_with_the_remedy() {
    for hub in cleanup_cases() {
        let run = refusing(hub.at("40:00", Edit::Restart(time("1:00"))), FOR_GOOD).play_to("30:00");
        let words = ["pre-cache-crb", "openshift-talo-pre-cache", "by hand on a.", "request timed out"];
        assert_holds(&cleanup_events(&run), &words);
        assert_eq!(run.world.list(VIEW).chain(run.world.list(ACTION)).count(), 0);

        let run = run.play_on();
        assert_eq!((cleanup_events(&run).len(), left_on_a(&run)), (1, vec!["ClusterRoleBinding"]));
        if run.gone().is_empty() {
            run.assert_says(&words);
        }
    }
}

#[test]
fn new_tries_hold_up_neither_the_end_nor_a_deletion() {
    let hub = failing(fleet(&["a", "b"]), "a", Job::Backup).cgu([on(Job::Backup)]);
    let completed_at = |run: &Run| run.json(UP)["status"]["completedAt"].as_str().unwrap().to_owned();
    assert_eq!(completed_at(&refusing(hub.clone(), FOR_GOOD).play_on()), completed_at(&hub.clone().play()));

    let run = refusing(hub.at("9:00", Edit::Delete(CGU, cgu_key(UP))), FOR_GOOD).play_on();
    assert_eq!(run.gone(), ["9:00 up"]);
    assert_holds(&cleanup_events(&run), &["backup-agent", "openshift-talo-backup"]);
}

#[test]
fn a_crash_at_any_write_between_two_tries_loses_no_clean_up() {
    let hub = fleet(&["a"]).cgu([on(Job::Backup)]).at("3:00", Edit::Delete(CGU, cgu_key(UP)));
    let before = refusing(hub.clone(), "4:30").play_to("2:59");
    for write in before.world.writes()..before.play_on().world.writes() {
        let mut hub = hub.clone();
        hub.setup.faults.at_write = Some((write, Fault::CrashAfterWrite));
        assert_clean(&refusing(hub, "4:30").play_on(), &["a"]);
    }
}

#[test]
fn a_warning_goes_once_the_job_has_run_again() {
    let switch = |on: bool| edit_spec(UP, json!({ "preCaching": on }));
    let hub = fleet(&["a"]).cgu([on(Job::PreCaching), disabled()]).at("30:00", switch(false)).at("40:00", switch(true));
    let run = refusing(hub, "35:00").play_to("39:00");
    run.assert_says(&["A clean-up failed"]);
    let run = run.play_on();
    assert_eq!(run.status().tranche.warnings, NOTHING);
    assert_clean(&run, &["a"]);
}

/// Deletes a rollout in mid-job, while the hub answers writes of actions with this code for ten minutes.
fn deleted_under(code: u16) -> Run {
    let hub = takes(fleet(&["a"]), "a", Job::PreCaching, "60:00").cgu([on(Job::PreCaching)]);
    let mut run = hub.at("10:00", Edit::Delete(CGU, cgu_key(UP))).play_until("9:00");
    run.world.fail_writes(ACTION, code, time("20:00"));
    run.play_on()
}

#[test]
fn a_clean_up_outlasts_a_hub_that_fails() {
    let run = deleted_under(500);
    assert_clean(&run, &["a"]);
    assert_eq!(cleanup_events(&run), NOTHING);
}

#[test]
fn a_clean_up_that_the_hub_forbids_is_named() {
    let run = deleted_under(403);
    assert_holds(&cleanup_events(&run), &["pre-cache-crb", "by hand on a.", "the webhook says no"]);
    assert_eq!(run.gone().len(), 1);
}
