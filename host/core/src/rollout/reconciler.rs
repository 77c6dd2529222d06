//! One reconcile of a rollout: which passes run in each phase, and in what order.
//!
//! It is level-triggered. Running it again on the same input changes nothing, so an extra call is harmless.

use std::collections::BTreeSet;

use tranche_api::{Name, cgu::ClusterGroupUpgradeStatus as Status};

use super::{
    adoption, audit,
    context::Context,
    dirty::DirtyClusters,
    edits,
    enforcement::{self, LastEnforced, targets::Restrictions},
    finalization, holds,
    io::{Input, Output, Priority, Write},
    objects::owned::owner,
    planning::{self, Planning, selection, waiting::Waiting},
    plugins::{actions, chain, failures, objects, reports, start_labels},
    preparation::{self, cleanups::Cleanups},
    progress::{self, advance::Returns},
    reason::{Ending, ValidationError, Violation, Wait},
    requests, restore, results, retry,
    scheduling::{self, admission, queue::Queue},
    spec,
    state::{State, phase::Phase},
    status::{codec::Encoder, publish, size},
    steps::Steps,
    timers::TimerStarts,
};
use crate::{
    hook::{Outcome, Point},
    hub::Topic,
};

/// What one reconcile hands to the next.
#[derive(Clone, Debug)]
pub struct Draft {
    /// The state to store.
    pub state: State,
    timers: TimerStarts,
    memory: Memory,
    encoder: Encoder,
}

/// What passes remember beside their timers. It is not stored, so a restart must be able to do without it.
#[derive(Clone, Debug, Default)]
struct Memory {
    returns: Returns,
    cleanups: Cleanups,
    /// The clusters that the next reconcile must look at; `None` for all.
    dirty: Option<BTreeSet<Name>>,
    /// Whether the last reconcile left no edit to follow.
    follows_spec: bool,
    enforced: LastEnforced,
    queue: Queue,
    waiting: Option<Waiting>,
}

impl From<State> for Draft {
    fn from(state: State) -> Draft {
        Draft { state, timers: TimerStarts::default(), memory: Memory::default(), encoder: Encoder::default() }
    }
}

impl Draft {
    /// The same as [`State::encode`], at the cost of what has changed since the last call.
    pub fn encode(&mut self, stored: &Status) -> Status {
        let status = self.encoder.encode(&self.state, stored);
        debug_assert_eq!(status, self.state.encode(stored));
        status
    }

    /// Has its timers begin anew, as they would in a new process.
    pub fn reset_timers(&mut self) {
        reset(&mut self.timers, &mut self.memory);
    }
}

fn reset(timers: &mut TimerStarts, memory: &mut Memory) {
    (*timers, memory.returns, memory.dirty, memory.waiting) = Default::default();
    memory.cleanups.reset();
}

/// Decides what a rollout does next. It updates the draft, and returns all else that it asks for.
pub fn reconcile(input: Input, draft: &mut Draft) -> Output {
    let complete = (cfg!(debug_assertions) && draft.memory.dirty.is_some()).then(|| {
        let mut draft = draft.clone();
        draft.memory.dirty = None;
        (reconcile_dirty(input, &mut draft), draft.state)
    });
    let output = reconcile_dirty(input, draft);
    if let Some((expected, state)) = complete {
        let decided = |it: &Output| {
            let standing: BTreeSet<_> = it.standing.iter().flat_map(|it| &it.added).map(Some).collect();
            let mut queries = it.queries.clone();
            queries.retain(|(it, _)| it.point != Point::ClusterGate || !standing.contains(&it.cluster.as_ref()));
            (it.writes.clone(), queries, it.requeue_at)
        };
        assert_eq!((decided(&output), &draft.state), (decided(&expected), &state), "a cluster was not marked as dirty");
    }
    output
}

