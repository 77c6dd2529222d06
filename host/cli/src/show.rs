//! What the operator's commands share in printing: the forms of output, colours, times, and the program's own name.

use std::{
    env,
    io::{self, Write},
    path::Path,
};

use anstyle::{AnsiColor, Style};
use anyhow::Context;
use chrono::TimeDelta;
use itertools::Itertools;
use serde::Serialize;
use serde_json::{Value, json};
use strum::VariantArray;
use tranche_api::{Name, Time, cgu::RequestRecord};
use tranche_core::{
    operator::{ManagedClusters, RolloutStatus, Summary},
    rollout::{Site, SiteStatus},
    steering::attribution,
};

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const BUSY: Style = AnsiColor::Cyan.on_default();
pub const WARNING: Style = AnsiColor::Yellow.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Output {
    Text,
    Json,
    Yaml,
}

impl Output {
    /// Prints `data`, or else what `text` gives.
    pub fn print(self, data: &impl Serialize, text: impl FnOnce() -> String) -> anyhow::Result<()> {
        print(&self.render(data, text))
    }

    pub fn render(self, data: &impl Serialize, text: impl FnOnce() -> String) -> String {
        match self {
            Output::Text => text(),
            Output::Json => escaped(&serde_json::to_string_pretty(data).expect("every key is text")),
            Output::Yaml => format!("---\n{}", escaped(tranche_author::yaml(data).trim_end())),
        }
    }
}

pub fn print(text: &str) -> anyhow::Result<()> {
    match writeln!(anstream::stdout(), "{text}") {
        // A reader such as `head` may stop early.
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error).context("cannot print"),
        _ => Ok(()),
    }
}

/// Says on standard error what a command went on without.
pub fn warn(text: &str) {
    anstream::eprintln!("warning: {}", printable(text));
}

/// A label that no site has may be mistyped, and would give empty cells in silence.
pub fn warn_of_unknown_labels(keys: &[Name], clusters: &ManagedClusters) {
    let unknown = keys.iter().filter(|key| !clusters.values().any(|cluster| cluster.labels.contains_key(*key)));
    unknown.for_each(|key| warn(&format!("no ManagedCluster has the label {key}")));
}

/// Whether a character would move the cursor, recolour the terminal or reorder the line.
fn is_active(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Escapes the active characters.
pub fn printable(text: &str) -> String {
    text.chars().map(|c| if is_active(c) { c.escape_default().to_string() } else { c.into() }).collect()
}

/// JSON and YAML let through the control characters past ASCII's first 32, on which a terminal may act.
fn escaped(json: &str) -> String {
    let slips_by = |c: char| c >= '\x7f' && is_active(c);
    json.chars().map(|c| if slips_by(c) { format!("\\u{:04x}", c as u32) } else { c.into() }).collect()
}

/// How the user calls this program.
pub fn program() -> &'static str {
    let called = env::args_os().next().unwrap_or_default();
    match Path::new(&called).file_stem().and_then(|name| name.to_str()) {
        Some("kubectl-tranche") => "kubectl tranche",
        Some("oc-tranche") => "oc tranche",
        _ => "tranche",
    }
}

pub fn now() -> Time {
    std::time::SystemTime::now().into()
}

/// Somebody's text, made harmless and then styled.
pub fn paint(style: Style, text: &str) -> String {
    format!("{style}{}{style:#}", printable(text))
}

pub fn phase_style(summary: &Summary) -> Style {
    match summary.phase {
        _ if summary.is_held() => WARNING,
        RolloutStatus::Succeeded => GOOD,
        RolloutStatus::Running => BUSY,
        RolloutStatus::Paused | RolloutStatus::NotStarted => WARNING,
        RolloutStatus::Invalid | RolloutStatus::Failed => BAD,
    }
}

/// `2026-03-14 22:00:00 UTC`.
pub fn moment(time: Time) -> String {
    time.format("%Y-%m-%d %H:%M:%S UTC").to_string()
}

/// `45s`, `12m`, `3h 5m`.
pub fn length(time: TimeDelta) -> String {
    let seconds = time.num_seconds().unsigned_abs();
    let rounded = if seconds < 60 { seconds } else { (seconds + 30) / 60 * 60 };
    humantime::format_duration(std::time::Duration::from_secs(rounded)).to_string()
}

