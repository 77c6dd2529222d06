//! Fair queues for requests. Each lane has slots of its own, so no request waits for a less urgent one, and within a
//! lane the tasks take turns.

use std::collections::{HashMap, VecDeque};

use tranche_api::FastHash;
use tranche_core::rollout::Priority;

use super::intent::Intent;
use crate::queue::Task;

/// How many Events may be in flight.
const EVENT_SLOTS: usize = 4;

const LANES: usize = LaneId::ROLLOUTS.len() + 1;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum LaneId {
    Rollouts(Priority),
    Generators,
}

impl LaneId {
    /// The rollouts' lanes, the most urgent first. Clusters wait for all but the last.
    pub const ROLLOUTS: [LaneId; 5] = [
        LaneId::Rollouts(Priority::Withdraw),
        LaneId::Rollouts(Priority::Enforce),
        LaneId::Rollouts(Priority::Admit),
        LaneId::Rollouts(Priority::Action),
        LaneId::Rollouts(Priority::Background),
    ];

    /// Where a task's request waits. A Plugin has one object to write, and Plugins are few, so theirs need no lane.
    pub fn of(task: &Task, priority: Priority) -> Option<LaneId> {
        match task {
            Task::Plugin(_) => None,
            Task::Rollout(_) => Some(LaneId::Rollouts(priority)),
            Task::Ibgu(_) | Task::Campaign(_) | Task::Day0(_) | Task::Day0Namespace => Some(LaneId::Generators),
        }
    }

    /// How many of its requests may be in flight.
    fn slots(self) -> usize {
        match self {
            LaneId::Rollouts(Priority::Withdraw) => 8,
            LaneId::Rollouts(Priority::Enforce) => 24,
            LaneId::Rollouts(Priority::Admit | Priority::Action) => 7,
            LaneId::Rollouts(Priority::Background) => 3,
            LaneId::Generators => 4,
        }
    }

    fn index(self) -> usize {
        if let LaneId::Rollouts(priority) = self { priority as usize } else { LaneId::ROLLOUTS.len() }
    }
}

#[derive(Default)]
pub(super) struct Lanes([Lane; LANES]);

#[derive(Default)]
struct Lane {
    /// The task of each request in flight.
    in_flight: Vec<Task>,
    /// The keys of `waiting`, in the order of their turns.
    turns: VecDeque<Task>,
    waiting: HashMap<Task, VecDeque<Intent>, FastHash>,
}

impl Lanes {
    /// Replaces a task's waiting requests. It keeps its place in each lane.
    pub fn replace(&mut self, task: &Task, intents: impl IntoIterator<Item = (LaneId, Intent)>) {
        let mut by_lane: [VecDeque<Intent>; LANES] = Default::default();
        intents.into_iter().for_each(|(id, intent)| by_lane[id.index()].push_back(intent));
        for (lane, intents) in self.0.iter_mut().zip(by_lane) {
            if let Some(own) = lane.waiting.get_mut(task) {
                *own = intents;
            } else if !intents.is_empty() {
                lane.turns.push_back(task.clone());
                lane.waiting.insert(task.clone(), intents);
            }
        }
    }

    /// The next request to send. No rollout gets the last slot on top of others, so one whose requests hang stops no
    /// other.
    pub fn pop(&mut self, id: LaneId) -> Option<(Task, Intent)> {
        let slots = self.slots(id);
        let Lane { in_flight, turns, waiting } = &mut self.0[id.index()];
        let free = slots.checked_sub(in_flight.len()).filter(|free| *free > 0)?;
        let is_round = id == LaneId::Generators;
        loop {
            let task =
                turns.remove(turns.iter().position(|task| is_round || free > 1 || !in_flight.contains(task))?)?;
            let own = waiting.get_mut(&task)?;
            let intent = own.pop_front();
            // A generator's next round goes to the back. A rollout may have more to send before its turn comes again.
            if intent.is_none() || (is_round && own.is_empty()) {
                waiting.remove(&task);
            } else {
                turns.push_back(task.clone());
            }
            if let Some(intent) = intent {
                return Some((task, intent));
            }
        }
    }

    pub fn has_waiting(&self, id: LaneId, task: &Task) -> bool {
        self.0[id.index()].waiting.get(task).is_some_and(|own| !own.is_empty())
    }

    /// Takes a slot for a request that is being sent.
    pub fn occupy(&mut self, task: &Task, priority: Priority) {
        if let Some(id) = LaneId::of(task, priority) {
            self.0[id.index()].in_flight.push(task.clone());
        }
    }

    pub fn release(&mut self, task: &Task, priority: Priority) {
        let Some(id) = LaneId::of(task, priority) else { return };
        let in_flight = &mut self.0[id.index()].in_flight;
        if let Some(place) = in_flight.iter().position(|holder| holder == task) {
            in_flight.swap_remove(place);
        }
    }

    /// Events go singly while a cluster waits for any request.
    pub fn event_slots(&self) -> usize {
        if self.urgent().any(|(_, in_flight)| in_flight > 0) { 1 } else { EVENT_SLOTS }
    }

    /// Background requests go singly while an urgent lane is full. One rollout never fills a lane, so that lasts only
    /// while several wait, even if one's requests hang.
    fn slots(&self, id: LaneId) -> usize {
        let is_crowded = || self.urgent().any(|(id, in_flight)| in_flight >= id.slots());
        if id == LaneId::Rollouts(Priority::Background) && is_crowded() { 1 } else { id.slots() }
    }

    /// The lanes that clusters wait for, each with how many requests it has in flight.
    fn urgent(&self) -> impl Iterator<Item = (LaneId, usize)> {
        let ids = LaneId::ROLLOUTS.into_iter().take(Priority::Background as usize);
        ids.map(|id| (id, self.0[id.index()].in_flight.len()))
    }
}

#[cfg(test)]
mod tests {
    use tranche_api::{Key, Kind};

    use super::{super::intent::Operation, *};

    /// Queues so many requests of a rollout, and sends all that may go. Returns how many did.
    fn send(lanes: &mut Lanes, name: &str, priority: Priority, count: usize) -> usize {
        let (id, task) = (LaneId::Rollouts(priority), Task::Rollout(Key::global(name)));
        let intent =
            || Intent { priority, address: (Kind::Placement, Key::global(name)), operation: Operation::Refresh };
        lanes.replace(&task, (0..count).map(|_| (id, intent())));
        std::iter::from_fn(|| lanes.pop(id).map(|(task, _)| lanes.occupy(&task, priority))).count()
    }

    #[test]
    fn one_rollout_never_fills_a_lane() {
        let mut lanes = Lanes::default();
        assert_eq!(["big", "small"].map(|name| send(&mut lanes, name, Priority::Admit, 9)), [6, 1]);
    }

    #[test]
    fn events_give_way_to_any_urgent_request_and_background_requests_to_a_full_lane() {
        let mut lanes = Lanes::default();
        let sent = [("a", Priority::Background, 2), ("a", Priority::Action, 6), ("b", Priority::Action, 1)];
        let slots = sent.map(|(name, priority, count)| {
            send(&mut lanes, name, priority, count);
            let slots = |priority| lanes.slots(LaneId::Rollouts(priority));
            [slots(Priority::Withdraw), slots(Priority::Background), lanes.event_slots()]
        });
        assert_eq!(slots, [[8, 3, 4], [8, 3, 1], [8, 1, 1]]);
    }
}
