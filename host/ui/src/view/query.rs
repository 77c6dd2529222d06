//! What the page asks for.

use serde::Deserialize;
use tranche_api::{Key, Name, Time};

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum View {
    #[default]
    Overview,
    Rollout,
    Site,
    Campaign,
    Plugins,
}

/// A view's address. An empty text asks for nothing.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Query {
    pub view: View,
    /// With `name`, the rollout or the campaign.
    pub namespace: Name,
    pub name: Name,
    pub site: Name,
    /// A label's key, `:batch` or `:step`.
    pub by: Name,
    /// A part of a name, or for sites a label selector too.
    pub search: String,
    pub state: Name,
    /// Only the sites that stand as this one does, for the same cause.
    pub like: Name,
    /// How many rows of the view's list to pass over.
    pub offset: usize,
    /// The moment of a simulation.
    pub at: Option<Time>,
    /// The revision that the page has.
    pub after: Option<u64>,
}

impl Query {
    pub fn key(&self) -> Key {
        Key::new(self.namespace.clone(), self.name.clone())
    }

    /// Which rows of a list of this length to send. A list that has shrunk gives its last page.
    pub fn rows(&self, length: usize) -> std::ops::Range<usize> {
        const PAGE: usize = 20;
        let start = self.offset.min(length.saturating_sub(1)) / PAGE * PAGE;
        start..length.min(start + PAGE)
    }
}
