//! No object that a plugin has asked for is orphaned.

use std::collections::BTreeSet;

use tranche_api::Key;
use tranche_sim::world::{TraceEntry, TraceEvent, World};

use super::check::{CheckResult, ensure};

pub const REMOVED: &str = "a plugin's object is removed";

#[derive(Default)]
pub struct ObjectChecker {
    /// Those that are on the hub.
    existing: BTreeSet<Key>,
    pub covered: BTreeSet<&'static str>,
}

impl ObjectChecker {
    /// An object is made only once a stored status lists it, since nothing else would tell a new engine of it.
    pub fn check_step(&mut self, world: &World, news: &[TraceEntry]) -> CheckResult {
        for entry in news {
            let TraceEvent::PluginObject { key, is_applied, .. } = &entry.what else { continue };
            if *is_applied {
                let mut listed = world.cgus().values().flat_map(|cgu| &cgu.status.tranche.objects);
                ensure!(listed.any(|it| it.id.name == key.name), "objects: {key} was made, and no rollout lists it");
                self.existing.insert(key.clone());
            } else {
                self.existing.remove(key);
                self.covered.insert(REMOVED);
            }
        }
        Ok(())
    }

    /// Checks a world in which nothing more can happen.
    pub fn check_end(&self) -> CheckResult {
        ensure!(self.existing.is_empty(), "objects: {:?} are orphaned", self.existing);
        Ok(())
    }
}
