//! The random shape of a policy's templates, which decides what its children can and cannot show.

use proptest::{bool::weighted, prelude::*};

use crate::support::*;

#[derive(Clone, Copy, Debug, Default)]
pub struct TemplateShape {
    /// Whether it has a second template, and whether that is `InformOnly`, which does not answer enforcement.
    second: Option<bool>,
    /// Whether a compliant site looks again only every two minutes.
    is_slow: bool,
    has_hub_template: bool,
}

prop_compose! {
    pub fn any_shape()(
        second in proptest::option::weighted(0.35, weighted(0.4)),
        (is_slow, has_hub_template) in (weighted(0.25), weighted(0.25)),
    ) -> TemplateShape {
        TemplateShape { second, is_slow, has_hub_template }
    }
}

impl TemplateShape {
    /// The most seconds that proof adds to a site's work on the policy: an answer stands for 10, a view polls every
    /// 30, and a template that enforcement does not prompt gets its interval.
    pub fn longest_proof(self) -> i64 {
        45 + if self.is_slow && self.second == Some(true) { 120 } else { 0 }
    }

    /// The patch that gives a policy its templates. The first has the policy's name.
    pub fn patch(self, policy: &str) -> Value {
        let interval = json!({ "evaluationInterval": self.is_slow.then(|| json!({ "compliant": "2m" })) });
        let selector = self.has_hub_template.then(|| json!({ "include": ["{{hub .ManagedClusterLabels.ns hub}}"] }));
        let first = configuration(policy, merged(json!({ "namespaceSelector": selector }), interval.clone()));
        let second = self.second.map(|only_informs| {
            let action = json!({ "remediationAction": only_informs.then_some("InformOnly") });
            configuration(&format!("{policy}-more"), merged(interval, action))
        });
        templates([first].into_iter().chain(second))
    }
}
