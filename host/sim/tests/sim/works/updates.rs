//! Works that update an object, whose first feedback is from before the update.

use super::*;

/// A hub whose template `app` updates a Deployment.
fn updating(clusters: &[&str]) -> Hub {
    let identifier = json!({ "group": "apps", "resource": "deployments", "namespace": "default", "name": "app" });
    let config = json!({ "resourceIdentifier": identifier, "feedbackRules": [{ "type": "WellKnownStatus" }] });
    let patch = json!({ "spec": { "manifestWorkTemplate": { "manifestConfigs": [config] } } });
    works_hub(clusters, &["app"]).amend("app", patch)
}

/// The agent of `a` reports the expected value at 0:20, with these of the values that Tranche added.
fn reporting(values: &[(&str, i64)]) -> Hub {
    let yes = |type_| json!({ "type": type_, "status": "True" });
    let added =
        values.iter().map(|(name, it)| json!({ "name": format!("tranche/{name}"), "fieldValue": { "integer": it } }));
    let values: Vec<_> = added.chain([json!({ "name": "ready", "fieldValue": { "string": "True" } })]).collect();
    let conditions = ["Applied", "Available", "StatusFeedbackSynced"].map(yes);
    let manifest = json!({ "conditions": conditions, "statusFeedback": { "values": values } });
    let status = json!({ "status": { "resourceStatus": { "manifests": [manifest] } } });
    let report = Edit::PatchStatus(Kind::ManifestWork, Key::new("a", "default.app-x"), status);
    updating(&["a"]).takes("a", "600:00").cgu([strategy(1, 20)]).at("0:20", report)
}

#[test]
fn a_work_completes_on_the_status_after_its_update_and_never_on_the_one_before() {
    let run = updating(&["a", "b"]).stuck("b").cgu([strategy(2, 20), labelling()]).play();
    assert_eq!(run.results(), ["a complete", "b timedout"]);
    assert_eq!(run.actions(), ["0:00 a +started", "0:00 b +started", "1:00 a +done"]);
}

#[test]
fn a_site_that_is_cut_off_after_its_first_report_is_not_complete_and_says_why() {
    let away = |site: &mut Behaviour| site.offline = vec![time("0:05")..time("10:00")];
    let run = updating(&["a"]).site("a", away).cgu([]).play_until("9:00");
    assert_eq!(run.sites(), ["a InFlight: Its ManifestWork reports a status from before the update"]);
    assert_eq!(run.play_on().ending(), format!("10:00 {ROLLED_OUT}"));
}

#[test]
fn an_object_with_no_generation_or_a_new_one_completes_at_once() {
    for values in [&[][..], &[("generation", 1)]] {
        assert_eq!(reporting(values).play().ending(), format!("0:20 {ROLLED_OUT}"));
    }
}

#[test]
fn an_updated_object_with_no_observed_generation_completes_once_its_values_have_stood() {
    assert_eq!(reporting(&[("generation", 2)]).play().ending(), format!("0:50 {ROLLED_OUT}"));

    let status = json!({ "status": { "resourceStatus": { "manifests": [] } } });
    let taken_back = Edit::PatchStatus(Kind::ManifestWork, Key::new("a", "default.app-x"), status);
    assert_eq!(reporting(&[("generation", 2)]).at("0:45", taken_back).play().results(), ["a timedout"]);
}

#[test]
fn a_deployment_does_not_complete_on_its_old_pods() {
    let values = [("generation", 2), ("observedGeneration", 2), ("replicas", 2), ("updatedReplicas", 1)];
    assert_eq!(reporting(&values).play().results(), ["a timedout"]);
}

#[test]
fn a_crash_at_any_write_completes_no_update_early() {
    assert_survives_a_crash_at_every_write(updating(&["a", "b"]).stuck("b").cgu([strategy(2, 20), labelling()]));
}
