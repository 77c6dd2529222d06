//! The change record as one HTML page, with no script and nothing to fetch.

use itertools::Itertools;
use maud::{DOCTYPE, Markup, PreEscaped, html};
use strum::VariantArray;
use tranche_api::{
    Name, Time,
    cgu::{Cgu, RequestRecord},
};
use tranche_core::{
    operator::{self, Contents, Summary, approvals, is_setback},
    rollout::{Site, SiteStatus},
};
use tranche_sim::{report::plugin_says, text::count};

use super::chart;
use crate::{
    show::{self, length, moment, printable},
    target::Snapshot,
};

/// The most rows of a table that is shown without being asked for.
const MOST_OPEN: usize = 100;

/// The page. A simulation gives its notes, and is marked as one.
pub fn render(all: &[Snapshot], simulated: Option<&[String]>) -> String {
    let kind = if simulated.is_some() { "Simulated rollout" } else { "Change record" };
    let subject = if let [one] = all { one.summary.key().to_string() } else { count(all.len(), "rollout") };
    let body = html! {
        @for seen in all { (rollout(seen, kind)) }
        @if all.is_empty() { p { "There is no rollout to report on." } }
        @if let Some(notes) = simulated.filter(|notes| !notes.is_empty()) {
            h2 { "What the simulation assumed" }
            ul { @for note in notes { li { (printable(note)) } } }
        }
    };
    document(&format!("{kind}: {subject}"), body)
}

/// A whole page in the record's style.
pub fn document(title: &str, body: Markup) -> String {
    document_with(title, "", body)
}

/// The same, with more rules of style.
pub fn document_with(title: &str, rules: &'static str, body: Markup) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
                title { (title) }
                style { (PreEscaped(include_str!("page.css"))) (PreEscaped(rules)) }
            }
            body {
                (body)
                footer { "Written by Tranche. Times are in UTC." }
            }
        }
    };
    page.into_string()
}

fn rollout(seen: &Snapshot, kind: &str) -> Markup {
    let Snapshot { cgu, summary, .. } = seen;
    let counts =
        SiteStatus::VARIANTS.iter().map(|it| (*it, summary.with(*it).count())).filter(|(_, number)| *number > 0);
    let setbacks = summary.sites.iter().filter(|site| is_setback(site.status));
    let setbacks = setbacks.sorted_by_key(|site| site.status == SiteStatus::NeverStarted).collect_vec();
    let hold = summary.hold.iter().map(|hold| {
        let remedy = hold.reason.parse().map(|reason| summary.remedy_for(reason, show::program())).unwrap_or_default();
        format!("Held since {}, with the reason {}. {remedy}", moment(hold.since), hold.reason)
    });
    let remarks = (hold.chain(summary.waiting.iter().filter(|text| **text != summary.message).cloned()))
        .chain(summary.warnings.iter().cloned())
        .chain(summary.plugin_conditions.iter().filter_map(plugin_says));
    let remarks = remarks.collect_vec();
    html! {
        article {
            p.kind { (kind) }
            @let phase = summary.words();
            h1 { (summary.key().to_string()) " " span.phase data-phase=(phase) { (phase) } }
            p.verdict { (printable(&summary.message)) }
            ul.counts {
                @for (status, number) in counts {
                    li data-result=(status.name()) { b { (number) } " " (operator::words(status)) }
                }
            }
            (chart::render(seen))
            dl { @for (term, text) in facts(cgu, summary, seen.at) { div { dt { (term) } dd { (printable(&text)) } } } }
            @if !remarks.is_empty() {
                h2 { "Remarks" }
                ul { @for text in &remarks { li { (printable(text)) } } }
            }
            (broken_table(summary))
            (steering_table(&summary.steering))
            (approval_table(cgu))
            (attempt_table(cgu))
            (site_table("Sites that did not complete", &setbacks))
            (site_table("All sites", &summary.sites.iter().collect_vec()))
        }
    }
}

