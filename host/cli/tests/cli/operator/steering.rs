//! Requests, holds and broken sites in a saved rollout, and the steering commands' own arguments.

use serde_json::{Value, json};

use super::*;

/// `site-1` completed and broke, `site-2` was skipped, and the spec has since been given another policy.
const HELD: &str = r#"
apiVersion: ran.openshift.io/v1alpha1
kind: ClusterGroupUpgrade
metadata: {name: up, namespace: fleet}
spec:
  clusters: [site-1, site-2, site-3]
  managedPolicies: [added-later]
  remediationStrategy: {maxConcurrency: 1}
status:
  conditions:
    - {type: Progressing, status: "True", reason: ClustersBroken, message: Completed clusters have broken,
       lastTransitionTime: "2026-01-01T00:00:00Z"}
  remediationPlan: [[site-1], [site-2], [site-3]]
  computedMaxConcurrency: 1
  managedPoliciesForUpgrade: [{name: platform, namespace: fleet}]
  clusters: [{name: site-1, state: complete}, {name: site-2, state: cancelled, reason: it was skipped by ada}]
  status: {startedAt: "2026-01-01T00:00:00Z"}
  tranche:
    clock: {timeout: 240, stoppedAt: "2026-01-01T01:00:00Z"}
    start: {canaries: 0, spec: {policies: [platform]}}
    hold: {reason: ClustersBroken, since: "2026-01-01T01:00:00Z"}
    broken: {site-1: "2026-01-01T00:30:00Z"}
    results: [{result: Skipped, clusters: [site-2]}]
    steering:
      - {verb: skip, name: up-skip-x, by: "<i>ada</i>", at: "2026-01-01T00:05:00Z", reason: "fibre cut\e[2J",
         subject: site-2}
"#;

fn json_of(args: &str, file: &str) -> Value {
    tranche(&format!("{args} -f in.yaml -o json"), file).output().parse().expect("the output is JSON")
}

#[test]
fn status_and_explain_show_the_hold_the_broken_sites_and_who_asked_for_what() {
    let shown = ["status", "explain", "explain up site-1"].map(|args| tranche(&format!("{args} -f in.yaml"), HELD));
    insta::assert_snapshot!(shown.iter().map(Run::output).collect::<Vec<_>>().join("\n----\n"));
}

#[test]
fn json_has_the_same_as_fields() {
    for data in [json_of("status up", HELD), json_of("explain", HELD), json_of("report", HELD)["items"][0].take()] {
        assert_eq!(data["hold"], json!({ "reason": "ClustersBroken", "since": "2026-01-01T01:00:00Z" }));
        assert_eq!([&data["steering"][0]["by"], &data["phase"]], ["<i>ada</i>", "running"]);
    }
    assert_eq!(json_of("status up", HELD)["broken"], json!([{ "name": "site-1", "since": "2026-01-01T00:30:00Z" }]));
}

#[test]
fn the_page_shows_what_ran_and_keeps_a_reason_as_text() {
    let page = tranche("report -f in.yaml -o html", HELD).output().to_owned();
    let row = r"<td>skip site-2</td><td>&lt;i&gt;ada&lt;/i&gt;</td><td>2026-01-01 00:05:00</td><td>fibre cut\u{1b}[2J";
    for text in [row, "<dd>platform</dd>", "<td>site-1</td><td>2026-01-01 00:30:00</td>", "tranche resume up"] {
        assert!(page.contains(text), "{text}");
    }
    assert!(!page.contains("added-later"));
}

#[test]
fn a_remedy_advises_a_resume_only_for_the_holds_that_yield_to_one() {
    for (reason, advice) in [
        ("Failing", "tranche resume"),
        ("ClustersOverdue", "tranche resume"),
        ("BlockerFailed", "tranche resume"),
        ("NeedsResume", "tranche resume"),
        ("CanaryBroken", "canaries"),
        ("InvalidSpec", "revert"),
        ("EditNotApplied", "tranche retry"),
        ("Frozen", "tranche unfreeze"),
    ] {
        let remedy = json_of("explain", &HELD.replace("ClustersBroken", reason))["causes"][0]["remedy"].to_string();
        assert!(remedy.contains(advice), "{reason}: {remedy}");
        assert_eq!(remedy.contains("tranche resume"), advice == "tranche resume", "{reason}: {remedy}");
    }
}

#[test]
fn the_report_has_a_row_for_each_named_site_of_a_rollout_with_no_plan() {
    let csv = tranche("report -f in.yaml", ROLLOUT).output().to_owned();
    assert_eq!(csv.matches(r#""Waiting""#).count(), 6, "{csv}");
}

#[test]
fn a_malformed_argument_is_refused_before_any_hub_is_asked() {
    for (args, words) in [
        ("skip up", "<SITE>"),
        ("skip up -l zone=a=b", "not a legal label value"),
        ("freeze --selector=", "a selector cannot be empty"),
        ("freeze --until tomorrow", "RFC 3339"),
        ("freeze -n fleet", "unexpected argument"),
    ] {
        let run = tranche(args, "");
        assert!(run.code == Some(2) && run.stderr.contains(words), "{args}: {}", run.stderr);
    }
}
