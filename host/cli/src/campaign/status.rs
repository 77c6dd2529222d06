//! Campaigns' progress as text for a terminal.

use anstyle::Style;
use itertools::Itertools;
use tranche_api::{
    Time,
    campaign::{Counts, HubState, HubStatus, RingPhase, RingStatus},
};
use tranche_core::{campaign::soak_end, operator::CampaignSummary, rollout::SiteStatus};

use crate::show::{self, BAD, BOLD, BUSY, GOOD, PLAIN, WARNING, moment, paint, printable, when};

const COUNTS: [&str; 6] = ["PROGRESS", "SUCCEEDED", "IN-FLIGHT", "WAITING", "RETRYING", "LEFT-BEHIND"];

fn style(phase: &str) -> Style {
    match phase {
        "succeeded" => GOOD,
        "running" => BUSY,
        "failed" | "invalid" => BAD,
        _ => WARNING,
    }
}

fn count_cells(counts: &Counts) -> [(String, Style); 6] {
    let Counts { total, succeeded, in_flight, waiting, retrying, stragglers, unfit, skipped, .. } = *counts;
    let parts = [succeeded, retrying + stragglers, in_flight, waiting].map(|count| count as usize);
    let alarming = |count: u32, style| (count.to_string(), if count > 0 { style } else { PLAIN });
    [
        (format!("[{}]", show::bar(parts, 20).map(|(marks, _)| marks).join("")), PLAIN),
        (format!("{succeeded}/{total}"), PLAIN),
        (in_flight.to_string(), PLAIN),
        (waiting.to_string(), PLAIN),
        alarming(retrying, WARNING),
        alarming(stragglers + unfit + skipped, BAD),
    ]
}

/// A line for each campaign.
pub fn list(all: &[CampaignSummary]) -> String {
    let rows = all.iter().map(|summary| {
        let (metadata, phase) = (&summary.campaign.metadata, summary.phase());
        let name = [(metadata.namespace.to_string(), PLAIN), (format!("campaign/{}", metadata.name), PLAIN)];
        let reason = (summary.condition().map_or("-".into(), |it| it.reason.to_string()), PLAIN);
        let counts = count_cells(&summary.campaign.status.counts);
        name.into_iter().chain([(phase.replace(' ', "-"), style(phase))]).chain(counts).chain([reason]).collect()
    });
    show::headed_table(&[&["NAMESPACE", "NAME", "PHASE"][..], &COUNTS, &["REASON"]].concat(), rows)
}

/// All about one campaign.
pub fn detail(summary: &CampaignSummary, now: Time) -> String {
    let (campaign, phase) = (summary.campaign, summary.phase());
    let (key, status) = (campaign.metadata.key(), &campaign.status);
    let title = format!("{}  {}", paint(BOLD, &format!("Campaign {key}")), paint(style(phase).bold(), phase));
    let times = [("Started", status.started_at), ("Ended", status.completed_at)];
    let facts = [("Hops", Some(campaign.spec.hops.iter().map(|hop| &hop.version).join(", ")))]
        .into_iter()
        .chain(times.map(|(what, time)| (what, time.map(|time| when(time, now)))))
        .chain([("State", summary.condition().map(|it| it.message.clone()))])
        .chain(show::requests(&status.steering).map(|text| ("Asked", Some(text))));
    let facts = facts.filter_map(|(what, text)| Some(format!("{what:7}  {}", printable(&text?))));
    let rings = table(["RING", "PHASE"], status.rings.iter().map(|ring| ring_row(summary, ring)).collect());
    let hubs =
        table(["HUB", "STATE"], status.hubs.iter().map(|hub| hub_row(hub, status.completed_at.is_some())).collect());
    let running = summary.running.iter().map(|rollout| {
        let [ended, in_flight] = [SiteStatus::Complete, SiteStatus::InFlight].map(|it| rollout.with(it).count());
        let state = paint(show::phase_style(rollout), rollout.words());
        let (name, sites, message) = (printable(&rollout.name), rollout.sites.len(), printable(&rollout.message));
        format!("Rollout {name}  {state}  {ended} of {sites} complete, {in_flight} in flight: {message}")
    });
    let estimate = (status.completed_at.is_none() && status.hubs.is_empty()).then(|| {
        format!(
            "For its calendar, run: {} plan --from-hub --campaign {} -n {}",
            show::program(),
            key.name,
            key.namespace
        )
    });
    let parts = [
        title,
        facts.format("\n").to_string(),
        rings,
        hubs,
        running.format("\n").to_string(),
        estimate.unwrap_or_default(),
    ];
    parts.iter().filter(|part| !part.is_empty()).join("\n\n")
}

/// A row has a name, a state, counts and a note.
type Row = (String, (String, Style), Counts, String);

fn table(headings: [&str; 2], rows: Vec<Row>) -> String {
    if rows.is_empty() {
        return String::new();
    }
    let cells = |(name, state, counts, note): Row| {
        [(name, PLAIN), state].into_iter().chain(count_cells(&counts)).chain([(note, PLAIN)]).collect()
    };
    show::headed_table(&[&headings[..], &COUNTS, &["NOTE"]].concat(), rows.into_iter().map(cells))
}

fn ring_row(summary: &CampaignSummary, ring: &RingStatus) -> Row {
    let approver =
        if ring.approved_by.is_empty() { String::new() } else { format!(", approved by {}", ring.approved_by) };
    // The last ring has no other to pass the turn to, and ends with the campaign.
    let is_over = ring.phase == RingPhase::Progressing && summary.campaign.status.completed_at.is_some();
    let (style, note) = match ring.phase {
        RingPhase::Passed => (GOOD, ring.passed_at.map(|time| format!("passed at {}{approver}", moment(time)))),
        RingPhase::Soaking => {
            (BUSY, soak_end(summary.campaign, &ring.name).map(|time| format!("until {}", moment(time))))
        }
        RingPhase::Progressing if is_over => (PLAIN, None),
        RingPhase::Progressing => (BUSY, None),
        RingPhase::WaitingForApproval => (WARNING, None),
        RingPhase::Failing => (BAD, None),
        RingPhase::Pending => (PLAIN, None),
    };
    let unsound = (ring.counts.unsound > 0).then(|| format!("{} unavailable or non-compliant", ring.counts.unsound));
    (
        ring.name.to_string(),
        (if is_over { "Ended".into() } else { format!("{:?}", ring.phase) }, style),
        ring.counts,
        note.into_iter().chain(unsound).join("; "),
    )
}

fn hub_row(hub: &HubStatus, is_over: bool) -> Row {
    let (style, note) = match hub.state {
        HubState::Reporting if is_over => (GOOD, String::new()),
        HubState::Reporting => (if hub.is_held { WARNING } else { GOOD }, hub.reason.to_string()),
        HubState::Silent => (BAD, format!("as last reported; it starts nothing after {}", moment(hub.grant.until))),
        HubState::Leaving => (WARNING, format!("it starts nothing after {}", moment(hub.grant.until))),
        HubState::NotReady => (BAD, hub.message.clone()),
    };
    (hub.name.to_string(), (format!("{:?}", hub.state), style), hub.rings.iter().map(|ring| ring.counts).sum(), note)
}
