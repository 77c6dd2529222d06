//! Which operators are worth a view. A view cannot list, so the choice rests on those that ClusterVersion mentions.

use crate::{
    objects::{ClusterVersion, Truth, UpdateState},
    settings::Settings,
};

/// It reboots the nodes, and ClusterVersion mentions it only once every other operator is done.
pub const MACHINE_CONFIG: &str = "machine-config";

/// With ClusterVersion, the views of a healthy site come to 3, and those of a troubled one to at most 8.
const WHILE_HEALTHY: usize = 2;
const MENTIONED_IN_TROUBLE: usize = 5;

/// What comes before a list of operators in the cluster-version operator's messages, old and new.
const LEADS: [&str; 7] = [
    "waiting on ",
    "minutes on ",
    "minutes and ",
    "these operators: ",
    "still updating: ",
    "cluster operator ",
    "cluster operators ",
];

/// What follows a lead in a message that names no operator there.
const NOT_NAMES: [&str; 2] = ["are", "have"];

/// The operators to read, the most telling first.
pub fn operators_to_read(version: &ClusterVersion, settings: &Settings) -> Vec<String> {
    let is_updating = version.status.history.first().is_some_and(|update| update.state == UpdateState::Partial);
    let usual = if is_updating { vec![MACHINE_CONFIG.into()] } else { settings.operators.clone() };
    let names = unique(mentioned(version).into_iter().take(MENTIONED_IN_TROUBLE).chain(usual));
    if is_troubled(version) { names } else { names.into_iter().take(WHILE_HEALTHY).collect() }
}

/// Whether ClusterVersion hints at anything but a smooth update. That is a reason to look, and no evidence.
pub fn is_troubled(version: &ClusterVersion) -> bool {
    let conditions = &version.status.conditions;
    let reason = conditions.get("Progressing").map_or("", |progressing| &progressing.reason);
    conditions.with("Failing", Truth::False).is_none()
        || ["Degraded", "NotAvailable", "MultipleErrors"].iter().any(|word| reason.contains(word))
}

/// The operators that ClusterVersion blames or waits on.
pub fn mentioned(version: &ClusterVersion) -> Vec<String> {
    let conditions = ["Failing", "Progressing"].into_iter().filter_map(|type_| version.status.conditions.get(type_));
    unique(conditions.flat_map(|condition| names_in(&condition.message)))
}

pub fn names_in(message: &str) -> Vec<String> {
    let message = message.to_ascii_lowercase();
    let lists = LEADS.iter().flat_map(|lead| message.split(lead).skip(1));
    unique(lists.flat_map(list_at))
}

/// The names in `a, b, c` at the start of the text.
fn list_at(text: &str) -> Vec<String> {
    let mut names = vec![];
    for item in text.split(", ") {
        let name = item.split(|c: char| !c.is_ascii_alphanumeric() && c != '-').next().unwrap_or_default();
        if name.starts_with(|c: char| c.is_ascii_alphabetic()) && name.len() <= 63 && !NOT_NAMES.contains(&name) {
            names.push(name.into());
        }
        if name != item {
            break;
        }
    }
    names
}

fn unique(names: impl Iterator<Item = String>) -> Vec<String> {
    let mut seen = std::collections::BTreeSet::new();
    names.filter(|name| seen.insert(name.clone())).collect()
}
