//! Operators' requests on a real hub: what they survive, and what is refused.

mod roles;

use serde_json::{Value, json};
use tranche_api::{Kind, steering::Verb};

use crate::harness::{Fleet, Hub, condition, unique, until, version};

/// The `resourceVersion` of the request that a command printed.
fn version_of(hub: &Hub, verb: Verb, printed: &Value) -> u64 {
    let requests = hub.objects(Kind::Request(verb), printed["namespace"].as_str().unwrap_or_default());
    version(&requests.get(printed["request"]["metadata"]["name"].as_str().unwrap()).unwrap())
}

fn requests_in(fleet: &Fleet) -> usize {
    let verbs = Verb::ALL.into_iter().filter(|verb| !verb.is_hub_wide());
    verbs.map(|verb| fleet.objects(Kind::Request(verb)).list().len()).sum()
}

fn manifest(spec: &Value) -> Value {
    let resource = Kind::ClusterGroupUpgrade.resource();
    json!({ "apiVersion": resource.api_version(), "kind": resource.kind, "metadata": { "name": "up" }, "spec": spec })
}

/// Puts the rollout `up` back as Git has it, in each of the three ways that tools do.
fn reapply(fleet: &Fleet, spec: &Value) {
    let cgus = fleet.objects(Kind::ClusterGroupUpgrade);
    cgus.patch("up", manifest(spec));
    cgus.apply(&manifest(spec));
    cgus.replace(&manifest(spec));
}

#[test]
fn each_verb_survives_a_manifest_that_is_applied_again_and_a_restart() {
    let hub = Hub::spare();
    let fleet = Fleet::new(&hub, unique!("reapplied"), 3);
    let cli = fleet.cli();
    fleet.add_policy("platform");
    fleet.sites.iter().for_each(|site| fleet.hold(site));
    let git = json!({
        "enable": true, "cancel": false, "retry": 0, "clusters": fleet.sites, "managedPolicies": ["platform"],
        "remediationStrategy": { "maxConcurrency": 1, "maxFailures": 0 },
    });
    let rollout = fleet.roll_out("up", git.clone());
    let mut controller = Some(hub.start_controller());
    // No controller sees a request before Git has had its turn.
    let mut say = |commands: &[&str]| {
        controller = None;
        let printed: Vec<Value> = commands.iter().map(|command| cli.json(command)).collect();
        reapply(&fleet, &git);
        controller = Some(hub.start_controller());
        printed
    };
    fleet.until_enforced("reapplied-1", "platform");

    say(&["pause up --reason=storm"]);
    fleet.release("reapplied-1");
    let paused = rollout.until("has a result", |cgu| cgu["status"]["clusters"][0]["state"] == "complete");
    assert_eq!(condition(&paused, "Progressing")["reason"], "Paused");
    let record = &paused["status"]["tranche"]["steering"][0];
    assert_eq!([&record["verb"], &record["by"], &record["reason"]], ["pause", "admin", "storm"]);

    let resumed = version_of(&hub, Verb::Resume, &say(&["resume up"])[0]);
    assert!(fleet.until_enforced("reapplied-2", "platform").version > resumed);

    assert_eq!(say(&["cancel up"])[0]["withdrawn"], json!(["reapplied-2"]));
    assert_eq!(condition(&rollout.until_ended(), "Succeeded")["reason"], "Cancelled");

    say(&["retry up", "skip up -l name=reapplied-3"]);
    fleet.release("reapplied-2");
    let skipped = rollout.until_reason("Succeeded", "ClustersSkipped");
    assert_eq!(skipped["status"]["tranche"]["counts"], json!({ "Complete": 2, "Skipped": 1 }));

    fleet.release("reapplied-3");
    let retried = version_of(&hub, Verb::Retry, &cli.json("retry up"));
    assert!(fleet.until_enforced("reapplied-3", "platform").version > retried);
    rollout.until_reason("Succeeded", "Completed");
    until("it has finished", || rollout.get()["status"]["status"]["completedAt"].is_string().then_some(()));
    fleet.until_cleaned_up();
}

