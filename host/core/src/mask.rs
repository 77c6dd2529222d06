//! Takes out of a message what differs from site to site, so that those with one cause read alike.

use std::sync::LazyLock;

use regex::{Captures, Regex};

/// Each mask with its pattern. Of those that match at one place the first counts, and one with no mask is kept: a
/// version or a channel tells one cause from another.
const PATTERNS: [(&str, &str); 12] = [
    ("<time>", r"\b\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z| ?[+-]\d\d:?\d\d)?(?: UTC)?|\b)"),
    ("<address>", r"\[[0-9a-f]*:[0-9a-f]*:[0-9a-f:]*\](?::\d+)?|\b[0-9a-f]{1,4}(?:::?[0-9a-f]{1,4}){3,7}\b"),
    ("<time>", r"\b\d\d:\d\d:\d\d(?:\.\d+)?\b"),
    ("<address>", r"\b\d{1,3}(?:\.\d{1,3}){3}(?::\d+)?\b"),
    ("<hash>", r"\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b"),
    ("", r"\bv?\d+\.\d+\.\d+(?:-[a-z]*\.?\d+)?\b|-v?\d+(?:\.\d+)+\b"),
    // The endings that Kubernetes gives a Deployment's pods, and any other object with a generated name.
    ("-<hash>", r"(?:-[bcdf4-9]{8,10})?-[bcdfghj-np-tv-xz24-9]{5}\b"),
    ("<time>", r"\b(?:\d+(?:\.\d+)?(?:ms|s|m|h|d) ?)*\d+(?:\.\d+)?(?:ms|s|m|h|d)\b"),
    ("-<hash>", r"-[0-9a-f]{7,}\b"),
    ("-<n>", r"-\d+\b"),
    ("<hash>", r"\b[0-9a-f]{7,}\b"),
    ("<n>", r"\b\d+(?:\.\d+)?\b"),
];

static VARYING: LazyLock<Regex> = LazyLock::new(|| {
    let groups = PATTERNS.map(|(_, pattern)| format!("({pattern})"));
    // ASCII classes keep the search on the fast engine, whatever the text.
    Regex::new(&format!("(?-u){}", groups.join("|"))).expect("the patterns are valid")
});

/// `text` with the name of `site`, times, hashes, addresses and numbers masked. Masking it again changes nothing.
pub fn mask(text: &str, site: &str) -> String {
    let replace = |found: &Captures| {
        let mask = PATTERNS.iter().zip(found.iter().skip(1)).find_map(|((mask, _), group)| group.and(Some(*mask)));
        mask.filter(|mask| !mask.is_empty()).unwrap_or(&found[0]).to_owned()
    };
    VARYING.replace_all(&without_name(text, site), replace).into_owned()
}

/// A name counts also as part of a host's or a node's, but not as part of a word: `site-1` is not in `site-12`.
fn without_name(text: &str, site: &str) -> String {
    let is_word = |c: char| c.is_alphanumeric() || c == '<' || c == '>';
    let (mut masked, mut done) = (String::with_capacity(text.len()), 0);
    for (at, _) in text.match_indices(site).take_while(|_| !site.is_empty()) {
        let end = at + site.len();
        if !text[..at].ends_with(is_word) && !text[end..].starts_with(is_word) {
            masked.extend([&text[done..at], "<site>"]);
            done = end;
        }
    }
    masked + &text[done..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_differs_between_sites_is_masked_once_and_for_all() {
        for (text, masked) in [
            ("nodes [worker-3.du-1.example.com] not found", "nodes [worker-<n>.<site>.example.com] not found"),
            ("du-1: du-12 is not du-1", "<site>: du-<n> is not <site>"),
            ("since 2026-03-14T22:00:07Z, or 2026-03-14 22:00:07.25 +0000 UTC", "since <time>, or <time>"),
            ("at 22:00:07, for 1h2m3.5s, or 1h 10m", "at <time>, for <time>, or <time>"),
            ("image@sha256:0a1b2c3d4e5f60718293a4b5c6d7e8f9", "image@sha256:<hash>"),
            ("uid 123e4567-e89b-12d3-a456-426614174000", "uid <hash>"),
            ("pods [ptp-7d9f8b6c5d-x2k4p, install-9zq7w]", "pods [ptp-<hash>, install-<hash>]"),
            (
                "rendered-master-0a1b2c3d4e5f, rendered-master-2456789bcd",
                "rendered-master-<hash>, rendered-master-<hash>",
            ),
            ("dial 10.0.3.17:6443, [fd00::1f]:443, 2001:db8:0:12::7", "dial <address>, <address>, <address>"),
            ("712 of 873 done (81% complete), was 0.98", "<n> of <n> done (<n>% complete), was <n>"),
        ] {
            assert_eq!([mask(text, "du-1"), mask(masked, "du-1")], [masked; 2]);
        }
    }

    #[test]
    fn what_tells_causes_apart_is_kept() {
        let text = "subscriptions [sriov] on stable-4.16: e810 needs ptp.v4.16.0-202403 or 4.17.0-rc.1, né x86_64";
        assert_eq!([mask(text, "du-1"), mask(text, "")], [text; 2]);
        assert_eq!(mask("<site> is site", "site"), "<site> is <site>");
    }
}
