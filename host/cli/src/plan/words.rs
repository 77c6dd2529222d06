//! What a plan says in a terminal and on a page alike.

use chrono::NaiveDate;
use itertools::Itertools;
use tranche_api::{Name, Time};
use tranche_sim::{
    plan::{Deadline, End, Night, Plan, RingPlan, Upgrades},
    text::count,
};

/// `Mon 2026-03-02`.
pub fn day(date: NaiveDate) -> String {
    date.format("%a %Y-%m-%d").to_string()
}

/// `Mon 2026-03-02 22:00`.
pub fn minute(time: Time) -> String {
    time.format("%a %Y-%m-%d %H:%M").to_string()
}

/// `21:00-03:10`.
pub fn hours(night: &Night) -> String {
    format!("{}-{}", night.first_start.format("%H:%M"), night.last_end.format("%H:%M"))
}

/// The share of the sites that are done after a night. It is 100% only if all are.
pub fn done(night: &Night, plan: &Plan) -> String {
    format!("{}%", u64::from(night.done) * 100 / u64::from(plan.calendar.sites.max(1)))
}

/// The fleet and its way.
pub fn subject(plan: &Plan) -> String {
    format!("{} to {}", count(plan.calendar.sites as usize, "site"), plan.hops.iter().join(", then "))
}

/// The heading and the cells of the table of rings.
pub const RING_HEADINGS: [&str; 6] = ["Ring", "Sites", "At once", "Opens", "Soaks from", "Passes"];

pub fn ring_cells(ring: &RingPlan) -> [String; 6] {
    let time = |time: Option<Time>| time.map(minute).unwrap_or_default();
    let approval = if ring.approval && ring.passes_at.is_some() { ", if approved" } else { "" };
    let at_once = ring.max_concurrency.map(|most| most.to_string()).unwrap_or_default();
    let (name, sites) = (ring.name.to_string(), ring.sites.to_string());
    [name, sites, at_once, time(ring.opens_at), time(ring.soaks_from), time(ring.passes_at) + approval]
}

/// Which of a night's breakdowns is meant.
pub type Breakdown = fn(&Night) -> &Upgrades;

/// The columns of a breakdown, each with its heading and its figure for each night. Past `most`, the smallest share one.
pub fn columns(plan: &Plan, of: Breakdown, most: usize) -> Vec<(String, Vec<u32>)> {
    let nights = &plan.calendar.nights;
    let figures =
        |names: &[&Name]| nights.iter().map(|it| names.iter().filter_map(|name| of(it).get(*name)).sum()).collect();
    let totals = nights.iter().flat_map(of).map(|(name, count)| (name, *count)).into_grouping_map().sum();
    let mut names = totals.keys().copied().sorted_by_key(|name| (std::cmp::Reverse(totals[name]), *name)).collect_vec();
    let others = if names.len() > most { names.split_off(most - 1) } else { vec![] };
    let heading = |name: &Name| if name.is_empty() { "(none)".into() } else { name.to_string() };
    let own = names.into_iter().sorted().map(|name| (heading(name), figures(&[name])));
    own.chain((!others.is_empty()).then(|| (format!("{} others", others.len()), figures(&others)))).collect()
}

/// What becomes of the campaign.
pub fn outcome(plan: &Plan) -> String {
    let source = plan.source.as_ref().map(|source| format!(" (at {source})")).unwrap_or_default();
    match plan.likely_end {
        Some(_) => format!("{}.", plan.message),
        None if plan.reason.is_empty() => "It is deleted before its end.".into(),
        None => format!("It does not end by itself. {}: {}{source}.", plan.reason, plan.message),
    }
}

/// What the late end assumes, or what keeps that run from one.
pub fn late(plan: &Plan) -> String {
    const CASE: &str = "if every site takes its longest time, and each approval a day";
    plan.late_obstacle.as_ref().map_or(CASE.into(), |obstacle| format!("{CASE}: {obstacle}"))
}

/// Whether the campaign ends in time, and what would make it.
pub fn deadline(Deadline { time, likely, late, remedy }: &Deadline, plan: &Plan) -> String {
    let verdict = match (likely, late) {
        (_, true) => return format!("It ends by {}, even late.", minute(*time)),
        (true, false) => format!("It is likely to end by {}, but not if it runs late.", minute(*time)),
        (false, false) => format!("It does not end by {}.", minute(*time)),
    };
    let advice = match remedy {
        Some(remedy) => format!(
            "With maxConcurrency {} in {} {}, its {} end is {}.",
            remedy.max_concurrency,
            if remedy.rings.len() == 1 { "ring" } else { "rings" },
            remedy.rings.iter().join(", "),
            if remedy.end == End::Late { "late" } else { "likely" },
            minute(remedy.ends_at),
        ),
        None if plan.likely_end.is_none() => return verdict,
        None => {
            "No concurrency changes that: it takes more windows, fewer rings, shorter soaks or fewer retries.".into()
        }
    };
    format!("{verdict} {advice}")
}

/// How to read the times and the nights.
pub fn legend(plan: &Plan) -> String {
    format!(
        "Times are in UTC, and a night runs from {:02}:00 to the same hour of the next day. An upgrade is one try of one site at one hop.",
        plan.calendar.night_begins
    )
}
