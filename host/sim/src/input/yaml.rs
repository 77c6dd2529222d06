//! Parses YAML and JSON, within limits.

use std::{cell::Cell, fmt};

use serde::{
    Deserialize, Deserializer,
    de::{self, DeserializeOwned, MapAccess, SeqAccess, Visitor},
};
use serde_json::{Map, Value};
use serde_saphyr::{
    Error, NonFiniteFloatPolicy, Spanned, UserMessageFormatter, budget::BudgetBreach, granit_parser::ErrorKind,
};

use tranche_api::Name;

use super::{
    Fault, Source,
    limits::{ALIASES, DEPTH, EXPANSION, EXPANSION_MIB, OBJECTS},
    tree::{Branch, Tree},
};

/// Parses each document of a file that is not empty.
pub fn parse<T: DeserializeOwned>(source: &Source) -> Result<Vec<T>, Fault> {
    // The parser counts what aliases add together with what is written, which is at most two values a byte.
    let written = source.text.len();
    let options = serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_depth: DEPTH,
            max_aliases: ALIASES,
            max_anchors: ALIASES,
            max_merge_keys: ALIASES,
            enforce_alias_anchor_ratio: false,
            max_events: usize::MAX,
            max_nodes: 2 * written + EXPANSION,
            max_documents: OBJECTS,
            max_total_scalar_bytes: written + (EXPANSION_MIB << 20),
        },
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: EXPANSION },
        // A commit hash such as 12e4567 reads as a number too large to hold.
        non_finite_float_policy: NonFiniteFloatPolicy::AsString,
        with_snippet: false,
    };
    serde_saphyr::from_str_multiple_with_options(&source.text, options).map_err(|error| {
        let line = error.location().map(|location| format!(":{}", location.line())).unwrap_or_default();
        Fault::new(format!("{}{line}", source.name), explain(&error))
    })
}

fn explain(error: &Error) -> String {
    use BudgetBreach::*;
    let expansion = || format!("aliases expand past the limit of {EXPANSION} values or {EXPANSION_MIB} MiB");
    let too_deep = || format!("nested deeper than the limit of {DEPTH} levels");
    match error {
        Error::AliasError { error, .. } => explain(error),
        Error::Message { msg, .. } => msg.clone(),
        Error::AliasReplayLimitExceeded { .. } => expansion(),
        Error::Budget { breach: Depth { .. }, .. } => too_deep(),
        // The scanner reads ahead through brackets, and so meets a limit of its own first.
        Error::ExternalMessage { msg, .. } if *msg == ErrorKind::RecursionLimitExceeded.to_string() => too_deep(),
        Error::Budget { breach: Aliases { .. } | Anchors { .. } | MergeKeys { .. }, .. } => {
            format!("more aliases or anchors than the limit of {ALIASES}: split the file")
        }
        Error::Budget { breach: Documents { .. }, .. } => too_many(),
        Error::Budget {
            breach: Nodes { .. } | ScalarBytes { .. } | RecordedAnchorEvents { .. } | RecordedAnchorBytes { .. },
            ..
        } => expansion(),
        _ => format!("cannot be read as YAML or JSON: {}", error.render_with_formatter(&UserMessageFormatter)),
    }
}

fn too_many() -> String {
    format!("more objects than the limit of {OBJECTS}: split the file")
}

/// One document. The items of a list are kept as JSON text: as trees, a hub's dump would take gigabytes.
#[derive(Default)]
pub struct Document {
    /// The fields of a mapping, but for `items`.
    pub fields: Map<String, Value>,
    /// The entries of a sequence, or of a mapping's `items`.
    pub items: Option<Vec<String>>,
}

impl<'de> Deserialize<'de> for Document {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Document::default())
    }
}

/// Makes a visitor take any scalar, and give back its own starting value.
macro_rules! ignore_scalars {
    () => {
        ignore_scalars!(visit_bool bool, visit_i64 i64, visit_u64 u64, visit_f64 f64, visit_str &str);

        fn visit_unit<E: de::Error>(self) -> Result<Self, E> {
            Ok(self)
        }

        fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
            f.write_str("a YAML value")
        }
    };
    ($($visit:ident $scalar:ty),*) => {
        $(fn $visit<E: de::Error>(self, _: $scalar) -> Result<Self, E> {
            Ok(self)
        })*
    };
}

impl<'de> Visitor<'de> for Document {
    type Value = Self;

    ignore_scalars!();

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut entries: A) -> Result<Self, A::Error> {
        let items = self.items.insert(vec![]);
        while let Some(Tree(item)) = entries.next_element()? {
            if items.len() == OBJECTS {
                return Err(de::Error::custom(too_many()));
            }
            items.push(item.to_string());
        }
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut entries: A) -> Result<Self, A::Error> {
        let values = Cell::new(1);
        while let Some(key) = entries.next_key::<String>()? {
            if key == "items" {
                self.items = entries.next_value::<Document>()?.items;
            } else {
                self.fields.insert(key, entries.next_value_seed(Branch(&values))?);
            }
        }
        Ok(self)
    }
}

/// The line of each key and list entry under a value, sorted by key. An entry's key is its index.
#[derive(Default)]
pub struct Outline(Vec<(Name, u64, Outline)>);

impl Outline {
    /// The line of a field, or of the nearest one around it that is written.
    pub fn line<'a>(&self, mut path: impl Iterator<Item = &'a str>) -> Option<u64> {
        let step = path.next()?;
        let (_, line, inner) = &self.0[self.0.binary_search_by(|(key, ..)| key.as_str().cmp(step)).ok()?];
        inner.line(path).or(Some(*line))
    }

    fn sorted(mut self) -> Outline {
        self.0.sort_by(|(a, ..), (b, ..)| a.cmp(b));
        self.0.shrink_to_fit();
        self
    }
}

impl<'de> Deserialize<'de> for Outline {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Outline::default())
    }
}

impl<'de> Visitor<'de> for Outline {
    type Value = Self;

    ignore_scalars!();

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut entries: A) -> Result<Self, A::Error> {
        while let Some(entry) = entries.next_element::<Spanned<Outline>>()? {
            self.0.push((self.0.len().to_string().into(), entry.referenced.line(), entry.value));
        }
        Ok(self.sorted())
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut entries: A) -> Result<Self, A::Error> {
        while let Some((key, inner)) = entries.next_entry::<Spanned<String>, Outline>()? {
            self.0.push((key.value.into(), key.referenced.line(), inner));
        }
        Ok(self.sorted())
    }
}
