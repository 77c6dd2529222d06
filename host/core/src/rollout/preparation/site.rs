//! One job's views and actions on one cluster.
//!
//! Two rules make the clean-up safe to interrupt. Nothing is made on a spoke unless the rollout has a view of it, and
//! the last view goes only once the delete actions exist. And nothing is made while a delete action exists, so one that
//! does is newer than all that it must delete.

use tranche_api::{
    Key, Name,
    owned::{Content, Owned, Seen, covers},
};

use super::{
    Job, Stage,
    kit::{Kit, Part, spec_action},
};
use crate::{
    hub::{Address, Topic},
    rollout::{Priority, Put, Turn, Write},
};

/// A step's work on one cluster.
pub(super) struct Site<'s, 'a> {
    pub turn: &'s mut Turn<'a>,
    pub kit: &'s Kit,
    pub cluster: &'s Name,
}

/// How far a clean-up has come.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Sweep {
    /// The delete actions do not exist yet.
    Unordered,
    Ordered,
    /// One has failed on the spoke, and will be tried again. Nothing waits for that.
    Retried,
}

impl<'a> Site<'_, 'a> {
    pub fn clear(&mut self) {
        self.keep_only(&[&self.kit.namespace_view]);
        self.order_deletion();
        self.claim(&self.kit.namespace_view);
    }

    pub fn launch(&mut self) {
        let spec = self.turn.at.stored.preparation.spec.as_ref().filter(|_| self.kit.of == Job::Precache);
        // The kit has one release image, and clusters of other architectures need their own.
        let own_spec = match spec.filter(|spec| spec.platform_images.is_some()) {
            Some(spec) => match self.turn.platform_image_for(spec, self.cluster) {
                Some(image) => Some(spec_action(spec, image)),
                None => return,
            },
            None => None,
        };
        let is_safe = self.call_off_deletion() & self.claim(&self.kit.namespace_view);
        // The namespace is asked for first. What still overtakes it fails, and is asked for again.
        let is_ordered = is_safe && self.claim(&self.kit.namespace);
        if is_ordered {
            for part in self.kit.needs.iter().chain(&self.kit.need_views) {
                self.claim(own_spec.as_ref().filter(|own| own.name == part.name).unwrap_or(part));
            }
        }
        if self.kit.proofs().all(|view| self.own(view).is_some_and(|view| view.is_found)) {
            let is_watched = self.claim(&self.kit.job_view);
            let exists = self.own(&self.kit.job_view).is_some_and(|view| view.is_found);
            if is_ordered
                && is_watched
                && !exists
                && self.turn.at.stored.is_valid()
                && !self.turn.job_image(self.kit.of).is_empty()
            {
                self.claim(&self.kit.job);
            }
        }
    }

    pub fn watch(&mut self) {
        self.call_off_deletion();
        let views = self.kit.running_views();
        if views.iter().filter(|view| self.claim(view)).count() == views.len() {
            self.keep_only(&views);
        }
    }

    /// A failed job stays on its spoke until the rollout ends, so that its log can be read. Nothing more is made there.
    pub fn leave_in_view(&mut self) {
        self.keep_only(&self.kit.views().collect::<Vec<_>>());
        for view in self.kit.views() {
            self.share(view);
        }
    }

    /// Has the job deleted from the spoke, and then removes the views.
    pub fn sweep(&mut self) -> Sweep {
        if self.is_retry_deferred() {
            return Sweep::Retried;
        }
        // TALM's views carry no labels, and nothing else would take them away.
        for view in self.kit.views() {
            if self.object(view).is_some_and(|view| view.owner.is_none()) {
                self.discard(view);
            }
        }
        let is_ordered = !self.kit.creations().any(|part| self.may_have(part)) && self.order_deletion();
        let (sweep, views) = if !is_ordered {
            (Sweep::Unordered, self.kit.views().collect())
        } else if self.retry_deletion() {
            (Sweep::Retried, vec![&self.kit.namespace_view])
        } else {
            (Sweep::Ordered, vec![])
        };
        self.keep_only(&views);
        sweep
    }

    fn order_deletion(&mut self) -> bool {
        self.kit.deletions.iter().filter(|action| self.share(action)).count() == self.kit.deletions.len()
    }

    /// An agent tries a failed action again when it restarts, so even one that found nothing to delete must go.
    fn call_off_deletion(&mut self) -> bool {
        self.kit.deletions.iter().filter(|action| self.discard(action)).count() == self.kit.deletions.len()
    }

    /// Deletes the rollout's views and create actions, but for these.
    pub fn keep_only(&mut self, kept: &[&Part]) {
        for part in
            self.kit.creations().chain(self.kit.views()).filter(|part| kept.iter().all(|kept| kept.name != part.name))
        {
            if self.own(part).is_some() {
                self.discard(part);
            }
        }
    }

    fn address(&self, part: &Part) -> Address {
        (part.content.kind(), Key::new(self.cluster.clone(), part.name.clone()))
    }

    fn object(&self, part: &Part) -> Option<&'a Owned> {
        self.turn.at.hub.owned.get(&self.address(part))
    }

    /// The object, if it is this rollout's and is not on its way out.
    pub fn own(&self, part: &Part) -> Option<&'a Owned> {
        self.object(part).filter(|object| !object.deleting && self.turn.owns(object))
    }

    /// Whether its create has been sent. That may land after any request that is sent now.
    fn is_coming(&self, part: &Part) -> bool {
        self.turn.at.creating.contains(&self.address(part))
    }

    fn may_have(&self, part: &Part) -> bool {
        self.own(part).is_some() || self.is_coming(part)
    }

    /// Whether the spoke has been asked for the Job and has not refused, so that it may run before a view shows it.
    pub fn has_ordered_job(&self) -> bool {
        let job = &self.kit.job;
        self.may_have(job) && self.failure(job).is_none()
    }

    /// Why the spoke did not carry out a view or a create action. What exists already is as good as made.
    pub fn failure(&self, part: &Part) -> Option<&'a str> {
        match &self.own(part)?.seen {
            Seen::Failed(message) if !message.ends_with("already exists") => Some(message),
            _ => None,
        }
    }

    /// Whether the rollout has a view or a create action here.
    pub fn is_held(&self) -> bool {
        self.kit.views().chain(self.kit.creations()).any(|part| self.may_have(part))
    }

    /// Whether some rollout has a view here, and so will clean the spoke. It must have all that TALM may have left at
    /// this stage, since those are found only by making ours in their place.
    pub fn is_in_view(&self, stage: Stage) -> bool {
        match stage {
            Stage::Running => self.kit.running_views().iter().all(|view| self.is_shared(view)),
            Stage::TimedOut | Stage::Failed => self.kit.views().all(|view| self.is_shared(view)),
            _ => self.kit.views().any(|view| self.is_shared(view)),
        }
    }

    /// Finds the views of a job that TALM began, if its clean-up has yet to begin. Returns whether that is under way.
    pub fn bring_into_view(&mut self, stage: Stage) -> bool {
        let is_due =
            stage.is_open() && !self.is_in_view(stage) && !self.kit.deletions.iter().any(|part| self.is_shared(part));
        if is_due {
            self.leave_in_view();
        }
        is_due
    }

    fn is_shared(&self, part: &Part) -> bool {
        self.object(part).is_some_and(|object| object.owner.is_some() && !object.deleting)
    }

    /// Makes an object the rollout's own, and returns whether it is. Someone else's is made anew, never adopted: a view
    /// may show an earlier job, and its removal does nothing to the spoke.
    fn claim(&mut self, part: &Part) -> bool {
        let Some(object) = self.own(part) else {
            match self.object(part) {
                Some(_) => _ = self.discard(part),
                None => self.send(part, None),
            }
            return false;
        };
        // An action follows edits until it is carried out.
        if let (Some(Content::Action(has)), Content::Action(wanted)) = (&object.content, &part.content)
            && object.seen == Seen::Pending
            && !covers(has, wanted)
        {
            self.send(part, Some(object.version));
        }
        true
    }

    /// The same, where another rollout's object will do.
    pub fn share(&mut self, part: &Part) -> bool {
        self.is_shared(part) || self.claim(part)
    }

    /// Deletes an object, whosever it is. Returns whether it is gone, or going.
    pub fn discard(&mut self, part: &Part) -> bool {
        let Some(object) = self.object(part) else { return !self.is_coming(part) };
        let other = object.owner.clone().filter(|_| !self.turn.owns(object));
        self.turn.wants.topics.extend(other.map(Topic::Owner));
        if !object.deleting {
            let (kind, key) = self.address(part);
            self.turn.write(Priority::Action, Write::Delete(kind, key, object.uid.clone()));
        }
        object.deleting
    }

    fn send(&mut self, Part { name, content }: &Part, replaces: Option<u64>) {
        let key = Key::new(self.cluster.clone(), name.clone());
        let put = Put { key, desired_name: name.clone(), policy: Name::default(), content: content.clone(), replaces };
        self.turn.write(Priority::Action, Write::Put(put));
    }
}
