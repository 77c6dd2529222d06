//! A random plugin that every rollout must use. It is called at every gate and action, and keeps state at each.

use std::sync::{Arc, Mutex};

use chrono::TimeDelta;
use proptest::{collection::vec, option, prelude::*, sample::select};
use tranche_api::Name;
use tranche_core::hook::{ActionVerdict, Call, Claim, GateVerdict, Outcome, Point, Returned, Subject};

use super::{case::SITES, status::attempt};
use crate::support::*;

const POINTS: [Point; 11] = [
    Point::RolloutGate,
    Point::BatchGate,
    Point::ClusterGate,
    Point::FlightGate,
    Point::CompletionGate,
    Point::RolloutStart,
    Point::BeforeEnable,
    Point::ClusterStart,
    Point::ClusterApplied,
    Point::ClusterClose,
    Point::RolloutEnd,
];

#[derive(Clone, Debug)]
pub struct Plugin {
    priority: i32,
    batch_size: usize,
    /// How many clusters it lets be under way on the whole hub.
    pub places: Option<u32>,
    /// Where it does not simply agree: at a point, for one site or else for every subject.
    quirks: Vec<(Point, Option<&'static str>, Quirk)>,
}

/// Each time is in seconds since zero.
#[derive(Clone, Copy, Debug)]
enum Quirk {
    WaitsUntil(i64),
    CrashesUntil(i64),
    SaysNo,
}

prop_compose! {
    pub fn any_plugin()(
        (priority, batch_size) in (-1..=1, select(&[1, 2, 100][..])),
        places in option::of(1..=3_u32),
        quirks in vec((select(&POINTS[..]), option::weighted(0.7, select(&SITES[..])), any_quirk()), 0..6),
    ) -> Plugin {
        Plugin { priority, batch_size, places, quirks }
    }
}

fn any_quirk() -> impl Strategy<Value = Quirk> {
    let until = || 1..900_i64;
    prop_oneof![3 => until().prop_map(Quirk::WaitsUntil), 1 => until().prop_map(Quirk::CrashesUntil), 2 => Just(Quirk::SaysNo)]
}

pub fn plugin_name(number: usize) -> Name {
    format!("x{number}").into()
}

/// Whether a plugin's name, or the key of a claim, is that of a random plugin.
pub fn is_scripted(name: &str) -> bool {
    name.starts_with('x')
}

/// One subject of one call. A state is the place in the journal of the entry that returned it.
#[derive(Clone, Debug)]
pub struct Entry {
    pub at: TimeDelta,
    pub cgu: Name,
    pub attempt: u32,
    pub key: String,
    pub plugin: Name,
    pub point: Point,
    pub cluster: Option<Name>,
    pub outcome: Option<Outcome>,
    pub given: Option<usize>,
    pub returned: Option<usize>,
    /// Whether it allowed, or was done.
    pub agreed: bool,
}

/// All that the plugins have been asked.
pub type Journal = Arc<Mutex<Vec<Entry>>>;

impl Plugin {
    /// One that does nothing but keep a site from starting until then.
    pub fn holding(site: &'static str, until: i64) -> Plugin {
        let quirks = vec![(Point::ClusterGate, Some(site), Quirk::WaitsUntil(until))];
        Plugin { priority: 0, batch_size: 100, places: None, quirks }
    }

    pub fn add_to(&self, hub: Hub, number: usize, journal: &Journal) -> Hub {
        let (plugin, journal) = (self.clone(), journal.clone());
        let mut script = script(&plugin_name(number), &POINTS)
            .spec(json!({ "priority": self.priority, "requiredNamespaces": ["*"] }))
            .answers(move |call| plugin.answer(call, &mut journal.lock().unwrap()));
        script.component.batch_size = self.batch_size;
        hub.plugin(script)
    }

    pub fn stop_refusing(&mut self) {
        self.quirks.retain(|(.., quirk)| !matches!(quirk, Quirk::SaysNo));
    }

