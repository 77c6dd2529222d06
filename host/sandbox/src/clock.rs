//! The time that counts against a call's limit: wall time, less its waits for memory.

use std::{
    sync::{Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

pub struct Clock {
    limit: Duration,
    state: Mutex<State>,
}

struct State {
    /// What had passed when it was last paused.
    before: Duration,
    /// `None` while it is paused.
    since: Option<Instant>,
}

impl Clock {
    pub fn start(limit: Duration) -> Clock {
        Clock { limit, state: Mutex::new(State { before: Duration::ZERO, since: Some(Instant::now()) }) }
    }

    pub fn elapsed(&self) -> Duration {
        let state = self.state();
        state.before + state.since.map(|since| since.elapsed()).unwrap_or_default()
    }

    pub fn left(&self) -> Duration {
        self.limit.saturating_sub(self.elapsed())
    }

    /// Ends when no time is left.
    pub async fn expired(&self) {
        while !self.left().is_zero() {
            tokio::time::sleep(self.left()).await;
        }
    }

    /// Stands still until `wait` ends. If this is dropped before, it stands still for good.
    pub async fn pause_for(&self, wait: impl Future<Output = ()>) {
        let before = self.elapsed();
        *self.state() = State { before, since: None };
        wait.await;
        self.state().since = Some(Instant::now());
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
