//! Pre-caching and backup.

mod architecture;
mod campaigns;
mod cleanup;
mod failed_cleanup;
mod large;
mod left_out;
mod queue;
mod spec;

use itertools::Itertools;
use tranche_sim::world::{Job, JobEvent};

use crate::support::*;

const VIEW: Kind = Kind::ManagedClusterView;
const ACTION: Kind = Kind::ManagedClusterAction;

pub fn cluster_version(spec: Value) -> Value {
    holding(json!({ "kind": "ClusterVersion", "metadata": { "name": "version" }, "spec": spec }))
}

/// A hub whose policy `p` upgrades to a release, and where each job takes ten or five minutes.
fn fleet(clusters: &[&str]) -> Hub {
    let hub = hub(clusters, &["p"]).amend("p", cluster_version(json!({ "desiredUpdate": { "image": "release" } })));
    clusters.iter().fold(hub, |hub, name| takes(takes(hub, name, Job::PreCaching, "10:00"), name, Job::Backup, "5:00"))
}

fn behaviour(site: &mut Behaviour, job: Job) -> &mut tranche_sim::world::JobBehaviour {
    if job == Job::Backup { &mut site.backup } else { &mut site.pre_caching }
}

fn takes(hub: Hub, name: &str, job: Job, takes: &str) -> Hub {
    hub.site(name, |site| behaviour(site, job).takes = time(takes)..=time(takes))
}

fn failing(hub: Hub, name: &str, job: Job) -> Hub {
    hub.site(name, |site| behaviour(site, job).fails = true)
}

fn offline(hub: Hub, name: &str, from: &str, to: &str) -> Hub {
    hub.site(name, |site| site.offline = vec![time(from)..time(to)])
}

/// Part of a spec.
fn on(job: Job) -> Value {
    if job == Job::Backup { json!({ "backup": true }) } else { json!({ "preCaching": true }) }
}

fn disabled() -> Value {
    json!({ "enable": false })
}

/// What became of one cluster's Jobs, in whole minutes: `0 PreCaching Began`.
fn job_events(run: &Run, name: &str) -> Vec<String> {
    let lines = run.world.trace().iter().filter_map(|happening| match &happening.what {
        TraceEvent::Job { cluster, job, news } if cluster == name => {
            Some(format!("{} {job:?} {news:?}", happening.at.num_minutes()))
        }
        _ => None,
    });
    lines.collect()
}

fn job_starts(run: &Run) -> usize {
    run.lines(|what| matches!(what, TraceEvent::Job { news: JobEvent::Began, .. }).then(String::new)).len()
}

/// The minute in which each cluster was first enforced: `a 10`.
fn starts(run: &Run) -> Vec<String> {
    run.spans().iter().map(|span| span.split(':').next().unwrap().to_owned()).collect()
}

fn states(run: &Run, job: Job) -> &Value {
    &run.json(UP)[if job == Job::Backup { "backup" } else { "precaching" }]["status"]
}

#[track_caller]
fn assert_clean(run: &Run, clusters: &[&str]) {
    let on_spokes = clusters.iter().flat_map(|name| run.world.made_on(name));
    let left = on_spokes.chain(run.world.list(VIEW)).chain(run.world.list(ACTION));
    assert_eq!(left.map(|object| object["metadata"].to_string()).collect_vec(), NOTHING);
}