    /// From when it neither waits nor crashes.
    pub fn quirks_end(&self) -> TimeDelta {
        let ends = self.quirks.iter().map(|(.., quirk)| match quirk {
            Quirk::WaitsUntil(until) | Quirk::CrashesUntil(until) => *until,
            Quirk::SaysNo => 0,
        });
        TimeDelta::seconds(ends.max().unwrap_or(0))
    }

    /// Whether a cluster may keep its slot for a while after it has ended.
    pub fn closes_slowly(&self) -> bool {
        self.quirks.iter().any(|(point, _, quirk)| *point == Point::ClusterClose && !matches!(quirk, Quirk::SaysNo))
    }

    /// Until when its start gate may hold a site. A crash fails a whole call, and is retried only after a while.
    pub fn holds_until(&self, cluster: &str) -> Option<TimeDelta> {
        let at_gate = self.quirks.iter().filter(|(point, ..)| *point == Point::ClusterGate);
        let ends = at_gate.filter_map(|(_, site, quirk)| match quirk {
            Quirk::WaitsUntil(until) if site.is_none_or(|site| site == cluster) => Some(TimeDelta::seconds(*until)),
            Quirk::CrashesUntil(until) => Some(TimeDelta::seconds(*until) + TimeDelta::minutes(2)),
            _ => None,
        });
        ends.max()
    }

    fn quirk(&self, call: &Call, subject: &Subject) -> Option<Quirk> {
        let here = self.quirks.iter().filter(|(point, site, _)| {
            *point == call.question.point()
                && site.is_none_or(|site| subject.cluster.as_deref().is_none_or(|it| it == site))
        });
        here.map(|(.., quirk)| *quirk).find(|quirk| match quirk {
            Quirk::WaitsUntil(until) | Quirk::CrashesUntil(until) => since_zero(call).num_seconds() < *until,
            Quirk::SaysNo => true,
        })
    }

    fn answer(&self, call: &Call, journal: &mut Vec<Entry>) -> Returned {
        let point = call.question.point();
        let crashes = subjects(call).iter().any(|it| matches!(self.quirk(call, it), Some(Quirk::CrashesUntil(_))));
        let mut note = |subject: &Subject| {
            let returned = (!crashes && subject.outcome.is_none()).then_some(journal.len());
            journal.push(Entry {
                at: since_zero(call),
                cgu: call.cgu.as_ref().unwrap().metadata.name.clone(),
                attempt: attempt(call.cgu.as_ref().unwrap()),
                key: subject.key.clone(),
                plugin: call.plugin.clone(),
                point,
                cluster: subject.cluster.clone(),
                outcome: subject.outcome,
                given: subject.state.as_ref().map(|state| state.parse().unwrap()),
                returned,
                agreed: !crashes && self.quirk(call, subject).is_none(),
            });
            returned.map(|state| state.to_string())
        };
        let at = |seconds| moment("0:00") + TimeDelta::seconds(seconds);
        let claims =
            self.places.filter(|_| point == Point::ClusterGate).map(|limit| Claim { key: "hub".into(), limit });
        let returned = match point.is_gate() {
            true => rules(call, |subject| match self.quirk(call, subject) {
                Some(Quirk::WaitsUntil(until)) => (GateVerdict::Wait("wait".into(), Some(at(until))), note(subject)),
                Some(_) => (GateVerdict::Refuse("no".into()), note(subject)),
                None => (GateVerdict::Allow(claims.iter().cloned().collect()), note(subject)),
            }),
            false => acts(call, |subject| match self.quirk(call, subject) {
                Some(Quirk::WaitsUntil(until)) => (ActionVerdict::Again(at(until), "wait".into()), note(subject)),
                Some(_) => (ActionVerdict::Failed("no".into()), note(subject)),
                None => (ActionVerdict::Done, note(subject)),
            }),
        };
        if crashes { crash() } else { returned }
    }
}
