//! What the `approval` plugin and an approver tell each other, through a rollout's conditions and annotations.

use itertools::Itertools;
use serde::Serialize;
use tranche_api::{Name, Time, cgu::Cgu, condition::Truth, labels};

use crate::rollout::reporter;

const PREFIX: &str = "approval.tranche.dev/";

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
        key.starts_with(PREFIX)
    }

    /// The key and the value of the annotation that records an approval.
    pub(super) fn annotation(stage: &str, by: &str, at: Time) -> (String, String) {
        (format!("{PREFIX}{stage}"), format!("{by} {}", at.to_rfc3339_opts(chrono::SecondsFormat::Secs, true)))
    }
}

/// The approvals that a rollout carries, oldest first.
pub fn approvals(cgu: &Cgu) -> Vec<Approval> {
    let all = cgu.metadata.annotations.iter().filter_map(|(key, value)| {
        let signed = value.rsplit_once(' ').and_then(|(by, at)| Some((by, Some(at.parse().ok()?))));
        let (by, at) = signed.unwrap_or((value.as_str(), None));
        Some(Approval { stage: key.strip_prefix(PREFIX)?.into(), by: by.into(), at })
    });
    all.sorted_by_key(|approval| approval.at).collect()
}

/// The stages that are waiting for approval.
pub(super) fn awaited(cgu: &Cgu) -> Vec<Name> {
    let asking = cgu.status.conditions.iter().filter(|condition| {
        reporter(condition).is_some_and(|(_, type_)| type_ == "Approved")
            && (condition.status, condition.reason.as_str()) == (Truth::False, "WaitingForApproval")
    });
    let stages = asking.filter_map(|it| it.message.strip_prefix("Stage ")?.split_once(" is waiting for approval"));
    // Any plugin may report such a condition, and its stage ends up in a key and in a suggested command.
    let legal = stages.map(|(stage, _)| stage).filter(|stage| labels::check_key(&format!("{PREFIX}{stage}")).is_ok());
    legal.unique().map(Name::from).collect()
}
