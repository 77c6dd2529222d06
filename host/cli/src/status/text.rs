//! Rollouts' progress as text for a terminal.

use anstyle::Style;
use itertools::Itertools;
use strum::VariantArray;
use tranche_api::Time;
use tranche_core::{
    operator::{self, RolloutStatus, Summary, is_open, is_setback},
    rollout::{Site, SiteStatus},
};
use tranche_sim::{
    report::plugin_says,
    text::{count, some},
};

use crate::{
    show::{self, BAD, BOLD, BUSY, DIM, PLAIN, WARNING, length, moment, paint, phase_style, table, when},
    target::Snapshot,
};

const MOST_IN_FLIGHT: usize = 10;

/// Which sites each part of a bar stands for.
const PARTS: [fn(SiteStatus) -> bool; 4] = [
    |it| matches!(it, SiteStatus::Complete | SiteStatus::AlreadyCompliant),
    is_setback,
    |it| it == SiteStatus::InFlight,
    |it| matches!(it, SiteStatus::Waiting | SiteStatus::NotBound | SiteStatus::Deselected),
];

fn bar(sites: &[&Site], width: usize) -> impl Iterator<Item = (String, Style)> {
    show::bar(PARTS.map(|holds| sites.iter().filter(|site| holds(site.status)).count()), width)
}

fn ended(sites: &[&Site]) -> usize {
    sites.iter().filter(|site| !is_open(site)).count()
}

/// A line for each rollout.
pub fn list(all: &[Snapshot]) -> String {
    if all.is_empty() {
        return "No ClusterGroupUpgrades found.".into();
    }
    let headings = ["NAMESPACE", "NAME", "PHASE", "PROGRESS", "ENDED", "IN-FLIGHT", "NOT-COMPLETED", "ETA", "REASON"];
    let rows = all.iter().map(|Snapshot { summary, at, .. }| {
        let sites = summary.sites.iter().collect_vec();
        let setbacks = sites.iter().filter(|site| is_setback(site.status)).count();
        vec![
            (summary.namespace.to_string(), PLAIN),
            (summary.name.to_string(), PLAIN),
            (summary.words().replace(' ', "-"), phase_style(summary)),
            (format!("[{}]", bar(&sites, 20).map(|(marks, _)| marks).join("")), PLAIN),
            (format!("{}/{}", ended(&sites), sites.len()), PLAIN),
            (summary.with(SiteStatus::InFlight).count().to_string(), PLAIN),
            (setbacks.to_string(), if setbacks > 0 { BAD } else { PLAIN }),
            (summary.estimated_end.map_or("-".into(), |end| length(end - *at).replace(' ', "")), PLAIN),
            (if summary.reason.is_empty() { "-".into() } else { summary.reason.to_string() }, PLAIN),
        ]
    });
    show::headed_table(&headings, rows)
}

/// All about one rollout.
pub fn detail(Snapshot { summary, at, .. }: &Snapshot, is_saved: bool) -> String {
    let phase = paint(phase_style(summary).bold(), summary.words());
    let title = format!("{}  {phase}", paint(BOLD, &summary.key().to_string()));
    let parts = [title, bars(summary), facts(summary, *at, is_saved), in_flight(summary, *at)];
    parts.iter().filter(|part| !part.is_empty()).join("\n\n")
}

fn bars(summary: &Summary) -> String {
    let batch = summary.batch.zip(summary.batches).map(|(number, of)| {
        (
            format!("Batch {number} of {of}"),
            summary.sites.iter().filter(|site| site.batch == Some(number)).collect_vec(),
        )
    });
    let all = std::iter::once(("Sites".into(), summary.sites.iter().collect_vec())).chain(batch);
    let lines = all.filter(|(_, sites)| !sites.is_empty()).map(|(label, sites)| {
        let bar = bar(&sites, 40).map(|(marks, style)| paint(style, &marks)).join("");
        format!("{label:13}  [{bar}]  {} of {} ended", ended(&sites), sites.len())
    });
    let counts =
        SiteStatus::VARIANTS.iter().map(|it| (*it, summary.with(*it).count())).filter(|(_, number)| *number > 0);
    let counts = counts.map(|(status, number)| {
        paint(if is_setback(status) { BAD } else { PLAIN }, &format!("{number} {}", operator::words(status)))
    });
    let counts = (!summary.sites.is_empty()).then(|| format!("{:13}  {}", "", counts.format(", ")));
    lines.chain(counts).join("\n")
}

