//! `tranche plugin test`.

use std::path::PathBuf;

use anstyle::Style;
use anyhow::Context;
use itertools::Itertools;
use tranche_author::{Asked, CaseResult, Golden, Runner};
use tranche_sim::text::count;

use super::{component, print, printable, run::labelled};
use crate::show::{BAD, GOOD};

#[derive(clap::Args)]
pub struct Args {
    /// Cases, or folders of them
    #[arg(value_name = "PATH", default_value = "tests")]
    paths: Vec<PathBuf>,
    /// Expect from now on what the plugin does now
    #[arg(long)]
    update: bool,
    /// The component to test [default: a build of this folder]
    #[arg(long, value_name = "FILE")]
    component: Option<PathBuf>,
}

/// Whether every case passes.
pub fn run(args: Args) -> anyhow::Result<bool> {
    let cases: Vec<Golden> = args.paths.iter().map(|path| Golden::find(path)).flatten_ok().try_collect()?;
    let runner = Runner::new(&component(args.component)?)?;
    let mut differing = 0;
    for golden in &cases {
        let name = printable(&golden.path.to_string_lossy());
        let result = match &golden.asked {
            Asked::Written(case) => runner.run(case),
            Asked::Recorded(recording) => runner.replay(recording),
        };
        let result = result.context(name.clone())?;
        let diff = golden.diff(&result.transcript)?;
        let (style, word) = match (&diff, args.update) {
            (None, _) => (GOOD, "ok"),
            (Some(_), true) => golden.update(&result.transcript).map(|()| (GOOD, "updated"))?,
            (Some(_), false) => (BAD, "FAILED"),
        };
        differing += usize::from(diff.is_some());
        let lines = [format!("{style}{word:7}{style:#} {name}")].into_iter();
        let lines = lines.chain(labelled("warning", &result.remarks.warnings));
        print(&lines.chain(diff.iter().flat_map(|diff| explain(diff, &result))).join("\n"))?;
    }
    let all = count(cases.len(), "case");
    print(&match (differing, args.update) {
        (0, _) => format!("\n{all} passed"),
        (_, true) => format!("\nupdated {differing} of {all}"),
        (_, false) => format!("\n{differing} of {all} failed: if the plugin is right, run this with --update"),
    })?;
    Ok(differing == 0 || args.update)
}

fn explain(diff: &str, result: &CaseResult) -> Vec<String> {
    painted(diff).chain(labelled("log", &result.log)).collect()
}

/// The lines of a diff, in colour.
pub fn painted(diff: &str) -> impl Iterator<Item = String> {
    let paint = |line: &str| {
        let style = match line.as_bytes() {
            [b'+', ..] => GOOD,
            [b'-', ..] => BAD,
            _ => Style::new(),
        };
        format!("{style}{}{style:#}", printable(line))
    };
    diff.lines().map(paint)
}
