//! `regression-guard` ramps up, holds the slice that fails and lets the rest go on. Its benchmark has the statistics.

use itertools::Itertools;
use tranche_core::hook::{Change, Field, Point, Returned};

use super::*;

const GUARD: &str = "regression-guard";
const SITES: usize = 150;

fn has_e810(site: usize) -> bool {
    site % 5 == 3
}

/// Patches the manifest of each of the first sites.
fn amended(hub: Hub, sites: usize, patch: impl Fn(usize) -> Value) -> Hub {
    (0..sites).fold(hub, |hub, site| hub.amend(&site_name(site), patch(site)))
}

fn with_labels(hub: Hub, sites: usize, labels: impl Fn(usize) -> Value) -> Hub {
    amended(hub, sites, |site| json!({ "metadata": { "labels": labels(site) } }))
}

/// Sites in three regions, of which 30 have the card e810.
fn mixed() -> Hub {
    let labels = |site| {
        let (nic, region) = (if has_e810(site) { "e810" } else { "x710" }, ["east", "north", "west"][site % 3]);
        json!({ "nic": nic, "region": region })
    };
    with_labels(fleet(SITES), SITES, labels)
}

fn failing(hub: Hub, sites: usize, fails: impl Fn(usize) -> bool) -> Hub {
    (0..sites).filter(|site| fails(*site)).fold(hub, |hub, site| hub.stuck(&site_name(site)))
}

/// A window of 50, in which a sound site takes one minute and a failing one two.
fn guarded(hub: Hub, spec: Value) -> Hub {
    hub.gate(GUARD, json!({})).cgu([using(GUARD), sliding(50, 2), spec])
}

fn bad_card() -> Hub {
    guarded(failing(mixed(), SITES, has_e810), json!({}))
}

impl Run {
    fn count(&self, result: &str) -> u32 {
        self.status().tranche.counts.get(result).copied().unwrap_or(0)
    }

    fn sound(&self) -> String {
        self.history(UP, "regression-guard.tranche.dev/Sound").pop().unwrap().split_once(' ').unwrap().1.into()
    }

    #[track_caller]
    fn assert_never_alarmed(&self) {
        let history = self.history(UP, "regression-guard.tranche.dev/Sound");
        assert!(!history.is_empty() && history.iter().all(|it| it.contains(" True NoRegression")), "{history:#?}");
    }

    /// Asserts that every sound site completed, that most of the 30 others never started, and that they are named.
    #[track_caller]
    fn assert_sets_aside(&self, selector: &str) {
        let failed = self.count("TimedOut");
        assert!(self.count("Complete") == 120 && failed < 15, "{:?}: {}", self.status().tranche.counts, self.sound());
        let evidence =
            format!("False SliceFails: {failed} of {failed} with {selector} failed, against 0 of 120 others");
        assert!(self.sound().starts_with(&evidence), "{}", self.sound());
    }
}

#[test]
fn a_good_release_starts_on_a_few_sites_and_then_on_more() {
    let run = guarded(mixed(), json!({})).play();
    let waves = run.enforced().into_iter().map(|line| line.split(':').next().unwrap().to_owned()).dedup_with_count();
    assert_eq!(waves.map(|(sites, _)| sites).take(3).collect_vec(), [6, 30, 50]);
    assert!(run.ending().ends_with(COMPLETED));
    run.assert_never_alarmed();
    assert!(run.sound().ends_with("Labels tested: nic, region"), "{}", run.sound());
}

#[test]
fn a_failing_slice_is_held_and_named_and_the_rollout_waits_past_its_timeout() {
    let run = bad_card().play_until("600:00");
    run.assert_sets_aside("nic=e810");
    assert_eq!(run.history(UP, "Succeeded"), NOTHING);
    run.assert_says(&["Progressing True WaitingForGate", "is waiting for approval", "with nic=e810 failed"]);
}

#[test]
fn a_held_slice_does_not_start_again_when_its_failed_sites_are_deleted() {
    let mut run = bad_card().play_until("30:00");
    let started = run.enforced().len();
    for site in run.sites().iter().filter(|site| site.contains(" TimedOut")).filter_map(|site| site.split(' ').next()) {
        run.world.schedule(time("31:00"), Edit::Delete(Kind::ManagedCluster, Key::global(site)));
    }
    let run = run.play_to("60:00");
    run.assert_sets_aside("nic=e810");
    assert_eq!(run.enforced().len(), started);
}

