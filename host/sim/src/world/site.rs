//! One site: what it really holds, and what it does about the policies that the hub gives it.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::{Range, RangeInclusive},
    rc::Rc,
};

use chrono::TimeDelta;
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};
use serde_json::Value;
use tranche_api::{Key, Name, Time, owned::Scope, version::Version};

use super::{
    Behaviour, Breakdown, HUB_AGE, Job,
    child::{ChildPolicy, Status},
    content::{Content, Template},
    queue::{EventQueue, PropagatorTask, Scheduled},
    replica::{Applied, Replica, demands, meets},
    setup::is_pattern_of,
};

/// How long the hub takes to notice that a site is cut off: five times the duration of its Lease.
const NOTICED_AFTER: TimeDelta = TimeDelta::minutes(5);

/// A managed cluster, far from the hub.
pub struct Site {
    name: Name,
    behaviour: Behaviour,
    seed: u64,
    /// What its own clock reads at zero.
    zero: Time,
    policies: BTreeMap<Key, PolicyState>,
    /// The policies that it has lost for good.
    lost: BTreeSet<Key>,
    /// The version that it really has, and the one before that.
    version: Option<Version>,
    previous_version: Option<Version>,
    /// When it reports that version, if it has yet to.
    report_at: Option<TimeDelta>,
}

/// Where a site is with one policy.
#[derive(Default)]
struct PolicyState {
    /// The truth, whatever has been evaluated or reported.
    held: Applied,
    replica: Option<Replica>,
    /// When the change that is under way is done, and what the site then holds.
    change: Option<(TimeDelta, Applied)>,
    /// When it was last put in the queue for.
    woken_at: Option<TimeDelta>,
    /// The content that it last got, if it has a version.
    content: Option<Rc<Content>>,
    /// While a try lasts: whether it comes to nothing.
    is_failing: Option<bool>,
}

impl PolicyState {
    /// Meets each template that newly asks for the site's version. Any other edit of such a template is work to do.
    fn take_in(&mut self, content: &Rc<Content>, version: &Version) {
        if self.content.as_ref().is_some_and(|old| Rc::ptr_eq(old, content)) {
            return;
        }
        let old = self.content.replace(content.clone());
        let asks = |template: &&Rc<Template>| template.release.as_ref() == Some(version);
        let asked = |name: &Name| old.iter().flat_map(|old| &old.templates).filter(asks).any(|it| it.name == *name);
        self.held.extend(demands(content.templates.iter().filter(asks).filter(|it| !asked(&it.name)).map(Rc::as_ref)));
    }
}

impl Site {
    pub fn new(name: Name, behaviour: Behaviour, seed: u64, zero: Time, queue: &mut EventQueue) -> Site {
        let zero = zero + behaviour.clock_offset;
        let site = Site {
            name,
            behaviour,
            seed,
            zero,
            policies: BTreeMap::new(),
            lost: BTreeSet::new(),
            version: None,
            previous_version: None,
            report_at: None,
        };
        for time in site.unavailable().flat_map(|outage| [outage.start, outage.end]) {
            queue.at(time, Scheduled::PropagatorTask(PropagatorTask::Connection(site.name.clone())));
        }
        for outage in &site.behaviour.cut_off {
            queue.at(outage.end, Scheduled::PropagatorTask(PropagatorTask::Reconnect(site.name.clone())));
        }
        site
    }

    /// The new site, at the version that it begins with.
    pub fn at(self, version: Option<Version>) -> Site {
        Site { version, ..self }
    }

    pub fn version(&self) -> Option<&Version> {
        self.version.as_ref()
    }

    /// Takes it to a version, if it has one at all. It then meets the templates that ask for that release, and no longer
    /// those that ask for another.
    pub fn install(&mut self, version: Version, queue: &mut EventQueue) {
        let Some(old) = self.version.take_if(|old| *old != version) else { return };
        let (answer_at, mut changed) = (queue.now() + self.behaviour.lag, vec![]);
        for (policy, PolicyState { held, content, replica, .. }) in &mut self.policies {
            for template in content.iter().flat_map(|content| &content.templates) {
                let Some(is_met) = template.release.as_ref().map(|release| *release == version) else { continue };
                if is_met != meets(held, template) {
                    held.remove(&template.name);
                    held.extend(demands(is_met.then_some(&**template)));
                    replica.iter_mut().for_each(|replica| replica.notice_change(answer_at));
                    changed.push(policy.clone());
                }
            }
        }
        changed.iter().for_each(|policy| self.wake(policy, queue));
        let upgraded = PropagatorTask::Upgraded(self.name.clone(), Box::new([old.clone(), version.clone()]));
        queue.after(TimeDelta::zero(), Scheduled::PropagatorTask(upgraded));
        let report = Scheduled::PropagatorTask(PropagatorTask::ReportVersion(self.name.clone()));
        self.report_at = Some(queue.after(self.behaviour.reports_version_after, report));
        (self.version, self.previous_version) = (Some(version), Some(old));
    }

