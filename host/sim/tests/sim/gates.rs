//! The built-in gates, as their real components. Zero is Thursday 1 January 2026, 00:00 UTC.

mod approval;
mod combined;
mod maintenance_window;
mod regression_guard;
mod rule;
mod site_ready;
mod topology_spread;

use crate::support::*;

impl Hub {
    /// Adds the Plugin for a built-in gate.
    fn gate(self, name: &str, settings: Value) -> Hub {
        let overridable: Vec<_> = settings.as_object().unwrap().keys().collect();
        let spec = json!({
            "source": { "builtin": name }, "grants": { "conditions": true },
            "settings": settings, "overridable": overridable,
        });
        self.with(Kind::Plugin, json!({ "metadata": { "name": name }, "spec": spec }))
    }
}

impl Run {
    fn why(&self, site: &str) -> &str {
        &self.status().clusters.iter().find(|result| result.name == site).unwrap().reason
    }

    /// When a site was first enforced: `a 1:00`.
    fn starts(&self) -> Vec<String> {
        self.spans().iter().map(|span| span.rsplit_once('-').unwrap().0.into()).collect()
    }
}

fn annotate(key: &str, value: Option<&str>) -> Value {
    json!({ "metadata": { "annotations": { key: value } } })
}

fn approval_of(stage: &str) -> Value {
    annotate(&format!("approval.tranche.dev/{stage}"), Some("night shift 2026-01-01T00:10:00Z"))
}

fn approve(stage: &str) -> Edit {
    Edit::Patch(CGU, cgu_key(UP), approval_of(stage))
}
