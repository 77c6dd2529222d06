//! Tells a slip in the kind of a rollout, a request, a Plugin or a scenario from an object that is somebody else's.

use tranche_api::{Kind, steering::Verb};

use super::{InputError, Place};
use crate::text::nearest;

const OURS: &str = "tranche.dev";
/// Others have kinds here too, such as PolicyGenTemplate and SiteConfig.
const SHARED: &str = "ran.openshift.io";
const PLAYED: [(&str, &str); 4] =
    [(SHARED, "ClusterGroupUpgrade"), (OURS, "Campaign"), (OURS, "Plugin"), (OURS, "Scenario")];

/// Refuses an unknown kind that was meant to play, since a run without it could pass for a success.
pub(super) fn check(place: &Place, group: Option<&str>, kind: &str) -> Result<(), InputError> {
    let Some(group @ (OURS | SHARED)) = group else { return Ok(()) };
    let requests = Verb::ALL.map(|verb| Kind::Request(verb).resource().kind);
    let played = || PLAYED.into_iter().chain(requests.iter().map(|name| (OURS, name.as_str())));
    let meant = nearest(kind, played().map(|(_, name)| name));
    let remedy = match played().find(|(_, name)| meant == Some(*name)) {
        Some((home, name)) if home == group => format!("did you mean {name}?"),
        Some((home, name)) => format!("did you mean {name}, with apiVersion {home}/v1alpha1?"),
        None if group == OURS => "write Campaign, Plugin or Scenario".into(),
        None => return Ok(()),
    };
    Err(place.key("kind").error(format!("{group} has no kind {kind:?}: {remedy}")))
}
