//! The spread of many runs as text for a terminal.

use std::cmp::Reverse;

use anstyle::Style;
use itertools::Itertools;
use tranche_sim::{
    report::{Run, Runs, Spread, elapsed},
    text::count,
};

use crate::show::{BAD, GOOD, PLAIN, headed_table, paint};

type Row = Vec<(String, Style)>;

/// The spread, and the seeds that are worth playing alone. With `verbose`, each run comes first.
pub fn text(Runs { succeeded, spread, runs, .. }: &Runs, verbose: bool) -> String {
    let mut rows = vec![];
    rows.extend(spread.ended_at.as_ref().map(|spread| times("Ends at", spread)));
    rows.extend(spread.last_result_at.as_ref().map(|spread| times("Last result at", spread)));
    rows.extend(spread.harmed.as_ref().map(|spread| sites("Sites harmed", spread)));
    rows.extend(spread.unstarted.as_ref().map(|spread| sites("Sites not started", spread)));

    let good = runs.iter().filter(|run| run.succeeded).count();
    let verdict = format!("{good} of {} succeeded", count(runs.len(), "run"));
    let mut lines = vec![paint(if *succeeded { GOOD } else { BAD }.bold(), &verdict)];
    let endless = runs.iter().filter(|run| run.ended_at.is_none()).collect_vec();
    if let Some(first) = endless.first() {
        let (share, seed) = (count(endless.len(), "run"), first.seed);
        lines.push(format!("no end in {share}, which the end times leave out: --seed {seed}"));
    }
    let worst = |figure: fn(&Run) -> Option<i64>| {
        runs.iter().filter(|run| figure(run) > Some(0)).min_by_key(|run| Reverse(figure(run))).map(|run| run.seed)
    };
    lines.extend(worst(|run| run.ended_at).map(|seed| format!("latest end: --seed {seed}")));
    lines.extend(worst(|run| Some(run.harmed)).map(|seed| format!("most harm: --seed {seed}")));
    let table = headed_table(&["", "MIN", "MEDIAN", "95%", "MAX", "MEAN"], rows.into_iter());
    verbose.then(|| each_run(runs)).into_iter().chain([table, lines.join("\n  ")]).join("\n\n")
}

fn each_run(runs: &[Run]) -> String {
    let moment = |at: Option<i64>| at.map_or("never".into(), elapsed);
    let line = |run: &Run| {
        let succeeded = if run.succeeded { "yes" } else { "no" };
        let [ended, last_result] = [run.ended_at, run.last_result_at].map(moment);
        let [harmed, unstarted] = [run.harmed, run.unstarted].map(|sites| sites.to_string());
        row(&run.seed.to_string(), [succeeded.into(), ended, last_result, harmed, unstarted])
    };
    headed_table(&["SEED", "SUCCEEDED", "ENDS AT", "LAST RESULT AT", "HARMED", "NOT STARTED"], runs.iter().map(line))
}

fn times(name: &str, Spread { min, median, p95, max, mean }: &Spread) -> Row {
    row(name, [*min, *median, *p95, *max, mean.round() as i64].map(elapsed))
}

fn sites(name: &str, Spread { min, median, p95, max, mean }: &Spread) -> Row {
    row(name, [min, median, p95, max].map(i64::to_string).into_iter().chain([format!("{mean:.1}")]))
}

fn row(name: &str, cells: impl IntoIterator<Item = String>) -> Row {
    [name.to_owned()].into_iter().chain(cells).map(|cell| (cell, PLAIN)).collect()
}
