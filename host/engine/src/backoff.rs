//! How long to wait before trying again.

use std::hash::{DefaultHasher, Hash, Hasher};

use chrono::TimeDelta;
use tranche_api::Time;

/// A delay that doubles with each failure.
#[derive(Clone, Copy)]
pub(crate) struct Backoff {
    first: TimeDelta,
    longest: TimeDelta,
}

impl Backoff {
    /// For a write that ends enforcement, which is never left for long.
    pub const WITHDRAWAL: Backoff = Backoff { first: TimeDelta::milliseconds(100), longest: TimeDelta::seconds(1) };
    pub const REQUEST: Backoff = Backoff { first: TimeDelta::milliseconds(100), longest: TimeDelta::seconds(15) };
    /// For hook calls and for loading components.
    pub const PLUGIN: Backoff = Backoff { first: TimeDelta::seconds(1), longest: TimeDelta::seconds(60) };
    /// For update graphs, which are other people's servers.
    pub const GRAPH: Backoff = Backoff { first: TimeDelta::seconds(5), longest: TimeDelta::minutes(5) };

    /// The delay after so many failures in a row. It is cut by up to a quarter, by a hash of what failed, so that
    /// things that failed together do not all come back together.
    pub fn after(self, failures: u32, what: impl Hash) -> TimeDelta {
        let full = (self.first * (1 << failures.saturating_sub(1).min(16))).min(self.longest);
        let mut hasher = DefaultHasher::new();
        (what, failures).hash(&mut hasher);
        full - full * (hasher.finish() % 256) as i32 / 1024
    }
}

/// Failures in a row.
#[derive(Clone, Copy)]
pub(crate) struct FailureStreak {
    pub count: u32,
    pub first: Time,
    pub last: Time,
}

impl FailureStreak {
    /// The streak after a failure. One that comes `gap` or more after the last is the first of its own.
    pub fn extend(before: Option<FailureStreak>, now: Time, gap: TimeDelta) -> FailureStreak {
        match before.filter(|before| now - before.last < gap) {
            Some(before) => FailureStreak { count: before.count.saturating_add(1), last: now, ..before },
            None => FailureStreak { count: 1, first: now, last: now },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn delays_double_up_to_the_longest() {
        for (failures, full) in [(1, 1000), (2, 2000), (6, 32_000), (7, 60_000), (u32::MAX, 60_000)] {
            let millis = Backoff::PLUGIN.after(failures, "a").num_milliseconds();
            assert!((full * 3 / 4..=full).contains(&millis), "{millis} ms after {failures} failures");
        }
    }
}
