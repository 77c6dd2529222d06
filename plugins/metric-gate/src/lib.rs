//! Fails a site whose metrics are worse after its upgrade than before, beyond what other sites show for the same hours.

mod baseline;
mod comparison;
mod completion;
mod judge;
mod prometheus;
mod promql;
mod samples;
mod settings;
mod start;

use tranche_sdk::{
    Action, Decision, Gate, Grants, Metadata, Plugin, Point, Problem, Reply, Result, Subject, Validate, clusters,
    context, metadata,
};

use crate::{comparison::Fleet, settings::Settings};

/// The plugin.
pub struct MetricGate;

tranche_sdk::export!(MetricGate: validate, gate, action);

impl Plugin for MetricGate {
    fn metadata() -> Metadata {
        metadata!(Point::Validate, Point::ClusterGate, Point::ClusterStart, Point::CompletionGate, Point::RolloutEnd)
            .settings_schema(settings::SCHEMA)
            .grants(Grants::default().http(prometheus::ENDPOINT, &["GET", "POST"]).events())
            .batch_size(250)
    }
}

impl Validate for MetricGate {
    fn validate() -> Result<Vec<Problem>> {
        let settings: Settings = context::settings()?;
        let timeout: Option<i64> = context::cgu("/spec/remediationStrategy/clusterTimeout")?;
        let mut problems = settings.problems(timeout.and_then(|minutes| minutes.try_into().ok()));
        let illegal = settings.compare_within.and_then(|key| clusters::check_label(&key, "").err());
        problems.extend(illegal.map(|message| Problem { field: "settings.compareWithin".into(), message }));
        Ok(problems)
    }
}

impl Gate for MetricGate {
    fn check(point: Point, subjects: &[Subject]) -> Result<Vec<Decision>> {
        let settings: Settings = context::settings()?;
        match point {
            Point::CompletionGate => completion::gate(&settings, subjects),
            _ => Ok(start::gate(&settings, subjects)),
        }
    }
}

impl Action for MetricGate {
    fn act(point: Point, subjects: &[Subject]) -> Result<Vec<Reply>> {
        match point {
            Point::RolloutEnd => Ok(vec![Reply::done().keep(Fleet::load(None)?.state_for_retry()); subjects.len()]),
            _ => Ok(start::keep(&context::settings()?, subjects)),
        }
    }
}

/// The name of a subject that is a cluster.
fn site_of(subject: &Subject) -> &str {
    subject.cluster.as_deref().unwrap_or_default()
}
