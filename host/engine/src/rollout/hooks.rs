//! One rollout's queries to its plugins: which are due, how they are batched, and when an answer counts.
//!
//! Each reconcile names every query that it still needs or leaves it standing, and all that is known of any other is dropped.
//! The core sees an answer only once its effects are on the hub. It holds until the time that it named, or until something that the
//! plugin read changes.

mod availability;
mod batch;
mod query;
mod standing;

use std::{
    collections::{BTreeMap, HashMap, HashSet, VecDeque},
    sync::Arc,
};

use tranche_api::{FastHash, Key, Kind, Name, Time, cgu::Cgu, cluster::Cluster};
use tranche_core::{
    answers::{self, Answers, CachedAnswer, CallResult, HoldRequest, Query, QueryInput, QueryResult},
    hook::{Change, Failure, Field, Point, Progress, Returned},
    hub::Topic,
    plugin::CallConfig,
    rollout::{self, ChainEntry, Event, HubChanges, Output, Priority, StandingQueries, State},
    spokes::Spokes,
};

pub(super) use batch::QueryBatch;

use self::{availability::Availability, batch::CallRecord, query::QueryState, standing::Standing};
use crate::{
    backoff::Backoff,
    client::{Intent, NoticeFilter, Operation},
    context::Context,
    io::Ticket,
    subscriptions::CallReads,
};

/// How many calls may fail in a row before a plugin's retries back off together. Halving a batch of any size down to
/// its one bad cluster stays within this.
const FAILURES_BEFORE_BACKOFF: u32 = 12;

#[derive(Default)]
pub(super) struct Hooks {
    /// What the core sees.
    pub answers: Answers,
    pub progress: Progress,
    pub availability: Availability,
    chain: Vec<ChainEntry>,
    /// What the calls behind the present answers read. The controller takes it after each reconcile.
    pub reads: CallReads,
    /// For each such call, whether any of that had changed when it was last checked.
    outdated: HashMap<Ticket, bool, FastHash>,
    /// [`crate::calls::Calls::revision`] at that time.
    checked_at: u64,
    /// What is known of each query that has had a call, but for those that are standing.
    called: HashMap<Query, QueryState, FastHash>,
    standing: Standing,
    /// The queries to put to each plugin.
    due: BTreeMap<Name, VecDeque<(Query, QueryInput)>>,
    /// The [`lock`] of each query in flight.
    in_flight: HashSet<Query, FastHash>,
    /// For each plugin, how many calls have failed in a row, and when it may be retried.
    failing: HashMap<Name, (u32, Time)>,
    /// Counts the changes of the spec and of the chain. An answer about an earlier one is not used.
    generation: u64,
    notices: NoticeFilter,
}

/// What a query excludes while it is in flight. A plugin's actions and gates on one subject never overlap, so that a
/// close cannot overtake the start that it undoes.
fn lock(query: &Query) -> Query {
    let point = if query.point.is_action() || query.point.is_gate() { Point::ClusterStart } else { query.point };
    Query { point, outcome: None, ..query.clone() }
}

/// A cluster's queries at `cluster-gate`.
fn gate_queries(chain: &[ChainEntry], cluster: &Name) -> impl Iterator<Item = Query> {
    let point = Point::ClusterGate;
    let gates = chain.iter().filter(move |entry| entry.config.as_ref().is_ok_and(|config| config.wants(point)));
    gates.map(move |entry| Query { plugin: entry.name.clone(), point, cluster: Some(cluster.clone()), outcome: None })
}

impl Hooks {
    /// Drops every answer, since what they were about has changed.
    pub fn invalidate(&mut self) {
        self.generation += 1;
        self.answers.cached.clear();
        self.called.clear();
        self.answers.changed.extend(self.standing.take(|_, _| true).into_iter().filter_map(|(query, _)| query.cluster));
        self.due.clear();
        self.failing.clear();
    }

    pub fn is_idle(&self) -> bool {
        !self.has_calls() && self.called.is_empty() && self.standing.is_empty()
    }

    /// Whether a query is due or in flight.
    pub fn has_calls(&self) -> bool {
        !self.in_flight.is_empty() || !self.due.is_empty()
    }

    pub fn plugins_due(&self) -> impl Iterator<Item = &Name> {
        self.due.keys()
    }

    pub fn config(&self, plugin: &Name) -> Option<&CallConfig> {
        self.chain.iter().find(|entry| entry.name == *plugin)?.config.as_ref().ok()
    }

