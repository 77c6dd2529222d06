//! Sums the sites in flight up in one condition, which fits the 4,096 bytes that the host keeps of a message.

use std::{cmp::Reverse, collections::BTreeMap};

use tranche_sdk::Condition;

use crate::{
    health::{Health, Verdict},
    text::some_of,
};

/// The most that a report tells of: different texts, and switched-off operators.
const MAX_TEXTS: usize = 5;
const MAX_SWITCHED_OFF: usize = 4;

type Site<'a> = (&'a str, Health);

/// `Health`, whose reason is the worst verdict; `None` if there is no site to speak of.
pub fn condition(sites: &[Site]) -> Option<Condition> {
    let worst = sites.iter().map(|(_, health)| health.verdict).min()?;
    let are_sound = sites.iter().all(|(_, health)| health.is_sound);
    Some(Condition {
        type_: "Health".into(),
        status: if worst == Verdict::Failing { Some(false) } else { are_sound.then_some(true) },
        reason: format!("{worst:?}"),
        message: [vec![counts(sites)], texts(sites), switched_off(sites)].concat().join(". "),
    })
}

fn counts(sites: &[Site]) -> String {
    let by_verdict = group(sites.iter().map(|(name, health)| (health.verdict, *name)));
    let counts: Vec<_> =
        by_verdict.iter().map(|(verdict, names)| format!("{} {}", names.len(), verdict.words())).collect();
    format!("{} in flight: {}", sites.len(), counts.join(", "))
}

/// The worst first, and of those the longest-lasting. Sites of which the same is said share a text.
fn texts(sites: &[Site]) -> Vec<String> {
    let keyed = sites.iter().map(|(name, it)| ((it.verdict, it.is_sound, Reverse(it.minutes), &it.text), *name));
    let groups = group(keyed);
    let tell = |((verdict, .., text), names): (&(Verdict, _, _, _), &Vec<&str>)| {
        format!("{} {} {}: {text}", some_of(names), if names.len() == 1 { "is" } else { "are" }, verdict.words())
    };
    let untold: usize = groups.values().skip(MAX_TEXTS).map(Vec::len).sum();
    groups.iter().take(MAX_TEXTS).map(tell).chain((untold > 0).then(|| format!("And {untold} more"))).collect()
}

fn switched_off(sites: &[Site]) -> Vec<String> {
    let pairs =
        sites.iter().flat_map(|(name, health)| health.switched_off.iter().map(move |operator| (operator, *name)));
    let tell = |(operator, names): (_, Vec<&str>)| format!("{operator} is switched off on {}", some_of(&names));
    group(pairs).into_iter().take(MAX_SWITCHED_OFF).map(tell).collect()
}

fn group<'a, K: Ord>(pairs: impl Iterator<Item = (K, &'a str)>) -> BTreeMap<K, Vec<&'a str>> {
    let mut groups: BTreeMap<K, Vec<&str>> = BTreeMap::new();
    pairs.for_each(|(key, name)| groups.entry(key).or_default().push(name));
    groups
}
