//! What an upgrade sends to its clusters, and what it needs for that.

use tranche_api::plugin::GroupKind;
use tranche_sim::outside::ObjectChange;

use super::*;

/// An IBGU that names the ConfigMap `oadp/backups` and the Secret `pull`, of which the hub has only the first.
fn lacking_a_secret() -> Hub {
    let oadp = json!([{ "namespace": "oadp", "name": "backups" }]);
    let spec = json!({ "oadpContent": oadp, "seedImageRef": { "pullSecretRef": { "name": "pull" } } });
    let mut hub = upgrading(&["a"], "Prep").amend(UP, json!({ "spec": { "ibuSpec": spec } }));
    let metadata = json!({ "namespace": "oadp", "name": "backups", "ownerReferences": [{ "uid": "on-the-hub" }] });
    hub.setup.outside.objects.push(json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata }));
    hub
}

fn template(run: &Run) -> &Value {
    run.world.get(Kind::ManifestWorkReplicaSet, &cgu_key("up-prep")).unwrap()
}

fn manifests(run: &Run) -> &[Value] {
    template(run)["spec"]["manifestWorkTemplate"]["workload"]["manifests"].as_array().unwrap()
}

fn secret(data: Value) -> Value {
    let metadata = json!({ "namespace": "default", "name": "pull" });
    json!({ "apiVersion": "v1", "kind": "Secret", "metadata": metadata, "type": "Opaque", "data": data })
}

#[test]
fn of_a_secret_only_the_pull_secret_reaches_the_clusters() {
    let with = |data: Value| {
        let annotations = json!({ "kubectl.kubernetes.io/last-applied-configuration": data.to_string() });
        let mut hub = lacking_a_secret();
        hub.setup.outside.objects.push(merged(secret(data), json!({ "metadata": { "annotations": annotations } })));
        hub
    };
    let mended = ObjectChange::Apply(secret(json!({ ".dockerconfigjson": "e30=" })));
    let mend = Edit::Other(GroupKind { group: "".into(), kind: "Secret".into() }, cgu_key("pull"), mended);
    let run = with(json!({ "password": "c2VjcmV0" })).at("6:00", mend).play_until("5:00");
    assert_holds(&[status(&run).conditions[0].message.clone()], &["default/pull with the key .dockerconfigjson"]);
    assert_eq!(made(&run).len(), 0);
    assert_eq!(cluster_actions(&run.play_to("7:30")), ["a Prep"]);

    let run = with(json!({ "password": "c2VjcmV0", ".dockerconfigjson": "e30=" })).play_until("5:00");
    assert_eq!(manifests(&run)[1]["data"], json!({ ".dockerconfigjson": "e30=" }));
    assert!(!template(&run).to_string().contains("c2VjcmV0"));
}

#[test]
fn a_missing_secret_is_named_once_and_the_upgrade_goes_on_when_it_comes() {
    let secret =
        merged(secret(json!({ ".dockerconfigjson": "e30=" })), json!({ "type": "kubernetes.io/dockerconfigjson" }));
    let secrets = GroupKind { group: "".into(), kind: "Secret".into() };
    let apply = Edit::Other(secrets, cgu_key("pull"), ObjectChange::Apply(secret.clone()));
    let run = lacking_a_secret().at("30:00", apply).play_until("29:00");
    assert_holds(&[status(&run).conditions[0].message.clone()], &["step 0", "the hub lacks Secret default/pull "]);
    assert_eq!((made(&run).len(), run.notices().len()), (0, 1));

    let run = run.play_to("31:30");
    assert_eq!(cluster_actions(&run), ["a Prep"]);
    assert_eq!(manifests(&run)[0]["metadata"], json!({ "namespace": "oadp", "name": "backups" }));
    assert_eq!(manifests(&run)[1], merged(secret, json!({ "metadata": { "namespace": "openshift-lifecycle-agent" } })));
    let expected = &template(&run)["metadata"]["annotations"]["openshift-cluster-group-upgrades/expectedValues"];
    assert_eq!(expected, r#"[{"manifestIndex":3,"name":"isPrepCompleted","value":"True"}]"#);
}

#[test]
fn an_annotation_lets_it_go_on_without_what_the_hub_lacks() {
    let skip = json!({ "metadata": { "annotations": { "tranche.dev/skip-missing": "true" } } });
    let run = lacking_a_secret().at("5:00", Edit::Patch(IBGU, cgu_key(UP), skip)).play();
    assert_eq!(cluster_actions(&run), ["a Prep"]);
    let kinds = manifests(&run).iter().map(|manifest| &manifest["kind"]).collect_vec();
    assert_eq!(kinds, ["ConfigMap", "ClusterRole", "ImageBasedUpgrade"]);
}

#[test]
fn what_an_earlier_upgrade_of_the_same_name_left_is_never_used() {
    let owners = json!([{ "uid": "an-earlier-one", "controller": true }]);
    let left = json!({ "metadata": { "namespace": "default", "name": "up-prep", "ownerReferences": owners } });
    let hub = upgrading(&["a"], "Prep").with(Kind::ManifestWorkReplicaSet, left);
    let run = hub.at("5:00", Edit::Delete(Kind::ManifestWorkReplicaSet, cgu_key("up-prep"))).play_until("4:00");
    assert_holds(&run.notices(), &["IbguWaiting", "default/up-prep belongs to another object"]);
    assert_eq!(made(&run), NOTHING);
    assert_eq!(cluster_actions(&run.play_on()), ["a Prep"]);
}
