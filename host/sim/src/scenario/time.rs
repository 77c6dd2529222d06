//! Durations and ranges as scenarios write them.

use std::{ops::Range, str::FromStr};

use chrono::TimeDelta;
use serde::Deserialize;
use serde_json::Value;

use crate::{
    input::{InputError, Place},
    outside::Since,
};

/// The longest duration. It also catches `5M`, which means five months.
const MAX_DAYS: i64 = 30;

fn duration(text: &str) -> Result<TimeDelta, String> {
    let parsed = humantime::parse_duration(text.trim()).ok().filter(|duration| duration.subsec_nanos() == 0);
    let parsed =
        parsed.ok_or_else(|| format!("{text:?} is not a duration in whole seconds: write 90s, 5m or 1h30m"))?;
    let within = TimeDelta::from_std(parsed).ok().filter(|duration| *duration <= TimeDelta::days(MAX_DAYS));
    within.ok_or_else(|| format!("{text:?} is longer than the limit of {MAX_DAYS} days"))
}

/// The text of a scalar, so that a bare number is told which unit it lacks.
fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// The time since 0:00, such as `5m`.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "Value")]
pub struct Offset(pub TimeDelta);

impl TryFrom<Value> for Offset {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        duration(&text(&value)).map(Offset)
    }
}

/// When the entry at `place` begins, by its keys `at` and `after`.
pub(super) fn since(place: &Place, at: Option<Offset>, after: Option<Offset>) -> Result<Since, InputError> {
    match (at, after) {
        (None, None) => Ok(Since::Always),
        (Some(at), None) => Ok(Since::Zero(at.0)),
        (None, Some(after)) => Ok(Since::Enforced(after.0)),
        (Some(_), Some(_)) => Err(place.key("after").error("give either at or after")),
    }
}

/// A duration, `5m`, or a range of them, `25m-45m`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "Value")]
pub struct DurationRange(pub(crate) TimeDelta, pub(crate) TimeDelta);

impl FromStr for DurationRange {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (first, last) = text.split_once('-').filter(|(first, _)| !first.is_empty()).unwrap_or((text, text));
        let span = DurationRange(duration(first)?, duration(last)?);
        if span.0 <= span.1 { Ok(span) } else { Err(format!("{text:?} runs backwards: write {last}-{first}")) }
    }
}

impl TryFrom<Value> for DurationRange {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        text(&value).parse()
    }
}

/// When a site is offline: `5m-20m`, `5m-` for good, or `always`.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "Value")]
pub struct Outage(pub Range<TimeDelta>);

impl Outage {
    pub const ALWAYS: Outage = Outage(TimeDelta::zero()..TimeDelta::MAX);
}

impl FromStr for Outage {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.split_once('-') {
            Some((from, "")) => Ok(Outage(duration(from)?..TimeDelta::MAX)),
            Some(_) => text.parse().map(|DurationRange(from, until)| Outage(from..until)),
            None if text == "always" => Ok(Outage::ALWAYS),
            None => Err(format!("{text:?} does not say when: write 5m-20m, or 5m- for good, or always")),
        }
    }
}

impl TryFrom<Value> for Outage {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        text(&value).parse()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_span_is_one_duration_or_two_in_order() {
        let minutes = TimeDelta::minutes;
        assert_eq!("1h30m".parse(), Ok(DurationRange(minutes(90), minutes(90))));
        assert_eq!("25m - 45m".parse(), Ok(DurationRange(minutes(25), minutes(45))));
        assert_eq!("45m-25m".parse::<DurationRange>().unwrap_err(), r#""45m-25m" runs backwards: write 25m-45m"#);
        assert_eq!("5M".parse::<DurationRange>().unwrap_err(), r#""5M" is longer than the limit of 30 days"#);
        for (text, part) in [("25-45m", "25"), ("-5m", "-5m"), ("9:00", "9:00"), ("10ms", "10ms")] {
            let expected = format!("{part:?} is not a duration in whole seconds: write 90s, 5m or 1h30m");
            assert_eq!(text.parse::<DurationRange>(), Err(expected));
        }
    }

    #[test]
    fn an_outage_says_when_it_ends() {
        assert_eq!("0-90s".parse(), Ok(Outage(TimeDelta::zero()..TimeDelta::seconds(90))));
        assert_eq!("5m-".parse(), Ok(Outage(TimeDelta::minutes(5)..TimeDelta::MAX)));
        assert!("5m".parse::<Outage>().unwrap_err().contains("does not say when"));
    }
}
