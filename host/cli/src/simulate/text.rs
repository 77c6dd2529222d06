//! A simulation's report as text for a terminal.

use std::io::{Result, Write};

use anstyle::Style;
use itertools::Itertools;
use tranche_api::Name;
use tranche_sim::{
    input::{InputErrors, Remarks},
    report::{self, ClusterOutcome, Ending, Entry, Outcome, Report, Tone, elapsed},
    text::{count, some},
};

use crate::show::{BAD, BOLD, DIM, GOOD, WARNING, paint, printable};

/// The most lines of each sort without `--verbose`.
const MOST_REMARKS: usize = 20;
const MOST_ENTRIES: usize = 200;
const MOST_CLUSTERS: usize = 12;
const MOST_ROLLOUTS: usize = 20;

/// Prints each fault as an error.
pub fn faults(out: &mut impl Write, faults: &InputErrors, verbose: bool) -> Result<()> {
    Printer { out, verbose }.remarks("error", style(Tone::Bad), &faults.0)
}

/// The warnings and notes, and after any an empty line.
pub fn remarks(Remarks { warnings, notes }: &Remarks, verbose: bool) -> Result<String> {
    let mut printer = Printer { out: vec![], verbose };
    printer.remarks("warning", style(Tone::Warning), warnings)?;
    printer.remarks("note", DIM, notes)?;
    if !printer.out.is_empty() {
        writeln!(printer.out)?;
    }
    Ok(String::from_utf8_lossy(&printer.out).into())
}

/// The notes, the timeline and the results.
pub fn report(report: &Report, verbose: bool) -> Result<String> {
    let mut printer = Printer { out: remarks(&report.remarks, verbose)?.into_bytes(), verbose };
    printer.timeline(report)?;
    printer.rollouts(&report.rollouts.iter().filter(|it| verbose || it.campaign.is_none()).collect_vec())?;
    for outcome in &report.campaigns {
        let title =
            title(&format!("campaign {}/{}", outcome.namespace, outcome.name), outcome.ending, outcome.ended_at);
        writeln!(printer.out, "\n{title}\n{}", super::campaign::text(outcome, verbose))?;
    }
    Ok(String::from_utf8_lossy(&printer.out).trim_end_matches('\n').into())
}

fn style(tone: Tone) -> Style {
    match tone {
        Tone::Plain => Style::new(),
        Tone::Good => GOOD,
        Tone::Warning => WARNING,
        Tone::Bad => BAD,
    }
}

struct Printer<W> {
    out: W,
    verbose: bool,
}

impl<W: Write> Printer<W> {
    /// Prints a line for each item. Of too many, only the first and the last are shown.
    fn lines<T>(&mut self, items: &[T], most: usize, line: impl Fn(&T) -> String) -> Result<()> {
        let hidden = if self.verbose || items.len() <= most + 1 { 0..0 } else { most / 2..items.len() - most / 2 };
        for (index, item) in items.iter().enumerate() {
            if !hidden.contains(&index) {
                writeln!(self.out, "{}", line(item))?;
            } else if index == hidden.start {
                writeln!(self.out, "{}", paint(DIM, &format!("... {} more; --verbose shows them", hidden.len())))?;
            }
        }
        Ok(())
    }

    fn remarks(&mut self, label: &str, style: Style, texts: &[impl ToString]) -> Result<()> {
        self.lines(texts, MOST_REMARKS, |text| format!("{}: {}", paint(style, label), printable(&text.to_string())))
    }

    fn timeline(&mut self, report: &Report) -> Result<()> {
        let verbose = self.verbose;
        let entries = if verbose { report.timeline.clone() } else { report::digest(&report.timeline) };
        let time_width = entries.last().map_or(0, |entry| elapsed(entry.at).len());
        // One rollout needs no column, and rollouts of one namespace need only their names.
        let share_namespace = report.rollouts.iter().map(|rollout| &rollout.namespace).all_equal();
        let rollout = |entry: &Entry| match entry.rollout.as_deref().and_then(|key| key.split_once('/')) {
            Some((_, name)) if let Some(hub) = &entry.hub => format!("{hub}: {name}  "),
            Some(_) if report.rollouts.len() + report.campaigns.len() == 1 => String::new(),
            Some((_, name)) if share_namespace => format!("{name}  "),
            Some((namespace, name)) => format!("{namespace}/{name}  "),
            None => String::new(),
        };
        let rollout_width = entries.iter().map(|entry| rollout(entry).len()).max().unwrap_or(0);
        self.lines(&entries, MOST_ENTRIES, |entry| {
            let time = paint(DIM, &format!("{:>time_width$}", elapsed(entry.at)));
            let text = paint(if entry.event == "batch" { BOLD } else { style(entry.tone) }, &entry.text);
            let until =
                if entry.until > entry.at { format!(" (until {})", elapsed(entry.until)) } else { String::new() };
            let clusters =
                if entry.clusters.is_empty() { "" } else { &format!(": {}", names(&entry.clusters, verbose)) };
            format!("{time}  {:rollout_width$}{text}{until}{clusters}", printable(&rollout(entry)))
        })
    }

