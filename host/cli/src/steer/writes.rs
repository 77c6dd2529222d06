//! The flags that every steering command has, and its reads and writes of requests.

use anyhow::{Context, anyhow};
use tranche_api::{Name, steering::Verb};
use tranche_core::{
    operator::{Decision, NewRequest, Requester},
    steering::Requests,
};
use tranche_hub::SteeringError;

use crate::{
    show::{self, Output},
    target::Session,
};

#[derive(clap::Args)]
pub struct Options {
    /// Why; it is recorded with your name and the time
    #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true)]
    reason: String,
    /// Name the sites that it would touch and the rollouts that it would release, and change nothing
    #[arg(long)]
    pub dry_run: bool,
    /// The form of the output
    #[arg(short, long, value_enum, default_value_t = Output::Text)]
    pub output: Output,
}

impl Options {
    pub fn requester(&self, session: &Session) -> anyhow::Result<Requester> {
        let user = session.runtime.block_on(session.client.user()).context("cannot ask the hub who you are")?;
        Ok(Requester { user: user.into(), reason: self.reason.trim().into(), now: show::now() })
    }

    /// Creates a decision's request unless this is a dry run, and gives its name.
    pub fn create(&self, session: &Session, decision: &Decision) -> anyhow::Result<Option<Name>> {
        let request = decision.request.as_ref().filter(|_| !self.dry_run);
        let name = request.map(|request| create(session, request, false)).transpose();
        match &decision.patch {
            Some(patch) => name.with_context(|| format!("the patch {patch} was made, but run the command again")),
            None => name,
        }
    }
}

/// The requests with some verbs, which a command with this one is judged against.
pub fn requests(session: &Session, verbs: &[Verb], verb: Verb) -> anyhow::Result<Requests> {
    session.runtime.block_on(session.client.requests(verbs, &session.namespace)).map_err(|error| failure(verb, error))
}

pub fn create(session: &Session, request: &NewRequest, dry_run: bool) -> anyhow::Result<Name> {
    session.runtime.block_on(session.client.create(request, dry_run)).map_err(|error| failure(request.verb, error))
}

fn failure(verb: Verb, error: SteeringError) -> anyhow::Error {
    let name = verb.name();
    match error {
        SteeringError::Forbidden(cause) => {
            let role = if verb == Verb::Approve { "approver" } else { name };
            anyhow!("you may not {name}; the ClusterRole tranche-{role} gives that right: {cause}")
        }
        other => anyhow!("cannot {name}: {other}"),
    }
}
