//! One hook call: the queries that go out in it, and afterwards what its answers depend on.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
};

use tranche_api::{Name, Time, owned::Scope};
use tranche_core::{
    answers::{Query, QueryInput},
    hook::{Kept, Progress, Read},
    plugin::CallConfig,
};

use crate::io::Ticket;

/// Queries to one plugin at one point; never none.
pub(crate) struct QueryBatch {
    pub config: CallConfig,
    pub queries: Vec<(Query, QueryInput)>,
    pub progress: Progress,
    pub kept: Kept,
    pub available_since: BTreeMap<Name, Time>,
    pub(super) generation: u64,
}

/// What one call saw. All its answers share this.
pub(super) struct CallRecord {
    pub ticket: Ticket,
    pub plugin: Name,
    pub reads: Arc<[Read]>,
    /// The progress that it read, if it did.
    pub progress: Option<Progress>,
    /// The plugin's state for the rollout, if it read that.
    pub rollout_state: Option<Option<String>>,
    /// The rollout's batch at the time, from 1.
    pub batch: u32,
    available_since: BTreeMap<Name, Time>,
    /// The spoke objects that it read: under each of its subjects that cluster's own, and under `None` all others.
    spokes: HashMap<Option<Name>, Vec<(Name, Scope)>>,
}

impl CallRecord {
    pub fn new(ticket: Ticket, batch: &QueryBatch, reads: Vec<Read>) -> CallRecord {
        let subjects: HashSet<&Name> = batch.queries.iter().filter_map(|(query, _)| query.cluster.as_ref()).collect();
        let mut spokes: HashMap<_, Vec<_>> = HashMap::new();
        for read in &reads {
            if let Read::Spoke(cluster, scope) = read {
                let subject = subjects.contains(cluster).then(|| cluster.clone());
                spokes.entry(subject).or_default().push((cluster.clone(), scope.clone()));
            }
        }
        let progress = reads.contains(&Read::Progress).then(|| batch.progress.clone());
        let available_since = batch.available_since.clone();
        // A call that can set this state would outdate itself.
        let may_set =
            batch.queries.iter().any(|(it, _)| it.cluster.is_none() && (it.point.is_gate() || it.point.is_action()));
        let rollout_state = (reads.contains(&Read::RolloutState) && !may_set).then(|| batch.kept.rollout.clone());
        let (plugin, batch, reads) = (batch.queries[0].0.plugin.clone(), batch.progress.batch, reads.into());
        CallRecord { ticket, plugin, progress, rollout_state, batch, available_since, reads, spokes }
    }

    /// Since when the call took a query's cluster to have been available.
    pub fn available_since(&self, query: &Query) -> Option<Time> {
        self.available_since.get(query.cluster.as_ref()?).copied()
    }

    pub fn has_read_spokes(&self) -> bool {
        !self.spokes.is_empty()
    }

    /// The spoke objects that were read of one subject's cluster or, given `None`, of all the others.
    pub fn spoke_reads(&self, subject: &Option<Name>) -> impl Iterator<Item = (Name, Scope)> {
        self.spokes.get(subject).into_iter().flatten().cloned()
    }
}
