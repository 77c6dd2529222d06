//! Operator upgrades: the views of Subscriptions, and the approval of InstallPlans.

mod catalogs;
mod pins;

use tranche_sim::outside::{Since, SpokeRule};

use crate::support::*;

pub fn subscription(namespace: &str) -> Value {
    let metadata = json!({ "name": "ptp", "namespace": namespace });
    holding(json!({ "apiVersion": "operators.coreos.com/v1alpha1", "kind": "Subscription", "metadata": metadata }))
}

/// From `at` on, the sites' Subscription waits for an InstallPlan.
pub fn pending(at: &str, name: &str, version: &str, approval: &str) -> SpokeRule {
    let api = "operators.coreos.com/v1alpha1";
    let subscription = json!({
        "apiVersion": api, "kind": "Subscription", "metadata": { "name": "ptp", "namespace": "ops" },
        "status": { "state": "UpgradePending", "installplan": { "name": name } },
    });
    let plan = json!({
        "apiVersion": api, "kind": "InstallPlan",
        "metadata": { "name": name, "namespace": "ops", "resourceVersion": version },
        "spec": { "approval": approval, "approved": false, "clusterServiceVersionNames": ["ptp.v2"] },
    });
    SpokeRule { since: Since::Zero(time(at)), objects: [subscription, plan].into(), ..SpokeRule::default() }
}

/// One of OLM's objects in the namespace `ops`.
fn olm(kind: &str, name: &str, fields: Value) -> Value {
    let metadata = json!({ "name": name, "namespace": "ops" });
    merged(json!({ "apiVersion": "operators.coreos.com/v1alpha1", "kind": kind, "metadata": metadata }), fields)
}

/// From `at` on, the sites have these objects.
fn from(at: &str, objects: impl IntoIterator<Item = Value>) -> SpokeRule {
    SpokeRule { since: Since::Zero(time(at)), objects: objects.into_iter().collect(), ..SpokeRule::default() }
}

fn upgrading(rules: impl IntoIterator<Item = SpokeRule>) -> Hub {
    let mut hub = hub(&["a", "b"], &["p", "q"]).amend("q", subscription("ops"));
    hub.setup.outside.spokes = rules.into_iter().collect();
    hub
}

fn approvals(run: &Run) -> Vec<String> {
    run.lines(
        |what| if let TraceEvent::Approved { cluster, plan } = what { Some(format!("{cluster} {plan}")) } else { None },
    )
}

fn stuck_at_q(site: &mut Behaviour) {
    site.never = Policies::Named(["q".into()].into());
}

#[test]
fn a_manual_plan_is_approved_only_once_its_cluster_is_at_that_policy() {
    let run = upgrading([pending("0:00", "install-1", "7", "Manual")]).cgu([]).play();
    assert_eq!(approvals(&run), ["1:00 a install-1", "3:00 b install-1"]);
    let action = run.world.get(Kind::ManagedClusterAction, &Key::new("a", "install-1")).unwrap();
    assert_eq!(
        action["metadata"]["labels"],
        json!({ "openshift-cluster-group-upgrades/clusterGroupUpgrade": "default-up" })
    );
    assert_eq!(
        action["spec"]["kube"]["template"]["spec"],
        json!({ "approval": "Manual", "approved": true, "clusterServiceVersionNames": ["ptp.v2"] })
    );
    assert_eq!(run.objects(), NOTHING);
}

#[test]
fn an_automatic_plan_or_one_with_a_name_that_no_object_could_have_is_left_alone() {
    for rule in [pending("0:00", "install-1", "7", "Automatic"), pending("0:00", "../x", "7", "Manual")] {
        let run = upgrading([rule]).cgu([]).play();
        assert_eq!((approvals(&run), run.ending()), (vec![], format!("4:00 {COMPLETED}")));
    }
}

#[test]
fn each_plan_of_an_upgrade_in_several_hops_is_approved() {
    let hub = upgrading([pending("0:00", "install-1", "7", "Manual"), pending("2:00", "install-2", "9", "Manual")]);
    let run = hub.site("a", stuck_at_q).cgu([json!({ "clusters": ["a"] })]).play();
    assert_eq!(approvals(&run), ["1:00 a install-1", "2:00 a install-2"]);
}

