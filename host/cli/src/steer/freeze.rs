//! `tranche freeze` and `unfreeze`.

use std::{process::ExitCode, sync::Arc};

use chrono::{SubsecRound, TimeDelta};
use tranche_api::{Time, cgu::Cgu, steering::Verb};
use tranche_core::{
    fleet::Fleet,
    operator::{self, HubCommand, HubState, SiteSelector},
};

use super::{
    outcome::{HUB, Outcome, exit_code, refuse},
    writes::{self, Options},
};
use crate::{run::HubArgs, show, target::Session};

#[derive(clap::Args)]
#[command(after_help = "Exit status: 0 if it is done or was so already, 2 otherwise.")]
pub struct Args {
    /// Only the sites with these labels, such as zone=east; for unfreeze, only the freezes with this selector
    #[arg(short = 'l', long)]
    selector: Option<SiteSelector>,
    #[command(flatten)]
    options: Options,
    #[command(flatten, next_help_heading = "Hub")]
    hub: HubArgs,
}

#[derive(clap::Args)]
pub struct Freeze {
    /// When it expires: a time such as 2026-03-14T06:00:00Z, or a length such as 8h [default: never]
    #[arg(long, value_name = "TIME", value_parser = time)]
    until: Option<Time>,
    #[command(flatten)]
    args: Args,
}

fn time(text: &str) -> Result<Time, &'static str> {
    let from_now = || show::now().checked_add_signed(TimeDelta::from_std(humantime::parse_duration(text).ok()?).ok()?);
    let time = text.parse().ok().or_else(|| from_now().map(|time| time.round_subsecs(0)));
    time.ok_or("give an RFC 3339 time such as 2026-03-14T06:00:00Z, or a length such as 8h")
}

pub fn freeze(Freeze { until, args }: Freeze) -> anyhow::Result<ExitCode> {
    run(&args, &HubCommand::Freeze { selector: args.selector.clone(), until })
}

pub fn unfreeze(args: Args) -> anyhow::Result<ExitCode> {
    run(&args, &HubCommand::Unfreeze { selector: args.selector.clone() })
}

fn run(Args { options, hub, .. }: &Args, command: &HubCommand) -> anyhow::Result<ExitCode> {
    exit_code(give(&Session::open(hub, None)?, command, options).and_then(|outcome| outcome.print(options)))
}

fn done(command: &HubCommand) -> String {
    match command {
        HubCommand::Freeze { selector, until } => {
            let whose = selector.as_ref().map(|it| format!(" on the sites with {it}")).unwrap_or_default();
            let end = until.map(|time| format!(" until {}", show::moment(time))).unwrap_or_default();
            format!("frozen{whose}{end}: sites in flight finish, and no other starts")
        }
        HubCommand::Unfreeze { selector } => {
            format!("unfrozen{}", selector.as_ref().map(|it| format!(" for {it}")).unwrap_or_default())
        }
    }
}

/// Gives a command, and prints nothing of its outcome.
pub fn give(session: &Session, command: &HubCommand, options: &Options) -> anyhow::Result<Outcome> {
    let (HubCommand::Freeze { selector, .. } | HubCommand::Unfreeze { selector }, verb) = (command, command.verb());
    let from = options.requester(session)?;
    let mut requests = writes::requests(session, &[Verb::Freeze, Verb::Unfreeze], verb)?;
    let needs_labels = match verb {
        Verb::Freeze => selector.is_some(),
        _ => requests.unlifted_freezes().any(|freeze| freeze.spec.selector.is_some()),
    };
    let fleet = if needs_labels { session.fleet()? } else { Fleet::default() };
    let mut cgus = vec![];
    if verb == Verb::Unfreeze {
        cgus = session.visible();
        // The pauses tell which rollouts go on.
        requests = session.runtime.block_on(session.client.requests(&Verb::ALL, "")).unwrap_or(requests);
    }
    let decide = |cgus: &[Arc<Cgu>]| {
        operator::decide_for_hub(command, &from, HubState { cgus, requests: &requests, fleet: &fleet })
    };
    let mut decision = decide(&cgus).map_err(|refused| refuse(HUB, &refused, None))?;
    let name = options.create(session, &decision)?;
    // A freeze does not wait for a list of every rollout, which only serves to tell its effect.
    if verb == Verb::Freeze {
        decision = decide(&session.visible())?;
    }
    Ok(Outcome { verb, subject: None, rollout: None, decision, name, done: done(command), warnings: vec![] })
}