#[test]
fn an_approval_releases_the_slice() {
    let run = bad_card().at("30:00", steer(UP, Say::Approve { stage: None })).play();
    assert_eq!((run.count("Complete"), run.count("TimedOut")), (120, 30));
    assert!(run.sound().starts_with("False SliceReleased"), "{}", run.sound());
    run.assert_says(&["The sites with nic=e810 were released"]);
}

#[test]
fn a_skip_or_a_cancel_ends_the_rollout_and_the_slice_stays_named() {
    let skip = Say::Skip { sites: vec![], selector: Some("nic=e810".parse().unwrap()) };
    for (command, ending) in [(skip, "False TimedOut"), (Say::Cancel, "False Cancelled")] {
        let run = bad_card().at("30:00", steer(UP, command)).play();
        assert_holds(&[run.ending()], &["30:0", ending]);
        run.assert_sets_aside("nic=e810");
        assert!(!run.conditions().concat().contains("WaitingForApproval"), "{:?}", run.conditions());
    }
}

#[test]
fn the_sites_that_a_cancel_cuts_off_are_no_evidence() {
    let run = guarded(mixed(), json!({})).at("1:30", steer(UP, Say::Cancel)).play();
    assert_eq!(run.count("Failed"), 30);
    run.assert_never_alarmed();
}

#[test]
fn a_fault_that_follows_no_label_holds_the_rollout_and_a_resume_begins_the_ramp_again() {
    let run = guarded(failing(mixed(), SITES, |_| true), json!({})).at("30:00", resume()).play_until("29:00");
    assert_eq!(run.count("TimedOut"), 6);
    run.assert_says(&["HeldByPlugin", "6 of 6 sites failed, where up to 3% is normal, and no label sets them apart"]);
    let run = run.play_to("600:00");
    assert_eq!((run.count("TimedOut"), run.history(UP, "Succeeded").len()), (12, 0));
    run.assert_says(&["HeldByPlugin", "6 of 6 sites failed"]);
}

#[test]
fn in_batches_a_failing_slice_is_refused_so_that_later_batches_go_on() {
    let hub = failing(mixed(), SITES, has_e810).gate(GUARD, json!({}));
    let run = hub.cgu([using(GUARD), strategy(25, 60), strategic(json!({ "endEarly": true }))]).play();
    run.assert_sets_aside("nic=e810");
    assert_eq!((run.count("TimedOut"), run.count("Refused")), (5, 25));
    assert_holds(&run.sites(), &["Refused", "5 of 5 with nic=e810 failed"]);
}

#[test]
fn with_no_deadline_a_site_that_is_overdue_counts_as_failed() {
    let hub = guarded(failing(mixed(), SITES, has_e810), strategic(json!({ "clusterTimeout": 0, "timeout": 600 })));
    let run = hub.play_until("59:00");
    run.assert_never_alarmed();
    assert_holds(&[run.play_to("200:00").sound()], &["SliceFails", "with nic=e810 failed"]);
}

#[test]
fn a_site_that_another_gate_holds_takes_no_place_in_the_ramp() {
    let hub = (0..20).fold(mixed(), |hub, site| hub.offline(&site_name(site), "0:00", "20:00"));
    let hub = hub.gate(GUARD, json!({})).gate("site-ready", json!({ "holdMinutes": 0 }));
    let run = hub.cgu([using_all(&[GUARD, "site-ready"]), sliding(50, 2)]).play_until("19:00");
    assert_eq!(run.count("Complete"), 130);
}

#[test]
fn the_claimed_version_and_platform_count_as_labels() {
    for claim in ["version.openshift.io", "platform.open-cluster-management.io"] {
        let claimed = |site| json!({ "status": { "clusterClaims": [{ "name": claim, "value": old_version(site) }] } });
        let run = guarded(failing(amended(fleet(SITES), SITES, claimed), SITES, has_e810), json!({})).play();
        run.assert_sets_aside(&format!("{claim}=4.16.1"));
    }
}

/// Gives each site this label as soon as it has started.
fn relabelling(hub: Hub, key: &'static str, value: &'static str) -> Hub {
    let relabel = script("relabel", &[Point::ClusterStart]).answers(move |call| {
        let change = Change { field: Field::Label, key: key.into(), value: Some(value.into()) };
        let effects = subjects(call).iter().map(|subject| (who(subject).into(), change.clone())).collect();
        Returned { effects, ..agree(call) }
    });
    let spec = using_all(&[GUARD, "relabel"]);
    guarded(hub.plugin(relabel.spec(json!({ "grants": { "labels": [key] } }))), spec)
}