    /// Takes it back to the version that it had before.
    pub fn roll_back(&mut self, queue: &mut EventQueue) {
        if let Some(version) = self.previous_version.clone() {
            self.install(version, queue);
            self.previous_version = None;
        }
    }

    /// Its version, if it is to report that now.
    pub fn take_report(&mut self, now: TimeDelta) -> Option<Version> {
        let is_online = self.is_online(now);
        self.report_at.take_if(|at| is_online && *at <= now).and(self.version.clone())
    }

    /// Begins a try at a policy or a template. Returns whether it comes to nothing.
    pub fn begin_try(&mut self, step: &Key) -> bool {
        let fails = self.behaviour.failed_tries > 0 && self.behaviour.fails_at_first.contains(&step.name);
        self.behaviour.failed_tries -= u32::from(fails);
        fails
    }

    /// Whether it hears from the hub and reports to it.
    pub fn is_online(&self, now: TimeDelta) -> bool {
        !self.behaviour.offline.iter().chain(&self.behaviour.cut_off).any(|outage| outage.contains(&now))
    }

    /// Whether the hub takes it to be online.
    pub fn is_available(&self, now: TimeDelta) -> bool {
        !self.unavailable().any(|outage| outage.contains(&now))
    }

    fn unavailable(&self) -> impl Iterator<Item = Range<TimeDelta>> {
        let noticed = self.behaviour.cut_off.iter().map(|outage| outage.start + NOTICED_AFTER..outage.end);
        self.behaviour.offline.iter().cloned().chain(noticed.filter(|outage| !outage.is_empty()))
    }

    /// Whether enforcing a policy, or applying a template's work, ever takes effect.
    pub fn can_meet(&self, step: &Key) -> bool {
        !self.behaviour.never.contains(&step.name) && !self.lost.contains(step)
    }

    /// Puts its breakdowns in the queue, the first time that it completes.
    pub fn complete(&mut self, queue: &mut EventQueue) {
        for Breakdown { after, damage } in std::mem::take(&mut self.behaviour.breakdowns) {
            let task = PropagatorTask::Break(self.name.clone(), damage);
            queue.after(self.draw(&after, "breakdown"), Scheduled::PropagatorTask(task));
        }
    }

    /// Keeps enforcement from making it meet these policies again.
    pub fn lose(&mut self, policies: &[Key]) {
        self.lost.extend(policies.iter().cloned());
    }

    /// Cuts it off from now on.
    pub fn disconnect(&mut self, queue: &mut EventQueue) {
        self.behaviour.cut_off.push(queue.now()..TimeDelta::MAX);
        queue.after(NOTICED_AFTER, Scheduled::PropagatorTask(PropagatorTask::Connection(self.name.clone())));
    }

    /// Whether its Lifecycle Agent gives up the stage that a template asks for.
    pub fn fails_stage(&self, template: &Key) -> bool {
        self.behaviour.failed_stages.contains(&template.name)
    }

    /// What hub templates render to for it.
    pub fn hub_value(&self) -> &Name {
        &self.behaviour.hub_value
    }

    pub fn set_hub_value(&mut self, value: Name) {
        self.behaviour.hub_value = value;
    }

    /// Whether it really meets this content of a policy.
    pub fn holds(&self, policy: &Key, content: &Content) -> bool {
        match self.policies.get(policy) {
            Some(state) => content.templates.iter().all(|template| meets(&state.held, template)),
            None => {
                let has_release = |it: &Rc<Template>| it.release.is_some() && it.release == self.version;
                self.behaviour.compliant.contains(&policy.name) || content.templates.iter().all(has_release)
            }
        }
    }

    /// Makes it meet this content of a policy, or none, without any enforcement.
    pub fn drift(&mut self, policy: &Key, content: Option<&Content>, noticed_at: TimeDelta) {
        let state = self.policies.entry(policy.clone()).or_default();
        state.held = demands(content.iter().flat_map(|content| &content.templates).map(AsRef::as_ref));
        state.replica.iter_mut().for_each(|replica| replica.notice_change(noticed_at));
    }