#[test]
fn pre_caching_runs_while_disabled_and_the_backup_only_once_enabled() {
    let hub = fleet(&["a", "b"]).cgu([on(Job::PreCaching), on(Job::Backup), disabled(), labelling()]);
    let run = hub.at("60:00", enable(true)).play_until("59:00");
    assert_eq!(
        run.conditions()[2..],
        [
            "PrecacheSpecValid True PrecacheSpecIsWellFormed: Precaching spec is valid and consistent",
            "PrecachingSuceeded True PrecachingCompleted: Precaching is completed for all clusters",
            "Progressing False NotEnabled: Not enabled",
        ]
    );
    assert_eq!(run.actions(), NOTHING);
    assert_clean(&run, &["a", "b"]);

    let run = run.play_on();
    let steps = job_events(&run, "b").iter().map(|line| line.split_once(' ').unwrap().1).join(", ");
    assert_eq!(
        steps,
        "PreCaching Began, PreCaching Succeeded, PreCaching Deleted, Backup Began, Backup Succeeded, Backup Deleted"
    );
    assert_eq!(starts(&run), ["a 65", "b 66"]);
    assert!(run.ending().ends_with(COMPLETED));
    assert_clean(&run, &["a", "b"]);
}

#[test]
fn the_backup_waits_for_blockers_and_spends_none_of_the_timeout() {
    let hub = fleet(&["a", "b"]).takes("b", "30:00").named_cgu("first", [json!({ "clusters": ["b"] })]);
    let spec = json!({ "clusters": ["a"], "blockingCRs": [{ "name": "first" }] });
    let run = hub.cgu([on(Job::Backup), strategy(1, 2), spec]).play();
    assert_eq!(job_events(&run, "a")[0], "30 Backup Began");
    assert!(run.ending().ends_with(COMPLETED));
}

#[test]
fn a_site_that_fails_a_job_is_left_out_and_named_and_the_others_go_on() {
    for (job, words) in [(Job::PreCaching, "pre-caching failed"), (Job::Backup, "backup failed")] {
        let run = failing(fleet(&["a", "b", "c"]), "b", job).cgu([on(job), labelling()]).play();
        assert_eq!(states(&run, job), &json!({ "a": "Succeeded", "b": "UnrecoverableError", "c": "Succeeded" }));
        assert_eq!(run.plan(), ["a", "c"]);
        assert_eq!(run.results(), ["a complete", "c complete"]);
        assert!(run.actions().iter().all(|action| !action.contains(" b ")));
        assert_holds(&[run.ending()], &["False ClustersLeftOut"]);
        assert_holds(&run.notes(), &["CguWarning", words, ": b"]);
        assert_clean(&run, &["a", "b", "c"]);
    }
}

#[test]
fn a_site_that_failed_pre_caching_is_not_backed_up() {
    let run = failing(fleet(&["a", "b"]), "b", Job::PreCaching).cgu([on(Job::PreCaching), on(Job::Backup)]).play();
    assert_eq!(states(&run, Job::Backup), &json!({ "a": "Succeeded" }));
}

#[test]
fn a_retry_pre_caches_again_but_keeps_the_backup_from_before_the_upgrade() {
    let hub = fleet(&["a"]).stuck("a").cgu([on(Job::PreCaching), on(Job::Backup), strategy(1, 30)]);
    let run = hub.at("100:00", edit_spec(UP, json!({ "retry": 1 }))).play();
    let began = job_events(&run, "a").into_iter().filter(|line| line.ends_with("Began")).collect_vec();
    assert_eq!(began[1..], ["10 Backup Began", "100 PreCaching Began"]);
    assert_eq!(run.enforced().len(), 2);
}

#[test]
fn a_job_that_outlasts_its_deadline_times_out() {
    let run =
        takes(fleet(&["a", "b"]), "b", Job::PreCaching, "90:00").cgu([on(Job::PreCaching), strategy(1, 20)]).play();
    assert_eq!(states(&run, Job::PreCaching)["b"], "PrecacheTimeout");
    assert_eq!(starts(&run), ["a 20"]);

    let run = takes(fleet(&["a", "b"]), "b", Job::Backup, "9:00").cgu([on(Job::Backup)]).play();
    assert_eq!(states(&run, Job::Backup)["b"], "BackupTimeout");
}

