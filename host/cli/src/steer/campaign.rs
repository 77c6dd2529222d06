//! The steering commands, given a campaign.

use anyhow::Context;
use serde_json::json;
use tranche_api::{Kind, Name};
use tranche_core::operator::{self, CampaignSummary, Command, Refused};

use super::{
    outcome::{Outcome, done_to_any, refuse},
    writes::{self, Options, patch, undone_by_git},
};
use crate::target::{self, Session, or_warn};

/// Gives a command once. Returns `None` if the campaign changed under its patch.
pub fn give(
    session: &Session,
    name: &Name,
    command: &Command,
    options: &Options,
) -> anyhow::Result<Option<Vec<Outcome>>> {
    let (key, from) = (session.key(name), options.requester(session)?);
    let read = session.runtime.block_on(session.client.campaign(&key));
    let (campaign, whole) = read.with_context(|| format!("cannot read campaign {key}"))?;
    let mut hub = session.rollouts_of(&key);
    hub.requests = writes::requests(session, &target::rollout_verbs(), command.verb())?;
    hub.fleet = match command {
        _ if campaign.spec.hubs.is_some() => Default::default(),
        Command::Skip { .. } => session.fleet()?,
        _ => or_warn(session.fleet(), "the sites that this touches are not named"),
    };
    let decisions = match operator::decide_for_campaign(command, &campaign, &from, &hub) {
        Ok(decisions) => decisions,
        Err(refused) => {
            let summary = CampaignSummary::of(&campaign, &hub, from.now);
            let cause = summary.condition().filter(|_| matches!(refused, Refused::CampaignHeld(_)));
            return Err(refuse(&format!("campaign {key}"), &refused, cause.map(|it| it.message.clone())));
        }
    };
    let mut outcomes = vec![];
    for decision in decisions {
        if !options.dry_run && !patch(session, Kind::Campaign, &campaign.metadata, &decision)? {
            return Ok(None);
        }
        let rollout = decision.request.as_ref().map(|it| &it.spec.rollout).filter(|name| !name.is_empty());
        outcomes.push(Outcome {
            verb: command.verb(),
            subject: Some(
                rollout.map_or((Kind::Campaign, key.clone()), |name| (Kind::ClusterGroupUpgrade, session.key(name))),
            ),
            rollout: None,
            name: options.create(session, &decision)?,
            done: done_to_any(command, &decision),
            warnings: undone_by_git(&decision, &whole).collect(),
            decision,
        });
    }
    Ok(Some(outcomes))
}

pub fn print(outcomes: &[Outcome], options: &Options) -> anyhow::Result<()> {
    let data = json!({ "items": outcomes.iter().map(|it| it.data(options.dry_run)).collect::<Vec<_>>() });
    options
        .output
        .print(&data, || outcomes.iter().map(|it| it.text(options.dry_run)).collect::<Vec<_>>().join("\n"))?;
    outcomes.iter().for_each(Outcome::warn);
    Ok(())
}
