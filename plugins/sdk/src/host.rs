//! What a hook can ask of the host.

use std::{ops::Add, time::Duration};

use crate::{Outcome, bindings::base::tranche::plugin as wit};

/// An instant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Time {
    /// Milliseconds since 1970 in UTC.
    pub unix_millis: u64,
}

impl Add<Duration> for Time {
    type Output = Time;

    fn add(self, duration: Duration) -> Time {
        Time { unix_millis: self.unix_millis.saturating_add(duration.as_millis().try_into().unwrap_or(u64::MAX)) }
    }
}

/// How far a rollout has come. The counts are of planned clusters.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Progress {
    /// Whether it has started.
    pub started: bool,
    /// Whether `spec.enable` is false, or `tranche pause` has paused it.
    pub paused: bool,
    /// How it ended.
    pub outcome: Option<Outcome>,
    /// Clusters in the plan.
    pub planned: u32,
    /// Clusters that have started and not ended.
    pub in_flight: u32,
    /// Clusters that completed.
    pub complete: u32,
    /// Clusters that timed out.
    pub timed_out: u32,
    /// Clusters that ended in any other way, those that were skipped among them.
    pub failed: u32,
    /// The current batch, from 1; 0 if there is none.
    pub batch: u32,
    /// Batches in the plan.
    pub batches: u32,
    /// When the current batch times out; `None` while the clock stands still.
    pub batch_deadline: Option<Time>,
    /// When the rollout times out; `None` while the clock stands still.
    pub deadline: Option<Time>,
}

/// What a call has left of its limits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Allowance {
    /// Wall time.
    pub time: Duration,
    /// HTTP requests and hub reads.
    pub requests: u32,
}

/// The rollout that a call is about.
pub mod context {
    use serde::de::DeserializeOwned;

    use super::{Allowance, Duration, Progress, Time, wit::context as wit};
    use crate::{Grants, Result};

    /// The time, which stands still during a call and is virtual in the simulator.
    pub fn now() -> Time {
        Time { unix_millis: wit::now() }
    }

    /// The plugin's settings, with the rollout's overrides. They can change between calls.
    pub fn settings<T: DeserializeOwned>() -> Result<T> {
        serde_json::from_str(&wit::settings()).map_err(|error| format!("cannot read the settings: {error}").into())
    }

    /// A part of the ClusterGroupUpgrade, by a JSON pointer such as `/spec/actions`; `None` if it is absent or empty.
    ///
    /// A RolloutApproval that the controller has accepted shows as the annotation `approval.tranche.dev/<stage>`.
    pub fn cgu<T: DeserializeOwned>(pointer: &str) -> Result<Option<T>> {
        let part = wit::cgu(pointer).map(|json| serde_json::from_str(&json)).transpose();
        part.map_err(|error| format!("cannot read {pointer} of the ClusterGroupUpgrade: {error}").into())
    }

    /// How far the rollout has come.
    pub fn progress() -> Progress {
        let progress = wit::progress();
        Progress {
            started: progress.started,
            paused: progress.paused,
            outcome: progress.outcome.map(Into::into),
            planned: progress.planned,
            in_flight: progress.in_flight,
            complete: progress.complete,
            timed_out: progress.timed_out,
            failed: progress.failed,
            batch: progress.batch,
            batches: progress.batches,
            batch_deadline: progress.batch_deadline.map(|unix_millis| Time { unix_millis }),
            deadline: progress.deadline.map(|unix_millis| Time { unix_millis }),
        }
    }

    /// How many clusters each batch of the plan has. Reading it counts as reading [`progress`], as do the next three.
    pub fn batch_sizes() -> Vec<u32> {
        wit::batch_sizes()
    }

    /// How many of the first batches are canaries; 0 until the rollout has started.
    pub fn canary_batches() -> u32 {
        wit::canary_batches()
    }

    /// How often the rollout has been retried; 0 in its first attempt.
    pub fn retries() -> u32 {
        wit::retries()
    }

