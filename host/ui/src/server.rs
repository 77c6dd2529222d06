//! Serves the page, its views and its verbs over HTTP, on loopback.

use std::{convert::Infallible, io, net::Ipv4Addr, sync::Arc, time::Duration};

use bytes::Bytes;
use http::{HeaderValue, Method, Request, StatusCode};
use http_body_util::{BodyExt, Full, Limited};
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use serde_json::{Value, json};
use tokio::{net::TcpListener, task::spawn_blocking};

use crate::{
    Order, Viewer,
    access::{self, AccessKey},
    files,
};

/// Enough for a skip that names 10,000 sites.
const MAX_BODY: usize = 1 << 20;

/// On every reply. The page runs only its own files, turns no text into markup, and cannot be framed.
const HEADERS: [(&str, &str); 6] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; \
         form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'",
    ),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "no-referrer"),
    ("cache-control", "no-store"),
];

type Response = http::Response<Full<Bytes>>;

/// An open port, and the key to it.
pub struct Server {
    listener: std::net::TcpListener,
    key: AccessKey,
}

impl Server {
    /// Listens on this port of 127.0.0.1, or given 0 on any that is free.
    pub fn bind(port: u16) -> io::Result<Server> {
        let listener = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, port))?;
        listener.set_nonblocking(true)?;
        Ok(Server { listener, key: AccessKey::random() })
    }

    /// The address to open.
    pub fn address(&self) -> io::Result<String> {
        Ok(format!("http://{}/", self.listener.local_addr()?))
    }

    /// What the page asks for. Whoever has it acts with the user's rights.
    pub fn key(&self) -> &str {
        self.key.text()
    }

    /// Serves until the future is dropped.
    pub async fn run(self, viewer: Viewer) -> io::Result<Infallible> {
        let (listener, key, viewer) = (TcpListener::from_std(self.listener)?, Arc::new(self.key), Arc::new(viewer));
        loop {
            let Ok((stream, _)) = listener.accept().await else {
                // The process is out of descriptors. Idle connections time out, and give some back.
                tokio::time::sleep(Duration::from_millis(100)).await;
                continue;
            };
            let (key, viewer) = (key.clone(), viewer.clone());
            let service = service_fn(move |request| {
                let (key, viewer) = (key.clone(), viewer.clone());
                async move { Ok::<_, Infallible>(respond(request, &key, viewer).await) }
            });
            tokio::spawn(
                http1::Builder::new().timer(TokioTimer::new()).serve_connection(TokioIo::new(stream), service),
            );
        }
    }
}

async fn respond(request: Request<Incoming>, key: &AccessKey, viewer: Arc<Viewer>) -> Response {
    let (head, body) = request.into_parts();
    if !access::is_own(&head.headers) {
        return plain(StatusCode::FORBIDDEN, "only this page may ask, at 127.0.0.1");
    }
    let answer = match (head.method, head.uri.path()) {
        (Method::GET, path) if let Some((media_type, content)) = files::find(path) => {
            return reply(StatusCode::OK, media_type, content);
        }
        (Method::POST, "/api/view") => view,
        (Method::POST, "/api/steer") => steer,
        _ => return plain(StatusCode::NOT_FOUND, "there is nothing at this address"),
    };
    if !key.is_in(&head.headers) {
        return plain(StatusCode::UNAUTHORIZED, "give the key that the command printed");
    }
    let Ok(body) = Limited::new(body, MAX_BODY).collect().await else {
        return plain(StatusCode::PAYLOAD_TOO_LARGE, "the request is cut short, or larger than 1 MiB");
    };
    let answered = spawn_blocking(move || answer(&viewer, &body.to_bytes())).await;
    answered.unwrap_or_else(|error| plain(StatusCode::INTERNAL_SERVER_ERROR, &error.to_string()))
}

fn view(viewer: &Viewer, body: &[u8]) -> Response {
    match serde_json::from_slice(body) {
        Ok(query) => data(&viewer.answer(&query)),
        Err(error) => plain(StatusCode::BAD_REQUEST, &format!("the address cannot be read: {error}")),
    }
}

/// A refusal is an ordinary answer to a dry run, and so no error of HTTP.
fn steer(viewer: &Viewer, body: &[u8]) -> Response {
    data(&match Order::parse(body).and_then(|order| viewer.source.steer(&order)) {
        Ok(effects) => json!({ "effects": effects }),
        Err(refusal) => json!({ "refusal": refusal }),
    })
}

fn data(value: &Value) -> Response {
    reply(StatusCode::OK, "application/json", value.to_string())
}

fn plain(status: StatusCode, text: &str) -> Response {
    reply(status, "text/plain; charset=utf-8", text.to_owned())
}

fn reply(status: StatusCode, media_type: &'static str, body: impl Into<Bytes>) -> Response {
    let mut response = Response::new(Full::new(body.into()));
    *response.status_mut() = status;
    for (name, value) in HEADERS.into_iter().chain([("content-type", media_type)]) {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}
