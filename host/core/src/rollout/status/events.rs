//! A rollout's Events. They follow from the difference between two stored states, so each comes once and none
//! tells of something that did not happen.

use std::collections::{BTreeMap, HashSet};

use itertools::Itertools;
use tranche_api::{Name, cgu::Hold};

use crate::{
    hook::{Notice, Outcome},
    rollout::{
        reason::{ValidationError, WarningKind},
        state::{
            State, Warning,
            conditions::{PROGRESSING, SELECTED, SUCCEEDED, VALIDATED},
            holds::HoldReason,
            phase::Phase,
        },
    },
    text::clip,
};

/// The longest note that the API server takes.
const MAX_NOTE: usize = 1024;
/// The longest list in an annotation. An object's annotations may hold 256 KiB together.
const MAX_LIST: usize = 250 * 1024;

/// An Event about a rollout.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event {
    /// Whether its type is `Warning` rather than `Normal`.
    pub warning: bool,
    /// Its reason.
    pub reason: Name,
    /// Its action.
    pub action: &'static str,
    /// Its note.
    pub note: String,
    /// Its annotations.
    pub annotations: BTreeMap<String, String>,
    /// The cluster that it is about.
    pub cluster: Option<Name>,
}

impl Event {
    /// The Event for a rollout that has just been given its finalizer.
    pub fn created(cgu: &str) -> Event {
        Event::new("CguCreated", "BuildingRemediationPlan", format!("New ClusterGroupUpgrade found: {cgu}")).global()
    }

    /// The Event for a rollout whose status the API server will not store, and which so cannot say that itself.
    pub fn unsaved(cgu: &str, cause: &str) -> Event {
        let note = format!("ClusterGroupUpgrade {cgu}: nothing more starts, since its status is refused: {cause}");
        Event::new("CguWarning", "RemediationWarning", note).global()
    }

    /// The Event for a plugin's notice. Its action and note say whose it is, so it cannot pass for the host's.
    pub fn notice(plugin: &str, Notice { warning, reason, note, cluster }: Notice) -> Event {
        let annotations = [("tranche.dev/plugin".to_owned(), plugin.to_owned())].into();
        Event {
            warning,
            reason,
            action: "PluginNotice",
            note: clip(format!("Plugin {plugin}: {note}"), MAX_NOTE),
            annotations,
            cluster,
        }
    }

    /// The Events that are due when `new` replaces `old`.
    pub fn between(cgu: &str, old: &State, new: &State) -> Vec<Event> {
        let mut changes = Changes { subject: format!("ClusterGroupUpgrade {cgu}"), old, new, events: vec![] };
        changes.retry();
        changes.validation();
        changes.start();
        changes.results();
        changes.batch_end();
        changes.admissions();
        changes.hold();
        changes.warnings();
        changes.end();
        changes.events
    }

    pub(crate) fn new(reason: &'static str, action: &'static str, note: String) -> Event {
        let warning = !matches!(reason, "CguCreated" | "CguStarted" | "CguSuccess");
        Event {
            warning,
            reason: Name::new_static(reason),
            action,
            note: clip(note, MAX_NOTE),
            annotations: BTreeMap::new(),
            cluster: None,
        }
    }

    fn with(mut self, key: &str, value: impl ToString) -> Event {
        self.annotations.insert(format!("cgu.openshift.io/{key}"), value.to_string());
        self
    }

    fn with_list(self, key: &str, names: &[&Name]) -> Event {
        let mut list = names.iter().join(",");
        if list.len() <= MAX_LIST {
            return self.with(key, list);
        }
        list.truncate(list[..list.floor_char_boundary(MAX_LIST)].rfind(',').unwrap_or(0));
        self.with(key, list).with("truncated", format!("cgu.openshift.io/{key}"))
    }

    fn with_clusters(self, key: &str, names: &[&Name]) -> Event {
        let sorted = names.iter().copied().sorted().collect_vec();
        self.with_list(key, &sorted).with(&format!("{key}-count"), names.len())
    }

    fn global(self) -> Event {
        self.with("event-type", "global")
    }

