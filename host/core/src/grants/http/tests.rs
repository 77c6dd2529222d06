use http::Method;
use tranche_api::plugin::{Credentials, CredentialsType, SecretName};

use super::*;
use crate::grants::denial::MAX_HEAD_BYTES;

fn tickets() -> Endpoint {
    Endpoint {
        name: "tickets".into(),
        url: "https://tickets.example/base".into(),
        methods: vec!["GET".into(), "post".into()],
        path_prefixes: vec!["/api".into(), "health/".into()],
        ..Endpoint::default()
    }
}

fn credentials(type_: CredentialsType, header: &str) -> Option<Credentials> {
    let secret = SecretName { namespace: "ns".into(), name: "s".into() };
    Some(Credentials { type_, secret, header: header.into(), token_url: String::new(), scopes: vec![] })
}

fn request(method: &str, path: &str) -> HttpRequest {
    HttpRequest { endpoint: "tickets".into(), method: method.into(), path: path.into(), ..HttpRequest::default() }
}

fn refusal(denial: Denial) -> Refusal {
    let Denial::Http { refusal, .. } = denial else { panic!("{denial}") };
    refusal
}

fn ask(endpoint: &Endpoint, request: &HttpRequest) -> Result<String, Refusal> {
    EndpointRule::new(endpoint).unwrap().request(request, false).map(|allowed| allowed.url.into()).map_err(refusal)
}

#[test]
fn only_a_named_endpoint_and_a_listed_method_pass() {
    let grants = Grants { http: vec![tickets()], ..Grants::default() };
    let fault = |request, dry_run| check(&grants, &request, dry_run).unwrap_err().to_string();
    assert_eq!(check(&grants, &request("POST", "/api"), false), Ok(&tickets()));
    assert_eq!(check(&grants, &request("get", "/api"), true), Ok(&tickets()));
    assert_eq!(
        fault(HttpRequest { endpoint: "other".into(), ..request("GET", "/api") }, false),
        "the endpoint \"other\" is not granted: the Plugin needs it in spec.grants.http"
    );
    assert_eq!(fault(request("PUT", "/api"), false), "endpoint tickets: the method \"PUT\" is not among its methods");
    assert_eq!(fault(request("POST", "/api"), true), "endpoint tickets: POST is not sent in a dry run; only GET is");
}

#[test]
fn a_path_is_added_to_the_base() {
    for (path, whole) in [
        ("/api", "/api"),
        ("api/a b/", "/api/a%20b/"),
        ("/api/v1.2/me@x/100%25?next=../../x%2F", "/api/v1.2/me@x/100%25?next=../../x%2F"),
        ("/health", "/health"),
    ] {
        assert_eq!(ask(&tickets(), &request("GET", path)), Ok(format!("https://tickets.example/base{whole}")));
    }
}

#[test]
fn no_path_changes_the_host_and_an_empty_one_is_the_base_as_written() {
    for (url, path, whole) in [
        ("https://a.example", "@b.example/", "https://a.example/@b.example/"),
        ("https://a.example", ".b.example:1", "https://a.example/.b.example:1"),
        ("https://a.example/hook", "", "https://a.example/hook"),
        ("https://a.example/hook/", "?a=b", "https://a.example/hook/?a=b"),
    ] {
        let endpoint = Endpoint { url: url.into(), path_prefixes: vec![], ..tickets() };
        assert_eq!(ask(&endpoint, &request("GET", path)), Ok(whole.into()));
    }
}

#[test]
fn a_prefix_covers_whole_segments_only() {
    for path in ["/apikeys", "/api;x", "/API", "", "/", "/admin?/api"] {
        assert_eq!(ask(&tickets(), &request("GET", path)), Err(Refusal::Path(path.into())));
    }
}

#[test]
fn a_path_that_a_server_could_read_as_climbing_is_refused() {
    let below = ["..", "./x", "%2e%2E/x", ".%2e", "..%2fx", "a%5Cb", "..\\x", "%252e%252e", "..;/x", ".. /x", ".\t."];
    let others = ["/api/%c0%ae%c0%ae", "/api/a%00", "/api//x", "/api#x", "//b.example/api", "https://b.example/api"];
    for path in below.map(|tail| format!("/api/{tail}")).into_iter().chain(others.map(String::from)) {
        assert_eq!(ask(&tickets(), &request("GET", &path)), Err(Refusal::AmbiguousPath(path)));
    }
}

