//! Runs an AnsibleJob before each site is upgraded, and lets the site start only if the job succeeds.
//!
//! The plugin only says which object it wants. Tranche makes it, calls again when it changes, and removes it when the
//! site has closed. So an action that is delivered twice runs one job, and the plugin keeps no state.

use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};
use tranche_sdk::{
    Action, Grants, Metadata, Plugin, Point, Reply, Result, Subject, context, metadata, objects::Object,
};

/// A change of the job has the plugin called at once, so this is only the last resort.
const LOOK_AGAIN_AFTER: Duration = Duration::from_secs(300);
/// Ansible's operator runs a Job of the same name, and that name must fit in a label.
const MAX_NAME: usize = 63;

const SETTINGS_SCHEMA: &str = r#"{
  "type": "object",
  "additionalProperties": false,
  "required": ["namespace", "secret", "template"],
  "properties": {"namespace": {"type": "string"}, "secret": {"type": "string"}, "template": {"type": "string"}}
}"#;

#[derive(Deserialize)]
struct Settings {
    /// Where the jobs are made.
    namespace: String,
    /// The Secret there that holds the automation controller's address and token.
    secret: String,
    /// The job template to run.
    template: String,
}

/// The plugin.
pub struct AnsibleJob;

tranche_sdk::export!(AnsibleJob: action);

impl Plugin for AnsibleJob {
    fn metadata() -> Metadata {
        metadata!(Point::ClusterStart)
            .settings_schema(SETTINGS_SCHEMA)
            .grants(Grants::default().hub_objects("AnsibleJob.tower.ansible.com", &[]))
            // A site takes one read, and a call has five seconds.
            .batch_size(20)
    }
}

impl Action for AnsibleJob {
    fn act(_: Point, subjects: &[Subject]) -> Result<Vec<Reply>> {
        let settings: Settings = context::settings()?;
        let rollout: String = context::cgu("/metadata/name")?.ok_or("there is no rollout")?;
        subjects.iter().map(|subject| run(&settings, &rollout, subject)).collect()
    }
}

fn run(settings: &Settings, rollout: &str, subject: &Subject) -> Result<Reply> {
    let site = subject.cluster.as_deref().ok_or("the action is about no site")?;
    let name = job_name(site, rollout);
    let manifest = json!({
        "apiVersion": "tower.ansible.com/v1alpha1",
        "kind": "AnsibleJob",
        "metadata": { "namespace": settings.namespace, "name": name },
        "spec": {
            "tower_auth_secret": settings.secret,
            "job_template_name": settings.template,
            "extra_vars": { "cluster": site, "rollout": rollout },
        },
    });
    let job = Object::on_hub(subject, manifest);
    let seen: Value = job.get()?.unwrap_or_default();
    Ok(match seen["status"]["ansibleJobResult"]["status"].as_str() {
        Some("successful") => Reply::done(),
        Some(status @ ("failed" | "error" | "canceled")) => Reply::failed(format!("AnsibleJob {name}: {status}")),
        _ => {
            job.apply();
            Reply::again(context::now() + LOOK_AGAIN_AFTER, "its AnsibleJob has not finished")
        }
    })
}

/// The site comes first, so that a name which is cut still differs from those of the other sites.
fn job_name(site: &str, rollout: &str) -> String {
    let name: String = format!("{site}-{rollout}").chars().take(MAX_NAME).collect();
    name.trim_end_matches(['-', '.']).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_name_is_cut_to_a_legal_one() {
        assert_eq!(job_name("east", "upgrade"), "east-upgrade");
        assert_eq!(job_name(&"x".repeat(62), "upgrade"), "x".repeat(62));
    }
}
