//! What this process knows of the clean-ups on spokes. One that fails is tried again for a while, and then left to the
//! user with a warning.

use std::collections::{BTreeMap, HashSet};

use itertools::Itertools;
use strum::IntoEnumIterator;
use tranche_api::{
    Name, Time, labels,
    owned::{Owned, Seen},
};

use crate::{
    rollout::{
        context::Context,
        reason::WarningKind,
        state::{Warning, jobs::JobKind},
    },
    text::{clip, some_of},
};

/// Short enough for the status to hold a warning as it is, which is how it is found again.
const MAX_WARNING: usize = 900;

/// One job on one cluster.
pub type JobId = (JobKind, Name);

#[derive(Clone, Debug, Default)]
pub struct Cleanups {
    /// Where the rollout's last clean-up has its delete actions.
    pub requested: HashSet<JobId>,
    pub retried: BTreeMap<JobId, CleanupRetry>,
    /// Each with its last error.
    given_up: BTreeMap<JobId, String>,
    /// The warnings that it has given. Those of an earlier process name clusters that it knows nothing of.
    warned: Vec<Warning>,
}

#[derive(Clone, Debug)]
pub struct CleanupRetry {
    pub first_failure: Time,
    pub last_try: Time,
    /// The uids of the failed actions that are being replaced.
    pub replacing: Vec<Name>,
}

impl Cleanups {
    pub fn is_given_up(&self, id: &JobId) -> bool {
        self.given_up.contains_key(id)
    }

    pub fn give_up(&mut self, id: JobId, cause: &str) {
        self.retried.remove(&id);
        self.given_up.insert(id, cause.into());
    }

    /// A job that runs again brings its own clean-up.
    pub fn forget(&mut self, id: &JobId) {
        self.retried.remove(id);
        self.given_up.remove(id);
    }

    /// Forgets all but what was given up. Without that, a warning could never be taken back.
    pub fn reset(&mut self) {
        (self.requested, self.retried) = Default::default();
    }

    /// Keeps one warning for each job whose clean-up was given up somewhere.
    pub fn warn(&mut self, cx: &mut Context) {
        let warning = |job: JobKind| {
            let given_up = self.given_up.iter().filter(|((of, _), _)| *of == job);
            let (clusters, causes): (Vec<_>, Vec<_>) = given_up.map(|((_, cluster), cause)| (cluster, cause)).unzip();
            let ((namespace, binding), cause, kind) = (job.leaves(), causes.first()?, WarningKind::FailedCleanup);
            let message = format!(
                "{}: delete the ClusterRoleBinding {binding}, which grants cluster-admin, and the Namespace {namespace} \
                 by hand on {}. The last error: {cause}",
                kind.prefix(),
                some_of(&clusters)
            );
            Some(Warning { kind, message: clip(message, MAX_WARNING) })
        };
        let due = JobKind::iter().filter_map(warning).collect_vec();
        self.warned.retain(|old| cx.state.warnings.contains(old) || cx.stored.warnings.contains(old));
        cx.state.warnings.retain(|old| due.contains(old) || !self.warned.contains(old));
        for warning in due {
            self.warned.extend((!self.warned.contains(&warning)).then(|| warning.clone()));
            cx.state.add_warning(warning);
        }
    }
}

/// Why a delete action failed, unless it only found nothing to delete.
pub fn failure(action: &Owned) -> Option<&str> {
    match &action.seen {
        Seen::Failed(message) if !message.ends_with("not found") => Some(message),
        _ => None,
    }
}

/// Whether the rollout can be reconciled after its CGU has gone. One that is known only by a label which may have been
/// cut short cannot: a new CGU of its full name would not take its place, and would lose its objects to it.
pub fn may_outlive_deletion(cx: &Context) -> bool {
    !cx.cgu.metadata.uid.is_empty() || cx.cgu.metadata.name.len() < labels::MAX_VALUE
}
