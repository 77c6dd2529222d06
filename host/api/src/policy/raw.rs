//! Parses `object-templates-raw`, within limits that keep a few lines of aliases from holding up the controller.

use std::{cell::Cell, rc::Rc};

use serde_json::Value;
use serde_saphyr::Error;

/// Stands in for a template expression. Its capitals keep it from being anyone's name.
const UNRENDERED: &str = "UNRENDERED";

const MAX_DEPTH: usize = 64;
const MAX_VALUES: usize = 250_000;
const MAX_MIB: usize = 8;

/// Reads the texts of one policy. They share the limits, since a policy can have thousands of templates.
#[derive(Default)]
pub struct Reader(Rc<Cell<Spent>>);

#[derive(Clone, Copy, Default)]
struct Spent {
    values: usize,
    bytes: usize,
}

impl Reader {
    /// Templated text need not be YAML until it is rendered, so what cannot be read is no fault.
    pub fn read_templated(&self, text: &str) -> Vec<Value> {
        self.read(&without_templates(text)).unwrap_or_default()
    }

    pub fn read(&self, text: &str) -> Result<Vec<Value>, String> {
        let spent = Rc::clone(&self.0);
        let Spent { values, bytes } = spent.get();
        let mut options = crate::yaml::options();
        options.budget = serde_saphyr::budget! {
            max_depth: MAX_DEPTH,
            max_nodes: MAX_VALUES.saturating_sub(values),
            max_total_scalar_bytes: (MAX_MIB << 20).saturating_sub(bytes),
            // Each of these is a value too, and so is counted above.
            max_aliases: MAX_VALUES,
            max_anchors: MAX_VALUES,
            max_merge_keys: MAX_VALUES,
            enforce_alias_anchor_ratio: false,
        };
        // The report comes after a fault too.
        let options = options.with_budget_report(move |report| {
            spent.set(Spent { values: values + report.nodes, bytes: bytes + report.total_scalar_bytes });
        });
        let documents: Vec<Vec<Value>> =
            serde_saphyr::from_str_multiple_with_options(text, options).map_err(explain)?;
        // A spoke reads only the first.
        Ok(documents.into_iter().next().unwrap_or_default())
    }
}

/// Whether a text holds a template expression, or held one when it was read.
pub fn is_templated(text: &str) -> bool {
    text.contains("{{") || text.contains(UNRENDERED)
}

fn explain(error: Error) -> String {
    match error {
        Error::AliasError { error, .. } => explain(*error),
        Error::Budget { .. } => format!(
            "takes the policy's object-templates-raw past the limits of {MAX_DEPTH} levels, {MAX_VALUES} keys and \
             values, or {MAX_MIB} MiB with its aliases written out"
        ),
        _ => format!("has object-templates-raw that is not a YAML list: {error}"),
    }
}

/// Drops the lines that hold only template expressions, and puts a word in place of the other expressions.
fn without_templates(raw: &str) -> String {
    let mut pieces = raw.split("{{");
    let mut text = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        text.extend([UNRENDERED, piece.split_once("}}").map_or("", |(_, after)| after)]);
    }
    let is_content = |line: &&str| !line.replace(UNRENDERED, "").trim().is_empty();
    text.lines().filter(is_content).collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn text_reads_as_it_does_on_a_spoke() {
        let comments = "  # a remark\n".repeat(200);
        let merges = format!("- a: &a {{mode: 420}}\n  b: [{}]\n", "{<<: *a},".repeat(10_001));
        assert_eq!(
            Reader::default().read(&merges).map(|entries| entries[0]["b"][10_000]["mode"].clone()),
            Ok(json!(420))
        );
        for text in [
            format!("-\n{comments}  a:\n{comments}    - mode: 420\n"),
            "---\n- a: [{mode: 420}]\n---\n".into(),
            "- a: [{mode: 420}]\n---\n- b: c\n".into(),
            "- a: [{mode: 0644}]".into(),
            "- a: [{mode: 1, mode: 420}]".into(),
        ] {
            assert_eq!(Reader::default().read(&text), Ok(vec![json!({ "a": [{ "mode": 420 }] })]), "{text}");
        }
        for nothing in ["", "null", &comments] {
            assert_eq!(Reader::default().read(nothing), Ok(vec![]));
        }
    }
}
