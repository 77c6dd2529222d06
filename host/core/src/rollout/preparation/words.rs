//! Why a job waits or cannot start, and the words for that.

use std::fmt;

use itertools::Itertools;
use tranche_api::{Kind, Name};

use super::Job;
use crate::{
    rollout::reason::Ending,
    text::{clip, some_of},
};

/// How a job stands on its clusters.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::rollout) enum Tally {
    /// It is not over on so many.
    UnderWay(usize),
    /// It is over, and succeeded somewhere.
    Done {
        failed: usize,
    },
    AllFailed,
}

/// What a rollout's jobs are waiting for.
#[derive(Clone, Debug, PartialEq)]
pub(in crate::rollout) enum Delay {
    Graph,
    Faulty(Job, Fault),
    UnderWay(Job),
    /// What holds these clusters up.
    Trouble(Job, String, Vec<Name>),
    AllFailed(Job),
}

/// Why a job cannot start anywhere.
#[derive(Clone, Debug, PartialEq)]
pub(in crate::rollout) enum Fault {
    Unserved(Kind),
    NoImage(Job),
    MissingConfig(Name),
    Unreadable { source: String, cause: String },
    Space { source: String, text: String },
    NoPackages,
    NoSoftware,
    TooLarge,
    TemplatedRelease,
    IncompleteRelease,
    Graph(String),
}

impl fmt::Display for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Job::Precache => "Precaching",
            Job::Backup => "Backup",
        })
    }
}

impl Job {
    /// Why a cluster on which it failed is left out.
    pub(super) fn cause(self) -> &'static str {
        if self == Job::Precache { "pre-caching failed" } else { "the backup failed" }
    }

    pub(super) fn nobody_left(self) -> Ending {
        Ending::Failed(format!("No clusters available for remediation ({self} failed)"))
    }

    pub(super) fn canaries_lost(self, canaries: &[Name]) -> Ending {
        Ending::Failed(format!("Canary clusters cannot start, since {}: {}", self.cause(), some_of(canaries)))
    }
}

impl Tally {
    /// Whether the job's condition holds, and its reason and message.
    pub fn words(self, job: Job) -> (bool, (&'static str, String)) {
        match self {
            Tally::UnderWay(count) => (false, ("InProgress", format!("{job} in progress for {count} clusters"))),
            Tally::Done { failed: 0 } => {
                let reason = if job == Job::Precache { "PrecachingCompleted" } else { "BackupCompleted" };
                (true, (reason, format!("{job} is completed for all clusters")))
            }
            Tally::Done { failed } => (true, ("PartiallyDone", format!("{job} failed for {failed} clusters"))),
            Tally::AllFailed => (false, ("Failed", format!("{job} failed for all clusters"))),
        }
    }
}

impl Delay {
    /// The first few troubles, each with the clusters that have it.
    pub(super) fn troubles(job: Job, troubles: Vec<(String, &Name)>) -> impl Iterator<Item = Delay> {
        const LISTED: usize = 8;
        let by_words = troubles.into_iter().map(|(words, cluster)| (words, cluster.clone())).into_group_map();
        let listed = by_words.into_iter().sorted().take(LISTED);
        listed.map(move |(words, clusters)| Delay::Trouble(job, clip(words, 512), clusters))
    }

    /// The reason that it gives `Progressing`. As in TALM, pre-caching speaks through its own conditions alone.
    pub fn reason(&self) -> Option<&'static str> {
        matches!(self, Delay::UnderWay(Job::Backup) | Delay::Faulty(Job::Backup, _)).then_some("NotStarted")
    }
}

impl fmt::Display for Delay {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Delay::Graph => write!(f, "Waiting for the update graph to name the release's image"),
            Delay::Faulty(Job::Precache, fault) => write!(f, "Precaching spec is incomplete: {fault}"),
            Delay::Faulty(Job::Backup, fault) => write!(f, "Cluster backup cannot start: {fault}"),
            Delay::UnderWay(Job::Precache) => write!(f, "Precaching is in progress"),
            Delay::UnderWay(Job::Backup) => write!(f, "Cluster backup is in progress"),
            Delay::Trouble(job, words, clusters) => write!(f, "{job} is held up on {}: {words}", some_of(clusters)),
            Delay::AllFailed(Job::Precache) => write!(
                f,
                "Precaching failed on every cluster, so none can start: set spec.preCaching to false and back to try \
                 again, or create the rollout anew to do without it"
            ),
            Delay::AllFailed(Job::Backup) => write!(
                f,
                "Backup failed on every cluster, so none can start: set spec.backup to false to do without it, or to \
                 false and back to try again"
            ),
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const INCONSISTENT: &str = "inconsistent precaching configuration";
        match self {
            Fault::Unserved(kind) => write!(f, "the hub does not serve {kind}, which comes with ACM"),
            Fault::NoImage(job) => {
                let variable = if *job == Job::Precache { "PRECACHE_IMG" } else { "RECOVERY_IMG" };
                write!(f, "the controller's environment variable {variable} is not set")
            }
            Fault::MissingConfig(name) => write!(
                f,
                "failed to get PreCachingConfig resource due to PreCachingConfig.ran.openshift.io \"{name}\" not found"
            ),
            Fault::Unreadable { source, cause } => write!(f, "{source} cannot be read: {cause}"),
            Fault::Space { source, text } => {
                write!(f, "{source}: spaceRequired {text:?} is not a size: write it like \"40 GiB\"")
            }
            Fault::NoPackages => write!(f, "{INCONSISTENT}: olm index provided, but no packages"),
            Fault::NoSoftware => write!(f, "{INCONSISTENT}: no software spec provided"),
            Fault::TooLarge => write!(f, "its lists would not fit into this object's status: shorten them"),
            Fault::TemplatedRelease => write!(f, "templatized ClusterVersion fields not supported with precaching"),
            Fault::IncompleteRelease => write!(
                f,
                "policy with ClusterVersion must have upstream, channel, and version when image is not provided"
            ),
            Fault::Graph(words) => f.write_str(words),
        }
    }
}