#[test]
fn a_canary_that_fails_a_job_ends_the_rollout_and_is_not_called_complete() {
    for job in [Job::PreCaching, Job::Backup] {
        let canary = json!({ "remediationStrategy": { "canaries": ["a"] } });
        let run = failing(fleet(&["a", "b"]), "a", job).cgu([on(job), canary, labelling()]).play();
        assert_holds(&[run.ending()], &["False Failed", "Canary", ": a"]);
        assert_eq!([run.spans(), run.actions(), run.results()], [NOTHING; 3]);
        assert_clean(&run, &["a", "b"]);
    }
}

#[test]
fn pre_caching_that_failed_everywhere_ends_the_rollout_once_it_is_enabled() {
    let hub = failing(fleet(&["a"]), "a", Job::PreCaching).cgu([on(Job::PreCaching), disabled()]);
    let run = hub.at("60:00", enable(true)).play_until("59:00");
    assert_eq!(run.state(), "PrecachingSuceeded False Failed: Precaching failed for all clusters");
    assert!(run.world.made_on("a").any(|object| object["kind"] == "Job"), "its log can still be read");
    let run = run.play_on();
    assert_eq!(run.ending(), "60:00 False Failed: No clusters available for remediation (Precaching failed)");
    assert_clean(&run, &["a"]);
}

#[test]
fn a_backup_that_failed_everywhere_keeps_talms_conditions_and_says_what_to_do() {
    let hub = failing(fleet(&["a"]), "a", Job::Backup).cgu([on(Job::Backup)]);
    let run = hub.at("60:00", edit_spec(UP, json!({ "backup": false }))).play_until("59:00");
    assert_eq!(
        run.conditions()[2..],
        [
            "BackupSuceeded False Failed: Backup failed for all clusters",
            "Progressing False NotStarted: Cluster backup is in progress"
        ]
    );
    run.assert_says(&["Backup failed on every cluster", "spec.backup"]);
    assert_eq!(run.play_on().spans(), ["a 60:00-61:00"]);
}

#[test]
fn an_offline_site_is_waited_for_only_while_the_rollout_is_disabled() {
    let hub = || fleet(&["a", "b"]).cgu([on(Job::PreCaching), disabled()]).at("120:00", enable(true));
    let run = offline(hub(), "b", "0:00", "60:00").play_until("30:00");
    run.assert_says(&["held up on b", "not available"]);
    assert_eq!(starts(&run.play_on()), ["a 120", "b 121"]);

    let run = offline(hub(), "b", "5:00", "200:00").play();
    assert_eq!(states(&run, Job::PreCaching)["b"], "UnrecoverableError");
    assert_eq!(starts(&run), ["a 120"]);
    assert_eq!(job_events(&run, "b").last().unwrap(), "200 PreCaching Deleted");
    assert_clean(&run, &["a", "b"]);
}

#[test]
fn a_backup_that_an_offline_site_missed_never_runs_there() {
    let run = offline(fleet(&["a", "b"]), "b", "0:00", "20:30").cgu([on(Job::Backup)]).play();
    assert_eq!(states(&run, Job::Backup)["b"], "BackupTimeout");
    assert_eq!(starts(&run), ["a 20"]);
    assert_eq!(job_events(&run, "b"), NOTHING);
}

#[test]
fn a_views_error_is_shown_and_is_final_only_after_half_an_hour() {
    let condition = json!({ "type": "Processing", "status": "False", "message": "the server is busy" });
    let broken =
        Edit::PatchStatus(VIEW, Key::new("b", "view-precache-job"), json!({ "status": { "conditions": [condition] } }));
    let hub = || fleet(&["a", "b"]).cgu([on(Job::PreCaching)]).at("5:00", broken.clone());
    let run = hub().play_until("6:00");
    run.assert_says(&["held up on b", "view-precache-job: the server is busy"]);
    assert_eq!(states(&run.play_on(), Job::PreCaching)["b"], "Succeeded");

    let run = takes(hub(), "b", Job::PreCaching, "100:00").play();
    assert_eq!(states(&run, Job::PreCaching)["b"], "PrecacheTimeout");
    assert_eq!(starts(&run), ["a 35"]);
}

