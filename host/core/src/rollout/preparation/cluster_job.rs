//! One job's views and actions on one cluster.
//!
//! Two rules make the clean-up safe to interrupt. Nothing is made on a spoke unless the rollout has a view of it, and
//! the last view goes only once the delete actions exist. And nothing is made while a delete action exists, so one that
//! does is newer than all that it must delete.

use itertools::Itertools;
use tranche_api::{
    Key, Name,
    owned::{Content, Owned, Seen},
};

use super::{
    architecture,
    cleanups::{self, CleanupRetry, Cleanups},
    manifests::{JobManifests, JobObject, spec_action},
    settings, turns,
};
use crate::{
    hub::{Address, Topic},
    rollout::{
        context::Context,
        io::{Priority, Put, Write},
        objects::owned,
        state::jobs::{JobKind, JobStage},
        timers::Timer,
    },
};

pub struct ClusterJob<'s, 'a> {
    pub cx: &'s mut Context<'a>,
    pub manifests: &'s JobManifests,
    pub cluster: &'s Name,
}

/// How far a clean-up has come.
#[derive(Clone, Copy, PartialEq)]
pub enum CleanupStatus {
    /// The delete actions do not exist yet.
    Pending,
    Requested,
    /// One has failed on the spoke, and will be tried again. Nothing waits for that.
    Retrying,
}

