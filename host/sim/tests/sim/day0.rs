//! The rollout that each new cluster gets.

mod unselected;

use itertools::Itertools;
use tranche_sim::{
    outside::ObjectChange,
    world::{Fault, Faults},
};

use crate::support::*;

const DONE: [&str; 3] = ["0:32 a +ztp-running", "1:32 a +ztp-done", "1:32 a -ztp-running"];

pub fn wave(wave: impl Into<Value>) -> Value {
    json!({ "metadata": { "annotations": { "ran.openshift.io/ztp-deploy-wave": wave.into() } } })
}

fn key(cluster: &str) -> Key {
    Key::new("ztp-install", cluster)
}

/// The cluster `a`, which is new at zero, and the policy `p` in wave 1.
fn new_site() -> Hub {
    hub(&["a"], &["p"]).amend("p", wave("1"))
}

fn made(run: &Run) -> Vec<String> {
    run.lines(|what| if let TraceEvent::Made { key, .. } = what { Some(key.to_string()) } else { None })
}

fn policies(run: &Run) -> &Value {
    &run.world.get(CGU, &key("a")).unwrap()["spec"]["managedPolicies"]
}

#[test]
fn a_new_cluster_gets_its_policies_by_wave_and_then_by_name() {
    let enforced = json!({ "spec": { "remediationAction": "Enforce" } });
    let hub = hub(&["a"], &["late", "z", "y", "first", "no-wave", "enforced"]).amend("enforced", enforced);
    let waves = [("late", "100"), ("z", "9"), ("y", "9"), ("first", "-1"), ("enforced", "x")];
    let run = waves.iter().fold(hub, |hub, (name, number)| hub.amend(name, wave(*number))).play();
    assert_eq!(run.enforced(), ["0:32 a first", "1:32 a y", "2:32 a z", "3:32 a late"]);
    assert_eq!(run.actions(), ["0:32 a +ztp-running", "4:32 a +ztp-done", "4:32 a -ztp-running"]);
}

#[test]
fn a_cluster_without_a_wave_gets_nothing_until_it_has_one() {
    let run = hub(&["a"], &["p"]).at("9:50", Edit::Patch(Kind::Policy, policy_key("p"), wave("1"))).play_until("9:49");
    assert_eq!(run.world.writes(), 0);
    assert_eq!(made(&run.play_on()), ["10:21 ztp-install/a"]);
}

#[test]
fn a_cluster_that_is_done_or_not_available_gets_nothing_and_neither_does_any_with_day_0_off() {
    assert_eq!(new_site().label("a", json!({ "ztp-done": "" })).play().world.writes(), 0);
    let installing = new_site().site("a", |site| site.offline = vec![time("0:00")..time("45:00")]);
    assert_eq!(made(&installing.play()), ["45:30 ztp-install/a"]);
    let mut off = new_site();
    off.setup.day0 = None;
    assert_eq!(off.play().world.writes(), 0);
}

#[test]
fn a_policy_that_is_bound_late_is_not_lost_and_endless_change_does_not_hold_a_cluster_for_ever() {
    let run = new_site().at("0:25", Edit::Create(Kind::Policy, merged(policy("q"), wave("0")))).play();
    assert_eq!((made(&run), policies(&run)), (vec!["0:57 ztp-install/a".into()], &json!(["q", "p"])));

    let relabels = (0..20).map(|n| (format!("{}:{}", n / 3, n % 3 * 20 + 10), json!({ "n": n.to_string() })));
    let restless = relabels.fold(new_site(), |hub, (at, labels)| hub.at(&at, relabel("a", labels)));
    assert_eq!(made(&restless.play()), ["5:02 ztp-install/a"]);
}

#[test]
fn a_rollout_is_not_made_before_every_root_policy_lists_the_cluster() {
    // On a fleet of this size, the roots' statuses are written every five seconds.
    let names = (0..201).map(|n| format!("old-{n}")).collect_vec();
    let old = |name: &String| merged(cluster(name), json!({ "metadata": { "labels": { "ztp-done": "" } } }));
    let mut hub = names.iter().fold(new_site(), |hub, name| hub.with(Kind::ManagedCluster, old(name)));
    hub.setup.day0.as_mut().unwrap().settle = time("0:00");
    assert_eq!(made(&hub.play()), ["0:05 ztp-install/a"]);
}

