//! An `Outside` that notes all that it tells one call.

use std::{
    mem,
    sync::{Arc, Mutex},
    time::Instant,
};

use serde::{Deserialize, Serialize};
use tranche_api::plugin::{Endpoint, Source};
use tranche_core::{
    grants,
    outside::{Fetched, HttpReply, HttpRequest, HubPage, HubQuery, Later, Outside},
};

use crate::{
    exchange::{Exchange, Reply, Request},
    lock,
};

/// The most that is held of one call's requests and replies. Every call pays this memory, since any may yet fail.
const MAX_BYTES: usize = 4 << 20;

/// What a call learnt beyond its input.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Replies {
    /// In the order of the requests.
    pub exchanges: Vec<Exchange>,
    /// The seed of its random bytes, if it used WASI.
    pub seed: Option<[u8; 32]>,
    /// What it was told each time that it asked for its time left.
    pub millis_left: Vec<u32>,
}

pub struct Tape {
    outside: Arc<dyn Outside>,
    noted: Mutex<Noted>,
}

#[derive(Default)]
pub struct Noted {
    pub replies: Replies,
    /// Of every exchange so far, even those that are not held.
    bytes: usize,
}

impl Noted {
    /// Whether the later exchanges are missing.
    pub fn is_cut(&self) -> bool {
        self.bytes > MAX_BYTES
    }
}

impl Tape {
    pub fn new(outside: Arc<dyn Outside>) -> Tape {
        Tape { outside, noted: Mutex::default() }
    }

    pub fn take(&self) -> Noted {
        mem::take(&mut lock(&self.noted))
    }

    /// The request is noted first, since this future may be dropped. A call has one request under way at a time.
    async fn note<T>(&self, request: Request, later: Later<'_, T>, reply: fn(&T) -> Reply) -> Result<T, String> {
        let (is_noted, began) = (self.note_request(request), Instant::now());
        let result = later.await;
        if is_noted {
            self.note_reply(result.as_ref().map_or_else(|why| Reply::Error(why.clone()), reply), began);
        }
        result
    }

    fn note_request(&self, request: Request) -> bool {
        let mut noted = lock(&self.noted);
        noted.bytes += size_of::<Exchange>() + request.bytes();
        if !noted.is_cut() {
            noted.replies.exchanges.push(Exchange { request, reply: None, millis: 0 });
        }
        !noted.is_cut()
    }

    fn note_reply(&self, reply: Reply, began: Instant) {
        let mut noted = lock(&self.noted);
        noted.bytes += reply.bytes();
        // Were the request left without its reply, it would replay as one that was never answered.
        if let Some(Exchange { request, .. }) = noted.replies.exchanges.pop().filter(|_| !noted.is_cut()) {
            let millis = began.elapsed().as_millis().try_into().unwrap_or(u32::MAX);
            noted.replies.exchanges.push(Exchange { request, reply: Some(reply), millis });
        }
    }
}

impl Outside for Tape {
    fn fetch<'a>(&'a self, source: &'a Source, pin: Option<&'a str>) -> Later<'a, Fetched> {
        self.outside.fetch(source, pin)
    }

    fn read_hub(&self, query: HubQuery, most_bytes: usize) -> Later<'_, HubPage> {
        let request = Request::Hub(query.clone());
        let visible = async move {
            let kind = query.kind.clone();
            let HubPage { objects, next } = self.outside.read_hub(query, most_bytes).await?;
            Ok(HubPage { objects: objects.into_iter().map(|object| grants::redact(&kind, object)).collect(), next })
        };
        Box::pin(self.note(request, Box::pin(visible), Reply::hub))
    }

    fn http<'a>(
        &'a self,
        endpoint: &'a Endpoint,
        request: HttpRequest,
        dry_run: bool,
        most_bytes: usize,
    ) -> Later<'a, HttpReply> {
        let noted = Request::http(request.clone());
        Box::pin(self.note(noted, self.outside.http(endpoint, request, dry_run, most_bytes), Reply::http))
    }

    fn random_seed(&self) -> Option<[u8; 32]> {
        Some(*lock(&self.noted).replies.seed.get_or_insert_with(rand::random))
    }

    fn millis_left(&self, real: u32) -> u32 {
        lock(&self.noted).replies.millis_left.push(real);
        real
    }
}
