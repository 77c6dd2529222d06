//! How much input is taken. Each limit is well above what a hub of 35,000 sites holds.

/// The size of a file, in MiB. It holds a hub's dump of 17,500 policies at 25 KiB each.
pub const FILE_MIB: u64 = 512;
/// The size of all the manifests under a folder, in MiB.
pub const FOLDER_MIB: u64 = 2048;
/// The documents of a file, and the items of a list.
pub const OBJECTS: usize = 250_000;
/// The scalars, lists and mappings of one object. No more would fit into the 1.5 MiB that a hub stores.
pub const VALUES: usize = 500_000;
/// Levels of nesting.
pub const DEPTH: usize = 64;
/// The aliases of a file, and its anchors.
pub const ALIASES: usize = 50_000;
/// The keys and values that a file's aliases may add to it.
pub const EXPANSION: usize = 1_000_000;
/// The text that they may add, in MiB.
pub const EXPANSION_MIB: usize = 64;
/// The entries of each of a scenario's lists.
pub const ENTRIES: usize = 10_000;
/// The clusters of a hub, given and made up.
pub const CLUSTERS: usize = 100_000;
/// Its child policies: one for each policy on each cluster that it is bound to.
pub const CHILD_POLICIES: usize = 1_000_000;
