//! The verbs that a view offers: those that the user has the right to, and that would change something.

use itertools::Itertools;
use serde::Serialize;
use tranche_api::{Name, campaign::StoredCampaign, cgu::Cgu, steering::Verb};
use tranche_core::operator::{self, Command, Decision, HubState, Refused, Requester, Summary, is_open};

use super::context::Context;

#[derive(Serialize)]
pub struct Offer {
    pub verb: Verb,
    /// An approval names its stage, so that it cannot pass a later one that the reader has not seen.
    stage: Option<Name>,
}

fn rights(context: &Context, namespace: &Name) -> Vec<Verb> {
    let answer = context.source.live().and_then(|live| live.rights(namespace));
    context.or_gap(answer, "Your rights are not known, so nothing is offered").map_or(vec![], |it| it.to_vec())
}

pub fn for_hub(context: &Context) -> Vec<Offer> {
    let is_frozen = !context.hub.requests.freezes(context.reading.now).0.is_empty();
    let verbs = rights(context, &Name::default()).into_iter().filter(|verb| *verb == Verb::Freeze || is_frozen);
    verbs.map(|verb| Offer { verb, stage: None }).collect()
}

pub fn for_rollout(context: &Context, cgu: &Cgu, summary: &Summary) -> Vec<Offer> {
    let hub = HubState { cgus: &[], requests: &context.hub.requests, fleet: &context.hub.fleet };
    let can_skip = !summary.phase.has_ended() && summary.sites.iter().any(is_open);
    offers(context, &summary.namespace, can_skip, |command, from| Ok(vec![operator::decide(command, cgu, from, hub)?]))
}

pub fn for_campaign(context: &Context, campaign: &StoredCampaign) -> Vec<Offer> {
    let decide =
        |command: &Command, from: &Requester| operator::decide_for_campaign(command, campaign, from, &context.hub);
    offers(context, &campaign.metadata.namespace, campaign.status.completed_at.is_none(), decide)
}

fn offers(
    context: &Context,
    namespace: &Name,
    can_skip: bool,
    decide: impl Fn(&Command, &Requester) -> Result<Vec<Decision>, Refused>,
) -> Vec<Offer> {
    let from = Requester { user: Name::default(), reason: String::new(), now: context.reading.now };
    let stages = |command: Command| match decide(&command, &from) {
        Ok(decisions) => decisions.into_iter().filter_map(|it| Some(it.request?.spec.stage)).unique().collect_vec(),
        Err(Refused::Ambiguous(stages)) => stages,
        Err(_) => vec![],
    };
    let of_verb = |verb| {
        let stages = match verb {
            Verb::Pause => stages(Command::Pause),
            Verb::Resume => stages(Command::Resume),
            Verb::Cancel => stages(Command::Cancel),
            Verb::Retry => stages(Command::Retry { relapsed: false }),
            Verb::Approve => stages(Command::Approve { stage: None }),
            Verb::Skip if can_skip => vec![Name::default()],
            Verb::Skip | Verb::Freeze | Verb::Unfreeze => vec![],
        };
        stages.into_iter().map(move |stage| Offer { verb, stage: Some(stage).filter(|it| !it.is_empty()) })
    };
    rights(context, namespace).into_iter().flat_map(of_verb).collect()
}
