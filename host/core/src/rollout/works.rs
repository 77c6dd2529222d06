//! Rolls out ManifestWorks: each cluster has the work of the step that it is at, and no other.

use itertools::Itertools;
use tranche_api::{
    Key, Kind, Name,
    owned::{Content, Owned},
    work::{Template, Work},
};

use super::{
    Priority, Put, Turn,
    enforcement::Seating,
    reason::{Refusal, Wait},
    state::{Phase, StuckWork},
    validation::problem,
};
use crate::{hook::Outcome, hub::Topic};

impl<'a> Turn<'a> {
    /// Finds the listed templates, and records them as the steps.
    pub(super) fn validate_templates(&mut self) -> Result<(), Refusal> {
        self.state.templates = self.at.cgu.spec.manifest_work_templates.clone();
        let (mut missing, mut problems) = (vec![], vec![]);
        for name in self.state.templates.clone() {
            match self.template(&name).map(|template| template.fault.clone()) {
                None => missing.push(name),
                Some(fault) => {
                    problems.extend(fault.map(|fault| problem(format!("ManifestWorkReplicaSet {name}"), fault)))
                }
            }
        }
        if !missing.is_empty() {
            return Err(Refusal::MissingTemplates(missing));
        }
        if problems.is_empty() { Ok(()) } else { Err(Refusal::Spec(problems)) }
    }

    fn template(&mut self, name: &Name) -> Option<&'a std::sync::Arc<Template>> {
        let key = Key::new(self.at.cgu.metadata.namespace.clone(), name.clone());
        let template = self.at.hub.templates.get(&key);
        self.wants.topics.push(Topic::Object(Kind::ManifestWorkReplicaSet, key));
        template
    }

    fn desired_work_name(&self, template: &Name) -> Name {
        format!("{}.{template}", self.at.cgu.metadata.namespace).into()
    }

    /// The name of each step's work, which is the same on every cluster.
    pub(super) fn work_names(&mut self) -> Vec<Name> {
        let desired = self.state.templates.iter().map(|template| self.desired_work_name(template)).collect_vec();
        desired.iter().map(|desired| self.name_for("", desired)).collect()
    }

    /// One of the rollout's works. Someone else's, or one that is on its way out, says nothing of this rollout.
    pub(super) fn work(&self, cluster: &Name, name: &Name) -> Option<&'a Work> {
        let object = self.at.hub.owned.get(&(Kind::ManifestWork, Key::new(cluster.clone(), name.clone())))?;
        object.work.as_deref().filter(|_| !object.deleting && self.owns(object))
    }

    /// The work that a cluster has not got past, or its last if it has failed after that.
    pub(super) fn current_work(&mut self, cluster: &Name, step: usize) -> Option<StuckWork> {
        let step = step.min(self.state.templates.len().checked_sub(1)?);
        let (name, work) = (self.state.templates[step].clone(), self.work_names().swap_remove(step));
        let status = self.work(cluster, &work).map(|work| work.details.clone()).unwrap_or_default();
        Some(StuckWork { name, status })
    }

    /// Whether an object is a finished work that a restart would have to give its cluster again, since the hub has yet
    /// to store what came of it.
    pub(super) fn is_only_proof(&mut self, key: &Key, object: &Owned) -> bool {
        let stored = self.at.stored;
        let is_finished = object.work.as_ref().is_some_and(|work| work.is_complete) && stored.phase() == Phase::Rolling;
        let Some(at) = stored.position(&key.namespace).filter(|_| is_finished) else { return false };
        let names = self.work_names();
        names.get(at.step).or(names.last()) == Some(&key.name) && !self.is_deleted() && !self.is_called_off()
    }

    /// A deleted work cannot show again that it was complete. So works follow the stored state, never the draft.
    pub(super) fn keep_works(&mut self, seating: &Seating, may_start: bool) {
        let (names, stored) = (self.work_names(), self.at.stored);
        let keeps_finished = !self.deletes_objects();
        self.remove_where(if may_start { Priority::Enforce } else { Priority::Withdraw }, |turn, (kind, key), _| {
            let cluster = &key.namespace;
            let is_complete = turn.state.outcome(cluster) == Some(Outcome::Complete);
            let wanted = match stored.position(cluster) {
                Some(at) if seating.has(cluster) || is_complete => names.get(at.step).or(names.last()),
                None if is_complete && (keeps_finished || seating.has(cluster)) => names.last(),
                _ => None,
            };
            *kind == Kind::ManifestWork && wanted != Some(&key.name)
        });
        for (step, template) in self.state.templates.clone().into_iter().enumerate() {
            let Some(found) = self.template(&template).filter(|found| found.fault.is_none()) else {
                self.waits.extend((!seating.is_past(step)).then_some(Wait::MissingTemplate(template)));
                continue;
            };
            let desired_name = self.desired_work_name(&template);
            let is_stored = |cluster: &&Name| stored.position(cluster).is_some_and(|at| at.step == step);
            for cluster in seating.at(step).filter(|_| may_start).filter(is_stored) {
                let key = |step: usize| Key::new(cluster.clone(), names[step].clone());
                // Two works that hold the same object would fight over it, so any other must be gone from the spoke.
                // After a retry, that may be a later one.
                let is_there =
                    |other| other != step && self.at.hub.owned.contains_key(&(Kind::ManifestWork, key(other)));
                if (0..names.len()).any(is_there) {
                    continue;
                }
                let (desired_name, content) = (desired_name.clone(), Content::Work(found.clone()));
                let work = Put { key: key(step), desired_name, policy: Name::default(), content, replaces: None };
                self.ensure(Priority::Enforce, work);
            }
        }
    }
}
