//! What pre-caching and backup read.

use tranche_api::Kind;

use super::{SetupBuilder, key_of};
use crate::{
    input::Input,
    outside::identify,
    scenario::{Rule, Scenario},
};

impl SetupBuilder {
    /// Adds the PreCachingConfigs, and the overrides that are among the outside's ConfigMaps.
    pub(super) fn add_jobs(&mut self, input: &Input, scenario: &Scenario) {
        for manifest in input.all(Kind::PreCachingConfig) {
            self.add(Kind::PreCachingConfig, manifest.clone());
        }
        for object in &self.setup.outside.objects {
            if identify(object).is_some_and(|(kind, _)| kind == Kind::Overrides.group_kind())
                && Kind::Overrides.watch_name() == Some(&key_of(object).name)
            {
                self.setup.objects.push((Kind::Overrides, object.clone()));
                self.places.push(None);
            }
        }
        if self.has_jobs() && !scenario.rules.iter().any(Rule::concerns_jobs) {
            let minutes = self.setup.site.pre_caching.takes.end().num_minutes();
            self.note(format!("pre-caching and backup take {minutes}m on a site unless a scenario says otherwise"));
        }
    }

    pub(super) fn has_jobs(&self) -> bool {
        self.rollouts.iter().any(|rollout| rollout.spec.pre_caching || rollout.spec.backup)
    }
}
