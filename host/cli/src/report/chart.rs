//! The timeline: a bar for each site, over the number of sites in flight.
//!
//! The shapes are SVG in seconds and rows, stretched to fit. The labels are HTML, so that they are not stretched too.
//! With thousands of sites a row is thinner than a pixel. Those that went well then merge into one shape, and each that
//! did not is drawn over it as a line that keeps its width.

use std::collections::BTreeMap;

use chrono::TimeDelta;
use itertools::Itertools;
use maud::{Markup, html};
use tranche_api::Time;
use tranche_core::{
    operator::{self, approvals, is_setback},
    rollout::{Site, SiteStatus},
};

use crate::{show::printable, target::Snapshot};

/// The most sites that get a named row each.
const MOST_NAMED: usize = 40;
/// The seconds between two times on the axis, while that is under a day.
const STEPS: [i64; 12] = [10, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21_600, 43_200];
const DAY: i64 = 86_400;

/// A site's time in flight, in seconds from the chart's left edge.
struct Bar<'a> {
    site: &'a Site,
    from: i64,
    to: i64,
}

struct Axis {
    start: Time,
    seconds: i64,
}

pub fn render(Snapshot { cgu, summary, at }: &Snapshot) -> Markup {
    let now = summary.ended_at.unwrap_or(*at);
    let Some(start) = summary.sites.iter().filter_map(|site| site.started_at).min() else {
        return html! { p.none { "There is no timeline, since the status has no site's times." } };
    };
    let second = |time: Time| (time - start).num_seconds();
    let bars = summary.sites.iter().filter_map(|site| {
        let from = second(site.started_at?);
        Some(Bar { site, from, to: second(site.ended_at.unwrap_or(now)).max(from) })
    });
    let bars = bars.sorted_by_key(|bar| (bar.from, bar.to)).collect_vec();
    let marks = approvals(cgu).into_iter().filter_map(|it| Some((it.at?, format!("{} approved", it.stage))));
    let marks = marks.chain(summary.ended_at.is_none().then(|| (now, "now".into())));
    let marks = marks.chain(summary.estimated_end.map(|end| (end, "estimated end".into())));
    let marks = marks.filter(|(time, _)| *time >= start).sorted().collect_vec();
    let ends = bars.iter().map(|bar| bar.to).chain(marks.iter().map(|(time, _)| second(*time)));
    let axis = Axis { start, seconds: ends.fold(second(now).max(1), i64::max) };
    html! {
        figure {
            figcaption { "Each site from its start to its end, in the order that they started" }
            (sites(&bars, &axis, &marks))
            (load(&bars, &axis))
        }
    }
}

fn sites(bars: &[Bar], axis: &Axis, marks: &[(Time, String)]) -> Markup {
    let rows = bars.len();
    let is_named = rows <= MOST_NAMED;
    let middle = |row: usize| format!("top:{:.2}%", (row as f64 + 0.5) * 100.0 / rows as f64);
    let merged = |status| {
        let own = bars.iter().enumerate().filter(|(_, bar)| bar.site.status == status);
        own.map(|(row, Bar { from, to, .. })| format!("M{from} {row}H{to}v1H{from}z")).join("")
    };
    let apart = bars.iter().enumerate().filter(|(_, bar)| is_named || is_setback(bar.site.status));
    let step = round_step(rows / 8);
    html! {
        .plot.named[is_named] style=(format!("height:{}px", if is_named { rows * 22 } else { 360 })) {
            (axis.grid(false))
            svg viewBox=(format!("0 0 {} {rows}", axis.seconds)) preserveAspectRatio="none" role="img"
                aria-label="The times of the sites, which the tables below also give" {
                @for status in [SiteStatus::Complete, SiteStatus::InFlight].into_iter().filter(|_| !is_named) {
                    path.merged data-result=(status.name()) d=(merged(status)) {}
                }
                @for (row, Bar { site, from, to }) in apart {
                    // A site that took no time still shows.
                    @let to = (from + axis.seconds / 400 + 1).max(*to);
                    path.site data-result=(site.status.name()) d=(format!("M{from} {row}.5H{to}")) {
                        title { (printable(&format!("{}: {}", site.name, operator::state(site)))) }
                    }
                }
            }
            @if is_named {
                @for (row, bar) in bars.iter().enumerate() {
                    span.row style=(middle(row)) { (printable(&bar.site.name)) }
                }
            } @else {
                @for row in (step..=rows).step_by(step) { span.row style=(middle(row - 1)) { (row) } }
            }
            @for (time, text) in marks { span.mark style=(axis.left(*time)) { span { (printable(text)) } } }
        }
    }
}

/// How many sites were in flight, which shows idle slots at a glance.
fn load(bars: &[Bar], axis: &Axis) -> Markup {
    let mut changes = BTreeMap::<i64, i64>::new();
    for (second, change) in bars.iter().flat_map(|bar| [(bar.from, 1), (bar.to, -1)]) {
        *changes.entry(second).or_default() += change;
    }
    let levels = changes.into_iter().scan(0, |level, (second, change)| {
        *level += change;
        Some((second, *level))
    });
    let levels = levels.collect_vec();
    let peak = levels.iter().map(|(_, level)| *level).fold(1, i64::max);
    let outline = levels.iter().map(|(second, level)| format!("H{second}V{}", peak - level)).join("");
    html! {
        p.caption { "Sites in flight" }
        .plot.load {
            (axis.grid(true))
            svg viewBox=(format!("0 0 {} {peak}", axis.seconds)) preserveAspectRatio="none" role="img"
                aria-label=(format!("At most {peak} sites were in flight")) {
                path d=(format!("M0 {peak}{outline}")) {}
            }
            span.row style="top:0" { (peak) }
            span.row style="top:100%" { "0" }
        }
    }
}

impl Axis {
    fn left(&self, time: Time) -> String {
        format!("left:{:.2}%", (time - self.start).num_seconds() as f64 * 100.0 / self.seconds as f64)
    }

    /// A line at each of up to nine round times.
    fn grid(&self, is_labelled: bool) -> Markup {
        let least = self.seconds / 8;
        let step = STEPS.into_iter().find(|step| *step >= least).unwrap_or((least / DAY + 1) * DAY);
        let first = (-self.start.timestamp()).rem_euclid(step);
        let times = (first..=self.seconds).step_by(step as usize).map(|second| self.start + TimeDelta::seconds(second));
        let label = |time: Time| match time.timestamp() % DAY {
            _ if step < 60 => time.format("%H:%M:%S"),
            0 if self.seconds > DAY / 2 => time.format("%b %-d"),
            _ => time.format("%H:%M"),
        };
        html! {
            @for time in times { span.tick style=(self.left(time)) { @if is_labelled { span { (label(time)) } } } }
        }
    }
}

/// The least of 1, 2, 5, 10, 20 and so on that is no less than `least`.
fn round_step(least: usize) -> usize {
    (0..9).flat_map(|power| [1, 2, 5].map(|it| it * 10_usize.pow(power))).find(|step| *step >= least).unwrap_or(least)
}
