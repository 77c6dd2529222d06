//! Keeps one change ticket for a rollout, with a comment for each site.
//!
//! The ticket's id is the plugin's state for the rollout. Every hook can read that, and it survives a retry. Tranche may
//! deliver an action twice, so each request carries a key by which the ticket system knows a repeat.

use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};
use tranche_sdk::{
    Action, Grants, Metadata, Plugin, Point, Reply, Result, Subject, context,
    http::{Request, Response},
    metadata, state,
};

const ENDPOINT: &str = "tickets";
const RETRY_AFTER: Duration = Duration::from_secs(5);

#[derive(Deserialize)]
struct Rollout {
    namespace: String,
    name: String,
    uid: String,
}

#[derive(Deserialize)]
struct Ticket {
    id: u64,
}

/// The plugin.
pub struct ChangeTicket;

tranche_sdk::export!(ChangeTicket: action);

impl Plugin for ChangeTicket {
    fn metadata() -> Metadata {
        metadata!(Point::RolloutStart, Point::ClusterClose, Point::RolloutEnd)
            .grants(Grants::default().http(ENDPOINT, &["POST"]))
            // A site takes one request, and a call has five seconds.
            .batch_size(20)
    }
}

impl Action for ChangeTicket {
    fn act(point: Point, subjects: &[Subject]) -> Result<Vec<Reply>> {
        let reply = |subject| match (state::rollout(), &point) {
            (None, Point::RolloutStart) => open().map(|id| Reply::done().keep(id.to_string())),
            // The rollout ended before a ticket could be opened.
            (None, _) => Ok(Reply::done()),
            (Some(ticket), _) => comment(&ticket, subject).map(|()| Reply::done()),
        };
        // One site's trouble is its own, so it is a reply and not the call's error.
        let again = |cause| Reply::again(context::now() + RETRY_AFTER, format!("the ticket system: {cause}"));
        Ok(subjects.iter().map(|subject| reply(subject).unwrap_or_else(again)).collect())
    }
}

/// The key is the rollout's, and not the attempt's, in case an attempt ends before the id has been stored.
fn open() -> Result<u64> {
    let Rollout { namespace, name, uid } = context::cgu("/metadata")?.ok_or("there is no rollout")?;
    let ticket: Ticket = post("/tickets", &uid, json!({ "title": format!("Upgrade {namespace}/{name}") }))?.json()?;
    Ok(ticket.id)
}

fn comment(ticket: &str, subject: &Subject) -> Result<()> {
    let text = match (&subject.cluster, &subject.outcome) {
        (Some(site), Some(outcome)) => format!("{site}: {}", outcome.name()),
        (None, Some(outcome)) => format!("The rollout has ended: {}", outcome.name()),
        (_, None) => "A retry has started".into(),
    };
    post(&format!("/tickets/{ticket}/comments"), &subject.key, json!({ "text": text })).map(drop)
}

fn post(path: &str, key: &str, body: Value) -> Result<Response> {
    Request::post(ENDPOINT, path).header("Idempotency-Key", key).json(&body)?.send()?.success()
}
