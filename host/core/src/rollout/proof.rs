//! Judges a cluster in flight against one policy, and says why it is not getting on if that is not plain.
//!
//! [`crate::compliance`] tells whether a verdict is about the present text. Two more things are asked here. A policy
//! that comes after one which was enforced may have been undone by it, and still read Compliant until it is next
//! evaluated. So it is enforced too, which has it evaluated, and must answer. And where a template stays silent, a
//! ManagedClusterView of it on the cluster answers in its place.

use chrono::TimeDelta;
use serde_json::Value;
use tranche_api::{
    Key, Kind, Name, Time,
    owned::{Content, Scope, Seen},
    policy::{CLOCK_TOLERANCE, Child, Template, Text, Verdict, digest},
};

use super::{Priority, Put, Turn, operators::parse, reason::Lack, steps::Steps};
use crate::compliance::{CONFIRMATION, Compliance, Policy, confirmed_at};

/// How long enforcement may take to reach a cluster, and the cluster to answer, before the status says that it has not.
/// The propagator needs 17 s or more for 3,500 children.
const PATIENCE: TimeDelta = TimeDelta::seconds(45);

/// How long a template under `ignorePending` gets to see that its dependencies are met.
const DEPENDENCY_DELAY: TimeDelta = TimeDelta::seconds(30);

/// How a cluster came to a policy.
#[derive(Clone, Copy)]
pub(super) struct Arrival {
    /// When it was admitted.
    pub started_at: Time,
    /// When this process first saw it at the policy.
    pub reached_at: Time,
    /// When it last reported on an earlier policy, on its own clock.
    pub last_entry: Option<Time>,
}

/// Whether a template answers a switch of its policy's action.
pub(super) fn is_prompted(template: &Template) -> bool {
    template.text.answers_enforcement() && !is_pending(template)
}

/// Whether a template's newest entry was made after this time on its cluster's clock.
pub(super) fn is_newer(template: &Template, time: Option<Time>) -> bool {
    template.latest.and_then(|entry| entry.at) > time
}

fn is_pending(template: &Template) -> bool {
    template.latest.is_some_and(|entry| entry.verdict == Verdict::PendingIgnored)
}

/// How long a template may go on reading Compliant once something has undone it; `None` if it may for good.
pub(super) fn lag(template: &Template) -> Option<TimeDelta> {
    match is_pending(template) {
        true => Some(DEPENDENCY_DELAY),
        false => Some(CONFIRMATION + template.text.evaluation_interval?),
    }
}

/// Whether a cluster's own copy of a template has this text, was evaluated at its present generation, and is compliant.
fn is_evaluated(object: &Value, text: &Text) -> bool {
    let status = &object["status"];
    let evaluated = status.get("lastEvaluatedGeneration").or(status.get("observedGeneration"));
    // Other kinds, such as CertificatePolicy, do not say what they evaluated.
    let is_current = evaluated.map_or(text.kind != "ConfigurationPolicy", |it| *it == object["metadata"]["generation"]);
    is_current && status["compliant"] == "Compliant" && Text::read(object).digest == text.digest
}

impl<'a> Turn<'a> {
    /// How a cluster stands with a policy, but for the templates at the places `overridden`. Views count as answers.
    pub(super) fn prove(&mut self, policy: Policy, cluster: &Name, overridden: &[usize]) -> Compliance {
        let now = self.at.now;
        let mut compliance = policy.compliance_without(cluster, now, |index, _| overridden.contains(&index));
        if matches!(compliance, Compliance::Stale(_) | Compliance::Unproven)
            && let Some(child) = policy.child(cluster).filter(|child| policy.is_propagated_to(child))
        {
            let templates = child.templates.iter().enumerate();
            let silent = templates.filter(|(index, template)| policy.answered_from(child, *index, template).is_none());
            let shown = silent.filter(|(_, template)| self.shown_compliant(cluster, child, template).is_some());
            let excused: Vec<_> = shown.map(|(index, _)| index).chain(overridden.iter().copied()).collect();
            compliance = policy.compliance_without(cluster, now, |index, _| excused.contains(&index));
        }
        if let Compliance::ProvenFrom(time) = compliance {
            self.wake_at(time);
        }
        compliance
    }

