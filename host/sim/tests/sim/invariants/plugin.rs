//! A random plugin that every rollout must use. It is called at every gate and action, and keeps state at each.
//! Some also ask for an object at each start.

use std::sync::{Arc, Mutex};

use chrono::TimeDelta;
use proptest::{collection::vec, option, prelude::*, sample::select};
use tranche_api::{Name, cgu::ObjectId};
use tranche_core::hook::{ActionVerdict, Call, Claim, GateVerdict, Outcome, Point, Returned, Subject, WantedObject};

use super::{
    case::SITES,
    status::{attempt, turn},
};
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
    objections: Vec<(Point, Option<&'static str>, Objection)>,
}

/// Each time is in seconds since zero.
#[derive(Clone, Copy, Debug)]
enum Objection {
    WaitsUntil(i64),
    CrashesUntil(i64),
    Refuses,
}

prop_compose! {
    pub fn any_plugin()(
        (priority, batch_size) in (-1..=1, select(&[1, 2, 100][..])),
        places in option::of(1..=3_u32),
        objections in vec((select(&POINTS[..]), option::weighted(0.7, select(&SITES[..])), any_objection()), 0..6),
    ) -> Plugin {
        Plugin { priority, batch_size, places, objections }
    }
}

fn any_objection() -> impl Strategy<Value = Objection> {
    let until = || 1..900_i64;
    prop_oneof![3 => until().prop_map(Objection::WaitsUntil), 1 => until().prop_map(Objection::CrashesUntil), 2 => Just(Objection::Refuses)]
}

pub fn plugin_name(number: usize) -> Name {
    format!("x{number}").into()
}

/// Whether a plugin's name, or the key of a claim, is that of a random plugin.
pub fn is_scripted(name: &str) -> bool {
    name.starts_with('x')
}

/// One subject of one call. A state is the place in the log of the entry that returned it.
#[derive(Clone, Debug)]
pub struct LoggedCall {
    pub at: TimeDelta,
    pub cgu: Name,
    pub attempt: u32,
    /// How many turns its cluster has had before in that attempt.
    pub turn: u32,
    pub key: String,
    pub plugin: Name,
    pub point: Point,
    pub cluster: Option<Name>,
    pub outcome: Option<Outcome>,
    pub input_state: Option<usize>,
    pub output_state: Option<usize>,
    /// Whether it allowed, or was done.
    pub agreed: bool,
}

/// All that the plugins have been asked.
pub type CallLog = Arc<Mutex<Vec<LoggedCall>>>;

impl Plugin {
    /// One that does nothing but keep a site from starting until then.
    pub fn holding(site: &'static str, until: i64) -> Plugin {
        let objections = vec![(Point::ClusterGate, Some(site), Objection::WaitsUntil(until))];
        Plugin { priority: 0, batch_size: 100, places: None, objections }
    }

    pub fn add_to(&self, hub: Hub, number: usize, call_log: &CallLog) -> Hub {
        let (plugin, call_log) = (self.clone(), call_log.clone());
        let mut script = script(&plugin_name(number), &POINTS)
            .spec(json!({ "priority": self.priority, "requiredNamespaces": ["*"] }))
            .granted(json!({ "hubObjects": [{ "group": "batch", "kind": "Job", "namespaces": ["ops"] }] }))
            .answers(move |call| plugin.answer(call, &mut call_log.lock().unwrap()));
        script.component.batch_size = self.batch_size;
        hub.plugin(script)
    }

    pub fn stop_refusing(&mut self) {
        self.objections.retain(|(.., objection)| !matches!(objection, Objection::Refuses));
    }

    /// From when it neither waits nor crashes.
    pub fn objections_end(&self) -> TimeDelta {
        let ends = self.objections.iter().map(|(.., objection)| match objection {
            Objection::WaitsUntil(until) | Objection::CrashesUntil(until) => *until,
            Objection::Refuses => 0,
        });
        TimeDelta::seconds(ends.max().unwrap_or(0))
    }

    /// Whether a cluster may keep its slot for a while after it has ended.
    pub fn closes_slowly(&self) -> bool {
        self.objections
            .iter()
            .any(|(point, _, objection)| *point == Point::ClusterClose && !matches!(objection, Objection::Refuses))
    }

