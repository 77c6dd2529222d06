//! Canaries, the sliding window, failure budgets, plugins and lists of names.

use tranche_api::labels;

use super::*;

const ABC: [&str; 3] = ["a", "b", "c"];

/// A hub with the IBGU `up`, each of whose steps has these fields in its strategy.
fn with_strategy(clusters: &[&str], steps: &str, fields: Value) -> Hub {
    let mut patch = plan(steps);
    for step in patch["spec"]["plan"].as_array_mut().unwrap() {
        json_patch::merge(&mut step["rolloutStrategy"], &fields);
    }
    upgrading(clusters, steps).amend(UP, patch)
}

fn naming(names: &[&str]) -> Value {
    json!({ "spec": { "clusters": names } })
}

fn message(run: &Run) -> String {
    status(run).conditions[0].message.clone()
}

fn spec_of<'r>(run: &'r Run, step: &str) -> &'r Value {
    &run.world.get(CGU, &cgu_key(step)).unwrap()["spec"]
}

#[test]
fn a_canary_goes_first_in_each_step_and_need_not_be_among_those_to_abort() {
    let run = failing(with_strategy(&ABC, WHOLE_PLAN, json!({ "canaries": ["b"] })), "c", "upgrade").play();
    assert_eq!(run.spans_of("up-prep-0"), ["a 1:00-2:00", "b 0:00-1:00", "c 1:00-2:00"]);
    assert_eq!(run.status_of("up-upgrade-2").remediation_plan[0], ["b"]);
    let done = ["a Prep Upgrade FinalizeUpgrade", "b Prep Upgrade FinalizeUpgrade", "c Prep AbortOnFailure !Upgrade"];
    assert_eq!(cluster_actions(&run), done);
}

#[test]
fn a_canary_that_fails_is_aborted_and_no_other_cluster_is_upgraded() {
    for (action, done) in [
        ("prep", &["b AbortOnFailure !Prep"][..]),
        ("upgrade", &["a Prep", "b Prep AbortOnFailure !Upgrade", "c Prep"]),
    ] {
        let run = failing(with_strategy(&ABC, WHOLE_PLAN, json!({ "canaries": ["b"] })), "b", action).play();
        assert_eq!(cluster_actions(&run), done);
        assert_eq!(status(&run).tranche.verdict, "Failed");
    }
}

#[test]
fn a_canary_that_failed_prep_holds_the_upgrade_until_another_is_named() {
    let mut steps = plan("Prep/Upgrade");
    steps["spec"]["plan"][1]["rolloutStrategy"]["canaries"] = json!(["a"]);
    let hub = failing(upgrading(&ABC, "Prep").amend(UP, steps), "a", "prep");
    for hub in [hub.clone(), hub.amend(UP, naming(&ABC))] {
        let run = hub.at("60:00", edit_spec("up-upgrade-1", with_canaries(&["c"]))).play_until("59:00");
        assert_eq!(run.spans_of("up-upgrade-1"), NOTHING);
        let words = ["its canary a (it failed Prep)", "give ClusterGroupUpgrade up-upgrade-1 other canaries"];
        assert_holds(&[message(&run)], &words);
        assert_holds(&run.notices(), &words);
        assert_eq!(run.play_on().spans_of("up-upgrade-1"), ["b 61:00-62:00", "c 60:00-61:00"]);
    }
}

#[test]
fn a_step_slides_and_gives_each_cluster_its_own_time() {
    let strategy = json!({ "mode": "Sliding", "maxConcurrency": 2, "clusterTimeout": 3 });
    let run = failing(with_strategy(&ABC, "Prep", strategy), "a", "prep").play();
    assert_eq!(run.spans_of("up-prep-0"), ["a 0:00-3:00", "b 0:00-1:00", "c 1:00-2:00"]);
}

#[test]
fn a_failure_budget_stops_a_step_or_the_clusters_that_share_a_label() {
    for (budget, started) in [(json!({ "maxFailures": 0 }), 1), (json!({ "maxFailuresPerLabel": { "rack": 0 } }), 2)] {
        let strategy = merged(json!({ "mode": "Sliding", "maxConcurrency": 1, "clusterTimeout": 2 }), budget);
        let hub = failing(with_strategy(&ABC, "Prep", strategy), "a", "prep");
        let racks = ABC.into_iter().zip(["1", "1", "2"]);
        let run = racks.fold(hub, |hub, (name, rack)| hub.label(name, json!({ "rack": rack }))).play();
        assert_eq!(run.spans_of("up-prep-0"), ["a 0:00-2:00", "c 2:00-3:00"][..started]);
        assert_eq!(status(&run).tranche.verdict, "Failed");
    }
}

