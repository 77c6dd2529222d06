//! Elects one leader among Tranche's replicas and TALM's, by client-go's rules and on TALM's own Lease.
//!
//! No replica's clock is compared with another's. A Lease has expired when it has been seen unchanged for as long as
//! it says that it lasts.

use std::{
    hash::{BuildHasher, RandomState},
    time::Duration,
};

use k8s_openapi::{
    api::coordination::v1::{Lease, LeaseSpec},
    apimachinery::pkg::apis::meta::v1::MicroTime,
    jiff::Timestamp,
};
use kube::{
    Client, Resource,
    api::{GetParams, PostParams},
    core::Request,
};
use tokio::{
    runtime::Handle,
    sync::Notify,
    task::JoinSet,
    time::{Instant, sleep, timeout},
};
use tranche_engine::RequestError;

use crate::{
    ConnectError, HubConfig,
    http::{self, CONFLICT, NOT_FOUND},
    lease_guard::{LeaseGuard, Moment},
    retry::WaitLog,
};

pub(crate) const NAME: &str = "9a2365a3.openshift.io";

/// How long others leave the Lease alone after a renewal. This and the next two are TALM's.
const LIFE_SECONDS: i32 = 15;
/// How long a leader acts after it sent a renewal. The rest of the Lease's life is for its last requests to land.
const RENEW_DEADLINE: Duration = Duration::from_secs(10);
const RENEW_EVERY: Duration = Duration::from_secs(2);
/// How often a standby looks.
pub(crate) const LOOK_EVERY: Duration = Duration::from_secs(1);
/// How long one renewal or the release may take. A renewal that hangs leaves time for another.
const REQUEST_DEADLINE: Duration = Duration::from_secs(4);

/// What a replica needs to stand for election.
#[derive(Clone)]
pub struct Election {
    /// The namespace of the Lease.
    pub(crate) namespace: String,
    /// A thread that does nothing but renew it, so that a busy engine delays no renewal.
    thread: Handle,
    /// A client that was made on that thread and is used nowhere else, since a connection stays where it was opened.
    client: Client,
}

impl Election {
    /// One for the Lease in `namespace`, which `thread` is to renew.
    pub fn new(hub: &HubConfig, namespace: String, thread: Handle) -> Result<Election, ConnectError> {
        let _there = thread.enter();
        Ok(Election { namespace, thread: thread.clone(), client: hub.client()? })
    }
}

/// One replica's part in the election.
#[derive(Clone)]
pub(crate) struct Elector {
    client: Client,
    election: Election,
    identity: String,
}

impl Elector {
    pub fn new(client: Client, election: Election, host: &str) -> Elector {
        // Two processes may share a host name.
        Elector { client, election, identity: format!("{host}_{:016x}", RandomState::new().hash_one(host)) }
    }

    /// Returns once this replica leads. Until then, `standing_by` is told whenever another does.
    pub async fn acquire(&self, standing_by: &Notify) -> LeaseGuard {
        let (mut seen, mut waiting) = (ObservedLease::new(), WaitLog::default());
        let lease = format!("{}/{NAME}", self.election.namespace);
        loop {
            match self.try_acquire(&mut seen).await {
                Ok(Some(guard)) => {
                    tracing::info!(lease, identity = self.identity, "leading");
                    return guard;
                }
                Ok(None) => {
                    standing_by.notify_one();
                    if let Some(leader) = seen.new_holder.take() {
                        tracing::info!(lease, leader, "standing by");
                    }
                }
                Err(error) if error.code == Some(CONFLICT) => {}
                Err(error) => waiting.because(format!("cannot take the Lease {lease}: {error}")),
            }
            sleep(LOOK_EVERY).await;
        }
    }

    /// Renews the Lease, and returns once this replica may no longer act.
    pub async fn keep(&self, guard: LeaseGuard) {
        let (mut task, renewer) = (JoinSet::new(), Elector { client: self.election.client.clone(), ..self.clone() });
        task.spawn_on(renewer.renew_until_lost(guard), &self.election.thread);
        task.join_all().await;
    }