    /// Whether a child's verdict comes from after the cluster came to it, as one that answers our enforcement does.
    pub(super) fn has_answered_enforcement(&mut self, cluster: &Name, child: &Child, arrival: Arrival) -> bool {
        if !child.enforced {
            return false;
        }
        // Another rollout may have been enforcing it for hours, and then nothing prompts it now.
        let is_switched = child.switched_at + CLOCK_TOLERANCE >= arrival.started_at;
        let since = if is_switched { child.switched_at } else { arrival.reached_at };
        let answer = |template: &Template| {
            template.action_answer.filter(|_| is_switched || is_newer(template, arrival.last_entry))
        };
        let is_heard = child.templates.iter().any(|template| answer(template).is_some());
        let (mut is_answered, mut from) = (true, Time::MIN_UTC);
        for template in &child.templates {
            if let Some(answer) = answer(template).filter(|_| !is_pending(template)) {
                from = from.max(confirmed_at(answer));
                continue;
            }
            // One that is not prompted has had time to object. That is worth something only if the cluster is there.
            from = from.max(since + lag(template).unwrap_or(CONFIRMATION));
            is_answered &= if is_switched && is_prompted(template) {
                self.shown_compliant(cluster, child, template).is_some_and(|object| {
                    object["spec"]["remediationAction"].as_str().is_some_and(|it| it.eq_ignore_ascii_case("enforce"))
                })
            } else {
                is_heard || self.is_shown_in_touch(cluster, child, template)
            };
        }
        self.reached(from) && is_answered
    }

    /// A cluster's own copy of a template, if a view shows it to be evaluated and compliant.
    fn shown_compliant(&mut self, cluster: &Name, child: &Child, template: &Template) -> Option<Value> {
        parse(self.view_template(cluster, child, &template.text)?).filter(|object| is_evaluated(object, &template.text))
    }

    /// A template that is pending, or that a hosted cluster keeps elsewhere, is not found. That too is an answer.
    fn is_shown_in_touch(&mut self, cluster: &Name, child: &Child, template: &Template) -> bool {
        match self.view_template(cluster, child, &template.text) {
            Some(seen @ Seen::Found(_)) => parse(seen).is_some_and(|object| is_evaluated(&object, &template.text)),
            Some(Seen::Absent | Seen::Failed(_)) => true,
            Some(Seen::Pending) | None => !self.at.hub.serves(Kind::ManagedClusterView),
        }
    }

    /// Keeps a view of a template once it has had time to answer by itself, and returns what that shows. Only a cluster
    /// in flight gets one, and loses it with its other views.
    fn view_template(&mut self, cluster: &Name, child: &Child, text: &Text) -> Option<&'a Seen> {
        let started_at = self.at.stored.position(cluster).and(self.state.position(cluster))?.since;
        let changed_at = started_at.max(child.switched_at).max(child.edited_at.unwrap_or(started_at));
        if !self.at.hub.serves(Kind::ManagedClusterView) || !self.reached(changed_at + CONFIRMATION) {
            return None;
        }
        let name = format!("policy-{:016x}", digest([&self.at.cgu.metadata.uid, &text.kind, &text.name]));
        let key = Key::new(cluster.clone(), name);
        let resource = format!("{}.policy.open-cluster-management.io", text.kind).into();
        let content = Content::View(Scope { resource, namespace: cluster.clone(), name: text.name.clone() });
        let view = self.at.hub.owned.get(&(Kind::ManagedClusterView, key.clone())).filter(|view| self.owns(view));
        let (desired_name, policy) = (key.name.clone(), Name::default());
        self.ensure(Priority::Action, Put { key, desired_name, policy, content, replaces: None });
        view.map(|view| &view.seen)
    }

    /// Keeps each cluster out of the Placement of a policy that does not bind it. That would enforce nothing, and have
    /// the root list the cluster as if it owed the policy.
    pub(super) fn withhold_unbound(&mut self, steps: &Steps) {
        for (cluster, position) in self.state.flight() {
            if steps.policy(position.step).is_some_and(|policy| !policy.reaches(cluster)) {
                self.withheld.insert((position.step, cluster.clone()));
            }
        }
    }

    /// Why a cluster that is at a policy is not simply at work on it. `reached_at` is when it came to the policy.
    pub(super) fn lack(&mut self, policy: Policy, cluster: &Name, found: Compliance, reached_at: Time) -> Option<Lack> {
        let child = match (found, policy.child(cluster)) {
            (Compliance::Unbound, _) => return Some(Lack::Unlisted),
            (Compliance::Tainted, _) => return Some(Lack::Tainted),
            (Compliance::NoChild, _) => return Some(Lack::Child),
            (_, None) => return self.reached(reached_at + PATIENCE).then_some(Lack::Child),
            (_, Some(child)) => child,
        };
        if !child.enforced {
            return self.reached(reached_at + PATIENCE).then_some(Lack::Enforcement);
        }
        let prompted = child.templates.iter().filter(|it| is_prompted(it));
        let is_unheard = child.templates.iter().all(|it| it.action_answer.is_none()) && prompted.count() > 0;
        let lack = match found {
            Compliance::Stale(_) | Compliance::Unproven => Lack::Proof,
            Compliance::Proven => Lack::Evaluation,
            _ if is_unheard => Lack::Answer,
            _ => return None,
        };
        self.reached(reached_at.max(child.switched_at) + PATIENCE).then_some(lack)
    }
}