#[test]
fn a_bad_value_in_a_later_step_keeps_the_first_from_beginning() {
    let mut steps = plan("Prep/Upgrade");
    steps["spec"]["plan"][1]["rolloutStrategy"]["maxFailures"] = json!("200%");
    let run = upgrading(&ABC, "Prep").amend(UP, steps).play();
    assert_eq!(made(&run), [""; 0]);
    assert_holds(&[message(&run)], &["spec.plan[1].rolloutStrategy.maxFailures: \"200%\" is no budget"]);
}

#[test]
fn a_step_gets_its_own_plugins_and_the_labels_of_the_campaign() {
    let mut patch = plan("Prep/Upgrade");
    patch["spec"]["plan"][1]["plugins"] = json!([{ "name": "window" }]);
    patch["metadata"] = json!({ "labels": { labels::RING: "pilot", labels::HOP: "4.18.9", "team": "ran" } });
    let settings = json!({ "windows": [{ "start": "01:00", "end": "02:00" }], "defaultZone": "UTC" });
    let spec = json!({ "source": { "builtin": "maintenance-window" }, "settings": settings });
    let hub = upgrading(&["a"], "Prep").with(Kind::Plugin, json!({ "metadata": { "name": "window" }, "spec": spec }));
    let run = hub.amend(UP, patch).play();
    assert_eq!([run.spans_of("up-prep-0"), run.spans_of("up-upgrade-1")], [["a 0:00-1:00"], ["a 60:00-61:00"]]);
    assert_eq!(
        run.world.get(CGU, &cgu_key("up-upgrade-1")).unwrap()["metadata"]["labels"],
        json!({ labels::IBGU: "up", labels::RING: "pilot", labels::HOP: "4.18.9" })
    );
}

#[test]
fn names_limit_every_step_with_or_without_a_selector() {
    let hub = failing(upgrading(&["a", "b", "c", "d"], WHOLE_PLAN), "b", "prep").amend(UP, naming(&["c", "b", "a"]));
    let hub = hub.label("d", json!({ "lcm.openshift.io/ibgu-prep-completed": "" }));
    for hub in [hub.clone(), hub.amend(UP, json!({ "spec": { "clusterLabelSelectors": null } }))] {
        let run = hub.play();
        let named = made(&run).into_iter().map(|step| spec_of(&run, step)["clusters"].clone()).collect_vec();
        assert_eq!(json!(named), json!([["c", "b", "a"], ["b"], ["c", "a"], null, ["c", "a"]]));
        let done = ["a Prep Upgrade FinalizeUpgrade", "b AbortOnFailure !Prep", "c Prep Upgrade FinalizeUpgrade"];
        assert_eq!(cluster_actions(&run), done);
    }
}

#[test]
fn a_cluster_that_is_taken_out_of_both_lists_takes_no_further_step() {
    let hub = with_strategy(&ABC, "Prep/Upgrade", json!({ "maxConcurrency": 1 })).amend(UP, naming(&ABC));
    let take_out = |hub: Hub, left: &[&str]| {
        let hub = hub.at("1:30", Edit::Patch(IBGU, cgu_key(UP), naming(left)));
        hub.at("1:30", Edit::Patch(CGU, cgu_key("up-prep-0"), naming(left))).play()
    };
    let run = take_out(hub.clone(), &["b"]);
    assert_eq!(run.spans_of("up-prep-0"), ["a 0:00-1:00", "b 1:00-2:00"]);
    assert_eq!(run.spans_of("up-upgrade-1"), ["b 2:03-3:03"]);
    assert_eq!(status(&run).tranche.verdict, "Succeeded");

    let run = take_out(hub, &[]);
    assert_eq!((run.spans_of("up-upgrade-1"), status(&run).tranche.verdict.as_str()), (vec![], "Failed"));
}

#[test]
fn an_empty_list_takes_no_cluster_and_a_name_that_no_step_takes_is_no_success() {
    let run = upgrading(&ABC, "Prep").amend(UP, naming(&[])).play();
    assert_eq!((run.enforced(), status(&run).tranche.verdict.as_str()), (vec![], "NoClusters"));
    let run = upgrading(&ABC, "Prep").amend(UP, naming(&["a", "typo"])).play();
    assert_eq!(cluster_actions(&run), ["a Prep"]);
    assert_holds(&run.notices(), &["IbguFailed", "no step selected typo"]);
}
