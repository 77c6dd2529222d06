//! Copies of components that outlast the cache folder, in the hands of whoever can write to the hub.

use futures::future::BoxFuture;

/// All that is needed to load a component again without its source.
pub struct ComponentCopy {
    /// The digest of its bytes.
    pub digest: String,
    /// Its bytes.
    pub bytes: Vec<u8>,
    /// The evidence of each signature that it is known to have. The same evidence always has the same bytes.
    pub receipts: Vec<Vec<u8>>,
}

/// Keeps copies behind the cache. It must bound its own time and report its own failures, none of which fails a
/// fetch. What it gives is verified again.
pub trait Copies: Send + Sync {
    /// The copy of the component with this digest, with every receipt that was kept for it.
    fn get<'a>(&'a self, digest: &'a str) -> BoxFuture<'a, Option<ComponentCopy>>;
    /// Keeps a copy, and adds its receipts to those that are there. It is called at each fetch, before that ends.
    fn keep<'a>(&'a self, copy: &'a ComponentCopy) -> BoxFuture<'a, ()>;
}
