//! Takes out of a record what may be a credential.

use tranche_api::plugin::{Credentials, CredentialsType, Endpoint, Grants, SecretName};

const REDACTED: &str = "redacted";
/// The top-level domain is reserved, and never resolves.
const NO_URL: &str = "https://redacted.invalid";

/// A header with one of these in its name may carry a credential.
const SECRET_WORDS: [&str; 11] =
    ["auth", "cookie", "credential", "jwt", "key", "password", "secret", "session", "signature", "token", "xsrf"];
/// These only look so, and a plugin's fault may lie in them.
const HARMLESS: [&str; 3] = ["idempotency-key", "www-authenticate", "x-idempotency-key"];

/// Headers, less the values of those that may carry a credential.
pub fn headers(mut headers: Vec<(String, String)>) -> Vec<(String, String)> {
    for (name, value) in &mut headers {
        let name = name.to_ascii_lowercase();
        if SECRET_WORDS.iter().any(|word| name.contains(word)) && !HARMLESS.contains(&name.as_str()) {
            *value = REDACTED.into();
        }
    }
    headers
}

/// Grants that allow and deny the same requests, and say neither where an endpoint is nor how to get in.
pub fn grants(grants: &Grants) -> Grants {
    Grants { http: grants.http.iter().map(endpoint).collect(), ..grants.clone() }
}

/// The URL of a chat's webhook is itself the credential.
fn endpoint(endpoint: &Endpoint) -> Endpoint {
    let Endpoint { name, methods, path_prefixes, credentials, url: _, networks: _, ca_bundle: _ } = endpoint.clone();
    // The type and the header stay, since a plugin is denied the header that carries the credentials.
    let credentials =
        credentials.map(|Credentials { type_, header, secret: _, token_url: _, scopes: _ }| Credentials {
            type_,
            header,
            secret: SecretName { namespace: REDACTED.into(), name: REDACTED.into() },
            token_url: if type_ == CredentialsType::OAuth2 { NO_URL.into() } else { String::new() },
            scopes: vec![],
        });
    Endpoint { name, methods, path_prefixes, credentials, url: NO_URL.into(), ..Endpoint::default() }
}
