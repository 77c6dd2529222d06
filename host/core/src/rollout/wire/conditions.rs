//! Reads a rollout's phase from its conditions, and writes reasons into them.

use itertools::Itertools;
use tranche_api::{
    Name, Time,
    condition::{self, Condition, MAX_MESSAGE, Truth},
};

use super::messages;
use crate::{
    hook::{Outcome, Reported},
    rollout::{
        reason::{Ending, Refusal, Wait},
        state::{Cause, Phase, State},
    },
    text::{clip, stamp},
};

/// Whether the clusters could be selected.
pub const SELECTED: &str = "ClustersSelected";
/// Whether the rollout passes validation.
pub const VALIDATED: &str = "Validated";
/// Whether it has started and not ended.
pub const PROGRESSING: &str = "Progressing";
/// Its verdict, which is absent until it has ended.
pub const SUCCEEDED: &str = "Succeeded";
/// The only condition of TALM 4.11.
const READY: &str = "Ready";
/// Stands between a Plugin's name and the type of one of its conditions.
const PLUGIN_DOMAIN: &str = ".tranche.dev/";

impl State {
    /// How a rollout with these conditions ended, whoever wrote them.
    pub(crate) fn verdict_in(conditions: &[Condition]) -> Option<Outcome> {
        if let Some(succeeded) = condition::find(conditions, SUCCEEDED) {
            return Some(match (succeeded.status, succeeded.reason.as_str()) {
                (Truth::True, _) => Outcome::Complete,
                (_, "TimedOut") => Outcome::TimedOut,
                (_, "Cancelled") => Outcome::Cancelled,
                (_, "Refused") => Outcome::Refused,
                _ => Outcome::Failed,
            });
        }
        match condition::find(conditions, READY)?.reason.as_str() {
            "UpgradeCompleted" => Some(Outcome::Complete),
            "UpgradeTimedOut" => Some(Outcome::TimedOut),
            _ => None,
        }
    }

    /// Whether a rollout with these conditions is past waiting for its blockers.
    pub(in crate::rollout) fn has_started(conditions: &[Condition]) -> bool {
        State::verdict_in(conditions).is_some()
            || condition::find(conditions, PROGRESSING).is_some_and(|progressing| progressing.status == Truth::True)
    }

    pub(in crate::rollout) fn verdict(&self) -> Option<Outcome> {
        State::verdict_in(&self.conditions)
    }

    pub(in crate::rollout) fn phase(&self) -> Phase {
        match self.verdict() {
            Some(_) if self.completed_at.is_none() && self.condition(SUCCEEDED).is_some() => Phase::Ending,
            Some(_) => Phase::Done,
            None if State::has_started(&self.conditions) => Phase::Rolling,
            None => Phase::Waiting,
        }
    }

    pub(in crate::rollout) fn is_valid(&self) -> bool {
        self.holds(SELECTED) && self.holds(VALIDATED)
    }

    pub(super) fn condition(&self, type_: &str) -> Option<&Condition> {
        condition::find(&self.conditions, type_)
    }

    pub(in crate::rollout) fn last_words(&self) -> &str {
        self.condition(SUCCEEDED).map_or("", |succeeded| &succeeded.message)
    }

    /// The reason and message of a verdict that is no success. TALM 4.11's verdicts have none, and so get no retry.
    pub(in crate::rollout) fn failure(&self) -> Option<(Name, String)> {
        let failed = self.condition(SUCCEEDED).filter(|succeeded| succeeded.status != Truth::True)?;
        Some((failed.reason.clone(), failed.message.clone()))
    }

    pub(in crate::rollout) fn has_breached(&self) -> bool {
        self.condition(SUCCEEDED).is_some_and(|succeeded| succeeded.reason == messages::BREACHED)
    }

    fn holds(&self, type_: &str) -> bool {
        self.condition(type_).is_some_and(|condition| condition.status == Truth::True)
    }

    /// The conditions that no plugin put there.
    pub(in crate::rollout) fn own_conditions(&self) -> impl Iterator<Item = &Condition> {
        self.conditions.iter().filter(|condition| reporter(condition).is_none())
    }

