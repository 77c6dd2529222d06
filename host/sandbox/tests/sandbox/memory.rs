//! All calls draw on one budget of memory.

use std::sync::LazyLock;

use tokio::sync::Mutex;
use tranche_core::hook::{Answer, Call, Failure, Point, Question};
use tranche_sandbox::{Options, Sandbox};

use crate::support::*;

/// One test at a time has its 16 MiB.
static SMALL: LazyLock<Mutex<Sandbox>> =
    LazyLock::new(|| Sandbox::with(Options { memory_mib: 16, ..Options::default() }).unwrap().into());

async fn calling(sandbox: &Sandbox, plugin: &str, behaviour: &str, memory_mib: u32) -> Call {
    sandbox.load(&file(MISBEHAVE), None, &*world()).await.unwrap();
    let mut call = misbehaving(action(Point::ClusterStart, "a"), behaviour, "").await;
    call.plugin = plugin.into();
    call.limits.memory_mib = memory_mib;
    call
}

#[tokio::test]
async fn a_limit_past_the_budget_fails_only_the_call_that_needs_it() {
    let sandbox = SMALL.lock().await;
    let answer = async |behaviour| sandbox.call(calling(&sandbox, "a", behaviour, 1024).await, world()).await.answer;
    assert!(matches!(answer("behave").await, Ok(Answer::Action(_))));
    let shown = answer("grow").await.unwrap_err().to_string();
    assert!(shown.contains("more than 8 MiB, which is half of the memory for all plugins"), "{shown}");
}

#[tokio::test]
async fn calls_that_together_pass_the_budget_each_get_their_whole_limit() {
    let sandbox = SMALL.lock().await;
    let mut calls = tokio::task::JoinSet::new();
    for plugin in ["a", "b", "c", "d"].repeat(4) {
        let (call, sandbox) = (calling(&sandbox, plugin, "grow", 6).await, sandbox.clone());
        calls.spawn(async move { sandbox.call(call, world()).await.answer });
    }
    assert_eq!(calls.join_all().await, vec![Err(Failure::Memory(6)); 16]);
}

#[tokio::test]
async fn a_call_waits_for_its_plugins_share_off_the_clock_while_another_plugin_runs() {
    let sandbox = SMALL.lock().await;
    let (sleeping, other) = (calling(&sandbox, "a", "sleep", 8).await, calling(&sandbox, "b", "behave", 8).await);
    let (mut waiting, mut timer) = (calling(&sandbox, "a", "behave", 8).await, other.clone());
    waiting.limits.time_millis = 2000;
    timer.settings = sleeping.settings.clone();
    timer.limits.time_millis = 2100;

    let mut waiting = Box::pin(sandbox.call(waiting, world()));
    let others =
        async { [sandbox.call(other, world()).await.answer.err(), sandbox.call(timer, world()).await.answer.err()] };
    tokio::select! {
        biased;
        returned = sandbox.call(sleeping, world()) => panic!("it woke: {returned:?}"),
        returned = &mut waiting => panic!("it did not wait: {returned:?}"),
        failures = others => assert_eq!(failures, [None, Some(Failure::Time(2100))]),
    }
    assert_eq!(waiting.await.answer.err(), None);
}

#[tokio::test]
async fn a_gate_that_has_waited_past_its_time_limit_allows_nothing() {
    let sandbox = SMALL.lock().await;
    let (mut sleeping, mut gate) =
        (calling(&sandbox, "a", "sleep", 8).await, calling(&sandbox, "a", "behave", 8).await);
    (sleeping.limits.time_millis, gate.limits.time_millis) = (2100, 2000);
    gate.question = Question::Gate(Point::ClusterGate, subjects("a"));
    let (_, waited) = tokio::join!(biased; sandbox.call(sleeping, world()), sandbox.call(gate, world()));
    assert_eq!(waited.answer, Err(Failure::Outdated(2000)));
}
