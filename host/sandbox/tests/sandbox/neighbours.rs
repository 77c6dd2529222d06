//! A gate says which clusters a claim stands for.

use serde_json::json;
use tranche_core::hook::{Answer, Call, Claim, Failure, GateVerdict, Point, Question};

use crate::support::*;

fn gate(clusters: &str) -> Question {
    Question::Gate(Point::ClusterGate, subjects(clusters))
}

fn claim(key: &str, limit: u32, label: &str, value: &str) -> Claim {
    Claim { key: key.into(), limit, neighbours: Some((label.into(), value.into())) }
}

async fn verdicts(call: Call) -> Result<Vec<GateVerdict>, Failure> {
    let answer = run(call).await.answer?;
    let Answer::Gate(replies) = answer else { panic!("{answer:?}") };
    Ok(replies.into_iter().map(|reply| reply.verdict).collect())
}

#[tokio::test]
async fn topology_spread_has_each_sites_own_neighbours_counted() {
    let mut spec = builtin("topology-spread");
    spec.overridable = vec!["limits".into()];
    let mut call = call(&loaded(spec).await, gate("a b c"), json!({}));
    call.settings.insert("limits".into(), json!([{ "label": "zone", "maxConcurrency": 2 }]));
    let allowed = |zone| GateVerdict::Allow(vec![claim(&format!("zone={zone}"), 2, "zone", zone)]);
    assert_eq!(verdicts(call).await.unwrap(), ["west", "east", "east"].map(allowed));
}

#[tokio::test]
async fn a_claims_key_need_not_be_its_label_whose_value_may_be_empty() {
    let given = verdicts(misbehaving(gate("a"), "neighbours", "example.com/edge=").await).await;
    assert_eq!(given.unwrap(), [GateVerdict::Allow(vec![claim("rack", 1, "example.com/edge", "")])]);
}

#[tokio::test]
async fn an_illegal_label_or_a_second_one_fails_the_call() {
    for (labels, cause) in [
        ("-zone=east", "\"-zone\" is not a legal key"),
        ("zone=east/1", "\"east/1\" is not a legal label value"),
        ("zone=east zone=west", "both zone=east and zone=west are given"),
    ] {
        let given = verdicts(misbehaving(gate("a"), "neighbours", labels).await).await;
        let Err(Failure::Invalid(why)) = given else { panic!("{given:?}") };
        assert!(why.starts_with(&format!("the neighbours of the claim \"rack\": {cause}")), "{why}");
    }
}

#[tokio::test]
async fn a_claims_label_counts_once_against_the_output_limit() {
    let output = async |clusters, labels| {
        SANDBOX.call_measured(misbehaving(gate(clusters), "neighbours", labels).await, world()).await.1.output_bytes
    };
    let for_one = output("a", "zone=east").await - output("a", "none").await;
    let for_three = output("a b c", "zone=east").await - output("a b c", "none").await;
    assert!(for_one >= "rackzoneeast".len(), "{for_one}");
    assert_eq!(for_three, for_one);
}