    /// As in TALM, a condition moves to the end when its status flips, and otherwise keeps its place.
    pub(super) fn set(
        &mut self,
        type_: &'static str,
        holds: bool,
        (reason, message): (&'static str, String),
        now: Time,
    ) {
        let (status, reason, message) = (holds.into(), Name::new_static(reason), clip(message, MAX_MESSAGE));
        if let Some(same) = self.conditions.iter_mut().find(|c| c.type_ == type_ && c.status == status) {
            (same.reason, same.message) = (reason, message);
            return;
        }
        self.conditions.retain(|condition| condition.type_ != type_);
        self.conditions.push(condition(Reported { type_: type_.into(), status, reason, message }, stamp(now)));
    }

    pub(in crate::rollout) fn show_selected(&mut self, now: Time) {
        self.set(SELECTED, true, ("ClusterSelectionCompleted", "All selected clusters are valid".into()), now);
    }

    pub(in crate::rollout) fn show_validated(&mut self, now: Time) {
        self.set(VALIDATED, true, ("ValidationCompleted", "Completed validation".into()), now);
    }

    /// Takes back the refusal of a running rollout that was unreadable for a while.
    pub(in crate::rollout) fn show_mended(&mut self, now: Time) {
        if self.condition(VALIDATED).is_some_and(|validated| validated.status == Truth::False) {
            self.show_validated(now);
            self.conditions.sort_by_key(|condition| condition.type_ == PROGRESSING);
        }
    }

    pub(in crate::rollout) fn show_refusal(&mut self, refusal: Refusal, now: Time) {
        let type_ = if refusal.is_about_selection() { SELECTED } else { VALIDATED };
        self.set(type_, false, refusal.words(), now);
        // What it was waiting for is no longer looked at, and may well have come.
        if self.phase() == Phase::Waiting
            && self.condition(PROGRESSING).is_some_and(|old| Some(old.reason.as_str()) != Wait::NotEnabled.reason())
        {
            self.set(PROGRESSING, false, ("NotStarted", format!("Waiting for the condition {type_} to be true")), now);
        }
        refusal.details().into_iter().for_each(|detail| self.warn(detail));
        self.cause = Cause(Some(refusal));
    }

    pub(in crate::rollout) fn show_started(&mut self, now: Time) {
        self.set(PROGRESSING, true, messages::in_progress(self.has_works()), now);
    }

    pub(in crate::rollout) fn show_retrying(&mut self, now: Time) {
        self.conditions.retain(|condition| [SELECTED, VALIDATED].contains(&condition.type_.as_str()));
        self.set(PROGRESSING, false, ("NotStarted", "Retrying the clusters that did not complete".into()), now);
    }

    /// Whether nothing has been decided for it yet.
    pub(in crate::rollout) fn is_new(&self) -> bool {
        self.phase() == Phase::Waiting && self.own_conditions().all(|condition| condition.type_ == PROGRESSING)
    }

    pub(in crate::rollout) fn show_restored(&mut self, wait: &Wait, now: Time) {
        self.set(PROGRESSING, self.phase() == Phase::Rolling, (messages::RESTORED, wait.to_string()), now);
    }

    /// Takes back the hold after a restore. Returns whether there was one.
    pub(in crate::rollout) fn hide_restored(&mut self, now: Time) -> bool {
        let was_held = self.condition(PROGRESSING).is_some_and(|condition| condition.reason == messages::RESTORED);
        match self.phase() {
            Phase::Rolling if was_held => self.show_started(now),
            _ if was_held => self.hide_progressing(),
            _ => {}
        }
        was_held
    }

    /// Lists every wait, and puts the first that has a reason of its own into `Progressing`.
    pub(in crate::rollout) fn show_waits(&mut self, waits: &[Wait], now: Time) {
        const LISTED: usize = 16;
        self.waiting = waits.iter().take(LISTED).map(|wait| clip(wait.to_string(), 1024)).collect();
        let first = waits.iter().find_map(|wait| Some((wait.reason()?, wait.to_string())));
        match (self.phase(), first) {
            // False would mean "not started", so a paused rollout keeps True.
            (Phase::Rolling, words) => {
                self.set(PROGRESSING, true, words.unwrap_or(messages::in_progress(self.has_works())), now)
            }
            (Phase::Waiting, Some(words)) if self.is_valid() => self.set(PROGRESSING, false, words, now),
            _ => {}
        }
    }

    pub(in crate::rollout) fn show_ending(&mut self, ending: &Ending, now: Time) {
        let (progressing, succeeded) = ending.words(self.has_works());
        self.set(PROGRESSING, false, progressing, now);
        self.set(SUCCEEDED, matches!(ending, Ending::Complete | Ending::AlreadyCompliant), succeeded, now);
    }

    /// The conditions that a plugin has on the rollout, as it reported them.
    pub(in crate::rollout) fn reported_by(&self, plugin: &str) -> Vec<Reported> {
        let own = self.conditions.iter().filter_map(|c| Some((reporter(c).filter(|(by, _)| *by == plugin)?.1, c)));
        own.map(|(type_, c)| Reported {
            type_: type_.into(),
            status: c.status,
            reason: c.reason.clone(),
            message: c.message.clone(),
        })
        .collect()
    }

    /// Replaces all plugins' conditions. They go first, since `kubectl get` prints the last condition.
    pub(in crate::rollout) fn show_reports(&mut self, reports: Vec<(Name, Reported)>, now: Time) {
        let reported = reports.into_iter().map(|(plugin, reported)| {
            let type_ = Name::from(format!("{plugin}{PLUGIN_DOMAIN}{}", reported.type_));
            let before = self.condition(&type_).filter(|before| before.status == reported.status);
            let since = before.map_or(stamp(now), |before| before.last_transition_time);
            condition(Reported { type_, message: clip(reported.message, 4096), ..reported }, since)
        });
        self.conditions = reported.unique_by(|c| c.type_.clone()).chain(self.own_conditions().cloned()).collect();
    }
}

fn condition(Reported { type_, status, reason, message }: Reported, last_transition_time: Time) -> Condition {
    Condition { type_, status, reason, message, last_transition_time, observed_generation: None }
}

/// The plugin that reported a condition, and the type that it gave.
pub fn reporter(condition: &Condition) -> Option<(&str, &str)> {
    condition.type_.split_once(PLUGIN_DOMAIN)
}
