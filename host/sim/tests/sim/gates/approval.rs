//! `approval` holds a rollout at each stage until someone approves it.

use tranche_api::{condition, steering::Verb};

use super::*;

const SITES: [&str; 5] = ["a", "b", "c", "d", "e"];

fn staged(settings: Value, strategy: Value) -> Hub {
    hub(&SITES, &["p"]).gate("approval", settings).cgu([using("approval"), strategy])
}

fn with_canaries(strategy: Value, canaries: &[&str]) -> Value {
    merged(strategy, json!({ "remediationStrategy": { "canaries": canaries } }))
}

impl Run {
    fn approved(&self) -> String {
        self.history(UP, "approval.tranche.dev/Approved").pop().unwrap().split_once(' ').unwrap().1.into()
    }

    #[track_caller]
    fn assert_waits_at(&self, stage: &str) {
        let start = format!("False WaitingForApproval: Stage {stage} is waiting for approval");
        assert!(self.approved().starts_with(&start), "{}", self.approved());
    }
}

#[test]
fn it_holds_after_the_canaries_and_between_batches_and_says_who_approved() {
    let settings = json!({ "afterCanaries": true, "betweenBatches": true });
    let hub = staged(settings, with_canaries(strategy(2, 20), &["a", "b"]));
    let run = hub.at("100:00", approve("canaries")).at("200:00", approve("batch-4")).play_until("1:30");
    assert_eq!(run.approved(), "True NothingWaiting: No stage is waiting");
    let run = run.play_to("99:00");
    run.assert_waits_at("canaries");
    let run = run.play_to("199:00");
    run.assert_waits_at("batch-4");
    let run = run.play_on();
    assert_eq!(run.starts(), ["a 0:00", "b 1:00", "c 100:00", "d 100:00", "e 200:00"]);
    let by = "was approved by night shift at 2026-01-01T00:10:00Z";
    assert_eq!(run.approved(), format!("True NothingWaiting: No stage is waiting. batch-4 {by}. canaries {by}"));
    assert_eq!(run.ending(), format!("201:00 {COMPLETED}"));
}

#[test]
fn a_rollout_approval_passes_its_stage_and_shows_who_gave_it() {
    let mut run = staged(json!({ "percentages": [40] }), sliding(2, 30)).play_until("9:00");
    let waiting = condition::find(&run.status().conditions, "approval.tranche.dev/Approved").unwrap();
    let spec = json!({
        "rollout": UP, "uid": run.world.cgus()[&cgu_key(UP)].metadata.uid,
        "stage": "percent-40", "since": waiting.last_transition_time, "by": "ada", "at": moment("10:00"),
    });
    let request = json!({ "metadata": { "namespace": "default", "name": "go" }, "spec": spec });
    run.world.schedule(time("10:00"), Edit::Create(Kind::Request(Verb::Approve), request));
    let run = run.play_on();
    assert_eq!(run.starts(), ["a 0:00", "b 0:00", "c 10:00", "d 10:00", "e 11:00"]);
    assert_holds(&[run.approved()], &["percent-40 was approved by ada at 2026-01-01T00:10:00Z"]);
}

#[test]
fn no_more_than_the_share_starts_in_either_mode() {
    for strategy in [strategy(5, 60), strategy(2, 60), sliding(5, 30), sliding(2, 30)] {
        let hub = staged(json!({ "percentages": [79, 20] }), strategy.clone());
        let run = hub.at("10:00", approve("percent-20")).at("20:00", approve("percent-79")).play_until("9:00");
        run.assert_waits_at("percent-20");
        assert_eq!(run.starts().len(), 1, "{strategy}");
        let run = run.play_to("19:00");
        run.assert_waits_at("percent-79");
        assert_eq!(run.starts().len(), 3, "{strategy}");
        assert!(run.play_on().ending().ends_with(COMPLETED));
    }
}

#[test]
fn sites_that_end_together_and_have_no_action_let_no_site_past_the_share() {
    assert_eq!(staged(json!({ "percentages": [60] }), sliding(2, 30)).play().starts().len(), 3);
}

#[test]
fn a_crash_at_any_write_lets_no_site_past_the_share() {
    use tranche_sim::world::Fault;
    let hub = staged(json!({ "percentages": [60] }), sliding(2, 30)).takes("a", "3:00");
    for write in 0..hub.clone().play().world.writes() {
        for fault in [Fault::CrashBeforeWrite, Fault::CrashAfterWrite] {
            let mut hub = hub.clone();
            hub.setup.faults.at_write = Some((write, fault));
            assert_eq!(hub.play().starts().len(), 3, "{fault:?} {write}");
        }
    }
}

#[test]
fn canaries_that_comply_already_do_not_waive_the_approval() {
    let hub = staged(json!({ "afterCanaries": true }), with_canaries(sliding(2, 30), &["a"])).compliant("a");
    let run = hub.play();
    run.assert_waits_at("canaries");
    assert_eq!(run.starts(), NOTHING);
}

#[test]
fn an_approval_from_before_the_start_is_refused() {
    let hub = staged(json!({ "betweenBatches": true }), json!({})).amend(UP, approval_of("batch-2"));
    hub.play().assert_refused(&["approval.tranche.dev/batch-2", "not waiting"]);
}

#[test]
fn an_approval_of_a_later_stage_holds_the_rollout_until_it_is_removed() {
    let hub = staged(json!({ "percentages": [60] }), sliding(1, 30)).at("0:30", approve("percent-60"));
    let removal = Edit::Patch(CGU, cgu_key(UP), annotate("approval.tranche.dev/percent-60", None));
    let run = hub.at("10:00", removal).play_until("9:00");
    assert_holds(
        &[run.approved()],
        &["False ApprovedTooEarly", "remove the annotation approval.tranche.dev/percent-60"],
    );
    let run = run.play_on();
    run.assert_waits_at("percent-60");
    assert_eq!(run.starts(), ["a 0:00", "b 10:00", "c 11:00"]);
}

