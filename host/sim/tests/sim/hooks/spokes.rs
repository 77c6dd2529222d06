//! Spoke objects, read through views that the host keeps.

use tranche_api::owned::Seen;
use tranche_core::hook::{Call, GateVerdict, Point, Point::*, Returned};
use tranche_sim::outside::{Since, SpokeRule};

use super::{having_read, kind};
use crate::support::*;

/// A gate that lets a site pass once its Node `n` says that it is ready.
fn health(name: &str, point: Point) -> Script {
    script(name, &[point]).granted(json!({ "spokeReads": [{ "kind": "Node" }] })).answers(ready)
}

fn ready(call: &Call) -> Returned {
    let mut reads = vec![];
    let rulings = rules(call, |subject| {
        let (seen, read) = call.spokes.read(&call.grants, who(subject), &kind("", "Node"), "", "n").unwrap();
        reads.extend(read);
        let words = match seen {
            Seen::Found(json) if json.contains(r#""ready":true"#) => return (ALLOW, None),
            Seen::Found(_) => "not ready".into(),
            other => format!("{other:?}"),
        };
        (GateVerdict::Wait(words, None), None)
    });
    having_read(reads, rulings)
}

fn node(since: Since, ready: bool) -> SpokeRule {
    let node = json!({ "apiVersion": "v1", "kind": "Node", "metadata": { "name": "n" }, "status": { "ready": ready } });
    SpokeRule { since, objects: [node].into(), ..SpokeRule::default() }
}

/// Sites that are ready three minutes after they were first enforced.
fn sites(names: &[&str]) -> Hub {
    let mut hub = hub(names, &["p"]);
    hub.setup.outside.spokes = vec![node(Since::Always, false), node(Since::Enforced(time("3:00")), true)];
    hub
}

/// The clusters that have a view, once for each view.
fn viewed(run: &Run) -> Vec<&str> {
    run.world.list(Kind::ManagedClusterView).map(|view| view["metadata"]["namespace"].as_str().unwrap()).collect()
}

#[test]
fn plugins_share_a_view_which_lasts_only_while_its_site_is_in_flight() {
    let hub = sites(&["a", "b"]).plugin(health("x", CompletionGate)).plugin(health("y", CompletionGate));
    let run = hub.cgu([using_all(&["x", "y"])]).play_until("2:00");
    assert_eq!(viewed(&run), ["a"]);
    run.assert_says(&["Plugin y is waiting: not ready (at completion-gate, for a)"]);
    let run = run.play_to("5:00");
    assert_eq!(viewed(&run), ["b"]);
    let run = run.play_on();
    assert_eq!(run.ending(), format!("6:00 {COMPLETED}"));
    assert_eq!(run.objects(), NOTHING);
}

#[test]
fn a_site_that_is_done_loses_its_view_while_the_rest_of_its_batch_goes_on() {
    let mut hub = sites(&["a", "b"]).plugin(health("x", FlightGate)).stuck("b").cgu([using("x"), strategy(2, 60)]);
    hub.setup.outside.spokes = vec![node(Since::Always, true)];
    let run = hub.play_until("0:30");
    assert_eq!(viewed(&run), ["a", "b"]);
    assert_eq!(viewed(&run.play_to("2:00")), ["b"]);
}

#[test]
fn a_restart_keeps_the_views_that_are_there() {
    let hub = sites(&["a"]).plugin(health("x", CompletionGate)).cgu([using("x")]);
    let run = hub.at("2:00", Edit::Restart(time("0:10"))).play_until("1:30");
    let uids = |run: &Run| {
        run.world.list(Kind::ManagedClusterView).map(|it| it["metadata"]["uid"].clone()).collect::<Vec<_>>()
    };
    let before = uids(&run);
    assert_eq!((before.len(), uids(&run.play_to("2:30"))), (1, before));
}

#[test]
fn no_view_outlasts_a_timeout_a_deletion_a_removed_site_or_a_revoked_grant() {
    let revoke = edit_plugin("x", json!({ "managementState": "Removed" }));
    let shorten = edit_spec(UP, strategy(1, 1));
    for edit in [shorten, Edit::Delete(CGU, cgu_key(UP)), Edit::Delete(Kind::ManagedCluster, Key::global("a")), revoke]
    {
        let run = sites(&["a"]).plugin(health("x", CompletionGate)).cgu([using("x")]).at("2:00", edit.clone());
        let run = run.play_until("1:30");
        assert_eq!(viewed(&run), ["a"]);
        assert_eq!(viewed(&run.play_to("2:00")), NOTHING, "{edit:?}");
    }
}

#[test]
fn a_view_shows_a_change_at_its_next_poll_and_nothing_while_its_site_is_offline() {
    let started = |offline: (&str, &str)| {
        let mut hub = sites(&["a"]).plugin(health("x", ClusterGate)).cgu([using("x")]);
        hub.setup.outside.spokes = vec![node(Since::Zero(time("2:10")), true)];
        let run = hub.site("a", |site| site.offline = vec![time(offline.0)..time(offline.1)]).play_until("1:00");
        (run.status().tranche.waiting.concat(), run.play_on().enforced().concat())
    };
    let waiting = |seen| format!("Plugin x is waiting: {seen} (at cluster-gate, for a)");
    assert_eq!(started(("60:00", "61:00")), (waiting("Absent"), "2:30 a p".into()));
    assert_eq!(started(("1:00", "7:05")), (waiting("Absent"), "7:30 a p".into()));
    assert_eq!(started(("0:00", "5:00")), (waiting("Pending"), "5:00 a p".into()));
}
