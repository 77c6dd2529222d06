//! Finds a component's hooks among its exports, and puts a question to the right one.

use tranche_core::hook::{Failure, Point, Question, Subject};
use wasmtime::{
    Result, Store,
    component::{Instance, InstancePre},
};

use crate::{
    answer::Raw,
    bindings::{action, gate, inspect, report, select, validate},
    host::Host,
};

/// The hooks of the points that a component names.
#[derive(Default)]
pub struct Hooks {
    validate: Option<validate::GuestIndices>,
    select: Option<select::GuestIndices>,
    gate: Option<gate::GuestIndices>,
    action: Option<action::GuestIndices>,
    report: Option<report::GuestIndices>,
    inspect: Option<inspect::GuestIndices>,
}

impl Hooks {
    /// Finds the hook of a point, and checks its type against an instance.
    pub fn find(
        &mut self,
        point: Point,
        pre: &InstancePre<Host>,
        store: &mut Store<Host>,
        instance: &Instance,
    ) -> Result<()> {
        match point {
            Point::Validate => self.validate.insert(validate::GuestIndices::new(pre)?).load(store, instance).map(drop),
            Point::Select => self.select.insert(select::GuestIndices::new(pre)?).load(store, instance).map(drop),
            Point::Report => self.report.insert(report::GuestIndices::new(pre)?).load(store, instance).map(drop),
            Point::Inspect => self.inspect.insert(inspect::GuestIndices::new(pre)?).load(store, instance).map(drop),
            _ if point.is_gate() => self.gate.insert(gate::GuestIndices::new(pre)?).load(store, instance).map(drop),
            _ => self.action.insert(action::GuestIndices::new(pre)?).load(store, instance).map(drop),
        }
    }

    pub fn validates(&self) -> bool {
        self.validate.is_some()
    }

    /// Puts the question of the store's call.
    pub async fn ask(&self, store: &mut Store<Host>, instance: &Instance) -> Result<Raw> {
        Ok(match (&store.data().call.question, self) {
            (Question::Validate, Hooks { validate: Some(hook), .. }) => {
                Raw::Validate(hook.load(&mut *store, instance)?.call_validate(store).await?)
            }
            (Question::Select(candidates), Hooks { select: Some(hook), .. }) => {
                let candidates: Vec<String> = candidates.iter().map(|name| name.as_str().into()).collect();
                Raw::Select(hook.load(&mut *store, instance)?.call_select(store, &candidates).await?)
            }
            (Question::Gate(point, subjects), Hooks { gate: Some(hook), .. }) => {
                let (point, subjects) = (point.name(), subjects.iter().map(gate_subject).collect::<Vec<_>>());
                Raw::Gate(hook.load(&mut *store, instance)?.call_check(store, point, &subjects).await?)
            }
            (Question::Action(point, subjects), Hooks { action: Some(hook), .. }) => {
                let (point, subjects) = (point.name(), subjects.iter().map(action_subject).collect::<Vec<_>>());
                Raw::Action(hook.load(&mut *store, instance)?.call_act(store, point, &subjects).await?)
            }
            (Question::Report, Hooks { report: Some(hook), .. }) => {
                Raw::Report(hook.load(&mut *store, instance)?.call_report(store).await?)
            }
            (Question::Inspect, Hooks { inspect: Some(hook), .. }) => {
                Raw::Inspect(hook.load(&mut *store, instance)?.call_inspect(store).await?)
            }
            _ => return Err(Failure::Invalid("it has no hook for the question".into()).into()),
        })
    }
}

fn action_subject(subject: &Subject) -> action::Subject {
    let gate::Subject { cluster, key, state } = gate_subject(subject);
    action::Subject { cluster, key, state, outcome: subject.outcome.map(|outcome| outcome.name().into()) }
}

fn gate_subject(Subject { cluster, key, state, .. }: &Subject) -> gate::Subject {
    gate::Subject { cluster: cluster.as_deref().map(Into::into), key: key.clone(), state: state.clone() }
}
