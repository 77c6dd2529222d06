//! A rollout that stops by itself: most of its sites fail, or sites break after it has upgraded them.

use std::ops::Range;

use tranche_sim::world::Fault;

use crate::support::*;

fn with_stuck(hub: Hub, sites: impl IntoIterator<Item = usize>) -> Hub {
    sites.into_iter().fold(hub, |hub, number| hub.stuck(&site_name(number)))
}

fn with_each(hub: Hub, sites: Range<usize>, change: impl Fn(Hub, &str) -> Hub) -> Hub {
    sites.fold(hub, |hub, number| change(hub, &site_name(number)))
}

fn budget(most: i64) -> Value {
    strategic(json!({ "maxFailures": most }))
}

fn has_held(run: &Run) -> bool {
    !run.events(UP, Some("RemediationHeld")).is_empty()
}

#[test]
fn a_release_that_breaks_every_site_holds_after_twenty_and_a_resume_tries_twenty_more() {
    for mode in [strategy(10, 60), sliding(10, 10)] {
        let hub = with_stuck(fleet(60), 0..60).cgu([mode]).at("100:00", Edit::Restart(time("1:00")));
        let run = hub.at("300:00", resume()).play_until("299:00");
        assert_eq!((run.spans().len(), run.reasons()), (20, vec!["0:00 InProgress".into(), "20:00 Failing".into()]));
        run.assert_says(&["Failing", "20 of the 20"]);
        assert_eq!(run.events(UP, Some("RemediationHeld")).len(), 1);

        let run = run.play_on();
        assert_eq!((run.spans().len(), &*run.reasons()[3]), (40, "320:00 Failing"));
        assert_eq!(run.history(UP, "Succeeded"), NOTHING);
    }
}

#[test]
fn it_takes_more_than_half() {
    for (failing, holds) in [(10, false), (11, true)] {
        assert_eq!(has_held(&with_stuck(fleet(30), 0..failing).cgu([strategy(20, 60)]).play()), holds);
    }
}

#[test]
fn timeouts_that_land_together_do_not_hold_a_good_night() {
    // The dead sites fill the window one by one, and so are all that ends for a while.
    let run = with_stuck(fleet(100), (0..75).step_by(3)).cgu([sliding(25, 30)]).play();
    assert_eq!((has_held(&run), run.spans().len()), (false, 100));
}

#[test]
fn sites_that_were_offline_at_their_start_and_a_budget_of_the_users_own_do_not_trip_it() {
    let offline = with_each(fleet(30), 0..20, |hub, site| hub.offline(site, "0:00", "9999:00")).cgu([strategy(10, 60)]);
    let budgeted = with_stuck(fleet(30), 0..20).cgu([strategy(10, 60), budget(25)]);
    for hub in [offline, budgeted] {
        let run = hub.at("25:00", Edit::Restart(time("0:01"))).play();
        assert_eq!((has_held(&run), run.status().tranche.counts["Complete"]), (false, 10));
    }
}

#[test]
fn too_short_a_timeout_holds_until_the_sites_have_shown_what_they_need() {
    let slow = |hub: Hub, site: &str| hub.takes(site, "40:00").site(site, |it| it.finishes_after_withdrawal = true);
    let run = with_each(fleet(100), 0..100, slow).cgu([strategy(20, 100)]).play();
    assert_eq!(
        run.reasons(),
        ["0:00 InProgress", "20:00 Failing", "40:00 InProgress", "80:01 Stopping", "120:00 TimedOut"]
    );
    assert_eq!(run.status().tranche.counts, [("Complete".into(), 60), ("NeverStarted".into(), 40)].into());
}

#[test]
fn a_broken_canary_holds_at_once_and_the_hold_lifts_itself_only_within_the_timeout() {
    let broken = || hub(&["k", "a", "b"], &["p"]).cgu([with_canaries(&["k"]), strategy(1, 60)]);
    let drifted = |until| broken().at("1:30", drift("k", "p", false)).at(until, drift("k", "p", true));
    for hub in [drifted("50:00"), broken().offline("k", "1:30", "50:00")] {
        let run = hub.play();
        assert_eq!(run.reasons(), ["0:00 InProgress", "1:30 CanaryBroken", "50:00 InProgress", "51:00 Completed"]);
    }
    let run = drifted("70:00").at("30:00", resume()).at("500:00", resume()).play();
    assert_eq!(run.reasons()[1..], ["1:30 CanaryBroken", "70:00 NeedsResume", "500:00 InProgress", "501:00 Completed"]);
}

#[test]
fn a_broken_canary_that_is_taken_out_of_the_canaries_holds_no_more() {
    let hub = hub(&["k", "a", "b"], &["p"]).cgu([with_canaries(&["k"])]).offline("k", "1:30", "9999:00");
    assert_eq!(hub.at("9:00", edit_spec(UP, with_canaries(&[]))).play().enforced()[2], "9:00 b p");
}

