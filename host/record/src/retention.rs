//! Which calls are recorded, and which records go.
//!
//! Both favour variety: one error that repeats takes neither the writes nor the places of the others.

use std::{cmp::Reverse, collections::HashMap};

use chrono::TimeDelta;
use itertools::Itertools;
use tranche_api::{Key, Name, Time};

use crate::Fault;

/// The most records of one plugin.
pub const PER_PLUGIN: usize = 20;
/// The most records of one error, and the most that are written of it in one [`QUIET`].
pub const PER_FAULT: usize = 3;
/// How long a record is kept.
pub const LIFETIME: TimeDelta = TimeDelta::days(7);
/// How long an error of a rollout is not recorded again.
pub const QUIET: TimeDelta = TimeDelta::hours(1);
/// A plugin gets this many records at once, and then one more each [`INTERVAL`].
pub const BURST: i32 = 10;
/// See [`BURST`].
pub const INTERVAL: TimeDelta = TimeDelta::minutes(1);

/// Limits the rate of each plugin's records. Give it the times of a clock that never steps back.
#[derive(Default)]
pub struct Limiter {
    by_plugin: HashMap<Name, Budget>,
}

#[derive(Default)]
struct Budget {
    /// When it has its whole burst again.
    full_at: Time,
    /// The time, signature and rollout of its latest records.
    recent: Vec<(Time, Name, Option<Key>)>,
}

impl Limiter {
    /// Whether to record a fault. If so, that is counted.
    pub fn admit(&mut self, fault: &Fault, now: Time) -> bool {
        self.by_plugin.retain(|_, budget| {
            budget.recent.retain(|(at, ..)| now - *at < QUIET);
            !budget.recent.is_empty() || budget.full_at > now
        });
        let Budget { full_at, recent } = self.by_plugin.entry(fault.plugin.clone()).or_default();
        let alike = recent.iter().filter(|(_, signature, _)| *signature == fault.signature);
        let rollouts = alike.map(|(.., rollout)| rollout).collect_vec();
        let then_full_at = now.max(*full_at) + INTERVAL;
        if rollouts.len() >= PER_FAULT || rollouts.contains(&&fault.rollout) || then_full_at - now > INTERVAL * BURST {
            return false;
        }
        *full_at = then_full_at;
        recent.push((now, fault.signature.clone(), fault.rollout.clone()));
        true
    }

    /// Lets a fault whose record could not be written be tried again. The attempt still counts against the rate.
    pub fn forget(&mut self, fault: &Fault) {
        if let Some(Budget { recent, .. }) = self.by_plugin.get_mut(&fault.plugin) {
            recent.retain(|(_, signature, rollout)| (signature, rollout) != (&fault.signature, &fault.rollout));
        }
    }
}

/// Which of a plugin's records to delete, to make room for one more with the signature `new`. They are given by their
/// signatures, oldest first, and named by their positions.
pub fn surplus(stored: &[&str], new: &str) -> Vec<usize> {
    let mut by_signature = stored.iter().copied().chain([new]).zip(0..).into_group_map();
    let mut gone = vec![];
    // The oldest record of the error that has the most goes first, so the new one is never chosen.
    while let Some(most) = by_signature.values_mut().max_by_key(|all| (all.len(), Reverse(all.first().copied())))
        && (most.len() > PER_FAULT || stored.len() - gone.len() >= PER_PLUGIN)
    {
        gone.push(most.remove(0));
    }
    gone
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fault(plugin: &str, signature: impl ToString, rollout: impl ToString) -> Fault {
        Fault {
            plugin: plugin.into(),
            rollout: Some(Key::new("ztp", rollout.to_string())),
            verdict: "error",
            message: String::new(),
            clusters: vec![],
            signature: signature.to_string().into(),
        }
    }

    fn at(seconds: i64) -> Time {
        Time::UNIX_EPOCH + TimeDelta::seconds(seconds)
    }

    #[test]
    fn an_error_that_repeats_is_recorded_once_an_hour_for_its_rollout() {
        let mut limiter = Limiter::default();
        let admitted = (0..8000).filter(|second| limiter.admit(&fault("a", "x", "up"), at(*second)));
        assert_eq!(admitted.collect_vec(), [0, 3600, 7200]);
    }

    #[test]
    fn an_error_of_thousands_of_rollouts_leaves_room_for_another() {
        let mut limiter = Limiter::default();
        assert_eq!((0..3500).filter(|site| limiter.admit(&fault("a", "x", site), at(0))).count(), PER_FAULT);
        assert!(limiter.admit(&fault("a", "y", 0), at(0)));
    }

    #[test]
    fn errors_that_all_differ_get_a_burst_and_then_one_a_minute_and_hold_up_no_other_plugin() {
        let mut limiter = Limiter::default();
        let admitted = (0..200).filter(|second| limiter.admit(&fault("a", second, "up"), at(*second)));
        assert_eq!(admitted.collect_vec(), (0..10).chain([60, 120, 180]).collect_vec());
        assert!(limiter.admit(&fault("b", 0, "up"), at(200)));
    }

    #[test]
    fn a_record_that_was_not_written_is_tried_again_within_the_rate() {
        let (mut limiter, fault) = (Limiter::default(), fault("a", "x", "up"));
        let tries = (0..100).filter(|_| {
            limiter.forget(&fault);
            limiter.admit(&fault, at(0))
        });
        assert_eq!(tries.count(), 10);
    }

    #[test]
    fn the_oldest_of_the_commonest_error_makes_room() {
        assert_eq!(surplus(&["a", "b", "b"], "b"), [0; 0]);
        assert_eq!(surplus(&["a", "b", "b", "b"], "b"), [1]);

        let different = (0..25).map(|number| number.to_string()).collect_vec();
        let different = different.iter().map(String::as_str).collect_vec();
        assert_eq!(surplus(&different[..19], "new"), [0; 0]);
        assert_eq!(surplus(&different[..22], "new"), [0, 1, 2]);
        assert_eq!(surplus(&different[..20], "7"), [7]);
        assert_eq!(surplus(&[&different[..18], &["b", "b"]].concat(), "new"), [18]);
    }
}
