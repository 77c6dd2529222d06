use serde_json::{Value, json};

use super::*;

/// Cluster, key and value. Cluster `d` has no labels.
const LABELS: [(&str, &str, &str); 5] =
    [("c", "zone", "east"), ("b", "zone", "west"), ("a", "zone", "east"), ("a", "du", ""), ("b", "du", "yes")];

struct Fleet;

impl Index for Fleet {
    fn labelled(&self, key: &str, value: Option<&str>) -> Result<Vec<String>, String> {
        let matching = LABELS.iter().filter(|(_, k, v)| *k == key && value.is_none_or(|value| value == *v));
        Ok(matching.map(|(name, ..)| name.to_string()).collect())
    }

    fn all(&self) -> Vec<String> {
        ["a", "b", "c", "d"].map(String::from).into()
    }
}

fn selected(spec: Value) -> Result<String, String> {
    select(serde_json::from_value(spec).unwrap(), &Fleet).map(|names| names.join(" "))
}

fn expression(key: &str, operator: &str, values: &[&str]) -> Result<String, String> {
    let expression = json!({ "key": key, "operator": operator, "values": values });
    selected(json!({ "clusterLabelSelectors": [{ "matchExpressions": [expression] }] }))
}

#[test]
fn named_clusters_come_first_as_written_then_matches_by_name_without_duplicates() {
    let spec = json!({ "clusters": ["z", "b", "z"], "clusterSelector": ["zone=west", "zone=east"] });
    assert_eq!(selected(spec).unwrap(), "z b a c");
}

#[test]
fn a_bare_key_matches_only_an_empty_value() {
    assert_eq!(selected(json!({ "clusterSelector": ["du"] })).unwrap(), "a");
}

#[test]
fn an_empty_selector_matches_every_cluster() {
    assert_eq!(selected(json!({ "clusterLabelSelectors": [{}] })).unwrap(), "a b c d");
}

#[test]
fn each_operator_means_what_it_does_in_kubernetes() {
    assert_eq!(expression("zone", "In", &["west", "east", "west"]).unwrap(), "a b c");
    assert_eq!(expression("zone", "NotIn", &["east"]).unwrap(), "b d");
    assert_eq!(expression("du", "Exists", &[]).unwrap(), "a b");
    assert_eq!(expression("du", "DoesNotExist", &[]).unwrap(), "c d");
}

#[test]
fn the_parts_of_one_selector_must_all_hold() {
    let with = |operator| {
        let expressions = json!([{ "key": "du", "operator": operator }]);
        json!({ "clusterLabelSelectors": [{ "matchLabels": { "zone": "east" }, "matchExpressions": expressions }] })
    };
    assert_eq!(selected(with("Exists")).unwrap(), "a");
    assert_eq!(selected(with("DoesNotExist")).unwrap(), "c");
}

#[test]
fn no_selection_field_is_an_error_but_no_match_is_not() {
    assert_eq!(selected(json!({})).unwrap_err(), "no cluster specified for remediation");
    assert_eq!(selected(json!({ "clusterSelector": ["zone=north"] })).unwrap(), "");
}

#[test]
fn every_malformed_entry_is_named() {
    assert_eq!(
        selected(json!({ "clusterSelector": ["a=b=c", "du", "a!=b"] })).unwrap_err(),
        "spec.clusterSelector[0]: \"a=b=c\" is not a selector: write key=value, or use spec.clusterLabelSelectors for \
         more; spec.clusterSelector[2]: \"a!=b\" is not a selector: write key=value, or use \
         spec.clusterLabelSelectors for more"
    );
}

#[test]
fn a_malformed_expression_gives_the_field_and_the_remedy() {
    let cases = [
        ("in", &["a"][..], "operator: \"in\" is not an operator: use In, NotIn, Exists or DoesNotExist"),
        ("NotIn", &[], "values: NotIn has no values for \"zone\": give at least one"),
        ("Exists", &["a"], "values: Exists takes no values: remove [\"a\"], or use In or NotIn"),
    ];
    for (operator, values, message) in cases {
        let expected = format!("spec.clusterLabelSelectors[0].matchExpressions[0].{message}");
        assert_eq!(expression("zone", operator, values), Err(expected));
    }
}
