//! Looks up the release that the rollout takes a site to.
//!
//! A site's own copy of a policy is small, rendered and seldom changed, so a gate reads that. A root lists the whole
//! fleet and changes with every site, but one read of it answers for all the sites in a large report.

use std::collections::BTreeMap;

use serde::Deserialize;
use tranche_sdk::{
    context,
    hub::{self, Query},
};

use crate::{
    BATCH_SIZE,
    objects::Release,
    policy::{Policy, Wish},
    settings::Settings,
};

pub const POLICY: &str = "Policy.policy.open-cluster-management.io";

/// The most copies that one call reads. With the roots, that stays within the default `limits.requests`.
const MAX_COPIES: usize = 150;

/// How many of a site's policies are listed at a time, so that a page fits the default `limits.replyKiB`.
const PAGE_SIZE: u32 = 20;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
struct Reference {
    namespace: String,
    name: String,
}

/// The lookups of one call.
pub struct Targets {
    /// Read only when needed, since a call that reads the status is made again whenever any site moves on.
    policies: Option<Vec<Reference>>,
    /// The listed policies that every site complied with before the start.
    met: Option<Vec<Reference>>,
    setting: Option<Release>,
    prefers_roots: bool,
    roots: BTreeMap<Reference, Result<Option<Policy>, String>>,
    copies_read: usize,
}

impl Targets {
    /// For a call about this many sites.
    pub fn new(settings: &Settings, sites: usize) -> Targets {
        Targets {
            policies: None,
            met: None,
            setting: settings.target_version.clone().map(|version| Release { version, ..Release::default() }),
            prefers_roots: sites > BATCH_SIZE as usize,
            roots: BTreeMap::new(),
            copies_read: 0,
        }
    }

    /// The release in the last policy that asks the site for one, or else the setting. An error says why there is none.
    ///
    /// The policies that are rolled out go first: one that was met before may ask for the release that is being left.
    pub fn of(&mut self, site: &str) -> Result<Release, String> {
        let policies = self.policies()?;
        let mut asked = self.last_wish(&policies, site)?;
        if asked.is_none() {
            let met = self.met(site)?;
            asked = self.last_wish(&met, site)?;
        }
        let lack = match asked {
            Some((_, Wish::Release(release))) => return Ok(release),
            Some((policy, _)) => format!("the version in {policy} is a template"),
            None => "no policy of this rollout names a version".to_owned(),
        };
        self.setting.clone().ok_or_else(|| format!("there is no target, since {lack}: set targetVersion"))
    }

    fn policies(&mut self) -> Result<Vec<Reference>, String> {
        if self.policies.is_none() {
            self.policies = context::cgu("/status/managedPoliciesForUpgrade").map_err(|error| error.to_string())?;
        }
        Ok(self.policies.clone().unwrap_or_default())
    }

    /// The status gives only their names. Every site has a copy of each, so one site's copies tell the namespaces.
    fn met(&mut self, site: &str) -> Result<Vec<Reference>, String> {
        if self.met.is_none() {
            let names =
                context::cgu("/status/managedPoliciesCompliantBeforeUpgrade").map_err(|error| error.to_string())?;
            self.met = Some(roots_named(names.unwrap_or_default(), site)?);
        }
        Ok(self.met.clone().unwrap_or_default())
    }

    /// The last of these policies that asks the site for anything, and what it asks.
    fn last_wish(&mut self, policies: &[Reference], site: &str) -> Result<Option<(String, Wish)>, String> {
        for policy in policies.iter().rev() {
            match self.wish(policy, site).map_err(|why| format!("the target in {} is unread: {why}", policy.name))? {
                Wish::Nothing => {}
                wish => return Ok(Some((policy.name.clone(), wish))),
            }
        }
        Ok(None)
    }

    fn wish(&mut self, policy: &Reference, site: &str) -> Result<Wish, String> {
        if self.prefers_roots
            && let Ok(wish @ (Wish::Nothing | Wish::Release(_))) = self.in_root(policy, site)
        {
            return Ok(wish);
        }
        if self.copies_read == MAX_COPIES {
            return Err("too many sites have a copy of their own to read at once".into());
        }
        self.copies_read += 1;
        match get(site, &format!("{}.{}", policy.namespace, policy.name))? {
            Some(copy) => Ok(copy.wish),
            // Only the root tells a site that it is not bound to from one whose copy has gone missing.
            None => self.in_root(policy, site),
        }
    }

    fn in_root(&mut self, policy: &Reference, site: &str) -> Result<Wish, String> {
        match self.roots.entry(policy.clone()).or_insert_with(|| get(&policy.namespace, &policy.name)) {
            Ok(Some(root)) => Ok(root.wish_for(site)),
            Ok(None) => Err("the policy is gone".into()),
            Err(why) => Err(why.clone()),
        }
    }
}

/// Finds roots by the site's copies of them, each of which is named `<namespace>.<name>`.
fn roots_named(names: Vec<String>, site: &str) -> Result<Vec<Reference>, String> {
    #[derive(Deserialize)]
    struct Unread {}
    if names.is_empty() {
        return Ok(vec![]);
    }
    let copies = Query::new(POLICY).namespace(site).page_size(PAGE_SIZE).all::<Unread>();
    let copies = copies.map_err(|error| format!("its policies cannot be listed: {error}"))?;
    let root = |name: String| {
        let roots = copies.iter().filter_map(|copy| copy.metadata.name.split_once('.'));
        match roots.filter(|(_, root)| *root == name).collect::<Vec<_>>()[..] {
            [(namespace, _)] => Ok(Reference { namespace: namespace.into(), name }),
            ref found => Err(format!("the target in {name} is unread: the site has {} such policies", found.len())),
        }
    };
    names.into_iter().map(root).collect()
}

fn get(namespace: &str, name: &str) -> Result<Option<Policy>, String> {
    let object = hub::get::<Policy>(POLICY, namespace, name).map_err(|error| error.to_string())?;
    Ok(object.map(|object| object.body))
}
