//! Holds a rollout after its canaries, between its batches or at given percentages, until someone approves.
//!
//! The gates and the report keep no state. They work from the same progress and annotations, so they agree.

mod broken;
mod record;
mod stage;

use serde::de::IgnoredAny;
use tranche_sdk::{
    Condition, Decision, Gate, Grants, Metadata, Plugin, Point, Problem, Report, Result, Subject, Validate, context,
    metadata,
};

use crate::{
    record::{Approval, PREFIX, Record},
    stage::{Course, Settings, Stage},
};

/// All the sites of a call get the same answer, and none is looked up.
const BATCH_SIZE: u32 = 2000;

/// How many approvals, and how many faulty annotations, the condition lists.
const LISTED: usize = 8;

/// The plugin.
pub struct Approvals;

tranche_sdk::export!(Approvals: validate, gate, report);

impl Plugin for Approvals {
    fn metadata() -> Metadata {
        metadata!(Point::Validate, Point::BatchGate, Point::ClusterGate, Point::Report)
            .grants(Grants::default().conditions())
            .settings_schema(stage::SCHEMA)
            .batch_size(BATCH_SIZE)
    }
}

impl Validate for Approvals {
    fn validate() -> Result<Vec<Problem>> {
        let Rollout { settings, record, course } = Rollout::read(context::settings()?)?;
        // A running rollout may have had canaries that its spec no longer names.
        let has_canaries =
            course.canaries > 0 || context::cgu::<Vec<String>>("/spec/remediationStrategy/canaries")?.is_some();
        let mode = context::cgu::<String>("/spec/remediationStrategy/mode")?.unwrap_or_default();
        let faults = [
            (
                !settings.after_canaries && !settings.between_batches && settings.percentages.is_empty(),
                ("approval settings", "name no stage: set afterCanaries, betweenBatches or percentages"),
            ),
            (
                settings.after_canaries && !has_canaries,
                ("spec.remediationStrategy.canaries", "is empty, and approval holds after the canaries: name one"),
            ),
            (
                settings.between_batches && mode.eq_ignore_ascii_case("sliding"),
                ("approval settings.betweenBatches", "a sliding window has no batches: use percentages"),
            ),
        ];
        let faults = faults.into_iter().filter(|(is_so, _)| *is_so);
        let faults = faults.map(|(_, (field, message))| Problem { field: field.into(), message: message.into() });

        // Between a failed ending and its retry, the stored approvals are still those of the attempt before.
        let early = record.annotated().filter(|_| !course.progress.started).map(|stage| record.name(stage));
        let early = early.map(|name| Problem {
            field: format!("metadata.annotations[{PREFIX}{name}]"),
            message: "approves a stage that is not waiting: remove it".into(),
        });
        Ok(faults.chain(early).collect())
    }
}

impl Gate for Approvals {
    fn check(point: Point, subjects: &[Subject]) -> Result<Vec<Decision>> {
        let settings: Settings = context::settings()?;
        let decision = match point {
            Point::BatchGate => Rollout::read(settings)?.batch_gate(),
            // This reads no progress, so it is not asked again.
            _ if settings.percentages.is_empty() => Decision::allow(),
            _ => Rollout::read(settings)?.cluster_gate(&context::cgu::<String>("/metadata/uid")?.unwrap_or_default()),
        };
        Ok(vec![decision; subjects.len()])
    }
}

impl Report for Approvals {
    fn report() -> Result<Vec<Condition>> {
        Ok(vec![Rollout::read(context::settings()?)?.condition()?])
    }
}

struct Rollout {
    settings: Settings,
    course: Course,
    record: Record,
}

impl Rollout {
    fn read(settings: Settings) -> Result<Rollout> {
        let (progress, batch_sizes) = (context::progress(), context::batch_sizes());
        let annotations = context::cgu("/metadata/annotations")?.unwrap_or_default();
        let requests = context::cgu("/status/tranche/approvals")?.unwrap_or_default();
        Ok(Rollout {
            settings,
            course: Course {
                progress,
                batch_sizes,
                canaries: context::canary_batches(),
                is_retry: context::retries() > 0,
                has_repeats: context::cgu::<IgnoredAny>("/status/tranche/earlierTurns")?.is_some(),
            },
            record: Record::read(&annotations, &requests, context::retries()),
        })
    }

