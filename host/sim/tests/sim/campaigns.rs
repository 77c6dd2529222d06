//! Campaigns on one hub: hops, rings, promotion and stragglers.

mod bad_input;
mod churn;
mod hubs;
mod image_based;
pub mod setup;
mod steering;

use itertools::Itertools;

use self::setup::*;
use crate::support::*;

#[test]
fn each_ring_takes_both_hops_and_soaks_before_the_next_starts() {
    let run = sites(4).campaign([]).play();
    assert_eq!(
        run.hop_starts(),
        ["0 s00 p17", "1 s00 p18", "63 s01 p17", "63 s02 p17", "64 s03 p17", "65 s01 p18", "65 s02 p18", "66 s03 p18"]
    );
    assert_eq!(run.states(), ["0 InProgress", "3 Soaking", "63 InProgress", "68 Completed"]);
    assert_eq!(run.verdict(), "True Completed: All 4 clusters have 4.18.9 or later");
    assert_eq!(run.versions(), [V18; 4]);
}

#[test]
fn a_site_takes_only_the_hops_that_it_needs_and_one_that_fits_none_is_listed() {
    let at = ["4.16.5", "4.17.2", "4.17.30", V18, "4.18.12", "4.15.1", ""];
    let hub = at
        .iter()
        .enumerate()
        .fold(sites(7), |hub, (site, version)| hub.label(&site_name(site), version_label(version)));
    let run = hub.campaign([one_ring()]).play();
    assert_eq!(run.hops_taken(), ["s00 p17 p18", "s01 p17 p18", "s02 p18"]);
    assert_eq!(run.verdict(), "False ClustersLeftBehind: 5 clusters have 4.18.9 or later, but 2 fit no hop");
    assert_eq!(
        run.stragglers(),
        [
            "s05: it reports 4.15, from which the hop to 4.17.20 would skip a minor version",
            "s06: it reports no OpenShift version"
        ]
    );
}

#[test]
fn a_policy_may_be_for_other_rings_only_and_a_site_that_none_binds_is_left_behind() {
    let hop = json!({ "hops": [{ "version": V17, "managedPolicies": ["p17", "extra"] }] });
    let hub =
        sites(3).with(Kind::Policy, policy("extra")).bind("extra", only(&["s01"])).bind("p17", only(&["s00", "s01"]));
    let run = hub.campaign([hop, threshold("50%")]).play();
    assert_eq!(run.hops_taken(), ["s00 p17", "s01 p17 extra"]);
    assert_eq!(run.stragglers(), ["s02: no listed policy is bound to it"]);
}

#[test]
fn a_policy_that_binds_no_site_at_all_starts_nothing() {
    let hop = json!({ "hops": [{ "version": V17, "managedPolicies": ["p17", "extra"] }] });
    let run = sites(2).with(Kind::Policy, policy("extra")).bind("extra", only(&[])).campaign([hop]).play();
    assert_eq!(run.hop_starts(), NOTHING);
    assert_holds(&[run.message()], &["go-lab-1 says", "extra"]);
}

#[test]
fn a_site_that_complies_and_never_reports_the_version_gets_no_further_hop() {
    let hub = sites(2).site("s01", |site| site.reports_version_after = chrono::TimeDelta::MAX);
    let run = hub.campaign([one_ring(), threshold("50%")]).play();
    assert_eq!(run.hops_taken(), ["s00 p17 p18", "s01 p17"]);
    assert_eq!(run.stragglers(), ["s01: it completed the hop, and does not report 4.17.20"]);
}

#[test]
fn a_straggler_is_tried_again_later_a_bounded_number_of_times_and_listed_with_its_cause() {
    let hub = failing_once(sites(4), "s01").stuck("s02");
    let run = hub.campaign([one_ring(), threshold("50%"), json!({ "strategy": { "maxConcurrency": 4 } })]).play();
    assert_eq!(run.hops_taken(), ["s00 p17 p18", "s01 p17 p17 p18", "s02 p17 p17 p17", "s03 p17 p18"]);
    let tries = run.hop_starts().into_iter().filter(|line| line.contains("s02")).collect_vec();
    assert_eq!(tries, ["0 s02 p17", "40 s02 p17", "80 s02 p17"]);
    assert_holds(&run.stragglers(), &["s02: it had not got past p17 at its deadline"]);
    assert_eq!(run.verdict(), "False ClustersLeftBehind: 3 clusters have 4.18.9 or later, but 1 had all their tries");
}

