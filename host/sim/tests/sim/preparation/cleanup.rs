//! Jobs that are interrupted, or that TALM began.

use tranche_sim::world::{Fault, Faults};

use super::*;

fn action(name: &str, template: Value) -> Edit {
    let spec = json!({ "actionType": "Create", "kube": { "template": template } });
    Edit::Create(ACTION, json!({ "metadata": { "namespace": "a", "name": name }, "spec": spec }))
}

/// Has TALM start a job on the cluster `a` at 0:00, with actions and a view that carry no labels.
fn begun_by_talm(hub: Hub, job: Job) -> Hub {
    let (prefix, namespace, name) = match job {
        Job::PreCaching => ("precache", "openshift-talo-pre-cache", "pre-cache"),
        Job::Backup => ("backup", "openshift-talo-backup", "backup-agent"),
    };
    let scope = json!({ "resource": "jobs", "namespace": namespace, "name": name });
    let view =
        json!({ "metadata": { "namespace": "a", "name": format!("view-{prefix}-job") }, "spec": { "scope": scope } });
    let batch = json!({ "kind": "Job", "metadata": { "namespace": namespace, "name": name } });
    hub.at(
        "0:00",
        action(&format!("{prefix}-ns-create"), json!({ "kind": "Namespace", "metadata": { "name": namespace } })),
    )
    .at("0:00", action(&format!("{prefix}-job-create"), batch))
    .at("0:00", Edit::Create(VIEW, view))
}

/// A CGU that TALM has brought to this state on the cluster `a`.
fn left_by_talm(hub: &Hub, job: Job, state: &str) -> Value {
    let status = match job {
        Job::PreCaching => {
            json!({ "precaching": { "spec": { "platformImage": "release" }, "status": { "a": state } } })
        }
        Job::Backup => json!({ "backup": { "startedAt": "2025-12-31T23:59:00Z", "status": { "a": state } } }),
    };
    let finalizers = json!({ "finalizers": ["ran.openshift.io/cleanup-finalizer"] });
    merged(hub.manifest(UP, [on(job)]), json!({ "metadata": finalizers, "status": status }))
}

#[test]
fn a_job_that_talm_began_is_followed_and_not_begun_again() {
    for (job, state) in [Job::PreCaching, Job::Backup].into_iter().cartesian_product(["Starting", "Active"]) {
        let hub = begun_by_talm(fleet(&["a"]), job);
        let cgu = left_by_talm(&hub, job, state);
        let run = hub.at("0:30", Edit::Create(CGU, cgu)).play();
        // While TALM says that a backup is starting, the Job on the spoke may be an earlier one.
        let runs = if (job, state) == (Job::Backup, "Starting") { 2 } else { 1 };
        assert_eq!((job_starts(&run), &states(&run, job)["a"]), (runs, &json!("Succeeded")), "{job:?} {state}");
        assert!(run.ending().ends_with(COMPLETED));
        assert_clean(&run, &["a"]);
    }
}

#[test]
fn a_job_that_talm_was_about_to_begin_runs_and_one_that_it_finished_does_not() {
    for job in [Job::PreCaching, Job::Backup] {
        for (state, runs) in [("PreparingToStart", 1), ("Succeeded", 0)] {
            let hub = fleet(&["a"]);
            let cgu = left_by_talm(&hub, job, state);
            let run = hub.with(CGU, cgu).play();
            assert_eq!((job_starts(&run), run.results()), (runs, vec!["a complete".into()]), "{job:?} {state}");
        }
    }
}

#[test]
fn a_job_that_failed_under_talm_is_cleaned_up() {
    let hub = begun_by_talm(failing(fleet(&["a", "b"]), "a", Job::PreCaching), Job::PreCaching);
    let cgu = left_by_talm(&hub, Job::PreCaching, "UnrecoverableError");
    let run = hub.at("15:00", Edit::Create(CGU, cgu)).play();
    assert_eq!(run.results(), ["b complete"]);
    assert_clean(&run, &["a", "b"]);
}

#[test]
fn a_job_that_talm_began_and_that_is_no_longer_wanted_is_cleaned_up_whenever_a_crash_comes() {
    let unwanted = |job, state, change: fn(Hub) -> Hub, spec: Value| {
        let hub = change(begun_by_talm(fleet(&["a", "b"]), job));
        let cgu = merged(left_by_talm(&hub, job, state), json!({ "spec": spec }));
        hub.at("0:30", Edit::Create(CGU, cgu))
    };
    let (same, off) = (|hub| hub, json!({ "preCaching": false, "backup": false }));
    for hub in [
        unwanted(Job::PreCaching, "Active", same, off.clone()),
        unwanted(Job::Backup, "UnrecoverableError", same, off.clone()),
        unwanted(Job::Backup, "Active", same, merged(off, disabled())),
        unwanted(Job::PreCaching, "Active", |hub| hub.compliant("a").compliant("b"), json!({})),
        unwanted(Job::PreCaching, "Active", same, json!({ "cancel": true })),
    ] {
        let undisturbed = hub.clone().play();
        assert_clean(&undisturbed, &["a"]);
        assert!(undisturbed.status().tranche.warnings.is_empty(), "a job that is off leaves no cluster out");
        // The first few writes are those of the takeover.
        for write in 0..undisturbed.world.writes().min(10) {
            let mut hub = hub.clone();
            hub.setup.faults.at_write = Some((write, Fault::CrashAfterWrite));
            assert_clean(&hub.play(), &["a"]);
        }
    }
}

