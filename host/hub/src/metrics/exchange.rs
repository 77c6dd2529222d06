//! Counts requests to the API server.

use http::{Method, Request, StatusCode};
use tranche_api::{Kind, Name};

use super::{METRICS, Metrics};
use crate::http::{CONFLICT, GONE, NOT_FOUND};

/// The kinds that the host reads for itself, beside those that the engine knows.
const HOST_KINDS: [(&str, &str); 4] = [
    ("apiservers", "APIServer"),
    ("leases", "Lease"),
    ("subjectaccessreviews", "SubjectAccessReview"),
    ("tokenreviews", "TokenReview"),
];

/// A request that is out. It is counted when this is dropped, so also if it is given up.
pub(crate) struct Exchange {
    verb: &'static str,
    kind: Name,
    code: Option<u16>,
}

impl Exchange {
    pub fn of<B>(request: &Request<B>) -> Exchange {
        let (verb, kind) = describe(request);
        Exchange { verb, kind, code: None }
    }

    pub fn answered(mut self, status: StatusCode) {
        self.code = Some(status.as_u16());
    }
}

impl Drop for Exchange {
    fn drop(&mut self) {
        METRICS.count_request(self.verb, &self.kind, self.code);
    }
}

impl Metrics {
    pub(super) fn count_request(&self, verb: &str, kind: &str, code: Option<u16>) {
        let (verb, kind) = (("verb", verb.to_owned()), ("kind", kind.to_owned()));
        // These three come of losing a race, which is a part of ordinary work.
        let is_error = code.is_none_or(|code| code >= 400 && ![NOT_FOUND, CONFLICT, GONE].contains(&code));
        self.errors.get_or_create(&[verb.clone(), kind.clone()]).inc_by(is_error.into());
        let code = ("code", code.map_or("none".into(), |code| code.to_string()));
        self.requests.get_or_create(&[verb, kind, code]).inc();
    }
}

/// A request's verb, as RBAC has it, and its kind.
fn describe<B>(request: &Request<B>) -> (&'static str, Name) {
    let path: Vec<&str> = request.uri().path().split('/').skip(1).collect();
    let (plural, is_named) = match path.get(if path.first() == Some(&"api") { 2 } else { 3 }..).unwrap_or_default() {
        ["namespaces", _, plural, rest @ ..] | [plural, rest @ ..] => (*plural, !rest.is_empty()),
        // A discovery document.
        [] => ("", true),
    };
    let verb = match *request.method() {
        Method::POST => "create",
        Method::PUT => "update",
        Method::PATCH => "patch",
        Method::DELETE => "delete",
        _ if request.uri().query().is_some_and(|query| query.split('&').any(|pair| pair == "watch=true")) => "watch",
        _ if is_named => "get",
        _ => "list",
    };
    let known = Kind::WATCHED
        .iter()
        .chain(&[Kind::Event, Kind::ConfigMap, Kind::Secret, Kind::Namespace])
        .map(|kind| kind.resource());
    let own = HOST_KINDS.into_iter().map(|(plural, kind)| (Name::new_static(plural), Name::new_static(kind)));
    let mut kinds = known.map(|resource| (resource.plural, resource.kind)).chain(own);
    (verb, kinds.find(|(known, _)| known == plural).map_or(Name::new_static("other"), |(_, kind)| kind))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_is_told_by_its_verb_and_kind_and_never_by_a_name() {
        for (method, uri, verb, kind) in [
            ("PATCH", "/apis/g/v1/namespaces/secrets/clustergroupupgrades/up/status?", "patch", "ClusterGroupUpgrade"),
            ("GET", "/apis/g/v1/managedclusters?&watch=true&timeoutSeconds=290", "watch", "ManagedCluster"),
            ("GET", "/apis/g/v1/policies?&limit=250", "list", "Policy"),
            ("GET", "/api/v1/namespaces/a/secrets/b", "get", "Secret"),
            ("GET", "/api/v1/namespaces?", "list", "Namespace"),
            ("GET", "/api/v1/nodes?", "list", "other"),
            ("GET", "/apis/metal3.io", "get", "other"),
        ] {
            let request = Request::builder().method(method).uri(uri).body(()).unwrap();
            assert_eq!(describe(&request), (verb, kind.into()), "{uri}");
        }
    }
}
