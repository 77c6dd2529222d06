//! Pausing, resuming, cancelling, retrying and approving, each as a plain edit of the resource.

use serde_json::{Value, json};
use tranche_api::{Name, Time, cgu::Cgu, labels};

use super::{Approval, Refused, RolloutStatus, Summary, refused::check_editable, summary::is_retry_asked};
use crate::rollout::RESTORED;

/// Something that an operator asks of a rollout.
#[derive(Clone, Debug, PartialEq)]
pub enum Edit {
    /// Start no other site.
    Pause,
    /// Go on.
    Resume,
    /// End now.
    Cancel,
    /// Run again on the sites that did not complete.
    Retry {
        /// Whether to take those that completed and no longer meet the policies, too.
        relapsed: bool,
    },
    /// Pass a stage.
    Approve {
        /// The stage; by default the one that is waiting.
        stage: Option<Name>,
        /// The approver, as the API server knows them.
        user: String,
    },
}

impl Edit {
    /// The JSON merge patch that does it; `None` if the rollout says so already.
    pub fn change(&self, cgu: &Cgu, now: Time) -> Result<Option<Value>, Refused> {
        let Summary { phase, reason, awaiting_approval, can_retry, .. } = Summary::of(cgu, now);
        let spec = &cgu.spec;
        check_editable(cgu)?;
        match (self, phase) {
            (Edit::Retry { .. }, RolloutStatus::NotStarted) if is_retry_asked(cgu) => Ok(None),
            (Edit::Retry { relapsed }, _) => {
                can_retry?;
                let retry = spec.retry.max(cgu.status.tranche.retry).saturating_add(1);
                let mut change = json!({ "spec": { "retry": retry, "cancel": null } });
                if *relapsed != spec.retry_relapsed {
                    change["spec"]["retryRelapsed"] = json!(relapsed.then_some(true));
                }
                Ok(Some(change))
            }
            (_, RolloutStatus::Succeeded | RolloutStatus::Failed) => Err(Refused::Ended),
            (Edit::Pause, _) => Ok(spec.enable.then(|| json!({ "spec": { "enable": false } }))),
            (Edit::Resume, _) if reason == RESTORED => Ok(Some(
                json!({ "metadata": { "labels": { labels::RESTORE_NAME: null } }, "spec": { "enable": true } }),
            )),
            (Edit::Resume, _) => Ok((!spec.enable).then(|| json!({ "spec": { "enable": true } }))),
            (Edit::Cancel, _) => Ok((!spec.cancel).then(|| json!({ "spec": { "cancel": true } }))),
            (Edit::Approve { stage, user }, _) => {
                let (key, value) = Approval::annotation(&choose(stage.as_ref(), awaiting_approval)?, user, now);
                Ok(Some(json!({ "metadata": { "annotations": { key: value } } })))
            }
        }
    }

    /// Ties a change to the rollout that it was judged on. One that lets sites start names the `resourceVersion`. One
    /// that stops them names only the uid, so that no status write can get in its way.
    pub fn guard(&self, mut change: Value, Cgu { metadata, .. }: &Cgu) -> Value {
        match self {
            Edit::Pause | Edit::Cancel => change["metadata"]["uid"] = json!(metadata.uid),
            _ => change["metadata"]["resourceVersion"] = json!(metadata.resource_version),
        }
        change
    }
}

