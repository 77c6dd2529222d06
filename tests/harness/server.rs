//! An HTTP server on loopback that records what it is asked.

use std::{
    future,
    sync::{Arc, Mutex},
};

use http::{Request, Response};

use super::listener::Listener;

/// Serves until it is dropped.
pub struct Server {
    /// `127.0.0.1:<port>`.
    pub host: String,
    requests: Arc<Mutex<Vec<Request<String>>>>,
    _listener: Listener,
}

impl Server {
    pub fn start(answer: impl Fn(&Request<String>) -> Response<String> + Send + Sync + 'static) -> Server {
        let requests = Arc::<Mutex<Vec<_>>>::default();
        let kept = requests.clone();
        let listener = Listener::start(None, move |request| {
            kept.lock().unwrap().push(request.clone());
            future::ready(Some(answer(&request)))
        });
        Server { host: listener.host.clone(), requests, _listener: listener }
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
