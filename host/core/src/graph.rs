//! OpenShift's update graph, which says what image a release has.

use serde::Deserialize;
use tranche_api::policy::Release;
use url::Url;

use crate::{outside::HttpReply, text::clip};

/// The architecture that an update graph answers for unless it is given another.
pub const DEFAULT_ARCHITECTURE: &str = "amd64";

/// A question to an update graph.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Lookup {
    /// The graph's URL, with the channel and the architecture in its query.
    pub url: Url,
    /// The release.
    pub version: String,
}

/// A release's image, or in TALM's words why it is not known.
pub type ReleaseImage = Result<String, String>;

#[derive(Deserialize)]
struct Graph {
    nodes: Vec<Node>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Node {
    version: String,
    payload: String,
}

impl Lookup {
    /// The question that a ClusterVersion's fields make.
    pub fn new(upstream: &str, channel: &str, version: &str) -> Result<Lookup, String> {
        let url = Url::parse(upstream).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
        let mut url = url.ok_or_else(|| format!("the ClusterVersion's upstream {upstream:?} is not an HTTP URL"))?;
        url.query_pairs_mut().append_pair("channel", channel);
        Ok(Lookup { url, version: version.into() })
    }

    /// The question about a release for clusters of an architecture, unless its `upstream` names one.
    pub fn of(release: &Release, architecture: &str) -> Result<Lookup, String> {
        let mut lookup = Lookup::new(&release.upstream, &release.channel, &release.version)?;
        if architecture != DEFAULT_ARCHITECTURE && !lookup.has_architecture() {
            lookup.url.query_pairs_mut().append_pair("arch", architecture);
        }
        Ok(lookup)
    }

    /// Whether it names an architecture.
    pub fn has_architecture(&self) -> bool {
        self.url.query_pairs().any(|(key, _)| key == "arch")
    }

    /// Reads the graph's reply, or why none came.
    pub fn read(&self, reply: Result<HttpReply, String>) -> ReleaseImage {
        let Lookup { mut url, version } = self.clone();
        // The answer goes into a status. This fails only for a URL that can hold no password.
        _ = url.set_password(None);
        let reply = reply.map_err(|cause| format!("unable to request update graph on url {url}: {cause}"))?;
        if reply.status != 200 {
            return Err(format!("error response from update graph url {url}: {}", reply.status));
        }
        let graph: Graph = serde_json::from_slice(&reply.body).map_err(|error| {
            // A parser's message can quote the reply, which whoever reads the status may have no right to see.
            let (line, column) = (error.line(), error.column());
            format!("unable to unmarshal body: {url} gives no update graph (line {line}, column {column})")
        })?;
        let node = graph.nodes.into_iter().find(|node| node.version == version && !node.payload.is_empty());
        let node = node.ok_or_else(|| format!("unable to find version {version} on update graph on url {url}"))?;
        if node.payload.len() > 1024 || !node.payload.chars().all(|c| c.is_ascii_alphanumeric() || "./:@_-".contains(c))
        {
            return Err(format!("the update graph on url {url} gives {:?}, which is no image", clip(node.payload, 80)));
        }
        Ok(node.payload)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_channel_stays_one_parameter_beside_the_upstreams_own() {
        let lookup = Lookup::new("https://graph.example/v1?arch=arm64", "a&b=c", "4.16.3").unwrap();
        assert_eq!(lookup.url.as_str(), "https://graph.example/v1?arch=arm64&channel=a%26b%3Dc");
        assert!(Lookup::new("file:///graph", "stable", "4.16.3").unwrap_err().contains("not an HTTP URL"));
    }

    #[test]
    fn a_password_in_the_upstream_is_not_repeated() {
        let lookup = Lookup::new("https://user:secret@graph.example", "stable", "4.16.3").unwrap();
        assert!(lookup.read(Err("down".into())).unwrap_err().contains("https://user@graph.example/"));
    }

    #[test]
    fn only_an_image_of_the_very_version_is_taken_from_a_reply() {
        let lookup = Lookup::new("https://graph.example", "stable", "4.16.3").unwrap();
        let read = |body: &str| lookup.read(Ok(HttpReply { status: 200, headers: vec![], body: body.into() }));
        let graph =
            |payload| format!(r#"{{"nodes":[{{"version":"4.16.30"}},{{"version":"4.16.3","payload":{payload}}}]}}"#);
        assert_eq!(read(&graph(r#""quay.io/release@sha256:1f""#)).unwrap(), "quay.io/release@sha256:1f");
        assert!(read(&graph(r#""""#)).unwrap_err().starts_with("unable to find version 4.16.3"));
        assert!(read(&graph(r#""a; b""#)).unwrap_err().ends_with("which is no image"));
        for nonsense in ["", "<html>", "{}", r#"{"nodes":"private"}"#, &graph("7")] {
            let error = read(nonsense).unwrap_err();
            assert!(error.starts_with("unable to unmarshal body") && !error.contains("private"), "{error}");
        }
    }
}