fn facts(cgu: &Cgu, summary: &Summary, now: Time) -> impl Iterator<Item = (&'static str, String)> {
    let (ran, at_once) = (Contents::of(cgu), cgu.status.computed_max_concurrency);
    let list = |names: &[Name]| Some(names.iter().join(", ")).filter(|text| !text.is_empty());
    let pace = match summary.batches {
        Some(1) => "One batch".into(),
        Some(batches) => format!("{batches} batches of up to {at_once}"),
        None => format!("A sliding window of {at_once}"),
    };
    let facts = [
        ("Started", summary.started_at.map(moment)),
        ("Ended", summary.ended_at.map(moment)),
        ("As of", summary.ended_at.is_none().then(|| moment(now))),
        ("Took", summary.started_at.zip(summary.ended_at).map(|(start, end)| length(end - start))),
        ("Estimated end", summary.estimated_end.map(moment)),
        ("Pace", (!cgu.status.remediation_plan.is_empty()).then_some(pace)),
        ("Timeout", ran.timeout.map(|minutes| format!("{minutes} minutes"))),
        ("Not after", cgu.spec.remediation_strategy.not_after.filter(|_| summary.ended_at.is_none()).map(moment)),
        ("Canaries", list(&ran.canaries)),
        ("Policies", list(&ran.policies)),
        ("Templates", list(&ran.templates)),
        ("Plugins", list(&ran.plugins)),
    ];
    facts.into_iter().filter_map(|(term, text)| Some((term, text?)))
}

fn broken_table(summary: &Summary) -> Markup {
    let rows = summary.broken.iter().map(|site| [site.name.to_string(), time(Some(site.since))]);
    plain_table("Sites that completed, and are now non-compliant or unavailable", ["Site", "Since"], rows.collect())
}

pub fn steering_table(requests: &[RequestRecord]) -> Markup {
    let rows = requests.iter().map(|it| [show::asked(it), it.by.to_string(), time(Some(it.at)), it.reason.clone()]);
    plain_table("What operators asked for", ["Request", "By", "At", "Reason"], rows.collect())
}

fn approval_table(cgu: &Cgu) -> Markup {
    let rows = approvals(cgu).into_iter().map(|it| [it.stage.into(), it.by, time(it.at)]);
    plain_table("Approvals", ["Stage", "By", "At"], rows.collect())
}

fn attempt_table(cgu: &Cgu) -> Markup {
    let rows = cgu.status.tranche.attempts.iter().map(|attempt| {
        let counts = SiteStatus::VARIANTS
            .iter()
            .copied()
            .filter_map(|it| Some(format!("{} {}", attempt.counts.get(it.name())?, operator::words(it))));
        let ending = std::iter::once(&attempt.message).chain(&attempt.failures).join("; ");
        [
            attempt.number.to_string(),
            time(attempt.started_at),
            time(attempt.completed_at),
            counts.format(", ").to_string(),
            ending,
        ]
    });
    plain_table("Earlier attempts", ["Attempt", "Started", "Ended", "Sites", "Why it failed"], rows.collect())
}

pub fn plain_table<const N: usize>(title: &str, headings: [&str; N], rows: Vec<[String; N]>) -> Markup {
    html! { @if !rows.is_empty() { h2 { (title) } (table(&headings, plain_rows(&rows))) } }
}

/// The same, but folded away if it is long.
pub fn folded_table<const N: usize>(title: &str, headings: [&str; N], rows: Vec<[String; N]>) -> Markup {
    folded(title, rows.len(), table(&headings, plain_rows(&rows)))
}

fn site_table(title: &str, sites: &[&Site]) -> Markup {
    const HEADINGS: [&str; 7] = ["Site", "Result", "Batch", "Started", "Ended", "Took", "Reason"];
    folded(title, sites.len(), table(&HEADINGS, html! { @for site in sites { (site_row(site)) } }))
}

fn folded(title: &str, rows: usize, table: Markup) -> Markup {
    html! { @if rows > 0 { details open[rows <= MOST_OPEN] { summary { h2 { (title) " (" (rows) ")" } } (table) } } }
}

fn table(headings: &[&str], rows: Markup) -> Markup {
    html! { table { thead { tr { @for heading in headings { th { (heading) } } } } tbody { (rows) } } }
}

fn plain_rows<const N: usize>(rows: &[[String; N]]) -> Markup {
    html! { @for row in rows { tr { @for cell in row { td { (printable(cell)) } } } } }
}

fn site_row(site: &Site) -> Markup {
    html! {
        tr {
            td { (printable(&site.name)) }
            td data-result=(site.status.name()) { (printable(&operator::state(site))) }
            td { @if let Some(batch) = site.batch { (batch) } }
            td { (time(site.started_at)) }
            td { (time(site.ended_at)) }
            td { @if let Some((start, end)) = site.started_at.zip(site.ended_at) { (length(end - start)) } }
            td { (printable(&site.reason_and_violation())) }
        }
    }
}

pub fn time(time: Option<Time>) -> String {
    time.map(|time| time.format("%Y-%m-%d %H:%M:%S").to_string()).unwrap_or_default()
}
