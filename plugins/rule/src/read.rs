//! What an expression can read, and the names by which it does.

use std::ops::RangeInclusive;

/// The function that every read is compiled to. Its first argument is a place in the table of the call's reads.
pub const FUNCTION: &str = "@read";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Read {
    Now,
    Params,
    /// A part of the ClusterGroupUpgrade, by its JSON pointer.
    Rollout(&'static str),
    Progress,
    SiteName,
    Site,
    SteadySince,
    /// By its place in `variables`.
    Variable(usize),
    HubGet,
    HubList,
    SpokeGet,
    HttpGet,
}

/// The variables that stand alone.
pub const WHOLE: [(&str, Read); 2] = [("now", Read::Now), ("params", Read::Params)];

/// The variables that are read by field. [`Read::Site`] and [`Read::Progress`] each give a map of their fields.
pub const FIELDS: [(&str, &str, Read); 20] = [
    ("site", "name", Read::SiteName),
    ("site", "labels", Read::Site),
    ("site", "annotations", Read::Site),
    ("site", "available", Read::Site),
    ("site", "steadySince", Read::SteadySince),
    ("rollout", "metadata", Read::Rollout("/metadata")),
    ("rollout", "spec", Read::Rollout("/spec")),
    ("rollout", "status", Read::Rollout("/status")),
    ("progress", "started", Read::Progress),
    ("progress", "paused", Read::Progress),
    ("progress", "planned", Read::Progress),
    ("progress", "inFlight", Read::Progress),
    ("progress", "complete", Read::Progress),
    ("progress", "timedOut", Read::Progress),
    ("progress", "failed", Read::Progress),
    ("progress", "batch", Read::Progress),
    ("progress", "batches", Read::Progress),
    ("progress", "retries", Read::Progress),
    ("progress", "batchDeadline", Read::Progress),
    ("progress", "deadline", Read::Progress),
];

/// The functions that read, each with how many strings it takes.
pub const FUNCTIONS: [(&str, &str, RangeInclusive<usize>, Read); 4] = [
    ("hub", "get", 3..=3, Read::HubGet),
    ("hub", "list", 2..=3, Read::HubList),
    ("spoke", "get", 3..=3, Read::SpokeGet),
    ("http", "get", 2..=2, Read::HttpGet),
];
