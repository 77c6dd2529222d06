//! What an approver is told of the sites that completed, and are now non-compliant or unavailable.

use std::collections::BTreeMap;

use chrono::DateTime;

/// How many are named.
const NAMED: usize = 5;

/// The most that the status lists. There may be more then.
const STORED: usize = 200;

/// A sentence on these sites, each given with since when it has been so. It names the earliest.
pub fn describe(broken: &BTreeMap<String, String>) -> Option<String> {
    let subject = match broken.len() {
        0 => return None,
        1 => "1 completed site is".into(),
        count @ STORED.. => format!("At least {count} completed sites are"),
        count => format!("{count} completed sites are"),
    };
    let millis = |since| DateTime::parse_from_rfc3339(since).map_or(i64::MAX, |time| time.timestamp_millis());
    let mut sites: Vec<_> = broken.iter().map(|(name, since)| (millis(since), name.as_str())).collect();
    sites.sort_unstable();
    let names: Vec<_> = sites.iter().take(NAMED).map(|(_, name)| *name).collect();
    let rest = if sites.len() > NAMED { format!(" and {} more", sites.len() - NAMED) } else { String::new() };
    Some(format!("{subject} now non-compliant or unavailable: {}{rest}", names.join(", ")))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each site broke a second before the one that precedes it by name.
    fn described(count: usize) -> Option<String> {
        let since = |site: usize| format!("2026-01-01T00:{:02}:{:02}Z", (999 - site) / 60, (999 - site) % 60);
        describe(&(1..=count).map(|site| (format!("s{site}"), since(site))).collect())
    }

    #[test]
    fn nothing_is_said_while_every_site_is_sound() {
        assert_eq!(described(0), None);
    }

    #[test]
    fn the_earliest_sites_are_named_and_the_rest_are_counted() {
        for (count, subject, names) in [
            (1, "1 completed site is", "s1"),
            (5, "5 completed sites are", "s5, s4, s3, s2, s1"),
            (6, "6 completed sites are", "s6, s5, s4, s3, s2 and 1 more"),
            (200, "At least 200 completed sites are", "s200, s199, s198, s197, s196 and 195 more"),
        ] {
            assert_eq!(described(count), Some(format!("{subject} now non-compliant or unavailable: {names}")));
        }
    }
}