    fn rollouts(&mut self, rollouts: &[&Outcome]) -> Result<()> {
        let verbose = self.verbose;
        let succeeded = rollouts.iter().filter(|rollout| rollout.ending == Ending::Succeeded).count();
        let is_shown =
            |rollout: &&Outcome| verbose || rollouts.len() <= MOST_ROLLOUTS || rollout.ending != Ending::Succeeded;
        let shown = rollouts.iter().copied().filter(is_shown).collect_vec();
        self.lines(&shown, MOST_ROLLOUTS, |rollout| format!("\n{}", outcome(rollout, verbose)))?;
        if rollouts.len() > 1 {
            writeln!(self.out, "\n{}", paint(BOLD, &format!("{succeeded} of {} rollouts succeeded", rollouts.len())))?;
        }
        Ok(())
    }
}

fn names(names: &[Name], verbose: bool) -> String {
    printable(&if verbose { names.iter().join(", ") } else { some(names) })
}

fn title(subject: &str, ending: Ending, ended_at: Option<i64>) -> String {
    let at = ended_at.map(elapsed).unwrap_or_default();
    let (verdict, tone) = match ending {
        Ending::Succeeded => (format!("succeeded at {at}"), Tone::Good),
        Ending::Failed => (format!("failed at {at}"), Tone::Bad),
        Ending::Deleted => (format!("was deleted at {at}"), Tone::Bad),
        Ending::Unfinished => ("never ends".into(), Tone::Bad),
        Ending::NotStarted => ("never starts".into(), Tone::Bad),
    };
    paint(style(tone).bold(), &format!("{subject} {verdict}"))
}

fn outcome(rollout: &Outcome, verbose: bool) -> String {
    let hub = rollout.hub.as_ref().map(|hub| format!(" on {hub}")).unwrap_or_default();
    let title = title(&format!("{}/{}{hub}", rollout.namespace, rollout.name), rollout.ending, rollout.ended_at);
    let is_explained = !matches!(rollout.ending, Ending::Succeeded | Ending::Deleted) && !rollout.reason.is_empty();
    let reasons = (is_explained.then(|| format!("{}: {}", rollout.reason, rollout.message)).into_iter())
        .chain(rollout.source.iter().map(|source| format!("at {source}")))
        .chain(rollout.waiting.iter().filter(|text| **text != rollout.message).map(|text| format!("waiting: {text}")))
        .chain(rollout.warnings.iter().map(|text| format!("warning: {text}")))
        .chain(rollout.plugin_conditions.iter().filter_map(report::plugin_says));
    let clusters = &rollout.clusters;
    let clusters = if verbose || clusters.len() <= MOST_CLUSTERS { each_cluster(clusters) } else { by_state(clusters) };
    std::iter::once(title).chain(reasons.map(|text| printable(&text))).chain(clusters).join("\n  ")
}

fn state_style(cluster: &ClusterOutcome) -> Style {
    style(if cluster.is_done() { Tone::Good } else { Tone::Bad })
}

fn each_cluster(clusters: &[ClusterOutcome]) -> Vec<String> {
    let width = clusters.iter().map(|cluster| printable(&cluster.name).len()).max().unwrap_or(0);
    let line = |cluster: &ClusterOutcome| {
        let times = match (cluster.started_at, cluster.ended_at) {
            (Some(from), Some(to)) => format!(", {} to {}", elapsed(from), elapsed(to)),
            (Some(from), None) => format!(", since {}", elapsed(from)),
            (None, _) => String::new(),
        };
        format!("{:width$}  {}{times}", printable(&cluster.name), paint(state_style(cluster), &cluster.describe()))
    };
    clusters.iter().map(line).collect()
}

/// What went well comes first, so that what did not stands nearest the prompt.
fn by_state(clusters: &[ClusterOutcome]) -> Vec<String> {
    let groups = clusters.iter().into_group_map_by(|cluster| (!cluster.is_done(), cluster.describe()));
    let lines = groups.into_iter().sorted_by(|(a, _), (b, _)| a.cmp(b)).map(|((_, state), group)| {
        let members = group.iter().map(|cluster| cluster.name.clone()).collect_vec();
        format!(
            "{}, {}: {}",
            paint(state_style(group[0]), &state),
            count(group.len(), "cluster"),
            names(&members, false)
        )
    });
    lines.collect()
}
