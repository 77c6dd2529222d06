//! `tranche pause`, `resume`, `cancel`, `retry`, `approve` and `skip`.

mod campaign;
pub mod freeze;
mod outcome;
mod writes;

use std::process::ExitCode;

use anyhow::{Context, bail};
use tranche_api::{Kind, Name};
use tranche_core::{
    fleet::Fleet,
    operator::{self, Command, Decision, HubState, Note, Refused, RolloutStatus, SiteSelector, Summary},
};

pub use self::{outcome::Outcome, writes::Options};
use self::{
    outcome::{done_to_any, exit_code, refuse},
    writes::{patch, undone_by_git},
};
use crate::{
    show,
    target::{self, HubScope, Session, Subject},
};

/// How often a command is judged afresh, because the rollout changed under its patch.
const TRIES: usize = 10;

#[derive(clap::Args)]
#[command(
    after_help = "Exit status: 0 if it is done or was so already, 1 if the rollout's state rules it out, 2 otherwise."
)]
pub struct Args {
    /// The ClusterGroupUpgrade, or campaign/NAME
    #[arg(value_name = "CGU", value_parser = target::subject)]
    name: Subject,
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
    exit_code(give(&scope.connect()?, &name, &command, &options).and_then(|outcomes| match name {
        Subject::Rollout(_) => outcomes.iter().try_for_each(|outcome| outcome.print(&options)),
        Subject::Campaign(_) => campaign::print(&outcomes, &options),
    }))
}

/// Gives a command, and prints nothing of its outcome.
pub fn give(session: &Session, name: &Subject, command: &Command, options: &Options) -> anyhow::Result<Vec<Outcome>> {
    let (Subject::Rollout(own) | Subject::Campaign(own)) = name;
    let give_once = if name.rollout().is_some() { steer_rollout } else { campaign::give };
    for _ in 0..TRIES {
        if let Some(outcomes) = give_once(session, own, command, options)? {
            return Ok(outcomes);
        }
    }
    bail!("{} keeps changing, and was not edited: try again", session.key(own))
}

/// Gives a command once. Returns `None` if the rollout changed under its patch.
fn steer_rollout(
    session: &Session,
    name: &Name,
    command: &Command,
    options: &Options,
) -> anyhow::Result<Option<Vec<Outcome>>> {
    let (key, from) = (session.key(name), options.requester(session)?);
    let fleet = match command {
        Command::Skip { selector: Some(_), .. } => session.fleet()?,
        _ => Fleet::default(),
    };
    let cgus = if matches!(command, Command::Cancel | Command::Skip { .. }) { session.visible() } else { vec![] };
    let read = session.runtime.block_on(session.client.get_whole(&key));
    let (cgu, whole) = read.with_context(|| format!("cannot read {key}"))?;
    let requests = writes::requests(session, &target::rollout_verbs(), command.verb())?;
    let hub = HubState { cgus: &cgus, requests: &requests, fleet: &fleet };
    let summary = Summary::with_requests(&cgu, &requests, from.now);
    let decision = match operator::decide(command, &cgu, &from, hub) {
        Ok(decision) => decision,
        Err(refused @ Refused::Held(hold)) => {
            let remedy = format!("{}. {}", summary.message, summary.remedy_for(hold, show::program()));
            return Err(refuse(&key.to_string(), &refused, Some(remedy)));
        }
        Err(refused) => return Err(refuse(&key.to_string(), &refused, None)),
    };
    if !options.dry_run && !patch(session, Kind::ClusterGroupUpgrade, &cgu.metadata, &decision)? {
        return Ok(None);
    }
    let outcome = Outcome {
        verb: command.verb(),
        subject: Some((Kind::ClusterGroupUpgrade, key)),
        name: options.create(session, &decision)?,
        done: done(command, &decision, &summary),
        warnings: undone_by_git(&decision, &whole).collect(),
        rollout: Some(summary),
        decision,
    };
    Ok(Some(vec![outcome]))
}

/// What has become of the rollout, where that is not what becomes of any subject.
fn done(command: &Command, decision: &Decision, before: &Summary) -> String {
    let has_started = matches!(before.phase, RolloutStatus::Running | RolloutStatus::Paused);
    let is_enabled = decision.patch.as_ref().is_some_and(|patch| patch["spec"]["enable"] == true);
    match command {
        Command::Pause if !has_started => "paused: it will not start".into(),
        Command::Resume if is_enabled && !has_started => "enabled: it had not started, and now may".into(),
        Command::Retry { .. } if decision.notes.contains(&Note::StillPaused) => "retried once it is resumed".into(),
        Command::Retry { relapsed: true } => "retried, on the sites that did not complete or have relapsed".into(),
        Command::Skip { .. } => "left to go on without the skipped sites, which a retry takes up".into(),
        _ => done_to_any(command, decision),
    }
}
