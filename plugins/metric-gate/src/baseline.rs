//! A site's values from before its upgrade, which are its state.

use std::fmt;

use crate::settings::Metric;

/// Written as `ATTEMPT TIME QUERY=VALUE...`, where each query is its [`fingerprint`].
#[derive(Clone, Debug, PartialEq)]
pub struct Baseline {
    /// How often the rollout had been retried.
    pub attempt: u32,
    /// The time of the values, in seconds since 1970.
    pub time: u64,
    values: Vec<(String, f64)>,
}

impl Baseline {
    pub fn new<'a>(attempt: u32, time: u64, values: impl IntoIterator<Item = (&'a Metric, f64)>) -> Baseline {
        let values = values.into_iter().map(|(metric, value)| (fingerprint(&metric.query), value)).collect();
        Baseline { attempt, time, values }
    }

    /// The baseline in a state, if that is one.
    pub fn read(state: Option<&str>) -> Option<Baseline> {
        let mut words = state?.split(' ');
        let (attempt, time) = (words.next()?.parse().ok()?, words.next()?.parse().ok()?);
        let value = |word: &str| {
            let (query, value) = word.split_once('=')?;
            Some((query.to_owned(), value.parse().ok().filter(|value: &f64| value.is_finite())?))
        };
        Some(Baseline { attempt, time, values: words.map(value).collect::<Option<_>>()? })
    }

    /// `None` for a query that has been added or edited since.
    pub fn value(&self, metric: &Metric) -> Option<f64> {
        let wanted = fingerprint(&metric.query);
        self.values.iter().find(|(query, _)| *query == wanted).map(|(_, value)| *value)
    }
}

impl fmt::Display for Baseline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.attempt, self.time)?;
        self.values.iter().try_for_each(|(query, value)| write!(f, " {query}={value:e}"))
    }
}

/// Eight characters that stand for a text in a state. This is FNV-1a, since stored states outlast a release.
pub fn fingerprint(text: &str) -> String {
    let hash = text.bytes().fold(0x811c_9dc5_u32, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193));
    format!("{hash:08x}")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::settings::{SCHEMA, tests::drops};

    #[test]
    fn a_stored_state_gives_the_value_of_the_same_query_only() {
        let baseline = Baseline::read(Some("1 1767225600 e40c292c=2.5e-1")).unwrap();
        assert_eq!((baseline.attempt, baseline.time), (1, 1_767_225_600));
        assert_eq!(baseline.value(&Metric { query: "a".into(), ..drops() }), Some(0.25));
        assert_eq!(baseline.value(&drops()), None);
    }

    #[test]
    fn the_longest_state_keeps_every_digit_and_fits_the_default_limit() {
        let schema: serde_json::Value = serde_json::from_str(SCHEMA).unwrap();
        let (most, metric) = (schema["properties"]["metrics"]["maxItems"].as_u64().unwrap(), drops());
        let baseline = Baseline::new(u32::MAX, 253_402_300_799, (0..most).map(|_| (&metric, -f64::MIN_POSITIVE)));
        assert!(baseline.to_string().len() <= 256);
        assert_eq!(Baseline::read(Some(&baseline.to_string())), Some(baseline));
    }

    #[test]
    fn other_states_are_no_baseline() {
        for state in [None, Some(""), Some("1767225600"), Some("0 60 e40c292c=NaN"), Some("0 60 x")] {
            assert_eq!(Baseline::read(state), None, "{state:?}");
        }
    }
}