#[test]
fn the_success_of_an_earlier_job_is_not_taken_for_this_ones() {
    for job in [Job::PreCaching, Job::Backup] {
        let hub = begun_by_talm(fleet(&["a"]), job);
        let cgu = hub.manifest(UP, [on(job)]);
        let run = hub.at("30:00", Edit::Create(CGU, cgu)).play();
        let news = job_events(&run, "a").iter().map(|line| line.rsplit(' ').next().unwrap()).join(" ");
        assert_eq!(news, "Began Succeeded Deleted Began Succeeded Deleted", "{job:?}");
        assert_clean(&run, &["a"]);
    }
}

#[test]
fn a_job_that_someone_deletes_is_made_again() {
    let kube = json!({ "resource": "namespace", "name": "openshift-talo-pre-cache" });
    let metadata = json!({ "namespace": "a", "name": "precache-by-hand" });
    let by_hand = json!({ "metadata": metadata, "spec": { "actionType": "Delete", "kube": kube } });
    let run = fleet(&["a"]).cgu([on(Job::PreCaching)]).at("5:00", Edit::Create(ACTION, by_hand)).play();
    assert_eq!((job_starts(&run), &states(&run, Job::PreCaching)["a"]), (2, &json!("Succeeded")));
}

#[test]
fn whatever_stops_a_job_takes_it_off_the_spoke() {
    let keeping = json!({ "actions": { "afterCompletion": { "deleteObjects": false } } });
    let stops = [
        Edit::Delete(CGU, cgu_key(UP)),
        edit_spec(UP, json!({ "preCaching": false, "backup": false })),
        edit_spec(UP, json!({ "cancel": true })),
        declare_ended(UP, "False", "Failed"),
        drift("a", "p", true),
    ];
    for (job, stop) in [Job::PreCaching, Job::Backup].into_iter().cartesian_product(stops) {
        let run = fleet(&["a"]).cgu([on(job), keeping.clone()]).at("3:00", stop.clone()).play();
        assert_eq!(job_events(&run, "a")[1..], [format!("3 {job:?} Deleted")], "{stop:?}");
        assert_clean(&run, &["a"]);
    }
}

#[test]
fn a_deletion_does_not_wait_for_an_offline_site_which_is_cleaned_when_it_is_back() {
    let hub = offline(fleet(&["a"]), "a", "2:00", "60:00").cgu([on(Job::PreCaching), disabled()]);
    let run = hub.at("3:00", Edit::Delete(CGU, cgu_key(UP))).at("30:00", Edit::Restart(time("1:00"))).play();
    assert_eq!(run.gone(), ["3:00 up"]);
    assert_eq!(job_events(&run, "a").last().unwrap(), "60 PreCaching Deleted");
    assert_clean(&run, &["a"]);
}

#[test]
fn a_crash_at_any_write_begins_no_job_twice_and_leaves_nothing_behind() {
    let finished = fleet(&["a"]).cgu([on(Job::PreCaching), disabled()]);
    let deleted = fleet(&["a"]).cgu([on(Job::Backup)]).at("3:00", Edit::Delete(CGU, cgu_key(UP)));
    for hub in [finished, deleted] {
        for write in 0..hub.clone().play().world.writes() {
            let mut hub = hub.clone();
            hub.setup.faults.at_write = Some((write, Fault::CrashAfterWrite));
            let run = hub.play();
            assert_eq!(job_starts(&run), 1, "at write {write}");
            assert_clean(&run, &["a"]);
        }
    }
}

#[test]
fn faults_of_every_kind_cost_no_job_and_leave_nothing_behind() {
    for seed in 0..8 {
        let hub = failing(fleet(&["a", "b"]), "b", Job::PreCaching);
        let mut hub = hub.cgu([on(Job::PreCaching), on(Job::Backup)]);
        let chances = Fault::ALL.into_iter().map(|fault| (fault, 0.04)).collect();
        hub.setup.faults = Faults { chances, delay: time("0:20"), until: LIMIT, at_write: None };
        hub.setup.seed = seed;
        let run = hub.play();
        assert_eq!((job_starts(&run), run.results()), (3, vec!["a complete".into()]), "seed {seed}");
        assert_clean(&run, &["a", "b"]);
    }
}

/// Hubs that pre-cache these clusters while requests overtake each other, each with its seed.
fn slowed(clusters: &[&str]) -> impl Iterator<Item = (u64, Hub)> {
    let mut hub = fleet(clusters).cgu([on(Job::PreCaching), disabled()]);
    let chances = [(Fault::SlowRequest, 0.1)].into();
    hub.setup.faults = Faults { chances, delay: time("0:20"), until: LIMIT, at_write: None };
    (0..24).map(move |seed| {
        hub.setup.seed = seed;
        (seed, hub.clone())
    })
}

#[test]
fn a_slow_request_of_the_clearing_deletes_no_job() {
    let clusters = ["a", "b", "c", "d"];
    for (seed, hub) in slowed(&clusters) {
        let run = hub.play();
        assert_eq!(job_starts(&run), clusters.len(), "seed {seed}");
        assert_clean(&run, &clusters);
    }
}

#[test]
fn a_job_that_no_view_shows_yet_outlives_a_moment_of_being_invalid() {
    let is_launch = |what: &TraceEvent| matches!(what, TraceEvent::Job { news: JobEvent::Began, .. });
    let action = |name| edit_spec(UP, json!({ "batchTimeoutAction": name }));
    for (seed, mut hub) in slowed(&["a"]) {
        let began = hub.clone().play().world.trace().iter().find(|it| is_launch(&it.what)).unwrap().at;
        hub.setup.edits.extend([(began + time("0:01"), action("Unknown")), (began + time("3:00"), action("Continue"))]);
        let run = hub.play();
        assert_eq!((job_starts(&run), run.history(UP, "Validated").len()), (1, 3), "seed {seed}");
        assert_clean(&run, &["a"]);
    }
}
