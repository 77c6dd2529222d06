//! A large rollout that only waits is not planned again for every change of a cluster.

use super::*;

/// Enough for a rollout to go on with one plan for 21 seconds, even once a few have left it.
fn names() -> Vec<String> {
    (0..109).map(|number| format!("s{number:02}")).collect()
}

fn large_fleet() -> Hub {
    fleet(&names().iter().map(String::as_str).collect_vec())
}

fn assert_all_clean(run: &Run) {
    assert_clean(run, &names().iter().map(String::as_str).collect_vec());
}

fn after_first() -> Value {
    json!({ "blockingCRs": [{ "name": "first" }] })
}

/// `up` waits for `first`, which ends at 30:00. A change at 29:55 has `up` planned, and one at 29:56 does not.
fn blocked() -> Hub {
    let hub = large_fleet().with(Kind::ManagedCluster, cluster("other")).takes("other", "30:00");
    let hub = hub.named_cgu("first", [json!({ "clusters": ["other"] })]).cgu([strategy(109, 60), after_first()]);
    hub.at("29:55", drift("s00", "p", true)).at("29:56", drift("s01", "p", true))
}

fn planned(run: &Run) -> usize {
    run.status().remediation_plan.iter().flatten().count()
}

#[test]
fn changes_of_clusters_are_gathered_and_none_is_lost() {
    let hub = large_fleet().cgu([disabled()]);
    let edits = [("10:00", "s00"), ("10:05", "s01"), ("10:10", "s02")];
    let run = edits.into_iter().fold(hub, |hub, (at, name)| hub.at(at, drift(name, "p", true))).play_until("10:19");
    assert_eq!(planned(&run), 108);
    assert_eq!(planned(&run.play_to("10:22")), 106);
}

#[test]
fn it_starts_as_soon_as_its_blocker_ends_and_on_a_new_plan() {
    let run = blocked().play();
    assert_eq!(run.ending_of("first"), format!("30:00 {COMPLETED}"));
    assert_eq!((planned(&run), run.spans()[0].as_str()), (107, "s02 30:03-31:03"));
}

#[test]
fn an_edit_a_cancel_a_deadline_and_a_deletion_are_not_delayed() {
    let run = blocked().at("29:57", edit_spec(UP, json!({ "clusters": ["s50"] }))).play_until("29:58");
    assert_eq!(run.plan(), ["s50"]);

    let run = blocked().at("29:57", edit_spec(UP, json!({ "cancel": true }))).play();
    assert_holds(&[run.ending()], &["29:57 False Cancelled"]);

    let not_after = strategic(json!({ "notAfter": "2026-01-01T00:29:57Z" }));
    let run = blocked().amend(UP, json!({ "spec": not_after })).play();
    assert_holds(&[run.ending()], &["29:57 False TimedOut"]);

    assert_eq!(blocked().at("29:57", Edit::Delete(CGU, cgu_key(UP))).play().gone(), ["29:57 up"]);
}

#[test]
fn a_selector_is_asked_again_before_the_start() {
    let hub = names().iter().fold(blocked(), |hub, name| hub.label(name, json!({ "ring": "1" })));
    let by_label = json!({ "clusters": null, "clusterLabelSelectors": [{ "matchLabels": { "ring": "1" } }] });
    let run = hub.amend(UP, json!({ "spec": by_label })).at("29:57", relabel("s02", json!({ "ring": "2" }))).play();
    assert_eq!(planned(&run), 106);
    assert!(run.spans()[0].starts_with("s03 30:0"), "{:?}", run.spans());
}

#[test]
fn a_job_that_ends_between_two_plans_is_cleaned_up_at_once_and_the_last_lets_the_rollout_start() {
    let hub = takes(large_fleet(), "s00", Job::PreCaching, "20:00").cgu([on(Job::PreCaching), strategy(109, 60)]);
    // Each has it planned just before a poll shows the end of some Jobs.
    let relabel_at = |hub: Hub, at| hub.at(at, relabel("s99", json!({ "at": at.replace(':', "-") })));
    let run = ["9:55", "19:55"].into_iter().fold(hub, relabel_at).play_until("10:05");
    assert_eq!(job_events(&run, "s01").last().unwrap(), "10 PreCaching Deleted");
    assert_eq!(run.world.list(VIEW).count(), 1);
    run.assert_says(&["Precaching in progress for 1 clusters"]);

    let run = run.play_on();
    assert!(run.spans()[0].starts_with("s00 20:0"), "{:?}", run.spans());
    assert_all_clean(&run);
}

#[test]
fn two_of_them_take_turns_at_each_cluster_across_a_restart() {
    let vary =
        |hub, (number, name): (usize, &String)| takes(hub, name, Job::PreCaching, &format!("{}:00", 6 + number / 5));
    let hub = failing(names().iter().enumerate().fold(large_fleet(), vary), "s07", Job::PreCaching);
    let hub = hub.named_cgu("first", [on(Job::PreCaching), disabled()]).cgu([on(Job::PreCaching), disabled()]);
    let hub = hub.at("15:01", Edit::Restart(time("0:02")));
    let run = ["first", UP].into_iter().fold(hub, |hub, name| hub.at("120:00", Edit::Delete(CGU, cgu_key(name))));
    let run = run.play_until("119:00");
    for name in names().iter().filter(|name| *name != "s07") {
        let news = job_events(&run, name).iter().map(|line| line.rsplit(' ').next().unwrap()).join(" ");
        assert_eq!(news, "Began Succeeded Deleted Began Succeeded Deleted", "{name}");
    }
    assert_eq!(states(&run, Job::PreCaching)["s07"], "UnrecoverableError");
    assert_all_clean(&run.play_on());
}
