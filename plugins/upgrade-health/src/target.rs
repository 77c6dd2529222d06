//! Looks up the release that the rollout takes a site to.
//!
//! A site's own copy of a policy is small, rendered and seldom changed, so a gate reads that. A root lists the whole
//! fleet and changes with every site, but one read of it answers for all the sites in a large report.

use std::collections::BTreeMap;

use serde::Deserialize;
use tranche_sdk::{context, hub};

use crate::{
    BATCH_SIZE,
    objects::Release,
    policy::{Policy, Wish},
    settings::Settings,
};

pub const POLICY: &str = "Policy.policy.open-cluster-management.io";

/// The most copies that one call reads. With the roots, that stays within the default `limits.requests`.
const MAX_COPIES: usize = 150;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
struct Reference {
    namespace: String,
    name: String,
}

/// The lookups of one call.
pub struct Targets {
    /// Read only when needed, since a call that reads the status is made again whenever any site moves on.
    policies: Option<Vec<Reference>>,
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
            setting: settings.target_version.clone().map(|version| Release { version, ..Release::default() }),
            prefers_roots: sites > BATCH_SIZE as usize,
            roots: BTreeMap::new(),
            copies_read: 0,
        }
    }

    /// The release in the last policy that asks the site for one, or else the setting. An error says why there is none.
    pub fn of(&mut self, site: &str) -> Result<Release, String> {
        let mut lack = "no policy of this rollout names a version".to_owned();
        for policy in self.policies()?.iter().rev() {
            match self.wish(policy, site).map_err(|why| format!("the target in {} is unread: {why}", policy.name))? {
                Wish::Nothing => {}
                Wish::Release(release) => return Ok(release),
                Wish::Templated => {
                    lack = format!("the version in {} is a template", policy.name);
                    break;
                }
            }
        }
        self.setting.clone().ok_or_else(|| format!("there is no target, since {lack}: set targetVersion"))
    }

    fn policies(&mut self) -> Result<Vec<Reference>, String> {
        if self.policies.is_none() {
            self.policies = context::cgu("/status/managedPoliciesForUpgrade").map_err(|error| error.to_string())?;
        }
        Ok(self.policies.clone().unwrap_or_default())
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

fn get(namespace: &str, name: &str) -> Result<Option<Policy>, String> {
    let object = hub::get::<Policy>(POLICY, namespace, name).map_err(|error| error.to_string())?;
    Ok(object.map(|object| object.body))
}