#[test]
fn two_rollouts_take_turns_at_a_cluster_and_each_gets_a_whole_job() {
    let soon = |name| json!({ "clusters": [name, "shared"] });
    let hub = fleet(&["a", "b", "shared"]).named_cgu("first", [on(Job::PreCaching), disabled(), soon("a")]);
    let run = hub.cgu([on(Job::PreCaching), disabled(), soon("b")]).play_until("5:00");
    assert_eq!(states(&run, Job::PreCaching), &json!({ "b": "Active", "shared": "NotStarted" }));
    run.assert_says(&["held up on shared", "default/first goes first"]);

    let run = run.play_on();
    let news = job_events(&run, "shared").iter().map(|line| line.rsplit(' ').next().unwrap()).join(" ");
    assert_eq!(news, "Began Succeeded Deleted Began Succeeded Deleted");
    assert_eq!(states(&run, Job::PreCaching)["shared"], "Succeeded");
    assert_clean(&run, &["a", "b", "shared"]);
}

#[test]
fn an_invalid_rollout_sees_a_running_job_out_and_keeps_no_other_turn() {
    let spoil = || edit_spec("first", json!({ "batchTimeoutAction": "Stop" }));
    let hub = || fleet(&["a"]).named_cgu("first", [on(Job::PreCaching), disabled()]).cgu([on(Job::PreCaching)]);
    let run = hub().at("5:00", spoil()).play();
    assert_eq!(run.json("first")["precaching"]["status"]["a"], "Succeeded");
    assert_eq!((job_starts(&run), run.results()), (2, vec!["a complete".into()]));
    assert_clean(&run, &["a"]);

    // The site is away, so the first has not begun when it is spoilt.
    let hub = offline(hub().amend(UP, json!({ "spec": disabled() })), "a", "0:00", "10:00").at("5:00", spoil());
    let run = hub.at("60:00", edit_spec("first", json!({ "batchTimeoutAction": "Abort" }))).play_until("59:00");
    assert_eq!((job_starts(&run), &states(&run, Job::PreCaching)["a"]), (1, &json!("Succeeded")));
    assert_eq!(run.json("first")["precaching"]["status"]["a"], "NotStarted");
    let run = run.play_on();
    assert_eq!((job_starts(&run), &run.json("first")["precaching"]["status"]["a"]), (2, &json!("Succeeded")));
    assert_clean(&run, &["a"]);
}

#[test]
fn a_rollout_whose_job_failed_does_not_keep_another_from_trying() {
    let hub = takes(fleet(&["a"]), "a", Job::PreCaching, "30:00");
    let hub = hub.named_cgu("first", [on(Job::PreCaching), disabled(), strategy(1, 10)]);
    let second = hub.manifest(UP, [on(Job::PreCaching)]);
    let run = hub.at("20:00", Edit::Create(CGU, second)).play();
    assert_eq!(states(&run, Job::PreCaching)["a"], "Succeeded");
    assert!(run.ending().ends_with(COMPLETED));
}

#[test]
fn a_cluster_that_is_added_later_is_pre_cached_too_and_a_failed_one_can_be_tried_again() {
    let clusters = |names: &[&str]| edit_spec(UP, json!({ "clusters": names }));
    let hub = failing(fleet(&["a", "b", "c"]), "b", Job::PreCaching);
    let hub = hub.cgu([on(Job::PreCaching), disabled(), json!({ "clusters": ["a", "b"] })]);
    let run = hub.at("20:00", clusters(&["a", "c"])).at("21:00", clusters(&["a", "b", "c"])).play();
    let began = |name| job_events(&run, name).iter().filter(|line| line.ends_with("Began")).count();
    assert_eq!(["a", "b", "c"].map(began), [1, 2, 1]);
}
