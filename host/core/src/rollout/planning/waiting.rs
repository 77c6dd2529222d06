//! Spares a large rollout that only waits, for pre-caching, for its blockers or to be enabled, a new plan for every
//! change of a cluster.
//!
//! Between two plans a reconcile leaves the draft as it is, and sees only to the jobs of the clusters that have changed.
//! It starts no rollout, and begins a job only in a slot that another has freed. Each such reconcile is followed by a new plan by [`Timer::Replan`], so what
//! it passes over is only delayed.

use std::collections::BTreeSet;

use itertools::Itertools;
use tranche_api::{Name, Time, cgu::FINALIZER};

use super::blocking;
use crate::{
    answers::{Query, QueryInput},
    hub::Topic,
    rollout::{
        context::Context,
        dirty::DirtyClusters,
        io::{ChainEntry, Input, Write},
        objects::owned,
        preparation::{cleanups::Cleanups, objects, queue::Queue, stages, turns},
        reason::{JobWait, Wait},
        state::{
            jobs::{JobKind, JobStage},
            phase::Phase,
        },
        timers::Timer,
    },
};

/// A smaller rollout costs little to plan, and is planned in every reconcile.
const LARGE: usize = 100;

/// What is kept of the last reconcile that planned.
#[derive(Clone, Debug)]
pub struct Waiting {
    /// When the first timer expires.
    replan_at: Time,
    blockers: Option<Wait>,
    /// The clusters to look at again whether or not they change.
    dirty: BTreeSet<Name>,
    queue: Option<Queue>,
    chain: Vec<ChainEntry>,
    queries: Vec<(Query, QueryInput)>,
    /// No [`Topic::Site`] is among them, since it could only ask for the plan that is already due.
    topics: Vec<Topic>,
}

impl Waiting {
    /// Takes note of a reconcile that has planned, if the next ones can do without.
    pub fn after(cx: &mut Context) -> Option<Waiting> {
        if cx.state.phase != Phase::Pending || cx.state.size() < LARGE || !only_waits(cx) || !is_plan_stored(cx) {
            return None;
        }
        mark_unsaved(cx);
        let replan_at = Timer::Replan(cx.now).expires_at(cx.state)?;
        Some(Waiting {
            replan_at: cx.output.requeue_at.map_or(replan_at, |time| time.min(replan_at)),
            blockers: blocking::wait(cx.cgu, cx.hub),
            dirty: cx.dirty.take_next(),
            queue: Queue::of(cx),
            chain: cx.output.chain.clone(),
            queries: cx.output.queries.clone(),
            topics: cx.output.topics.iter().filter(|it| !matches!(it, Topic::Site(_))).unique().cloned().collect(),
        })
    }

    /// Whether all that has happened since can wait for the next plan.
    pub fn holds(&self, input: &Input) -> bool {
        let can_wait = |topic: &Topic| match topic {
            // It may also be the namespace of one of the rollout's Placements.
            Topic::Site(name) => input.hub.fleet.get(name).is_some(),
            Topic::Cgu(_) | Topic::Read(_) => true,
            _ => false,
        };
        input.now < self.replan_at
            && !input.changes.is_edited
            && input.cgu.metadata.deletion_timestamp.is_none()
            && input.cgu.metadata.finalizers.iter().any(|finalizer| finalizer == FINALIZER)
            && input.refused.is_none()
            // What a gate has returned is shown only once.
            && input.answers.states.is_empty()
            && input.changes.topics.iter().all(can_wait)
            && blocking::wait(input.cgu, input.hub) == self.blockers
    }

    /// Takes the place of all other passes. Returns itself, unless pre-caching has now ended.
    pub fn run(mut self, cx: &mut Context, cleanups: &mut Cleanups) -> Option<Waiting> {
        cx.dirty = DirtyClusters::new(Some(self.dirty), cx.input.changes);
        mark_unsaved(cx);
        let clusters = cx.dirty.only().cloned().unwrap_or_default();
        let has_ended =
            stages::follow_on(cx, &clusters) | self.queue.as_mut().is_some_and(|it| it.refill(cx, &clusters));
        objects::keep_on(cx, cleanups, &clusters);
        mark_unsaved(cx);
        self.dirty = cx.dirty.take_next();

        // A plugin whose answer is out of date is not called again until the next plan needs it.
        self.queries.retain(|query| is_answered(cx, query));
        self.topics = self.topics.into_iter().chain(cx.output.topics.drain(..)).unique().collect();
        self.replan_at = cx.output.requeue_at.map_or(self.replan_at, |time| time.min(self.replan_at));
        cx.output.chain = self.chain.clone();
        cx.output.queries = self.queries.clone();
        cx.output.topics = self.topics.clone();
        cx.output.requeue_at = Some(if has_ended { cx.now } else { self.replan_at });
        (!has_ended).then_some(self)
    }
}

/// Whether the rollout waits for something that takes long, and has nothing under way but pre-caching and clean-ups.
fn only_waits(cx: &Context) -> bool {
    let jobs = &cx.stored.jobs;
    let is_long = match cx.waits.last() {
        // Until some cluster has been sent the spec, that follows every change.
        Some(Wait::Job(JobWait::UnderWay(JobKind::Precache))) => {
            let is_idle = || [jobs, &cx.state.jobs].iter().all(|it| it.open(JobKind::Precache).next().is_none());
            (jobs.spec.is_some() && jobs.precache.values().any(|stage| *stage > JobStage::Clearing))
                || (turns::is_on(cx, JobKind::Precache) && is_idle())
        }
        Some(
            Wait::NotEnabled
            | Wait::PausedBy(_)
            | Wait::Campaign(_)
            | Wait::Held(_)
            | Wait::MissingBlockers(_)
            | Wait::IncompleteBlockers(_),
        ) => jobs.precache.values().all(|stage| stage.is_over()),
        _ => false,
    };
    is_long
        && jobs.backup.values().all(|stage| stage.is_over())
        && cx.output.writes.iter().all(|(_, write)| is_for_job(write))
        && cx.output.queries.iter().all(|query| is_answered(cx, query))
}

/// Whether the jobs' objects will be the same once the draft is stored, but for clusters that have changed their stage.
fn is_plan_stored(cx: &Context) -> bool {
    let (draft, stored) = (&cx.state.jobs, &cx.stored.jobs);
    !cx.input.saving
        && cx.stored.conditions.is_valid()
        && (&draft.spec, &draft.backup) == (&stored.spec, &stored.backup)
        && draft.precache.keys().eq(stored.precache.keys())
}

fn is_answered(cx: &Context, (query, input): &(Query, QueryInput)) -> bool {
    cx.input.answers.cached.get(query).is_some_and(|answer| answer.fresh && answer.given == *input)
}

/// Has this reconcile and the next look at the clusters whose stage the hub has yet to store.
fn mark_unsaved(cx: &mut Context) {
    if cx.state.jobs.precache == cx.stored.jobs.precache {
        return;
    }
    let stages = cx.state.jobs.precache.iter().zip(cx.stored.jobs.precache.values());
    for ((cluster, _), _) in stages.filter(|((_, draft), stored)| draft != stored) {
        cx.dirty.mark_and_revisit(cluster);
    }
}

fn is_for_job(write: &Write) -> bool {
    match write {
        Write::Put(put) => owned::is_for_job(&put.address()),
        Write::Delete(kind, key, _) => owned::is_for_job(&(*kind, key.clone())),
        _ => false,
    }
}
