use super::*;
use crate::{
    health::Verdict,
    mentions::{names_in, operators_to_read},
    objects::ClusterVersion,
};

fn said(version: Object, operators: &[(&str, Object)]) -> String {
    health(version, operators).to_string()
}

/// As a release before 4.7 tells of an operator that is only late.
fn unable_to_apply() -> Object {
    let message = "Unable to apply 4.16.3: the cluster operator network has not yet successfully rolled out";
    updating(60, "network").with("Progressing=True ClusterOperatorNotAvailable", 60, message).with(
        "Failing=True ClusterOperatorNotAvailable",
        35,
        "Cluster operator network is still updating",
    )
}

#[test]
fn only_a_healthy_site_at_the_target_is_complete() {
    assert_eq!(said(at(NEW), &[("dns", operator(NEW))]), "complete: at 4.16.3");
    assert_eq!(said(at(OLD), &[]), "not started: the target is 4.16.3, and it is at 4.15.9");
    assert_eq!(said(at("4.16.30"), &[]), "not started: the target is 4.16.3, and it is at 4.16.30");
    let degraded = operator(NEW).with("Degraded=True", 3, "one pod is down");
    assert_eq!(
        said(at(NEW), &[("dns", degraded)]),
        "progressing: at 4.16.3: dns has been degraded for 3 min (one pod is down)"
    );
}

#[test]
fn a_target_image_is_known_by_its_digest_in_any_mirror() {
    let verdict = |image: &str| {
        let target = Release { version: String::new(), image: image.into() };
        sight(at(NEW), &[], &Settings::default()).health().against(|| Ok(target)).verdict
    };
    assert_eq!(verdict("elsewhere/release@sha256:1"), Verdict::Complete);
    assert_eq!(verdict("mirror/release@sha256:2"), Verdict::NotStarted);
}

#[test]
fn a_late_operator_is_slow_whatever_the_site_calls_it() {
    for version in [updating(60, "network"), unable_to_apply()] {
        let health = health(version, &[("network", working(41))]);
        assert_eq!(health.to_string(), "slow: working towards 4.16.3: waiting on network for 41 min");
        assert!(health.is_sound);
    }
    assert_eq!(
        said(unable_to_apply(), &[("network", operator(OLD))]),
        "slow: working towards 4.16.3: waiting on network for 35 min"
    );
}

#[test]
fn an_operator_is_late_after_30_minutes_and_machine_config_after_90() {
    for (name, limit) in [("network", 30), ("machine-config", 90)] {
        let verdict = |minutes| health(updating(100, name), &[(name, working(minutes))]).verdict;
        assert_eq!([verdict(limit - 1), verdict(limit)], [Verdict::Progressing, Verdict::Slow]);
    }
}

#[test]
fn work_from_before_the_update_does_not_make_an_operator_late() {
    assert_eq!(
        said(updating(5, "dns"), &[("dns", working(300))]),
        "progressing: working towards 4.16.3: waiting on dns for 5 min"
    );
}

#[test]
fn without_an_operators_own_time_the_updates_is_given() {
    assert_eq!(said(updating(119, "a, b"), &[]), "progressing: working towards 4.16.3 for 119 min: waiting on a, b");
    assert_eq!(said(updating(120, "a, b"), &[]), "slow: working towards 4.16.3 for 120 min: waiting on a, b");
}

#[test]
fn a_site_that_calls_itself_slow_is_believed() {
    let version = updating(60, "dns").with("Failing=Unknown SlowClusterOperator", 1, "waiting on dns over 30 minutes");
    assert_eq!(health(version, &[("dns", working(2))]).verdict, Verdict::Slow);
}

