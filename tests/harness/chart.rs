//! The Helm chart.

use std::{fs, process::Command};

use serde_json::Value;

use super::process::Folder;

/// The namespace of the release.
pub const NAMESPACE: &str = "tranche";
/// The user that the chart's ServiceAccount is.
pub const CONTROLLER: &str = "system:serviceaccount:tranche:tranche";

/// The chart's own values, which undo those in `values.yaml` here.
pub fn defaults() -> Value {
    serde_saphyr::from_str(include_str!("../../deploy/chart/values.yaml")).unwrap()
}

/// The chart's objects, with `values` laid over those in `values.yaml` here, or Helm's complaint.
pub fn render(values: &Value) -> Result<Vec<Value>, String> {
    let folder = Folder::new();
    fs::write(folder.join("values.json"), values.to_string()).unwrap();
    let mut helm = Command::new("helm");
    helm.current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../.."));
    helm.args(["template", "tranche", "deploy/chart", "--namespace", NAMESPACE]);
    helm.args(["--values", "tests/harness/values.yaml", "--values"]).arg(folder.join("values.json"));
    let output = helm.output().expect("cannot start helm. scripts/test finds or installs it");
    if !output.status.success() {
        return Err(String::from_utf8(output.stderr).unwrap());
    }
    Ok(serde_saphyr::from_multiple(str::from_utf8(&output.stdout).unwrap()).unwrap())
}