fn choose(asked: Option<&Name>, awaited: Vec<Name>) -> Result<Name, Refused> {
    match (asked, awaited.as_slice()) {
        (_, []) => Err(Refused::NothingAwaited),
        (None, [only]) => Ok(only.clone()),
        (None, _) => Err(Refused::Ambiguous(awaited)),
        (Some(asked), _) if awaited.contains(asked) => Ok(asked.clone()),
        (Some(asked), _) => Err(Refused::NotAwaited { asked: asked.clone(), awaited }),
    }
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;
    use tranche_api::{
        Kind, Object,
        object::{Body, OwnerReference},
    };

    use super::*;

    /// A rollout with these conditions, each as its type, status, reason and message.
    fn cgu(mut spec: Value, conditions: &[[&str; 4]]) -> Cgu {
        spec["remediationStrategy"] = json!({ "maxConcurrency": 1 });
        let conditions = conditions.iter().map(|[type_, status, reason, message]| {
            json!({ "type": type_, "status": status, "reason": reason, "message": message,
                    "lastTransitionTime": Time::UNIX_EPOCH })
        });
        let status = json!({ "conditions": conditions.collect_vec(), "tranche": { "retry": 2 } });
        let object = json!({ "metadata": { "uid": "u", "resourceVersion": "7" }, "spec": spec, "status": status });
        let Body::Cgu(cgu) = Object::parse(Kind::ClusterGroupUpgrade, &object.to_string()).unwrap().body else {
            unreachable!()
        };
        (*cgu).clone()
    }

    fn approve(stage: Option<&str>, messages: &[&str]) -> Result<Option<Value>, Refused> {
        let asking = messages.iter().map(|message| ["a.tranche.dev/Approved", "False", "WaitingForApproval", *message]);
        let conditions = asking.chain([["Progressing", "True", "WaitingForGate", ""]]).collect_vec();
        let edit = Edit::Approve { stage: stage.map(Name::from), user: "Ada L".into() };
        edit.change(&cgu(json!({}), &conditions), Time::UNIX_EPOCH)
    }

    #[test]
    fn only_a_rollout_that_ended_without_success_is_retried() {
        let retry = |condition| {
            Edit::Retry { relapsed: false }.change(&cgu(json!({ "retry": 2 }), &[condition]), Time::UNIX_EPOCH)
        };
        let patch = json!({ "spec": { "retry": 3, "cancel": null } });
        assert_eq!(retry(["Succeeded", "False", "TimedOut", ""]), Ok(Some(patch)));
        assert_eq!(retry(["Succeeded", "True", "Completed", ""]), Err(Refused::Succeeded));
        assert_eq!(retry(["Progressing", "True", "InProgress", ""]), Err(Refused::NotEnded));
        let asked = cgu(json!({ "retry": 3 }), &[["Succeeded", "False", "TimedOut", ""]]);
        assert_eq!(Edit::Retry { relapsed: false }.change(&asked, Time::UNIX_EPOCH), Ok(None));
    }

    #[test]
    fn a_retry_is_advised_only_if_it_would_be_taken() {
        let mut failed = cgu(json!({}), &[["Succeeded", "False", "TimedOut", "It took too long"]]);
        let timed_out = serde_json::from_value(json!({ "name": "a", "state": "timedout" })).unwrap();
        std::sync::Arc::make_mut(&mut std::sync::Arc::make_mut(&mut failed.status).clusters).push_back(timed_out);
        let (mut step, mut deleted) = (failed.clone(), failed.clone());
        step.metadata.labels.insert(labels::IBGU.into(), "up".into());
        step.metadata.owner_references.push(OwnerReference { uid: "ibgu".into(), controller: true });
        deleted.metadata.deletion_timestamp = Some(Time::UNIX_EPOCH);

        for (cgu, refusal) in [(failed, None), (step, Some(Refused::PlanStep)), (deleted, Some(Refused::Deleted))] {
            let summary = Summary::of(&cgu, Time::UNIX_EPOCH);
            for explanation in [summary.explain("tranche"), summary.explain_site("a", "tranche").unwrap()] {
                let told = explanation.causes.into_iter().filter_map(|cause| cause.remedy).join("\n");
                assert_eq!(told.contains("`tranche retry"), refusal.is_none(), "{told}");
                assert_eq!(told.contains("a new ImageBasedGroupUpgrade"), refusal == Some(Refused::PlanStep), "{told}");
            }
            assert_eq!(Edit::Retry { relapsed: false }.change(&cgu, Time::UNIX_EPOCH).err(), refusal);
        }
    }

    #[test]
    fn a_status_write_cannot_get_in_the_way_of_a_pause() {
        let guard = |edit: Edit| edit.guard(json!({}), &cgu(json!({}), &[]))["metadata"].take();
        assert_eq!(
            [guard(Edit::Pause), guard(Edit::Retry { relapsed: false })],
            [json!({ "uid": "u" }), json!({ "resourceVersion": "7" })]
        );
    }

    #[test]
    fn only_a_stage_that_is_waiting_is_approved() {
        let [canaries, half] = ["Stage canaries is waiting for approval: go", "Stage half is waiting for approval"];
        let patch = approve(None, &[canaries]).unwrap().unwrap();
        let annotations = json!({ "approval.tranche.dev/canaries": "Ada L 1970-01-01T00:00:00Z" });
        assert_eq!(patch["metadata"]["annotations"], annotations);
        assert!(matches!(approve(Some("half"), &[canaries]), Err(Refused::NotAwaited { .. })));
        assert!(matches!(approve(None, &[canaries, half]), Err(Refused::Ambiguous(_))));
        assert_eq!(approve(None, &["Stage $(reboot) is waiting for approval"]), Err(Refused::NothingAwaited));
    }
}
