use serde_json::{Value, json};

use super::*;

#[test]
fn a_running_rollout_shows_its_bars_its_deadline_and_what_is_in_flight() {
    insta::assert_snapshot!(tranche("status -f in.yaml", &RUNNING).output());
}

#[test]
fn several_rollouts_get_a_line_each() {
    let both = format!("{}{}", *RUNNING, ENDED.replace("name: up\n", "name: earlier\n"));
    insta::assert_snapshot!(tranche("status -f in.yaml", &both).output());
    assert!(tranche("status earlier -f in.yaml", &both).output().starts_with("fleet/earlier  failed"));
    let refusal = "error: name one rollout, with -n if need be, of fleet/up, fleet/earlier";
    assert_eq!(tranche("explain -f in.yaml", &both).refusal(), refusal);
}

#[test]
fn json_and_yaml_hold_the_same() {
    let print = |form| tranche(&format!("status up -f in.yaml -o {form}"), &RUNNING).output().to_owned();
    let data: Value = print("json").parse().unwrap();
    assert_eq!(serde_saphyr::from_str::<Value>(&print("yaml")).unwrap(), data);
    assert_eq!(
        json!([data["phase"], data["counts"]["InFlight"], data["sites"][0]["name"]]),
        json!(["running", 1, "site-3"])
    );
    insta::assert_snapshot!(print("json"));
}

#[test]
fn a_file_that_is_not_what_was_meant_is_refused() {
    let refusal = |args: &str, file: &str| tranche(&format!("status -f in.yaml {args}"), file).refusal().to_owned();
    assert!(refusal("", "kind: Policy").contains("in.yaml: holds no ClusterGroupUpgrade"));
    assert!(refusal("-n other", ROLLOUT).ends_with("in.yaml has no such rollout, only fleet/up"));
    assert!(refusal("", &format!("{ROLLOUT}status: {{clusters: 7}}")).contains("status.clusters: invalid type"));
}
