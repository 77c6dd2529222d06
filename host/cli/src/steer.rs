//! `tranche pause`, `resume`, `cancel`, `retry`, `approve` and `skip`.

pub mod freeze;
mod outcome;
mod writes;

use std::{process::ExitCode, sync::Arc};

use anyhow::{Context, bail};
use serde_json::{Value, json};
use tranche_api::{Name, cgu::Cgu};
use tranche_core::{
    fleet::Fleet,
    operator::{self, Command, Decision, HubState, Note, Reapplier, Refused, RolloutStatus, SiteSelector, Summary},
};

use self::{
    outcome::{Outcome, refuse},
    writes::Options,
};
use crate::{
    show,
    target::{self, HubScope, Session},
};

/// How often a command is judged afresh, because the rollout changed under its patch.
const TRIES: usize = 10;

#[derive(clap::Args)]
#[command(
    after_help = "Exit status: 0 if it is done or was so already, 1 if the rollout's state rules it out, 2 otherwise."
)]
pub struct Args {
    /// The ClusterGroupUpgrade
    #[arg(value_name = "CGU", value_parser = target::rollout)]
    name: Name,
    #[command(flatten)]
    options: Options,
    #[command(flatten)]
    scope: HubScope,
}

#[derive(clap::Args)]
pub struct Approve {
    #[command(flatten)]
    args: Args,
    /// The stage [default: the one that is waiting]
    #[arg(help_heading = None)]
    stage: Option<Name>,
}

#[derive(clap::Args)]
pub struct Retry {
    #[command(flatten)]
    args: Args,
    /// Also run on the sites that completed and no longer meet the policies
    #[arg(long, help_heading = None)]
    relapsed: bool,
}

#[derive(clap::Args)]
pub struct Skip {
    #[command(flatten)]
    args: Args,
    /// The sites
    #[arg(value_name = "SITE", required_unless_present = "selector", help_heading = None)]
    sites: Vec<Name>,
    /// The sites of the rollout that now have these labels, such as zone=east
    #[arg(short = 'l', long, help_heading = None)]
    selector: Option<SiteSelector>,
}

pub fn retry(Retry { args, relapsed }: Retry) -> anyhow::Result<ExitCode> {
    run(args, Command::Retry { relapsed })
}

pub fn approve(Approve { args, stage }: Approve) -> anyhow::Result<ExitCode> {
    run(args, Command::Approve { stage })
}

pub fn skip(Skip { args, sites, selector }: Skip) -> anyhow::Result<ExitCode> {
    run(args, Command::Skip { sites, selector })
}

pub fn run(Args { name, options, scope }: Args, command: Command) -> anyhow::Result<ExitCode> {
    let session = scope.connect()?;
    let (key, from) = (session.key(&name), options.requester(&session)?);
    let fleet = match command {
        Command::Skip { selector: Some(_), .. } => session.fleet()?,
        _ => Fleet::default(),
    };
    let cgus = if matches!(command, Command::Cancel | Command::Skip { .. }) { session.visible() } else { vec![] };
    for _ in 0..TRIES {
        let read = session.runtime.block_on(session.client.get_whole(&key));
        let (cgu, whole) = read.with_context(|| format!("cannot read {key}"))?;
        let requests = writes::requests(&session, &target::rollout_verbs(), command.verb())?;
        let hub = HubState { cgus: &cgus, requests: &requests, fleet: &fleet };
        let summary = Summary::with_requests(&cgu, &requests, from.now);
        let decision = match operator::decide(&command, &cgu, &from, hub) {
            Ok(decision) => decision,
            Err(refused @ Refused::Held(hold)) => {
                let remedy = format!("{}. {}", summary.message, summary.remedy_for(hold, show::program()));
                return Ok(refuse(&key.to_string(), &refused, Some(remedy)));
            }
            Err(refused) => return Ok(refuse(&key.to_string(), &refused, None)),
        };
        if !options.dry_run && !patch(&session, &cgu, &decision)? {
            continue;
        }
        let outcome = Outcome {
            verb: command.verb(),
            name: options.create(&session, &decision)?,
            done: done(&command, &decision, &summary),
            warnings: undone_by_git(&decision, &whole).collect(),
            rollout: Some(summary),
            decision,
        };
        return outcome.print(&options).map(|()| ExitCode::SUCCESS);
    }
    bail!("{key} keeps changing, and was not edited: try again")
}

/// Sends a decision's patch, if its request would be accepted too. Returns false if the rollout has changed since.
fn patch(session: &Session, cgu: &Arc<Cgu>, decision: &Decision) -> anyhow::Result<bool> {
    let (Some(mut patch), key) = (decision.patch.clone(), cgu.metadata.key()) else { return Ok(true) };
    decision.request.iter().try_for_each(|request| writes::create(session, request, true).map(drop))?;
    let fields = patch.to_string();
    patch["metadata"]["resourceVersion"] = json!(cgu.metadata.resource_version);
    let sent = session.runtime.block_on(session.client.patch(&key, patch));
    Ok(sent.with_context(|| format!("nothing was changed, since {key} also needs the patch {fields}"))?.is_some())
}

/// A warning for each patched field of the spec that its manifest would set back.
fn undone_by_git(decision: &Decision, whole: &Value) -> impl Iterator<Item = String> {
    let fields = decision.patch.iter().filter_map(|patch| patch["spec"].as_object()).flat_map(|spec| spec.keys());
    fields.filter_map(|field| {
        let Reapplier { name, is_certain } = operator::reapplier(whole, field)?;
        let (value, will) = (&whole["spec"][field], if is_certain { "will" } else { "may" });
        Some(format!("{name} {will} set spec.{field} back to {value} from the manifest: change it in Git too"))
    })
}

/// What has become of the rollout, as a participle and what follows from that.
fn done(command: &Command, decision: &Decision, before: &Summary) -> String {
    let has_started = matches!(before.phase, RolloutStatus::Running | RolloutStatus::Paused);
    let is_enabled = decision.patch.as_ref().is_some_and(|patch| patch["spec"]["enable"] == true);
    let spec = decision.request.as_ref().map(|request| request.spec.clone()).unwrap_or_default();
    match command {
        Command::Pause if has_started => "paused: sites in flight finish, and no other starts".into(),
        Command::Pause => "paused: it will not start".into(),
        Command::Resume if is_enabled && !has_started => "enabled: it had not started, and now may".into(),
        Command::Resume => "resumed".into(),
        Command::Cancel => "cancelled: enforcement is withdrawn".into(),
        Command::Retry { .. } if decision.notes.contains(&Note::StillPaused) => "retried once it is resumed".into(),
        Command::Retry { relapsed: false } => "retried, on the sites that did not complete".into(),
        Command::Retry { relapsed: true } => "retried, on the sites that did not complete or have relapsed".into(),
        Command::Skip { .. } => "left to go on without the skipped sites, which a retry takes up".into(),
        Command::Approve { .. } => format!("approved at stage {}, by {}", spec.stage, spec.by),
    }
}
