//! Asks the gates whether something may start, go on, or count as complete. A gate that cannot answer is closed.

use itertools::Itertools;
use tranche_api::Name;

use super::chain::{self, Callees, MAX_MESSAGE};
use crate::{
    answers::{Query, Reply},
    hook::{Claim, GateVerdict, Point},
    rollout::{context::Context, reason::PluginWait, state::hooks::HookSubject, timers::Timer},
    text::clip,
};

/// What the gates at one point say together.
#[derive(Debug, PartialEq)]
pub enum GateDecision {
    /// Every one allows it, on these claims of these plugins.
    Open(Vec<(Name, Claim)>),
    /// None says no, but one has yet to answer.
    Pending,
    /// One says wait, or cannot answer.
    Closed,
    /// One says never, in these words.
    Refused(String),
}

/// The plugins that hold a subject up, each with the cause.
pub type Holds = Vec<(Name, PluginWait)>;

/// Asks every gate at a point about the rollout.
pub fn check_rollout(cx: &mut Context, point: Point) -> GateDecision {
    check(cx, &chain::called_at(cx, point), point, &None)
}

/// Asks these gates, which are all at `point`, about a subject that goes on at once if they are open.
pub fn check(cx: &mut Context, gates: &Callees, point: Point, subject: &HookSubject) -> GateDecision {
    match latest(cx, gates, point, subject) {
        GateDecision::Open(_) if !confirm(cx, gates, point, subject) => GateDecision::Pending,
        decision => decision,
    }
}

/// Whether every allow is recent enough to act on. The gates whose allows are not are asked again, since nothing
/// watches an HTTP reply or the clock.
///
/// Age is measured when the subject was first ready. Otherwise two slow gates would outdate each other without end.
pub fn confirm(cx: &mut Context, gates: &Callees, point: Point, subject: &HookSubject) -> bool {
    let key = (point, subject.clone());
    let ready_at = cx.gated_before.get(&key).copied().unwrap_or(cx.now);
    let is_recent = |query: &Query| {
        let answer = cx.input.answers.cached.get(query);
        answer.is_some_and(|answer| Timer::Allow(answer.answered_at).expires_at(cx.state) >= Some(ready_at))
    };
    let old = gates.iter().map(|(plugin, _)| query(plugin, point, subject)).filter(|it| !is_recent(it)).collect_vec();
    if old.is_empty() {
        return true;
    }
    cx.timers.gated.insert(key, ready_at);
    cx.output.repeats.extend(old);
    false
}

fn query(plugin: &Name, point: Point, subject: &HookSubject) -> Query {
    Query { plugin: plugin.clone(), point, cluster: subject.clone(), outcome: None }
}

/// What the gates said last, however long ago. Nothing may start or complete on it without [`confirm`].
pub fn latest(cx: &mut Context, gates: &Callees, point: Point, subject: &HookSubject) -> GateDecision {
    let mut holds = vec![];
    let (decision, _) = ask(cx, gates, point, subject, &mut holds);
    holds.iter().for_each(|(plugin, cause)| chain::add_wait(&mut cx.waits, plugin, point, cause, subject));
    decision
}

/// The same, for a caller that lists the waits itself. It also returns whether every gate has a fresh answer.
pub fn ask(
    cx: &mut Context,
    gates: &Callees,
    point: Point,
    subject: &HookSubject,
    holds: &mut Holds,
) -> (GateDecision, bool) {
    let is_start = !matches!(point, Point::FlightGate | Point::CompletionGate);
    let (mut claims, mut is_pending, mut is_fresh) = (vec![], false, true);
    for (plugin, unavailable) in gates {
        let answer = chain::consult(cx, query(plugin, point, subject), unavailable);
        is_fresh &= matches!(answer, Ok(Some((_, answer))) if answer.fresh);
        let cause = match answer {
            // Only a fresh answer starts or ends anything. A cluster in flight need not stop for each new one.
            Ok(Some((Reply::Gate(GateVerdict::Allow(own)), answer))) if answer.fresh || point == Point::FlightGate => {
                claims.extend(own.iter().map(|claim| (plugin.clone(), claim.clone())));
                continue;
            }
            Ok(Some((Reply::Gate(GateVerdict::Refuse(message)), answer))) if answer.fresh => {
                let message = format!("Plugin {plugin} refused at {}: {message}", point.name());
                return (GateDecision::Refused(clip(message, MAX_MESSAGE)), is_fresh);
            }
            Ok(Some((Reply::Gate(GateVerdict::Wait(message, _)), _))) => {
                (if is_start { PluginWait::Closed } else { PluginWait::Busy })(clip(message.clone(), MAX_MESSAGE))
            }
            Err(cause) => cause,
            Ok(_) => {
                is_pending = true;
                continue;
            }
        };
        holds.push((plugin.clone(), cause));
    }
    let decision = match (!holds.is_empty(), is_pending) {
        (true, _) => GateDecision::Closed,
        (_, true) => {
            // A subject that was ready stays so while an answer is on its way.
            let key = (point, subject.clone());
            cx.timers.gated.extend(cx.gated_before.get(&key).copied().map(|ready_at| (key, ready_at)));
            GateDecision::Pending
        }
        _ => GateDecision::Open(claims),
    };
    (decision, is_fresh)
}
