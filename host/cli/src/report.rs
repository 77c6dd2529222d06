//! `tranche report`.

mod chart;
pub mod page;

use std::process::ExitCode;

use csv::{QuoteStyle, WriterBuilder};
use serde_json::{Value, json};
use tranche_api::{Name, Time};
use tranche_core::operator::{Contents, approvals, every_site};

use crate::{
    show::{self, Output, print, printable},
    target::{self, RolloutSource, Snapshot},
};

#[derive(clap::Args)]
#[command(after_help = "The report goes to standard output: tranche report upgrade -o html > upgrade.html")]
pub struct Args {
    /// The ClusterGroupUpgrade [default: all in the namespace]
    #[arg(value_name = "CGU", value_parser = target::rollout)]
    name: Option<Name>,
    /// Report on the rollouts of every namespace
    #[arg(short = 'A', long, conflicts_with = "name")]
    all_namespaces: bool,
    /// The form of the output
    #[arg(short, long, value_enum, default_value_t = ReportFormat::Csv)]
    output: ReportFormat,
    #[command(flatten)]
    origin: RolloutSource,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum ReportFormat {
    Csv,
    Html,
    Json,
    Yaml,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let mut all = args.origin.read(args.name.as_ref(), args.all_namespaces)?;
    for Snapshot { cgu, summary, .. } in &mut all {
        summary.sites.extend(every_site(cgu).into_iter().skip(summary.sites.len()));
    }
    let data = || json!({ "items": all.iter().map(record).collect::<Value>() });
    print(&match args.output {
        ReportFormat::Csv => csv(&all)?,
        ReportFormat::Html => page::render(&all, None),
        ReportFormat::Json => Output::Json.render(&data(), String::new),
        ReportFormat::Yaml => Output::Yaml.render(&data(), String::new),
    })?;
    Ok(ExitCode::SUCCESS)
}

fn record(Snapshot { cgu, summary, .. }: &Snapshot) -> Value {
    let mut data = show::rollout_data(summary, |_| true);
    data["approvals"] = json!(approvals(cgu));
    data["contents"] = json!(Contents::of(cgu));
    data["attempts"] = json!(cgu.status.tranche.attempts);
    data
}

/// A row for each site.
pub fn csv(all: &[Snapshot]) -> anyhow::Result<String> {
    // Quotes keep a cell whole in a spreadsheet that splits at semicolons.
    let mut out = WriterBuilder::new().quote_style(QuoteStyle::NonNumeric).from_writer(vec![]);
    out.write_record([
        "namespace",
        "rollout",
        "site",
        "result",
        "batch",
        "step",
        "started",
        "ended",
        "seconds",
        "reason",
    ])?;
    let time = |time: Option<Time>| time.map(|it| it.to_rfc3339_opts(chrono::SecondsFormat::Secs, true));
    for (rollout, site) in all.iter().flat_map(|it| it.summary.sites.iter().map(|site| (&it.summary, site))) {
        let cells = [
            Some(rollout.namespace.to_string()),
            Some(rollout.name.to_string()),
            Some(site.name.to_string()),
            Some(site.status.name().into()),
            site.batch.map(|batch| batch.to_string()),
            site.step.as_ref().map(Name::to_string),
            time(site.started_at),
            time(site.ended_at),
            site.started_at.zip(site.ended_at).map(|(start, end)| (end - start).num_seconds().to_string()),
            Some(site.reason.clone()),
        ];
        out.write_record(cells.map(|cell| escape_formula(&cell.unwrap_or_default())))?;
    }
    Ok(String::from_utf8(out.into_inner()?)?.trim_end().into())
}

/// Keeps a spreadsheet from taking a cell for a formula.
fn escape_formula(text: &str) -> String {
    let text = printable(text);
    if text.trim_start().starts_with(['=', '+', '-', '@']) { format!("'{text}") } else { text }
}
