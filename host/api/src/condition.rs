//! Status conditions.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Name, Time};

/// The longest message that the API server takes in a condition.
pub const MAX_MESSAGE: usize = 32_768;

/// One aspect of an object's state.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Condition {
    /// The aspect, in CamelCase.
    #[serde(rename = "type")]
    #[schemars(length(max = 316))]
    pub type_: Name,
    /// Whether it holds.
    pub status: Truth,
    /// Why, in CamelCase, for programs.
    #[schemars(length(min = 1, max = 1024))]
    pub reason: Name,
    /// Why, for people.
    #[schemars(length(max = MAX_MESSAGE))]
    pub message: String,
    /// When `status` last changed.
    pub last_transition_time: Time,
    /// The generation of the spec that this speaks of.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
}

/// Whether a condition holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[allow(missing_docs, reason = "documented variants would turn the schema's plain enum into a oneOf")]
pub enum Truth {
    True,
    False,
    #[default]
    Unknown,
}

impl From<bool> for Truth {
    fn from(holds: bool) -> Self {
        if holds { Truth::True } else { Truth::False }
    }
}

/// The condition of the given type.
pub fn find<'a>(conditions: &'a [Condition], type_: &str) -> Option<&'a Condition> {
    conditions.iter().find(|condition| condition.type_ == type_)
}

/// Sets the condition of a type, in its place or else last. Its time moves only if `status` changes.
pub fn set(conditions: &mut Vec<Condition>, type_: &str, status: Truth, reason: &str, message: String, now: Time) {
    let place = conditions.iter().position(|condition| condition.type_ == type_);
    let same = place.map(|place| &conditions[place]).filter(|old| old.status == status);
    let last_transition_time = same.map_or(now, |old| old.last_transition_time);
    let (type_, reason) = (type_.into(), reason.into());
    let new = Condition { type_, status, reason, message, last_transition_time, observed_generation: None };
    match place {
        Some(place) => conditions[place] = new,
        None => conditions.push(new),
    }
}
