//! One step of one ClusterGroupUpgrade.
//!
//! A step sees two states: the one that the hub stores, and a draft that may be ahead of it. It decides on the draft,
//! but starts nothing that the stored state does not admit, so a process killed at any moment loses only work that
//! it can do again.

mod actions;
mod audit;
mod blocking;
mod budget;
mod catalogs;
mod chain;
mod changes;
mod clock;
mod conclusion;
mod contents;
mod deadlines;
mod dependencies;
mod ending;
mod enforcement;
mod failures;
mod gates;
mod names;
mod objects;
mod operators;
mod overrides;
mod placement;
mod plan;
mod planning;
mod policies;
mod preparation;
mod proof;
mod reason;
mod recovery;
mod relapses;
mod releases;
mod report;
mod restore;
mod retry;
mod schedule;
mod selection;
mod shared;
mod sites;
mod state;
mod steps;
mod validation;
mod views;
mod wire;
mod works;

use std::collections::{BTreeSet, HashMap, HashSet};

use chrono::TimeDelta;
use tranche_api::{
    Key, Kind, Name, Time,
    cgu::{Cgu, FINALIZER},
    owned::Content,
};

pub use chain::ChainEntry;
pub use changes::Urgency;
pub use names::{label_value, owner};
pub use plan::Plan;
pub use report::progress;
pub use retry::{NO_RETRY, is_plan_step};
pub use sites::{Site, SiteStatus, sites};
pub use state::State;
pub use wire::{Event, PROGRESSING, SUCCEEDED, reporter};
pub(crate) use wire::{RESTORED, SELECTED, SPEC_VALID, VALIDATED};
pub(crate) use works::STAGE_FAILED;

use self::{reason::Wait, state::Phase};
use crate::{
    answers::{Answers, Query, QueryInput},
    hook::{Outcome, Progress},
    hub::{Address, Hub, Topic},
};

/// How long rollouts wait for things.
#[derive(Clone, Copy, Debug)]
pub struct Timing {
    /// How long clusters' labels and policy bindings must have been unchanged before a rollout starts.
    pub settle: TimeDelta,
    /// The longest that a rollout waits for that.
    pub settle_limit: TimeDelta,
}

/// All that a step looks at.
#[derive(Clone, Copy)]
pub struct Input<'a> {
    /// The time.
    pub now: Time,
    /// The rollout as the hub stores it.
    pub cgu: &'a Cgu,
    /// The state in its status.
    pub stored: &'a State,
    /// How far that state has come, for its plugins. No admission that they are told of is ever taken back.
    pub progress: &'a Progress,
    /// Whether a later state has been sent to the hub and may yet land.
    pub saving: bool,
    /// The objects whose create has been sent, and may or may not have landed.
    pub creating: &'a BTreeSet<Address>,
    /// Why the API server refuses one of the rollout's writes.
    pub refused: Option<&'a str>,
    /// The same, if the API server means it, and is not just failing.
    pub forbidden: Option<&'a str>,
    /// The rest of the hub.
    pub hub: &'a Hub,
    /// What its plugins have answered.
    pub answers: &'a Answers,
    /// How long it waits for things.
    pub timing: Timing,
}

/// What one step hands to the next.
#[derive(Clone, Debug)]
pub struct Draft {
    /// The state to store.
    pub state: State,
    memory: Memory,
}

/// The timers that belong to this process. They are not stored, so that a restart gets its own try at each.
#[derive(Clone, Debug, Default)]
struct Memory {
    /// When it first saw the rollout.
    met_at: Option<Time>,
    /// Since when the rollout's clusters have kept it from starting, by not settling.
    settling_since: Option<Time>,
    /// Since when nothing else has kept it from starting.
    ready_since: Option<Time>,
    progress: steps::Progress,
    catalogs: catalogs::Timers,
    closing: Option<ending::Closing>,
    preparation: preparation::Memory,
    works: works::Memory,
}

impl Memory {
    fn reset(&mut self) {
        self.preparation.reset();
        *self = Memory { preparation: std::mem::take(&mut self.preparation), ..Memory::default() };
    }
}

impl Draft {
    /// Has its timers begin anew, as they would in a new process.
    pub fn reset_timers(&mut self) {
        self.memory.reset();
    }
}

