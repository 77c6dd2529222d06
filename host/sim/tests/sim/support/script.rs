//! Scripted plugins.

use serde_json::{Value, json};
use tranche_api::{
    Kind,
    plugin::{Grants, Source},
};
use tranche_core::hook::{
    ActionReply, ActionVerdict, Answer, Call, Component, Failure, Point, Question, Returned, Subject,
};

use super::Hub;

/// Part of a spec: it uses the Plugin of that name.
pub fn using(plugin: &str) -> Value {
    json!({ "plugins": [{ "name": plugin }] })
}

pub fn returned(answer: Result<Answer, Failure>) -> Returned {
    answer.into()
}

/// Answers an action with a verdict for each subject.
pub fn verdicts(call: &Call, verdict: impl Fn(&Subject) -> ActionVerdict) -> Returned {
    let Question::Action(_, subjects) = &call.question else { panic!("{:?} is no action", call.question) };
    let replies = subjects.iter().map(|subject| ActionReply { verdict: verdict(subject), state: None });
    returned(Ok(Answer::Action(replies.collect())))
}

impl Hub {
    /// Adds the Plugin `partner`, with no grants, which is called at these points.
    pub fn partner(mut self, points: &[Point], answer: impl Fn(&Call) -> Returned + Send + Sync + 'static) -> Hub {
        let source = Source { file: Some("partner.wasm".into()), ..Source::default() };
        let plugin = json!({ "metadata": { "name": "partner" }, "spec": { "source": source } });
        let component = Component {
            digest: format!("sha256:{:064}", 0).into(),
            resolved: String::new(),
            name: "partner".into(),
            version: "1.0.0".into(),
            settings_schema: None,
            wants: Grants::default(),
            points: points.to_vec(),
            batch_size: 100,
        };
        self.plugins = self.plugins.with_script(source, component, move |call, _| answer(call));
        self.with(Kind::Plugin, plugin)
    }
}