fn reconcile_dirty(input: Input, Draft { state, timers, memory, encoder }: &mut Draft) -> Output {
    if input.changes.is_edited || input.stored.phase == Phase::Pending {
        // The draft may not descend from the state that was last encoded.
        *encoder = Encoder::default();
    }
    let waiting = memory.waiting.take().filter(|waiting| waiting.holds(&input));
    // A deletion must not forget which plugins have closed.
    let is_closing = input.cgu.metadata.deletion_timestamp.is_some() && state.phase == Phase::Pending;
    if !input.saving && input.stored.phase == Phase::Pending && !is_closing && waiting.is_none() {
        // Until the start is stored, every edit applies and the clock has not begun.
        let abandoned = std::mem::replace(state, input.stored.clone());
        state.hooks.inherit_gate_state(&abandoned.hooks);
    }
    timers.first_seen.get_or_insert(input.now);

    let mut cx = Context::new(input, state, timers);
    match waiting {
        Some(waiting) => memory.waiting = waiting.run(&mut cx, &mut memory.cleanups),
        None => run_passes(&mut cx, memory),
    }
    if let Err(violation) = audit::check(&cx) {
        halt(&mut cx, memory, violation);
    }
    if cx.output.standing.is_none() {
        memory.queue = Queue::default();
    }
    cx.output.topics.extend([Topic::Owner(owner(&input.cgu.metadata)), Topic::Served]);
    cx.output
}

fn run_passes(cx: &mut Context, memory: &mut Memory) {
    // Only a reconcile that takes the clusters through every pass hands this on.
    let (dirty, follows_spec) = (memory.dirty.take(), std::mem::take(&mut memory.follows_spec));
    if cx.is_deleted() {
        return finalization::delete(cx, &mut memory.cleanups);
    }
    requests::record(cx);
    if cx.stored.phase.is_finished() || cx.state.phase.is_finished() {
        finalization::remove_leftovers(cx, &mut memory.cleanups);
        if retry::begin_if_asked(cx) {
            reset(cx.timers, memory);
        }
        return;
    }
    if !cx.state.phase.has_ended() && !cx.has_finalizer() {
        cx.write(Priority::Admit, Write::AddFinalizer);
        // Nothing is made until something guarantees its removal.
        if cx.state.phase == Phase::Pending {
            if cx.input.refused.is_some() {
                publish_waits(cx);
            }
            return;
        }
    }
    if let Some(error) = spec::fatal_error(cx.cgu).filter(|error| !cancel_unreadable(cx, error)) {
        return finalization::set_aside(cx, &mut memory.cleanups, error);
    }
    chain::resolve(cx);
    if !cx.state.phase.has_ended() {
        // Only a raise after the end asks for a retry.
        cx.state.retry = cx.cgu.spec.retry;
        requests::accept_approvals(cx);
    }

    // A rollout can pass through several phases in one reconcile, and so in one status write.
    let (mut planning, mut restrictions) = (Planning::Decided, Restrictions::default());
    let is_held = restore::hold(cx);
    if is_held {
        restrictions.withdrawn = cx.state.clusters.in_flight().map(|(name, _)| name.clone()).collect();
    } else {
        if cx.state.phase == Phase::Pending {
            planning = planning::run(cx);
        }
        if cx.state.phase == Phase::Progressing {
            cx.dirty = DirtyClusters::new(dirty, cx.input.changes);
            // Until the start is stored, each reconcile may begin the draft anew.
            memory.follows_spec = follows_spec && !cx.input.changes.is_edited && cx.stored.phase == Phase::Progressing;
            match run_clusters(cx, memory) {
                Ok(found) => restrictions = found,
                Err(ending) => {
                    if ending.outcome() == Outcome::TimedOut {
                        failures::note(cx, |_| true);
                    }
                    results::end_rollout(cx, ending);
                }
            }
        }
    }
    if cx.state.phase.has_ended() {
        cx.dirty.mark_all();
        finalization::run(cx, &mut memory.cleanups);
        return publish_waits(cx);
    }
    let is_undecided = planning == Planning::Undecided;
    reports::update(cx);
    objects::remove_closed(cx);
    enforcement::run(cx, &restrictions, &mut memory.enforced, is_undecided);
    preparation::objects::keep(cx, &mut memory.cleanups, is_undecided);
    if !is_undecided {
        publish_waits(cx);
        memory.waiting = Waiting::after(cx);
    }
    memory.dirty = (cx.stored.phase == Phase::Progressing && !is_held).then(|| cx.dirty.take_next());
}