impl From<State> for Draft {
    fn from(state: State) -> Draft {
        Draft { state, memory: Memory::default() }
    }
}

/// What a step wants.
#[derive(Debug, Default)]
pub struct Output {
    /// The writes that would make the hub right, the status aside.
    pub writes: Vec<(Priority, Write)>,
    /// The hook answers that it cares about, the most pressing first.
    pub queries: Vec<(Query, QueryInput)>,
    /// The plugins that those are put to.
    pub chain: Vec<ChainEntry>,
    /// The components that it started with, each as a plugin and a digest.
    pub pins: Vec<(Name, Name)>,
    /// The parts of the hub that it rests on.
    pub topics: Vec<Topic>,
    /// The clusters that it rests on beside those, each as a [`Topic::Site`].
    pub watched_plan: Option<Plan>,
    /// When it must run again, even if nothing changes.
    pub requeue_at: Option<Time>,
    /// Whether it must be followed even once its CGU has gone, since a clean-up on a spoke may yet fail.
    pub outlives_deletion: bool,
}

/// How pressing a write is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Priority {
    /// It ends enforcement that must not go on.
    Withdraw,
    /// It enforces.
    Enforce,
    /// It leads to enforcement: the finalizer, an admission, a new Placement or a binding.
    Admit,
    /// It belongs to a cluster's actions or views.
    Action,
    /// No cluster is waiting for it.
    Background,
}

/// A write that a step wants.
#[derive(Clone, Debug, PartialEq)]
pub enum Write {
    /// Put the finalizer on the CGU.
    AddFinalizer,
    /// Take it off, once no other write of this rollout can still land.
    RemoveFinalizer,
    /// Make an object, or change it.
    Put(Put),
    /// Apply a JSON merge patch, which names the `resourceVersion` that it was made from.
    Patch(Kind, Key, serde_json::Value),
    /// Delete an object, if it has this uid.
    Delete(Kind, Key, Name),
}

/// An object as a rollout wants it.
#[derive(Clone, Debug, PartialEq)]
pub struct Put {
    /// Its namespace and name.
    pub key: Key,
    /// Its name without the suffix.
    pub desired_name: Name,
    /// The policy that it is for; empty if it is for none.
    pub policy: Name,
    /// What it says.
    pub content: Content,
    /// The `resourceVersion` that it replaces; `None` if it is to be made.
    pub replaces: Option<u64>,
}

impl Put {
    /// Its namespace and desired name, as the annotation that holds them has it.
    pub fn full_desired_name(&self) -> String {
        format!("{}/{}", self.key.namespace, self.desired_name)
    }
}

/// Decides what a rollout does next. It updates the draft, and returns all else that it wants.
pub fn reconcile(situation: Input, draft: &mut Draft) -> Output {
    let Input { cgu, stored, saving, .. } = situation;
    // A deletion must not forget which plugins have closed.
    let is_closing = cgu.metadata.deletion_timestamp.is_some() && draft.state.phase() == Phase::Waiting;
    if !saving && stored.phase() == Phase::Waiting && !is_closing {
        // Until the start is stored, every edit applies and the clock has not begun.
        let kept = draft.state.open.remove(&None);
        draft.state = stored.clone();
        draft.state.keep_gate_state(kept);
    }
    let Draft { state, memory } = draft;
    memory.met_at.get_or_insert(situation.now);
    let mut turn = Turn::new(situation, state, memory);
    turn.run();
    let Err(breach) = turn.audit() else { return turn.wants };
    let mut turn = Turn::new(situation, state, memory);
    turn.halt_for(breach);
    turn.wants
}

/// A step under way. Each module of a rollout adds its part as methods.
struct Turn<'a> {
    at: Input<'a>,
    state: &'a mut State,
    memory: &'a mut Memory,
    wants: Output,
    /// What this step found the rollout waiting for.
    waits: Vec<Wait>,
    /// What its actions are waiting for.
    holds: Vec<Wait>,
    /// Whether planning awaits a plugin's answer or a new process's first settling, and so has nothing new to say.
    undecided: bool,
    /// The clusters whose deadline has passed, though they are not yet recorded as timed out.
    overdue: HashSet<Name>,
    /// The clusters in flight that must stay out of a step's Placement, each after that step.
    withheld: HashSet<(usize, Name)>,
    /// The clusters in flight that could not be judged yet. A restart may have set them back to a stored step, so they
    /// stay in the later Placements that they are in.
    unjudged: HashSet<Name>,
    /// The policy that keeps each cluster from completing, of those that are past every step.
    unmet: HashMap<Name, Name>,
    /// The views that this step has asked for.
    viewed: HashSet<Key>,
    /// What planning found of verdicts that are in doubt.
    unproven: planning::Unproven,
}

