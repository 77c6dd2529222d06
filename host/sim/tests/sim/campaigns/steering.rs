//! What operators and Git say to a campaign.

use super::setup::*;
use crate::support::*;

/// Four sites in one ring, which go one at a time and take five minutes each.
fn slow() -> Hub {
    let hub = (0..4).fold(sites(4), |hub, site| hub.takes(&site_name(site), "5:00"));
    hub.campaign([one_ring(), json!({ "strategy": { "maxConcurrency": 1 } })])
}

fn retry() -> Edit {
    tell(Say::Retry { relapsed: false })
}

#[test]
fn a_pause_lets_the_site_in_flight_finish_even_if_it_is_given_while_no_controller_runs() {
    let enable = |enable: bool| edit_campaign(json!({ "enable": enable }));
    for (pause, resume) in
        [(tell(Say::Pause), tell(Say::Resume)), (enable(false), enable(true)), (enable(false), tell(Say::Resume))]
    {
        let run = slow().at("1:00", Edit::Restart(time("7:00"))).at("2:00", pause).at("100:00", resume).play();
        assert_eq!(run.hop_starts()[..2], ["0 s00 p17", "100 s01 p17"]);
        assert_eq!(run.states()[..3], ["0 InProgress", "8 Paused", "100 InProgress"]);
        assert!(run.verdict().starts_with("True"));
    }
}

#[test]
fn a_freeze_holds_its_rollouts() {
    let run = slow().at("2:00", freeze(None, Some("100:00"))).play();
    assert_eq!(run.hop_starts()[..2], ["0 s00 p17", "100 s01 p17"]);
}

#[test]
fn an_approval_counts_only_once_the_soak_is_over() {
    let approve = || tell(Say::Approve { stage: None });
    let hub = sites(2).campaign([json!({ "promotion": { "approval": true } })]);
    let run = hub.at("30:00", approve()).at("200:00", approve()).play();
    assert_holds(&run.refusals(), &["30:00", "is not waiting for any approval"]);
    assert_eq!(run.states()[1..4], ["3 Soaking", "63 WaitingForApproval", "200 InProgress"]);
    assert_eq!((&*run.hop_starts()[2], &*run.campaign().rings[0].approved_by), ("200 s01 p17", "operator"));
}

#[test]
fn skipped_sites_stay_out_until_a_retry_after_the_end() {
    let of_rollout = steer("go-all-1", Say::Skip { sites: vec!["s03".into()], selector: None });
    let hub = slow().at("2:00", skipping("s00")).at("2:00", skipping("s02")).at("2:00", of_rollout);
    let run = hub.at("200:00", retry()).play_until("199:00");
    assert_eq!(run.hops_taken(), ["s00 p17", "s01 p17 p18"]);
    assert_eq!(run.verdict(), "False ClustersLeftBehind: 1 clusters have 4.18.9 or later, but 3 were skipped");
    assert!(run.play_on().verdict().starts_with("True"));
}

#[test]
fn a_retry_in_mid_campaign_gives_stragglers_their_tries_at_once_and_leaves_the_skipped_out() {
    let hub = in_lab(failing_once(sites(3), "s00"), "s01").campaign([json!({ "stragglers": { "retries": 0 } })]);
    let run = hub.at("5:00", skipping("s02")).at("100:00", retry()).play();
    assert_eq!(run.states()[1..3], ["10 RingFailing", "101 InProgress"]);
    assert_eq!(run.hops_taken(), ["s00 p17 p17 p18", "s01 p17 p18"]);
}

#[test]
fn a_cancel_withdraws_and_ends_and_a_retry_goes_on_from_there() {
    let from_git = (edit_campaign(json!({ "cancel": true })), edit_campaign(json!({ "cancel": false, "retry": 1 })));
    for (cancel, retry) in [(tell(Say::Cancel), retry()), from_git] {
        let run = slow().at("7:00", cancel).at("100:00", retry).play_until("99:00");
        assert_eq!(run.spans_of("go-all-1"), ["s00 0:00-5:00", "s01 5:00-7:00"]);
        assert_eq!(run.verdict(), "False Cancelled: The campaign was cancelled");
        let run = run.play_on();
        assert_eq!(run.hops_taken(), ["s00 p17 p18", "s01 p17 p17 p18", "s02 p17 p18", "s03 p17 p18"]);
        assert!(run.verdict().starts_with("True"));
    }
}