    /// Brings one policy up to now, given the child on the hub. Returns the status that the site writes to it.
    pub fn sync(&mut self, policy: &Key, child: Option<&ChildPolicy>, queue: &mut EventQueue) -> Option<Status> {
        let now = queue.now();
        // Every site has answered the policies that the hub begins with.
        let online = self.is_online(now) || now <= -HUB_AGE;
        self.finish(policy, queue);
        self.evaluate(policy, queue);
        if online {
            self.observe(policy, child, now);
            self.evaluate(policy, queue);
        }
        self.enforce(policy, now);
        self.wake(policy, queue);
        self.policies.get_mut(policy)?.replica.as_mut().filter(|_| online)?.take_status()
    }

    /// One of the objects that its policies' templates have become.
    pub fn policy_object(&self, Scope { resource, namespace, name }: &Scope) -> Option<Value> {
        let kind = resource.split('.').next()?.replace("policies", "policy");
        self.replicas().filter(|_| *namespace == self.name).find_map(|(_, it)| it.object(&self.name, &kind, name))
    }

    fn replicas(&self) -> impl Iterator<Item = (&Key, &Replica)> {
        self.policies.iter().filter_map(|(policy, state)| Some((policy, state.replica.as_ref()?)))
    }

    fn observe(&mut self, policy: &Key, child: Option<&ChildPolicy>, now: TimeDelta) {
        let Some(child) = child else {
            return self.policies.get_mut(policy).into_iter().for_each(|state| state.replica = None);
        };
        if !self.policies.contains_key(policy) {
            let complies = self.behaviour.compliant.contains(&policy.name);
            self.drift(policy, complies.then_some(&child.content), now);
        }
        let state = self.policies.entry(policy.clone()).or_default();
        if let Some(version) = &self.version {
            state.take_in(&child.content, version);
        }
        match &mut state.replica {
            Some(replica) => replica.observe(child, now + self.behaviour.lag),
            none => *none = Some(Replica::new(child, now)),
        }
    }

    /// Ends a change whose time is up. That time includes the site's lag, so it answers at once.
    fn finish(&mut self, policy: &Key, queue: &mut EventQueue) {
        let now = queue.now();
        let Some(state) = self.policies.get_mut(policy) else { return };
        let Some((_, made)) = state.change.take_if(|(done_at, _)| *done_at <= now) else { return };
        let templates = state.content.iter().flat_map(|content| &content.templates);
        let release = templates.filter(|it| meets(&made, it)).filter_map(|it| it.release.clone()).next_back();
        state.held.extend(made);
        state.replica.iter_mut().for_each(|replica| _ = replica.evaluate_by(now, |_| true));
        if let Some(release) = release {
            self.install(release, queue);
        }
        let undone = self.behaviour.undoes.iter().filter(|(by, _)| *by == policy.name);
        for other in undone.map(|(_, other)| Key::new(policy.namespace.clone(), other.clone())).collect::<Vec<_>>() {
            self.drift(&other, None, now + self.behaviour.lag);
            self.wake(&other, queue);
        }
    }

    fn evaluate(&mut self, policy: &Key, queue: &mut EventQueue) {
        let (now, mut is_changed) = (queue.now(), false);
        let due = self.policies.get(policy).and_then(|state| Some(state.replica.as_ref()?.due(now)));
        for template in due.into_iter().flatten() {
            let (is_pending, violation) = (self.is_pending(&template), self.violation(policy));
            let Some(PolicyState { held, replica: Some(replica), .. }) = self.policies.get_mut(policy) else { return };
            let is_met = (!is_pending).then(|| meets(held, &template));
            is_changed |= replica.evaluate(policy, &template.name, is_met, violation.as_deref(), now, self.zero + now);
        }
        if !is_changed {
            return;
        }
        let answer_at = now + self.behaviour.lag;
        let waiting = self.policies.iter_mut().filter_map(|(key, state)| {
            let waits = state.replica.as_mut()?.evaluate_by(answer_at, |template| !template.waits_for.is_empty());
            waits.then(|| key.clone())
        });
        for other in waiting.collect::<Vec<_>>() {
            self.wake(&other, queue);
        }
    }

    /// Its own message for a policy, which begins as the config policy controller's do.
    fn violation(&self, policy: &Key) -> Option<String> {
        let text = self.behaviour.violations.get(&policy.name)?.replace("{cluster}", &self.name);
        Some(if text.starts_with("NonCompliant;") { text } else { format!("NonCompliant; violation - {text}") })
    }

    /// A dependency that the site does not have counts as satisfied, since the input may be only part of a hub.
    fn is_pending(&self, template: &Template) -> bool {
        template.waits_for.iter().any(|(name, wanted)| {
            let verdict = self.replicas().find_map(|(Key { namespace, name: policy }, replica)| {
                let is_named = name == policy || *name == format!("{namespace}.{policy}");
                if is_named { replica.is_compliant() } else { replica.verdict_of(name) }
            });
            verdict.is_some_and(|verdict| verdict != *wanted)
        })
    }

