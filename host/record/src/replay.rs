//! Repeats a recorded call. Every reply comes from the record, and what that lacks is an error.

use std::{
    collections::VecDeque,
    future,
    sync::{Arc, Mutex},
    time::Duration,
};

use tranche_api::plugin::{Endpoint, Source};
use tranche_core::{
    grants,
    hook::{Component, Question},
    outside::{Fetched, HttpReply, HttpRequest, HubPage, HubQuery, Later, Outside},
};
use tranche_sandbox::{Sandbox, Usage};

use crate::{
    Recording,
    exchange::{Body, Exchange, Reply, Request},
    lock, redact,
    transcript::{SentRequest, Transcript},
};

/// What came of a replay.
#[derive(Debug)]
pub struct Replayed {
    /// What the plugin did.
    pub transcript: Transcript,
    /// What it used.
    pub usage: Usage,
    /// How the replay is unlike a call on the hub.
    pub warnings: Vec<String>,
}

/// Why a replay gave no answer that counts.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages say it")]
pub enum ReplayError {
    #[error("the record lacks {what}: {why}")]
    Lacks { what: String, why: String },
    #[error("the record is damaged: the reply to {0} does not fit it")]
    Damaged(String),
}

/// Puts the recorded question to a component that the sandbox has loaded.
pub async fn replay(sandbox: &Sandbox, component: &Component, recording: &Recording) -> Result<Replayed, ReplayError> {
    let (call, player) = (recording.input.call(component.digest.clone()), Arc::new(Player::new(recording)));
    let (returned, usage) = sandbox.call_measured(call.clone(), player.clone()).await;
    let mut played = lock(&player.played);
    // A read of what is missing has found nothing, and may be why the plugin went on to a request that is missing too.
    if let Some(what) = returned.reads.iter().find_map(|read| recording.input.lacks(read)) {
        return Err(ReplayError::Lacks { what, why: player.why_lacking.clone() });
    }
    if let Some(error) = played.error.take() {
        return Err(error);
    }
    let mut transcript = Transcript::of(&call, component.clone().into(), returned);
    transcript.requests = std::mem::take(&mut played.sent);
    let unused = played.unused.first().map(|first| match played.unused.len() - 1 {
        0 => format!("the recorded call also made {}", first.request),
        more => format!("the recorded call also made {}, and {more} more", first.request),
    });
    let warnings = unlike_a_hub(component, recording).chain(unused).collect();
    Ok(Replayed { transcript, usage, warnings })
}

fn unlike_a_hub(component: &Component, Recording { input, .. }: &Recording) -> impl Iterator<Item = String> {
    let batch = match &input.question {
        Question::Action(_, subjects) | Question::Gate(_, subjects) if subjects.len() > component.batch_size => {
            Some(format!("a hub would split the {} subjects into calls of {}", subjects.len(), component.batch_size))
        }
        _ => None,
    };
    let denial = grants::first_missing(&input.grants, &component.wants).err();
    batch.into_iter().chain(denial.map(|denial| format!("a hub would not serve this component, since {denial}")))
}

/// An `Outside` that has only a record's replies, and gives each once.
pub(crate) struct Player {
    seed: Option<[u8; 32]>,
    /// Whether replies take as long as they did. They must if the call is to run out of time at the same place.
    is_paced: bool,
    why_lacking: String,
    played: Mutex<Played>,
}

struct Played {
    unused: Vec<Exchange>,
    millis_left: VecDeque<u32>,
    /// The last time left that was told.
    least_left: u32,
    sent: Vec<SentRequest>,
    /// The first request that had no reply to give. The plugin may ignore that, and the replay may not.
    error: Option<ReplayError>,
}

