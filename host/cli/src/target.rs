//! Finds the rollouts that a command is about, on the hub or in a file, as kubectl would.

mod campaigns;
mod reader;

use std::{path::PathBuf, sync::Arc};

use anyhow::{Context, anyhow};
use itertools::Itertools;
use tokio::runtime::Runtime;
use tranche_api::{Key, Name, Time, cgu::Cgu, labels, steering::Verb};
use tranche_core::{fleet::Fleet, operator::Summary, steering::Requests};
use tranche_hub::CguClient;
use tranche_sim::input::{Input, RolloutFilter, Source, saved::SavedHub};

use crate::{run::HubArgs, show};

pub use campaigns::{CampaignSnapshot, last_heard};
pub use reader::{Reader, both, or_warn};

/// Which hub, and where in it.
#[derive(clap::Args)]
#[command(next_help_heading = "Hub")]
pub struct HubScope {
    /// The namespace [default: that of the kubeconfig's context]
    #[arg(short, long, value_parser = name)]
    pub namespace: Option<Name>,
    #[command(flatten)]
    hub: HubArgs,
}

/// A way to a hub.
pub struct Session {
    pub client: CguClient,
    pub namespace: Name,
    pub runtime: Arc<Runtime>,
}

impl HubScope {
    /// Whether no namespace is named. A command about sites then takes the rollouts of all.
    pub fn is_unnarrowed(&self) -> bool {
        self.namespace.is_none()
    }

    pub fn connect(&self) -> anyhow::Result<Session> {
        Session::open(&self.hub, self.namespace.clone())
    }
}

impl Session {
    /// In this namespace, or else that of the kubeconfig's context.
    pub fn open(hub: &HubArgs, namespace: Option<Name>) -> anyhow::Result<Session> {
        let runtime = Arc::new(Runtime::new()?);
        let client = CguClient(runtime.block_on(tranche_hub::connect(hub.kubeconfig.as_deref(), hub.context.clone()))?);
        let own = || name(client.namespace()).map_err(|cause| anyhow!("the kubeconfig's namespace: {cause}"));
        Ok(Session { namespace: namespace.map_or_else(own, Ok)?, client, runtime })
    }

    /// The same connection, for another namespace.
    pub fn in_namespace(&self, namespace: Name) -> Session {
        Session { client: CguClient(self.client.0.clone()), namespace, runtime: self.runtime.clone() }
    }

    pub fn user(&self) -> anyhow::Result<String> {
        self.runtime.block_on(self.client.user()).context("cannot ask the hub who you are")
    }

    pub fn key(&self, name: &Name) -> Key {
        Key::new(self.namespace.clone(), name.clone())
    }

    /// The namespace, or nothing for all of them.
    pub fn within(&self, all_namespaces: bool) -> Name {
        if all_namespaces { Name::default() } else { self.namespace.clone() }
    }

    pub fn get(&self, name: &Name) -> anyhow::Result<Arc<Cgu>> {
        let key = self.key(name);
        self.runtime.block_on(self.client.get(&key)).with_context(|| format!("cannot read {key}"))
    }

    pub fn list(&self, all_namespaces: bool) -> anyhow::Result<Vec<Arc<Cgu>>> {
        let listed = self.runtime.block_on(self.client.list(&self.within(all_namespaces)));
        listed.context("cannot list ClusterGroupUpgrades")
    }

    /// The rollouts of the hub, or of the namespace for a user who may see no more. They only serve to tell a
    /// command's effect, so a failure is a warning.
    pub fn visible(&self) -> Vec<Arc<Cgu>> {
        self.list(true).unwrap_or_else(|error| {
            show::warn(&format!("rollouts in other namespaces are not named below: {error:#}"));
            self.list(false).unwrap_or_default()
        })
    }

    pub fn fleet(&self) -> anyhow::Result<Fleet> {
        self.runtime.block_on(self.client.fleet()).context("cannot list ManagedClusters, which a selector needs")
    }

    /// The requests with these verbs, or none if they cannot be read. A status tells of them too, only later.
    pub async fn requests(&self, verbs: &[Verb], all_namespaces: bool) -> Requests {
        self.client.requests(verbs, &self.within(all_namespaces)).await.unwrap_or_default()
    }
}

/// Where to read rollouts from.
#[derive(clap::Args)]
pub struct RolloutSource {
    /// Read a copy that `kubectl get -o yaml` saved, not the hub; `-` is standard input
    #[arg(short, long, value_name = "FILE", conflicts_with_all = ["kubeconfig", "context"])]
    pub filename: Option<PathBuf>,
    #[command(flatten)]
    pub scope: HubScope,
}