fn facts(summary: &Summary, now: Time, is_saved: bool) -> String {
    let times = [
        ("Started", summary.started_at),
        ("Ended", summary.ended_at),
        ("Next deadline", summary.next_deadline),
        ("Estimated end", summary.estimated_end),
        ("Ends by", summary.deadline),
    ];
    let times = times.into_iter().filter_map(|(label, time)| Some((label, when(time?, now), PLAIN)));
    let is_news = !summary.message.is_empty()
        && (summary.phase, summary.reason.as_str()) != (RolloutStatus::Running, "InProgress");
    let others = summary.waiting.iter().filter(|text| **text != summary.message);
    let hold = summary.hold.iter().flat_map(|hold| {
        let remedy = hold.reason.parse().ok().map(|reason| summary.remedy_for(reason, show::program()));
        let since = ("Held", format!("{}, since {}", hold.reason, when(hold.since, now)), WARNING);
        std::iter::once(since).chain(remedy.map(|text| ("To go on", text, BUSY)))
    });
    let broken = some(summary.broken.iter().map(|site| &site.name));
    let broken =
        (!summary.broken.is_empty()).then(|| format!("Completed, and now non-compliant or unavailable: {broken}"));
    let facts = (is_news.then(|| ("Why", format!("{}: {}", summary.reason, summary.message), PLAIN)).into_iter())
        .chain(hold)
        .chain(broken.map(|text| ("Broken", text, BAD)))
        .chain(is_saved.then(|| ("As of", moment(now), DIM)))
        .chain(times)
        .chain(others.map(|text| ("Waiting", text.clone(), WARNING)))
        .chain(summary.warnings.iter().map(|text| ("Warning", text.clone(), WARNING)))
        .chain(show::requests(&summary.steering).map(|text| ("Asked", text, PLAIN)))
        .chain(summary.plugin_conditions.iter().filter_map(plugin_says).map(|text| ("Plugin", text, PLAIN)));
    facts.map(|(label, text, style)| format!("{label:13}  {}", paint(style, &text))).join("\n")
}

/// Those nearest their deadlines come first.
fn in_flight(summary: &Summary, now: Time) -> String {
    let sites = summary.with(SiteStatus::InFlight).sorted_by_key(|site| (site.deadline, site.started_at)).collect_vec();
    if sites.is_empty() {
        return String::new();
    }
    let rows = sites.iter().take(MOST_IN_FLIGHT).map(|site| {
        let cells = [
            Some(site.name.to_string()),
            site.step.as_ref().map(ToString::to_string),
            site.started_at.map(|start| length(now - start)),
            site.deadline.map(|end| length(end.max(now) - now)),
        ];
        let cells = cells.into_iter().map(|cell| cell.unwrap_or("-".into())).chain([site.reason.clone()]);
        cells.map(|cell| (cell, PLAIN)).collect_vec()
    });
    let headings = ["IN FLIGHT", "AT", "FOR", "TIME LEFT"].map(|text| (text.into(), BOLD));
    let more = sites.len().saturating_sub(MOST_IN_FLIGHT);
    let more = (more > 0).then(|| paint(DIM, &format!("and {}; -o json lists them all", count(more, "other"))));
    [table(&std::iter::once(headings.into()).chain(rows).collect_vec())].into_iter().chain(more).join("\n")
}
