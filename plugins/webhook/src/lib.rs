//! Tells an outside system when a rollout or a cluster starts or ends, and holds starts until that system agrees.

mod hold;
mod notify;
mod settings;

use std::time::Duration;

use chrono::DateTime;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tranche_sdk::{
    Action, Decision, Gate, Grants, Metadata, Passage, Plugin, Point, Reply, Result, Subject, context, events,
    http::{Request, Response},
    metadata,
};

use crate::{
    hold::{Question, Start},
    notify::Event,
    settings::Settings,
};

const ENDPOINT: &str = "webhook";

/// The plugin.
pub struct Webhook;

tranche_sdk::export!(Webhook: gate, action);

impl Plugin for Webhook {
    fn metadata() -> Metadata {
        use Point::*;
        metadata!(RolloutGate, BatchGate, ClusterGate, RolloutStart, ClusterStart, ClusterClose, RolloutEnd)
            .settings_schema(settings::SCHEMA)
            .grants(Grants::default().http(ENDPOINT, &["POST"]).events())
            // A call is one request, which then stays below the 100 kB that common web frameworks take.
            .batch_size(250)
    }
}

impl Gate for Webhook {
    fn check(point: Point, subjects: &[Subject]) -> Result<Vec<Decision>> {
        let settings: Settings = context::settings()?;
        let Some(start) = Start::at(&point).filter(|start| settings.hold.contains(start)) else {
            return Ok(vec![Decision::allow(); subjects.len()]);
        };
        let batch = (start == Start::Batch).then(|| context::progress().batch + 1);
        let questions: Vec<_> = subjects.iter().map(|subject| Question::new(start, batch, subject)).collect();
        let reply = post(&settings, "questions", &questions).and_then(|reply| reply.json());

        let now = context::now();
        let next_poll = now + Duration::from_secs(settings.poll_seconds);
        let decisions: Vec<_> = of_this_turn(subjects)
            .iter()
            .map(|subject| hold::decide(&reply, subject, &settings.hold, now, next_poll))
            .collect();
        // Something else may hold the start for hours, and the system may change its mind meanwhile.
        if decisions.iter().any(|decision| matches!(decision.passage, Passage::Allow(_))) {
            context::ask_again(next_poll);
        }
        Ok(decisions)
    }
}

impl Action for Webhook {
    fn act(_: Point, subjects: &[Subject]) -> Result<Vec<Reply>> {
        let settings: Settings = context::settings()?;
        let news: Vec<_> = subjects.iter().filter_map(|subject| Event::wanted(subject, &settings)).collect();
        let sent = if news.is_empty() { Ok(()) } else { post(&settings, "events", &news).map(drop) };
        let Err(cause) = sent else { return Ok(vec![Reply::done(); subjects.len()]) };

        let subjects = of_this_turn(subjects);
        let (replies, lost) = notify::after_failure(&subjects, &settings, &cause.to_string(), context::now());
        if let Some(note) = lost {
            events::warning("NotificationLost", &note, None);
        }
        Ok(replies)
    }
}

/// The state holds only times, which begin anew in a retry.
fn of_this_turn(subjects: &[Subject]) -> Vec<Subject> {
    subjects.iter().map(|it| Subject { state: it.state_of_this_turn().map(String::from), ..it.clone() }).collect()
}

#[derive(Deserialize, Serialize)]
struct Rollout {
    namespace: String,
    name: String,
    uid: String,
}

/// Sends `items` under the key `list`. Only a 2xx is a reply.
fn post(settings: &Settings, list: &str, items: &impl Serialize) -> Result<Response> {
    let body = json!({
        "version": 1,
        "time": DateTime::from_timestamp_millis(context::now().unix_millis.try_into()?),
        "rollout": context::cgu::<Rollout>("/metadata")?,
        "data": settings.data,
        list: items,
    });
    Request::post(ENDPOINT, "").json(&body)?.timeout(Duration::from_secs(settings.timeout_seconds)).send()?.success()
}
