//! Each limit stops the plugin that passes it.

use std::fs;

use tracing::instrument::WithSubscriber;
use tranche_core::hook::{Answer, Call, Failure, Point, Question};

use crate::support::*;

async fn starting(behaviour: &str) -> Call {
    misbehaving(action(Point::ClusterStart, "a"), behaviour, "").await
}

async fn failure(call: Call) -> Failure {
    let returned = run(call).await;
    assert_eq!(returned.effects, []);
    returned.answer.unwrap_err()
}

async fn with_short_limit(behaviour: &str) -> Call {
    let mut call = starting(behaviour).await;
    call.limits.time_millis = 50;
    call
}

#[tokio::test]
async fn a_loop_is_stopped_at_the_time_limit() {
    assert_eq!(failure(with_short_limit("spin").await).await, Failure::Time(50));
}

#[tokio::test]
async fn a_sleep_in_the_host_counts_against_the_time_limit() {
    assert_eq!(failure(with_short_limit("sleep").await).await, Failure::Time(50));
}

#[tokio::test(flavor = "current_thread")]
async fn a_spinning_plugin_lets_another_finish_on_the_same_thread() {
    let (spinning, healthy) = (starting("spin").await, starting("behave").await);
    tokio::select! {
        biased;
        returned = run(spinning) => panic!("the spinning call kept the thread: {returned:?}"),
        returned = run(healthy) => assert!(matches!(returned.answer, Ok(Answer::Action(_)))),
    }
}

#[tokio::test]
async fn growth_is_stopped_at_the_memory_limit() {
    assert_eq!(failure(starting("grow").await).await, Failure::Memory(64));
}

#[tokio::test]
async fn the_memory_that_a_plugin_starts_with_counts() {
    let mut call = starting("behave").await;
    call.limits.memory_mib = 1;
    assert_eq!(failure(call).await, Failure::Memory(1));
}

#[tokio::test]
async fn recursion_is_stopped_before_it_harms_the_host() {
    assert_eq!(failure(starting("recurse").await).await, Failure::Crashed("its stack overflowed".into()));
}

#[tokio::test]
async fn results_effects_and_reads_are_stopped_at_the_output_limit() {
    for behaviour in ["huge-result", "flood-effects", "flood-reads"] {
        let mut call = starting(behaviour).await;
        call.grants.fleet = true;
        assert_eq!(failure(call).await, Failure::Output(4096), "{behaviour}");
    }
}

#[tokio::test]
async fn the_answer_and_the_effects_share_the_output_limit() {
    let clusters = names("a b c").into_iter().map(|name| name.repeat(200).into()).collect::<Vec<_>>();
    for (behaviour, expected) in [("behave", None), ("label", Some(Failure::Output(1)))] {
        let mut call = misbehaving(Question::Select(clusters.clone()), behaviour, "").await;
        call.limits.output_kib = 1;
        assert_eq!(run(call).await.answer.err(), expected);
    }
}

#[tokio::test]
async fn host_calls_are_counted() {
    assert_eq!(failure(starting("flood-calls").await).await, Failure::HostCalls(100_000));
}

#[tokio::test]
async fn wasi_does_not_allocate_a_huge_buffer() {
    let shown = failure(starting("huge-random").await).await.to_string();
    assert!(shown.starts_with("crashed: ") && shown.contains("65536"), "{shown}");
    let shown = failure(starting("huge-write").await).await.to_string();
    assert!(shown.starts_with("crashed: ") && shown.contains("cannot write more zeroes"), "{shown}");
}

#[tokio::test]
async fn wasi_has_no_files_environment_or_sockets() {
    assert_eq!(failure(starting("files").await).await, Failure::Error("0 folders, 0 variables".into()));
    assert_eq!(failure(starting("sockets").await).await, Failure::Error("TCP access-denied, UDP access-denied".into()));
}

#[tokio::test]
async fn the_measured_memory_is_what_the_limit_counts() {
    let mut call = starting("behave").await;
    let (_, usage) = SANDBOX.call_measured(call.clone(), world()).await;
    call.limits.memory_mib = usage.memory_bytes.div_ceil(1 << 20) as u32;
    assert_eq!(run(call.clone()).await.answer.err(), None);
    call.limits.memory_mib -= 1;
    assert!(matches!(failure(call).await, Failure::Memory(_)));
}

#[tokio::test]
async fn the_measured_time_covers_a_sleep() {
    let (_, usage) = SANDBOX.call_measured(with_short_limit("sleep").await, world()).await;
    assert!(usage.time.as_millis() >= 50, "{usage:?}");
}

#[tokio::test]
async fn a_flood_of_log_lines_is_dropped_with_a_warning() {
    let log = tempfile::NamedTempFile::new().unwrap();
    let subscriber = tracing_subscriber::fmt().with_ansi(false).with_writer(log.reopen().unwrap()).finish();
    let call = misbehaving(Question::Validate, "flood-logs", "hello").await;
    assert_eq!(run(call).with_subscriber(subscriber).await.answer, Ok(Answer::Validate(vec![])));

    let text = fs::read_to_string(log.path()).unwrap();
    let before_warning = text.lines().take_while(|line| !line.contains("dropping log lines"));
    assert_eq!(before_warning.filter(|line| line.ends_with("hello plugin=misbehave cgu=ran/night")).count(), 100);
    assert!(text.lines().count() < 1000);
}
