//! Sites have versions, and report them.

use chrono::TimeDelta;
use tranche_sim::world::World;

use crate::{ibgu::ibgu, preparation::cluster_version, support::*};

fn release(version: &str) -> Value {
    cluster_version(json!({ "desiredUpdate": { "version": version } }))
}

fn at(version: &str) -> Value {
    json!({ "openshiftVersion": version })
}

/// `a` is at the release that the policy `old` asks for. `new` asks for the next.
fn fleet() -> Hub {
    let hub = hub(&["a"], &["old", "new"]).amend("old", release("4.17.20")).amend("new", release("4.18.9"));
    hub.label("a", at("4.17.20"))
}

fn upgrade() -> [Value; 1] {
    [json!({ "managedPolicies": ["new"] })]
}

/// What `a` has, claims and is labelled with.
fn versions(world: &World) -> [String; 3] {
    let cluster = world.get(Kind::ManagedCluster, &Key::global("a")).unwrap();
    let [claim, label] =
        [&cluster["status"]["clusterClaims"][0]["value"], &cluster["metadata"]["labels"]["openshiftVersion"]]
            .map(|it| it.as_str().unwrap_or("none").to_owned());
    [world.version("a").map_or("none".into(), ToString::to_string), claim, label]
}

fn changes(run: &Run) -> Vec<String> {
    run.lines(|what| if let TraceEvent::Version { from, to, .. } = what { Some(format!("{from} {to}")) } else { None })
}

#[test]
fn a_site_meets_the_policy_of_the_release_that_it_has_and_reports_a_new_one_a_little_later() {
    let verdicts = |world: &World| ["old", "new"].map(|it| world.compliance(&policy_key(it), "a").unwrap());
    let run = fleet().cgu(upgrade()).play_until("0:59");
    assert_eq!((verdicts(&run.world), &versions(&run.world)[0][..]), ([true, false], "4.17.20"));
    let run = run.play_to("1:29");
    assert_eq!(verdicts(&run.world), [false, true]);
    assert_eq!(versions(&run.world), ["4.18.9", "none", "4.17.20"]);
    let run = run.play_to("1:30");
    assert_eq!(versions(&run.world), ["4.18.9"; 3]);
    assert_eq!(changes(&run), ["1:00 4.17.20 4.18.9"]);
    assert!(!run.world.trace().iter().any(|it| matches!(it.what, TraceEvent::Metadata { .. })));
}

#[test]
fn a_site_reports_its_version_once_it_is_back_or_never() {
    let run = fleet().offline("a", "0:30", "9:00").cgu(upgrade()).play_until("8:59");
    assert_eq!(versions(&run.world), ["4.18.9", "none", "4.17.20"]);
    assert_eq!(versions(&run.play_on().world), ["4.18.9"; 3]);
    let mute = fleet().site("a", |site| site.reports_version_after = TimeDelta::MAX).cgu(upgrade()).play();
    assert_eq!(versions(&mute.world), ["4.18.9", "none", "4.17.20"]);
}

#[test]
fn a_site_that_began_with_no_version_gets_none() {
    let run = hub(&["a"], &["new"]).amend("new", release("4.18.9")).cgu([]).play();
    assert_eq!(run.results(), ["a complete"]);
    assert_eq!(versions(&run.world), ["none"; 3]);
}

#[test]
fn a_site_that_someone_else_upgrades_meets_that_releases_policy() {
    let run = fleet().at("5:00", Edit::Install("a".into(), "4.18.9".parse().unwrap())).play();
    assert_eq!(["old", "new"].map(|it| run.world.holds(&policy_key(it), "a")), [false, true]);
    assert_eq!(versions(&run.world), ["4.18.9"; 3]);
}

#[test]
fn a_work_installs_its_release_and_an_image_based_upgrade_does_at_the_stage_upgrade() {
    let manifest = json!({ "kind": "ClusterVersion", "spec": { "desiredUpdate": { "version": "4.18.9" } } });
    let workload = json!({ "spec": { "manifestWorkTemplate": { "workload": { "manifests": [manifest] } } } });
    let run = works_hub(&["a"], &["w"]).label("a", at("4.17.20")).amend("w", workload).cgu([]).play();
    assert_eq!(changes(&run), ["1:00 4.17.20 4.18.9"]);

    let seed = || json!({ "spec": { "ibuSpec": { "seedImageRef": { "version": "4.18.9" } } } });
    let (kind, plan) = (Kind::ImageBasedGroupUpgrade, |name, plan| merged(ibgu(name, plan), seed()));
    let hub = hub(&["a", "b"], &[]).label("a", at("4.17.20"));
    assert_eq!(changes(&hub.clone().with(kind, plan(UP, "Prep")).play()), NOTHING);
    let hub = hub.with(kind, plan(UP, "Prep+Upgrade")).at("30:00", Edit::Create(kind, plan("back", "Rollback")));
    let run = hub.play_until("29:00");
    assert_eq!(versions(&run.world), ["4.18.9"; 3]);
    assert_eq!(versions(&run.play_on().world), ["4.17.20"; 3]);
}

#[test]
fn a_site_that_fails_at_first_completes_on_a_later_try() {
    for hub in [hub(&["a"], &["p"]), works_hub(&["a"], &["w"])] {
        let hub = hub.site("a", |site| (site.fails_at_first, site.failed_tries) = (Policies::All, 2));
        let retry = |number: i64| edit_spec(UP, json!({ "retry": number }));
        let run = hub.cgu([strategy(1, 10)]).at("20:00", retry(1)).at("40:00", retry(2)).play_until("39:00");
        assert!(run.results()[0].starts_with("a timedout"), "{:?}", run.results());
        assert_eq!(run.play_on().results(), ["a complete"]);
    }
}
