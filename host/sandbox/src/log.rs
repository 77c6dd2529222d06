//! Plugins' lines in the controller's log.

use std::{
    sync::{Mutex, PoisonError},
    time::{Duration, Instant},
};

use tranche_core::hook::Call;

use crate::{answer::printable, bindings::log::Level};

const LINES: u32 = 100;
const WINDOW: Duration = Duration::from_secs(10);

/// One component's log, whose rate is limited over all its calls.
#[derive(Default)]
pub struct Log(Mutex<Window>);

#[derive(Default)]
struct Window {
    opened: Option<Instant>,
    lines: u32,
}

impl Log {
    pub fn write(&self, call: &Call, level: Level, message: &str) {
        let line = self.0.lock().unwrap_or_else(PoisonError::into_inner).count(Instant::now());
        let (plugin, cgu) = (&call.plugin, call.cgu.as_ref().map(|cgu| cgu.metadata.key()).unwrap_or_default());
        match level {
            _ if line > LINES + 1 => {}
            _ if line > LINES => tracing::warn!(%plugin, %cgu, "dropping log lines past {LINES} in {WINDOW:?}"),
            Level::Debug => tracing::debug!(%plugin, %cgu, "{}", printable(message)),
            Level::Info => tracing::info!(%plugin, %cgu, "{}", printable(message)),
            Level::Warn => tracing::warn!(%plugin, %cgu, "{}", printable(message)),
            Level::Error => tracing::error!(%plugin, %cgu, "{}", printable(message)),
        }
    }
}

impl Window {
    /// Counts a line, and returns its number in the window, from 1.
    fn count(&mut self, now: Instant) -> u32 {
        if self.opened.is_none_or(|opened| now - opened >= WINDOW) {
            *self = Window { opened: Some(now), lines: 0 };
        }
        self.lines = self.lines.saturating_add(1);
        self.lines
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_count_starts_again_with_each_window() {
        let (mut window, start) = (Window::default(), Instant::now());
        assert_eq!([0, 9, 10, 19].map(|seconds| window.count(start + Duration::from_secs(seconds))), [1, 2, 1, 2]);
    }
}