fn old_version(site: usize) -> &'static str {
    if has_e810(site) { "4.16.1" } else { "4.16.2" }
}

#[test]
fn a_bad_upgrade_from_one_version_is_named_though_its_sites_report_the_new_one_in_flight() {
    let hub = with_labels(fleet(SITES), SITES, |site| json!({ "openshiftVersion": old_version(site) }));
    let hub = relabelling(failing(hub, SITES, has_e810), "openshiftVersion", "4.17.0");
    let run = hub.at("1:30", Edit::Restart(time("0:10"))).play();
    let failed = run.world.get(Kind::ManagedCluster, &Key::global(site_name(3))).unwrap();
    assert_eq!(failed["metadata"]["labels"]["openshiftVersion"], "4.17.0");
    run.assert_sets_aside("openshiftVersion=4.16.1");
}

#[test]
fn a_site_in_flight_that_claims_a_new_version_keeps_its_place_in_the_ramp_of_its_old_one() {
    let claiming =
        |value| json!({ "status": { "clusterClaims": [{ "name": "version.openshift.io", "value": value }] } });
    let hub = amended(fleet(SITES), SITES, |site| claiming(if site < 30 { "4.16.1" } else { "4.16.2" }));
    let hub = (0..30).map(site_name).fold(hub, |hub, site| hub.takes(&site, "30:00"));
    let upgraded = |site| Edit::PatchStatus(Kind::ManagedCluster, Key::global(site_name(site)), claiming("4.17.0"));
    let hub = (0..6).fold(hub, |hub, site| hub.at("0:30", upgraded(site)));
    let run = hub.gate(GUARD, json!({ "firstSites": 20 })).cgu([using(GUARD), sliding(50, 60)]).play_until("20:00");
    assert_eq!((run.count("InFlight"), run.count("Complete")), (6, 120));
    run.assert_says(&["the sites in flight with version.openshift.io=4.16.1 have yet to prove sound"]);
}

#[test]
fn a_label_that_changes_on_completion_does_not_make_ordinary_failures_look_alike() {
    let halves: fn(usize) -> &'static str = |site| ["old", "older"][site % 2];
    // The commonest value keeps its count, and every site that fails has one of the rarer two.
    let thirds: fn(usize) -> &'static str = |site| ["old", "none", "none", "new"][site % 4];
    for (key, before) in [("openshiftVersion", halves), ("stage", halves), ("stage", thirds)] {
        let hub = with_labels(fleet(300), 300, |site| json!({ key: before(site) }));
        let fails = |site| site % 72 == 20;
        let mut run = guarded(failing(hub, 300, fails), json!({})).play_until("0:01");
        for minute in 1..20 {
            let results = run.sites();
            let is_complete = |site: &usize| results[*site].ends_with(" Complete");
            for site in (0..300).filter(|site| before(*site) == "old").filter(is_complete).collect_vec() {
                run.world.schedule(time(&format!("{minute}:05")), relabel(&site_name(site), json!({ key: "new" })));
            }
            run = run.play_to(&format!("{minute}:50"));
        }
        assert_eq!((run.count("Complete"), run.count("TimedOut")), (296, 4));
        run.assert_never_alarmed();
        assert!(run.sound().ends_with(&format!("Labels tested: {key}")), "{}", run.sound());
    }
}

#[test]
fn no_value_has_more_than_its_first_sites_in_flight_however_many_labels_the_sites_have() {
    let keys = ["a", "b", "c", "d", "e", "f"];
    // The first 60 sites share the value of `f`, and their other values are each rarer than that.
    let value = |site: usize, label: usize| if label == 5 { site / 60 } else { site % [11, 13, 17, 19, 23][label] };
    let labels = |site| Value::from_iter(keys.iter().zip(0..).map(|(key, at)| (*key, value(site, at).to_string())));
    let hub = with_labels(fleet(300), 300, labels).gate(GUARD, json!({ "firstSites": 40 }));
    let run = hub.cgu([using(GUARD), sliding(100, 2)]).play_until("0:50");
    let started = run.sites().iter().positions(|site| site.contains("InFlight")).collect_vec();
    // One and a half times a fifth of 40.
    assert_eq!((started.len(), started.iter().counts_by(|site| site / 60).into_values().max()), (40, Some(12)));
}

