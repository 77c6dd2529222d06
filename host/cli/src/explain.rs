//! `tranche explain`.

use std::process::ExitCode;

use anyhow::anyhow;
use itertools::Itertools;
use serde_json::json;
use tranche_api::{Name, Time, cgu::RequestRecord};
use tranche_core::{
    operator::{Cause, Explanation},
    rollout::Site,
};

use crate::{
    campaign,
    show::{self, BOLD, BUSY, DIM, Output, paint, printable, when},
    target::{self, CampaignSnapshot, RolloutSource, Snapshot, Subject},
};

#[derive(clap::Args)]
pub struct Args {
    /// The ClusterGroupUpgrade, or campaign/NAME; not needed for a file that holds one rollout
    #[arg(value_name = "CGU", value_parser = target::subject, required_unless_present = "filename")]
    name: Option<Subject>,
    /// One of its sites
    site: Option<Name>,
    /// The form of the output
    #[arg(short, long, value_enum, default_value_t = Output::Text)]
    output: Output,
    #[command(flatten)]
    origin: RolloutSource,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let reader = args.origin.open()?;
    if let Some(Subject::Campaign(name)) = &args.name {
        return explain_campaign(&args, &reader.campaign(name, true)?).map(|()| ExitCode::SUCCESS);
    }
    let Snapshot { summary, at, .. } = reader.one(args.name.as_ref().and_then(Subject::rollout))?;
    let evidence = reader.evidence(&summary, args.site.as_ref());
    let explanation = match &args.site {
        Some(site) => {
            summary.explain_site(site, &evidence, show::program()).map_err(|it| anyhow!("{} {it}", summary.key()))?
        }
        None => summary.explain(&evidence, show::program()),
    };
    let site = summary.sites.iter().find(|site| Some(&site.name) == args.site.as_ref());
    let mut data = json!(explanation);
    (data["phase"], data["reason"]) = (json!(summary.phase), json!(summary.reason));
    data["site"] = json!(site.map(show::site_data));
    (data["hold"], data["steering"]) = (json!(summary.hold), json!(summary.steering));
    args.output.print(&data, || text(&explanation, site, at) + &steering(&summary.steering))?;
    Ok(ExitCode::SUCCESS)
}

fn explain_campaign(args: &Args, seen: &CampaignSnapshot) -> anyhow::Result<()> {
    let (summary, status) = (seen.summary(), &seen.campaign.status);
    let explanation = match &args.site {
        Some(site) => (summary.explain_site(site, show::program()))
            .map_err(|it| anyhow!("campaign {} {it}", seen.campaign.metadata.key()))?,
        None => summary.explain(show::program()),
    };
    let member = summary.survey.as_ref().zip(args.site.as_ref()).and_then(|(survey, site)| survey.member(site));
    let mut data = json!(explanation);
    (data["phase"], data["reason"]) =
        (json!(summary.phase().replace(' ', "-")), json!(summary.condition().map(|it| &it.reason)));
    data["site"] = json!(member.map(|member| campaign::site_data(&seen.campaign, member)));
    (data["hold"], data["steering"]) = (json!(status.hold), json!(status.steering));
    args.output.print(&data, || text(&explanation, None, seen.at) + &steering(&status.steering))
}

fn steering(requests: &[RequestRecord]) -> String {
    let lines = show::requests(requests).map(|text| format!("\n  {}", printable(&text))).join("");
    if lines.is_empty() { lines } else { format!("\n\n{}{lines}", paint(BOLD, "Operators asked for:")) }
}

fn text(Explanation { headline, causes, .. }: &Explanation, site: Option<&Site>, now: Time) -> String {
    let times =
        site.into_iter().flat_map(|it| [("started", it.started_at), ("ended", it.ended_at), ("deadline", it.deadline)]);
    let times = times.filter_map(|(what, time)| Some(paint(DIM, &format!("  {what:8} {}", when(time?, now)))));
    let causes = causes.iter().map(|Cause { why, details, remedy }| {
        let details = details.iter().map(|line| format!("\n  {}", printable(line))).join("");
        let remedy = remedy.as_ref().map(|text| format!("\n  {}", paint(BUSY, &format!("-> {text}"))));
        format!("\n- {}{details}{}", printable(why), remedy.unwrap_or_default())
    });
    std::iter::once(paint(BOLD, headline)).chain(times).chain(causes).join("\n")
}
