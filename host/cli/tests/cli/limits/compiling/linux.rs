//! What only Linux offers: limits on data and address space, and the running binary whatever became of its file.

use std::{
    fs,
    io::Write,
    path::Path,
    process::{Command, Output, Stdio},
};

use super::{TRANCHE, costly, said};
use crate::{CGU, ROOT, folder};

/// `CGU` with one plugin.
fn with_plugin(spec: &str) -> String {
    let plugin = format!("apiVersion: tranche.dev/v1alpha1\nkind: Plugin\nmetadata: {{name: mine}}\nspec: {spec}");
    format!("{CGU}  plugins: [{{name: mine}}]\n---\n{plugin}\n")
}

fn under(ulimit: &str, folder: &Path, args: &str) -> Output {
    let mut shell = Command::new("sh");
    shell.args(["-c", &format!(r#"ulimit {ulimit} && exec "$0" {args}"#), TRANCHE]);
    shell.current_dir(folder).output().expect("sh starts")
}

#[test]
fn each_command_outlives_a_compiler_that_runs_out_of_memory() {
    let files = folder(&[("in.yaml", with_plugin("{source: {file: costly.wasm}}").into()), ("costly.wasm", costly())]);
    for args in ["simulate in.yaml", "lint in.yaml", "plugin inspect costly.wasm"] {
        let output = under("-d 98304", files.path(), args);
        assert!(matches!(output.status.code(), Some(1 | 2)), "{args}: {}", output.status);
        assert!(said(&output).contains("stopped at the limit of 96 MiB of memory"), "{args}: {}", said(&output));
    }
}

#[test]
fn a_binary_that_was_replaced_still_compiles() {
    let folder = tempfile::tempdir_in(Path::new(TRANCHE).parent().unwrap()).unwrap();
    let binary = folder.path().join("tranche");
    fs::hard_link(TRANCHE, &binary).unwrap();
    let mut simulate = Command::new(&binary);
    simulate.args(["simulate", "-"]).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = simulate.spawn().unwrap();
    fs::remove_file(&binary).unwrap();
    fs::write(&binary, "another release").unwrap();
    child.stdin.take().unwrap().write_all(CGU.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success(), "{}", said(&output));
}

#[test]
fn plugins_run_in_4_gib_of_address_space() {
    for args in ["simulate approve-then-spread", "simulate each-site-in-its-own-night", "lint approve-then-spread"] {
        let output = under("-v 4194304", &Path::new(ROOT).join("examples"), args);
        assert!(output.status.success(), "{args}: {}", said(&output));
    }
}

#[test]
fn a_memory_grows_to_its_limit_in_4_gib_of_address_space() {
    let source = format!("{{file: {ROOT}/host/sandbox/tests/fixtures/misbehave.wasm}}");
    let spec = format!("{{source: {source}, settings: {{at: validate, do: grow}}, limits: {{memoryMiB: 100}}}}");
    let output = under("-v 4194304", folder(&[("in.yaml", with_plugin(&spec))]).path(), "lint in.yaml");
    assert!(said(&output).contains("was stopped at its memory limit of 100 MiB"), "{}", said(&output));
}
