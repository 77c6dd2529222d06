//! The pass that follows edits of a running rollout's spec. Each is obeyed, or holds the rollout and is named.
//!
//! The limits in `remediationStrategy`, `enable`, `cancel`, `afterCompletion` and `allowDowngradeTo` need nothing here,
//! since every reconcile reads them from the spec.

mod clusters;
mod fixed;
mod policies;
mod settings;

use itertools::Itertools;
use tranche_api::{Name, cgu::AppliedSpec};

use super::{context::Context, planning::selection, replanning, spec};
use crate::hook::Problem;

/// What is left to do about the spec.
#[derive(Debug, Default, PartialEq)]
pub struct Unapplied {
    /// The edits that cannot be obeyed.
    pub problems: Vec<Problem>,
    /// Whether one waits for a plugin's answer or a cluster's close. That passes in moments, and nothing starts
    /// meanwhile.
    pub is_pending: bool,
}

impl Unapplied {
    pub fn is_empty(&self) -> bool {
        *self == Unapplied::default()
    }
}

pub fn run(cx: &mut Context) -> Unapplied {
    let mut unapplied = Unapplied::default();
    let recorded = cx.state.start.as_mut().and_then(|start| start.spec.take());
    // The spec is first recorded here: as the rollout starts, or is taken over from TALM or an earlier release.
    let mut applied = recorded.unwrap_or_else(|| AppliedSpec {
        policies: cx.cgu.spec.managed_policies.clone(),
        canaries: cx.cgu.spec.remediation_strategy.canaries.clone(),
        named: String::new(),
        unselected: clusters::unknown(cx),
        fixed: fixed::digests(cx.cgu),
    });
    unapplied.problems.extend(fixed::changes(cx.cgu, &applied));
    unapplied.problems.extend(policies::follow(cx, &mut applied));
    unapplied.problems.extend(clusters::follow_canaries(cx, &mut applied));
    clusters::follow(cx, &mut applied, &mut unapplied.problems, &mut unapplied.is_pending);
    settings::follow(cx, &mut unapplied.problems, &mut unapplied.is_pending);
    follow_concurrency(cx);
    if let Some(start) = &mut cx.state.start {
        start.spec = Some(applied);
    }
    unapplied
}

/// The clusters that edits have added to the spec, and that this attempt has not taken up.
pub fn added_clusters(cx: &Context) -> Vec<Name> {
    let Some(applied) = cx.state.start.as_ref().and_then(|start| start.spec.as_ref()) else { return vec![] };
    let named = cx.cgu.spec.clusters.iter().filter(|name| !applied.unselected.contains(name));
    let selected = if fixed::has_other_selectors(cx.cgu, applied) { selection::matched(cx) } else { vec![] };
    named.chain(selected).filter(|name| clusters::is_unknown(cx, name)).unique().cloned().collect()
}

/// The clusters in flight finish. In batches, the new size applies from the next batch on.
fn follow_concurrency(cx: &mut Context) {
    let (present, planned) = (cx.state.concurrency, cx.state.size());
    let Some(most) = spec::max_concurrency(cx.cgu) else { return };
    // The start has capped it at the number of clusters, and a status of someone else's may give none.
    if most < present || (1..most.min(planned)).contains(&present) {
        cx.state.concurrency = most.min(planned);
        if !cx.state.sliding {
            replanning::rebatch(cx, replanning::queue(cx));
        }
    }
}