#[test]
fn an_unavailable_operator_is_failing_at_once_and_a_degraded_one_after_its_grace() {
    let with =
        |condition, minutes| said(updating(90, "etcd"), &[("etcd", working(9).with(condition, minutes, "no\nquorum"))]);
    assert_eq!(
        with("Available=False", 0),
        "failing: working towards 4.16.3: etcd has been unavailable for 0 min (no quorum)"
    );
    assert_eq!(
        with("Degraded=True", 40),
        "failing: working towards 4.16.3: etcd has been degraded for 40 min (no quorum)"
    );
    assert_eq!(
        with("Degraded=True", 39),
        "progressing: working towards 4.16.3: waiting on etcd for 9 min; etcd has been degraded for 39 min (no quorum)"
    );
}

#[test]
fn a_complaint_without_evidence_is_quoted_and_is_neither_failing_nor_healthy() {
    for version in [at(NEW), updating(10, "dns")] {
        let health = health(version.with("Failing=True UpdatePayloadFailed", 200, "Could not update role x"), &[]);
        assert!(
            health.text.ends_with("has been reporting a problem for 200 min (Could not update role x)"),
            "{health}"
        );
        assert_eq!((health.verdict, health.is_sound), (Verdict::Progressing, false));
    }
}

#[test]
fn an_operator_that_is_switched_off_is_healthy_and_named() {
    let removed = operator(NEW).with("Available=True CurrentlyRemoved", 90, "");
    let unmanaged =
        operator(OLD).with("Available=Unknown Unmanaged", 90, "").with("Degraded=Unknown Unmanaged", 90, "");
    let unavailable = operator(NEW).with("Available=False Removed", 90, "");
    let health = health(at(NEW), &[("samples", removed), ("console", unmanaged), ("registry", unavailable)]);
    assert_eq!(health.to_string(), "complete: at 4.16.3");
    assert_eq!(health.switched_off, ["samples (Removed)", "console (Unmanaged)", "registry (Removed)"]);
}

#[test]
fn being_switched_off_excuses_no_other_fault() {
    let registry = operator(NEW).with("Available=True Removed", 90, "").with("Degraded=True PrunerFailed", 90, "");
    assert_eq!(
        said(at(NEW), &[("registry", registry)]),
        "failing: at 4.16.3: registry has been degraded for 90 min (PrunerFailed)"
    );
}

#[test]
fn a_release_that_the_site_refused_is_not_started_and_says_why() {
    let version = at(OLD).set("/spec/desiredUpdate/version", NEW.into()).with("ReleaseAccepted=False", 9, "unsigned");
    assert_eq!(said(version, &[]), "not started: at 4.15.9; it has not accepted 4.16.3 (unsigned)");
}

#[test]
fn an_edit_that_asks_for_no_other_release_changes_no_verdict() {
    let mirrored = json!({ "version": NEW, "image": "origin/release@sha256:1" });
    for asked in [Value::Null, json!({ "version": NEW }), mirrored] {
        for generation in [3, 9] {
            let edited =
                at(NEW).set("/spec/desiredUpdate", asked.clone()).set("/metadata/generation", generation.into());
            assert_eq!(said(edited, &[]), said(at(NEW), &[]), "{asked}");
        }
    }
}

#[test]
fn partial_or_contradictory_objects_are_unknown() {
    let rebuilt = at(NEW).set("/spec/desiredUpdate", json!({ "version": NEW, "image": "mirror/release@sha256:2" }));
    let mute = operator(NEW).set("/status/conditions", json!([]));
    for (version, operators, why) in [
        (at(NEW).set("/status/history", json!([])), vec![], "has no history"),
        (at(NEW).set("/status/conditions", json!([])), vec![], "has no Failing condition"),
        (rebuilt.set("/metadata/generation", 3.into()), vec![], "is behind the spec"),
        (at(NEW), vec![("dns", mute)], "dns does not say whether it is Available"),
        (at(NEW), vec![("dns", operator(NEW).with("Degraded=Unknown", 1, ""))], "whether it is Degraded"),
        (at(NEW), vec![("dns", operator(OLD))], "a view is stale: ClusterVersion is at 4.16.3, and dns at 4.15.9"),
    ] {
        let said = said(version, &operators);
        assert!(said.starts_with("unknown: ") && said.ends_with(why), "{said}");
    }
}

