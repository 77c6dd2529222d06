//! Builds an object's values, up to a limit: in memory they take hundreds of times the room of their text.

use std::{cell::Cell, fmt};

use serde::{
    Deserialize, Deserializer,
    de::{DeserializeSeed, Error, MapAccess, SeqAccess, Visitor},
};
use serde_json::{Map, Value};

use super::limits::VALUES;

/// One object.
pub struct Tree(pub Value);

impl<'de> Deserialize<'de> for Tree {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Branch(&Cell::new(0)).deserialize(deserializer).map(Tree)
    }
}

/// Reads one value of an object that has so many already.
#[derive(Clone, Copy)]
pub struct Branch<'a>(pub &'a Cell<usize>);

impl<'de> DeserializeSeed<'de> for Branch<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        if self.0.replace(self.0.get() + 1) >= VALUES {
            return Err(Error::custom(format!("more values in one object than the limit of {VALUES}")));
        }
        deserializer.deserialize_any(self)
    }
}

macro_rules! scalars {
    ($($visit:ident $scalar:ty),*) => {
        $(fn $visit<E: Error>(self, scalar: $scalar) -> Result<Value, E> {
            Ok(scalar.into())
        })*
    };
}

impl<'de> Visitor<'de> for Branch<'_> {
    type Value = Value;

    scalars!(visit_bool bool, visit_i64 i64, visit_u64 u64, visit_str &str, visit_string String);

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a YAML value")
    }

    /// kubectl sends `60.0` as `60`.
    fn visit_f64<E: Error>(self, number: f64) -> Result<Value, E> {
        let whole = number as i64;
        Ok(if whole as f64 == number { whole.into() } else { number.into() })
    }

    fn visit_unit<E: Error>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut entries: A) -> Result<Value, A::Error> {
        std::iter::from_fn(|| entries.next_element_seed(self).transpose()).collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Value, A::Error> {
        let mut fields = Map::new();
        while let Some(key) = entries.next_key()? {
            fields.insert(key, entries.next_value_seed(self)?);
        }
        Ok(fields.into())
    }
}
