//! Selects, orders, gates and reports by CEL expressions in its settings.

mod compile;
mod evaluate;
mod hooks;
mod host;
mod library;
mod read;
mod rules;
mod settings;
#[cfg(test)]
mod tests;
mod value;

use std::sync::Arc;

use tranche_sdk::{
    Condition, Decision, Gate, Grants, Metadata, Plugin, Point, Problem, Report, Result, Select, Selection, Subject,
    Validate, context, metadata,
};

use crate::host::Sandbox;

/// The plugin.
pub struct Rule;

tranche_sdk::export!(Rule: validate, select, gate, report);

impl Plugin for Rule {
    fn metadata() -> Metadata {
        metadata!(
            Point::Validate,
            Point::Select,
            Point::RolloutGate,
            Point::BatchGate,
            Point::ClusterGate,
            Point::FlightGate,
            Point::CompletionGate,
            Point::Report,
        )
        .settings_schema(settings::SCHEMA)
        .grants(Grants::default().conditions())
    }
}

impl Validate for Rule {
    fn validate() -> Result<Vec<Problem>> {
        Ok(hooks::validate(&context::settings()?, Arc::new(Sandbox)))
    }
}

impl Select for Rule {
    fn select(candidates: Vec<String>) -> Result<Selection> {
        hooks::select(&context::settings()?, Arc::new(Sandbox), candidates)
    }
}

impl Gate for Rule {
    fn check(point: Point, subjects: &[Subject]) -> Result<Vec<Decision>> {
        hooks::gate(&context::settings()?, Arc::new(Sandbox), &point, subjects)
    }
}

impl Report for Rule {
    fn report() -> Result<Vec<Condition>> {
        hooks::report(&context::settings()?, Arc::new(Sandbox))
    }
}
