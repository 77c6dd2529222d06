//! Points and outcomes. The contract has them as strings, so that a later host can add more.

macro_rules! names {
    ($(#[$doc:meta])* $type:ident { $($(#[$case_doc:meta])* $case:ident = $name:literal,)+ }) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum $type {
            $($(#[$case_doc])* $case,)+
            /// One that is newer than this SDK.
            Unknown(String),
        }

        impl $type {
            /// The name by which the host knows it.
            pub fn name(&self) -> &str {
                match self {
                    $($type::$case => $name,)+
                    $type::Unknown(name) => name,
                }
            }
        }

        impl From<String> for $type {
            fn from(name: String) -> Self {
                match name.as_str() {
                    $($name => $type::$case,)+
                    _ => $type::Unknown(name),
                }
            }
        }
    };
}

names! {
    /// A moment at which plugins are called.
    Point {
        /// [`Validate`](crate::Validate), before the start and after an edit of the settings.
        Validate = "validate",
        /// [`Select`](crate::Select), before the start.
        Select = "select",
        /// Gate: may the rollout start?
        RolloutGate = "rollout-gate",
        /// Gate: may the next batch start?
        BatchGate = "batch-gate",
        /// Gate: may this cluster start?
        ClusterGate = "cluster-gate",
        /// Gate: may this cluster, which is in flight, go on?
        FlightGate = "flight-gate",
        /// Gate: does this cluster, which complies with every policy, count as complete?
        CompletionGate = "completion-gate",
        /// Action: the rollout has started.
        RolloutStart = "rollout-start",
        /// Action: the rollout has started, and this cluster is in its plan.
        BeforeEnable = "before-enable",
        /// Action: this cluster is about to be enforced.
        ClusterStart = "cluster-start",
        /// Action: this cluster complies with every policy.
        ClusterApplied = "cluster-applied",
        /// Action: this cluster has ended, in whatever way.
        ClusterClose = "cluster-close",
        /// Action: the rollout has ended, in whatever way.
        RolloutEnd = "rollout-end",
        /// [`Report`](crate::Report), when progress changes.
        Report = "report",
        /// [`Inspect`](crate::Inspect), about no rollout.
        Inspect = "inspect",
    }
}

names! {
    /// How a cluster or a rollout ended. Only `Complete` is a success.
    Outcome {
        /// It finished.
        Complete = "complete",
        /// A deadline fell first.
        TimedOut = "timedout",
        /// An action or a gate failed it.
        Failed = "failed",
        /// A gate would not let it start.
        Refused = "refused",
        /// Its ManagedCluster is gone.
        Removed = "removed",
        /// The rollout was cancelled, deleted or ended by someone else, or the cluster was skipped.
        Cancelled = "cancelled",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_from_a_later_host_is_kept() {
        assert_eq!(Outcome::from("timedout".to_owned()), Outcome::TimedOut);
        assert_eq!(Outcome::from("skipped".to_owned()), Outcome::Unknown("skipped".into()));
        assert_eq!(Point::from("batch-start".to_owned()).name(), "batch-start");
    }
}
