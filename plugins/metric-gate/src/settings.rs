//! The settings, which the host has checked against [`SCHEMA`].

use serde::Deserialize;
use tranche_sdk::{Problem, Time};

use crate::promql::PLACEHOLDER;

/// It allows as many metrics as a site's state has room for under the default `limits.stateBytes`.
pub const SCHEMA: &str = include_str!("settings.json");

#[derive(Debug, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Settings {
    pub metrics: Vec<Metric>,
    pub site_label: String,
    pub compare_within: Option<String>,
    pub soak_minutes: u64,
    pub data_wait_minutes: u64,
    pub poll_seconds: u64,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Metric {
    pub name: String,
    pub query: String,
    pub worse: Direction,
    pub tolerance: Option<f64>,
    pub tolerance_percent: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
pub enum Direction {
    Higher,
    Lower,
}

impl Default for Settings {
    fn default() -> Self {
        Settings {
            metrics: Vec::new(),
            site_label: "cluster".into(),
            compare_within: None,
            soak_minutes: 15,
            data_wait_minutes: 10,
            poll_seconds: 30,
        }
    }
}

impl Settings {
    /// The latest poll, in seconds since 1970. Sites are read and judged only at polls, so that they share queries.
    pub fn last_poll(&self, now: Time) -> u64 {
        now.unix_millis / 1000 / self.poll_seconds * self.poll_seconds
    }

    /// The first poll that is at least so many minutes after a time.
    pub fn poll_after(&self, time: Time, minutes: u64) -> u64 {
        (time.unix_millis.div_ceil(1000) + minutes * 60).next_multiple_of(self.poll_seconds)
    }

    /// What the schema cannot check. `cluster_timeout` is the rollout's, in minutes.
    pub fn problems(&self, cluster_timeout: Option<u64>) -> Vec<Problem> {
        let mut problems = Vec::new();
        for (index, metric) in self.metrics.iter().enumerate() {
            let mut add = |field: &str, message: String| {
                problems.push(Problem { field: format!("settings.metrics[{index}].{field}"), message });
            };
            if !metric.query.contains(PLACEHOLDER) {
                add(
                    "query",
                    format!("has no {PLACEHOLDER}: put it among a selector's matchers, as in up{{{PLACEHOLDER}}}"),
                );
            }
            if metric.tolerance.is_none() && metric.tolerance_percent.is_none() {
                add("tolerance", "is missing: give tolerance, tolerancePercent or both".into());
            }
            if metric.worse == Direction::Lower && metric.tolerance_percent.is_some_and(|percent| percent >= 100.0) {
                add("tolerancePercent", "would pass a site that fell to zero: give less than 100".into());
            }
            if self.metrics[..index].iter().any(|earlier| earlier.name == metric.name) {
                add("name", format!("{:?} is the name of an earlier metric: choose another", metric.name));
            }
        }
        if let Some(timeout) = cluster_timeout.filter(|timeout| (1..=self.soak_minutes).contains(timeout)) {
            let soak = self.soak_minutes;
            let message =
                format!("{soak} leaves no site time to pass within a clusterTimeout of {timeout}: raise that");
            problems.push(Problem { field: "settings.soakMinutes".into(), message });
        }
        problems
    }
}

/// A time in seconds since 1970.
pub fn at(seconds: u64) -> Time {
    Time { unix_millis: seconds * 1000 }
}

#[cfg(test)]
pub mod tests {
    use serde_json::{Map, Value, json};

    use super::*;

    /// A metric that may rise by a fifth.
    pub fn drops() -> Metric {
        let query = "drops{$sites}".into();
        Metric { name: "drops".into(), query, worse: Direction::Higher, tolerance: None, tolerance_percent: Some(20.0) }
    }

    #[test]
    fn the_schema_states_the_real_defaults() {
        let schema: Value = serde_json::from_str(SCHEMA).unwrap();
        let properties = schema["properties"].as_object().unwrap().iter();
        let stated: Map<_, _> =
            properties.filter_map(|(name, it)| Some((name.clone(), it.get("default")?.clone()))).collect();
        assert_eq!(stated.len(), 4);
        assert_eq!(serde_json::from_value::<Settings>(json!(stated)).unwrap(), Settings::default());
    }

    #[test]
    fn settings_that_could_judge_no_site_are_problems() {
        let vague = Metric { query: "drops".into(), tolerance_percent: None, ..drops() };
        let lax = Metric { name: "calls".into(), worse: Direction::Lower, tolerance_percent: Some(100.0), ..drops() };
        let settings = Settings { metrics: vec![drops(), vague, lax], ..Settings::default() };
        let fields: Vec<_> = settings.problems(Some(15)).into_iter().map(|problem| problem.field).collect();
        let expected = [
            "metrics[1].query",
            "metrics[1].tolerance",
            "metrics[1].name",
            "metrics[2].tolerancePercent",
            "soakMinutes",
        ];
        assert_eq!(fields, expected.map(|field| format!("settings.{field}")));
        assert!(Settings { metrics: vec![drops()], ..Settings::default() }.problems(Some(16)).is_empty());
    }

    #[test]
    fn a_soak_is_never_cut_short_by_rounding() {
        let settings = Settings::default();
        assert_eq!(settings.poll_after(at(60), 15), 960);
        assert_eq!(settings.poll_after(Time { unix_millis: 60_001 }, 15), 990);
        assert_eq!(settings.last_poll(Time { unix_millis: 89_999 }), 60);
    }
}
