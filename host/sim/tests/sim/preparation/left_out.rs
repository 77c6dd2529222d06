//! The clusters that a job leaves out, and those that go without one.

use super::*;

const LEFT_OUT: &str = "False ClustersLeftOut: Pre-caching, the backup or a blocking CGU left clusters out: b";

#[test]
fn a_rollout_that_left_a_cluster_out_does_not_succeed_or_release_the_next() {
    for job in [Job::PreCaching, Job::Backup] {
        let next = json!({ "clusters": ["c"], "blockingCRs": [{ "name": UP }] });
        let hub = failing(fleet(&["a", "b", "c"]), "b", job).cgu([on(job), json!({ "clusters": ["a", "b"] })]);
        let run = hub.named_cgu("next", [next]).play();
        assert!(run.ending().ends_with(LEFT_OUT), "{}", run.ending());
        assert_eq!((run.results(), run.spans_of("next")), (vec!["a complete".into()], vec![]));
    }
}

#[test]
fn a_cluster_that_is_left_out_counts_against_the_budgets() {
    let hub = ["a", "b", "c"]
        .into_iter()
        .zip(["x", "x", "y"])
        .fold(fleet(&["a", "b", "c"]), |hub, (name, zone)| hub.label(name, json!({ "zone": zone })));
    let under =
        |budget| failing(hub.clone(), "b", Job::PreCaching).cgu([on(Job::PreCaching), strategic(budget)]).play();
    let overall = under(json!({ "maxFailures": 0 }));
    assert!(overall.ending().contains("FailureBudgetExceeded") && overall.spans().is_empty(), "{}", overall.ending());
    assert!(under(json!({ "maxFailures": "34%" })).ending().ends_with(LEFT_OUT));
    assert_eq!(under(json!({ "maxFailuresPerLabel": { "zone": 0 } })).results(), ["a refused", "c complete"]);
}

#[test]
fn a_failure_outlasts_the_patch_that_enables_the_rollout_and_switches_pre_caching_off() {
    let hub = failing(fleet(&["a", "b"]), "b", Job::PreCaching).cgu([on(Job::PreCaching), disabled()]);
    let run = hub.at("60:00", edit_spec(UP, json!({ "enable": true, "preCaching": false }))).play();
    assert_eq!((run.spans(), run.ending()), (vec!["a 60:00-61:00".into()], format!("61:00 {LEFT_OUT}")));
    assert_eq!(run.objects(), NOTHING);
}

#[test]
fn a_cluster_that_never_got_its_images_stays_out_of_a_retry_until_it_is_pre_cached() {
    let hub = offline(fleet(&["a", "b"]), "b", "0:00", "70:00").cgu([on(Job::PreCaching), disabled()]);
    let hub = hub.at("60:00", edit_spec(UP, json!({ "enable": true, "preCaching": false })));
    let hub = hub.at("80:00", edit_spec(UP, json!({ "retry": 1 })));
    let run = hub.at("90:00", edit_spec(UP, json!({ "retry": 2, "preCaching": true }))).play_until("89:00");
    assert_eq!(run.spans(), ["a 60:00-61:00"]);
    run.assert_says(&["Precaching failed"]);
    let run = run.play_on();
    assert!(run.state().starts_with("Succeeded True") && !job_events(&run, "b").is_empty(), "{}", run.state());
}

#[test]
fn a_stale_verdict_gets_a_job_only_once_the_cluster_proves_non_compliant() {
    for job in [Job::PreCaching, Job::Backup] {
        let hub = fleet(&["a", "b"]).compliant("a").compliant("b").cut_off("b", "0:30", None).at("1:00", revise("p"));
        let cgu = hub.manifest(UP, [on(job), strategy(1, 60)]);
        let run = hub.at("1:00", Edit::Create(CGU, cgu)).play();
        assert_eq!((job_events(&run, "a").is_empty(), job_events(&run, "b").is_empty()), (false, true));
        assert_eq!(run.results(), ["a complete", "b timedout at p"]);
    }
}

#[test]
fn a_cluster_that_proves_non_compliant_after_the_start_is_not_upgraded_without_its_backup() {
    let hub = fleet(&["a", "b"]).compliant("b").takes("a", "30:00").cut_off("b", "0:30", Some("20:00"));
    let cgu = hub.manifest(UP, [on(Job::Backup)]);
    let hub = hub.at("1:00", revise("p")).at("2:00", Edit::Create(CGU, cgu));
    let run = hub.at("60:00", edit_spec(UP, json!({ "retry": 1 }))).play_until("59:00");
    assert!(run.sites()[1].starts_with("b NeverStarted: it proved non-compliant"), "{:?}", run.sites());
    assert_eq!(run.spans().len(), 1);
    let run = run.play_on();
    assert!(run.state().starts_with("Succeeded True") && !job_events(&run, "b").is_empty());
}