    /// Before a reconcile: marks stale answers, and shows those whose effects the hub has already.
    pub fn refresh(&mut self, cx: &Context, changes: &HubChanges, progress: Progress, draft: &State) {
        self.progress = progress;
        self.availability.refresh(cx.now, &cx.cache.hub);
        let is_read = |topic: &Topic| matches!(topic, Topic::Read(_));
        if std::mem::replace(&mut self.checked_at, cx.calls.revision) != cx.calls.revision
            || changes.topics.iter().any(is_read)
        {
            self.outdated.clear();
        }
        let mut is_outdated = |call: &CallRecord, expires_at: Option<Time>| {
            let CallRecord { ticket, plugin, reads, progress, rollout_state, .. } = call;
            *self.outdated.entry(*ticket).or_insert_with(|| cx.calls.changed_since(*ticket, reads))
                || progress.as_ref().is_some_and(|read| *read != self.progress)
                || rollout_state.as_ref().is_some_and(|read| read.as_ref() != rollout::rollout_state(draft, plugin))
                || expires_at.is_some_and(|time| time <= cx.now)
        };
        for (query, state) in self.standing.take(&mut is_outdated) {
            self.answers.changed.extend(query.cluster.clone());
            self.called.insert(query, state);
        }
        for (query, state) in &mut self.called {
            let is_applied = |changes: &[Change]| {
                query.cluster.as_ref().and_then(|name| cx.cache.hub.fleet.get(name)).is_none_or(|cluster| {
                    has_changes(cluster, changes)
                        && cx.client.is_settled(&(Kind::ManagedCluster, Key::global(cluster.name.clone())))
                })
            };
            if state.pending.as_ref().is_some_and(|(_, changes)| is_applied(changes)) {
                self.answers.cached.extend(state.take_pending().map(|answer| (query.clone(), answer)));
            }
            let is_stale = is_outdated(&state.call, state.expires_at)
                || (query.point == Point::BatchGate && state.call.batch != self.progress.batch)
                || state.call.available_since(query) != self.availability.since(query);
            if state.is_fresh.replace(!is_stale) != Some(!is_stale)
                && let Some(answer) = self.answers.cached.get_mut(query)
            {
                answer.fresh = !is_stale;
            }
        }
    }

    /// After a reconcile: takes its queries, and adds the effects that are yet to be applied. Returns when to
    /// reconcile again.
    pub fn set_queries(&mut self, cx: &Context, output: &mut Output, intents: &mut Vec<Intent>) -> Option<Time> {
        let (now, mut requeue_at) = (cx.now, None);
        self.availability.track(now, &cx.cache.hub, output.queries.iter().map(|(query, _)| query));
        self.answers.changed.clear();
        let added = self.drop_standing(output.standing.take());
        if self.chain != output.chain {
            // The reconcile may have used answers that were given under other settings or grants.
            requeue_at = (!self.answers.cached.is_empty()).then_some(now);
            self.invalidate();
            self.chain = std::mem::take(&mut output.chain);
        }
        self.answers.states = std::mem::take(&mut output.unkept).into_values().map(|it| (it.query, it.state)).collect();
        self.answers.holds.clear();
        self.answers.label_requests.clear();
        self.due.clear();
        self.reads.clear();
        for query in output.repeats.drain(..) {
            self.called.get_mut(&query).into_iter().for_each(|state| state.is_repeated = true);
        }

        let spoke_reads = std::mem::take(&mut self.answers.spoke_reads);
        for (query, input) in output.queries.drain(..) {
            let due_at = self.due_at(now, &query, &input, self.called.get(&query));
            self.keep(&query, intents);
            match due_at {
                Some(at) if at <= now => self.due.entry(query.plugin.clone()).or_default().push_back((query, input)),
                later => requeue_at = requeue_at.into_iter().chain(later).min(),
            }
        }
        self.add_standing(added);
        for (call, expires_at) in self.standing.calls() {
            self.reads.entry(call.ticket).or_insert_with(|| call.reads.clone());
            requeue_at = requeue_at.into_iter().chain(expires_at).min();
        }
        self.drop_unnamed();
        if spoke_reads == self.answers.spoke_reads { requeue_at } else { Some(now) }
    }

    /// Puts the queries that no longer stand back among the others. Returns the clusters whose queries are to stand.
    fn drop_standing(&mut self, changes: Option<StandingQueries>) -> Vec<Name> {
        let Some(StandingQueries { dropped, added }) = changes else {
            self.called.extend(self.standing.take(|_, _| true));
            return vec![];
        };
        let queries = dropped.iter().flat_map(|cluster| gate_queries(&self.chain, cluster));
        self.called.extend(queries.filter_map(|query| self.standing.remove(&query)));
        added
    }