impl<'a> ClusterJob<'_, 'a> {
    pub fn clear(&mut self) {
        self.keep_only(&[&self.manifests.namespace_view]);
        self.order_deletion();
        self.claim(&self.manifests.namespace_view);
    }

    pub fn launch(&mut self) {
        let spec = self.cx.stored.jobs.spec.as_ref().filter(|_| self.manifests.kind == JobKind::Precache);
        // The manifests have one release image, and clusters of other architectures need their own.
        let own_spec = match spec.filter(|spec| spec.platform_images.is_some()) {
            Some(spec) => match architecture::platform_image_for(self.cx, spec, self.cluster) {
                Some(image) => Some(spec_action(spec, image)),
                None => return,
            },
            None => None,
        };
        let is_safe = self.cancel_deletion() & self.claim(&self.manifests.namespace_view);
        // The namespace is asked for first. What still overtakes it fails, and is asked for again.
        let is_ordered = is_safe && self.claim(&self.manifests.namespace);
        if is_ordered {
            for part in self.manifests.needs.iter().chain(&self.manifests.need_views) {
                self.claim(own_spec.as_ref().filter(|own| own.name == part.name).unwrap_or(part));
            }
        }
        if self.manifests.prerequisite_views().all(|view| self.own(view).is_some_and(|view| view.is_found)) {
            let is_watched = self.claim(&self.manifests.job_view);
            let exists = self.own(&self.manifests.job_view).is_some_and(|view| view.is_found);
            if is_ordered
                && is_watched
                && !exists
                && self.cx.stored.conditions.is_valid()
                && !settings::image(self.cx, self.manifests.kind).is_empty()
                && turns::may_order(self.cx, self.manifests.kind, self.cluster)
            {
                self.claim(&self.manifests.job);
            }
        }
    }

    pub fn watch(&mut self) {
        self.cancel_deletion();
        let views = self.manifests.running_views();
        if views.iter().filter(|view| self.claim(view)).count() == views.len() {
            self.keep_only(&views);
        }
    }

    /// A failed job stays on its spoke until the rollout ends, so that its log can be read. Nothing more is made there.
    pub fn keep_views(&mut self) {
        self.keep_only(&self.manifests.views().collect::<Vec<_>>());
        for view in self.manifests.views() {
            self.share(view);
        }
    }

    /// Has the job deleted from the spoke, and then removes the views.
    pub fn clean_up(&mut self, cleanups: &mut Cleanups) -> CleanupStatus {
        // A fleet's tries must not hold up the CGU's deletion, so the next waits until that has gone.
        if self.cx.is_deleted()
            && self.cx.has_finalizer()
            && self.own(&self.manifests.namespace_view).is_some()
            && cleanups.retried.contains_key(&(self.manifests.kind, self.cluster.clone()))
        {
            return CleanupStatus::Retrying;
        }
        // TALM's views carry no labels, and nothing else would take them away.
        for view in self.manifests.views() {
            if self.object(view).is_some_and(|view| view.owner.is_none()) {
                self.discard(view);
            }
        }
        let is_ordered = !self.manifests.creations().any(|part| self.may_have(part)) && self.order_deletion();
        let (status, views) = if !is_ordered {
            (CleanupStatus::Pending, self.manifests.views().collect())
        } else if self.retry_deletion(cleanups) {
            (CleanupStatus::Retrying, vec![&self.manifests.namespace_view])
        } else {
            (CleanupStatus::Requested, vec![])
        };
        self.keep_only(&views);
        status
    }

    /// Sees to the delete actions that have failed. Returns whether they are to be tried again.
    ///
    /// An agent carries an action out once, so a new try takes a new action. Between the two, a view of the namespace
    /// stands for the clean-up that is owed, as it does before the first.
    fn retry_deletion(&mut self, cleanups: &mut Cleanups) -> bool {
        let (manifests, now, id) = (self.manifests, self.cx.now, (self.manifests.kind, self.cluster.clone()));
        let actions = manifests.deletions.iter().filter_map(|part| Some((part, self.own(part)?)));
        let failed = actions.filter_map(|(part, it)| Some((part, &it.uid, cleanups::failure(it)?))).collect_vec();
        let Some((_, _, cause)) = failed.first().filter(|_| !cleanups.is_given_up(&id)) else { return false };
        let first = CleanupRetry { first_failure: now, last_try: now, replacing: vec![] };
        let retry = cleanups.retried.entry(id.clone()).or_insert(first);
        if !cleanups::may_outlive_deletion(self.cx) || self.cx.has_expired(Timer::CleanupLimit(retry.first_failure)) {
            cleanups.give_up(id, cause);
            return false;
        }
        if self.cx.has_expired(Timer::CleanupRetry(retry.last_try)) {
            (retry.last_try, retry.replacing) = (now, failed.iter().map(|(_, uid, _)| (*uid).clone()).collect());
        }
        self.cx.arm(Timer::CleanupRetry(retry.last_try));
        self.share(&manifests.namespace_view);
        if self.own(&manifests.namespace_view).is_some() {
            for (part, ..) in failed.iter().filter(|(_, uid, _)| retry.replacing.contains(uid)) {
                self.discard(part);
            }
        }
        true
    }

    fn order_deletion(&mut self) -> bool {
        self.manifests.deletions.iter().filter(|action| self.share(action)).count() == self.manifests.deletions.len()
    }

    /// An agent tries a failed action again when it restarts, so even one that found nothing to delete must go.
    fn cancel_deletion(&mut self) -> bool {
        self.manifests.deletions.iter().filter(|action| self.discard(action)).count() == self.manifests.deletions.len()
    }

    /// Deletes the rollout's views and create actions, but for these.
    pub fn keep_only(&mut self, kept: &[&JobObject]) {
        for part in self
            .manifests
            .creations()
            .chain(self.manifests.views())
            .filter(|part| kept.iter().all(|kept| kept.name != part.name))
        {
            if self.own(part).is_some() {
                self.discard(part);
            }
        }
    }

    fn address(&self, part: &JobObject) -> Address {
        (part.kind, Key::new(self.cluster.clone(), part.name.clone()))
    }

    fn object(&self, part: &JobObject) -> Option<&'a Owned> {
        self.cx.hub.owned.get(&self.address(part))
    }

    /// The object, if it is this rollout's and is not on its way out.
    pub fn own(&self, part: &JobObject) -> Option<&'a Owned> {
        owned::find(self.cx, &self.address(part))
    }

    /// Whether its create has been sent. That may land after any request that is sent now.
    fn is_coming(&self, part: &JobObject) -> bool {
        self.cx.input.creating.contains(&self.address(part))
    }

    fn may_have(&self, part: &JobObject) -> bool {
        self.own(part).is_some() || self.is_coming(part)
    }

    /// Whether the spoke has been asked for the Job and has not refused, so that it may run before a view shows it.
    pub fn has_ordered_job(&self) -> bool {
        let job = &self.manifests.job;
        self.may_have(job) && self.failure(job).is_none()
    }

    /// Why the spoke did not carry out a view or a create action. What exists already is as good as made.
    pub fn failure(&self, part: &JobObject) -> Option<&'a str> {
        match &self.own(part)?.seen {
            Seen::Failed(message) if !message.ends_with("already exists") => Some(message),
            _ => None,
        }
    }

    /// Whether the rollout has a view or a create action here.
    pub fn has_objects(&self) -> bool {
        self.manifests.views().chain(self.manifests.creations()).any(|part| self.may_have(part))
    }

    /// Whether some rollout has a view here, and so will clean the spoke. It must have all that TALM may have left at
    /// this stage, since those are found only by making ours in their place.
    pub fn has_views(&self, stage: JobStage) -> bool {
        match stage {
            JobStage::Running => self.manifests.running_views().iter().all(|view| self.is_shared(view)),
            JobStage::TimedOut | JobStage::Failed => self.manifests.views().all(|view| self.is_shared(view)),
            _ => self.manifests.views().any(|view| self.is_shared(view)),
        }
    }

    /// Finds the views of a job that TALM began, if its clean-up has yet to begin. Returns whether that is under way.
    pub fn adopt_views(&mut self, stage: JobStage) -> bool {
        let is_due = stage.is_open()
            && !self.has_views(stage)
            && !self.manifests.deletions.iter().any(|part| self.is_shared(part));
        if is_due {
            self.keep_views();
        }
        is_due
    }

    fn is_shared(&self, part: &JobObject) -> bool {
        self.object(part).is_some_and(|object| object.owner.is_some() && !object.deleting)
    }

    /// Makes an object the rollout's own, and returns whether it is. Someone else's is made anew, never adopted: a view
    /// may show an earlier job, and its removal does nothing to the spoke.
    fn claim(&mut self, part: &JobObject) -> bool {
        let Some(object) = self.own(part) else {
            match self.object(part) {
                Some(_) => _ = self.discard(part),
                None => self.send(part, None),
            }
            return false;
        };
        // An action follows edits until it is carried out.
        if object.seen == Seen::Pending
            && let (Some(Content::Action(has)), Content::Action(wanted)) = (&object.content, &*part.content)
            && !has.covers(wanted)
        {
            self.send(part, Some(object.version));
        }
        true
    }

    /// The same, where another rollout's object will do.
    pub fn share(&mut self, part: &JobObject) -> bool {
        self.is_shared(part) || self.claim(part)
    }

    /// Deletes an object, whosever it is. Returns whether it is gone, or going.
    pub fn discard(&mut self, part: &JobObject) -> bool {
        let Some(object) = self.object(part) else { return !self.is_coming(part) };
        let other = object.owner.clone().filter(|_| !owned::owns(self.cx, object));
        self.cx.output.topics.extend(other.map(Topic::Owner));
        if !object.deleting {
            let (kind, key) = self.address(part);
            self.cx.write(Priority::Action, Write::Delete(kind, key, object.uid.clone()));
        }
        object.deleting
    }

    fn send(&mut self, JobObject { name, content, .. }: &JobObject, replaces: Option<u64>) {
        let key = Key::new(self.cluster.clone(), name.clone());
        let put = Put { replaces, ..Put::new(key, Content::clone(content)) };
        self.cx.write(Priority::Action, Write::Put(put));
    }
}
