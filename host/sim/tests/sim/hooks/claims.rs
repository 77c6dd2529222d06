//! Places that gates hand out, over all the rollouts of a hub.

use tranche_core::hook::{ActionVerdict, Claim, GateVerdict, Point::*};
use tranche_sim::world::Fault;

use crate::support::*;

/// `up` rolls `a` and `b`, and `other` rolls `c`, all at once but for a claim with one place. Closing takes this long.
fn sharing_a_claim(closing: &'static str) -> Hub {
    let hub =
        hub(&["a", "b", "c"], &["p"]).partner(&[ClusterGate, ClusterClose], move |call| match call.question.point() {
            ClusterGate => {
                rulings(call, |_| GateVerdict::Allow(vec![Claim { key: "zone".into(), limit: 1, neighbours: None }]))
            }
            _ => acts(call, |subject| match subject.state {
                None if closing != "0:00" => {
                    (ActionVerdict::Again(call.now + time(closing), "".into()), Some("".into()))
                }
                _ => (ActionVerdict::Done, None),
            }),
        });
    let hub = hub.cgu([using("partner"), strategy(2, 10), json!({ "clusters": ["a", "b"] })]);
    let other = hub.manifest("other", [using("partner"), strategy(1, 2), json!({ "clusters": ["c"] })]);
    hub.at("0:10", Edit::Create(CGU, other))
}

#[test]
fn one_place_goes_to_one_cluster_at_a_time_over_two_rollouts() {
    let run = sharing_a_claim("0:00").takes("a", "3:00").play_until("2:00");
    let waiting = "Plugin partner is waiting: zone has no place free: its limit is 1 (at cluster-gate, for c)";
    assert_eq!(run.status_of("other").tranche.waiting, [waiting]);
    let run = run.play_on();
    assert_eq!(run.enforced(), ["0:00 a p", "3:00 b p", "4:00 c p"]);
    assert_eq!(run.ending_of("other"), format!("5:00 {COMPLETED}"));
}

#[test]
fn a_place_is_held_across_a_restart() {
    let run = sharing_a_claim("0:00").takes("a", "3:00").at("1:00", Edit::Restart(time("0:30"))).play();
    assert_eq!(run.enforced(), ["0:00 a p", "3:00 b p", "4:00 c p"]);
}

#[test]
fn a_place_is_held_until_its_cluster_has_closed() {
    assert_eq!(sharing_a_claim("0:20").play().enforced(), ["0:00 a p", "1:20 b p", "2:40 c p"]);
}

#[test]
fn a_timeout_a_deleted_rollout_and_a_removed_site_each_give_their_place_up() {
    let stuck = || sharing_a_claim("0:20").stuck("a").amend(UP, json!({ "spec": { "clusters": ["a"] } }));
    assert_eq!(stuck().play().enforced(), ["0:00 a p", "10:20 c p"]);
    assert_eq!(stuck().at("4:00", Edit::Delete(CGU, cgu_key(UP))).play().enforced(), ["0:00 a p", "4:20 c p"]);
    let removal = Edit::Delete(Kind::ManagedCluster, Key::global("a"));
    assert_eq!(stuck().at("4:00", removal).play().enforced(), ["0:00 a p", "4:00 c p"]);
}

#[test]
fn two_plugins_do_not_share_a_key() {
    let gate = |name| {
        let claim = || vec![Claim { key: "zone".into(), limit: 1, neighbours: None }];
        script(name, &[ClusterGate]).answers(move |call| rulings(call, |_| GateVerdict::Allow(claim())))
    };
    let hub = hub(&["a", "b"], &["p"]).plugin(gate("x")).plugin(gate("y"));
    let hub = hub.cgu([using("x"), json!({ "clusters": ["a"] })]);
    let run = hub.named_cgu("other", [using("y"), json!({ "clusters": ["b"] })]).play();
    assert_eq!([run.spans(), run.spans_of("other")], [["a 0:00-1:00"], ["b 0:00-1:00"]]);
}

#[test]
fn the_stored_statuses_never_show_more_holders_than_places_whichever_write_fails() {
    let writes = sharing_a_claim("0:00").play().world.writes();
    for (write, fault) in (0..writes).flat_map(|write| [(write, Fault::ServerError), (write, Fault::LostReply)]) {
        let mut hub = sharing_a_claim("0:00").amend(UP, json!({ "spec": { "clusters": ["a"] } }));
        hub.setup.faults.at_write = Some((write, fault));
        let mut world = hub.world();
        while !matches!(world.step(LIMIT).unwrap(), tranche_sim::world::Step::Stopped(_)) {
            let holders = world.cgus().values().flat_map(|cgu| &cgu.status.tranche.actions);
            let holders = holders.filter(|group| !group.claims.is_empty()).flat_map(|group| &group.clusters);
            assert!(holders.count() <= 1, "at {} with {fault:?} at write {write}", clock(world.now()));
        }
    }
}