    /// A query that needs more than a check of its call does not stand, and the next reconcile must name it again.
    fn add_standing(&mut self, clusters: Vec<Name>) {
        for cluster in clusters {
            for query in gate_queries(&self.chain, &cluster) {
                let can_stand = |state: &QueryState| state.is_at_rest() && !state.call.has_read_spokes();
                if !self.called.get(&query).is_some_and(can_stand) || self.is_in_flight(&query) {
                    self.answers.changed.push(cluster.clone());
                } else if let Some(mut state) = self.called.remove(&query) {
                    state.is_named = false;
                    self.standing.insert(query, state);
                }
            }
        }
    }

    fn is_in_flight(&self, query: &Query) -> bool {
        !self.in_flight.is_empty() && self.in_flight.contains(&lock(query))
    }

    /// Keeps a query if it has had a call, with the reads and the effects of its answer.
    fn keep(&mut self, query: &Query, intents: &mut Vec<Intent>) {
        let Some(QueryState { call, pending, is_named, .. }) = self.called.get_mut(query) else { return };
        *is_named = true;
        self.reads.entry(call.ticket).or_insert_with(|| {
            self.answers.spoke_reads.extend(call.spoke_reads(&None));
            call.reads.clone()
        });
        let Some(cluster) = &query.cluster else { return };
        // A call is about many clusters, and a view lasts only as long as the query about its own.
        self.answers.spoke_reads.extend(call.spoke_reads(&query.cluster));
        if let Some((_, changes)) = pending {
            let address = (Kind::ManagedCluster, Key::global(cluster.clone()));
            let operation = Operation::Effects { changes: changes.clone(), query: query.clone(), call: call.ticket };
            intents.push(Intent { priority: Priority::Action, address, operation });
        }
    }

    fn drop_unnamed(&mut self) {
        self.called.retain(|query, state| {
            if !state.is_named {
                self.answers.cached.remove(query);
            }
            std::mem::take(&mut state.is_named)
        });
        self.outdated.retain(|ticket, _| self.reads.contains_key(ticket));
        // A rollout that has ended may stay for months.
        if self.called.is_empty() && self.standing.is_empty() {
            (self.called, self.standing, self.answers.cached, self.outdated) = Default::default();
        }
        // Each reconcile goes through the whole of its table.
        self.called.shrink_to(4 * self.called.len());
    }

    /// When a query is to be put to its plugin; `None` if its answer is on its way, or holds until something changes.
    fn due_at(&self, now: Time, query: &Query, input: &QueryInput, state: Option<&QueryState>) -> Option<Time> {
        // Until the start is stored, the plugin would read no plan, or an earlier one.
        let is_early = query.point == Point::BatchGate && !self.progress.started;
        if is_early || self.is_in_flight(query) {
            return None;
        }
        let Some(state) = state else { return Some(now) };
        state.due_at(input, self.failing.get(&query.plugin).map(|(_, retry_at)| *retry_at))
    }

    /// Takes the queries for a plugin's next call: those at the same point as the most urgent one.
    pub fn next_batch(&mut self, plugin: &Name, cgu: &Cgu, draft: &State) -> Option<QueryBatch> {
        let config = self.config(plugin)?.clone();
        let mut due = self.due.remove(plugin)?;
        due.retain(|(query, _)| !self.is_in_flight(query));
        let size_of = |query: &Query| self.called.get(query).map_or(usize::MAX, |state| state.batch_size);
        let (first, is_owed) = due.front().map(|(query, input)| (query.clone(), input.is_owed()))?;
        let first_size = size_of(&first);
        let size = first_size.min(config.component.batch_size).max(1);
        let mut queries = vec![];
        due.retain(|entry| {
            let is_alike = entry.0.point == first.point && entry.1.is_owed() == is_owed;
            let joins = queries.len() < size && is_alike && size_of(&entry.0) == first_size;
            queries.extend(joins.then(|| entry.clone()));
            !joins
        });
        let is_failing = self.failing.get(plugin).is_some_and(|(failures, _)| *failures > FAILURES_BEFORE_BACKOFF);
        due.retain(|(query, _)| !is_failing || size_of(query) == usize::MAX);
        if !due.is_empty() {
            self.due.insert(plugin.clone(), due);
        }
        self.in_flight.extend(queries.iter().map(|(query, _)| lock(query)));
        let since = |(query, _): &(Query, _)| query.cluster.clone().zip(self.availability.since(query));
        let available_since = queries.iter().filter_map(since).collect();
        let (progress, generation) = (self.progress.clone(), self.generation);
        let kept = rollout::kept(cgu, draft, &self.chain, &queries);
        let config = CallConfig { monitor: config.monitor && !is_owed, ..config };
        Some(QueryBatch { config, queries, progress, kept, available_since, generation })
    }