#[test]
fn a_wave_that_is_no_integer_is_named_once_and_day_0_goes_on_when_it_is_mended() {
    let hub = new_site().with(Kind::Policy, merged(policy("q"), wave("1.5")));
    let run = hub.at("10:00", Edit::Patch(Kind::Policy, policy_key("q"), wave("2"))).play();
    let [notice] = &run.notices()[..] else { panic!("{:?}", run.notices()) };
    assert_holds(std::slice::from_ref(notice), &["Warning ZtpWaiting", r#""1.5" on policy policies/q"#]);
    assert_eq!((made(&run), policies(&run)), (vec!["10:31 ztp-install/a".into()], &json!(["p", "q"])));
}

#[test]
fn a_rollout_is_made_again_whether_it_or_the_label_goes_first() {
    let (delete, unlabel) = (Edit::Delete(CGU, key("a")), relabel("a", json!({ "ztp-done": null })));
    for (first, second, again, done) in [(&delete, &unlabel, "20:30", "20:33"), (&unlabel, &delete, "20:00", "20:03")] {
        let run = new_site().at("10:00", first.clone()).at("20:00", second.clone()).play();
        assert_eq!(made(&run), ["0:32 ztp-install/a".into(), format!("{again} ztp-install/a")]);
        assert_eq!(run.actions().last(), Some(&format!("{done} a +ztp-done")));
    }
}

#[test]
fn a_rollout_goes_with_its_cluster() {
    let run = new_site().at("10:00", Edit::Delete(Kind::ManagedCluster, Key::global("a"))).play();
    assert_eq!((made(&run).len(), run.world.list(CGU).count()), (1, 0));
}

#[test]
fn a_crash_at_any_write_or_a_faulty_hub_makes_one_rollout_that_ends_well() {
    let undisturbed = new_site().play();
    assert_eq!(undisturbed.actions(), DONE);
    let crashes = (0..undisturbed.world.writes()).cartesian_product([Fault::CrashBeforeWrite, Fault::CrashAfterWrite]);
    let crashes = crashes.map(|at_write| Faults { at_write: Some(at_write), ..Faults::default() });
    let chances = Fault::ALL.map(|fault| (fault, 0.1)).into();
    let random = Faults { chances, delay: time("0:05"), until: time("10:00"), at_write: None };
    let timeless =
        |run: &Run| run.actions().iter().map(|line| line.split_once(' ').unwrap().1.to_owned()).collect_vec();
    for (faults, seed) in crashes.chain(std::iter::repeat_n(random, 20)).zip(0..) {
        let mut hub = new_site();
        (hub.setup.faults, hub.setup.seed) = (faults, seed);
        let run = hub.play();
        assert_eq!((made(&run).len(), timeless(&run)), (1, timeless(&undisturbed)), "seed {seed}");
    }
}

#[test]
fn a_restart_on_finished_rollouts_writes_nothing() {
    let names = (0..300).map(|n| format!("site-{n}")).collect_vec();
    let hub = hub(&names.iter().map(String::as_str).collect_vec(), &["p"]).amend("p", wave("1")).stuck("site-7");
    let run = hub.at("300:00", Edit::Restart(time("1:00"))).play_until("299:00");
    let writes = run.world.writes();
    assert_eq!(made(&run).len(), names.len());
    assert_eq!(run.play_on().world.writes(), writes);
}

/// The cluster `a` while it is being installed. Its policies ask for these objects, one each.
fn installing(variant: &str, objects: &[Value]) -> Hub {
    let hub = new_site().label("a", json!({ "accelerated-ztp": variant }));
    let hub = hub.site("a", |site| site.offline = vec![time("0:00")..time("45:00")]);
    let holders = objects.iter().zip(0..).map(|(it, n)| merged(policy(&format!("holder-{n}")), holding(it.clone())));
    holders.fold(hub, |hub, policy| hub.with(Kind::Policy, policy))
}

fn object(api_version: &str, kind: &str, name: &str) -> Value {
    json!({ "apiVersion": api_version, "kind": kind, "metadata": { "namespace": "ns", "name": name }, "spec": {} })
}

fn config_maps() -> tranche_api::plugin::GroupKind {
    tranche_api::plugin::GroupKind { group: "".into(), kind: "ConfigMap".into() }
}

/// The objects in a ConfigMap, by key.
fn files(config_map: &Value) -> serde_json::Map<String, Value> {
    let data = config_map["data"].as_object().unwrap();
    data.iter().map(|(key, text)| (key.clone(), text.as_str().unwrap().parse().unwrap())).collect()
}

fn accelerated(run: &Run) -> serde_json::Map<String, Value> {
    files(&run.world.get_other(&config_maps(), &Key::new("a", "a-aztp")).unwrap())
}

#[test]
fn accelerated_ztp_nests_what_an_installer_cannot_apply_and_leaves_out_what_nobody_should() {
    let subscription = object("operators.coreos.com/v1alpha1", "Subscription", "ptp");
    let objects = [
        object("tuned.openshift.io/v1", "Tuned", "Fast"),
        merged(subscription, json!({ "status": { "state": "AtLatestKnown" } })),
        merged(object("v1", "ConfigMap", "no-spec"), json!({ "spec": null })),
        merged(object("v1", "Service", "templated"), json!({ "spec": { "a": "{{ fromSecret }}" } })),
    ];
    let entry = json!({ "complianceType": "MustNotHave", "objectDefinition": object("v1", "Service", "unwanted") });
    let forbidding = merged(policy("forbids"), template("ConfigurationPolicy", json!({ "object-templates": [entry] })));
    let run = installing("policies", &objects).with(Kind::Policy, forbidding).play();

    assert_eq!(made(&run), ["0:32 a/a-aztp", "45:30 ztp-install/a"]);
    let (outer, inner) = (accelerated(&run), "configmap-ztp-profile-ztp-post-provision.yaml");
    let keys = [inner, "namespace--p.yaml", "namespace--ztp-profile.yaml", "tuned-ns-fast.yaml"];
    assert_eq!(outer.keys().collect_vec(), keys);
    let approved = json!({ "spec": { "installPlanApproval": "Automatic" }, "status": { "state": null } });
    let nested = json!({ "subscription-ns-ptp.yaml": merged(objects[1].clone(), approved) });
    assert_eq!(json!(files(&outer[inner])), nested);
}

#[test]
fn the_accelerated_config_map_follows_its_policies_and_a_restart_leaves_it_alone() {
    let edit = Edit::Patch(Kind::Policy, policy_key("p"), holding(object("tuned.openshift.io/v1", "Tuned", "new")));
    let hub = installing("policies", &[]).at("10:00", edit).at("20:00", Edit::Restart(time("0:10")));
    let lost = Edit::Other(config_maps(), Key::new("a", "a-aztp"), ObjectChange::Delete);
    let run = hub.at("30:00", lost).at("31:00", relabel("a", json!({ "any": "change" }))).play_until("40:00");
    assert_eq!(made(&run), ["0:32 a/a-aztp", "10:01 a/a-aztp", "31:30 a/a-aztp"]);
    assert_eq!(accelerated(&run).keys().collect_vec(), ["namespace--ztp-profile.yaml", "tuned-ns-new.yaml"]);
}

#[test]
fn the_full_variant_adds_a_job_for_the_configured_config_map_and_needs_its_image() {
    let mut hub = installing("full", &[object("v1", "Service", "nested")]);
    hub.setup.day0.as_mut().unwrap().inner_config_map = Key::new("other", "inner");
    let outer = accelerated(&hub.clone().play());
    let job = &outer["job-ztp-profile-ztp-profile-install-accelerator.yaml"];
    assert_eq!(job["spec"]["template"]["spec"]["containers"][0]["env"][0]["value"], "inner");
    assert!(outer.contains_key("configmap-other-inner.yaml"));

    hub.setup.day0.as_mut().unwrap().accelerator_image = None;
    let run = hub.play();
    assert_holds(&run.notices(), &["Warning ZtpWaiting", "AZTP_IMG"]);
    assert_eq!(made(&run), ["45:30 ztp-install/a"]);
}
