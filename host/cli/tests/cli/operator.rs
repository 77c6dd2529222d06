//! The operator's commands, on rollouts that the simulator has saved.

mod campaign;
mod conventions;
mod diagnosis;
mod explain;
mod lint;
mod lint_campaigns;
mod plan;
mod report;
mod status;
mod steering;

use std::{process::Command, sync::LazyLock};

use crate::{Run, folder, simulate};

/// A canary and two batches of two, of which `site-3` never complies.
const ROLLOUT: &str = "\
apiVersion: ran.openshift.io/v1alpha1
kind: ClusterGroupUpgrade
metadata: {name: up, namespace: fleet}
spec:
  clusters: [site-1, site-2, site-3, site-4, site-5, site-6]
  managedPolicies: [platform]
  remediationStrategy: {maxConcurrency: 2, timeout: 90, canaries: [site-1]}
";
const SITES: &str = "--takes 10m --never site-3 --compliant site-6";

/// `ROLLOUT` in its second batch, while it waits for its straggler, and after its end.
static RUNNING: LazyLock<String> = LazyLock::new(|| saved(ROLLOUT, &format!("{SITES} --stop-at 25m")));
static STRAGGLING: LazyLock<String> = LazyLock::new(|| saved(ROLLOUT, &format!("{SITES} --stop-at 80m")));
static ENDED: LazyLock<String> = LazyLock::new(|| saved(ROLLOUT, &format!("{SITES} --stop-at 2h")));

fn saved(manifests: &str, flags: &str) -> String {
    simulate(manifests, flags).output().into()
}

fn binary(args: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_tranche"));
    command.args(args.split_whitespace()).env_remove("CLICOLOR_FORCE").env_remove("NO_COLOR");
    // No test here may find a real hub.
    command.env("KUBECONFIG", "/nonexistent").env_remove("KUBERNETES_SERVICE_HOST");
    command
}

fn finish(command: &mut Command, file: &str) -> Run {
    let folder = folder(&[("in.yaml", file)]);
    let output = command.current_dir(folder.path()).output().expect("the binary runs");
    let text = |bytes| String::from_utf8(bytes).expect("the output is UTF-8");
    Run { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
}

/// Runs a command beside the file `in.yaml`.
fn tranche(args: &str, file: &str) -> Run {
    finish(&mut binary(args), file)
}

impl Run {
    /// What a run that went well printed.
    #[track_caller]
    fn output(&self) -> &str {
        assert_eq!((self.code, self.stderr.as_str()), (Some(0), ""), "{}", self.stdout);
        &self.stdout
    }
}

/// A rollout of TALM's, whose names and messages would act on a terminal, a browser and a spreadsheet.
const WITH_CONTROL_CHARACTERS: &str = r#"
apiVersion: ran.openshift.io/v1alpha1
kind: ClusterGroupUpgrade
metadata:
  name: up
  annotations: {approval.tranche.dev/canaries: "<i>ada</i> 2026-01-01T00:05:00Z"}
spec: {remediationStrategy: {maxConcurrency: 1}}
status:
  conditions:
    - {type: Succeeded, status: "False", reason: Failed, message: "<script>\e[2J\x9b",
       lastTransitionTime: "2026-01-01T00:10:00Z"}
  remediationPlan: [["=1+1"]]
  clusters: [{name: "=1+1", state: failed, reason: " @SUM(A1), \"<b>\"\n\e]0;x\a"}]
"#;
