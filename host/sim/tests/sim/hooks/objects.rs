//! The objects that actions ask for.

use tranche_api::{cgu::ObjectId, labels, plugin::GroupKind};
use tranche_core::hook::{Call, Point, Point::*, Returned, Subject, WantedObject};
use tranche_sim::outside::{ObjectChange, SpokeRule};

use super::kind;
use crate::support::*;

fn jobs() -> GroupKind {
    kind("batch", "Job")
}

fn job(name: &str) -> Value {
    json!({ "apiVersion": "batch/v1", "kind": "Job", "metadata": { "namespace": "ops", "name": name } })
}

/// Asks for a Job named after each subject. `place` is the grant.
fn maker(point: Point, place: &'static str, keep: bool) -> Script {
    let ask = move |call: &Call, subject: &Subject| {
        let (cluster, plugin) = (subject.cluster.clone().unwrap_or_default(), call.plugin.clone());
        let id = ObjectId { cluster, plugin, on_spoke: place == "spokeObjects", ..ObjectId::default() };
        WantedObject::parse(id, &job(subject.cluster.as_deref().unwrap_or("all")).to_string(), keep).unwrap()
    };
    script("x", &[point])
        .granted(json!({ place: [{ "group": "batch", "kind": "Job", "namespaces": ["ops"] }] }))
        .answers(move |call| Returned {
            objects: subjects(call).iter().map(|it| ask(call, it)).collect(),
            ..agree(call)
        })
}

fn rolling(maker: Script) -> Hub {
    hub(&["a", "b"], &["p"]).plugin(maker).cgu([using("x"), strategy(1, 20)])
}

fn on_hub() -> Hub {
    rolling(maker(ClusterStart, "hubObjects", false))
}

/// Each write: `0:00 +a`, `1:00 -a`.
fn writes(run: &Run) -> Vec<String> {
    run.lines(|what| {
        let TraceEvent::PluginObject { key, is_applied, .. } = what else { return None };
        let name = if key.namespace == "ops" { &key.name } else { &key.namespace };
        Some(format!("{}{name}", if *is_applied { '+' } else { '-' }))
    })
}

fn left(run: &Run) -> Vec<&'static str> {
    let exists = |name: &&str| run.world.get_other(&jobs(), &Key::new("ops", *name)).is_some();
    ["a", "b", "all"].into_iter().filter(exists).collect()
}

#[test]
fn an_object_is_there_before_its_cluster_is_enforced_and_goes_when_that_has_closed() {
    let run = on_hub().stuck("b").play();
    assert_eq!(writes(&run), ["0:00 +a", "1:00 -a", "1:00 +b", "20:00 -b"]);
    let is_first = |it: &&TraceEvent| matches!(it, TraceEvent::PluginObject { .. } | TraceEvent::Enforced { .. });
    let first = run.world.trace().iter().map(|it| &it.what).find(is_first);
    assert!(matches!(first, Some(TraceEvent::PluginObject { .. })), "{first:?}");
    assert_eq!(run.status().tranche.objects, []);
}

#[test]
fn the_rollouts_own_object_lasts_until_its_end() {
    assert_eq!(writes(&rolling(maker(RolloutStart, "hubObjects", false)).play()), ["0:00 +all", "2:00 -all"]);
}

#[test]
fn no_crash_leaves_an_object_behind_however_the_rollout_ends() {
    let endings = [None, Some(Edit::Delete(CGU, cgu_key(UP))), Some(steer(UP, Say::Cancel))];
    for (ending, place) in itertools::iproduct!(endings, ["hubObjects", "spokeObjects"]) {
        let hub = ending.into_iter().fold(rolling(maker(ClusterStart, place, false)), |hub, it| hub.at("1:50", it));
        for crash in crashes(hub.clone().play().world.writes()) {
            let mut hub = hub.clone();
            hub.setup.faults.at_write = Some(crash);
            let run = hub.play();
            assert!(has_struck(&run.world, crash.1) && !writes(&run).is_empty(), "{crash:?}");
            assert_eq!((left(&run), run.objects()), (vec![], vec![]), "{crash:?}");
        }
    }
}

#[test]
fn an_object_that_is_to_be_kept_stays_and_a_retry_finds_it_its_own() {
    let hub = rolling(maker(ClusterStart, "hubObjects", true)).stuck("b");
    let run = hub.at("30:00", steer(UP, Say::Retry { relapsed: false })).play();
    assert_eq!(
        (writes(&run), left(&run)),
        (["0:00 +a", "1:00 +b", "30:00 +b"].map(String::from).into(), vec!["a", "b"])
    );
    assert_eq!(run.spans(), ["a 0:00-1:00", "b 1:00-20:00 30:00-50:00"]);
}

