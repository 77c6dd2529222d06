//! Sends the requests of each round, and takes in their answers.

use tranche_api::{Meta, Object, Time, object::Body};
use tranche_core::{
    hub::Address,
    rollout::Priority,
    upkeep::{Notice, Write},
};

use super::{Charge, Keeper};
use crate::{
    Engine, Request, RequestError, Verb,
    agenda::Task,
    outbox::Flight,
    requests,
    sending::{Fault, fault},
};

/// Whose delays a retry has.
pub(super) const PRIORITY: Priority = Priority::Action;
/// How many requests may be out. They have slots of their own, so no rollout waits for them.
const SLOTS: usize = 4;

/// A request that is out.
pub(crate) struct Errand {
    charge: Charge,
    address: Address,
    reads: bool,
    creates: bool,
    /// What to tell once it has landed.
    notice: Option<Box<Notice>>,
}

impl Keeper {
    /// Whether the round has just ended.
    fn end_round(&mut self) -> bool {
        self.out == 0 && self.waiting.is_empty() && std::mem::take(&mut self.is_under_way)
    }
}

impl Engine {
    pub(crate) fn send_errands(&mut self, now: Time) {
        while self.upkeep.out < SLOTS {
            let Some(charge) = self.upkeep.turns.pop_front() else { break };
            let Some(keeper) = self.upkeep.keepers.get_mut(&charge) else { continue };
            let next = keeper.waiting.pop_front();
            keeper.has_turn = !keeper.waiting.is_empty();
            self.upkeep.turns.extend(keeper.has_turn.then(|| charge.clone()));
            let Some((address, write)) = next else { continue };
            let task = Task::Upkeep(charge.clone());
            if self.outbox.wait_for(&address, &task) {
                if keeper.end_round() {
                    self.agenda.set(task, now);
                }
                continue;
            }
            let (verb, notice) = match write {
                None => (Verb::Read, None),
                Some(Write::Create(object)) => (Verb::Create(object), None),
                Some(Write::Patch { patch, notice }) => (Verb::Patch(patch), notice),
                Some(Write::Status { version, old, new, notice }) => {
                    let read = Meta { resource_version: version, ..Meta::default() };
                    let Some(verb) = requests::status(&read, &old, &new) else { continue };
                    (verb, notice)
                }
            };
            keeper.is_under_way = true;
            keeper.out += 1;
            self.upkeep.out += 1;
            self.outbox.occupy(address.clone(), task);
            let (reads, creates) = (verb == Verb::Read, matches!(verb, Verb::Create(_)));
            let request = Request { kind: address.0, key: address.1.clone(), verb };
            self.send(request, Flight::Upkeep(Errand { charge, address, reads, creates, notice }));
        }
    }

    /// Returns the object that the request was about.
    pub(crate) fn errand_answered(
        &mut self,
        now: Time,
        Errand { charge, address, reads, creates, notice }: Errand,
        result: &Result<Option<Object>, RequestError>,
    ) -> Address {
        self.upkeep.out -= 1;
        let Some(keeper) = self.upkeep.keepers.get_mut(&charge) else { return address };
        keeper.out -= 1;
        keeper.end_round();
        match result.as_ref().map_err(|error| (fault(error, creates), error)) {
            Ok(object) => {
                match object.as_ref().map(|object| &object.body) {
                    Some(Body::Whole(whole)) => keeper.read.insert(address.clone(), Some(whole.clone())),
                    _ => keeper.read.remove(&address),
                };
                // A read that works says nothing of whether the next write will.
                if !reads {
                    keeper.refusals.remove(&address);
                    self.outbox.note_success(&address);
                }
                notice.into_iter().for_each(|notice| self.outbox.notify(now, *notice));
            }
            Err((Fault::Absent, error)) if reads => {
                // It is asked for a second time only by one who waits for it.
                if keeper.read.insert(address.clone(), None).is_some() {
                    self.outbox.note_failure(now, &address, error);
                }
            }
            Err((fault, error)) => {
                if !reads {
                    // The fault may lie in what the write was made from.
                    keeper.read.clear();
                }
                let is_repeat = fault == Fault::Refused
                    && keeper.refusals.insert(address.clone(), error.message.clone()).as_ref() == Some(&error.message);
                if !is_repeat && !matches!(fault, Fault::Conflict | Fault::Absent) {
                    tracing::warn!(kind = %address.0, object = %address.1, "a request failed: {error}");
                }
                self.outbox.note_failure(now, &address, error);
                if matches!(charge, Charge::Day0(_)) && creates && error.code == Some(404) {
                    self.wake(now, Charge::Day0Namespace);
                }
            }
        }
        address
    }
}
