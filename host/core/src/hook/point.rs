//! The moments at which plugins are called, and the ways in which things end.
//!
//! Plugins and stored statuses know the variants by name, so renaming one breaks them.

use serde::{Deserialize, Serialize};
use strum::{EnumString, IntoStaticStr, VariantArray};

/// A moment at which plugins are called.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    EnumString,
    IntoStaticStr,
    VariantArray,
    Serialize,
    Deserialize,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Point {
    /// Before the start: are the spec and the settings sound?
    Validate,
    /// Before the start: which clusters, in which order?
    Select,
    /// Gate: may the rollout start?
    RolloutGate,
    /// Gate: may the next batch start?
    BatchGate,
    /// Gate: may this cluster start?
    ClusterGate,
    /// Gate: may this cluster, which is in flight, go on?
    FlightGate,
    /// Gate: does this cluster, which complies with every policy, count as complete?
    CompletionGate,
    /// Action: the rollout has started.
    RolloutStart,
    /// Action: the rollout has started and this cluster is in its plan.
    BeforeEnable,
    /// Action: this cluster is about to be enforced.
    ClusterStart,
    /// Action: this cluster complies with every policy.
    ClusterApplied,
    /// Action: this cluster has ended, in whatever way.
    ClusterClose,
    /// Action: the rollout has ended, in whatever way.
    RolloutEnd,
    /// Progress has changed: which conditions should the rollout show?
    Report,
    /// About no rollout: what is amiss among the hub objects that the plugin may read?
    Inspect,
}

impl Point {
    /// Whether the action hook is what is called here.
    pub fn is_action(self) -> bool {
        !self.is_gate() && !matches!(self, Point::Validate | Point::Select | Point::Report | Point::Inspect)
    }

    /// Whether the gate hook is what is called here.
    pub fn is_gate(self) -> bool {
        matches!(
            self,
            Point::RolloutGate | Point::BatchGate | Point::ClusterGate | Point::FlightGate | Point::CompletionGate
        )
    }

    /// Whether its subjects are clusters, rather than the rollout.
    pub fn is_about_clusters(self) -> bool {
        use Point::*;
        matches!(
            self,
            ClusterGate | FlightGate | CompletionGate | BeforeEnable | ClusterStart | ClusterApplied | ClusterClose
        )
    }

    /// Whether its subjects have ended, and so come with an outcome.
    pub fn is_closing(self) -> bool {
        matches!(self, Point::ClusterClose | Point::RolloutEnd)
    }

    /// The name by which plugins and users know it.
    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// How a cluster or a rollout ended.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    EnumString,
    IntoStaticStr,
    VariantArray,
    Serialize,
    Deserialize,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Outcome {
    /// It finished.
    Complete,
    /// A deadline fell first.
    TimedOut,
    /// An action or a gate failed it.
    Failed,
    /// A gate would not let it start.
    Refused,
    /// Its ManagedCluster is gone.
    Removed,
    /// The rollout was deleted, or ended by someone else.
    Cancelled,
}

impl Outcome {
    /// The name by which plugins and `status.clusters` know it.
    pub fn name(self) -> &'static str {
        self.into()
    }
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;

    #[test]
    fn the_names_are_those_that_were_released() {
        assert_eq!(
            Point::VARIANTS.iter().map(|it| it.name()).join(" "),
            "validate select rollout-gate batch-gate cluster-gate flight-gate completion-gate rollout-start \
             before-enable cluster-start cluster-applied cluster-close rollout-end report inspect"
        );
        let outcomes = Outcome::VARIANTS.iter().map(|it| it.name()).join(" ");
        assert_eq!(outcomes, "complete timedout failed refused removed cancelled");
        assert_eq!("timedout".parse(), Ok(Outcome::TimedOut));
    }
}
