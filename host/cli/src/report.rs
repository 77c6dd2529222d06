//! `tranche report`.

mod chart;
pub mod page;

use std::process::ExitCode;

use anyhow::ensure;
use csv::{QuoteStyle, Writer, WriterBuilder};
use itertools::Itertools;
use serde_json::{Value, json};
use tranche_api::{Name, Time};
use tranche_core::operator::{Contents, ManagedClusters, approvals, every_site};

use crate::{
    campaign,
    show::{self, Output, print, printable},
    target::{self, RolloutSource, Snapshot, Subject},
};

#[derive(clap::Args)]
#[command(after_help = "The report goes to standard output: tranche report upgrade -o html > upgrade.html")]
pub struct Args {
    /// The ClusterGroupUpgrade, or campaign/NAME [default: every rollout in the namespace]
    #[arg(value_name = "CGU", value_parser = target::subject)]
    name: Option<Subject>,
    /// Report on the rollouts of every namespace
    #[arg(short = 'A', long, conflicts_with = "name")]
    all_namespaces: bool,
    /// Add a column with each site's value of this label; may be repeated, or list several with commas
    #[arg(short = 'L', long = "label", value_name = "LABEL", value_delimiter = ',', value_parser = target::label)]
    labels: Vec<Name>,
    /// The form of the output
    #[arg(short, long, value_enum, default_value_t = ReportFormat::Csv)]
    output: ReportFormat,
    #[command(flatten)]
    origin: RolloutSource,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum ReportFormat {
    Csv,
    Html,
    Json,
    Yaml,
}

/// The labels that a report carries.
#[derive(Default)]
pub struct ChosenLabels {
    keys: Vec<Name>,
    clusters: ManagedClusters,
}

impl ChosenLabels {
    /// Each key, with a site's present value.
    fn of(&self, site: &str) -> impl Iterator<Item = (&Name, Option<&Name>)> {
        let cluster = self.clusters.get(site);
        self.keys.iter().map(move |key| (key, cluster.and_then(|cluster| cluster.labels.get(key))))
    }

    /// Adds them to a site's data, unless none was chosen.
    pub fn add_to(&self, data: &mut Value, site: &str) {
        if !self.keys.is_empty() {
            data["labels"] = self.of(site).map(|(key, value)| (key.as_str(), json!(value))).collect();
        }
    }
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    ensure!(args.labels.is_empty() || args.output != ReportFormat::Html, "--label is for CSV, JSON and YAML");
    let reader = args.origin.open()?;
    let clusters = if args.labels.is_empty() { ManagedClusters::new() } else { reader.fleet()? };
    show::warn_of_unknown_labels(&args.labels, &clusters);
    let labels = ChosenLabels { keys: args.labels.into_iter().unique().collect(), clusters };
    if let Some(Subject::Campaign(name)) = &args.name {
        let seen = reader.campaign(name, true)?;
        let summary = seen.summary();
        let (csv, page) = (|| campaign::report::csv(&summary, &labels), || campaign::report::page(&summary, seen.at));
        return args.output.print(csv, page, || campaign::report::data(&summary, &labels));
    }
    let mut all = reader.rollouts(args.name.as_ref().and_then(Subject::rollout), args.all_namespaces)?;
    for Snapshot { cgu, summary, .. } in &mut all {
        summary.sites.extend(every_site(cgu).into_iter().skip(summary.sites.len()));
    }
    let data = || json!({ "items": all.iter().map(|it| record(it, &labels)).collect::<Value>() });
    args.output.print(|| labelled_csv(&all, &labels), || page::render(&all, None), data)
}

impl ReportFormat {
    fn print(
        self,
        csv: impl FnOnce() -> anyhow::Result<String>,
        page: impl FnOnce() -> String,
        data: impl FnOnce() -> Value,
    ) -> anyhow::Result<ExitCode> {
        print(&match self {
            ReportFormat::Csv => csv()?,
            ReportFormat::Html => page(),
            ReportFormat::Json => Output::Json.render(&data(), String::new),
            ReportFormat::Yaml => Output::Yaml.render(&data(), String::new),
        })?;
        Ok(ExitCode::SUCCESS)
    }
}

fn record(Snapshot { cgu, summary, .. }: &Snapshot, labels: &ChosenLabels) -> Value {
    let mut data = show::rollout_data(summary, |_| true);
    for (index, site) in summary.sites.iter().enumerate() {
        labels.add_to(&mut data["sites"][index], &site.name);
    }
    data["approvals"] = json!(approvals(cgu));
    data["contents"] = json!(Contents::of(cgu));
    data["attempts"] = json!(cgu.status.tranche.attempts);
    data
}

/// A row for each site.
pub fn csv(all: &[Snapshot]) -> anyhow::Result<String> {
    labelled_csv(all, &ChosenLabels::default())
}

fn labelled_csv(all: &[Snapshot], labels: &ChosenLabels) -> anyhow::Result<String> {
    let headings = [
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
        "violation",
        "available",
        "precaching",
    ];
    let mut sheet = Sheet::new(&headings, labels)?;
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
            site.cause.as_ref().and_then(|cause| cause.violation.as_ref()).map(Name::to_string),
            site.cause.as_ref().and_then(|cause| cause.available).map(|is| is.to_string()),
            site.pre_caching.map(String::from),
        ];
        sheet.add(&site.name, cells.map(Option::unwrap_or_default))?;
    }
    sheet.finish()
}

/// CSV whose rows are each about a site, and end with its labels.
pub struct Sheet<'a> {
    out: Writer<Vec<u8>>,
    labels: &'a ChosenLabels,
}

impl<'a> Sheet<'a> {
    pub fn new(headings: &[&str], labels: &'a ChosenLabels) -> anyhow::Result<Sheet<'a>> {
        // Quotes keep a cell whole in a spreadsheet that splits at semicolons.
        let mut out = WriterBuilder::new().quote_style(QuoteStyle::NonNumeric).from_writer(vec![]);
        let own = headings.iter().map(|heading| heading.to_string());
        out.write_record(own.chain(labels.keys.iter().map(|key| format!("label:{key}"))))?;
        Ok(Sheet { out, labels })
    }

    pub fn add(&mut self, site: &str, cells: impl IntoIterator<Item = String>) -> anyhow::Result<()> {
        let labels = self.labels.of(site).map(|(_, value)| value.map(Name::to_string).unwrap_or_default());
        Ok(self.out.write_record(cells.into_iter().chain(labels).map(|cell| escape_formula(&cell)))?)
    }

    pub fn finish(self) -> anyhow::Result<String> {
        Ok(String::from_utf8(self.out.into_inner()?)?.trim_end().into())
    }
}

/// Keeps a spreadsheet from taking a cell for a formula.
fn escape_formula(text: &str) -> String {
    let text = printable(text);
    if text.trim_start().starts_with(['=', '+', '-', '@']) { format!("'{text}") } else { text }
}
