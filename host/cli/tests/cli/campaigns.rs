//! `tranche simulate` on campaigns.

use itertools::Itertools;
use serde_json::{Value, json};

use crate::{assert_noted, cluster, report, simulate};

/// Two hops and two rings. Its spec comes last, so that a test can add to it.
pub const CAMPAIGN: &str = "\
apiVersion: tranche.dev/v1alpha1
kind: Campaign
metadata: {name: eus, namespace: fleet}
spec:
  clusterSelector: {matchLabels: {role: site}}
  hops:
    - {version: 4.17.20, managedPolicies: [to-17]}
    - {version: 4.18.9, managedPolicies: [to-18]}
  rings:
    - {name: lab, selector: {matchLabels: {lab: 'true'}}}
    - {name: rest}
  strategy: {maxConcurrency: 3, clusterTimeout: 90}
  promotion: {soak: 1h, threshold: 50%}
  regressionGuard: false
";

pub const ON_HUBS: &str = "  hubs: {selector: {matchLabels: {role: hub}}}\n";

pub fn scenario(keys: &str) -> String {
    format!("---\n{{apiVersion: tranche.dev/v1alpha1, kind: Scenario, {keys}}}\n")
}

fn play(more: &str, keys: &str) -> Value {
    report(format!("{CAMPAIGN}{more}{}", scenario(keys)), "")
}

/// How many sites succeeded, are stragglers, and count at all.
fn counts(report: &Value) -> [u64; 3] {
    ["succeeded", "stragglers", "total"].map(|field| report["campaigns"][0]["counts"][field].as_u64().expect("a count"))
}

fn events<'a>(report: &'a Value, event: &str) -> Vec<&'a Value> {
    report["timeline"].as_array().expect("a timeline").iter().filter(|entry| entry["event"] == event).collect()
}

#[test]
fn a_campaign_alone_is_enough_and_is_reported_though_it_has_deleted_its_rollouts() {
    let input = format!("{CAMPAIGN}  keepRollouts: 0\n{}", scenario("sites: [{clusters: [site-5], complies: never}]"));
    let run = simulate(input, "--clusters 5");
    assert_eq!(run.code, Some(1), "{}", run.stderr);
    insta::assert_snapshot!(run.stdout);
}

#[test]
fn a_campaign_succeeds_though_one_of_its_rollouts_did_not() {
    let report = report(CAMPAIGN, "--clusters 4 --fails-once site-3");
    assert_eq!((&report["succeeded"], counts(&report)), (&json!(true), [4, 0, 4]));
    let failed = report["rollouts"].as_array().unwrap().iter().filter(|it| it["outcome"] == "failed").collect_vec();
    assert_eq!(failed.iter().map(|it| &it["campaign"]).collect_vec(), ["eus"]);
}

#[test]
fn sites_take_only_the_hops_that_their_versions_need() {
    let report = play("", "clusters: 7, versions: {4.16.3: 4, 4.17.20: 2, 4.15.1: 1}, labels: {lab: ['true', 'no']}");
    let upgraded = |text| {
        events(&report, "version")
            .iter()
            .filter(|it| it["text"] == text)
            .flat_map(|it| it["clusters"].as_array().unwrap())
            .count()
    };
    assert_eq!([upgraded("runs 4.17.20"), upgraded("runs 4.18.9")], [4, 6]);
    assert_eq!(report["campaigns"][0]["counts"]["unfit"], 1);
}

#[test]
fn sites_join_leave_and_are_relabelled() {
    let report =
        play("", "clusters: 12, labels: {zone: [a, b, c, d, e, f, g, h, i, j, k, l]}, churn: {percent: 50, over: 3h}");
    let told = |text: &str| {
        report["timeline"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|it| it["text"].as_str().unwrap().starts_with(text))
            .count()
    };
    let changes = ["created ManagedCluster new-", "deleted ManagedCluster", "set label zone="];
    assert_eq!(changes.map(|change| told(&format!("a user {change}"))), [2; 3]);
    assert_eq!(counts(&report), [12, 0, 12]);
}

#[test]
fn the_commands_take_a_campaign() {
    let edits = "edits: [{at: 0s, pause: campaign/eus}, {at: 5h, enable: campaign/fleet/eus}, \
        {at: 5h, skip: {rollout: campaign/eus, clusters: [site-3]}}, {at: 1d, approve: campaign/eus}]";
    let report = report(CAMPAIGN.replace("soak: 1h", "soak: 1h, approval: true") + &scenario(edits), "--clusters 3");
    let (campaign, hour) = (&report["campaigns"][0], |at: &Value| at.as_i64().unwrap() / 3600);
    assert_eq!([hour(&events(&report, "enforced")[0]["at"]), hour(&campaign["rings"][0]["passedAt"])], [5, 24]);
    assert_eq!((counts(&report), &campaign["counts"]["skipped"]), ([2, 0, 2], &json!(1)));
}