#[test]
fn a_rollout_that_is_cancelled_or_deleted_is_not_made_again_until_someone_resumes() {
    for stop in [steer("go-all-1", Say::Cancel), Edit::Delete(CGU, cgu_key("go-all-1"))] {
        let hub = slow()
            .amend("go", json!({ "spec": threshold("50%") }))
            .at("7:00", stop)
            .at("50:00", steer("go-all-1", Say::Retry { relapsed: false }));
        let run = hub.at("100:00", tell(Say::Resume)).play_until("99:00");
        assert_eq!((run.started().len(), run.hold(), run.refusals().len()), (2, "RolloutStopped".into(), 1));
        assert!(run.play_on().verdict().starts_with("True"));
    }
}

#[test]
fn a_higher_concurrency_applies_to_the_rollout_that_runs() {
    let run = slow().at("2:00", edit_campaign(json!({ "strategy": { "maxConcurrency": 3 } }))).play();
    assert_eq!(run.hop_starts()[..3], ["0 s00 p17", "2 s01 p17", "2 s02 p17"]);
}

#[test]
fn a_gate_that_is_added_applies_to_the_sites_that_have_not_started() {
    let window = json!({ "windows": [{ "start": "03:00", "end": "09:00" }], "defaultZone": "UTC" });
    let plugin = json!({ "metadata": { "name": "night" }, "spec": { "source": { "builtin": "maintenance-window" }, "settings": window } });
    let run =
        slow().with(Kind::Plugin, plugin).at("2:00", edit_campaign(json!({ "plugins": [{ "name": "night" }] }))).play();
    assert_eq!(run.hop_starts()[..2], ["0 s00 p17", "180 s01 p17"]);
    assert!(run.verdict().starts_with("True"));
}

#[test]
fn deleting_a_campaign_withdraws_its_rollouts() {
    let run = slow().at("7:00", Edit::Delete(Kind::Campaign, campaign_key())).play();
    assert_eq!((run.spans_of("go-all-1").join(", "), run.objects()), ("s00 0:00-5:00, s01 5:00-7:00".into(), vec![]));
}

#[test]
fn a_hop_that_is_added_after_the_end_goes_through_the_rings_again() {
    let first = json!({ "hops": [{ "version": V17, "managedPolicies": ["p17"] }] });
    let run =
        sites(2).campaign([first]).at("200:00", edit_campaign(json!({ "hops": manifest([])["spec"]["hops"] }))).play();
    assert_eq!(run.hop_starts(), ["0 s00 p17", "61 s01 p17", "200 s00 p18", "261 s01 p18"]);
}

#[test]
fn a_rollout_that_loses_its_only_site_before_its_start_ends() {
    let hub = in_lab(sites(3), "s01")
        .label("s01", version_label("4.17.25"))
        .campaign([])
        .at("0:00", freeze(Some("name=s00"), None));
    let run = hub.at("10:00", skipping("s00")).play();
    assert_eq!(run.hops_taken(), ["s01 p18", "s02 p17 p18"]);
}

#[test]
fn a_site_that_broke_after_its_upgrade_can_be_skipped() {
    let hub = in_lab(sites(3), "s01").offline("s00", "30:00", "9999:00").campaign([]);
    assert_eq!(hub.at("100:00", skipping("s00")).play().hop_starts()[4], "160 s02 p17");
}

#[test]
fn time_under_a_hold_counts_for_no_soak() {
    let hub = sites(2)
        .campaign([])
        .at("30:00", edit_campaign(threshold("101%")))
        .at("200:00", edit_campaign(threshold("95%")));
    assert_eq!(hub.play().hop_starts()[2], "260 s01 p17");
}

#[test]
fn only_a_retry_takes_up_a_campaign_that_was_cancelled() {
    let cancel = |cancel: bool| edit_campaign(json!({ "cancel": cancel }));
    assert!(slow().at("2:00", cancel(true)).at("50:00", cancel(false)).play().verdict().starts_with("False Cancelled"));
}

#[test]
fn an_edit_that_empties_a_paused_rollout_does_not_lift_that_pause() {
    let hub =
        slow().at("2:00", steer("go-all-1", Say::Pause)).at("20:00", edit_campaign(json!({ "regressionGuard": true })));
    let run = hub.play();
    assert_eq!((run.hop_starts(), run.hold()), (vec!["0 s00 p17".into()], "RolloutStopped".into()));
}
