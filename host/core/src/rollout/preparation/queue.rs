//! Obeys `preCachingStrategy`: a cluster stays queued until it is available, its window is open and a slot is free.
//!
//! A cluster has a slot while its stage is under way, so the stored status is all that a new process needs.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use tranche_api::{Name, Time};

use super::{
    cluster_job::ClusterJob,
    contention::Contention,
    manifests::JobManifests,
    turns::{JOB, Obstacle, Turns, has_slots, is_on, slots, unavailable_since},
};
use crate::{
    rollout::{
        context::Context,
        reason::{JobWait, Wait},
        state::jobs::JobStage,
        timers::Timer,
    },
    text::some_of,
};

/// Takes the stages that the open clusters would have without a strategy, in the plan's order, and holds back those that
/// must wait. Returns why each does.
pub fn hold_back(cx: &mut Context, manifests: &JobManifests, stages: &mut [(&Name, JobStage)]) -> Vec<(String, Name)> {
    if !is_on(cx, manifests.kind) {
        return vec![];
    }
    let (mut turns, stored) = (Turns::of(cx), &cx.stored.jobs);
    let (mut taken, mut queued) = (0, vec![]);
    for (cluster, stage) in stages.iter_mut().filter(|(_, stage)| !stage.is_over()) {
        let is_new = stored.stage(JOB, cluster) == JobStage::Queued;
        if !is_new && stage.is_under_way() && !gives_up_slot(cx, &mut turns, manifests, cluster, *stage) {
            taken += 1;
        } else {
            let is_ready = is_new && *stage == JobStage::Clearing;
            *stage = JobStage::Queued;
            queued.push((*cluster, stage, is_ready, turns.obstacle(cx, cluster)));
        }
    }
    let (slots, mut held) = (slots(cx), vec![]);
    for (cluster, stage, is_ready, obstacle) in &mut queued {
        match obstacle {
            Some(obstacle) => held.push((obstacle.cause(), cluster.clone())),
            None if *is_ready && taken < slots => (**stage, taken) = (JobStage::Clearing, taken + 1),
            None if *is_ready => held.push((format!("at most {slots} pre-cache at once"), cluster.clone())),
            None => {}
        }
    }
    turns.arm(cx);
    let is_any = |holds: fn(&Option<Obstacle>) -> bool| queued.iter().any(|(.., obstacle)| holds(obstacle));
    if taken > 0 || is_any(Option::is_none) {
        return held;
    }
    if is_any(|it| matches!(it, Some(Obstacle::Closed(_)))) {
        cx.waits.push(Wait::Job(JobWait::Window));
    } else if cx.cgu.spec.enable {
        // Only those that cannot begin are left, and they keep the rollout from starting.
        for (cluster, stage, _, obstacle) in queued {
            if matches!(obstacle, Some(Obstacle::NoWindow(_))) || turns.is_lost(cx, cluster) {
                *stage = JobStage::Failed;
            }
        }
    }
    held
}

/// Whether a cluster whose stage is under way goes back to the queue.
fn gives_up_slot<'a>(
    cx: &mut Context<'a>,
    turns: &mut Turns<'a>,
    manifests: &JobManifests,
    cluster: &Name,
    stage: JobStage,
) -> bool {
    if stage == JobStage::Running {
        // An enabled rollout fails such a cluster at once.
        let is_away = has_slots(cx, JOB) && !cx.cgu.spec.enable && !cx.hub.is_available(cluster);
        return is_away && cx.poll(Timer::PrecacheOutage(unavailable_since(cx, cluster)));
    }
    // What is asked of an unavailable cluster would be carried out whenever it came back.
    turns.obstacle(cx, cluster).is_some()
        && !(cx.hub.is_available(cluster) && ClusterJob { cx, manifests, cluster }.has_ordered_job())
}

/// Names the failed clusters that no window would open for. Their stage does not say so.
pub fn warn(cx: &mut Context, clusters: &[Name]) {
    if !is_on(cx, JOB) {
        return;
    }
    let (mut turns, mut by_cause) = (Turns::of(cx), BTreeMap::<_, Vec<_>>::new());
    for cluster in clusters.iter().filter(|name| cx.state.jobs.stage(JOB, name) == JobStage::Failed) {
        if let Err(cause) = turns.window(cx, cluster) {
            by_cause.entry(cause).or_default().push(cluster);
        }
    }
    for (cause, clusters) in by_cause {
        cx.state.warn(format!("Not pre-cached on {}: {cause}", some_of(&clusters)));
    }
}

/// The queue as the last plan left it, from which slots are filled until the next.
#[derive(Clone, Debug)]
pub struct Queue {
    planned_at: Time,
    /// The clusters that have a slot.
    holders: BTreeSet<Name>,
    /// Those that have yet to be offered one, in the plan's order.
    waiting: VecDeque<Name>,
}

impl Queue {
    /// `None` if clusters do not queue.
    pub fn of(cx: &Context) -> Option<Queue> {
        let (stages, mut turns) = (&cx.state.jobs.precache, is_on(cx, JOB).then(|| Turns::of(cx))?);
        let waiting = cx.state.planned().filter(|name| stages.get(*name) == Some(&JobStage::Queued));
        Some(Queue {
            planned_at: cx.now,
            holders: stages.iter().filter(|(_, stage)| stage.is_under_way()).map(|(name, _)| name.clone()).collect(),
            waiting: waiting.filter(|name| turns.obstacle(cx, name).is_none()).cloned().collect(),
        })
    }

    /// Frees the slots of those of the `changed` clusters that are through, and fills them. Returns whether that leaves
    /// none under way, so that a new plan must see to the rest.
    pub fn refill(&mut self, cx: &mut Context, changed: &BTreeSet<Name>) -> bool {
        let before = self.holders.len();
        for cluster in changed.iter().filter(|name| !cx.state.jobs.stage(JOB, name).is_under_way()) {
            self.holders.remove(cluster);
        }
        if self.holders.len() == before {
            return false;
        }
        let (manifests, contention, mut turns) = (JobManifests::new(cx, JOB), Contention::of(cx, JOB), Turns::of(cx));
        while self.holders.len() < slots(cx)
            && let Some(cluster) = self.waiting.pop_front()
        {
            // The next plan may no longer select one whose labels have changed.
            let is_ready = cx.hub.changed_at.get(&cluster).is_none_or(|time| *time <= self.planned_at)
                && cx.stored.jobs.stage(JOB, &cluster) == JobStage::Queued
                && turns.obstacle(cx, &cluster).is_none()
                && contention.is_ours(cx, &cluster, JobStage::Queued)
                && !ClusterJob { cx, manifests: &manifests, cluster: &cluster }.has_objects();
            if is_ready {
                cx.state.jobs.stages_mut(JOB).insert(cluster.clone(), JobStage::Clearing);
                self.holders.insert(cluster);
            }
        }
        self.holders.is_empty()
    }
}
