//! What the three gates make of a site's health.

use tranche_sdk::{Decision, Point};

use crate::{
    health::{Health, Verdict},
    minute::Minute,
    settings::Settings,
    text::span,
};

pub const NOT_YET: &str = "not yet seen healthy at the target version";

/// A gate that is switched on, with the minutes after which it gives up on a site.
#[derive(Clone, Copy, Debug)]
pub enum Gate {
    Start(u64),
    Flight(u64),
    /// The flight gate is not asked about a site that complies already, so this one fails it in its place.
    Completion(Option<u64>),
}

impl Gate {
    pub fn at(point: &Point, settings: &Settings) -> Option<Gate> {
        let fail_after = settings.fail_early.then_some(settings.fail_after_minutes);
        match point {
            Point::ClusterGate if settings.gate_start => Some(Gate::Start(settings.start_wait_minutes)),
            Point::FlightGate => fail_after.map(Gate::Flight),
            Point::CompletionGate if settings.gate_completion => Some(Gate::Completion(fail_after)),
            _ => None,
        }
    }

    pub fn needs_target(self) -> bool {
        matches!(self, Gate::Completion(_))
    }

    /// The state is the minute at which the gate gives up, and empty while it has no cause to.
    ///
    /// It counts from what the gate saw itself, not from the site's times. Otherwise a fault that a view caught just
    /// before a reboot would look old, and fail the site, in the moment that the site came back.
    pub fn decide(self, health: &Health, state: Option<&str>, now: Minute) -> Decision {
        // A start is not taken back, so it waits for every view.
        if let (Gate::Start(_), Some(why), true) = (self, &health.unseen, health.is_sound) {
            return self.decide(&Health::unknown(why), state, now);
        }
        let (may_pass, patience) = match (self, health.verdict) {
            (Gate::Start(minutes), _) => (health.is_sound, (!health.is_sound).then_some(minutes)),
            (Gate::Flight(minutes), verdict) => (true, (verdict == Verdict::Failing).then_some(minutes)),
            (Gate::Completion(minutes), Verdict::Failing) => (false, minutes),
            (Gate::Completion(_), verdict) => (verdict == Verdict::Complete, None),
        };
        let decision = match (may_pass, health.is_sound) {
            (true, _) => Decision::allow(),
            (false, true) => Decision::wait(self.waiting_for(health)),
            (false, false) => Decision::wait_until(now.plus(1).into(), self.waiting_for(health)),
        };
        let Some(minutes) = patience else {
            return if state.is_some_and(|state| !state.is_empty()) { decision.keep("") } else { decision };
        };
        match state.and_then(|state| state.parse().ok()).map(Minute) {
            Some(deadline) if now < deadline => decision,
            Some(deadline) if now.since(deadline) <= 1 => {
                Decision::refuse(format!("after {}, still {}", span(minutes), self.words(health)))
            }
            // A deadline that is long past fell while the gate was not watching, as in a pause.
            _ => decision.keep(now.plus(minutes).0.to_string()),
        }
    }

    /// The host shows one site's words for all that wait. So where the report tells them apart, these hold for all.
    fn waiting_for(self, health: &Health) -> String {
        let lacks_target = health.verdict == Verdict::Unknown && health.rests_at.is_some();
        match self {
            Gate::Completion(_) if !lacks_target => NOT_YET.into(),
            _ => self.words(health),
        }
    }

    fn words(self, health: &Health) -> String {
        match (self, health.verdict) {
            (Gate::Start(_), verdict) if verdict > Verdict::Unknown => format!("not healthy: {}", health.text),
            _ => health.to_string(),
        }
    }
}
