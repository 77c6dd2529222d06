//! Made-up HTTP endpoints.

use std::{fmt, sync::Arc};

use chrono::TimeDelta;
use tranche_api::Name;
use tranche_core::outside::{HttpReply, HttpRequest};

/// A reply that is given to every request that fits.
#[derive(Clone, Debug)]
pub struct CannedReply {
    /// The endpoint's name.
    pub endpoint: Name,
    /// The method; `None` for any.
    pub method: Option<String>,
    /// The path, or with a `*` at its end how it begins; `None` for any. The query counts only if this has one.
    pub path: Option<String>,
    /// From when on, as the time since zero; `None` for always.
    pub from: Option<TimeDelta>,
    /// The reply, or why none comes.
    pub reply: Result<HttpReply, String>,
}

impl CannedReply {
    pub(super) fn fits(&self, request: &HttpRequest, now: TimeDelta) -> bool {
        let fits_path = |wanted: &String| {
            let path = if wanted.contains('?') { &request.path } else { without_query(&request.path) };
            let (wanted, path) = (wanted.trim_start_matches('/'), path.trim_start_matches('/'));
            wanted.strip_suffix('*').map_or(path == wanted, |beginning| path.starts_with(beginning))
        };
        self.endpoint == request.endpoint
            && self.from.is_none_or(|from| from <= now)
            && self.method.as_ref().is_none_or(|method| method.eq_ignore_ascii_case(&request.method))
            && self.path.as_ref().is_none_or(fits_path)
    }
}

fn without_query(path: &str) -> &str {
    path.split_once('?').map_or(path, |(path, _)| path)
}

type Handler = dyn Fn(TimeDelta, &HttpRequest) -> Result<HttpReply, String> + Send + Sync;

/// A function that stands in for an endpoint, and may keep state.
#[derive(Clone)]
pub struct Service(Arc<Handler>);

impl Service {
    /// `answer` is given the time since zero and the request. Its error is a request that got no reply.
    pub fn new(answer: impl Fn(TimeDelta, &HttpRequest) -> Result<HttpReply, String> + Send + Sync + 'static) -> Self {
        Service(Arc::new(answer))
    }

    pub(super) fn answer(&self, now: TimeDelta, request: &HttpRequest) -> Result<HttpReply, String> {
        self.0(now, request)
    }
}

impl fmt::Debug for Service {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Service")
    }
}

/// A request that a plugin made, and what came of it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Exchange {
    /// The request.
    pub request: HttpRequest,
    /// The reply's status, or why there was no reply.
    pub status: Result<u16, String>,
    /// False if nothing was set up to answer it.
    pub is_answered: bool,
}

/// `POST tickets /changes: 201`.
impl fmt::Display for Exchange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} {}: ", self.request.method, self.request.endpoint, self.request.path)?;
        match &self.status {
            Ok(status) => status.fmt(f),
            Err(cause) => cause.fmt(f),
        }
    }
}

pub(super) fn how_to_answer(HttpRequest { endpoint, method, path, .. }: &HttpRequest) -> String {
    let entry = format!("{{endpoint: {endpoint}, method: {method}, path: {:?}, status: 200}}", without_query(path));
    format!("the scenario has no reply to this request: add {entry} to its http list, or pass --network to send it")
}
