//! Follows a hub with the user's own credentials.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::{
        Arc, Mutex,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use chrono::Utc;
use futures::future::try_join_all;
use itertools::Itertools;
use tranche_api::{Key, Kind, Name, Time, plugin_call::PluginCallSpec, policy::Child, steering::Verb};
use tranche_hub::{CguClient, Change, RequestError};

use super::{
    Objects, Outage, Reading,
    cache::{Answer, Cache, lock},
};
use crate::Steer;

/// How long an answer is shown before it is read again. A rollout's child policies take up to 600 requests.
const LIFE: Duration = Duration::from_secs(30);
/// The same for those of one site.
const SITE_LIFE: Duration = Duration::from_secs(4);

/// A hub that is being watched.
pub struct Live {
    pub(super) user: String,
    pub(super) namespace: Name,
    pub(super) steer: Box<dyn Steer>,
    client: Arc<CguClient>,
    state: Arc<Mutex<State>>,
    revision: Arc<AtomicU64>,
    rights: Cache<Name, Vec<Verb>>,
    children: Cache<(Key, Option<Name>), HashMap<Key, Child>>,
    calls: Cache<(), Vec<PluginCallSpec>>,
}

#[derive(Default)]
struct State {
    objects: Objects,
    /// The kinds whose first list has neither come nor failed.
    awaited: BTreeSet<Kind>,
    /// The watches that are failing, and since when.
    failing: BTreeMap<Kind, (Time, RequestError)>,
}

impl State {
    fn apply(&mut self, kind: Kind, change: Change, now: Time) {
        self.awaited.remove(&kind);
        match change {
            Change::Listed(all) => self.objects.replace(kind, all),
            Change::Stored(object) => self.objects.put(*object),
            Change::Deleted(key) => self.objects.remove(kind, key),
            Change::Watching => _ = self.failing.remove(&kind),
            Change::Failed(error) => {
                // What can no longer be read would otherwise be shown for ever, as it last was.
                if is_lasting(kind, &error) {
                    self.objects.replace(kind, vec![]);
                }
                let since = self.failing.get(&kind).map_or(now, |(since, _)| *since);
                self.failing.insert(kind, (since, error));
            }
        }
    }

    fn read(&self, now: Time) -> Reading {
        let (lasting, passing): (Vec<_>, Vec<_>) =
            self.failing.iter().partition(|(kind, (_, error))| is_lasting(**kind, error));
        let outage = passing.into_iter().map(|(_, failure)| failure).min_by_key(|(since, _)| *since);
        // A hub that does not serve a kind has none of it, so nothing is missing.
        let forbidden = lasting.iter().filter(|(_, (_, error))| error.code == Some(403));
        let forbidden = forbidden.map(|(kind, _)| kind.resource().plural).join(", ");
        let gap = format!("You may not list and watch {forbidden}. The ClusterRole tranche-viewer gives that right.");
        Reading {
            objects: self.objects.clone(),
            now,
            is_loading: !self.awaited.is_empty(),
            outage: outage.map(|(since, error)| Outage { since: *since, cause: error.to_string() }),
            gaps: (!forbidden.is_empty()).then_some(gap).into_iter().collect(),
        }
    }
}

/// Whether the page goes on without a kind. Without rollouts it could only say that all is well.
fn is_lasting(kind: Kind, error: &RequestError) -> bool {
    kind != Kind::ClusterGroupUpgrade && matches!(error.code, Some(403 | 404))
}

impl Live {
    /// Starts to watch a namespace, or all if that is empty. Call it within a runtime.
    pub fn start(client: CguClient, user: String, namespace: Name, steer: Box<dyn Steer>) -> Live {
        let state = Arc::new(Mutex::new(State { awaited: Objects::kinds().collect(), ..State::default() }));
        let revision = Arc::new(AtomicU64::new(0));
        for kind in Objects::kinds() {
            let (state, revision) = (state.clone(), revision.clone());
            tokio::spawn(client.follow(kind, namespace.clone(), move |change| {
                lock(&state).apply(kind, change, Utc::now());
                revision.fetch_add(1, Ordering::SeqCst);
            }));
        }
        let (rights, children, calls) = (Cache::new(&revision), Cache::new(&revision), Cache::new(&revision));
        Live { user, namespace, steer, client: Arc::new(client), state, revision, rights, children, calls }
    }

    pub(super) fn revision(&self) -> u64 {
        self.revision.load(Ordering::SeqCst)
    }

    pub(super) fn read(&self, now: Time) -> Reading {
        lock(&self.state).read(now)
    }

    /// The verbs that the user may give in a namespace; given the empty one, those about the hub.
    pub(crate) fn rights(&self, namespace: &Name) -> Answer<Vec<Verb>> {
        let (client, within) = (self.client.clone(), namespace.clone());
        let verbs = Verb::ALL.into_iter().filter(|verb| verb.is_hub_wide() == within.is_empty()).collect_vec();
        self.rights.get(namespace.clone(), LIFE, async move {
            let reviews = verbs.iter().map(|verb| client.may_request(*verb, &within)).collect_vec();
            let allowed = try_join_all(reviews).await?;
            Ok(verbs.into_iter().zip(allowed).filter_map(|(verb, may)| may.then_some(verb)).collect())
        })
    }

    /// The child policies that are wanted for a rollout, or for one of its sites.
    pub(crate) fn children(&self, rollout: Key, site: Option<&Name>, wanted: Vec<Key>) -> Answer<HashMap<Key, Child>> {
        let (client, life) = (self.client.clone(), if site.is_some() { SITE_LIFE } else { LIFE });
        self.children.get((rollout, site.cloned()), life, async move { client.children(wanted).await })
    }

    pub(crate) fn failed_calls(&self) -> Answer<Vec<PluginCallSpec>> {
        let client = self.client.clone();
        self.calls.get((), LIFE, async move { client.plugin_calls().await })
    }
}

#[cfg(test)]
mod tests {
    use chrono::TimeDelta;

    use super::*;

    const CGU: Kind = Kind::ClusterGroupUpgrade;

    fn failed(code: Option<u16>) -> Change {
        Change::Failed(RequestError { code, message: "refused".into(), retry_after: None })
    }

    #[test]
    fn an_outage_dates_from_its_first_failure_and_ends_when_every_watch_is_back() {
        let (mut state, first) = (State::default(), Time::UNIX_EPOCH);
        let later = first + TimeDelta::minutes(1);
        for (kind, time) in [(CGU, first), (CGU, later), (Kind::Plugin, later)] {
            state.apply(kind, failed(None), time);
        }
        assert_eq!(state.read(later).outage.unwrap().since, first);
        state.apply(CGU, Change::Watching, later);
        assert_eq!(state.read(later).outage.unwrap().since, later);
        state.apply(Kind::Plugin, Change::Watching, later);
        assert!(state.read(later).outage.is_none());
    }

    #[test]
    fn a_missing_right_is_named_and_is_an_outage_only_for_rollouts() {
        let (mut state, now) = (State::default(), Time::UNIX_EPOCH);
        state.apply(Kind::Plugin, failed(Some(403)), now);
        state.apply(Kind::Campaign, failed(Some(404)), now);
        let reading = state.read(now);
        assert!(reading.outage.is_none() && reading.gaps[0].starts_with("You may not list and watch plugins. "));
        state.apply(CGU, failed(Some(403)), now);
        assert!(state.read(now).outage.is_some());
    }
}
