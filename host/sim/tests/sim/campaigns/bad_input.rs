//! Campaigns that make no sense, and edits that cannot simply be obeyed. Nothing starts by accident.

use super::setup::*;
use crate::support::*;

fn hops(versions: [&str; 2]) -> Value {
    json!({ "hops": [{ "version": versions[0], "managedPolicies": ["p17"] }, { "version": versions[1], "managedPolicies": ["p18"] }] })
}

#[test]
fn a_spec_that_makes_no_sense_names_its_field_and_starts_nothing() {
    let seed = |version| json!({ "hops": [{ "version": V17, "imageBased": { "ibuSpec": { "seedImageRef": { "version": version } } } }] });
    let bad_selector = json!({ "matchExpressions": [{ "key": "a", "operator": "Near" }] });
    for (spec, words) in [
        (hops([V18, V17]), ["spec.hops[1].version", "would go back"]),
        (hops([V17, "4.19.0"]), ["spec.hops[1].version", "would skip a minor"]),
        (hops([V17, "4.18"]), ["spec.hops[1].version", "is no version"]),
        (hops([V17, "4.18.10"]), ["spec.hops[1].managedPolicies", "p18 asks for 4.18.9"]),
        (
            json!({ "hops": [{ "version": V17, "managedPolicies": ["p71"] }] }),
            ["spec.hops[0].managedPolicies", "no Policy p71"],
        ),
        (json!({ "hops": [{ "version": V17 }] }), ["spec.hops[0]", "exactly one of"]),
        (seed(V18), ["seedImageRef.version", "make them the same"]),
        (
            json!({ "preCaching": { "windows": [{ "start": "25:00", "end": "03:00" }] } }),
            ["spec.preCaching.windows", "25:00"],
        ),
        (threshold("101%"), ["spec.promotion.threshold", "\"101%\" is no share"]),
        (ring_with(0, json!({ "promotion": { "soak": "-1h" } })), ["spec.rings[0].promotion.soak", "is no duration"]),
        (ring_with(0, json!({ "selector": null })), ["spec.rings[0]", "would leave nothing"]),
        (ring_with(0, json!({ "selector": bad_selector })), ["spec.rings[0].selector", "has a bad expression"]),
        (ring_with(1, json!({ "count": 5 })), ["spec.rings[1]", "is the last ring"]),
        (ring_with(1, json!({ "name": "lab" })), ["spec.rings", "two rings are named"]),
        (json!({ "strategy": { "maxConcurrency": null } }), ["spec.strategy.maxConcurrency", "1 or more"]),
    ] {
        let run = sites(2).campaign([spec]).play();
        assert_eq!((run.hop_starts(), run.hold()), (vec![], "Invalid".into()), "{words:?}");
        let validated = &run.campaign().conditions[0];
        assert_holds(
            &[format!("{} {:?} {}", validated.type_, validated.status, validated.message)],
            &["Validated False", words[0], words[1]],
        );
    }
}

#[test]
fn rings_that_overlap_hold_until_that_is_mended() {
    let east = json!({ "name": "east", "selector": { "matchLabels": { "region": "east" } } });
    let hub = sites(2).label("s00", json!({ "region": "east" })).label("s01", json!({ "region": "east" }));
    let hub = hub.campaign([json!({ "rings": [lab_ring(), east, { "name": "rest" }] })]).at("50:00", tell(Say::Resume));
    let run = hub.at("100:00", relabel("s00", json!({ "region": null }))).play_until("99:00");
    assert_holds(&[run.message()], &["rings lab and east both match s00"]);
    assert_holds(&run.refusals(), &["RingsOverlap"]);
    assert_eq!(run.play_on().hop_starts()[0], "100 s00 p17");
}

#[test]
fn an_empty_ring_releases_nothing_until_someone_says_so() {
    let hub = sites(2).label("s00", json!({ "lab": "yes" })).campaign([]);
    let run = hub.at("200:00", tell(Say::Resume)).play();
    assert_eq!((&*run.states()[0], &*run.hop_starts()[0]), ("0 RingEmpty", "200 s00 p17"));
}

#[test]
fn a_selector_that_matches_nothing_is_no_success() {
    let run =
        sites(2).campaign([one_ring(), json!({ "clusterSelector": { "matchLabels": { "role": "typo" } } })]).play();
    assert_eq!(run.states(), ["0 NoClusters"]);
}

/// The lab has passed, and at 66:00 `s01` is in flight at the first hop, with `s02` behind it.
fn in_mid_hop() -> Hub {
    sites(3).takes("s01", "9:00").campaign([json!({ "strategy": { "maxConcurrency": 1 } })])
}

#[test]
fn an_edit_of_a_hop_that_has_begun_holds_until_it_is_undone() {
    let mut edited = hops([V17, V18]);
    edited["hops"][1]["managedPolicies"] = json!(["p18", "extra"]);
    let hub = in_mid_hop().with(Kind::Policy, policy("extra")).at("66:00", edit_campaign(edited));
    let run = hub.at("200:00", edit_campaign(hops([V17, V18]))).play_until("199:00");
    assert_eq!((run.started().len(), run.hold()), (2, "HopEdited".into()));
    assert_eq!(run.play_on().hop_starts()[3], "200 s02 p17");
}

#[test]
fn once_an_edit_of_a_policy_is_accepted_the_first_ring_goes_first_again() {
    let run = in_mid_hop().at("66:00", revise("p18")).at("200:00", tell(Say::Resume)).play();
    assert_eq!(run.states()[3], "66 HopEdited");
    assert_eq!(run.hop_starts()[3..5], ["200 s00 p18", "261 s02 p17"]);
    assert_eq!(run.versions(), [V18; 3]);
}

#[test]
fn a_campaign_that_is_restored_without_its_status_waits_for_a_person() {
    let hub = sites(2).campaign([]).label("go", json!({ "velero.io/restore-name": "monday" }));
    let run = hub.at("100:00", tell(Say::Resume)).play();
    assert_eq!((&*run.states()[0], &*run.hop_starts()[0]), ("0 Restored", "100 s00 p17"));
}

#[test]
fn a_rollout_of_someone_elses_with_the_same_name_is_left_alone() {
    let hub = sites(2).named_cgu("go-lab-1", [json!({ "enable": false })]).campaign([]);
    let run = hub.at("100:00", Edit::Delete(CGU, cgu_key("go-lab-1"))).play_until("99:00");
    assert_holds(&[run.message()], &["default/go-lab-1 cannot be made"]);
    assert_eq!(run.play_on().hop_starts()[0], "100 s00 p17");
}

#[test]
fn a_copy_of_one_of_its_rollouts_is_not_taken_for_its_own() {
    let labels = json!({ "tranche.dev/campaign": "go", "tranche.dev/ring": "lab", "tranche.dev/hop": V17 });
    let hub = sites(2).named_cgu("copy", [json!({ "managedPolicies": ["p17"] })]).label("copy", labels);
    let run = hub.campaign([]).play();
    assert_eq!((run.spans_of("copy"), run.campaign().rollouts.len()), (vec![], 4));
}