    async fn renew_until_lost(self, guard: LeaseGuard) {
        let mut cause = String::new();
        while let Some(left) = guard.left() {
            let renewal = async {
                sleep(RENEW_EVERY).await;
                http::within(REQUEST_DEADLINE, self.renew(&guard)).await
            };
            match timeout(left, guard.clone().run(renewal)).await {
                Ok(Ok(true)) => cause.clear(),
                Ok(Ok(false)) => return tracing::warn!("no longer leading: the Lease was taken or deleted"),
                Ok(Err(error)) => cause = format!(": {error}"),
                Err(_) => break,
            }
        }
        tracing::warn!("no longer leading: the Lease was not renewed for {RENEW_DEADLINE:?}{cause}");
    }

    /// Frees the Lease if this replica holds it, so that the next leader need not wait for it to expire.
    pub async fn release(&self) {
        let release = async {
            while let Some(mut lease) = self.read().await?.filter(|lease| self.holds(lease)) {
                lease.spec = Some(record("", 1, lease.spec.as_ref().and_then(|spec| spec.lease_transitions)));
                match self.replace(&lease).await {
                    // A renewal that was given up has landed after all.
                    Err(error) if error.code == Some(CONFLICT) => {}
                    result => return result.inspect(|()| tracing::info!("released the Lease")),
                }
            }
            Ok(())
        };
        if let Err(error) = http::within(REQUEST_DEADLINE, release).await {
            tracing::warn!("cannot release the Lease: {error}");
        }
    }

    async fn try_acquire(&self, seen: &mut ObservedLease) -> Result<Option<LeaseGuard>, RequestError> {
        let lease = self.read().await?;
        let is_expired = seen.is_expired(lease.as_ref(), Instant::now());
        if !is_expired && !lease.as_ref().is_some_and(|lease| self.holds(lease)) {
            return Ok(None);
        }
        let sent = Moment::now();
        match lease {
            Some(lease) => self.replace(&self.claim(lease)).await?,
            None => {
                let mut lease = Lease { spec: Some(record(&self.identity, LIFE_SECONDS, Some(0))), ..Lease::default() };
                lease.metadata.name = Some(NAME.into());
                http::create(&self.client, &self.collection(), &lease).await?;
            }
        }
        Ok(Some(LeaseGuard::new(sent, RENEW_DEADLINE)))
    }

    /// Gives whether the Lease was still this replica's.
    async fn renew(&self, guard: &LeaseGuard) -> Result<bool, RequestError> {
        let Some(lease) = self.read().await?.filter(|lease| self.holds(lease)) else { return Ok(false) };
        let sent = Moment::now();
        self.replace(&self.claim(lease)).await?;
        guard.extend(sent);
        Ok(true)
    }

    /// The Lease as this replica's from now on.
    fn claim(&self, lease: Lease) -> Lease {
        let (is_renewal, old) = (self.holds(&lease), lease.spec.unwrap_or_default());
        let transitions = old.lease_transitions.unwrap_or(0).saturating_add((!is_renewal).into());
        let mut new = record(&self.identity, LIFE_SECONDS, Some(transitions));
        if is_renewal {
            new.acquire_time = old.acquire_time;
        }
        Lease { metadata: lease.metadata, spec: Some(new) }
    }

    fn holds(&self, lease: &Lease) -> bool {
        lease.spec.as_ref().and_then(holder) == Some(&self.identity)
    }

    async fn read(&self) -> Result<Option<Lease>, RequestError> {
        match http::fetch(&self.client, self.collection().get(NAME, &GetParams::default()), REQUEST_DEADLINE).await {
            Err(error) if error.code == Some(NOT_FOUND) => Ok(None),
            reply => http::parse(&reply?).map(Some),
        }
    }

