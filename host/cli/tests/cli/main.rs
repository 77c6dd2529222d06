//! The `tranche` binary as users call it, without a hub.

mod bad_release;
mod bindings;
mod campaigns;
mod commands;
mod examples;
mod generators;
mod input;
mod limits;
mod operator;
mod output;
mod outside;
mod plugin;
mod scenario;

use std::{
    fs,
    io::Write,
    path::Path,
    process::{Command, Stdio},
};

use itertools::Itertools;
use serde_json::Value;
use tempfile::TempDir;

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

/// Two sites, one at a time. Its spec comes last, so that a test can add to it.
const CGU: &str = "\
apiVersion: ran.openshift.io/v1alpha1
kind: ClusterGroupUpgrade
metadata:
  name: up
spec:
  managedPolicies: [config]
  remediationStrategy:
    maxConcurrency: 1
    timeout: 60
  clusters: [east, west]
";

/// `CGU` with a selector in place of its names.
fn selecting(selector: &str) -> String {
    CGU.replace("clusters: [east, west]", &format!("clusterLabelSelectors: [{selector}]"))
}

struct Run {
    code: Option<i32>,
    stdout: String,
    stderr: String,
}

/// A ManagedCluster, as one more document.
fn cluster(name: &str, labels: &str) -> String {
    format!(
        "---\napiVersion: cluster.open-cluster-management.io/v1\nkind: ManagedCluster\n\
         metadata: {{name: {name}, labels: {{{labels}}}}}\n"
    )
}

/// The policy that `CGU` lists, as one more document.
const POLICY: &str = "---
apiVersion: policy.open-cluster-management.io/v1
kind: Policy
metadata: {name: config, namespace: ztp}
spec: {disabled: false, remediationAction: inform, policy-templates: []}
";

fn command(folder: &Path, args: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_tranche"));
    command.arg("simulate").args(args.split_whitespace()).current_dir(folder).env_remove("CLICOLOR_FORCE");
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

fn simulate_in(folder: &Path, args: &str, stdin: &str) -> Run {
    let mut child = command(folder, args).spawn().expect("the binary starts");
    child.stdin.take().expect("stdin is piped").write_all(stdin.as_bytes()).expect("stdin is read");
    let output = child.wait_with_output().expect("the binary ends");
    let text = |bytes| String::from_utf8(bytes).expect("the output is UTF-8");
    Run { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
}

fn folder(files: &[(&str, impl AsRef<[u8]>)]) -> TempDir {
    let folder = TempDir::new().expect("a temporary folder");
    for (name, content) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().expect("a parent")).expect("a folder");
        fs::write(path, content).expect("a file");
    }
    folder
}

/// Simulates one file, `in.yaml`.
fn simulate(manifests: impl AsRef<[u8]>, flags: &str) -> Run {
    simulate_in(folder(&[("in.yaml", manifests)]).path(), &format!("in.yaml {flags}"), "")
}

fn report(manifests: impl AsRef<[u8]>, flags: &str) -> Value {
    simulate(manifests, &format!("-o json {flags}")).json()
}

impl Run {
    fn json(&self) -> Value {
        assert_eq!(self.stderr, "");
        let report: Value = serde_json::from_str(&self.stdout).expect("the output is JSON");
        assert_eq!(self.code, Some(if report["succeeded"] == true { 0 } else { 1 }));
        report
    }

    /// The errors of a run that refused its input.
    fn refusal(&self) -> &str {
        assert_eq!((self.code, self.stdout.as_str()), (Some(2), ""), "{}", self.stderr);
        self.stderr.trim_end()
    }
}

/// Each cluster of the first rollout, as `name state start-end` in seconds.
fn results(report: &Value) -> Vec<String> {
    let clusters = report["rollouts"][0]["clusters"].as_array().expect("a list of clusters");
    let line = |c: &Value| format!("{} {} {}-{}", c["name"], c["state"], c["startedAt"], c["endedAt"]);
    clusters.iter().map(|cluster| line(cluster).replace('"', "").replace("null", "")).collect()
}

/// The clusters on which anything was enforced, by name.
fn enforced(report: &Value) -> Vec<&str> {
    let steps = report["timeline"].as_array().expect("a timeline").iter().filter(|step| step["event"] == "enforced");
    let clusters = steps.flat_map(|step| step["clusters"].as_array().expect("a list of clusters"));
    clusters.filter_map(Value::as_str).sorted().dedup().collect()
}

#[track_caller]
fn assert_noted(report: &Value, note: &str) {
    assert!(report["notes"].as_array().is_some_and(|notes| notes.contains(&note.into())), "{}", report["notes"]);
}