#[test]
fn a_given_policy_that_names_no_release_leads_to_its_hops_version() {
    let policy = crate::POLICY.replace("name: config", "name: to-17");
    let report = report(format!("{CAMPAIGN}{policy}"), "--clusters 2");
    assert_noted(&report, "taken to lead to 4.17.20, since nothing in its hop names a release: to-17");
    assert_eq!(counts(&report), [2, 0, 2]);
}

#[test]
fn hops_of_works_and_of_images_are_played_and_a_rule_names_their_actions() {
    let seed = "imageBased: {ibuSpec: {seedImageRef: {version: 4.18.9, image: seed, pullSecretRef: {name: pull}}}}";
    let campaign = CAMPAIGN.replace("managedPolicies: [to-17]", "manifestWorkTemplates: [to-17]");
    let rule = scenario("sites: [{clusters: [site-3], policies: ['*-prep'], complies: never}]");
    let report = report(campaign.replace("managedPolicies: [to-18]", seed) + &rule, "--clusters 3");
    assert_noted(&report, "made up for an image-based hop: Secret fleet/pull");
    assert_eq!(counts(&report), [2, 1, 3]);
}

#[test]
fn a_campaign_spans_hubs_and_does_not_end_while_one_is_cut_off() {
    let report = play(ON_HUBS, "clusters: 9, hubs: {count: 3, cutOff: {hub-2: 4h-3d}}");
    let campaign = &report["campaigns"][0];
    let hubs =
        campaign["hubs"].as_array().unwrap().iter().map(|it| format!("{} {}", it["name"], it["counts"]["succeeded"]));
    assert_eq!(hubs.collect_vec(), [r#""hub-1" 3"#, r#""hub-2" 3"#, r#""hub-3" 3"#]);
    assert!(events(&report, "hub").iter().any(|entry| entry["text"] == "hub hub-2 is silent"));
    assert_eq!((&report["succeeded"], campaign["endedAt"].as_i64().unwrap() / 86_400), (&json!(true), 3));
}

#[test]
fn a_campaign_over_hubs_is_not_played_for_a_year_if_nobody_resumes_it() {
    let report = play(ON_HUBS, "clusters: 2, hubs: 1, edits: [{at: 0s, pause: campaign/eus}]");
    let notes = report["notes"].to_string();
    assert!(report["campaigns"][0]["reason"] == "Paused" && notes.contains("stopped playing at 48:"), "{notes}");
}

#[test]
fn given_clusters_are_hubs_or_sites_by_their_labels_and_a_claim_gives_the_version() {
    let claim = "status: {clusterClaims: [{name: version.openshift.io, value: 4.16.3}]}\n";
    let sites = [cluster("a", "role: site, lab: 'true'"), cluster("b", "role: site")].map(|site| site + claim).concat();
    let report = report(format!("{CAMPAIGN}{ON_HUBS}{}{sites}", cluster("east", "role: hub")), "");
    assert_eq!((counts(&report), &report["campaigns"][0]["hubs"][0]["name"]), ([2, 0, 2], &json!("east")));
}

#[test]
fn an_invalid_campaign_never_starts_and_names_its_line() {
    let report = report(CAMPAIGN.replace("4.18.9", "4.19.1"), "--clusters 2");
    let campaign = &report["campaigns"][0];
    assert_eq!(
        [&campaign["outcome"], &campaign["reason"], &campaign["source"]],
        ["not-started", "Invalid", "in.yaml:8"]
    );
}

#[test]
fn a_slip_in_a_campaign_or_its_scenario_is_refused_with_its_cause() {
    let with = |keys| format!("{CAMPAIGN}{ON_HUBS}{}", scenario(keys));
    for (input, cause) in [
        (with("versions: 4.16"), r#""4.16" is no version"#),
        (with("hubs: 0"), "0 is not from 1 to 100"),
        (with("hubs: {cutOff: {hub-7: always}}"), r#"no hub is named "hub-7""#),
        (with("churn: {percent: 105, over: 1d}"), "105 is not a percentage"),
        (with("edits: [{at: 1h, pause: eus}]"), "eus is a campaign: write campaign/eus"),
        (with("edits: [{at: 1h, pause: campaign/ues}]"), "did you mean eus?"),
        (format!("{CAMPAIGN}{ON_HUBS}---\n{}", crate::CGU), "give this campaign alone"),
        (format!("{CAMPAIGN}  grant: {{serial: 1, until: '2026-01-01T00:00:00Z'}}"), "is written by a top hub"),
        (CAMPAIGN.replace("kind: Campaign", "kind: Campain"), "did you mean Campaign?"),
        (CAMPAIGN.replace("lab, selector", "lab, selecter"), "did you mean selector?"),
    ] {
        let run = simulate(&input, "");
        assert!(run.refusal().contains(cause), "{}", run.stderr);
    }
}
