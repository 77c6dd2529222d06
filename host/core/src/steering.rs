//! The last word on a rollout, from its spec and from operators' requests together.
//!
//! The reconciler and the commands both read requests through here, so a dry run says what the controller would do.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use itertools::Itertools;
use tranche_api::{
    Address, FastHash, Key, Labels, Name, Time,
    cgu::{Cgu, RequestRecord},
    steering::{Request, RequestSpec, Verb},
};

use crate::text::{clip, rfc3339, some_of};

/// The requests on a hub.
#[derive(Clone, Debug, Default)]
pub struct Requests {
    by_target: HashMap<Key, BTreeMap<Address, Arc<Request>>, FastHash>,
    targets: HashMap<Address, Key, FastHash>,
}

impl Requests {
    /// Stores or (given `None`) removes the request at an address. Returns the targets that this concerns.
    pub fn put(&mut self, address: Address, request: Option<Arc<Request>>) -> Vec<Key> {
        let old = self.targets.remove(&address);
        if let Some(target) = &old
            && self.by_target.get_mut(target).is_some_and(|all| all.remove(&address).is_some() && all.is_empty())
        {
            self.by_target.remove(target);
        }
        let new = request.map(|request| {
            let target = request.target();
            self.targets.insert(address.clone(), target.clone());
            self.by_target.entry(target.clone()).or_default().insert(address, request);
            target
        });
        old.into_iter().chain(new).dedup().collect()
    }

    /// The requests about a rollout; given the empty key, those about the hub.
    pub fn about(&self, target: &Key) -> impl Iterator<Item = &Request> + Clone + use<'_> {
        self.by_target.get(target).into_iter().flat_map(BTreeMap::values).map(Arc::as_ref)
    }

    /// The freezes that nobody has lifted, those that have expired included.
    pub fn unlifted_freezes(&self) -> impl Iterator<Item = &Request> {
        let all = self.about(&Key::default());
        all.clone().filter(move |it| it.verb == Verb::Freeze && !is_lifted(it, all.clone()))
    }

    /// The freezes that apply now.
    pub fn freezes(&self, now: Time) -> Freezes<'_> {
        Freezes(self.unlifted_freezes().filter(|it| it.spec.until.is_none_or(|until| now < until)).collect())
    }
}

/// A later request under the same name is not lifted.
fn is_lifted<'r>(request: &Request, others: impl Iterator<Item = &'r Request>) -> bool {
    let mut lifting = others.filter(|it| matches!(it.verb, Verb::Resume | Verb::Unfreeze));
    lifting.any(|it| it.spec.lifts.contains(&request.key.name) && it.spec.at >= request.spec.at)
}

/// The fields of a resume or an unfreeze that lifts these requests. Its `at` may be moved on, but not back.
pub fn lifting<'r>(requests: impl Iterator<Item = &'r Request>) -> RequestSpec {
    let (lifts, times): (Vec<_>, Vec<_>) = requests.map(|it| (it.key.name.clone(), it.spec.at)).unzip();
    RequestSpec { lifts, at: times.into_iter().max().unwrap_or_default(), ..RequestSpec::default() }
}

/// The freezes that apply at one time.
#[derive(Clone, Debug, Default)]
pub struct Freezes<'a>(pub Vec<&'a Request>);

impl<'a> Freezes<'a> {
    /// The first that is about a cluster with these labels.
    pub fn on(&self, labels: &Labels) -> Option<&'a Request> {
        self.0.iter().copied().find(|freeze| freeze.selects(labels))
    }

    /// The first that is about every cluster.
    pub fn on_all(&self) -> Option<&'a Request> {
        self.0.iter().copied().find(|freeze| freeze.spec.selector.is_none())
    }
}

/// What one attempt of a rollout or a campaign has been told.
#[derive(Clone, Debug)]
pub struct Steering<'a> {
    uid: &'a Name,
    is_cancelled_in_spec: bool,
    attempt: u32,
    requests: Vec<&'a Request>,
}