#[test]
fn an_object_of_a_future_shape_is_not_read_and_the_error_says_what_is_new() {
    for (pointer, value) in [
        ("/apiVersion", "config.openshift.io/v2"),
        ("/status/history/0/state", "RolledBack"),
        ("/status/conditions/0/status", "Maybe"),
        ("/status/conditions/0/lastTransitionTime", "yesterday"),
    ] {
        let error = from_value::<ClusterVersion>(at(NEW).set(pointer, value.into()).0).expect_err(pointer);
        assert!(error.to_string().contains(value), "{error}");
    }
}

#[test]
fn a_view_that_is_awaited_holds_a_verdict_back_unless_the_update_is_smooth() {
    let settings = Settings::default();
    let verdict =
        |version| Sight { awaited: vec!["network".into()], ..sight(version, &[], &settings) }.health().verdict;
    assert_eq!(
        [at(NEW), unable_to_apply(), updating(9, "network")].map(verdict),
        [Verdict::Unknown, Verdict::Unknown, Verdict::Progressing]
    );
}

#[test]
fn operators_are_found_in_each_way_that_releases_name_them() {
    for (message, names) in [
        ("Working towards 4.16.3: 9 of 890 done (1% complete), waiting on etcd, kube-apiserver", "etcd kube-apiserver"),
        ("Working towards 4.16.3: 9 of 890 done (1% complete), waiting up to 40 minutes on etcd", "etcd"),
        ("waiting on dns, network over 30 minutes and machine-config over 90 minutes", "dns network machine-config"),
        ("Unable to apply 4.16.3: wait has exceeded 40 minutes for these operators: etcd, dns", "etcd dns"),
        ("Cluster operators etcd, dns are degraded", "etcd dns"),
        ("Multiple errors:\n* Cluster operator a is degraded\n* Cluster operator b is not available", "a b"),
        ("Some cluster operators are still updating: console, dns", "console dns"),
        ("Unable to apply 4.16.3: some cluster operators have not yet rolled out", ""),
        ("waiting on ../secrets", ""),
    ] {
        assert_eq!(names_in(message).join(" "), names, "{message}");
    }
}

#[test]
fn two_operators_are_read_on_a_healthy_site_and_at_most_seven_on_a_troubled_one() {
    let read =
        |version: Object| operators_to_read(&from_value(version.0).expect("a version"), &Settings::default()).join(" ");
    assert_eq!(read(at(OLD)), "image-registry openshift-samples");
    assert_eq!(read(updating(9, "dns")), "dns machine-config");
    assert_eq!(read(updating(9, "a, b, c, d")), "a b");
    let troubled = at(OLD).with("Failing=True", 9, "Cluster operators a, b, c, d, e, f, g are degraded");
    assert_eq!(read(troubled), "a b c d e image-registry openshift-samples");
}

#[test]
fn of_several_errors_each_needs_its_own_excuse() {
    let off = operator(NEW).with("Available=False Removed", 90, "");
    for version in [at(NEW), updating(10, "dns")] {
        let is_sound = |second: &str| {
            let message = format!("Multiple errors:\n* Cluster operator dns is not available\n* {second}");
            let version = version.clone().with("Failing=True MultipleErrors", 9, &message);
            health(version, &[("dns", off.clone()), ("console", off.clone())]).is_sound
        };
        assert_eq!(
            ["Cluster operator console is not available", "Could not update role x"].map(is_sound),
            [true, false]
        );
    }
}

#[test]
fn a_view_that_is_known_to_be_stale_is_no_evidence_of_failure() {
    assert_eq!(
        said(at(NEW), &[("dns", operator(OLD).with("Available=False", 50, ""))]),
        "unknown: a view is stale: ClusterVersion is at 4.16.3, and dns at 4.15.9"
    );
    let unmanaged = operator(OLD).with("Available=True Unmanaged", 90, "").with("Degraded=True Broken", 90, "");
    assert_eq!(health(at(NEW), &[("dns", unmanaged)]).verdict, Verdict::Failing);
}
