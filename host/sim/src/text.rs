//! Small pieces of the simulator's sentences.

use std::fmt::Display;

use itertools::Itertools;

/// How many names a list shows before it only counts.
const SHOWN: usize = 5;

/// `1 cluster`, `2 policies`.
pub fn count(number: usize, noun: &str) -> String {
    match (number, noun.strip_suffix('y')) {
        (1, _) => format!("1 {noun}"),
        (_, Some(stem)) => format!("{number} {stem}ies"),
        (_, None) => format!("{number} {noun}s"),
    }
}

/// `a, b, c`, or `a, b, c and 497 more`.
pub fn some(names: impl IntoIterator<Item = impl Display>) -> String {
    let names = names.into_iter().collect_vec();
    if names.len() <= SHOWN {
        return names.iter().join(", ");
    }
    format!("{} and {} more", names[..3].iter().join(", "), names.len() - 3)
}

/// The name that is most like one that matches none, however far off that is.
pub(crate) fn most_like<'a>(typed: &str, names: impl IntoIterator<Item = &'a str> + Clone) -> Option<&'a str> {
    // No name is longer, and the likeness costs the product of the lengths.
    let typed = &typed[..typed.floor_char_boundary(253)];
    let scored = names.clone().into_iter().map(|name| (strsim::jaro_winkler(typed, name), name));
    nearest(typed, names).or_else(|| scored.min_by(|(a, _), (b, _)| b.total_cmp(a)).map(|(_, name)| name))
}

/// The name that a mistyped one is close to.
pub(crate) fn nearest<'a>(typed: &str, names: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    const MOST_EDITS: usize = 2;
    let (length, typed) = (typed.chars().count(), typed.to_lowercase());
    // The distance costs the product of the lengths.
    let names = names.into_iter().filter(|name| name.chars().count().abs_diff(length) <= MOST_EDITS);
    let scored = names.map(|name| (strsim::osa_distance(&typed, &name.to_lowercase()), name));
    scored.min().filter(|(distance, _)| *distance <= MOST_EDITS).map(|(_, name)| name)
}
