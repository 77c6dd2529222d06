//! `examples/silence-alarms`: a site is silenced while it is enforced, and no silence is left behind.

use std::sync::{Arc, Mutex};

use itertools::Itertools;
use tranche_core::outside::HttpReply;
use tranche_sim::{outside::Service, world::Fault};

use crate::{alertmanager::Alertmanager, support::*};

const EXAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/silence-alarms");

/// The sites `a` and `b`, one at a time, with the example's own Plugin.
fn silencing() -> Hub {
    let manifest = std::fs::read_to_string(format!("{EXAMPLE}/plugin.yaml")).unwrap();
    let spec = json!({ "source": { "file": format!("{EXAMPLE}/plugin.wasm") }, "limits": { "timeMillis": 60_000 } });
    let plugin = merged(serde_saphyr::from_str(&manifest).unwrap(), json!({ "spec": spec }));
    hub(&["a", "b"], &["p"]).with(Kind::Plugin, plugin).cgu([strategy(1, 20), using("silence-alarms")])
}

/// Plays, and tells each change of what is silenced: `1:00 [a b]`. While `is_down`, a request gets a 503.
fn play_with(mut hub: Hub, alertmanager: &Alertmanager, is_down: fn(i64) -> bool) -> (Run, Vec<String>) {
    let silences = Arc::<Mutex<Vec<String>>>::default();
    let (told, alertmanager) = (silences.clone(), alertmanager.clone());
    let service = Service::new(move |now, request| {
        if is_down(now.num_minutes()) {
            return Ok(HttpReply { status: 503, ..HttpReply::default() });
        }
        let before = alertmanager.silenced();
        let (status, body) = alertmanager.answer(&request.method, &request.path, &request.body);
        let after = alertmanager.silenced();
        told.lock().unwrap().extend((before != after).then(|| format!("{} [{}]", clock(now), after.join(" "))));
        Ok(HttpReply { status, headers: vec![], body: body.into() })
    });
    hub.setup.outside.services.insert("alertmanager".into(), service);
    let run = hub.play();
    (run, silences.lock().unwrap().clone())
}

/// Asserts what is silenced when, and that a crash at any write changes no more than the times.
#[track_caller]
fn assert_silenced(hub: Hub, expected: &[&str]) -> Run {
    let play = |hub| play_with(hub, &Alertmanager::default(), |_| false);
    let (run, silences) = play(hub.clone());
    assert_eq!(silences, expected);
    let without_times =
        |silences: &[String]| silences.iter().map(|line| line.split_once(' ').unwrap().1.to_owned()).collect_vec();
    for crash in (0..run.world.writes()).cartesian_product([Fault::CrashBeforeWrite, Fault::CrashAfterWrite]) {
        let mut hub = hub.clone();
        hub.setup.faults.at_write = Some(crash);
        let (crashed, told) = play(hub);
        assert!(crashed.world.trace().iter().any(|happening| happening.what == TraceEvent::Fault(crash.1)));
        assert_eq!(without_times(&told), without_times(&silences), "{crash:?}");
    }
    run
}

#[test]
fn a_success_leaves_no_silence_even_with_a_crash_at_any_write() {
    let run = assert_silenced(silencing(), &["0:00 [a]", "1:00 []", "1:00 [b]", "2:00 []"]);
    assert_eq!(run.ending(), format!("2:00 {COMPLETED}"));
}

#[test]
fn a_timeout_leaves_no_silence_even_with_a_crash_at_any_write() {
    let run = assert_silenced(silencing().stuck("a").stuck("b"), &["0:00 [a]", "10:00 []", "10:00 [b]", "20:00 []"]);
    assert_eq!(run.ending(), format!("20:00 {TIMED_OUT}"));
}

#[test]
fn a_deleted_site_leaves_no_silence_even_with_a_crash_at_any_write() {
    let hub = silencing().stuck("b").at("5:00", Edit::Delete(Kind::ManagedCluster, Key::global("b")));
    let run = assert_silenced(hub, &["0:00 [a]", "1:00 []", "1:00 [b]", "5:00 []"]);
    assert_eq!(run.results(), ["a complete", "b removed"]);
}

#[test]
fn a_deleted_rollout_leaves_no_silence_even_with_a_crash_at_any_write() {
    let hub = silencing().stuck("a").at("5:00", Edit::Delete(CGU, cgu_key(UP)));
    assert_eq!(assert_silenced(hub, &["0:00 [a]", "5:00 []"]).gone(), ["5:00 up"]);
}

#[test]
fn while_alertmanager_is_down_a_site_neither_starts_nor_closes() {
    let alertmanager = Alertmanager::default();
    let (run, silences) = play_with(silencing(), &alertmanager, |minute| matches!(minute, 0 | 1 | 3));
    assert_eq!(silences, ["2:00 [a]", "4:00 []", "4:00 [b]", "5:00 []"]);
    assert_eq!(run.enforced(), ["2:00 a p", "4:00 b p"]);
    assert_eq!(alertmanager.made(), 2);
}

#[test]
fn a_silence_of_another_rollouts_outlasts_this_one() {
    let other = [strategy(1, 30), using("silence-alarms"), json!({ "clusters": ["a"], "managedPolicies": ["q"] })];
    let hub = silencing().with(Kind::Policy, policy("q")).named_cgu("other", other);
    let hub = hub.site("a", |site| site.never = Policies::Named(["q".into()].into()));
    let (_, silences) = play_with(hub, &Alertmanager::default(), |_| false);
    assert_eq!(silences, ["0:00 [a]", "0:00 [a a]", "1:00 [a]", "1:00 [a b]", "2:00 [a]", "30:00 []"]);
}