#[test]
fn a_failing_ring_starts_only_its_failed_sites_until_they_recover() {
    let lab = in_lab(failing_once(sites(4), "s00"), "s01");
    let run = lab.campaign([ring_with(0, json!({ "strategy": { "maxConcurrency": 1 } }))]).play();
    assert_eq!(run.hop_starts()[..3], ["0 s00 p17", "40 s00 p17", "41 s01 p17"]);
    assert_eq!(run.states()[..3], ["0 InProgress", "10 RingFailing", "41 InProgress"]);
    assert!(run.verdict().starts_with("True"));
}

#[test]
fn a_ring_that_fails_for_good_holds_until_someone_accepts_that() {
    let hub = in_lab(sites(4).stuck("s00"), "s01").campaign([]).at("300:00", tell(Say::Resume));
    let run = hub.play_until("299:00");
    assert_eq!((run.started(), run.hold()), (vec!["s00".into(), "s01".into()], "RingFailing".into()));
    assert_holds(&[run.message()], &["Of the 2 clusters of ring lab, 1 have failed", "allows 0"]);
    let run = run.play_on();
    assert_eq!(run.versions(), [V16, V18, V18, V18]);
    assert!(run.verdict().starts_with("False ClustersLeftBehind"));
}

#[test]
fn a_rings_own_budget_stops_its_rollout_at_once() {
    let hub = (0..10).fold(sites(10), |hub, site| hub.stuck(&site_name(site)));
    let strategy = json!({ "strategy": { "maxConcurrency": 1, "maxFailures": 1 }, "stragglers": { "retries": 0 } });
    let run = hub.campaign([one_ring(), threshold("10%"), strategy]).play();
    assert_eq!((run.started().len(), run.hold()), (2, "RingFailing".into()));
}

#[test]
fn a_site_that_breaks_in_the_soak_holds_the_campaign_and_the_soak_begins_again() {
    let drifts = sites(2).at("30:00", drift("s00", "p18", false)).at("100:00", drift("s00", "p18", true));
    for hub in [drifts, sites(2).offline("s00", "30:00", "100:00")] {
        let run = hub.campaign([]).play();
        assert_eq!(run.states()[1..5], ["3 Soaking", "30 RingFailing", "100 Soaking", "160 InProgress"]);
        assert_eq!(run.hop_starts()[2], "160 s01 p17");
    }
}

#[test]
fn a_site_that_no_longer_complies_at_the_end_is_no_success() {
    let run = sites(2).takes("s01", "5:00").at("70:00", drift("s00", "p18", false)).campaign([]).play();
    assert_holds(&[run.verdict()], &["False ClustersLeftBehind", "1 are no longer compliant"]);
}

#[test]
fn sites_that_are_down_after_their_upgrade_are_no_success() {
    let hub = sites(3).takes("s02", "8:00").offline("s00", "12:00", "300:00");
    let run = hub.clone().campaign([one_ring(), threshold("50%")]).play();
    assert_holds(&[run.verdict()], &["False ClustersLeftBehind", "1 are unavailable"]);
    // Past its budget the ring fails, and the campaign waits for them.
    assert_eq!(hub.campaign([one_ring()]).play().states()[1..], ["12 RingFailing", "300 Completed"]);
}

#[test]
fn a_failed_site_that_stops_reporting_a_version_still_counts_against_its_ring() {
    let hub = in_lab(sites(3).stuck("s01"), "s01").at("20:00", relabel("s01", version_label("")));
    assert_eq!(hub.campaign([]).play().hold(), "RingFailing");
}

#[test]
fn a_site_that_a_freeze_holds_for_good_keeps_the_others_from_their_next_hop_for_a_week() {
    let hub = sites(2).at("-1:00", freeze(Some("name=s01"), None)).campaign([one_ring()]);
    let run = hub.play_until("60:00");
    assert_holds(&[run.message()], &["Rollout go-all-1 says", "rozen"]);
    assert_eq!(run.play_to("20000:00").hop_starts()[..2], ["0 s00 p17", "10081 s00 p18"]);
}

