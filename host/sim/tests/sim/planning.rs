//! Which clusters a rollout takes, in which batches, and when it starts.

use crate::support::*;

fn zones() -> Hub {
    let labels = [("a", "east"), ("b", "west"), ("c", "east"), ("d", "")];
    labels
        .into_iter()
        .fold(hub(&["a", "b", "c", "d", "e"], &["p"]), |hub, (name, zone)| hub.label(name, json!({ "zone": zone })))
}

fn plan(spec: Value) -> Vec<String> {
    zones().cgu([json!({ "clusters": null, "enable": false }), strategy(0, 10), spec]).play().plan()
}

#[test]
fn named_clusters_come_as_written_then_selected_ones_by_name_each_once() {
    let selectors = json!([{ "matchLabels": { "zone": "west" } }, { "matchLabels": { "zone": "east" } }]);
    assert_eq!(plan(json!({ "clusters": ["e", "c", "e"], "clusterLabelSelectors": selectors })), ["e c a b"]);
}

#[test]
fn a_bare_key_in_the_old_selector_matches_only_an_empty_value() {
    assert_eq!(plan(json!({ "clusterSelector": ["zone"] })), ["d"]);
    assert_eq!(plan(json!({ "clusterSelector": ["zone=east", "zone"] })), ["a c d"]);
}

#[test]
fn label_selectors_follow_kubernetes() {
    let matching = |term: Value| plan(json!({ "clusterLabelSelectors": [{ "matchExpressions": [term] }] }));
    assert_eq!(plan(json!({ "clusterLabelSelectors": [{}] })), ["a b c d e"]);
    assert_eq!(matching(json!({ "key": "zone", "operator": "NotIn", "values": ["east"] })), ["b d e"]);
    assert_eq!(matching(json!({ "key": "zone", "operator": "DoesNotExist" })), ["e"]);
}

#[test]
fn canaries_go_first_one_at_a_time_in_their_own_order() {
    let run = zones().cgu([strategy(2, 60), json!({ "remediationStrategy": { "canaries": ["d", "b"] } })]).play();
    assert_eq!(run.plan(), ["d", "b", "a c", "e"]);
    assert_eq!(run.spans(), ["a 2:00-3:00", "b 1:00-2:00", "c 2:00-3:00", "d 0:00-1:00", "e 3:00-4:00"]);
}

#[test]
fn a_batch_ends_with_its_slowest_cluster_and_each_moves_on_its_own() {
    let run = hub(&["a", "b", "c"], &["p", "q"]).takes("b", "5:00").cgu([strategy(2, 60)]).play();
    assert_eq!(run.enforced(), ["0:00 a p", "0:00 b p", "1:00 a q", "5:00 b q", "10:00 c p", "11:00 c q"]);
}

/// BZ 2040833.
#[test]
fn a_concurrency_of_zero_or_above_the_selection_is_the_number_selected() {
    for concurrency in [0, 6, 1000] {
        let run = zones().cgu([strategy(concurrency, 10)]).play();
        assert_eq!((run.status().computed_max_concurrency, run.plan()), (5, vec!["a b c d e".into()]));
    }
}

/// BZ 2084962.
#[test]
fn five_hundred_clusters_are_enforced_at_once() {
    let names: Vec<_> = (0..501).map(|number| format!("site-{number:03}")).collect();
    let run = hub(&names.iter().map(String::as_str).collect::<Vec<_>>(), &["p"]).cgu([strategy(500, 60)]).play();
    assert_eq!(run.spans().iter().filter(|span| span.ends_with(" 0:00-1:00")).count(), 500);
    assert_eq!(run.spans()[500], "site-500 1:00-2:00");
}

#[test]
fn compliant_clusters_are_left_out_of_the_plan_and_recorded_canaries_first() {
    let hub = hub(&["a", "b", "c"], &["p"]).compliant("a").compliant("c");
    let run = hub.cgu([json!({ "remediationStrategy": { "canaries": ["c"] } })]).play();
    assert_eq!(run.plan(), ["b"]);
    assert_eq!(run.results(), ["c complete", "a complete", "b complete"]);
}

#[test]
fn edits_to_the_selection_count_before_the_start() {
    let hub = zones().cgu([json!({ "clusters": ["a"], "enable": false })]);
    let hub = hub.at("1:00", edit_spec(UP, json!({ "clusters": ["b", "c"], "enable": true })));
    let run = hub.play();
    assert_eq!(run.spans(), ["b 1:00-2:00", "c 2:00-3:00"]);
    assert_eq!(run.ending(), format!("3:00 {COMPLETED}"));
}

#[test]
fn a_rollout_starts_only_once_a_relabelled_cluster_has_been_bound_and_stayed_so() {
    let hub = zones().bind("p", labelled("zone", "west")).cgu([json!({ "clusters": ["a", "b"], "enable": false })]);
    let run = hub.at("5:00", relabel("a", json!({ "zone": "west" }))).at("5:00", enable(true)).play();
    assert_eq!(run.spans(), ["a 5:05-6:05", "b 6:05-7:05"]);
}

#[test]
fn changes_to_other_clusters_do_not_delay_the_start() {
    let hub = zones().cgu([json!({ "clusters": ["a"], "enable": false })]);
    let run = hub.at("5:00", relabel("e", json!({ "zone": "west" }))).at("5:00", enable(true)).play();
    assert_eq!(run.spans(), ["a 5:00-6:00"]);
}

#[test]
fn a_cluster_that_never_settles_delays_the_start_by_a_minute_at_most() {
    let flap = |hub: Hub, second: u32| hub.at(&format!("5:{second}"), relabel("a", json!({ "n": second.to_string() })));
    let hub = (0..120).fold(zones().cgu([json!({ "clusters": ["a"], "enable": false })]), flap);
    assert_eq!(hub.at("5:00", enable(true)).play().spans(), ["a 6:00-7:00"]);
}

#[test]
fn a_missing_cluster_or_policy_is_noticed_when_it_comes() {
    let late =
        |kind, object, spec| hub(&["a"], &["p"]).cgu([spec]).at("7:00", Edit::Create(kind, object)).play().spans();
    assert_eq!(late(Kind::ManagedCluster, cluster("b"), json!({ "clusters": ["b"] })), ["b 7:05-8:05"]);
    assert_eq!(late(Kind::Policy, policy("q"), json!({ "managedPolicies": ["q"] })), ["a 7:05-8:05"]);
}

#[test]
fn pre_caching_and_backup_hold_up_no_rollout_whose_plan_empties() {
    let hub = hub(&["a"], &["p"]).cgu([json!({ "preCaching": true, "backup": true })]);
    assert_eq!(hub.at("5:00", drift("a", "p", true)).play().ending(), format!("5:03 {ALREADY_COMPLIANT}"));
}

#[test]
fn a_stored_plan_that_names_a_canary_twice_gives_it_one_turn() {
    let started = talm_status(&["a", "a", "b"], json!({ "startedAt": "2025-12-31T23:59:00Z" }));
    let run = hub(&["a", "b"], &["p"]).cgu([strategic(json!({ "canaries": ["a"] }))]).amend(UP, started).play();
    assert_eq!(run.spans(), ["a 0:00-1:00", "b 1:00-2:00"]);
    assert_eq!(run.ending(), format!("2:00 {COMPLETED}"));
}
