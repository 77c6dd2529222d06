//! Sites that join, leave and are relabelled while a campaign runs.

use super::setup::*;
use crate::support::*;

fn joining(name: &str, labels: Value) -> Edit {
    let site = merged(cluster(name), json!({ "metadata": { "labels": merged(version_label(V16), labels) } }));
    Edit::Create(Kind::ManagedCluster, site)
}

fn leaving(name: &str) -> Edit {
    Edit::Delete(Kind::ManagedCluster, Key::global(name))
}

/// `s00` and `s01` are the lab, which goes one at a time. `s00` takes five minutes a hop.
fn lab_of_two() -> Hub {
    in_lab(sites(3), "s01")
        .takes("s00", "5:00")
        .campaign([ring_with(0, json!({ "strategy": { "maxConcurrency": 1 } }))])
}

#[test]
fn a_site_that_joins_goes_with_its_ring_even_if_that_has_passed() {
    let hub = sites(2).takes("s01", "9:00").campaign([]).at("30:00", joining("early", json!({})));
    let run = hub.at("65:00", joining("late", json!({ "lab": "true" }))).play();
    assert_eq!(run.hop_starts()[2..5], ["63 early p17", "63 s01 p17", "65 late p17"]);
    assert_eq!(run.verdict(), "True Completed: All 4 clusters have 4.18.9 or later");
}

#[test]
fn a_site_that_is_relabelled_before_its_start_waits_for_its_new_ring() {
    let run = lab_of_two().at("2:00", relabel("s01", json!({ "lab": null }))).play();
    assert_eq!(run.hop_starts()[..4], ["0 s00 p17", "5 s00 p18", "71 s01 p17", "71 s02 p17"]);
}

#[test]
fn a_site_that_has_started_stays_in_its_ring_and_takes_each_hop_once() {
    let run = lab_of_two().at("2:00", relabel("s00", json!({ "lab": null }))).play();
    assert_eq!(run.hops_taken(), ["s00 p17 p18", "s01 p17 p18", "s02 p17 p18"]);
    assert_eq!(run.campaign().rings[0].counts.succeeded, 2);
}

#[test]
fn a_site_that_leaves_the_hub_or_the_selector_is_not_started_and_not_missed() {
    for edit in [leaving("s01"), relabel("s01", json!({ "excluded": "" }))] {
        let run = lab_of_two().at("2:00", edit).play();
        assert_eq!(run.hops_taken(), ["s00 p17 p18", "s02 p17 p18"]);
        assert_eq!(run.verdict(), "True Completed: All 2 clusters have 4.18.9 or later");
    }
}

#[test]
fn a_ring_by_count_replaces_a_site_that_leaves() {
    let rings = json!({ "rings": [{ "name": "pilot", "count": 1 }, { "name": "rest" }] });
    let run = sites(3).takes("s00", "5:00").campaign([rings]).at("2:00", leaving("s00")).play();
    assert_eq!(run.hop_starts()[..4], ["0 s00 p17", "2 s01 p17", "3 s01 p18", "65 s02 p17"]);
}

#[test]
fn a_site_whose_version_falls_while_it_waits_is_not_made_to_skip_a_minor() {
    let hub = sites(2).label("s00", version_label(V17)).label("s01", version_label("4.17.25")).takes("s00", "5:00");
    let hub = hub.campaign([
        one_ring(),
        json!({ "strategy": { "maxConcurrency": 1 }, "hops": [{ "version": V18, "managedPolicies": ["p18"] }] }),
    ]);
    let run = hub.at("2:00", relabel("s01", version_label(V16))).play();
    assert_eq!(run.hops_taken(), ["s00 p18"]);
    assert_holds(&run.stragglers(), &["s01", "would skip a minor"]);
}
