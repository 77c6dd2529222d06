//! What the controller keeps for one CGU: the stored state, the draft that runs ahead of it, and its requests and
//! hook calls under way.
//!
//! A draft becomes the stored state only when the hub shows it. Events follow from that change, so none tells of
//! something that did not happen.

use std::{
    cell::OnceCell,
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

use chrono::TimeDelta;
use tranche_api::{
    FastHash, Key, Kind, Meta, Name, Time,
    cgu::{Cgu, ClusterGroupUpgradeStatus as Status},
};
use tranche_core::{
    hook::{Earlier, Progress},
    hub::{Address, Hub},
    rollout::{self, ActivitySnapshot, Draft, Event, HubChanges, Output, Priority, State, Timing, Urgency, Write},
};

use super::hooks::Hooks;
use crate::{
    client::{Intent, Operation},
    context::Context,
    io::ErrorClass,
    metrics::LatencyTracker,
};

pub(super) type Rollouts = HashMap<Key, Rollout, FastHash>;

pub(super) struct Rollout {
    pub cgu: Arc<Cgu>,
    stored: State,
    /// What that amounts to, once it has been counted.
    summary: OnceCell<StoredSummary>,
    /// Its clusters' results in earlier rollouts, once a plugin call has needed them.
    earlier: OnceCell<Earlier>,
    pub draft: Draft,
    /// Since when the draft has differed from the stored state.
    unsaved_since: Option<Time>,
    /// The status write in flight.
    saving: Option<SentStatus>,
    /// The last status write, if it got no clear answer and may yet show up.
    unconfirmed: Option<SentStatus>,
    /// The CGU has gone, perhaps because someone took its finalizer off. What it made is removed all the same.
    is_gone: bool,
    /// Whether someone else has changed the CGU since the last reconcile.
    is_edited: bool,
    pub hooks: Hooks,
    pub requests: RequestState,
    pub latency: LatencyTracker,
}

struct StoredSummary {
    progress: Progress,
    claims: BTreeMap<Name, u32>,
    first_cluster_deadline: Option<Time>,
}

struct SentStatus {
    state: State,
    claims: BTreeMap<Name, u32>,
    status: Arc<Status>,
}

/// What came of a status write.
pub(super) enum SaveResult<'a> {
    /// The hub has this status.
    Landed(&'a Arc<Status>),
    Unknown,
    Rejected,
}

/// What the answers to a rollout's requests have left open.
#[derive(Default)]
pub(super) struct RequestState {
    pub in_flight: usize,
    /// Objects to read again, since a write conflicted or a create may have landed.
    pub stale: BTreeSet<Address>,
    /// Objects whose create has been sent, and may or may not have landed.
    pub creating: BTreeSet<Address>,
    /// Why the API server refuses writes to these objects.
    pub refusals: BTreeMap<Address, (ErrorClass, String)>,
}

impl RequestState {
    /// No write is made from a stale copy, and the finalizer stays while any other write may yet land.
    pub fn holds_back(&self, intent: &Intent) -> bool {
        match intent.operation {
            Operation::Refresh => false,
            Operation::Write(Write::RemoveFinalizer) => self.in_flight > 0 || !self.stale.is_empty(),
            _ => self.stale.contains(&intent.address),
        }
    }
}

impl Rollout {
    pub fn new(cgu: Arc<Cgu>) -> Rollout {
        let stored = State::decode(&cgu.status);
        Rollout {
            cgu,
            draft: stored.clone().into(),
            stored,
            summary: OnceCell::new(),
            earlier: OnceCell::new(),
            unsaved_since: None,
            saving: None,
            unconfirmed: None,
            is_gone: false,
            is_edited: false,
            hooks: Hooks::default(),
            requests: RequestState::default(),
            latency: LatencyTracker::default(),
        }
    }

    /// Stands in for a CGU that went while no controller ran, and left objects behind.
    pub fn for_orphans(key: &Key, now: Time) -> Rollout {
        let metadata = Meta { namespace: key.namespace.clone(), name: key.name.clone(), ..Meta::default() };
        let mut rollout = Rollout::new(Arc::new(Cgu { metadata, ..Cgu::default() }));
        rollout.mark_gone(now);
        rollout
    }

    /// Takes in a newer version of the CGU, and returns the Events that are due if it holds a status of ours.
    pub fn observe(&mut self, now: Time, cgu: Arc<Cgu>) -> Vec<Event> {
        let old = std::mem::replace(&mut self.cgu, cgu.clone());
        let (before, after) = (&old.metadata, &cgu.metadata);
        if (&old.spec, &before.labels, &before.annotations) != (&cgu.spec, &after.labels, &after.annotations) {
            self.hooks.invalidate();
            self.is_edited = true;
        }
        // Plugins see these among the annotations.
        if old.status.tranche.approvals != cgu.status.tranche.approvals {
            self.hooks.invalidate();
        }
        let extent = |it: &Status| {
            (
                it.status.as_ref().map(|it| (it.started_at, it.completed_at)),
                it.remediation_plan.iter().map(|batch| batch.len()).sum::<usize>(),
            )
        };
        if extent(&old.status) != extent(&cgu.status) {
            self.earlier = OnceCell::new();
        }
        (self.is_gone, self.summary) = (false, OnceCell::new());
        // A write names the version that it read, so by now it has either landed or lost its chance.
        let (saving, unconfirmed) = (self.saving.take(), self.unconfirmed.take());
        let has_new_status = !is_same(&cgu.status, &old.status);
        if has_new_status || cgu.spec.enable != old.spec.enable {
            self.latency.changed_at = Some(now);
        }
        if !has_new_status {
            return vec![];
        }
        if let Some(sent) = saving.filter(|sent| is_same(&sent.status, &cgu.status)) {
            return self.confirm(sent.state);
        }
        let events = unconfirmed.filter(|sent| is_same(&sent.status, &cgu.status)).map(|sent| self.confirm(sent.state));
        // Whoever wrote this status, it is believed.
        self.stored = State::decode(&cgu.status);
        (self.draft.state, self.is_edited) = (self.stored.clone(), true);
        events.unwrap_or_default()
    }

    fn confirm(&mut self, state: State) -> Vec<Event> {
        let events = Event::between(&self.cgu.metadata.name, &self.stored, &state);
        (self.stored, self.summary, self.unsaved_since) = (state, OnceCell::new(), None);
        events
    }

    fn summary(&self) -> &StoredSummary {
        self.summary.get_or_init(|| StoredSummary {
            progress: rollout::progress(&self.stored, !self.cgu.spec.enable),
            claims: self.stored.claims(),
            first_cluster_deadline: self.stored.first_cluster_deadline(),
        })
    }

    pub fn earlier(&self, hub: &Hub) -> Earlier {
        self.earlier.get_or_init(|| rollout::earlier(hub, &self.cgu)).clone()
    }

    pub fn reset_timers(&mut self) {
        self.unsaved_since = None;
        self.draft.reset_timers();
        self.hooks.invalidate();
        self.hooks.availability = Default::default();
    }

    pub fn mark_gone(&mut self, now: Time) {
        let metadata = &mut Arc::make_mut(&mut self.cgu).metadata;
        metadata.deletion_timestamp.get_or_insert(now);
        metadata.finalizers.clear();
        (self.saving, self.is_gone) = (None, true);
    }

    /// Whether the CGU has gone, no request or hook call of its is under way, and its plugins' objects are gone too.
    pub fn is_gone_and_idle(&self) -> bool {
        self.is_gone && self.requests.in_flight == 0 && self.hooks.is_idle() && !self.draft.state.has_objects()
    }

    /// The places that it holds under each claim, or would after a restart or if a status write were yet to land.
    pub fn claims(&self) -> BTreeMap<Name, u32> {
        let mut held = self.draft.state.claims();
        let sent = self.saving.iter().chain(&self.unconfirmed).map(|sent| &sent.claims);
        for (claim, places) in sent.chain((!self.is_gone).then(|| &self.summary().claims)).flatten() {
            held.entry(claim.clone()).and_modify(|most| *most = *places.max(most)).or_insert(*places);
        }
        held
    }

    /// The clusters of its draft, and of its stored state.
    pub fn activities(&self) -> [ActivitySnapshot; 2] {
        [&self.draft.state, &self.stored].map(ActivitySnapshot::of)
    }

    /// The status to write. It counts as in flight until [`Rollout::end_save`].
    pub fn begin_save(&mut self) -> Arc<Status> {
        let state = self.draft.state.clone();
        let status = Arc::new(self.draft.encode(&self.cgu.status));
        self.saving.insert(SentStatus { status, claims: state.claims(), state }).status.clone()
    }

    /// Notes the answer to a status write.
    pub fn end_save(&mut self, result: SaveResult) -> Vec<Event> {
        let Some(sent) = self.saving.take() else { return vec![] };
        match result {
            // A write that changed nothing makes no new version to observe.
            SaveResult::Landed(status) if is_same(status, &self.cgu.status) => return self.confirm(sent.state),
            SaveResult::Landed(status) => self.saving = Some(SentStatus { status: status.clone(), ..sent }),
            SaveResult::Unknown => self.unconfirmed = Some(sent),
            SaveResult::Rejected => {}
        }
        vec![]
    }

    /// The Events of a draft that will never be stored, since the CGU is going.
    pub fn last_events(&mut self) -> Vec<Event> {
        self.confirm(self.draft.state.clone())
    }

    /// Runs the core. Returns its output less the writes and the queries, and all the requests to make: those writes,
    /// reads of stale objects, the plugins' effects and the status write.
    pub fn reconcile(
        &mut self,
        cx: &Context,
        mut changes: HubChanges,
        event_at: Option<Time>,
    ) -> (Output, Vec<Intent>) {
        changes.is_edited = std::mem::take(&mut self.is_edited);
        self.hooks.refresh(cx, &changes, self.summary().progress.clone(), &self.draft.state);
        let RequestState { stale, creating, refusals, .. } = &self.requests;
        let forbidden = refusals.values().find(|(class, _)| *class == ErrorClass::Refused);
        let input = rollout::Input {
            now: cx.now,
            cgu: &self.cgu,
            stored: &self.stored,
            progress: &self.hooks.progress,
            saving: self.saving.is_some(),
            creating,
            refused: refusals.values().next().map(|(_, message)| message.as_str()),
            forbidden: forbidden.map(|(_, message)| message.as_str()),
            hub: &cx.cache.hub,
            changes: &changes,
            answers: &self.hooks.answers,
            timing: Timing { settle: cx.config.settle, settle_limit: cx.config.settle_limit },
        };
        let mut output = rollout::reconcile(input, &mut self.draft);

        let refresh = |address| Intent { priority: Priority::Withdraw, address, operation: Operation::Refresh };
        let writes = output.writes.drain(..).map(|(priority, write)| self.intent(priority, Operation::Write(write)));
        let mut intents: Vec<Intent> = stale.iter().cloned().map(refresh).chain(writes).collect();
        let hooks_due = self.hooks.set_queries(cx, &mut output, &mut intents);
        let save_due = self.plan_save(cx.now, &mut intents);
        output.requeue_at = [output.requeue_at, hooks_due, save_due].into_iter().flatten().min();

        let has_work = !intents.is_empty() || self.hooks.has_calls();
        self.latency.reconciled(
            cx.now,
            event_at,
            &self.hooks.progress,
            self.summary().first_cluster_deadline,
            has_work,
        );
        if !self.requests.refusals.is_empty() {
            let wanted: BTreeSet<&Address> = intents.iter().map(|intent| &intent.address).collect();
            self.requests.refusals.retain(|address, _| wanted.contains(address));
        }
        (output, intents)
    }

    /// A write to the object that it names, or else to the CGU.
    fn intent(&self, priority: Priority, operation: Operation) -> Intent {
        let address = match &operation {
            Operation::Write(Write::Put(put)) => (put.content.kind(), put.key.clone()),
            Operation::Write(Write::Patch(kind, key, _) | Write::Delete(kind, key, _)) => (*kind, key.clone()),
            _ => (Kind::ClusterGroupUpgrade, self.cgu.metadata.key()),
        };
        Intent { priority, address, operation }
    }

    /// Adds the status write if it is due, or says when it will be. The larger a status, the rarer its writes.
    fn plan_save(&mut self, now: Time, intents: &mut Vec<Intent>) -> Option<Time> {
        let Some(urgency) = self.draft.state.urgency(&self.stored).filter(|_| !self.is_gone) else {
            self.unsaved_since = None;
            return None;
        };
        let size = self.draft.state.size() as i64;
        let (priority, delay) = match urgency {
            Urgency::Now => (Priority::Admit, TimeDelta::zero()),
            Urgency::Soon => (Priority::Action, TimeDelta::milliseconds(250 + size / 10)),
            Urgency::Later => (Priority::Background, TimeDelta::milliseconds(5000 + size)),
        };
        let due = *self.unsaved_since.get_or_insert(now) + delay;
        if due > now {
            return Some(due);
        }
        let has = |write: Write| intents.iter().any(|it| matches!(&it.operation, Operation::Write(it) if *it == write));
        // The two take turns on one object, so a finalizer that is refused would keep out the status that says so.
        let priority = if has(Write::AddFinalizer) { Priority::Admit } else { priority };
        // Taking the finalizer off must not wait behind a status that the API server refuses.
        if !has(Write::RemoveFinalizer) {
            intents.insert(0, self.intent(priority, Operation::SaveStatus));
        }
        None
    }
}

/// A status lists a fleet, and is often compared with itself.
fn is_same(a: &Arc<Status>, b: &Arc<Status>) -> bool {
    Arc::ptr_eq(a, b) || a == b
}
