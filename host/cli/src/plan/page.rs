//! A plan as one HTML page, with no script and nothing to fetch.

use chrono::{Datelike, NaiveDate, TimeDelta, Weekday};
use itertools::Itertools;
use maud::{Markup, html};
use tranche_api::Time;
use tranche_sim::{
    plan::{Night, Plan},
    text::count,
};

use super::words::{self, Breakdown, minute};
use crate::{report::page::document_with, show::printable, simulate::campaign::left_behind};

/// The most columns of a label's values, or of hubs.
const MOST_COLUMNS: usize = 24;
/// How many colours `page.css` has for rings.
const COLOURS: usize = 6;

pub fn render(plan: &Plan) -> String {
    let subject = format!("{}/{}", plan.namespace, plan.name);
    let assumed = plan.remarks.warnings.iter().chain(&plan.remarks.notes);
    let body = html! {
        p.kind { "Plan of a campaign" }
        h1 { (subject) }
        p.verdict { (printable(&words::subject(plan))) }
        (summary(plan))
        @if !plan.calendar.nights.is_empty() { (calendar(plan)) }
        @if !plan.rings.is_empty() { (rings(plan)) }
        @if let Some(label) = &plan.calendar.label { (breakdown(plan, label, |night| &night.by_label)) }
        (breakdown(plan, "hub", |night| &night.by_hub))
        @if !plan.stragglers.is_empty() {
            h2 { "Stragglers" }
            ul { @for group in &plan.stragglers { li { (printable(&left_behind(group, false))) } } }
        }
        h2 { "What the plan assumes" }
        ul { @for note in assumed { li { (printable(note)) } } }
    };
    document_with(&format!("Plan: {subject}"), include_str!("page.css"), body)
}

fn summary(plan: &Plan) -> Markup {
    let nights = &plan.calendar.nights;
    let upgrades: u32 = nights.iter().map(|night| night.upgrades).sum();
    let work = format!("after {} in {}", count(upgrades as usize, "upgrade"), count(nights.len(), "night"));
    let end = |time: Option<Time>| time.map_or("None".into(), minute);
    html! {
        dl.ends {
            div { dt { "Start" } dd { b { (minute(plan.start)) } } }
            div { dt { "Likely end" } dd { b { (end(plan.likely_end)) } p.caption { (work) } } }
            @if plan.likely_end.is_some() {
                div { dt { "Late end" } dd { b { (end(plan.late_end)) } p.caption { (printable(&words::late(plan))) } } }
            }
        }
        p.answer[plan.likely_end.is_none()] data-met="0" { (printable(&words::outcome(plan))) }
        @if let Some(by) = &plan.by {
            p.answer data-met=(u8::from(by.likely) + u8::from(by.late)) { (words::deadline(by, plan)) }
        }
    }
}

/// The moments that the calendar marks, each with its cell, its class and its words. A ring passes within a night, in
/// which the next may start.
fn marks(plan: &Plan) -> Vec<(NaiveDate, Time, &'static str, String)> {
    let passes = plan.rings.iter().filter_map(|ring| {
        let verb = if ring.approval { "is approved" } else { "passes" };
        let time = ring.passes_at.filter(|time| *time >= plan.start)?;
        Some((plan.calendar.night_of(time), time, "passes", format!("{} {verb}", ring.name)))
    });
    let ends = [
        (plan.likely_end, "likely", "Likely end"),
        (plan.late_end, "late", "Late end"),
        (plan.by.as_ref().map(|by| by.time), "due", "Due"),
    ];
    passes
        .chain(ends.into_iter().filter_map(|(time, class, text)| Some((time?.date_naive(), time?, class, text.into()))))
        .collect()
}

