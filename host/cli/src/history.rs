//! `tranche history`.

use std::process::ExitCode;

use anyhow::ensure;
use itertools::Itertools;
use serde_json::json;
use tranche_api::{Name, cluster::Cluster};
use tranche_core::operator::{self, HistoryEntry, is_setback};

use crate::{
    show::{self, BAD, BOLD, Output, PLAIN, length, moment, paint, printable},
    target::{self, RolloutSource, or_warn},
};

#[derive(clap::Args)]
#[command(after_help = "The rollouts of every namespace count, unless -n names one.")]
pub struct Args {
    /// The ManagedCluster
    #[arg(value_parser = target::name)]
    site: Name,
    /// The form of the output
    #[arg(short, long, value_enum, default_value_t = Output::Text)]
    output: Output,
    #[command(flatten)]
    origin: RolloutSource,
}

pub fn run(Args { site, output, origin }: Args) -> anyhow::Result<ExitCode> {
    let reader = origin.open()?;
    let rollouts = reader.find(None, origin.scope.is_unnarrowed())?;
    let rollouts = rollouts.iter().map(|it| (&*it.cgu, &it.summary)).collect_vec();
    let entries = operator::history(&site, &rollouts, &reader.campaigns(origin.scope.is_unnarrowed()));
    let cluster = or_warn(reader.clusters(Some(&site)), "its version and availability are not shown").remove(&site);
    ensure!(cluster.is_some() || !entries.is_empty(), "found no ManagedCluster {site}, and no rollout that has it");
    let data = json!({
        "site": site,
        "version": cluster.as_ref().and_then(|it| it.version.as_ref()),
        "available": cluster.as_ref().and_then(|it| it.availability()),
        "items": entries,
    });
    output.print(&data, || text(&site, cluster.as_deref(), &entries))?;
    Ok(ExitCode::SUCCESS)
}

fn text(site: &Name, cluster: Option<&Cluster>, entries: &[HistoryEntry]) -> String {
    let version = cluster.and_then(|it| it.version.as_ref()).map(|version| format!("  {}", printable(version)));
    let available = cluster.and_then(Cluster::availability).map(|is| if is { "  available" } else { "  unavailable" });
    let title = format!("{}{}{}", paint(BOLD, site), version.unwrap_or_default(), available.unwrap_or_default());
    if entries.is_empty() {
        return format!("{title}\n\nNo rollout has it.");
    }
    let rows = entries.iter().map(|entry| {
        let took = entry.started_at.zip(entry.ended_at).map(|(start, end)| length(end - start));
        let result = operator::state_at(entry.result, entry.step.as_ref());
        vec![
            (entry.at.map_or("-".into(), moment), PLAIN),
            (format!("{}/{}", entry.namespace, entry.rollout), PLAIN),
            (entry.attempt.to_string(), PLAIN),
            (took.unwrap_or("-".into()), PLAIN),
            (result, if is_setback(entry.result) { BAD } else { PLAIN }),
        ]
    });
    let table = show::headed_table(&["WHEN", "ROLLOUT", "ATTEMPT", "TOOK", "RESULT"], rows);
    let causes = entries.iter().map(|entry| {
        let details = operator::details(entry.cause.as_ref(), None, entry.pre_caching);
        entry.reason.iter().chain(&details).map(|line| format!("\n  {}", printable(line))).join("")
    });
    let rows =
        table.lines().zip(std::iter::once(String::new()).chain(causes)).map(|(row, below)| row.to_owned() + &below);
    format!("{title}\n\n{}", rows.format("\n"))
}