/// Ends an unreadable rollout if it is cancelled. Returns whether it is, and so has its finalization to do.
fn cancel_unreadable(cx: &mut Context, error: &ValidationError) -> bool {
    let (is_unreadable, was_pending) =
        (matches!(error, ValidationError::Unreadable(_)), cx.state.phase == Phase::Pending);
    if is_unreadable && !cx.state.phase.has_ended() && cx.steering.is_cancelled() {
        results::end_rollout(cx, Ending::Cancelled);
        if was_pending {
            selection::end_unplanned(cx);
        }
    }
    is_unreadable && cx.state.phase.outcome() == Some(Outcome::Cancelled)
}

/// The passes of a rollout that is progressing. Returns what enforcement must hold back, or else the rollout's ending.
fn run_clusters(cx: &mut Context, memory: &mut Memory) -> Result<Restrictions, Ending> {
    cx.dirty.mark_unsaved(cx.state, cx.stored);
    adoption::run(cx);
    admission::revoke_unsaved(cx);
    holds::accept_requests(cx);
    start_labels::accept_requests(cx);
    if cx.steering.is_cancelled() {
        return Err(Ending::Cancelled);
    }
    scheduling::read_timeouts(cx);
    let unapplied = if memory.follows_spec { Default::default() } else { edits::run(cx) };
    memory.follows_spec = unapplied.is_empty();
    requests::skip_clusters(cx);
    let steps = Steps::load(cx);

    progress::end_ineligible(cx, &steps);
    // Actions go first, since they free clusters to move. What then falls due gets its turn at the end.
    let acted = actions::run(cx);
    let evaluation = progress::run(cx, &steps, &mut memory.returns);
    acted?;
    let overdue = scheduling::run(cx, &steps, &evaluation.unmet, &unapplied, &mut memory.queue)?;
    cx.dirty.mark_unsaved(cx.state, cx.stored);
    let restrictions = Restrictions::new(cx, &steps, overdue, evaluation.undecided);
    let waits = actions::run(cx)?;
    cx.waits.extend(waits);
    cx.dirty.mark_unsaved(cx.state, cx.stored);
    scheduling::deadlines::arm(cx);
    cx.output.watched_plan = Some(cx.state.plan().clone());
    Ok(restrictions)
}

/// Ends a rollout whose reconcile would break an invariant. All that the hub has not stored is dropped, but for what
/// plugins need to undo their work.
fn halt(cx: &mut Context, memory: &mut Memory, violation: Violation) {
    (cx.dirty, cx.output, cx.waits, cx.wanted_views, memory.dirty, memory.waiting) = Default::default();
    let abandoned = std::mem::replace(cx.state, cx.stored.clone());
    abandoned.hooks.states().for_each(|(subject, plugin, kept)| cx.state.hooks.keep_state(subject, plugin, kept));
    cx.state.retry = cx.cgu.spec.retry;
    chain::resolve(cx);
    results::end_rollout(cx, Ending::Violation(violation));
    finalization::run(cx, &mut memory.cleanups);
    publish_waits(cx);
}

fn publish_waits(cx: &mut Context) {
    cx.waits.extend(cx.input.refused.map(|message| Wait::WriteRefused(message.into())));
    publish::waits(cx.state, &cx.waits, cx.now);
    if cx.state != cx.stored {
        size::trim(cx.cgu, cx.stored, cx.state);
    }
}
