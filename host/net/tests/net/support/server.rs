//! An HTTP server on loopback that records what it is asked.

use std::{
    convert::Infallible,
    sync::{Arc, Mutex},
};

use bytes::Bytes;
use futures::{Stream, StreamExt};
use http::{HeaderMap, Request, Response};
use http_body_util::{BodyExt, Full, StreamBody, combinators::BoxBody};
use hyper::{
    body::{Frame, Incoming},
    server::conn::http1,
    service::service_fn,
};
use hyper_util::rt::TokioIo;
use rustls::ServerConfig;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpListener,
};
use tokio_rustls::TlsAcceptor;

pub type Reply = Response<BoxBody<Bytes, Infallible>>;
type Handler = Arc<dyn Fn(&Seen) -> Reply + Send + Sync>;

#[derive(Clone, Debug)]
pub struct Seen {
    pub method: String,
    pub target: String,
    pub headers: HeaderMap,
    pub body: String,
}

impl Seen {
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }
}

/// Serves until its test's runtime ends.
pub struct Server {
    pub url: String,
    pub port: u16,
    seen: Arc<Mutex<Vec<Seen>>>,
}

impl Server {
    pub async fn start(handler: impl Fn(&Seen) -> Reply + Send + Sync + 'static) -> Server {
        Server::with_tls(None, handler).await
    }

    pub async fn with_tls(
        tls: Option<ServerConfig>,
        handler: impl Fn(&Seen) -> Reply + Send + Sync + 'static,
    ) -> Server {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = listener.local_addr().unwrap().port();
        let url = format!("{}://127.0.0.1:{port}", if tls.is_some() { "https" } else { "http" });
        let seen = Arc::<Mutex<Vec<Seen>>>::default();
        let log = seen.clone();
        let handler: Handler = Arc::new(move |request| {
            log.lock().unwrap().push(request.clone());
            handler(request)
        });
        let tls = tls.map(|config| TlsAcceptor::from(Arc::new(config)));
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                match &tls {
                    None => drop(tokio::spawn(serve(stream, handler.clone()))),
                    Some(tls) => {
                        drop(tls.accept(stream).await.map(|stream| tokio::spawn(serve(stream, handler.clone()))))
                    }
                }
            }
        });
        Server { url, port, seen }
    }

    pub fn seen(&self) -> Vec<Seen> {
        self.seen.lock().unwrap().clone()
    }

    /// One header of each request so far.
    pub fn headers(&self, name: &str) -> Vec<String> {
        self.seen().iter().map(|seen| seen.header(name).into()).collect()
    }
}

async fn serve(stream: impl AsyncRead + AsyncWrite + Unpin, handler: Handler) {
    let service = service_fn(move |request: Request<Incoming>| {
        let handler = handler.clone();
        async move {
            let (head, body) = request.into_parts();
            let body = String::from_utf8_lossy(&body.collect().await?.to_bytes()).into_owned();
            let seen =
                Seen { method: head.method.to_string(), target: head.uri.to_string(), headers: head.headers, body };
            Ok::<_, hyper::Error>(handler(&seen))
        }
    });
    // Clients hang up on purpose.
    let _ = http1::Builder::new().serve_connection(TokioIo::new(stream), service).await;
}

pub fn reply(status: u16, headers: &[(&str, &str)], body: &str) -> Reply {
    let head = headers.iter().fold(Response::builder().status(status), |head, &(name, value)| head.header(name, value));
    head.body(Full::new(Bytes::from(body.to_owned())).boxed()).unwrap()
}

pub fn ok(_: &Seen) -> Reply {
    reply(200, &[], "ok")
}

/// A reply of no stated length that sends `chunks` and then hangs.
pub fn endless(chunks: impl Stream<Item = Vec<u8>> + Send + Sync + 'static) -> Reply {
    let frames = chunks.chain(futures::stream::pending()).map(|chunk| Ok(Frame::data(Bytes::from(chunk))));
    Response::new(BodyExt::boxed(StreamBody::new(frames)))
}
