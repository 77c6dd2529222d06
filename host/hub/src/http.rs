//! One exchange with the API server, and what to call its failure.

use std::{error::Error, iter, time::Duration};

use bytes::Bytes;
use http::{Response, header::RETRY_AFTER};
use http_body_util::BodyExt;
use kube::{
    Client,
    api::{DeleteParams, PostParams, Preconditions},
    client::Body,
    core::Status,
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use tranche_api::Resource;
use tranche_engine::RequestError;

use crate::metrics::Exchange;

pub(crate) const FORBIDDEN: u16 = 403;
pub(crate) const NOT_FOUND: u16 = 404;
pub(crate) const CONFLICT: u16 = 409;
pub(crate) const GONE: u16 = 410;

/// The deadline of an ordinary request. It is longer than an admission webhook's default timeout of 10 s, so that its
/// refusal is heard.
pub(crate) const DEADLINE: Duration = Duration::from_secs(15);

/// The most characters kept of an error reply that is no `Status`, such as a proxy's web page.
const MAX_FOREIGN_TEXT: usize = 200;

/// A request as kube's builders give it.
pub(crate) type Built = Result<http::Request<Vec<u8>>, kube::core::request::Error>;

/// Deletes the object that has this name and uid. One that has gone already is no error.
pub(crate) async fn delete(
    client: &Client,
    collection: &kube::core::Request,
    name: &str,
    uid: Option<String>,
) -> Result<(), RequestError> {
    let params = DeleteParams::default().preconditions(Preconditions { uid, resource_version: None });
    match fetch(client, collection.delete(name, &params), DEADLINE).await {
        Err(error) if error.code != Some(NOT_FOUND) => Err(error),
        _ => Ok(()),
    }
}

/// Builds requests for the objects of a kind in a namespace, or in all of them if that is empty.
pub(crate) fn collection(resource: &Resource, namespace: &str) -> kube::core::Request {
    let root = if resource.group.is_empty() { "api" } else { "apis" };
    let scope = if namespace.is_empty() { String::new() } else { format!("/namespaces/{namespace}") };
    kube::core::Request::new(format!("/{root}/{}{scope}/{}", resource.api_version(), resource.plural))
}

/// Sends a request once, and reads its whole reply before the deadline.
pub(crate) async fn fetch(client: &Client, request: Built, deadline: Duration) -> Result<Bytes, RequestError> {
    within(deadline, async { read(open(client, request).await?).await }).await
}

/// Creates an object of one of Kubernetes' own kinds, and gives what the API server made of it.
pub(crate) async fn create<K>(client: &Client, collection: &kube::core::Request, object: &K) -> Result<K, RequestError>
where
    K: Serialize + DeserializeOwned,
{
    parse(&fetch(client, collection.create(&PostParams::default(), json(object)?), DEADLINE).await?)
}

/// A request's JSON.
pub(crate) fn json(object: &impl Serialize) -> Result<Vec<u8>, RequestError> {
    serde_json::to_vec(object).map_err(|error| invalid(error.to_string()))
}

/// Sends a request once, and gives the body of a successful reply unread.
pub(crate) async fn open(client: &Client, request: Built) -> Result<Body, RequestError> {
    let request = request.map_err(|error| invalid(error.to_string()))?;
    let exchange = Exchange::of(&request);
    let response = client.send(request.map(Body::from)).await.map_err(|error| unanswered(&error))?;
    exchange.answered(response.status());
    let (head, body) = response.into_parts();
    if head.status.is_success() {
        return Ok(body);
    }
    Err(refusal(&Response::from_parts(head, read(body).await.unwrap_or_default())))
}

/// Gives up on an exchange at the deadline.
pub(crate) async fn within<T>(
    deadline: Duration,
    exchange: impl Future<Output = Result<T, RequestError>>,
) -> Result<T, RequestError> {
    tokio::time::timeout(deadline, exchange).await.unwrap_or_else(|_| {
        let message = format!("no reply within {} s", deadline.as_secs());
        Err(RequestError { code: None, message, retry_after: None })
    })
}

/// Reads a reply's JSON.
pub(crate) fn parse<'a, T: Deserialize<'a>>(json: &'a [u8]) -> Result<T, RequestError> {
    serde_json::from_slice(json).map_err(|error| unanswered(&error))
}

/// A request that is refused without being sent.
pub(crate) fn invalid(message: String) -> RequestError {
    RequestError { code: Some(400), message, retry_after: None }
}

/// A failure that says nothing of what the API server did. It names the first cause, since the layers above that add
/// only their own names.
pub(crate) fn unanswered(error: &(dyn Error + 'static)) -> RequestError {
    let cause = iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error);
    RequestError { code: None, message: cause.to_string(), retry_after: None }
}

async fn read(body: Body) -> Result<Bytes, RequestError> {
    Ok(body.collect().await.map_err(|error| unanswered(&error))?.to_bytes())
}

fn refusal(response: &Response<Bytes>) -> RequestError {
    let status = serde_json::from_slice::<Status>(response.body()).ok();
    let message = status.map(|status| status.message).filter(|message| !message.is_empty()).unwrap_or_else(|| {
        let text: String = String::from_utf8_lossy(response.body()).trim().chars().take(MAX_FOREIGN_TEXT).collect();
        format!("{}: {text:?}", response.status())
    });
    let retry_after = response.headers().get(RETRY_AFTER).and_then(|seconds| seconds.to_str().ok()?.parse().ok());
    RequestError { code: Some(response.status().as_u16()), message, retry_after }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refusal_carries_the_servers_message_and_its_retry_after() {
        let body = Bytes::from(r#"{"kind":"Status","status":"Failure","message":"slow down","code":429}"#);
        let response = Response::builder().status(429).header(RETRY_AFTER, "7").body(body).unwrap();
        let expected = RequestError { code: Some(429), message: "slow down".into(), retry_after: Some(7) };
        assert_eq!(refusal(&response), expected);
    }

    #[test]
    fn a_proxys_page_is_cut_short_and_kept_on_one_line() {
        let body = Bytes::from(format!("<html>\n{}", "x".repeat(10_000)));
        let error = refusal(&Response::builder().status(502).body(body).unwrap());
        assert_eq!(error.code, Some(502));
        assert_eq!(error.message, format!("502 Bad Gateway: \"<html>\\n{}\"", "x".repeat(193)));
    }
}
