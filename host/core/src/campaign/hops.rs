//! What the hub has of a hop: the policies or templates that it names.

use itertools::Itertools;
use serde_json::json;
use tranche_api::{Key, Kind, Name, Time, policy::digest, version};

use super::spec::CheckedHop;
use crate::{
    compliance::{Compliance, Policy},
    hook::Problem,
    hub::{Hub, Topic},
};

/// The policies of a hop. As for a rollout, one may be in any namespace, and a cluster has it from at most one.
pub struct HopPolicies<'a>(Vec<(Policy<'a>, Vec<(Policy<'a>, usize)>)>);

impl<'a> HopPolicies<'a> {
    pub fn of(hub: &'a Hub, hop: &CheckedHop) -> HopPolicies<'a> {
        let all = hop.written.managed_policies.iter().flat_map(|name| named(hub, name)).collect_vec();
        let overrides = |index: usize| {
            let templates = |later: &Policy<'a>| all[index].templates_overridden_by(*later).into_iter();
            all[index + 1..].iter().flat_map(|later| templates(later).map(|(place, _)| (*later, place))).collect()
        };
        HopPolicies(all.iter().enumerate().map(|(index, policy)| (*policy, overrides(index))).collect())
    }

    /// The first that a cluster violates, other than where a later one overrides it.
    pub fn violated_by(&self, cluster: &Name, now: Time) -> Option<&'a Name> {
        let is_violated = |(policy, overrides): &&(Policy, Vec<(Policy, usize)>)| {
            let excused = overrides.iter().filter(|(later, _)| later.reaches(cluster)).map(|(_, place)| *place);
            policy.compliance_without(cluster, now, &excused.collect_vec()) == Compliance::NonCompliant
        };
        self.0.iter().find(is_violated).map(|(policy, _)| &policy.key.name)
    }
}

fn named<'a>(hub: &'a Hub, name: &Name) -> Vec<Policy<'a>> {
    hub.roots.keys().filter(|key| key.name == *name).sorted().filter_map(|key| hub.policy(key)).collect()
}

/// What the digests and the problems of these hops rest on.
pub fn topics<'a>(namespace: &'a Name, hops: &'a [CheckedHop]) -> impl Iterator<Item = Topic> {
    hops.iter().flat_map(move |hop| {
        let template =
            |name: &Name| Topic::Object(Kind::ManifestWorkReplicaSet, Key::new(namespace.clone(), name.clone()));
        let policies = hop.written.managed_policies.iter().cloned().map(Topic::Policy);
        policies.chain(hop.written.manifest_work_templates.iter().map(template))
    })
}

/// The digest of a hop as it is written, for a top hub, which has none of its policies.
pub fn written_digest(hop: &CheckedHop) -> Name {
    digest_with(hop, vec![])
}

fn digest_with(hop: &CheckedHop, texts: Vec<String>) -> Name {
    format!("{:016x}", digest(texts.into_iter().chain([json!(hop.written).to_string()]))).into()
}

/// The digest of each hop with all that it rolls out. It is an error if something is missing, or asks for another version.
pub fn digests(hub: &Hub, namespace: &Name, hops: &[CheckedHop]) -> Result<Vec<Name>, Vec<Problem>> {
    let (mut digests, mut problems) = (vec![], vec![]);
    for (index, hop) in hops.iter().enumerate() {
        let mut texts = vec![];
        let mut check = |field: &str, kind: Kind, name: &Name, asked: Option<Vec<version::Version>>| {
            let message = match asked.map(|all| all.into_iter().find(|asked| *asked != hop.version)) {
                None => format!("the hub has no {kind} {name}: create it, or correct the name"),
                Some(Some(other)) => format!("{kind} {name} asks for {other}, and the hop leads to {}", hop.version),
                Some(None) => return,
            };
            problems.push(Problem { field: format!("spec.hops[{index}].{field}"), message });
        };
        for name in &hop.written.managed_policies {
            let policies = named(hub, name);
            let contents = policies.iter().flat_map(|policy| &policy.root.definition.contents);
            let asked = contents.flat_map(|contents| contents.versions.clone()).collect();
            check("managedPolicies", Kind::Policy, name, (!policies.is_empty()).then_some(asked));
            texts.extend(policies.iter().flat_map(|policy| policy.root.digests()).map(|text| text.to_string()));
        }
        for name in &hop.written.manifest_work_templates {
            let template = hub.templates.get(&Key::new(namespace.clone(), name.clone()));
            let asked = template.map(|it| it.manifests().iter().filter_map(version::asked_for_by).collect());
            check("manifestWorkTemplates", Kind::ManifestWorkReplicaSet, name, asked);
            texts.extend(template.map(|template| template.spec.to_string()));
        }
        digests.push(digest_with(hop, texts));
    }
    if problems.is_empty() { Ok(digests) } else { Err(problems) }
}
