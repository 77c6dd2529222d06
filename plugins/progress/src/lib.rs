//! Sums a rollout up in one condition, such as "412 of 3500 complete, 3 timed out; batch 2 of 7 ends 14:32 UTC".

use chrono::{DateTime, Datelike, Timelike, Utc};
use tranche_sdk::{
    Condition, Grants, Metadata, Outcome, Plugin, Point, Progress, Report, Result, Time, context, metadata,
};

/// The plugin.
pub struct ProgressReport;

tranche_sdk::export!(ProgressReport: report);

impl Plugin for ProgressReport {
    fn metadata() -> Metadata {
        metadata!(Point::Report).grants(Grants::default().conditions())
    }
}

impl Report for ProgressReport {
    fn report() -> Result<Vec<Condition>> {
        Ok(vec![condition(&context::progress(), context::now())])
    }
}

/// True from the rollout's start to its end.
fn condition(progress: &Progress, now: Time) -> Condition {
    let counts = counts(progress);
    let (reason, message) = match &progress.outcome {
        Some(Outcome::Complete) => ("Completed", counts),
        Some(Outcome::TimedOut) => ("TimedOut", format!("{counts}; the rollout timed out")),
        Some(outcome) => ("Ended", format!("{counts}; the rollout ended: {}", outcome.name())),
        None if !progress.started => ("NotStarted", plan(progress)),
        None if progress.paused => ("Paused", format!("{counts}; paused with {} in flight", progress.in_flight)),
        None => ("InProgress", counts + &batch(progress, now)),
    };
    let running = progress.started && progress.outcome.is_none();
    Condition { type_: "Progress".into(), status: Some(running), reason: reason.into(), message }
}

fn plan(progress: &Progress) -> String {
    match (progress.planned, progress.batches) {
        (0, _) => "not started".into(),
        (planned, 1) => format!("not started; {planned} planned in 1 batch"),
        (planned, batches) => format!("not started; {planned} planned in {batches} batches"),
    }
}

fn counts(progress: &Progress) -> String {
    let mut text = format!("{} of {} complete", progress.complete, progress.planned);
    for (count, what) in [(progress.timed_out, "timed out"), (progress.failed, "failed")] {
        if count > 0 {
            text += &format!(", {count} {what}");
        }
    }
    text
}

fn batch(progress: &Progress, now: Time) -> String {
    if progress.batch == 0 {
        return String::new();
    }
    let deadline = progress.batch_deadline.into_iter().chain(progress.deadline).min();
    let end = deadline.and_then(|deadline| ends(deadline, now)).unwrap_or_default();
    format!("; batch {} of {}{end}", progress.batch, progress.batches)
}

/// The date is given only if the time alone could mean two days.
fn ends(deadline: Time, now: Time) -> Option<String> {
    let (end, now) = (utc(deadline)?, utc(now)?);
    let far = (end - now).num_days() > 0;
    let date = if far { format!("{}-{:02}-{:02} ", end.year(), end.month(), end.day()) } else { String::new() };
    Some(format!(" ends {date}{:02}:{:02} UTC", end.hour(), end.minute()))
}

fn utc(time: Time) -> Option<DateTime<Utc>> {
    DateTime::from_timestamp_millis(time.unix_millis.try_into().ok()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A time on 1 January 1970, or later.
    fn at(hour: u64, minute: u64) -> Time {
        Time { unix_millis: (hour * 60 + minute) * 60_000 }
    }

    fn running() -> Progress {
        Progress {
            started: true,
            planned: 3500,
            in_flight: 85,
            complete: 412,
            timed_out: 3,
            batch: 2,
            batches: 7,
            batch_deadline: Some(at(14, 32)),
            deadline: Some(at(99, 0)),
            ..Progress::default()
        }
    }

    fn shown(progress: Progress) -> String {
        let Condition { status, reason, message, .. } = condition(&progress, at(14, 0));
        format!("{} {reason}: {message}", status.unwrap())
    }

    #[test]
    fn a_running_rollout_shows_its_counts_and_its_batchs_end() {
        assert_eq!(shown(running()), "true InProgress: 412 of 3500 complete, 3 timed out; batch 2 of 7 ends 14:32 UTC");
    }

    #[test]
    fn an_end_that_is_a_day_or_more_away_has_its_date() {
        assert!(shown(Progress { batch_deadline: Some(at(37, 59)), ..running() }).ends_with("7 ends 13:59 UTC"));
        assert!(shown(Progress { batch_deadline: Some(at(38, 5)), ..running() }).ends_with("1970-01-02 14:05 UTC"));
    }

    #[test]
    fn no_end_is_given_while_the_clock_stands_still() {
        assert!(shown(Progress { batch_deadline: None, deadline: None, ..running() }).ends_with("; batch 2 of 7"));
    }

    #[test]
    fn a_disabled_rollout_is_paused_only_once_it_has_started() {
        let paused = Progress { paused: true, ..running() };
        assert_eq!(shown(paused.clone()), "true Paused: 412 of 3500 complete, 3 timed out; paused with 85 in flight");
        assert_eq!(
            shown(Progress { started: false, ..paused }),
            "false NotStarted: not started; 3500 planned in 7 batches"
        );
        assert_eq!(shown(Progress::default()), "false NotStarted: not started");
    }

    #[test]
    fn an_ended_rollout_says_how() {
        let ended = |outcome, complete, failed| {
            shown(Progress { outcome: Some(outcome), complete, failed, timed_out: 0, ..running() })
        };
        assert_eq!(ended(Outcome::Complete, 3500, 0), "false Completed: 3500 of 3500 complete");
        assert_eq!(ended(Outcome::TimedOut, 9, 0), "false TimedOut: 9 of 3500 complete; the rollout timed out");
        assert_eq!(
            ended(Outcome::Failed, 9, 1),
            "false Ended: 9 of 3500 complete, 1 failed; the rollout ended: failed"
        );
    }
}