impl<'a> Turn<'a> {
    fn new(at: Input<'a>, state: &'a mut State, memory: &'a mut Memory) -> Turn<'a> {
        let wants = Output { topics: vec![Topic::Owner(owner(&at.cgu.metadata)), Topic::Served], ..Output::default() };
        Turn {
            at,
            state,
            memory,
            wants,
            waits: vec![],
            holds: vec![],
            undecided: false,
            overdue: HashSet::new(),
            withheld: HashSet::new(),
            unjudged: HashSet::new(),
            unmet: HashMap::new(),
            viewed: HashSet::new(),
            unproven: planning::Unproven::default(),
        }
    }

    fn run(&mut self) {
        let cgu = self.at.cgu;
        if self.is_deleted() {
            return self.delete();
        }
        if self.at.stored.phase() == Phase::Done || self.state.phase() == Phase::Done {
            self.keep_clean();
            return self.retry_if_asked();
        }
        if self.state.phase() != Phase::Ending && !self.has_finalizer() {
            // Nothing is made until something guarantees its removal.
            self.write(Priority::Admit, Write::AddFinalizer);
            if self.state.phase() == Phase::Waiting {
                if self.at.refused.is_some() {
                    self.explain();
                }
                return;
            }
        }
        if let Some(refusal) = validation::unworkable(cgu) {
            return self.set_aside(refusal);
        }
        self.gather_plugins();
        if self.state.phase() < Phase::Ending {
            // Only a raise after the verdict asks for a retry.
            self.state.retry = cgu.spec.retry;
        }
        let is_held = self.hold_if_restored();
        if !is_held && self.state.phase() == Phase::Waiting {
            self.prepare();
        }
        if !is_held && self.state.phase() == Phase::Rolling {
            self.roll();
        }
        if self.state.phase() == Phase::Ending {
            return self.wind_up();
        }
        self.report();
        self.keep_objects();
        self.keep_jobs();
        if !self.undecided {
            self.explain();
        }
    }

    fn is_deleted(&self) -> bool {
        self.at.cgu.metadata.deletion_timestamp.is_some()
    }

    fn has_finalizer(&self) -> bool {
        self.at.cgu.metadata.finalizers.iter().any(|finalizer| finalizer == FINALIZER)
    }

    /// Records how a cluster ended, and has it closed.
    fn end(&mut self, cluster: &Name, mut ended: state::Ended) {
        let reached = self.state.position(cluster).filter(|_| !self.state.is_preparing(cluster));
        if let Some(at) = reached.filter(|_| ended.outcome != Outcome::Complete) {
            ended.work = self.current_work(cluster, at.step);
        }
        if ended.outcome == Outcome::Complete && !self.state.has_works() {
            ended.text = Some(self.present_text(cluster));
        }
        self.state.end(cluster, ended, self.at.now);
    }

    fn write(&mut self, priority: Priority, write: Write) {
        self.wants.writes.push((priority, write));
    }

    /// Whether `time` has come. If it has not, the rollout is woken then.
    fn reached(&mut self, time: Time) -> bool {
        self.wake_at(time);
        time <= self.at.now
    }

    fn wake_at(&mut self, time: Time) {
        if time > self.at.now {
            self.wants.requeue_at = Some(self.wants.requeue_at.map_or(time, |wake| wake.min(time)));
        }
    }

    /// Puts what the rollout is waiting for into its status.
    fn explain(&mut self) {
        self.waits.extend(self.at.refused.map(|message| Wait::WriteRefused(message.into())));
        self.state.show_waits(&self.waits, self.at.now);
        self.state.note_held(&self.waits);
        if self.state != self.at.stored {
            budget::trim(self.at.cgu, self.state);
        }
    }
}
