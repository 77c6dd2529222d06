//! Reads rollouts, ManagedClusters and child policies alike from a hub and from a saved copy.

use std::{panic::resume_unwind, path::PathBuf, thread};

use anyhow::{Context, anyhow, bail, ensure};
use itertools::Itertools;
use tranche_api::Name;
use tranche_core::operator::{Evidence, ManagedClusters, Summary};
use tranche_sim::{input::saved::SavedHub, text::some};

use super::{Session, Snapshot, rollout_verbs};
use crate::show;

/// A hub, or a file that has been read.
pub enum Reader {
    Hub(Session),
    File { path: PathBuf, namespace: Option<Name>, saved: SavedHub },
}

impl Reader {
    /// The rollouts in scope, or the one that is named. A file must have one.
    pub fn rollouts(&self, name: Option<&Name>, all_namespaces: bool) -> anyhow::Result<Vec<Snapshot>> {
        let found = self.find(name, all_namespaces)?;
        if let (Reader::File { path, saved, .. }, []) = (self, &*found) {
            let (path, all) = (path.display(), some(saved.rollouts()?.iter().map(|it| it.metadata.key())));
            bail!("{path} has no such rollout, only {all}");
        }
        Ok(found)
    }

    /// The rollout that is named, or the only one in the file.
    pub fn one(&self, name: Option<&Name>) -> anyhow::Result<Snapshot> {
        self.rollouts(name, false)?.into_iter().exactly_one().map_err(|several| {
            anyhow!("name one rollout, with -n if need be, of {}", some(several.map(|it| it.summary.key())))
        })
    }

    /// The same as [`Reader::rollouts`], but there may be none.
    pub fn find(&self, name: Option<&Name>, all_namespaces: bool) -> anyhow::Result<Vec<Snapshot>> {
        match self {
            Reader::Hub(session) => {
                let cgus = name.map_or_else(|| session.list(all_namespaces), |name| Ok(vec![session.get(name)?]))?;
                let requests = session.runtime.block_on(session.requests(&rollout_verbs(), all_namespaces));
                Ok(cgus.into_iter().map(|cgu| Snapshot::live(cgu, &requests)).collect())
            }
            Reader::File { namespace, saved, .. } => {
                let fits = |asked: Option<&Name>, has: &Name| asked.is_none_or(|asked| asked == has);
                let namespace = namespace.as_ref().filter(|_| !all_namespaces);
                let all = saved.cgus.iter();
                let found = all.filter(|it| fits(name, &it.metadata.name) && fits(namespace, &it.metadata.namespace));
                Ok(found.cloned().map(Snapshot::saved).collect())
            }
        }
    }

    /// The ManagedClusters. Given a name, the others may be left out.
    pub fn clusters(&self, only: Option<&Name>) -> anyhow::Result<ManagedClusters> {
        match self {
            Reader::Hub(session) => {
                session.runtime.block_on(session.client.clusters(only)).context("cannot read ManagedClusters")
            }
            Reader::File { saved, .. } => Ok(saved.clusters.clone()?),
        }
    }

    /// The same, for a command that makes no sense of a file without them.
    pub fn fleet(&self) -> anyhow::Result<ManagedClusters> {
        let clusters = self.clusters(None)?;
        if let Reader::File { path, .. } = self {
            let remedy = "save them with kubectl get cgu,managedclusters -A -o yaml";
            ensure!(!clusters.is_empty(), "{} holds no ManagedCluster: {remedy}", path.display());
        }
        Ok(clusters)
    }

    /// What can be read of a rollout's sites, or for one of them. It only adds to the status, so a failure is a warning.
    pub fn evidence(&self, rollout: &Summary, site: Option<&Name>) -> Evidence {
        let (wanted, unread) = Evidence::wanted(rollout, site);
        let children = || match self {
            Reader::Hub(session) => {
                let read = session.runtime.block_on(session.client.children(wanted));
                read.map(|children| (children, unread)).context("cannot read child policies")
            }
            Reader::File { saved, .. } => Ok((saved.children.clone()?, 0)),
        };
        let (clusters, children) = both(|| self.clusters(None), children);
        let clusters = or_warn(clusters, "labels and present availability are not shown");
        let (children, unread) = or_warn(children, "present violations are not shown");
        Evidence { clusters, children, unread }
    }
}

/// Does two reads at once.
pub fn both<A: Send, B>(first: impl FnOnce() -> A + Send, second: impl FnOnce() -> B) -> (A, B) {
    thread::scope(|scope| {
        let (first, second) = (scope.spawn(first), second());
        (first.join().unwrap_or_else(|panic| resume_unwind(panic)), second)
    })
}

/// What was read; or else nothing, and a warning that names what is lost.
pub fn or_warn<T: Default>(read: anyhow::Result<T>, loss: &str) -> T {
    read.inspect_err(|error| show::warn(&format!("{loss}: {error:#}"))).unwrap_or_default()
}
