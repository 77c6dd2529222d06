//! The maintenance-window plugin against a model that looks at the wall clock minute by minute.

use std::ops::Range;

use chrono::TimeDelta;
use proptest::{collection::vec, option, sample::subsequence};
use serde_json::json;
use tranche_api::Time;

use super::*;

const DAY: i64 = 24 * 60;
const DAYS: [&str; 7] = ["Mon", "tuesday", "WED", "Thursday", "fri", "Sat", "SUNDAY"];
/// How far the model looks ahead.
const HORIZON: i64 = 16 * DAY;

/// All times are in minutes since the start of 2026, which was a Thursday.
fn time(minute: i64) -> Time {
    "2026-01-01T00:00:00Z".parse::<Time>().unwrap() + TimeDelta::minutes(minute)
}

/// A zone with two offsets from UTC: one within a stretch of 2026, and the other outside it.
#[derive(Clone, Debug)]
struct Zone {
    name: &'static str,
    stretch: Range<i64>,
    within: i64,
    outside: i64,
}

const ZONES: [Zone; 4] = [
    // 29 March to 25 October.
    Zone { name: "Europe/Berlin", stretch: 87 * DAY + 60..297 * DAY + 60, within: 120, outside: 60 },
    // 8 March to 1 November.
    Zone { name: "america.new_york", stretch: 66 * DAY + 420..304 * DAY + 360, within: -240, outside: -300 },
    // 4 April to 3 October, and by half an hour.
    Zone { name: "Australia/Lord_Howe", stretch: 93 * DAY + 900..275 * DAY + 930, within: 630, outside: 660 },
    Zone { name: "Asia/Kathmandu", stretch: 50 * DAY..200 * DAY, within: 345, outside: 345 },
];

#[derive(Debug)]
struct Case {
    zone: Zone,
    now: i64,
    /// The weekdays from Monday, the start and the end.
    windows: Vec<(Option<Vec<usize>>, i64, i64)>,
    /// The first and last day.
    blackouts: Vec<(i64, i64)>,
    needs: i64,
}

/// Each is within days of a change of the clocks, and most windows begin or end in the night.
fn case() -> impl Strategy<Value = Case> {
    let minute = || prop_oneof![(0..9i64).prop_map(|half_hours| half_hours * 30), 0..DAY];
    let days = option::of(subsequence((0..7).collect::<Vec<usize>>(), 1..4));
    let window = (days, minute(), prop_oneof![5 => minute(), 1 => Just(DAY)]).prop_filter("empty", |(_, a, b)| a != b);
    let when = (select(ZONES.to_vec()), any::<bool>(), prop_oneof![-3 * DAY..DAY, -240..120i64]);
    (when, vec(window, 1..4), vec((-1..4i64, 0..3i64), 0..2), prop_oneof![1..400i64, Just(60)]).prop_map(
        |((zone, is_second, after), windows, blackouts, needs)| {
            let now = after + if is_second { zone.stretch.end } else { zone.stretch.start };
            let blackouts = blackouts.into_iter().map(|(first, more)| (now / DAY + first, now / DAY + first + more));
            Case { zone, now, windows, blackouts: blackouts.collect(), needs }
        },
    )
}

impl Case {
    fn is_open(&self, minute: i64) -> bool {
        let wall = minute + if self.zone.stretch.contains(&minute) { self.zone.within } else { self.zone.outside };
        let (day, clock) = (wall / DAY, wall % DAY);
        let covers = |(days, start, end): &(Option<Vec<usize>>, i64, i64)| {
            let begins_on = |day: i64| days.as_ref().is_none_or(|days| days.contains(&((day as usize + 3) % 7)));
            match start < end {
                true => begins_on(day) && (*start..*end).contains(&clock),
                false => (begins_on(day) && clock >= *start) || (begins_on(day - 1) && clock < *end),
            }
        };
        self.windows.iter().any(covers) && !self.blackouts.iter().any(|(first, last)| (*first..=*last).contains(&day))
    }

