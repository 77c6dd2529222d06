//! A made-up update graph.

use tranche_core::{
    graph::{Lookup, ReleaseImage},
    outside::HttpRequest,
};

use super::FakeOutside;

/// The endpoint under which a scenario gives the update graph's replies.
pub const UPDATE_GRAPH: &str = "update-graph";

impl FakeOutside {
    /// What the update graph answers. Unless a reply is set up, it knows every release. It is never really asked.
    pub(crate) fn look_up(&self, lookup: &Lookup) -> ReleaseImage {
        let path = format!("{}?{}", lookup.url.path(), lookup.url.query().unwrap_or_default());
        let request = HttpRequest { endpoint: UPDATE_GRAPH.into(), method: "GET".into(), path, ..Default::default() };
        match self.made_up(&request, usize::MAX) {
            Some(reply) => lookup.read(reply),
            None => {
                let architecture = lookup.url.query_pairs().find(|(key, _)| key == "arch");
                let suffix = architecture.map(|(_, name)| format!("-{name}")).unwrap_or_default();
                Ok(format!("registry.example/release:{}{suffix}", lookup.version))
            }
        }
    }
}
