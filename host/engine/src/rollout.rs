//! What the engine keeps for one CGU: the stored state, the draft that runs ahead of it, and the work it wants.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use chrono::TimeDelta;
use tranche_api::{
    Key, Meta, Name, Time,
    cgu::{Cgu, ClusterGroupUpgradeStatus as Status},
};
use tranche_core::{
    hook::Progress,
    hub::{Address, Hub, Topic},
    rollout::{self, Draft, Event, Input, Plan, Priority, State, Timing, Urgency, Write},
};

use crate::{
    calls::Calls,
    hooks::Hooks,
    marks::Marks,
    outbox::{Job, Outbox},
    sending::Fault,
};

pub(crate) struct Rollout {
    pub cgu: Arc<Cgu>,
    stored: State,
    /// How far that has come, once it has been counted.
    progress: Option<Progress>,
    draft: Draft,
    /// Since when the draft has differed from the stored state.
    unsaved_since: Option<Time>,
    /// The status write that is out.
    saving: Option<Save>,
    /// The last status write, if it got no clear answer and may yet show up.
    unconfirmed: Option<Save>,
    /// The CGU has gone, perhaps because someone took its finalizer off. What it made is removed all the same.
    vanished: bool,
    /// Whether it is followed even then, since a clean-up on a spoke may yet fail.
    pub lingers: bool,
    pub hooks: Hooks,
    /// The components that it started with, each as a plugin and a digest.
    pub pins: Vec<(Name, Name)>,
    /// The writes that the last step wanted, and that have not been sent.
    pub jobs: Vec<(Priority, Job)>,
    /// How many of its requests are out.
    pub requests: usize,
    /// Objects to read, since a write conflicted or a create may have landed.
    pub doubts: BTreeSet<Address>,
    /// Objects whose create has been sent, and may or may not have landed.
    pub creating: BTreeSet<Address>,
    /// Why the API server refuses writes to these objects.
    pub refusals: BTreeMap<Address, (Fault, String)>,
    /// When it may be stepped again for a mere change.
    pub rested_at: Time,
    pub marks: Marks,
}

struct Save {
    state: State,
    status: Arc<Status>,
}

/// What came of a status write.
pub(crate) enum Saved<'a> {
    /// It landed, and the hub has this status.
    As(&'a Arc<Status>),
    Perhaps,
    No,
}

impl Rollout {
    pub fn new(cgu: Arc<Cgu>) -> Rollout {
        let stored = State::decode(&cgu.status);
        Rollout {
            cgu,
            draft: stored.clone().into(),
            stored,
            progress: None,
            unsaved_since: None,
            saving: None,
            unconfirmed: None,
            vanished: false,
            lingers: false,
            hooks: Hooks::default(),
            pins: vec![],
            jobs: vec![],
            requests: 0,
            doubts: BTreeSet::new(),
            creating: BTreeSet::new(),
            refusals: BTreeMap::new(),
            rested_at: Time::MIN_UTC,
            marks: Marks::default(),
        }
    }

    /// Takes in a newer version of the CGU, and returns the Events that are due if it holds a status of ours.
    pub fn observe(&mut self, now: Time, cgu: Arc<Cgu>) -> Vec<Event> {
        let old = std::mem::replace(&mut self.cgu, cgu.clone());
        let (before, after) = (&old.metadata, &cgu.metadata);
        if (&old.spec, &before.labels, &before.annotations) != (&cgu.spec, &after.labels, &after.annotations) {
            self.hooks.forget();
        }
        (self.vanished, self.progress) = (false, None);
        // A write names the version that it read, so by now it has either landed or lost its chance.
        let (saving, unconfirmed) = (self.saving.take(), self.unconfirmed.take());
        let has_new_status = cgu.status != old.status;
        if has_new_status || cgu.spec.enable != old.spec.enable {
            self.marks.changed_at = Some(now);
        }
        if !has_new_status {
            return vec![];
        }
        if let Some(save) = saving.filter(|save| save.status == cgu.status) {
            return self.confirm(save.state);
        }
        let events = unconfirmed.filter(|save| save.status == cgu.status).map(|save| self.confirm(save.state));
        // Whoever wrote this status, it is believed.
        self.stored = State::decode(&cgu.status);
        self.draft.state = self.stored.clone();
        events.unwrap_or_default()
    }

    fn confirm(&mut self, state: State) -> Vec<Event> {
        let events = Event::between(&self.cgu.metadata.name, &self.stored, &state);
        (self.stored, self.progress) = (state, None);
        self.unsaved_since = None;
        events
    }

    /// Stands in for a CGU that went while no controller ran, and left objects behind.
    pub fn ghost(key: &Key, now: Time) -> Rollout {
        let metadata = Meta { namespace: key.namespace.clone(), name: key.name.clone(), ..Meta::default() };
        let mut ghost = Rollout::new(Arc::new(Cgu { metadata, ..Cgu::default() }));
        ghost.vanish(now);
        ghost
    }

    pub fn rewind(&mut self) {
        (self.rested_at, self.unsaved_since) = (Time::MIN_UTC, None);
        self.draft.reset_timers();
        self.hooks.rewind();
    }

    pub fn vanish(&mut self, now: Time) {
        let metadata = &mut Arc::make_mut(&mut self.cgu).metadata;
        metadata.deletion_timestamp.get_or_insert(now);
        metadata.finalizers.clear();
        self.saving = None;
        self.vanished = true;
    }

