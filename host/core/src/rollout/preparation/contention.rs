//! A job's objects have fixed names, on the hub and on the spoke, so rollouts take turns at a cluster.

use std::{cmp::Reverse, collections::HashMap};

use tranche_api::{FastHash, Key, Name};

use crate::rollout::{
    context::Context,
    spec,
    state::{
        jobs::{JobKind, JobStage},
        phase::Phase,
    },
    status::{codec, jobs},
};

/// The other rollouts whose stored statuses have a job under way.
pub struct Contention<'a> {
    own: Key,
    /// The rollout that is further on goes first, and of two that are level, the one whose name does.
    first_by_cluster: HashMap<&'a Name, (JobStage, Reverse<&'a Key>), FastHash>,
}

impl<'a> Contention<'a> {
    pub fn of(cx: &Context<'a>, job: JobKind) -> Contention<'a> {
        let (own, mut first_by_cluster) = (cx.cgu.metadata.key(), HashMap::<_, _, FastHash>::default());
        let others = cx.hub.cgus.iter().filter(|(key, cgu)| {
            (cgu.status.precaching.is_some() || cgu.status.backup.is_some())
                && **key != own
                && cgu.metadata.deletion_timestamp.is_none()
                && codec::phase(&cgu.status) == Phase::Pending
                && spec::fatal_error(cgu).is_none()
        });
        for (key, cgu) in others {
            for (cluster, stage) in jobs::decode_stages(&cgu.status, job).filter(|(_, stage)| stage.is_under_way()) {
                let first = first_by_cluster.entry(cluster).or_insert((stage, Reverse(key)));
                *first = (stage, Reverse(key)).max(*first);
            }
        }
        Contention { own, first_by_cluster }
    }

    /// The rollout that has the cluster, unless that is this one, which is at `stage` there.
    pub fn ahead_of(&self, cluster: &Name, stage: JobStage) -> Option<&Key> {
        let (theirs, Reverse(other)) = *self.first_by_cluster.get(cluster)?;
        (!stage.is_under_way() || (theirs, Reverse(other)) > (stage, Reverse(&self.own))).then_some(other)
    }

    /// Whether it is this rollout's business what is on a cluster: it exists, and no other rollout has it.
    pub fn is_ours(&self, cx: &Context, cluster: &Name, stage: JobStage) -> bool {
        self.ahead_of(cluster, stage).is_none() && cx.hub.fleet.get(cluster).is_some()
    }
}
