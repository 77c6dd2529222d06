//! Label selectors as kubectl takes them.

use std::{fmt, str::FromStr};

use itertools::Itertools;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, LabelSelectorRequirement};
use tranche_api::{
    Labels,
    labels::{self, SyntaxError},
    placement::Selector,
};

/// Selects sites by their labels. It is read from text such as `a=b,c!=d,e,!f,g in (h,i),j notin (k)`.
#[derive(Clone, Debug)]
pub struct SiteSelector {
    text: String,
    terms: LabelSelector,
    matcher: Selector,
}

/// Why a text is no selector.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[allow(missing_docs, reason = "each has its message")]
pub enum SelectorError {
    // An unset shell variable must not select the whole fleet.
    #[error("a selector cannot be empty")]
    Empty,
    #[error("a set must follow a key and \"in\" or \"notin\"")]
    Operator,
    #[error(transparent)]
    Syntax(#[from] SyntaxError),
}

impl SiteSelector {
    /// Whether it matches these labels.
    pub fn matches(&self, labels: &Labels) -> bool {
        self.matcher.matches(labels)
    }

    /// As an object stores it.
    pub fn terms(&self) -> &LabelSelector {
        &self.terms
    }

    /// Whether another has the same terms, in whatever order and form.
    pub(super) fn is_same_as(&self, other: &LabelSelector) -> bool {
        canonical(&self.terms) == canonical(other)
    }
}

fn canonical(selector: &LabelSelector) -> Vec<(&str, &str, Vec<&String>)> {
    let equal = selector.match_labels.iter().flatten().map(|(key, value)| (key.as_str(), "In", vec![value]));
    let others = selector.match_expressions.iter().flatten().map(|term| {
        (term.key.as_str(), term.operator.as_str(), term.values.iter().flatten().sorted().dedup().collect())
    });
    equal.chain(others).sorted().dedup().collect()
}

impl FromStr for SiteSelector {
    type Err = SelectorError;

    fn from_str(text: &str) -> Result<SiteSelector, SelectorError> {
        if text.trim().is_empty() {
            return Err(SelectorError::Empty);
        }
        let (mut terms, mut is_in_set) = (LabelSelector::default(), false);
        let parts = text.split(|c| {
            is_in_set = (is_in_set || c == '(') && c != ')';
            c == ',' && !is_in_set
        });
        for part in parts {
            let term = term(part.trim())?;
            let is_new = terms.match_labels.as_ref().is_none_or(|labels| !labels.contains_key(&term.key));
            match term.values.as_deref() {
                Some([value]) if term.operator == "In" && is_new => {
                    terms.match_labels.get_or_insert_default().insert(term.key.clone(), value.clone());
                }
                _ => terms.match_expressions.get_or_insert_default().push(term),
            }
        }
        let matcher = Some(terms.clone()).try_into().map_err(|_| SelectorError::Operator)?;
        Ok(SiteSelector { text: text.trim().into(), terms, matcher })
    }
}

fn term(text: &str) -> Result<LabelSelectorRequirement, SelectorError> {
    let set = text.strip_suffix(')').and_then(|text| text.split_once('('));
    let equal = text.split_once("==").or(text.split_once('='));
    let (key, operator, values) = match (set, text.split_once("!="), equal, text.strip_prefix('!')) {
        (Some((head, values)), ..) => match head.split_whitespace().collect_tuple() {
            Some((key, "in")) => (key, "In", Some(values)),
            Some((key, "notin")) => (key, "NotIn", Some(values)),
            _ => return Err(SelectorError::Operator),
        },
        (_, Some((key, value)), ..) => (key, "NotIn", Some(value)),
        (.., Some((key, value)), _) => (key, "In", Some(value)),
        (.., Some(key)) => (key, "DoesNotExist", None),
        _ => (text, "Exists", None),
    };
    labels::check_key(key.trim())?;
    let values = values.map(|values| values.split(',').map(|value| value.trim().to_owned()).collect_vec());
    values.iter().flatten().try_for_each(|value| labels::check_value(value))?;
    Ok(LabelSelectorRequirement { key: key.trim().into(), operator: operator.into(), values })
}

impl fmt::Display for SiteSelector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn selector(text: &str) -> SiteSelector {
        text.parse().unwrap()
    }

    #[test]
    fn every_operator_is_read() {
        let labels = Labels::from([("zone".into(), "east".into())]);
        for text in ["zone=east", "zone == east", "zone!=west", "zone, !rack", "zone in (east, west)", "a notin(b)"] {
            assert!(selector(text).matches(&labels), "{text}");
        }
        for text in ["zone=west", "zone!=east", "!zone", "zone,rack", "zone notin (east)", "zone=west,zone=east"] {
            assert!(!selector(text).matches(&labels), "{text}");
        }
    }

    #[test]
    fn a_malformed_or_empty_selector_is_refused() {
        for text in [" ", "a=b,", "a in (b", "a within (b)", "a=b c", "=b"] {
            assert!(text.parse::<SiteSelector>().is_err(), "{text}");
        }
    }

    #[test]
    fn the_order_and_form_of_terms_do_not_matter() {
        assert!(selector("a=b,c in (d,e),f").is_same_as(selector("f, c in (e,d), a in (b)").terms()));
        assert!(!selector("a=b").is_same_as(selector("a=b,c").terms()));
    }
}
