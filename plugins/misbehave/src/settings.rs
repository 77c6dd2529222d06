//! What the plugin can be told to do.

use serde::Deserialize;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// The name of the point.
    pub at: String,
    #[serde(rename = "do")]
    pub behaviour: Behaviour,
    /// At a cluster's point, misbehave only in calls about this cluster, and reply badly only for it.
    pub cluster: Option<String>,
    /// The argument of those behaviours that take one.
    pub text: String,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Behaviour {
    #[default]
    Behave,
    /// Panics with `text`.
    Panic,
    Trap,
    Spin,
    /// Sleeps for an hour through WASI.
    Sleep,
    /// Asks WASI for a gigabyte of random bytes.
    HugeRandom,
    /// Has WASI write a terabyte of zeroes to its output.
    HugeWrite,
    /// Returns as its error the folders and environment variables that WASI offers.
    Files,
    /// Returns as its error what came of making a TCP and a UDP socket.
    Sockets,
    Grow,
    Recurse,
    /// Logs `text` 10,000 times, and then behaves.
    FloodLogs,
    FloodCalls,
    FloodEffects,
    FloodReads,
    /// Returns an error of 8 MiB.
    HugeResult,
    /// Returns the error `text`.
    Error,
    /// Returns as its error the part of the CGU at the pointer `text`.
    Echo,
    /// Returns as its error the clusters that are named in `text`.
    Lookup,
    /// Returns as its error the names of all clusters, or given `text` of those with that label.
    List,
    /// Returns as its error each cluster's result, with its label `zone`.
    Results,
    /// Returns as its error its state for the rollout, whether that of `a` is inherited, and the room that is left.
    State,
    /// Holds the rollout for `text`, unless such a hold has been released.
    Hold,
    /// Asks for the manifest `text` on the hub, for the cluster `a`.
    Apply,
    /// Asks for it on that cluster, and returns as its error what is seen of it, if anything is.
    ApplyOnSpoke,
    /// Asks to be asked again in two minutes, in one, and in three.
    AskAgain,
    /// Asks to be asked again after the end of time.
    BadTime,
    /// Sets the label `misbehaved` on its clusters, or on the cluster `text` if that is given.
    Label,
    /// Sets the annotation `misbehaved` on its clusters.
    Annotate,
    /// Records the Event `Misbehaved`, with the note `text`.
    Event,
    /// Returns as its error whether this is a dry run, and whether it may record Events.
    Terms,
    /// Looks at the rollout's progress.
    Progress,
    /// Returns as its error the hub object `Kind.group namespace/name`.
    HubRead,
    /// Returns as its error the names that `Kind.group [namespace or *] [selector]` lists, two to a page.
    HubList,
    /// Reads the hub object `text` for ever, ignoring errors.
    FloodRequests,
    /// Returns as its error the spoke object `cluster Kind.group namespace/name`.
    SpokeRead,
    /// Sends `METHOD endpoint /path [header value]`, and returns as its error the reply's status and body.
    Http,
    /// Sends the same, ignores what comes of it, and behaves.
    HttpQuietly,
    /// Validate: finds the problem `text`. Select: drops every candidate. Gate: refuses. Action: fails the subjects.
    Refuse,
    /// Gate: waits for `text`.
    Wait,
    /// Gate: allows, on the claim `key limit`.
    Claim,
    /// Gate: allows, on a claim `rack` of one place for each `label=value` of `text`, with those as its neighbours.
    Neighbours,
    /// Inspect: finds fault with the hub object `Kind.group namespace/name`.
    Find,
    /// Inspect: finds the same, and removes its first finalizer, or with a further word sets that field to true.
    Remedy,
    /// Select: adds the cluster `text`.
    AddCluster,
    /// Select: reads every candidate, and keeps those in the zone `text`.
    Sift,
    /// Gate and action: asks to be called again in a minute, once for each subject.
    Again,
    /// Gate and action: keeps `text` as each subject's state.
    Keep,
    /// Gate and action: gives no replies.
    NoReplies,
    /// Report: gives a condition for each word of `text`, with that word as its type and reason.
    Conditions,
}
