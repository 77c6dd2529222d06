//! What the terminal is shown.

use crate::{CGU, command, folder, simulate};

#[test]
fn a_missing_blocker_is_not_made_up_and_the_output_says_why_nothing_starts() {
    let run = simulate(format!("{CGU}  blockingCRs: [{{name: first}}]"), "");
    assert_eq!(run.code, Some(1));
    insta::assert_snapshot!(run.stdout);
}

#[test]
fn a_request_that_keeps_coming_is_counted() {
    let plugin = "---
apiVersion: tranche.dev/v1alpha1
kind: Plugin
metadata: {name: webhook}
spec:
  source: {builtin: webhook}
  settings: {notify: [], hold: [rollout]}
  grants: {events: true, http: [{name: webhook, url: 'https://changes.example.com', methods: [POST]}]}
---
apiVersion: tranche.dev/v1alpha1
kind: Scenario
http: [{endpoint: webhook, json: {verdict: wait}}, {endpoint: webhook, at: 5m, json: {verdict: refuse}}]
";
    let shown = |flags| simulate(format!("{CGU}  plugins: [{{name: webhook}}]\n{plugin}"), flags).stdout;
    assert_eq!(shown("--verbose").matches("webhook sent POST").count(), 11);
    // The first comes before the milestone that says why the rollout waits.
    let digest = shown("");
    assert!(digest.contains(": 200 (10 times) (until 5:00)"), "{digest}");
}

#[test]
fn control_characters_in_the_input_are_escaped_even_in_colour() {
    let files = folder(&[("in.yaml", format!("{CGU}  \"a\\e[2J\\nb\": 1"))]);
    let output = command(files.path(), "in.yaml").env("CLICOLOR_FORCE", "1").env_remove("NO_COLOR").output().unwrap();
    let expected = "\x1b[33mwarning\x1b[0m: in.yaml:11: spec.a\\u{1b}[2J\\nb: unknown field, ignored";
    assert_eq!(String::from_utf8(output.stdout).unwrap().lines().next(), Some(expected));
}

#[test]
fn a_closed_pipe_leaves_the_exit_status_as_it_is() {
    let files = folder(&[("in.yaml", CGU)]);
    for (args, code) in [("in.yaml", 0), ("in.yaml -o json --never all", 1)] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = command(files.path(), args).stdout(writer).output().unwrap();
        assert_eq!((output.status.code(), output.stderr), (Some(code), vec![]));
    }
}
