//! What the sandbox adds to a call, against bare wasmtime in the same run.

#![allow(clippy::unwrap_used, reason = "a benchmark fails by panicking")]

mod bare;
#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../../tests/sandbox/support.rs"]
mod support;
#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../../tests/sandbox/world.rs"]
mod world;

use std::time::{Duration, Instant};

use serde_json::json;
use tranche_api::cluster::Cluster;
use tranche_core::{
    fleet::Fleet,
    hook::{Answer, Call, GateVerdict, Point, Question},
};

use crate::support::*;

const PROGRESS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/components/progress.wasm");

#[tokio::main(flavor = "current_thread")]
async fn main() {
    println!(
        "profile: {}",
        if cfg!(debug_assertions) { "dev, where Tranche's code is not optimised" } else { "release" }
    );

    let small = call(&loaded(builtin("progress")).await, Question::Report, json!({}));
    compare("a small hook call", &small, bare::report(PROGRESS, &small), 2001, 2.0).await;

    let fleet = fleet();
    let everyone = Question::Select(fleet.all().map(|cluster| cluster.name.clone()).collect());
    let sift = Call { fleet: fleet.clone(), ..misbehaving(everyone, "sift", "zone-0").await };
    let bare = bare::select(MISBEHAVE, &sift);
    compare("350 of 3,500 clusters, reading every label", &sift, &bare, 51, 1.5).await;

    let spec = json!({ "clusterLabelSelectors": [{ "matchLabels": { "zone": "zone-0" } }] });
    let indexed = Call {
        fleet: fleet.clone(),
        ..call(&loaded(builtin("cluster-selector")).await, Question::Select(vec![]), spec)
    };
    compare("the same by cluster-selector, from the index", &indexed, &bare, 51, 1.5).await;

    one_rule(fleet).await;
}

/// Puts every cluster to one rule at `cluster-gate`, in the calls that a hub would make, and to the same plugin with none.
async fn one_rule(fleet: Fleet) {
    let (rule, all) = (loaded(builtin("rule")).await, fleet.all().map(|it| it.name.as_str()).collect::<Vec<_>>());
    let expression = "site.labels.zone != 'lab' && site.name.startsWith('site-') && now.getHours('Europe/Berlin') >= 0";
    let mut times = [vec![], vec![]];
    for rules in [0, 1].repeat(11) {
        let settings = json!({ "clusterGate": vec![json!({ "expression": expression }); rules] });
        let settings = serde_json::from_value(settings).unwrap();
        let base = Call { fleet: fleet.clone(), settings, ..call(&rule, Question::Report, json!({})) };
        let started = Instant::now();
        for batch in all.chunks(rule.batch_size) {
            let question = Question::Gate(Point::ClusterGate, subjects(&batch.join(" ")));
            let Ok(Answer::Gate(replies)) = run(Call { question, ..base.clone() }).await.answer else { panic!() };
            assert!(replies.iter().all(|reply| reply.verdict == GateVerdict::Allow(vec![])), "{replies:?}");
        }
        times[rules].push(started.elapsed());
    }
    let [none, one] = times.map(median);
    println!("one rule over 3,500 clusters: {one:.1?} (target 500ms), {:.2}x no rule", one.div_duration_f64(none));
}

/// 3,500 clusters of 20 labels, in ten zones.
fn fleet() -> Fleet {
    let site = |n: usize| -> Cluster {
        let mut site = cluster(&format!("site-{n:04}"), &format!("zone-{}", n % 10));
        site.labels.extend((1..20).map(|k| (format!("example.com/key-{k}").into(), format!("value-{}", n % k).into())));
        site
    };
    (0..3500).map(site).collect()
}

/// Takes turns, so that the machine's load falls on both alike, and prints the medians.
async fn compare(what: &str, call: &Call, bare: impl Fn() -> usize, rounds: usize, target: f64) {
    let (mut ours, mut theirs, world) = (vec![], vec![], world());
    for _ in 0..rounds {
        let call = call.clone();
        let started = Instant::now();
        let count = match SANDBOX.call(call, world.clone()).await.answer.unwrap() {
            Answer::Report(conditions) => conditions.len(),
            Answer::Select(Ok(selection)) => selection.clusters.len(),
            other => panic!("{other:?}"),
        };
        ours.push(started.elapsed());

        let started = Instant::now();
        let expected = bare();
        theirs.push(started.elapsed());
        assert!(count > 0 && count == expected, "the sandbox gave {count} and bare wasmtime {expected}");
    }
    let (ours, theirs) = (median(ours), median(theirs));
    let ratio = ours.div_duration_f64(theirs);
    println!("{what}: {ours:.1?} against {theirs:.1?} bare, {ratio:.2}x (target {target}x; medians of {rounds})");
}

fn median(mut times: Vec<Duration>) -> Duration {
    times.sort();
    times[times.len() / 2]
}
