//! The fields that cannot change after the start. The status keeps a digest of each.

use itertools::Itertools;
use serde::Serialize;
use serde_json::json;
use tranche_api::{
    Labels, Name,
    cgu::{AppliedSpec, Cgu},
    policy::digest,
};

use crate::{
    hook::Problem,
    rollout::{messages::CANNOT_APPLY, reason::problem, spec::slides},
};

const SELECTORS: [&str; 2] = ["clusterSelector", "clusterLabelSelectors"];
/// The fields that only keep a rollout from starting. Once it has started, taking them out asks for nothing.
const SPENT: [&str; 5] = ["blockingCRs", "preCaching", "preCachingConfigRef", "backup", "actions.beforeEnable"];

/// The digest of each that is not empty, by its path. They are stored, so a field's form here must not change.
pub fn digests(cgu: &Cgu) -> Labels {
    fn field<T: Serialize + Default + PartialEq>(path: &str, value: &T) -> Option<(Name, Name)> {
        let text = (*value != T::default()).then(|| json!(value))?;
        Some((path.into(), format!("{:08x}", digest([text.to_string()]) as u32).into()))
    }
    let spec = &cgu.spec;
    let fields = [
        field(SELECTORS[0], &spec.cluster_selector),
        field(SELECTORS[1], &spec.cluster_label_selectors),
        field("manifestWorkTemplates", &spec.manifest_work_templates),
        field("remediationStrategy.mode", &(slides(cgu) != Some(false))),
        field("plugins", &spec.plugins.iter().map(|used| &used.name).sorted().collect_vec()),
        field(SPENT[0], &spec.blocking_crs),
        field(SPENT[1], &spec.pre_caching),
        field(SPENT[2], &spec.pre_caching_config_ref),
        field(SPENT[3], &spec.backup),
        field(SPENT[4], &spec.actions.before_enable),
    ];
    fields.into_iter().flatten().collect()
}

pub fn has_other_selectors(cgu: &Cgu, applied: &AppliedSpec) -> bool {
    let present = digests(cgu);
    SELECTORS.iter().any(|path| present.get(*path) != applied.fixed.get(*path))
}

/// Those that have been edited.
pub fn changes(cgu: &Cgu, applied: &AppliedSpec) -> Vec<Problem> {
    let present = digests(cgu);
    let asked = applied.fixed.keys().filter(|path| !SPENT.contains(&path.as_str())).chain(present.keys()).unique();
    let changed = asked.filter(|path| present.get(*path) != applied.fixed.get(*path));
    changed.map(|path| problem(format!("spec.{path}"), CANNOT_APPLY.into())).collect()
}
