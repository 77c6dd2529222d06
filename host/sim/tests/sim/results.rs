//! A result and a reason for every selected cluster.

use tranche_core::{
    hook::{ActionVerdict, GateVerdict, Point},
    rollout::sites,
};

use crate::support::*;

#[test]
fn every_selected_cluster_has_a_result_and_status_clusters_stays_talms() {
    let bound = ["done", "slow", "broken", "barred", "gone", "held", "late", "fine"];
    let hub = hub(&[&bound[..], &["free"]].concat(), &["p"]).bind("p", only(&bound)).compliant("fine").stuck("slow");
    let hub = hub.partner(&[Point::ClusterGate, Point::ClusterApplied], |call| match call.question.point() {
        Point::ClusterGate => rulings(call, |subject| match who(subject) {
            "barred" => GateVerdict::Refuse("not tonight".into()),
            "held" => GateVerdict::Wait("its window is shut".into(), None),
            _ => ALLOW,
        }),
        _ => verdicts(call, |subject| match who(subject) {
            "broken" => ActionVerdict::Failed("no signal".into()),
            _ => ActionVerdict::Done,
        }),
    });
    let hub = hub.cgu([strategy(6, 20), using("partner"), json!({ "batchTimeoutAction": "Abort" })]);
    let run = hub.at("0:30", Edit::Delete(Kind::ManagedCluster, Key::global("gone"))).play();
    assert_eq!(
        run.sites(),
        [
            "done Complete",
            "slow TimedOut: it had not got past p at its deadline",
            "broken Failed: plugin partner failed at cluster-applied: no signal",
            "barred Refused: Plugin partner refused at cluster-gate: not tonight",
            "gone Removed: its ManagedCluster is gone",
            "held NeverStarted: its batch ran out of time. Plugin partner is waiting: its window is shut (at cluster-gate)",
            "late NeverStarted: the rollout ended first: Policy remediation took too long on some clusters",
            "fine AlreadyCompliant: it complied with every policy before the start",
            "free NotBound: no listed policy is bound to it",
        ]
    );
    assert_eq!(run.json(UP)["tranche"]["counts"]["NeverStarted"], 2);
    assert!(run.results().iter().all(|result| !result.starts_with("late")));
}

#[test]
fn each_cluster_keeps_when_it_started_and_ended_across_a_restart() {
    let hub = hub(&["a", "b"], &["p"]).takes("b", "5:00").cgu([sliding(1, 10)]);
    let run = hub.at("2:00", Edit::Restart(time("0:10"))).play_until("3:00");
    let times = |run: &Run| {
        let sites = sites(&run.world.cgus()[&cgu_key(UP)]).into_iter();
        sites.map(|site| [site.started_at, site.ended_at, site.deadline]).collect::<Vec<_>>()
    };
    let at = |text| Some(moment(text));
    assert_eq!(times(&run), [[at("0:00"), at("1:00"), None], [at("1:00"), None, at("11:00")]]);
    assert_eq!(times(&run.play_on())[1], [at("1:00"), at("6:00"), None]);
}
