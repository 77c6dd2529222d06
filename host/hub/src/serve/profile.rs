//! Follows the TLS profile that an OpenShift hub sets for its servers.
//!
//! rustls has TLS 1.2 and 1.3 with the ciphers of the profile `Intermediate`, so a profile can only narrow that. As in
//! Go, the ciphers of TLS 1.3 are not up to it.

use std::time::Duration;

use kube::{Client, api::GetParams, core::Request};
use rustls::{CipherSuite, SupportedCipherSuite};
use serde_json::Value;
use tokio::{sync::Mutex, time::Instant};

use crate::{
    http::{self, NOT_FOUND},
    retry::WaitLog,
};

/// How long a reading is used.
const LIFE: Duration = Duration::from_secs(60);
/// A handshake waits for the reading, and Prometheus gives a whole scrape 10 s.
const DEADLINE: Duration = Duration::from_secs(3);

/// The suites of TLS 1.2, by the names that OpenSSL and profiles give them.
const OPENSSL_NAMES: [(CipherSuite, &str); 6] = [
    (CipherSuite::TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256, "ECDHE-ECDSA-AES128-GCM-SHA256"),
    (CipherSuite::TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384, "ECDHE-ECDSA-AES256-GCM-SHA384"),
    (CipherSuite::TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256, "ECDHE-ECDSA-CHACHA20-POLY1305"),
    (CipherSuite::TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256, "ECDHE-RSA-AES128-GCM-SHA256"),
    (CipherSuite::TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384, "ECDHE-RSA-AES256-GCM-SHA384"),
    (CipherSuite::TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256, "ECDHE-RSA-CHACHA20-POLY1305"),
];

/// The hub's profile.
pub(super) struct Profile {
    client: Client,
    last: Mutex<LastRead>,
}

struct LastRead {
    at: Option<Instant>,
    suites: Vec<SupportedCipherSuite>,
    waiting: WaitLog,
}

impl Profile {
    pub fn new(client: Client) -> Profile {
        // Every profile allows TLS 1.3.
        let suites = all_suites().into_iter().filter(|suite| suite.tls13().is_some()).collect();
        Profile { client, last: Mutex::new(LastRead { at: None, suites, waiting: WaitLog::default() }) }
    }

    /// The suites that it allows, or last did.
    pub async fn suites(&self) -> Vec<SupportedCipherSuite> {
        let mut last = self.last.lock().await;
        if last.at.is_none_or(|at| at.elapsed() >= LIFE) {
            let request = Request::new("/apis/config.openshift.io/v1/apiservers").get("cluster", &GetParams::default());
            match http::fetch(&self.client, request, DEADLINE).await.and_then(|reply| http::parse::<Value>(&reply)) {
                Ok(server) => last.suites = allowed_by(&server["spec"]["tlsSecurityProfile"]),
                // This is not OpenShift.
                Err(error) if error.code == Some(NOT_FOUND) => last.suites = all_suites(),
                Err(error) => last.waiting.because(format!("cannot read the hub's TLS profile: {error}")),
            }
            last.at = Some(Instant::now());
        }
        last.suites.clone()
    }
}

pub(super) fn all_suites() -> Vec<SupportedCipherSuite> {
    tranche_net::provider().cipher_suites
}

fn allowed_by(profile: &Value) -> Vec<SupportedCipherSuite> {
    let custom = &profile["custom"];
    let is_listed = |suite: CipherSuite| {
        let openssl = OPENSSL_NAMES.iter().find(|(named, _)| *named == suite).map(|(_, name)| *name);
        let mut listed = tranche_api::items(&custom["ciphers"]).iter().filter_map(Value::as_str);
        listed.any(|name| [openssl, suite.as_str()].contains(&Some(name)))
    };
    let is_allowed = |suite: &SupportedCipherSuite| match profile["type"].as_str() {
        _ if suite.tls13().is_some() => true,
        Some("Modern") => false,
        Some("Custom") => custom["minTLSVersion"] != "VersionTLS13" && is_listed(suite.suite()),
        _ => true,
    };
    all_suites().into_iter().filter(is_allowed).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_profile_narrows_only_the_suites_of_tls_12() {
        let ciphers = ["ECDHE-RSA-AES128-GCM-SHA256", "TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384", "DES-CBC3-SHA"];
        let custom = |least| json!({ "type": "Custom", "custom": { "minTLSVersion": least, "ciphers": ciphers } });
        for (profile, tls12) in [
            (Value::Null, 6),
            (json!({ "type": "Old" }), 6),
            (json!({ "type": "Modern" }), 0),
            (custom("VersionTLS12"), 2),
            (custom("VersionTLS13"), 0),
        ] {
            let (new, old): (Vec<_>, Vec<_>) = allowed_by(&profile).into_iter().partition(|s| s.tls13().is_some());
            assert_eq!((new.len(), old.len()), (3, tls12), "{profile}");
        }
    }
}
