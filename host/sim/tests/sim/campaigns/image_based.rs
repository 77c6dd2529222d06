//! Hops that are image-based upgrades.

use super::setup::*;
use crate::support::*;

fn upgrading(hub: Hub) -> Hub {
    hub.campaign([
        one_ring(),
        threshold("30%"),
        json!({ "hops": [image_based_hop(V17)], "stragglers": { "retries": 1 } }),
    ])
}

/// For each site, the actions that it was given.
fn actions(run: &Run) -> Vec<String> {
    let last_word = |word: &str| word.rsplit('-').next().unwrap().to_owned();
    run.hops_taken().iter().map(|line| line.split(' ').map(last_word).collect::<Vec<_>>().join(" ")).collect()
}

fn never(hub: Hub, site: &str, action: &str) -> Hub {
    hub.site(site, |site| site.never = Policies::Named([format!("*-{action}").into()].into()))
}

#[test]
fn a_failed_upgrade_is_aborted_and_tried_again_and_a_site_at_the_version_is_left_alone() {
    let run = upgrading(never(sites(3), "s01", "upgrade").label("s02", version_label(V17))).play();
    assert_eq!(
        actions(&run),
        ["s00 prep upgrade finalizeupgrade", "s01 prep upgrade abortonfailure prep upgrade abortonfailure"]
    );
    assert_eq!(run.verdict(), "False ClustersLeftBehind: 2 clusters have 4.17.20 or later, but 1 had all their tries");
}

#[test]
fn a_site_that_was_upgraded_and_not_finalized_is_neither_upgraded_twice_nor_a_success() {
    let run = upgrading(never(sites(2), "s01", "finalizeupgrade")).play();
    assert_eq!(actions(&run), ["s00 prep upgrade finalizeupgrade", "s01 prep upgrade finalizeupgrade"]);
    assert_holds(&run.stragglers(), &["s01", "it reports 4.17.20, so it is not upgraded again"]);
}

#[test]
fn a_pause_a_skip_and_a_cancel_reach_the_steps() {
    let run = upgrading(sites(2))
        .at("0:30", tell(Say::Pause))
        .at("50:00", skipping("s01"))
        .at("100:00", tell(Say::Resume))
        .play();
    assert_eq!(actions(&run), ["s00 prep upgrade finalizeupgrade", "s01 prep"]);
    assert_eq!(run.hop_starts()[2], "100 s00 go-all-1-upgrade");

    let run = upgrading(sites(2)).at("0:30", tell(Say::Cancel)).play();
    assert_eq!(
        (actions(&run), run.world.list(Kind::ImageBasedGroupUpgrade).count()),
        (vec!["s00 prep".into(), "s01 prep".into()], 0)
    );
    assert!(run.verdict().starts_with("False Cancelled"));
}

#[test]
fn a_ring_that_is_failing_still_aborts_what_failed_and_finalizes_the_rest() {
    let run = upgrading(never(sites(2), "s01", "upgrade"))
        .amend("go", json!({ "spec": threshold("100%") }))
        .play_until("20:00");
    assert_eq!(actions(&run), ["s00 prep upgrade finalizeupgrade", "s01 prep upgrade abortonfailure"]);
    assert_eq!(run.hold(), "RingFailing");
}

#[test]
fn a_site_that_a_deleted_plan_had_upgraded_is_no_success() {
    let deletion = Edit::Delete(Kind::ImageBasedGroupUpgrade, cgu_key("go-all-1"));
    let run = upgrading(sites(1)).at("2:30", deletion).at("100:00", tell(Say::Resume)).play();
    assert_eq!(run.versions(), [V17]);
    assert_holds(&run.stragglers(), &["s00", "was deleted", "not upgraded again"]);
    assert!(run.verdict().starts_with("False"));
}

#[test]
fn a_concurrency_that_is_lowered_during_prep_holds_for_the_upgrade() {
    let run = upgrading(sites(2)).at("0:30", edit_campaign(json!({ "strategy": { "maxConcurrency": 1 } }))).play();
    assert_eq!(run.hop_starts()[2..4], ["1 s00 go-all-1-upgrade", "2 s01 go-all-1-upgrade"]);
}
