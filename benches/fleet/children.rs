//! Stand-ins for the propagator and the spokes that also write every child policy, as a real hub's do.

use std::{
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use itertools::Itertools;
use serde_json::{Value, json};
use tranche_api::Kind;

use crate::{
    harness::{
        Hub, condition,
        propagator::enforced,
        site_policy::{SitePolicy, Templates, root_status, spec_patch},
    },
    sites::{LONGEST, NAMESPACE, POLICIES, ROLLED_OUT, WRITERS, spec},
};

/// The most children that are written before their sites answer.
const ROUND: usize = 200;
/// The least time from a child's change to its site's answer.
const LAG: Duration = Duration::from_millis(250);

/// The children of the policies that are rolled out.
pub struct Children<'a> {
    hub: &'a Hub,
    roots: Vec<Root>,
    all: Vec<Child>,
    /// Whether a child's status has `details`. If not, the roots' statuses are all that there is to go by.
    has_details: bool,
    /// How many requests they have made to children.
    pub writes: usize,
}

struct Root {
    templates: Templates,
    /// The status that was last written.
    status: Value,
}

struct Child {
    site: String,
    /// Its place among the policies.
    policy: usize,
    /// The text that the hub holds, and whether it is enforced.
    spec: (Templates, bool),
    compliant: bool,
    on_site: SitePolicy,
}

impl<'a> Children<'a> {
    pub fn new(hub: &'a Hub, sites: &[String]) -> Children<'a> {
        let root = |policy| Root { templates: templates(policy, 0), status: Value::Null };
        let roots = POLICIES[..ROLLED_OUT].iter().copied().map(root).collect_vec();
        let all = sites.iter().cartesian_product(0..ROLLED_OUT).map(|(site, policy)| {
            let text = &roots[policy].templates;
            let on_site = SitePolicy::new(child_name(policy), text.clone());
            Child { site: site.clone(), policy, spec: (text.clone(), false), compliant: false, on_site }
        });
        Children { hub, all: all.collect(), roots, has_details: false, writes: 0 }
    }

    /// Makes every site owe every policy, and say so.
    pub fn reset(&mut self, has_details: bool) {
        self.has_details = has_details;
        for child in &mut self.all {
            child.on_site = SitePolicy::new(child_name(child.policy), child.spec.0.clone());
        }
        in_parallel(&mut self.all, |child| child.report(self.hub, has_details));
        self.write_roots();
    }

    /// Gives each root a text that no site meets. Every verdict is then stale until [`Self::follow`] gets to it.
    pub fn edit_roots(&mut self) {
        for (root, policy) in self.roots.iter_mut().zip(POLICIES) {
            root.templates = templates(policy, 1);
            self.hub.objects(Kind::Policy, NAMESPACE).patch(policy, spec_patch(&root.templates, false));
        }
    }

    /// Works until a rollout has succeeded and every child has settled. Returns when the rollout was seen to have ended.
    pub fn follow(&mut self, rollout: &str) -> Instant {
        let (began, mut ended) = (Instant::now(), None);
        loop {
            assert!(began.elapsed() < LONGEST, "the rollout has not ended");
            let cgu = self.hub.objects(Kind::ClusterGroupUpgrade, NAMESPACE).get(rollout).unwrap();
            if ended.is_none() && cgu["status"]["status"]["completedAt"].is_string() {
                assert_eq!(condition(&cgu, "Succeeded")["status"], "True");
                let owing = self.all.iter().find(|child| !child.on_site.holds(&self.roots[child.policy].templates));
                assert_eq!(owing.map(|child| &child.site), None, "it succeeded without a site");
                ended = Some(Instant::now());
            }
            if let (0, Some(ended)) = (self.round(), ended) {
                return ended;
            }
        }
    }

    /// Writes some of the children that are behind, those whose action changes first. Returns how many.
    fn round(&mut self) -> usize {
        let (hub, has_details, began) = (self.hub, self.has_details, Instant::now());
        let objects = [Kind::Placement, Kind::PlacementRule, Kind::PlacementBinding]
            .map(|kind| hub.objects(kind, NAMESPACE).list())
            .concat();
        let enforced = enforced(&objects.iter().collect_vec());
        let behind = self.all.iter_mut().filter_map(|child| {
            let is_enforced = enforced.contains(&(child.site.clone(), POLICIES[child.policy].into()));
            let (text, is_switched) = (&self.roots[child.policy].templates, is_enforced != child.spec.1);
            (is_switched || !Arc::ptr_eq(text, &child.spec.0))
                .then(|| (is_switched, child, (text.clone(), is_enforced)))
        });
        let mut behind = behind.sorted_by_key(|(is_switched, ..)| !is_switched).take(ROUND).collect_vec();
        in_parallel(&mut behind, |(_, child, spec)| {
            hub.objects(Kind::Policy, &child.site).patch(&child_name(child.policy), spec_patch(&spec.0, spec.1));
            child.spec = spec.clone();
        });
        thread::sleep(LAG.saturating_sub(began.elapsed()));
        in_parallel(&mut behind, |(_, child, (text, is_enforced))| {
            child.on_site.observe(text, *is_enforced);
            if *is_enforced {
                child.on_site.set_met(true);
            }
            child.report(hub, has_details);
        });
        let written = behind.len();
        self.writes += 2 * written;
        self.write_roots();
        written
    }

    fn write_roots(&mut self) {
        for (policy, root) in self.roots.iter_mut().enumerate() {
            let children = self.all.iter().filter(|child| child.policy == policy);
            let status = root_status(children.map(|child| (&child.site, child.compliant)));
            if std::mem::replace(&mut root.status, status) != root.status {
                self.hub.objects(Kind::Policy, NAMESPACE).patch_status(POLICIES[policy], root.status.clone());
            }
        }
    }
}

impl Child {
    fn report(&mut self, hub: &Hub, has_details: bool) {
        let Some(mut status) = self.on_site.evaluate() else { return };
        self.compliant = status["compliant"] == "Compliant";
        if !has_details {
            status["details"] = Value::Null;
        }
        hub.objects(Kind::Policy, &self.site).patch_status(&child_name(self.policy), status);
    }
}

fn child_name(policy: usize) -> String {
    format!("{NAMESPACE}.{}", POLICIES[policy])
}

/// A policy's templates after so many edits.
fn templates(policy: &str, edits: usize) -> Templates {
    let mut template = spec(policy)["policy-templates"][0].take();
    if edits > 0 {
        template["objectDefinition"]["spec"]["object-templates"][0]["objectDefinition"]["data"]["edits"] =
            json!(edits.to_string());
    }
    Templates::new(vec![template])
}

fn in_parallel<T: Send>(items: &mut [T], work: impl Fn(&mut T) + Sync) {
    let share = items.len().div_ceil(WRITERS).max(1);
    thread::scope(|scope| {
        for share in items.chunks_mut(share) {
            scope.spawn(|| share.iter_mut().for_each(&work));
        }
    });
}
