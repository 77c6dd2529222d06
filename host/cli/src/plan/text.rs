//! A plan as text for a terminal.

use itertools::Itertools;
use tranche_sim::{
    plan::{Night, Plan, Upgrades},
    text::count,
};

use super::words::{self, Breakdown, minute};
use crate::{
    show::{BAD, BOLD, DIM, GOOD, PLAIN, WARNING, headed_table, paint, printable, table},
    simulate::campaign::left_behind,
};

/// The most columns of a label's values, or of hubs, without `--verbose`.
const MOST_COLUMNS: usize = 10;

pub fn render(plan: &Plan, verbose: bool) -> String {
    let title = format!("campaign {}/{}: {}", plan.namespace, plan.name, words::subject(plan));
    let mut parts = vec![paint(BOLD, &title)];
    if !plan.rings.is_empty() {
        let headings = words::RING_HEADINGS.map(str::to_uppercase);
        let rows = plan.rings.iter().map(|ring| words::ring_cells(ring).map(|cell| (cell, PLAIN)).to_vec());
        parts.push(headed_table(&headings.each_ref().map(String::as_str), rows));
    }
    if !plan.calendar.nights.is_empty() {
        let most = if verbose { usize::MAX } else { MOST_COLUMNS };
        parts.push(nights(plan));
        parts.extend(plan.calendar.label.as_ref().and_then(|label| breakdown(plan, label, |it| &it.by_label, most)));
        parts.extend(breakdown(plan, "hub", |night| &night.by_hub, most));
        parts.push(paint(DIM, &words::legend(plan)));
    }
    parts.push(ending(plan, verbose));
    parts.join("\n\n")
}

fn nights(plan: &Plan) -> String {
    let row = |night: &Night| {
        let rings =
            plan.rings.iter().filter_map(|ring| Some(format!("{} {}", ring.name, night.by_ring.get(&ring.name)?)));
        let hops = |all: &Upgrades| plan.hops.iter().filter(|hop| all.contains_key(*hop)).join(", ");
        vec![
            (words::day(night.date), PLAIN),
            (words::hours(night), PLAIN),
            (night.upgrades.to_string(), PLAIN),
            (figure(night.failed), WARNING),
            (words::done(night, plan), PLAIN),
            (hops(&night.by_hop), PLAIN),
            (rings.format(", ").to_string(), PLAIN),
        ]
    };
    headed_table(&["NIGHT", "HOURS", "UPGRADES", "FAILED", "DONE", "TO", "RINGS"], plan.calendar.nights.iter().map(row))
}

fn breakdown(plan: &Plan, by: &str, of: Breakdown, most: usize) -> Option<String> {
    let columns = Some(words::columns(plan, of, most)).filter(|columns| !columns.is_empty())?;
    let headings = [format!("BY {by}")].into_iter().chain(columns.iter().map(|(heading, _)| heading.clone()));
    let rows = plan.calendar.nights.iter().enumerate().map(|(place, night)| {
        let figures = columns.iter().map(|(_, figures)| figure(figures[place]));
        [words::day(night.date)].into_iter().chain(figures).map(|cell| (cell, PLAIN)).collect()
    });
    Some(table(&[headings.map(|cell| (cell, BOLD)).collect()].into_iter().chain(rows).collect_vec()))
}

fn figure(number: u32) -> String {
    if number == 0 { "-".into() } else { number.to_string() }
}

fn ending(plan: &Plan, verbose: bool) -> String {
    let mut lines = vec![];
    if let Some(end) = plan.likely_end {
        let nights = count(plan.calendar.nights.len(), "night");
        lines.push(format!("{}  {}, after {nights} of work", paint(BOLD, "Likely end"), minute(end)));
        let late = plan.late_end.map_or("none".into(), minute);
        lines.push(format!("{}    {late}, {}", paint(BOLD, "Late end"), printable(&words::late(plan))));
    }
    lines.push(paint(if plan.likely_end.is_some() { PLAIN } else { BAD }, &words::outcome(plan)));
    lines.extend(plan.stragglers.iter().map(|group| format!("  {}", printable(&left_behind(group, verbose)))));
    if let Some(by) = &plan.by {
        let style = [BAD, WARNING, GOOD][usize::from(by.likely) + usize::from(by.late)];
        lines.push(paint(style.bold(), &words::deadline(by, plan)));
    }
    lines.join("\n")
}
