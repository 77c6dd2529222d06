//! Keeps what goes into a status short and well-formed.

use std::fmt::Display;

use chrono::{SecondsFormat, SubsecRound};
use itertools::Itertools;
use tranche_api::Time;

/// How many names a message lists before it only counts them.
const LISTED: usize = 20;

/// Marks a cut, and stands in for a text that there is no room for.
pub(crate) const CUT: &str = "...";

/// Cuts `text` to at most `bytes`, and marks the cut.
pub fn clip(mut text: String, bytes: usize) -> String {
    if text.len() > bytes {
        text.truncate(text.floor_char_boundary(bytes.saturating_sub(CUT.len())));
        text.push_str(CUT);
    }
    text
}

/// The most that a text takes as a JSON string. The API server escapes more than JSON demands.
pub(crate) fn json_bytes(text: &str) -> usize {
    let bytes = |c: char| match c {
        '"' | '\\' => 2,
        '\0'..' ' | '<' | '>' | '&' | '\u{2028}' | '\u{2029}' => r"\u0000".len(),
        _ => c.len_utf8(),
    };
    2 + text.chars().map(bytes).sum::<usize>()
}

/// "a, b and 7 more".
pub fn some_of<T: Display>(names: &[T]) -> String {
    let shown = names.iter().take(LISTED).join(", ");
    match names.len().saturating_sub(LISTED) {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

/// "2026-03-14T22:00:00Z".
pub fn rfc3339(time: Time) -> String {
    time.to_rfc3339_opts(SecondsFormat::Secs, true)
}

/// The time as a status stores it, in whole seconds.
pub fn stamp(time: Time) -> Time {
    time.trunc_subsecs(0)
}

/// The same for a time that a deadline is counted from. The nearest second keeps that within half a second.
pub fn start_stamp(time: Time) -> Time {
    time.round_subsecs(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cut_never_splits_a_character() {
        assert_eq!(clip("ééééé".into(), 8), "éé...");
        assert_eq!(clip("ééééé".into(), 10), "ééééé");
    }

    #[test]
    fn a_start_is_stamped_with_the_nearest_second() {
        let at = |millis| Time::UNIX_EPOCH + chrono::TimeDelta::milliseconds(millis);
        assert_eq!([start_stamp(at(1499)), start_stamp(at(1500))], [at(1000), at(2000)]);
    }

    #[test]
    fn a_long_list_ends_in_a_count() {
        assert!(some_of(&(1..=23).collect_vec()).ends_with("19, 20 and 3 more"));
    }
}
