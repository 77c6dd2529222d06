//! How `tranche run` refuses to start. The end-to-end tests cover the rest.

use std::{collections::BTreeSet, fs, net::TcpListener, path::Path, process::Command};

/// What `tranche run` says as it fails, with `home` as its home and working folder and no other environment.
fn refusal(home: &Path, kubeconfig: &str, args: &[&str]) -> String {
    let mut command = Command::new(env!("CARGO_BIN_EXE_tranche"));
    command.arg("run").args(args).current_dir(home).env_clear().env("HOME", home).env("KUBECONFIG", kubeconfig);
    let output = command.output().expect("the binary starts");
    assert_eq!(output.status.code(), Some(2));
    let said = String::from_utf8_lossy(&output.stderr).into_owned();
    assert_eq!(said.lines().count(), 1, "{said}");
    said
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
    assert!(said.contains("absent.yaml"), "{said}");
}

#[test]
fn a_broken_kubeconfig_is_an_error_though_a_missing_one_before_it_is_not() {
    let home = tempfile::tempdir().unwrap();
    fs::write(home.path().join("broken.yaml"), "clusters: [").unwrap();
    let said = refusal(home.path(), "absent.yaml:broken.yaml", &[]);
    assert!(said.starts_with("error: cannot read the kubeconfig broken.yaml"), "{said}");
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

#[test]
fn a_bad_flag_is_named() {
    let home = tempfile::tempdir().unwrap();
    for (flag, words) in [
        ("--leader-elekt", "a similar argument exists: '--leader-elect'"),
        ("--leader-elect=maybe", "'maybe' for '--leader-elect"),
        ("--leader-elect", "needs --leader-election-namespace"),
        ("--leader-election-namespace=a/b", "not the name of a namespace"),
        ("--metrics-bind-address=8080", "'--metrics-bind-address <ADDRESS>': give :PORT"),
        ("--log-format=xml", "text, json"),
    ] {
        let said = refusal(home.path(), "", &[flag]);
        assert!(said.contains(words), "{said}");
    }
}

#[test]
fn switches_are_read_as_go_reads_them() {
    let home = tempfile::tempdir().unwrap();
    let elects = |flags: &[&str]| refusal(home.path(), "", flags).contains("--leader-election-namespace");
    assert!(elects(&["--leader-elect=true"]) && elects(&["--skip-tls-profile", "--leader-elect=1"]));
    assert!(!elects(&["--leader-elect", "--leader-elect=false"]));
}

#[test]
fn a_port_that_was_named_and_is_taken_is_an_error() {
    let (home, taken) = (tempfile::tempdir().unwrap(), TcpListener::bind("127.0.0.1:0").unwrap());
    for flag in ["--metrics-bind-address", "--health-probe-bind-address"] {
        let flag = format!("{flag}={}", taken.local_addr().unwrap());
        let said = refusal(home.path(), "", &[&flag]);
        assert!(said.contains(&flag) && said.contains("in use"), "{said}");
    }
}

#[test]
fn a_certificate_that_is_missing_unreadable_or_for_another_key_is_an_error() {
    let home = tempfile::tempdir().unwrap();
    let [one, other] = [(); 2].map(|()| rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap());
    for (words, file, mend) in [
        ("./tls.crt: No such file", "tls.crt", "text".into()),
        ("./tls.crt: it holds no certificate", "tls.crt", one.cert.pem()),
        ("./tls.key: No such file", "tls.key", one.cert.pem()),
        ("./tls.key: it holds no private key", "tls.key", other.signing_key.serialize_pem()),
        ("cannot use the tls.crt and tls.key in .", "tls.key", one.signing_key.serialize_pem()),
    ] {
        let said = refusal(home.path(), "", &["--metrics-tls-cert-dir=."]);
        assert!(said.contains(words), "{said}");
        fs::write(home.path().join(file), mend).unwrap();
    }
    assert!(refusal(home.path(), "", &["--metrics-tls-cert-dir=."]).contains("found no kubeconfig"));
}

#[test]
fn the_manual_has_every_flag_with_its_default() {
    let output = Command::new(env!("CARGO_BIN_EXE_tranche")).args(["run", "--help"]).output().unwrap();
    let help = String::from_utf8(output.stdout).unwrap();
    let flags = help.split("\n      --").skip(1).map(|entry| {
        let entry = entry.split_whitespace().collect::<Vec<_>>().join(" ");
        let default = entry.split_once("[default: ").and_then(|(_, rest)| rest.split_once(']')).unwrap().0;
        format!("--{} | {default}", entry.split([' ', '[']).next().unwrap())
    });
    let manual = fs::read_to_string("../../docs/operating.md").unwrap();
    let rows = manual.lines().filter(|line| line.starts_with("| `--"));
    let documented = rows.map(|row| row[2..].rsplit_once(" | ").unwrap().0.replace('`', ""));
    assert_eq!(flags.collect::<BTreeSet<_>>(), documented.collect());
}
