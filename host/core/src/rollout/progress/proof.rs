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

use crate::{
    compliance::{CONFIRMATION, Compliance, Policy, confirmed_at},
    rollout::{
        context::Context,
        io::{Priority, Put},
        objects::{owned, views::parse},
        reason::PolicyWait,
        timers::Timer,
    },
};

/// How long a template under `ignorePending` gets to see that its dependencies are met.
const DEPENDENCY_DELAY: TimeDelta = TimeDelta::seconds(30);

/// How a cluster came to a policy.
#[derive(Clone, Copy)]
pub struct Arrival {
    /// When it was admitted.
    pub started_at: Time,
    /// When this process first saw it at the policy.
    pub reached_at: Time,
    /// When it last reported on an earlier policy, on its own clock.
    pub last_entry: Option<Time>,
}

/// Whether a template answers a switch of its policy's action.
pub fn is_prompted(template: &Template) -> bool {
    template.text.answers_enforcement() && !is_pending(template)
}

/// Whether a template's newest entry was made after this time on its cluster's clock.
pub fn is_newer(template: &Template, time: Option<Time>) -> bool {
    template.latest.and_then(|entry| entry.at) > time
}

fn is_pending(template: &Template) -> bool {
    template.latest.is_some_and(|entry| entry.verdict == Verdict::PendingIgnored)
}

/// How long a template may go on reading Compliant once something has undone it; `None` if it may for good.
pub fn lag(template: &Template) -> Option<TimeDelta> {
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

/// How a cluster stands with a policy, but for the templates at the places `overridden`. Views count as answers.
pub fn prove(cx: &mut Context, policy: Policy, cluster: &Name, overridden: &[usize]) -> Compliance {
    let now = cx.now;
    let mut compliance = policy.compliance_without(cluster, now, overridden);
    if matches!(compliance, Compliance::Stale(_) | Compliance::Unproven)
        && let Some(child) = policy.child(cluster).filter(|child| policy.is_propagated_to(child))
    {
        let templates = child.templates.iter().enumerate();
        let silent = templates.filter(|(index, template)| policy.answered_from(child, *index, template).is_none());
        let shown = silent.filter(|(_, template)| shown_compliant(cx, cluster, child, template).is_some());
        let excused: Vec<_> = shown.map(|(index, _)| index).chain(overridden.iter().copied()).collect();
        compliance = policy.compliance_without(cluster, now, &excused);
    }
    if let Compliance::ProvenFrom(time) = compliance {
        cx.arm(Timer::Confirmed(time));
    }
    compliance
}

/// Whether a child's verdict comes from after the cluster came to it, as one that answers our enforcement does.
pub fn has_answered_enforcement(cx: &mut Context, cluster: &Name, child: &Child, arrival: Arrival) -> bool {
    if !child.enforced {
        return false;
    }
    // Another rollout may have been enforcing it for hours, and then nothing prompts it now.
    let is_switched = child.switched_at + CLOCK_TOLERANCE >= arrival.started_at;
    let since = if is_switched { child.switched_at } else { arrival.reached_at };
    let answer =
        |template: &Template| template.action_answer.filter(|_| is_switched || is_newer(template, arrival.last_entry));
    let is_heard = child.templates.iter().any(|template| answer(template).is_some());
    let (mut is_answered, mut timers) = (true, vec![]);
    for template in &child.templates {
        if let Some(answer) = answer(template).filter(|_| !is_pending(template)) {
            timers.push(Timer::Confirmed(confirmed_at(answer)));
            continue;
        }
        // One that is not prompted has had time to object. That is worth something only if the cluster is there.
        timers.push(Timer::Reevaluation(since, lag(template).unwrap_or(CONFIRMATION)));
        is_answered &= if is_switched && is_prompted(template) {
            shown_compliant(cx, cluster, child, template).is_some_and(|object| {
                object["spec"]["remediationAction"].as_str().is_some_and(|it| it.eq_ignore_ascii_case("enforce"))
            })
        } else {
            is_heard || is_shown_in_touch(cx, cluster, child, template)
        };
    }
    cx.poll_all(timers) && is_answered
}

/// A cluster's own copy of a template, if a view shows it to be evaluated and compliant.
fn shown_compliant(cx: &mut Context, cluster: &Name, child: &Child, template: &Template) -> Option<Value> {
    parse(view_template(cx, cluster, child, &template.text)?).filter(|object| is_evaluated(object, &template.text))
}

/// A template that is pending, or that a hosted cluster keeps elsewhere, is not found. That too is an answer.
fn is_shown_in_touch(cx: &mut Context, cluster: &Name, child: &Child, template: &Template) -> bool {
    match view_template(cx, cluster, child, &template.text) {
        Some(seen @ Seen::Found(_)) => parse(seen).is_some_and(|object| is_evaluated(&object, &template.text)),
        Some(Seen::Absent | Seen::Failed(_)) => true,
        Some(Seen::Pending) | None => !cx.hub.serves(Kind::ManagedClusterView),
    }
}

/// Keeps a view of a template once it has had time to answer by itself, and returns what that shows. Only a cluster
/// in flight gets one, and loses it with its other views.
fn view_template<'a>(cx: &mut Context<'a>, cluster: &Name, child: &Child, text: &Text) -> Option<&'a Seen> {
    let started_at = cx.stored.clusters.position(cluster).and(cx.state.clusters.position(cluster))?.since;
    let changed_at = started_at.max(child.switched_at).max(child.edited_at.unwrap_or(started_at));
    if !cx.hub.serves(Kind::ManagedClusterView) || !cx.poll(Timer::TemplateAnswer(changed_at)) {
        return None;
    }
    let name = format!("policy-{:016x}", digest([&cx.cgu.metadata.uid, &text.kind, &text.name]));
    let key = Key::new(cluster.clone(), name);
    let resource = format!("{}.policy.open-cluster-management.io", text.kind).into();
    let content = Content::View(Scope { resource, namespace: cluster.clone(), name: text.name.clone() });
    let view = cx.hub.owned.get(&(Kind::ManagedClusterView, key.clone())).filter(|view| owned::owns(cx, view));
    owned::ensure(cx, Priority::Action, Put::new(key, content));
    view.map(|view| &view.seen)
}

