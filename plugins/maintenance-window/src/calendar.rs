//! When a site may be worked on. All times are in milliseconds, since 1970 unless they say otherwise.
//!
//! A moment is open if the site's wall clock then reads a time within a window, on a date that is not blacked out. That
//! one rule covers daylight saving: an hour that is skipped is never read, and one that is repeated is read twice.

use std::{
    iter,
    ops::{Range, RangeInclusive},
};

use jiff::{Timestamp, civil::Date, tz::TimeZone};

pub const MINUTE: i64 = 60_000;
pub const HOUR: i64 = 60 * MINUTE;
pub const DAY: i64 = 24 * HOUR;
const WEEK: i64 = 7 * DAY;

/// How far ahead an opening is looked for.
pub const HORIZON_DAYS: i64 = 400;

/// Windows and blackouts, on the wall clock of any zone.
pub struct Calendar {
    /// The open spans of each weekday from Monday, counted from its midnight, in order and apart.
    week: [Vec<Range<i64>>; 7],
    /// Days since 1970.
    blackouts: Vec<RangeInclusive<i64>>,
}

/// The days from 1970 to a date.
pub fn day_of(date: Date) -> i64 {
    date.duration_since(Date::constant(1970, 1, 1)).as_hours() / 24
}

pub fn timestamp(time: i64) -> Timestamp {
    Timestamp::from_millisecond(time).unwrap_or(Timestamp::MAX)
}

impl Calendar {
    /// The windows are counted from the start of Monday, and may run past the end of Sunday.
    pub fn new(windows: Vec<Range<i64>>, blackouts: Vec<RangeInclusive<i64>>) -> Calendar {
        let week = [0, 1, 2, 3, 4, 5, 6].map(|day| {
            let of_day = |window| [0, WEEK].map(|wrap| clip(shift(window, -day * DAY - wrap), &(0..DAY)));
            let mut spans: Vec<_> = windows.iter().flat_map(of_day).flatten().collect();
            spans.sort_unstable_by_key(|span| span.start);
            join(spans.into_iter()).collect()
        });
        Calendar { week, blackouts }
    }

    /// The longest that windows stay open in an ordinary week; `None` if they never close.
    pub fn longest(&self) -> Option<i64> {
        let two_weeks = (0..14).flat_map(|day| self.spans_of(day));
        join(two_weeks).map(|span| span.end - span.start).max().filter(|longest| *longest < WEEK)
    }

    /// The open spans in a zone from now on, in order. Those that adjoin are one.
    pub fn openings(&self, zone: &TimeZone, now: i64) -> impl Iterator<Item = Range<i64>> {
        let horizon = now + HORIZON_DAYS * DAY;
        let mut changes = zone.following(timestamp(now)).map(|change| change.timestamp().as_millisecond());
        let stretches = iter::successors(Some(now..now), move |before| {
            (before.end < horizon).then(|| before.end..changes.next().unwrap_or(horizon).min(horizon))
        });
        // Between two changes of the clocks, the wall clock is a fixed way from UTC.
        join(stretches.flat_map(move |stretch| {
            let offset = i64::from(zone.to_offset(timestamp(stretch.start)).seconds()) * 1000;
            let days = (stretch.start + offset).div_euclid(DAY)..=(stretch.end + offset).div_euclid(DAY);
            days.filter(|day| !self.blackouts.iter().any(|blackout| blackout.contains(day)))
                .flat_map(|day| self.spans_of(day))
                .filter_map(move |span| clip(shift(&span, -offset), &stretch))
        }))
    }

    /// The windows of a day, on the wall clock. Day 0 was a Thursday.
    fn spans_of(&self, day: i64) -> impl Iterator<Item = Range<i64>> {
        self.week[(day + 3).rem_euclid(7) as usize].iter().map(move |span| shift(span, day * DAY))
    }
}

fn shift(span: &Range<i64>, by: i64) -> Range<i64> {
    span.start + by..span.end + by
}

fn clip(span: Range<i64>, to: &Range<i64>) -> Option<Range<i64>> {
    Some(span.start.max(to.start)..span.end.min(to.end)).filter(|span| !span.is_empty())
}

/// Makes one of spans that touch or overlap. They come in the order of their starts.
fn join(spans: impl Iterator<Item = Range<i64>>) -> impl Iterator<Item = Range<i64>> {
    let mut spans = spans.peekable();
    iter::from_fn(move || {
        let mut joined = spans.next()?;
        while let Some(next) = spans.next_if(|next| next.start <= joined.end) {
            joined.end = joined.end.max(next.end);
        }
        Some(joined)
    })
}