/// A rollout, and the time at which it was so.
pub struct Snapshot {
    pub cgu: Arc<Cgu>,
    pub summary: Summary,
    pub at: Time,
}

impl Snapshot {
    pub fn live(cgu: Arc<Cgu>, requests: &Requests) -> Snapshot {
        let at = show::now();
        Snapshot { summary: Summary::with_requests(&cgu, requests, at), cgu, at }
    }

    pub fn saved(cgu: Arc<Cgu>) -> Snapshot {
        let at = Summary::last_heard(&cgu).unwrap_or_else(show::now);
        Snapshot { summary: Summary::of(&cgu, at), cgu, at }
    }
}

impl RolloutSource {
    /// Connects to the hub, or reads the file.
    pub fn open(&self) -> anyhow::Result<Reader> {
        let Some(path) = self.filename.clone() else { return self.scope.connect().map(Reader::Hub) };
        let saved = SavedHub::read(Source::open(&path)?)?;
        Ok(Reader::File { path, namespace: self.scope.namespace.clone(), saved })
    }
}

/// Which of a hub's rollouts to play or lint.
#[derive(clap::Args)]
#[command(next_help_heading = "Hub")]
pub struct FromHub {
    /// Take the clusters, policies, Plugins and rollouts from the hub, and write nothing to it
    #[arg(long, conflicts_with = "clusters")]
    from_hub: bool,
    /// One of the hub's rollouts [default: those in the files, or else all that have not ended]
    #[arg(long, value_name = "NAME", value_parser = rollout, requires = "from_hub")]
    cgu: Vec<Name>,
    /// One of the hub's campaigns, with the same default
    #[arg(long, value_name = "NAME", value_parser = name, requires = "from_hub")]
    campaign: Vec<Name>,
    /// Take the rollouts of every namespace
    #[arg(short = 'A', long, requires = "from_hub", conflicts_with_all = ["cgu", "campaign"])]
    all_namespaces: bool,
    #[command(flatten)]
    scope: HubScope,
}

impl FromHub {
    pub fn is_asked(&self) -> bool {
        self.from_hub
    }

    /// Reads the files, and the hub if that is asked for.
    pub fn read(&self, paths: &[PathBuf]) -> anyhow::Result<Input> {
        let sources: Vec<_> = paths.iter().map(|path| Source::find(path)).try_collect()?;
        let HubScope { namespace, hub } = &self.scope;
        if !self.from_hub {
            anyhow::ensure!(hub.kubeconfig.is_none() && hub.context.is_none(), "to use a hub, add --from-hub");
            return Ok(Input::read_in(namespace.clone(), sources.into_iter().flatten())?);
        }
        let session = self.scope.connect()?;
        let mut input = Input::read_in(Some(session.namespace.clone()), sources.into_iter().flatten())?;
        let filter = RolloutFilter {
            namespace: session.within(self.all_namespaces),
            names: self.cgu.clone(),
            campaigns: self.campaign.clone(),
        };
        let hub = tranche_hub::outside(&session.client.0, PathBuf::new());
        session.runtime.block_on(input.add_hub(&*hub, &filter))?;
        Ok(input)
    }
}

/// The verbs that are about one rollout.
pub fn rollout_verbs() -> Vec<Verb> {
    Verb::ALL.into_iter().filter(|verb| !verb.is_hub_wide()).collect()
}

/// Reads the name of an object or a namespace.
pub fn name(text: &str) -> Result<Name, &'static str> {
    labels::is_subdomain(text).then(|| text.into()).ok_or("a name has lower-case letters, digits, '-' and '.'")
}

/// Reads a label's key.
pub fn label(text: &str) -> Result<Name, labels::SyntaxError> {
    labels::check_key(text).map(|()| text.into())
}

/// What a command is about.
#[derive(Clone)]
pub enum Subject {
    Rollout(Name),
    Campaign(Name),
}

impl Subject {
    pub fn rollout(&self) -> Option<&Name> {
        if let Subject::Rollout(name) = self { Some(name) } else { None }
    }
}

/// Reads a rollout's name, or a campaign's as `kubectl get -o name` prints it.
pub fn subject(text: &str) -> Result<Subject, &'static str> {
    match text.split_once('/') {
        Some(("campaign" | "campaigns" | "campaign.tranche.dev", own)) => name(own).map(Subject::Campaign),
        _ => rollout(text).map(Subject::Rollout),
    }
}

/// Reads a rollout's name, also as `kubectl get -o name` prints it.
pub fn rollout(text: &str) -> Result<Name, &'static str> {
    match text.split_once('/') {
        Some(("cgu" | "clustergroupupgrade" | "clustergroupupgrade.ran.openshift.io", own)) => name(own),
        Some(_) => Err("give the namespace with -n"),
        None => name(text),
    }
}
