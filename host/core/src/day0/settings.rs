//! How day 0 is set up, and how long it waits for a cluster to settle.

use chrono::TimeDelta;
use tranche_api::{Key, Name};

use crate::generator::{GeneratorInput, GeneratorOutput};

/// The namespace of accelerated ZTP's Job, on the cluster.
pub(super) const JOB_NAMESPACE: &str = "ztp-profile";

/// A cluster that never stops changing waits no longer than so many settle times.
const MAX_SETTLES: i32 = 10;

/// How day 0 is set up.
#[derive(Clone, Debug)]
pub struct Settings {
    /// How long a cluster's labels and policies must have been unchanged before anything is made for it.
    pub settle: TimeDelta,
    /// How long a cluster that is available waits for its policies with a wave.
    pub wait: TimeDelta,
    /// The image of the Job that `accelerated-ztp: full` adds.
    pub accelerator_image: Option<String>,
    /// The ConfigMap on the cluster that holds the objects which that Job applies.
    pub inner_config_map: Key,
}

impl Default for Settings {
    fn default() -> Self {
        let inner_config_map = Key::new(JOB_NAMESPACE, "ztp-post-provision");
        Settings {
            settle: TimeDelta::seconds(30),
            wait: TimeDelta::minutes(10),
            accelerator_image: None,
            inner_config_map,
        }
    }
}

impl Settings {
    /// What is made for a cluster is used once, so a policy that is bound to it a moment later would be lost.
    pub(super) fn has_settled(&self, input: GeneratorInput, cluster: &Name, output: &mut GeneratorOutput) -> bool {
        let Some(changed) = input.hub.changed_at.get(cluster) else { return true };
        let due = (*changed + self.settle).min(input.busy_since + self.settle * MAX_SETTLES);
        output.requeue_at = (due > input.now).then_some(due);
        output.requeue_at.is_none()
    }
}
