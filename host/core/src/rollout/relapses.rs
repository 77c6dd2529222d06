//! Checks, before a rollout succeeds, that the clusters which completed still hold its policies.
//!
//! Their proof stands while they are offline, and across our own switch back to `inform`. After a restart that switch
//! cannot be told from an edit, so each result stores digests of the text that it was about.

use tranche_api::Name;

use super::{
    Turn,
    state::{Ended, ProvenText},
    steps::Steps,
};
use crate::{
    compliance::{CONFIRMATION, Compliance},
    hook::Outcome,
    hub::Topic,
};

/// Stands for a text that no policies have.
const VOID: ProvenText = ProvenText { roots: 0, rendered: u32::MAX };

/// What has become of the completed clusters.
#[derive(Default)]
pub(super) struct Relapses {
    /// Those that keep the rollout from succeeding: they are non-compliant, or have not answered an edit.
    pub clusters: Vec<Name>,
    /// Whether one of them is non-compliant and outside the plan, so that this attempt will never enforce it.
    pub is_final: bool,
    /// Those that have become non-compliant though the rollout never touched them. They do not stand in its way.
    pub drifted: Vec<Name>,
    /// Whether some cluster's answer has yet to stand for long enough.
    pub is_confirming: bool,
}

impl Turn<'_> {
    /// The text of the listed policies, as a cluster has it now. The sums do not depend on the policies' order.
    pub(super) fn present_text(&self, cluster: &Name) -> ProvenText {
        let mut text = ProvenText::default();
        let add = |sum: u32, digest: u64| sum.wrapping_add(digest as u32);
        for policy in self.state.listed_policies().filter_map(|key| self.at.hub.policy(key)) {
            text.roots = policy.root.digests().fold(text.roots, add);
            if policy.root.definition.texts.iter().any(|text| text.has_hub_template) {
                text.rendered = policy.child(cluster).iter().flat_map(|child| child.digests()).fold(text.rendered, add);
            }
        }
        text
    }

    /// Voids the proof of a completed cluster that was non-compliant when a taint took its child away, as one that the
    /// change has broken may be. The hub shows nothing of that afterwards.
    pub(super) fn void_failed_proofs(&mut self) {
        for (cluster, policy) in &self.at.hub.tainted_while_failing {
            let is_voided = self.state.plan.has(cluster)
                && self
                    .state
                    .results
                    .get(cluster)
                    .is_some_and(|it| it.outcome == Outcome::Complete && it.text != Some(VOID))
                && self.state.listed_policies().any(|listed| listed == policy);
            if is_voided {
                self.state.results[cluster].text = Some(VOID);
            }
        }
    }

    pub(super) fn relapses(&mut self, steps: &Steps) -> Relapses {
        let (mut relapses, results) = (Relapses::default(), self.state.results.clone());
        let releases = self.releases();
        for (cluster, ended) in results.iter().filter(|(_, ended)| ended.outcome == Outcome::Complete) {
            let is_planned = self.state.plan.has(cluster);
            // One that completed earlier and has gone on to a higher release is past these policies.
            let has_moved_on =
                !is_planned && !self.state.attempts.is_empty() && releases.downgrade(cluster, usize::MAX).is_some();
            if has_moved_on || self.at.hub.fleet.get(cluster).is_none() {
                continue;
            }
            for (index, policy) in steps.policies() {
                let overridden = self.overridden_templates(steps, cluster, index);
                let compliance = self.prove(policy, cluster, &overridden);
                if matches!(compliance, Compliance::ProvenFrom(_))
                    || self.may_be_bound_again(cluster, ended, compliance)
                {
                    relapses.is_confirming = true;
                } else if !self.still_holds(cluster, ended, compliance) {
                    relapses.clusters.push(cluster.clone());
                    relapses.is_final |= compliance == Compliance::NonCompliant && !is_planned;
                    self.wants.topics.extend((!is_planned).then(|| Topic::Site(cluster.clone())));
                    break;
                } else if compliance == Compliance::NonCompliant {
                    relapses.drifted.push(cluster.clone());
                }
            }
        }
        relapses
    }

    /// A cluster that has just lost a taint looks unbound until its children are back. That matters after an edit.
    fn may_be_bound_again(&mut self, cluster: &Name, ended: &Ended, compliance: Compliance) -> bool {
        let settled_at = self.at.hub.changed_at.get(cluster).map(|changed| *changed + self.at.timing.settle_limit);
        matches!(compliance, Compliance::Unbound | Compliance::NoChild)
            && ended.text.is_some_and(|text| text.roots != self.present_text(cluster).roots)
            && settled_at.is_some_and(|time| !self.reached(time))
    }

    fn still_holds(&self, cluster: &Name, ended: &Ended, compliance: Compliance) -> bool {
        // A result that has no digests stands.
        let is_unedited = || ended.text.is_none_or(|text| text == self.present_text(cluster));
        match compliance {
            // It has been unbound since, as `afterCompletion` may do. Our own binding can keep it in the root's list.
            Compliance::Proven | Compliance::Unbound | Compliance::NoChild => true,
            Compliance::ProvenFrom(_) => false,
            Compliance::Unproven => is_unedited(),
            // A view was its proof, which takes longer than this after an edit.
            Compliance::Stale(edited_at) => {
                ended.ran.is_some_and(|(_, completed_at)| edited_at + CONFIRMATION / 2 <= completed_at) && is_unedited()
            }
            Compliance::Tainted => ended.text.is_none_or(|text| text.roots == self.present_text(cluster).roots),
            // Drift on a cluster that the rollout never touched is not its business.
            Compliance::NonCompliant => ended.ran.is_none() && !self.state.plan.has(cluster) && is_unedited(),
        }
    }
}
