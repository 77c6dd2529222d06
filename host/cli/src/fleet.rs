//! `tranche fleet`.

use std::process::ExitCode;

use itertools::Itertools;
use tranche_api::Name;
use tranche_core::operator::{Overview, Straggler, Tally, Work};
use tranche_sim::text::count;

use crate::{
    show::{self, BAD, Output, PLAIN, WARNING, headed_table},
    target::{self, RolloutSource, both},
};

/// How many rollouts, and how many stragglers, get a line.
const MOST_ROWS: usize = 20;
/// How many versions a line names.
const MOST_VERSIONS: usize = 5;
const NONE: &str = "<none>";

#[derive(clap::Args)]
#[command(after_help = "The rollouts of every namespace count, unless -n names one.")]
pub struct Args {
    /// Give a line to each value of this label
    #[arg(long, value_name = "LABEL", value_parser = target::label)]
    by: Option<Name>,
    /// The form of the output
    #[arg(short, long, value_enum, default_value_t = Output::Text)]
    output: Output,
    #[command(flatten)]
    origin: RolloutSource,
}

pub fn run(Args { by, output, origin }: Args) -> anyhow::Result<ExitCode> {
    let reader = origin.open()?;
    let (clusters, rollouts) = both(|| reader.fleet(), || reader.find(None, origin.scope.is_unnarrowed()));
    let (clusters, rollouts) = (clusters?, rollouts?);
    show::warn_of_unknown_labels(by.as_slice(), &clusters);
    let overview =
        Overview::of(&clusters, &rollouts.iter().map(|it| (&*it.cgu, &it.summary)).collect_vec(), by.as_ref());
    output.print(&overview, || text(&overview))?;
    Ok(ExitCode::SUCCESS)
}

fn text(overview: &Overview) -> String {
    let parts = [Some(tallies(overview)), work(&overview.rollouts), Some(stragglers(overview))];
    parts.into_iter().flatten().join("\n\n")
}

fn tallies(Overview { total, by, groups, .. }: &Overview) -> String {
    let row = |name: &str, tally: &Tally| {
        let Tally { sites, available, unavailable, in_flight, waiting, stragglers, .. } = tally;
        let numbers = [
            (sites, PLAIN),
            (available, PLAIN),
            (unavailable, BAD),
            (in_flight, PLAIN),
            (waiting, PLAIN),
            (stragglers, WARNING),
        ];
        let numbers = numbers.map(|(number, style)| (number.to_string(), if *number > 0 { style } else { PLAIN }));
        by.iter().map(|_| (name.to_owned(), PLAIN)).chain(numbers).chain([(versions(tally), PLAIN)]).collect()
    };
    let rows = groups.iter().map(|group| row(value(group.value.as_ref()), &group.tally)).chain([row("<all>", total)]);
    let headings = ["SITES", "AVAILABLE", "UNAVAILABLE", "IN-FLIGHT", "WAITING", "STRAGGLERS", "VERSIONS"];
    headed_table(&by.as_deref().into_iter().chain(headings).collect_vec(), rows)
}

fn value(value: Option<&Name>) -> &str {
    value.map_or(NONE, |value| if value.is_empty() { "\"\"" } else { value })
}

fn versions(Tally { versions, .. }: &Tally) -> String {
    let (shown, others) = versions.split_at(versions.len().min(MOST_VERSIONS));
    let shown = shown.iter().map(|it| format!("{} ({})", it.version.as_deref().unwrap_or("unknown"), it.sites));
    let others = others.iter().map(|it| it.sites).sum1().map(|sites: usize| format!("others ({sites})"));
    shown.chain(others).join(", ")
}

fn work(rollouts: &[Work]) -> Option<String> {
    let rows = rollouts.iter().take(MOST_ROWS).map(|Work { namespace, name, state, in_flight, waiting, failed }| {
        let words = [format!("{namespace}/{name}"), state.to_string()];
        words.into_iter().chain([in_flight, waiting, failed].map(usize::to_string)).map(|it| (it, PLAIN)).collect()
    });
    let table = headed_table(&["ROLLOUT", "PHASE", "IN-FLIGHT", "WAITING", "FAILED"], rows);
    (!rollouts.is_empty()).then(|| table + &more(rollouts.len(), "rollout"))
}

fn stragglers(Overview { by, stragglers, .. }: &Overview) -> String {
    if stragglers.is_empty() {
        return "No stragglers.".into();
    }
    let rows =
        stragglers.iter().take(MOST_ROWS).map(|Straggler { name, group, version, available, behind, undone }| {
            let behind = behind.iter().map(|usual| format!("behind {usual}"));
            let undone = undone.iter().map(|it| format!("{} in {}/{}", it.state, it.namespace, it.rollout));
            let (version, why) = (version.as_deref().unwrap_or("unknown"), behind.chain(undone).join("; "));
            let rest = [version, available.map_or("unknown", |is| if is { "yes" } else { "no" }), &why];
            let cells = [name.as_str()].into_iter().chain(by.iter().map(|_| value(group.as_ref()))).chain(rest);
            cells.map(|cell| (cell.to_owned(), PLAIN)).collect()
        });
    let headings = ["STRAGGLER"].into_iter().chain(by.as_deref()).chain(["VERSION", "AVAILABLE", "WHY"]);
    headed_table(&headings.collect_vec(), rows) + &more(stragglers.len(), "straggler")
}

fn more(all: usize, noun: &str) -> String {
    let left = all.saturating_sub(MOST_ROWS);
    if left == 0 {
        String::new()
    } else {
        format!("\nand {}, which -o json lists", count(left, &format!("other {noun}")))
    }
}