#[test]
fn headers_that_steer_or_authenticate_are_the_hosts() {
    let with = |endpoint: &Endpoint, name: &str, value: &str| {
        ask(endpoint, &HttpRequest { headers: vec![(name.into(), value.into())], ..request("GET", "/api") }).map(drop)
    };
    let keyed = Endpoint { credentials: credentials(CredentialsType::Header, "X-Key"), ..tickets() };
    let steering = ["HOST", "Connection", "Content-Length", "Transfer-Encoding", "Proxy-Authorization"];
    for name in steering.into_iter().chain(["X-Forwarded-Host", "X_HTTP_Method_Override", "x-key", "X_Key"]) {
        assert_eq!(with(&keyed, name, "v"), Err(Refusal::ReservedHeader(name.into())));
    }
    assert_eq!(with(&keyed, "Authorization", "v"), Ok(()));
    let basic = Endpoint { credentials: credentials(CredentialsType::Basic, ""), ..tickets() };
    assert_eq!(with(&basic, "Authorization", "v"), Err(Refusal::ReservedHeader("Authorization".into())));
    assert_eq!(with(&keyed, "Accept", "a\r\nHost: b"), Err(Refusal::IllegalHeader("Accept".into())));
    assert_eq!(with(&keyed, "Host ", "b"), Err(Refusal::IllegalHeader("Host ".into())));
    assert_eq!(with(&keyed, "Accept", &"a".repeat(MAX_HEAD_BYTES)), Err(Refusal::HeadTooBig));
}

#[test]
fn a_redirect_is_held_to_the_same_rule() {
    let rule = EndpointRule::new(&tickets()).unwrap();
    let from = rule.request(&request("GET", "/api/a"), false).unwrap();
    let follow = |location, method| rule.redirect(from.clone(), location, &method, false).map_err(refusal);
    assert_eq!(follow("b?c", Method::GET).unwrap().url.as_str(), "https://tickets.example/base/api/b?c");
    assert!(follow("https://TICKETS.example:443/base/health", Method::GET).is_ok());
    assert_eq!(follow("b", Method::PUT), Err(Refusal::Method("PUT".into())));
    for location in [
        "../admin",
        "/api",
        "..%2Fadmin",
        "//b.example/base/api",
        "http://tickets.example/base/api",
        "https://tickets.example:8443/base/api",
        "https://tickets.example@b.example/base/api",
        "https://user@tickets.example/base/api",
        "https://",
    ] {
        assert!(matches!(follow(location, Method::GET), Err(Refusal::Redirect(_))), "{location}");
    }
}

#[test]
fn addresses_are_those_of_the_networks_or_else_any_but_local_ones() {
    let allows = |networks: &[&str], address: &str| {
        let endpoint = Endpoint { networks: networks.iter().map(|&network| network.into()).collect(), ..tickets() };
        EndpointRule::new(&endpoint).unwrap().address(address.parse().unwrap()).is_ok()
    };
    for local in ["127.0.0.2", "169.254.1.1", "0.0.0.0", "::", "::1", "fe80::1", "::ffff:127.0.0.1", "::ffff:a9fe:1"] {
        assert!(!allows(&[], local), "{local}");
    }
    assert!(allows(&[], "10.0.0.1") && allows(&[], "2001:db8::1") && allows(&["127.0.0.0/8"], "127.0.0.1"));
    assert!(allows(&["10.0.0.0/8"], "::ffff:10.1.2.3"));
    assert!(!allows(&["10.0.0.0/8"], "192.0.2.1") && !allows(&["::/0"], "::ffff:127.0.0.1"));
}

#[test]
fn a_malformed_endpoint_is_named_with_its_fault() {
    let url = |url: &str| Endpoint { url: url.into(), ..tickets() };
    let certificate = credentials(CredentialsType::ClientCertificate, "");
    for (http, fault) in [
        (vec![tickets(), tickets()], "listed twice"),
        (vec![url("")], "url is not a URL"),
        (vec![url("ftp://a.example")], "must begin with https://"),
        (vec![url("https://u:p@a.example")], "no user, password"),
        (vec![url("https://a.example/?q")], "no query"),
        (vec![Endpoint { methods: vec![], ..tickets() }], "at least one method"),
        (vec![Endpoint { methods: vec!["TRACE".into()], ..tickets() }], "\"TRACE\" is none of GET"),
        (vec![Endpoint { path_prefixes: vec!["/a/..".into()], ..tickets() }], "not a plain path"),
        (vec![Endpoint { networks: vec!["10.0.0.1".into()], ..tickets() }], "CIDR"),
        (vec![Endpoint { networks: vec!["10.0.0.0/8".into()], ..url("http://192.0.2.1") }], "outside its networks"),
        (vec![Endpoint { credentials: credentials(CredentialsType::Header, "Host"), ..tickets() }], "cannot carry"),
        (vec![Endpoint { credentials: credentials(CredentialsType::OAuth2, ""), ..tickets() }], "tokenURL"),
        (vec![Endpoint { credentials: certificate, ..url("http://a.example") }], "needs an https://"),
    ] {
        let message = check_endpoints(&Grants { http, ..Grants::default() }).unwrap_err().to_string();
        assert!(message.starts_with("endpoint tickets: ") && message.contains(fault), "{message}");
    }
    assert_eq!(check_endpoints(&Grants { http: vec![url("http://[::1]:80")], ..Grants::default() }), Ok(()));
}
