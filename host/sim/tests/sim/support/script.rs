//! Scripted plugins.

use std::sync::{Arc, Mutex};

use chrono::TimeDelta;
use itertools::Itertools;
use serde_json::{Value, json};
use tranche_api::{Key, Kind, Time, plugin::Source};
use tranche_core::hook::{
    ActionReply, ActionVerdict, Answer, Call, Component, Failure, GateReply, GateVerdict, Point, Question, Returned,
    Selection, Subject,
};
use tranche_sim::{
    outside::FakeOutside,
    world::{Edit, Setup},
};

use super::{Hub, clock, merged, time};

/// Part of a spec: it uses the Plugin of that name.
pub fn using(plugin: &str) -> Value {
    using_all(&[plugin])
}

pub fn using_all(plugins: &[&str]) -> Value {
    json!({ "plugins": plugins.iter().map(|name| json!({ "name": name })).collect_vec() })
}

pub fn edit_plugin(name: &str, spec: Value) -> Edit {
    Edit::Patch(Kind::Plugin, Key::global(name), json!({ "spec": spec }))
}

/// What the clock reads at a time since zero.
pub fn moment(text: &str) -> Time {
    Setup::default().zero + time(text)
}

pub fn since_zero(call: &Call) -> TimeDelta {
    call.now - Setup::default().zero
}

pub fn returned(answer: Result<Answer, Failure>) -> Returned {
    answer.into()
}

pub fn crash() -> Returned {
    returned(Err(Failure::Crashed("unreachable".into())))
}

pub fn subjects(call: &Call) -> &[Subject] {
    match &call.question {
        Question::Action(_, subjects) | Question::Gate(_, subjects) => subjects,
        _ => &[],
    }
}

/// A subject's cluster, or `-` for the rollout.
pub fn who(subject: &Subject) -> &str {
    subject.cluster.as_deref().unwrap_or("-")
}

/// Answers an action with a verdict for each subject.
pub fn verdicts(call: &Call, verdict: impl Fn(&Subject) -> ActionVerdict) -> Returned {
    acts(call, |subject| (verdict(subject), None))
}

/// The same, each with the state to keep.
pub fn acts(call: &Call, reply: impl FnMut(&Subject) -> (ActionVerdict, Option<String>)) -> Returned {
    assert!(call.question.point().is_action(), "{:?} is no action", call.question);
    let replies = subjects(call).iter().map(reply).map(|(verdict, state)| ActionReply { verdict, state });
    returned(Ok(Answer::Action(replies.collect())))
}

/// Answers a gate with a verdict for each subject.
pub fn rulings(call: &Call, verdict: impl Fn(&Subject) -> GateVerdict) -> Returned {
    rules(call, |subject| (verdict(subject), None))
}

/// The same, each with the state to keep.
pub fn rules(call: &Call, reply: impl FnMut(&Subject) -> (GateVerdict, Option<String>)) -> Returned {
    assert!(call.question.point().is_gate(), "{:?} is no gate", call.question);
    let replies = subjects(call).iter().map(reply).map(|(verdict, state)| GateReply { verdict, state });
    returned(Ok(Answer::Gate(replies.collect())))
}

pub const ALLOW: GateVerdict = GateVerdict::Allow(vec![]);

/// The answer of a plugin that has nothing to do and no objection.
pub fn agree(call: &Call) -> Returned {
    returned(Ok(match &call.question {
        Question::Validate => Answer::Validate(vec![]),
        Question::Select(all) => Answer::Select(Ok(Selection { clusters: all.clone(), dropped: vec![] })),
        Question::Action(..) => return verdicts(call, |_| ActionVerdict::Done),
        Question::Gate(..) => return rulings(call, |_| ALLOW),
        Question::Report => Answer::Report(vec![]),
        Question::Inspect => Answer::Inspect(vec![], vec![]),
    }))
}

/// The calls that a hub's scripted plugins have had.
#[derive(Clone, Default)]
pub struct Calls(Arc<Mutex<Vec<Call>>>);

impl Calls {
    pub fn all(&self) -> Vec<Call> {
        self.0.lock().unwrap().clone()
    }

    /// Those since the last time, which are then forgotten.
    pub fn take(&self) -> Vec<Call> {
        std::mem::take(&mut self.0.lock().unwrap())
    }

