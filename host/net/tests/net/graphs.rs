//! Update graphs.

use std::time::Duration;

use futures::stream;
use tranche_core::graph::Lookup;
use tranche_net::Graphs;

use crate::support::{
    pki::Ca,
    server::{Server, endless, reply},
};

const GRAPH: &str = r#"{"nodes":[{"version":"4.16.3","payload":"registry.example/release@sha256:1f"}]}"#;

async fn ask(graphs: Graphs, server: &Server) -> Result<String, String> {
    graphs.look_up(&Lookup::new(&format!("{}/graph", server.url), "stable-4.16", "4.16.3").unwrap()).await
}

#[tokio::test]
async fn a_graph_with_an_unknown_certificate_is_asked_only_if_that_is_allowed() {
    let server = Server::with_tls(Some(Ca::new().server(None)), |_| reply(200, &[], GRAPH)).await;
    let error = ask(Graphs::default(), &server).await.unwrap_err();
    assert!(error.starts_with("unable to request update graph") && error.contains("UnknownIssuer"), "{error}");

    let image = ask(Graphs { insecure: true, ..Graphs::default() }, &server).await;
    assert_eq!(image.unwrap(), "registry.example/release@sha256:1f");
    assert_eq!(server.headers("accept"), ["application/json"]);
    assert_eq!(server.seen()[0].target, "/graph?channel=stable-4.16");
}

#[tokio::test]
async fn a_graph_that_never_ends_is_cut_off_by_size_or_by_time() {
    let server = Server::start(|_| endless(stream::iter([vec![b' '; 2000]]))).await;
    let error = ask(Graphs { most_bytes: 1000, ..Graphs::default() }, &server).await.unwrap_err();
    assert!(error.ends_with("larger than the limit of 1000 bytes"), "{error}");

    let hasty = Graphs { time_limit: Duration::from_millis(50), ..Graphs::default() };
    let error = ask(hasty, &server).await.unwrap_err();
    assert!(error.contains("timed out"), "{error}");
}