    /// Takes in what came of a call. Returns the Events that it asks for, and its failure if all of it failed.
    pub fn returned(
        &mut self,
        now: Time,
        ticket: Ticket,
        batch: QueryBatch,
        mut returned: Returned,
    ) -> (Vec<Event>, Option<Failure>) {
        let plugin = batch.queries[0].0.plugin.clone();
        let (mut reads, ask_again) = (std::mem::take(&mut returned.reads), returned.ask_again);
        // A grant that was revoked during the call is gone for its effects too.
        let config = self.config(&plugin);
        let is_in_service = config.is_some();
        let CallResult { each: judged, hold, record_labels, notices, failure } =
            answers::check_call(config.unwrap_or(&batch.config), &batch.queries, returned);
        let (count, failed_together) = (batch.queries.len(), judged.is_err());
        let judged = judged.unwrap_or_else(|failure| vec![Err(failure).into(); count]);
        self.count_call(now, &plugin, failure.is_some());
        reads.extend(judged.iter().flat_map(|result| &result.objects).filter_map(|it| Spokes::read_of(&it.id)));
        let request = |reason| HoldRequest { plugin: plugin.clone(), reason, released_at: batch.kept.released_at };
        self.answers.holds.extend(hold.filter(|_| is_in_service).map(request));
        self.answers.label_requests.extend(record_labels.filter(|_| is_in_service).map(|keys| (plugin.clone(), keys)));

        let call = Arc::new(CallRecord::new(ticket, &batch, reads));
        // The reconcile that first sees these answers must not take their views for unused.
        let subjects = batch.queries.iter().map(|(query, _)| &query.cluster).filter(|cluster| cluster.is_some());
        self.answers.spoke_reads.extend(subjects.chain([&None]).flat_map(|subject| call.spoke_reads(subject)));
        for ((query, input), QueryResult { reply, changes, objects, state }) in batch.queries.into_iter().zip(judged) {
            self.in_flight.remove(&lock(&query));
            self.answers.states.extend(state.map(|state| (query.clone(), state)));
            if !is_in_service || (batch.generation != self.generation && !query.point.is_action()) {
                continue;
            }
            let mut state = QueryState::after(self.called.get(&query), call.clone(), input.clone(), now);
            match &reply {
                Ok(reply) => state.answered(reply, ask_again),
                Err(_) => state.failed(&query, if failed_together { count } else { 1 }),
            }
            let answer = CachedAnswer { reply, objects, given: input, answered_at: now, fresh: true };
            if changes.is_empty() {
                self.answers.cached.insert(query.clone(), answer);
            } else {
                state.pending = Some((answer, changes));
            }
            self.called.insert(query, state);
        }
        (if is_in_service { self.notices.new_events(&plugin, notices) } else { vec![] }, failure)
    }

    fn count_call(&mut self, now: Time, plugin: &Name, failed: bool) {
        if !failed {
            self.failing.remove(plugin);
            return;
        }
        let (failures, retry_at) = self.failing.entry(plugin.clone()).or_insert((0, now));
        *failures += 1;
        if *failures > FAILURES_BEFORE_BACKOFF {
            *retry_at = now + Backoff::PLUGIN.after(*failures - FAILURES_BEFORE_BACKOFF, plugin);
        }
    }

    /// Shows an answer to the core, now that its effects are on the hub.
    pub fn effects_applied(&mut self, query: &Query, call: Ticket) {
        let state = self.called.get_mut(query).filter(|state| state.call.ticket == call);
        self.answers.cached.extend(state.and_then(QueryState::take_pending).map(|answer| (query.clone(), answer)));
    }
}

/// Whether a cluster is as these changes would leave it. A later change of a key wins over an earlier one.
pub(super) fn has_changes(cluster: &Cluster, changes: &[Change]) -> bool {
    let mut decided = HashSet::with_hasher(FastHash::default());
    changes.iter().rev().all(|Change { field, key, value }| {
        let map = if *field == Field::Label { &cluster.labels } else { &cluster.annotations };
        !decided.insert((*field == Field::Label, key)) || map.get(key) == value.as_ref()
    })
}