#[test]
fn a_freeze_holds_its_sites_in_every_rollout_until_it_is_lifted() {
    let hub = Hub::spare();
    let fleet = Fleet::new(&hub, unique!("wintry"), 2);
    let (cli, freezes) = (fleet.cli(), hub.objects(Kind::Request(Verb::Freeze), ""));
    fleet.add_policy("platform");
    cli.says("freeze --until 2020-01-01T00:00:00Z", 2, "which has passed");
    cli.says("freeze -l fleet=none", 2, "no ManagedCluster that matches \"fleet=none\"");
    cli.says("freeze --dry-run", 0, "would be frozen");
    assert_eq!(freezes.list().len(), 0);

    let all = cli.json("freeze --until 8h --reason=storm");
    cli.says("freeze -l name=wintry-2", 0, "the hub is frozen on the sites with name=wintry-2");
    let _controller = hub.start_controller();
    let [first, second] = [("first", "wintry-1"), ("second", "wintry-2")]
        .map(|(name, site)| fleet.roll_out(name, json!({ "clusters": [site], "managedPolicies": ["platform"] })));
    first.until_reason("Progressing", "Frozen");
    second.until_reason("Progressing", "Frozen");
    cli.says("status first", 0, "(storm)");
    cli.says("resume first", 1, "tranche unfreeze");
    cli.says("unfreeze -l name=wintry-1", 2, "has no freeze with the selector");

    // Deleting a freeze lifts it too.
    assert_eq!(fleet.enforcement_log(), [""; 0]);
    freezes.delete(all["request"]["metadata"]["name"].as_str().unwrap());
    first.until_succeeded(&["wintry-1"]);

    let lifted = cli.json("unfreeze -l name=wintry-2");
    assert_eq!(lifted["released"], json!([{ "namespace": "wintry", "name": "second" }]));
    assert!(fleet.until_enforced("wintry-2", "platform").version > version_of(&hub, Verb::Unfreeze, &lifted));
    second.until_succeeded(&["wintry-2"]);
}

#[test]
fn bad_input_and_dry_runs_change_nothing() {
    let fleet = Fleet::new(Hub::shared(), unique!("mistyped"), 3);
    let cli = fleet.cli();
    fleet.add_policy("platform");
    fleet.hold("mistyped-1");
    let strategy = json!({ "maxConcurrency": 1, "canaries": ["mistyped-1"] });
    let rollout = fleet.roll_out("up", json!({ "managedPolicies": ["platform"], "remediationStrategy": strategy }));
    fleet.until_enforced("mistyped-1", "platform");

    cli.says("skip up mistyped-2 mistyped-9", 2, "has no site named mistyped-9");
    cli.says("skip up -l zone=nowhere", 2, "has no site that matches");
    cli.says("skip up -l fleet=mistyped", 1, "take mistyped-1 out of spec.remediationStrategy.canaries");
    cli.says(&format!("pause up --reason={}", "x".repeat(257)), 2, "at most 256 characters");
    cli.says("approve up", 1, "is not waiting for any approval");
    cli.says("pause down", 2, "cannot read mistyped/down");
    cli.says("pause up --dry-run", 0, "2 sites kept from starting: mistyped-2, mistyped-3");
    cli.says("cancel up --dry-run", 0, "1 site withdrawn: mistyped-1");
    assert_eq!(cli.json("skip up mistyped-3 --dry-run")["sites"], json!(["mistyped-3"]));

    assert_eq!(requests_in(&fleet), 0);
    fleet.release("mistyped-1");
    rollout.until_succeeded(&["mistyped-1", "mistyped-2", "mistyped-3"]);
}

#[test]
fn a_resume_says_that_the_manifest_would_disable_the_rollout_again() {
    let fleet = Fleet::new(Hub::shared(), unique!("committed"), 1);
    fleet.add_policy("platform");
    let git = json!({
        "enable": false, "clusters": fleet.sites, "managedPolicies": ["platform"],
        "remediationStrategy": { "maxConcurrency": 1 },
    });
    let rollout = fleet.roll_out("up", git.clone());
    fleet.objects(Kind::ClusterGroupUpgrade).apply(&manifest(&git));
    rollout.until_reason("Progressing", "NotEnabled");

    fleet.cli().says("resume up", 0, "the field manager tests will set spec.enable back to false");
    rollout.until_succeeded(&["committed-1"]);
}

#[test]
fn a_rollout_whose_edit_cannot_be_read_is_withdrawn_and_can_be_cancelled() {
    let fleet = Fleet::new(Hub::shared(), unique!("overflowed"), 2);
    let cli = fleet.cli();
    fleet.add_policy("platform");
    fleet.hold("overflowed-1");
    let rollout = fleet.roll_out("up", json!({ "managedPolicies": ["platform"] }));
    fleet.until_enforced("overflowed-1", "platform");

    rollout.edit(json!({ "remediationStrategy": { "maxFailures": 9_999_999_999_i64 } }));
    rollout.until_reason("Progressing", "Unreadable");
    until("the site is withdrawn", || fleet.enforced().is_empty().then_some(()));
    cli.says("explain up", 0, "maxFailures");
    cli.says("cancel up", 0, "cancelled");
    assert_eq!(condition(&rollout.until_ended(), "Succeeded")["reason"], "Cancelled");
    assert_eq!(cli.json("report up")["items"][0]["sites"].as_array().map(Vec::len), Some(2));
    assert_eq!(fleet.until_cleaned_up(), ["+overflowed-1 platform", "-overflowed-1 platform"]);
}
