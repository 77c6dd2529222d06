//! The causes for which a rollout holds, by the names that its status stores.

/// Why a rollout starts no other cluster, though nobody has paused it. Each is also the reason of `Progressing`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString, strum::IntoStaticStr, strum::EnumIter)]
pub enum HoldReason {
    /// Most of its clusters have failed.
    Failing,
    /// A canary that completed is non-compliant or unavailable, or cannot run an edited policy.
    CanaryBroken,
    /// Clusters that completed have been non-compliant or unavailable for long, against a budget or `Abort`.
    ClustersBroken,
    /// Clusters in flight have taken far longer than the others, against a budget.
    ClustersOverdue,
    /// The spec has been made invalid.
    InvalidSpec,
    /// The spec has been edited in a way that cannot apply after the start.
    EditNotApplied,
    /// A freeze covers every cluster that has yet to start.
    Frozen,
    /// A blocker was cancelled, or completed no cluster.
    BlockerFailed,
    /// A gate has asked for it.
    HeldByPlugin,
    /// The cause of its hold cleared after the original timeout.
    NeedsResume,
}

impl HoldReason {
    /// The name by which the status and users know it.
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// Whether a resume lets the rollout go on. Otherwise the cause must be removed.
    pub fn yields_to_resume(self) -> bool {
        use HoldReason::*;
        matches!(self, Failing | ClustersBroken | ClustersOverdue | BlockerFailed | HeldByPlugin | NeedsResume)
    }
}
