//! Edits of the spec in mid-rollout. Each is obeyed, or holds the rollout and is named.

use tranche_core::hook::{Answer, Call, Point, Problem, Question};

use crate::support::*;

fn clusters(names: &[&str]) -> Value {
    json!({ "clusters": names })
}

fn policies(names: &[&str]) -> Value {
    json!({ "managedPolicies": names })
}

fn starts(run: &Run) -> Vec<String> {
    run.enforced().iter().map(|line| line.split(' ').next().unwrap().into()).collect()
}

#[test]
fn max_concurrency_goes_down_and_up() {
    for mode in ["Batch", "Sliding"] {
        let edited = |before, after| {
            let hub = fleet(6).cgu([strategy(before, 60), strategic(json!({ "mode": mode }))]);
            starts(&hub.at("0:30", edit_spec(UP, strategy(after, 60))).play())
        };
        assert_eq!(edited(3, 1), ["0:00", "0:00", "0:00", "1:00", "2:00", "3:00"]);
        let rest = if mode == "Batch" { "1:00" } else { "0:30" };
        assert_eq!(edited(1, 0), ["0:00", rest, rest, rest, rest, rest]);
    }
}

#[test]
fn a_site_that_is_taken_out_is_withdrawn_or_never_starts_and_the_rest_succeed() {
    let run = hub(&["a", "b", "c"], &["p"]).cgu([]).at("0:30", edit_spec(UP, clusters(&["b"]))).play();
    assert_eq!(run.spans(), ["a 0:00-0:30", "b 0:30-1:30"]);
    assert_eq!(run.sites()[2], "c Deselected: it was taken out of spec.clusters");
    assert_eq!(run.ending(), format!("1:30 {COMPLETED}"));
}

#[test]
fn a_rollout_from_which_every_site_is_taken_does_not_succeed() {
    let run = hub(&["a"], &["p"]).cgu([]).at("0:30", edit_spec(UP, clusters(&[]))).play();
    assert!(run.ending().starts_with("0:30 False"), "{}", run.ending());
}

#[test]
fn a_site_that_a_selector_still_takes_stays_and_labels_change_no_plan() {
    let selector = json!({ "clusterLabelSelectors": [{ "matchLabels": { "zone": "east" } }] });
    let hub = hub(&["a", "b", "c"], &["p"]).label("b", json!({ "zone": "east" })).label("c", json!({ "zone": "east" }));
    let hub = hub.cgu([clusters(&["a", "b"]), selector]).at("0:20", relabel("c", json!({ "zone": null })));
    assert_eq!(hub.at("0:30", edit_spec(UP, clusters(&["a"]))).play().spans().len(), 3);
}

#[test]
fn a_site_that_is_added_or_put_back_goes_last_and_gets_its_actions() {
    for mode in [strategy(1, 60), sliding(1, 10)] {
        let hub = hub(&["a", "b", "c", "d"], &["p"]).cgu([clusters(&["a", "b", "c"]), mode, labelling()]);
        let hub = hub.at("0:20", edit_spec(UP, clusters(&["a", "c"])));
        let hub = hub.at("0:40", edit_spec(UP, clusters(&["d", "a", "b", "c"])));
        let run = hub.clone().play();
        assert_eq!(run.enforced(), ["0:00 a p", "1:00 c p", "2:00 d p", "3:00 b p"]);
        assert_holds(&run.actions(), &["0:40 d +started"]);
        assert_eq!(run.ending(), format!("4:00 {COMPLETED}"));
        assert_survives_a_crash_at_every_write(hub);
    }
}

#[test]
fn a_policy_that_is_taken_out_is_withdrawn_and_is_no_edit_for_the_canaries() {
    let hub = hub(&["k", "a", "b"], &["p", "q"]).cgu([with_canaries(&["k"])]);
    let run = hub.at("2:30", edit_spec(UP, policies(&["q"]))).play_until("2:40");
    assert_eq!(run.objects(), ["Placement policies/up-q-placement-x", "PlacementBinding policies/up-q-placement-x"]);
    let run = run.play_on();
    assert_eq!(run.enforced()[2..], ["2:00 a p", "2:30 a q", "3:30 b q"]);
    assert_eq!(run.ending(), format!("4:30 {COMPLETED}"));
}

#[test]
fn a_site_that_only_that_policy_bound_is_left_alone() {
    let hub = hub(&["a", "b"], &["p", "q"]).bind("p", only(&["a"])).bind("q", only(&["b"]));
    let everyone = json!({ "clusters": null, "clusterLabelSelectors": [{}] });
    for (selection, ending) in
        [(everyone, COMPLETED), (json!({}), "False ClustersNotBound: No listed policy is bound to b")]
    {
        let run = hub.clone().cgu([selection]).at("0:30", edit_spec(UP, policies(&["p"]))).play();
        assert_eq!((run.spans().len(), run.ending()), (1, format!("1:00 {ending}")));
    }
}

