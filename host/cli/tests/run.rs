//! How `tranche run` refuses to start. The end-to-end tests cover the rest.

use std::{fs, path::Path, process::Command};

/// What `tranche run` says as it fails, with `home` as its home and working folder and no other environment.
fn refusal(home: &Path, kubeconfig: &str, args: &[&str]) -> String {
    let mut command = Command::new(env!("CARGO_BIN_EXE_tranche"));
    command.arg("run").args(args).current_dir(home).env_clear().env("HOME", home).env("KUBECONFIG", kubeconfig);
    let output = command.output().expect("the binary starts");
    assert_eq!(output.status.code(), Some(2));
    String::from_utf8_lossy(&output.stderr).into_owned()
}

#[test]
fn with_no_hub_to_find_it_says_how_to_name_one() {
    let home = tempfile::tempdir().unwrap();
    assert!(refusal(home.path(), "", &[]).ends_with("set KUBECONFIG or pass --kubeconfig\n"));
}

#[test]
fn a_kubeconfig_that_was_named_and_is_missing_is_an_error() {
    let home = tempfile::tempdir().unwrap();
    let said = refusal(home.path(), "", &["--kubeconfig", "absent.yaml"]);
    assert!(said.contains("absent.yaml") && said.lines().count() == 1, "{said}");
}

#[test]
fn a_broken_kubeconfig_is_an_error_though_a_missing_one_before_it_is_not() {
    let home = tempfile::tempdir().unwrap();
    fs::write(home.path().join("broken.yaml"), "clusters: [").unwrap();
    let said = refusal(home.path(), "absent.yaml:broken.yaml", &[]);
    assert!(said.starts_with("error: cannot read the kubeconfig broken.yaml") && said.lines().count() == 1, "{said}");
}

#[test]
fn an_unknown_context_is_named() {
    let home = tempfile::tempdir().unwrap();
    fs::write(home.path().join("config"), "apiVersion: v1\nkind: Config\n").unwrap();
    assert!(refusal(home.path(), "config", &["--context", "lab"]).contains("context: lab"));
}

#[test]
fn an_absurd_settle_time_is_refused() {
    let home = tempfile::tempdir().unwrap();
    assert!(refusal(home.path(), "", &["--settle", "1000years"]).contains("the most is 1day"));
}
