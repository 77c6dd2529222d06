//! An HTTP server on loopback that records what it is asked.

use std::sync::{Arc, Mutex};

use http::{Request, Response};
use http_body_util::BodyExt;
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use tokio::{
    net::TcpListener,
    task::{AbortHandle, JoinSet},
};

use super::objects::{RUNTIME, block_on};

/// Serves until it is dropped.
pub struct Server {
    /// `127.0.0.1:<port>`.
    pub host: String,
    requests: Arc<Mutex<Vec<Request<String>>>>,
    task: AbortHandle,
}

impl Server {
    pub fn start(answer: impl Fn(&Request<String>) -> Response<String> + Send + Sync + 'static) -> Server {
        let listener = block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let host = listener.local_addr().unwrap().to_string();
        let requests = Arc::<Mutex<Vec<_>>>::default();
        let shared = Arc::new((answer, requests.clone()));
        let service = service_fn(move |request: Request<Incoming>| {
            let shared = shared.clone();
            async move {
                let ((answer, requests), (head, body)) = (&*shared, request.into_parts());
                let request =
                    Request::from_parts(head, String::from_utf8_lossy(&body.collect().await?.to_bytes()).into());
                requests.lock().unwrap().push(request.clone());
                Ok::<_, hyper::Error>(answer(&request))
            }
        });
        let task = RUNTIME.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((stream, _)) = listener.accept().await {
                connections.spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service.clone()));
            }
        });
        Server { host, requests, task: task.abort_handle() }
    }

    /// One that gives every request the same answer.
    pub fn answering(status: u16, body: &'static str) -> Server {
        Server::start(move |_| Response::builder().status(status).body(body.into()).unwrap())
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.host)
    }

    /// Every request so far.
    pub fn requests(&self) -> Vec<Request<String>> {
        self.requests.lock().unwrap().clone()
    }

    /// Every request so far, as `GET /path`.
    pub fn lines(&self) -> Vec<String> {
        self.requests().iter().map(|request| format!("{} {}", request.method(), request.uri())).collect()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.task.abort();
    }
}