impl<'a> Steering<'a> {
    /// For the attempt of this number, counted from 1.
    pub fn of(cgu: &'a Cgu, attempt: u32, requests: &'a Requests) -> Steering<'a> {
        Steering::about(&cgu.metadata.key(), &cgu.metadata.uid, cgu.spec.cancel, attempt, requests)
    }

    /// The same for any target of requests.
    pub(crate) fn about(
        target: &Key,
        uid: &'a Name,
        is_cancelled_in_spec: bool,
        attempt: u32,
        all: &'a Requests,
    ) -> Self {
        let requests = all.about(target).sorted_by_key(|it| it.spec.at).collect();
        Steering { uid, is_cancelled_in_spec, attempt, requests }
    }

    /// The requests that name this rollout, oldest first. Some may be for an earlier rollout of its name.
    pub fn requests(&self) -> &[&'a Request] {
        &self.requests
    }

    fn for_this_attempt(&self, verb: Verb) -> impl Iterator<Item = &'a Request> {
        let this = (verb, self.uid, self.attempt);
        self.requests.iter().copied().filter(move |it| (it.verb, &it.spec.uid, it.spec.attempt) == this)
    }

    /// The requests that pause it until a resume lifts them.
    ///
    /// A cancel or a skip that names another uid is among them. The rollout has been restored or made again since, and
    /// only a person knows whether that request still stands.
    pub fn pauses(&self) -> impl Iterator<Item = &'a Request> {
        let all = self.requests.iter().copied();
        let pauses = |it: &&Request| match it.verb {
            Verb::Cancel | Verb::Skip => it.spec.uid != *self.uid,
            verb => verb == Verb::Pause,
        };
        all.clone().filter(pauses).filter(move |it| !is_lifted(it, all.clone()))
    }

    /// The request that cancels it. `spec.cancel` may do so too.
    pub fn cancel(&self) -> Option<&'a Request> {
        self.for_this_attempt(Verb::Cancel).next()
    }

    /// Whether the spec or a request cancels it.
    pub fn is_cancelled(&self) -> bool {
        self.is_cancelled_in_spec || self.cancel().is_some()
    }

    /// The request for another attempt after this one. `spec.retry` may ask for that too.
    pub fn retry(&self) -> Option<&'a Request> {
        self.for_this_attempt(Verb::Retry).last()
    }

    /// The clusters to leave out, each with the request that says so. One may come more than once.
    pub fn skips(&self) -> impl Iterator<Item = (&'a Name, &'a Request)> {
        self.for_this_attempt(Verb::Skip).flat_map(|skip| skip.spec.clusters.iter().map(move |name| (name, skip)))
    }

    /// Whether someone has released the hold that began at this time.
    pub fn releases(&self, since: Time) -> bool {
        self.requests.iter().any(|it| it.verb == Verb::Resume && it.spec.since == Some(since))
    }

    /// The approvals that were given to this rollout, oldest first.
    pub fn approvals(&self) -> impl Iterator<Item = &'a Request> {
        self.requests.iter().copied().filter(|it| it.verb == Verb::Approve && it.spec.uid == *self.uid)
    }
}

/// What a rollout's status keeps of a request.
pub fn record(request: &Request) -> RequestRecord {
    let Request { verb, key, spec, .. } = request;
    let subject = match verb {
        Verb::Skip => some_of(&spec.clusters),
        Verb::Approve => spec.stage.to_string(),
        Verb::Freeze => request.selector_text(),
        _ => String::new(),
    };
    RequestRecord {
        verb: verb.name().into(),
        name: key.name.clone(),
        by: clip(spec.by.to_string(), 253).into(),
        at: spec.at,
        reason: clip(spec.reason.clone(), 1024),
        subject: clip(subject, 256),
        until: spec.until,
    }
}

/// "by USER at TIME", and the reason if one was given.
pub fn attribution(RequestRecord { by, at, reason, .. }: &RequestRecord) -> String {
    let why = if reason.is_empty() { String::new() } else { format!(" ({reason})") };
    format!("by {by} at {}{why}", rfc3339(*at))
}
