//! Which lateness the injected faults excuse: of what, in which rollout, and until when.
//!
//! A fault excuses no more than `docs/faults.md` allows it. One that strikes a request touches the rollout or the site
//! that the object belongs to. A crash, a late watch, and a request or call that is held up before anyone can see whose
//! it is, touch every rollout, for the few seconds that they last.

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
};

use chrono::TimeDelta;
use tranche_api::{Key, Kind, Name, cgu::Cgu, labels};
use tranche_engine::{Request, Verb};
use tranche_sim::world::{Fault, Step, TraceEntry, TraceEvent, World};

use super::{
    case::FAULT_DELAY,
    check::CheckResult,
    status::{has_started, planned},
};

/// A `Retry-After`, the longest pause before a withdrawal is tried again, and the pause after a conflict that a stale
/// watch has caused.
const SHORT_PAUSE: TimeDelta = TimeDelta::seconds(1);
const LONGEST_REQUEST_PAUSE: TimeDelta = TimeDelta::seconds(15);
const LONGEST_PLUGIN_PAUSE: TimeDelta = TimeDelta::seconds(60);
/// How long a new engine may wait for its plugins and its clusters to answer. It withdraws at once, but records a
/// timeout only then.
const WARM_UP: TimeDelta = TimeDelta::seconds(15);

/// What may be late. Whatever holds up one of these also holds up those after it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Late {
    /// Taking a cluster out of a Placement, or deleting its work.
    Withdrawal,
    /// Storing a timeout or an ending.
    Deadline,
    /// Starting a cluster, or moving it on.
    Progress,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Scope {
    Hub,
    Rollout(Name),
    Site(Name),
}

#[derive(Default)]
pub struct Delays {
    until: BTreeMap<(Scope, Late), TimeDelta>,
    /// The rollout that made each object. It is remembered, since a delete may land and yet fail.
    owners: BTreeMap<(Kind, Key), Name>,
    /// How many requests about each object have failed in a row.
    failed_requests: BTreeMap<(Kind, Key), u32>,
    /// How many calls of each rollout to each plugin have failed. Those that work leave no trace to count from.
    failed_calls: BTreeMap<(Key, Name), u32>,
    /// From when a watch or a request was held up, each time for no longer than [`FAULT_DELAY`].
    held_up: BTreeSet<TimeDelta>,
    /// The last moment at which an engine that was down may start, and ask for its first lists.
    starts_by: Option<TimeDelta>,
    /// The excuses without which a check would have failed.
    pub used: RefCell<BTreeSet<&'static str>>,
}

impl Delays {
    /// Takes in a step, which brought these happenings.
    pub fn observe(&mut self, world: &World, step: &Step, news: &[TraceEntry]) {
        let (now, mut is_injected) = (world.now(), false);
        let mut struck = BTreeSet::new();
        for news in news {
            match &news.what {
                TraceEvent::Fault(fault) => {
                    is_injected |= *fault == Fault::PluginCrash;
                    struck.insert(*fault);
                }
                TraceEvent::PluginFailed { cgu, plugin, .. } => {
                    let failures = self.failed_calls.entry((cgu.clone(), plugin.clone())).or_default();
                    *failures += 1;
                    let pause = doubled(SHORT_PAUSE, *failures).min(LONGEST_PLUGIN_PAUSE);
                    if std::mem::take(&mut is_injected) {
                        self.allow(Scope::Rollout(cgu.name.clone()), Late::Progress, now + FAULT_DELAY + pause);
                    }
                }
                _ => {}
            }
        }
        if let Step::Request(request) = step {
            self.observe_request(world, request, &struck);
        }
        for fault in struck {
            match fault {
                Fault::StaleList => self.held_up.extend([now - FAULT_DELAY, now]),
                Fault::WatchLag | Fault::RepeatedEvent | Fault::DroppedEvents | Fault::SlowRequest => {
                    self.held_up.insert(now);
                }
                _ => {}
            }
            // A new engine's wait begins when it has its first lists.
            if fault == Fault::WatchLag && Some(now) <= self.starts_by {
                self.allow(Scope::Hub, Late::Deadline, now + FAULT_DELAY + WARM_UP);
            }
            match fault {
                Fault::CrashBeforeWrite | Fault::CrashAfterWrite => self.engine_is_down(now + FAULT_DELAY),
                Fault::SlowRequest if matches!(step, Step::Request(_)) => {}
                Fault::SlowRequest
                | Fault::WatchLag
                | Fault::RepeatedEvent
                | Fault::DroppedEvents
                | Fault::StaleList => {
                    self.allow(Scope::Hub, Late::Withdrawal, now + FAULT_DELAY + SHORT_PAUSE);
                }
                Fault::SlowHook => self.allow(Scope::Hub, Late::Progress, now + FAULT_DELAY),
                Fault::LostReply | Fault::Conflict | Fault::Throttled | Fault::ServerError | Fault::PluginCrash => {}
            }
        }
    }