    /// The first minute from which it stays open for longer than the work takes.
    fn first_start(&self) -> Option<i64> {
        let mut open_for = 0;
        let is_over = |minute: &i64| {
            open_for = if self.is_open(*minute) { open_for + 1 } else { 0 };
            open_for > self.needs
        };
        (self.now..self.now + HORIZON).find(is_over).map(|minute| minute - self.needs)
    }

    fn settings(&self) -> Value {
        let clock = |minute: &i64| format!("{:02}:{:02}", minute / 60, minute % 60);
        let windows = self.windows.iter().map(|(days, start, end)| {
            let days = days.as_ref().map(|days| days.iter().map(|day| DAYS[*day]).collect::<Vec<_>>());
            json!({ "days": days, "start": clock(start), "end": clock(end) })
        });
        let date = |day: &i64| time(day * DAY).date_naive();
        let blackouts = self.blackouts.iter().map(|(first, last)| format!("{}..{}", date(first), date(last)));
        json!({
            "windows": Value::from_iter(windows), "blackouts": Value::from_iter(blackouts),
            "durationMinutes": self.needs, "defaultZone": self.zone.name,
        })
    }
}

#[test]
fn a_site_starts_exactly_when_its_wall_clock_leaves_it_the_time() {
    let blank = blank("maintenance-window", Question::Gate(Point::ClusterGate, subjects("a")));
    runner::check(200, case(), &["now", "later", "not soon"], |case| {
        let settings = serde_json::from_value(case.settings()).unwrap();
        let Ok(Answer::Gate(replies)) = answer(Call { settings, now: time(case.now), ..blank.clone() }) else {
            panic!("the call failed")
        };
        match (case.first_start(), &replies[0].verdict) {
            (Some(start), GateVerdict::Allow(_)) if start == case.now => "now",
            (Some(start), GateVerdict::Wait(why, Some(again)))
                if (time(case.now + 1)..=time(start)).contains(again) =>
            {
                assert!(why.contains(&time(start).format("opens at %F %R UTC").to_string()), "{why}");
                "later"
            }
            (None, GateVerdict::Wait(_, Some(again))) if *again > time(case.now) => "not soon",
            (start, verdict) => panic!("{verdict:?}, but the first start is at {:?}", start.map(time)),
        }
    });
}

#[test]
fn a_time_or_a_date_is_taken_exactly_if_it_is_one_and_else_is_named() {
    let blank = blank("maintenance-window", Question::Validate);
    let clock = prop_oneof![3 => "[0-2][0-9]:[0-6][0-9]", 1 => "[0-9+ é-]{0,3}[:.]{0,2}[0-9+ é-]{0,3}"];
    let date = prop_oneof![3 => "202[4-6]-[01][0-9]-[0-3][0-9]", 1 => "[0-9é]{3,5}[-/.][0-9é]{0,3}-[0-9é]{0,2}"];
    runner::check(150, (clock, date), &["sound", "faulty"], |(clock, date)| {
        let is_clock = (0..DAY).any(|minute| clock == format!("{:02}:{:02}", minute / 60, minute % 60));
        let parts: Vec<_> = date.split('-').map(|part| part.parse::<u32>().ok()).collect();
        let is_date = matches!(parts[..], [Some(year), Some(month), Some(day)]
            if date.find('-') == Some(4) && chrono::NaiveDate::from_ymd_opt(year as i32, month, day).is_some());

        let settings = json!({ "windows": [{ "start": clock, "end": "24:00" }], "blackouts": [date] });
        let call = Call { settings: serde_json::from_value(settings).unwrap(), ..blank.clone() };
        let Ok(Answer::Validate(problems)) = answer(call) else { panic!("the call failed") };
        for (field, text, is_sound) in [("windows[0]", &clock, is_clock), ("blackouts[0]", &date, is_date)] {
            let problem = problems.iter().find(|problem| problem.field.ends_with(field));
            assert_eq!(problem.map(|it| it.message.contains(text)), (!is_sound).then_some(true), "{problems:?}");
        }
        if problems.is_empty() { "sound" } else { "faulty" }
    });
}
