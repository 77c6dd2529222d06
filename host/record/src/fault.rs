//! Why a call is worth keeping, and which calls went wrong in the same way.

use std::collections::HashSet;

use itertools::Itertools;
use tranche_api::{Key, Name};
use tranche_core::{hook::Call, outside::sha256};

use crate::transcript::{SubjectAnswer, Transcript};

/// What went wrong in a call. Where its subjects fared differently, it is the first error, or else the first refusal.
#[derive(Clone, Debug)]
pub struct Fault {
    /// The name of the Plugin.
    pub plugin: Name,
    /// The rollout; `None` for an inspection.
    pub rollout: Option<Key>,
    /// `error`, `denied`, `refuse` or `failed`.
    pub verdict: &'static str,
    /// The error, or the plugin's reason.
    pub message: String,
    /// The clusters that got this verdict.
    pub clusters: Vec<Name>,
    /// A hash of the component, the point, the verdict and the message, but for the names and numbers in that.
    pub signature: Name,
}

impl Fault {
    pub(crate) fn of(call: &Call, Transcript { answers, .. }: &Transcript) -> Option<Fault> {
        let first = |is_it: fn(&SubjectAnswer) -> bool| answers.iter().find(|answer| is_it(answer));
        let SubjectAnswer { verdict, reason, .. } =
            first(SubjectAnswer::is_fault).or_else(|| first(SubjectAnswer::is_refusal))?;
        let rollout = call.cgu.as_ref().map(|cgu| cgu.metadata.key());
        let names = answers.iter().filter_map(|answer| answer.cluster.as_deref());
        let names = names.chain(rollout.iter().flat_map(|key| [key.namespace.as_str(), key.name.as_str()])).collect();
        let text = [&call.digest, call.question.point().name(), verdict, &pattern(reason, &names)].join(" ");
        let hash = sha256(text.as_bytes());
        let alike = answers.iter().filter(|answer| answer.verdict == *verdict);
        Some(Fault {
            plugin: call.plugin.clone(),
            verdict,
            message: reason.clone(),
            clusters: alike.filter_map(|answer| answer.cluster.clone()).collect(),
            signature: hash[hash.len() - 12..].into(),
            rollout,
        })
    }
}

/// A message without the words that differ each time one error comes up: these names, and ids, times and counts.
/// What may be the status of an HTTP error stays, since a 403 is another error than a 503.
fn pattern(message: &str, names: &HashSet<&str>) -> String {
    let is_status = |word: &str| word.len() == 3 && word.parse().is_ok_and(|code: u16| (400..600).contains(&code));
    let varies = |word: &str| names.contains(word) || (word.contains(|c: char| c.is_ascii_digit()) && !is_status(word));
    let words = message.split(|c: char| !c.is_alphanumeric() && !"-.".contains(c)).map(|word| word.trim_matches('.'));
    words.filter(|word| !word.is_empty() && !varies(word)).join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn messages_that_differ_only_in_names_and_numbers_share_a_pattern() {
        let pattern = |message| pattern(message, &["east", "west.example"].into());
        assert_eq!(
            pattern("503 for east: request 7f3a-11 at 2026-03-14T22:00:00Z, 3 tries"),
            pattern("503 for west.example: request 9b-c2 at 2026-03-15T01:02:03Z, 12 tries.")
        );
        assert_ne!(pattern("503 for east"), pattern("403 for east"));
        assert_ne!(pattern("east is down"), pattern("east is frozen"));
    }
}
