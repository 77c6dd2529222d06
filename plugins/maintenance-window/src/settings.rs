//! What an administrator can choose, and what is wrong with it.

use std::ops::{Range, RangeInclusive};

use jiff::civil::Date;
use serde::Deserialize;
use tranche_sdk::Problem;

use crate::calendar::{Calendar, DAY, HOUR, MINUTE, day_of};

/// The JSON Schema of [`Settings`].
pub const SCHEMA: &str = include_str!("settings.json");

const DAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Settings {
    windows: Vec<Window>,
    #[serde(default)]
    blackouts: Vec<String>,
    pub duration_minutes: Option<i64>,
    #[serde(default = "zone_key")]
    pub zone_key: String,
    pub default_zone: Option<String>,
}

fn zone_key() -> String {
    "tranche.dev/time-zone".into()
}

#[derive(Deserialize)]
struct Window {
    days: Option<Vec<String>>,
    start: String,
    end: String,
}

pub fn problem(setting: &str, message: String) -> Problem {
    Problem { field: format!("maintenance-window settings.{setting}"), message }
}

impl Settings {
    /// The calendar, or every fault in the windows and blackouts.
    pub fn calendar(&self) -> Result<Calendar, Vec<Problem>> {
        let (mut windows, mut blackouts, mut problems) = (vec![], vec![], vec![]);
        for (index, window) in self.windows.iter().enumerate() {
            match window.in_the_week() {
                Ok(spans) => windows.extend(spans),
                Err(message) => problems.push(problem(&format!("windows[{index}]"), message)),
            }
        }
        for (index, text) in self.blackouts.iter().enumerate() {
            match blackout(text) {
                Ok(days) => blackouts.push(days),
                Err(message) => problems.push(problem(&format!("blackouts[{index}]"), message)),
            }
        }
        if problems.is_empty() { Ok(Calendar::new(windows, blackouts)) } else { Err(problems) }
    }
}

impl Window {
    /// Its spans, counted from the start of Monday. One that ends before it starts runs into the next day.
    fn in_the_week(&self) -> Result<Vec<Range<i64>>, String> {
        let (start, end) = (time_of_day(&self.start)?, time_of_day(&self.end)?);
        if start == end || start == DAY {
            let Window { start, end, .. } = self;
            return Err(format!("{start} to {end} is no window: for a whole day, give 00:00 to 24:00"));
        }
        let end = if end < start { end + DAY } else { end };
        let days: Vec<i64> = match &self.days {
            Some(names) => names.iter().map(|name| weekday(name)).collect::<Result<_, _>>()?,
            None => (0..7).collect(),
        };
        Ok(days.into_iter().map(|day| day * DAY + start..day * DAY + end).collect())
    }
}

fn time_of_day(text: &str) -> Result<i64, String> {
    let number = |digits: &str| match digits.as_bytes() {
        &[tens @ b'0'..=b'5', ones @ b'0'..=b'9'] => Some(i64::from((tens - b'0') * 10 + (ones - b'0'))),
        _ => None,
    };
    (text.split_once(':').and_then(|(hour, minute)| Some(number(hour)? * HOUR + number(minute)? * MINUTE)))
        .filter(|time| *time <= DAY)
        .ok_or_else(|| format!("{text:?} is no time of day: give 00:00 to 24:00, such as 02:30"))
}

fn weekday(name: &str) -> Result<i64, String> {
    let is_it = |day: &str| [day, &day[..3]].iter().any(|spelling| spelling.eq_ignore_ascii_case(name));
    let found = (0..).zip(DAYS).find(|(_, day)| is_it(day));
    found.map(|(index, _)| index).ok_or_else(|| format!("{name:?} is no day of the week: give one such as Mon"))
}

fn blackout(text: &str) -> Result<RangeInclusive<i64>, String> {
    let day = |date: &str| {
        let (year, rest) = date.split_once('-').filter(|(year, _)| year.len() == 4)?;
        let (month, day) = rest.split_once('-')?;
        Date::new(year.parse().ok()?, month.parse().ok()?, day.parse().ok()?).ok().map(day_of)
    };
    let (first, last) = text.split_once("..").unwrap_or((text, text));
    match day(first).zip(day(last)) {
        Some((first, last)) if first <= last => Ok(first..=last),
        Some(_) => Err(format!("{text:?} ends before it begins: swap the dates")),
        None => Err(format!("{text:?} is no date: give one such as 2026-12-24, or 2026-12-24..2027-01-02")),
    }
}
