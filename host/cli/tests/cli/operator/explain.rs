use serde_json::{Value, json};

use super::*;

fn explain(file: &str, site: &str) -> String {
    tranche(&format!("explain up {site} -f in.yaml"), file).output().into()
}

#[test]
fn a_rollout_is_explained_at_each_stage() {
    let refused = saved(&ROLLOUT.replace("[site-1]}", "[other]}"), "--stop-at 1m");
    let blocked = saved(&format!("{ROLLOUT}  blockingCRs: [{{name: first}}]"), "--stop-at 1m");
    let pause = "---\n{apiVersion: tranche.dev/v1alpha1, kind: Scenario, edits: [{at: 10s, pause: up}]}";
    let paused = saved(&format!("{ROLLOUT}{pause}"), "--stop-at 5m");
    let stages = [ROLLOUT, &refused, &blocked, &paused, &RUNNING, &STRAGGLING, &ENDED];
    insta::assert_snapshot!(stages.map(|file| explain(file, "")).join("\n=====\n"));
}

#[test]
fn a_site_is_explained_wherever_it_stands() {
    let running = ["site-2", "site-3", "site-4", "site-6"].map(|site| explain(&RUNNING, site));
    insta::assert_snapshot!([&running[..], &[explain(&ENDED, "site-3")]].concat().join("\n=====\n"));
}

#[test]
fn a_site_that_is_no_part_of_the_rollout_is_refused() {
    assert_eq!(tranche("explain up site-9 -f in.yaml", &RUNNING).refusal(), "error: fleet/up has no site \"site-9\"");
}

/// The stage reaches the commands only inside a message, so this holds their reader to the real plugin.
#[test]
fn the_stage_that_the_approval_plugin_waits_at_is_read_and_told_once() {
    for (settings, stage) in [("afterCanaries: true", "canaries"), ("percentages: [50]", "percent-50")] {
        let plugin = format!(
            "{{apiVersion: tranche.dev/v1alpha1, kind: Plugin, metadata: {{name: approval}}, \
             spec: {{source: {{builtin: approval}}, settings: {{{settings}}}}}}}"
        );
        let file =
            saved(&format!("{ROLLOUT}  plugins: [{{name: approval}}]\n---\n{plugin}"), "--takes 1m --stop-at 20m");
        let expected = format!(
            "fleet/up is running\n\n- Stage {stage} is waiting for approval\n  \
             -> An approver runs `tranche approve up {stage} -n fleet`\n"
        );
        assert_eq!(explain(&file, ""), expected);
    }
}

#[test]
fn moving_not_after_is_advised_only_while_it_leaves_no_time_for_a_site() {
    let (passed, advice) = ("2026-01-01T00:15:00", "Move spec.remediationStrategy.notAfter on");
    let rollout = ROLLOUT.replace("timeout: 90", &format!("timeout: 90, notAfter: '{passed}Z'"));
    let ended = saved(&rollout, &format!("{SITES} --stop-at 1h"));
    assert!(explain(&ended, "").contains(advice));

    let mut moved: Value = serde_saphyr::from_str(&ended).unwrap();
    moved["items"][0]["spec"]["remediationStrategy"]["notAfter"] = json!("2026-01-02T00:00:00Z");
    let told = explain(&moved.to_string(), "");
    assert!(!told.contains(advice) && told.contains("`tranche retry up"), "{told}");
}
