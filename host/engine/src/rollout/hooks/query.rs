//! When one query is put to its plugin again.

use std::sync::Arc;

use chrono::TimeDelta;
use tranche_api::Time;
use tranche_core::{
    answers::{CachedAnswer, Query, QueryInput, Reply},
    hook::{ActionVerdict, Change, GateVerdict},
};

use super::batch::CallRecord;
use crate::backoff::Backoff;

/// The soonest that a plugin can ask to be called again.
const MIN_INTERVAL: TimeDelta = TimeDelta::seconds(1);

/// A query that is answered this often, with less than this between answers, is rate limited. A plugin that changes
/// what it reads would otherwise be called without end.
const MAX_BURST: (u32, TimeDelta) = (20, TimeDelta::seconds(5));

/// What is known of a query that has had a call.
pub(super) struct QueryState {
    pub call: Arc<CallRecord>,
    input: QueryInput,
    /// What the core was last told of its answer; `None` if that answer is new.
    pub is_fresh: Option<bool>,
    /// Whether the current reconcile has named it. It is false between reconciles.
    pub is_named: bool,
    /// Whether the core has asked for a newer answer, though this one is not stale.
    pub is_repeated: bool,
    /// When to ask again.
    pub expires_at: Option<Time>,
    answered_at: Time,
    /// How many answers have come in quick succession.
    burst: u32,
    failures: u32,
    /// The largest call that it may be part of. Each failure halves this, so one bad cluster ends up alone.
    pub batch_size: usize,
    /// An answer that counts once these changes are made.
    pub pending: Option<(CachedAnswer, Vec<Change>)>,
}

impl QueryState {
    /// The state after a call. It has yet to be told how that went.
    pub fn after(before: Option<&QueryState>, call: Arc<CallRecord>, input: QueryInput, now: Time) -> QueryState {
        let recent = before.filter(|state| now - state.answered_at < MAX_BURST.1);
        QueryState {
            call,
            input,
            is_fresh: None,
            is_named: false,
            is_repeated: false,
            expires_at: None,
            answered_at: now,
            burst: recent.map_or(0, |state| state.burst.saturating_add(1)),
            failures: before.map_or(0, |state| state.failures),
            batch_size: usize::MAX,
            pending: None,
        }
    }

    /// Notes an answer, and the time that the call as a whole named.
    pub fn answered(&mut self, reply: &Reply, ask_again: Option<Time>) {
        let named = match reply {
            Reply::Action(ActionVerdict::Again(time, _)) => Some(*time),
            Reply::Gate(GateVerdict::Wait(_, until)) => until.iter().copied().chain(ask_again).min(),
            _ => ask_again,
        };
        (self.failures, self.expires_at) = (0, named.map(|time| time.max(self.answered_at + MIN_INTERVAL)));
    }

    /// Notes a failure that it shared with this many queries in all. One that was not alone may not be at fault, and
    /// is tried again at once.
    pub fn failed(&mut self, query: &Query, shared_by: usize) {
        self.batch_size = (shared_by / 2).max(1);
        if shared_by > 1 {
            (self.failures, self.expires_at) = (self.failures.max(1), Some(self.answered_at));
        } else {
            self.failures = self.failures.saturating_add(1);
            self.expires_at = Some(self.answered_at + Backoff::PLUGIN.after(self.failures, query));
        }
    }

    /// Takes the answer whose effects were pending.
    pub fn take_pending(&mut self) -> Option<CachedAnswer> {
        self.is_fresh = None;
        self.pending.take().map(|(answer, _)| answer)
    }

    /// Whether there is nothing to do for it until it expires, or something that its call read changes.
    pub fn is_at_rest(&self) -> bool {
        self.is_fresh == Some(true) && self.failures == 0 && self.pending.is_none() && !self.is_repeated
    }

    /// When to ask again; `None` if its effects are pending, or the answer holds until something changes. No retry
    /// comes before `not_before`.
    pub fn due_at(&self, input: &QueryInput, not_before: Option<Time>) -> Option<Time> {
        // A plugin's own state is no reason to ask it again.
        let is_about_this = matches!(input, QueryInput::State(_) | QueryInput::OwedClose(_)) || self.input == *input;
        if self.pending.is_some() {
            None
        } else if self.failures > 0 {
            self.expires_at.max(not_before)
        } else if self.is_fresh == Some(true) && is_about_this && !self.is_repeated {
            self.expires_at
        } else if self.burst < MAX_BURST.0 {
            Some(self.answered_at)
        } else {
            Some(self.answered_at + MIN_INTERVAL)
        }
    }
}
