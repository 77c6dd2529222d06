//! An InstallPlan is not approved past the version that a policy pins.

use super::*;

fn pinned(name: &str, csv: &str) -> Value {
    holding(olm("Subscription", name, json!({ "status": { "installedCSV": csv } })))
}

/// From `at` on, the Subscription `ptp` waits for a plan that holds these CSVs. The first is its own.
fn planning(at: &str, name: &str, csvs: &[&str]) -> SpokeRule {
    let status = json!({ "state": "UpgradePending", "currentCSV": csvs[0], "installplan": { "name": name } });
    let spec = json!({ "approval": "Manual", "approved": false, "clusterServiceVersionNames": csvs });
    from(
        at,
        [olm("Subscription", "ptp", json!({ "status": status })), olm("InstallPlan", name, json!({ "spec": spec }))],
    )
}

/// A hub whose one cluster never gets past `q`.
fn at_q(policies: &[&str], rules: impl IntoIterator<Item = SpokeRule>) -> Hub {
    let mut hub = hub(&["a"], policies).site("a", stuck_at_q).cgu([]);
    hub.setup.outside.spokes = rules.into_iter().collect();
    hub
}

fn approved(run: &Run) -> Vec<String> {
    approvals(run).iter().map(|line| line.rsplit(' ').next().unwrap().into()).collect()
}

#[test]
fn the_steps_up_to_the_pin_are_approved_and_the_plan_past_it_is_named() {
    let plans = [
        ("0:00", "install-1", "ptp.v4.9.0"),
        ("2:00", "install-2", "ptp.v4.10.0"),
        ("4:00", "install-3", "ptp.v4.10.1"),
    ];
    let hub = at_q(&["q"], plans.map(|(at, name, csv)| planning(at, name, &[csv])));
    let run = hub.amend("q", pinned("ptp", "ptp.v4.10.0")).play_until("10:00");
    assert_eq!(approved(&run), ["install-1", "install-2"]);
    let words = "An InstallPlan that holds ptp.v4.10.1 is not approved, since Policy q asks for ptp.v4.10.0";
    run.assert_says(&[words, "(on a)"]);
    assert_holds(&run.sites(), &["a InFlight", words]);
}

#[test]
fn a_plan_is_approved_once_the_pin_is_raised() {
    let hub = at_q(&["q"], [planning("0:00", "install-1", &["ptp.v2"])]).amend("q", pinned("ptp", "ptp.v1"));
    let run = hub.at("5:00", Edit::Patch(Kind::Policy, policy_key("q"), pinned("ptp", "ptp.v2"))).play_until("6:00");
    assert_eq!(approvals(&run), ["5:00 a install-1"]);
}

#[test]
fn the_pin_of_another_operator_in_the_plan_counts_in_whichever_policy_it_is() {
    let operator_policy = |csv| {
        let subscription = json!({ "name": "sriov", "namespace": "ops" });
        template("OperatorPolicy", json!({ "subscription": subscription, "versions": [format!("sriov.v1, {csv}")] }))
    };
    for (order, is_met) in [(["other", "q"], false), (["other", "q"], true), (["q", "other"], false)] {
        for (csv, count) in [("sriov.v2", 0), ("sriov.v3", 1)] {
            for other in [pinned("sriov", csv), operator_policy(csv)] {
                let hub = at_q(&order, [planning("0:00", "install-1", &["ptp.v9", "sriov.v3"])]);
                let met = Policies::Named(is_met.then_some("other".into()).into_iter().collect());
                let hub = hub.amend("q", subscription("ops")).amend("other", other).site("a", |it| it.compliant = met);
                assert_eq!(approved(&hub.play_until("10:00")).len(), count, "{order:?} {is_met} {csv}");
            }
        }
    }
}

#[test]
fn a_pin_gives_way_to_that_of_a_later_policy_and_holds_in_its_own_namespace_alone() {
    let mut elsewhere = olm("Subscription", "ptp", json!({ "status": { "installedCSV": "ptp.v1" } }));
    elsewhere["metadata"]["namespace"] = json!("elsewhere");
    for (p, q) in [(pinned("ptp", "ptp.v1"), pinned("ptp", "ptp.v2")), (holding(elsewhere), subscription("ops"))] {
        let hub = at_q(&["p", "q"], [planning("0:00", "install-1", &["ptp.v2"])]).amend("p", p).amend("q", q);
        assert_eq!(approvals(&hub.play_until("10:00")), ["1:00 a install-1"]);
    }
}

#[test]
fn a_renamed_csv_or_one_that_cannot_be_compared_is_not_approved() {
    for (pin, planned) in [("old-name.v1", "new-name.v2"), ("ptp.v1", "ptp.latest"), ("{{ .pin }}", "ptp.v1")] {
        let hub = at_q(&["q"], [planning("0:00", "install-1", &[planned])]).amend("q", pinned("ptp", pin));
        let run = hub.play_until("10:00");
        assert_eq!(approved(&run), NOTHING, "{pin}");
        run.assert_says(&[planned, "is not approved"]);
    }
}

#[test]
fn a_subscription_and_a_pin_from_hub_templates_are_read_from_the_child() {
    let templated = pinned("{{hub .name hub}}", "{{hub .name hub}}.v2");
    for (csv, count) in [("ptp.v2", 1), ("ptp.v3", 0)] {
        let hub = at_q(&["q"], [planning("0:00", "install-1", &[csv])]).amend("q", templated.clone());
        let run = hub.site("a", |site| site.hub_value = "ptp".into()).play_until("10:00");
        assert_eq!((approved(&run).len(), run.world.list(Kind::ManagedClusterView).count()), (count, 2));
        assert_eq!(run.play_on().objects(), NOTHING);
    }
}