impl Player {
    pub fn new(recording: &Recording) -> Player {
        let why_lacking = match recording.cut().join(" and ") {
            cut if !cut.is_empty() => format!("it was too large, and its {cut} had to be cut"),
            _ if recording.timed_out => "the recorded call had not asked for that when its time ran out".into(),
            _ => "the recorded call did not ask for that".into(),
        };
        let replies = recording.replies.clone();
        let (unused, millis_left) = (replies.exchanges, replies.millis_left.into());
        let played = Played { unused, millis_left, least_left: u32::MAX, sent: vec![], error: None };
        Player { seed: replies.seed, is_paced: recording.timed_out, why_lacking, played: played.into() }
    }

    /// The first exchange with this very request that has not been used.
    fn take(&self, request: &Request) -> Result<Exchange, String> {
        let mut played = lock(&self.played);
        if let Some(found) = played.unused.iter().position(|exchange| exchange.request == *request) {
            return Ok(played.unused.remove(found));
        }
        let what = request.to_string();
        let why = match request {
            _ if !played.unused.iter().any(|exchange| exchange.request.to_string() == what) => self.why_lacking.clone(),
            Request::Http { .. } => "it has that only with another body or other headers".into(),
            Request::Hub(_) => "it has only other pages of that".into(),
        };
        Err(played.fail(ReplayError::Lacks { what, why }))
    }

    /// What was never answered is not answered now either, so that the plugin's own timeout or its time limit ends it.
    async fn give<T>(&self, exchange: Exchange, fitting: fn(Reply) -> Option<T>) -> Result<T, String> {
        let Some(reply) = exchange.reply else { return future::pending().await };
        if self.is_paced {
            tokio::time::sleep(Duration::from_millis(exchange.millis.into())).await;
        }
        if let Reply::Error(why) = reply {
            return Err(why);
        }
        fitting(reply).ok_or_else(|| lock(&self.played).fail(ReplayError::Damaged(exchange.request.to_string())))
    }
}

impl Played {
    /// Gives the error's message, for the plugin.
    fn fail(&mut self, error: ReplayError) -> String {
        let message = error.to_string();
        self.error.get_or_insert(error);
        message
    }
}

impl Outside for Player {
    fn fetch<'a>(&'a self, _: &'a Source, _: Option<&'a str>) -> Later<'a, Fetched> {
        Box::pin(future::ready(Err("a record holds no component".into())))
    }

    fn read_hub(&self, query: HubQuery, _: usize) -> Later<'_, HubPage> {
        let page = |reply| {
            let Reply::Hub { objects, next } = reply else { return None };
            let objects = objects.iter().map(|object| serde_json::from_str(object).ok());
            Some(HubPage { objects: objects.collect::<Option<_>>()?, next })
        };
        Box::pin(async move { self.give(self.take(&Request::Hub(query))?, page).await })
    }

    fn http<'a>(&'a self, _: &'a Endpoint, request: HttpRequest, _: bool, _: usize) -> Later<'a, HttpReply> {
        let whole = |reply| {
            let Reply::Http { status, headers, body: Body(body) } = reply else { return None };
            Some(HttpReply { status, headers, body })
        };
        Box::pin(async move {
            let exchange = self.take(&Request::http(request.clone()))?;
            let status = match &exchange.reply {
                Some(Reply::Http { status, .. }) => Ok(*status),
                Some(Reply::Error(why)) => Err(why.clone()),
                Some(Reply::Hub { .. }) | None => Err("no reply came".into()),
            };
            // A transcript may be committed as a golden file.
            let headers = redact::headers(request.headers);
            lock(&self.played).sent.push(SentRequest::new(HttpRequest { headers, ..request }, status));
            self.give(exchange, whole).await
        })
    }

    /// A component that is new to WASI gets a fixed one, so that a test case always gives the same.
    fn random_seed(&self) -> Option<[u8; 32]> {
        Some(self.seed.unwrap_or_default())
    }

    /// Once the recorded values are used up it follows the real clock, and never rises.
    fn millis_left(&self, real: u32) -> u32 {
        let mut played = lock(&self.played);
        played.least_left = played.millis_left.pop_front().unwrap_or(real.min(played.least_left));
        played.least_left
    }
}
