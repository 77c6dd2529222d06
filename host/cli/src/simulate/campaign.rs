//! How a simulated campaign ended, as text for a terminal.

use itertools::Itertools;
use tranche_api::campaign::{Counts, Straggling};
use tranche_sim::{
    report::{CampaignOutcome, elapsed},
    text::count,
};

use crate::show::{PLAIN, headed_table, printable};

/// Its message, rings, hubs and stragglers, indented.
pub fn text(campaign: &CampaignOutcome, verbose: bool) -> String {
    let moment = |at: Option<i64>| at.map(|at| if at < 0 { "earlier".into() } else { elapsed(at) }).unwrap_or_default();
    let row = |name: &str, state: String, counts: &Counts, times: &[Option<i64>]| {
        let figures = [counts.total, counts.succeeded, counts.stragglers].map(|it| it.to_string());
        let cells = [name.to_owned(), state].into_iter().chain(figures).chain(times.iter().map(|it| moment(*it)));
        cells.map(|cell| (cell, PLAIN)).collect()
    };
    let mut parts = vec![printable(&format!("{}: {}", campaign.reason, campaign.message))];
    parts.extend(campaign.source.iter().map(|source| printable(&format!("at {source}"))));
    if !campaign.rings.is_empty() {
        let rings = campaign.rings.iter();
        let rows = rings.map(|it| row(&it.name, format!("{:?}", it.phase), &it.counts, &[it.started_at, it.passed_at]));
        parts.push(headed_table(&["RING", "PHASE", "SITES", "SUCCEEDED", "STRAGGLERS", "OPENED", "PASSED"], rows));
    }
    if !campaign.hubs.is_empty() {
        let rows = campaign.hubs.iter().map(|hub| row(&hub.name, format!("{:?}", hub.state), &hub.counts, &[]));
        parts.push(headed_table(&["HUB", "STATE", "SITES", "SUCCEEDED", "STRAGGLERS"], rows));
    }
    parts.extend(campaign.stragglers.iter().map(|group| printable(&left_behind(group, verbose))));
    parts.iter().flat_map(|part| part.lines()).map(|line| format!("  {line}")).join("\n")
}

/// Stragglers of one cause, in a sentence.
pub fn left_behind(Straggling { cause, count: sites, clusters }: &Straggling, verbose: bool) -> String {
    let sites = *sites as usize;
    let shown = if verbose { clusters.len() } else { clusters.len().min(3) };
    let names = match sites - shown.min(sites) {
        0 => clusters.iter().join(", "),
        more => format!("{} and {more} more", clusters[..shown].iter().join(", ")),
    };
    format!("left behind, {} ({names}): {cause}", count(sites, "site"))
}
