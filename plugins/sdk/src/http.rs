//! Requests that the host makes to named endpoints. One that the grant `http` does not cover ends the call.
//!
//! ```no_run
//! # use tranche_sdk::http::Request;
//! # #[derive(serde::Deserialize)] struct Change { approved: bool }
//! let change: Change = Request::get("tickets", "/changes/42").send()?.success()?.json()?;
//! # tranche_sdk::Result::<()>::Ok(())
//! ```

use std::{borrow::Cow, time::Duration};

use serde::{Serialize, de::DeserializeOwned};
pub use wit::Response;

use crate::{Result, bindings::base::tranche::plugin::http as wit};

/// A request. Its path follows the endpoint's URL, may have a query, and is sent as it is: percent-encode it.
#[derive(Clone, Debug)]
#[must_use]
pub struct Request(wit::Request);

impl Request {
    /// A request with no headers and no body.
    pub fn new(method: &str, endpoint: &str, path: &str) -> Self {
        let (method, endpoint, path) = (method.into(), endpoint.into(), path.into());
        Request(wit::Request { endpoint, method, path, headers: Vec::new(), body: Vec::new(), timeout_millis: None })
    }

    /// A GET.
    pub fn get(endpoint: &str, path: &str) -> Self {
        Request::new("GET", endpoint, path)
    }

    /// A POST.
    pub fn post(endpoint: &str, path: &str) -> Self {
        Request::new("POST", endpoint, path)
    }

    /// A PUT.
    pub fn put(endpoint: &str, path: &str) -> Self {
        Request::new("PUT", endpoint, path)
    }

    /// A DELETE.
    pub fn delete(endpoint: &str, path: &str) -> Self {
        Request::new("DELETE", endpoint, path)
    }

    /// Adds a header. The host adds the credentials.
    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.0.headers.push((name.into(), value.into()));
        self
    }

    /// Sets the body.
    pub fn body(self, body: impl Into<Vec<u8>>) -> Self {
        Request(wit::Request { body: body.into(), ..self.0 })
    }

    /// Sets a JSON body, and its content type.
    pub fn json(self, body: &impl Serialize) -> Result<Self> {
        Ok(self.header("Content-Type", "application/json").body(serde_json::to_vec(body)?))
    }

    /// Makes a reply that takes longer an error of [`send`](Self::send). Otherwise an endpoint that hangs fails the
    /// whole call at its time limit.
    pub fn timeout(self, timeout: Duration) -> Self {
        Request(wit::Request { timeout_millis: Some(timeout.as_millis().try_into().unwrap_or(u32::MAX)), ..self.0 })
    }

    /// Waits for the reply, of any status. In a dry run only a GET is sent, and any other request gets an empty 204.
    pub fn send(self) -> Result<Response> {
        Ok(wit::send(&self.0)?)
    }
}

impl Response {
    /// Whether the status is 2xx.
    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    /// The reply if its status is 2xx, or else an error with the status and the start of the body.
    pub fn success(self) -> Result<Self> {
        if self.is_success() {
            return Ok(self);
        }
        Err(format!("the endpoint answered {} {:.200}", self.status, self.text()).trim_end().into())
    }

    /// The first header of this name, in any case.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
    }

    /// The body as UTF-8.
    pub fn text(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(&self.body)
    }

    /// The body as JSON.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_slice(&self.body).map_err(|error| format!("cannot read the endpoint's reply: {error}").into())
    }
}
