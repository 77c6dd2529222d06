//! What a cluster says is wrong, cut down from the messages in a child policy's history.

use std::sync::Arc;

/// The cut goes by words, so that texts which differ only in a name end at the same place.
const MOST_WORDS: usize = 80;
const MOST_BYTES: usize = 640;
const CUT: &str = "...";

/// One line from the newest messages of the templates that are not compliant; `None` if they say nothing.
pub(super) fn read<'a>(messages: impl Iterator<Item = &'a str>) -> Option<Arc<str>> {
    let mut clauses: Vec<String> = vec![];
    for message in messages.map(without_quoted_object) {
        // A ConfigurationPolicy also has a `notification` for each object that is as it should be.
        let own = message.split("; ").map(str::trim).filter(|it| !it.starts_with("notification - "));
        let own = own.filter(|it| !matches!(*it, "" | "NonCompliant"));
        clauses.extend(own.take(MOST_WORDS).map(|it| it.strip_prefix("violation - ").unwrap_or(it).to_owned()));
    }
    clauses.dedup();
    let whole = clauses.join("; ");
    let mut words = whole.split_whitespace();
    let mut text = words.by_ref().take(MOST_WORDS).collect::<Vec<_>>().join(" ");
    if words.next().is_some() || text.len() > MOST_BYTES {
        text.truncate(text.floor_char_boundary(MOST_BYTES - CUT.len()));
        text.push_str(CUT);
    }
    (!text.is_empty()).then(|| text.into())
}

/// An error in a template quotes the whole object. That may be a Secret, and those who may read a rollout may not be
/// allowed to read its policies.
fn without_quoted_object(message: &str) -> String {
    let Some((before, rest)) = message.split_once("{\"") else { return message.into() };
    format!("{before}{{{CUT}}}{}", rest.rsplit_once('}').map_or("", |(_, after)| after))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text<const N: usize>(messages: [&str; N]) -> String {
        read(messages.into_iter()).as_deref().unwrap_or("nothing").into()
    }

    #[test]
    fn only_what_is_wrong_is_kept() {
        let mixed =
            "NonCompliant; notification - namespaces [ptp] found as specified; violation - nodes [a]\nnot found";
        let pending = "Pending; Dependencies were not satisfied";
        assert_eq!(text([mixed, pending]), format!("nodes [a] not found; {pending}"));
        assert_eq!([text([]), text(["NonCompliant", " "])], ["nothing"; 2]);
    }

    #[test]
    fn an_object_that_an_error_quotes_is_left_out() {
        let quoting = r#"failed to resolve the template {"data":{"key":"c2VjcmV0"}}: no such function"#;
        assert_eq!(text([quoting]), "failed to resolve the template {...}: no such function");
        assert_eq!(text([r#"cut short {"data":"c2Vj"#]), "cut short {...}");
    }

    #[test]
    fn a_long_text_is_cut_after_the_same_word_whatever_the_names_in_it() {
        let after = |name: &str| text([&format!("{name} {}", "word ".repeat(200))]).replace(name, "");
        assert_eq!(after("a-1"), after("a-much-longer-name"));
        assert!(after("a-1").ends_with(" word..."));
        assert_eq!(text([&"é".repeat(5000)]), "é".repeat(318) + CUT);
    }
}