#[test]
fn a_ring_by_count_covers_the_label_values_and_one_by_share_is_rounded_up() {
    let hub = sites(20)
        .label("s00", json!({ "lab": null }))
        .label("s07", json!({ "nic": "e810" }))
        .label("s13", json!({ "nic": "cx6", "region": "north" }));
    let rings =
        json!({ "rings": [{ "name": "pilot", "count": 2 }, { "name": "early", "share": "11%" }, { "name": "rest" }] });
    let run = hub.campaign([rings]).play_until("30:00");
    assert_eq!(run.started(), ["s07", "s13"]);
    assert_eq!(run.campaign().rings.iter().map(|ring| ring.counts.total).collect_vec(), [2, 3, 15]);
}

#[test]
fn pre_caching_waits_for_the_ring_before_and_a_site_that_fails_it_is_tried_again() {
    let with_image = |version: &str| release(json!({ "version": version, "image": format!("release:{version}") }));
    let hub = sites(3).amend("p17", with_image(V17)).amend("p18", with_image(V18));
    let hub = hub.site("s02", |site| site.pre_caching.fails = true);
    let run = hub.campaign([json!({ "preCaching": {}, "stragglers": { "retries": 1 } }), threshold("50%")]).play();
    let pulls = |site: &'static str| {
        run.lines(move |what| matches!(what, TraceEvent::Job { cluster, .. } if cluster == site).then(String::new))
    };
    let minute = |line: &String| line.split(':').next().unwrap().parse::<i64>().unwrap();
    let passed = (run.campaign().rings[0].passed_at.unwrap() - moment("0:00")).num_minutes();
    assert!(minute(&pulls("s00")[0]) < 2 && minute(&pulls("s01")[0]) >= passed, "{:?}", pulls("s01"));
    assert_eq!(run.hops_taken(), ["s00 p17 p18", "s01 p17 p18"]);
    assert_holds(&run.stragglers(), &["s02", "pre-caching"]);
}

#[test]
fn a_pull_that_never_ends_does_not_keep_its_ring_waiting_past_its_own_timeout() {
    let hub = sites(2).amend("p17", release(json!({ "version": V17, "image": "release" })));
    let hub = hub.site("s01", |site| site.pre_caching.takes = time("9999:00")..=time("9999:00"));
    let hop = json!({ "hops": [{ "version": V17, "managedPolicies": ["p17"] }], "preCaching": { "timeout": 20 } });
    let run = hub.campaign([one_ring(), threshold("50%"), hop]).play_until("25:00");
    assert_eq!(run.started(), ["s00"]);
}

#[test]
fn the_guard_is_on_with_no_plugin_but_not_for_sites_that_have_failed_before() {
    let run = failing_once(sites(2), "s01")
        .campaign([one_ring(), threshold("50%"), json!({ "regressionGuard": null })])
        .play();
    let plugins = run.world.cgus().values().map(|cgu| cgu.spec.plugins.iter().map(|it| &it.name).join(" "));
    assert_eq!(plugins.collect_vec(), ["regression-guard", "regression-guard", "", "regression-guard"]);
    assert!(run.verdict().starts_with("True"));
}

#[test]
fn finished_rollouts_are_deleted_and_their_results_stay() {
    let run = sites(3).campaign([json!({ "keepRollouts": 1 })]).play();
    assert_eq!(run.world.list(CGU).map(|cgu| &cgu["metadata"]["name"]).collect_vec(), ["go-rest-2"]);
    let entries = tranche_core::operator::history("s00", &[], &[run.stored().clone().into()]);
    let entries = entries.iter().map(|it| format!("{} {}", it.rollout, it.result.name()));
    assert_eq!(entries.collect_vec(), ["go-lab-1 Complete", "go-lab-2 Complete"]);
}

#[test]
fn a_crash_at_any_write_changes_no_outcome_and_a_finished_campaign_causes_no_write() {
    let hub = failing_once(sites(3), "s01").campaign([threshold("50%"), json!({ "keepRollouts": 1 })]);
    let outcome = |run: &Run| (run.hops_taken(), run.verdict(), run.campaign().rollouts.len());
    let mut undisturbed = hub.clone().play();
    let writes = undisturbed.world.writes();
    for crash in crashes(writes).step_by(setting("TRANCHE_SIM_EVERY", 7)) {
        let mut hub = hub.clone();
        hub.setup.faults.at_write = Some(crash);
        let run = hub.play();
        assert!(has_struck(&run.world, crash.1));
        assert_eq!(outcome(&run), outcome(&undisturbed), "{crash:?}");
    }
    undisturbed.world.schedule(time("600:00"), Edit::Restart(time("1:00")));
    assert_eq!(undisturbed.play_on().world.writes(), writes);
}
