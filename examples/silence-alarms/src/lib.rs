//! Silences a site's alarms in Alertmanager before it is upgraded, and lifts the silence however the upgrade ends.
//!
//! Tranche closes every cluster that it began to start, but it may deliver an action twice, and may die between a
//! request and the write of what the plugin asked it to keep. So this plugin keeps nothing. It signs its silences with
//! the rollout's name, and asks Alertmanager which there are.

use std::time::Duration;

use chrono::{DateTime, TimeDelta};
use serde::Deserialize;
use serde_json::{Value, json};
use tranche_sdk::{Action, Grants, Metadata, Plugin, Point, Reply, Result, Subject, context, http::Request, metadata};

const ENDPOINT: &str = "alertmanager";
/// The label in which an alert has its cluster's name.
const SITE_LABEL: &str = "cluster";
const RETRY_AFTER: Duration = Duration::from_secs(5);

const SETTINGS_SCHEMA: &str = r#"{
  "type": "object",
  "additionalProperties": false,
  "required": ["expiryMinutes"],
  "properties": {"expiryMinutes": {"type": "integer", "minimum": 1, "maximum": 10080}}
}"#;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Settings {
    /// The last resort, for when Alertmanager cannot be reached at the end, or Tranche never comes back.
    expiry_minutes: i64,
}

#[derive(Deserialize)]
struct Rollout {
    namespace: String,
    name: String,
}

/// The plugin.
pub struct SilenceAlarms;

tranche_sdk::export!(SilenceAlarms: action);

impl Plugin for SilenceAlarms {
    fn metadata() -> Metadata {
        metadata!(Point::ClusterStart, Point::ClusterClose)
            .settings_schema(SETTINGS_SCHEMA)
            .grants(Grants::default().http(ENDPOINT, &["GET", "POST", "DELETE"]))
            // A site takes two requests, and a call has five seconds.
            .batch_size(20)
    }
}

impl Action for SilenceAlarms {
    fn act(point: Point, subjects: &[Subject]) -> Result<Vec<Reply>> {
        let Rollout { namespace, name } = context::cgu("/metadata")?.ok_or("there is no rollout")?;
        let author = format!("tranche {namespace}/{name}");
        let act = if point == Point::ClusterStart { silence } else { lift };
        // One site's trouble is its own, so it is a reply and not the call's error.
        let reply = |site| match act(site, &author) {
            Ok(()) => Reply::done(),
            Err(cause) => Reply::again(context::now() + RETRY_AFTER, format!("Alertmanager: {cause}")),
        };
        Ok(subjects.iter().filter_map(|subject| subject.cluster.as_deref()).map(reply).collect())
    }
}

fn silence(site: &str, author: &str) -> Result<()> {
    let Settings { expiry_minutes } = context::settings()?;
    let now = DateTime::from_timestamp_millis(context::now().unix_millis.try_into()?).ok_or("no such time")?;
    let mut silence = json!({
        "matchers": [{ "name": SITE_LABEL, "value": site, "isRegex": false }],
        "startsAt": now,
        "endsAt": now + TimeDelta::minutes(expiry_minutes),
        "createdBy": author,
        "comment": format!("{site} is being upgraded"),
    });
    // Given an id, Alertmanager replaces that silence. So a second delivery makes no second one.
    if let Some(id) = find(site, author)?.pop() {
        silence["id"] = Value::String(id);
    }
    Request::post(ENDPOINT, "/api/v2/silences").json(&silence)?.send()?.success()?;
    Ok(())
}

fn lift(site: &str, author: &str) -> Result<()> {
    for id in find(site, author)? {
        Request::delete(ENDPOINT, &format!("/api/v2/silence/{id}")).send()?.success()?;
    }
    Ok(())
}

/// The ids of the author's silences for a site.
fn find(site: &str, author: &str) -> Result<Vec<String>> {
    // That is `cluster="site"`. No character of a cluster's name needs encoding.
    let path = format!("/api/v2/silences?filter={SITE_LABEL}%3D%22{site}%22");
    Ok(unexpired_by(author, Request::get(ENDPOINT, &path).send()?.success()?.json()?))
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Silence {
    id: String,
    created_by: String,
    status: Status,
}

#[derive(Deserialize)]
struct Status {
    state: String,
}

/// Alertmanager goes on listing a silence for days after it has expired.
fn unexpired_by(author: &str, silences: Vec<Silence>) -> Vec<String> {
    let own = silences.into_iter().filter(|silence| silence.created_by == author && silence.status.state != "expired");
    own.map(|silence| silence.id).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(listed: &[(&str, &str, &str)]) -> Vec<String> {
        let silence = |&(id, author, state): &(&str, &str, &str)| {
            serde_json::from_value(json!({ "id": id, "createdBy": author, "status": { "state": state } })).unwrap()
        };
        unexpired_by("tranche fleet/up", listed.iter().map(silence).collect())
    }

    #[test]
    fn the_silences_of_people_and_of_other_rollouts_are_left_alone() {
        let listed =
            [("1", "on-call", "active"), ("2", "tranche fleet/up", "active"), ("3", "tranche fleet/up-2", "active")];
        assert_eq!(found(&listed), ["2"]);
    }

    #[test]
    fn a_silence_that_has_yet_to_begin_counts_and_an_expired_one_does_not() {
        assert_eq!(found(&[("1", "tranche fleet/up", "expired"), ("2", "tranche fleet/up", "pending")]), ["2"]);
    }
}
