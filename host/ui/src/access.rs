//! Who may use the server.
//!
//! Any user of the machine can connect to a loopback port, and so can any site that is open in the browser. So all data
//! needs a key, which only the process's own terminal is told. It travels in a header and never in a cookie, since a
//! browser sends its cookies to every port of a host, and with other sites' requests too. Nor is it ever in an address:
//! a click on one starts a browser with that as its argument, which every user of the machine can read.

use http::{
    HeaderMap,
    header::{AUTHORIZATION, HOST, ORIGIN},
    uri::Authority,
};
use subtle::ConstantTimeEq;

/// The secret of one run.
pub struct AccessKey(String);

impl AccessKey {
    pub fn random() -> AccessKey {
        AccessKey(hex::encode(rand::random::<[u8; 20]>()))
    }

    pub fn text(&self) -> &str {
        &self.0
    }

    pub fn is_in(&self, headers: &HeaderMap) -> bool {
        let given = headers.get(AUTHORIZATION).and_then(|value| value.as_bytes().strip_prefix(b"Bearer "));
        given.is_some_and(|given| given.ct_eq(self.0.as_bytes()).into())
    }
}

/// Whether a request is addressed to loopback, and comes from no other origin. A name that has been rebound to
/// 127.0.0.1 shows in `Host`. Any port passes, so that `ssh -L` works. `localhost` does not, since it may lead to
/// another user's server on `[::1]`.
pub fn is_own(headers: &HeaderMap) -> bool {
    let Some(host) = headers.get(HOST).and_then(|host| host.to_str().ok()) else { return false };
    let is_loopback = host.parse::<Authority>().is_ok_and(|it| it.host() == "127.0.0.1");
    is_loopback && headers.get(ORIGIN).is_none_or(|origin| *origin == format!("http://{host}"))
}

#[cfg(test)]
mod tests {
    use http::HeaderName;

    use super::*;

    fn headers(all: &[(HeaderName, &str)]) -> HeaderMap {
        all.iter().map(|(name, value)| (name.clone(), value.parse().unwrap())).collect()
    }

    #[test]
    fn only_the_bound_address_and_the_same_origin_pass() {
        for host in ["127.0.0.1:80", "127.0.0.1:9000"] {
            assert!(is_own(&headers(&[(HOST, host)])));
            assert!(is_own(&headers(&[(HOST, host), (ORIGIN, &format!("http://{host}"))])));
        }
        for host in ["rebound.example:80", "localhost:80", "127.0.0.1.example:80", ""] {
            assert!(!is_own(&headers(&[(HOST, host)])), "{host}");
        }
        for origin in ["http://127.0.0.1:81", "http://other.example", "null"] {
            assert!(!is_own(&headers(&[(HOST, "127.0.0.1:80"), (ORIGIN, origin)])), "{origin}");
        }
        assert!(!is_own(&HeaderMap::new()));
    }

    #[test]
    fn only_the_whole_key_of_this_run_passes() {
        let key = AccessKey::random();
        let passes = |text: &str| key.is_in(&headers(&[(AUTHORIZATION, &format!("Bearer {text}"))]));
        assert!(passes(key.text()));
        assert!(!passes(&key.text()[..39]) && !passes("") && !passes(AccessKey::random().text()));
        assert!(!key.is_in(&HeaderMap::new()));
    }
}