    fn about(self, cluster: &Name) -> Event {
        Event { cluster: Some(cluster.clone()), ..self }.with("event-type", "cluster").with("cluster-name", cluster)
    }
}

struct Changes<'a> {
    subject: String,
    old: &'a State,
    new: &'a State,
    events: Vec<Event>,
}

impl Changes<'_> {
    fn event(&self, reason: &'static str, action: &'static str, rest: String) -> Event {
        Event::new(reason, action, format!("{}{rest}", self.subject))
    }

    fn push_with_total(&mut self, event: Event) {
        self.events.push(event.with("total-clusters-count", self.new.size()));
    }

    fn retry(&mut self) {
        if let Some(attempt) = self.new.attempts.last().filter(|last| self.old.attempts.last() != Some(last)) {
            let rest = format!(": retrying the clusters that attempt {} did not complete", attempt.number);
            self.events.push(self.event("CguStarted", "RemediationRetried", rest).global());
        }
    }

    fn validation(&mut self) {
        let messages =
            |state: &State| [SELECTED, VALIDATED].map(|type_| state.conditions.find(type_).map(|c| c.message.clone()));
        let Some(error) = self.new.last_error.0.as_ref().filter(|_| messages(self.old) != messages(self.new)) else {
            return;
        };
        let (kind, names) = match error {
            ValidationError::Clusters { missing, .. } if !missing.is_empty() => {
                ("missing clusters", missing.iter().collect_vec())
            }
            ValidationError::MissingPolicies(names) => ("missing policies", names.iter().collect()),
            ValidationError::MissingTemplates(names) => ("missing templates", names.iter().collect()),
            ValidationError::InvalidPolicies(faults) => {
                ("invalid policies", faults.iter().map(|(name, _)| name).collect())
            }
            ValidationError::AmbiguousPolicies(found) => ("ambiguous policies", found.keys().collect()),
            _ => return,
        };
        let rest = format!(": validation failure ({kind}): {}", names.iter().join(","));
        let event = self.event("CguValidationFailure", "RemediationOnHoldDueToValidationFailure", rest);
        let event = event.with_list(&kind.replace(' ', "-"), &names);
        let counted = matches!(error, ValidationError::Clusters { .. });
        self.events.push(if counted { event.with("missing-clusters-count", names.len()) } else { event });
    }

    fn start(&mut self) {
        if self.old.phase == Phase::Pending && self.new.start.is_some() {
            let event = self.event("CguStarted", "RemediationStarted", " started remediating policies".into());
            self.push_with_total(event.global().with("total-batches-count", self.new.plan().len()));
        }
    }

    fn results(&mut self) {
        for (name, record) in self
            .new
            .clusters
            .results_since(&self.old.clusters)
            .into_iter()
            .filter(|(name, _)| self.new.plan().has(name))
        {
            let event = match record.outcome {
                Outcome::Complete => {
                    let rest = format!(": cluster {name} upgrade finished successfully");
                    self.event("CguSuccess", "RemediationInClusterCompleted", rest)
                }
                // The batch's Event names these.
                Outcome::TimedOut => continue,
                outcome => {
                    let rest = format!(": cluster {name} did not complete ({}): {}", outcome.name(), record.reason);
                    self.event("CguFailed", "RemediationInClusterFailed", rest)
                }
            };
            self.events.push(event.about(name));
        }
    }

    fn batch_end(&mut self) {
        let (Some(index), members) = (self.old.batch_index(), self.old.batch_members()) else { return };
        let new_results = self
            .new
            .clusters
            .results_since(&self.old.clusters)
            .into_iter()
            .filter(|(name, _)| !self.old.clusters.has_ended(name));
        let (timed_out, others): (Vec<_>, Vec<_>) =
            new_results.partition(|(_, record)| record.outcome == Outcome::TimedOut);
        let timed_out: HashSet<&Name> = timed_out.into_iter().map(|(name, _)| name).collect();
        let timed_out =
            members.iter().take_while(|_| !timed_out.is_empty()).filter(|name| timed_out.contains(name)).collect_vec();
        // The last to be planned is the likeliest to be unfinished.
        let has_completed = members.iter().rev().all(|name| self.new.clusters.outcome(name) == Some(Outcome::Complete))
            && others.iter().any(|(name, _)| members.contains(name));
        let number = index + 1;
        let event = if !timed_out.is_empty() {
            let rest = format!(": some clusters in the batch index {number} timed out remediating policies");
            let event = self.event("CguTimedout", "RemediationInBatchTimeout", rest);
            event.with_clusters("timedout-clusters", &timed_out).with("batch-clusters-count", members.len())
        } else if has_completed {
            let rest = format!(": all clusters in the batch index {number} are compliant with managed policies");
            self.event("CguSuccess", "RemediationInBatchCompleted", rest)
                .with_clusters("batch-clusters", &members.iter().collect_vec())
        } else {
            return;
        };
        self.push_with_total(event.with("event-type", "batch"));
    }

    fn admissions(&mut self) {
        if let Some(index) = self.new.batch_index().filter(|index| self.old.batch_index() != Some(*index)) {
            let rest = format!(": batch index {} upgrade started", index + 1);
            let event = self.event("CguStarted", "RemediationInBatchStarted", rest).with("event-type", "batch");
            self.push_with_total(event.with_clusters("batch-clusters", &self.new.batch_members().iter().collect_vec()));
        }
        for name in self.new.clusters.admitted_since(&self.old.clusters) {
            let rest = format!(": cluster {name} upgrade started");
            self.events.push(self.event("CguStarted", "RemediationInClusterStarted", rest).about(name));
        }
    }

    /// A freeze is no news to whoever called it, and may hold thousands of rollouts at once.
    fn hold(&mut self) {
        let is_new = |hold: &&Hold| self.old.hold.as_ref() != Some(hold) && hold.reason != HoldReason::Frozen.name();
        if let Some(Hold { reason, .. }) = self.new.hold.as_ref().filter(is_new) {
            let progressing = self.new.conditions.find(PROGRESSING).filter(|it| it.reason == *reason);
            let rest = format!(" holds: {}", progressing.map_or(reason.as_str(), |it| &it.message));
            self.events.push(self.event("CguHeld", "RemediationHeld", rest).global());
        }
    }

    /// Before the start, warnings come and go with every edit, so only those of failed clean-ups become Events then.
    fn warnings(&mut self) {
        let tells = |state: &State, warning: &Warning| {
            (state.phase != Phase::Pending || warning.kind == WarningKind::FailedCleanup)
                && state.warnings.contains(warning)
        };
        for warning in self.new.warnings.iter().filter(|warning| tells(self.new, warning) && !tells(self.old, warning))
        {
            self.events.push(self.event("CguWarning", "RemediationWarning", format!(": {}", warning.message)).global());
        }
    }

    fn end(&mut self) {
        let event =
            match self.new.phase.outcome().filter(|_| !self.old.phase.is_finished() && self.new.phase.is_finished()) {
                None => return,
                Some(Outcome::Complete) => {
                    self.event("CguSuccess", "RemediationCompleted", " succeeded remediating policies".into())
                }
                Some(Outcome::TimedOut) => {
                    let timed_out =
                        self.new.planned().filter(|name| self.new.clusters.outcome(name) == Some(Outcome::TimedOut));
                    self.event("CguTimedout", "RemediationTimeout", " timed-out remediating policies".into())
                        .with_clusters("timedout-clusters", &timed_out.collect_vec())
                }
                Some(_) => {
                    let message = self.new.conditions.find(SUCCEEDED).map_or("", |succeeded| &succeeded.message);
                    self.event("CguFailed", "RemediationFailed", format!(" failed: {message}"))
                }
            };
        self.push_with_total(event.global());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_too_long_for_an_annotation_loses_whole_names_and_says_so() {
        let names = (0..30_000).map(|n| Name::from(format!("site-{n:05}"))).collect_vec();
        let event = Event::created("cgu").with_clusters("batch-clusters", &names.iter().collect_vec());
        let annotation = |key: &str| &event.annotations[&format!("cgu.openshift.io/{key}")];
        assert!(annotation("batch-clusters").ends_with(",site-23271"));
        assert_eq!(annotation("batch-clusters-count"), "30000");
        assert_eq!(annotation("truncated"), "cgu.openshift.io/batch-clusters");
    }
}
