//! Random input for what the built-in plugins parse, and random text in plugins' answers.

mod runner;
mod selectors;
mod windows;

use std::sync::LazyLock;

use proptest::{prelude::*, sample::select};
use serde_json::Value;
use tokio::runtime::{Builder, Runtime};
use tranche_core::hook::{ActionVerdict, Answer, Call, Failure, GateVerdict, Point, Question};

use crate::support::*;

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Builder::new_current_thread().enable_all().build().unwrap());

fn answer(call: Call) -> Result<Answer, Failure> {
    RUNTIME.block_on(run(call)).answer
}

/// A call of a built-in plugin, with no settings and no spec.
fn blank(name: &str, question: Question) -> Call {
    let mut spec = builtin(name);
    spec.overridable = vec!["windows".into()];
    call(&RUNTIME.block_on(loaded(spec)), question, Value::Object(Default::default()))
}

#[test]
fn whatever_text_a_plugin_gives_becomes_one_bounded_line_that_keeps_its_words() {
    let askings = [
        (Question::Validate, "refuse"),
        (Question::Select(names("a")), "refuse"),
        (Question::Gate(Point::ClusterGate, subjects("a")), "wait"),
        (action(Point::ClusterStart, "a"), "refuse"),
        (Question::Report, "error"),
    ];
    let calls = askings.map(|(question, behaviour)| RUNTIME.block_on(misbehaving(question, behaviour, "")));
    let text = ("[\\x00-\\x7f\u{85}\u{9b}é€😀]{0,12}", select(vec![1, 1, 400])).prop_map(|(text, n)| text.repeat(n));
    runner::check(60, (0..calls.len(), text), &["whole", "cut"], |(index, text)| {
        let mut call = calls[index].clone();
        call.settings["text"] = text.as_str().into();
        let shown = match answer(call) {
            Ok(Answer::Validate(mut problems)) => problems.remove(0).message,
            Ok(Answer::Select(Ok(mut selection))) => selection.dropped.remove(0).1,
            Ok(Answer::Gate(ref replies)) if let GateVerdict::Wait(why, _) = &replies[0].verdict => why.clone(),
            Ok(Answer::Action(ref replies)) if let ActionVerdict::Failed(why) = &replies[0].verdict => why.clone(),
            Err(Failure::Error(why)) => why,
            other => panic!("{other:?}"),
        };
        let is_cut = text.len() > 2048;
        let kept = if is_cut { shown.strip_suffix("...").unwrap() } else { &shown };
        assert!(kept.len() <= 2048 && (is_cut || kept.chars().count() == text.chars().count()));
        assert!(kept.chars().zip(text.chars()).all(|(is, was)| is == if was.is_control() { ' ' } else { was }));
        if is_cut { "cut" } else { "whole" }
    });
}