    /// Until when its start gate may hold a site. A crash fails a whole call, and is retried only after a while.
    pub fn holds_until(&self, cluster: &str) -> Option<TimeDelta> {
        let at_gate = self.objections.iter().filter(|(point, ..)| *point == Point::ClusterGate);
        let ends = at_gate.filter_map(|(_, site, objection)| match objection {
            Objection::WaitsUntil(until) if site.is_none_or(|site| site == cluster) => Some(TimeDelta::seconds(*until)),
            Objection::CrashesUntil(until) => Some(TimeDelta::seconds(*until) + TimeDelta::minutes(2)),
            _ => None,
        });
        ends.max()
    }

    fn objection(&self, call: &Call, subject: &Subject) -> Option<Objection> {
        let here = self.objections.iter().filter(|(point, site, _)| {
            *point == call.question.point()
                && site.is_none_or(|site| subject.cluster.as_deref().is_none_or(|it| it == site))
        });
        here.map(|(.., objection)| *objection).find(|objection| match objection {
            Objection::WaitsUntil(until) | Objection::CrashesUntil(until) => since_zero(call).num_seconds() < *until,
            Objection::Refuses => true,
        })
    }

    fn answer(&self, call: &Call, call_log: &mut Vec<LoggedCall>) -> Returned {
        let point = call.question.point();
        let crashes =
            subjects(call).iter().any(|it| matches!(self.objection(call, it), Some(Objection::CrashesUntil(_))));
        let mut note = |subject: &Subject| {
            let returned = (!crashes && subject.outcome.is_none()).then_some(call_log.len());
            call_log.push(LoggedCall {
                at: since_zero(call),
                cgu: call.cgu.as_ref().unwrap().metadata.name.clone(),
                attempt: attempt(call.cgu.as_ref().unwrap()),
                turn: subject.cluster.as_ref().map_or(0, |cluster| turn(call.cgu.as_ref().unwrap(), cluster)),
                key: subject.key.clone(),
                plugin: call.plugin.clone(),
                point,
                cluster: subject.cluster.clone(),
                outcome: subject.outcome,
                input_state: subject.state.as_ref().map(|state| state.parse().unwrap()),
                output_state: returned,
                agreed: !crashes && self.objection(call, subject).is_none(),
            });
            returned.map(|state| state.to_string())
        };
        let at = |seconds| moment("0:00") + TimeDelta::seconds(seconds);
        let claims = self.places.filter(|_| point == Point::ClusterGate).map(|limit| Claim {
            key: "hub".into(),
            limit,
            neighbours: None,
        });
        let returned = match point.is_gate() {
            true => rules(call, |subject| match self.objection(call, subject) {
                Some(Objection::WaitsUntil(until)) => {
                    (GateVerdict::Wait("wait".into(), Some(at(until))), note(subject))
                }
                Some(_) => (GateVerdict::Refuse("no".into()), note(subject)),
                None => (GateVerdict::Allow(claims.iter().cloned().collect()), note(subject)),
            }),
            false => acts(call, |subject| match self.objection(call, subject) {
                Some(Objection::WaitsUntil(until)) => (ActionVerdict::Again(at(until), "wait".into()), note(subject)),
                Some(_) => (ActionVerdict::Failed("no".into()), note(subject)),
                None => (ActionVerdict::Done, note(subject)),
            }),
        };
        let makes_objects = self.batch_size == 2 && matches!(point, Point::RolloutStart | Point::ClusterStart);
        let objects = subjects(call).iter().filter(|_| makes_objects).map(|subject| job_for(call, subject)).collect();
        if crashes { crash() } else { Returned { objects, ..returned } }
    }
}

/// Its name is the same in every turn and attempt, so each must wait for the last one's to go.
fn job_for(call: &Call, subject: &Subject) -> WantedObject {
    let (cluster, plugin) = (subject.cluster.clone().unwrap_or_default(), call.plugin.clone());
    let name = format!("{}-{cluster}-{plugin}", call.cgu.as_ref().unwrap().metadata.name);
    let job = json!({ "apiVersion": "batch/v1", "kind": "Job", "metadata": { "namespace": "ops", "name": name } });
    WantedObject::parse(ObjectId { cluster, plugin, ..ObjectId::default() }, &job.to_string(), false).unwrap()
}
