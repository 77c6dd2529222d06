//! The controller's two servers: one for the kubelet's probes, and one for Prometheus.

mod address;
mod certificate;
mod profile;
mod review;

use std::{collections::VecDeque, convert::Infallible, sync::Arc, time::Duration};

use http::{
    HeaderValue, Method, StatusCode,
    header::{AUTHORIZATION, CONTENT_TYPE},
};
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use kube::Client;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpListener, TcpStream},
    task::JoinHandle,
    time::{sleep, timeout},
};
use tokio_rustls::TlsAcceptor;

pub use address::{AddressError, ListenAddress};
pub use certificate::{Certificate, CertificateError};

use self::{profile::Profile, review::Reviewer};
use crate::{Health, metrics::METRICS};

/// The most connections that a server keeps. One more ends the oldest, so idle ones cannot keep a probe out.
const MAX_CONNECTIONS: usize = 64;
/// How long a connection lasts, from its handshake to the end of its one reply.
const CONNECTION_LIFE: Duration = Duration::from_secs(30);
/// The most bytes in a request's head. A token that names many groups has several thousand.
const MAX_HEAD: usize = 32 * 1024;

const METRICS_PATH: &str = "/metrics";
const OPENMETRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

type Request = http::Request<Incoming>;
type Response = http::Response<String>;

/// Answers `/healthz` and `/readyz`, in plain HTTP and to anyone. On the engine's thread, it falls silent if the engine
/// is stuck.
pub async fn probes(listener: TcpListener, health: Arc<Health>) -> Infallible {
    accept(listener, |stream| {
        let health = health.clone();
        async move { answer(stream, |request| std::future::ready(probe(request.uri().path(), &health))).await }
    })
    .await
}

fn probe(path: &str, health: &Health) -> Response {
    match path {
        "/readyz" if !health.is_ready() => plain(StatusCode::SERVICE_UNAVAILABLE, "not ready: the log says why"),
        "/healthz" | "/readyz" => plain(StatusCode::OK, "ok"),
        _ => plain(StatusCode::NOT_FOUND, "try /healthz or /readyz"),
    }
}

/// Answers `/metrics`, over TLS and to those whom the hub allows.
pub struct Scrapes {
    certificate: Certificate,
    /// `None` if the hub's TLS profile is not followed.
    profile: Option<Profile>,
    reviewer: Reviewer,
    health: Arc<Health>,
}

impl Scrapes {
    /// A server that has yet to listen. It asks the hub nothing until it is called.
    pub fn new(client: &Client, certificate: Certificate, follows_profile: bool, health: Arc<Health>) -> Scrapes {
        let profile = follows_profile.then(|| Profile::new(client.clone()));
        Scrapes { certificate, profile, reviewer: Reviewer::new(client.clone()), health }
    }

    /// Serves for ever.
    pub async fn serve(self, listener: TcpListener) -> Infallible {
        let scrapes = Arc::new(self);
        accept(listener, |stream| scrapes.clone().connect(stream)).await
    }

    async fn connect(self: Arc<Self>, stream: TcpStream) {
        let suites = match &self.profile {
            Some(profile) => profile.suites().await,
            None => profile::all_suites(),
        };
        let handshake = match self.certificate.server_config(suites) {
            Ok(config) => TlsAcceptor::from(Arc::new(config)).accept(stream),
            Err(error) => return tracing::warn!("cannot serve metrics: {error}"),
        };
        match handshake.await {
            Ok(stream) => answer(stream, |request| self.scrape(request)).await,
            Err(error) => tracing::debug!("a scrape's TLS handshake failed: {error}"),
        }
    }

    async fn scrape(&self, request: Request) -> Response {
        if request.method() != Method::GET || request.uri().path() != METRICS_PATH {
            return plain(StatusCode::NOT_FOUND, "try GET /metrics");
        }
        if let Err(refusal) = self.reviewer.admit(request.headers().get(AUTHORIZATION)).await {
            return plain(refusal.status(), &refusal.to_string());
        }
        match METRICS.encode(self.health.rollout_counts().await) {
            Ok(page) => reply(StatusCode::OK, OPENMETRICS, page),
            Err(error) => plain(StatusCode::INTERNAL_SERVER_ERROR, &error.to_string()),
        }
    }
}

/// Gives each connection a task of its own.
async fn accept<F>(listener: TcpListener, connect: impl Fn(TcpStream) -> F) -> Infallible
where
    F: Future<Output = ()> + Send + 'static,
{
    let mut open = VecDeque::<JoinHandle<_>>::new();
    loop {
        let Ok((stream, _)) = listener.accept().await.inspect_err(|error| tracing::warn!("cannot accept: {error}"))
        else {
            // It is out of file descriptors, most likely, and to try again at once would spin.
            sleep(Duration::from_secs(1)).await;
            continue;
        };
        open.retain(|task| !task.is_finished());
        open.push_back(tokio::spawn(timeout(CONNECTION_LIFE, connect(stream))));
        open.drain(..open.len().saturating_sub(MAX_CONNECTIONS)).for_each(|oldest| oldest.abort());
    }
}

/// Answers one request.
async fn answer<F>(stream: impl AsyncRead + AsyncWrite + Unpin, respond: impl Fn(Request) -> F)
where
    F: Future<Output = Response>,
{
    let service = service_fn(|request| futures::FutureExt::map(respond(request), Ok::<_, Infallible>));
    let connection =
        http1::Builder::new().keep_alive(false).max_buf_size(MAX_HEAD).serve_connection(TokioIo::new(stream), service);
    if let Err(error) = connection.await {
        tracing::debug!("a probe or a scrape broke off: {error}");
    }
}

fn plain(status: StatusCode, text: &str) -> Response {
    reply(status, "text/plain; charset=utf-8", format!("{text}\n"))
}

fn reply(status: StatusCode, content_type: &'static str, body: String) -> Response {
    let mut response = Response::new(body);
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    use super::*;

    #[tokio::test]
    async fn idle_connections_and_a_huge_head_keep_no_probe_out() {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        tokio::spawn(probes(listener, Arc::default()));
        let status = async |path: &str, header: &str| {
            let mut stream = TcpStream::connect(address).await.unwrap();
            stream.write_all(format!("GET {path} HTTP/1.1\r\nx: {header}\r\n\r\n").as_bytes()).await.unwrap();
            let mut line = [0; 12];
            stream.read_exact(&mut line).await.unwrap();
            String::from_utf8_lossy(&line[9..]).into_owned()
        };
        let mut idle = vec![];
        for _ in 0..MAX_CONNECTIONS {
            idle.push(TcpStream::connect(address).await.unwrap());
        }
        assert_eq!(status("/healthz", "").await, "200");
        assert_eq!(timeout(CONNECTION_LIFE / 2, idle[0].read(&mut [0])).await.unwrap().unwrap(), 0);
        assert_eq!(status("/healthz", &"x".repeat(2 * MAX_HEAD)).await, "431");
        assert_eq!(status("/readyz", "").await, "503");
    }
}
