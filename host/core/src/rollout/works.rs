//! Rolls out ManifestWorks: each cluster has the work of the step that it is at, and no other.

use std::collections::HashMap;

use chrono::TimeDelta;
use itertools::Itertools;
use serde_json::json;
use tranche_api::{
    Key, Kind, Name, Time,
    owned::{Content, Owned},
    work::{Freshness, Orphaning, Progress, Template, Work},
};

use super::{
    Priority, Put, Turn, Write,
    enforcement::Seating,
    reason::{Refusal, Wait},
    state::{Ended, Phase, StuckWork},
    validation::problem,
};
use crate::{
    hook::Outcome,
    hub::Topic,
    text::{clip, stamp},
};

/// The time for a spoke's controller to react to an update, and for the work agent to read the status again, which it
/// does every 10 to 19 seconds.
const STATUS_DELAY: TimeDelta = TimeDelta::seconds(30);

/// How long a rollout waits for an agent to take up a `deleteOption`.
const ORPHAN_TIMEOUT: TimeDelta = TimeDelta::seconds(60);

/// What the reason of a cluster begins with if the Lifecycle Agent failed it. The agent's message follows.
pub(crate) const STAGE_FAILED: &str = "the Lifecycle Agent reports a failure: ";

/// The most that is kept of that message.
const MESSAGE_BYTES: usize = 768;

/// The works that report their expected values from a status that may be stale.
#[derive(Clone, Debug, Default)]
pub(super) struct Memory {
    /// Since when each has done so.
    doubted_since: HashMap<Key, Time>,
}

/// Whether an object is a work whose agent has not taken up its `deleteOption` in time. Deleting it would still remove
/// its objects, so it stays, and holds nothing up, until the agent has.
pub(super) fn awaits_offline_agent(object: &Owned, now: Time) -> bool {
    let orphaning = object.work.as_ref().and_then(|work| work.orphaning);
    matches!(orphaning, Some(Orphaning::Requested(since)) if now - since >= ORPHAN_TIMEOUT)
}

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
    fn work(&self, cluster: &Name, name: &Name) -> Option<&'a Work> {
        let object = self.at.hub.owned.get(&(Kind::ManifestWork, Key::new(cluster.clone(), name.clone())))?;
        object.work.as_deref().filter(|_| !object.deleting && self.owns(object))
    }

    /// Fails the clusters whose work has failed, and times those whose work may be reporting a stale status. It must
    /// run before [`Self::is_work_complete`] is asked.
    pub(super) fn review_works(&mut self) {
        let (names, now) = (self.work_names(), self.at.now);
        let current = self.state.flight().filter_map(|(cluster, at)| {
            let name = names.get(at.step)?;
            Some((Key::new(cluster.clone(), name.clone()), self.work(cluster, name)?))
        });
        let current = current.collect_vec();
        let before = std::mem::take(&mut self.memory.works.doubted_since);
        let mut stale = vec![];
        for (key, work) in current {
            match &work.progress {
                Progress::Failed(message) => {
                    let reason = format!("{STAGE_FAILED}{}", clip(message.clone(), MESSAGE_BYTES));
                    self.end(&key.namespace, Ended::because(Outcome::Failed, reason));
                }
                Progress::Reported(freshness @ (Freshness::Unknown | Freshness::Stale)) => {
                    let since = before.get(&key).map_or(now, |since| now.min(*since));
                    if self.reached(since + STATUS_DELAY) && *freshness == Freshness::Stale {
                        stale.push(key.namespace.clone());
                    }
                    self.memory.works.doubted_since.insert(key, since);
                }
                Progress::Pending | Progress::Reported(Freshness::Current) => {}
            }
        }
        self.waits.extend((!stale.is_empty()).then_some(Wait::StaleWork(stale)));
    }

    /// Whether a cluster has the work of this name, and that is complete. Values whose freshness is unknown count once
    /// they have stood for [`STATUS_DELAY`].
    pub(super) fn is_work_complete(&self, cluster: &Name, name: &Name) -> bool {
        let since = self.memory.works.doubted_since.get(&Key::new(cluster.clone(), name.clone()));
        self.work(cluster, name).is_some_and(Work::meets_expectations)
            && since.is_none_or(|since| self.at.now - *since >= STATUS_DELAY)
    }

    /// Whether the Lifecycle Agent failed a cluster, which would otherwise have run into its timeout.
    pub(super) fn has_failed_stage(&self, cluster: &Name) -> bool {
        self.state.results.get(cluster).is_some_and(|ended| ended.reason.starts_with(STAGE_FAILED))
    }

    /// Sees to it that deleting an object removes nothing from a spoke unless its template asked for that. Returns
    /// whether it may be deleted now.
    pub(super) fn orphan_before_deletion(&mut self, priority: Priority, key: &Key, object: &Owned) -> bool {
        match object.work.as_ref().and_then(|work| work.orphaning) {
            None => return true,
            Some(Orphaning::Needed) => self.patch_work(priority, key, object),
            Some(Orphaning::Requested(since)) => self.wake_at(since + ORPHAN_TIMEOUT),
        }
        false
    }

    fn patch_work(&mut self, priority: Priority, key: &Key, object: &Owned) {
        if let Some(mut patch) = object.work.as_ref().and_then(|work| work.patch(stamp(self.at.now))) {
            patch["metadata"]["resourceVersion"] = json!(object.version.to_string());
            self.write(priority, Write::Patch(Kind::ManifestWork, key.clone(), patch));
        }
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
        let is_finished =
            object.work.as_deref().is_some_and(Work::meets_expectations) && stored.phase() == Phase::Rolling;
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
            let is_stored = |cluster: &&Name| stored.position(cluster).is_some_and(|at| at.step == step);
            for cluster in seating.at(step).filter(is_stored) {
                let address = (Kind::ManifestWork, Key::new(cluster.clone(), names[step].clone()));
                if let Some(object) = self.at.hub.owned.get(&address).filter(|it| !it.deleting && self.owns(it)) {
                    self.patch_work(Priority::Enforce, &address.1, object);
                }
            }
            let Some(found) = self.template(&template).filter(|found| found.fault.is_none()) else {
                self.waits.extend((!seating.is_past(step)).then_some(Wait::MissingTemplate(template)));
                continue;
            };
            let desired_name = self.desired_work_name(&template);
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
