//! A proxy on loopback that makes things go wrong between a controller and its API server.

use std::{
    fs, io,
    path::PathBuf,
    sync::{Arc, Mutex},
    time::Duration,
};

use chrono::Utc;
use futures::{AsyncBufReadExt, StreamExt, TryStreamExt, stream};
use http::{Method, Request, Response, header};
use http_body_util::{BodyExt, Full, StreamBody, combinators::UnsyncBoxBody};
use hyper::body::{Bytes, Frame};
use kube::{Client, client::Body};
use serde_json::{Value, json};
use tokio::sync::watch;
use tranche_api::Time;

use super::{Hub, listener::Listener, objects::block_on, until};

/// The `Retry-After` of a 429, in seconds.
pub const RETRY_AFTER: i64 = 1;
/// How long a watch that lags stands still.
const LAG: Duration = Duration::from_millis(700);

/// What goes wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    /// The request is answered with this code, and goes no further. In place of an event, it ends the watch.
    Status(u16),
    /// The request is carried out, and the connection closed before the reply.
    LostReply,
    /// The request goes nowhere, and its connection stays silent until the rule changes.
    Hang,
    /// The connection is closed in the middle of an event.
    Break,
    /// An event comes late, and so do those behind it.
    Lag,
}

/// What passes through the proxy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Traffic {
    /// A get or a list.
    Read,
    Write,
    /// The request that opens a watch.
    Watch,
    /// One event of an open watch.
    Event,
}

/// A request or a watch event, and what was done to it.
#[derive(Clone, Debug)]
pub struct Exchange {
    pub traffic: Traffic,
    pub plural: String,
    /// The path of the object or the collection that it is about, from after the API version.
    pub subject: String,
    /// When it reached the proxy, which is before any reply left.
    pub at: Time,
    pub fault: Option<Fault>,
}

type Rule = Box<dyn FnMut(&Exchange) -> Option<Fault> + Send>;
type Reply = Response<UnsyncBoxBody<Bytes, io::Error>>;

/// Passes everything on as the chart's ServiceAccount, until it is given a rule.
pub struct Proxy {
    /// The kubeconfig that leads through it.
    pub kubeconfig: PathBuf,
    relay: Arc<Relay>,
    _listener: Listener,
}

struct Relay {
    upstream: Client,
    rule: Mutex<Rule>,
    rule_changed: watch::Sender<()>,
    exchanges: Mutex<Vec<Exchange>>,
}

impl Proxy {
    pub fn start(hub: &Hub) -> Proxy {
        let relay = Arc::new(Relay {
            upstream: block_on(tranche_hub::connect(Some(&hub.account), None)).unwrap(),
            rule: Mutex::new(Box::new(|_| None)),
            rule_changed: watch::Sender::new(()),
            exchanges: Mutex::default(),
        });
        let serving = relay.clone();
        // In a task of its own, so that a write which was let through lands even if its sender is killed.
        let listener = Listener::start(None, move |request| {
            let task = tokio::spawn(serving.clone().answer(request));
            async { task.await.unwrap() }
        });
        let mut config: Value = fs::read_to_string(&hub.account).unwrap().parse().unwrap();
        config["clusters"][0]["cluster"]["server"] = json!(format!("http://{}", listener.host));
        config["users"][0]["user"] = json!({});
        let kubeconfig = hub.plane.folder.join("kubeconfig-proxy");
        fs::write(&kubeconfig, config.to_string()).unwrap();
        Proxy { kubeconfig, relay, _listener: listener }
    }

    /// From now on, `rule` says what goes wrong. Connections that hang are closed.
    pub fn follow(&self, rule: impl FnMut(&Exchange) -> Option<Fault> + Send + 'static) {
        let mut current = self.relay.rule.lock().unwrap();
        *current = Box::new(rule);
        self.relay.rule_changed.send_replace(());
    }

    /// From now on, nothing goes wrong.
    pub fn clear_faults(&self) {
        self.follow(|_| None);
    }

    /// The exchanges so far that `fit`, in order.
    pub fn exchanges(&self, fit: impl Fn(&Exchange) -> bool) -> Vec<Exchange> {
        self.relay.exchanges.lock().unwrap().iter().filter(|exchange| fit(exchange)).cloned().collect()
    }

    /// The same, once there are at least `count`.
    #[track_caller]
    pub fn until_seen(&self, what: &str, count: usize, fit: impl Fn(&Exchange) -> bool) -> Vec<Exchange> {
        until(&format!("the proxy has seen {count} {what}"), || {
            Some(self.exchanges(&fit)).filter(|seen| seen.len() >= count)
        })
    }
}