    /// Starts, starts again or gives up the change that a policy asks for.
    fn enforce(&mut self, policy: &Key, now: TimeDelta) {
        if self.behaviour.fails_at_first.contains(&policy.name) && self.is_failing(policy) {
            return;
        }
        let Some(state) = self.policies.get(policy) else { return };
        let enforced = state.replica.as_ref().filter(|replica| replica.is_enforced());
        if enforced.is_none() && self.behaviour.finishes_after_withdrawal {
            return;
        }
        let unmet = enforced.into_iter().flat_map(|replica| replica.unmet(&state.held));
        let wanted = demands(unmet.filter(|template| self.can_meet(policy) && !self.is_pending(template)));
        let covers = |made: &Applied| wanted.iter().all(|(name, demand)| made.get(name) == Some(demand));
        if wanted.is_empty() || !state.change.as_ref().is_some_and(|(_, made)| covers(made)) {
            // The hub that a run begins with is as the setup says, even if a root policy is `enforce`.
            let done_at = || self.done_at(policy, now.max(TimeDelta::zero()));
            let change = (!wanted.is_empty()).then(|| (done_at(), wanted));
            self.policies.entry(policy.clone()).or_default().change = change;
        }
    }

    /// Whether a try at a policy is under way that comes to nothing.
    fn is_failing(&mut self, policy: &Key) -> bool {
        let Some(state) = self.policies.get(policy) else { return false };
        let enforced = state.replica.as_ref().filter(|replica| replica.is_enforced());
        let has_work = enforced.map(|replica| replica.unmet(&state.held).next().is_some());
        let is_failing = match (has_work, state.is_failing) {
            (Some(true), None) => Some(self.begin_try(policy)),
            (_, known) => has_work.and(known),
        };
        self.policies.entry(policy.clone()).or_default().is_failing = is_failing;
        is_failing == Some(true)
    }

    /// Puts the next thing that it does about a policy in the queue.
    fn wake(&mut self, policy: &Key, queue: &mut EventQueue) {
        let Some(state) = self.policies.get_mut(policy) else { return };
        let evaluation = state.replica.as_ref().and_then(Replica::next_evaluation);
        let next = evaluation.into_iter().chain(state.change.as_ref().map(|(done_at, _)| *done_at)).min();
        if let Some(time) = next.filter(|time| state.woken_at != Some(*time) || *time <= queue.now()) {
            queue.at(time, Scheduled::PropagatorTask(PropagatorTask::Sync(self.name.clone(), policy.clone())));
            state.woken_at = next;
        }
    }

    /// How long a job runs, and whether it then fails.
    pub fn job(&self, job: Job) -> (TimeDelta, bool) {
        let (behaviour, name) = match job {
            Job::PreCaching => (&self.behaviour.pre_caching, "preCaching"),
            Job::Backup => (&self.behaviour.backup, "backup"),
        };
        (self.draw(&behaviour.takes, name), behaviour.fails)
    }

    /// When it is done with a policy or a template that it begins at `start`.
    pub fn done_at(&self, policy: &Key, start: TimeDelta) -> TimeDelta {
        let Some(exact) = start.checked_add(&self.takes(policy)) else { return TimeDelta::MAX };
        let step = self.behaviour.rounds_to.num_seconds();
        let rounded =
            (exact.num_seconds() + step / 2).checked_div(step).and_then(|it| TimeDelta::try_seconds(it * step));
        rounded.filter(|rounded| *rounded > start).unwrap_or(exact)
    }

    fn takes(&self, policy: &Key) -> TimeDelta {
        let Behaviour { takes, policy_takes, .. } = &self.behaviour;
        let by_pattern = || policy_takes.iter().find(|(name, _)| is_pattern_of(name, &policy.name)).map(|(_, it)| it);
        self.draw(policy_takes.get(&policy.name).or_else(by_pattern).unwrap_or(takes), &policy.name)
    }

    /// Drawn from the names, so that a site takes the same time in whatever order a rollout comes to it.
    fn draw(&self, range: &RangeInclusive<TimeDelta>, state: &str) -> TimeDelta {
        let (least, most) = (range.start().num_seconds(), range.end().num_seconds());
        let names = self.name.bytes().chain([b'/']).chain(state.bytes());
        let seed = names.fold(self.seed, |seed, byte| (seed ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3));
        TimeDelta::seconds(Xoshiro256PlusPlus::seed_from_u64(seed).random_range(least..=most.max(least)))
    }
}
