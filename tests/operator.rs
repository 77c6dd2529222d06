//! The operator's commands against a hub.

use std::{
    fs,
    io::{BufRead, BufReader},
    process::Stdio,
};

use serde_json::json;
use tranche_api::Kind;

use crate::harness::{Fleet, Hub, Plugin, condition, unique, until};

#[test]
fn an_operator_pauses_resumes_cancels_and_retries_while_watching() {
    let fleet = Fleet::new(Hub::shared(), unique!("steered"), 2);
    let cli = fleet.cli();
    let says = |args, code, text| cli.says(args, code, text);
    fleet.add_policy("platform");
    fleet.hold("steered-1");
    let rollout = fleet.roll_out("up", json!({ "managedPolicies": ["platform"] }));
    fleet.until_enforced("steered-1", "platform");
    let mut watch = cli.command("status up --watch").stdout(Stdio::piped()).spawn().unwrap();
    let mut frames = BufReader::new(watch.stdout.take().unwrap()).lines().map(Result::unwrap);
    let mut until_shown = |title: &str| assert!(frames.any(|line| line == title), "{title}");
    until_shown("steered/up  running");

    says("status up -n default", 2, "cannot read default/up");
    says("status -A -n default", 0, "steered");
    says("retry up", 1, "steered/up has not ended");
    says("cancel up --dry-run", 0, "steered/up would be cancelled");
    says("pause up --reason=fibre-cut", 0, "steered/up paused");
    says("pause up", 0, "steered/up is unchanged");
    rollout.until_reason("Progressing", "Paused");
    until_shown("steered/up  paused");
    says("explain up steered-2", 0, "Run `tranche resume up -n steered`");
    for args in ["status up", "explain up", "report up -o html"] {
        assert!(says(args, 0, "fibre-cut").contains("admin"), "{args}");
    }
    says("resume up", 0, "steered/up resumed");
    says("cancel up", 0, "steered/up cancelled");
    until_shown("steered/up  failed");
    frames.for_each(drop);
    assert_eq!(watch.wait().unwrap().code(), Some(1));
    rollout.until_ended();
    says("report up", 0, r#""steered-2","NeverStarted""#);

    fleet.release("steered-1");
    says("retry up", 0, "steered/up retried");
    says("status up --watch", 0, "2 complete");
    says("report up -o html", 0, "Earlier attempts");
}

#[test]
fn an_approval_names_the_caller_and_lets_the_rollout_go_on() {
    let fleet = Fleet::new(Hub::shared(), unique!("approved"), 2);
    let cli = fleet.cli();
    let says = |args, code, text| cli.says(args, code, text);
    fleet.add_policy("platform");
    let (source, settings) = (json!({ "builtin": "approval" }), json!({ "afterCanaries": true }));
    let plugin = json!({ "source": source, "grants": { "conditions": true }, "settings": settings });
    let _plugin = Plugin::create(Hub::shared(), unique!("sign-off"), plugin);
    let spec = json!({
        "managedPolicies": ["platform"],
        "plugins": [{ "name": "sign-off" }],
        "remediationStrategy": { "maxConcurrency": 1, "canaries": ["approved-1"] },
    });
    let rollout = fleet.roll_out("up", spec);
    rollout.until_reason("sign-off.tranche.dev/Approved", "WaitingForApproval");

    says("explain up", 0, "`tranche approve up canaries -n approved`");
    says("approve up batch-9", 1, "is not waiting for approval of \"batch-9\", but of canaries");
    let (hub, approver) = (Hub::shared(), unique!("ada"));
    hub.bind(&approver, "tranche-approver");
    until("the role is in force", || hub.may(&approver, "create", "rolloutapprovals.tranche.dev", "").then_some(()));
    fleet.cli_as(&approver).says("approve up", 0, "approved at stage canaries, by ada");
    // As Git would, which has no annotation for it.
    let cgu = rollout.get();
    let manifest = json!({ "apiVersion": cgu["apiVersion"], "kind": cgu["kind"], "metadata": { "name": "up" }, "spec": cgu["spec"] });
    fleet.objects(Kind::ClusterGroupUpgrade).replace(&manifest);
    rollout.until_succeeded(&["approved-1", "approved-2"]);
    says("report up -o html", 0, "<td>canaries</td><td>ada</td>");
}

#[test]
fn lint_and_a_what_if_read_the_hub_and_write_nothing() {
    let hub = Hub::shared();
    let fleet = Fleet::new(hub, unique!("what-if"), 3);
    let cli = fleet.cli();
    let says = |args, code, text| cli.says(args, code, text);
    fleet.add_policy("what-if");
    fleet.comply("what-if-3", "what-if");
    let _plugin = Plugin::create(hub, fleet.id, json!({ "source": { "builtin": "progress" } }));
    let first = fleet.roll_out("first", json!({ "managedPolicies": ["what-if"], "clusters": ["what-if-3"] }));
    first.until_ended();
    let rollout = fleet.roll_out(
        "up",
        json!({
            "enable": false,
            "managedPolicies": ["what-if"],
            "blockingCRs": [{ "name": "first" }],
            "plugins": [{ "name": "what-if" }],
            "remediationStrategy": { "maxConcurrency": 1, "canaries": ["what-if-1"] },
        }),
    );
    rollout.until_reason("Progressing", "NotEnabled");

    let played = says("simulate --from-hub", 0, "what-if, in monitor mode, would report");
    assert!(played.contains("what-if-3  nothing to do") && !played.contains("made up"), "{played}");
    says("lint --from-hub --cgu up", 0, "0 errors");
    let lint_file = |site: &str, code, text| {
        let cgu = json!({
            "apiVersion": "ran.openshift.io/v1alpha1",
            "kind": "ClusterGroupUpgrade",
            "metadata": { "name": "new" },
            "spec": {
                "clusters": [site],
                "managedPolicies": ["what-if"],
                "remediationStrategy": { "maxConcurrency": 1 },
            },
        });
        fs::write(hub.plane.folder.join("what-if.json"), cgu.to_string()).unwrap();
        says("lint --from-hub what-if.json", code, text);
    };
    lint_file("what-if-2", 0, "what-if/new: what-if/up also takes 1 site (what-if-2)");
    lint_file("what-if-9", 1, "cluster what-if-9 is not a ManagedCluster");

    assert_eq!(condition(&rollout.get(), "Progressing")["reason"], "NotEnabled");
    assert_eq!((fleet.objects(Kind::ClusterGroupUpgrade).list().len(), fleet.enforcement_log()), (2, vec![]));
}