    /// The places that it holds under each claim, or would after a restart or if a status write that is out
    /// were to land.
    pub fn claims(&self) -> BTreeMap<Name, u32> {
        let mut held = self.draft.state.claims();
        let sent = self.saving.iter().chain(&self.unconfirmed).map(|save| &save.state);
        for (claim, places) in sent.chain((!self.vanished).then_some(&self.stored)).flat_map(State::claims) {
            held.entry(claim).and_modify(|most| *most = places.max(*most)).or_insert(places);
        }
        held
    }

    pub fn planned(&self) -> impl Iterator<Item = &Name> {
        self.draft.state.planned()
    }

    /// What the draft's batch has left. A cluster is asked about as soon as the draft opens its batch.
    pub fn batch_left(&self, now: Time) -> Option<TimeDelta> {
        self.draft.state.batch_left(now)
    }

    /// Whether the CGU has gone and left nothing to do.
    pub fn is_spent(&self) -> bool {
        self.vanished && self.jobs.is_empty() && self.requests == 0 && self.hooks.is_idle()
    }

    /// The status to write. It counts as out until [`Rollout::end_save`].
    pub fn begin_save(&mut self) -> Arc<Status> {
        let state = self.draft.state.clone();
        self.saving.insert(Save { status: Arc::new(state.encode(&self.cgu.status)), state }).status.clone()
    }

    /// Notes the answer to a status write.
    pub fn end_save(&mut self, answer: Saved) -> Vec<Event> {
        match (self.saving.take(), answer) {
            // A write that changed nothing makes no new version to observe.
            (Some(save), Saved::As(status)) if *status == self.cgu.status => return self.confirm(save.state),

            (Some(save), Saved::As(status)) => self.saving = Some(Save { status: status.clone(), ..save }),
            (Some(save), Saved::Perhaps) => self.unconfirmed = Some(save),
            _ => {}
        }
        vec![]
    }

    /// The Events of a draft that will never be stored, since the CGU is going.
    pub fn last_events(&mut self) -> Vec<Event> {
        self.confirm(self.draft.state.clone())
    }

    /// Runs the core. Returns the topics and the sites to follow, and when to run again.
    pub fn step(
        &mut self,
        now: Time,
        timing: Timing,
        hub: &Hub,
        calls: &Calls,
        outbox: &Outbox,
    ) -> (Vec<Topic>, Option<Plan>, Option<Time>) {
        let progress =
            self.progress.get_or_insert_with(|| rollout::progress(&self.stored, !self.cgu.spec.enable)).clone();
        self.hooks.refresh(now, progress, hub, calls, outbox);
        let situation = Input {
            now,
            cgu: &self.cgu,
            stored: &self.stored,
            progress: &self.hooks.progress,
            saving: self.saving.is_some(),
            creating: &self.creating,
            refused: self.refusals.values().next().map(|(_, words)| words.as_str()),
            forbidden: self
                .refusals
                .values()
                .find(|(fault, _)| *fault == Fault::Refused)
                .map(|(_, words)| words.as_str()),
            hub,
            answers: &self.hooks.answers,
            timing,
        };
        let wants = rollout::reconcile(situation, &mut self.draft);
        let mut topics = wants.topics;
        (self.pins, self.lingers) = (wants.pins, wants.outlives_deletion);

        let checks = self.doubts.iter().map(|address| (Priority::Withdraw, Job::Check(address.clone())));
        self.jobs =
            checks.chain(wants.writes.into_iter().map(|(priority, write)| (priority, Job::Write(write)))).collect();
        self.hooks.follow(now, hub, &wants.queries);
        let hooks_wake = self.hooks.want(now, wants.chain, wants.queries, &mut topics, &mut self.jobs);
        let save_wake = self.plan_save(now);
        let has_work = !self.jobs.is_empty() || self.hooks.is_asking();
        self.marks.stepped(now, &self.hooks.progress, self.stored.first_own_deadline(), has_work);

        if !self.refusals.is_empty() {
            let wanted: BTreeSet<Address> = self.jobs.iter().map(|(_, job)| job.address(&self.cgu)).collect();
            self.refusals.retain(|address, _| wanted.contains(address));
        }
        (topics, wants.watched_plan, [wants.requeue_at, hooks_wake, save_wake].into_iter().flatten().min())
    }

    /// Queues the status write if it is due, or says when it will be. The larger a status, the rarer its writes.
    fn plan_save(&mut self, now: Time) -> Option<Time> {
        let Some(urgency) = self.draft.state.urgency(&self.stored).filter(|_| !self.vanished) else {
            self.unsaved_since = None;
            return None;
        };
        let size = self.draft.state.size() as i64;
        let (priority, delay) = match urgency {
            Urgency::Now => (Priority::Admit, TimeDelta::zero()),
            Urgency::Soon => (Priority::Action, TimeDelta::milliseconds(250 + size / 10)),
            Urgency::Later => (Priority::Background, TimeDelta::milliseconds(5000 + size)),
        };
        // The two take turns on one object, so a finalizer that is refused would keep out the status that says so.
        let lacks_finalizer = self.jobs.iter().any(|(_, job)| matches!(job, Job::Write(Write::AddFinalizer)));
        let priority = if lacks_finalizer { Priority::Admit } else { priority };
        let due = *self.unsaved_since.get_or_insert(now) + delay;
        if due > now {
            return Some(due);
        }
        // Taking the finalizer off must not wait behind a status that the API server refuses.
        if !self.jobs.iter().any(|(_, job)| matches!(job, Job::Write(Write::RemoveFinalizer))) {
            self.jobs.insert(0, (priority, Job::Save));
        }
        None
    }
}
