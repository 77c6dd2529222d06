//! What a call asked of the hub and of HTTP endpoints, and what it was told, in the form that a record holds.

use std::fmt;

use base64::prelude::*;
use serde::{Deserialize, Serialize};
use tranche_api::{Key, Name};
use tranche_core::outside::{HttpReply, HttpRequest, HubPage, HubQuery};

use crate::redact;

/// One request, and what came of it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Exchange {
    pub request: Request,
    /// `None` if the plugin, or its time limit, gave up before one came.
    pub reply: Option<Reply>,
    /// How long the reply took.
    #[serde(default)]
    pub millis: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub enum Request {
    Hub(HubQuery),
    Http { endpoint: Name, method: String, path: String, headers: Vec<(String, String)>, body: Body },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub enum Reply {
    /// Each object is JSON text, which takes a tenth of the memory of a tree.
    Hub {
        objects: Vec<String>,
        next: Option<String>,
    },
    Http {
        status: u16,
        headers: Vec<(String, String)>,
        body: Body,
    },
    Error(String),
}

/// Bytes, which are written as text if they are that.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(into = "Written", try_from = "Written")]
pub struct Body(pub Vec<u8>);

#[derive(Serialize, Deserialize)]
#[serde(untagged, expecting = "text, or a mapping with the key base64")]
enum Written {
    Text(String),
    Bytes { base64: String },
}

impl From<Body> for Written {
    fn from(Body(bytes): Body) -> Written {
        match String::from_utf8(bytes) {
            Ok(text) => Written::Text(text),
            Err(other) => Written::Bytes { base64: BASE64_STANDARD.encode(other.as_bytes()) },
        }
    }
}

impl TryFrom<Written> for Body {
    type Error = base64::DecodeError;

    fn try_from(written: Written) -> Result<Body, Self::Error> {
        match written {
            Written::Text(text) => Ok(Body(text.into_bytes())),
            Written::Bytes { base64 } => BASE64_STANDARD.decode(base64).map(Body),
        }
    }
}

impl Request {
    pub fn http(HttpRequest { endpoint, method, path, headers, body }: HttpRequest) -> Request {
        Request::Http { endpoint, method, path, headers: redact::headers(headers), body: Body(body) }
    }

    /// About the memory that it takes.
    pub fn bytes(&self) -> usize {
        match self {
            Request::Hub(query) => query.labels.len() + query.after.as_ref().map_or(0, String::len),
            Request::Http { path, headers, body, .. } => path.len() + header_bytes(headers) + body.0.len(),
        }
    }
}

impl Reply {
    /// Its objects must be as the plugin may see them.
    pub fn hub(HubPage { objects, next }: &HubPage) -> Reply {
        Reply::Hub { objects: objects.iter().map(ToString::to_string).collect(), next: next.clone() }
    }

    pub fn http(reply: &HttpReply) -> Reply {
        let HttpReply { status, headers, body } = reply.clone();
        Reply::Http { status, headers: redact::headers(headers), body: Body(body) }
    }

    /// About the memory that it takes.
    pub fn bytes(&self) -> usize {
        match self {
            Reply::Hub { objects, .. } => objects.iter().map(String::len).sum(),
            Reply::Http { headers, body, .. } => header_bytes(headers) + body.0.len(),
            Reply::Error(why) => why.len(),
        }
    }
}

fn header_bytes(headers: &[(String, String)]) -> usize {
    headers.iter().map(|(name, value)| name.len() + value.len()).sum()
}

/// `the request POST tickets /changes`, or `the read of ConfigMap sites/east`. It leaves out headers, bodies and paging.
impl fmt::Display for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Request::Http { endpoint, method, path, .. } => write!(f, "the request {method} {endpoint} {path}"),
            Request::Hub(HubQuery { kind, namespace, name: Some(name), .. }) => {
                write!(f, "the read of {kind} {}", Key::new(namespace.clone(), name.clone()))
            }
            Request::Hub(HubQuery { kind, namespace, labels, .. }) => {
                write!(f, "the list of {kind} in {}", if namespace.is_empty() { "all namespaces" } else { namespace })?;
                if labels.is_empty() { Ok(()) } else { write!(f, " with the labels {labels}") }
            }
        }
    }
}