/// A row for each week in which something happens.
fn calendar(plan: &Plan) -> Markup {
    let (nights, marks) = (&plan.calendar.nights, marks(plan));
    let dates = nights.iter().map(|night| night.date).chain(marks.iter().map(|(date, ..)| *date));
    let mondays = dates.map(|date| date.week(Weekday::Mon).first_day()).sorted().dedup().collect_vec();
    let busiest = nights.iter().map(|night| night.upgrades).max().unwrap_or(1);
    let cell = |date: NaiveDate| {
        let night = nights.iter().find(|night| night.date == date);
        let has_month = date.day() == 1 || date.weekday() == Weekday::Mon;
        html! {
            div.day.idle[night.is_none()] {
                time datetime=(date.to_string()) {
                    span.weekday { (date.format("%a ").to_string()) }
                    (date.format(if has_month { "%-d %b" } else { "%-d" }).to_string())
                }
                @if let Some(night) = night { (work(plan, night, busiest)) }
                @for (_, time, class, text) in marks.iter().filter(|(cell, ..)| *cell == date) {
                    span.flag.(class) title=(minute(*time)) { (text) }
                }
            }
        }
    };
    html! {
        h2 { "Upgrades in each night" }
        p.caption { (words::legend(plan)) }
        ul.counts { @for (place, ring) in plan.rings.iter().enumerate() { li data-ring=(place % COLOURS) { (ring.name) } } }
        div.calendar {
            @for weekday in ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"] { div.heading { (weekday) } }
            @for (place, monday) in mondays.iter().enumerate() {
                @let skipped = place.checked_sub(1).map_or(0, |before| (*monday - mondays[before]).num_weeks() - 1);
                @if skipped > 0 { div.pause { (count(skipped as usize, "week")) " with no upgrade" } }
                @for day in 0..7 { (cell(*monday + TimeDelta::days(day))) }
            }
        }
    }
}

fn work(plan: &Plan, night: &Night, busiest: u32) -> Markup {
    let hops = plan.hops.iter().filter(|hop| night.by_hop.contains_key(*hop)).join(", ");
    let rings =
        plan.rings.iter().enumerate().filter_map(|(place, it)| Some((place, it, *night.by_ring.get(&it.name)?)));
    let rings = rings.collect_vec();
    html! {
        p.total title=(words::hours(night)) {
            b { (night.upgrades) }
            @if night.failed > 0 { " " span.failed { (night.failed) " fail" } }
        }
        div.bar {
            @for (place, _, upgrades) in &rings {
                span data-ring=(place % COLOURS) style=(format!("width:{:.1}%", 100.0 * f64::from(*upgrades) / f64::from(busiest))) {}
            }
        }
        p { (rings.iter().map(|(_, ring, upgrades)| format!("{} {upgrades}", ring.name)).join(", ")) }
        p.caption { "to " (printable(&hops)) }
        p.caption { (words::done(night, plan)) " done" }
    }
}

fn rings(plan: &Plan) -> Markup {
    html! {
        h2 { "Rings" }
        table {
            thead { tr { @for heading in words::RING_HEADINGS { th { (heading) } } } }
            tbody { @for ring in &plan.rings { tr { @for cell in words::ring_cells(ring) { td { (cell) } } } } }
        }
    }
}

/// A row for each night, in which a busier cell is darker.
fn breakdown(plan: &Plan, by: &str, of: Breakdown) -> Markup {
    let columns = words::columns(plan, of, MOST_COLUMNS);
    let Some(most) = columns.iter().flat_map(|(_, figures)| figures).max() else { return html! {} };
    html! {
        h2 { "Upgrades by " (by) }
        table.heat {
            thead { tr { th { "Night" } th { "Hours" } @for (heading, _) in &columns { th { (printable(heading)) } } } }
            tbody {
                @for (place, night) in plan.calendar.nights.iter().enumerate() {
                    tr {
                        td { (words::day(night.date)) }
                        td { (words::hours(night)) }
                        @for upgrades in columns.iter().map(|(_, figures)| figures[place]) {
                            td style=(format!("--share:{}%", u64::from(upgrades) * 100 / u64::from(*most))) {
                                @if upgrades > 0 { (upgrades) }
                            }
                        }
                    }
                }
            }
        }
    }
}
