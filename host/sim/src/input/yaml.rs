//! Parses YAML and JSON, within limits.

use std::{borrow::Cow, cell::Cell, fmt};

use serde::{
    Deserialize, Deserializer,
    de::{self, DeserializeOwned, IgnoredAny, MapAccess, SeqAccess, Visitor},
};
use serde_json::{Map, Value};
use serde_saphyr::{
    DuplicateKeyPolicy, Error, Spanned, UserMessageFormatter, budget::BudgetBreach, granit_parser::ErrorKind,
};
use tranche_api::Name;

use super::{
    InputError, Source,
    limits::{ALIASES, DEPTH, EXPANSION, EXPANSION_MIB, OBJECTS},
    tree::{Branch, Tree},
};

/// Why a file gives no documents.
pub struct Unreadable {
    pub fault: InputError,
    /// If so, it may well be sound.
    pub is_past_limit: bool,
}

/// Parses each document of a file that is not empty. A key may not be written twice.
pub fn parse<T: DeserializeOwned>(source: &Source) -> Result<Vec<T>, InputError> {
    parse_with(source, DuplicateKeyPolicy::Error).map_err(|error| unreadable(source, &error).fault)
}

/// The same as kubectl does it, for which the last value of a key counts. The first such key gets a warning.
pub fn parse_manifests<T: DeserializeOwned>(source: &Source) -> Result<(Vec<T>, Option<InputError>), Unreadable> {
    let parsed = match parse_with(source, DuplicateKeyPolicy::Error) {
        Err(ref error @ Error::DuplicateMappingKey { ref key, .. }) => {
            let message = format!("{} is written twice, and the last counts", key.as_deref().unwrap_or("a key"));
            let warning = InputError::new(line_of(source, error), message);
            parse_with(source, DuplicateKeyPolicy::PassThrough).map(|documents| (documents, Some(warning)))
        }
        parsed => parsed.map(|documents| (documents, None)),
    };
    parsed.map_err(|error| unreadable(source, &error))
}

fn parse_with<T: DeserializeOwned>(source: &Source, duplicate_keys: DuplicateKeyPolicy) -> Result<Vec<T>, Error> {
    let text = as_one_stream(&source.text);
    // The parser counts what aliases add together with what is written, which is at most two values a byte.
    let written = text.len();
    let mut options = tranche_api::yaml::options();
    options.duplicate_keys = duplicate_keys;
    options.budget = serde_saphyr::budget! {
        max_depth: DEPTH,
        max_aliases: ALIASES,
        max_anchors: ALIASES,
        max_merge_keys: ALIASES,
        enforce_alias_anchor_ratio: false,
        max_events: usize::MAX,
        max_nodes: 2 * written + EXPANSION,
        max_documents: OBJECTS,
        max_total_scalar_bytes: written + (EXPANSION_MIB << 20),
    };
    options.alias_limits = serde_saphyr::alias_limits! { max_total_replayed_events: EXPANSION };
    serde_saphyr::from_str_multiple_with_options(&text, options)
}

/// kubectl also takes JSON objects in a row, as `jq` prints them, and joined files that each have a byte-order mark.
/// This makes YAML of both, and keeps the numbers of their lines.
fn as_one_stream(text: &str) -> Cow<'_, str> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    let mut ends = vec![];
    while let Some(Ok(_)) = values.next() {
        ends.push(values.byte_offset());
    }
    if ends.len() < 2 || !text.trim_start().starts_with('{') {
        return if text.contains("\n\u{feff}") { text.replace("\n\u{feff}", "\n").into() } else { text.into() };
    }
    let mut stream = text[..ends[0]].to_owned();
    for (start, end) in ends.iter().zip(ends[1..ends.len() - 1].iter().chain([&text.len()])) {
        let object = text[*start..*end].trim_start();
        let line_breaks = text[*start..*end - object.len()].matches('\n').count().max(1);
        stream.extend([&"\n".repeat(line_breaks), "--- ", object]);
    }
    stream.into()
}

fn line_of(source: &Source, error: &Error) -> String {
    let line = error.location().map(|location| format!(":{}", location.line())).unwrap_or_default();
    format!("{}{line}", source.name)
}

fn unreadable(source: &Source, error: &Error) -> Unreadable {
    let mut cause = error;
    while let Error::AliasError { error, .. } = cause {
        cause = error;
    }
    let limit = limit_passed(cause);
    let is_past_limit = limit.is_some();
    let syntax = || {
        let cause = cause.render_with_formatter(&UserMessageFormatter);
        // Text that is copied from a web page has these, and they cannot be seen.
        let line = source.text.lines().position(|line| line.starts_with('\u{a0}') || line.contains(":\u{a0}"));
        let hint = line.map(|index| format!("; line {} has a no-break space: type a plain one", index + 1));
        format!("cannot be read as YAML or JSON: {cause}{}", hint.unwrap_or_default())
    };
    Unreadable { fault: InputError::new(line_of(source, error), limit.unwrap_or_else(syntax)), is_past_limit }
}

fn limit_passed(error: &Error) -> Option<String> {
    use BudgetBreach::*;
    let expansion = || format!("aliases expand past the limit of {EXPANSION} values or {EXPANSION_MIB} MiB");
    let too_deep = || format!("nested deeper than the limit of {DEPTH} levels");
    Some(match error {
        // Our own visitors raise these, and for nothing else.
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
        _ => return None,
    })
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
        // Of a key that is written twice, the last counts.
        let up_to_step = &self.0[..self.0.partition_point(|(key, ..)| key.as_str() <= step)];
        let (_, line, inner) = up_to_step.last().filter(|(key, ..)| key == step)?;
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