/// Why a cluster that is at a policy is not simply at work on it. `reached_at` is when it came to the policy.
pub fn wait_at(
    cx: &mut Context,
    policy: Policy,
    cluster: &Name,
    found: Compliance,
    reached_at: Time,
) -> Option<PolicyWait> {
    let (wait, since) = match (found, policy.child(cluster)) {
        (Compliance::Unbound | Compliance::Tainted | Compliance::NoChild, _) => return wait_for(found),
        (_, None) => (PolicyWait::NoChild, reached_at),
        (_, Some(child)) if !child.enforced => (PolicyWait::NotEnforced, reached_at),
        (_, Some(child)) => {
            let is_unheard =
                child.templates.iter().all(|it| it.action_answer.is_none()) && child.templates.iter().any(is_prompted);
            let wait = match found {
                Compliance::Stale(_) | Compliance::Unproven => PolicyWait::NoProof,
                Compliance::Proven => PolicyWait::NotEvaluated,
                _ if is_unheard => PolicyWait::NoAnswer,
                _ => return None,
            };
            (wait, reached_at.max(child.switched_at))
        }
    };
    cx.dirty.revisit(cluster);
    cx.poll(Timer::NoProgress(since)).then_some(wait)
}

/// What a cluster waits for with a policy that is not being enforced there, if that takes more than a few seconds.
pub fn wait_for(compliance: Compliance) -> Option<PolicyWait> {
    match compliance {
        Compliance::Proven | Compliance::ProvenFrom(_) => None,
        Compliance::Stale(_) | Compliance::Unproven => Some(PolicyWait::NoProof),
        Compliance::NonCompliant => Some(PolicyWait::NotMet),
        Compliance::NoChild => Some(PolicyWait::NoChild),
        Compliance::Tainted => Some(PolicyWait::Tainted),
        Compliance::Unbound => Some(PolicyWait::NotListed),
    }
}