#[test]
fn a_timeout_a_cancel_and_a_deletion_each_take_the_approval_back() {
    let hub = upgrading([pending("0:00", "install-1", "7", "Manual")]).site("a", stuck_at_q);
    let hub = hub.cgu([json!({ "clusters": ["a"] }), strategy(1, 5)]);
    let edits = [enable(true), edit_spec(UP, json!({ "cancel": true })), Edit::Delete(CGU, cgu_key(UP))];
    for edit in edits {
        let run = hub.clone().at("3:00", edit).play();
        assert_eq!(approvals(&run), ["1:00 a install-1"]);
        assert_eq!((run.world.list(Kind::ManagedClusterAction).count(), run.objects()), (0, vec![]));
    }
}

#[test]
fn an_approval_that_failed_is_named_and_sent_again_once_the_plan_has_changed() {
    let failed =
        json!({ "status": { "conditions": [{ "type": "Completed", "status": "False", "message": "conflict" }] } });
    let hub = upgrading([pending("0:00", "install-1", "7", "Manual"), pending("3:00", "install-1", "8", "Manual")]);
    let fails = Edit::PatchStatus(Kind::ManagedClusterAction, Key::new("a", "install-1"), failed);
    let run = hub.site("a", stuck_at_q).cgu([json!({ "clusters": ["a"] })]).at("2:00", fails).play_until("2:30");
    run.assert_says(&["Cluster a could not approve InstallPlan install-1: conflict"]);
    assert_eq!(approvals(&run.play_on()), ["1:00 a install-1", "3:00 a install-1"]);
}

#[test]
fn a_rollout_with_a_name_too_long_for_a_label_still_approves() {
    let run = upgrading([pending("0:00", "install-1", "7", "Manual")]).named_cgu(&"n".repeat(60), []).play();
    assert_eq!(approvals(&run).len(), 2);
}

#[test]
fn a_subscription_is_listed_and_viewed_while_the_cluster_is_at_its_policy() {
    let run = hub(&["a"], &["p", "q"]).amend("q", subscription("ops")).cgu([]).play_until("0:30");
    assert_eq!(
        run.json(UP)["managedPoliciesContent"],
        json!({ "q": r#"[{"kind":"Subscription","name":"ptp","apiVersion":"operators.coreos.com/v1alpha1","namespace":"ops"}]"# })
    );
    assert_eq!(run.world.list(Kind::ManagedClusterView).count(), 0);

    let mut run = run;
    run.world.run(time("1:30")).unwrap();
    let view = run.world.get(Kind::ManagedClusterView, &Key::new("a", "up-default-subscription-ptp-x")).unwrap();
    assert_eq!(
        view["spec"]["scope"],
        json!({ "resource": "Subscription.operators.coreos.com", "name": "ptp", "namespace": "ops" })
    );
    assert_eq!(run.json(UP)["safeResourceNames"]["/up-default-subscription-ptp"], "up-default-subscription-ptp-x");
    assert_eq!(run.play_on().objects(), NOTHING);
}

#[test]
fn subscriptions_of_one_name_in_two_namespaces_get_a_view_each() {
    let [east, west] = ["east", "west"].map(|namespace| subscription(namespace)["spec"]["policy-templates"][0].clone());
    let run = hub(&["a"], &["p"])
        .amend("p", json!({ "spec": { "policy-templates": [east, west] } }))
        .cgu([])
        .play_until("0:30");
    let mut viewed: Vec<_> =
        run.world.list(Kind::ManagedClusterView).map(|view| view["spec"]["scope"]["namespace"].as_str()).collect();
    viewed.sort();
    assert_eq!(viewed, [Some("east"), Some("west")]);
}

#[test]
fn the_views_of_a_canary_that_times_out_are_deleted_whatever_delete_objects_says() {
    let spec = json!({ "remediationStrategy": { "canaries": ["a"] }, "actions": { "afterCompletion": { "deleteObjects": false } } });
    let run = hub(&["a", "b"], &["p"]).stuck("a").amend("p", subscription("ops")).cgu([spec]).play_until("1:00");
    assert_eq!(run.world.list(Kind::ManagedClusterView).count(), 1);
    assert_eq!(run.play_on().world.list(Kind::ManagedClusterView).count(), 0);
}
