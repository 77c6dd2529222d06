//! Operators' commands. They are judged by the code that judges those of the command line.

use std::{fmt, sync::Arc};

use chrono::{SecondsFormat, SubsecRound};
use itertools::Itertools;
use serde_json::Value;
use tranche_api::{Key, Kind, Name, Time, object::Body, steering::Verb};
use tranche_core::{
    fleet::Fleet,
    operator::{self, Decision, HubCommand, HubState, Requester},
    steering::Requests,
};

use super::{
    TraceEvent, World, key_of,
    server::{Part, Server},
};

/// Who every request is from.
const USER: &str = "operator";

/// A command of an operator's. It prints as the arguments of `tranche`.
#[derive(Clone, Debug)]
pub struct Command {
    /// What it asks, and of what.
    pub action: Action,
    /// Why; it may be empty.
    pub reason: String,
}

/// What a command asks, and of what.
#[derive(Clone, Debug)]
pub enum Action {
    /// Something of this rollout.
    Rollout(Key, operator::Command),
    /// Something of every rollout.
    Hub(HubCommand),
}

/// What came of a command.
#[derive(Clone, Debug, PartialEq)]
pub enum Answer {
    /// It was written to the hub.
    Written,
    /// The hub said so already.
    Unchanged,
    /// It was refused, for this reason.
    Refused(String),
}

impl From<Action> for Command {
    fn from(action: Action) -> Command {
        Command { action, reason: String::new() }
    }
}

impl Command {
    /// Its verb.
    pub fn verb(&self) -> Verb {
        match &self.action {
            Action::Rollout(_, command) => command.verb(),
            Action::Hub(command) => command.verb(),
        }
    }

    /// When it expires, if it is a freeze that does.
    pub fn until(&self) -> Option<Time> {
        if let Action::Hub(HubCommand::Freeze { until, .. }) = &self.action { *until } else { None }
    }
}

impl PartialEq for Command {
    fn eq(&self, other: &Command) -> bool {
        self.to_string() == other.to_string()
    }
}

impl fmt::Display for Command {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        use operator::Command::{Approve, Retry, Skip};
        f.write_str(self.verb().name())?;
        let selector = match &self.action {
            Action::Hub(HubCommand::Freeze { selector, .. } | HubCommand::Unfreeze { selector }) => selector.as_ref(),
            Action::Rollout(key, command) => {
                write!(f, " {}", key.name)?;
                match command {
                    Retry { relapsed: true } => f.write_str(" --relapsed")?,
                    Approve { stage: Some(stage) } => write!(f, " {stage}")?,
                    Skip { sites, .. } => sites.iter().try_for_each(|site| write!(f, " {site}"))?,
                    _ => {}
                }
                write!(f, " -n {}", key.namespace)?;
                if let Skip { selector, .. } = command { selector.as_ref() } else { None }
            }
        };
        if let Some(selector) = selector {
            write!(f, " -l {:?}", selector.to_string())?;
        }
        if let Some(until) = self.until() {
            write!(f, " --until {}", until.to_rfc3339_opts(SecondsFormat::Secs, true))?;
        }
        if self.reason.is_empty() { Ok(()) } else { write!(f, " --reason {:?}", self.reason) }
    }
}

impl World {
    pub(super) fn steer(&mut self, command: Command) {
        let now = self.hub.time();
        let answer = carry_out(&mut self.hub.server, &command, now).unwrap_or_else(Answer::Refused);
        self.hub.record(TraceEvent::Steered { command, answer });
    }
}

fn carry_out(server: &mut Server, command: &Command, now: Time) -> Result<Answer, String> {
    let Decision { request, patch, .. } = decide(server, command, now)?;
    if let (Some(patch), Action::Rollout(key, _)) = (&patch, &command.action) {
        server.patch(Kind::ClusterGroupUpgrade, key, Part::Main, patch).map_err(|error| error.message)?;
    }
    if let Some(request) = &request {
        let (kind, mut manifest) = (Kind::Request(request.verb), request.manifest());
        // The server's own suffix counts every write, so a crash of the engine would change the name.
        let names = (1..).map(|number: u32| format!("{}{number:05}", request.prefix()));
        let mut free = names.filter(|name| server.get(kind, &Key::new(request.namespace.clone(), name)).is_none());
        manifest["metadata"]["name"] = free.next().into();
        server.create(kind, &manifest, now).map_err(|error| error.message)?;
    }
    Ok(if request.is_some() || patch.is_some() { Answer::Written } else { Answer::Unchanged })
}

fn decide(server: &Server, command: &Command, now: Time) -> Result<Decision, String> {
    let (mut requests, mut fleet) = (Requests::default(), Fleet::default());
    for stored in Verb::ALL.map(Kind::Request).into_iter().chain([Kind::ManagedCluster]).flat_map(|it| server.list(it))
    {
        let object = &stored.object;
        match &object.body {
            Body::Request(request) => _ = requests.put((object.kind, object.key.clone()), Some(request.clone())),
            Body::Cluster(cluster) => _ = fleet.put(&object.key.name, Some(cluster.clone())),
            _ => {}
        }
    }
    let cgus = server.list(Kind::ClusterGroupUpgrade).filter_map(|stored| match &stored.object.body {
        Body::Cgu(cgu) => Some(Arc::clone(cgu)),
        _ => None,
    });
    let cgus = cgus.collect_vec();
    let hub = HubState { cgus: &cgus, requests: &requests, fleet: &fleet };
    let from = Requester { user: Name::new_static(USER), reason: command.reason.clone(), now: now.trunc_subsecs(0) };
    match &command.action {
        Action::Hub(command) => operator::decide_for_hub(command, &from, hub).map_err(|why| format!("the hub {why}")),
        Action::Rollout(key, command) => {
            let cgu = cgus.iter().find(|cgu| cgu.metadata.key() == *key).ok_or(format!("the hub has no {key}"))?;
            operator::decide(command, cgu, &from, hub).map_err(|why| format!("{key} {why}"))
        }
    }
}

/// Whether a manifest is a request that has yet to be given its rollout's uid.
pub(super) fn lacks_uid(kind: Kind, manifest: &Value) -> bool {
    matches!(kind, Kind::Request(_)) && manifest["spec"]["uid"] == ""
}

/// Gives such a request the uid, if its rollout is there.
pub(super) fn fill_uid(server: &Server, kind: Kind, manifest: &mut Value) {
    let rollout = manifest["spec"]["rollout"].as_str().filter(|_| lacks_uid(kind, manifest));
    let rollout = rollout.map(|name| Key::new(key_of(manifest).namespace, name));
    if let Some(cgu) = rollout.and_then(|key| server.get(Kind::ClusterGroupUpgrade, &key)) {
        manifest["spec"]["uid"] = cgu.meta.uid.as_str().into();
    }
}
