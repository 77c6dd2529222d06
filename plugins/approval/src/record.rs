//! The approvals that a rollout's annotations hold. The host shows accepted RolloutApprovals among those.

use std::collections::BTreeMap;

use chrono::DateTime;

use crate::stage::Stage;

/// What comes before a stage's name in the key of its annotation.
pub const PREFIX: &str = "approval.tranche.dev/";

/// The approvals of the current attempt.
#[derive(Default)]
pub struct Record {
    retries: u32,
    pub approvals: BTreeMap<Stage, Approval>,
    /// The annotations that do not count: each by what follows [`PREFIX`], with why.
    pub ignored: Vec<(String, &'static str)>,
}

/// Who approved a stage, and when.
pub struct Approval {
    pub user: String,
    pub time: String,
    pub seconds: i64,
    /// Whether it is a RolloutApproval. The controller accepts one only while its stage waits, so it is never early,
    /// even if an edit of the rollout has since put the stage ahead again.
    pub is_request: bool,
}

impl Record {
    /// Passes over the annotations of earlier attempts, which stay as a record of those.
    ///
    /// `requests` has the accepted RolloutApprovals, by the name of their stage.
    pub fn read(annotations: &BTreeMap<String, String>, requests: &BTreeMap<String, String>, retries: u32) -> Record {
        let mut record = Record { retries, ..Record::default() };
        for (name, value) in annotations.iter().filter_map(|(key, value)| Some((key.strip_prefix(PREFIX)?, value))) {
            let (attempt, rest) = attempt_of(name);
            let stage = Stage::named(rest).filter(|stage| record.name(*stage) == name);
            match (stage, Approval::read(value, requests.contains_key(name))) {
                _ if attempt < retries => {}
                (Some(stage), Some(approval)) => _ = record.approvals.insert(stage, approval),
                // The controller accepted it for another plugin's stage.
                (None, _) if requests.contains_key(name) => {}
                (Some(_), None) => record.ignored.push((name.into(), "its value is not a user and an RFC 3339 time")),
                (None, _) => record.ignored.push((name.into(), "it names no stage of this attempt")),
            }
        }
        record
    }

    /// What a stage is called in this attempt.
    pub fn name(&self, stage: Stage) -> String {
        if self.retries == 0 { stage.to_string() } else { format!("retry-{}-{stage}", self.retries) }
    }

    /// The stages whose approval could have come before they were waiting.
    pub fn annotated(&self) -> impl Iterator<Item = Stage> {
        self.approvals.iter().filter(|(_, approval)| !approval.is_request).map(|(stage, _)| *stage)
    }

    pub fn lacks(&self, stage: Stage) -> bool {
        !self.approvals.contains_key(&stage)
    }
}

/// The retry that a name is of, and the rest of the name.
fn attempt_of(name: &str) -> (u32, &str) {
    let parts = name.strip_prefix("retry-").and_then(|rest| rest.split_once('-'));
    parts.and_then(|(number, rest)| Some((number.parse().ok()?, rest))).unwrap_or((0, name))
}

impl Approval {
    /// A user's name may hold spaces, so the time is what follows the last.
    fn read(value: &str, is_request: bool) -> Option<Approval> {
        let (user, time) = value.rsplit_once(' ').filter(|(user, _)| !user.trim().is_empty())?;
        let seconds = DateTime::parse_from_rfc3339(time).ok()?.timestamp();
        Some(Approval { user: user.into(), time: time.into(), seconds, is_request })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_accepted_approval_of_another_plugins_stage_is_not_called_ignored() {
        let signed = |key: &str| BTreeMap::from([(key.to_owned(), "ada 2026-01-01T00:00:00Z".to_owned())]);
        let annotations = signed(&format!("{PREFIX}nic-e810-5c3b"));
        assert_eq!(Record::read(&annotations, &BTreeMap::new(), 0).ignored.len(), 1);
        assert_eq!(Record::read(&annotations, &signed("nic-e810-5c3b"), 0).ignored, []);
    }
}
