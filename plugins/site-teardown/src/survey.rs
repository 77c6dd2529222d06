//! Reads the hub, and stops short of the call's limits.

use std::collections::BTreeMap;

use chrono::TimeDelta;
use serde::de::DeserializeOwned;
use tranche_sdk::{
    Allowance, Finding, Grants, Result, context,
    hub::{self, Object, Query, Unserved},
};

use crate::{
    Time, finding,
    host::{self, Host},
    site::{ALWAYS_READ, KINDS, LABEL, NAMESPACE, Namespace, SECRET, Site, Users},
};

/// How long passes begin at the same site, when they cannot look at all.
pub const TURN: TimeDelta = TimeDelta::minutes(1);

/// Pages that fit the default `limits.replyKiB`, at 4 KiB a namespace and 16 KiB a host with its inventory.
const NAMESPACES_A_PAGE: u32 = 250;
const OBJECTS_A_PAGE: u32 = 64;

/// The percentages of the call's time and requests below which no site is begun, and no page is asked for.
const KEPT_FOR_ALL_HOSTS: u32 = 50;
const KEPT_FOR_LAST_SITE: u32 = 30;
const KEPT_FOR_ANSWER: u32 = 15;

/// What one pass has read.
pub struct Survey {
    /// By name.
    pub sites: Vec<Site>,
    pub users: Users,
    /// How many of the namespaces proved to be no sites.
    pub strangers: usize,
    /// How many were not looked at.
    pub left: usize,
}

pub struct Reader {
    whole: Allowance,
}

impl Reader {
    pub fn new() -> Reader {
        Reader { whole: context::allowance() }
    }

    /// Every namespace that is being deleted.
    pub fn terminating(&self) -> Result<Vec<Namespace>> {
        let mut found = vec![];
        let keep = |namespace: Namespace| found.extend(is_terminating(&namespace).then_some(namespace));
        let listed = self.each(Query::new(NAMESPACE).page_size(NAMESPACES_A_PAGE), keep);
        listed.map_err(|error| format!("cannot list the namespaces: {error}"))?;
        Ok(found)
    }

    /// The namespace if it is being deleted, or else a finding that says what it is.
    pub fn namespace(&self, name: &str) -> Result<Result<Namespace, Finding>> {
        let found = hub::get(NAMESPACE, "", name).map_err(|error| format!("cannot read the namespace: {error}"))?;
        Ok(match found {
            None => Err(finding(name, "NoSuchNamespace", format!("There is no namespace {name}."))),
            Some(namespace) if is_terminating(&namespace) => Ok(namespace),
            Some(namespace) => Err(match self.site(namespace) {
                Some(_) => finding(name, "NotTerminating", format!("{name} is not being deleted.")),
                None => no_site(name),
            }),
        })
    }

    /// Looks into as many of the namespaces as the limits allow.
    pub fn survey(&self, mut namespaces: Vec<Namespace>, now: Time) -> Survey {
        let first = first_in_turn(namespaces.len(), now);
        namespaces.rotate_left(first);
        let mut survey = Survey { sites: vec![], users: Ok(BTreeMap::new()), strangers: 0, left: namespaces.len() };
        let mut needs_users = false;
        for namespace in namespaces {
            match self.site(namespace) {
                Some(site) => {
                    needs_users |= site.spare_secrets().next().is_some();
                    survey.sites.push(site);
                }
                None => survey.strangers += 1,
            }
            survey.left -= 1;
            if !self.has_more_than(if needs_users { KEPT_FOR_ALL_HOSTS } else { KEPT_FOR_LAST_SITE }) {
                break;
            }
        }
        survey.sites.sort_by(|a, b| a.name().cmp(b.name()));
        if needs_users {
            survey.users = self.users(&survey.sites);
        }
        survey
    }

    /// `None` if the namespace is known to be no site.
    fn site(&self, namespace: Namespace) -> Option<Site> {
        let mut site = Site::new(namespace);
        let name = site.name().to_owned();
        let hosts = self.each(within(host::KIND, &name), |host| site.hosts.push(host));
        let secrets = self.each(within(SECRET, &name), |secret| site.secrets.push(secret));
        let reads = [("BareMetalHosts", hosts), ("Secrets", secrets)];
        let failed: Vec<_> = reads.into_iter().filter_map(|(what, read)| Some((what, read.err()?))).collect();
        if !site.is_site() && failed.iter().all(|(_, error)| error.is::<Unserved>()) {
            return None;
        }
        site.unread = failed.first().map(|(what, error)| format!("its {what} cannot be read: {error}"));

        let remains = |resource| site.remaining().any(|(remaining, _)| remaining == resource);
        let kinds = KINDS.into_iter().filter(|&(resource, kind)| remains(resource) && is_optional_and_granted(kind));
        let mut others = vec![];
        for (_, kind) in kinds {
            // These only put names to what the namespace's conditions count, and those stand in for a failed read.
            let _ = self.each(within(kind, &name), |other| others.push(other));
        }
        Some(Site { others, ..site })
    }

    /// Reads every host on the hub, since one may name a Secret in another namespace.
    fn users(&self, sites: &[Site]) -> Users {
        let mut users = BTreeMap::new();
        let note = |host: Host| {
            for (namespace, name) in host::secrets(&host) {
                if sites.binary_search_by(|site| site.name().cmp(namespace)).is_ok() {
                    let user = format!("{}/{}", host.metadata.namespace, host.metadata.name);
                    users.insert((namespace.into(), name.into()), user);
                }
            }
        };
        self.each(within(host::KIND, ""), note).map_err(|error| error.to_string())?;
        Ok(users)
    }

    /// Holds only a page at a time: a hub's hosts would not fit in memory.
    fn each<T: DeserializeOwned>(&self, query: Query, mut take: impl FnMut(Object<T>)) -> Result<()> {
        let mut after = None;
        while self.has_more_than(KEPT_FOR_ANSWER) {
            let page = query.page(after.as_deref())?;
            page.objects.into_iter().for_each(&mut take);
            after = page.next;
            if after.is_none() {
                return Ok(());
            }
        }
        Err("that takes more than limits.timeMillis or limits.requests allow".into())
    }

    fn has_more_than(&self, percent: u32) -> bool {
        let Allowance { time, requests } = context::allowance();
        time * 100 > self.whole.time * percent && requests * 100 > self.whole.requests * percent
    }
}

pub fn no_site(name: &str) -> Finding {
    finding(name, "NotASite", format!("{name} is no site: it lacks the label {LABEL}, and holds no BareMetalHost."))
}

/// Where a pass begins. With no state to say where the last one stopped, each turn moves on by the golden ratio, which
/// comes to every site soon however many fit in a pass.
fn first_in_turn(count: usize, now: Time) -> usize {
    const GOLDEN: u32 = 0x9E37_79B9;
    let turn = (now.timestamp() / TURN.num_seconds()) as u32;
    ((u64::from(turn.wrapping_mul(GOLDEN)) * count as u64) >> u32::BITS) as usize
}

fn within(kind: &str, namespace: &str) -> Query {
    Query::new(kind).namespace(namespace).page_size(OBJECTS_A_PAGE)
}

fn is_terminating(namespace: &Namespace) -> bool {
    namespace.metadata.deletion_timestamp.is_some()
}

fn is_optional_and_granted(kind: &str) -> bool {
    !ALWAYS_READ.contains(&kind) && context::is_granted(&Grants::default().hub_reads(kind, &["*"]))
}
