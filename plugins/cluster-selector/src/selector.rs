//! Kubernetes label selectors, evaluated on an index of names so that no cluster is read whole.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;

/// The clusters' names, by label.
pub trait Index {
    /// Those with the label, and the value if one is given. An illegal key or value is an error.
    fn labelled(&self, key: &str, value: Option<&str>) -> Result<Vec<String>, String>;
    fn all(&self) -> Vec<String>;
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct LabelSelector {
    match_labels: BTreeMap<String, String>,
    match_expressions: Vec<Expression>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Expression {
    key: String,
    operator: String,
    values: Vec<String>,
}

/// Requirements that must all hold.
pub struct Selector<'a>(Vec<Requirement<'a>>);

struct Requirement<'a> {
    /// Where the user wrote it.
    field: String,
    key: &'a str,
    /// The label must have one of these; `None` stands for any value.
    values: Vec<Option<&'a str>>,
    negated: bool,
}

impl<'a> Selector<'a> {
    /// An entry of `clusterSelector`. As in TALM, a bare key matches only an empty value.
    pub fn short(at: usize, text: &'a str) -> Result<Self, String> {
        let field = format!("spec.clusterSelector[{at}]");
        let (key, value) = text.split_once('=').unwrap_or((text, ""));
        if value.contains('=') || key.ends_with('!') {
            return Err(format!(
                "{field}: {text:?} is not a selector: write key=value, or use spec.clusterLabelSelectors for more"
            ));
        }
        Ok(Selector(vec![Requirement::equal(field, key, value)]))
    }

    /// An entry of `clusterLabelSelectors`.
    pub fn full(at: usize, selector: &'a LabelSelector) -> Result<Self, String> {
        let field = format!("spec.clusterLabelSelectors[{at}]");
        let mut requirements = Vec::new();
        for (key, value) in &selector.match_labels {
            requirements.push(Requirement::equal(format!("{field}.matchLabels"), key, value));
        }
        for (at, expression) in selector.match_expressions.iter().enumerate() {
            requirements.push(Requirement::parse(format!("{field}.matchExpressions[{at}]"), expression)?);
        }
        Ok(Selector(requirements))
    }

    /// The clusters that match. The whole fleet is read only if no requirement asks for a label.
    pub fn matches(&self, index: &impl Index) -> Result<Vec<String>, String> {
        let mut required = self.0.iter().filter(|requirement| !requirement.negated);
        let mut names = match required.next() {
            Some(first) => first.holders(index)?,
            None => index.all(),
        };
        for requirement in required.chain(self.0.iter().filter(|requirement| requirement.negated)) {
            let mut holders = BTreeSet::new();
            holders.extend(requirement.holders(index)?);
            names.retain(|name| holders.contains(name) != requirement.negated);
        }
        Ok(names)
    }
}

impl<'a> Requirement<'a> {
    fn equal(field: String, key: &'a str, value: &'a str) -> Self {
        Requirement { field, key, values: vec![Some(value)], negated: false }
    }

    fn parse(field: String, Expression { key, operator, values }: &'a Expression) -> Result<Self, String> {
        let values = match (operator.as_str(), values.is_empty()) {
            ("In" | "NotIn", false) => values.iter().map(|value| Some(value.as_str())).collect(),
            ("Exists" | "DoesNotExist", true) => vec![None],
            ("In" | "NotIn", true) => {
                return Err(format!("{field}.values: {operator} has no values for {key:?}: give at least one"));
            }
            ("Exists" | "DoesNotExist", false) => {
                return Err(format!(
                    "{field}.values: {operator} takes no values: remove {values:?}, or use In or NotIn"
                ));
            }
            _ => {
                return Err(format!(
                    "{field}.operator: {operator:?} is not an operator: use In, NotIn, Exists or DoesNotExist"
                ));
            }
        };
        Ok(Requirement { field, key, values, negated: matches!(operator.as_str(), "NotIn" | "DoesNotExist") })
    }

    /// The clusters that have the label with one of the values.
    fn holders(&self, index: &impl Index) -> Result<Vec<String>, String> {
        let mut names = Vec::new();
        for value in &self.values {
            names.extend(index.labelled(self.key, *value).map_err(|error| format!("{}: {error}", self.field))?);
        }
        Ok(names)
    }
}