    /// Each call after its time, in these words.
    pub fn tell(&self, tell: impl Fn(&Call) -> String) -> Vec<String> {
        self.all().iter().map(|call| format!("{} {}", clock(since_zero(call)), tell(call))).collect()
    }

    /// Each call, with its subjects' outcomes and states: `1:00 cluster-close a=complete[17] b=timedout`.
    pub fn lines(&self) -> Vec<String> {
        self.tell(describe)
    }

    /// The same for one point.
    pub fn at(&self, point: Point) -> Vec<String> {
        self.lines().into_iter().filter(|line| line.split(' ').nth(1) == Some(point.name())).collect()
    }
}

pub fn describe(call: &Call) -> String {
    let subjects = subjects(call).iter().map(|subject| {
        let outcome = subject.outcome.map(|outcome| format!("={}", outcome.name())).unwrap_or_default();
        let state = subject.state.as_ref().map(|state| format!("[{state}]")).unwrap_or_default();
        format!(" {}{outcome}{state}", who(subject))
    });
    format!("{}{}", call.question.point().name(), subjects.format(""))
}

type Answering = dyn Fn(&Call, &FakeOutside) -> Returned + Send + Sync;

/// A Plugin and its component. Until it is told otherwise it has no grants, and agrees to everything.
#[derive(Clone)]
pub struct Script {
    pub component: Component,
    spec: Value,
    answer: Arc<Answering>,
}

pub fn script(name: &str, points: &[Point]) -> Script {
    let component = Component {
        digest: digest(name, "1"),
        resolved: String::new(),
        name: name.into(),
        version: "1".into(),
        settings_schema: None,
        wants: Default::default(),
        points: points.to_vec(),
        batch_size: 100,
    };
    Script { component, spec: json!({}), answer: Arc::new(|call, _| agree(call)) }
}

pub fn digest(name: &str, version: &str) -> tranche_api::Name {
    tranche_net::sha256(format!("{name} {version}").as_bytes()).into()
}

/// Where a version of a scripted component is found.
pub fn source(name: &str, version: &str) -> Source {
    Source { file: Some(format!("{name}-{version}.wasm")), ..Source::default() }
}

impl Script {
    pub fn version(mut self, version: &str) -> Script {
        (self.component.digest, self.component.version) = (digest(&self.component.name, version), version.into());
        self
    }

    /// Patches the Plugin's spec.
    pub fn spec(self, patch: Value) -> Script {
        Script { spec: merged(self.spec, patch), ..self }
    }

    pub fn granted(self, grants: Value) -> Script {
        self.spec(json!({ "grants": grants }))
    }

    pub fn wanting(mut self, grants: Value) -> Script {
        self.component.wants = serde_json::from_value(grants).unwrap();
        self
    }

    pub fn answers(self, answer: impl Fn(&Call) -> Returned + Send + Sync + 'static) -> Script {
        self.reaches_out(move |call, _| answer(call))
    }

    pub fn reaches_out(self, answer: impl Fn(&Call, &FakeOutside) -> Returned + Send + Sync + 'static) -> Script {
        Script { answer: Arc::new(answer), ..self }
    }
}

impl Hub {
    /// Adds a Plugin and its component.
    pub fn plugin(self, script: Script) -> Hub {
        let Component { name, version, .. } = &script.component;
        let spec = merged(json!({ "source": source(name, version) }), script.spec.clone());
        self.with(Kind::Plugin, json!({ "metadata": { "name": name }, "spec": spec })).component(script)
    }

    /// Adds a component that no Plugin has as its source yet.
    pub fn component(mut self, Script { component, answer, .. }: Script) -> Hub {
        let (source, calls) = (source(&component.name, &component.version), self.calls.clone());
        self.plugins = self.plugins.with_script(source, component, move |call, outside| {
            calls.0.lock().unwrap().push(call.clone());
            answer(call, outside)
        });
        self
    }

    /// Adds the Plugin `partner`, with no grants, which is called at these points.
    pub fn partner(self, points: &[Point], answer: impl Fn(&Call) -> Returned + Send + Sync + 'static) -> Hub {
        self.plugin(script("partner", points).answers(answer))
    }
}
