//! Asks the gates whether something may start, go on, or count as complete. A gate that cannot answer is closed.

use tranche_api::Name;

use super::chain::{self, Callees, MAX_MESSAGE};
use crate::{
    answers::{Query, Reply},
    hook::{Claim, GateVerdict, Point},
    rollout::{context::Context, reason::PluginWait, state::hooks::HookSubject},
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

/// Asks every gate at a point about the rollout.
pub fn check_rollout(cx: &mut Context, point: Point) -> GateDecision {
    check(cx, &chain::called_at(cx, point), point, &None)
}

/// Asks these gates, which are all at `point`, about a subject.
pub fn check(cx: &mut Context, gates: &Callees, point: Point, subject: &HookSubject) -> GateDecision {
    let is_start = !matches!(point, Point::FlightGate | Point::CompletionGate);
    let (mut claims, mut is_pending, mut is_closed) = (vec![], false, false);
    for (plugin, unavailable) in gates {
        let query = Query { plugin: plugin.clone(), point, cluster: subject.clone(), outcome: None };
        let cause = match chain::consult(cx, query, unavailable) {
            // Only a fresh answer starts or ends anything. A cluster in flight need not stop for each new one.
            Ok(Some((Reply::Gate(GateVerdict::Allow(own)), fresh))) if fresh || point == Point::FlightGate => {
                claims.extend(own.iter().map(|claim| (plugin.clone(), claim.clone())));
                continue;
            }
            Ok(Some((Reply::Gate(GateVerdict::Refuse(message)), true))) => {
                let message = format!("Plugin {plugin} refused at {}: {message}", point.name());
                return GateDecision::Refused(clip(message, MAX_MESSAGE));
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
        is_closed = true;
        chain::add_wait(&mut cx.waits, plugin, point, cause, subject);
    }
    match (is_closed, is_pending) {
        (true, _) => GateDecision::Closed,
        (_, true) => GateDecision::Pending,
        _ => GateDecision::Open(claims),
    }
}
