//! Credentials from a Docker `config.json`, which is also what a pull secret holds.

use std::collections::BTreeMap;

use base64::prelude::*;
use serde::Deserialize;

/// A user name and password.
pub type Login = (String, String);

#[derive(Deserialize)]
struct Config {
    #[serde(default)]
    auths: BTreeMap<String, AuthEntry>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct AuthEntry {
    auth: String,
    username: String,
    password: String,
}

/// The login of the most specific entry that covers `registry/repository`. No fault quotes the config.
pub fn find(config: &str, repository: &str) -> Result<Option<Login>, String> {
    let config: Config = serde_json::from_str(config.trim_start_matches('\u{feff}')).map_err(|cause| {
        format!("the registry credentials are not a Docker config (line {}, column {})", cause.line(), cause.column())
    })?;
    let covers =
        |scope: &str| repository.strip_prefix(scope).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'));
    let best = (config.auths.into_iter())
        // `docker login` leaves an empty entry when a helper keeps the password.
        .filter(|(_, entry)| !entry.auth.is_empty() || !entry.username.is_empty())
        .map(|(key, entry)| (scope(&key), entry))
        .filter(|(scope, _)| covers(scope))
        .max_by_key(|(scope, _)| scope.len());
    let Some((scope, entry)) = best else { return Ok(None) };
    if entry.auth.is_empty() {
        return Ok(Some((entry.username, entry.password)));
    }
    let pair = BASE64_STANDARD.decode(entry.auth.trim()).ok().and_then(|pair| String::from_utf8(pair).ok());
    match pair.as_deref().and_then(|pair| pair.trim_end_matches(['\r', '\n']).split_once(':')) {
        Some((user, password)) => Ok(Some((user.into(), password.into()))),
        None => Err(format!("the registry credentials for {scope} are not user:password in base64")),
    }
}

/// A key is a registry, a part of one, or a URL such as `https://index.docker.io/v1/`.
fn scope(key: &str) -> String {
    let key = key.split_once("://").map_or(key, |(_, rest)| rest).trim_end_matches('/');
    let (host, path) = key.split_at(key.find('/').unwrap_or(key.len()));
    let host = if matches!(host, "index.docker.io" | "registry-1.docker.io") { "docker.io" } else { host };
    format!("{host}{}", if matches!(path, "/v1" | "/v2") { "" } else { path })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_most_specific_entry_wins_and_no_other_registry_gets_one() {
        let config = r#"{"auths": {
            "https://index.docker.io/v1/": {"auth": "aHViOmE6Ygo="},
            "r.example": {"username": "all", "password": "p"},
            "r.example/team": {"username": "team", "password": "p"},
            "r.example/team/helped": {}
        }}"#;
        let user = |repository| find(config, repository).unwrap().map(|(user, _)| user);
        assert_eq!(find(config, "docker.io/a/b"), Ok(Some(("hub".into(), "a:b".into()))));
        assert_eq!(user("r.example/team/helped").as_deref(), Some("team"));
        assert_eq!(user("r.example/teamster").as_deref(), Some("all"));
        assert_eq!(user("r.example.org/team"), None);
        assert_eq!(user("r.example:5000/team"), None);
    }

    #[test]
    fn a_fault_does_not_quote_the_config() {
        let fault = find(r#"{"auths": {"r.example": "hunter2"}}"#, "r.example/a").unwrap_err();
        assert_eq!(fault, "the registry credentials are not a Docker config (line 1, column 33)");
    }
}
