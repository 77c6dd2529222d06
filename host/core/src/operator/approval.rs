//! What the `approval` plugin and an approver tell each other, through a rollout's conditions and annotations.
//!
//! `docs/gates.md` documents that protocol:
//!
//! - A plugin asks with its condition `Approved`, False with the reason `WaitingForApproval`. The message begins
//!   `Stage NAME is waiting for approval`, and the plugin's gate gives the same phrase as its reason to wait.
//! - An approver answers with a RolloutApproval, which the controller copies to `status.tranche.approvals`, or with the
//!   annotation `approval.tranche.dev/NAME: USER TIME`.
//!
//! The phrase is a wire format, and released components write it. Nothing else on a rollout names the stage: that
//! follows from the Plugin's settings, which a saved copy lacks and an approver may have no right to read.

use itertools::Itertools;
use serde::Serialize;
use tranche_api::{
    Name, Time,
    cgu::Cgu,
    labels::{self, APPROVAL_PREFIX},
};

use super::Refused;
use crate::rollout::{ASKS_APPROVAL, awaited_stages};

/// Somebody's word that a rollout may pass a stage.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Approval {
    /// The stage.
    pub stage: Name,
    /// Who gave it; the annotation's whole value, if that does not end in a time.
    pub by: String,
    /// When.
    pub at: Option<Time>,
}

impl Approval {
    /// Whether an annotation with this key is an approval.
    pub fn is_key(key: &str) -> bool {
        key.starts_with(APPROVAL_PREFIX)
    }
}

/// The approvals that a rollout carries, oldest first.
pub fn approvals(cgu: &Cgu) -> Vec<Approval> {
    let annotated =
        cgu.metadata.annotations.iter().filter_map(|(key, value)| Some((key.strip_prefix(APPROVAL_PREFIX)?, value)));
    let requested = cgu.status.tranche.approvals.iter().map(|(stage, value)| (stage.as_str(), value));
    let all = requested.chain(annotated).unique().map(|(stage, value)| {
        let signed = value.rsplit_once(' ').and_then(|(by, at)| Some((by, Some(at.parse().ok()?))));
        let (by, at) = signed.unwrap_or((value.as_str(), None));
        Approval { stage: stage.into(), by: by.into(), at }
    });
    all.sorted_by_key(|approval| approval.at).collect()
}

/// The stages that are waiting for approval, each with the time since which it has.
pub(super) fn awaited(cgu: &Cgu) -> Vec<(Name, Time)> {
    // Any plugin may report such a condition, and its stage ends up in a key and in a suggested command.
    let is_legal = |(stage, _): &(Name, Time)| labels::check_key(&format!("{APPROVAL_PREFIX}{stage}")).is_ok();
    awaited_stages(&cgu.status.conditions).into_iter().filter(is_legal).unique_by(|(stage, _)| stage.clone()).collect()
}

/// The one of the awaited stages that an approver means. It need be named only if there are several.
pub(super) fn pick<'a, T>(awaited: &'a [T], stage: fn(&T) -> &Name, asked: Option<&Name>) -> Result<&'a T, Refused> {
    let names = || awaited.iter().map(stage).cloned().collect();
    match (asked, awaited) {
        (_, []) => Err(Refused::NothingAwaited),
        (None, [only]) => Ok(only),
        (None, _) => Err(Refused::Ambiguous(names())),
        (Some(asked), _) => (awaited.iter().find(|it| stage(it) == asked))
            .ok_or_else(|| Refused::NotAwaited { asked: asked.clone(), awaited: names() }),
    }
}

/// The phrase that asks for approval of a stage.
pub(super) fn request(stage: &str) -> String {
    format!("{}{stage}{}", ASKS_APPROVAL.0, ASKS_APPROVAL.1)
}

/// Whether a wait quotes a gate's request for approval of this stage.
pub(super) fn is_requested_in(wait: &str, stage: &str) -> bool {
    wait.contains(&request(stage))
}
