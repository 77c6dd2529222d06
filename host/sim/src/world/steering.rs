//! Operators' commands. They are judged by the code that judges those of the command line.

use std::{fmt, sync::Arc};

use chrono::{SecondsFormat, SubsecRound};
use itertools::Itertools;
use serde_json::Value;
use tranche_api::{Key, Kind, Name, Time, object::Body, steering::Verb};
use tranche_core::{
    hub::Hub,
    operator::{self, Decision, HubCommand, HubState, Requester},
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
    /// Something of this campaign.
    Campaign(Key, operator::Command),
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

impl Action {
    /// The object that it is about, unless that is the hub.
    pub fn target(&self) -> Option<(Kind, &Key)> {
        match self {
            Action::Rollout(key, _) => Some((Kind::ClusterGroupUpgrade, key)),
            Action::Campaign(key, _) => Some((Kind::Campaign, key)),
            Action::Hub(_) => None,
        }
    }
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
            Action::Rollout(_, command) | Action::Campaign(_, command) => command.verb(),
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
            Action::Rollout(key, command) | Action::Campaign(key, command) => {
                let kind = if matches!(self.action, Action::Campaign(..)) { "campaign/" } else { "" };
                write!(f, " {kind}{}", key.name)?;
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
    /// The hub's clusters, rollouts, campaigns and requests, as a command reads them. It has no policies.
    pub fn view(&self) -> Hub {
        view(&self.hub.server)
    }

    pub(super) fn steer(&mut self, command: Command) {
        let now = self.hub.time();
        let answer = carry_out(&mut self.hub.server, &command, now).unwrap_or_else(Answer::Refused);
        self.hub.record(TraceEvent::Steered { command, answer });
    }
}

fn carry_out(server: &mut Server, command: &Command, now: Time) -> Result<Answer, String> {
    let mut answer = Answer::Unchanged;
    for Decision { request, patch, .. } in decide(server, command, now)? {
        if let Some((patch, (kind, key))) = patch.as_ref().zip(command.action.target()) {
            server.patch(kind, key, Part::Main, patch).map_err(|error| error.message)?;
            answer = Answer::Written;
        }
        let Some(request) = request else { continue };
        let (kind, mut manifest) = (Kind::Request(request.verb), request.manifest());
        // The server's own suffix counts every write, so a crash of the engine would change the name.
        let names = (1..).map(|number: u32| format!("{}{number:05}", request.prefix()));
        let mut free = names.filter(|name| server.get(kind, &Key::new(request.namespace.clone(), name)).is_none());
        manifest["metadata"]["name"] = free.next().into();
        server.create(kind, &manifest, now).map_err(|error| error.message)?;
        answer = Answer::Written;
    }
    Ok(answer)
}

fn view(server: &Server) -> Hub {
    let mut hub = Hub::default();
    let kinds = [Kind::ManagedCluster, Kind::ClusterGroupUpgrade, Kind::ImageBasedGroupUpgrade, Kind::Campaign];
    for stored in Verb::ALL.map(Kind::Request).into_iter().chain(kinds).flat_map(|kind| server.list(kind)) {
        let (kind, key) = (stored.object.kind, stored.object.key.clone());
        match &stored.object.body {
            Body::Request(request) => _ = hub.requests.put((kind, key), Some(request.clone())),
            Body::Cluster(cluster) => _ = hub.fleet.put(&key.name, Some(cluster.clone())),
            Body::Cgu(cgu) => _ = hub.cgus.insert(key, cgu.clone()),
            Body::Ibgu(ibgu) => _ = hub.ibgus.insert(key, ibgu.clone()),
            Body::Campaign(campaign) => _ = hub.campaigns.insert(key, campaign.clone()),
            _ => {}
        }
    }
    hub
}

fn decide(server: &Server, command: &Command, now: Time) -> Result<Vec<Decision>, String> {
    let hub = view(server);
    let cgus = hub.cgus.iter().sorted_by_key(|(key, _)| *key).map(|(_, cgu)| Arc::clone(cgu)).collect_vec();
    let state = HubState { cgus: &cgus, requests: &hub.requests, fleet: &hub.fleet };
    let from = Requester { user: Name::new_static(USER), reason: command.reason.clone(), now: now.trunc_subsecs(0) };
    match &command.action {
        Action::Hub(command) => {
            Ok(vec![operator::decide_for_hub(command, &from, state).map_err(|why| format!("the hub {why}"))?])
        }
        Action::Rollout(key, command) => {
            let cgu = hub.cgus.get(key).ok_or(format!("the hub has no {key}"))?;
            Ok(vec![operator::decide(command, cgu, &from, state).map_err(|why| format!("{key} {why}"))?])
        }
        Action::Campaign(key, command) => {
            let campaign = hub.campaigns.get(key).ok_or(format!("the hub has no campaign {key}"))?;
            operator::decide_for_campaign(command, campaign, &from, &hub).map_err(|why| format!("campaign {key} {why}"))
        }
    }
}

/// Whether a manifest is a request that has yet to be given its rollout's or its campaign's uid.
pub(super) fn lacks_uid(kind: Kind, manifest: &Value) -> bool {
    matches!(kind, Kind::Request(_)) && manifest["spec"]["uid"] == ""
}

/// Gives such a request the uid, if that object is there.
pub(super) fn fill_uid(server: &Server, kind: Kind, manifest: &mut Value) {
    if !lacks_uid(kind, manifest) {
        return;
    }
    let target =
        |(field, kind)| server.get(kind, &Key::new(key_of(manifest).namespace, manifest["spec"][field].as_str()?));
    let targets = [("rollout", Kind::ClusterGroupUpgrade), ("campaign", Kind::Campaign)];
    if let Some(uid) = targets.into_iter().find_map(target).map(|stored| stored.meta.uid.clone()) {
        manifest["spec"]["uid"] = uid.as_str().into();
    }
}
