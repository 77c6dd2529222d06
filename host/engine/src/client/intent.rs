//! A request that a reconcile asks for, and that may yet be replaced before it is sent.

use tranche_core::{
    answers::Query,
    generator::ObjectEvent,
    hook::Change,
    hub::Address,
    rollout::{Priority, Write},
};

use crate::io::{Ticket, Verb};

#[derive(Debug)]
pub(crate) struct Intent {
    /// How soon it is retried, and for a rollout which lane it waits in.
    pub priority: Priority,
    pub address: Address,
    pub operation: Operation,
}

/// What a request is for. A rollout asks for far more than is ever sent, so its bodies are made only at sending.
#[derive(Debug)]
pub(crate) enum Operation {
    /// Write a rollout's status, as its draft is at the moment of sending.
    SaveStatus,
    /// Make a write that the core asked for.
    Write(Write),
    /// Make the changes to a cluster that a plugin's action asked for.
    Effects { changes: Vec<Change>, query: Query, call: Ticket },
    /// Read an object whose cached copy may be stale.
    Refresh,
    /// Send this as it is, and record the Event once it has landed.
    Plain(Verb, Option<Box<ObjectEvent>>),
}

impl Operation {
    pub fn is_create(&self) -> bool {
        match self {
            Operation::Write(Write::Put(put)) => put.replaces.is_none(),
            other => matches!(other, Operation::Plain(Verb::Create(_), _)),
        }
    }

    pub fn is_read(&self) -> bool {
        matches!(self, Operation::Refresh | Operation::Plain(Verb::Read, _))
    }

    /// Whether a 404 is an answer, and no failure. A rollout evicts the object from the cache, and so does not ask
    /// for the same again. A plain write would be repeated at once.
    pub fn accepts_not_found(&self) -> bool {
        self.is_read() || !matches!(self, Operation::Plain(..))
    }
}