    /// The Lease names the `resourceVersion` that was read, so of two candidates only one succeeds.
    async fn replace(&self, lease: &Lease) -> Result<(), RequestError> {
        let request = self.collection().replace(NAME, &PostParams::default(), http::json(lease)?);
        http::fetch(&self.client, request, REQUEST_DEADLINE).await.map(drop)
    }

    fn collection(&self) -> Request {
        Request::new(Lease::url_path(&(), Some(&self.election.namespace)))
    }
}

fn record(holder: &str, seconds: i32, lease_transitions: Option<i32>) -> LeaseSpec {
    let now = Some(MicroTime(Timestamp::now()));
    LeaseSpec {
        holder_identity: Some(holder.into()),
        lease_duration_seconds: Some(seconds),
        acquire_time: now.clone(),
        renew_time: now,
        lease_transitions,
        ..LeaseSpec::default()
    }
}

fn holder(spec: &LeaseSpec) -> Option<&String> {
    spec.holder_identity.as_ref().filter(|holder| !holder.is_empty())
}

/// What a standby has seen of the Lease.
pub(crate) struct ObservedLease {
    /// What it last said.
    spec: LeaseSpec,
    is_absent: bool,
    /// When it last changed, came or went.
    since: Instant,
    /// Its holder, until that has been logged.
    new_holder: Option<String>,
}

impl ObservedLease {
    pub fn new() -> ObservedLease {
        ObservedLease { spec: LeaseSpec::default(), is_absent: true, since: Instant::now(), new_holder: None }
    }

    /// Takes in the Lease as it is now. One that was deleted is waited out too, since its holder may not know yet.
    pub fn is_expired(&mut self, lease: Option<&Lease>, now: Instant) -> bool {
        let spec = lease.map_or_else(|| self.spec.clone(), |lease| lease.spec.clone().unwrap_or_default());
        if holder(&spec) != holder(&self.spec) {
            self.new_holder = holder(&spec).cloned();
        }
        if (&spec, lease.is_none()) != (&self.spec, self.is_absent) {
            (self.spec, self.is_absent, self.since) = (spec, lease.is_none(), now);
        }
        self.live_holder(now).is_none()
    }

    /// Its holder, unless it has expired since it last changed.
    pub fn live_holder(&self, now: Instant) -> Option<&String> {
        let life = Duration::from_secs(self.spec.lease_duration_seconds.unwrap_or(0).try_into().unwrap_or(0));
        holder(&self.spec).filter(|_| now - self.since < life)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A Lease that lasts 15 s, and by its holder's clock was renewed in 1970.
    fn lease(holder: &str, renewed: i64) -> Option<Lease> {
        let renew_time = Some(MicroTime(Timestamp::from_second(renewed).unwrap()));
        let spec = LeaseSpec { renew_time, acquire_time: None, ..record(holder, 15, None) };
        Some(Lease { spec: Some(spec), ..Lease::default() })
    }

    /// Whether the Lease has expired at each look, given in seconds with what it finds.
    fn expiries<const N: usize>(looks: [(u64, Option<Lease>); N]) -> [bool; N] {
        let (mut seen, start) = (ObservedLease::new(), Instant::now());
        looks.map(|(seconds, lease)| seen.is_expired(lease.as_ref(), start + Duration::from_secs(seconds)))
    }

    #[test]
    fn a_lease_expires_once_it_has_been_seen_unchanged_for_its_life() {
        let looks = [(0, lease("talm", 1)), (14, lease("talm", 2)), (28, lease("talm", 2)), (29, lease("talm", 2))];
        assert_eq!(expiries(looks), [false, false, false, true]);
    }

    #[test]
    fn a_lease_that_was_released_or_never_seen_is_free_at_once() {
        assert_eq!(expiries([(0, None), (1, lease("talm", 1)), (2, lease("", 2))]), [true, false, true]);
    }

    #[test]
    fn a_lease_that_is_deleted_under_its_holder_is_waited_out() {
        assert_eq!(expiries([(0, lease("talm", 1)), (5, None), (19, None), (20, None)]), [false, false, false, true]);
    }
}