/// A moment, and how far it is from now.
pub fn when(time: Time, now: Time) -> String {
    let (moment, length) = (moment(time), length(time - now));
    if time > now { format!("{moment} (in {length})") } else { format!("{moment} ({length} ago)") }
}

/// What a request asked for: `skip site-1, site-2`, `freeze zone=east until 2026-03-14 06:00:00 UTC`.
pub fn asked(request: &RequestRecord) -> String {
    let until = request.until.map(|time| format!("until {}", moment(time))).unwrap_or_default();
    [request.verb.as_str(), &request.subject, &until].iter().filter(|part| !part.is_empty()).join(" ")
}

/// The latest requests, each with who made it, when and why.
pub fn requests(all: &[RequestRecord]) -> impl Iterator<Item = String> {
    const MOST: usize = 16;
    all.iter().tail(MOST).map(|request| format!("{} {}", asked(request), attribution(request)))
}

/// The parts of a progress bar, for so many sites that are done, behind, in flight and waiting.
pub fn bar(counts: [usize; 4], width: usize) -> impl Iterator<Item = (String, Style)> {
    let marks = [("#", GOOD), ("x", BAD), (">", BUSY), (".", DIM)];
    marks.into_iter().zip(widths(counts, width)).map(|((mark, style), width)| (mark.repeat(width), style))
}

/// The width of each part of a bar. A part that has any site gets a cell, so one failure in 3,500 shows.
fn widths(counts: [usize; 4], width: usize) -> [usize; 4] {
    let total = counts.iter().sum::<usize>().max(1);
    let mut widths = counts.map(|count| (count * width / total).max(count.min(1)));
    let largest = if counts == [0; 4] { 3 } else { counts.iter().position_max().unwrap_or(3) };
    widths[largest] = (widths[largest] + width).saturating_sub(widths.iter().sum());
    widths
}

/// Cells in columns. Each is its text and its style.
pub fn table(rows: &[Vec<(String, Style)>]) -> String {
    let width = |(text, _): &(String, Style)| printable(text).chars().count();
    let columns = rows.iter().map(Vec::len).max().unwrap_or(0);
    let widest = |column| rows.iter().filter_map(|row| row.get(column)).map(width).max().unwrap_or(0);
    let widths = (0..columns).map(widest).collect_vec();
    let line = |row: &Vec<(String, Style)>| {
        let cells = row.iter().zip(&widths).map(|(it, wide)| paint(it.1, &it.0) + &" ".repeat(wide - width(it)));
        cells.format("  ").to_string().trim_end().to_owned()
    };
    rows.iter().map(line).join("\n")
}

/// The same, below a row of headings.
pub fn headed_table(headings: &[&str], rows: impl Iterator<Item = Vec<(String, Style)>>) -> String {
    let headings = headings.iter().map(|text| (text.to_string(), BOLD)).collect();
    table(&std::iter::once(headings).chain(rows).collect_vec())
}

/// A rollout as `-o json` has it, with those of its sites that are wanted.
pub fn rollout_data(summary: &Summary, wanted: impl Fn(&Site) -> bool) -> Value {
    let mut data = json!(summary);
    data["counts"] = SiteStatus::VARIANTS.iter().map(|it| (it.name(), summary.with(*it).count())).collect();
    data["sites"] = summary.sites.iter().filter(|site| wanted(site)).map(site_data).collect();
    data
}

pub fn site_data(site: &Site) -> Value {
    json!({
        "name": site.name,
        "result": site.status.name(),
        "reason": Some(&site.reason).filter(|reason| !reason.is_empty()),
        "batch": site.batch,
        "step": site.step,
        "startedAt": site.started_at,
        "endedAt": site.ended_at,
        "deadline": site.deadline,
        "cause": site.cause,
        "preCaching": site.pre_caching,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bar_keeps_its_width_and_shows_one_site_in_thousands() {
        assert_eq!(widths([3497, 1, 1, 1], 40), [37, 1, 1, 1]);
        assert_eq!(widths([1, 1, 0, 1], 40), [13, 13, 0, 14]);
        assert_eq!(widths([0; 4], 20), [0, 0, 0, 20]);
    }
}