    fn observe_request(&mut self, world: &World, request: &Request, struck: &BTreeSet<Fault>) {
        let (kind, key) = (request.kind, &request.key);
        let object = if let Verb::Create(object) = &request.verb { Some(object) } else { world.get(kind, key) };
        if let Some(owner) = object.and_then(|it| it["metadata"]["labels"][labels::OWNER].as_str()) {
            self.owners.insert((kind, key.clone()), owner.into());
        }
        let has_failed = [Fault::LostReply, Fault::Conflict, Fault::Throttled, Fault::ServerError]
            .iter()
            .any(|it| struck.contains(it));
        let failures = self.failed_requests.entry((kind, key.clone())).or_default();
        if has_failed {
            *failures += 1;
        } else if request.verb != Verb::Get {
            *failures = 0;
        }
        let pause = SHORT_PAUSE + doubled(TimeDelta::milliseconds(100), *failures).min(LONGEST_REQUEST_PAUSE);
        let is_slow = struck.contains(&Fault::SlowRequest);
        if !has_failed && !is_slow {
            return;
        }
        let answered = world.now() + if is_slow { FAULT_DELAY } else { TimeDelta::zero() };
        let owner = self.owners.get(&(kind, key.clone())).cloned().map_or(Scope::Hub, Scope::Rollout);
        let (scope, late) = match kind {
            Kind::Event => return,
            Kind::Placement | Kind::PlacementRule | Kind::PlacementBinding | Kind::ManifestWork => {
                self.allow(owner.clone(), Late::Withdrawal, answered + SHORT_PAUSE);
                (owner, Late::Deadline)
            }
            Kind::ClusterGroupUpgrade => (Scope::Rollout(key.name.clone()), Late::Deadline),
            Kind::ManagedCluster => (Scope::Site(key.name.clone()), Late::Progress),
            _ => (owner, Late::Progress),
        };
        self.allow(scope, late, answered + pause);
    }

    /// Takes in that no engine runs until then.
    pub fn engine_is_down(&mut self, until: TimeDelta) {
        self.starts_by = Some(until);
        self.allow(Scope::Hub, Late::Withdrawal, until + SHORT_PAUSE);
        self.allow(Scope::Hub, Late::Deadline, until + WARM_UP);
    }

    fn allow(&mut self, scope: Scope, late: Late, until: TimeDelta) {
        self.until.entry((scope, late)).and_modify(|it| *it = until.max(*it)).or_insert(until);
    }

    /// Until when the faults so far may hold this up in a rollout.
    pub fn end(&self, late: Late, cgu: &Cgu) -> TimeDelta {
        // Works follow the stored status, so their withdrawal waits for it.
        let late = if cgu.spec.manifest_work_templates.is_empty() { late } else { late.max(Late::Deadline) };
        // A rollout that is cancelled before its start is planned first, which takes the answers of its plugins.
        let late = if late == Late::Deadline && !has_started(cgu) { Late::Progress } else { late };
        let touches = |scope: &Scope| match scope {
            Scope::Hub => true,
            Scope::Rollout(name) => *name == cgu.metadata.name,
            Scope::Site(site) => planned(cgu).any(|it| it == site),
        };
        let ends = self.until.iter().filter(|((scope, held), _)| *held <= late && touches(scope));
        ends.map(|(_, until)| *until).max().unwrap_or(TimeDelta::MIN)
    }

    /// The last moment at which a write may land that was decided without a command given at this time. It is that time
    /// itself, unless faults have followed on each other since. At worst the event is lost, the new list is late, and
    /// the write is slow.
    pub fn obeyed_by(&self, said_at: TimeDelta) -> TimeDelta {
        let latest = said_at + FAULT_DELAY * 3;
        let faults = self.held_up.range(said_at - FAULT_DELAY..=latest);
        faults
            .fold(said_at, |until, from| if *from <= until { until.max(*from + FAULT_DELAY) } else { until })
            .min(latest)
    }

    /// Until when they may hold up anything at all.
    pub fn last_end(&self) -> TimeDelta {
        self.until.values().copied().max().unwrap_or(TimeDelta::MIN)
    }

    /// Lets a failed check of a state at this time pass if a fault accounts for it, and notes that.
    pub fn excuse(&self, late: Late, cgu: &Cgu, at: TimeDelta, checked: CheckResult) -> CheckResult {
        if checked.is_ok() || at > self.end(late, cgu) {
            return checked;
        }
        self.used.borrow_mut().insert(match late {
            Late::Withdrawal => "a late withdrawal",
            Late::Deadline => "a late deadline",
            Late::Progress => "late progress",
        });
        Ok(())
    }
}

/// The pause after so many failures in a row.
fn doubled(first: TimeDelta, failures: u32) -> TimeDelta {
    first * (1 << failures.saturating_sub(1).min(16))
}
