use super::*;

const CGU: Kind = Kind::ClusterGroupUpgrade;
const NOW: Time = Time::UNIX_EPOCH;

fn key() -> Key {
    Key::new("ns", "a")
}

fn server(finalizers: &[&str]) -> Server {
    let mut server = Server::default();
    let metadata = json!({ "namespace": "ns", "name": "a", "finalizers": finalizers });
    server.create(CGU, &json!({ "metadata": metadata, "spec": { "remediationStrategy": {} } }), NOW).unwrap();
    server.next_write().unwrap();
    server
}

fn code(server: &mut Server, part: Part, patch: Value) -> Option<u16> {
    server.patch(CGU, &key(), part, &patch).err()?.code
}

#[test]
fn a_cgu_gets_the_defaults_of_its_schema() {
    assert_eq!(
        server(&[]).get(CGU, &key()).unwrap().as_json()["spec"],
        json!({ "enable": true, "preCaching": false, "backup": false, "remediationStrategy": { "timeout": 240 } })
    );
}

#[test]
fn spec_and_status_are_written_apart_and_only_the_spec_has_generations() {
    let mut server = server(&[]);
    let patch = json!({ "spec": { "enable": false }, "status": { "computedMaxConcurrency": 2 } });
    let first = server.patch(CGU, &key(), Part::Status, &patch).unwrap();
    assert_eq!((&first.as_json()["spec"]["enable"], first.meta.generation), (&json!(true), 1));

    let patch = json!({ "spec": { "enable": false }, "status": null });
    let second = server.patch(CGU, &key(), Part::Main, &patch).unwrap();
    assert_eq!((&second.as_json()["status"]["computedMaxConcurrency"], second.meta.generation), (&json!(2), 2));
}

#[test]
fn a_patch_that_changes_nothing_is_no_write() {
    let mut server = server(&[]);
    assert_eq!(code(&mut server, Part::Main, json!({ "spec": { "enable": true } })), None);
    assert!(server.next_write().is_none());
}

#[test]
fn a_stale_version_or_another_uid_is_a_conflict() {
    let mut server = server(&[]);
    let patch = json!({ "metadata": { "resourceVersion": "1" }, "status": { "placements": ["p"] } });
    assert_eq!(code(&mut server, Part::Status, patch.clone()), None);
    assert_eq!(code(&mut server, Part::Status, patch), Some(409));
    assert_eq!(server.delete(CGU, &key(), Some("other"), NOW).unwrap_err().code, Some(409));
}

#[test]
fn a_deleted_object_stays_until_its_last_finalizer_goes() {
    let mut server = server(&["a/b"]);
    server.delete(CGU, &key(), None, NOW).unwrap();
    assert_eq!(server.get(CGU, &key()).unwrap().meta.deletion_timestamp, Some(NOW));
    assert_eq!(code(&mut server, Part::Main, json!({ "metadata": { "finalizers": ["a/b", "c/d"] } })), Some(422));
    assert_eq!(code(&mut server, Part::Main, json!({ "metadata": { "finalizers": null } })), None);
    assert_eq!(code(&mut server, Part::Main, json!({})), Some(404));
}

#[test]
fn an_illegal_label_and_an_object_too_large_for_etcd_are_refused() {
    let mut server = server(&[]);
    assert_eq!(code(&mut server, Part::Main, json!({ "metadata": { "labels": { "a": "b c" } } })), Some(422));
    assert_eq!(code(&mut server, Part::Status, json!({ "status": { "x": "x".repeat(1536 * 1024) } })), Some(500));
    assert!(server.next_write().is_none());
}
