//! What is mended, when, and what never is.

use super::*;

const STOP_CLEANING: &str = "node /spec/automatedCleaningMode";
const FORCE: &str = "node baremetalhost.metal3.io";
const FREE_SECRET: &str = "bmc baremetalhost.metal3.io/secret";

/// A site whose host had cleaning switched off at this time.
fn uncleaned(clock: &str, mut patch: Value) -> Case {
    let writes = json!([{ "manager": "argocd", "time": at("00:00") }, { "manager": "tranche", "time": at(clock) }]);
    merge(&mut patch, json!({ "spec": { "automatedCleaningMode": "disabled" } }));
    merge(&mut patch, json!({ "metadata": { "managedFields": writes } }));
    stuck(patch)
}

#[test]
fn nothing_is_done_by_default() {
    for case in [stuck(json!({})), uncleaned("02:00", json!({})), hostless()] {
        assert_eq!(case.remedies().len(), 1);
        assert_eq!(case.granting(Granted::default()).remedies(), [""; 0]);
    }
}

#[test]
fn a_spare_secret_goes_first_then_cleaning_then_the_host_and_last_its_secret() {
    assert_eq!(stuck(json!({})).secret("old", json!({})).remedies(), ["old baremetalhost.metal3.io/secret"]);
    assert_eq!(stuck(json!({})).remedies(), [STOP_CLEANING]);
    assert_eq!(uncleaned("17:30", json!({})).remedies(), [FORCE]);
    assert_eq!(hostless().remedies(), [FREE_SECRET]);
}

#[test]
fn switching_cleaning_off_has_time_to_work_however_long_the_site_was_stuck() {
    let case = uncleaned("17:31", json!({}));
    case.assert_untouched(Reason::HostStalled, "That remedy is due at 2030-01-01T18:01:00Z");
    assert_eq!(case.diagnosis().again, Some(time("18:01")));
}

#[test]
fn a_host_is_not_forced_if_nothing_says_when_it_was_changed() {
    let mut case = uncleaned("02:00", json!({}));
    case.site.hosts[0].metadata.managed_fields.clear();
    case.assert_untouched(Reason::HostStalled, "no managedFields");
}

#[test]
fn each_remedy_needs_its_own_grant() {
    let secrets = || Granted { free_secret: true, ..Granted::default() };
    let cleaning = || Granted { stop_cleaning: true, ..Granted::default() };
    let hosts = || Granted { host_finalizers: FINALIZERS.into(), ..Granted::default() };
    stuck(json!({})).granting(secrets()).assert_untouched(Reason::CleaningNeedsImage, "not granted");
    uncleaned("02:00", json!({})).granting(cleaning()).assert_untouched(Reason::HostStalled, "not granted");
    hostless().granting(hosts()).assert_untouched(Reason::UnusedSecret, "not granted");
    assert_eq!(stuck(json!({})).secret("old", json!({})).granting(cleaning()).remedies(), [STOP_CLEANING]);
}

#[test]
fn forcing_alone_still_waits_a_step_beyond_the_grace_period() {
    let case = || stuck(json!({})).granting(Granted { host_finalizers: FINALIZERS.into(), ..Granted::default() });
    assert_eq!(case().when("02:29").remedies(), [""; 0]);
    assert_eq!(case().when("02:30").remedies(), [FORCE]);
}

#[test]
fn a_host_loses_its_finalizers_only_if_all_are_its_own_and_granted() {
    let with = |finalizers: Value| uncleaned("02:00", json!({ "metadata": { "finalizers": finalizers } }));
    assert_eq!(with(json!([FINALIZERS[1], FINALIZERS[0]])).remedies(), [format!("node {}", FINALIZERS[0])]);
    let one = Granted { host_finalizers: vec![FINALIZERS[1]], ..Granted::default() };
    with(json!(FINALIZERS)).granting(one).assert_untouched(Reason::HostStalled, "not granted");
    with(json!([FINALIZERS[1], "example.com/keep"])).assert_untouched(Reason::HostStalled, "example.com/keep keeps");
}

#[test]
fn forcing_a_registered_host_comes_with_a_warning() {
    let case = uncleaned("02:00", json!({ "status": { "provisioning": { "ID": "1f2e" } } }));
    assert!(case.message().contains("leaves its node 1f2e in Ironic"));
}

#[test]
fn nothing_is_done_within_the_grace_period() {
    stuck(json!({})).when("01:59").assert_untouched(Reason::InProgress, "within its grace period");
    assert_eq!(stuck(json!({})).when("01:59").diagnosis().again, Some(time("02:00")));
    assert_eq!(stuck(json!({})).when("02:00").remedies(), [STOP_CLEANING]);
}

