//! `tranche crds`.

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
