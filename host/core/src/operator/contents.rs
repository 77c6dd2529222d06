//! What a rollout rolled out. Its spec may have been edited since.

use itertools::Itertools;
use serde::Serialize;
use tranche_api::{Name, cgu::Cgu};

use crate::plugin::DEFAULTS;

/// What a rollout ran with; before its start, what its spec asks for.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Contents {
    /// The listed policies.
    pub policies: Vec<Name>,
    /// The ManifestWorkReplicaSets.
    pub templates: Vec<Name>,
    /// The canaries.
    pub canaries: Vec<Name>,
    /// The Plugins, but for those that every rollout uses.
    pub plugins: Vec<Name>,
    /// The timeout in minutes, unless the spec cannot be read.
    pub timeout: Option<i64>,
}

impl Contents {
    /// Reads the status. Only what TALM does not record comes from the spec.
    pub fn of(cgu: &Cgu) -> Contents {
        let (spec, status, record) = (&cgu.spec, &cgu.status, &cgu.status.tranche);
        let asked = Contents {
            policies: spec.managed_policies.clone(),
            templates: spec.manifest_work_templates.clone(),
            canaries: spec.remediation_strategy.canaries.clone(),
            plugins: spec.plugins.iter().map(|used| used.name.clone()).collect(),
            timeout: cgu.unreadable.is_none().then_some(spec.remediation_strategy.timeout),
        };
        if status.status.as_ref().is_none_or(|progress| progress.started_at.is_none()) {
            return asked;
        }
        let applied = record.start.iter().filter_map(|start| start.spec.as_ref()).flat_map(|spec| &spec.policies);
        let enforced = status.managed_policies_for_upgrade.iter().map(|policy| &policy.name);
        let policies = applied.chain(enforced).chain(&status.managed_policies_compliant_before_upgrade);
        let policies = policies.unique().cloned().collect();
        let Some(start) = &record.start else { return Contents { policies, ..asked } };
        Contents {
            policies,
            templates: record.templates.clone(),
            canaries: status.remediation_plan.iter().take(start.canaries as usize).flatten().cloned().collect(),
            plugins: start.plugins.keys().filter(|name| !DEFAULTS.contains(&name.as_str())).cloned().collect(),
            timeout: Some(record.clock.timeout).filter(|minutes| *minutes > 0).or(asked.timeout),
        }
    }
}
