//! `site-ready` holds a site that is offline, and one that has only just become compliant.

use super::*;

/// Sites that are refused after 30 minutes offline, and held for 5 once they comply.
fn ready(sites: &[&str], policies: &[&str], strategy: Value) -> Hub {
    hub(sites, policies).gate("site-ready", json!({})).cgu([using("site-ready"), strategy])
}

#[test]
fn an_offline_site_takes_no_slot_and_starts_when_it_is_back_or_is_refused() {
    let hub = ready(&["a", "b", "c"], &["p"], sliding(1, 10)).offline("a", "0:00", "999:00");
    let run = hub.offline("b", "0:00", "20:00").at("15:00", Edit::Restart(time("1:00"))).play_until("19:00");
    run.assert_says(&["offline, and refused at 2026-01-01 00:30 UTC unless it is back"]);
    let run = run.play_on();
    assert_eq!(run.spans(), ["b 20:00-26:00", "c 0:00-6:00"]);
    assert_eq!(run.results(), ["c complete", "b complete", "a refused"]);
    assert_holds(&[run.why("a").into()], &["offline for 30 min"]);
    assert!(run.ending().starts_with("30:00 False"), "{}", run.ending());
}

#[test]
fn a_site_is_not_refused_for_the_time_that_the_rollout_was_paused() {
    let hub = ready(&["a"], &["p"], json!({})).offline("a", "0:00", "110:00");
    let run = hub.at("10:00", enable(false)).at("100:00", enable(true)).play();
    assert_eq!(run.ending(), format!("116:00 {COMPLETED}"));
}

/// OCPBUGS-2812: the operators' policy reads Compliant until the new catalog has reached the site.
#[test]
fn a_policy_that_complies_only_until_the_catalog_arrives_is_enforced_after_all() {
    let play = |plugins| {
        let hub = ready(&["a"], &["catalog", "operators"], plugins).at("3:00", drift("a", "operators", false));
        hub.site("a", |site| site.compliant = Policies::Named(["operators".into()].into())).play()
    };
    let ungated = play(json!({ "plugins": null }));
    assert_eq!(ungated.ending(), format!("1:11 {COMPLETED}"));
    let run = play(json!({}));
    assert_holds(&run.enforced(), &["a operators"]);
    assert_eq!(run.ending(), format!("9:00 {COMPLETED}"));
}

#[test]
fn the_hold_begins_anew_after_a_relapse_an_outage_or_a_restart_but_not_after_an_edit() {
    let ending = |disturb: &dyn Fn(Hub) -> Hub| disturb(ready(&["a"], &["p"], json!({}))).play().ending();
    let completed = |at| format!("{at} {COMPLETED}");
    assert_eq!(ending(&|hub| hub.at("3:00", edit_spec(UP, strategy(1, 200)))), completed("6:00"));
    assert_eq!(ending(&|hub| hub.at("3:00", drift("a", "p", false))), completed("9:00"));
    assert_eq!(ending(&|hub| hub.offline("a", "3:00", "20:00")), completed("25:00"));
    let unseen = |hub: Hub| hub.at("2:00", Edit::Restart(time("8:00"))).at("3:00", drift("a", "p", false));
    assert_eq!(ending(&unseen), completed("15:00"));
}

#[test]
fn a_site_that_timed_out_recovers_only_after_an_unbroken_hold() {
    let hub = ready(&["a", "b"], &["p"], strategy(1, 60)).stuck("a");
    let hub = hub.at("40:00", drift("a", "p", true)).at("43:00", drift("a", "p", false));
    let run = hub.at("44:00", drift("a", "p", true)).offline("a", "47:00", "48:00").play();
    assert_eq!(run.ending(), format!("53:00 {COMPLETED}"));
}
