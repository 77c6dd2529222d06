//! A cluster gets each ManifestWork once, in order, and has one at a time.

use serde_json::Value;

use super::*;

/// The clusters and templates of one attempt's works.
#[derive(Default)]
pub(super) struct Works {
    input_state: BTreeSet<(Name, Name)>,
    finished: BTreeSet<(Name, Name)>,
}

impl Works {
    pub fn is_finished(&self, cluster: &Name, template: &str) -> bool {
        self.finished.contains(&(cluster.clone(), template.into()))
    }

    /// What a retry inherits: the finished works that are still there.
    pub fn left(&self, enforced: &BTreeSet<(Name, Name)>) -> Works {
        Works { input_state: BTreeSet::new(), finished: &self.finished & enforced }
    }
}

impl RolloutChecker<'_> {
    pub(super) fn check_work(
        &mut self,
        world: &World,
        history: &History,
        cluster: &Name,
        template: &Name,
    ) -> CheckResult {
        let (name, work) = (&self.key.name, (cluster.clone(), template.clone()));
        let present = self.works_on(world, cluster).map(|work| &work["metadata"]["name"]).collect_vec();
        ensure!(present.len() == 1, "works: {name} has {present:?} on {cluster} at once");

        // Withdrawal does not wait until its cause is stored. If that is then lost, an unfinished work is given again.
        let may_be_lost = history.last_crash.is_some() || self.case.overwrites_a_status();
        let was_finished = self.works.finished.remove(&work);
        let is_first = self.works.input_state.insert(work);
        ensure!(is_first || (may_be_lost && !was_finished), "works: {name} gave {template} to {cluster} twice");
        if self.rollout.policies[0] != *template {
            self.covered.insert("a work follows another");
        }
        Ok(())
    }

    pub(super) fn read_work(&mut self, world: &World, cluster: &Name, template: &Name) {
        let is_finished = |work: &Value| {
            work["metadata"]["name"].as_str().unwrap().starts_with(&format!("default.{template}-"))
                && work["status"]["conditions"][1]["status"] == "True"
        };
        if self.works_on(world, cluster).any(is_finished) {
            self.works.finished.insert((cluster.clone(), template.clone()));
        }
    }

    /// Those that are being deleted are among them, since they are still on the spoke.
    fn works_on<'w>(&self, world: &'w World, cluster: &Name) -> impl Iterator<Item = &'w Value> {
        world.list(Kind::ManifestWork).filter(|work| {
            work["metadata"]["namespace"] == cluster.as_str()
                && work["metadata"]["labels"][labels::OWNER] == self.key.name.as_str()
        })
    }
}