#[test]
fn any_sign_of_progress_starts_the_grace_period_again() {
    let lately = at("17:30");
    let status_write = json!([{ "subresource": "status", "time": lately }]);
    for case in [
        stuck(json!({ "status": { "lastUpdated": lately } })),
        stuck(json!({ "status": { "lastUpdated": lately, "errorCount": 4 } })),
        stuck(json!({ "status": { "lastUpdated": null }, "metadata": { "managedFields": status_write } })),
        stuck(json!({ "status": { "operationHistory": { "deprovision": { "end": lately } } } })),
        stuck(json!({ "metadata": { "deletionTimestamp": lately } })),
        hostless().secret("other", json!({ "metadata": { "deletionTimestamp": lately } })),
    ] {
        case.secret("spare", json!({})).assert_untouched(Reason::InProgress, "nothing changes by 2030-01-01T18:30:00Z");
    }
}

#[test]
fn a_short_grace_period_still_waits_out_the_operators_backoff() {
    let mut case = stuck(json!({ "status": { "lastUpdated": at("17:55"), "errorCount": 3 } }));
    case.terms.settings = serde_json::from_value(json!({ "graceSeconds": 60 })).unwrap();
    case.assert_untouched(Reason::InProgress, "by 2030-01-01T18:03:00Z");
}

#[test]
fn failing_over_and_over_is_no_progress() {
    assert_eq!(stuck(json!({ "status": { "lastUpdated": at("17:59"), "errorCount": 5 } })).remedies(), [STOP_CLEANING]);
}

#[test]
fn a_host_that_is_held_on_purpose_is_left_alone() {
    for (key, value) in [
        ("baremetalhost.metal3.io/paused", ""),
        ("baremetalhost.metal3.io/detached", r#"{"deleteAction":"delay"}"#),
        ("bmac.agent-install.openshift.io/remove-agent-and-node-on-delete", "true"),
    ] {
        stuck(json!({ "metadata": { "annotations": { key: value } } })).assert_untouched(Reason::HostHeld, key);
    }
}

#[test]
fn a_secret_that_a_host_names_in_any_role_or_owns_is_kept() {
    let named = json!({ "name": "extra" });
    for patch in [
        json!({ "spec": { "preprovisioningNetworkDataName": "extra" } }),
        json!({ "spec": { "userData": named } }),
        json!({ "spec": { "networkData": { "name": "extra", "namespace": "east" } } }),
        json!({ "spec": { "metaData": named } }),
        json!({ "spec": { "image": { "ociAuthSecretName": "extra" } } }),
        json!({ "status": { "goodCredentials": { "credentials": named } } }),
        json!({ "status": { "triedCredentials": { "credentials": named } } }),
    ] {
        assert_eq!(stuck(patch).secret("extra", json!({})).remedies(), [STOP_CLEANING]);
    }
    let owned = json!({ "metadata": { "ownerReferences": [{ "uid": host::KIND }] } });
    assert_eq!(stuck(json!({})).secret("extra", owned).remedies(), [STOP_CLEANING]);
}

#[test]
fn a_secret_is_kept_if_a_host_elsewhere_uses_it_or_might() {
    let users = Ok([(("east".into(), "bmc".into()), "west/node".into())].into());
    Case { users, ..hostless() }.assert_untouched(Reason::SharedSecret, "also used by host west/node");
    Case { users: Err("timed out".into()), ..hostless() }.assert_untouched(Reason::Unknown, "timed out");
}

#[test]
fn a_secret_is_kept_unless_it_is_being_deleted_and_is_held_for_a_host() {
    let with = |metadata| hostless().secret("bmc", json!({ "metadata": metadata }));
    with(json!({ "deletionTimestamp": null })).assert_untouched(Reason::Unknown, "Secret bmc is not being deleted yet");
    with(json!({ "finalizers": ["example.com/keep"] })).assert_untouched(Reason::OtherFinalizers, "example.com/keep");
}

#[test]
fn an_unlabelled_site_is_not_forced_out_of_sight() {
    let mut case = uncleaned("02:00", json!({}));
    case.site.namespace.metadata.labels.clear();
    case.assert_untouched(Reason::HostStalled, "give the namespace the label");

    let mut case = case.secret("bmc", json!({ "metadata": { "ownerReferences": [{ "kind": "BareMetalHost" }] } }));
    assert_eq!(case.remedies(), [FORCE]);
    case.site.hosts.clear();
    assert!(case.site.is_site());
}

#[test]
fn when_one_of_two_hosts_goes_the_other_has_the_grace_period_again() {
    for (mut case, remedy, before, due) in
        [(stuck(json!({})), STOP_CLEANING, "18:49", "18:50"), (uncleaned("02:00", json!({})), FORCE, "19:19", "19:20")]
    {
        case.site.hosts.push(host(json!({ "metadata": { "name": "twin" }, "status": { "lastUpdated": at("17:45") } })));
        case.assert_untouched(Reason::InProgress, "still making progress");

        case.site.hosts.pop();
        let recount = json!([{ "subresource": "status", "time": at("17:50") }]);
        case.site.namespace.metadata.managed_fields = serde_json::from_value(recount).unwrap();
        let case = case.when(before);
        assert_eq!((case.remedies(), case.diagnosis().again), (vec![], Some(time(due))));
        assert_eq!(case.when(due).remedies(), [remedy]);
    }
}