#[test]
fn any_other_edit_holds_the_rollout_by_name_until_it_is_undone() {
    let spec = json!({ "clusters": ["a", "b"], "managedPolicies": ["p", "q"] });
    for (field, edit) in [
        ("spec.managedPolicies", policies(&["q", "p"])),
        ("spec.managedPolicies", policies(&["p", "q", "r"])),
        ("spec.managedPolicies", policies(&["p", "r"])),
        ("spec.managedPolicies", policies(&[])),
        ("spec.clusters: nowhere", clusters(&["a", "b", "nowhere"])),
        ("spec.clusterSelector", json!({ "clusterSelector": ["name=c"] })),
        ("spec.clusterLabelSelectors", json!({ "clusterLabelSelectors": [{}] })),
        ("spec.manifestWorkTemplates", json!({ "manifestWorkTemplates": ["t"] })),
        ("spec.remediationStrategy.canaries", with_canaries(&["b"])),
        ("spec.remediationStrategy.mode", strategic(json!({ "mode": "Sliding" }))),
        ("spec.blockingCRs", json!({ "blockingCRs": [{ "name": "other" }] })),
        ("spec.preCaching", json!({ "preCaching": true })),
        ("spec.backup", json!({ "backup": true })),
        ("spec.plugins", using("approval")),
        ("spec.actions.beforeEnable", labelling()),
    ] {
        let hub = hub(&["a", "b", "c"], &["p", "q", "r"]).cgu([spec.clone()]);
        let undo = Edit::Reapply([(CGU, hub.manifest(UP, [spec.clone()]))].into());
        let run = hub.at("0:30", edit_spec(UP, edit)).at("5:00", Edit::Restart(time("0:01"))).at("10:00", undo);
        let run = run.play_until("9:00");
        run.assert_says(&["EditNotApplied", field]);
        assert_eq!(run.results(), ["a complete"], "{field}");
        assert_eq!(run.play_on().ending(), format!("12:00 {COMPLETED}"), "{field}");
    }
}

#[test]
fn a_rollout_does_not_succeed_while_its_spec_asks_for_more_than_it_did() {
    let run = hub(&["a"], &["p", "q"]).cgu([policies(&["p"])]).at("0:30", edit_spec(UP, policies(&["p", "q"]))).play();
    assert_eq!((run.results(), run.history(UP, "Succeeded")), (vec!["a complete".into()], vec![]));
}

#[test]
fn a_plugins_new_settings_apply_once_it_has_validated_them() {
    let objects = |call: &Call| match call.question {
        Question::Validate if call.settings["team"] == "bad" => {
            returned(Ok(Answer::Validate(vec![Problem { field: "settings.team".into(), message: "no".into() }])))
        }
        _ => agree(call),
    };
    let with = |team: &str| json!({ "plugins": [{ "name": "partner", "settings": { "team": team } }] });
    let hub = hub(&["a", "b"], &["p"]).partner(&[Point::Validate, Point::ClusterClose], objects);
    let hub = hub.amend("partner", json!({ "spec": { "overridable": ["team"] } })).cgu([with("old")]);
    let run = hub.at("0:30", edit_spec(UP, with("bad"))).at("5:00", edit_spec(UP, with("new"))).play_until("4:00");
    run.assert_says(&["EditNotApplied", "settings.team: no"]);
    let calls = run.play_on().calls.tell(|call| format!("{} {}", describe(call), call.settings["team"]));
    let closes: Vec<_> = calls.into_iter().filter(|line| line.contains("close")).collect();
    assert_eq!(closes, [r#"1:00 cluster-close a=complete "old""#, r#"6:00 cluster-close b=complete "new""#]);
}

fn unreadable() -> Edit {
    edit_spec(UP, strategic(json!({ "maxFailures": 9_999_999_999_i64 })))
}

#[test]
fn an_unreadable_edit_says_so_and_costs_the_sites_no_time() {
    let mended = edit_spec(UP, strategic(json!({ "maxFailures": 9 })));
    let hub = hub(&["a", "b"], &["p"]).cgu([strategy(1, 10)]).at("0:30", unreadable()).at("60:00", mended);
    let run = hub.play_until("59:00");
    run.assert_says(&["Progressing True Unreadable", "maxFailures"]);
    assert_eq!(run.play_on().ending(), format!("62:00 {COMPLETED}"));
}

#[test]
fn a_cancel_always_works_and_gives_every_site_a_result() {
    let selected = json!({ "clusters": ["a"], "clusterSelector": ["name=b"] });
    for cancel in [steer(UP, Say::Cancel), edit_spec(UP, json!({ "cancel": true }))] {
        for hub in [
            hub(&["a", "b"], &["p"]).cgu([]).at("0:30", unreadable()),
            hub(&["a", "b"], &["p"]).cgu([selected.clone(), policies(&["missing"])]),
            hub(&["a", "b"], &["p"]).cgu([selected.clone(), using("missing")]),
        ] {
            let run = hub.at("5:00", cancel.clone()).play();
            assert_eq!(run.ending(), "5:00 False Cancelled: The rollout was cancelled");
            assert_eq!((run.sites().len(), run.objects()), (2, vec![]));
            assert!(run.json(UP)["status"]["completedAt"].is_string());
        }
    }
}

#[test]
fn a_retry_takes_up_the_sites_of_an_edit_that_could_not_apply() {
    for edit in [clusters(&["a", "b", "c"]), json!({ "clusterSelector": ["name=c"] })] {
        let hub = hub(&["a", "b", "c"], &["p"])
            .partner(&[Point::Select], agree)
            .cgu([clusters(&["a", "b"]), using("partner")]);
        let hub = hub.at("0:30", edit_spec(UP, edit)).at("5:00", steer(UP, Say::Cancel));
        let run = hub.at("6:00", steer(UP, Say::Retry { relapsed: false })).play();
        assert_eq!(run.enforced(), ["0:00 a p", "6:00 b p", "7:00 c p"]);
    }
}
