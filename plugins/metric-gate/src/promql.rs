//! Puts sites' names into a query, as text.

/// Stands for a whole label matcher, so that no query has to quote the names itself.
pub const PLACEHOLDER: &str = "$sites";

/// The query for these sites. Prometheus anchors a matcher at both ends.
pub fn for_sites<'a>(query: &str, label: &str, sites: impl IntoIterator<Item = &'a str>) -> String {
    let names: Vec<String> = sites.into_iter().map(literal).collect();
    query.replace(PLACEHOLDER, &format!("{label}=~\"{}\"", names.join("|")))
}

/// A regular expression that matches only `name`, as it is written within a PromQL string.
fn literal(name: &str) -> String {
    let escape = |c: char| match c {
        'a'..='z' | 'A'..='Z' | '0'..='9' | '-' | '_' => c.to_string(),
        '.' => r"\\.".into(),
        _ => format!(r"\\x{{{:x}}}", u32::from(c)),
    };
    name.chars().map(escape).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_placeholder_becomes_one_matcher_for_all_the_sites() {
        let query = for_sites("a{$sites} / b{job=\"x\", $sites}", "site", ["s-1", "s.2"]);
        assert_eq!(query, r#"a{site=~"s-1|s\\.2"} / b{job="x", site=~"s-1|s\\.2"}"#);
    }

    #[test]
    fn no_name_leaves_the_string_or_acts_in_the_expression() {
        let query = for_sites("a{$sites}", "c", ["\"}|$sites\\\n.*é"]);
        assert_eq!(query, r#"a{c=~"\\x{22}\\x{7d}\\x{7c}\\x{24}sites\\x{5c}\\x{a}\\.\\x{2a}\\x{e9}"}"#);
    }
}
