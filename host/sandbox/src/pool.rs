//! The memory that all calls share, in MiB.
//!
//! Most calls use a small part of their limit, so a call takes memory only as it grows. It gets more only while all
//! that it may yet ask for is free. The last call to grow can then always finish, and after it the one before, so
//! calls never wait for each other in a circle. This is the banker's algorithm, with a stricter test.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use tokio::sync::Notify;
use tranche_api::Name;

pub struct Pool {
    size: u32,
    state: Mutex<State>,
    changed: Notify,
}

#[derive(Default)]
struct State {
    held: u32,
    /// Only of the plugins that hold some.
    by_plugin: HashMap<Name, u32>,
    /// How many calls wait for memory that other plugins hold.
    crowded_out: usize,
}

/// What one call holds. Dropping it gives that back.
pub struct Lease {
    pool: Arc<Pool>,
    plugin: Name,
    most: u32,
    held: u32,
    is_crowded_out: bool,
}

impl Pool {
    pub fn new(size: u32) -> Arc<Pool> {
        Arc::new(Pool { size, state: Mutex::default(), changed: Notify::new() })
    }

    /// An empty lease for a call with this limit.
    pub fn lease(self: &Arc<Pool>, plugin: Name, limit: u32) -> Lease {
        Lease { pool: self.clone(), plugin, most: limit.min(self.share()), held: 0, is_crowded_out: false }
    }

    /// The most that one plugin's calls hold together.
    fn share(&self) -> u32 {
        self.size / 2
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Lease {
    /// The call's limit, or its plugin's share if that is less.
    pub fn most(&self) -> u32 {
        self.most
    }

    /// Waits until it holds `wanted`, which must be within [`Lease::most`].
    pub async fn grow_to(&mut self, wanted: u32) {
        let pool = self.pool.clone();
        while self.held < wanted {
            // It is made before the attempt, so that no change is missed.
            let changed = pool.changed.notified();
            if !self.try_grow_to(wanted) {
                changed.await;
            }
        }
    }

    fn try_grow_to(&mut self, wanted: u32) -> bool {
        let mut state = self.pool.state();
        let (rest, own) = (self.most - self.held, state.by_plugin.get(&self.plugin).copied().unwrap_or(0));
        let (fits_share, fits_pool) = (rest <= self.pool.share() - own, rest <= self.pool.size - state.held);

        let was_crowded_out = std::mem::replace(&mut self.is_crowded_out, fits_share && !fits_pool);
        state.crowded_out = state.crowded_out + usize::from(self.is_crowded_out) - usize::from(was_crowded_out);
        if was_crowded_out && state.crowded_out == 0 {
            self.pool.changed.notify_waiters();
        }
        // Busy plugins would otherwise starve a call with a larger limit, by taking whatever comes free.
        let gives_way = self.held == 0 && own > 0 && state.crowded_out > 0;
        if !fits_share || !fits_pool || gives_way {
            return false;
        }
        state.held += wanted - self.held;
        state.by_plugin.insert(self.plugin.clone(), own + wanted - self.held);
        self.held = wanted;
        true
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let mut state = self.pool.state();
        state.held -= self.held;
        state.crowded_out -= usize::from(self.is_crowded_out);
        if let Some(own) = state.by_plugin.remove(&self.plugin).filter(|own| *own > self.held) {
            state.by_plugin.insert(self.plugin.clone(), own - self.held);
        }
        self.pool.changed.notify_waiters();
    }
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*};

    use super::*;

    fn holding(pool: &Arc<Pool>, plugin: &str, limit: u32, held: u32) -> Lease {
        let mut lease = pool.lease(plugin.into(), limit);
        assert!(lease.try_grow_to(held));
        lease
    }

    #[test]
    fn calls_that_use_little_of_their_limits_run_together() {
        let pool = Pool::new(256);
        let calls: Vec<_> = (0..64).map(|n| holding(&pool, ["a", "b"][n % 2], 64, 2)).collect();
        assert_eq!(pool.state().held, 128);
        drop(calls);
        assert!(pool.state().by_plugin.is_empty());
    }

    #[test]
    fn one_plugin_leaves_half_to_the_others() {
        let pool = Pool::new(256);
        let _first = [holding(&pool, "a", 64, 64), holding(&pool, "a", 64, 64)];
        let mut third = pool.lease("a".into(), 64);
        assert!(!third.try_grow_to(1));
        assert!(pool.lease("b".into(), 1024).try_grow_to(128));
    }

    #[test]
    fn a_busy_plugin_starts_no_more_calls_while_another_waits_for_its_memory() {
        let pool = Pool::new(256);
        let (first, _second) = (holding(&pool, "a", 100, 100), holding(&pool, "b", 64, 40));
        let (mut large, mut next) = (pool.lease("c".into(), 128), pool.lease("b".into(), 64));
        assert!(!large.try_grow_to(1) && !next.try_grow_to(1));
        assert!(pool.lease("idle".into(), 64).try_grow_to(1));
        drop(first);
        assert!(large.try_grow_to(1) && next.try_grow_to(1));
    }

    proptest! {
        #[test]
        fn every_call_finishes_and_no_bound_is_passed(calls in vec((0..4u8, 1..200u32, 1..40u32), 1..30)) {
            let pool = Pool::new(256);
            let lease = |(plugin, limit, step): (u8, _, _)| (pool.lease(plugin.to_string().into(), limit), step);
            let mut calls: Vec<_> = calls.into_iter().map(lease).collect();
            let mut idle_rounds = 0;
            while !calls.is_empty() {
                idle_rounds += 1;
                for (lease, step) in &mut calls {
                    if lease.try_grow_to(lease.most.min(lease.held + *step)) {
                        idle_rounds = 0;
                    }
                    let state = pool.state();
                    prop_assert!(state.held <= 256 && state.by_plugin.values().all(|own| *own <= 128));
                }
                calls.retain(|(lease, _)| lease.held < lease.most);
                prop_assert!(idle_rounds < 2, "all calls wait");
            }
            prop_assert_eq!(pool.state().crowded_out, 0);
        }
    }
}
