//! The label selectors with which plugins list the simulated hub's objects, against kube's own.

use std::collections::BTreeMap;

use kube::core::{Expression, Selector, SelectorExt};
use proptest::collection::{btree_map, btree_set};
use tranche_api::plugin::GroupKind;
use tranche_core::outside::HubQuery;
use tranche_sim::outside::{FakeOutside, Fakes};

use super::{mutation::*, *};

/// Some of these are operators too.
fn key() -> impl Strategy<Value = String> {
    select(vec!["a", "in", "example.com/B"]).prop_map(String::from)
}

fn value() -> impl Strategy<Value = String> {
    select(vec!["", "a", "notin", "4.16_b"]).prop_map(String::from)
}

fn expression() -> impl Strategy<Value = Expression> {
    (0..6, key(), value(), btree_set(value(), 1..3)).prop_map(|(operator, key, value, values)| match operator {
        0 => Expression::Equal(key, value),
        1 => Expression::NotEqual(key, value),
        2 => Expression::In(key, values),
        3 => Expression::NotIn(key, values),
        4 => Expression::Exists(key),
        _ => Expression::DoesNotExist(key),
    })
}

#[test]
fn a_selector_as_kube_writes_it_lists_what_kube_matches_and_a_mistyped_one_is_quoted() {
    let any = (vec(btree_map(key(), value(), 0..3), 1..6), vec(expression(), 0..3), typos());
    runner::check(300, any, &["read", "refused"], |(labels, expressions, typos)| {
        let object = |(index, labels): (usize, &BTreeMap<_, _>)| json!({ "apiVersion": "v1", "kind": "Node", "metadata": { "name": index.to_string(), "labels": labels } });
        let fakes = Fakes { objects: labels.iter().enumerate().map(object).collect(), ..Fakes::default() };
        let outside = FakeOutside::new(fakes, moment("0:00"));
        let list = |labels: &str| {
            let kind = GroupKind { kind: "Node".into(), ..GroupKind::default() };
            let page =
                outside.read(&HubQuery { kind, labels: labels.into(), limit: 9, ..HubQuery::default() }, 1 << 20)?;
            Ok::<_, String>(
                page.objects.iter().map(|it| it["metadata"]["name"].as_str().unwrap().parse().unwrap()).collect_vec(),
            )
        };
        let selector = Selector::from_iter(expressions);
        assert_eq!(list(&selector.to_string()), Ok(labels.iter().positions(|it| selector.matches(it)).collect_vec()));

        let text = mistyped(&selector.to_string(), &typos);
        let Err(fault) = list(&text) else { return "read" };
        assert!(fault.contains(&format!("{text:?} is invalid: ")), "{fault}");
        "refused"
    });
}
