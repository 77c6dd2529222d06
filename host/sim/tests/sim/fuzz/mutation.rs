//! Small changes to real examples, as values and as text.

use super::*;

/// Texts that mean something somewhere in the input, each at or past an edge.
const WORDS: &str = "| |a|b|c|p|q|nobody|A b|é😀|\u{1b}[2J|a=b=c|0|-1|0-99999999999999999999|2-0|1+1,,|9223372036854775807+1|\
    0s|30d|5m-|9m-1m|always|never|100%|-5%|NaN%|{{|}}|{{hub x hub}}|True|False|Unknown|Sliding|Abort|In|Exists|Policy|\
    Plugin|ManagedCluster|ConfigMap|Scenario|List|v1|Closing|Applied|Starting|Idle|complete|timedout|removed|InProgress|\
    Completed|NotStarted|Active|Succeeded|Progressing|Validated|Ready|Waiting|NeverStarted|Prep|Rollback";
/// Times that an API server takes.
const TIMES: [&str; 4] =
    ["0001-01-01T00:00:00Z", "1970-01-01T00:00:00Z", "2026-01-01T00:30:00+14:00", "9999-12-31T23:59:59Z"];
const NUMBERS: [i64; 9] = [0, 1, 2, 3, 7, -1, u32::MAX as i64, i64::MAX, i64::MIN];
const TOKENS: &str =
    "\n|\n---\n|\n- |  |\t|: |? |[|]|{|}|,|\"|'|#|&a |*a|<<: |!!binary |!x |>|%|\\|\0|\u{feff}|é|~|1e999|0x|{{|}}";

/// A change to one value within a tree.
#[derive(Clone, Debug)]
pub struct Mutation {
    at: Index,
    how: MutationKind,
    pick: Index,
}

#[derive(Clone, Copy, Debug)]
enum MutationKind {
    /// Another value of its type, which gets past the schema.
    Vary,
    /// Another of the tree's values of its type.
    Borrow,
    Remove,
    Retype,
}

pub fn mutations() -> impl Strategy<Value = Vec<Mutation>> {
    let how = prop_oneof![6 => Just(MutationKind::Vary), 3 => Just(MutationKind::Borrow), 3 => Just(MutationKind::Remove), 1 => Just(MutationKind::Retype)];
    vec((any::<Index>(), how, any::<Index>()).prop_map(|(at, how, pick)| Mutation { at, how, pick }), 1..4)
}

fn pointers(value: &Value, path: String, all: &mut Vec<String>) {
    let fields =
        value.as_object().into_iter().flatten().map(|(key, it)| (key.replace('~', "~0").replace('/', "~1"), it));
    let entries = value.as_array().into_iter().flatten().enumerate().map(|(index, it)| (index.to_string(), it));
    for (step, inner) in fields.chain(entries) {
        all.push(format!("{path}/{step}"));
        pointers(inner, format!("{path}/{step}"), all);
    }
}

pub fn mutated(mut tree: Value, mutations: &[Mutation]) -> Value {
    for Mutation { at, how, pick } in mutations {
        let mut all = vec![];
        pointers(&tree, String::new(), &mut all);
        if all.is_empty() {
            break;
        }
        let (path, value) = (at.get(&all), |path: &String| tree.pointer(path).unwrap());
        let old = value(path);
        let choices = match (how, old) {
            (MutationKind::Remove, _) => vec![],
            (MutationKind::Retype, _) => {
                vec![json!(null), json!(0.5), json!(u64::MAX), json!("a"), json!([[]]), json!({})]
            }
            (MutationKind::Borrow, _) | (_, Value::Object(_) | Value::Null) => {
                let is_alike = |other: &&Value| std::mem::discriminant(*other) == std::mem::discriminant(old);
                all.iter().map(value).filter(is_alike).cloned().collect()
            }
            (_, Value::Bool(holds)) => vec![json!(!holds)],
            (_, Value::Number(_)) => NUMBERS.map(Value::from).into(),
            (_, Value::String(text)) if text.parse::<tranche_api::Time>().is_ok() => TIMES.map(Value::from).into(),
            (_, Value::String(text)) => WORDS.split('|').map(Value::from).chain([json!(text.repeat(70))]).collect(),
            (_, Value::Array(list)) => {
                vec![json!([]), json!([&list[..], list].concat()), list.iter().rev().cloned().collect()]
            }
        };
        let change = match choices.is_empty() {
            true => json!([{ "op": "remove", "path": path }]),
            false => json!([{ "op": "replace", "path": path, "value": pick.get(&choices) }]),
        };
        json_patch::patch(&mut tree, &serde_json::from_value::<json_patch::Patch>(change).unwrap()).unwrap();
    }
    tree
}

/// Where, how many characters go, and what comes in their place.
pub type Typo = (Index, usize, &'static str);

pub fn typos() -> impl Strategy<Value = Vec<Typo>> {
    vec((any::<Index>(), select(vec![0, 0, 1, 5, 5000]), select(TOKENS.split('|').collect_vec())), 1..4)
}

pub fn mistyped(text: &str, typos: &[Typo]) -> String {
    typos.iter().fold(text.to_owned(), |mut text, (at, gone, token)| {
        let from = text.floor_char_boundary(at.index(text.len() + 1));
        text.replace_range(from..text.floor_char_boundary(from + gone), token);
        text
    })
}