#[test]
fn failures_after_a_resume_hold_the_rollout_again_though_those_sites_had_started_before() {
    let after_resume = |late: fn(usize) -> bool| {
        // Ten of the second wave time out at 11:00. The third took the places of its other 20 at 2:00.
        let hub = failing(fleet(SITES), SITES, |site| (6..16).contains(&site) || (site >= 36 && late(site)));
        let hub =
            hub.gate(GUARD, json!({})).cgu([using(GUARD), sliding(50, 10), strategic(json!({ "maxFailures": 99 }))]);
        let hub = (36..SITES).fold(hub, |hub, site| hub.takes(&site_name(site), "9:30"));
        let run = hub.at("11:10", resume()).play_until("11:05");
        run.assert_says(&["HeldByPlugin"]);
        assert!(run.count("InFlight") >= 20, "{:?}", run.status().tranche.counts);
        run.play_to("13:00").state()
    };
    assert_holds(&[after_resume(|_| true)], &["HeldByPlugin"]);
    assert!(!after_resume(|_| false).contains("HeldByPlugin"));
}

#[test]
fn a_region_that_fails_on_any_night_is_held_unless_two_earlier_rollouts_show_that() {
    let after = |earlier: &[&str]| {
        let names = (0..400).map(site_name).collect_vec();
        let hub = hub(&names.iter().map(String::as_str).collect_vec(), &["p", "q", "r"]);
        let hub = with_labels(hub, 400, |site| json!({ "region": if site % 2 == 0 { "north" } else { "south" } }));
        let hub = earlier.iter().fold(failing(hub, 400, |site| site % 12 == 10), |hub, policy| {
            hub.named_cgu(&format!("for-{policy}"), [json!({ "managedPolicies": [policy] }), sliding(400, 2)])
        });
        let blockers = earlier.iter().map(|policy| json!({ "name": format!("for-{policy}"), "namespace": "default" }));
        let spec = json!({ "managedPolicies": ["p"], "blockingCRs": blockers.collect_vec() });
        let partial = json!({ "ran.openshift.io/blocking-cgu-completion-mode": "partial" });
        guarded(hub, spec).amend(UP, json!({ "metadata": { "annotations": partial } })).play()
    };
    assert_holds(&[after(&["q"]).sound()], &["SliceFails", "with region=north failed"]);
    let run = after(&["q", "r"]);
    run.assert_never_alarmed();
    assert_eq!((run.count("Complete"), run.count("TimedOut")), (367, 33));
}

#[test]
fn a_fleet_with_no_labels_is_tested_as_a_whole() {
    let run = guarded(fleet(40), json!({})).play();
    assert!(run.ending().ends_with(COMPLETED));
    run.assert_says(&["No label divides the sites, so they are tested only as a whole"]);
    let run = guarded(failing(fleet(40), 40, |_| true), json!({})).play();
    run.assert_says(&["HeldByPlugin", "6 of 6 sites failed"]);
}

#[test]
fn of_200_labels_it_follows_some_says_so_and_takes_the_settings_word_for_which() {
    let noise = |site: usize| {
        let value = |label: usize| ((site * 7919 + label * 104_729).pow(2) % 1009 % 2).to_string();
        Value::from_iter((0..197).map(|label| (format!("example.com/label-{label}"), value(label))))
    };
    let hub = with_labels(failing(mixed(), SITES, has_e810), SITES, noise).gate(GUARD, json!({ "labels": ["nic"] }));
    let run = hub.cgu([using(GUARD), sliding(50, 2)]).play();
    run.assert_sets_aside("nic=e810");
    run.assert_says(&["the first 10 also in pairs: nic, ", "and 16 more. Labels left out: 175"]);
}

#[test]
fn a_rollout_of_five_sites_is_not_slowed_and_is_still_held_if_they_fail() {
    let run = guarded(fleet(5), json!({})).play();
    assert_eq!(run.ending(), format!("1:00 {COMPLETED}"));
    let run = guarded(failing(fleet(5), 5, |_| true), sliding(1, 2)).play();
    assert_eq!((run.count("TimedOut"), run.count("Waiting")), (2, 3));
    run.assert_says(&["HeldByPlugin", "2 of 2 sites failed"]);
}

#[test]
fn faulty_settings_keep_the_rollout_from_starting() {
    for (settings, words) in [
        (json!({ "labels": ["no such key"] }), "settings.labels[0]"),
        (json!({ "labels": ["nic"], "ignoreLabels": ["nic"] }), "is also in ignoreLabels"),
        (json!({ "normalFailurePercent": 0 }), "normalFailurePercent"),
    ] {
        fleet(5).gate(GUARD, settings).cgu([using(GUARD)]).play_until("5:00").assert_refused(&[words]);
    }
}
