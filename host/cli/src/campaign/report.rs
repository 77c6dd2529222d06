//! A campaign's change record: each site with its turns, as data, as CSV and as a page.

use std::collections::BTreeMap;

use itertools::Itertools;
use maud::{Markup, html};
use serde_json::{Value, json};
use tranche_api::{
    Name, Time,
    campaign::{Counts, HopResult},
};
use tranche_core::{
    campaign::Member,
    operator::{CampaignSummary, CampaignTry, tries},
    text::rfc3339,
};

use crate::{
    report::{
        ChosenLabels, Sheet,
        page::{self, folded_table, plain_table, time},
    },
    show::{moment, printable},
};

/// A site that the campaign has now, or has given a turn.
#[derive(Default)]
struct Site<'a> {
    member: Option<&'a Member<'a>>,
    tries: Vec<CampaignTry<'a>>,
}

fn sites<'a>(summary: &'a CampaignSummary) -> BTreeMap<&'a Name, Site<'a>> {
    let mut sites = BTreeMap::<_, Site>::new();
    for member in summary.survey.iter().flat_map(|survey| &survey.members) {
        sites.entry(&member.cluster.name).or_default().member = Some(member);
    }
    tries(&summary.campaign.status).for_each(|turn| sites.entry(turn.site).or_default().tries.push(turn));
    sites
}

impl Site<'_> {
    /// Its ring, its version, its standing and the cause of that. One that has left the campaign has only the first.
    fn cells(&self, summary: &CampaignSummary) -> [String; 4] {
        let ring = self
            .member
            .map(|it| &summary.campaign.spec.rings[it.ring].name)
            .or(self.tries.first().map(|it| &it.rollout.ring));
        let version = self.member.and_then(|it| it.cluster.version.as_deref());
        let standing = self.member.map(|member| &member.standing);
        [ring.map(Name::as_str), version, standing.map(|it| it.words()), standing.and_then(|it| it.cause())]
            .map(|cell| cell.unwrap_or_default().to_owned())
    }
}

pub fn data(summary: &CampaignSummary, labels: &ChosenLabels) -> Value {
    let site = |(name, site): (&Name, Site)| {
        let mut data = site.member.map_or_else(|| json!({ "name": name }), |it| super::site_data(summary.campaign, it));
        let turn = |it: &CampaignTry| json!({ "rollout": it.rollout.name, "result": it.result, "cause": it.cause });
        data["turns"] = site.tries.iter().map(turn).collect();
        labels.add_to(&mut data, name);
        data
    };
    let rollouts = summary.campaign.status.rollouts.iter().map(|record| json!(record));
    let mut data = super::data(summary);
    data["rollouts"] = rollouts.update(|it| _ = it.as_object_mut().map(|it| it.remove("results"))).collect();
    data["sites"] = sites(summary).into_iter().map(site).collect();
    data
}

/// A row for each turn, and one for each site that has had none.
pub fn csv(summary: &CampaignSummary, labels: &ChosenLabels) -> anyhow::Result<String> {
    let headings = [
        "namespace",
        "campaign",
        "site",
        "ring",
        "version",
        "standing",
        "cause",
        "hop",
        "rollout",
        "result",
        "reason",
        "ended",
    ];
    let (mut sheet, key) = (Sheet::new(&headings, labels)?, summary.campaign.metadata.key());
    for (name, site) in sites(summary) {
        let turns = site.tries.iter().map(|CampaignTry { rollout, result, cause, .. }| {
            let ended = rollout.ended_at.map(rfc3339).unwrap_or_default();
            [rollout.version.to_string(), rollout.name.to_string(), format!("{result:?}"), cause.to_string(), ended]
        });
        for turn in turns.pad_using(1, |_| Default::default()) {
            let own = [&key.namespace, &key.name, name].map(Name::to_string);
            sheet.add(name, own.into_iter().chain(site.cells(summary)).chain(turn))?;
        }
    }
    sheet.finish()
}

