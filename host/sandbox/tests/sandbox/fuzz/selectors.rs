//! The selector plugin against kube's own matching.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, LabelSelectorRequirement};
use kube::core::{Selector, SelectorExt};
use proptest::{
    collection::{btree_map, vec},
    option,
};
use serde_json::json;
use tranche_api::{Name, cluster::Cluster};

use super::*;

type Labels = BTreeMap<String, String>;

const KEYS: [&str; 3] = ["zone", "du", "example.com/Tier"];
const VALUES: [&str; 4] = ["", "a", "A", "4.16_b-c"];
/// No label has any of these as its key or its value.
const ILLEGAL: [&str; 7] = ["a b", "-a", "a/b/c", "é", "a=b=", "a!", "a,b"];

fn one_of(words: &[&'static str]) -> impl Strategy<Value = String> + use<> {
    select(words.to_vec()).prop_map(String::from)
}

fn mostly(words: &[&'static str]) -> impl Strategy<Value = String> + use<> {
    prop_oneof![30 => one_of(words), 1 => one_of(&ILLEGAL)]
}

fn selector() -> impl Strategy<Value = LabelSelector> {
    let sound = prop_oneof![
        (one_of(&["In", "NotIn"]), vec(mostly(&VALUES), 1..4).prop_map(Some)),
        (one_of(&["Exists", "DoesNotExist"]), option::of(Just(vec![]))),
    ];
    let any = (one_of(&["In", "NotIn", "Exists", "in", "Gt", ""]), option::of(vec(mostly(&VALUES), 0..2)));
    let requirement = (mostly(&KEYS), prop_oneof![12 => sound, 1 => any])
        .prop_map(|(key, (operator, values))| LabelSelectorRequirement { key, operator, values });
    (option::of(btree_map(mostly(&KEYS), mostly(&VALUES), 0..2)), option::of(vec(requirement, 0..3)))
        .prop_map(|(match_labels, match_expressions)| LabelSelector { match_labels, match_expressions })
}

/// What a selector means; `None` if Kubernetes would refuse it, which is stricter than kube.
fn model(selector: &LabelSelector) -> Option<Selector> {
    let is_legal = |word: &String| !ILLEGAL.contains(&word.as_str());
    let is_sound = |LabelSelectorRequirement { key, operator, values }: &LabelSelectorRequirement| {
        let values = values.as_deref().unwrap_or_default();
        is_legal(key) && values.iter().all(is_legal) && values.is_empty() != operator.ends_with("In")
    };
    let is_sound = selector.match_labels.iter().flatten().all(|(key, value)| is_legal(key) && is_legal(value))
        && selector.match_expressions.iter().flatten().all(is_sound);
    selector.clone().try_into().ok().filter(|_| is_sound)
}

#[test]
fn selectors_match_as_in_kubernetes_and_each_bad_one_is_named() {
    let blank = blank("cluster-selector", Question::Select(vec![]));
    let fleet = vec(btree_map(one_of(&KEYS), one_of(&VALUES), 0..4), 0..8);
    let pairs = vec((mostly(&KEYS), option::of(mostly(&VALUES))), 0..2);
    runner::check(300, (fleet, pairs, vec(selector(), 1..3)), &["refused", "none", "some"], |(fleet, pairs, full)| {
        let (mut short, mut models) = (vec![], vec![]);
        for (index, (key, value)) in pairs.into_iter().enumerate() {
            short.push(value.as_ref().map_or(key.clone(), |value| format!("{key}={value}")));
            let same =
                LabelSelector { match_labels: Some([(key, value.unwrap_or_default())].into()), ..Default::default() };
            models.push((format!("spec.clusterSelector[{index}]"), model(&same)));
        }
        models.extend(full.iter().enumerate().map(|(at, it)| (format!("spec.clusterLabelSelectors[{at}]"), model(it))));

        let mut call = blank.clone();
        let spec = json!({ "clusterSelector": short, "clusterLabelSelectors": full, "remediationStrategy": { "maxConcurrency": 1 } });
        std::sync::Arc::make_mut(call.cgu.as_mut().unwrap()).spec = serde_json::from_value(spec).unwrap();
        let sites = || fleet.iter().enumerate().map(|(index, labels)| (format!("site-{index}"), labels));
        let site = |(name, labels): (String, &Labels)| Cluster {
            labels: labels.iter().map(|(key, value)| (key.into(), value.into())).collect(),
            ..cluster(&name, "")
        };
        call.fleet = sites().map(site).collect();

        match answer(call).unwrap() {
            Answer::Select(Err(why)) => {
                assert!(models.iter().any(|(_, model)| model.is_none()), "{why}");
                assert!(models.iter().all(|(field, model)| why.contains(field) == model.is_none()), "{why}");
                "refused"
            }
            Answer::Select(Ok(selection)) => {
                let models: Vec<_> = models.into_iter().map(|(field, model)| model.expect(&field)).collect();
                let matching = sites().filter(|(_, labels)| models.iter().any(|model| model.matches(labels)));
                assert_eq!(selection.clusters, matching.map(|(name, _)| Name::from(name)).collect::<Vec<_>>());
                if selection.clusters.is_empty() { "none" } else { "some" }
            }
            other => panic!("{other:?}"),
        }
    });
}
