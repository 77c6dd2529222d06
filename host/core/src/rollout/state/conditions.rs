//! A rollout's conditions, with TALM's types and in TALM's order.
//!
//! `kubectl get` prints the last condition, so the order is part of the contract.

use itertools::Itertools;
use tranche_api::{
    Name, Time,
    condition::{self, Condition, MAX_MESSAGE, Truth},
};

use crate::{
    hook::Reported,
    rollout::messages::ReasonAndMessage,
    text::{clip, stamp},
};

/// Whether the clusters could be selected.
pub const SELECTED: &str = "ClustersSelected";
/// Whether the rollout passes validation.
pub const VALIDATED: &str = "Validated";
/// Whether it is known what to pre-cache.
pub const SPEC_VALID: &str = "PrecacheSpecValid";
/// Whether it has started and not ended.
pub const PROGRESSING: &str = "Progressing";
/// Its outcome, which is absent until it has ended.
pub const SUCCEEDED: &str = "Succeeded";
/// Stands between a Plugin's name and the type of one of its conditions.
const PLUGIN_DOMAIN: &str = ".tranche.dev/";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Conditions(pub Vec<Condition>);

impl Conditions {
    pub fn find(&self, type_: &str) -> Option<&Condition> {
        condition::find(&self.0, type_)
    }

    pub fn is(&self, type_: &str, status: Truth) -> bool {
        self.find(type_).is_some_and(|condition| condition.status == status)
    }

    pub fn has_reason(&self, type_: &str, reason: &str) -> bool {
        self.find(type_).is_some_and(|condition| condition.reason == reason)
    }

    pub fn is_valid(&self) -> bool {
        self.is(SELECTED, Truth::True) && self.is(VALIDATED, Truth::True)
    }

    /// The conditions that no plugin put there.
    pub fn own(&self) -> impl Iterator<Item = &Condition> {
        self.0.iter().filter(|condition| reporter(condition).is_none())
    }

    /// As in TALM, a condition moves to the end when its status flips, and otherwise keeps its place.
    pub fn set(&mut self, type_: &'static str, holds: bool, (reason, message): ReasonAndMessage, now: Time) {
        let (status, reason, message) = (holds.into(), Name::new_static(reason), clip(message, MAX_MESSAGE));
        if let Some(same) = self.0.iter_mut().find(|it| it.type_ == type_ && it.status == status) {
            (same.reason, same.message) = (reason, message);
            return;
        }
        self.remove(type_);
        self.0.push(condition(Reported { type_: type_.into(), status, reason, message }, stamp(now)));
    }

    pub fn remove(&mut self, type_: &str) {
        self.0.retain(|condition| condition.type_ != type_);
    }

    pub fn move_progressing_last(&mut self) {
        self.0.sort_by_key(|condition| condition.type_ == PROGRESSING);
    }

    /// The conditions that a plugin has on the rollout, as it reported them.
    pub fn reported_by(&self, plugin: &str) -> Vec<Reported> {
        let own = self.0.iter().filter_map(|it| Some((reporter(it).filter(|(by, _)| *by == plugin)?.1, it)));
        let reported = |(type_, it): (&str, &Condition)| Reported {
            type_: type_.into(),
            status: it.status,
            reason: it.reason.clone(),
            message: it.message.clone(),
        };
        own.map(reported).collect()
    }

    /// Replaces all plugins' conditions, which go first.
    pub fn set_reported(&mut self, reports: Vec<(Name, Reported)>, now: Time) {
        let reported = reports.into_iter().map(|(plugin, reported)| {
            let type_ = Name::from(format!("{plugin}{PLUGIN_DOMAIN}{}", reported.type_));
            let before = self.find(&type_).filter(|before| before.status == reported.status);
            let since = before.map_or(stamp(now), |before| before.last_transition_time);
            condition(Reported { type_, message: clip(reported.message, 4096), ..reported }, since)
        });
        self.0 = reported.unique_by(|it| it.type_.clone()).chain(self.own().cloned()).collect();
    }
}

fn condition(Reported { type_, status, reason, message }: Reported, last_transition_time: Time) -> Condition {
    Condition { type_, status, reason, message, last_transition_time, observed_generation: None }
}

/// The plugin that reported a condition, and the type that it gave.
pub fn reporter(condition: &Condition) -> Option<(&str, &str)> {
    condition.type_.split_once(PLUGIN_DOMAIN)
}