pub fn page(summary: &CampaignSummary, now: Time) -> String {
    let (campaign, phase) = (summary.campaign, summary.phase());
    let (key, status) = (campaign.metadata.key().to_string(), &campaign.status);
    let Counts { succeeded, in_flight, waiting, retrying, stragglers, unfit, skipped, ahead, .. } = status.counts;
    let counts = [
        ("Complete", succeeded, "succeeded"),
        ("Complete", ahead, "ahead"),
        ("InFlight", in_flight, "in flight"),
        ("Waiting", waiting, "waiting"),
        ("TimedOut", retrying, "to be tried again"),
        ("Failed", stragglers, "left behind"),
        ("Refused", unfit, "unfit"),
        ("Skipped", skipped, "skipped"),
    ];
    let facts = [
        ("Hops", Some(campaign.spec.hops.iter().map(|hop| &hop.version).join(", "))),
        ("Started", status.started_at.map(moment)),
        ("Ended", status.completed_at.map(moment)),
        ("As of", status.completed_at.is_none().then(|| moment(now))),
    ];
    let body = html! {
        article {
            p.kind { "Change record of a campaign" }
            h1 { (key) " " span.phase data-phase=(phase) { (phase) } }
            p.verdict { (printable(summary.condition().map_or("", |it| &it.message))) }
            ul.counts {
                @for (tone, number, words) in counts { @if number > 0 { li data-result=(tone) { b { (number) } " " (words) } } }
            }
            dl { @for (term, text) in facts { @if let Some(text) = text { div { dt { (term) } dd { (printable(&text)) } } } } }
            (tables(summary))
        }
    };
    page::document(&format!("Change record: campaign {key}"), body)
}

fn tables(summary: &CampaignSummary) -> Markup {
    let status = &summary.campaign.status;
    let share = |counts: Counts| format!("{} of {}", counts.succeeded, counts.total);
    let rings = status.rings.iter().map(|ring| {
        let (name, phase) = (ring.name.to_string(), format!("{:?}", ring.phase));
        [name, phase, share(ring.counts), time(ring.started_at), time(ring.passed_at), ring.approved_by.to_string()]
    });
    let hubs = status.hubs.iter().map(|hub| {
        let counts = hub.rings.iter().map(|ring| ring.counts).sum();
        [hub.name.to_string(), format!("{:?}", hub.state), share(counts), hub.message.clone()]
    });
    let rollouts = status.rollouts.iter().map(|it| {
        let sizes = it.results.iter().map(|group| (group.result, group.clusters.len())).into_grouping_map().sum();
        let results =
            sizes.into_iter().sorted().map(|(result, sites): (HopResult, _)| format!("{sites} {result:?}")).join(", ");
        [
            it.name.to_string(),
            it.version.to_string(),
            time(Some(it.created_at)),
            time(it.ended_at),
            it.reason.to_string(),
            results,
        ]
    });
    let all = sites(summary);
    let row = |(name, site): (&&Name, &Site)| {
        let [ring, version, standing, cause] = site.cells(summary);
        [name.to_string(), ring, version, standing, site.tries.len().to_string(), cause]
    };
    let is_behind = |(_, site): &(&&Name, &Site)| site.member.is_some_and(|member| member.standing.cause().is_some());
    const SITE: [&str; 6] = ["Site", "Ring", "Version", "Standing", "Turns", "Cause"];
    html! {
        (plain_table("Rings", ["Ring", "Phase", "Succeeded", "Opened", "Passed", "Approved by"], rings.collect()))
        (plain_table("Hubs", ["Hub", "State", "Succeeded", "It says"], hubs.collect()))
        (page::steering_table(&status.steering))
        (plain_table("Rollouts", ["Rollout", "Hop", "Made", "Ended", "Reason", "Sites"], rollouts.collect()))
        (folded_table("Sites that are behind", SITE, all.iter().filter(is_behind).map(row).collect()))
        (folded_table("All sites", SITE, all.iter().map(row).collect()))
    }
}