#[test]
fn an_annotation_that_is_no_approval_starts_nothing_and_is_named() {
    for (stage, value, why) in [
        ("batch-2", "yes", "its value is not"),
        ("batch-2", "2026-01-01T00:10:00Z", "its value is not"),
        ("batch-2", "lead 2026-13-01T00:10:00Z", "its value is not"),
        ("batch-02", "lead 2026-01-01T00:10:00Z", "it names no stage"),
        ("retry-1-batch-2", "lead 2026-01-01T00:10:00Z", "it names no stage"),
    ] {
        let key = format!("approval.tranche.dev/{stage}");
        let edit = Edit::Patch(CGU, cgu_key(UP), annotate(&key, Some(value)));
        let run = staged(json!({ "betweenBatches": true }), json!({})).at("10:00", edit).play();
        run.assert_waits_at("batch-2");
        assert_holds(&[run.approved()], &[&format!("{key} is ignored: {why}")]);
        assert_eq!(run.starts(), ["a 0:00"]);
    }
}

#[test]
fn a_retry_needs_approvals_of_its_own() {
    let hub = staged(json!({ "percentages": [50] }), sliding(5, 5)).stuck("c").stuck("d");
    let hub = hub.at("2:00", approve("percent-50")).at("300:00", edit_spec(UP, json!({ "retry": 1 })));
    let hub = hub.at("310:00", approve("retry-1-batch-1")).at("400:00", approve("retry-1-percent-50"));
    let run = hub.play_until("309:00");
    run.assert_waits_at("retry-1-batch-1");
    let run = run.play_to("399:00");
    run.assert_waits_at("retry-1-percent-50");
    assert_eq!(run.play_on().enforced()[5..], ["310:00 c p", "400:00 d p"]);
}

#[test]
fn the_message_names_completed_sites_for_as_long_as_they_are_non_compliant_or_unavailable() {
    let hub = staged(json!({ "percentages": [40] }), sliding(2, 30)).offline("b", "10:00", "30:00");
    let mut run = hub.at("20:00", drift("a", "p", false)).at("40:00", drift("a", "p", true)).play_until("5:00");
    let waiting = "False WaitingForApproval: Stage percent-40 is waiting for approval: \
                   2 of 5 complete, 0 in flight, 0 unsuccessful";
    for (at, broken) in [
        ("9:00", ""),
        ("11:00", ". 1 completed site is now non-compliant or unavailable: b"),
        ("21:00", ". 2 completed sites are now non-compliant or unavailable: b, a"),
        ("31:00", ". 1 completed site is now non-compliant or unavailable: a"),
        ("41:00", ""),
    ] {
        run = run.play_to(at);
        assert_eq!(run.approved(), format!("{waiting}{broken}"), "{at}");
    }
}

#[test]
fn a_stage_that_is_added_in_mid_rollout_holds_and_an_earlier_approval_stays_valid() {
    let more = json!({ "plugins": [{ "name": "approval", "settings": { "percentages": [20, 80] } }] });
    let hub = staged(json!({ "percentages": [20] }), sliding(1, 30)).at("10:00", approve("percent-20"));
    let run = hub.at("10:30", edit_spec(UP, more)).play();
    run.assert_waits_at("percent-80");
    assert_eq!(run.starts(), ["a 0:00", "b 10:00", "c 11:00", "d 12:00"]);
}

#[test]
fn an_approval_stays_valid_while_the_canaries_take_another_turn() {
    let settings = json!({ "afterCanaries": true, "betweenBatches": true });
    let hub = staged(settings, with_canaries(strategy(2, 600), &["a"])).at("10:00", approve("canaries"));
    let run = hub.at("20:00", revise("p")).at("40:00", approve("batch-3")).play_until("39:00");
    run.assert_waits_at("batch-3");
    assert_eq!(run.enforced().iter().filter(|line| line.ends_with(" a p")).count(), 2);
    assert!(!run.history(UP, "approval.tranche.dev/Approved").concat().contains("before it was waiting"));
    assert_holds(&run.play_on().enforced(), &["40:00 d p"]);
}

#[test]
fn an_approval_that_comes_with_an_edit_of_the_policy_does_not_hold_the_canaries_next_turn() {
    for (settings, stage) in [
        (json!({ "percentages": [40] }), "percent-40"),
        (json!({ "afterCanaries": true, "percentages": [80] }), "canaries"),
    ] {
        let hub = staged(settings, with_canaries(sliding(1, 30), &["a"])).at("9:00", enable(false));
        let run =
            hub.at("10:00", revise("p")).at("11:00", approve(stage)).at("12:00", enable(true)).play_until("30:00");
        let history = run.history(UP, "approval.tranche.dev/Approved");
        assert!(!history.concat().contains("before it was waiting"), "{history:?}");
        assert_holds(&run.enforced(), &["12:00 a p"]);
        assert_holds(&run.enforced(), &[" c p"]);
    }
}

#[test]
fn settings_that_would_hold_nothing_are_refused() {
    for (settings, words) in [
        (json!({}), "name no stage"),
        (json!({ "afterCanaries": true }), "approval holds after the canaries"),
        (json!({ "betweenBatches": true }), "a sliding window has no batches"),
        (json!({ "percentages": [150] }), "150 is greater than the maximum of 99"),
    ] {
        let plugins = json!({ "plugins": [{ "name": "approval", "settings": settings }] });
        let off = json!({ "afterCanaries": false, "betweenBatches": false, "percentages": [] });
        staged(off, merged(sliding(1, 30), plugins)).play().assert_refused(&[words]);
    }
}
