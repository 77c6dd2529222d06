//! What a reply of Prometheus says of each site.

use std::collections::BTreeMap;

use serde::{Deserialize, de::IgnoredAny};
use serde_json::Value;

/// The result of one instant query.
#[derive(Debug)]
pub struct Samples {
    label: String,
    /// One entry for each of a site's series. A native histogram has no value.
    by_site: BTreeMap<String, Vec<Option<f64>>>,
    has_unlabelled: bool,
}

#[derive(Deserialize)]
struct Envelope {
    status: String,
    error: Option<String>,
    #[serde(default)]
    warnings: Vec<String>,
    data: Option<Data>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Data {
    result_type: String,
    result: Value,
}

#[derive(Deserialize)]
struct Series {
    metric: BTreeMap<String, String>,
    value: Option<(IgnoredAny, String)>,
}

impl Samples {
    /// Reads a reply, in which `label` has the sites' names. An error says why it tells nothing of any site.
    pub fn read(status: u16, body: &[u8], label: &str) -> Result<Samples, String> {
        let Ok(envelope) = serde_json::from_slice::<Envelope>(body) else {
            let text = String::from_utf8_lossy(body);
            return Err(format!("the endpoint answered {status}, and not as Prometheus does: {:.100}", text.trim()));
        };
        let Some(data) = envelope.data.filter(|_| status == 200 && envelope.status == "success") else {
            return Err(format!("Prometheus answered {status}: {:.300}", envelope.error.unwrap_or_default()));
        };
        // A store that is down shows as a warning, and a sum over the others could look sound.
        if let Some(warning) = envelope.warnings.iter().find(|warning| !warning.starts_with("PromQL info")) {
            return Err(format!("Prometheus warns, so its data may be partial: {warning:.300}"));
        }
        if data.result_type != "vector" {
            return Err(format!("the query gives a {:.20}, not an instant vector", data.result_type));
        }
        let all =
            Vec::<Series>::deserialize(data.result).map_err(|error| format!("cannot read the result: {error}"))?;
        let mut samples = Samples { label: label.into(), by_site: BTreeMap::new(), has_unlabelled: false };
        for Series { mut metric, value } in all {
            match metric.remove(label) {
                Some(site) => samples.by_site.entry(site).or_default().push(value.and_then(|(_, it)| it.parse().ok())),
                None => samples.has_unlabelled = true,
            }
        }
        Ok(samples)
    }

    /// A site's value, which is finite; or why it has none, in words that hold for any such site.
    pub fn value(&self, site: &str) -> Result<f64, String> {
        let label = &self.label;
        match self.by_site.get(site).map(Vec::as_slice) {
            Some([Some(value)]) if value.is_finite() => Ok(*value),
            Some([Some(value)]) => Err(format!("the query gives {value}")),
            Some([None]) => Err("the query gives no number".into()),
            Some(_) => Err(format!("the query gives more than one series for the site: aggregate by ({label})")),
            None if self.has_unlabelled => Err(format!("the query drops the label {label}: aggregate by ({label})")),
            None => Err("the query gives no series for the site".into()),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(status: u16, body: Value) -> Result<Samples, String> {
        Samples::read(status, body.to_string().as_bytes(), "cluster")
    }

    fn vector(result: Value) -> Value {
        json!({ "status": "success", "data": { "resultType": "vector", "result": result } })
    }

    fn series(site: &str, value: &str) -> Value {
        json!({ "metric": { "cluster": site }, "value": [1.5, value] })
    }

    #[test]
    fn only_one_finite_number_is_a_value() {
        let histogram = json!({ "metric": { "cluster": "e" }, "histogram": [1.5, { "count": "1" }] });
        let all =
            [("a", "2.5e-3"), ("b", "NaN"), ("c", "+Inf"), ("d", "1"), ("d", "1")].map(|(site, it)| series(site, it));
        let samples = read(200, vector(json!([&all[..], &[histogram]].concat()))).unwrap();
        assert_eq!(samples.value("a"), Ok(0.0025));
        for (site, why) in
            [("b", "NaN"), ("c", "inf"), ("d", "more than one series"), ("e", "no number"), ("f", "no series")]
        {
            assert!(samples.value(site).unwrap_err().contains(why), "{site}");
        }
    }

    #[test]
    fn a_series_of_no_site_stands_for_none() {
        let samples = read(200, vector(json!([{ "metric": {}, "value": [1, "1"] }]))).unwrap();
        assert_eq!(samples.value("a").unwrap_err(), "the query drops the label cluster: aggregate by (cluster)");
    }

    #[test]
    fn an_error_a_warning_or_another_shape_tells_nothing() {
        let warning = |text: &str| {
            let mut body = vector(json!([series("a", "1")]));
            body["warnings"] = json!([text]);
            body
        };
        for (status, body, why) in [
            (400, json!({ "status": "error", "error": "1:4: parse error" }), "answered 400: 1:4: parse error"),
            (503, vector(json!([series("a", "1")])), "answered 503"),
            (200, json!("<html>"), "not as Prometheus does"),
            (200, warning("store 2 is down"), "may be partial: store 2 is down"),
            (200, json!({ "status": "success", "data": { "resultType": "scalar", "result": [1, "1"] } }), "a scalar"),
            (200, vector(json!([1])), "cannot read the result"),
        ] {
            assert!(read(status, body).unwrap_err().contains(why), "{why}");
        }
        assert_eq!(read(200, warning("PromQL info: metric might not be a counter")).unwrap().value("a"), Ok(1.0));
    }
}
