//! The golden timelines of `examples/`.

use std::process::Command;

use crate::{ROOT, simulate_in};

fn play(args: &str, code: i32) -> String {
    let run = simulate_in(ROOT.as_ref(), &format!("examples/{args}"), "");
    assert_eq!((run.code, run.stderr.as_str()), (Some(code), ""), "{}", run.stdout);
    run.stdout
}

#[test]
fn a_canary_goes_first_and_the_batches_follow() {
    insta::assert_snapshot!(play("canary-then-batches", 0));
}

#[test]
fn a_stuck_batch_is_withdrawn_at_its_deadline_and_the_next_gets_its_turn() {
    insta::assert_snapshot!(play("stuck-batch-times-out", 1));
}

#[test]
fn a_blocked_rollout_runs_no_action_and_keeps_its_whole_timeout() {
    insta::assert_snapshot!(play("blocked-rollout-waits", 0));
}

#[test]
fn a_stuck_teardown_is_diagnosed_and_then_mended_in_the_safe_order() {
    insta::assert_snapshot!(play("stuck-teardown-is-mended", 0));
}

#[test]
fn a_slow_upgrade_is_not_failing_even_if_the_site_says_so() {
    insta::assert_snapshot!(play("slow-upgrade-is-not-failing", 1));
}

#[test]
fn a_switched_off_operator_is_healthy_and_is_named() {
    insta::assert_snapshot!(play("switched-off-operator-is-healthy", 1));
}

#[test]
fn a_new_site_gets_its_policies_in_wave_order_once_it_is_installed() {
    insta::assert_snapshot!(play("new-site-gets-its-policies", 0));
}

#[test]
fn an_image_based_upgrade_aborts_the_site_that_failed_and_finalizes_the_others() {
    insta::assert_snapshot!(play("image-based-upgrade", 1));
}

#[test]
fn a_site_that_fails_to_pre_cache_is_left_out_of_the_night() {
    insta::assert_snapshot!(play("pre-cache-then-upgrade", 1));
}

#[test]
fn each_site_waits_for_its_own_night_and_a_short_night_is_passed_over() {
    insta::assert_snapshot!(play("each-site-in-its-own-night", 0));
}

#[test]
fn the_canary_is_approved_and_then_neighbours_take_turns() {
    insta::assert_snapshot!(play("approve-then-spread", 0));
}

#[test]
fn the_night_fails_no_site_but_a_worse_metric_does() {
    insta::assert_snapshot!(play("worse-metrics-fail-a-site", 1));
}

#[test]
fn a_bad_network_card_is_set_aside_and_named_while_the_rest_finishes() {
    insta::assert_snapshot!(play("bad-network-card-is-set-aside", 1));
}

#[test]
fn rules_drop_order_refuse_and_hold_sites() {
    insta::assert_snapshot!(play("rules-without-a-compiler", 1));
}

#[test]
fn what_the_operator_says_outlasts_git_and_a_broken_canary_holds_the_rollout() {
    insta::assert_snapshot!(play("steering", 0));
}

#[test]
fn the_json_report_keeps_its_shape() {
    insta::assert_snapshot!(play("stuck-batch-times-out -o json", 1));
}

#[test]
fn a_large_fleet_reads_on_one_screen() {
    let cgu = crate::selecting("{}").replace("maxConcurrency: 1", "maxConcurrency: 100").replace("60", "180");
    insta::assert_snapshot!(crate::simulate(cgu, "--clusters 300 --takes 25m-45m --never 2%").stdout);
}

#[test]
fn the_silence_example_lifts_its_silences_after_a_success_and_a_timeout() {
    let timeline = play("silence-alarms/plugin.yaml examples/silence-alarms/example", 1);
    for (at, id) in [("35:00", "silence-1"), ("1:00:00", "silence-2")] {
        let lifted = format!("{at}  silence-alarms sent DELETE alertmanager /api/v2/silence/{id}: 200");
        assert!(timeline.contains(&lifted), "{timeline}");
    }
}

#[test]
fn identical_requests_in_one_second_are_all_shown() {
    for flags in ["", "--verbose"] {
        let timeline = play(&format!("silence-alarms/plugin.yaml examples/silence-alarms/example {flags}"), 1);
        assert_eq!(timeline.matches("silence-alarms sent POST").count(), 2, "{timeline}");
    }
}

#[test]
fn the_example_plugins_pass_their_golden_cases() {
    for example in ["ansible-job", "change-ticket", "silence-alarms"] {
        let mut command = Command::new(env!("CARGO_BIN_EXE_tranche"));
        command
            .args(["plugin", "test", "--component", "plugin.wasm"])
            .current_dir(format!("{ROOT}/examples/{example}"));
        let output = command.output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&[output.stdout, output.stderr].concat()));
    }
}

#[test]
fn a_retry_comments_on_the_first_attempts_ticket() {
    let timeline = play("change-ticket/plugin.yaml examples/change-ticket/example", 1);
    assert_eq!(timeline.matches("POST tickets /tickets: ").count(), 1, "{timeline}");
    insta::assert_snapshot!(timeline);
}

#[test]
fn a_site_starts_only_once_its_ansible_job_has_succeeded() {
    insta::assert_snapshot!(play("ansible-job/plugin.yaml examples/ansible-job/example", 1));
}

#[test]
fn paused_workers_are_resumed_even_on_a_site_that_timed_out() {
    insta::assert_snapshot!(play("pause-worker-pools", 1));
}

#[test]
fn only_the_site_that_failed_is_rolled_back() {
    insta::assert_snapshot!(play("roll-back-failures", 1));
}

/// A fiftieth of the fleet, since the whole takes minutes in an unoptimised build.
#[test]
fn a_sliding_window_ends_within_one_timeout_of_the_sites_time_divided_by_its_size() {
    let read = |file| std::fs::read_to_string(format!("{ROOT}/examples/batches-or-sliding/{file}.yaml")).unwrap();
    let play = |mode| {
        let input = format!("{}---\n{}", read("fleet").replace("3500", "70"), read(mode).replace("500", "10"));
        crate::simulate(input, "-o json").stdout.parse::<serde_json::Value>().unwrap()["rollouts"][0].take()
    };
    let (batches, sliding) = (play("batches"), play("sliding"));
    let time = |of: &serde_json::Value, field| of[field].as_i64().unwrap();
    let sites = sliding["clusters"].as_array().unwrap().iter();
    let total: i64 = sites.map(|site| time(site, "endedAt") - time(site, "startedAt")).sum();
    assert!((total / 10..total / 10 + 3600).contains(&time(&sliding, "endedAt")), "{sliding}");
    assert_eq!(time(&batches, "endedAt"), 420 * 60);
}
