//! `tranche crds`.
#![allow(clippy::unwrap_used, reason = "the helpers of tests may panic, as the tests themselves may")]

use std::process::Command;

fn crds() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_tranche"));
    command.arg("crds");
    command
}

#[test]
fn deploy_holds_the_current_crds() {
    let stored = std::fs::read(concat!(env!("CARGO_MANIFEST_DIR"), "/../../deploy/crds/tranche.yaml")).unwrap();
    assert!(
        crds().output().unwrap().stdout == stored,
        "deploy/crds is stale. Refresh it with: cargo run -q -p tranche -- crds > deploy/crds/tranche.yaml"
    );
}

#[test]
fn a_closed_pipe_is_no_error() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = crds().stdout(writer).output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(0), vec![]));
}

/// The exit status and all that is printed, for a folder that holds one file with this text.
fn check(text: &str) -> (Option<i32>, String) {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("crds.YAML"), text).unwrap();
    let output = crds().arg("--check").arg(folder.path()).output().unwrap();
    (output.status.code(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[test]
fn a_check_fails_on_a_crd_that_takes_more_than_ours_or_that_we_lack() {
    let ours = String::from_utf8(crds().output().unwrap().stdout).unwrap();
    assert_eq!(check(&format!("\u{feff}{ours}")).0, Some(0));
    for (text, code, words) in [
        (ours.replace("maxItems: 6", "maxItems: 7"), 1, "  .spec.plan has a tighter maxItems"),
        (ours.replace("plugins.tranche.dev", "others.tranche.dev"), 1, "there is none of this name"),
        ("kind: Kustomization".into(), 2, "has no CustomResourceDefinition"),
        ("a: [".into(), 2, "crds.YAML"),
    ] {
        let (status, output) = check(&text);
        assert!(status == Some(code) && output.contains(words), "{status:?}: {output}");
    }
}