    /// The time until the current batch times out, if the clock runs from now on.
    pub fn batch_time_left() -> Option<Duration> {
        wit::batch_millis_left().map(Duration::from_millis)
    }

    /// Whether what the plugin would do is only recorded. No effect is made then, and only GETs go out.
    pub fn dry_run() -> bool {
        wit::dry_run()
    }

    /// Whether the plugin has these grants. Use it for what the plugin can do without.
    pub fn is_granted(grants: &Grants) -> bool {
        wit::check_grants(&grants.json()).is_ok()
    }

    /// Has the same question asked again at this time. Of several, the earliest counts.
    pub fn ask_again(at: Time) {
        wit::ask_again(at.unix_millis);
    }

    /// What the call has left. To pass a limit ends it with no answer, so a plugin with much to read stops before.
    pub fn allowance() -> Allowance {
        Allowance { time: Duration::from_millis(wit::millis_left().into()), requests: wit::requests_left() }
    }
}

/// The managed clusters: those of the rollout, or with [`Grants::fleet`](crate::Grants::fleet) all. A plugin is asked
/// again when something that it looked up changes.
pub mod clusters {
    pub use super::wit::clusters::{Cluster, all, check_label, get, labelled};

    /// At the completion gate: since when one of the call's clusters has been both available and compliant, without a
    /// break. It begins anew when the controller restarts.
    pub fn steady_since(name: &str) -> Option<super::Time> {
        super::wit::clusters::steady_since(name).map(|unix_millis| super::Time { unix_millis })
    }

    impl Cluster {
        /// The value of a label.
        pub fn label(&self, key: &str) -> Option<&str> {
            find(&self.labels, key)
        }

        /// The value of an annotation.
        pub fn annotation(&self, key: &str) -> Option<&str> {
            find(&self.annotations, key)
        }
    }

    fn find<'a>(pairs: &'a [(String, String)], key: &str) -> Option<&'a str> {
        pairs.iter().find(|(k, _)| k == key).map(|(_, value)| value.as_str())
    }
}

/// What the plugin has kept, beside each subject's own state.
pub mod state {
    pub use super::wit::state::{bytes_left, is_inherited, rollout};
    use crate::Subject;

    impl Subject {
        /// Its state, unless that is from before it last closed, as in an earlier attempt. Use this for what must begin
        /// anew in a retry, such as a deadline.
        pub fn state_of_this_turn(&self) -> Option<&str> {
            self.state.as_deref().filter(|_| !is_inherited(self.cluster.as_deref()))
        }
    }
}

/// Stops a rollout from starting any other cluster, until a person resumes it.
pub mod holds {
    pub use super::wit::holds::hold;

    /// When a person last released such a hold. A gate that asks again on what was known by then would undo that.
    pub fn released_at() -> Option<super::Time> {
        super::wit::holds::released_at().map(|unix_millis| super::Time { unix_millis })
    }
}

/// Changes that an action proposes. The host makes them only if the call returns and the Plugin grants them.
pub mod effects {
    pub use super::wit::effects::{change_annotation, change_label, check_annotation, check_label};
}

/// Kubernetes Events. They need the grant `events`, and are recorded only if the call returns an answer.
pub mod events {
    use super::wit::events::{Event, emit};

    /// Records an Event of type Normal. The reason is a CamelCase word.
    pub fn normal(reason: &str, note: &str, cluster: Option<&str>) {
        emit(&event(reason, note, cluster));
    }

    /// Records an Event of type Warning. The reason is a CamelCase word.
    pub fn warning(reason: &str, note: &str, cluster: Option<&str>) {
        emit(&Event { warning: true, ..event(reason, note, cluster) });
    }

    fn event(reason: &str, note: &str, cluster: Option<&str>) -> Event {
        Event { warning: false, reason: reason.into(), note: note.into(), cluster: cluster.map(Into::into) }
    }
}

/// Lines for the controller's log.
pub mod log {
    pub use super::wit::log::{Level, write};
}
