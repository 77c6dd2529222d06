//! Label selectors as kubectl takes them.

use kube::core::{Expression, Selector};
use tranche_api::labels;

/// Reads `a=b,c!=d,e,!f,g in (h,i),j notin (k)`.
pub(super) fn parse(text: &str) -> Result<Selector, String> {
    let mut is_in_set = false;
    let terms = text.split(|c| {
        is_in_set = (is_in_set || c == '(') && c != ')';
        c == ',' && !is_in_set
    });
    let terms = terms.filter(|_| !text.trim().is_empty());
    terms.map(term).collect::<Result<_, _>>().map_err(|why| format!("the label selector {text:?} is invalid: {why}"))
}

fn term(text: &str) -> Result<Expression, String> {
    let key = |text: &str| labels::check_key(text.trim()).map(|()| text.trim().to_owned()).map_err(|e| e.to_string());
    let value = |text: &str| labels::check_value(text.trim()).map(|()| text.trim().into()).map_err(|e| e.to_string());
    if let Some((head, values)) = text.trim().strip_suffix(')').and_then(|text| text.split_once('(')) {
        let values = values.split(',').map(value).collect::<Result<_, _>>()?;
        return match head.split_whitespace().collect::<Vec<_>>()[..] {
            [name, "in"] => Ok(Expression::In(key(name)?, values)),
            [name, "notin"] => Ok(Expression::NotIn(key(name)?, values)),
            _ => Err("a set must follow a key and \"in\" or \"notin\"".into()),
        };
    }
    Ok(match (text.split_once("!="), text.split_once("==").or(text.split_once('=')), text.trim().strip_prefix('!')) {
        (Some((name, other)), ..) => Expression::NotEqual(key(name)?, value(other)?),
        (_, Some((name, wanted)), _) => Expression::Equal(key(name)?, value(wanted)?),
        (.., Some(name)) => Expression::DoesNotExist(key(name)?),
        _ => Expression::Exists(key(text)?),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_operator_is_read_and_a_malformed_term_is_refused() {
        let parsed = parse("a=b, c == d,e!=f,g, !h,i in (j, k),l notin(m)").unwrap();
        assert_eq!(parsed.to_string(), "a=b,c=d,e!=f,g,!h,i in (j,k),l notin (m)");
        assert!(parse(" ").unwrap().selects_all());
        for text in ["a=b,", "a in (b", "a within (b)", "a=b c", "=b"] {
            assert!(parse(text).unwrap_err().starts_with(&format!("the label selector {text:?} is invalid: ")));
        }
    }
}
