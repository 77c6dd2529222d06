//! The engine's lists and watches, and their faults.
//!
//! As on a real API server, each kind's events keep their order, and none is lost without a new list.

use std::{
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
};

use chrono::TimeDelta;
use tranche_api::{Key, Kind, Object, object::Body};
use tranche_engine::Input;

use super::{
    Fault, Hub, controller::Controller, propagator::next_report, queue::Scheduled, server::Write, stored::Stored,
};

/// The watches of one process of the engine.
#[derive(Default)]
pub struct Watches {
    /// When each delivers its latest event. Later ones queue behind it. Granted kinds share the watch `None`.
    queues: BTreeMap<Option<Kind>, TimeDelta>,
    /// The kinds whose events are lost until they are listed again.
    broken: BTreeSet<Kind>,
}

/// For each kind, the latest changes since an engine last wrote one: what a stale list may lack.
///
/// No list is older than that write. The controller asks for consistent lists, and its safety rests on them.
pub type RecentEvents = BTreeMap<Kind, Vec<WatchEvent>>;

/// A write, as a watch shows it.
pub struct WatchEvent {
    at: TimeDelta,
    old: Option<Rc<Stored>>,
    /// For a deletion, the old object.
    new: Rc<Stored>,
    /// The version of a deletion.
    deleted_at: Option<u64>,
}

impl WatchEvent {
    fn of(write: &Write, at: TimeDelta) -> Option<WatchEvent> {
        let [old, new] = [&write.old, &write.new].map(|side| side.clone().filter(|stored| is_watched(stored)));
        let deleted_at = new.is_none().then_some(write.version);
        Some(WatchEvent { at, new: new.or_else(|| old.clone())?, old, deleted_at })
    }

    fn event(&self) -> Input {
        let object = self.new.object.clone();
        match self.deleted_at {
            Some(version) => Input::Deleted(Object { version, ..object }),
            None => Input::Changed(object),
        }
    }
}

impl Controller {
    /// Gives a new engine its first list of a kind.
    pub(super) fn first_list(&mut self, hub: &mut Hub, kind: Kind) {
        let (now, recent) = (hub.queue.now(), self.recent.remove(&kind).unwrap_or_default());
        let missed = &recent[recent.partition_point(|change| change.at < now - self.injector.longest_delay())..];
        if missed.is_empty() || !is_served(hub, kind) || !self.injector.injects(hub, Fault::StaleList) {
            return self.list(hub, kind);
        }
        let mut objects: BTreeMap<Key, Object> = listed(hub, kind).map(|it| (it.key.clone(), it)).collect();
        for WatchEvent { old, new, .. } in missed.iter().rev() {
            objects.remove(&new.object.key);
            objects.extend(old.as_ref().map(|old| (old.object.key.clone(), old.object.clone())));
        }
        self.enqueue(hub, Some(kind), TimeDelta::zero(), Input::Listed(kind, objects.into_values().collect()));
        for change in missed {
            let delay = self.injector.delay();
            self.enqueue(hub, Some(kind), delay, change.event());
        }
    }

    /// Lists a kind, and watches it from there.
    pub(super) fn list(&mut self, hub: &mut Hub, kind: Kind) {
        self.watches.broken.remove(&kind);
        let input =
            if is_served(hub, kind) { Input::Listed(kind, listed(hub, kind).collect()) } else { Input::Unserved(kind) };
        self.send_on_watch(hub, Some(kind), input);
    }

    /// Tells the engine of a write, if it watches that object.
    pub fn observe(&mut self, hub: &mut Hub, write: &Write, by_engine: bool) {
        let (kind, now) = (write.kind, hub.queue.now());
        let Some(change) = WatchEvent::of(write, now) else { return };
        if self.engine.is_some() && !self.watches.broken.contains(&kind) {
            self.send_event(hub, kind, &change);
        }
        if self.injector.may_inject(Fault::StaleList) {
            let recent = self.recent.entry(kind).or_default();
            recent.retain(|earlier| !by_engine && earlier.at >= now - self.injector.longest_delay());
            recent.extend((!by_engine).then_some(change));
        }
    }

    /// Tells the engine of the changes to objects that its plugins may read.
    pub fn send_touched(&mut self, hub: &mut Hub) {
        for (kind, key) in std::mem::take(&mut hub.touched) {
            self.send_on_watch(hub, None, Input::Touched(kind, key));
        }
    }

    pub(super) fn send_on_watch(&mut self, hub: &mut Hub, kind: Option<Kind>, input: Input) {
        let delay = self.injector.delay_by(hub, Fault::WatchLag);
        self.enqueue(hub, kind, delay, input);
    }

    fn send_event(&mut self, hub: &mut Hub, kind: Kind, change: &WatchEvent) {
        if self.injector.injects(hub, Fault::DroppedEvents) {
            self.watches.broken.insert(kind);
            hub.queue.after(self.injector.delay(), Scheduled::Relist(self.process, kind));
            return;
        }
        if matches!(change.new.object.body, Body::Child(_)) {
            // A step looks at a whole rollout, so on a large fleet the children's changes come with their roots'.
            let now = hub.queue.now();
            let next = self.watches.queues.entry(Some(kind)).or_insert(now);
            *next = next_report(now, self.report_period).max(*next);
        }
        self.send_on_watch(hub, Some(kind), change.event());
        if self.injector.injects(hub, Fault::RepeatedEvent) {
            let delay = self.injector.delay();
            self.enqueue(hub, Some(kind), delay, change.event());
        }
    }

    fn enqueue(&mut self, hub: &mut Hub, kind: Option<Kind>, delay: TimeDelta, input: Input) {
        let earliest = hub.queue.now() + delay;
        let time = self.watches.queues.entry(kind).and_modify(|time| *time = earliest.max(*time)).or_insert(earliest);
        hub.queue.at(*time, Scheduled::Input(self.process, input));
    }
}

/// A hub that is given no ManagedClusterSet does without the kind, so that its Placements need no set binding.
fn is_served(hub: &Hub, kind: Kind) -> bool {
    let is_unused = kind == Kind::ManagedClusterSet && hub.server.list(kind).next().is_none();
    !is_unused && (hub.outside.check_served(&kind.group_kind()).is_ok() || !kind.is_optional())
}

fn listed(hub: &Hub, kind: Kind) -> impl Iterator<Item = Object> {
    hub.server.list(kind).filter(|stored| is_watched(stored)).map(|stored| stored.object.clone())
}

fn is_watched(stored: &Stored) -> bool {
    let kind = stored.object.kind;
    let labelled = kind.watch_label().is_none_or(|label| stored.meta.labels.contains_key(label));
    labelled && Kind::WATCHED.contains(&kind)
}
