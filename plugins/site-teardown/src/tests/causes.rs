//! What a finding says.

use super::*;

fn failing(type_: &str, message: &str) -> Case {
    stuck(json!({ "status": { "errorType": type_, "errorMessage": message, "errorCount": 9 } }))
}

#[test]
fn a_finding_names_the_cause_the_next_step_and_each_holder_with_its_finalizers() {
    assert_eq!(
        stuck(json!({})).granting(Granted::default()).message(),
        "east has been Terminating since 2030-01-01T01:00:00Z. Likely cause: cleaning host node needs a \
         PreprovisioningImage, which cannot be created in a Terminating namespace. Next step: if its disks may stay \
         unwiped, set spec.automatedCleaningMode of host node to disabled, and wait. Held by: BareMetalHost node \
         (baremetalhost.metal3.io); Secret bmc (baremetalhost.metal3.io/secret)."
    );
}

#[test]
fn a_hosts_error_gives_the_cause_and_is_quoted() {
    for (type_, reason) in [
        ("registration error", Reason::BadCredentials),
        ("provisioned registration error", Reason::BadCredentials),
        ("provisioning error", Reason::FailedInstall),
        ("inspection error", Reason::FailedInstall),
    ] {
        let case = failing(type_, "it went wrong");
        assert_eq!(case.diagnosis().reason, reason);
        assert!(case.message().contains("(it went wrong)"));
    }
}

#[test]
fn a_long_error_leaves_room_in_an_event_for_the_next_step() {
    let message = failing("provisioning error", &"€".repeat(5000)).message();
    assert!(message.find("Held by").unwrap() < 900, "{message}");
}

#[test]
fn the_image_is_blamed_only_if_a_cleaning_is_due_and_there_is_none() {
    let remaining = "Some resources are remaining: preprovisioningimages.metal3.io has 1 resource instances";
    for case in [
        stuck(json!({})).conditions(&[("NamespaceContentRemaining", remaining)]),
        stuck(json!({ "spec": { "automatedCleaningMode": "disabled" } })),
        stuck(json!({ "status": { "provisioning": { "state": "deleting" } } })),
        stuck(json!({ "metadata": { "annotations": { "baremetalhost.metal3.io/detached": "" } } })),
    ] {
        assert_eq!(case.diagnosis().reason, Reason::HostStalled);
    }
}

#[test]
fn a_broken_api_is_not_taken_for_a_finalizer() {
    let failure = "Discovery failed for some groups, 1 failing: metrics.example.com/v1: stale GroupVersion";
    let case = stuck(json!({})).conditions(&[("NamespaceDeletionDiscoveryFailure", failure)]);
    case.assert_untouched(Reason::BrokenApi, "metrics.example.com/v1");
}

#[test]
fn kinds_that_were_not_read_are_named_from_the_namespaces_conditions() {
    let resources = "Some resources are remaining: gadgets.example.com has 2 resource instances, secrets. has 1 \
                     resource instances";
    let finalizers = "Some content in the namespace has finalizers remaining: example.com/keep in 2 resource instances";
    let mut case = hostless()
        .conditions(&[("NamespaceContentRemaining", resources), ("NamespaceFinalizersRemaining", finalizers)]);
    case.site.secrets.clear();
    case.assert_untouched(Reason::OtherFinalizers, "Held by: 2 of gadgets.example.com (example.com/keep).");
}

#[test]
fn a_namespace_that_nothing_is_seen_to_hold_waits_for_its_controller() {
    let mut case = hostless();
    case.site.secrets.clear();
    case.assert_untouched(Reason::NothingLeft, "see that the namespace controller runs");
}

#[test]
fn many_holders_end_in_a_count() {
    let case = (0..14).fold(hostless(), |case, number| case.secret(&format!("s{number}"), json!({})));
    assert!(case.message().ends_with("; 5 more."), "{}", case.message());
}

#[test]
fn a_partial_or_future_shaped_host_is_unknown_and_left_alone() {
    for (patch, why) in [
        (json!({ "status": null }), "host node has no status"),
        (json!({ "spec": null }), "host node has no spec"),
        (json!({ "status": { "provisioning": null } }), "has no provisioning state"),
        (json!({ "status": { "provisioning": { "state": "shredding" } } }), "unknown state \"shredding\""),
        (json!({ "spec": { "automatedCleaningMode": "full" } }), "unknown cleaning mode \"full\""),
        (json!({ "status": { "lastUpdated": "noon" } }), "unreadable time \"noon\""),
        (json!({ "metadata": { "deletionTimestamp": null } }), "host node is not being deleted yet"),
    ] {
        stuck(patch).secret("spare", json!({})).assert_untouched(Reason::Unknown, why);
    }
}

#[test]
fn a_site_that_could_not_be_read_is_unknown_and_is_looked_at_again() {
    let mut case = hostless();
    case.site.unread = Some("its BareMetalHosts cannot be read: forbidden".into());
    case.assert_untouched(Reason::Unknown, "forbidden");
    assert_eq!(case.diagnosis().again, Some(time("18:01")));
}

#[test]
fn a_message_does_not_change_with_the_time_alone() {
    assert_eq!(stuck(json!({})).message(), stuck(json!({})).when("23:00").message());
}