    fn batch_gate(&self) -> Decision {
        if !self.course.progress.started || self.course.progress.outcome.is_some() {
            return Decision::wait("the plan is being stored");
        }
        // The gate is asked once the batch is over, which the stored progress may not show yet.
        let stage = self.course.before_next_batch(&self.settings);
        let hold = self.too_early(stage).or(stage.filter(|it| self.record.lacks(*it)).map(|it| self.waiting(it)));
        hold.map_or(Decision::allow(), Decision::wait)
    }

    fn cluster_gate(&self, uid: &str) -> Decision {
        match (self.too_early(None), self.next_percentage()) {
            (Some(fault), _) => Decision::wait(fault),
            (None, None) => Decision::allow(),
            (None, Some(share)) if self.course.has_reached(Stage::Percent(share)) => {
                Decision::wait(self.waiting(Stage::Percent(share)))
            }
            // Many sites are allowed at once, so the host counts: those in flight may take what the ended ones left.
            (None, Some(share)) => {
                let left = self.course.quota(share).saturating_sub(self.course.ended());
                Decision::allow().claim(format!("the approved share of {uid}"), left)
            }
        }
    }

    fn next_percentage(&self) -> Option<u32> {
        self.settings.percentages.iter().copied().filter(|share| self.record.lacks(Stage::Percent(*share))).min()
    }

    /// The stage that holds the rollout now.
    fn stage(&self) -> Option<Stage> {
        let stages = [self.next_percentage().map(Stage::Percent), self.course.before_next_batch(&self.settings)];
        stages.into_iter().flatten().find(|stage| self.course.has_reached(*stage) && self.record.lacks(*stage))
    }

    fn waiting(&self, stage: Stage) -> String {
        format!("Stage {} is waiting for approval", self.record.name(stage))
    }

    /// An approval that came before its stage would count once the stage was reached. So it holds the rollout where it
    /// is, until it is removed.
    fn too_early(&self, due: Option<Stage>) -> Option<String> {
        let is_early = |stage: &Stage| Some(*stage) != due && !self.course.may_have_reached(*stage);
        let name = self.record.name(self.record.annotated().find(is_early)?);
        Some(format!("Stage {name} was approved before it was waiting: remove the annotation {PREFIX}{name}"))
    }

    fn condition(&self) -> Result<Condition> {
        let progress = &self.course.progress;
        let is_over = progress.outcome.is_some();
        let (status, reason, first) = match (self.stage(), self.too_early(None)) {
            (Some(stage), fault) if !is_over => {
                let counts = format!(
                    "{} of {} complete, {} in flight, {} unsuccessful",
                    progress.complete,
                    progress.planned,
                    progress.in_flight,
                    progress.timed_out + progress.failed
                );
                let waiting = format!("{}: {counts}", self.waiting(stage));
                let broken = broken::describe(&context::cgu("/status/tranche/broken")?.unwrap_or_default());
                (false, "WaitingForApproval", [waiting].into_iter().chain(broken).chain(fault).collect())
            }
            (_, Some(fault)) if !is_over => (false, "ApprovedTooEarly", vec![fault]),
            _ => (true, "NothingWaiting", vec!["No stage is waiting".into()]),
        };
        let ignored = self.record.ignored.iter().take(LISTED);
        let ignored = ignored.map(|(name, why)| format!("{PREFIX}{name} is ignored: {why}"));
        let message = first.into_iter().chain(ignored).chain(self.history()).collect::<Vec<_>>().join(". ");
        Ok(Condition { type_: "Approved".into(), status: Some(status), reason: reason.into(), message })
    }

    /// Who approved what, the latest first.
    fn history(&self) -> Vec<String> {
        let counts =
            |(stage, approval): &(&Stage, &Approval)| approval.is_request || self.course.may_have_reached(**stage);
        let mut approvals: Vec<_> = self.record.approvals.iter().filter(counts).collect();
        approvals.sort_unstable_by_key(|(stage, approval)| std::cmp::Reverse((approval.seconds, **stage)));
        let earlier = approvals.len().saturating_sub(LISTED);
        let lines = approvals.into_iter().take(LISTED).map(|(stage, Approval { user, time, .. })| {
            format!("{} was approved by {user} at {time}", self.record.name(*stage))
        });
        lines.chain((earlier > 0).then(|| format!("Earlier approvals: {earlier}"))).collect()
    }
}