#[test]
fn someone_elses_object_is_neither_changed_nor_removed_and_its_cluster_waits() {
    let mut hub = on_hub();
    hub.setup.outside.objects.push(job("a"));
    let run = hub.play_until("5:00");
    run.assert_says(&["Plugin x asked for Job.batch ops/a, but one of that name exists, and was not made for"]);
    let run = run.play_on();
    assert_eq!((writes(&run), left(&run)), (vec!["10:00 +b".into(), "11:00 -b".into()], vec!["a"]));
    assert_eq!(run.enforced(), ["10:00 b p"]);
}

#[test]
fn an_object_that_someone_has_taken_over_is_not_removed() {
    let disown = ObjectChange::Merge(json!({ "metadata": { "labels": { labels::PLUGIN_OWNER: null } } }));
    assert_eq!(left(&on_hub().at("0:30", Edit::Other(jobs(), Key::new("ops", "a"), disown)).play()), ["a"]);
}

#[test]
fn an_object_outside_the_grant_is_not_made_and_the_grant_is_named() {
    for (grant, words) in [
        (json!({ "group": "batch", "kind": "Job", "namespaces": ["other"] }), "namespace \"ops\""),
        (json!({ "kind": "ConfigMap", "namespaces": ["*"] }), "Job.batch"),
    ] {
        let maker = maker(ClusterStart, "hubObjects", false).granted(json!({ "hubObjects": [grant] }));
        let run = rolling(maker).play_until("5:00");
        run.assert_says(&["Plugin x was denied", "spec.grants.hubObjects", words]);
        assert_eq!([writes(&run), run.enforced()], [NOTHING; 2]);
    }
}

#[test]
fn a_plugin_in_monitor_mode_makes_no_object() {
    let run = rolling(maker(ClusterStart, "hubObjects", false).spec(json!({ "monitor": true }))).play();
    assert_eq!(writes(&run), NOTHING);
    assert_holds(&run.notes(), &["PluginMonitored", "Job.batch ops/a"]);
}

#[test]
fn an_object_on_a_spoke_goes_in_a_manifest_work_unless_the_spoke_has_one_of_that_name() {
    let mut hub = rolling(maker(ClusterStart, "spokeObjects", false));
    let run = hub.clone().play_until("0:50");
    assert_eq!(run.enforced(), ["0:30 a p"]);
    let work = run.world.list(Kind::ManifestWork).next().unwrap();
    assert_eq!(work["metadata"]["namespace"], "a");
    assert_eq!(work["spec"]["workload"]["manifests"][0]["metadata"]["name"], "a");
    let run = run.play_on();
    assert_holds(&[run.ending()], &[COMPLETED]);
    assert_eq!(run.objects(), NOTHING);

    hub.setup.outside.spokes = vec![SpokeRule { objects: [job("a")].into(), ..SpokeRule::default() }];
    let run = hub.play_until("5:00");
    run.assert_says(&["Plugin x asked for Job.batch ops/a on a, but one of that name exists"]);
    assert_eq!(writes(&run), NOTHING);
}

#[test]
fn a_retry_does_not_start_a_site_on_the_last_attempts_ansible_job() {
    let example = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/ansible-job");
    let manifest = serde_saphyr::from_str(&std::fs::read_to_string(format!("{example}/plugin.yaml")).unwrap()).unwrap();
    let spec = json!({ "source": { "file": format!("{example}/plugin.wasm") }, "limits": { "timeMillis": 60_000 } });
    let hub = hub(&["a"], &["p"]).stuck("a").with(Kind::Plugin, merged(manifest, json!({ "spec": spec })));
    let lingers =
        json!({ "metadata": { "finalizers": ["f"] }, "status": { "ansibleJobResult": { "status": "successful" } } });
    let succeed = Edit::Other(
        kind("tower.ansible.com", "AnsibleJob"),
        Key::new("automation", "a-up"),
        ObjectChange::Merge(lingers),
    );
    let hub = hub.cgu([using("ansible-job"), strategy(1, 20)]).at("1:00", succeed);
    let run = hub.at("30:00", steer(UP, Say::Retry { relapsed: false })).play_until("45:00");
    assert_eq!(run.enforced(), ["1:00 a p"]);
    run.assert_says(&["an earlier one of that name is still being deleted"]);
}

#[test]
fn a_rollout_can_be_deleted_though_the_api_server_cannot_delete_its_object() {
    let hub = rolling(maker(ClusterStart, "spokeObjects", false)).at("0:50", Edit::Delete(CGU, cgu_key(UP)));
    let mut run = hub.play_until("0:45");
    run.world.fail_writes(Kind::ManifestWork, 500, LIMIT);
    let run = run.play_to("5:00");
    assert_eq!(run.gone(), NOTHING);
    let run = run.play_to("15:00");
    assert_holds(&run.gone(), &["up"]);
    assert_holds(&run.notes(), &["Job.batch ops/a on a of plugin x may be left"]);
}