/// `a` completes at 15:00, and `c` and `d` are due at 30:00 and 45:00.
fn four_slow_sites(spec: Value) -> Hub {
    let names = ["a", "b", "c", "d"];
    names.iter().fold(hub(&names, &["p"]), |hub, name| hub.takes(name, "15:00")).cgu([spec])
}

#[test]
fn a_site_that_breaks_is_shown_at_once_and_counts_once_that_has_outlasted_a_reboot() {
    let per_label = strategic(json!({ "maxFailuresPerLabel": { "name": 0 } }));
    for spec in [budget(0), per_label, json!({ "batchTimeoutAction": "Abort" })] {
        let hub = four_slow_sites(spec).at("16:00", drift("a", "p", false)).at("25:00", Edit::Restart(time("0:01")));
        let run = hub.at("100:00", resume()).play_until("17:00");
        assert_eq!(run.sites()[0], "a Complete: It completed, and is now non-compliant or unavailable");
        let run = run.play_to("101:00");
        assert_eq!(run.reasons(), ["0:00 InProgress", "36:00 ClustersBroken", "100:00 InProgress"]);
        assert_eq!(run.enforced()[2..], ["30:00 c p", "100:00 d p"]);
    }
}

#[test]
fn a_reboot_and_an_edit_of_the_policy_are_no_breakage() {
    for hub in
        [four_slow_sites(budget(0)).offline("a", "16:00", "34:00"), four_slow_sites(budget(0)).at("16:00", revise("p"))]
    {
        let run = hub.play_until("70:00");
        assert_eq!((has_held(&run), run.spans().len(), run.status().tranche.broken.len()), (false, 4, 0));
    }
}

#[test]
fn sites_that_each_break_after_they_complete_hold_a_rollout_that_has_no_budget() {
    let hub = with_each(fleet(60), 0..60, |hub, site| hub.takes(site, "30:00"));
    let run = with_each(hub, 0..20, |hub, site| hub.offline(site, "31:00", "9999:00"))
        .cgu([strategy(20, 600)])
        .play_until("59:00");
    assert_eq!(run.reasons(), ["0:00 InProgress", "51:00 Failing"]);
}

#[test]
fn a_site_that_never_ends_counts_against_the_budget_of_a_window_without_a_cluster_timeout() {
    let hub = with_each(fleet(10), 1..10, |hub, site| hub.takes(site, "25:00")).stuck("s00");
    let hub = hub.cgu([sliding(2, 0), strategic(json!({ "timeout": 600 })), budget(0)]);
    let run = hub.at("200:00", skip(&["s00"])).play_until("199:00");
    assert_eq!((run.reasons()[1].as_str(), run.spans().len()), ("75:00 ClustersOverdue", 4));
    assert!(run.play_on().ending().contains("ClustersSkipped"));
}

#[test]
fn sites_that_are_mended_the_next_morning_do_not_show_what_a_site_needs() {
    let hub = with_stuck(fleet(40), 0..20).cgu([strategy(20, 60)]);
    let run = with_each(hub, 0..20, |hub, site| hub.at("500:00", drift(site, "p", true))).at("510:00", resume()).play();
    assert_eq!(run.ending(), format!("511:00 {COMPLETED}"));
}

#[test]
fn a_freeze_and_an_unfreeze_do_not_stand_in_for_a_resume() {
    let hub = hub(&["k", "a", "b"], &["p"]).cgu([with_canaries(&["k"]), strategy(1, 60)]).offline("k", "1:30", "70:00");
    let run = hub.at("80:00", freeze(None, None)).at("90:00", unfreeze()).play();
    assert_eq!((run.reasons().pop().unwrap(), run.spans().len()), ("70:00 NeedsResume".into(), 2));
}

#[test]
fn a_few_quick_sites_do_not_make_the_others_look_like_failures() {
    let hub = with_each(fleet(60), 6..60, |hub, site| hub.takes(site, "80:00"));
    assert!(!has_held(&hub.cgu([sliding(40, 0)]).play()));
}

#[test]
fn a_canary_is_watched_also_if_the_start_was_hard_to_store_or_talm_completed_it() {
    let hub = hub(&["k", "a", "b"], &["p"]).cgu([with_canaries(&["k"])]).offline("k", "1:30", "9999:00");
    for write in 0..hub.clone().play_until("0:10").world.writes() {
        let mut hub = hub.clone();
        hub.setup.faults.at_write = Some((write, Fault::Throttled));
        assert_eq!(hub.play().spans().len(), 2, "write {write}");
    }
    let progress = json!({ "currentBatch": 2, "currentBatchRemediationProgress": { "a": { "state": "InProgress" } } });
    let results = json!({ "status": { "clusters": [{ "name": "k", "state": "complete" }] } });
    let taken_over =
        hub.compliant("k").takes("a", "5:00").amend(UP, merged(talm_status(&["k", "a", "b"], progress), results));
    assert_eq!(taken_over.play().spans(), ["a 0:00-5:00"]);
}
