//! `tranche plan`.

mod page;
mod text;
mod words;

use std::{path::PathBuf, process::ExitCode};

use chrono::{NaiveDate, SubsecRound};
use tranche_api::{Name, Time};
use tranche_sim::{plan::Question, scenario};

use crate::{
    show::{self, Output, print},
    simulate::{self, ScenarioArgs},
    target::{self, FromHub},
};

#[derive(clap::Args)]
#[command(after_help = "Exit status: 0 if the campaign is likely to end, and by --by; 1 if not; 2 for bad input.")]
pub struct Args {
    /// Files or folders of manifests with one Campaign, and perhaps a scenario; `-` is standard input
    #[arg(value_name = "PATH", required_unless_present = "from_hub")]
    paths: Vec<PathBuf>,
    /// Say whether it ends by the end of this day in UTC, or by this time, and what concurrency would
    #[arg(long, value_name = "DATE", value_parser = deadline)]
    by: Option<Time>,
    /// Count each night's sites by this label [default: region, if the sites have it]
    #[arg(short = 'L', long, value_name = "KEY", value_parser = target::label)]
    label: Option<Name>,
    /// The form of the output
    #[arg(short, long, value_enum, default_value_t = PlanFormat::Text)]
    output: PlanFormat,
    /// Show every note, every value of the label and every name
    #[arg(short, long)]
    verbose: bool,
    #[command(flatten, next_help_heading = "Scenario (flags override the file)")]
    scenario: ScenarioArgs,
    #[command(flatten)]
    hub: FromHub,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum PlanFormat {
    Text,
    Json,
    Yaml,
    Html,
}

fn deadline(text: &str) -> Result<Time, String> {
    match text.parse::<NaiveDate>() {
        Ok(date) => scenario::parse_start(&format!("{date}T23:59:59Z")),
        Err(_) => scenario::parse_start(text).map_err(|why| format!("{why}, or give a date such as 2026-03-14")),
    }
}

/// Plays the campaign and prints its calendar.
pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let input = args.hub.read(&args.paths)?;
    let mut scenario = args.scenario.load(&input)?;
    scenario.start.get_or_insert_with(|| show::now().trunc_subsecs(0));
    let plan = tranche_sim::plan::plan(&input, &scenario, &Question { label: args.label, by: args.by })?;
    print(&match args.output {
        PlanFormat::Text => simulate::text::remarks(&plan.remarks, args.verbose)? + &text::render(&plan, args.verbose),
        PlanFormat::Json => Output::Json.render(&plan, String::new),
        PlanFormat::Yaml => Output::Yaml.render(&plan, String::new),
        PlanFormat::Html => page::render(&plan),
    })?;
    Ok(simulate::exit_code(plan.is_met()))
}