impl Relay {
    /// Gives the fault, and what tells when the rule that chose it is replaced.
    fn judge(&self, mut exchange: Exchange) -> (Option<Fault>, watch::Receiver<()>) {
        let mut rule = self.rule.lock().unwrap();
        exchange.at = Utc::now();
        let fault = rule(&exchange);
        self.exchanges.lock().unwrap().push(Exchange { fault, ..exchange });
        (fault, self.rule_changed.subscribe())
    }

    async fn answer(self: Arc<Self>, mut request: Request<String>) -> Option<Reply> {
        let exchange = describe(&request);
        let (fault, mut rule_changed) = self.judge(exchange.clone());
        match fault {
            Some(Fault::Status(code)) => return Some(failure(code)),
            Some(Fault::Hang) => {
                drop(self);
                return rule_changed.changed().await.ok().and(None);
            }
            _ => {}
        }
        request.headers_mut().remove(header::HOST);
        let (head, body) = self.upstream.send(request.map(|body| body.into_bytes().into())).await.ok()?.into_parts();
        let body = match exchange.traffic == Traffic::Watch && head.status.is_success() {
            true => self.events(exchange, body),
            false => whole(body.collect_bytes().await.ok()?),
        };
        (fault != Some(Fault::LostReply)).then(|| Response::from_parts(head, body))
    }

    fn events(self: Arc<Self>, watch: Exchange, body: Body) -> UnsyncBoxBody<Bytes, io::Error> {
        let lines = Box::pin(body.into_data_stream().map_err(io::Error::other)).into_async_read().lines();
        let sent = lines.and_then(move |line| {
            let (fault, _) = self.judge(Exchange { traffic: Traffic::Event, ..watch.clone() });
            async move {
                let cut = || Err(io::ErrorKind::ConnectionAborted.into());
                if fault == Some(Fault::Lag) {
                    tokio::time::sleep(LAG).await;
                }
                Ok(stream::iter(match fault {
                    Some(Fault::Break) => vec![Ok(Bytes::from(line.clone()).slice(..line.len() / 2)), cut()],
                    Some(Fault::Status(code)) => {
                        vec![Ok(format!("{}\n", json!({ "type": "ERROR", "object": status(code) })).into()), cut()]
                    }
                    _ => vec![Ok((line + "\n").into())],
                }))
            }
        });
        // hyper drops what it has not flushed when a body fails, and flushes only while the body is pending.
        let flushed = sent.try_flatten().then(|chunk: io::Result<Bytes>| async {
            tokio::task::yield_now().await;
            chunk.map(Frame::data)
        });
        StreamBody::new(flushed).boxed_unsync()
    }
}

fn describe(request: &Request<String>) -> Exchange {
    let traffic = match *request.method() {
        Method::GET if request.uri().query().is_some_and(|query| query.contains("watch=true")) => Traffic::Watch,
        Method::GET => Traffic::Read,
        _ => Traffic::Write,
    };
    let path: Vec<&str> = request.uri().path().split('/').collect();
    let (["", "api", _, rest @ ..] | ["", "apis", _, _, rest @ ..]) = &path[..] else {
        panic!("{path:?} is no resource")
    };
    let (scope, rest) = rest.split_at(if rest.len() > 2 && rest[0] == "namespaces" { 2 } else { 0 });
    let body: Value = request.body().parse().unwrap_or_default();
    let name = rest.get(1).copied().or(body["metadata"]["name"].as_str());
    let subject = [scope, &rest[..1], name.as_slice()].concat().join("/");
    Exchange { traffic, plural: rest[0].into(), subject, at: Utc::now(), fault: None }
}

fn status(code: u16) -> Value {
    let message = format!("the fault proxy answers {code}");
    json!({ "apiVersion": "v1", "kind": "Status", "status": "Failure", "code": code, "message": message })
}

fn failure(code: u16) -> Reply {
    let (head, text) = match code {
        429 => (Response::builder().header(header::RETRY_AFTER, RETRY_AFTER), status(code).to_string()),
        // As from a load balancer.
        502 => (Response::builder(), "<html>Bad Gateway</html>".into()),
        _ => (Response::builder(), status(code).to_string()),
    };
    head.status(code).body(whole(text.into())).unwrap()
}

fn whole(body: Bytes) -> UnsyncBoxBody<Bytes, io::Error> {
    Full::new(body).map_err(io::Error::other).boxed_unsync()
}
