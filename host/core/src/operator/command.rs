//! What an operator can say, and what that is judged against.

use std::sync::Arc;

use tranche_api::{
    Key, Name, Time,
    cgu::Cgu,
    steering::{Request, Verb},
};

use super::SiteSelector;
use crate::{fleet::Fleet, steering::Requests};

/// Something that an operator asks of one rollout.
#[derive(Clone, Debug)]
pub enum Command {
    /// Start no other site.
    Pause,
    /// Go on.
    Resume,
    /// End now.
    Cancel,
    /// Run again on the sites that did not complete.
    Retry {
        /// Whether to take those that completed and no longer meet the policies, too.
        relapsed: bool,
    },
    /// Leave sites out of this attempt.
    Skip {
        /// Sites by name.
        sites: Vec<Name>,
        /// Further sites, by the labels that they have now.
        selector: Option<SiteSelector>,
    },
    /// Pass a stage.
    Approve {
        /// The stage; by default the one that is waiting.
        stage: Option<Name>,
    },
}

impl Command {
    /// The verb of its request.
    pub fn verb(&self) -> Verb {
        match self {
            Command::Pause => Verb::Pause,
            Command::Resume => Verb::Resume,
            Command::Cancel => Verb::Cancel,
            Command::Retry { .. } => Verb::Retry,
            Command::Skip { .. } => Verb::Skip,
            Command::Approve { .. } => Verb::Approve,
        }
    }
}

/// Something that an operator asks of every rollout.
#[derive(Clone, Debug)]
pub enum HubCommand {
    /// Start no site.
    Freeze {
        /// The sites; by default all.
        selector: Option<SiteSelector>,
        /// When it expires.
        until: Option<Time>,
    },
    /// Lift freezes.
    Unfreeze {
        /// The selector that they were made with; by default all are lifted.
        selector: Option<SiteSelector>,
    },
}

impl HubCommand {
    /// The verb of its request.
    pub fn verb(&self) -> Verb {
        match self {
            HubCommand::Freeze { .. } => Verb::Freeze,
            HubCommand::Unfreeze { .. } => Verb::Unfreeze,
        }
    }
}

/// Who gives a command, when and why.
#[derive(Clone, Debug)]
pub struct Requester {
    /// The user, as the API server knows them.
    pub user: Name,
    /// Why; it may be empty.
    pub reason: String,
    /// The time.
    pub now: Time,
}

impl Requester {
    /// Whether saying the same as an earlier request would add nothing to the record.
    pub(super) fn repeats(&self, earlier: &Request) -> bool {
        self.reason.is_empty() || self.reason == earlier.spec.reason
    }
}

/// What a command is judged against.
#[derive(Clone, Copy)]
pub struct HubState<'a> {
    /// The hub's rollouts. They only serve to say which others a command concerns, so some may be left out.
    pub cgus: &'a [Arc<Cgu>],
    /// The requests that have been made.
    pub requests: &'a Requests,
    /// The clusters. Only selectors need them.
    pub fleet: &'a Fleet,
}

impl HubState<'_> {
    pub(super) fn cgu(&self, key: &Key) -> Option<&Cgu> {
        let is_it = |cgu: &&Cgu| cgu.metadata.name == key.name && cgu.metadata.namespace == key.namespace;
        self.cgus.iter().map(Arc::as_ref).find(is_it)
    }
}
