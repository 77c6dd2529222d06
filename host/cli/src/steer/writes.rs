//! The flags that every steering command has, and its reads and writes.

use anyhow::{Context, anyhow};
use serde_json::{Value, json};
use tranche_api::{Kind, Meta, Name, steering::Verb};
use tranche_core::{
    operator::{self, Decision, NewRequest, Reapplier, Requester},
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
    pub fn new(reason: String, dry_run: bool) -> Options {
        Options { reason, dry_run, output: Output::Text }
    }

    pub fn requester(&self, session: &Session) -> anyhow::Result<Requester> {
        Ok(Requester { user: session.user()?.into(), reason: self.reason.trim().into(), now: show::now() })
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

/// Sends a decision's patch, if its request would be accepted too. Returns false if its subject has changed since.
pub fn patch(session: &Session, kind: Kind, read: &Meta, decision: &Decision) -> anyhow::Result<bool> {
    let (Some(mut patch), key) = (decision.patch.clone(), read.key()) else { return Ok(true) };
    decision.request.iter().try_for_each(|request| create(session, request, true).map(drop))?;
    let fields = patch.to_string();
    patch["metadata"]["resourceVersion"] = json!(read.resource_version);
    let sent = session.runtime.block_on(session.client.patch(kind, &key, patch));
    sent.with_context(|| format!("nothing was changed, since {key} also needs the patch {fields}"))
}

/// A warning for each patched field of the spec that its manifest would set back.
pub fn undone_by_git(decision: &Decision, whole: &Value) -> impl Iterator<Item = String> {
    let fields = decision.patch.iter().filter_map(|patch| patch["spec"].as_object()).flat_map(|spec| spec.keys());
    fields.filter_map(|field| {
        let Reapplier { name, is_certain } = operator::reapplier(whole, field)?;
        let (value, will) = (&whole["spec"][field], if is_certain { "will" } else { "may" });
        Some(format!("{name} {will} set spec.{field} back to {value} from the manifest: change it in Git too"))
    })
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
