//! `tranche pause`, `resume`, `cancel`, `retry` and `approve`.

use std::process::ExitCode;

use anyhow::{Context, bail};
use serde_json::json;
use tranche_api::{Name, Time, cgu::Cgu};
use tranche_core::operator::{Edit, RolloutStatus, Summary};

use crate::{
    show::{self, Output, printable},
    target::{self, HubScope, Session},
};

/// How often an edit is judged afresh, because the rollout changed under it.
const TRIES: usize = 10;

#[derive(clap::Args)]
#[command(
    after_help = "Exit status: 0 if it is done or was so already, 1 if the rollout's state rules it out, 2 otherwise."
)]
pub struct Args {
    /// The ClusterGroupUpgrade
    #[arg(value_name = "CGU", value_parser = target::rollout)]
    name: Name,
    /// Print the edit, and do not make it
    #[arg(long)]
    dry_run: bool,
    /// The form of the output
    #[arg(short, long, value_enum, default_value_t = Output::Text)]
    output: Output,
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

pub fn retry(Retry { args, relapsed }: Retry) -> anyhow::Result<ExitCode> {
    run(args, Edit::Retry { relapsed })
}

pub fn run(args: Args, edit: Edit) -> anyhow::Result<ExitCode> {
    apply(&args.scope.connect()?, &args, &edit)
}

pub fn approve(Approve { args, stage }: Approve) -> anyhow::Result<ExitCode> {
    let session = args.scope.connect()?;
    let user = session.runtime.block_on(session.client.user()).context("cannot ask the hub who you are")?;
    apply(&session, &args, &Edit::Approve { stage, user })
}

fn apply(session: &Session, args: &Args, edit: &Edit) -> anyhow::Result<ExitCode> {
    let key = session.key(&args.name);
    for _ in 0..TRIES {
        let (cgu, now) = (session.get(&args.name)?, show::now());
        let change = match edit.change(&cgu, now) {
            Ok(change) => change,
            Err(refused) => {
                anstream::eprintln!("error: {key} {}", printable(&refused.to_string()));
                return Ok(ExitCode::FAILURE);
            }
        };
        if let Some(change) = change.as_ref().filter(|_| !args.dry_run) {
            let sent = session.runtime.block_on(session.client.patch(&key, edit.guard(change.clone(), &cgu)));
            if sent.with_context(|| format!("cannot edit {key}"))?.is_none() {
                continue;
            }
        }
        let data = json!({ "namespace": key.namespace, "name": key.name, "patch": change, "dryRun": args.dry_run });
        args.output.print(&data, || match &change {
            None => format!("{key} is unchanged: its spec says so already"),
            Some(change) if args.dry_run => printable(&format!("{key} would be patched with {change}")),
            Some(_) => printable(&format!("{key} {}", done(edit, &cgu, now))),
        })?;
        return Ok(ExitCode::SUCCESS);
    }
    bail!("{key} keeps changing, and was not edited: try again")
}

fn done(edit: &Edit, cgu: &Cgu, now: Time) -> String {
    let before = Summary::of(cgu, now);
    let has_started = matches!(before.phase, RolloutStatus::Running | RolloutStatus::Paused);
    match edit {
        Edit::Pause if has_started => "paused: sites in flight finish, and no other starts".into(),
        Edit::Pause => "paused: it will not start".into(),
        Edit::Resume if has_started => "resumed".into(),
        Edit::Resume => "enabled: it had not started, and now may".into(),
        Edit::Cancel => "cancelled: enforcement is being withdrawn".into(),
        Edit::Retry { .. } if !cgu.spec.enable => "will be retried once it is resumed".into(),
        Edit::Retry { relapsed: false } => "retried, on the sites that did not complete".into(),
        Edit::Retry { relapsed: true } => "retried, on the sites that did not complete or have relapsed".into(),
        Edit::Approve { stage, user } => {
            let stage = stage.as_ref().or(before.awaiting_approval.first()).cloned().unwrap_or_default();
            format!("approved at stage {stage}, by {user}")
        }
    }
}
