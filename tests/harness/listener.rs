//! The socket under each of the tests' HTTP servers.

use std::{error::Error, io, sync::Arc};

use http::{Request, Response};
use http_body_util::BodyExt;
use hyper::{
    body::{Body, Incoming},
    server::conn::http1,
    service::service_fn,
};
use hyper_util::rt::TokioIo;
use tokio::{
    net::TcpListener,
    task::{AbortHandle, JoinSet},
};
use tokio_rustls::TlsAcceptor;

use super::objects::{RUNTIME, block_on};

/// Serves on loopback until it is dropped.
pub struct Listener {
    /// `127.0.0.1:<port>`.
    pub host: String,
    task: AbortHandle,
}

impl Listener {
    /// Where `answer` gives nothing, the connection is closed without a reply.
    pub fn start<F, B>(
        tls: Option<TlsAcceptor>,
        answer: impl Fn(Request<String>) -> F + Send + Sync + 'static,
    ) -> Listener
    where
        F: Future<Output = Option<Response<B>>> + Send,
        B: Body<Data: Send, Error: Into<Box<dyn Error + Send + Sync>>> + Send + 'static,
    {
        let listener = block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let host = listener.local_addr().unwrap().to_string();
        let answer = Arc::new(answer);
        let service = service_fn(move |request: Request<Incoming>| {
            let (answer, (head, body)) = (answer.clone(), request.into_parts());
            async move {
                let body = body.collect().await.map_err(io::Error::other)?.to_bytes();
                let request = Request::from_parts(head, String::from_utf8_lossy(&body).into());
                answer(request).await.ok_or(io::Error::from(io::ErrorKind::ConnectionAborted))
            }
        });
        let task = RUNTIME.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((stream, _)) = listener.accept().await {
                let (tls, service, http) = (tls.clone(), service.clone(), http1::Builder::new());
                connections.spawn(async move {
                    stream.set_nodelay(true).ok()?;
                    match tls {
                        Some(tls) => {
                            http.serve_connection(TokioIo::new(tls.accept(stream).await.ok()?), service).await.ok()
                        }
                        None => http.serve_connection(TokioIo::new(stream), service).await.ok(),
                    }
                });
            }
        });
        Listener { host, task: task.abort_handle() }
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.task.abort();
    }
}
