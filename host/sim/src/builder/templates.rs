//! The templates of ManifestWork rollouts.

use itertools::Itertools;
use serde_json::json;
use tranche_api::{Key, Kind, labels};

use super::SetupBuilder;
use crate::{input::Input, text::count};

impl SetupBuilder {
    pub(super) fn add_templates(&mut self, input: &Input) {
        for manifest in input.all(Kind::ManifestWorkReplicaSet) {
            self.templates.insert(manifest.key.clone());
            self.add(Kind::ManifestWorkReplicaSet, manifest.clone());
        }
        if input.live.is_some() {
            return;
        }
        let listed = self.rollouts.iter().flat_map(|rollout| {
            rollout
                .spec
                .manifest_work_templates
                .iter()
                .map(|name| Key::new(rollout.key.namespace.clone(), name.clone()))
        });
        let missing = listed.filter(|key| !self.templates.contains(key) && labels::is_subdomain(&key.name));
        let missing = missing.unique().collect_vec();
        self.note_names(&format!("made up {}", count(missing.len(), "template")), missing.iter().map(|key| &key.name));
        for key in missing {
            let manifest = json!({ "apiVersion": "v1", "kind": "Namespace", "metadata": { "name": "made-up" } });
            let spec = json!({ "manifestWorkTemplate": { "workload": { "manifests": [manifest] } } });
            self.make_up(Kind::ManifestWorkReplicaSet, json!({ "name": key.name, "namespace": key.namespace }), spec);
            self.templates.insert(key);
        }
    }
}
